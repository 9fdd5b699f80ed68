"""The minimum of linear functions over the corner of a node's box in which its cut is at most 0."""

from typing import NamedTuple

from surefoot.engine.compiled import TINIEST, helper
from surefoot.engine.networks.problem import CUT, HIGH, LOW
from surefoot.engine.networks.simd import Lanes, any_above, filled, if_above, load, store
from surefoot.graph.layers import Floats

LEAST_SLOPE = 1e-150
"""Stands in for a slope of 0, so that its inverse, and products of that, stay finite."""
MAX_PIVOTS = 32
"""Only a guard against cycling: the bound holds wherever the search for a pivot ends."""
TOLERANCE = 1e-3
"""How far a bound may stay below the minimum, as a share of the function's fall from the cut's lowest corner."""


class Corner(NamedTuple):
    """By input: its place at the cut's lowest corner, the cut's rise across its range, and 1 / the cut's slope."""

    point: Floats
    price: Floats
    inverse: Floats


@helper
def prepare_corner(n: int, node: Floats, corner: Corner) -> float:
    """Fill `corner`, and return how far the cut may rise from there."""
    slack = -node[CUT, n]
    for column in range(n):
        slope = node[CUT, column] if abs(node[CUT, column]) > LEAST_SLOPE else LEAST_SLOPE
        corner.point[column] = node[LOW, column] if slope > 0 else node[HIGH, column]
        corner.price[column] = abs(slope) * (node[HIGH, column] - node[LOW, column])
        corner.inverse[column] = 1 / slope
        slack -= slope * corner.point[column]
    return slack


@helper
def corner_minimum(n: int, corner: Corner, held: Floats, ratios: Floats, slack: float) -> Lanes:
    """A lower bound of each lane's function `held` over the corner: a continuous knapsack.

    An input's ratio is what the function falls for each unit that the cut rises along it. For any pivot ≥ 0, taking
    the inputs whose ratio is above it and valuing the rest of the slack at the pivot gives a lower bound. The best
    pivot lies between one that takes too much and one whose inputs fit. The mean ratio between those is tried next.
    """
    at_corner = filled(0.0)
    for column in range(n):
        at_corner += load(held, column) * corner.point[column]
        store(ratios, column, load(held, column) * -corner.inverse[column])
    over_spent, over_gained = _take(n, corner.price, ratios, filled(0.0))
    fit_spent, fit_gained = if_above(over_spent, slack, 0.0, over_spent), if_above(over_spent, slack, 0.0, over_gained)
    least_fall = over_gained
    for _ in range(MAX_PIVOTS):
        pivot = (over_gained - fit_gained) / (over_spent - fit_spent + TINIEST)
        pivot = if_above(pivot, 0.0, pivot, 0.0)
        spent, gained = _take(n, corner.price, ratios, pivot)
        fall = gained + pivot * (slack - spent)
        least_fall = if_above(least_fall, fall, fall, least_fall)
        if not any_above(least_fall * (1 - TOLERANCE), fit_gained + pivot * (slack - fit_spent)):
            break
        over_spent, fit_spent = if_above(spent, slack, spent, over_spent), if_above(spent, slack, fit_spent, spent)
        over_gained = if_above(spent, slack, gained, over_gained)
        fit_gained = if_above(spent, slack, fit_gained, gained)
    return at_corner - least_fall


@helper
def _take(n: int, price: Floats, ratios: Floats, pivot: Lanes) -> tuple[Lanes, Lanes]:
    """How far the cut rises and the function falls, if all inputs whose ratio is above the pivot go all the way."""
    spent = gained = filled(0.0)
    for column in range(n):
        ratio = load(ratios, column)
        taken = if_above(ratio, pivot, price[column], 0.0)
        spent, gained = spent + taken, gained + taken * ratio
    return spent, gained
