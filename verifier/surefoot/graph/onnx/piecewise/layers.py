"""Turns a piecewise tensor into the layers that are easiest to prove.

A function of one category is affine in its one-hot form. Steps are a `Forest`, and anything else is a `Table`.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from surefoot.errors import InputError
from surefoot.graph.curves import Table
from surefoot.graph.file import MISSING
from surefoot.graph.forest import Forest
from surefoot.graph.layers import Affine, Floats
from surefoot.graph.onnx import limits
from surefoot.graph.onnx.builder import Builder
from surefoot.graph.onnx.piecewise.cells import Argument, Block, Mask, merged
from surefoot.graph.onnx.piecewise.tensor import Piecewise
from surefoot.graph.onnx.tensor import Indices, Tensor, constant, joined, precision_of, take, value

UNKNOWN = 2.0**110
"""The error of a piece where the result is undefined. It is beyond `LARGEST`, so nothing is proved there."""

BELOW_MISSING = MISSING * (1 + 2.0**-18)
"""Leaves room for the float cover of a layer that scales the other inputs."""

_SCALES = 16.0 ** np.arange(-3, 26)
SCALES = np.concatenate([_SCALES, -_SCALES])
"""A piece has one error, that of its far end. So long pieces are cut here."""

FLOAT64 = np.dtype(np.float64)


def undefined(block: Block) -> Mask:
    return np.asarray(block.wild | ~np.isfinite(block.level.astype(np.float64)))


def takes_nan(block: Block, argument: Argument) -> bool:
    """Whether the block has results where this argument, a column of the input, is missing."""
    cells = [0 if each == argument else slice(int(each.source >= 0), None) for each in block.grid]
    return not argument.source and not undefined(block).reshape(*map(len, block.grid.values()), -1)[tuple(cells)].any()


def on_one_category(block: Block) -> bool:
    return len(block.grid) == 1 and next(iter(block.grid)).source < 0


def as_tensor(builder: Builder, tensor: Piecewise) -> Tensor:
    if tensor.dtype == object:
        raise InputError("it computes with text. Pass that through an encoder first.")
    fixed = [(own, block) for own, block in tensor.parts if not block.grid]
    rest = [(own, merged(block)) for own, block in tensor.parts if block.grid]
    curved = [part for part in rest if not _is_steps(part[1]) or _on_a_score(builder, part[1])]
    steps = [part for part in rest if part[1] not in [block for _, block in curved]]
    if any(len(block.grid) > 1 or on_one_category(block) for _, block in curved):
        raise InputError("its operand is undefined for some of the model's categories or bins. Export the model again.")
    if any(undefined(block)[1:].all(axis=0).any() for _, block in curved):
        raise InputError("it computes with a number cut to a whole one, or with NaN. Cut it into bins by comparisons.")
    if any(undefined(block).any() for _, block in fixed):
        raise InputError("its operand holds NaN or infinite weights. Train or export the model again.")
    results = [constant(block.level.astype(np.float64)) for _, block in fixed]
    if all(on_one_category(block) for _, block in steps):
        results += [_affine(block) for _, block in steps]
    else:
        results.append(_forest(builder, [block for _, block in steps]))
    if curved:
        results.append(
            _table(builder, [block.chosen(np.array([at])) for _, block in curved for at in range(block.width)])
        )
    order = np.argsort(np.concatenate([own for own, _ in fixed + steps + curved])).reshape(tensor.shape)
    return replace(joined(results, order), dtype=tensor.dtype, precision=precision_of(tensor.dtype))


def _cells(block: Block, argument: Argument) -> tuple[Indices, Floats]:
    """The cells that a real number can be in, and the least float64 that is rounded into each but the first.

    A missing value is below all others, so the cell of NaN takes the place of whatever lies that far down.
    """
    starts = block.grid[argument]
    if argument.source < 0:
        return starts, np.arange(0.5, len(starts) - 1)
    cuts = argument.number(starts).astype(np.float64)
    if argument.bits == 32:
        middles = (cuts.clip(-(2.0**128), 2.0**128) + argument.number(starts - 1).astype(float).clip(-(2.0**128))) / 2
        cuts = np.where(middles.astype(np.float32) == cuts, middles, np.nextafter(middles, np.inf))
    cuts[:2], floor = -np.inf, MISSING if takes_nan(block, argument) else -np.finfo(np.float64).max
    cells = np.arange(cuts.searchsorted(floor, side="right") - 1, cuts.searchsorted(np.inf))
    if floor == MISSING:
        return np.append(0, cells), np.append(np.nextafter(MISSING, 0), cuts[cells[1:]])
    return cells, cuts[cells[1:]]


def _reached(block: Block) -> Indices:
    """The rows of the block that numbers can reach, with an axis for each argument."""
    rows = np.arange(len(block.level)).reshape(*map(len, block.grid.values()))
    return rows[np.ix_(*(_cells(block, argument)[0] for argument in block.grid))]


def _is_steps(block: Block) -> bool:
    return not (block.varies | undefined(block))[_reached(block)].any()


def _on_a_score(builder: Builder, block: Block) -> bool:
    """Whether its one argument is a weighted sum. Steps on that are a `Table` too, whose lines follow the staircase."""
    (source, unit), *others = ((argument.source, argument.unit) for argument in block.grid)
    layer = builder.layers[source - 1] if source > 0 and not others else None
    return isinstance(layer, Affine) and sum((weights[[unit]] != 0).sum() for _, weights in layer.terms) > 1


def _affine(block: Block) -> Tensor:
    weights = sparse.csr_array(block.level.T.astype(np.float64))
    return replace(constant(np.zeros(block.width)), terms=((next(iter(block.grid)).source, weights),))


def _read(builder: Builder, argument: Argument) -> Tensor:
    """The argument as it is, before any rounding. A category is the place of its value."""
    if argument.source < 0:
        places = sparse.csr_array(np.arange(float(len(builder.categories[-1 - argument.source])))[None])
        return replace(constant(np.zeros(1)), terms=((argument.source, places),))
    return take(value(argument.source, (builder.width(argument.source),), FLOAT64), np.array([argument.unit]))


def _end_to_end(parts: Sequence[Tensor]) -> Tensor:
    return joined(parts, np.arange(sum(part.size for part in parts)))


def _forest(builder: Builder, blocks: Sequence[Block]) -> Tensor:
    """A balanced tree for each block. Each output is one tree's leaf, so nothing is rounded."""
    arguments = sorted({argument for block in blocks for argument in block.grid})
    splits: list[tuple[int, float, int, int]] = []
    leaves: list[tuple[int, int]] = []

    def grown(tree: int, rows: Indices, cuts: list[Floats]) -> int:
        """The node for these cells: a split's number, or ~k for leaf k."""
        block, axis = blocks[tree], int(np.argmax(np.array(rows.shape) > 1))
        if np.all(block.level[rows] == block.level[rows.flat[0]]):
            leaves.append((tree, int(rows.flat[0])))
            return -len(leaves)
        half = rows.shape[axis] // 2
        sides = zip(np.split(rows, [half], axis), (cuts[axis][: half - 1], cuts[axis][half:]), strict=True)
        below, above = (grown(tree, part, [*cuts[:axis], own, *cuts[axis + 1 :]]) for part, own in sides)
        splits.append((arguments.index(list(block.grid)[axis]), cuts[axis][half - 1], below, above))
        return len(splits) - 1

    roots = [grown(at, _reached(each), [_cells(each, one)[1] for one in each.grid]) for at, each in enumerate(blocks)]
    firsts = np.cumsum([0, *(block.width for block in blocks)])
    limits.WEIGHTS.check(len(leaves) * int(firsts[-1]))
    values = np.zeros((len(leaves), firsts[-1]))
    for leaf, (tree, row) in enumerate(leaves):
        values[leaf, firsts[tree] : firsts[tree + 1]] = blocks[tree].level[row]
    table = np.array(splits).reshape(-1, 4)
    nodes = np.append(table[:, 2:], roots).astype(np.int64)
    children, starts = np.split(np.where(nodes < 0, len(splits) + ~nodes, nodes), [2 * len(splits)])
    forest = Forest(
        0, table[:, 0].astype(np.int64), table[:, 1], children.reshape(-1, 2), starts, values, np.zeros(firsts[-1])
    )
    forest = forest.reading(at for at, each in enumerate(arguments) if each.source > 0)
    parts, codes = [_read(builder, argument) for argument in arguments], {}
    for unit, argument in enumerate(arguments):
        if argument.source < 0:
            places = np.arange(builder.width(argument.source))
            codes[unit] = sum(part.size for part in parts) + places, places.astype(np.float64)
            parts.append(value(argument.source, places.shape, FLOAT64))
    source = builder.stored(_end_to_end(parts)).terms[0][0]
    builder.layers.append(replace(forest.on_categories(codes), source=source))
    return value(len(builder.layers), (int(firsts[-1]),), FLOAT64)


def _table(builder: Builder, blocks: Sequence[Block]) -> Tensor:
    rows = list(map(_pieces, blocks))
    longest = max(each.shape[1] for each in rows)
    limits.WEIGHTS.check(4 * longest * len(rows))
    table = np.stack([np.pad(each, ((0, 0), (0, longest - each.shape[1])), mode="edge") for each in rows], axis=1)
    read = _end_to_end([_read(builder, block.argument) for block in blocks])
    return builder.nonlinear(read, lambda source: Table(source, table[0, :, :-1], *table[1:]))


def _pieces(block: Block) -> Floats:
    """For one function: the end, slope, intercept and error of each piece, which covers rounding the argument."""
    argument, lines = block.argument, block.as_lines()[:4, :, 0]
    starts, smooth = block.grid[argument], block.varies[1:, 0] & block.varies[:-1, 0]
    goes_on = smooth & (lines[:, 1:] == lines[:, :-1]).all(axis=0) & (starts[1:] != 0)
    block = block.on({argument: starts[np.append([True, True], ~goes_on[1:])]})
    low, high = block.span[:, :, 0]
    long = block.varies[:, 0] & (np.maximum(-low, high) > 16 * np.minimum(np.abs(low), np.abs(high)))
    ranks = argument.rank(SCALES)
    ranks = ranks[long[block.grid[argument].searchsorted(ranks, side="right") - 1]]
    block = merged(block.on({argument: np.union1d(block.grid[argument], ranks)}))
    (cells, cuts), kind = _cells(block, argument), np.finfo(f"f{argument.bits // 8}")
    slope, intercept, drift, error, _ = block.as_lines()[:, cells, 0]
    span = block.sloped_span[:, cells, 0]
    error = (drift * span + error + np.abs(slope) * (np.abs(span) * float(kind.eps) / 2 + float(kind.tiny))).max(axis=0)
    pieces = np.array([slope, intercept, error * (1 + 2.0**-20)])
    pieces[:, undefined(block)[cells, 0] | ~(error < UNKNOWN)] = [[0], [0], [UNKNOWN]]
    pieces = np.vstack([np.append(cuts, np.inf), pieces])
    if takes_nan(block, argument):  # the piece of a missing value says nothing of the numbers below it
        return np.column_stack([[BELOW_MISSING, 0, 0, UNKNOWN], pieces])
    return pieces
