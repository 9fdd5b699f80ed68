"""The linear relaxation of choosing one stop for each variable.

    minimise costs · w    subject to    rows · w ≥ 0,    w ≥ 0,    each variable's weights sum to 1.

The dual simplex method keeps those sums out of its tableau (generalised upper bounds: Dantzig and Van Slyke, 1967).
Each variable has one key stop, whose weight is whatever the others leave. Nothing here is trusted: bounds come from
`lagrangian`, which is valid for any multipliers that are not negative.
"""

import numpy as np

from surefoot.engine.compiled import Ints, inner, kernel
from surefoot.graph.layers import Floats

TOLERANCE = 1e-10
"""An entry nearer to 0 than this is taken for rounding error: it is no violation, and no pivot."""
TIE_BREAK = 1e-13
"""Added to reduced costs, so that among those of 0 the largest pivot wins."""
PIVOTS_PER_COLUMN = 4
"""A guard against cycling. The multipliers give a valid bound wherever the method ends."""
ROUNDING = 1e-13
"""The share of its terms' size by which a bound is lowered: about a thousand float64 roundings."""
RAY = 1e7
"""How far multipliers follow the direction in which an infeasible problem's dual rises without end."""


@kernel
def solve_relaxation(first: Ints, costs: Floats, rows: Floats) -> tuple[bool, Floats, Floats]:
    """Whether the problem was solved, the stops' weights, and the rows' multipliers."""
    height, width = rows.shape
    owner = np.full(width + height, -1, np.int64)
    key = np.empty(len(first) - 1, np.int64)
    for f in range(len(key)):
        key[f] = first[f]
        for s in range(first[f], first[f + 1]):
            owner[s] = f
            key[f] = s if costs[s] < costs[key[f]] else key[f]
    tableau = _tableau(costs, rows, owner, key)
    basic = np.empty(height, np.int64)
    for r in range(height):
        basic[r] = width + r
    solved = False
    for _ in range(PIVOTS_PER_COLUMN * (width + height)):
        row = _leaving_row(tableau, basic, owner, key)
        solved = row < 0
        if solved or not _pivot(tableau, basic, row):
            break
    weights, multipliers = np.zeros(width), np.empty(height)
    for f in range(len(key)):
        weights[key[f]] = 1.0
    for r in range(height):
        multipliers[r] = max(tableau[height, width + r], 0.0)
        if basic[r] < width:
            weights[basic[r]] = tableau[r, -1]
            weights[key[owner[basic[r]]]] -= tableau[r, -1]
    return solved, weights, multipliers


@kernel
def _tableau(costs: Floats, rows: Floats, owner: Ints, key: Ints) -> Floats:
    """Columns: stops, slacks, right-hand side. The last row holds the reduced costs."""
    height, width = rows.shape
    tableau = np.zeros((height + 1, width + height + 1))
    for r in range(height):
        for s in range(width):
            tableau[r, s] = rows[r, key[owner[s]]] - rows[r, s]
        for f in range(len(key)):
            tableau[r, -1] += rows[r, key[f]]
        tableau[r, width + r] = 1.0
    for s in range(width):
        tableau[height, s] = costs[s] - costs[key[owner[s]]]
    return tableau


@inner
def _leaving_row(tableau: Floats, basic: Ints, owner: Ints, key: Ints) -> int:
    """The row of the most negative weight or slack, or −1. A key that is negative first swaps into the tableau."""
    row, lowest, is_key = -1, -TOLERANCE, False
    for r in range(len(basic)):
        if tableau[r, -1] < lowest:
            row, lowest, is_key = r, tableau[r, -1], False
        left = 1.0
        for other in range(len(basic)):
            left -= tableau[other, -1] if owner[basic[other]] == owner[basic[r]] else 0.0
        if owner[basic[r]] >= 0 and left < lowest:
            row, lowest, is_key = r, left, True
    if is_key:
        variable = owner[basic[row]]
        for j in range(tableau.shape[1]):
            tableau[row, j] = (1.0 if j == len(owner) or owner[j] == variable else 0.0) - tableau[row, j]
        for other in range(len(basic)):
            if other != row and owner[basic[other]] == variable:
                for j in range(tableau.shape[1]):
                    tableau[row, j] -= tableau[other, j]
        basic[row], key[variable] = key[variable], basic[row]
    return row


@inner
def _pivot(tableau: Floats, basic: Ints, row: int) -> bool:
    """Bring in the column that keeps every reduced cost positive. If there is none, follow the ray and say so."""
    last, columns = len(basic), tableau.shape[1]
    column, ratio = -1, np.inf
    for j in range(columns - 1):
        if tableau[row, j] < -TOLERANCE and (tableau[last, j] + TIE_BREAK) / -tableau[row, j] < ratio:
            column, ratio = j, (tableau[last, j] + TIE_BREAK) / -tableau[row, j]
    if column < 0:
        for j in range(columns):
            tableau[last, j] += RAY * tableau[row, j]
        return False
    scale = 1.0 / tableau[row, column]
    pivot_row = tableau[row]
    for j in range(columns):
        pivot_row[j] *= scale
    for r in range(last + 1):
        factor, other = tableau[r, column], tableau[r]
        if r != row and factor != 0.0:
            for j in range(columns):
                other[j] -= factor * pivot_row[j]
    basic[row] = column
    return True


@kernel
def lagrangian(first: Ints, costs: Floats, rows: Floats, multipliers: Floats) -> tuple[float, Floats]:
    """A lower bound on the cost, and how far choosing each stop raises it.

    Whatever meets the rows costs at least Σ over variables of the least of costs − multipliers · rows. The bound
    is lowered by far more than the rounding error of that sum.
    """
    excess, size = costs.copy(), 0.0
    for r in range(len(rows)):
        if multipliers[r] > 0.0:
            for s in range(len(costs)):
                excess[s] -= multipliers[r] * rows[r, s]
                size += multipliers[r] * abs(rows[r, s])
    bound = 0.0
    for f in range(len(first) - 1):
        least = np.inf
        for s in range(first[f], first[f + 1]):
            least = min(least, excess[s])
        for s in range(first[f], first[f + 1]):
            excess[s] -= least
        bound += least
    return bound - ROUNDING * (size + abs(bound)), excess
