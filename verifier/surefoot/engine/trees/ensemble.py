"""An ensemble as the kernels take it, and a query's part of it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from surefoot.engine.trees.kernels import Domain, Indices, Trees, cells_near, descend, inside, prune
from surefoot.engine.trees.shape import shape_of
from surefoot.graph.file import MISSING
from surefoot.graph.layers import Affine, Floats, Network, kept_while_alive
from surefoot.graph.query import Polyhedron, Query, Region
from surefoot.proof.bounds import Bounds
from surefoot.proof.forest import box_of
from surefoot.proof.linear import snap_box

SLACK = 2.0**-32
"""The share of a margin's terms that is left for the checker's own rounding."""

GOALS_KEPT = 64


class Goal(NamedTuple):
    """Some `mixes` of a polyhedron's rows, as margins of the `trees`: each alone, and the mean of several.

    `held` has their coefficients of each value behind the source.
    """

    trees: Trees
    mixes: Floats
    held: dict[int, Floats]
    noise: Floats


class Ensemble:
    """All the forests of a network as one set of trees. Test number t of forest k is named firsts[k] + t."""

    def __init__(self, network: Network) -> None:
        shape = shape_of(network)
        assert shape
        self.layers, self.inputs, self.shape = network.layers, network.inputs, shape
        self.axes = network.sizes[shape.source]
        self.firsts = np.cumsum([0, *(forest.splits for forest in shape.forests.values())])
        self._skeletons: dict[bool, tuple[Trees, list[Floats]]] = {}
        self._goals: dict[tuple[Any, ...], Goal] = {}
        self.free = Domain(np.zeros(self.axes, dtype=bool), np.full(self.axes, -1), np.zeros((0, 3)))

    def goal(self, polyhedron: Polyhedron, covered: bool, missing: bool) -> Goal:
        """Unless a value can be `missing`, the splits that would part it from the rest are left out."""
        key = polyhedron.rows.tobytes(), polyhedron.limits.tobytes(), covered, missing
        if (goal := self._goals.get(key)) is None:
            if len(self._goals) >= GOALS_KEPT:
                self._goals = {}
            count = len(polyhedron.limits)
            mixes = np.vstack([np.eye(count), np.full((int(count > 1), count), 1 / count)])
            held, constants = {len(self.layers): mixes @ polyhedron.rows}, -mixes @ polyhedron.limits
            for value, layer in reversed(list(enumerate(self.layers, start=1))):
                if value in held:
                    constants = constants + held[value] @ layer.bias  # type: ignore[union-attr]
                    for source, weights in layer.terms if isinstance(layer, Affine) else ():
                        if abs(weights).sum():
                            held[source] = held.get(source, 0) + held[value] @ weights
            trees, leaves = self._skeleton(missing)
            parts = zip(self.shape.forests, leaves, strict=True)
            values = [held.get(at, np.zeros((len(constants), each.shape[1]))) @ each.T for at, each in parts]
            trees = trees._replace(values=np.ascontiguousarray(np.hstack(values)), constants=constants)
            everything = np.full(self.axes, -MISSING)
            noise = noise_of(held, self._bounds(-everything, everything, covered)) + SLACK * mixes @ np.abs(
                polyhedron.limits
            )
            goal = self._goals[key] = Goal(trees, mixes, held, noise)
        return goal

    def _bounds(self, low: Floats, high: Floats, covered: bool) -> Bounds:
        """The checker's own ranges and float cover behind a box of the source."""
        bounds = Bounds(Network(self.inputs, self.layers), Region(*np.zeros((2, self.inputs))), covered)
        with np.errstate(all="ignore"):
            for value in range(len(self.layers) + 1):
                if value == self.shape.source:
                    bounds.low[value], bounds.high[value] = low, high
                elif value:
                    bounds.intervals(value)
        return bounds

    def noise_within(self, goal: Goal, low: Floats, high: Floats, covered: bool) -> Floats:
        return noise_of(goal.held, self._bounds(low, high, covered))

    def _skeleton(self, missing: bool) -> tuple[Trees, list[Floats]]:
        if missing not in self._skeletons:
            low = np.full(self.axes, MISSING if missing else np.nextafter(MISSING, 0))
            layers = self.shape.forests.values()
            forests, kept = zip(*(each.within(low, np.full(self.axes, np.inf)) for each in layers), strict=True)
            named = zip(self.firsts, layers, kept, strict=False)
            names, test = np.unique(
                np.concatenate([at + one.tests[some] for at, one, some in named]), return_inverse=True
            )
            unit = np.concatenate([np.arange(self.axes), *(each.unit for each in forests)])
            levels, level = np.unique(
                np.concatenate([np.full(self.axes, -np.inf), *(each.threshold for each in forests)]),
                return_inverse=True,
            )
            cells, cut = np.unique(unit * len(levels) + level, return_inverse=True)
            leaf, split, children, roots = 0, sum(len(each.leaves) for each in forests), [], []
            for each in forests:
                number = np.r_[split + np.arange(each.splits), leaf + np.arange(len(each.leaves))]
                children.append(number[each.children])
                roots.append(number[each.roots])
                leaf, split = leaf + len(each.leaves), split + each.splits
            trees = Trees(
                np.ascontiguousarray(np.c_[cut[self.axes :], np.vstack(children), test], dtype=np.uint32),
                np.concatenate(roots).astype(np.uint32),
                np.zeros((0, 0)),
                np.zeros(0),
                np.append(cut[: self.axes], len(cells)).astype(np.uint32),
                levels[cells % len(levels)],
                (cells // len(levels)).astype(np.uint32),
                names.astype(np.uint32),
                np.zeros(2 * len(names), dtype=np.float32),
            )
            self._skeletons[missing] = trees, [each.leaves for each in forests]
        return self._skeletons[missing]


ensemble_of = kept_while_alive(Ensemble)


def noise_of(held: dict[int, Floats], bounds: Bounds) -> Floats:
    """How far above 0 each row's margin must stay for the checker to accept it."""
    each = [np.abs(rows) @ (bounds.noise[at] + SLACK * bounds.size[at]) for at, rows in held.items()]
    return np.sum(each, axis=0) + 1e-100


@dataclass(eq=False)
class Part:
    """One goal's trees on a box. `numbers` has one of the region for each cell, and `cells` is a point."""

    trees: Trees
    low: Floats
    high: Floats
    numbers: Floats
    cells: Indices
    margin: float = math.inf


class Posed:
    """A query over the units that its forests read. Raises `OverflowError` where the checker would."""

    def __init__(self, query: Query) -> None:
        self.ensemble = ensemble = ensemble_of(query.network)
        self.region, self.shape, self.domain = query.region, ensemble.shape, ensemble.free
        self.low, self.high = box_of(self.region)
        self.centre = self.region.lower / 2 + self.region.upper / 2
        self.usual = np.full(ensemble.axes, np.nan) if self.shape.source else self.centre  # Scaling blurs the cuts.
        self.discrete = self.region.is_discrete and not self.shape.source
        if self.region.is_discrete:
            snap_box(self.low, self.high, self.region)
        if self.shape.source:
            bounds = Bounds(query.network, self.region, query.covered)
            with np.errstate(all="ignore"):
                for value in range(1, self.shape.source + 1):
                    bounds.intervals(value)
            self.low, self.high = bounds.low[self.shape.source], bounds.high[self.shape.source]
        elif self.discrete:
            category, whole = np.full(len(self.low), -1), self.region.whole
            for number, group in enumerate(self.region.groups):
                category[list(group)] = number
            gaps = np.array(self.region.gaps, dtype=np.float64).reshape(-1, 3)
            self.domain = Domain((category >= 0) | (False if whole is None else whole), category, gaps)
        if not (least := self.low.min()) >= MISSING * (1 + 2.0**-30):
            raise OverflowError
        self.goals = [ensemble.goal(each, query.covered, bool(least <= MISSING)) for each in query.unsafe]

    @cached_property
    def parts(self) -> list[Part]:
        return [self.part(goal.trees, self.low, self.high, self.units(self.centre)) for goal in self.goals]

    def part(self, trees: Trees, low: Floats, high: Floats, near: Floats) -> Part:
        trees = prune(trees, low, high)
        numbers = inside(trees, self.domain, low, high, self.usual)
        return Part(trees, low, high, numbers, cells_near(trees, self.domain, high, numbers, near))

    def improve(self, part: Part, near: Floats | None = None) -> None:
        """Descend from the part's point, or from one `near` these units, and keep the better."""
        cells = part.cells if near is None else cells_near(part.trees, self.domain, part.high, part.numbers, near)
        margin = descend(part.trees, self.domain, part.low, part.high, part.numbers, cells)
        if margin < part.margin or near is None:
            part.margin, part.cells = margin, cells

    def units(self, point: Floats) -> Floats:
        shape = self.shape
        return shape.gain * point[shape.dimension] + shape.offset if shape.source else point

    def point(self, part: Part) -> Floats:
        """The input in the part's cells. It stays in the middle of the region wherever that makes no difference."""
        shape, units = self.shape, part.numbers[part.cells]
        if shape.source:
            point, read = self.centre.copy(), shape.gain != 0
            point[shape.dimension[read]] = (units - shape.offset)[read] / shape.gain[read]
            units = point if self.region.whole is None else np.where(self.region.whole, np.rint(point), point)
        for group in map(np.array, self.region.groups if self.discrete else ()):
            first, last = part.trees.starts[group], part.trees.starts[group + 1] - 1
            rank = (part.high[group] >= 1) * (1 + (part.cells[group] == last) + (part.cells[group] > first))
            units[group] = np.arange(len(group)) == rank.argmax()
        return np.minimum(np.maximum(units, self.region.lower), self.region.upper)


posed = kept_while_alive(Posed)
