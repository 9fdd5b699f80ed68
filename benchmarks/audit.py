"""How an audit scales: time and peak memory for ten times the rows, and the gain from a second worker.

python -m benchmarks.audit [--rows 1000]

The rows are DiCE's and CEM's explanations for medium.onnx, repeated under new ids, each with an applicant of its own.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
import time
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.common import Target, hardware, heloc_folder, out_folder, read_csv, shared_folder

DELTA = 0.01
TOOLS = ("cem_pn_medium.csv", "dice_random.csv", "dice_genetic.csv")


@dataclass(frozen=True)
class Run:
    """`megabytes` is the peak of the command's largest process, and `cpu_seconds` is for all of its processes."""

    rows: int
    workers: int
    seconds: float
    cpu_seconds: float
    megabytes: float

    def __str__(self) -> str:
        times = f"{self.seconds:6.1f} s ({self.cpu_seconds:.1f} s of CPU)"
        return f"{self.rows:>7,} rows, {self.workers} worker(s): {times}, {self.megabytes:.0f} MB"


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
    return Run(rows, workers, seconds, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024 / 1e6)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rows", type=int, default=1000, help="the smaller audit; the larger has ten times as many")
    rows = parser.parse_args().rows
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    print(hardware())
    run(10, 1)  # Compiles the kernels, if they are not cached yet.
    runs = []
    for size, workers in ((rows, 1), (10 * rows, 1), (10 * rows, 2)):
        runs.append(run(size, workers))
        print(runs[-1], flush=True)
    small, large, shared = runs
    targets = [
        Target("time for ten times the rows", large.seconds / small.seconds, 11, at_most=True),
        Target("peak memory for ten times the rows", large.megabytes / small.megabytes, 1.3, at_most=True),
        Target("speed of two workers against one", large.seconds / shared.seconds, 1.7),
    ]
    print(*targets, sep="\n")
    sys.exit(not all(target.met for target in targets))


if __name__ == "__main__":
    main()
