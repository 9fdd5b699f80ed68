"""`radius` against plain bisection on the MILP baseline: the same people, interleaved, on one core, warm.

    python -m benchmarks.radius                  the HELOC people with known brackets, on the medium network
    python -m benchmarks.radius --seed 1         a fresh network and fresh people

A bisection that runs out of time counts as the limit, which flatters it. The run fails if two brackets contradict.
"""

import argparse
from functools import partial
from statistics import median

from benchmarks import baseline
from benchmarks.cases import fresh_suite
from benchmarks.common import SIZES, Target, hardware, heloc_folder, read_csv, timed, use_one_core
from surefoot import Model
from surefoot.features.feature import Point

TOLERANCE = 1e-4
SPEED_UP = 100

SOLVER_SLACK = 1e-6
"""The baseline's ends are a solver's word, good to about this."""


def people(size: str, rows: int, seed: int | None) -> tuple[Model, list[Point]]:
    if seed is not None:
        suite = fresh_suite(size, rows, seed)
        return Model.load(suite.network, suite.features), [case.point for case in suite.cases]
    folder = heloc_folder()
    model = Model.load(folder / f"{size}.onnx", folder / "features.toml")
    return model, [model.classifier.read(row)[1] for row in read_csv(folder / f"radius_{size}.csv")[:rows]]


def _arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--size", choices=SIZES, default="medium")
    parser.add_argument("--seed", type=int, help="make a fresh network and people from this seed")
    parser.add_argument("--rows", type=int, default=16)
    parser.add_argument("--limit", type=float, default=60.0, help="seconds for each radius")
    return parser.parse_args()


def main() -> None:
    arguments = _arguments()
    use_one_core()
    model, points = people(arguments.size, arguments.rows, arguments.seed)
    model.radius(points[0])
    print(f"{hardware()}; one core; to {TOLERANCE:g} within {arguments.limit:g} s each")
    ours, theirs, closed, bisected = [], [], 0, 0
    for number, point in enumerate(points, 1):
        result, seconds = timed(partial(model.radius, point, TOLERANCE, timeout=arguments.limit))
        (low, high), slow = timed(partial(baseline.radius, model, point, TOLERANCE, arguments.limit))
        ours.append(seconds)
        theirs.append(min(slow, arguments.limit))
        closed, bisected = closed + (result.reason is None), bisected + (high - low <= TOLERANCE)
        bracket = f"[{result.proved}, {result.refuted}] in {1e3 * seconds:.1f} ms"
        print(f"{number:3} {bracket}; baseline [{low:.6f}, {high:.6f}] in {slow:.1f} s", flush=True)
        if (result.proved or 0) > high + SOLVER_SLACK or (result.refuted or high) < low - SOLVER_SLACK:
            raise SystemExit("The brackets contradict each other.")
    print(f"Surefoot: {closed} of {len(points)} closed, median {1e3 * median(ours):.1f} ms, most {max(ours):.2f} s")
    print(f"baseline: {bisected} of {len(points)} closed, median {median(theirs):.1f} s")
    print(Target(f"{arguments.size}, median, times faster than bisection", median(theirs) / median(ours), SPEED_UP))


if __name__ == "__main__":
    main()
