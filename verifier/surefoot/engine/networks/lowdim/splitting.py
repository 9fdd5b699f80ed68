"""Branch and bound that splits inputs only. With few of them, small boxes leave almost no ReLU undecided."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.engine.compiled import LANES
from surefoot.engine.networks.lowdim.bounds import BoxBounds, Ranges
from surefoot.engine.settings import OVERFLOW, TIMED_OUT, TOO_THIN, Settings
from surefoot.graph.layers import Affine, Floats, Network, Relu
from surefoot.graph.query import Outcome, Polyhedron, Proved, Query, Refuted, Region, Unknown

MAX_FREE_INPUTS = 6
"""Halving every side of a box takes 2ⁿ boxes, so with more inputs the general engine splits ReLUs too."""
MAX_DEPTH = 60
"""The checker takes any proof this deep."""

SUSPECT_DEPTH = 12
"""From here on, a box that stays open has its worst corner tested for a thin margin."""

BATCH_ENTRIES = 2**22
"""Coefficients held for one layer at a time: 32 MB."""
HUNT_BOXES = 400
"""Once no proof can be had, only a counterexample can end the search, so it is cut off after this many."""
OUT_OF_BOXES = "the search used up its boxes"


@dataclass
class Budget:
    """How many more boxes may be bounded. A search counts it down."""

    boxes: float = math.inf


def applies(query: Query) -> bool:
    """Whether `search` can take the query: ReLUs over a finite box, with few dimensions that move and none discrete."""
    region = query.region
    discrete = region.groups or region.gaps or (region.whole is not None and region.whole.any())
    return bool(
        not discrete
        and query.network.kinds <= {Relu}
        and np.all(region.lower <= region.upper)
        and np.isfinite(region.upper - region.lower).all()
        and np.count_nonzero(region.lower < region.upper) <= MAX_FREE_INPUTS
        and query.unsafe
        and all(len(part.limits) and np.isfinite(part.limits).all() for part in query.unsafe)
    )


def search(query: Query, settings: Settings, budget: Budget | None = None) -> Outcome:
    """Decide a query to which this engine `applies`."""
    if not applies(query):
        raise ValueError("the query needs the general engine")
    try:
        with np.errstate(all="ignore"):
            return _Search(query, settings, budget or Budget()).run()
    except OverflowError:
        return Unknown(OVERFLOW)
    except TimeoutError:
        return Unknown(TIMED_OUT)


@cache
def warm_up() -> None:
    """Compile the kernels, or load them from their cache."""
    first = Affine(((0, np.ones((1, 1))),), np.zeros(1), np.zeros(1), roundings=1)
    unsafe = (Polyhedron(np.ones((1, 1)), -np.ones(1)),)
    search(Query(Network(1, (first, Relu(1))), Region(-np.ones(1), np.ones(1)), unsafe, lambda _: False), Settings())


@dataclass(frozen=True, eq=False)
class _Box:
    """`open` marks the rows of the polyhedra not yet ruled out. `known` is what the checker will know at this box."""

    lower: Floats
    upper: Floats
    open: NDArray[np.bool_]
    known: Ranges | None = None
    depth: int = 0

    def halves(self, dimension: int) -> tuple[_Box, _Box]:
        lower, upper = self.lower.copy(), self.upper.copy()
        lower[dimension] = upper[dimension] = (self.lower[dimension] + self.upper[dimension]) / 2
        return replace(self, upper=upper, depth=self.depth + 1), replace(self, lower=lower, depth=self.depth + 1)


@dataclass(frozen=True, eq=False)
class _Doubt:
    """Why a box stays open: its worst polyhedron has the `margin` at `corner`, after the float cover took `cost`."""

    open: NDArray[np.bool_]
    corner: Floats
    margin: float
    cost: float


class _Search:
    def __init__(self, query: Query, settings: Settings, budget: Budget) -> None:
        self.query, self.settings, self.budget = query, settings, budget
        self.rows = np.concatenate([polyhedron.rows for polyhedron in query.unsafe])
        self.limits = np.concatenate([polyhedron.limits for polyhedron in query.unsafe])
        counts = [len(polyhedron.limits) for polyhedron in query.unsafe]
        self.owners, self.firsts = np.repeat(np.arange(len(counts)), counts), np.cumsum([0, *counts[:-1]])
        self.replayed: set[bytes] = set()
        self.tested: set[bytes] = set()

    def run(self) -> Outcome:
        """Depth first, in the order in which the checker reads the steps."""
        steps: list[list[Any]] = []
        stack = [_Box(*self.query.region.widened(), open=np.ones(len(self.rows), dtype=np.bool_))]
        while stack:
            if reason := self._exhausted():
                return Unknown(reason)
            box = stack.pop()
            bounds = self._bounded(box, self.query.covered)
            doubt = self._sweep(bounds, box.open)
            if doubt is None:
                steps += [["forward"], ["sweep"], ["close"]]
                continue
            if refuted := self._attack(box, doubt):
                return refuted
            if box.depth >= MAX_DEPTH or self._is_thin(box, doubt):
                return self._hunt([*stack, box]) or Unknown(TOO_THIN, self._inside(doubt.corner))
            if np.any(doubt.open != box.open):
                steps += [["forward"], ["sweep"]]
                box = replace(box, open=doubt.open, known=bounds.ranges)
            dimension = int(bounds.blame.argmax())
            first, second = box.halves(dimension)
            steps.append(["split_input", dimension, float(first.upper[dimension])])
            stack += [second, first]
        return Proved("proof", {"neurons": [], "steps": steps} if self.settings.proof else None)

    def _hunt(self, boxes: list[_Box]) -> Refuted | None:
        """No proof can be had. Look through what is left, widest first and over the reals, for a counterexample."""
        queue = deque(replace(box, known=None) for box in boxes)
        for _ in range(HUNT_BOXES):
            if not queue or self._exhausted():
                break
            box = queue.popleft()
            bounds = self._bounded(box, covered=False)
            if doubt := self._sweep(bounds, box.open):
                if refuted := self._attack(box, doubt):
                    return refuted
                queue += replace(box, open=doubt.open).halves(int(bounds.blame.argmax()))
        return None

    def _exhausted(self) -> str | None:
        return TIMED_OUT if self.settings.remaining <= 0 else OUT_OF_BOXES if self.budget.boxes <= 0 else None

    def _bounded(self, box: _Box, covered: bool) -> BoxBounds:
        self.budget.boxes -= 1
        return BoxBounds(self.query.network, box.lower, box.upper, covered, box.known)

    def _batches(self, rows: NDArray[np.intp]) -> Iterator[NDArray[np.intp]]:
        """As many rows at a time as memory allows. On a large network, one box may outlast the deadline."""
        size = max(LANES, BATCH_ENTRIES // max(self.query.network.sizes))
        for start in range(0, len(rows), size):
            if start and self.settings.remaining <= 0:
                raise TimeoutError
            yield rows[start : start + size]

    def _by_polyhedron(self, margins: Floats) -> Floats:
        """Each row's margin replaced by the largest in its polyhedron."""
        return np.maximum.reduceat(margins, self.firsts)[self.owners]

    def _sweep(self, bounds: BoxBounds, rows: NDArray[np.bool_]) -> _Doubt | None:
        """Rule out what can be. The nearest polyhedra go first, and the rest only if they look as if they could go."""
        guesses = np.where(rows, self._by_polyhedron(self.rows @ bounds.outputs - self.limits), np.inf)
        margins, costs = np.full(len(rows), -np.inf), np.zeros(len(rows))
        corners = np.zeros((len(rows), len(bounds.lower)))

        def bound(chosen: NDArray[np.bool_]) -> Floats:
            for some in self._batches(np.flatnonzero(chosen)):
                least = bounds.least(self.rows[some])
                margins[some], corners[some], costs[some] = least.bounds - self.limits[some], least.corners, least.costs
            return self._by_polyhedron(margins)

        nearest = rows & ~(guesses > np.sort(guesses)[:LANES][-1])
        found = bound(nearest)[nearest]
        hopeful = rows & ~nearest & (found.min() > 0 or guesses > np.median(guesses[nearest] - found))
        best = bound(hopeful)
        still_open = rows & ~(best > 0)
        if not still_open.any():
            return None
        tried = np.flatnonzero(still_open & (nearest | hopeful) & (margins == best))
        worst = tried[margins[tried].argmin()]
        return _Doubt(still_open, corners[worst], margins[worst], costs[worst])

    def _inside(self, point: Floats) -> Floats:
        """Boxes are a little wider than the region."""
        return np.clip(point, self.query.region.lower, self.query.region.upper)

    def _attack(self, box: _Box, doubt: _Doubt) -> Refuted | None:
        for point in map(self._inside, (doubt.corner, (box.lower + box.upper) / 2)):
            if point.tobytes() not in self.replayed:
                self.replayed.add(point.tobytes())
                if self.query.replay(point):
                    return Refuted(point)
        return None

    def _is_thin(self, box: _Box, doubt: _Doubt) -> bool:
        """Whether the box's worst corner cannot be proved even on its own, so that no splitting will help."""
        if (box.depth < SUSPECT_DEPTH and doubt.margin < -2 * doubt.cost) or doubt.corner.tobytes() in self.tested:
            return False
        self.tested.add(doubt.corner.tobytes())
        point = replace(box, lower=doubt.corner, upper=doubt.corner)
        return self._sweep(self._bounded(point, self.query.covered), doubt.open) is not None
