"""The inputs on which a piece of the graph is compared with onnxruntime."""

from collections import Counter
from collections.abc import Iterable, Iterator

import numpy as np
import onnx
from onnx import numpy_helper

from surefoot.graph.file import MISSING
from surefoot.graph.forest import Forest
from surefoot.graph.layers import Floats, Network
from surefoot.graph.onnx.agreement import feasible
from surefoot.graph.onnx.inputs import Layout
from surefoot.graph.onnx.missing import missing_columns
from surefoot.graph.onnx.node import Context
from surefoot.graph.onnx.piecewise.cells import Block, Grid, common_grid
from surefoot.graph.onnx.piecewise.tensor import Piecewise
from surefoot.graph.onnx.source import inside
from surefoot.graph.onnx.values import Value

SIZES = (1, 1, 1e12, 1e12, 1e22, 1e-15, 3, 0.01, 100, 1e5, 1)
"""Of the sample inputs. The first four have one sign each, which shows padding. The last is at the piece's numbers."""

SOME, MOST, MOST_NUMBERS = 256, 4096, 2**22
"""Points for a curve or for trees; for bins and categories, which that mostly exhausts; and numbers in all points."""

REACH = {0: 2.0**96, 1: 1, 32: 2**31 - 1, 64: 2**53}
"""How far out cells are tried, by the bits of a whole number; 0 stands for a float."""


def of_many_sizes(graph: onnx.GraphProto, layout: Layout) -> Floats:
    """With each category in turn."""
    rng = np.random.default_rng(0)
    count = min(max([len(SIZES), *map(len, layout.categories.values())]), _most(layout))
    points = rng.normal(size=(count, layout.size)) * np.resize(SIZES, count)[:, None]
    points[:4] = np.abs(points[:4]) * [[1], [-1], [1], [-1]]
    # Limits, thresholds and keys are among the piece's own numbers.
    listed = [[each.f] if each.HasField("f") else each.floats for each in inside(graph, onnx.AttributeProto)]
    arrays = [each.ravel() for each in map(numpy_helper.to_array, inside(graph, onnx.TensorProto))]
    own = np.concatenate([[1.0], *listed, *(each for each in arrays if each.dtype.kind == "f")])
    points[-1] = rng.choice(own[np.isfinite(own)], layout.size) * rng.choice([0.9, 1, 1.1], layout.size)
    return feasible(points, layout, rng)


def in_every_cell(context: Context, layout: Layout, network: Network, name: str) -> Floats:
    """Points at both ends of cells, at and between a tree's cuts, and with a missing value wherever one is taken."""
    rng, used, placed = np.random.default_rng(0), Counter[int](), list[tuple[int, int, Floats]]()
    blocks = (block for each in context.layered if isinstance(each, Piecewise) for _, block in each.parts)
    cuts = *_around_cuts(network, layout, rng), *_around_lost_cuts(context, rng)
    for together in (*(_corners(block, rng) for block in blocks), *cuts):
        start = max((used[column] for column in together), default=0)  # tables on other columns share the points
        for column, numbers in together.items():
            placed.append((column, start, numbers))
            used[column] = start + len(numbers)
    missing = [at for at, imputed in missing_columns(context, layout, [name]).items() if imputed is None]
    count = min(max(used.values(), default=0), _most(layout))
    points = feasible(rng.normal(size=(count + 8 * bool(missing), layout.size)), layout, rng)
    for column, start, numbers in placed:
        slots, numbers = layout.slots(max(column, ~column)), numbers[: max(count - start, 0), None]
        if column < 0:
            points[start : start + len(numbers), slots] = numbers == np.arange(len(slots))
        elif column not in layout.categories:
            limit = REACH[layout.bits(column)]
            if layout.bits(column):  # the first and the last of a cell come in turn
                numbers = np.where(np.indices(numbers.shape)[0] % 2, np.floor(numbers), np.ceil(numbers))
            points[start : start + len(numbers), slots] = np.where(np.abs(numbers) <= limit, numbers, 0)
    for column in missing:
        points[count + rng.integers(8, size=3), layout.slots(column)[0]] = MISSING
    points[:, layout.whole] = np.rint(points[:, layout.whole])
    points[:, layout.truths] = points[:, layout.truths] > 0
    return points


def _most(layout: Layout) -> int:
    return max(SOME, min(MOST, MOST_NUMBERS // max(layout.size, 1)))


def _corners(block: Block, rng: np.random.Generator) -> dict[int, Floats]:
    """The least and the greatest corner of each cell, by column; for a category c, the place of its value under ~c."""
    if not block.grid or any(argument.source > 0 for argument in block.grid):
        return {}
    cells = rng.permutation(len(block.level))[: (MOST if block.lines is None else SOME) // 2]
    places, found = np.unravel_index(cells, list(map(len, block.grid.values()))), dict[int, Floats]()
    for (argument, starts), at in zip(block.grid.items(), places, strict=True):
        if argument.source < 0:
            found[argument.source] = at.repeat(min(len(block.grid), 2)).astype(np.float64)
        else:
            ranks = np.c_[starts[at], np.append(starts[1:] - 1, starts[-1])[at]].ravel()
            found[argument.unit] = argument.number(ranks).astype(np.float64)
    return found


def _around_cuts(network: Network, layout: Layout, rng: np.random.Generator) -> Iterator[dict[int, Floats]]:
    for forest in (each for each in network.layers if isinstance(each, Forest) and not each.source):
        some = rng.permutation(forest.splits)[: SOME * SOME]
        for column in layout.floats.tolist():
            cuts = np.unique(forest.threshold[some[forest.unit[some] == layout.slots(column)[0]]])
            if len(cuts):
                numbers = np.concatenate([cuts, np.nextafter(cuts, -np.inf), (cuts[1:] + cuts[:-1]) / 2])
                yield {column: rng.choice(numbers, min(SOME // 2, 4 * forest.splits))}


def _around_lost_cuts(context: Context, rng: np.random.Generator) -> Iterator[dict[int, Floats]]:
    """Those that a step has, but no table: a cell that is misread as its neighbour is merged with it."""
    steps, tables = (_cuts(values) for values in ((wire.value for wire in context.made), context.layered))
    for argument, starts in steps.items():
        lost = rng.permutation(np.setdiff1d(starts, tables.get(argument, [])))[: SOME // 8]
        yield {argument.unit: argument.number(np.c_[lost, lost - 1].ravel()).astype(np.float64)}


def _cuts(values: Iterable[Value]) -> Grid:
    blocks = (block for each in values if isinstance(each, Piecewise) for block in each.blocks)
    return {at: starts[2:] for at, starts in common_grid(list(blocks)).items() if not at.source}
