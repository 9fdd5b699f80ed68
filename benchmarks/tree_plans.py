"""Plans under tree ensembles: against the textbook loop and treecf, on a large ensemble, and to proved optimality.

python -m benchmarks.tree_plans [--rows N] [--limit S] [--seed N] [--part NAME]...
"""

import math
import statistics
from collections.abc import Callable
from functools import partial
from itertools import islice

from benchmarks import plans
from benchmarks.common import Target, heloc_folder, timed
from benchmarks.ensembles import BOOSTED, ensemble, split
from benchmarks.plans import DELTA, excess, median_seconds
from benchmarks.tree_plan_peers import textbook, treecf
from surefoot import Model
from surefoot.features.feature import Point


def load(name: str, rows: int, seed: int | None) -> tuple[Model, list[Point]]:
    """The model, warm, and people whom it refuses. A fresh one has not seen them."""
    model = Model.load(ensemble(name, seed), heloc_folder() / "features.toml")
    everyone = (dict(zip(model.features.names, map(int, row), strict=True)) for row in split(seed)[2])
    people: list = list(islice((person for person in everyone if model.decide(person) == "Bad"), rows))
    model.generate(people[0], DELTA)
    return model, people


def against_textbook(rows: int, limit: float, seed: int | None) -> list[Target]:
    return plans.against_textbook(rows, limit, seed, "xgb_small", load, textbook, 20)[:2]


def large(rows: int, limit: float, seed: int | None) -> list[Target]:
    (trees, people), (network, others) = load("xgb_large", rows, seed), plans.load("medium", rows, None)
    results = [trees.generate(person, DELTA, timeout=limit) for person in people]
    usual = median_seconds([network.generate(person, DELTA, timeout=limit) for person in others])
    decided = [result for result in results if result.status != "unknown"]
    in_time, none = sum(each.seconds <= 10 * usual for each in decided), sum(each.cost is None for each in decided)
    print(f"xgb_large, {len(people)} people: median {1e3 * median_seconds(results):.3g} ms; {none} have no plan")
    print(f"  slowest {max(each.seconds for each in results):.3g} s; medium network's median {1e3 * usual:.3g} ms")
    return [
        Target("generate on xgb_large, % decided", 100 * len(decided) / len(people), 95),
        Target("generate on xgb_large, % decided in 10 times the network's median", 100 * in_time / len(people), 95),
        Target("generate on xgb_large, median over the network's", median_seconds(results) / usual, 10, at_most=True),
    ]


def to_optimality(rows: int, limit: float, seed: int | None) -> list[Target]:
    for name in ("lgbm_medium", "xgb_large"):
        model, people = load(name, rows, seed)
        quick = [model.generate(person, DELTA, timeout=limit) for person in people]
        best = [model.generate(person, DELTA, timeout=limit, optimal=True) for person in people]
        optimal, none = sum(plan.optimal for plan in best), sum(plan.status == "none_exists" for plan in best)
        print(f"{name}, {len(people)} people, --optimal in {limit:g} s: {optimal} optimal, {none} have no plan")
        print(f"  median {median_seconds(best):.3g} s, slowest {max(plan.seconds for plan in best):.3g} s")
        print(f"  generate: median {1e3 * median_seconds(quick):.3g} ms, {excess(quick, best):.2g}% dearer")
    return []


def beside_treecf(rows: int, limit: float, seed: int | None) -> list[Target]:
    """At δ = 0. Costs are compared where both have a plan."""
    targets = []
    for name in BOOSTED:
        model, people = load(name, rows, seed)
        ours = [model.generate(person, 0.0, timeout=limit) for person in people]
        print(
            f"{name}: {sum(plan.status == 'found' for plan in ours)} plans, median {1e3 * median_seconds(ours):.3g} ms"
        )
        for backend in ("genetic", "exact"):
            costs, seconds = zip(*(timed(treecf(model, person, backend, limit)) for person in people), strict=True)
            both = [(plan.cost or math.inf, cost) for plan, cost in zip(ours, costs, strict=True) if cost]
            own, theirs = map(statistics.mean, zip(*both, strict=True))
            print(f"  treecf {backend}: {len(both)} plans, median {1e3 * statistics.median(seconds):.3g} ms", end="; ")
            print(f"mean cost {theirs:.4f}, ours {own:.4f}")
            targets.append(Target(f"{name}, cost over treecf {backend}'s", round(own / theirs, 9), 1, at_most=True))
    return targets


PARTS: dict[str, Callable[..., list[Target]]] = {
    "textbook": against_textbook,
    "large": large,
    "optimal": to_optimality,
    "treecf": beside_treecf,
}
PARTS |= {"certified": partial(plans.certified, name="xgb_small", loader=load, wanted=95)}

if __name__ == "__main__":
    plans.main(__doc__, PARTS)
