"""Audits: time and peak memory for ten times the rows, the gain from a second worker, and verifying one.

python -m benchmarks.audit [--rows 1000] [--rounds 3] [--only scaling|verify] [--seed N]

The rows are DiCE's and CEM's explanations for medium.onnx, repeated under new ids, each with an applicant of its own.
A shared machine's speed drifts, so the runs take turns, in reverse order every other round, and totals are compared.
Two separate commands at once, on half the rows each, show how much a second core can give on this machine at all.

`verify` is timed on an audit of the large network's 40 checks, or of fresh ones from --seed, in CPU time.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from itertools import cycle
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from benchmarks.cases import fresh_suite, known_suite
from benchmarks.common import (
    Target,
    cpu_timed,
    hardware,
    heloc_folder,
    out_folder,
    read_csv,
    shared_folder,
    use_one_core,
)
from surefoot import Model, verify

DELTA = 0.01
TOOLS = ("cem_pn_medium.csv", "dice_random.csv", "dice_genetic.csv")


@dataclass(frozen=True)
class Run:
    """`megabytes` is the peak of the command's largest process, and `cpu_seconds` is for all of its processes."""

    seconds: float
    cpu_seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:6.1f} s ({self.cpu_seconds:.1f} s of CPU), {self.megabytes:.0f} MB"


def write_tables(folder: Path, rows: int) -> tuple[Path, Path]:
    """The tools take turns, so any stretch of rows is as hard as any other."""
    source = shared_folder() / "data" / "explanations"
    people = {row["id"]: row for row in read_csv(source / "applicants_medium.csv")}
    mixed = [row for turn in zip(*(read_csv(source / name) for name in TOOLS), strict=True) for row in turn]
    paths = folder / "explanations.csv", folder / "originals.csv"
    for path, table in zip(paths, (mixed, [people[row["id"]] for row in mixed]), strict=True):
        with path.open("w", newline="") as stream:
            writer = csv.DictWriter(stream, list(mixed[0]), extrasaction="ignore")
            writer.writeheader()
            writer.writerows(row | {"id": str(name)} for name, row in zip(range(1, rows + 1), cycle(table)))
    return paths


def run(rows: int, workers: int) -> Run:
    """One worker is the command on its own, which is the fastest way to use one core."""
    with TemporaryDirectory(dir=out_folder()) as name:
        explanations, originals = write_tables(Path(name), rows)
        command = [sys.executable, "-m", "surefoot_service.cli", "audit", heloc_folder() / "medium.onnx", explanations]
        command += ["--originals", originals, "--features", heloc_folder() / "features.toml", "--delta", str(DELTA)]
        command += ["--out", Path(name, "audit"), *(["--workers", str(workers)] if workers > 1 else [])]
        start = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=subprocess.DEVNULL)
        usage = os.wait4(process.pid, 0)[2]
        seconds = time.perf_counter() - start
        summary = json.loads(Path(name, "audit", "manifest.json").read_text())["summary"]
    if summary["outcomes"]["robust"] + summary["outcomes"]["not_robust"] != rows:
        raise SystemExit(f"Not every row was decided: {summary['outcomes']}")
    return Run(seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)


def run_halves(rows: int) -> Run:
    with ThreadPoolExecutor(2) as threads:
        halves = list(threads.map(partial(run, workers=1), [rows // 2] * 2))
    return _together(halves, seconds=fmean(half.seconds for half in halves))


def _together(runs: list[Run], seconds: float) -> Run:
    return Run(seconds, sum(one.cpu_seconds for one in runs), max(one.megabytes for one in runs))


def verifying(seed: int | None) -> list[Target]:
    use_one_core()
    suite = known_suite("large", 40) if seed is None else fresh_suite("large", 40, seed)
    model, points = Model.load(suite.network, suite.features), [case.point for case in suite.cases]
    model.check(points[0], DELTA)
    with TemporaryDirectory(dir=out_folder()) as name:
        _, making = cpu_timed(lambda: model.audit(points, delta=DELTA, out=Path(name, "audit"), progress=False))
        finding, checking = cpu_timed(lambda: verify(suite.network, Path(name, "audit")))
        megabytes = sum(file.stat().st_size for file in Path(name).rglob("*.json")) / 1e6
    if not finding:
        raise SystemExit(str(finding))
    print(f"{suite.name}, {len(points)} rows, {megabytes:.1f} MB: made in {making:.1f} s, verified in {checking:.1f} s")
    return [Target("verifying an audit against making it", checking / making, 1, at_most=True)]


def scaling(rows: int, rounds: int) -> list[Target]:
    run(10, 1)  # Compiles the kernels, if they are not cached yet.
    few, many = rows, 10 * rows
    kinds = {
        f"{few:,} rows": partial(run, few, 1),
        f"{many:,} rows": partial(run, many, 1),
        f"{many:,} rows, two workers": partial(run, many, 2),
        f"{many:,} rows, two commands": partial(run_halves, many),
    }
    runs: dict[str, list[Run]] = {name: [] for name in kinds}
    for turn in range(rounds):
        for name in reversed(kinds) if turn % 2 else kinds:
            runs[name].append(kinds[name]())
            print(f"round {turn + 1}  {name:28}{runs[name][-1]}", flush=True)
    small, large, shared, apart = (_together(kind, sum(one.seconds for one in kind)) for kind in runs.values())
    print(f"speed of two commands against one: {large.seconds / apart.seconds:.3g}")
    return [
        Target("time for ten times the rows", large.seconds / small.seconds, 11, at_most=True),
        Target("peak memory for ten times the rows", large.megabytes / small.megabytes, 1.3, at_most=True),
        Target("speed of two workers against one", large.seconds / shared.seconds, 1.7),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=1000, help="the smaller audit; the larger has ten times as many")
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument("--only", choices=("scaling", "verify"))
    parser.add_argument("--seed", type=int, help="verify an audit of a network trained from this seed")
    asked = parser.parse_args()
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    print(hardware())
    targets = [] if asked.only == "verify" else scaling(asked.rows, asked.rounds)
    targets += [] if asked.only == "scaling" else verifying(asked.seed)
    print(*targets, sep="\n")
    sys.exit(not all(target.met for target in targets))


if __name__ == "__main__":
    main()
