"""Trees over cells, and the same trees once only some of the cells can be reached.

An axis is one input of one margin. Its thresholds cut it into cells, and the cells of all axes are numbered in a row.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from surefoot.engine.compiled import Ints, kernel
from surefoot.graph.layers import Floats

AXIS, CUT, BELOW, ABOVE, FROM, UNTIL = range(6)
"""Columns of a split. Cells before CUT go to the node BELOW. Only FROM ≤ cell < UNTIL get as far as the split."""

NOWHERE = 2**40


class Trees(NamedTuple):
    """Margin k is constant[k] plus a leaf's value from each tree that `adds_to` it. Node n < 0 is the leaf ~n.

    Axis a has the cells from cells[a] up to cells[a + 1]. After `prune`, no node is shared, each split knows its FROM
    and UNTIL, and tree t has the leaves from first_leaf[t] up to first_leaf[t + 1].
    """

    cells: Ints
    splits: NDArray[np.int32]
    roots: Ints
    adds_to: Ints
    first_leaf: Ints
    values: Floats
    constant: Floats


@kernel
def prune(trees: Trees, rank: Ints, room: int) -> tuple[Trees, Ints, bool]:
    """The trees on the cells that are kept, where rank[c] counts those before c; and whether `room` leaves sufficed.

    With them come the turns of a walk through all leaves in order: (axis, tree, leaf, from, until) says that from this
    leaf on, these cells of the axis lead to the leaves. A tree that has become constant is dropped.
    """
    axes = len(trees.cells) - 1
    cells = np.empty(axes + 1, np.int64)
    for a in range(axes + 1):
        cells[a] = rank[trees.cells[a]]
    low, high, constant = cells[:-1].copy(), cells[1:].copy(), trees.constant.copy()
    splits, values, turns = np.empty((room, 6), np.int32), np.empty(room), np.empty((3 * room, 5), np.int64)
    roots, adds_to = np.empty(len(trees.roots), np.int64), np.empty(len(trees.roots), np.int64)
    first_leaf, stack = np.zeros(len(trees.roots) + 1, np.int64), np.empty((2 * cells[-1] + 3, 6), np.int64)
    kept = made = leaves = turned = 0
    fits = True
    for t in range(len(trees.roots)):
        made_before, turned_before, varies, waiting = made, turned, False, 0
        node, parent, side = trees.roots[t], -1, 0
        while fits:
            if node != NOWHERE:
                a = cut = 0
                while node >= 0:
                    a, cut = trees.splits[node, AXIS], rank[trees.splits[node, CUT]]
                    if low[a] < cut < high[a]:
                        break
                    node = trees.splits[node, ABOVE if cut <= low[a] else BELOW]
                new = made if node >= 0 else ~leaves
                if parent < 0:
                    roots[kept] = new
                else:
                    splits[parent, side] = new
                if max(made, leaves) >= room:
                    fits = False
                elif node < 0:
                    values[leaves] = trees.values[~node]
                    varies |= values[leaves] != values[first_leaf[kept]]
                    leaves += 1
                else:
                    splits[made, AXIS], splits[made, CUT] = a, cut
                    splits[made, FROM], splits[made, UNTIL] = low[a], high[a]
                    for column, start, end in ((-1, low[a], high[a]), (ABOVE, cut, high[a]), (BELOW, low[a], cut)):
                        stack[waiting, 0] = NOWHERE if column < 0 else trees.splits[node, column]
                        stack[waiting, 1], stack[waiting, 2], stack[waiting, 3] = made, column, a
                        stack[waiting, 4], stack[waiting, 5] = start, end
                        waiting += 1
                    made += 1
            if not waiting:
                break
            waiting -= 1
            node, parent, side, a = stack[waiting, 0], stack[waiting, 1], stack[waiting, 2], stack[waiting, 3]
            low[a], high[a] = stack[waiting, 4], stack[waiting, 5]
            turns[turned, 0], turns[turned, 1], turns[turned, 2] = a, kept, leaves
            turns[turned, 3], turns[turned, 4] = low[a], high[a]
            turned += 1
        if varies and fits:
            adds_to[kept], first_leaf[kept + 1] = trees.adds_to[t], leaves
            kept += 1
        elif fits:
            made, turned, leaves = made_before, turned_before, first_leaf[kept]
            constant[trees.adds_to[t]] += values[leaves]
    pruned = Trees(
        cells, splits[:made], roots[:kept], adds_to[:kept], first_leaf[: kept + 1], values[:leaves], constant
    )
    return pruned, turns[:turned], fits


@kernel
def grouped(keys: Ints, count: int) -> tuple[Ints, Ints]:
    """(first, order): the places that hold the key k are order[first[k] : first[k + 1]], in rising order."""
    first, order = np.zeros(count + 2, np.int64), np.empty(len(keys), np.int64)
    for key in keys:
        first[key + 2] += 1
    for key in range(count):
        first[key + 2] += first[key + 1]
    for place in range(len(keys)):
        order[first[keys[place] + 1]] = place
        first[keys[place] + 1] += 1
    return first[:-1], order
