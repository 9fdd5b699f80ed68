"""The checker's case for a forest: the cheapest walk through each tree, with tolls that tie the trees together.

Give each side of each test a toll of 0 or more. A walk pays the tolls on its way, and the source is refunded every
toll whose side it lies on. The walks that a source really takes meet each test at most once, and only on its own side.
So they pay no more than the refund, and

    λ · y  ≥  λ · bias  +  Σ over trees of min (λ · leaf + tolls paid)  −  Σ over units of max refund.

With no tolls this adds each tree's least leaf. The best tolls give the bound of the linear relaxation.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from surefoot.graph.cover import cover_of
from surefoot.graph.file import MISSING
from surefoot.graph.forest import Forest, Ints
from surefoot.graph.layers import Floats
from surefoot.graph.query import Region
from surefoot.proof.linear import lowered

Tolls = tuple[Ints, Floats]
"""Sides in rising order, each 2 · test for below or 2 · test + 1 for above; and the toll of each."""

BATCH_ENTRIES = 2**22


def box_of(region: Region) -> tuple[Floats, Floats]:
    """The widened box, but for the ends that no formula rounded: 0, and both of a range with a missing value.

    float32 is so fine at 0 that widening would cross a threshold there, out of a range that starts at 0.
    """
    (low, high), missing = region.widened(), region.lower == MISSING
    low = np.where(missing | (region.lower == 0), region.lower, low)
    return low, np.where(missing | (region.upper == 0), region.upper, high)


@dataclass(frozen=True, eq=False)
class Walks:
    """What a box of its source leaves of a layer, with its splits' `numbers` there. The deepest `levels` are first."""

    layer: Forest
    forest: Forest
    numbers: Ints
    levels: list[Ints]

    @classmethod
    def of(cls, layer: Forest, low: Floats, high: Floats, wider: Self | None = None) -> Self:
        """`wider` is that of a box around this one. Raises `OverflowError` for numbers that would pass for missing."""
        if not np.all(low[layer.units] >= MISSING * (1 + 2.0**-30)):
            raise OverflowError
        forest, kept = (wider.forest if wider else layer).within(low, np.maximum(low, high))
        numbers = wider.numbers[kept] if wider else kept
        depth = -layer.places[0][numbers]
        order = np.argsort(depth, kind="stable")
        return cls(layer, forest, numbers, np.split(order, np.flatnonzero(np.diff(depth[order])) + 1))

    def cheapest(self, leaves: Floats, tolls: Floats | None = None) -> Floats:
        """For each tree and each column of `leaves`, the least leaf plus the `tolls`, by split and side, on its way."""
        forest, found = self.forest, []
        batch = max(1, BATCH_ENTRIES // (forest.splits + len(leaves)))
        for part in (leaves[:, start : start + batch] for start in range(0, leaves.shape[1], batch)):
            cost = np.concatenate([np.empty((forest.splits, part.shape[1])), part])
            for at in self.levels:
                sides = cost.take(forest.children.take(at, axis=0), axis=0)
                sides = sides if tolls is None else sides + tolls.take(at, axis=0)[..., None]
                cost[at] = np.minimum(sides[:, 0], sides[:, 1])
            found.append(cost[forest.roots])
        return np.hstack(found)

    def ranges(self, covered: bool) -> tuple[Floats, Floats, Floats, Floats]:
        """Each output's least and greatest value in any run, the sum of its terms' sizes, and its float cover."""
        bias, trees, cover = self.layer.bias, len(self.layer.roots), cover_of(self.layer, covered)
        least = np.vstack([self.cheapest(np.hstack([self.forest.leaves, -self.forest.leaves])), np.append(bias, -bias)])
        negative, positive = -np.minimum(least, 0).sum(axis=0).reshape(2, -1)
        size = np.maximum(-least[:, : len(bias)], -least[:, len(bias) :]).sum(axis=0)
        if not (np.all(size <= cover.limit) and np.isfinite(cover.rate)):
            raise OverflowError
        noise = cover.rate * np.maximum(positive, negative) + cover.underflow
        low, minus_high = lowered(least.sum(axis=0).reshape(2, -1) - noise, size + noise, trees)
        return low, -minus_high, size, noise

    def paid(self, tolls: Tolls) -> tuple[Floats, Floats]:
        """The tolls by split and side; and once each, in rows, their unit, threshold, side and amount."""
        given, amounts = np.append(tolls[0], -1), np.append(tolls[1], 0.0)
        sides = 2 * self.layer.tests[self.numbers, None] + np.arange(2)
        place = np.searchsorted(tolls[0], sides)
        place[given[place] != sides] = len(tolls[0])
        owner = np.full(len(given), -1)
        owner[place] = np.arange(len(place))[:, None]
        at = owner[used := np.flatnonzero(owner[:-1] >= 0)]
        return amounts[place], np.array(
            [self.forest.unit[at], self.forest.threshold[at], given[used] % 2, amounts[used]]
        )

    def least(self, held: Floats, size: Floats, low: Floats, high: Floats, paid: Floats | None) -> Floats:
        """For each row of λ = `held`, a lower bound of λ · (y − bias) + tolls, in a box and with no rounding of y.

        `size` is that of `ranges`. The tolls of a walk come to no more than its cost and its leaf's size.
        """
        forest = self.forest
        paid = np.zeros((forest.splits, 2)) if paid is None else paid
        barred = np.transpose([~(low[forest.unit] < forest.threshold), high[forest.unit] < forest.threshold])
        costs = self.cheapest(forest.leaves @ held.T, np.where(barred, np.inf, paid))
        roundings = len(size) + len(forest.roots) + len(self.levels)
        return lowered(costs.sum(axis=0), 2 * np.abs(held) @ size + np.abs(costs).sum(axis=0), roundings)


def refund(paid: Floats, low: Floats, high: Floats, region: Region | None) -> tuple[Floats, float]:
    """Slopes ν, and the most that refund + ν · source can be, for the rows of the tolls `paid` on one source.

    The source lies in a box, and in the `region` if it is the input. A unit's refund is constant between thresholds.
    ν levels that of each one-hot input, which leaves it to the minimum over its category.
    """
    unit, threshold, above, tolls = paid[0].astype(np.int64), paid[1], paid[2] == 1, paid[3]
    units, steps, slopes = len(low), np.where(above, tolls, -tolls), np.zeros(len(low))
    if region is not None and region.groups:
        hot = np.concatenate(region.groups)
        slopes[hot] = -np.bincount(unit, steps * ((threshold > 0) & (threshold <= 1)), units)[hot]
    first = np.bincount(unit, tolls * ~above, units)
    unit, threshold = np.append(unit, np.arange(units)), np.append(threshold, np.full(units, np.nan))
    order = np.lexsort((threshold, unit))  # Each cell ends at its threshold, and each unit's last one at NaN.
    unit, ends, steps = unit[order], threshold[order], np.append(steps, np.zeros(units))[order]
    firsts, before = np.searchsorted(unit, np.arange(units)), steps.cumsum() - steps
    start, end = np.fmax(np.roll(ends, 1), low[unit]), np.fmin(np.nextafter(ends, -np.inf), high[unit])
    if region is not None and region.whole is not None:
        start, end = np.where(region.whole[unit], [np.ceil(start), np.floor(end)], [start, end])
    possible = start <= end
    for dimension, after, until in region.gaps if region is not None else ():
        possible &= ~((unit == dimension) & (after < start) & (end < until))
    heights = (first - before[firsts])[unit] + before + np.maximum(slopes[unit] * start, slopes[unit] * end)
    most = np.maximum.reduceat(np.where(possible, heights, -tolls.sum()), firsts).sum()
    return slopes, -lowered(-most, tolls.sum() * (2 * units + 4), len(unit)).item()
