"""A forest as a layer: tree ensembles, and whatever else is constant between cuts, such as bins and score tables."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from surefoot.graph.layers import Affine, Floats, Layer, Network, Nonlinear

Ints: TypeAlias = NDArray[np.int64]
Codes: TypeAlias = Mapping[int, tuple[Ints, Floats]]
"""For each unit that stands for a category: the one-hot units of which exactly one is 1, and its number for each."""

WALKS_AT_ONCE = 2**20


@dataclass(frozen=True, eq=False)
class Forest(Nonlinear):
    """y = bias + the sum, over the trees, of the row of `leaves` that the source leads to from the tree's root.

    Nodes below `splits` are splits, and node `splits` + k is leaf k. Split i leads to children[i, 0] if
    source[unit[i]] < threshold[i], and else to children[i, 1]. A node may have several parents, within one tree.
    The comparison is exact: a reader moves each threshold to the float64 at which the file's own comparison turns.

    With P and N the sums of an output's positive and negative terms, no partial sum exceeds max(P, −N), in any order.
    So a runtime's result is off by at most γ(`roundings`) times that, in `precision`, where an addition counts as one
    rounding and a rounding of every term as two.
    """

    unit: Ints
    threshold: Floats
    children: Ints
    roots: Ints
    leaves: Floats
    bias: Floats
    roundings: int = 0
    precision: type[np.floating] = np.float32

    @property
    def splits(self) -> int:
        return len(self.unit)

    def width(self, read: int) -> int:
        return len(self.bias)

    def __call__(self, read: Floats) -> Floats:
        points, step = np.atleast_2d(read), max(1, WALKS_AT_ONCE // max(1, len(self.roots) * len(self.bias)))
        sums = np.empty((len(points), len(self.bias)))
        for at in range(0, len(points), step):
            sums[at : at + step] = self.leaves[self.reached(points[at : at + step])].sum(axis=1) + self.bias
        return sums.reshape(*read.shape[:-1], len(self.bias))

    def reached(self, points: Floats) -> Ints:
        """The leaf that each row leads to in each tree."""
        nodes = np.tile(self.roots, len(points))
        walking = np.flatnonzero(nodes < self.splits)
        while len(walking):
            at = nodes[walking]
            above = points[walking // len(self.roots), self.unit[at]] >= self.threshold[at]
            nodes[walking] = at = self.children[at, above.view(np.int8)]
            walking = walking[at < self.splits]
        return nodes.reshape(len(points), len(self.roots)) - self.splits

    def within(self, low: Floats, high: Floats) -> tuple[Forest, Ints]:
        """The same function on a box of the source, without the splits that the box decides; and the splits kept."""
        seen, place = (
            np.zeros(self.splits + len(self.leaves), dtype=bool),
            np.empty(self.splits + len(self.leaves), int),
        )
        nodes, high = self.roots, np.maximum(low, high)  # Even an empty box must leave each split a side.
        while len(nodes):
            seen[nodes], place[nodes] = True, np.arange(len(nodes))
            at = nodes[(nodes < self.splits) & (place[nodes] == np.arange(len(nodes)))]  # each once
            unit, threshold, children = self.unit[at], self.threshold[at], self.children.take(at, axis=0)
            nodes = np.concatenate([children[:, 0][low[unit] < threshold], children[:, 1][~(high[unit] < threshold)]])
            nodes = nodes[~seen[nodes]]
        nodes = np.flatnonzero(seen)
        place[nodes] = np.arange(len(nodes))
        at, leaves = np.split(nodes, [np.searchsorted(nodes, self.splits)])
        below, above = low[self.unit[at]] < self.threshold[at], ~(high[self.unit[at]] < self.threshold[at])
        kept, ahead = at[below & above], place[nodes]
        ahead[: len(at)] = np.where(below & above, ahead[: len(at)], place[self.children[at, above.view(np.int8)]])
        while not np.array_equal(further := ahead[ahead], ahead):
            ahead = further
        number = (np.cumsum(ahead == np.arange(len(ahead))) - 1)[ahead]
        children, roots = number[place[self.children[kept]]], number[place[self.roots]]
        pruned = replace(self, unit=self.unit[kept], threshold=self.threshold[kept], children=children, roots=roots)
        return replace(pruned, leaves=self.leaves[leaves - self.splits]), kept

    @cached_property
    def units(self) -> Ints:
        """Those that it reads."""
        return np.flatnonzero(np.bincount(self.unit))

    @cached_property
    def places(self) -> tuple[Ints, Ints]:
        """The level and the tree of each split."""
        return places_of(self.children, self.roots)

    @cached_property
    def tests(self) -> Ints:
        """Each split's rank among the distinct (level, tree, unit, threshold). A walk meets each at most once."""
        keys = (self.threshold, self.unit, *self.places[::-1])
        order, ranks = np.lexsort(keys), np.zeros(self.splits, dtype=np.int64)
        ranks[order[1:]] = np.any([key[order[1:]] != key[order[:-1]] for key in keys], axis=0).cumsum()
        return ranks

    def extended(self, unit: Ints, threshold: Floats) -> Forest:
        """With further splits, whose children are still to be set. Its arrays of nodes are new ones."""
        children, roots = (np.where(each < self.splits, each, each + len(unit)) for each in (self.children, self.roots))
        children = np.concatenate([children, np.zeros((len(unit), 2), dtype=np.int64)])
        unit, threshold = np.concatenate([self.unit, unit]), np.concatenate([self.threshold, threshold])
        return replace(self, unit=unit, threshold=threshold, children=children, roots=roots)

    def on_categories(self, codes: Codes) -> Forest:
        """The same function, with each run of splits on a category's number as a chain on its one-hot units."""
        forest = self
        for unit, (hot, numbers) in codes.items():
            inside = np.append(forest.unit == unit, np.zeros(len(forest.leaves), dtype=bool))
            entries = np.append(forest.children[forest.unit != unit], forest.roots)
            entries = np.unique(entries[inside[entries]])
            exits = np.repeat(entries[:, None], len(hot), axis=1)
            while len((walking := np.nonzero(inside[exits]))[0]):
                at = exits[walking]
                exits[walking] = forest.children[at, (numbers[walking[1]] >= forest.threshold[at]).view(np.int8)]
            usual = np.sort(exits, axis=1)[:, len(hot) // 2]  # where most categories go, if most go one way
            owner, category = np.nonzero(exits != usual[:, None])
            first, forest = forest.splits, forest.extended(hot[category], np.full(len(owner), 0.5))
            exits, usual = (np.where(each < first, each, each + len(owner)) for each in (exits, usual))
            chain, last = first + np.arange(len(owner)), np.diff(owner, append=-1) != 0
            forest.children[chain] = np.c_[np.where(last, usual[owner], chain + 1), exits[owner, category]]
            usual[owner[::-1]] = chain[::-1]
            forest.children[entries], forest.threshold[entries] = usual[:, None], -np.inf
        everything = np.full(forest.unit.max(initial=0) + 1, np.finfo(np.float64).max)
        return forest.within(-everything, everything)[0].reading(set(self.units) - codes.keys()) if codes else self

    def reading(self, units: Iterable[int]) -> Forest:
        """The same function, with a split on each of these. A value that may be NaN stays, so proofs rule that out."""
        lost = np.array(sorted(set(units) - set(self.units)), dtype=np.int64)
        forest = self.extended(lost, np.zeros(len(lost)))
        for split in range(self.splits, forest.splits):
            forest.children[split], forest.roots[0] = forest.roots[0], split
        return forest


def places_of(children: Ints, roots: Ints, deepest: float = np.inf) -> tuple[Ints, Ints]:
    """For each split, the length of the longest way to it, and its tree. Raises ValueError unless these are trees."""
    splits = len(children)
    level, tree = np.full(splits, -1), np.full(splits + 1, -1)
    children, roots = np.minimum(children, splits), np.minimum(roots, splits)
    tree[roots] = np.arange(len(roots))
    parents = np.bincount(children.ravel(), minlength=splits + 1)
    nodes, depth = np.flatnonzero(parents[:splits] == 0), 0
    while len(nodes):
        if depth >= deepest:
            raise ValueError(f"a tree is deeper than the limit of {deepest:,} splits")
        level[nodes], below, depth = depth, children[nodes].ravel(), depth + 1
        np.maximum.at(tree, below, tree[nodes].repeat(2))
        np.subtract.at(parents, below, 1)
        nodes = np.sort(below[(parents[below] == 0) & (below < splits)])
        nodes = nodes[np.diff(nodes, prepend=-1) > 0]
    if np.any(level < 0):
        raise ValueError("its nodes form a cycle")
    owners, owned = np.append(tree[:splits].repeat(2), np.arange(len(roots))), np.append(children, roots)
    if np.any((tree[owned] != owners) & (owners >= 0) & (owned < splits)):
        raise ValueError("two of its trees share a split")
    return level, tree[:splits]


def read_directly(network: Network) -> Network:
    """The same function, in which no forest reads mere copies of one value, and without the layers left unread."""
    if Forest not in network.kinds:
        return network
    layers = [_past_copies(each, network) if isinstance(each, Forest) else each for each in network.layers]
    needed = {0, len(layers)}
    for value, layer in reversed(list(enumerate(layers, start=1))):
        if value in needed:
            needed.update(dict(layer.terms) if isinstance(layer, Affine) else [layer.source])
    number = {old: new for new, old in enumerate(sorted(needed))}

    def renumbered(layer: Layer) -> Layer:
        if isinstance(layer, Nonlinear):
            return replace(layer, source=number[layer.source])
        return replace(layer, terms=tuple((number[source], weights) for source, weights in layer.terms))

    return Network(network.inputs, tuple(renumbered(layers[value - 1]) for value in number if value))


def _past_copies(forest: Forest, network: Network) -> Forest:
    if not forest.splits:
        return replace(forest, source=0)
    layer = network.layers[forest.source - 1] if forest.source else None
    units = forest.units
    if not isinstance(layer, Affine) or layer.roundings or layer.bias[units].any():
        return forest
    terms = [(source, rows) for source, weights in layer.terms if (rows := sparse.csr_array(weights)[units]).nnz]
    if len(terms) != 1 or np.any(np.diff((rows := terms[0][1]).indptr) != 1) or np.any(rows.data != 1):
        return forest
    unit = rows.indices.astype(np.int64)[np.searchsorted(units, forest.unit)]
    return _past_copies(replace(forest, source=terms[0][0], unit=unit), network)
