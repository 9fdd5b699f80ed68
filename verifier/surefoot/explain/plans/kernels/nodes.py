"""One step of the branch and bound over moves: bound a box of plans, shrink it, and say where to split it."""

from typing import NamedTuple

import numpy as np

from surefoot.engine.compiled import inner, kernel
from surefoot.explain.plans.kernels.bounds import Neurons, neuron_bounds, upper_bound
from surefoot.explain.plans.kernels.margins import Margins, evaluate, noise_ends, worst_case, write_cut
from surefoot.explain.plans.kernels.relaxation import meets, most_fractional, relax, rows_of
from surefoot.explain.plans.kernels.simplex import lagrangian
from surefoot.explain.plans.kernels.stops import HIGH, LOW, Ints, Pieces, Stops, cost_of, is_empty, snap, stops_of
from surefoot.network.layers import Floats

CUTS = 4
"""A node's cuts: the one that it inherits, and those of its own."""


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
def affordable(pieces: Pieces, box: Floats, cutoff: float) -> Stops:
    """The stops of a box, without the ends that the rules and a cost of `cutoff` put out of reach."""
    lower, upper = box[0].copy(), box[1].copy()
    stops = stops_of(pieces, lower, upper)
    relaxed = relax(stops, np.zeros((0, 1)))
    _shrink(stops, relaxed.excess, max(cutoff - relaxed.bound, 0.0), lower, upper)
    return stops_of(pieces, lower, upper)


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
    pieces: Pieces, margins: Margins, nodes: Nodes, batch: Ints, pool: Floats, cutoff: float, finest: Floats
) -> None:
    """Bring nodes up to date after a split, dropping the plans that cost more than `cutoff`.

    All that a node then says holds for the plans that are left. Variables no wider than `finest` are not split.
    """
    cuts, form = np.empty((CUTS, 2 * margins.inputs + 1)), np.zeros(margins.weights.shape[1])
    for node in batch:
        lower, upper, scenario = nodes.lower[node], nodes.upper[node], nodes.scenario[node]
        known, nodes.bound[node] = nodes.bound[node], np.inf
        for i in range(cuts.shape[1]):
            cuts[0, i] = nodes.cut[node, i]
        stops = stops_of(pieces, lower, upper)
        if is_empty(stops):
            continue
        relaxed = relax(stops, cuts[:1])
        if relaxed.bound > cutoff:
            continue
        point = snap(pieces, stops, relaxed.wanted)
        _shrink(stops, relaxed.excess, cutoff - relaxed.bound, lower, upper)
        stops, snapped = stops_of(pieces, lower, upper), stops_of(pieces, point, point)
        ends = noise_ends(snapped, margins.inputs)
        _, rival = worst_case(margins, ends, scenario, pool, 0.0)
        neurons = neuron_bounds(margins, stops, scenario, cutoff)
        for count in range(2, CUTS + 1):
            constant = upper_bound(margins, neurons, evaluate(margins, ends, scenario), rival, form)
            write_cut(form, constant, scenario, cuts[count - 1])
            before, relaxed = relaxed.bound, relax(stops, cuts[:count])
            point = snap(pieces, stops, relaxed.wanted)
            snapped = stops_of(pieces, point, point)
            ends = noise_ends(snapped, margins.inputs)
            if not before < relaxed.bound <= cutoff:
                break
        if relaxed.bound > cutoff:
            continue
        rows = rows_of(snapped, cuts[:count])
        nodes.bound[node] = max(known, relaxed.bound)
        nodes.cost[node] = cost_of(snapped) if meets(rows[count:]) else np.inf
        nodes.margin[node], _ = worst_case(margins, ends, scenario, pool, 0.0)
        for f in range(len(point)):
            nodes.point[node, f] = point[f]
        weight = _merge(cuts[:count], relaxed.multipliers, nodes.cut[node])
        _shrink(stops, relaxed.excess, cutoff - relaxed.bound, lower, upper)
        variable, split, price = most_fractional(stops, relaxed, snapped, rows)
        nodes.headroom[node] = _shrink_by_cut(stops, nodes.cut[node : node + 1], lower, upper)
        slack = -nodes.margin[node]
        for f in range(rows.shape[1]):
            slack += rows[count - 1, f]
        stops = stops_of(pieces, lower, upper)
        if is_empty(stops):
            nodes.bound[node] = np.inf
        elif variable < 0 or price < weight * slack or not _parts(stops, variable, split, finest):
            variable, split = _loosest(pieces, stops, neurons, form, finest)
        nodes.variable[node], nodes.split[node] = variable, split


@inner
def _parts(stops: Stops, variable: int, split: float, finest: Floats) -> bool:
    first, last = stops.at[stops.first[variable]], stops.at[stops.first[variable + 1] - 1]
    return first <= split < last and last - first > finest[variable]


@kernel
def _shrink_by_cut(stops: Stops, cut: Floats, lower: Floats, upper: Floats) -> float:
    """Drop the positions at which a cut cannot hold, whatever the rest do. Returns the most that its left side can be."""
    least, excess = lagrangian(stops.first, np.zeros(len(stops.at)), rows_of(stops, cut)[:1], np.ones(1))
    _shrink(stops, excess, max(-least, 0.0), lower, upper)
    return -least


@inner
def _merge(cuts: Floats, multipliers: Floats, merged: Floats) -> float:
    """Write the mean of the cuts, weighted by their multipliers, and return the sum of those.

    Alone, that mean gives the same bound as all the cuts.
    """
    total = 1e-9
    for c in range(len(cuts)):
        total += multipliers[c]
    for i in range(len(merged)):
        merged[i] = 1e-9 / total * cuts[-1, i]
        for c in range(len(cuts)):
            merged[i] += multipliers[c] / total * cuts[c, i]
    return total


@inner
def _shrink(stops: Stops, excess: Floats, spare: float, lower: Floats, upper: Floats) -> None:
    """Cut from the ends of each variable the positions whose excess is more than there is to spare."""
    for f in range(len(lower)):
        left, right = stops.first[f], stops.first[f + 1] - 1
        while excess[left] > spare:
            left += 1
        while excess[right] > spare:
            right -= 1
        lower[f] = max(lower[f], _crossing(stops, excess, spare, left, max(left - 1, stops.first[f])))
        upper[f] = min(upper[f], _crossing(stops, excess, spare, right, min(right + 1, stops.first[f + 1] - 1)))


@inner
def _crossing(stops: Stops, excess: Floats, spare: float, inside: int, outside: int) -> float:
    """How far one can go from a stop towards its neighbour before the excess passes `spare`."""
    if inside == outside or stops.piece[inside] != stops.piece[outside]:
        return stops.at[inside]
    share = (spare - excess[inside]) / (excess[outside] - excess[inside]) + 1e-9
    return stops.at[inside] + share * (stops.at[outside] - stops.at[inside])


@kernel
def _loosest(pieces: Pieces, stops: Stops, neurons: Neurons, form: Floats, finest: Floats) -> tuple[int, float]:
    """The variable whose width does most to loosen the ReLUs' bounds, and its middle."""
    inputs, relus = neurons.forms.shape
    blame = np.zeros(relus)
    for k in range(relus):
        if neurons.low[k] < 0.0 < neurons.high[k]:
            blame[k] = abs(form[inputs + k]) * neurons.chord[k] * (1.0 - neurons.chord[k])
    chosen, split, largest = -1, 0.0, -1.0
    for f in range(len(finest)):
        left, right = stops.first[f], stops.first[f + 1] - 1
        if right <= left or stops.at[right] - stops.at[left] <= finest[f]:
            continue
        score = (
            1e-15
            * (stops.at[right] - stops.at[left])
            / (pieces.end[pieces.first[f + 1] - 1] - pieces.start[pieces.first[f]])
        )
        near, far = stops.feeds[left], stops.feeds[right]
        if near >= 0 and far >= 0:
            start, end = (
                stops.table[LOW, left],
                stops.table[HIGH, right] - stops.table[HIGH, left] + stops.table[LOW, left],
            )
            for k in range(relus):
                score += blame[k] * abs(neurons.forms[far, k] * end - neurons.forms[near, k] * start)
        if score > largest:
            chosen, split, largest = (
                f,
                min(0.5 * (stops.at[left] + stops.at[right]), np.nextafter(stops.at[right], -np.inf)),
                score,
            )
    return chosen, split
