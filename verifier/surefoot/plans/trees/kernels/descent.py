"""The local search: buy margin where it is cheapest, give back what is not needed, and start again nearby."""

from typing import cast

import numpy as np
from numpy.typing import NDArray

from surefoot.engine.compiled import Ints, inner, kernel
from surefoot.graph.layers import Floats
from surefoot.plans.trees.kernels.attack import Problem, Spot, attack, copied, fill_profile, spot_at, worst_cell

TRIES = 6
"""The most moves that are attacked before one is taken."""

NONE_HELD = cast(int, np.int64(-1))
HASTY, PATIENCE = cast(int, np.int64(0)), cast(int, np.int64(12))
"""Of the attack on a move, and on a choice that would be the best so far. A plain int would be compiled in."""

DETOUR = 1.25
"""On its way a search may pass the cost that it has to beat by this factor."""


@inner
def _shortfall(margins: Floats, sums: Floats, aim: float) -> float:
    """How far the margins and the rules are from being met."""
    short = 0.0
    for k in range(len(margins)):
        short += max(aim - margins[k], 0.0)
    for row in range(1, len(sums)):
        short += max(-sums[row], 0.0)
    return short


@kernel
def _sums(problem: Problem, choice: Ints) -> Floats:
    sums = np.zeros(problem.options.terms.shape[1])
    for option in choice:
        for row in range(len(sums)):
            sums[row] += problem.options.terms[option, row]
    return sums


@inner
def _worth(short: float, new_short: float, dearer: float) -> float:
    """Of a move: the shortfall that it takes off for its cost; or, if there is none, the cost that it saves."""
    if short > 0:
        return (short - new_short) / max(dearer, 1e-12) if new_short < short * (1 - 1e-9) else 0.0
    return -dearer if new_short == 0 else 0.0


@kernel
def _step(
    problem: Problem, alive: NDArray[np.bool_], choice: Ints, spot: Spot, held: int, aim: float, most: float
) -> tuple[Spot, bool]:
    """Make the best move of one variable, other than `held`, if there is one.

    The profile flatters a move, as noise has yet to answer it. So moves are attacked in the order of their promise.
    """
    first, axes, terms = problem.options.first, problem.options.axes, problem.options.terms
    sums, promise = _sums(problem, choice), np.zeros(len(alive))
    short, margins, moved = _shortfall(spot.margins, sums, aim), spot.margins.copy(), sums.copy()
    fill_profile(problem, spot)
    for f in range(len(choice)):
        for o in range(first[f], first[f + 1]):
            dearer = terms[choice[f], 0] - terms[o, 0]
            if alive[o] and f != held and o != choice[f] and dearer < (most + sums[0] if short > 0 else 0.0):
                for k in range(len(margins)):
                    margins[k] = spot.margins[k]
                for j in range(axes[f + 1] - axes[f]):
                    margins[problem.margin[axes[f] + j]] += problem.profile[worst_cell(problem, o, j)]
                for row in range(len(sums)):
                    moved[row] = sums[row] + terms[o, row] - terms[choice[f], row]
                promise[o] = _worth(short, _shortfall(margins, moved, aim), dearer)
    best, variable, option, reached = 0.0, -1, -1, spot
    for _ in range(TRIES):
        o, f = int(promise.argmax()), 0
        if promise[o] <= best:
            break
        while first[f + 1] <= o:
            f += 1
        before, choice[f], promise[o] = choice[f], o, 0.0
        trial = attack(problem, choice, copied(spot), HASTY)
        worth = _worth(short, _shortfall(trial.margins, _sums(problem, choice), aim), terms[before, 0] - terms[o, 0])
        choice[f] = before
        if worth > best:
            best, variable, option, reached = worth, f, o, trial
    if variable >= 0:
        choice[variable] = option
    return reached, variable >= 0


@kernel
def _settle(
    problem: Problem, alive: NDArray[np.bool_], choice: Ints, spot: Spot, held: int, pool: Ints, aim: float, most: float
) -> tuple[Spot, float, float]:
    """Step until no move helps. Returns the worst spot, the shortfall and the cost."""
    short = cost = 0.0
    for _ in range(4):
        moved, steps = True, 0
        while moved and steps < 8 * len(choice):
            (spot, moved), steps = _step(problem, alive, choice, spot, held, aim, DETOUR * most), steps + 1
            if not moved and held >= 0:
                moved, held = _shortfall(spot.margins, _sums(problem, choice), aim) == 0, -1
        sums = _sums(problem, choice)
        short, cost = _shortfall(spot.margins, sums, aim), -sums[0]
        if short > 0 or cost > most:
            break
        spot = attack(problem, choice, spot, PATIENCE)
        for at in range(len(pool)):
            other = attack(problem, choice, spot_at(problem, pool[at]), HASTY)
            spot = other if other.margins.min() < spot.margins.min() else spot
        short = _shortfall(spot.margins, sums, aim)
        if short == 0:
            break
    return spot, short, cost


@kernel
def descend(
    problem: Problem,
    alive: NDArray[np.bool_],
    start: Ints,
    cell: Ints,
    pool: Ints,
    aim: float,
    most: float,
    kicks: Floats,
    vain: int,
) -> tuple[bool, Ints, Ints]:
    """Whether options were found that cost `most` or less and keep a margin of `aim`; those, and their worst cells.

    Each row of `kicks`, three random shares, throws one variable of the best choice so far to another option. Only
    `vain` of them are spent while nothing is found. Attacks also start from the cells in `pool`.
    """
    first, terms = problem.options.first, problem.options.terms
    best, spot = start.copy(), attack(problem, start, spot_at(problem, cell), HASTY)
    spot, short, cost = _settle(problem, alive, best, spot, NONE_HELD, pool, aim, most)
    owners, others = np.empty(len(alive), np.int64), np.empty(len(alive), np.int64)
    for kick in range(len(kicks)):
        if kick >= vain and not (short == 0 and cost <= most):
            break
        count, retreat = 0, kicks[kick, 0] < 0.5
        for f in range(len(best)):  # One option of each variable is drawn, and then one of those.
            seen = 0
            for o in range(first[f], first[f + 1]):
                if alive[o] and o != best[f] and (terms[o, 0] > terms[best[f], 0]) == retreat and -terms[o, 0] <= most:
                    others[count + seen], seen = o, seen + 1
            if seen:
                owners[count], others[count] = f, others[count + int(kicks[kick, 1] * seen)]
                count += 1
        if count:
            choice, drawn = best.copy(), int(kicks[kick, 2] * count)
            choice[owners[drawn]], limit = others[drawn], min(most, cost * (1 - 1e-9)) if short == 0 else most
            trial = attack(problem, choice, copied(spot), HASTY)
            trial, new_short, new_cost = _settle(problem, alive, choice, trial, owners[drawn], pool, aim, limit)
            if new_short < short or (new_short == 0 and new_cost < cost):
                best, spot, short, cost = choice, trial, new_short, new_cost
    return short == 0 and cost <= most, best, spot.cell
