"""The dual simplex method on a dense table, for the small programs of `surefoot.plans.networks.tableau`."""

import numpy as np
from numpy.typing import NDArray

from surefoot.engine.compiled import Ints, helper, inner
from surefoot.graph.layers import Floats

TOLERANCE = 1e-9
"""An entry nearer to 0 than this is taken for rounding error: it is no violation, and no pivot."""
TIE_BREAK = 1e-11
"""Added to reduced costs, so that among those of 0 the largest pivot wins."""


@inner
def solve(table: Floats, basic: Ints, nonbasic: Ints, zero: NDArray[np.bool_], limit: float, pivots: int) -> int:
    """Pivot until the objective is least, or above `limit`. Gives 0, or a row whose variable cannot be put right.

    It gives −1 once the `pivots` are used up. Row r gives variable basic[r] in terms of the variables `nonbasic`.
    Row 0 is the objective, and column 0 the constant. Every variable is at least 0, and those marked `zero` are 0.
    """
    for _ in range(pivots):
        row = _leaving(table, basic, zero)
        if row == 0 or table[0, 0] > limit:
            return 0
        sign, column, least = -np.sign(table[row, 0]), 0, np.inf
        for c in range(1, len(nonbasic)):
            entry = sign * table[row, c]
            if entry > TOLERANCE and not zero[nonbasic[c]] and max(table[0, c], 0.0) + TIE_BREAK < least * entry:
                column, least = c, (max(table[0, c], 0.0) + TIE_BREAK) / entry
        if column == 0:
            return row
        _pivot(table, row, column)
        basic[row], nonbasic[column] = nonbasic[column], basic[row]
    return -1


@helper
def _leaving(table: Floats, basic: Ints, zero: NDArray[np.bool_]) -> int:
    """The row that is furthest from being met, by the distance to its hyperplane; 0 if all are met."""
    chosen, furthest = 0, 0.0
    for r in range(1, len(table)):
        row = table[r]
        if row[0] < -TOLERANCE or (row[0] > TOLERANCE and zero[basic[r]]):
            norm = 0.0
            for c in range(len(row)):
                norm += row[c] * row[c]
            if row[0] ** 2 > furthest * norm:
                chosen, furthest = r, row[0] ** 2 / norm
    return chosen


@helper
def _pivot(table: Floats, row: int, column: int) -> None:
    solved, inverse = table[row], 1 / table[row, column]
    for c in range(len(solved)):
        solved[c] *= -inverse
    solved[column] = inverse
    for r in range(len(table)):
        other, factor = table[r], table[r, column]
        if r != row and factor != 0.0:
            other[column] = 0.0
            for c in range(len(solved)):
                other[c] += factor * solved[c]
