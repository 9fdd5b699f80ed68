"""The node loop of branch and bound: depth first, compiled, and without allocation.

It runs until it needs Python, and can be resumed. Each step that a proof must repeat is written to a log.
"""

from typing import NamedTuple

import numpy as np

from surefoot.engine.compiled import helper, inner
from surefoot.engine.cut import ascend, clip, hand_back, value_of
from surefoot.engine.domain import snap_box, snap_point
from surefoot.engine.problem import (
    ABOVE,
    BELOW,
    BEST_HELD,
    BEST_POINT,
    BEST_SLOPE,
    CHOSEN,
    CUT,
    HELD,
    HIGH,
    INFLUENCE,
    LOW,
    MEAN,
    MULTIPLIER,
    POINT,
    VALUE,
    Problem,
)
from surefoot.engine.table import Ints
from surefoot.engine.tighten import Batch, tighten
from surefoot.network.layers import Floats

DONE, PAUSED, SUSPECT, STALLED = range(4)
"""Why the loop returned: no node is left; out of nodes or room; `POINT` may be unsafe; the top node needs an LP."""

CLOSE, SPLIT, CUT_STEP, TIGHTEN_STEP = 0.0, 1.0, 2.0, 3.0
"""The kind of a log entry stands in its first place, and the column and value of a split in the next two."""

DEPTH, LOGGED, NODES = range(3)
LOWEST, LATEST = range(2)

ASCENT_STEPS, NO_STEPS = np.int64(6), np.int64(0)
ROUNDS = 12
WORTHWHILE = 0.9
"""Tightening goes on while it brings the bound to this share of what it was."""
FEW_RELUS = 3
ENTRIES_PER_NODE = 2 * ROUNDS + 4


class Walk(NamedTuple):
    """The state of one depth-first walk. `margins` holds the lowest seen, at `BEST_POINT`, and that at `POINT`.

    A log entry has a header row and three rows of hints. An empty log turns logging off.
    """

    stack: Floats
    scratch: Floats
    log: Floats
    counts: Ints
    margins: Floats
    batch: Batch


@inner
def advance(problem: Problem, walk: Walk, nodes: int, solved: bool) -> int:
    """Work on at most this many nodes. `solved` says that the top node's LP has left its duals there, and `POINT`."""
    if solved and _settle_leaf(problem, walk):
        return SUSPECT
    for _ in range(nodes):
        depth = walk.counts[DEPTH]
        if depth == 0:
            return DONE
        if depth == len(walk.stack) or 0 < len(walk.log) < walk.counts[LOGGED] + ENTRIES_PER_NODE:
            return PAUSED
        node = walk.stack[depth - 1]
        walk.counts[NODES] += 1
        if _bound(problem, walk, node):
            _close(walk)
            continue
        suspect = _probe(problem, walk, node)
        column = _choose(problem, node, walk.scratch)
        if column < 0:
            return STALLED
        _split(problem, walk, column, 0.0 if column >= problem.n else _middle(problem, node, column))
        if suspect:
            return SUSPECT
    return PAUSED if walk.counts[DEPTH] else DONE


@helper
def _settle_leaf(problem: Problem, walk: Walk) -> bool:
    """Close the top node by its LP's duals, or split an input where the LP's point breaks a discrete condition.

    Failing both, the node is dropped, and the result is True: that point is unsafe, or too close to tell.
    """
    n, node = problem.n, walk.stack[walk.counts[DEPTH] - 1]
    point, relaxed = walk.scratch[POINT], walk.scratch[VALUE]
    if _cut(problem, walk, node, NO_STEPS) > 0:
        _close(walk)
        return False
    for column in range(n):
        relaxed[column] = point[column] = min(max(point[column], node[LOW, column]), node[HIGH, column])
    snap_point(problem.domain, node[LOW, :n], node[HIGH, :n], point)
    for column in range(n):
        if abs(point[column] - relaxed[column]) > 1e-9 and node[LOW, column] < relaxed[column] < node[HIGH, column]:
            for place in range(n, n + problem.m + problem.r):
                node[MULTIPLIER, place] = (place >= n + problem.m) / problem.r
            _split(problem, walk, column, relaxed[column])
            return False
    walk.margins[LATEST] = _margins(problem, walk.scratch)[0]
    _close(walk)
    return True


@helper
def _bound(problem: Problem, walk: Walk, node: Floats) -> bool:
    """Alternate cuts and tightening while that pays. True if the node is shown to be safe.

    After tightening, ascent pays only where it has the weights of several rows to balance.
    """
    if not snap_box(problem.domain, node[LOW, : problem.n], node[HIGH, : problem.n]):
        return True
    bound = _cut(problem, walk, node, ASCENT_STEPS)
    for _ in range(ROUNDS):
        if not bound <= 0:
            break
        alive = tighten(problem, node, walk.scratch, walk.batch)
        _note(walk, TIGHTEN_STEP, walk.scratch[CHOSEN], walk.scratch[BELOW], walk.scratch[ABOVE])
        if not alive:
            return True
        before, bound = bound, _cut(problem, walk, node, ASCENT_STEPS if problem.r > 1 else NO_STEPS)
        if bound < before * WORTHWHILE:
            break
    return bound > 0


@helper
def _cut(problem: Problem, walk: Walk, node: Floats, steps: np.int64) -> float:
    """Renew the node's cut and clip its box. The result is above 0 if the node is safe, and NaN on overflow."""
    bound = ascend(problem, node, walk.scratch, int(steps))
    _note(walk, CUT_STEP, walk.scratch[BEST_SLOPE], node[MULTIPLIER], node[MULTIPLIER])
    return np.inf if bound <= 0 and not clip(problem, node, bound) else bound


@helper
def _close(walk: Walk) -> None:
    walk.counts[DEPTH] -= 1
    _note_header(walk, CLOSE, 0.0, 0.0)


@helper
def _split(problem: Problem, walk: Walk, column: int, at: float) -> None:
    """Replace the top node by its part above `at`, and push its part below. Both start from its hints."""
    above, below = walk.stack[walk.counts[DEPTH] - 1], walk.stack[walk.counts[DEPTH]]
    for row in range(len(above)):
        for place in range(problem.width):
            below[row, place] = above[row, place]
    below[HIGH, column] = above[LOW, column] = at
    if column >= problem.n:
        held = walk.scratch[BEST_HELD, column]
        passed = held * walk.scratch[BEST_SLOPE, column]
        below[MULTIPLIER, column], above[MULTIPLIER, column] = max(passed, 0.0), min(passed - held, 0.0)
    walk.counts[DEPTH] += 1
    _note_header(walk, SPLIT, float(column), at)


@helper
def _note(walk: Walk, kind: float, first: Floats, second: Floats, third: Floats) -> None:
    if len(walk.log):
        entry = walk.log[walk.counts[LOGGED]]
        for place in range(len(first)):
            entry[1, place], entry[2, place], entry[3, place] = first[place], second[place], third[place]
    _note_header(walk, kind, 0.0, 0.0)


@helper
def _note_header(walk: Walk, kind: float, column: float, at: float) -> None:
    if len(walk.log):
        header = walk.log[walk.counts[LOGGED], 0]
        header[0], header[1], header[2] = kind, column, at
        walk.counts[LOGGED] += 1


@helper
def _choose(problem: Problem, node: Floats, scratch: Floats) -> int:
    """The ReLU whose relaxation costs the cut most, or an input that widens many ranges; −1 if no ReLU is undecided.

    Halving an input narrows every range at once, which pays when there are few inputs: the weight of an input's
    influence, found by measurement, is 3 with five inputs and about 0.3 from ten. But the last few ReLUs are split
    themselves, since no box is small enough to decide a ReLU whose bend runs through it.
    """
    chosen, best, undecided = -1, -1.0, 0
    for column in range(problem.n, problem.n + problem.m):
        low, high, held = node[LOW, column], node[HIGH, column], scratch[BEST_HELD, column]
        if low < 0 < high:
            undecided += 1
            loss = max(-held, 0.01 * held) * -low * high / (high - low)
            if loss > best or chosen < 0:
                chosen, best = column, loss
    weight = 0.3 + (6 / max(problem.n, 1)) ** 6
    for column in range(problem.n if undecided > FEW_RELUS else 0):
        loss = weight * scratch[INFLUENCE, column]
        if loss > best and node[LOW, column] < _middle(problem, node, column) < node[HIGH, column]:
            chosen, best = column, loss
    return chosen


@helper
def _middle(problem: Problem, node: Floats, column: int) -> float:
    """Where to split an input: in its last gap if one is inside the box, and never on a whole number of a whole one."""
    low, high, domain = node[LOW, column], node[HIGH, column], problem.domain
    for gap in range(len(domain.gaps) - 1, -1, -1):
        if domain.gap_dimension[gap] == column and low <= domain.gaps[gap, 0] < domain.gaps[gap, 1] <= high:
            return (domain.gaps[gap, 0] + domain.gaps[gap, 1]) / 2
    if domain.discrete and domain.whole[column]:
        return np.floor((low + high) / 2) + 0.5
    return (low + high) / 2


@helper
def _probe(problem: Problem, walk: Walk, node: Floats) -> bool:
    """Try the cut's lowest corner, then the mean of the corners visited. True if `POINT` is unsafe, or too close."""
    n, scratch = problem.n, walk.scratch
    point = scratch[POINT]
    for attempt in range(2):
        for column in range(n):
            corner = node[LOW, column] if node[CUT, column] > 0 else node[HIGH, column]
            point[column] = scratch[MEAN, column] if attempt else corner
        snap_point(problem.domain, node[LOW, :n], node[HIGH, :n], point)
        margin, covered = _margins(problem, scratch)
        walk.margins[LATEST] = margin
        if margin < walk.margins[LOWEST]:
            walk.margins[LOWEST] = margin
            for column in range(n):
                scratch[BEST_POINT, column] = point[column]
        if covered <= 0:
            return True
    return False


@helper
def _margins(problem: Problem, scratch: Floats) -> tuple[float, float]:
    """The real margin at `POINT`, and what is left of it after the worst rounding errors, to first order."""
    n, m, values, held = problem.n, problem.m, scratch[POINT], scratch[HELD]
    for column in range(n, n + m):
        values[column] = max(value_of(problem, column, values), 0.0)
    margin, deciding = -np.inf, n + m
    for column in range(n + m, n + m + problem.r):
        value = value_of(problem, column, values)
        if value > margin:
            margin, deciding = value, column
    for column in range(problem.width):
        held[column] = 0.0
    hand_back(problem, deciding, 1.0, held)
    cover = problem.noise[deciding]
    for column in range(n + m - 1, n - 1, -1):
        if values[column] > 0:
            cover += abs(held[column]) * problem.noise[column]
            hand_back(problem, column, held[column], held)
    return margin, margin - cover
