"""Narrows the ranges of a node's undecided ReLUs, over the corner of its box that the cut leaves.

This is where most of the engine's strength lies. In twenty dimensions that corner is far smaller than the box around
it, so the ranges shrink, the next cut rises, and the corner shrinks again.
"""

import numpy as np

from surefoot.engine.compiled import helper
from surefoot.engine.cut import hand_back, line_above
from surefoot.engine.domain import level
from surefoot.engine.problem import (
    ABOVE,
    BELOW,
    BEST_HELD,
    CHOSEN,
    CORNER,
    CUT,
    GAP,
    HELD,
    HIGH,
    INFLUENCE,
    INVERSE,
    LOW,
    PRICE,
    RATIO,
    Problem,
)
from surefoot.network.layers import Floats


@helper
def tighten(problem: Problem, node: Floats, scratch: Floats) -> bool:
    """False if no unsafe run is left in the node. The hints stay in `CHOSEN`, `BELOW` and `ABOVE`."""
    n, m = problem.n, problem.m
    slack = _prepare_corner(problem, node, scratch)
    for column in range(n, n + m):
        scratch[CHOSEN, column] = scratch[BELOW, column] = scratch[ABOVE, column] = 0.0
    if slack < 0:
        return False
    for column in range(n, n + m):
        if node[LOW, column] < 0 < node[HIGH, column]:
            scratch[CHOSEN, column] = 1.0
            _narrow(problem, node, scratch, column, slack)
        low, high = node[LOW, column], node[HIGH, column]
        if low > high:
            return False
        scratch[BELOW, column] = high > -low
        if low < 0 < high:
            scratch[ABOVE, column], scratch[GAP, column] = line_above(low, high)
        else:
            scratch[ABOVE, column], scratch[GAP, column] = high > 0, 0.0
    return True


@helper
def _narrow(problem: Problem, node: Floats, scratch: Floats, column: int, slack: float) -> None:
    """Narrow one ReLU's range, from the end that is nearer to deciding it first."""
    sign = 1.0 if node[HIGH, column] > -node[LOW, column] else -1.0
    for _ in range(2):
        bound = _substitute(problem, node, scratch, column, sign) + _corner_minimum(problem.n, scratch, slack)
        if np.isfinite(bound) and sign > 0:
            node[LOW, column] = max(node[LOW, column], bound)
        elif np.isfinite(bound):
            node[HIGH, column] = min(node[HIGH, column], -bound)
        if not node[LOW, column] < 0 < node[HIGH, column]:
            return
        _blame_inputs(problem.n, node, scratch, column)
        sign = -sign


@helper
def _substitute(problem: Problem, node: Floats, scratch: Floats, top: int, sign: float) -> float:
    """The constant of a linear function below sign · z[top]. Its coefficients are left in `HELD`."""
    held = scratch[HELD]
    for column in range(max(problem.last[top], problem.n)):
        held[column] = 0.0
    constant = hand_back(problem, top, sign, held)
    for column in range(problem.last[top] - 1, problem.n - 1, -1):
        at = np.uintp(column)
        constant += min(held[at], 0.0) * scratch[GAP, at]
        passed = max(held[at], 0.0) * scratch[BELOW, at] + min(held[at], 0.0) * scratch[ABOVE, at]
        if passed != 0:
            constant += hand_back(problem, column, passed, held)
    return constant + level(problem.domain, node[HIGH], held)


@helper
def _prepare_corner(problem: Problem, node: Floats, scratch: Floats) -> float:
    """The cut's lowest corner, and the price of leaving it along each input. Returns how far the cut may rise there."""
    slack = -node[CUT, problem.n]
    for column in range(problem.n):
        slope = node[CUT, column] if abs(node[CUT, column]) > 1e-150 else 1e-150
        scratch[CORNER, column] = node[LOW, column] if slope > 0 else node[HIGH, column]
        scratch[PRICE, column] = abs(slope) * (node[HIGH, column] - node[LOW, column])
        scratch[INVERSE, column], scratch[INFLUENCE, column] = 1 / slope, 0.0
        slack -= slope * scratch[CORNER, column]
    return slack


@helper
def _corner_minimum(n: int, scratch: Floats, slack: float) -> float:
    """The minimum of `HELD` over the corner: a continuous knapsack, solved by bisection on its own items.

    An input's ratio is what the function falls for each unit that the cut rises along it. For any pivot ≥ 0, taking
    the inputs whose ratio is above it and valuing the rest of the slack at the pivot gives a lower bound. The best
    pivot is the least one at which those inputs fit into the slack.
    """
    ratio, price = scratch[RATIO], scratch[PRICE]
    total = 0.0
    for column in range(n):
        total += scratch[HELD, column] * scratch[CORNER, column]
        ratio[column] = -scratch[HELD, column] * scratch[INVERSE, column]
    floor, ceiling, pivot, best = 0.0, np.inf, 0.0, -np.inf
    while pivot < ceiling:
        spent = gained = 0.0
        for column in range(n):
            taken = price[column] if ratio[column] > pivot else 0.0
            spent, gained = spent + taken, gained + taken * ratio[column]
        if spent > slack:
            floor = pivot
        else:
            ceiling, best = pivot, total - gained - pivot * (slack - spent)
        pivot = ceiling
        for column in range(n):
            if floor < ratio[column] < ceiling:
                pivot = ratio[column]
                break
    return best


@helper
def _blame_inputs(n: int, node: Floats, scratch: Floats, column: int) -> None:
    """Share what this ReLU's relaxation costs the cut among the inputs, by how much each widens its range."""
    low, high, held = node[LOW, column], node[HIGH, column], scratch[BEST_HELD, column]
    loss = max(-held, 0.25 * held) * -low * high / (high - low)
    if loss > 0:
        total = 1e-300
        for at in range(n):
            scratch[RATIO, at] = abs(scratch[HELD, at]) * (node[HIGH, at] - node[LOW, at])
            total += scratch[RATIO, at]
        for at in range(n):
            scratch[INFLUENCE, at] += loss / total * scratch[RATIO, at]
