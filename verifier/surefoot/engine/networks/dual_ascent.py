"""The cut of a node: a linear function of the input below the margin, pushed up by dual ascent (α,β-CROWN).

Every unsafe run in the node has cut(x) ≤ 0. If the cut is above 0 on the whole box, the node is closed. If not, what
is left of the box is usually a small corner, and `tighten` bounds the ReLUs over that corner only.
"""

from typing import NamedTuple

import numpy as np

from surefoot.engine.compiled import TINY, add_scaled, dot, helper
from surefoot.engine.networks.domain import box_minimum, level, snap_box
from surefoot.engine.networks.problem import CUT, HIGH, LOW, MULTIPLIER, SLOPE, Problem, entries_of
from surefoot.engine.networks.relu_lines import in_bytes, line_above
from surefoot.graph.layers import Floats

MOMENTUM = 0.7
"""The weight of the past in the mean of subgradients, which alone jump from corner to corner."""
PATIENCE, OPTIMISM = 3, 2
"""After this many steps, ascent is given up if even this multiple of its pace would not close the node."""
FLAT = 1e-18
"""A direction of this slope or less is rounding error, and would give a step without end."""


class Ascent(NamedTuple):
    """Room for dual ascent, by column. The arrays named `best_` keep the pass whose bound was highest."""

    held: Floats  # The cut's coefficients, followed by the coefficient λ of each ReLU.
    slope: Floats  # Of the line that stands in for each ReLU.
    value: Floats  # The relaxed circuit at the cut's lowest corner.
    mean: Floats  # The running mean of those corners, and of the ReLUs' inputs there.
    step: Floats  # The direction in which the hints move.
    best_held: Floats
    best_slope: Floats
    best_multiplier: Floats


def new_ascent(problem: Problem) -> Ascent:
    return Ascent(*np.zeros((len(Ascent._fields), problem.width)))


@helper
def hand_back(problem: Problem, column: int, passed: float, held: Floats) -> float:
    """Replace passed · column by the columns that it reads. Returns what that adds to the constant."""
    first = problem.first[np.uintp(column)]
    offset = problem.offset[np.uintp(column)] + first
    if len(problem.entries.first):
        for entry in entries_of(problem, column):
            held[problem.entries.columns[np.uintp(entry)]] += passed * problem.entries.values[np.uintp(entry)]
    else:
        add_scaled(held, first, passed, problem.weights, offset, problem.last[np.uintp(column)] - first)
    return passed * problem.bias[np.uintp(column)] - abs(passed) * problem.noise[np.uintp(column)]


@helper
def value_of(problem: Problem, column: int, values: Floats) -> float:
    first = problem.first[np.uintp(column)]
    offset = problem.offset[np.uintp(column)] + first
    total = 0.0
    if len(problem.entries.first):
        for entry in entries_of(problem, column):
            total += values[problem.entries.columns[np.uintp(entry)]] * problem.entries.values[np.uintp(entry)]
    else:
        total = dot(values, first, problem.weights, offset, problem.last[np.uintp(column)] - first)
    return total + problem.bias[np.uintp(column)]


@helper
def substitute(problem: Problem, node: Floats, ascent: Ascent) -> float:
    """Back-substitution under the node's hints. Gives the cut's constant, and fills `held` and `slope`."""
    n, m, held = problem.n, problem.m, ascent.held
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
        ascent.slope[at] = slope
        passed = held[at] * slope + multiplier
        if passed != 0:
            constant += hand_back(problem, column, passed, held)
    return constant + level(problem.domain, node[HIGH], held)


@helper
def ascend(problem: Problem, node: Floats, ascent: Ascent, steps: int) -> float:
    """Improve the node's hints, set its cut, and return the cut's minimum over the box.

    The steps are Polyak's, aimed at 0, along averaged subgradients. They end as soon as the minimum is above 0, or
    when their pace could not get it there.
    """
    n, columns = problem.n, problem.n + problem.m + problem.r
    first = best = -np.inf
    reach = 1.0
    for step in range(steps + 1):
        constant = substitute(problem, node, ascent)
        bound = constant + box_minimum(ascent.held, node[LOW, :n], node[HIGH, :n])
        if step == 0:
            first = bound
        if bound > best or step == 0:
            best = bound
            for column in range(columns):
                ascent.best_held[column], ascent.best_slope[column] = ascent.held[column], ascent.slope[column]
                ascent.best_multiplier[column] = node[MULTIPLIER, column]
            node[CUT, n] = constant
        else:
            reach *= 0.5
        hopeless = step >= PATIENCE and OPTIMISM * (best - first) / step * (steps - step) < -best
        if best > 0 or step == steps or hopeless:
            break
        norm = _subgradient(problem, node, ascent, MOMENTUM if step else 0.0)
        if not norm > FLAT:
            break
        _move(problem, node, ascent, reach * -bound / norm)
    for column in range(n):
        node[CUT, column] = ascent.best_held[column]
    for column in range(n, columns):
        node[MULTIPLIER, column] = ascent.best_multiplier[column]
        if ascent.best_held[column] > 0:
            node[SLOPE, column] = ascent.best_slope[column]
    return best if np.isfinite(best) else np.nan


@helper
def _subgradient(problem: Problem, node: Floats, ascent: Ascent, momentum: float) -> float:
    """Run the relaxed circuit at the cut's lowest corner. Leaves the direction in `step`, and returns its slope.

    Each ReLU is measured in units of its range at this node, which can be a millionth of that at the root.
    """
    n, m = problem.n, problem.m
    held, values, mean = ascent.held, ascent.value, ascent.mean
    for column in range(n):
        values[column] = node[LOW, column] if held[column] > 0 else node[HIGH, column]
        mean[column] = momentum * mean[column] + (1 - momentum) * values[column]
    norm = 0.0
    for column in range(n, n + m):
        at = np.uintp(column)
        low, high = node[LOW, at], node[HIGH, at]
        values[at] = ascent.step[at] = 0.0
        if high < 0:
            continue
        z = value_of(problem, column, values)
        pull = mean[at] = momentum * mean[at] + (1 - momentum) * z
        values[at] = ascent.slope[at] * z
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
            ascent.step[at] = pull / (high - low + TINY) ** 2
            norm += ascent.step[at] * pull
    return norm + _weigh_rows(problem, node, ascent, momentum) if problem.r > 1 else norm


@helper
def _weigh_rows(problem: Problem, node: Floats, ascent: Ascent, momentum: float) -> float:
    """The same for the weights of the polyhedron's rows, which move towards the rows that are furthest from unsafe."""
    rows, mean = range(problem.n + problem.m, problem.n + problem.m + problem.r), ascent.mean
    middle, unit, norm = 0.0, TINY, 0.0
    for column in rows:
        mean[column] = momentum * mean[column] + (1 - momentum) * value_of(problem, column, ascent.value)
        middle += node[MULTIPLIER, column] * mean[column]
        if mean[column] > 0 or node[MULTIPLIER, column] > 0:
            unit = max(unit, abs(mean[column]))
    for column in rows:
        pull = mean[column] - middle
        ascent.step[column] = pull / unit**2 if pull > 0 or node[MULTIPLIER, column] > 0 else 0.0
        norm += ascent.step[column] * pull
    return norm


@helper
def _move(problem: Problem, node: Floats, ascent: Ascent, length: float) -> None:
    n, m = problem.n, problem.m
    for column in range(n, n + m):
        change = length * ascent.step[column]
        if change == 0:
            continue
        if node[HIGH, column] <= 0:
            node[MULTIPLIER, column] = max(node[MULTIPLIER, column] + change, 0.0)
        elif node[LOW, column] >= 0:
            node[MULTIPLIER, column] = min(node[MULTIPLIER, column] + change, 0.0)
        else:
            node[SLOPE, column] = in_bytes(min(max(node[SLOPE, column] + change / ascent.held[column], 0.0), 1.0))
    if problem.r > 1:
        total = 0.0
        for column in range(n + m, n + m + problem.r):
            change = length * ascent.step[column]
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
