"""The cheapest point of a box under the rules and some cuts, with whole numbers and categories relaxed."""

from typing import NamedTuple

import numpy as np

from surefoot.engine.compiled import inner, kernel
from surefoot.graph.layers import Floats
from surefoot.plans.networks.kernels.simplex import lagrangian, solve_relaxation
from surefoot.plans.piecewise_moves import COST, RULES, Stops, cut_terms

RULE_TOLERANCE = 1e-9
"""By this much a point may miss a row, since the simplex meets rows only to within its own tolerance."""
DUST = 1e-12
"""A weight or a price below this is the simplex's rounding error."""
LEAST_MULTIPLIER = 1e-3
"""Gives a price to rows that are slack in the relaxation, which snapping can still break."""


class Relaxed(NamedTuple):
    """`bound` is infinite if nothing meets the rows. `wanted` is the solution or, without one, the nearest miss."""

    bound: float
    wanted: Floats
    weights: Floats
    excess: Floats
    rows: Floats
    multipliers: Floats


@kernel
def rows_of(stops: Stops, cuts: Floats) -> Floats:
    """Each stop's term in the cuts, and then in the rules."""
    rules, width = len(stops.table) - RULES, len(stops.at)
    rows = np.empty((len(cuts) + rules, width))
    for c in range(len(cuts)):
        cut_terms(stops, cuts[c], rows[c])
    for r in range(rules):
        for s in range(width):
            rows[len(cuts) + r, s] = stops.table[RULES + r, s]
    return rows


@kernel
def relax(stops: Stops, cuts: Floats) -> Relaxed:
    rows, costs, first = rows_of(stops, cuts), stops.table[COST], stops.first
    solved, weights, multipliers = solve_relaxation(first, costs, rows)
    bound, excess = lagrangian(first, costs, rows, multipliers)
    if not solved and lagrangian(first, np.zeros(len(costs)), rows, multipliers)[0] > 0.0:
        bound = np.inf
    wanted = np.zeros(len(first) - 1)
    for f in range(len(wanted)):
        cheapest = first[f]
        for s in range(first[f], first[f + 1]):
            cheapest = s if excess[s] < excess[cheapest] else cheapest
        wanted[f] = stops.at[cheapest]
        for s in range(first[f], first[f + 1]):
            if not solved or weights[s] < DUST:
                weights[s] = 0.0
            elif weights[s] > 1 - DUST:
                wanted[f] = stops.at[s]
            else:
                wanted[f] += weights[s] * (stops.at[s] - stops.at[cheapest])
        if not solved:
            weights[cheapest] = 1.0
    return Relaxed(bound, wanted, weights, excess, rows, multipliers)


@inner
def meets(rows: Floats) -> bool:
    """Whether the single point with these terms meets every row."""
    met = True
    for r in range(len(rows)):
        total = 0.0
        for s in range(rows.shape[1]):
            total += rows[r, s]
        met &= total >= -RULE_TOLERANCE
    return met


@inner
def most_fractional(stops: Stops, relaxed: Relaxed, snapped: Stops, rows: Floats) -> tuple[int, float, float]:
    """The variable whose mix of stops is least like its snapped position, where to split it, and the price of that.

    `rows` are the snapped point's. The variable is −1 if that point is as good as the relaxed one.
    """
    chosen, split, largest = -1, 0.0, DUST
    for f in range(len(relaxed.wanted)):
        left, right = stops.first[f], stops.first[f + 1] - 1
        while left < right and relaxed.weights[left] == 0.0:
            left += 1
        while left < right and relaxed.weights[right] == 0.0:
            right -= 1
        if left == right:
            continue
        price = 0.0
        for r in range(-1, len(rows)):
            change = snapped.table[COST, f] if r < 0 else rows[r, f]
            for s in range(left, right + 1):
                change -= relaxed.weights[s] * (stops.table[COST, s] if r < 0 else relaxed.rows[r, s])
            price += abs(change) * (1.0 if r < 0 else relaxed.multipliers[r] + LEAST_MULTIPLIER)
        if price > largest:
            chosen, split, largest = f, _split_between(stops, left, right, relaxed.wanted[f]), price
    return chosen, split, largest


@inner
def _split_between(stops: Stops, left: int, right: int, wanted: float) -> float:
    """A position that parts two stops: the end of a piece nearest to `wanted`, or `wanted` itself within one piece."""
    split, distance = min(max(wanted, stops.at[left]), np.nextafter(stops.at[right], -np.inf)), np.inf
    for s in range(left, right):
        if stops.piece[s] != stops.piece[s + 1] and abs(stops.at[s] - wanted) < distance:
            split, distance = stops.at[s], abs(stops.at[s] - wanted)
    return split
