"""A task made ready for the kernels: its moves as options, and the trees cut down to where those can lead."""

from dataclasses import dataclass

import numpy as np

from surefoot.engine.compiled import Ints
from surefoot.graph.layers import Floats
from surefoot.plans.moves import Moves
from surefoot.plans.piecewise_moves import HIGH, LOW
from surefoot.plans.task import Task
from surefoot.plans.trees.kernels.attack import Problem
from surefoot.plans.trees.kernels.options import Options, options_of
from surefoot.plans.trees.kernels.pruning import CUT, Trees, grouped, prune
from surefoot.plans.trees.margins import Margins, margins_of

MOST_LEAVES = 4_000_000
"""Of the trees within reach, once each shared node has been written out."""

DUST = 2.0**-44
"""How far our own arithmetic may move a position, as a share of the size of its parts."""


@dataclass(frozen=True, eq=False)
class Prepared:
    """`rank` renumbers the margins' cells as the problem's. Unless it is `sure` of every window, it gives no bound."""

    problem: Problem
    moves: Moves
    margins: Margins
    rank: Ints
    sure: bool

    def choice_at(self, positions: Floats) -> Ints:
        """The options that are nearest to these positions."""
        first, ends = self.problem.options.first, self.problem.options.ends
        owner = np.repeat(np.arange(len(first) - 1), np.diff(first))
        offsets = ends - positions[owner, None]
        return np.lexsort((np.maximum(offsets.min(axis=1), -offsets.max(axis=1)).clip(0), owner))[first[:-1]]

    def windows(self, choice: Ints) -> Ints:
        """For each axis, the first cell that the options' noise reaches, and the one after the last."""
        options, owner = self.problem.options, self.margins.owner
        return options.window[choice[owner], np.arange(len(owner)) - options.axes[owner]]

    def cells_of(self, vector: Floats) -> Ints:
        """−1 for a cell that no option reaches."""
        cells = self.margins.cells_of(vector)
        return np.where(self.rank[cells + 1] > self.rank[cells], self.rank[cells], -1)


def prepare(task: Task, moves: Moves, most: float) -> Prepared | None:
    """None if some variable has no position that costs `most` or less. Raises MemoryError past `MOST_LEAVES`."""
    margins = margins_of(task.models, task.targets)
    if not np.isfinite(margins.trees.constant).all():
        raise OverflowError
    axes = np.searchsorted(margins.owner, np.arange(len(moves.outer.first)))
    crossings, sure = _crossings(task, moves, margins, axes)
    options = options_of(moves.outer, axes, margins.trees.cells, crossings, most * (1 + 1e-12))
    if not np.diff(options.first).all():
        return None
    problem, rank = problem_of(margins.trees, options, margins.margin)
    return Prepared(problem, moves, margins, rank, sure)


def problem_of(whole: Trees, options: Options, margin: Ints) -> tuple[Problem, Ints]:
    opened, closed = (np.bincount(options.window[..., end].ravel(), minlength=whole.cells[-1] + 1) for end in (0, 1))
    rank = np.append(0, np.cumsum(np.cumsum(opened - closed)[:-1] > 0))
    room, fits = len(whole.splits) + len(whole.roots) + 1, False
    while not fits:
        trees, _, fits = prune(whole, rank, room)
        if not fits and room >= MOST_LEAVES:
            raise MemoryError
        room = min(4 * room, MOST_LEAVES)
    count, cells = len(trees.roots), int(rank[-1])
    first_user, order = grouped(trees.splits[:, CUT].astype(np.int64), cells)
    users = np.repeat(np.arange(count), np.diff(trees.first_leaf) - 1)[order]
    scratch = np.empty((2 * cells + 1, 4), np.int64), np.empty(count + 1, np.int64), np.zeros(count, np.int64)
    options = options._replace(window=rank[options.window])
    return Problem(trees, options, margin, first_user, users, *scratch, np.zeros(cells)), rank


@np.errstate(all="ignore")
def _crossings(task: Task, moves: Moves, margins: Margins, axes: Ints) -> tuple[Floats, bool]:
    """For each piece and each cell of its variable, the first position at which each end of the noise gets there.

    Where rounding leaves that in doubt, a whole position is looked up, and a real one gets the narrower window.
    """
    pieces, cells = moves.outer, margins.trees.cells
    owner = np.repeat(np.arange(len(axes) - 1), np.diff(pieces.first))
    counts = np.diff(cells[axes])[owner]
    piece = np.repeat(np.arange(len(owner)), counts)
    cell = np.arange(len(piece)) + (cells[axes[owner]] - counts.cumsum() + counts)[piece]
    axis, floor, feeds = np.searchsorted(cells, cell, "right") - 1, margins.floors[cell], pieces.feeds[piece]
    weight, offset, whole = (
        margins.gain[axis] * (margins.dimension[axis] == feeds),
        margins.offset[axis],
        pieces.whole[owner[piece]],
    )
    base = weight * pieces.table[LOW : HIGH + 1, piece] + offset
    slope = weight * (pieces.slope[LOW : HIGH + 1] * (pieces.start < pieces.end))[:, piece]
    origin = base - slope * pieces.anchor[piece]
    dust = DUST * (np.abs(floor) + np.abs(base) + np.abs(origin)) * ((slope != 1) | (origin != 0))
    at, scaled = (floor - origin) / slope, (offset != 0) | ((weight != 1) & (slope != 0).any(axis=0))
    nearest, moving = np.round(at), (slope > 0) & (floor > -np.inf)
    doubtful = moving & whole & (np.abs(at - nearest) * slope < dust)
    doubtful &= (pieces.start[piece] <= nearest) & (nearest <= pieces.end[piece])
    found = np.where(whole, np.ceil(at), at + [[-1], [1]] * dust / slope)
    found = np.where(moving, found, np.where(base >= floor, -np.inf, np.inf))
    for side, pair in zip(*np.nonzero(doubtful), strict=True):
        own = moves.axes[owner[piece[pair]]]
        box = task.noise_box(task.original | {own.feature.name: own.value(nearest[side, pair])})
        reached = weight[pair] * (box.lower, box.upper)[side][feeds[pair]] + offset[pair]
        found[side, pair] = nearest[side, pair] + (reached < floor[pair])
    found[0] = np.maximum(found[0], found[1])
    on_edge = doubtful | (~moving & (np.abs(base - floor) < dust))
    return np.ascontiguousarray(found.T), not (on_edge & scaled).any()
