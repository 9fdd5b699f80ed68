"""What plans ask of people under the unedited draft of `surefoot init`, for a network and for boosted trees.

python -m benchmarks.drafts [--people 40] [--sets heloc adult german]

Models are fitted and drafted on four fifths of each data set, and the people are refused rows of the last fifth.
A relation is an ordering of two columns that 99.9% of all rows obey, where neither holds a code.
"""

import argparse
import statistics
import time
import warnings
from collections import Counter
from itertools import permutations
from typing import Any

import pandas as pd
from sklearn.compose import make_column_transformer
from sklearn.ensemble import GradientBoostingClassifier
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.common import Target, hardware, shared_folder, use_one_core
from surefoot import Model

DELTA, TIMEOUT = 0.01, 10
SETS = {
    "heloc": ("heloc/heloc.csv", "RiskPerformance", [], []),
    "adult": (
        "tabular/adult.csv",
        "income",
        ["fnlwgt", "education"],
        ["marital_status", "race", "sex", "native_country"],
    ),
    "german": ("tabular/german_credit.csv", "credit_risk", [], ["personal_status_sex", "foreign_worker"]),
}
"""The file, its label, the columns that are left out, and those that are protected."""


def relations(frame: pd.DataFrame) -> list[tuple[str, str]]:
    """Only HELOC has codes, and they are its negative numbers."""
    numbers = frame.select_dtypes("number")
    numbers = numbers.where(numbers >= 0)
    pairs = ((pair, numbers[list(pair)].dropna().to_numpy()) for pair in permutations(numbers, 2))
    return [pair for pair, both in pairs if (both[:, 0] <= both[:, 1]).mean() >= 0.999]


def fitted(kind: str, frame: pd.DataFrame, labels: pd.Series) -> Any:
    numbers = list(frame.select_dtypes("number"))
    words = [name for name in frame if name not in numbers]
    steps = make_column_transformer((StandardScaler(), numbers), (OneHotEncoder(sparse_output=False), words))
    network = MLPClassifier((20, 10), max_iter=30, random_state=0)
    return make_pipeline(steps, network if kind == "network" else GradientBoostingClassifier(random_state=0)).fit(
        frame, labels
    )


def measure(name: str, kind: str, people: int) -> list[Target]:
    path, label, left_out, protected = SETS[name]
    table = pd.read_csv(shared_folder() / "data" / path).drop(columns=left_out).sample(frac=1, random_state=0)
    frame, split = table.drop(columns=label), len(table) * 4 // 5
    with warnings.catch_warnings(action="ignore"):
        pipeline = fitted(kind, frame[:split], table[label][:split])
        model = Model.load(pipeline, data=frame[:split])
    rows = frame[split:][pipeline.predict(frame[split:]) != model.features.favourable][:people].to_dict("records")
    model.generate(rows[0], DELTA)  # Compiles.
    start = time.process_time()
    results = [model.generate(row, DELTA, timeout=TIMEOUT) for row in rows]
    seconds, pairs = (time.process_time() - start) / len(rows), relations(frame)
    plans = [result for result in results if result.status == "found"]
    broken = sum(any(plan.point[low] > plan.point[high] >= 0 for low, high in pairs) for plan in plans)
    alone = Counter(next(iter(plan.changes)) for plan in plans if len(plan.changes) == 1).most_common(1) or [
        ("none", 0)
    ]
    print(
        f"{name:7} {kind:8} {dict(Counter(result.status for result in results))}; {len(pairs)} relations, "
        f"{len(model.features.rules)} rules; median {statistics.median(len(plan.changes) for plan in plans):g} changes; "
        f"most often alone: {alone[0][0]}, {alone[0][1]}; {seconds:.2f} s a person",
        flush=True,
    )
    touched = sum(any(one in plan.changes for one in protected) for plan in plans)
    figures = [("plans that break a relation", broken, 0.0), ("plans that touch a protected feature", touched, 0.0)]
    figures += [("share whose whole advice is one same feature", alone[0][1] / len(rows), 0.5)] * (name == "adult")
    return [Target(f"{name}, {kind}: {what}", figure, most, at_most=True) for what, figure, most in figures]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=40)
    parser.add_argument("--sets", nargs="+", choices=SETS, default=list(SETS))
    parser.add_argument("--kinds", nargs="+", choices=["network", "trees"], default=["network", "trees"])
    options = parser.parse_args()
    use_one_core()
    print(hardware())
    targets = [one for name in options.sets for kind in options.kinds for one in measure(name, kind, options.people)]
    print(*targets, sep="\n")
    raise SystemExit(not all(target.met for target in targets))


if __name__ == "__main__":
    main()
