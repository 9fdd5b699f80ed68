"""Certificates of the HELOC cases: that all verify, their size, and what checking them costs.

    python -m benchmarks.certificates [--only checks|plans] [--people SEED] [--seed N]

Checking is timed from the certificate's bytes to the finding, with the model already read, as it is for the baseline.
Plans are made bare and certified in turn, in CPU time. The run fails if a robust row or a plan has no certificate
that verifies, or if a target is missed.
"""

import argparse
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from statistics import median
from typing import Any

import numpy as np

from benchmarks import baseline
from benchmarks.cases import heloc_network, known_suite, refused_people
from benchmarks.common import Target, cpu_timed, hardware, heloc_folder, timed, use_one_core
from surefoot import Model
from surefoot.proof.verify import Verifier

PLAN_DELTA = 0.02
KILOBYTES = 100
SPEED_UP = 5
PLAN_KILOBYTES, PLAN_TIMES = 500, 2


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


def of_checks(size: str, rows: int, limit: float) -> list[Target]:
    suite = known_suite(size, rows)
    model, verifier = Model.load(suite.network, suite.features), Verifier(suite.network, suite.features)
    checks, solves = [], []
    for case in suite.cases:
        if case.expected == "robust":
            result = model.check(case.point, case.delta, certificate=True)
            checks.append(checked(verifier, result.certificate, f"{size}, check {case.id}"))
            solves.append(min(timed(partial(baseline.check, model, case.point, case.delta, limit))[1], limit))
    report(f"{size}, robust checks", checks)
    print(f"{size}, the baseline's solve: median {1e3 * median(solves):.0f} ms")
    ratio = median(solves) / median(row.seconds for row in checks)
    return [
        Target(f"{size}, median size in kB", median(row.kilobytes for row in checks), KILOBYTES, at_most=True),
        Target(f"{size}, checking, median, times faster than the baseline's solve", ratio, SPEED_UP),
    ]


def of_plans(refused: int, people: int, seed: int | None, limit: float) -> list[Target]:
    """A person without a plan can take up most of both totals, so the ratio is also given for those with one."""
    files = heloc_network("medium", seed), heloc_folder() / "features.toml"
    model, verifier = Model.load(*files), Verifier(*files)
    points = refused_people(model, refused, people).to_dict("records")
    model.generate(points[0], PLAN_DELTA, certificate=True, timeout=limit)
    times, found, plans, dearer, lost = [], [], [], [], 0
    for row, point in enumerate(points, 1):
        ask = partial(model.generate, point, PLAN_DELTA, timeout=limit)
        (bare, without), (plan, with_one) = cpu_timed(ask), cpu_timed(partial(ask, certificate=True))
        times.append((without, with_one))
        dearer += [plan.cost / bare.cost - 1] if plan.cost and bare.cost else []
        lost += bare.status == "found" and plan.status != "found"
        if plan.status == "found":
            found.append(times[-1])
            plans.append(checked(verifier, plan.certificate, f"The plan of person {row}"))
    report("medium, plans", plans)
    (bare_all, all_certified), (bare_found, found_certified) = np.sum(times, axis=0), np.sum(found, axis=0)
    print(f"{refused} people: bare {bare_all:.1f} s, certified {all_certified:.1f} s")
    print(f"{sum(more > 0.01 for more in dearer)} certified plans cost over 1% more; at most {max(dearer):.1%}")
    print(
        f"those with a plan: {bare_found:.1f} s and {found_certified:.1f} s, {found_certified / bare_found:.2f} times"
    )
    return [
        Target("people with a bare plan and no certified one", lost, 0, at_most=True),
        Target("certified plans against bare ones", all_certified / bare_all, PLAN_TIMES, at_most=True),
        Target("the largest plan's certificate in kB", max(one.kilobytes for one in plans), PLAN_KILOBYTES, True),
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--only", choices=("checks", "plans"))
    parser.add_argument("--rows", type=int, default=40, help="checks from the medium network's case file")
    parser.add_argument("--refused", type=int, default=60, help="people to make plans for")
    parser.add_argument("--people", type=int, default=0, help="the seed that draws them")
    parser.add_argument("--seed", type=int, help="make plans under a network trained from this seed")
    parser.add_argument("--limit", type=float, default=10.0, help="seconds for each plan and each baseline solve")
    asked = parser.parse_args()
    use_one_core()
    print(f"{hardware()}; one core")
    targets = [] if asked.only == "plans" else of_checks("medium", asked.rows, asked.limit)
    targets += [] if asked.only == "checks" else of_plans(asked.refused, asked.people, asked.seed, asked.limit)
    print(*targets, sep="\n")
    raise SystemExit(not all(target.met for target in targets))


if __name__ == "__main__":
    main()
