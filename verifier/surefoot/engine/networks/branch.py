"""The node loop of branch and bound: depth first, compiled, and without allocation.

It runs until it needs Python, and can be resumed. Each step that a proof must repeat is written to a log.
"""

from typing import NamedTuple

import numpy as np

from surefoot.engine.compiled import Ints, helper, inner
from surefoot.engine.networks.domain import box_minimum, level, snap_box, snap_point
from surefoot.engine.networks.dual_ascent import Ascent, ascend, clip, hand_back, value_of
from surefoot.engine.networks.problem import CUT, HIGH, LEVEL, LOW, MULTIPLIER, Problem
from surefoot.engine.networks.tighten import Tightening, stake_of, tighten
from surefoot.graph.layers import Floats

DONE, PAUSED, SUSPECT, STALLED = range(4)
"""Why the loop returned: no node is left; out of nodes or room; `point` may be unsafe; the top node needs an LP."""

CLOSE, SPLIT, CUT_STEP, TIGHTEN_STEP = 0.0, 1.0, 2.0, 3.0
"""A log entry starts with its kind, numbered as in packed steps, and then the column and value of a split."""

DEPTH, LOGGED = range(2)
LOWEST, LATEST = range(2)

ASCENT_STEPS, NO_STEPS = np.int64(6), np.int64(0)
"""Six steps close as many nodes as forty. As plain ints, each value would have its own compiled copy of a function."""
ROUNDS, WORTHWHILE = 12, 0.9
"""Tightening is repeated this often at most, while it brings the bound to this share of what it was."""
ENTRIES_PER_NODE = 2 * ROUNDS + 7
FEW_RELUS = 3
"""So few undecided ReLUs are split themselves, since no box is small enough to decide one that bends inside it."""
INPUT_WEIGHT, FEW_INPUTS, FADING = 0.17, 6, 6
"""An input's stake counts INPUT_WEIGHT + (FEW_INPUTS / n)^FADING: by measurement 3 at n = 5, about 0.2 from 10."""
SNAPPED = 1e-9
"""An LP's point breaks a discrete condition if snapping moves it by more than this: ten times the LP's tolerance."""


class Walk(NamedTuple):
    """The state of one depth-first walk. `margins` holds the lowest seen, at `best_point`, and that at `point`.

    A log entry has a header row and three rows of hints. An empty log turns logging off.
    """

    stack: Floats
    log: Floats
    counts: Ints
    margins: Floats
    point: Floats
    best_point: Floats
    ascent: Ascent
    tightening: Tightening


@inner
def advance(problem: Problem, walk: Walk, nodes: int, solved: bool) -> int:
    """Work on at most this many nodes. `solved` says that the top node's LP has left its duals there, and `point`."""
    if solved and _settle_leaf(problem, walk):
        return SUSPECT
    for _ in range(nodes):
        depth = walk.counts[DEPTH]
        if depth == 0:
            return DONE
        if depth == len(walk.stack) or 0 < len(walk.log) < walk.counts[LOGGED] + ENTRIES_PER_NODE:
            return PAUSED
        node = walk.stack[depth - 1]
        if _bound(problem, walk, node):
            _close(walk)
            continue
        suspect = _probe(problem, walk, node)
        column = _choose(problem, node, walk.ascent.best_held, walk.tightening)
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
    point, relaxed = walk.point, walk.ascent.value
    if _cut(problem, walk, node, NO_STEPS) > 0:
        _close(walk)
        return False
    for column in range(n):
        relaxed[column] = point[column] = min(max(point[column], node[LOW, column]), node[HIGH, column])
    snap_point(problem.domain, node[LOW, :n], node[HIGH, :n], point)
    for column in range(n):
        if abs(point[column] - relaxed[column]) > SNAPPED and node[LOW, column] < relaxed[column] < node[HIGH, column]:
            for place in range(n, n + problem.m + problem.r):
                node[MULTIPLIER, place] = (place >= n + problem.m) / problem.r
            _split(problem, walk, column, relaxed[column])
            return False
    walk.margins[LATEST] = _margins(problem, point, walk.ascent.held)[0]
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
    just_split, node[CUT, problem.n + 1] = int(node[CUT, problem.n + 1]), 0.0
    for done in range(-1 if just_split else 0, ROUNDS):
        if not bound <= 0:
            break
        if done < 0 and not _cut_at_split(problem, walk, node, just_split):
            return True
        alive = tighten(problem, node, walk.ascent.best_held, walk.ascent.mean, walk.tightening)
        _note(walk, TIGHTEN_STEP, walk.tightening.chosen, walk.tightening.below, walk.tightening.above)
        if not alive:
            return True
        before, bound = bound, _cut(problem, walk, node, ASCENT_STEPS if problem.r > 1 else NO_STEPS)
        if done >= 0 and bound < before * WORTHWHILE:
            break
    return bound > 0


@helper
def _cut(problem: Problem, walk: Walk, node: Floats, steps: np.int64) -> float:
    """Renew the node's cut and clip its box. The result is above 0 if the node is safe, and NaN on overflow."""
    bound = ascend(problem, node, walk.ascent, int(steps))
    _note(walk, CUT_STEP, walk.ascent.best_slope, node[MULTIPLIER], walk.ascent.best_held)
    return np.inf if bound <= 0 and not clip(problem, node, bound) else bound


@helper
def _cut_at_split(problem: Problem, walk: Walk, node: Floats, column: int) -> bool:
    """Make the node's side of a ReLU that reads only inputs its cut, and clip its box. False if nothing is left.

    Otherwise a split acts only through its multiplier, and the ReLUs that move with this one learn nothing from it.
    """
    n, row, multipliers = problem.n, walk.ascent.held, walk.ascent.step
    for place in range(problem.width):
        row[place] = multipliers[place] = 0.0
    multipliers[column] = 1.0 if node[HIGH, column] <= 0 else -1.0
    node[CUT, n] = hand_back(problem, column, multipliers[column], row) + level(problem.domain, node[HIGH], row)
    for place in range(n):
        node[CUT, place] = row[place]
    _note(walk, CUT_STEP, walk.ascent.best_slope, multipliers, walk.ascent.best_held)
    bound = node[CUT, n] + box_minimum(row, node[LOW, :n], node[HIGH, :n])
    return not bound > 0 and clip(problem, node, bound)


@helper
def _close(walk: Walk) -> None:
    walk.counts[DEPTH] -= 1
    _note_header(walk, CLOSE, 0.0, 0.0)


@helper
def _split(problem: Problem, walk: Walk, column: int, at: float) -> None:
    """Replace the top node by its part above `at`, and push its part below. Both start from its hints."""
    above, below = walk.stack[walk.counts[DEPTH] - 1], walk.stack[walk.counts[DEPTH]]
    above[CUT, problem.n + LEVEL] += 1
    for row in range(len(above)):
        for place in range(problem.width):
            below[row, place] = above[row, place]
    below[HIGH, column] = above[LOW, column] = at
    if column >= problem.n:
        held = walk.ascent.best_held[column]
        passed = held * walk.ascent.best_slope[column]
        below[MULTIPLIER, column], above[MULTIPLIER, column] = max(passed, 0.0), min(passed - held, 0.0)
        below[CUT, problem.n + 1] = above[CUT, problem.n + 1] = column * (problem.last[column] <= problem.n)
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
def _choose(problem: Problem, node: Floats, in_cut: Floats, room: Tightening) -> int:
    """The ReLU whose chord costs the cut most, or an input that widens costly ranges; −1 if no ReLU is undecided.

    Halving an input narrows every range at once, which pays when there are few inputs.
    """
    chosen, best, undecided = -1, -1.0, 0
    for column in range(problem.n, problem.n + problem.m):
        low, high = node[LOW, column], node[HIGH, column]
        if low < 0 < high:
            undecided += 1
            loss = stake_of(room, in_cut, column) * -low * high / (high - low)
            if loss > best or chosen < 0:
                chosen, best = column, loss
    weight = INPUT_WEIGHT + (FEW_INPUTS / max(problem.n, 1)) ** FADING
    for column in range(problem.n if undecided > FEW_RELUS else 0):
        loss = weight * room.indirect[column] * (node[HIGH, column] - node[LOW, column])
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
    """Try the cut's lowest corner, then the mean of the corners visited. True if `point` is unsafe, or too close."""
    n, point = problem.n, walk.point
    for attempt in range(2):
        for column in range(n):
            corner = node[LOW, column] if node[CUT, column] > 0 else node[HIGH, column]
            point[column] = walk.ascent.mean[column] if attempt else corner
        snap_point(problem.domain, node[LOW, :n], node[HIGH, :n], point)
        margin, covered = _margins(problem, point, walk.ascent.held)
        walk.margins[LATEST] = margin
        if margin < walk.margins[LOWEST]:
            walk.margins[LOWEST] = margin
            for column in range(n):
                walk.best_point[column] = point[column]
        if covered <= 0:
            return True
    return False


@helper
def _margins(problem: Problem, values: Floats, held: Floats) -> tuple[float, float]:
    """The margin at the start of `values`, and what is left of it after the worst rounding errors, to first order."""
    n, m = problem.n, problem.m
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
