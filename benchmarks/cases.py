"""Queries for the benchmarks: the HELOC cases with known answers, or fresh ones like them from a seed."""

import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
from onnx import helper, numpy_helper

from benchmarks.common import SIZES, heloc_folder, out_folder, read_csv, shared_folder
from surefoot import Model
from surefoot.claims.noise import noise_box
from surefoot.engine.networks.gradient_attack import attack
from surefoot.features.feature import Point
from surefoot.features.file import read_features
from surefoot.graph.layers import Floats
from tests.networks import save_onnx

FACTORS = (0.6, 0.8, 0.9, 1.03)
"""A fresh query's δ is one of these times the smallest δ known to break its point."""

EPOCHS = 30
WEIGHT_DECAY = 1e-4
BATCH = 128
RESTARTS = 40


@dataclass(frozen=True)
class Case:
    """`expected` is empty where the answer is not known beforehand."""

    id: str
    point: Point
    delta: float
    expected: str = ""


@dataclass(frozen=True)
class Suite:
    name: str
    network: Path
    features: Path
    cases: list[Case]


def known_suite(size: str, rows: int) -> Suite:
    folder = heloc_folder()
    names = read_features(folder / "features.toml").names
    cases = [
        Case(row["id"], {name: int(row[name]) for name in names}, float(row["delta"]), row["expected"])
        for row in read_csv(folder / f"check_{size}.csv")[:rows]
    ]
    return Suite(size, folder / f"{size}.onnx", folder / "features.toml", cases)


def refused_people(model: Model, count: int, seed: int) -> pd.DataFrame:
    """FICO's people whom the model refuses, drawn by the seed; with repeats if there are too few."""
    people = pd.read_csv(shared_folder() / "data/heloc/heloc.csv").query("ExternalRiskEstimate != -9")
    people = people[list(model.features.names)].sample(frac=1, random_state=seed)
    refused = people[[decision != "Good" for decision in model.decide(people)]]
    return refused.sample(count, replace=count > len(refused), random_state=seed)


def heloc_network(size: str, seed: int | None) -> Path:
    """The known network, or one trained from the seed."""
    return heloc_folder() / f"{size}.onnx" if seed is None else fresh_suite(size, 0, seed).network


def fresh_suite(size: str, rows: int, seed: int) -> Suite:
    """A network trained from the seed, and approved people that it has not seen, each close to their own limit."""
    features = heloc_folder() / "features.toml"
    names = read_features(features).names
    table = [row for row in read_csv(shared_folder() / "data/heloc/heloc.csv") if row[names[0]] != "-9"]
    table = [table[index] | {"id": str(index)} for index in np.random.default_rng(seed).permutation(len(table))]
    training, held_out = table[: len(table) * 4 // 5], table[len(table) * 4 // 5 :]
    inputs = np.array([[float(row[name]) for name in names] for row in training])
    labels = np.array([row["RiskPerformance"] == "Good" for row in training])
    network = _train(out_folder() / f"{size}-{seed}.onnx", inputs, labels, SIZES[size], seed)

    model, cases = Model.load(network, features), list[Case]()
    for row in held_out:
        point: Point = {name: int(row[name]) for name in names}
        if len(cases) < rows and model.decide(point) == "Good" and (limit := _breaking_delta(model, point)):
            factor = FACTORS[len(cases) % len(FACTORS)]
            cases.append(Case(row["id"], point, factor * limit, "not_robust" if factor > 1 else ""))
    return Suite(f"{size}-{seed}", network, features, cases)


def _train(path: Path, inputs: Floats, labels: Floats, hidden: tuple[int, ...], seed: int) -> Path:
    """Like the known networks, the file takes raw units and gives two logits."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier

    mean, deviation = inputs.mean(axis=0), inputs.std(axis=0)
    mlp = MLPClassifier(hidden, alpha=WEIGHT_DECAY * BATCH, batch_size=BATCH, max_iter=EPOCHS, random_state=seed)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        mlp.fit((inputs - mean) / deviation, labels)
    pairs = [(weights.T, bias) for weights, bias in zip(mlp.coefs_, mlp.intercepts_, strict=True)]
    weights, bias = pairs.pop()
    save_onnx(path, [*pairs, (np.vstack([-weights, weights]) / 2, np.r_[-bias, bias] / 2)])

    file = onnx.load(path)
    file.graph.node[0].input[0] = "scaled"
    file.graph.node.insert(0, helper.make_node("Sub", ["x", "mean"], ["centred"]))
    file.graph.node.insert(1, helper.make_node("Div", ["centred", "deviation"], ["scaled"]))
    for name, values in (("mean", mean), ("deviation", deviation)):
        file.graph.initializer.append(numpy_helper.from_array(values.astype(np.float32), name))
    onnx.save(file, path)
    return path


def _breaking_delta(model: Model, point: Point) -> float | None:
    """The smallest δ at which a strong attack succeeds, by bisection. None if it fails even at 1."""
    classifier, low, high = model.classifier, 0.0, 1.0
    while high - low > 1e-4 * high + 1e-9:
        middle = (low + high) / 2
        query = classifier.query(noise_box(classifier, point, middle), classifier.class_index("Good"))
        low, high = (low, middle) if attack(query, restarts=RESTARTS)[1] <= 0 else (middle, high)
    return high if high < 1 else None
