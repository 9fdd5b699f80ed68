"""Plans at δ = 0.02 against the textbook loop, under rules, and to optimality, with and without certificates.

python -m benchmarks.plans [--rows N] [--limit S] [--seed N] [--part NAME]...
"""

import argparse
import json
import math
import statistics
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from benchmarks import textbook
from benchmarks.cases import fresh_suite
from benchmarks.common import Target, cpu_timed, hardware, heloc_folder, read_csv, timed, use_one_core
from surefoot import Model
from surefoot.explain.results import PlanResult
from surefoot.features.feature import Point

DELTA = 0.02


def load(size: str, rows: int, seed: int | None, features: str = "features.toml") -> tuple[Model, list[Point]]:
    """The known network, or one trained from the seed, and the listed people whom it does not robustly approve."""
    network: Path = heloc_folder() / f"{size}.onnx" if seed is None else fresh_suite(size, 0, seed).network
    model = Model.load(network, heloc_folder() / features)
    table = read_csv(heloc_folder() / f"recourse_{size}.csv")
    people: list[Point] = [{name: int(row[name]) for name in model.features.names} for row in table]
    people = [person for person in people if model.check(person, DELTA).verdict != "robust"][:rows]
    model.generate(people[0], DELTA)
    return model, people


def median_seconds(results: Sequence[PlanResult]) -> float:
    return statistics.median(result.seconds for result in results)


def against_textbook(
    rows: int,
    limit: float,
    seed: int | None,
    name: str = "small",
    loader: Callable[..., tuple[Model, list[Point]]] = load,
    loop: Callable[..., tuple[str, float | None]] = textbook.generate,
    wanted: float = 100,
) -> list[Target]:
    """The textbook loop's time-outs count at the limit, and any disagreement ends the run."""
    model, people = loader(name, rows, seed)
    quick, best, slow, finished = [], [], [], 0
    for person in people:
        quick.append(model.generate(person, DELTA, timeout=limit))
        best.append(model.generate(person, DELTA, timeout=limit, optimal=True))
        (status, cost), seconds = timed(partial(loop, model, person, DELTA, limit))
        slow.append(min(seconds, limit))
        if status != "unknown":
            finished += 1
            if status != best[-1].status or not math.isclose(cost or 0, best[-1].cost or 0, rel_tol=5e-3):
                raise SystemExit(f"The textbook loop says {status} at {cost}, but Surefoot says {best[-1]}")
    settled = sum(result.optimal or result.status == "none_exists" for result in best)
    yardstick = statistics.median(slow)
    print(f"{name}, {len(people)} people: textbook median {yardstick:.3g} s, {finished} finished in {limit:g} s")
    print(f"  generate median {1e3 * median_seconds(quick):.3g} ms")
    print(f"  --optimal median {1e3 * median_seconds(best):.3g} ms, {settled} settled")
    return [
        Target(f"generate on {name}, times faster", yardstick / median_seconds(quick), wanted),
        Target(f"generate on {name}, mean % above the optimum", excess(quick, best), 1, at_most=True),
        Target(f"--optimal on {name}, times faster", yardstick / median_seconds(best), 5),
    ]


def excess(quick: Sequence[PlanResult], best: Sequence[PlanResult]) -> float:
    pairs = [(plan.cost, least.cost) for plan, least in zip(quick, best, strict=True)]
    return 100 * statistics.mean(math.inf if cost is None else cost / least - 1 for cost, least in pairs if least)


def under_rules(rows: int, limit: float, seed: int | None) -> list[Target]:
    (free, people), (ruled, _) = load("medium", rows, seed), load("medium", rows, seed, "features_with_rules.toml")
    pairs = [[model.generate(person, DELTA, timeout=limit) for model in (free, ruled)] for person in people]
    without, within = (median_seconds(results) for results in zip(*pairs, strict=True))
    print(f"medium, {len(people)} people: median {1e3 * without:.3g} ms, and {1e3 * within:.3g} ms under rules")
    return [Target("generate on medium under rules, times as long", within / without, 5, at_most=True)]


def to_optimality(rows: int, limit: float, seed: int | None) -> list[Target]:
    model, people = load("medium", rows, seed)
    quick = [model.generate(person, DELTA, timeout=limit) for person in people]
    best = [model.generate(person, DELTA, timeout=limit, optimal=True) for person in people]
    gaps = [1 - plan.cost_lower_bound / plan.cost for plan in best if plan.cost and not plan.optimal]
    optimal, none = sum(plan.optimal for plan in best), sum(plan.status == "none_exists" for plan in best)
    print(f"medium, {len(people)} people, --optimal in {limit:g} s: median {median_seconds(best):.3g} s")
    print(f"  {optimal} proved optimal, {none} have no plan; gaps left: {', '.join(f'{gap:.1%}' for gap in gaps)}")
    return [Target("generate on medium, mean % above the best found", excess(quick, best), 3, at_most=True)]


def certified(
    rows: int,
    limit: float,
    seed: int | None,
    name: str,
    loader: Callable[..., tuple[Model, list[Point]]],
    wanted: float,
) -> list[Target]:
    """`optimal` with and without certificates, in CPU time. The checker's counts."""
    model, people = loader(name, rows, seed)
    model.generate(people[0], DELTA, timeout=0.5, optimal=True, certificate=True)
    bare, proved, sizes = [], [], []
    for person in people:
        ask = partial(model.generate, person, DELTA, timeout=limit, optimal=True)
        (plain, without), (result, with_one) = cpu_timed(ask), cpu_timed(partial(ask, certificate=True))
        bare.append(replace(plain, seconds=without))
        if result.optimality_evidence == "proof" and (result.optimal or result.status == "none_exists"):
            sizes.append(len(json.dumps(result.certificate)) / 1e3)
        proved.append(replace(result, certificate=None, seconds=with_one))
    settled = sum(result.optimal or result.status == "none_exists" for result in bare)
    print(f"{name}, {len(people)} people, --optimal in {limit:g} s: {settled} settled, {len(sizes)} certified")
    print(f"  median {1e3 * median_seconds(bare):.3g} ms, and {1e3 * median_seconds(proved):.3g} ms with certificates")
    print(f"  their median size is {statistics.median(sizes):.0f} kB, and the largest {max(sizes):.0f} kB", flush=True)
    return [
        Target(f"--optimal on {name}, % certified", 100 * len(sizes) / len(people), wanted),
        Target("that, times as long as without", median_seconds(proved) / median_seconds(bare), 3, at_most=True),
    ]


PARTS: dict[str, Callable[..., list[Target]]] = {
    "textbook": against_textbook,
    "rules": under_rules,
    "optimal": to_optimality,
    "certified-small": partial(certified, name="small", loader=load, wanted=95),
    "certified-medium": partial(certified, name="medium", loader=load, wanted=80),
}


def main(description: str | None = __doc__, parts: Mapping[str, Callable[..., list[Target]]] = PARTS) -> None:
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("--rows", type=int, default=20)
    parser.add_argument("--limit", type=float, default=60.0, help="seconds for each person and method")
    parser.add_argument("--seed", type=int, help="train fresh models from this seed")
    parser.add_argument("--part", action="append", choices=parts)
    options = parser.parse_args()
    use_one_core()
    print(hardware())
    targets = [
        target for part in options.part or parts for target in parts[part](options.rows, options.limit, options.seed)
    ]
    print(*targets, sep="\n")
    raise SystemExit(not all(target.met for target in targets))


if __name__ == "__main__":
    main()
