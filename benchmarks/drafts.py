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

from benchmarks import lenders
from benchmarks.common import Target, hardware, use_one_core
from surefoot import Model

DELTA, TIMEOUT = 0.01, 10
PROTECTED = {"marital_status", "race", "sex", "native_country", "personal_status_sex", "foreign_worker"}


def relations(frame: pd.DataFrame) -> list[tuple[str, str]]:
    """Only HELOC has codes, and they are its negative numbers."""
    numbers = frame.select_dtypes("number")
    numbers = numbers.where(numbers >= 0)
    pairs = ((pair, numbers[list(pair)].dropna().to_numpy()) for pair in permutations(numbers, 2))
    return [pair for pair, both in pairs if (both[:, 0] <= both[:, 1]).mean() >= 0.999]


def measure(name: str, kind: str, people: int) -> list[Target]:
    frame, labels = lenders.table(name)
    split, favourable = len(frame) * 4 // 5, lenders.DATA[name][2]
    pipeline = lenders.train(kind, frame[:split], labels[:split])
    with warnings.catch_warnings(action="ignore"):
        model = Model.load(pipeline, data=frame[:split])
    rows = frame[split:][pipeline.predict(frame[split:]) != favourable][:people].to_dict("records")
    model.generate(rows[0], DELTA)  # Compiles.
    start = time.process_time()
    results = [model.generate(row, DELTA, timeout=TIMEOUT) for row in rows]
    seconds, pairs = (time.process_time() - start) / len(rows), relations(frame)
    plans: list[Any] = [result for result in results if result.status == "found"]
    broken = sum(any(plan.point[low] > plan.point[high] >= 0 for low, high in pairs) for plan in plans)
    alone = Counter(next(iter(plan.changes)) for plan in plans if len(plan.changes) == 1).most_common(1) or [
        ("none", 0)
    ]
    print(
        f"{name:7} {kind:8} {dict(Counter(result.status for result in results))}; {len(pairs)} relations, "
        f"{len(model.features.rules)} rules; median {statistics.median(len(one.changes) for one in plans):g} changes; "
        f"most often alone: {alone[0][0]}, {alone[0][1]}; {seconds:.2f} s a person",
        flush=True,
    )
    touched = sum(bool(PROTECTED & set(plan.changes)) for plan in plans)
    figures: list[tuple[str, float, float]] = []
    figures += [("plans that break a relation", broken, 0.0), ("plans that touch a protected feature", touched, 0.0)]
    figures += [("share whose whole advice is one same feature", alone[0][1] / len(rows), 0.5)] * (name == "adult")
    return [Target(f"{name}, {kind}: {what}", figure, most, at_most=True) for what, figure, most in figures]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=40)
    parser.add_argument("--sets", nargs="+", choices=lenders.DATA, default=list(lenders.DATA))
    parser.add_argument("--kinds", nargs="+", choices=lenders.KINDS, default=lenders.KINDS)
    options = parser.parse_args()
    use_one_core()
    print(hardware())
    targets = [one for name in options.sets for kind in options.kinds for one in measure(name, kind, options.people)]
    print(*targets, sep="\n")
    raise SystemExit(not all(target.met for target in targets))


if __name__ == "__main__":
    main()
