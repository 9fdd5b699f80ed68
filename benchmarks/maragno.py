"""The grid of Maragno et al. (2024): three data sets, four networks, 20 people each, δ = 0.05, least ℓ1 cost.

python -m benchmarks.maragno [--timeout S] [--people N] [--seed N] [--data NAME]...
"""

import argparse
import json
import statistics
import warnings
from collections.abc import Sequence

import numpy as np
from skl2onnx import to_onnx
from sklearn.exceptions import ConvergenceWarning
from sklearn.model_selection import train_test_split
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import minmax_scale

from benchmarks.common import Target, hardware, out_folder, read_csv, shared_folder, use_one_core
from surefoot import Model
from surefoot.explain.results import PlanResult
from surefoot.features.file import FeatureSet
from surefoot.graph.layers import Floats

DATA = ("banknote", "diabetes", "ionosphere")
NETWORKS = ((10,), (10, 10, 10), (50,), (100,))
DELTA = 0.05


def trained(data: str, hidden: tuple[int, ...], people: int, seed: int = 0) -> tuple[Model, Floats]:
    """A scikit-learn network on min-max scaled data, and held-out people whom it puts in class 0."""
    rows = [list(row.values()) for row in read_csv(shared_folder() / "data" / "tabular" / f"{data}.csv")]
    points = minmax_scale(np.array([row[:-1] for row in rows], dtype=float)).clip(0, 1)
    labels = np.unique([row[-1] for row in rows], return_inverse=True)[1]
    train, test, train_labels, _ = train_test_split(points, labels, test_size=0.3, random_state=seed)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        network = MLPClassifier(hidden, max_iter=1000, random_state=seed).fit(train, train_labels)
    path = out_folder() / f"maragno-{data}-{'-'.join(map(str, hidden))}.onnx"
    path.write_bytes(to_onnx(network, np.float32(train[:1])).SerializeToString())
    features = [{"name": f"x{column}", "range": [0, 1]} for column in range(points.shape[1])]
    described = FeatureSet.from_mapping({"model": {"classes": ["0", "1"], "favourable": "1"}, "feature": features})
    return Model.load(path, described), test[network.predict(test) == 0][:people]


def summary(quick: Sequence[PlanResult], optimal: Sequence[PlanResult]) -> dict[str, float]:
    gaps = [1 - plan.cost_lower_bound / plan.cost for plan in optimal if plan.cost]
    extra = [plan.cost / best.cost - 1 for plan, best in zip(quick, optimal, strict=True) if plan.cost and best.cost]
    return {
        "people": len(quick),
        "plans": sum(plan.status == "found" for plan in quick),
        "none exists": sum(plan.status == "none_exists" for plan in quick),
        "median ms": 1e3 * statistics.median(plan.seconds for plan in quick),
        "mean % over best": 100 * statistics.mean(extra or [0]),
        "proved optimal": sum(plan.optimal for plan in optimal),
        "optimal median s": statistics.median(plan.seconds for plan in optimal),
        "mean gap %": 100 * statistics.mean(gaps or [0]),
        "worst gap %": 100 * max(gaps, default=0),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--timeout", type=float, default=10.0, help="seconds for each person and mode")
    parser.add_argument("--people", type=int, default=20)
    parser.add_argument("--seed", type=int, default=0, help="for the split of the data and for training")
    parser.add_argument("--data", action="append", choices=DATA)
    options = parser.parse_args()
    use_one_core()
    print(hardware())
    table = {}
    for data in options.data or DATA:
        for hidden in NETWORKS:
            model, people = trained(data, hidden, options.people, options.seed)
            quick = [model.generate(person, DELTA, timeout=options.timeout) for person in people]
            optimal = [model.generate(person, DELTA, timeout=options.timeout, optimal=True) for person in people]
            row = table[f"{data} {hidden}"] = summary(quick, optimal)
            print(data, hidden, ", ".join(f"{name} {value:.3g}" for name, value in row.items()), flush=True)
    (out_folder() / "maragno.json").write_text(json.dumps(table, indent=1))
    undecided = sum(row["people"] - row["plans"] - row["none exists"] for row in table.values())
    targets = [
        Target("people with neither a proved plan nor a proof that none exists", undecided, 0, at_most=True),
        Target("largest mean gap in %", max(row["mean gap %"] for row in table.values()), 3, at_most=True),
    ]
    print(*targets, sep="\n")
    raise SystemExit(not all(target.met for target in targets))


if __name__ == "__main__":
    main()
