"""The local search: replace the network by its tangents at the worst cases met so far, solve that, and repeat.

Tangents are not bounds, so what this finds is only a candidate, and what it fails to find may still exist.
"""

import numpy as np

from surefoot.engine.compiled import kernel
from surefoot.graph.layers import Floats
from surefoot.plans.networks.kernels.margins import Margins, evaluate, gradient, noise_ends, worst_case, write_cut
from surefoot.plans.networks.kernels.relaxation import meets, most_fractional, relax, rows_of
from surefoot.plans.piecewise_moves import Pieces, cost_of, is_empty, snap, stops_of

ROUNDS, MISSES = 48, 3
"""Caps on the rounds, and on fresh starts after tangents that nothing meets. The tree finds what is missed here."""
TANGENTS = 16
"""Only the latest are kept: each is a row in every LP, and old ones describe the network far from the point."""
DIVE_NODES, POLISH_NODES = 120, 12
"""The nodes of one dive, and of its rest once it has a point. Tangents are too rough to deserve an exact optimum."""
OVERSHOOT = 1.25
"""A descent may pass through points that cost this multiple of the cut-off, since later tangents can lower that."""
GAIN = 1 - 2e-4
"""A point counts as cheaper when it costs this share of the best so far, or less."""


@kernel
def cheapest_under(pieces: Pieces, box: Floats, cuts: Floats, cutoff: float) -> tuple[bool, Floats]:
    """A cheap allowed point that meets the cuts, by a short depth-first search; or False and the nearest miss."""
    stack = np.empty((DIVE_NODES + 2, 2, box.shape[1]))
    for f in range(box.shape[1]):
        stack[0, 0, f], stack[0, 1, f] = box[0, f], box[1, f]
    found, best, top, last = False, box[0].copy(), 0, DIVE_NODES
    for node in range(DIVE_NODES):
        if top < 0 or node > last:
            break
        lower, upper = stack[top, 0], stack[top, 1]
        stops = stops_of(pieces, lower, upper)
        top -= 1
        if is_empty(stops):
            continue
        relaxed = relax(stops, cuts)
        point = snap(pieces, stops, relaxed.wanted)
        best = point if node == 0 else best
        if relaxed.bound >= cutoff:
            continue
        snapped = stops_of(pieces, point, point)
        rows = rows_of(snapped, cuts)
        if meets(rows) and cost_of(snapped) < cutoff:
            found, best, cutoff, last = True, point, GAIN * cost_of(snapped), min(last, node + POLISH_NODES)
        variable, split, _ = most_fractional(stops, relaxed, snapped, rows)
        if variable >= 0 and relaxed.bound < cutoff:
            top += 2
            for f in range(len(lower)):
                stack[top, 0, f], stack[top, 1, f] = lower[f], upper[f]
            below, above = (top, top - 1) if point[variable] <= split else (top - 1, top)
            stack[below, 1, variable], stack[above, 0, variable] = split, np.nextafter(split, np.inf)
    return found, best


@kernel
def descend(
    pieces: Pieces, margins: Margins, box: Floats, start: Floats, pool: Floats, aim: float, cutoff: float
) -> tuple[float, Floats]:
    """The cheapest point met whose margin under attack is at least half of `aim`, after its cost (infinite if none)."""
    cuts, slopes = np.empty((TANGENTS, 2 * margins.inputs + 1)), np.zeros(margins.weights.shape[1])
    point, best, best_cost = snap(pieces, stops_of(pieces, box[0], box[1]), start), start, np.inf
    scenario, count, misses = pool[0].copy(), 0, 0
    for _ in range(ROUNDS):
        stops = stops_of(pieces, point, point)
        ends = noise_ends(stops, margins.inputs)
        margin, rival = worst_case(margins, ends, scenario, pool, aim / 2)
        if margin >= aim / 2 and cost_of(stops) < best_cost and meets(rows_of(stops, cuts[:0])):
            best, best_cost, count = point, cost_of(stops), 0
        values = evaluate(margins, ends, scenario)
        gradient(margins, values, rival, slopes)
        for i in range(margins.inputs):
            margin -= slopes[i] * values[i]
        write_cut(slopes, margin - aim, scenario, cuts[count % TANGENTS])
        count += 1
        limit = min(GAIN * best_cost, OVERSHOOT * cutoff) if count > 1 or best_cost < np.inf else np.inf
        found, point = cheapest_under(pieces, box, cuts[: min(count, TANGENTS)], limit)
        if not found:
            count, misses = 0, misses + 1
            if best_cost < np.inf or misses > MISSES:
                break
    return best_cost, best
