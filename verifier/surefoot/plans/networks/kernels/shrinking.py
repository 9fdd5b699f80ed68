"""What the cuts and a cut-off on cost leave of a box."""

import numpy as np

from surefoot.engine.compiled import TINY, inner, kernel
from surefoot.graph.layers import Floats
from surefoot.plans.networks.kernels.relaxation import rows_of
from surefoot.plans.networks.kernels.simplex import lagrangian
from surefoot.plans.piecewise_moves import COST, Stops, cut_terms

DAMPING = 0.8
"""Under the full multipliers the variables that the relaxation trades off have no price, and so no limit."""
ROOM = 1e-9
"""The share by which what is kept of a box is widened, so that rounding drops no plan."""


@kernel
def prices_of(stops: Stops, cuts: Floats, multipliers: Floats, cutoff: float) -> Floats:
    """A price for each stop. Those of a plan that meets the rules, the cuts and the cut-off sum to 1 or less."""
    damped = np.empty(len(multipliers))
    for r in range(len(damped)):
        damped[r] = DAMPING * multipliers[r]
    bound, prices = lagrangian(stops.first, stops.table[COST], rows_of(stops, cuts), damped)
    for s in range(len(prices)):
        prices[s] /= max(cutoff - bound, TINY) * (1 + ROOM)
    return prices


@kernel
def shrink_by_cut(stops: Stops, cut: Floats, lower: Floats, upper: Floats) -> float:
    """Drop the positions at which a cut cannot hold, and return the most that its left side can be."""
    row = np.empty((1, len(stops.at)))
    cut_terms(stops, cut, row[0])
    least, excess = lagrangian(stops.first, np.zeros(len(stops.at)), row, np.ones(1))
    shrink(stops, excess, max(-least, 0.0), lower, upper)
    return -least


@inner
def shrink(stops: Stops, excess: Floats, spare: float, lower: Floats, upper: Floats) -> None:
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
    share = (spare - excess[inside]) / (excess[outside] - excess[inside]) + ROOM
    return stops.at[inside] + share * (stops.at[outside] - stops.at[inside])
