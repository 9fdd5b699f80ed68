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
    Problem,
)
from surefoot.engine.table import Ints
from surefoot.engine.tighten import tighten
from surefoot.network.layers import Floats

DONE, PAUSED, SUSPECT, STALLED = range(4)
"""Why the loop returned: no node is left; out of nodes or room; `POINT` may be unsafe; the top node needs an LP."""

CLOSE, SPLIT, CUT_STEP, TIGHTEN_STEP = range(4)
"""The kind of a log entry stands in its first place, and the column and value of a split in the next two."""

DEPTH, LOGGED, NODES = range(3)

ASCENT_STEPS = 6
ROUNDS = 4
WORTHWHILE = 0.75
"""Tightening goes on while it brings the bound to this share of what it was."""
INPUT_WEIGHT = 0.3
"""How an input's influence counts against a ReLU's own loss, in choosing a split."""
ENTRIES_PER_NODE = 2 * ROUNDS + 4


class Walk(NamedTuple):
    """The state of one depth-first walk. `lowest` holds the least margin seen, at `BEST_POINT`.

    A log entry has a header row and three rows of hints. An empty log turns logging off.
    """

    stack: Floats
    scratch: Floats
    log: Floats
    counts: Ints
    lowest: Floats


@inner
def advance(problem: Problem, walk: Walk, nodes: int) -> int:
    """Work on at most this many nodes."""
    for _ in range(nodes):
        depth = walk.counts[DEPTH]
        if depth == 0:
            return DONE
        if depth == len(walk.stack) or 0 < len(walk.log) < walk.counts[LOGGED] + ENTRIES_PER_NODE:
            return PAUSED
        node = walk.stack[depth - 1]
        walk.counts[NODES] += 1
        if _bound(problem, walk, node):
            close(walk)
            continue
        suspect = _probe(problem, walk, node)
        column = _choose(problem, node, walk.scratch)
        if column < 0:
            return STALLED
        split(problem, walk, column, 0.0 if column >= problem.n else _middle(problem, node, column))
        if suspect:
            return SUSPECT
    return PAUSED if walk.counts[DEPTH] else DONE


@helper
def _bound(problem: Problem, walk: Walk, node: Floats) -> bool:
    """Alternate cuts and tightening while that pays. True if the node is shown to be safe."""
    if not snap_box(problem.domain, node[LOW, : problem.n], node[HIGH, : problem.n]):
        return True
    bound = cut(problem, walk, node, ASCENT_STEPS)
    for _ in range(ROUNDS):
        if not bound <= 0:
            break
        alive = tighten(problem, node, walk.scratch)
        _note(walk, TIGHTEN_STEP, walk.scratch[CHOSEN], walk.scratch[BELOW], walk.scratch[ABOVE])
        if not alive:
            return True
        before, bound = bound, cut(problem, walk, node, ASCENT_STEPS)
        if bound < before * WORTHWHILE:
            break
    return bound > 0


@inner
def cut(problem: Problem, walk: Walk, node: Floats, steps: int) -> float:
    """Renew the node's cut and clip its box. The result is above 0 if the node is safe, and NaN on overflow."""
    bound = ascend(problem, node, walk.scratch, steps)
    _note(walk, CUT_STEP, walk.scratch[BEST_SLOPE], node[MULTIPLIER], node[MULTIPLIER])
    return np.inf if bound <= 0 and not clip(problem, node, bound) else bound


@inner
def close(walk: Walk) -> None:
    walk.counts[DEPTH] -= 1
    _note(walk, CLOSE, walk.lowest[:0], walk.lowest[:0], walk.lowest[:0])


@inner
def split(problem: Problem, walk: Walk, column: int, at: float) -> None:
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
    if len(walk.log):
        walk.log[walk.counts[LOGGED], 0, 1], walk.log[walk.counts[LOGGED], 0, 2] = column, at
    _note(walk, SPLIT, walk.lowest[:0], walk.lowest[:0], walk.lowest[:0])


@helper
def _note(walk: Walk, kind: int, first: Floats, second: Floats, third: Floats) -> None:
    if len(walk.log):
        entry = walk.log[walk.counts[LOGGED]]
        entry[0, 0] = kind
        for place in range(len(first)):
            entry[1, place], entry[2, place], entry[3, place] = first[place], second[place], third[place]
        walk.counts[LOGGED] += 1


@helper
def _choose(problem: Problem, node: Floats, scratch: Floats) -> int:
    """The ReLU whose relaxation costs the cut most, or an input that widens many ranges; −1 if no ReLU is undecided."""
    chosen, best = -1, -1.0
    for column in range(problem.n, problem.n + problem.m):
        low, high, held = node[LOW, column], node[HIGH, column], scratch[BEST_HELD, column]
        if low < 0 < high:
            loss = max(-held, 0.01 * held) * -low * high / (high - low)
            if loss > best or chosen < 0:
                chosen, best = column, loss
    for column in range(problem.n if chosen >= 0 else 0):
        loss = INPUT_WEIGHT * scratch[INFLUENCE, column]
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
        margin, covered = margins(problem, scratch)
        if margin < walk.lowest[0]:
            walk.lowest[0] = margin
            for column in range(n):
                scratch[BEST_POINT, column] = point[column]
        if covered <= 0:
            return True
    return False


@inner
def margins(problem: Problem, scratch: Floats) -> tuple[float, float]:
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
