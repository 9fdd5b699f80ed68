"""Sound lower bounds of linear functions over what is left of a region.

Arithmetic is float64, rounded to nearest, and every result is then moved outwards. A sum of products in which each
term meets at most n roundings is off by at most n·2⁻⁵³/(1 − n·2⁻⁵³) times `size`, the sum of its terms' absolute
values, in any order of summation. `lowered` takes off four times that, which also pays for the rounding of `size`
and of the subtraction, and a constant that exceeds any effect of underflow. Whatever is not finite bounds nothing.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from surefoot.graph.layers import Floats
from surefoot.graph.query import Region


def lowered(computed: Floats, size: Floats, roundings: int) -> Floats:
    """A number that is certainly not above the real value of which `computed` is the float64 result."""
    bound = computed - (size * (roundings + 8) * 2.0**-51 + 1e-150)
    return np.where(np.isfinite(bound), bound, -np.inf)


@dataclass(frozen=True, eq=False)
class Linear:
    """The functions x ↦ rows · x + constants, with these very floats as real coefficients."""

    rows: Floats
    constants: Floats

    def levelled(self, region: Region, upper: Floats) -> Linear:
        """Functions that are no higher on the region, and whose minimum over the box respects its categories.

        A category's dimensions sum to 1, so any amount can move from their coefficients to the constant.
        """
        if not region.groups:
            return self
        rows, constants, size = self.rows.copy(), self.constants.copy(), np.abs(self.constants)
        for group in region.groups:
            members = [dimension for dimension in group if upper[dimension] >= 1]
            if members:
                least = rows[:, members].min(axis=1)
                size += 2 * np.abs(rows[:, members]).sum(axis=1)
                rows[:, members] -= least[:, None]
                constants += least
        return Linear(rows, lowered(constants, size, len(region.groups)))

    def minimum(self, lower: Floats, upper: Floats, cut: Linear | None = None) -> Floats:
        """A lower bound of each function over the points of the box at which the one function `cut` is at most 0.

        There, adding a non-negative multiple of `cut` can only lower a function. Any multiple is sound.
        """
        reach = np.maximum(np.abs(lower), np.abs(upper))
        rows, constants = self.rows, self.constants
        size = np.abs(rows) @ reach + np.abs(constants)
        if cut is not None:
            multiples = self._best_multiples(lower, upper, cut)
            rows, constants = rows + multiples[:, None] * cut.rows, constants + multiples * cut.constants
            size = size + multiples * (np.abs(cut.rows) @ reach + np.abs(cut.constants))
        return lowered(np.minimum(rows * lower, rows * upper).sum(axis=1) + constants, size, len(lower))

    def _best_multiples(self, lower: Floats, upper: Floats, cut: Linear) -> Floats:
        """A continuous knapsack: leave the cut's lowest corner along the best dimensions until its slack is spent."""
        ratios = np.where(self.rows * cut.rows < 0, -self.rows / cut.rows, 0.0)
        order = np.argsort(-ratios, axis=1)
        spent = np.cumsum((np.abs(cut.rows[0]) * (upper - lower))[order], axis=1) > -cut.minimum(lower, upper)
        each = np.arange(len(ratios))
        return np.where(spent.any(axis=1), ratios[each, order[each, spent.argmax(axis=1)]], 0.0)


def clip_box(lower: Floats, upper: Floats, cut: Linear) -> None:
    """Shrink the box, in place, around its points at which `cut` is at most 0. Its minimum must not be above 0."""
    slopes = cut.rows[0]
    room = -cut.minimum(lower, upper) / np.abs(slopes) * (1 + 2.0**-50) + 1e-150
    np.fmin(upper, np.nextafter(lower + room, np.inf), out=upper, where=slopes > 0)
    np.fmax(lower, np.nextafter(upper - room, -np.inf), out=lower, where=slopes < 0)


def snap_box(lower: Floats, upper: Floats, region: Region) -> bool:
    """Shrink the box, in place, by the region's discrete conditions. False if no point of the region is left in it."""
    for dimension, start, end in region.gaps:
        if start < lower[dimension] < end:
            lower[dimension] = end
        if start < upper[dimension] < end:
            upper[dimension] = start
    if region.whole is not None:
        np.ceil(lower, out=lower, where=region.whole)
        np.floor(upper, out=upper, where=region.whole)
    for group in map(list, region.groups):
        least, most = lower[group], upper[group]
        lower[group] = np.maximum(least, 1 - (most.sum() - most))
        upper[group] = np.minimum(most, 1 - (least.sum() - least))
    return not np.any(lower > upper)
