"""Plans under a (1024, 512, 256) network on 100 features, with whole numbers, categories and rules.

python -m benchmarks.wide [--seed N] [--people N] [--timeout S] [--optimal]
"""

import argparse
import statistics
import warnings
from typing import Any

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from benchmarks.cases import BATCH, WEIGHT_DECAY
from benchmarks.common import Target, hardware, out_folder, use_one_core
from surefoot import Model
from surefoot.features.feature import Point
from surefoot.features.file import FeatureSet
from surefoot.graph.layers import Floats
from tests.networks import as_network, random_weights, save_onnx

HIDDEN, DELTA = (1024, 512, 256), 0.005
REALS, WHOLES, CATEGORIES, LEVELS = 60, 35, 5, ("a", "b", "c", "d")
NUMBERS = REALS + WHOLES
TRAINING, HELD_OUT, EPOCHS, FACTORS = 12_000, 2_000, 8, 12
CHANGES = ("any", "none", "up", "any", "down")
RULES = [
    {"require": "x0 <= x3 + 30"},
    {"require": "change(x60) >= change(x63)"},
    {"when": "c0 == 'a'", "require": "change(x5) <= 10"},
]


def described() -> FeatureSet:
    """Numbers run from 0 to 100, which is six standard deviations. A fifth are fixed, and two fifths go one way."""
    number = {"range": [0, 100], "offset": 50, "scale": 100 / 6}
    features: list[dict[str, Any]] = [
        {"name": f"x{at}", "type": "real" if at < REALS else "integer", "change": CHANGES[at % len(CHANGES)], **number}
        for at in range(NUMBERS)
    ]
    category = {"type": "category", "values": list(LEVELS), "encoding": "one_hot", "cost": 0.3}
    features += [{"name": f"c{at}", **category} for at in range(CATEGORIES)]
    return FeatureSet.from_mapping(
        {"model": {"classes": ["no", "yes"], "favourable": "yes"}, "feature": features, "rule": RULES}
    )


def population(seed: int) -> tuple[Floats, Floats, Floats]:
    """Correlated features, the network's inputs for them, and noisy labels from a small random network."""
    random, count = np.random.default_rng(seed), TRAINING + HELD_OUT
    shared = random.normal(size=(count, FACTORS)) @ random.normal(size=(FACTORS, NUMBERS + CATEGORIES))
    latent = shared / np.sqrt(FACTORS) + random.normal(size=shared.shape)
    latent /= latent.std(axis=0)
    numbers = np.clip(50 + latent[:, :NUMBERS] * 100 / 6, 0, 100).round(2)
    numbers[:, REALS:] = numbers[:, REALS:].round()
    levels = np.digitize(latent[:, NUMBERS:], [-0.7, 0, 0.7])
    inputs = np.hstack([(numbers - 50) * 6 / 100, np.eye(len(LEVELS))[levels].reshape(count, -1)])
    score = as_network(random_weights(seed, (inputs.shape[1], 16, 1)))(inputs)[:, 0]
    labels = score + 0.3 * score.std() * random.normal(size=count) > np.median(score)
    return np.hstack([numbers, levels]), inputs, labels


def trained(seed: int, people: int) -> tuple[Model, list[Point]]:
    """The network of this seed, which is kept for the next run, and held-out people whom it refuses."""
    table, inputs, labels = population(seed)
    if not (path := out_folder() / f"wide-{seed}.onnx").exists():
        mlp = MLPClassifier(HIDDEN, alpha=WEIGHT_DECAY * BATCH, batch_size=BATCH, max_iter=EPOCHS, random_state=seed)
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            mlp.fit(np.float32(inputs[:TRAINING]), labels[:TRAINING])
        save_onnx(path, [(weights.T, bias) for weights, bias in zip(mlp.coefs_, mlp.intercepts_, strict=True)])
    model, refused = Model.load(path, described()), list[Point]()
    for row in table[TRAINING:].tolist():
        values = [*row[:REALS], *map(int, row[REALS:NUMBERS]), *(LEVELS[int(level)] for level in row[NUMBERS:])]
        point: Point = dict(zip(model.features.names, values, strict=True))
        if len(refused) < people and model.decide(point) == "no":
            refused.append(point)
    return model, refused


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--people", type=int, default=20)
    parser.add_argument("--timeout", type=float, default=10.0)
    parser.add_argument("--optimal", action="store_true", help="spend all the time on narrowing the gap")
    options = parser.parse_args()
    use_one_core()
    print(hardware())
    model, people = trained(options.seed, options.people)
    results = []
    for person in people:
        results.append(plan := model.generate(person, DELTA, timeout=options.timeout, optimal=options.optimal))
        print(
            f"{plan.status:12}{plan.seconds:6.2f} s  cost {plan.cost or np.nan:.4f}, bound {plan.cost_lower_bound:.4f}"
        )
    gaps = [1 - plan.cost_lower_bound / plan.cost for plan in results if plan.cost] or [np.nan]
    print(f"median {statistics.median(plan.seconds for plan in results):.2f} s")
    print(f"gap: median {statistics.median(gaps):.1%}, mean {statistics.mean(gaps):.1%}, worst {max(gaps):.1%}")
    target = Target("share with a proved plan", statistics.mean(plan.evidence == "proof" for plan in results), 0.9)
    print(target)
    raise SystemExit(not target.met)


if __name__ == "__main__":
    main()
