"""Sound lower bounds of linear functions over what is left of a region.

Arithmetic is float64, rounded to nearest, and every result is then moved outwards. A sum of products in which each
term meets at most n roundings is off by at most n·2⁻⁵³/(1 − n·2⁻⁵³) times `size`, the sum of its terms' absolute
values, in any order of summation. `lowered` takes off four times that, which also pays for the rounding of `size`
and of the subtraction, and a constant that exceeds any effect of underflow. Whatever is not finite bounds nothing.

A box is two vectors, or two matrices with a row for each of many boxes. Functions then have the axes (function, box,
input), and each box has its own cut.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from surefoot.graph.layers import Floats
from surefoot.graph.query import Region

RUNNING = np.triu(np.ones((96, 96), np.float32))
"""Up to this size, a product with it gives running sums sooner than `cumsum` does."""


def lowered(computed: Floats, size: Floats | float, roundings: int) -> Floats:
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
        for group in map(list, region.groups):
            own, members = rows[..., group], upper[..., group] >= 1
            least = np.where(members.any(axis=-1), np.where(members, own, np.inf).min(axis=-1), 0.0)
            size += 2 * np.vecdot(np.abs(own), members)
            rows[..., group] -= least[..., None] * members
            constants += least
        return Linear(rows, lowered(constants, size, len(region.groups)))

    def minimum(self, lower: Floats, upper: Floats, cut: Linear | None = None) -> Floats:
        """A lower bound of each function over the points of the box at which the one function `cut` is at most 0.

        There, adding a non-negative multiple of `cut` can only lower a function. Any multiple is sound.
        """
        reach = np.maximum(np.abs(lower), np.abs(upper))
        rows, constants = self.rows, self.constants
        size = np.vecdot(np.abs(rows), reach) + np.abs(constants)
        if cut is not None:
            multiples = self._best_multiples(lower, upper, cut)
            rows, constants = rows + multiples[..., None] * cut.rows, constants + multiples * cut.constants
            size = size + multiples * (np.vecdot(np.abs(cut.rows), reach) + np.abs(cut.constants))
        least = (np.vecdot(rows, lower + upper) - np.vecdot(np.abs(rows), upper - lower)) / 2
        return lowered(least + constants, size, lower.shape[-1])

    def _best_multiples(self, lower: Floats, upper: Floats, cut: Linear) -> Floats:
        """A continuous knapsack: leave the cut's lowest corner along the best dimensions until its slack is spent.

        Each ratio carries its place among all the boxes in its last bits, since sorting is far quicker than `argsort`.
        """
        slopes, inputs, last_bits = cut.rows[0], lower.shape[-1], 2 ** lower.size.bit_length() - 1
        slack = -cut.constants[0] - np.vecdot(slopes, np.where(slopes > 0, lower, upper))
        ratios = self.rows * (1 / np.where(slopes, slopes, np.inf))
        bits = ratios.view(np.int64)
        bits &= ~last_bits
        bits |= np.arange(lower.size).reshape(lower.shape)
        ratios.sort()
        shares = np.fmin(np.abs(slopes) * (upper - lower) / np.fmax(slack, 1e-150)[..., None], 2.0).astype(np.float32)
        shares = shares.take(bits & last_bits, mode="clip").reshape(-1, inputs)
        sums = shares @ RUNNING[:inputs, :inputs] if inputs <= len(RUNNING) else shares.cumsum(axis=1, dtype=np.float64)
        spent = sums.reshape(ratios.shape) > 1
        best = ratios.take(spent.argmax(axis=-1) + np.arange(0, ratios.size, inputs).reshape(ratios.shape[:-1]))
        return np.fmax(-best, 0.0) * spent[..., -1]


def clip_box(lower: Floats, upper: Floats, cut: Linear) -> None:
    """Shrink the box, in place, around its points at which `cut` is at most 0, if it has any."""
    slopes = cut.rows[0]
    room = -cut.minimum(lower, upper)[0, ..., None] / np.abs(slopes) * (1 + 2.0**-50) + 1e-150
    np.fmin(upper, np.nextafter(lower + room, np.inf), out=upper, where=slopes > 0)
    np.fmax(lower, np.nextafter(upper - room, -np.inf), out=lower, where=slopes < 0)


def snap_box(lower: Floats, upper: Floats, region: Region) -> bool:
    """Shrink the box, in place, by the region's discrete conditions. False if a box is left with no point of it."""
    for least, most in zip(*np.atleast_2d(lower, upper), strict=True) if region.gaps else ():
        for dimension, start, end in region.gaps:
            if start < least[dimension] < end:
                least[dimension] = end
            if start < most[dimension] < end:
                most[dimension] = start
    if region.whole is not None:
        np.ceil(lower, out=lower, where=region.whole)
        np.floor(upper, out=upper, where=region.whole)
    for group in map(list, region.groups):
        least, most = lower[..., group], upper[..., group]
        lower[..., group] = np.maximum(least, 1 - (most.sum(axis=-1, keepdims=True) - most))
        upper[..., group] = np.minimum(most, 1 - (least.sum(axis=-1, keepdims=True) - least))
    return not np.any(lower > upper)
