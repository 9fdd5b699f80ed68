"""The yardsticks for plans under a two-class ensemble over whole numbers: the textbook loop, and treecf."""

import math
import time
import warnings
from collections import ChainMap
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cache, partial
from itertools import count, pairwise
from typing import Any

import numpy as np

from surefoot import Model
from surefoot.claims.noise import noise_box
from surefoot.engine.milp.program import Program, Variables
from surefoot.engine.milp.solvers import solve_program
from surefoot.engine.settings import Settings
from surefoot.features.actions import cost, full_room
from surefoot.features.feature import Point
from surefoot.graph.forest import Forest
from surefoot.graph.layers import Floats

MARGIN = 1e-4
GAP = 1e-3


@cache
def margin_forest(model: Model) -> tuple[Forest, Floats, float]:
    """The model's forest, and the favourable class's margin as a value for each leaf and a constant."""
    network = model.classifier.space.network
    (forest,) = network.layers
    (unsafe,) = model.classifier.unsafe(1, exact=True)
    assert isinstance(forest, Forest)
    return forest, forest.leaves @ unsafe.rows[0], forest.bias @ unsafe.rows[0] - unsafe.limits[0]


def _add_trees(program: Program, model: Model, above: Callable[[int, float], int | bool]) -> tuple[Variables, Floats]:
    """A weight for each leaf within reach, with its value. `above` gives a split's binary, or its only outcome."""
    forest, values, _ = margin_forest(model)
    reached: dict[int, float] = {}

    def weights(node: int) -> list[int]:
        if node >= forest.splits:
            reached[leaf := program.add_variable(0, 1)] = values[node - forest.splits]
            return [leaf]
        side = above(forest.unit[node], forest.threshold[node])
        if isinstance(side, bool):
            return weights(forest.children[node, int(side)])
        left, right = map(weights, forest.children[node])
        program.add_row([*left, side], 1.0, upper=1.0)
        program.add_row([*right, side], [1.0] * len(right) + [-1.0], upper=0.0)
        return left + right

    for root in forest.roots:
        program.add_row(weights(root), 1.0, 1.0, 1.0)
    return np.array(list(reached)), np.array(list(reached.values()))


def _add_order(program: Program, binaries: Mapping[tuple[int, Any], int]) -> None:
    for lower, higher in pairwise(sorted(binaries)):
        if lower[0] == higher[0]:
            program.add_row([binaries[lower], binaries[higher]], [1.0, -1.0], lower=0.0)


def _worst_case(model: Model, low: Floats, high: Floats, settings: Settings) -> tuple[float, Floats] | None:
    """The least margin in a box, and where, as a share of each side."""
    program, binaries = Program(), dict[tuple[int, float], int]()

    def above(unit: int, threshold: float) -> int | bool:
        if low[unit] < threshold <= high[unit] and (unit, threshold) not in binaries:
            binaries[unit, threshold] = program.add_binary()
        return binaries.get((unit, threshold), bool(threshold <= low[unit]))

    program.minimise(*_add_trees(program, model, above), margin_forest(model)[2])
    _add_order(program, binaries)
    solution, cell = solve_program(program, settings), np.array([low, high])
    if solution.status != "optimal" or solution.values is None:
        return None
    for (unit, threshold), binary in binaries.items():
        if solution.values[binary] > 0.5:
            cell[0, unit] = max(cell[0, unit], threshold)
        else:
            cell[1, unit] = min(cell[1, unit], threshold)
    return solution.objective, np.divide(cell.mean(axis=0) - low, high - low, out=0 * low, where=high > low)


def textbook(model: Model, person: Point, delta: float, seconds: float) -> tuple[str, float | None]:
    """The status and the least cost: a master MILP with a copy of the trees for each scenario, then the worst case."""
    settings, program, features = Settings(time.monotonic() + seconds), Program(), model.features.features
    rooms = [full_room(feature, person[feature.name]) for feature in features]
    own = np.array([feature.number(person[feature.name]) for feature in features])
    values = [np.arange(min(room.low, at), max(room.high, at) + 1) for room, at in zip(rooms, own, strict=True)]
    widths = [0.0 if item.holds_code(at) else delta * item.noise_scale for item, at in zip(features, own, strict=True)]
    binaries: dict[tuple[int, int], int] = {}  # Whether a feature takes at least this one of its values.

    def above(shares: Floats, unit: int, threshold: float) -> int | bool:
        at, (least, most) = values[unit], features[unit].range or (-math.inf, math.inf)
        low, high = np.minimum(at, (at - widths[unit]).clip(least)), np.maximum(at, (at + widths[unit]).clip(max=most))
        steps = int(np.searchsorted(low + shares[unit] * (high - low), threshold))
        if 0 < steps < len(at) and (unit, steps) not in binaries:
            binaries[unit, steps] = program.add_binary()
        return binaries.get((unit, steps), steps == 0)

    shares = np.full(len(own), 0.5)
    while True:
        program.add_row(*_add_trees(program, model, partial(above, shares)), lower=MARGIN - margin_forest(model)[2])
        ordered, nearest, prices, least = replace(program, rows=[*program.rows]), {}, {}, 0.0
        _add_order(ordered, binaries)
        for unit, feature in enumerate(features):
            cuts = sorted(steps for other, steps in binaries if other == unit)
            nearest[unit] = np.array([np.clip(own[unit], each[0], each[-1]) for each in np.split(values[unit], cuts)])
            costs = feature.unit_cost * np.abs(nearest[unit] - own[unit])
            prices[unit] = dict(zip((binaries[unit, at] for at in cuts), np.diff(costs), strict=True))
            least += costs[0]
        objective = ChainMap(*prices.values())
        ordered.minimise(list(objective), list(objective.values()), least)
        master = solve_program(ordered, settings, gap=GAP)
        if master.status != "optimal" or master.values is None:
            return "none_exists" if master.status == "infeasible" else "unknown", None
        taken = [nearest[unit][round(master.values[list(prices[unit])].sum())] for unit in nearest]
        point: Point = dict(zip(model.features.names, map(int, taken), strict=True))
        box = noise_box(model.classifier, point, delta)
        if (worst := _worst_case(model, box.lower, box.upper, settings)) is None:
            return "unknown", None
        if worst[0] > 0:
            return "found", cost(model.features, person, point)
        shares = worst[1]


@cache
def _treecf_model(model: Model) -> object:
    """The same function on whole numbers, in treecf's own form."""
    from treecf.ir.model import EnsembleIR, Link, Node, SplitOp, Tree

    forest, values, constant = margin_forest(model)

    def nodes(node: int, numbers: "count[int]") -> list[Node]:
        while node < forest.splits and forest.threshold[node] < -1e29:  # It parts missing values from the rest.
            node = forest.children[node, 1]
        number = next(numbers)
        if node >= forest.splits:
            return [Node(number, None, None, None, None, None, None, float(values[node - forest.splits]))]
        left, right = (nodes(child, numbers) for child in forest.children[node])
        test = int(forest.unit[node]), float(math.ceil(forest.threshold[node])), SplitOp.LT, True
        return [Node(number, *test, left[0].node_id, right[0].node_id, None), *left, *right]

    trees, names = tuple(Tree(tuple(nodes(root, count()))) for root in forest.roots), model.features.names
    return EnsembleIR(trees, float(constant), Link.IDENTITY, len(names), tuple(names), {})


def treecf(model: Model, person: Point, backend: str, seconds: float) -> Callable[[], float | None]:
    """A call that is warm, and gives the cost of treecf's plan, if that is in whole numbers and is approved."""
    from treecf import Explainer, Freeze, Range, Target

    rooms = {feature.name: full_room(feature, person[feature.name]) for feature in model.features.features}
    explainer = Explainer(
        _treecf_model(model),
        constraints=[Freeze(name) if room.fixed else Range(name, room.low, room.high) for name, room in rooms.items()],
        normalizers={feature.name: 1 / feature.unit_cost for feature in model.features.features},
        value_policy=dict.fromkeys(rooms, "integer"),
    )
    row, target = model.classifier.space.encode(person), Target.raw(op=">=", value=1e-5)

    def explain(seconds: float = seconds) -> float | None:
        with warnings.catch_warnings(action="ignore"):
            found = getattr(explainer.explain(row, target, backend, seconds, seed=0), "x_cf", None)
        if found is None or np.any(found % 1):
            return None
        point: Point = dict(zip(rooms, map(int, found), strict=True))
        return cost(model.features, person, point) if model.decide(point) == "Good" else None

    explain(1e-3)
    return explain
