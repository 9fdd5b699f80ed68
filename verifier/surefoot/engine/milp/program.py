"""A mixed-integer linear program that belongs to no solver, and what solving one gives."""

import math
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import ArrayLike, NDArray

from surefoot.engine.settings import TIMED_OUT
from surefoot.graph.layers import Floats

Variables: TypeAlias = NDArray[np.int64]
"""A variable is its place in `Solution.values`."""


@dataclass(frozen=True, eq=False)
class Row:
    """lower ≤ coefficients · variables ≤ upper. A variable that stands twice has its coefficients added."""

    variables: Variables
    coefficients: Floats
    lower: float
    upper: float


@dataclass(eq=False)
class Program:
    """Minimise a linear objective over bounded variables, some of them integers, under linear rows.

    Write it in any units: it is scaled before a solver sees it. It may be solved, extended and solved again.
    """

    lower: list[float] = field(default_factory=list)
    upper: list[float] = field(default_factory=list)
    integer: list[bool] = field(default_factory=list)
    rows: list[Row] = field(default_factory=list)
    costs: tuple[Variables, Floats] = field(default_factory=lambda: _terms([], []))
    constant: float = 0.0

    def add_variable(self, lower: float, upper: float, integer: bool = False) -> int:
        """Both bounds must be finite. If no value lies between them, the program is infeasible."""
        self.lower.append(float(np.ceil(lower) if integer else lower))
        self.upper.append(float(np.floor(upper) if integer else upper))
        self.integer.append(bool(integer))
        return len(self.lower) - 1

    def add_variables(self, lower: ArrayLike, upper: ArrayLike, integer: ArrayLike = False) -> Variables:
        each = zip(*np.broadcast_arrays(np.atleast_1d(lower), upper, integer), strict=True)
        return np.array([self.add_variable(*bounds) for bounds in each], dtype=np.int64)

    def add_binary(self) -> int:
        return self.add_variable(0, 1, integer=True)

    def add_row(
        self, variables: ArrayLike, coefficients: ArrayLike, lower: float = -math.inf, upper: float = math.inf
    ) -> None:
        """One number as `coefficients` serves for every variable."""
        self.rows.append(Row(*_terms(variables, coefficients), float(lower), float(upper)))

    def minimise(self, variables: ArrayLike, coefficients: ArrayLike, constant: float = 0.0) -> None:
        """Replace the objective. Without one, any feasible point is optimal."""
        self.costs, self.constant = _terms(variables, coefficients), float(constant)


def _terms(variables: ArrayLike, coefficients: ArrayLike) -> tuple[Variables, Floats]:
    places = np.array(variables, dtype=np.int64, ndmin=1)
    return places, np.full(places.shape, coefficients, dtype=np.float64)


@dataclass(frozen=True, eq=False)
class Solution:
    """A solver's word on a program.

    `values` and `objective` are those of the best point found: `optimal` within the gap that was asked for, or only
    `feasible`. No point has an objective below `bound`, whatever the status. `reason` says why a solver stopped short.
    """

    status: Literal["optimal", "feasible", "infeasible", "unknown"]
    values: Floats | None = None
    objective: float = math.inf
    bound: float = -math.inf
    reason: str | None = None

    @staticmethod
    def stopped(values: Floats | None, bound: float, late: bool) -> "Solution":
        """What a solver has when it stops at its first point or, if `late`, at its time limit."""
        return Solution(
            "unknown" if values is None else "feasible", values, math.inf, bound, TIMED_OUT if late else None
        )
