"""A tensor of functions that are held in blocks."""

import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from surefoot.graph.onnx import limits
from surefoot.graph.onnx.piecewise.cells import (
    Argument,
    Array,
    Block,
    Grid,
    Unfit,
    common_grid,
    constants,
    merged,
    side_by_side,
)
from surefoot.graph.onnx.tensor import Indices, Shape

TYPES = tuple(map(np.dtype, (np.float32, np.float64, np.int64, np.int32, bool, object)))
"""onnxruntime skips roundings to narrower types, and casts that lead to them."""


@dataclass(frozen=True, eq=False)
class Piecewise:
    """For each element of one sample, `layout` gives its place among the functions of the `blocks`, laid end to end."""

    layout: Indices
    dtype: np.dtype[Any]
    blocks: tuple[Block, ...]

    def __post_init__(self) -> None:
        if self.dtype not in TYPES:
            raise Unfit

    @property
    def shape(self) -> Shape:
        return self.layout.shape

    @cached_property
    def firsts(self) -> Indices:
        return np.cumsum([0, *(block.width for block in self.blocks)])

    @cached_property
    def owners(self) -> Indices:
        """The block of each element."""
        return np.asarray(self.firsts.searchsorted(self.layout, side="right") - 1)

    @cached_property
    def parts(self) -> list[tuple[Indices, Block]]:
        """The flat indices of some elements, and a block of just their functions; for each block that is used."""
        return self.parts_of(...)

    def parts_of(self, rows: Any) -> list[tuple[Indices, Block]]:
        owners, layout = self.owners[rows].ravel(), self.layout[rows].ravel()
        groups = ((owner, (owners == owner).nonzero()[0]) for owner in dict.fromkeys(owners.tolist()))
        return [(own, self.blocks[owner].chosen(layout[own] - self.firsts[owner])) for owner, own in groups]

    @property
    def arguments(self) -> set[Argument]:
        return {argument for owner in np.unique(self.owners) for argument in self.blocks[owner].grid}

    @property
    def is_steps(self) -> bool:
        return not any(block.varies.any() for _, block in self.parts)

    def picked(self, layout: Indices) -> "Piecewise":
        return replace(self, layout=np.asarray(layout))


def of_constant(array: Array) -> Piecewise:
    return Piecewise(np.arange(array.size).reshape(array.shape), array.dtype, (constants(array),))


def of_blocks(blocks: Sequence[Block], shape: Shape, dtype: np.dtype[Any]) -> Piecewise:
    return Piecewise(np.arange(math.prod(shape)).reshape(shape), dtype, tuple(blocks))


def gathered(parts: Sequence[Piecewise], indices: Indices) -> Piecewise:
    """The elements at these flat indices, among those of the parts laid end to end."""
    starts = np.cumsum([0, *(part.firsts[-1] for part in parts)])
    layout = np.concatenate([start + part.layout.ravel() for start, part in zip(starts, parts, strict=False)])
    return Piecewise(np.asarray(layout[indices]), parts[0].dtype, tuple(each for part in parts for each in part.blocks))


def mapped(operation: Callable[..., Block], dtype: Any, *operands: Piecewise, most: int = 4) -> Piecewise:
    """An elementwise operation, under numpy's rules for shapes. No result may depend on more than `most` arguments."""
    shape = np.broadcast_shapes(*(each.shape for each in operands))
    limits.ELEMENTS.check(math.prod(shape))
    spread = [each.picked(np.broadcast_to(each.layout, shape)[..., None]) for each in operands]
    return along_last(operation, dtype, spread, (), most)


def along_last(
    operation: Callable[..., Block], dtype: Any, operands: Sequence[Piecewise], added: Shape, most: int = 4
) -> Piecewise:
    """An operation that takes the last axis of each operand, and puts axes of the shape `added` in its place.

    It is given, on one grid, a block for each operand with the runs of all results that have the same arguments.
    """
    shape, size = operands[0].shape[:-1], math.prod(added)
    tables = [each.picked(each.layout.reshape(math.prod(shape), -1)) for each in operands]
    groups = defaultdict(list)
    for row, owners in enumerate(zip(*(each.owners.tolist() for each in tables), strict=True)):
        blocks = [each.blocks[owner] for each, own in zip(tables, owners, strict=True) for owner in set(own)]
        groups[frozenset(argument for block in blocks for argument in block.grid)].append(row)
    if max(map(len, groups)) > most:
        raise Unfit
    results = []
    for rows in groups.values():
        parts = [each.parts_of(rows) for each in tables]
        grid = common_grid([block for each in parts for _, block in each])
        block = operation(*(_in_order(each, grid) for each in parts))
        results.append(merged(_within_float64(block) if np.dtype(dtype) == np.int64 else block))
    layout = np.argsort(np.concatenate(list(groups.values())))[:, None] * size + np.arange(size)
    return Piecewise(layout.reshape(shape + added), np.dtype(dtype), tuple(results))


def _within_float64(block: Block) -> Block:
    """Whole numbers are soon held as float64, which skips some from 2⁵³ on."""
    sizes = np.abs(block.level.astype(np.float64))
    return replace(block, wild=block.wild | (sizes >= 2**53) & (sizes < np.inf))


def _in_order(parts: Sequence[tuple[Indices, Block]], grid: Grid) -> Block:
    block = side_by_side([block.on(grid) for _, block in parts])
    return block if len(parts) == 1 else block.chosen(np.argsort(np.concatenate([own for own, _ in parts])))
