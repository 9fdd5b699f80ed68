"""The search for counterexamples by trying each input at other values. Steps do not stop it, as they do a gradient."""

from collections.abc import Sequence

import numpy as np

from surefoot.graph.layers import Floats
from surefoot.graph.query import Polyhedron, Query, Region
from surefoot.proof.linear import snap_box

ROUNDS = 6
MOST_INPUTS = 64
"""A round tries this many of the inputs at most."""
INSET = 2.0**-30
"""The share of a box's width by which a counterexample stays inside it, if it can: the ends are rounded numbers."""


def margins_of(unsafe: Sequence[Polyhedron], outputs: Floats) -> Floats:
    """The least, over the polyhedra, of max(rows · y − limits): at or below 0, y is unsafe. Infinite if y is NaN."""
    each = [(outputs @ part.rows.T - part.limits).max(axis=-1, initial=-np.inf) for part in unsafe]
    return np.fmin(np.min(each, axis=0), np.inf)


def snapped(region: Region, lower: Floats, upper: Floats, points: Floats) -> Floats:
    """Near points of a snapped box that meet the region's discrete conditions."""
    points = np.minimum(np.maximum(points, lower), upper)
    for group in map(list, region.groups):
        points[..., group] = np.eye(len(group))[(points + upper)[..., group].argmax(axis=-1)]
    if region.whole is not None:
        points = np.where(region.whole, np.rint(points), points)
    for dimension, start, end in region.gaps:
        at = points[..., dimension]
        points[..., dimension] = np.where(at < (start + end) / 2, np.minimum(at, start), np.maximum(at, end))
    return points


@np.errstate(all="ignore")
def attack(query: Query, starts: Floats | None = None, restarts: int = 4, seed: int = 0) -> tuple[Floats, float]:
    """The point of the region with the lowest margin found, and that margin, over the reals.

    The search runs from the best of `starts` and the middle; and again from a random point for every further restart.
    With one restart it takes a single round, since every query begins with that.
    """
    region = query.region
    lower, upper = region.lower.copy(), region.upper.copy()
    if region.is_discrete:
        snap_box(lower, upper, region)
    descent = _Descent(query, lower, upper, np.random.default_rng(seed) if restarts != 1 else None)
    given = np.zeros(0) if starts is None else np.array(starts, dtype=float)
    first = np.vstack([given.reshape(-1, len(lower)), *[(lower + upper) / 2] * (restarts > 0)])
    best = descent.run(first, 1 if restarts == 1 else ROUNDS)
    for _ in range(restarts // 2):
        if best[1] > 0 and descent.random:
            found = descent.run(descent.random.uniform(lower, upper, (32, len(lower))), ROUNDS // 2)
            best = min(best, found, key=lambda pair: pair[1])
    return best


def confirm(query: Query, point: Floats) -> Floats | None:
    """A counterexample at or near `point` that lies in the region and that the query's replay confirms, if any."""
    region = query.region
    inset = INSET * (region.upper - region.lower)
    for deeper in (False, True):
        found = attack(query, _around(point, region), restarts=0)[0] if deeper else point
        for candidate in (np.clip(found, region.lower + inset, region.upper - inset), found):
            if region.contains(candidate) and query.replay(candidate):
                return candidate
    return None


def _around(point: Floats, region: Region) -> Floats:
    """The point and some very near it, since a solver's point may lie on the wrong side of several steps."""
    shares = np.random.default_rng(0).uniform(-1, 1, (128, len(point))) * np.geomspace(1e-7, 1e-2, 128)[:, None]
    return np.vstack([point, point + shares * (region.upper - region.lower)])


class _Descent:
    def __init__(self, query: Query, lower: Floats, upper: Floats, random: np.random.Generator | None) -> None:
        self.query, self.lower, self.upper, self.random = query, lower, upper, random
        self.free = np.flatnonzero(lower < upper)

    def run(self, starts: Floats, rounds: int) -> tuple[Floats, float]:
        """In each round, every input tries its ends and, after the first, places ever nearer to where it is."""
        point, margin = self._best(starts)
        for done in range(rounds if len(self.free) else 0):
            free, options = self.free, np.array([self.lower, self.upper])
            if len(free) > MOST_INPUTS:
                free = self.random.choice(free, MOST_INPUTS, replace=False) if self.random else free[:MOST_INPUTS]
            if done and self.random:
                steps = self.random.uniform([[0], [-1], [0], [-1]], [[1], [0], [1], [0]], (4, len(point)))
                options = np.vstack([options, point + steps * (self.upper - self.lower) * 0.5 ** (done - 1)])
            found, lowest = self._round(point, margin, free, options[:, free])
            point, margin = (found, lowest) if lowest < margin else (point, margin)
        return point, margin

    def _round(self, point: Floats, margin: float, free: np.ndarray, options: Floats) -> tuple[Floats, float]:
        """Try each option alone. Then take the best one, two, four and so on of the inputs' gains together."""
        each, trials = np.arange(len(free)), np.tile(point, (*options.shape, 1))
        trials[:, each, free] = options
        for group in map(list, self.query.region.groups):
            trials[..., group] -= (point[group] > 0) * (trials[..., group].sum(axis=-1, keepdims=True) > 1)
        trials, margins = self._tried(trials.reshape(-1, len(point)))
        chosen = margins.reshape(options.shape).argmin(axis=0) * len(free) + each
        chosen = chosen[np.argsort(margins[chosen])][: max(np.count_nonzero(margins[chosen] < margin), 1)]
        counts = np.minimum(2 ** np.arange(len(chosen).bit_length() + 1), len(chosen))
        return self._best(point + np.cumsum(trials[chosen] - point, axis=0)[counts - 1])

    def _tried(self, points: Floats) -> tuple[Floats, Floats]:
        points = snapped(self.query.region, self.lower, self.upper, points)
        return points, margins_of(self.query.unsafe, self.query.network(points))

    def _best(self, points: Floats) -> tuple[Floats, float]:
        points, margins = self._tried(points)
        return points[margins.argmin()], float(margins.min())
