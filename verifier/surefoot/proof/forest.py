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
        forest, kept = (wider.forest if wider else layer).within(low, high)
        numbers = wider.numbers[kept] if wider else kept
        depth = -layer.places[0][numbers]
        order = np.argsort(depth, kind="stable")
        return cls(layer, forest, numbers, np.split(order, np.flatnonzero(np.diff(depth[order])) + 1))

    def cheapest(self, rows: Floats, tolls: Floats | None = None) -> Floats:
        """For each tree and row, the least row · leaf plus the `tolls`, by split and side, on the way to that leaf."""
        forest, found = self.forest, []
        batch = max(1, BATCH_ENTRIES // (forest.splits + len(forest.leaves)))
        for part in (rows[start : start + batch] for start in range(0, len(rows), batch)):
            cost = np.concatenate([np.empty((forest.splits, len(part))), forest.leaves @ part.T])
            for at in self.levels:
                sides = cost.take(forest.children.take(at, axis=0), axis=0)
                sides = sides if tolls is None else sides + tolls.take(at, axis=0)[..., None]
                cost[at] = np.minimum(sides[:, 0], sides[:, 1])
            found.append(cost[forest.roots])
        return np.hstack(found)

    def ranges(self, covered: bool) -> tuple[Floats, Floats, Floats, Floats]:
        """Each output's least and greatest value in any run, the sum of its terms' sizes, and its float cover."""
        bias, trees, cover = self.layer.bias, len(self.layer.roots), cover_of(self.layer, covered)
        signed = np.concatenate([np.eye(len(bias)), -np.eye(len(bias))])
        least = np.vstack([self.cheapest(signed), signed @ bias])
        negative, positive = np.minimum(least, 0).sum(axis=0).reshape(2, -1) * -1
        size = np.maximum(-least[:, : len(bias)], -least[:, len(bias) :]).sum(axis=0)
        if not (np.all(size <= cover.limit) and np.isfinite(cover.rate)):
            raise OverflowError
        noise = cover.rate * np.maximum(positive, negative) + cover.underflow
        low, minus_high = lowered(least.sum(axis=0).reshape(2, -1) - noise, size + noise, trees)
        return low, -minus_high, size, noise

    def least(
        self, held: Floats, size: Floats, low: Floats, high: Floats, region: Region | None, tolls: Tolls | None
    ) -> tuple[Floats, Floats]:
        """Slopes ν and, for each row of λ = `held`, a lower bound of λ · (y − bias) − ν · source, rounding aside.

        `size` is that of `ranges`. The source lies from `low` to `high`, and in the `region` if it is the input.
        """
        forest, paid = self.forest, np.zeros((self.forest.splits, 2))
        slopes, refund, total, count = np.zeros(len(low)), 0.0, 0.0, 0
        if tolls is not None and len(tolls[0]):
            sides = 2 * self.layer.tests[self.numbers, None] + np.arange(2)
            place = np.searchsorted(tolls[0], sides).clip(max=len(tolls[0]) - 1)
            given = tolls[0][place] == sides
            paid[given], owner = tolls[1][place[given]], np.full(len(tolls[0]), -1)
            owner[place[given]] = np.nonzero(given)[0]
            at, amounts, above = owner[owner >= 0], tolls[1][owner >= 0], tolls[0][owner >= 0] % 2 == 1
            slopes, refund = _refund(forest.unit[at], forest.threshold[at], above, amounts, low, high, region)
            total, count = amounts.sum() * (2 * len(low) + 6), len(at)
        paid[~(low[forest.unit] < forest.threshold), 0] = paid[high[forest.unit] < forest.threshold, 1] = np.inf
        roundings = count + len(low) + len(size) + len(forest.roots) + len(self.levels)
        every = np.abs(held) @ size + total
        return slopes, lowered(self.cheapest(held, paid).sum(axis=0) - refund, every, roundings)


def _refund(
    unit: Ints, threshold: Floats, above: np.ndarray, tolls: Floats, low: Floats, high: Floats, region: Region | None
) -> tuple[Floats, float]:
    """Slopes ν, and the most that refund + ν · source can be. Each unit's refund is constant between two thresholds.

    ν levels the refund of each one-hot input, which leaves it to the minimum over its category.
    """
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
    return slopes, np.maximum.reduceat(np.where(possible, heights, -tolls.sum()), firsts).sum()


def forest_range(forest: Forest, low: Floats, high: Floats, covered: bool) -> tuple[Floats, Floats]:
    """Bounds on each output, in every run whose source lies in the box."""
    return Walks.of(forest, low, high).ranges(covered)[:2]
