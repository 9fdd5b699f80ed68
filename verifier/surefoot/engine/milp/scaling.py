"""The form in which solvers get a program: scaled, so that their absolute tolerances act as relative ones."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from surefoot.engine.milp.program import Program
from surefoot.graph.layers import Floats

TINY = 1e-8
"""Solvers drop small coefficients without a word (HiGHS at 1e-9). Below this, we account for them ourselves."""

EMPTY_ROW = 1e-150
"""A row with no larger coefficient is left unscaled, since dividing by it could overflow."""

ROUNDING = 2.0**-46
"""Relative room in each row for the float64 arithmetic of shifting its variables."""

ABSOLUTE_GAP = 1e-7
"""A scaled objective this close to its bound is optimal, whatever the relative gap."""


@dataclass(frozen=True)
class Limits:
    """Stop after `seconds`, within the relative `gap` of the optimum or, if `first`, at the first feasible point."""

    seconds: float
    gap: float
    first: bool
    threads: int


@dataclass(frozen=True, eq=False)
class Scaled:
    """Minimise costs · u + constant, over 0 ≤ u ≤ upper and row_lower ≤ matrix · u ≤ row_upper.

    The program's variables are origin + unit · u, and its objective is `objective_unit` times this one. A real u lies
    in [0, 1]; an integer is only shifted. The largest coefficient of each row, and the largest cost, is ±1.
    """

    upper: Floats
    integer: NDArray[np.bool_]
    matrix: sparse.csr_array
    row_lower: Floats
    row_upper: Floats
    costs: Floats
    constant: float
    origin: Floats
    unit: Floats
    objective_unit: float

    def violation(self, point: Floats) -> float:
        """How far the point is from meeting every row, bound and integrality condition."""
        activity = self.matrix @ point
        fraction = np.abs(point - np.round(point))[self.integer]
        misses = (self.row_lower - activity, activity - self.row_upper, -point, point - self.upper, fraction)
        return float(np.max(np.concatenate(misses), initial=0.0))

    def unscaled(self, point: Floats) -> Floats:
        return self.origin + self.unit * np.clip(np.where(self.integer, np.round(point), point), 0, self.upper)


def scale(program: Program) -> Scaled | None:
    """A relaxation of the program, by no more than its tiny coefficients; None if it is plainly infeasible.

    Raises OverflowError if a number in it is not finite.
    """
    origin, integer = np.array(program.lower), np.array(program.integer, dtype=bool)
    matrix, costs = _matrix(program), np.bincount(*program.costs, minlength=len(origin))
    sides = np.array([(row.lower, row.upper) for row in program.rows]).reshape(-1, 2).T
    numbers = np.concatenate([origin, program.upper, matrix.data, costs, [program.constant]])
    if not np.all(np.abs(numbers) < 1e150) or np.isnan(sides).any():
        raise OverflowError
    width = np.array(program.upper) - origin
    if np.any(width < 0):
        return None

    unit = np.where(integer, np.minimum(width, 1.0), width)
    upper = np.where(integer, width, np.sign(width))
    room = ROUNDING * (abs(matrix) @ (np.abs(origin) + width))
    sides = sides - matrix @ origin + np.array([-room, room])
    matrix = matrix @ sparse.diags_array(unit)
    largest = abs(matrix).max(axis=1).toarray().ravel() if matrix.nnz else np.ones(matrix.shape[0])
    largest[largest < EMPTY_ROW] = 1.0
    matrix.data /= np.repeat(largest, np.diff(matrix.indptr))
    tiny = matrix.copy()  # These terms leave each row, and its sides move out by all that they could add.
    tiny.data *= np.abs(tiny.data) < TINY
    with np.errstate(over="ignore"):
        matrix, sides = matrix - tiny, sides / largest - _activity(tiny, upper)[::-1]

    least, most = _activity(matrix, upper)
    if np.any((sides[0] > most + TINY) | (sides[1] < least - TINY) | (sides[0] > sides[1])):
        return None
    binding = (np.diff(matrix.indptr) > 0) & ((sides[0] > least) | (sides[1] < most))
    row_lower, row_upper = np.where(sides[0] > least, sides[0], -np.inf), np.where(sides[1] < most, sides[1], np.inf)
    objective_unit = float(np.max(np.abs(costs * unit), initial=0.0)) or 1.0
    return Scaled(
        upper=upper,
        integer=integer & (width > 0),
        matrix=matrix[binding],
        row_lower=row_lower[binding],
        row_upper=row_upper[binding],
        costs=costs * unit / objective_unit,
        constant=(program.constant + float(costs @ origin)) / objective_unit,
        origin=origin,
        unit=unit,
        objective_unit=objective_unit,
    )


def _matrix(program: Program) -> sparse.csr_array:
    starts = np.cumsum([0] + [len(row.variables) for row in program.rows])
    columns = np.concatenate([np.zeros(0, dtype=np.int64)] + [row.variables for row in program.rows])
    values = np.concatenate([np.zeros(0)] + [row.coefficients for row in program.rows])
    matrix = sparse.csr_array((values, columns, starts), shape=(len(program.rows), len(program.lower)))
    matrix.sum_duplicates()
    return matrix


def _activity(matrix: sparse.csr_array, upper: Floats) -> Floats:
    """The least and the most that each row can come to."""
    return np.array([matrix.minimum(0) @ upper, matrix.maximum(0) @ upper])
