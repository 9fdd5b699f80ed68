"""Certificates of the HELOC cases: that all verify, their size, and checking them against the MILP baseline's solve.

    python -m benchmarks.certificates

Checking is timed from the certificate's bytes to the finding, with the model already read, as it is for the baseline.
The run fails if a robust row or a plan has no certificate that verifies.
"""

import argparse
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from statistics import median
from typing import Any

from benchmarks import baseline
from benchmarks.cases import known_suite
from benchmarks.common import Target, hardware, heloc_folder, read_csv, timed, use_one_core
from surefoot import Model
from surefoot.proof.verify import Verifier

PLAN_DELTA = 0.02
KILOBYTES = 100
SPEED_UP = 5


@dataclass(frozen=True)
class Checked:
    kilobytes: float
    seconds: float


def checked(verifier: Verifier, certificate: dict[str, Any] | None, name: str) -> Checked:
    if certificate is None:
        raise SystemExit(f"{name} has no certificate.")
    text = json.dumps(certificate).encode()
    finding, seconds = timed(partial(verifier.check, text))
    if not finding:
        raise SystemExit(f"{name}: {finding}")
    return Checked(len(text) / 1e3, seconds)


def report(title: str, rows: Sequence[Checked]) -> None:
    sizes, times = [row.kilobytes for row in rows], [1e3 * row.seconds for row in rows]
    print(
        f"{title}: {len(rows)} verified; median {median(sizes):.1f} kB, largest {max(sizes):.0f} kB; "
        f"checked in a median of {median(times):.1f} ms, at most {max(times):.0f} ms",
        flush=True,
    )


def measure(size: str, rows: int, limit: float) -> None:
    suite = known_suite(size, rows)
    model, verifier = Model.load(suite.network, suite.features), Verifier(suite.network, suite.features)
    checks, solves, plans = [], [], []
    for case in suite.cases:
        if case.expected == "robust":
            result = model.check(case.point, case.delta, certificate=True)
            checks.append(checked(verifier, result.certificate, f"{size}, check {case.id}"))
            solves.append(min(timed(partial(baseline.check, model, case.point, case.delta, limit))[1], limit))
    report(f"{size}, robust checks", checks)
    print(f"{size}, the baseline's solve: median {1e3 * median(solves):.0f} ms")
    if size == "medium":
        print(Target("median size in kB", median(row.kilobytes for row in checks), KILOBYTES, at_most=True))
        ratio = median(solves) / median(row.seconds for row in checks)
        print(Target("checking, median, times faster than the baseline's solve", ratio, SPEED_UP))
    for row in read_csv(heloc_folder() / f"recourse_{size}.csv")[:rows]:
        plan = model.generate(row, PLAN_DELTA, certificate=True, timeout=limit)
        if plan.status == "found":
            plans.append(checked(verifier, plan.certificate, f"{size}, plan {row['id']}"))
    report(f"{size}, plans", plans)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sizes", nargs="+", choices=("small", "medium"), default=["small", "medium"])
    parser.add_argument("--rows", type=int, default=40, help="rows of each case file")
    parser.add_argument("--limit", type=float, default=10.0, help="seconds for each plan and each baseline solve")
    arguments = parser.parse_args()
    use_one_core()
    print(f"{hardware()}; one core")
    for size in arguments.sizes:
        measure(size, arguments.rows, arguments.limit)


if __name__ == "__main__":
    main()
