"""Cuts for a tree ensemble: a bound on its margin that is a sum of terms, one for each piece.

A feature's thresholds part it into cells, and each category is a cell. A piece picks one cell that the noise reaches
from all its values. A leaf has a *condition* for each feature that its path tests: the cells that lead there. Give each
condition a toll of 0 or more. A plan's leaf meets all its conditions, so for each tree

    value ≤ max over leaves (value − its tolls) + Σ over features of the highest toll of a condition that is met.

A leaf counts only if every one of its conditions is met by some piece that is left.
"""

from collections.abc import Callable
from itertools import groupby
from operator import itemgetter
from typing import Any

import numpy as np
from scipy import sparse

from surefoot.claims.claim import FalseClaim
from surefoot.claims.moves import Moves
from surefoot.graph.forest import Forest
from surefoot.graph.layers import Affine, Floats, Network
from surefoot.graph.query import Polyhedron
from surefoot.proof.bounds import Bounds, terms_of
from surefoot.proof.checker import ProofMalformed, ProofRejected
from surefoot.proof.moves.arrays import unpacked

MAX_TABLE = 2**25
"""Leaves within reach, once shared nodes are written out, times cells."""


class ForestCuts:
    """limit − row · output, for each row of `side`, is at most its constant plus one of the `values` of each tree.

    Leaves are in the order of their `tree`, and the `conditions` in that of their `leaf`, then feature. A piece may
    pick the cells from window[0] to window[1].
    """

    def __init__(self, network: Network, side: Polyhedron, moves: Moves) -> None:
        self.moves, own = moves, slice(moves.first[len(moves.features)])
        (low, high), feeds = (end[:, own] for end in moves.noise(moves.ends)), moves.feeds[own]
        self.box = moves.hull
        bounds = Bounds(network, self.box, True, np.inf)
        forests, self.constants, self.size = _linear_in_forests(bounds, side)
        tests = {
            test for forest, _ in forests for test in zip(forest.unit.tolist(), forest.threshold.tolist(), strict=True)
        }
        thresholds = {unit: [at for _, at in own] for unit, own in groupby(sorted(tests), itemgetter(0))}
        cells, self.window = list[tuple[int, int, float]](), np.zeros((2, len(feeds)), dtype=np.int64)
        for variable, feature in enumerate(moves.features):
            at = slice(*moves.first[variable : variable + 2])
            if feature.is_number:
                floors = [-np.inf, *thresholds.get(feeds[at.start], ())]
                self.window[:, at] = len(cells) - 1 + np.searchsorted(floors, [low[1, at], high[0, at]], "right")
                cells += [(variable, feeds[at.start], floor) for floor in floors]
            else:
                self.window[:, at] = len(cells) + np.arange(at.stop - at.start)
                cells += [(variable, dimension, 1.0) for dimension in feeds[at]]
        if np.any(self.window[0] > self.window[1]):
            raise ProofRejected("a piece is too long for one cell to lie within the noise of all its values")
        self.owner, self.dimension, self.floor = np.array(cells).T
        self.owner, self.dimension = self.owner.astype(np.int64), self.dimension.astype(np.int64)
        self._write_out(forests, network.inputs)
        self.footprint = 2 * (len(self.roots) * len(cells) + self.conditions.nnz + len(self.tree))

    def _write_out(self, forests: list[tuple[Forest, Floats]], inputs: int) -> None:
        """Follow every path, lower side first, with the cells that lead there."""
        owners, found, trees = np.full(inputs, -1), list[tuple[np.ndarray, Floats, np.ndarray]](), 0
        owners[self.dimension] = self.owner
        for forest, held in forests:
            nodes, tree = forest.roots, trees + np.arange(len(forest.roots))
            leading, trees = np.ones((len(nodes), len(self.owner)), dtype=bool), trees + len(nodes)
            while len(nodes):
                if (sum(len(one[0]) for one in found) + len(nodes)) * len(self.owner) > MAX_TABLE:
                    raise FalseClaim("the trees have too many paths within reach")
                ended = nodes >= forest.splits
                found.append((tree[ended], forest.leaves[nodes[ended] - forest.splits] @ held.T, leading[ended]))
                nodes, tree, leading = nodes[~ended], tree[~ended], leading[~ended]
                unit = forest.unit[nodes, None]
                below = np.where(self.dimension == unit, self.floor, 0.0) < forest.threshold[nodes, None]
                untested = self.owner != owners[unit]
                leading = np.concatenate([leading & (below | untested), leading & (~below | untested)])
                nodes, tree = forest.children[nodes].T.ravel(), np.tile(tree, 2)
        tree, values, leading = map(np.concatenate, zip(*found, strict=True))
        order = np.argsort(tree, kind="stable")
        self.tree, self.values, leading = tree[order], values[order].T.copy(), leading[order]
        self.roots = np.searchsorted(self.tree, np.arange(trees))
        tested = ~np.logical_and.reduceat(leading, np.flatnonzero(np.diff(self.owner, prepend=-1)), axis=1)
        self.leaf, self.variable = np.nonzero(tested)
        leaf, cell = np.nonzero(leading & tested[:, self.owner])
        condition = (np.cumsum(tested) - 1).reshape(tested.shape)[leaf, self.owner[cell]]
        rising = np.ones(len(cell), np.float32), cell, np.searchsorted(condition, np.arange(len(self.leaf) + 1))
        self.conditions = sparse.csr_array(rising, (len(self.leaf), len(self.owner)))

    def reached(self, ends: Floats) -> tuple[Floats, Floats]:
        """The inputs that share their cell with one that the noise reaches from every value of each piece."""
        box, dimension = self.box, self.dimension[self.window[0]]
        tops = np.append(np.where(np.diff(self.dimension) == 0, np.nextafter(self.floor[1:], -np.inf), np.inf), np.inf)
        return np.maximum(self.floor[self.window[0]], box.lower[dimension]), np.minimum(
            tops[self.window[1]], box.upper[dimension]
        )

    def cut(self, ends: Floats, prices: Callable[[], Floats], hints: list[Any]) -> Floats:
        """The hints are each part's row and picks, counted within the windows; and the tolls, by part and condition."""
        if len(hints) != 4:
            raise ProofMalformed("an ensemble's cut needs rows, picks, conditions and tolls")
        count, pieces, cells, leaves = len(ends), self.window.shape[1], len(self.owner), len(self.tree)
        rows = unpacked(hints[0], "<u2", count, most=len(self.constants) - 1)
        picks = np.minimum(self.window[0] + unpacked(hints[1], "<u2", count, pieces), self.window[1])
        tolled = unpacked(hints[2], "<u4", -1, most=count * len(self.leaf) - 1)
        tolls = unpacked(hints[3], "<f4", len(tolled), least=0)
        if np.any(np.diff(tolled) <= 0):
            raise ProofMalformed("tolls must come in rising order")
        part, condition = np.divmod(tolled, max(len(self.leaf), 1))
        values = self.values[rows] - np.bincount(part * leaves + self.leaf[condition], tolls, count * leaves).reshape(
            count, -1
        )
        picked, left = np.zeros((cells, count), np.float32), np.nonzero(ends[:, 0, :pieces] <= ends[:, 1, :pieces])
        picked[picks[left], left[0]] = 1.0
        unmet, where = np.nonzero(self.conditions @ picked == 0)
        values[where, self.leaf[unmet]] = -np.inf
        ends_at, refunds = self.conditions.indptr[condition + 1], np.zeros((count, len(self.roots), cells))
        lengths = ends_at - self.conditions.indptr[condition]
        met = self.conditions.indices[np.arange(lengths.sum()) + (ends_at - lengths.cumsum()).repeat(lengths)]
        places = (part * len(self.roots) + self.tree[self.leaf[condition]]) * cells
        np.maximum.at(refunds.reshape(-1), places.repeat(lengths) + met, tolls.repeat(lengths))
        intercepts, slopes = np.zeros((2, count, ends.shape[2]))
        intercepts[:, :pieces] = np.take_along_axis(refunds.sum(axis=1), picks, axis=1)
        size = self.size[rows] + np.bincount(part, tolls, count)
        constant = self.constants[rows] + np.maximum.reduceat(values, self.roots, axis=1).sum(axis=1)
        return self.moves.row(intercepts, slopes, constant + size * (len(self.roots) + cells + 16) * 2.0**-49)


def _linear_in_forests(bounds: Bounds, side: Polyhedron) -> tuple[list[tuple[Forest, Floats]], Floats, Floats]:
    """Each forest, cut down to the box, with its coefficients; and each row's constant, covers included, and size.

    What cancels over the reals can still round a lead away. So all that is `read` counts, whatever its coefficient.
    """
    layers = bounds.network.layers
    for value in range(1, len(layers) + 1):
        bounds.intervals(value)
    held, constants, size, forests = {len(layers): -side.rows}, side.limits, np.abs(side.limits), []
    read = {len(layers): side.rows.any(axis=0)}
    for value, layer in reversed(list(enumerate(layers, start=1))):
        assert isinstance(layer, Affine | Forest)
        if not np.any(read.get(value, False)):
            continue
        own = held[value]
        constants = constants + own @ layer.bias + np.abs(own) @ bounds.noise[value]
        size = size + np.abs(own) @ (bounds.size[value] + bounds.noise[value])
        if isinstance(layer, Forest):
            forests.append((bounds.walks[value].forest, own))
        for source, weights, absolute in terms_of(layer) if isinstance(layer, Affine) else ():
            held[source] = held.get(source, 0.0) + own @ weights
            read[source] = read.get(source, False) | (read[value] @ absolute > 0)
    if not forests or np.any(read.get(0, False)) or any(forest.source and forest.splits for forest, _ in forests):
        raise FalseClaim("bounds on plans are proved only for trees that read the features as they are")
    return forests, constants + size * (bounds.roundings + 8) * 2.0**-50, size
