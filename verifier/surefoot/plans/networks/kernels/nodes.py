"""One step of the branch and bound over moves: bound a box of plans, shrink it, and say where to split it."""

from typing import NamedTuple

import numpy as np

from surefoot.engine.compiled import Ints, inner, kernel
from surefoot.graph.layers import Floats
from surefoot.plans.networks.kernels.bounds import Neurons, neuron_bounds, upper_bound
from surefoot.plans.networks.kernels.margins import Margins, evaluate, noise_ends, worst_case, write_cut
from surefoot.plans.networks.kernels.relaxation import meets, most_fractional, relax, rows_of
from surefoot.plans.networks.kernels.shrinking import prices_of, shrink, shrink_by_cut
from surefoot.plans.piecewise_moves import HIGH, LOW, Pieces, Stops, cost_of, is_empty, snap, stops_of

CUTS = 6
PROGRESS = 0.08
"""A node gets up to `CUTS` cuts, for as long as each closes this share of the gap between its bound and the cut-off."""

FINEST = 1e-9
"""The share of its span below which a real feature is not split."""

LAST_CUT_WEIGHT, WIDTH_WEIGHT = 1e-9, 1e-15
"""These only break ties: for the last cut where none has a multiplier, for the widest variable where none has blame."""


class Nodes(NamedTuple):
    """Boxes of moves, one in each row. A row is vacant if its `bound` is infinite.

    No robust plan of a box costs less than its `bound`, breaks its `cut`, or has a margin above its `headroom`.
    `point` is the box's most promising plan. `cost` is that plan's, or infinite if it breaks a rule, and `margin` its
    lowest under attack, met in `scenario`. The box is next to be split at position `split` of `variable`, which is −1
    if there is nothing left to split.
    """

    lower: Floats
    upper: Floats
    depth: Ints
    bound: Floats
    cut: Floats
    headroom: Floats
    point: Floats
    cost: Floats
    margin: Floats
    scenario: Floats
    variable: Ints
    split: Floats


def empty_nodes(count: int, variables: int, inputs: int) -> Nodes:
    return Nodes(
        lower=np.zeros((count, variables)),
        upper=np.zeros((count, variables)),
        depth=np.zeros(count, dtype=np.int64),
        bound=np.full(count, np.inf),
        cut=np.zeros((count, 2 * inputs + 1)),
        headroom=np.zeros(count),
        point=np.zeros((count, variables)),
        cost=np.zeros(count),
        margin=np.zeros(count),
        scenario=np.zeros((count, inputs)),
        variable=np.zeros(count, dtype=np.int64),
        split=np.zeros(count),
    )


@kernel
def split_nodes(nodes: Nodes, parents: Ints, siblings: Ints) -> None:
    """Keep the lower part of each parent in its own row, and put the upper part in a sibling's."""
    for k in range(len(parents)):
        parent, sibling = parents[k], siblings[k]
        for table in (nodes.lower, nodes.upper, nodes.cut, nodes.scenario):
            for i in range(table.shape[1]):
                table[sibling, i] = table[parent, i]
        nodes.depth[parent] += 1
        nodes.bound[sibling], nodes.depth[sibling] = nodes.bound[parent], nodes.depth[parent]
        nodes.upper[parent, nodes.variable[parent]] = nodes.split[parent]
        nodes.lower[sibling, nodes.variable[parent]] = np.nextafter(nodes.split[parent], np.inf)


@kernel
def examine(
    pieces: Pieces,
    margins: Margins,
    nodes: Nodes,
    batch: Ints,
    guesses: Floats,
    pool: Floats,
    limits: tuple[float, float],
) -> None:
    """Bring nodes up to date after a split, dropping the plans outside `limits`: the most cost and the least margin.

    Each cut bounds the margin in the worst case of the last relaxed solution, over what the earlier cuts have left.
    A node's first attack also starts from its row of `guesses`, lest a whole subtree cling to one mild scenario.
    """
    cutoff, demand = limits
    cuts, form = np.empty((CUTS, 2 * margins.inputs + 1)), np.zeros(margins.weights.shape[1])
    for k, node in enumerate(batch):
        lower, upper, scenario = nodes.lower[node], nodes.upper[node], nodes.scenario[node]
        for i in range(cuts.shape[1]):
            cuts[0, i] = nodes.cut[node, i]
        stops, before = stops_of(pieces, lower, upper), -np.inf
        known, nodes.bound[node] = nodes.bound[node], np.inf
        if is_empty(stops):
            continue
        for count in range(1, CUTS + 1):
            relaxed = relax(stops, cuts[:count])
            if relaxed.bound > cutoff:
                break
            point = snap(pieces, stops, relaxed.wanted)
            snapped = stops_of(pieces, point, point)
            ends = noise_ends(snapped, margins.inputs)
            if count == 1:
                worst_case(margins, ends, scenario, guesses[k : k + 1], -np.inf)
            nodes.margin[node], rival = worst_case(margins, ends, scenario, pool, 0.0)
            shrink(stops, relaxed.excess, cutoff - relaxed.bound, lower, upper)
            if count == CUTS or (count > 1 and relaxed.bound - before <= PROGRESS * (cutoff - before)):
                break
            stops, before = stops_of(pieces, lower, upper), relaxed.bound
            prices = prices_of(stops, cuts[:count], relaxed.multipliers, cutoff)
            neurons = neuron_bounds(margins, stops, prices, scenario)
            constant = upper_bound(margins, neurons, evaluate(margins, ends, scenario), rival, form)
            write_cut(form, constant - demand, scenario, cuts[count])
        if relaxed.bound > cutoff:
            continue
        rows = rows_of(snapped, cuts[:count])
        nodes.cost[node] = cost_of(snapped) if meets(rows[count:]) else np.inf
        for f in range(len(point)):
            nodes.point[node, f] = point[f]
        _merge(cuts[:count], relaxed.multipliers, nodes.cut[node])
        nodes.headroom[node] = shrink_by_cut(stops, nodes.cut[node], lower, upper)
        variable, split, price = most_fractional(stops, relaxed, snapped, rows)
        stops = stops_of(pieces, lower, upper)
        if not is_empty(stops):
            looseness = _looseness(rows[:count], relaxed.multipliers, nodes.margin[node])
            if variable < 0 or price < looseness or not _parts(pieces, stops, variable, split):
                variable, split = _loosest(pieces, stops, neurons, form)
            nodes.bound[node], nodes.variable[node], nodes.split[node] = max(known, relaxed.bound), variable, split


@inner
def _merge(cuts: Floats, multipliers: Floats, merged: Floats) -> None:
    """The mean of the cuts, weighted by their multipliers, which alone gives the same bound; or else the last cut."""
    total = LAST_CUT_WEIGHT
    for c in range(len(cuts)):
        total += multipliers[c]
    for i in range(len(merged)):
        merged[i] = LAST_CUT_WEIGHT / total * cuts[-1, i]
        for c in range(len(cuts)):
            merged[i] += multipliers[c] / total * cuts[c, i]


@inner
def _looseness(rows: Floats, multipliers: Floats, margin: float) -> float:
    """How far the cuts lie above a point's true margin, in units of cost."""
    total = 0.0
    for c in range(len(rows)):
        total -= multipliers[c] * margin
        for f in range(rows.shape[1]):
            total += multipliers[c] * rows[c, f]
    return total


@inner
def _width(pieces: Pieces, stops: Stops, variable: int) -> float:
    """The share of a variable's span that the box holds; 0 if that is too little to split."""
    span = pieces.end[pieces.first[variable + 1] - 1] - pieces.start[pieces.first[variable]]
    width = stops.at[stops.first[variable + 1] - 1] - stops.at[stops.first[variable]]
    return width / span if width > (0.0 if pieces.whole[variable] else FINEST * span) else 0.0


@inner
def _parts(pieces: Pieces, stops: Stops, variable: int, split: float) -> bool:
    first, last = stops.at[stops.first[variable]], stops.at[stops.first[variable + 1] - 1]
    return first <= split < last and _width(pieces, stops, variable) > 0.0


@inner
def _loosest(pieces: Pieces, stops: Stops, neurons: Neurons, form: Floats) -> tuple[int, float]:
    """The variable whose width does most to loosen the last cut, and its middle. Uses up `form`.

    A ReLU loosens the cut by |coefficient| · s · (1 − s) for each unit by which its input can vary.
    """
    blame = form[len(neurons.forms) - 1 :]
    for k in range(len(neurons.chord)):
        blame[k] = abs(blame[k]) * neurons.chord[k] * (1.0 - neurons.chord[k])
    chosen, split, largest = -1, 0.0, 0.0
    for f in range(len(pieces.whole)):
        score = WIDTH_WEIGHT * _width(pieces, stops, f)
        if score > 0.0:
            left, right = stops.first[f], stops.first[f + 1] - 1
            near, far = neurons.forms[stops.feeds[left]], neurons.forms[stops.feeds[right]]
            start = stops.table[LOW, left] + stops.table[HIGH, left]
            end = stops.table[LOW, right] + stops.table[HIGH, right]
            for k in range(len(neurons.chord)):
                score += blame[k] * abs(far[k] * end - near[k] * start)
            if score > largest:
                chosen, largest = f, score
                split = min((stops.at[left] + stops.at[right]) / 2, np.nextafter(stops.at[right], -np.inf))
    return chosen, split
