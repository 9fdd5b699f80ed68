"""The minimum of linear functions over the corner of a node's box in which its cut is at most 0."""

from surefoot.engine.compiled import helper
from surefoot.engine.lanes import Lanes, any_above, filled, if_above, load, store
from surefoot.engine.problem import CORNER, CUT, HIGH, INVERSE, LOW, PRICE
from surefoot.network.layers import Floats

MAX_PIVOTS = 32
TOLERANCE = 1e-3
"""How far a bound may stay below the minimum, as a share of the function's fall from the cut's lowest corner."""


@helper
def prepare_corner(n: int, node: Floats, scratch: Floats) -> float:
    """The cut's lowest corner, and the price of leaving it along each input. Returns how far the cut may rise there."""
    slack = -node[CUT, n]
    for column in range(n):
        slope = node[CUT, column] if abs(node[CUT, column]) > 1e-150 else 1e-150
        scratch[CORNER, column] = node[LOW, column] if slope > 0 else node[HIGH, column]
        scratch[PRICE, column] = abs(slope) * (node[HIGH, column] - node[LOW, column])
        scratch[INVERSE, column] = 1 / slope
        slack -= slope * scratch[CORNER, column]
    return slack


@helper
def corner_minimum(n: int, scratch: Floats, held: Floats, ratios: Floats, slack: float) -> Lanes:
    """A lower bound of each lane's function `held` over the corner: a continuous knapsack.

    An input's ratio is what the function falls for each unit that the cut rises along it. For any pivot ≥ 0, taking
    the inputs whose ratio is above it and valuing the rest of the slack at the pivot gives a lower bound. The best
    pivot lies between one that takes too much and one whose inputs fit. The mean ratio between those is tried next.
    """
    at_corner = filled(0.0)
    for column in range(n):
        at_corner += load(held, column) * scratch[CORNER, column]
        store(ratios, column, load(held, column) * -scratch[INVERSE, column])
    over_spent, over_gained = _take(n, scratch, ratios, filled(0.0))
    fit_spent, fit_gained = if_above(over_spent, slack, 0.0, over_spent), if_above(over_spent, slack, 0.0, over_gained)
    least_fall = over_gained
    for _ in range(MAX_PIVOTS):
        pivot = (over_gained - fit_gained) / (over_spent - fit_spent + 1e-300)
        pivot = if_above(pivot, 0.0, pivot, 0.0)
        spent, gained = _take(n, scratch, ratios, pivot)
        fall = gained + pivot * (slack - spent)
        least_fall = if_above(least_fall, fall, fall, least_fall)
        if not any_above(least_fall * (1 - TOLERANCE), fit_gained + pivot * (slack - fit_spent)):
            break
        over_spent, fit_spent = if_above(spent, slack, spent, over_spent), if_above(spent, slack, fit_spent, spent)
        over_gained = if_above(spent, slack, gained, over_gained)
        fit_gained = if_above(spent, slack, fit_gained, gained)
    return at_corner - least_fall


@helper
def _take(n: int, scratch: Floats, ratios: Floats, pivot: Lanes) -> tuple[Lanes, Lanes]:
    """How far the cut rises and the function falls, if all inputs whose ratio is above the pivot go all the way."""
    spent = gained = filled(0.0)
    for column in range(n):
        ratio = load(ratios, column)
        taken = if_above(ratio, pivot, scratch[PRICE, column], 0.0)
        spent, gained = spent + taken, gained + taken * ratio
    return spent, gained
