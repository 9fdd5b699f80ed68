"""A linear program that grows as a search goes deeper, and is solved again from where it stood.

Its *unknowns* are the constant 1, a shortfall, a weight for each stop (those of a variable sum to 1), and further
numbers in [0, 1]. Its *conditions* are linear functions of those. All are at least 0, and any may be set to 0.
The question is whether the conditions can be met with a shortfall of `ALLOWANCE`, so the program minimises that.
The simplex method is not trusted: `combined` adds up the conditions afresh, under its multipliers.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from surefoot.engine.compiled import Ints
from surefoot.graph.layers import Floats
from surefoot.plans.networks.kernels.dual_simplex import solve

ONE, SHORTFALL, WEIGHTS = 0, 1, 2
"""Places among the unknowns. The weights start at the last."""

ALLOWANCE = 100.0
"""The shortfall counts down from here, so that it stays above 0 where a margin is to spare."""
NUDGE = 1e-8
"""Unknowns get unequal costs of about this size, without which the simplex method stalls among ties."""
WORK_PER_CALL = 2**26
"""About how many multiplications pass between two looks at the clock."""
ROUNDING = 1e-12
"""The share of its terms' size by which a sum is raised: about ten thousand float64 roundings."""


@dataclass(frozen=True, eq=False)
class Tableau:
    """Unknowns and conditions are *quantities*, numbered together as they were added. `unknowns` lists the former.

    Row q of `terms` states condition q over the unknowns, to within error[q]; for an unknown it is 0.
    Variable f has the weights from first[f] to first[f + 1]. The other fields are those of the simplex method.
    """

    first: Ints
    unknowns: Ints
    terms: Floats
    error: Floats
    table: Floats
    basic: Ints
    nonbasic: Ints
    zero: NDArray[np.bool_]

    @classmethod
    def over(cls, first: Ints, homes: Ints) -> Self:
        """The program without conditions, at the solution that puts each variable's weight on its stop in `homes`."""
        count = WEIGHTS + first[-1]
        basic = np.append(SHORTFALL, WEIGHTS + homes)
        nonbasic = np.setdiff1d(np.arange(count), basic[1:])
        table = np.zeros((len(basic), len(nonbasic)))
        table[0, SHORTFALL], table[0, WEIGHTS:], table[1:, ONE] = 1.0, _nudges(len(nonbasic) - WEIGHTS), 1.0
        table[np.searchsorted(first, nonbasic[WEIGHTS:] - WEIGHTS, "right"), np.arange(WEIGHTS, len(nonbasic))] = -1.0
        terms, error, zero = np.zeros((count, count)), np.zeros(count), np.zeros(count, dtype=bool)
        return cls(first, np.arange(count), terms, error, table, basic, nonbasic, zero)

    def copy(self) -> Self:
        basic, nonbasic = self.basic.copy(), self.nonbasic.copy()
        return replace(self, table=self.table.copy(), basic=basic, nonbasic=nonbasic, zero=self.zero.copy())

    def extended(self, terms: Floats, error: Floats) -> Self:
        """With more conditions. Columns of `terms` beyond the unknowns are new unknowns, which are numbered first."""
        known, more = len(self.error), terms.shape[1] - len(self.unknowns)
        added = known + np.arange(more + len(terms))
        unknowns, nonbasic = np.append(self.unknowns, added[:more]), np.append(self.nonbasic, added[:more])
        table = np.zeros((len(self.table) + len(terms), len(nonbasic)))
        table[: len(self.table), : len(self.nonbasic)], table[0, len(self.nonbasic) :] = self.table, _nudges(more)
        spread = np.zeros((len(terms), known + more))
        spread[:, unknowns] = terms
        table[len(self.table) :] = spread[:, nonbasic] + spread[:, self.basic[1:]] @ table[1 : len(self.table)]
        stated = np.zeros((known + len(added), len(unknowns)))
        stated[:known, : len(self.unknowns)], stated[known + more :] = self.terms, terms
        error, zero = np.concatenate([self.error, np.zeros(more), error]), np.append(self.zero, added < 0)
        return type(self)(
            self.first, unknowns, stated, error, table, np.append(self.basic, added[more:]), nonbasic, zero
        )

    def solve(self) -> tuple[Floats, Floats] | None:
        """Each quantity's value; and multipliers, under which the conditions add up to what limits the shortfall.

        None if it has to be called again.
        """
        limit, pivots = ALLOWANCE * (1 + 1e3 * NUDGE), 1 + WORK_PER_CALL // self.table.size
        if (row := solve(self.table, self.basic, self.nonbasic, self.zero, limit, pivots)) < 0:
            return None
        values, multipliers = np.zeros((2, len(self.error)))
        values[self.basic[1:]] = self.table[1:, ONE]
        sign = np.sign(self.table[row, ONE]) if row else 1.0
        multipliers[self.nonbasic] = sign * self.table[row]
        if row:
            multipliers[self.basic[row]] = -sign
        return values, np.where(self.zero, multipliers, np.maximum(multipliers, 0.0))

    def combined(self, multipliers: Floats) -> tuple[float, Floats]:
        """The most that the conditions can add up to, and by how much choosing each stop lowers that.

        Wherever they are all met, the sum is at least 0. So below 0 they never are.
        """
        used, end = np.flatnonzero(multipliers), WEIGHTS + self.first[-1]
        terms, scales, zero = self.terms[used], multipliers[used], self.zero[self.unknowns]
        total, size = scales @ terms, np.abs(scales) @ (np.abs(terms).sum(axis=1) + ALLOWANCE * terms[:, SHORTFALL])
        gains = np.where(zero[WEIGHTS:end], -np.inf, total[WEIGHTS:end])
        best = np.maximum.reduceat(gains, self.first[:-1])
        most = total[ONE] + ALLOWANCE * total[SHORTFALL] + best.sum() + np.maximum(total[end:], 0.0) @ ~zero[end:]
        return most + ROUNDING * size + np.abs(multipliers) @ self.error, np.repeat(best, np.diff(self.first)) - gains


def _nudges(count: int) -> Floats:
    return NUDGE * (1 + np.arange(count) * np.sqrt(2) % 1)
