"""Reasons, bands and notices for refused people, under the unedited draft: their time, and what they allow."""

import argparse
import time
from collections.abc import Callable
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from benchmarks.common import hardware, use_one_core
from benchmarks.lenders import DATA, KINDS, drafted, save, table, train
from surefoot import InputError, Model, PlanResult

DELTA, CORNERS = 0.02, 50


def cpu_time(job: Callable[..., Any], *given: Any, **options: Any) -> tuple[Any, float]:
    start = time.process_time()
    return job(*given, timeout=10, **options), time.process_time() - start


def failing_corners(model: Model, plan: PlanResult) -> int:
    """Among random corners of the bands, those to which onnxruntime gives another class."""
    draw, bands = np.random.default_rng(0), plan.bands or {}
    corners = ({name: ends[draw.integers(2)] for name, ends in bands.items()} for _ in range(CORNERS * bool(bands)))
    return sum(model.decide((plan.point or {}) | corner) != plan.target for corner in corners)


def measure(name: str, kind: str, count: int, folder: Path) -> tuple[str, int]:
    people, labels = table(name)
    pipeline = train(kind, people[200:], labels[200:])
    model = drafted(name, save(pipeline, people, folder / f"{name}-{kind}.onnx"), people[200:])
    like = str(folder / f"{name}-{kind}.csv")
    refused = people[:200][pipeline.predict(people[:200]) != DATA[name][2]][:count].to_dict("records")
    model.reasons(refused[0], like), model.generate(refused[0], DELTA, timeout=1)
    plain, banded = ([cpu_time(model.generate, one, DELTA, bands=bands) for one in refused] for bands in (False, True))
    reasons = [cpu_time(model.reasons, one, like, DELTA) for one in refused]
    faults, written = sum(failing_corners(model, plan) for plan, _ in banded), 0
    for person in refused:
        try:
            notice = model.letter(person, DELTA, like=like, timeout=10).lower()
        except InputError:
            continue
        written += 1
        faults += any(one.label.lower() in notice for one in model.features.features if one.protected)
    times = (f"{1000 * median(seconds for _, seconds in runs):.0f} ms" for runs in (plain, banded, reasons))
    enough = sum(result.enough is not None for result, _ in reasons)
    depends = sum(result.depends_on_protected is True for result, _ in reasons)
    return " | ".join(
        [f"| {name}, {kind}", *times, str(enough), str(depends), f"{written} of {len(refused)} |"]
    ), faults


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--people", type=int, default=20)
    parser.add_argument("--data", nargs="+", choices=DATA, default=list(DATA))
    arguments, faults = parser.parse_args(), 0
    use_one_core()
    print(
        hardware(), "| model | plan | with bands | reasons | have `enough` | depend on protected | notices |", sep="\n"
    )
    with TemporaryDirectory() as folder:
        for name in arguments.data:
            for kind in KINDS:
                row, found = measure(name, kind, arguments.people, Path(folder))
                faults += found
                print(row, flush=True)
    if faults:
        raise SystemExit(f"{faults} corners of bands fail, or notices name a protected feature.")


if __name__ == "__main__":
    main()
