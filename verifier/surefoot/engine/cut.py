"""The cut of a node: a linear function of the input below the margin, pushed up by dual ascent (α,β-CROWN).

Every unsafe run in the node has cut(x) ≤ 0. If the cut is above 0 on the whole box, the node is closed. If not, what
is left of the box is usually a small corner, and `tighten` bounds the ReLUs over that corner only.
"""

import numpy as np

from surefoot.engine.compiled import add_scaled, dot, helper
from surefoot.engine.domain import box_minimum, level, snap_box
from surefoot.engine.problem import (
    BEST_HELD,
    BEST_MULTIPLIER,
    BEST_SLOPE,
    CUT,
    HELD,
    HIGH,
    LOW,
    MEAN,
    MULTIPLIER,
    PASSED,
    SLOPE,
    STEP,
    VALUE,
    Problem,
)
from surefoot.network.layers import Floats

MOMENTUM = 0.7
PATIENCE = 3


@helper
def in_bytes(slope: float) -> float:
    """The nearest slope that a proof can state."""
    return np.rint(slope * 255) / 255


@helper
def line_above(low: float, high: float) -> tuple[float, float]:
    """Slope and intercept of a line above a ReLU whose range straddles 0: the chord, as near as a proof can say."""
    slope = in_bytes(high / (high - low))
    return slope, max(-slope * low, (1 - slope) * high)


@helper
def hand_back(problem: Problem, column: int, passed: float, held: Floats) -> float:
    """Replace passed · column by the columns that it reads. Returns what that adds to the constant."""
    first = problem.first[np.uintp(column)]
    offset = problem.offset[np.uintp(column)] + first
    add_scaled(held, first, passed, problem.weights, offset, problem.last[np.uintp(column)] - first)
    return passed * problem.bias[np.uintp(column)] - abs(passed) * problem.noise[np.uintp(column)]


@helper
def value_of(problem: Problem, column: int, values: Floats) -> float:
    first = problem.first[np.uintp(column)]
    offset = problem.offset[np.uintp(column)] + first
    total = dot(values, first, problem.weights, offset, problem.last[np.uintp(column)] - first)
    return total + problem.bias[np.uintp(column)]


@helper
def substitute(problem: Problem, node: Floats, scratch: Floats) -> float:
    """The constant of the cut under the node's hints.

    Its coefficients are left in `HELD`, followed by the coefficient λ of each ReLU. The slopes used go to `PASSED`.
    """
    n, m, held = problem.n, problem.m, scratch[HELD]
    for column in range(problem.width):
        held[column] = 0.0
    constant = 0.0
    for column in range(n + m, n + m + problem.r):
        constant += hand_back(problem, column, node[MULTIPLIER, column], held)
    for column in range(n + m - 1, n - 1, -1):
        at = np.uintp(column)
        low, high, multiplier = node[LOW, at], node[HIGH, at], node[MULTIPLIER, at]
        if high <= 0:
            slope = 0.0
        elif low >= 0:
            slope = 1.0
        elif held[at] >= 0:
            slope = node[SLOPE, at]
        else:
            slope, intercept = line_above(low, high)
            constant += held[at] * intercept
        scratch[PASSED, at] = slope
        passed = held[at] * slope + multiplier
        if passed != 0:
            constant += hand_back(problem, column, passed, held)
    return constant + level(problem.domain, node[HIGH], held)


@helper
def ascend(problem: Problem, node: Floats, scratch: Floats, steps: int) -> float:
    """Improve the node's hints, set its cut, and return the cut's minimum over the box.

    The steps are Polyak's, aimed at 0, along averaged subgradients. They end as soon as the minimum is above 0, or
    when their pace could not get it there. `BEST_HELD` keeps each ReLU's λ, and `BEST_SLOPE` its slope in the cut.
    """
    n, columns = problem.n, problem.n + problem.m + problem.r
    first = best = -np.inf
    reach = 1.0
    for step in range(steps + 1):
        constant = substitute(problem, node, scratch)
        bound = constant + box_minimum(scratch[HELD], node[LOW, :n], node[HIGH, :n])
        if step == 0:
            first = bound
        if bound > best or step == 0:
            best = bound
            for column in range(columns):
                scratch[BEST_HELD, column], scratch[BEST_SLOPE, column] = scratch[HELD, column], scratch[PASSED, column]
                scratch[BEST_MULTIPLIER, column] = node[MULTIPLIER, column]
            node[CUT, n] = constant
        else:
            reach *= 0.5
        hopeless = step >= PATIENCE and 2 * (best - first) / step * (steps - step) < -best
        if best > 0 or step == steps or hopeless:
            break
        norm = _subgradient(problem, node, scratch, MOMENTUM if step else 0.0)
        if not norm > 1e-18:
            break
        _move(problem, node, scratch, reach * -bound / norm)
    for column in range(n):
        node[CUT, column] = scratch[BEST_HELD, column]
    for column in range(n, columns):
        node[MULTIPLIER, column] = scratch[BEST_MULTIPLIER, column]
        if scratch[BEST_HELD, column] > 0:
            node[SLOPE, column] = scratch[BEST_SLOPE, column]
    return best if np.isfinite(best) else np.nan


@helper
def _subgradient(problem: Problem, node: Floats, scratch: Floats, momentum: float) -> float:
    """Run the relaxed circuit at the cut's lowest corner. Leaves the direction in `STEP`, and returns its slope.

    Each ReLU is measured in units of its range at this node, which can be a millionth of that at the root.
    """
    n, m = problem.n, problem.m
    held, values, mean = scratch[HELD], scratch[VALUE], scratch[MEAN]
    for column in range(n):
        values[column] = node[LOW, column] if held[column] > 0 else node[HIGH, column]
        mean[column] = momentum * mean[column] + (1 - momentum) * values[column]
    norm = 0.0
    for column in range(n, n + m):
        at = np.uintp(column)
        low, high = node[LOW, at], node[HIGH, at]
        values[at] = scratch[STEP, at] = 0.0
        if high < 0:
            continue
        z = value_of(problem, column, values)
        pull = mean[at] = momentum * mean[at] + (1 - momentum) * z
        values[at] = scratch[PASSED, at] * z
        if high <= 0:
            free = pull > 0 or node[MULTIPLIER, at] > 0
        elif low >= 0:
            free = low == 0 and (pull < 0 or node[MULTIPLIER, at] < 0)
        elif held[at] >= 0:
            free = held[at] > 0 and (node[SLOPE, at] < 1 if pull > 0 else node[SLOPE, at] > 0)
        else:
            values[at] += line_above(low, high)[1]
            free = False
        if free:
            scratch[STEP, at] = pull / (high - low + 1e-100) ** 2
            norm += scratch[STEP, at] * pull
    return norm + _weigh_rows(problem, node, scratch, momentum) if problem.r > 1 else norm


@helper
def _weigh_rows(problem: Problem, node: Floats, scratch: Floats, momentum: float) -> float:
    """The same for the weights of the polyhedron's rows, which move towards the rows that are furthest from unsafe."""
    rows, mean = range(problem.n + problem.m, problem.n + problem.m + problem.r), scratch[MEAN]
    middle, unit, norm = 0.0, 1e-100, 0.0
    for column in rows:
        mean[column] = momentum * mean[column] + (1 - momentum) * value_of(problem, column, scratch[VALUE])
        middle += node[MULTIPLIER, column] * mean[column]
        if mean[column] > 0 or node[MULTIPLIER, column] > 0:
            unit = max(unit, abs(mean[column]))
    for column in rows:
        pull = mean[column] - middle
        scratch[STEP, column] = pull / unit**2 if pull > 0 or node[MULTIPLIER, column] > 0 else 0.0
        norm += scratch[STEP, column] * pull
    return norm


@helper
def _move(problem: Problem, node: Floats, scratch: Floats, length: float) -> None:
    n, m = problem.n, problem.m
    for column in range(n, n + m):
        change = length * scratch[STEP, column]
        if change == 0:
            continue
        if node[HIGH, column] <= 0:
            node[MULTIPLIER, column] = max(node[MULTIPLIER, column] + change, 0.0)
        elif node[LOW, column] >= 0:
            node[MULTIPLIER, column] = min(node[MULTIPLIER, column] + change, 0.0)
        else:
            node[SLOPE, column] = in_bytes(min(max(node[SLOPE, column] + change / scratch[HELD, column], 0.0), 1.0))
    if problem.r > 1:
        total = 0.0
        for column in range(n + m, n + m + problem.r):
            change = length * scratch[STEP, column]
            node[MULTIPLIER, column] = max(node[MULTIPLIER, column] + change, 0.0)
            total += node[MULTIPLIER, column]
        for column in range(n + m, n + m + problem.r):
            node[MULTIPLIER, column] = node[MULTIPLIER, column] / total if total > 0 else 1 / problem.r


@helper
def clip(problem: Problem, node: Floats, bound: float) -> bool:
    """Shrink the box around the points where the cut, whose minimum is `bound`, is at most 0. False if none is left."""
    for column in range(problem.n):
        slope = node[CUT, column]
        if slope > 0:
            node[HIGH, column] = min(node[HIGH, column], node[LOW, column] - bound / slope)
        elif slope < 0:
            node[LOW, column] = max(node[LOW, column], node[HIGH, column] - bound / slope)
    return snap_box(problem.domain, node[LOW, : problem.n], node[HIGH, : problem.n])
