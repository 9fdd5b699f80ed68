"""Raises the bound of proof/forest.py, by coordinate ascent on the tolls (min-sum diffusion, as in Werner 2007).

As a function of one toll t, the bound is min(a + t, 0) + min(b − t, 0) plus a constant: a is what that side costs its
tree, and b what it costs its axis. Any t between −a and b is best. One well inside leaves both a share of the
preference, which they pass on to their other tests, and so the trees come to agree.
"""

import numpy as np

from surefoot.engine.compiled import TINY, helper, kernel
from surefoot.engine.trees.kernels import ABOVE, BELOW, CUT, TEST, Domain, Indices, Trees, highest_cells, margin_at
from surefoot.graph.layers import Floats

SHARE = 0.2
"""The part of a preference that goes to the tree. An axis has hundreds of tests to serve, and a tree only a few."""

MOST_SWEEPS = 150

DOUBT = 0.01
"""An axis is torn at a cut if its two sides differ by about this share of what the bound lacks."""

FAR = 1e150
"""Stands for the cost of what is impossible."""


@kernel
def _cones(trees: Trees) -> tuple[Indices, Indices, Indices, Indices]:
    """The tests by rising cut, with the cuts. Between two `ends`, the splits whose cost each bears on, in order."""
    splits, leaves, tests = trees.splits, trees.values.shape[1], len(trees.names)
    parent, sibling = np.full(len(splits), -1, np.int32), np.empty(2 * len(splits), np.int32)
    member, following = np.full(tests, -1, np.int32), np.empty(len(splits), np.int32)
    for i in range(len(splits) - 1, -1, -1):
        following[i], member[splits[i, TEST]] = member[splits[i, TEST]], i
        for column in range(BELOW, ABOVE + 1):
            child = splits[i, column] - leaves
            if child >= 0:
                sibling[2 * i + column - BELOW], parent[child] = parent[child], 2 * i + column - BELOW
    place, order, cuts = (
        np.zeros(len(trees.edges) + 1, np.uint32),
        np.empty(tests, np.uint32),
        np.empty(tests, np.uint32),
    )
    for test in range(tests):
        place[splits[member[test], CUT] + 1] += 1
    for c in range(len(trees.edges)):
        place[c + 1] += place[c]
    for test in range(tests):
        cut = splits[member[test], CUT]
        order[place[cut]], cuts[place[cut]] = test, cut
        place[cut] += 1
    ends, cones, seen = np.zeros(tests + 1, np.uint32), np.empty(8 * len(splits), np.uint32), np.full(len(splits), -1)
    size = 0
    for k in range(tests):
        if size + len(splits) > len(cones):
            cones = np.concatenate((cones, cones))
        first, i = size, member[order[k]]
        while i >= 0:
            cones[size], seen[i], size, i = i, k, size + 1, following[i]
        at = first
        while at < size:
            link, at = parent[cones[at]], at + 1
            while link >= 0:
                if seen[link >> 1] != k:
                    cones[size], seen[link >> 1], size = link >> 1, k, size + 1
                link = sibling[link]
        for at in range(first + 1, size):
            node, to = cones[at], at
            while to > first and cones[to - 1] > node:
                cones[to], to = cones[to - 1], to - 1
            cones[to] = node
        ends[k + 1] = size
    return order, cuts, ends, cones


@kernel
def ascend(
    trees: Trees, domain: Domain, high: Floats, numbers: Floats, row: int, need: float, best: Indices, patience: int
) -> tuple[float, int]:
    """Raise one row's bound towards `need`, in the tolls of `trees`. Gives it, and the best cut to branch on.

    It gives up when `patience` times its last two sweeps' gain would not suffice. `best` holds cells of the region,
    and is left with the lowest that were seen.
    """
    splits, leaves, axes, count = trees.splits, trees.values.shape[1], len(best), len(trees.edges)
    tolls, sums, cells, gains = trees.tolls, np.empty(len(trees.constants)), best.copy(), np.empty(axes)
    costs, rises = np.full((leaves + len(splits), 3), FAR), np.zeros(count)  # by neither side of a test, below, above
    for i in range(leaves):
        costs[i, 0] = trees.values[row, i]
    for i in range(len(splits)):
        below, above = tolls[2 * splits[i, TEST]], tolls[2 * splits[i, TEST] + 1]
        costs[leaves + i, 0] = min(costs[splits[i, BELOW], 0] + below, costs[splits[i, ABOVE], 0] + above)
    order, cuts, ends, cones = _cones(trees)
    heights, beyond, doubts = np.empty(count), np.empty(count + 1), np.zeros(count)
    margin, sweeps, before, earlier = margin_at(trees, best, sums), 0, -np.inf, -np.inf
    while True:
        paid, bound = 0.0, trees.constants[row]
        for k in range(len(order)):
            below, above = np.float64(tolls[2 * order[k]]), np.float64(tolls[2 * order[k] + 1])
            rises[cuts[k]] += above - below
            paid, bound = paid + below + above, bound - below
        for c in range(count):
            heights[c] = 0.0 if c == trees.starts[trees.axis[c]] else heights[c - 1] - rises[c]
        bound -= highest_cells(trees, domain, high, numbers, rises, cells, gains)
        for root in trees.roots:
            bound += costs[root, 0]
        bound -= paid * (2 * axes + 6) * (len(tolls) + axes + len(trees.roots) + 10_000) * 2.0**-50
        if bound > need:
            return bound, -1
        found = margin_at(trees, cells, sums) if sweeps else np.inf
        if found < margin:
            margin = found
            for a in range(axes):
                best[a] = cells[a]
        if margin <= need or sweeps >= MOST_SWEEPS or (bound - earlier) * patience < need - bound or not len(order):
            break
        k, sweeps, before, earlier = 0, sweeps + 1, bound, before
        for a in range(axes):
            first, end = trees.starts[a], trees.starts[a + 1]
            if end - first < 2:
                continue
            if domain.category[a] >= 0:
                heights[first] = FAR
                for other in range(axes):
                    if domain.category[other] == domain.category[a] and other != a and high[other] >= 1:
                        heights[first] = min(heights[first], -gains[other])
            beyond[end] = FAR
            for c in range(end - 1, first, -1):
                beyond[c] = beyond[c + 1] if np.isnan(numbers[c]) else min(beyond[c + 1], heights[c])
            lower, shift = FAR, 0.0
            for c in range(first + 1, end):
                if not np.isnan(numbers[c - 1]):
                    lower = min(lower, heights[c - 1] + shift)
                while k < len(order) and cuts[k] == c:
                    preference = lower - (beyond[c] + shift)
                    shift += _retoll(trees, order[k], cones, ends[k], ends[k + 1], costs, preference)
                    k += 1
                doubts[c] = abs(lower - (beyond[c] + shift))
            gains[a] -= shift

    return bound, _torn(trees, doubts, DOUBT * (need - bound))


@kernel
def _torn(trees: Trees, doubts: Floats, tie: float) -> int:
    """The cut across which the most tolls conflict, among those whose sides the axis likes equally; −1 for none."""
    paid = np.zeros((len(doubts), 2))
    for i in range(len(trees.splits)):
        for side in range(2):
            paid[trees.splits[i, CUT], side] += trees.tolls[2 * trees.splits[i, TEST] + side]
    torn, most = -1, -1.0
    for a in range(len(trees.starts) - 1):
        below, above = 0.0, 0.0
        for c in range(trees.starts[a] + 1, trees.starts[a + 1]):
            above += paid[c, 1]
        for c in range(trees.starts[a] + 1, trees.starts[a + 1]):
            below += paid[c, 0]
            score = (max(min(below, above), 0.0) + TINY) / (doubts[c] + tie + TINY)
            above -= paid[c, 1]
            if torn < 0 or score > most:
                torn, most = c, score
    return torn


@helper
def _retoll(trees: Trees, test: int, cones: Indices, first: int, end: int, costs: Floats, preference: float) -> float:
    """Renew a test's two tolls, and its tree's costs. The axis finds below dearer than above by `preference`.

    Gives the amount by which that falls.
    """
    splits, tolls, leaves = trees.splits, trees.tolls, np.uint64(trees.values.shape[1])
    neither = below = above = 0.0
    for at in range(first, end):
        i = cones[np.uint64(at)]
        left, right, side = splits[i, BELOW], splits[i, ABOVE], np.uint64(2 * splits[i, TEST])
        if splits[i, TEST] == test:
            neither, below, above = FAR, costs[left, 0], costs[right, 0]
        else:
            one, other = tolls[side], tolls[side + np.uint64(1)]
            neither = min(costs[left, 0] + one, costs[right, 0] + other)
            below = min(costs[left, 1] + one, costs[right, 1] + other)
            above = min(costs[left, 2] + one, costs[right, 2] + other)
        costs[leaves + i, 0], costs[leaves + i, 1], costs[leaves + i, 2] = neither, below, above
    side = np.uint64(2 * test)
    was, one, other = np.float64(tolls[side]) - tolls[side + np.uint64(1)], 0.0, np.float64(tolls[side + np.uint64(1)])
    free = preference + was
    if abs(free) < FAR / 2:
        one = _toll((1 - SHARE) * (min(neither, above + other) - below) + SHARE * (free + other))
        other = _toll((1 - SHARE) * (min(neither, below + one) - above) + SHARE * (one - free))
    else:  # The region has no point on one side, so any toll there is free.
        one, other = (
            _toll((min(neither, above) - below) * (free > 0)),
            _toll((min(neither, below) - above) * (free < 0)),
        )
    tolls[side], tolls[side + np.uint64(1)] = one, other
    for at in range(first, end):
        node = leaves + cones[np.uint64(at)]
        costs[node, 0] = min(costs[node, 0], costs[node, 1] + one, costs[node, 2] + other)
        costs[node, 1], costs[node, 2] = FAR, FAR
    return one - other - was


@helper
def _toll(amount: float) -> float:
    """As a proof will hold it."""
    return np.float64(np.float32(max(amount, 0.0)))
