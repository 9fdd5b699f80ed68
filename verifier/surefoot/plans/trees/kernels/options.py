"""A variable's moves, sorted into options: stretches of positions whose noise reaches the same cells."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from surefoot.engine.compiled import Ints, inner, kernel
from surefoot.graph.layers import Floats
from surefoot.plans.piecewise_moves import COST, RULES, Pieces

PARTS = 64
"""A piece along which a rule's term changes is cut into this many stretches, as an option has only one term."""


class Options(NamedTuple):
    """Variable f has the options first[f] ≤ o < first[f + 1], and the axes from axes[f] up to axes[f + 1].

    An option runs from ends[o, 0], its cheapest position, to ends[o, 1]. On the variable's j-th axis its noise reaches
    the cells from window[o, j, 0] up to window[o, j, 1]. terms[o, 0] is minus its least cost, and the other `terms`
    are the most that it can add to each rule.
    """

    first: Ints
    axes: Ints
    ends: Floats
    window: Ints
    terms: Floats


@kernel
def options_of(pieces: Pieces, axes: Ints, cells: Ints, crossings: Floats, most: float) -> Options:
    """The options that cost `most` or less, without those that another beats in every way.

    Piece by piece, `crossings` has two columns for each cell of the variable's axes: the first position at which the
    lower and the upper end of the noise lie in that cell or beyond it.
    """
    variables, rules = len(pieces.whole), len(pieces.table) - RULES
    room, widest = 2 * len(crossings) + 2 * PARTS * len(pieces.start), 0
    for f in range(variables):
        widest = max(widest, axes[f + 1] - axes[f])
    ends, window, terms = np.empty((room, 2)), np.empty((room, widest, 2), np.int64), np.empty((room, 1 + rules))
    first, count, read = np.zeros(variables + 1, np.int64), 0, 0
    for f in range(variables):
        own, whole = cells[axes[f + 1]] - cells[axes[f]], pieces.whole[f]
        for p in range(pieces.first[f], pieces.first[f + 1]):
            start, longest, shift = pieces.start[p], np.inf, read - cells[axes[f]]
            for rule in range(rules):
                if pieces.slope[RULES + rule, p] != 0:
                    longest = (pieces.end[p] - start + whole) / PARTS
            while start <= pieces.end[p]:
                after = max(start + (np.ceil(longest) if whole else longest), np.nextafter(start, np.inf))
                for j in range(axes[f + 1] - axes[f], widest):
                    window[count, j, 0] = window[count, j, 1] = 0
                for j in range(axes[f + 1] - axes[f]):
                    for side in range(2):
                        cell, last = cells[axes[f] + j] + 1, cells[axes[f] + j + 1]
                        while cell < last and crossings[shift + cell, side] <= start:
                            cell += 1
                        window[count, j, side] = cell - 1 + side
                        after = min(after, crossings[shift + cell, side]) if cell < last else after
                end = max(start, min(pieces.end[p], after - 1 if whole else np.nextafter(after, -np.inf)))
                near, far = (start, end) if pieces.slope[COST, p] >= 0 else (end, start)
                ends[count, 0], ends[count, 1] = near, far
                terms[count, 0] = -pieces.table[COST, p] - pieces.slope[COST, p] * (near - pieces.anchor[p])
                for rule in range(rules):
                    slope = pieces.slope[RULES + rule, p]
                    best = (end if slope > 0 else start) - pieces.anchor[p]
                    terms[count, 1 + rule] = pieces.table[RULES + rule, p] + slope * best
                count += -terms[count, 0] <= most
                start = after
            read += own
        count = first[f + 1] = _without_beaten(ends, window, terms, first[f], count, _is_exact(pieces, f))
    return Options(first, axes, ends[:count], window[:count], terms[:count])


@inner
def _is_exact(pieces: Pieces, variable: int) -> bool:
    """Whether each option of the variable has all its terms at its cheapest position."""
    exact = True
    for p in range(pieces.first[variable], pieces.first[variable + 1]):
        short = pieces.end[p] - pieces.start[p] < PARTS and pieces.whole[variable]
        for row in range(RULES, len(pieces.slope)):
            exact &= short or pieces.slope[row, p] == 0 or pieces.start[p] == pieces.end[p]
    return exact


@inner
def _without_beaten(ends: Floats, window: Ints, terms: Floats, first: int, last: int, exact: bool) -> int:
    """Close up the options that are left, and return where they end. Staying put is always left."""
    for o in range(first, last if exact else first):
        stays = terms[o, 0] == 0 and ends[o, 0] == ends[o, 1]
        for other in range(first, first if stays else last):
            beats = other != o and terms[other, 0] >= terms[o, 0]
            if beats:
                for j in range(window.shape[1]):
                    beats &= window[other, j, 0] >= window[o, j, 0] and window[other, j, 1] <= window[o, j, 1]
                for row in range(1, terms.shape[1]):
                    beats &= terms[other, row] >= terms[o, row]
            if beats:
                terms[o, 0] = -np.inf
                break
    count = first
    for o in range(first, last):
        if terms[o, 0] > -np.inf:
            for side in range(2):
                ends[count, side] = ends[o, side]
                for j in range(window.shape[1]):
                    window[count, j, side] = window[o, j, side]
            for row in range(terms.shape[1]):
                terms[count, row] = terms[o, row]
            count += 1
    return count


@inner
def narrow(first: Ints, terms: Floats, constants: Floats, alive: NDArray[np.bool_]) -> bool:
    """Drop the options with which some row, constant + Σ terms, cannot reach 0. False if a variable has none left."""
    dropped = True
    while dropped:
        dropped = False
        for row in range(len(constants)):
            spare = constants[row]
            for f in range(len(first) - 1):
                spare += _most(first, terms, alive, f, row)
            if not spare >= 0:
                return False
            for f in range(len(first) - 1):
                least = _most(first, terms, alive, f, row) - spare
                for o in range(first[f], first[f + 1]):
                    if alive[o] and terms[o, row] < least:
                        alive[o], dropped = False, True
    return True


@inner
def _most(first: Ints, terms: Floats, alive: NDArray[np.bool_], variable: int, row: int) -> float:
    most = -np.inf
    for o in range(first[variable], first[variable + 1]):
        if alive[o]:
            most = max(most, terms[o, row])
    return most
