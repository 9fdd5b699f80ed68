"""A second `surefoot check` of one row, against only importing its dependencies: python -m benchmarks.startup"""

import argparse
import os
import subprocess
import sys
from statistics import median

from benchmarks.common import Target, hardware, out_folder, timed, use_one_core
from surefoot_models import locate

DEPENDENCIES = "numba, numpy, onnx, onnxruntime, pydantic, rich.console, scipy.sparse, typer"
"""Only those that a check loads. The server's and the solvers' packages would flatter the ratio."""


def seconds(command: list[str], cpu: bool) -> float:
    before = _children_cpu()
    finished, elapsed = timed(lambda: subprocess.run(command, capture_output=True, text=True))
    if finished.returncode not in (0, 1) or finished.stderr:
        raise SystemExit(f"{' '.join(command)} failed: {finished.stderr}")
    return _children_cpu() - before if cpu else elapsed


def _children_cpu() -> float:
    times = os.times()
    return times.children_user + times.children_system


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=9)
    parser.add_argument("--cpu", action="store_true", help="count CPU time, for a machine that is busy")
    arguments = parser.parse_args()
    runs, cpu = arguments.runs, arguments.cpu
    use_one_core()
    header, *rows = locate("heloc")[0].with_name("applicants.csv").read_text().splitlines()
    table = out_folder() / "one-row.csv"
    table.write_text(f"{header}\n{rows[-1]}\n")
    imports = [sys.executable, "-c", f"import {DEPENDENCIES}"]
    check = [sys.executable, "-m", "surefoot_service.cli", "check", "heloc", str(table), "--delta", "0.005"]

    first = seconds(check, cpu)
    pairs = [(seconds(imports, cpu), seconds(check, cpu)) for _ in range(runs)]
    importing, checking = map(median, zip(*pairs, strict=True))
    print(f"{hardware()}; one core; medians of {runs} interleaved runs")
    print(f"import {DEPENDENCIES}: {importing:.2f} s")
    print(f"surefoot check: {checking:.2f} s (the first run, which compiles whatever is not cached: {first:.2f} s)")
    print(Target("start-up, as a multiple of the imports", checking / importing, 2, at_most=True))


if __name__ == "__main__":
    main()
