"""Functions of a few arguments, held cell by cell.

The floats of an argument's type are ranked: NaN first, then −∞ to +∞. A cell is a run of ranks, so a cut between two
cells is exact. On a cell, a function is a constant that the runtime gives exactly; or it is finite and lies near a
line; or it is wild, and nothing is known of it. Only a function of one number can be other than constant or wild.
"""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from surefoot.graph.layers import Floats
from surefoot.graph.onnx import limits
from surefoot.graph.onnx.tensor import Indices

Array: TypeAlias = NDArray[Any]
Mask: TypeAlias = NDArray[np.bool_]
Exact: TypeAlias = Callable[[Indices, Indices], Array]
"""What the runtime gives at each of some ranks, for one function each."""

MOST_STEPS = 100
"""A function that takes more operations to evaluate is no longer followed exactly, only by its lines."""


class Unfit(Exception):
    """The result cannot be held in cells."""


class Argument(NamedTuple):
    """Element `unit` of the builder's `source`, a float of so many `bits`; or, for a source below 0, a category."""

    source: int
    unit: int = 0
    bits: int = 64

    def rank(self, numbers: Any) -> Indices:
        raw = np.asarray(numbers, f"f{self.bits // 8}").view(f"i{self.bits // 8}").astype(np.int64)
        return np.where(raw < 0, -(raw & (2 ** (self.bits - 1) - 1)), raw)

    def number(self, ranks: Indices) -> Array:
        sizes = np.abs(ranks).astype(np.int32).view(np.float32) if self.bits == 32 else np.abs(ranks).view(np.float64)
        return np.where(ranks < 0, -sizes, sizes)


Grid: TypeAlias = Mapping[Argument, Indices]
"""Where the cells of each argument start, in the arguments' order. A category has a cell for each of its values."""


@dataclass(frozen=True, eq=False)
class Block:
    """Functions on one grid, whose cells are the rows of each array. There is a column for each function.

    `lines` is None if all are constant or wild. Else it stacks slope, intercept, drift, error and way: the runtime's
    result is within drift · x + error of slope · x + intercept. The way is 0 for a constant, which is `level`; it is 1
    or −1 where `exact` gives the result, which never falls or never rises; and else NaN. No line crosses x = 0.
    `steps` counts the operations in `exact`. A function that is its argument, at most cast or with NaN filled in, is
    a `copy` of the whole numbers below that size; for any other, that is 0.
    """

    grid: Grid
    level: Array
    wild: Mask
    lines: Floats | None = None
    exact: Exact | None = None
    steps: int = 0
    copy: float = 0

    @property
    def width(self) -> int:
        return int(self.level.shape[1])

    def __post_init__(self) -> None:
        for argument, starts in self.grid.items():
            assert argument.source < 0 or starts[1] == starts[0] + 1, "NaN must keep a cell of its own"

    @cached_property
    def argument(self) -> Argument:
        if len(self.grid) != 1 or next(iter(self.grid)).source < 0:
            raise Unfit
        return next(iter(self.grid))

    @cached_property
    def ends(self) -> Indices:
        """The first rank of each cell, above the last."""
        starts = self.grid[self.argument]
        return np.array([starts, np.append(starts[1:] - 1, self.argument.rank(np.inf))])

    @cached_property
    def span(self) -> Floats:
        """The `ends` as numbers, with an axis for the functions."""
        return self.argument.number(self.ends).astype(np.float64)[:, :, None]

    @property
    def sloped_span(self) -> Floats:
        """The `span` for each function, or 0 where its line is level: that may reach to infinity, or hold NaN."""
        slope, _, drift, *_ = self.as_lines()
        return np.where(self.varies & ((slope != 0) | (drift != 0)), self.span, 0)

    @cached_property
    def varies(self) -> Mask:
        return np.zeros_like(self.wild) if self.lines is None else self.lines[4] != 0

    def as_lines(self) -> Floats:
        if self.lines is not None:
            return self.lines
        lines = np.zeros((5, *self.level.shape))
        lines[1] = self.level
        return lines

    def at(self, ranks: Indices, functions: Indices) -> Array:
        cells = self.grid[self.argument].searchsorted(ranks, side="right") - 1
        if self.exact is None or self.lines is None or self.steps > MOST_STEPS:
            return self.level[cells, functions]
        return np.where(
            self.lines[4, cells, functions] == 0, self.level[cells, functions], self.exact(ranks, functions)
        )

    def at_ends(self) -> Array:
        ranks, functions = np.broadcast_arrays(self.ends[:, :, None], np.arange(self.width))
        return self.at(ranks.ravel(), functions.ravel()).reshape(ranks.shape)

    def bounds(self) -> Floats:
        """At both ends of each cell, a number that the result is not below, and one that it is not above."""
        slope, intercept, drift, error, _ = self.as_lines()
        span = self.sloped_span
        return slope * span + intercept + np.multiply.outer([-1, 1], drift * span + error)

    def chosen(self, functions: Indices) -> "Block":
        if self.width == len(functions) == 1:
            return self
        lines, exact = None if self.lines is None else self.lines[:, :, functions], self.exact
        moved = exact and (lambda ranks, each: exact(ranks, functions[each]))
        return replace(self, level=self.level[:, functions], wild=self.wild[:, functions], lines=lines, exact=moved)

    def on(self, grid: Grid) -> "Block":
        """The same functions on a grid that has all their cuts."""
        if len(grid) == len(self.grid) and all(len(grid[each]) == len(self.grid[each]) for each in grid):
            return self
        limits.WEIGHTS.check(8 * self.width * math.prod(map(len, grid.values())))
        if self.lines is not None and len(grid) > 1:
            raise Unfit
        cells = np.zeros(1, dtype=np.int64)
        for argument, starts in grid.items():
            own = self.grid.get(argument, starts[:1])
            cells = np.add.outer(cells * len(own), own.searchsorted(starts, side="right") - 1).ravel()
        lines = None if self.lines is None else self.lines[:, cells]
        return replace(self, grid=grid, level=self.level[cells], wild=self.wild[cells], lines=lines)

    def cut(self, ranks: Indices) -> "Block":
        """With further cells. A monotone function that is alike at both ends of one is constant there.

        This counts as no step, so what was followed exactly still is.
        """
        block = self.on({self.argument: np.union1d(self.grid[self.argument], ranks)})
        if block.lines is None:
            return block
        first, last = block.at_ends()
        level = np.where(settled := (np.abs(block.lines[4]) == 1) & (first == last), first, block.level)
        return made(block, level, block.wild, block.varies & ~settled, block.lines, block.exact, block.steps - 1)


def constants(array: Array) -> Block:
    return Block({}, array.reshape(1, -1), np.zeros((1, array.size), dtype=bool))


def itself(argument: Argument) -> Block:
    top = argument.rank(np.inf)
    starts = np.array([-top - 1, -top, 1 - top, 0, top])
    level = argument.number(starts)[:, None]
    flat, lines = (
        Block({argument: starts}, level, np.zeros((5, 1), dtype=bool)),
        np.reshape([1.0, 0, 0, 0, 1], (5, 1, 1)),
    )
    varies = np.isfinite(level)
    block = made(flat, level, flat.wild, varies, lines, lambda ranks, _: argument.number(ranks), 0)
    return replace(block, copy=math.inf)


def made(like: Block, level: Array, wild: Mask, varies: Mask, lines: Floats, exact: Exact | None, steps: int) -> Block:
    """A block on the grid of another. The `lines` count only where it `varies`, and the `level` only elsewhere."""
    varies = varies & ~wild
    flat = Block(like.grid, np.where(varies | wild, np.zeros((), level.dtype), level), wild)
    if not varies.any():
        return flat
    lines = np.where(varies, lines, flat.as_lines())
    lines[4, varies & (steps >= MOST_STEPS)] = np.nan  # `at` gives up on the block that is made
    return replace(flat, lines=lines, exact=exact, steps=steps + 1)


def common_grid(blocks: Sequence[Block]) -> Grid:
    arguments = sorted({argument for block in blocks for argument in block.grid})
    return {at: reduce(np.union1d, [each.grid[at] for each in blocks if at in each.grid]) for at in arguments}


def side_by_side(blocks: Sequence[Block]) -> Block:
    """The functions of several blocks on one grid."""
    if len(blocks) == 1:
        return blocks[0]
    firsts = np.cumsum([0, *(each.width for each in blocks)])
    level, wild = np.hstack([each.level for each in blocks]), np.hstack([each.wild for each in blocks])
    if all(each.lines is None for each in blocks):
        return Block(blocks[0].grid, level, wild)

    def exact(ranks: Indices, functions: Indices) -> Array:
        result, owners = np.empty(len(ranks), level.dtype), firsts.searchsorted(functions, side="right") - 1
        for owner in np.unique(owners):
            own = owners == owner
            result[own] = blocks[owner].at(ranks[own], functions[own] - firsts[owner])
        return result

    lines, steps = np.concatenate([each.as_lines() for each in blocks], axis=2), sum(each.steps for each in blocks)
    whole = made(blocks[0], level, wild, lines[4] != 0, lines, exact, steps)
    return replace(whole, copy=min(each.copy for each in blocks))


def merged(block: Block) -> Block:
    """Without the cuts at which nothing changes. NaN keeps its own cell."""
    if len(block.grid) != 1 or next(iter(block.grid)).source < 0:
        return block
    starts, level, lines = block.grid[block.argument], block.level, block.lines
    same = ((level[1:] == level[:-1]) | (level[1:] != level[1:]) & (level[:-1] != level[:-1])) & ~block.varies[1:]
    same &= ~block.varies[:-1] & (block.wild[1:] == block.wild[:-1])
    kept = np.concatenate([[True, True], ~same.all(axis=1)[1:]])
    lines = None if lines is None else lines[:, kept]
    return replace(block, grid={block.argument: starts[kept]}, level=level[kept], wild=block.wild[kept], lines=lines)


def turns(block: Block, cells: Indices, test: Callable[[Indices], Mask], guesses: Floats | None = None) -> Indices:
    """The ranks at which a test turns, by bisection. It asks of one rank in each of `cells`, and turns at most once."""
    low, high = block.ends[:, cells]
    first = test(low)
    low = np.where(turning := first != test(high), low, high)
    probes = [] if guesses is None else [block.argument.rank(np.nan_to_num(guesses)) + step for step in (2, -2)]
    while np.any(low + 1 < high):
        middle = np.clip(probes.pop() if probes else (low >> 1) + (high >> 1) + (low & high & 1), low, high)
        same = test(middle) == first
        low, high = np.where(same, middle, low), np.where(same, high, middle)
    return high[turning]
