"""The worst cell of a noise box, by a local search that knows at all times what each single move would do."""

from typing import NamedTuple

import numpy as np

from surefoot.engine.compiled import Ints, helper, inner, kernel
from surefoot.graph.layers import Floats
from surefoot.plans.trees.kernels.options import Options
from surefoot.plans.trees.kernels.pruning import ABOVE, AXIS, BELOW, CUT, FROM, UNTIL, Trees

FLAT = 1e-11
"""A change in a margin that is put down to the rounding of the running sums."""

TENURE = 3
"""For this many steps after an axis has moved, it moves again only to reach a new low."""


class Problem(NamedTuple):
    """Axis a belongs to `margin[a]`. users[first_user[c] : first_user[c + 1]] are the trees that cut before cell c.

    The rest is scratch: a walk's `stack`, the trees `met`, the `marks` that say so, and a `profile` over the cells.
    """

    trees: Trees
    options: Options
    margin: Ints
    first_user: Ints
    users: Ints
    stack: Ints
    met: Ints
    marks: Ints
    profile: Floats


class Spot(NamedTuple):
    """A cell on each axis, and the margins there. Going to cell c changes its axis's margin by Σ steps[: c + 1]."""

    cell: Ints
    margins: Floats
    steps: Floats


@helper
def _walk(problem: Problem, spot: Spot, tree: int, sign: float) -> None:
    """Add or take away what one tree contributes: its leaf, and each leaf that lies a move on one axis away."""
    splits, stack, cell = problem.trees.splits, problem.stack, spot.cell
    node, waiting = problem.trees.roots[tree], 0
    while node >= 0:
        a, cut = splits[node, AXIS], splits[node, CUT]
        above = cell[a] >= cut
        stack[waiting, 0], stack[waiting, 1] = splits[node, ABOVE - above], a
        stack[waiting, 2] = splits[node, FROM] if above else cut
        stack[waiting, 3] = cut if above else splits[node, UNTIL]
        node, waiting = splits[node, BELOW + above], waiting + 1
    own = problem.trees.values[~node]
    spot.margins[problem.trees.adds_to[tree]] += sign * own
    while waiting:
        waiting -= 1
        node, free, start, end = stack[waiting, 0], stack[waiting, 1], stack[waiting, 2], stack[waiting, 3]
        while node >= 0:
            a, cut = splits[node, AXIS], splits[node, CUT]
            if a == free:
                stack[waiting, 0], stack[waiting, 1] = splits[node, ABOVE], a
                stack[waiting, 2], stack[waiting, 3] = cut, end
                node, end, waiting = splits[node, BELOW], cut, waiting + 1
            else:
                node = splits[node, BELOW + (cell[a] >= cut)]
        change = sign * (problem.trees.values[~node] - own)
        spot.steps[start] += change
        spot.steps[end] -= change


@inner
def _move(problem: Problem, spot: Spot, axis: int, cell: int) -> None:
    """Only the trees that cut between the two cells are walked again."""
    count = 0
    for at in range(
        problem.first_user[min(cell, spot.cell[axis]) + 1], problem.first_user[max(cell, spot.cell[axis]) + 1]
    ):
        tree = problem.users[at]
        problem.met[count] = tree
        count += not problem.marks[tree]
        problem.marks[tree] = 1
    for sign in (-1.0, 1.0):
        for at in range(count):
            _walk(problem, spot, problem.met[at], sign)
            problem.marks[problem.met[at]] = 0
        spot.cell[axis] = cell


@kernel
def spot_at(problem: Problem, cell: Ints) -> Spot:
    spot = Spot(cell.copy(), problem.trees.constant.copy(), np.zeros(len(problem.profile) + 1))
    for tree in range(len(problem.trees.roots)):
        _walk(problem, spot, tree, 1.0)
    return spot


@kernel
def copied(spot: Spot) -> Spot:
    return Spot(spot.cell.copy(), spot.margins.copy(), spot.steps.copy())


@helper
def fill_profile(problem: Problem, spot: Spot) -> None:
    total = 0.0
    for cell in range(len(problem.profile)):
        total += spot.steps[cell]
        problem.profile[cell] = total


@helper
def worst_cell(problem: Problem, option: int, j: int) -> int:
    """The lowest cell of the profile in an option's j-th window."""
    window, profile = problem.options.window, problem.profile
    worst = window[option, j, 0]
    for cell in range(worst + 1, window[option, j, 1]):
        worst = cell if profile[cell] < profile[worst] else worst
    return worst


@kernel
def attack(problem: Problem, choice: Ints, spot: Spot, patience: int) -> Spot:
    """The lowest spot found in the noise of these options, from `spot`, which is spent.

    It is a steepest descent, which goes on as a tabu search for `patience` steps past each low.
    """
    axes, window, profile = problem.options.axes, problem.options.window, problem.profile
    for f in range(len(choice)):
        for j in range(axes[f + 1] - axes[f]):
            if not window[choice[f], j, 0] <= spot.cell[axes[f] + j] < window[choice[f], j, 1]:
                fill_profile(problem, spot)
                _move(problem, spot, axes[f] + j, worst_cell(problem, choice[f], j))
    free_from, best, above_best, step, idle = np.zeros(len(spot.cell), np.int64), spot, 0.0, 0, 0
    while True:
        fill_profile(problem, spot)
        change, axis, goal = np.inf, -1, -1
        for f in range(len(choice)):
            for j in range(axes[f + 1] - axes[f]):
                limit = np.inf if free_from[axes[f] + j] <= step else -above_best - FLAT
                for cell in range(window[choice[f], j, 0], window[choice[f], j, 1]):
                    if (
                        profile[cell] < min(change, limit)
                        and abs(profile[cell]) > FLAT
                        and cell != spot.cell[axes[f] + j]
                    ):
                        change, axis, goal = profile[cell], axes[f] + j, cell
        is_low = above_best + change < -FLAT
        if axis < 0 or (idle >= patience and not is_low) or step > 20 * (len(spot.cell) + patience):
            return best if idle else spot
        if not is_low and not idle:
            best = copied(spot)
        above_best, idle = (0.0, 0) if is_low else (above_best + change, idle + 1)
        _move(problem, spot, axis, goal)
        step += 1
        free_from[axis] = step + TENURE + step % 3
