"""Pruning trees to a box, and searching their cells for a low margin."""

from typing import NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from surefoot.engine.compiled import helper, kernel
from surefoot.graph.layers import Floats

Indices: TypeAlias = NDArray[np.uint32]

CUT, BELOW, ABOVE, TEST = range(4)


class Trees(NamedTuple):
    """Trees over cells. The margin in a row is its constant plus its `values` of the leaves reached.

    Axis a has the cells from starts[a] up to starts[a + 1], and cell c begins at edges[c]. Nodes are the leaves, then
    the `splits`, children first once pruned. A split goes BELOW if the cell is below its CUT. `names` numbers its TEST
    as the proof does, and `tolls` holds that test's two.
    """

    splits: Indices
    roots: Indices
    values: Floats
    constants: Floats
    starts: Indices
    edges: Floats
    axis: Indices
    names: Indices
    tolls: NDArray[np.float32]


class Domain(NamedTuple):
    """A region's discrete conditions. `category` numbers the group of each one-hot axis, and is −1 elsewhere."""

    whole: NDArray[np.bool_]
    category: NDArray[np.int64]
    gaps: Floats


@kernel
def prune(trees: Trees, low: Floats, high: Floats) -> Trees:
    """The same margins on a box, with only the splits, leaves and cells that it leaves undecided."""
    splits, leaves, axes = trees.splits, trees.values.shape[1], len(low)
    side = np.zeros(len(trees.edges), np.uint8)  # the column of the one child that a cut leaves, if it does
    for a in range(axes):
        for c in range(trees.starts[a], trees.starts[a + 1]):
            side[c] = BELOW if high[a] < trees.edges[c] else ABOVE if low[a] >= trees.edges[c] else 0
    nodes = leaves + len(splits)
    number = np.zeros(nodes, np.int32)  # 1 + a kept split's place, or −1 − a kept leaf's
    stack, kept = np.empty(len(splits) + 1, np.uint32), np.empty((len(splits), 4), np.int32)
    kept_leaves, roots = np.empty(leaves, np.uint32), np.empty(len(trees.roots), np.int32)
    constants, count, leaf_count, tree_count = trees.constants.copy(), 0, 0, 0
    for root in trees.roots:
        root = _undecided(splits, leaves, side, root)
        if root < leaves:
            for row in range(len(constants)):
                constants[row] += trees.values[row, root]
            continue
        stack[0], depth = root, 1
        while depth:
            split, ready = stack[depth - 1] - leaves, True
            for column in range(BELOW, ABOVE + 1):
                child = _undecided(splits, leaves, side, splits[split, column])
                if not number[child] and child >= leaves:
                    stack[depth], depth, ready = child, depth + 1, False
                    break
                if not number[child]:
                    kept_leaves[leaf_count], leaf_count = child, leaf_count + 1
                    number[child] = -leaf_count
                kept[count, column] = number[child]
            if ready:
                kept[count, CUT], kept[count, TEST] = splits[split, CUT], splits[split, TEST]
                count, depth = count + 1, depth - 1
                number[split + leaves] = count
        roots[tree_count], tree_count = count - 1, tree_count + 1

    cell, test = np.zeros(len(side), np.uint32), np.zeros(len(trees.names), np.uint32)
    for i in range(count):
        cell[kept[i, CUT]] = 1
    starts, cells = np.empty(axes + 1, np.uint32), 0
    edges, axis = np.empty(count + axes), np.empty(count + axes, np.uint32)
    for a in range(axes):
        starts[a] = cells
        for c in range(trees.starts[a], trees.starts[a + 1]):
            if cell[c] or c == trees.starts[a]:
                cell[c], edges[cells], axis[cells], cells = cells, trees.edges[c], a, cells + 1
    starts[axes] = cells
    result, names, tolls = np.empty((count, 4), np.uint32), np.empty(count, np.uint32), np.empty(2 * count, np.float32)
    tests = 0
    for i in range(count):
        old = kept[i, TEST]
        if not test[old]:
            names[tests], test[old] = trees.names[old], tests + 1
            tolls[2 * tests], tolls[2 * tests + 1], tests = trees.tolls[2 * old], trees.tolls[2 * old + 1], tests + 1
        result[i, CUT], result[i, TEST] = cell[kept[i, CUT]], test[old] - 1
        for column in range(BELOW, ABOVE + 1):
            result[i, column] = leaf_count + kept[i, column] - 1 if kept[i, column] > 0 else -1 - kept[i, column]
    values, new_roots = np.empty((len(constants), leaf_count)), np.empty(tree_count, np.uint32)
    for row in range(len(constants)):
        for i in range(leaf_count):
            values[row, i] = trees.values[row, kept_leaves[i]]
    for i in range(tree_count):
        new_roots[i] = leaf_count + roots[i]
    return Trees(
        result, new_roots, values, constants, starts, edges[:cells], axis[:cells], names[:tests], tolls[: 2 * tests]
    )


@helper
def _undecided(splits: Indices, leaves: int, side: NDArray[np.uint8], node: int) -> np.uint32:
    at, first = np.uint64(node), np.uint64(leaves)
    while at >= first:
        column = side[splits[at - first, CUT]]
        if not column:
            break
        at = np.uint64(splits[at - first, column])
    return np.uint32(at)


@kernel
def inside(trees: Trees, domain: Domain, low: Floats, high: Floats, usual: Floats) -> Floats:
    """A number of the region in each cell of the box: the `usual` one, or one well inside; or NaN, if there is none."""
    numbers = np.empty(len(trees.edges))
    for c in range(len(numbers)):
        a = trees.axis[c]
        start, end = max(low[a], trees.edges[c]), high[a]
        if c + 1 < trees.starts[a + 1]:
            end = np.nextafter(trees.edges[c + 1], -np.inf)
        middle = usual[a] if start <= usual[a] <= end else min(start / 2 + end / 2, end)
        if domain.whole[a]:
            start, end, middle = np.ceil(start), np.floor(end), np.floor(middle)
        middle = max(middle, start)
        for gap in range(len(domain.gaps)):
            if domain.gaps[gap, 0] == a and domain.gaps[gap, 1] < middle < domain.gaps[gap, 2]:
                middle = domain.gaps[gap, 1] if domain.gaps[gap, 1] >= start else domain.gaps[gap, 2]
        numbers[c] = middle if middle <= end else np.nan
    return numbers


@kernel
def cells_near(trees: Trees, domain: Domain, high: Floats, numbers: Floats, point: Floats) -> Indices:
    """The cells of the region that hold the point, or come close."""
    cells, rises = trees.starts[:-1].copy(), np.zeros(len(numbers))
    for c in range(len(rises)):
        rises[c] = 1.0 if trees.edges[c] <= point[trees.axis[c]] else -1.0
        if c == trees.starts[trees.axis[c]]:
            rises[c] = 0.0
    highest_cells(trees, domain, high, numbers, rises, cells, np.empty(len(cells)))
    return cells


@helper
def margin_at(trees: Trees, cells: Indices, sums: Floats) -> float:
    """The largest of the rows' margins, which are left in `sums`."""
    splits, leaves = trees.splits, np.uint64(trees.values.shape[1])
    for row in range(len(sums)):
        sums[row] = trees.constants[row]
    for root in trees.roots:
        at = np.uint64(root)
        while at >= leaves:
            cut = splits[at - leaves, CUT]
            at = np.uint64(splits[at - leaves, np.uint64(BELOW + (cells[trees.axis[cut]] >= cut))])
        for row in range(len(sums)):
            sums[row] += trees.values[row, at]
    most = -np.inf
    for row in range(len(sums)):
        most = max(most, sums[row])
    return most


@kernel
def descend(trees: Trees, domain: Domain, low: Floats, high: Floats, numbers: Floats, cells: Indices) -> float:
    """Move one axis or category of `cells` at a time to its best, while that lowers the margin. Gives the margin."""
    splits, leaves, rows, axes = trees.splits, trees.values.shape[1], len(trees.constants), len(cells)
    sums, rises = np.empty(rows), np.zeros((rows, len(trees.edges) + 1))
    stack = np.empty((len(trees.edges) + 1, 3), np.uint32)
    reads, tree = np.zeros(len(trees.roots), np.uint64), 0  # each tree's axes, modulo 64
    for i in range(len(splits)):
        tree += i + leaves > trees.roots[tree]
        reads[tree] |= np.uint64(1) << np.uint64(trees.axis[splits[i, CUT]] % 64)
    best, a, idle = margin_at(trees, cells, sums), -1, 0
    while idle < axes:
        a, idle = (a + 1) % axes, idle + 1
        first, end, was = trees.starts[a], trees.starts[a + 1], cells[a]
        if domain.category[a] >= 0:
            if low[a] < high[a]:
                idle = 0 if _switched(trees, domain, cells, a, best, sums) else idle
                best = margin_at(trees, cells, sums)
            continue
        if end - first < 2:
            continue
        for row in range(rows):
            for c in range(first, end + 1):
                rises[row, c] = 0.0
        for tree in range(len(reads)):
            if not reads[tree] >> np.uint64(a % 64) & np.uint64(1):
                continue
            stack[0, 0], stack[0, 1], stack[0, 2], depth = trees.roots[tree], first, end, 1
            while depth:
                depth -= 1
                at, begin, until = stack[depth, 0], stack[depth, 1], stack[depth, 2]
                while at >= leaves:
                    split = np.uint64(at - leaves)
                    cut = splits[split, CUT]
                    if begin < cut < until:
                        stack[depth, 0], stack[depth, 1], stack[depth, 2] = splits[split, ABOVE], cut, until
                        depth, until = depth + 1, cut
                    cell = begin if trees.axis[cut] == a else cells[trees.axis[cut]]
                    at = splits[split, np.uint64(BELOW + (cell >= cut))]
                for row in range(rows):
                    rises[row, begin] += trees.values[row, at]
                    rises[row, until] -= trees.values[row, at]
        for row in range(rows):
            for c in range(first + 1, end):
                rises[row, c] += rises[row, c - 1]
        for c in range(first, end):
            value = -np.inf
            for row in range(rows):
                value = max(value, sums[row] + rises[row, c] - rises[row, was])
            if value < best - 1e-12 * (1 + abs(best)) and not np.isnan(numbers[c]):
                best, cells[a], idle = value, c, 1
        for row in range(rows):
            sums[row] += rises[row, cells[a]] - rises[row, was]
    return margin_at(trees, cells, sums)


@helper
def _switched(trees: Trees, domain: Domain, cells: Indices, hot: int, best: float, sums: Floats) -> bool:
    """Make `hot` its category's value, if that beats the `best` margin. A one-hot axis is 1 in its last cell."""
    before, was = hot, cells[hot]
    for a in range(len(cells)):
        if domain.category[a] == domain.category[hot] and cells[a] > trees.starts[a]:
            before, cells[a] = a, trees.starts[a]
    cells[hot] = trees.starts[hot + 1] - 1
    if margin_at(trees, cells, sums) < best - 1e-12 * (1 + abs(best)):
        return True
    cells[before] = trees.starts[before + 1] - 1
    cells[hot] = was
    return False


@helper
def highest_cells(
    trees: Trees, domain: Domain, high: Floats, numbers: Floats, rises: Floats, cells: Indices, gains: Floats
) -> float:
    """The most that the `rises` at the cuts add up to in the region, with its `cells`. Clears the rises."""
    total, categories = 0.0, 0
    for a in range(len(cells)):
        height, most = 0.0, -np.inf
        for c in range(trees.starts[a], trees.starts[a + 1]):
            height, rises[c] = height + rises[c], 0.0
            if height > most and not np.isnan(numbers[c]):
                most, cells[a] = height, c
        if domain.category[a] < 0:
            total += most
        else:
            gains[a], cells[a], categories = height, trees.starts[a], max(categories, domain.category[a] + 1)
    for category in range(categories):
        hot = -1
        for a in range(len(cells)):
            if domain.category[a] == category and high[a] >= 1 and (hot < 0 or gains[a] > gains[hot]):
                hot = a
        total, cells[hot] = total + gains[hot], trees.starts[hot + 1] - 1
    return total
