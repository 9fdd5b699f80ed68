"""Allowed moves as the kernels see them: variables, their pieces, and the stops of a box.

A variable is a feature, or the choice of which part of a rule to obey. Its allowed positions are a list of pieces,
and along one piece everything that the search needs is linear: the cost, both ends of the noise interval, and the
variable's term in each rule. So a linear function of those is extreme at a stop: the end of a piece, cut to the box.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from surefoot.engine.compiled import Ints, inner, kernel
from surefoot.graph.layers import Floats

COST, LOW, HIGH, RULES = 0, 1, 2, 3
"""Rows of a table of quantities. There is one from RULES on for each rule, whose terms must sum to 0 or more."""


class Pieces(NamedTuple):
    """Variable f has the pieces first[f] ≤ p < first[f + 1], in rising order.

    Piece p runs from `start` to `end`, through whole positions only if its variable is `whole`. Quantity q at position
    x is table[q, p] + slope[q, p] · (x − anchor[p]). The piece sets the input `feeds[p]`, unless that is −1.
    """

    first: Ints
    whole: NDArray[np.bool_]
    start: Floats
    end: Floats
    anchor: Floats
    feeds: Ints
    table: Floats
    slope: Floats


class Stops(NamedTuple):
    """Variable f has the stops first[f] ≤ s < first[f + 1], each with its position, piece, input and quantities."""

    first: Ints
    at: Floats
    piece: Ints
    feeds: Ints
    table: Floats


@inner
def span(pieces: Pieces, variable: int, piece: int, lower: float, upper: float) -> tuple[float, float]:
    """The first and last position of a piece within [lower, upper]. They cross if there is none."""
    if pieces.whole[variable] and pieces.start[piece] < pieces.end[piece]:
        lower, upper = np.ceil(lower), np.floor(upper)
    return max(pieces.start[piece], lower), min(pieces.end[piece], upper)


@kernel
def stops_of(pieces: Pieces, lower: Floats, upper: Floats) -> Stops:
    """The stops of a box. A variable has none if the box leaves it no position."""
    most = 2 * len(pieces.start)
    first = np.zeros(len(lower) + 1, np.int64)
    at, piece, feeds = np.empty(most), np.empty(most, np.int64), np.empty(most, np.int64)
    count = 0
    for f in range(len(lower)):
        for p in range(pieces.first[f], pieces.first[f + 1]):
            start, end = span(pieces, f, p, lower[f], upper[f])
            for side in range(int(start <= end) + int(start < end)):
                at[count], piece[count], feeds[count] = end if side else start, p, pieces.feeds[p]
                count += 1
        first[f + 1] = count
    table = np.empty((len(pieces.table), count))
    for q in range(len(table)):
        for s in range(count):
            table[q, s] = pieces.table[q, piece[s]] + pieces.slope[q, piece[s]] * (at[s] - pieces.anchor[piece[s]])
    return Stops(first, at[:count], piece[:count], feeds[:count], table)


@inner
def is_empty(stops: Stops) -> bool:
    empty = False
    for f in range(len(stops.first) - 1):
        empty |= stops.first[f] == stops.first[f + 1]
    return empty


@kernel
def snap(pieces: Pieces, stops: Stops, wanted: Floats) -> Floats:
    """The allowed positions of the box that are nearest to `wanted`."""
    point = np.empty(len(wanted))
    for f in range(len(wanted)):
        distance = np.inf
        for s in range(stops.first[f], stops.first[f + 1]):
            option = stops.at[s]
            if s > stops.first[f] and stops.piece[s - 1] == stops.piece[s] and stops.at[s - 1] < wanted[f] < option:
                option = np.floor(wanted[f] + 0.5) if pieces.whole[f] else wanted[f]
            if abs(option - wanted[f]) < distance:
                point[f], distance = option, abs(option - wanted[f])
    return point


@inner
def cost_of(stops: Stops) -> float:
    """The cost of the single point that `stops` holds."""
    total = 0.0
    for s in range(len(stops.at)):
        total += stops.table[COST, s]
    return total


@inner
def cut_terms(stops: Stops, cut: Floats, terms: Floats) -> None:
    """Write each stop's term of a cut, with the constant added to the first variable's.

    A cut is a linear condition on a plan's noise box, Σ cut[i]·low[i] + cut[n + i]·high[i] + cut[2n] ≥ 0.
    """
    inputs = len(cut) // 2
    for s in range(len(terms)):
        i = stops.feeds[s]
        terms[s] = cut[i] * stops.table[LOW, s] + cut[inputs + i] * stops.table[HIGH, s] if i >= 0 else 0.0
    for s in range(stops.first[1]):
        terms[s] += cut[-1]
