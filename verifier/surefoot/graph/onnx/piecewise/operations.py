"""What the runtime's operations make of blocks that share a grid.

A sum, product, quotient or cast is correctly rounded, so numpy gives the very same float, and it keeps or reverses
the order of an operand. That is why a comparison turns at one rank of a cell, which bisection finds.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np

from surefoot.graph.curves import LARGEST, Smooth
from surefoot.graph.layers import Floats
from surefoot.graph.onnx.piecewise.cells import Array, Block, Exact, Mask, Unfit, made, turns
from surefoot.graph.onnx.tensor import Indices

Binary: TypeAlias = Callable[[Array, Array], Array]

OWN_ERROR = 2.0**-50
"""Pays for the float64 arithmetic on the lines, as a share of their terms."""

UNDERFLOW = 2.0**-1070
"""Pays for it where its results are subnormal."""

_SPACING = ((-100, -12, 2), (-12, 0, 1 / 64), (0, 2, 1 / 256), (2, 28, 1 / 64), (28, 101, 2))
_OCTAVES = np.concatenate([np.arange(*each) for each in _SPACING])
KNOTS = np.concatenate([2.0**_OCTAVES, -(2.0**_OCTAVES)])
"""Where a power or a logarithm is cut into lines. Most closely above 1, where Yeo-Johnson bends most."""


def arithmetic(operation: Binary, dtype: np.dtype[Any], a: Block, b: Block) -> Block:
    """np.add, np.subtract, np.multiply or np.divide. Whole numbers are followed only where they are constant."""
    wild, varies = a.wild | b.wild, a.varies | b.varies
    x, y = a.level.astype(dtype), b.level.astype(dtype)
    if operation is np.divide:  # the sign of a zero is not followed
        wild = wild | (y == 0) & ~b.varies & ((x != 0) | a.varies | (dtype.kind != "f"))
    if dtype.kind != "f":
        zero = ((x == 0) & ~a.varies & ~a.wild | (y == 0) & ~b.varies & ~b.wild) & (operation is np.multiply)
        level = (x - np.fmod(x, y)) // y if operation is np.divide else operation(x, y)
        return Block(a.grid, np.where(zero, 0, level).astype(dtype), (wild | varies) & ~zero)
    level = operation(np.where(a.varies, 1, x), np.where(b.varies, 1, y))
    if not varies.any():
        return Block(a.grid, level, wild)
    first, second = a.as_lines(), b.as_lines()
    if operation in (np.add, np.subtract):
        sign = 1 if operation is np.add else -1
        lines = first + second * np.reshape([sign, sign, 1, 1, sign], (5, 1, 1))
        lines[4] = np.where(first[4] * second[4] * sign < 0, np.nan, np.sign(lines[4]))
        slop = OWN_ERROR * (np.abs(first[:2]) + np.abs(second[:2]))
    elif (b.varies & (a.varies | (operation is np.divide))).any():
        raise Unfit
    else:
        factor = operation(np.ones(()), np.where(a.varies, second[1], first[1]))
        lines = _times(np.where(a.varies, first, second), factor, np.sign(factor), a.span[0])
        wild, varies, slop = wild | varies & np.isinf(factor), varies & (factor != 0), OWN_ERROR * np.abs(lines[:2])
    varies &= np.isfinite(np.where(a.varies, 0, x)) & np.isfinite(np.where(b.varies, 0, y))

    def exact(ranks: Indices, functions: Indices) -> Array:
        return operation(a.at(ranks, functions).astype(dtype), b.at(ranks, functions).astype(dtype))

    lines[2:4] += slop * [np.where(a.span[0] < 0, -1, 1), np.ones_like(a.span[0])]
    return _rounded(made(a, level, wild, varies, lines, exact, a.steps + b.steps), dtype)


def _times(lines: Floats, factor: Floats, way: Floats, start: Floats) -> Floats:
    """In cells that `start` at these numbers. A slope or a drift that underflows may still count, far from 0."""
    product = lines * [factor, factor, abs(factor), abs(factor), way]
    product[2] += np.where(start < 0, -UNDERFLOW, UNDERFLOW) * (lines[[0, 2]].any(axis=0) & (factor != 0))
    return product


def cast(dtype: np.dtype[Any], a: Block) -> Block:
    """To a type of numbers. Only a constant is followed into a whole number, and only if that can hold it."""
    level = a.level.astype(dtype)
    copy = min(a.copy, 2 ** (np.finfo(dtype).nmant + 1 if dtype.kind == "f" else 8 * dtype.itemsize - 1))
    if dtype.kind != "f":
        wild = a.wild | a.varies | (np.trunc(a.level.astype(np.float64)) != level)
        return Block(a.grid, level, wild, copy=copy)
    if a.lines is None:
        return Block(a.grid, level, a.wild, copy=copy)
    result = made(a, level, a.wild, a.varies, a.lines, lambda ranks, each: a.at(ranks, each).astype(dtype), a.steps)
    return replace(result if np.can_cast(a.level.dtype, dtype) else _rounded(result, dtype), copy=copy)


def _rounded(block: Block, dtype: np.dtype[Any]) -> Block:
    """Allow for one rounding of each result, and give those that overflow cells of their own."""
    if block.lines is None:
        return block
    kind, (slope, intercept, drift, error, way) = np.finfo(dtype), block.lines
    unit, ends, side = float(kind.eps) / 2, slope * block.sloped_span + intercept, np.where(block.span[0] < 0, -1, 1)
    sign = np.where(ends.min(axis=0) >= 0, 1, np.where(ends.max(axis=0) <= 0, -1, 0))
    drift = drift + unit * (drift + np.where(sign, sign * slope, side * np.abs(slope)))
    error = error + unit * (error + np.where(sign, sign * intercept, np.abs(intercept))) + float(kind.tiny)
    block = replace(block, lines=np.where(block.varies, [slope, intercept, drift, error, way], block.lines))
    doubtful = block.varies & ~(np.abs(block.bounds()).max(axis=(0, 1)) < kind.max)
    block = replace(block, wild=block.wild | doubtful & np.isnan(way))
    if len((where := np.nonzero(doubtful & ~block.wild))[0]):
        cells, functions = np.tile(where, 2)
        ends = np.repeat([np.inf, -np.inf], len(where[0]))
        guesses = (np.sign(ends) * float(kind.max) - intercept[cells, functions]) / slope[cells, functions]
        block = block.cut(turns(block, cells, lambda ranks: block.at(ranks, functions) == ends, guesses))
    return made(block, block.level, block.wild, block.varies, block.as_lines(), block.exact, block.steps)


def _parted(a: Block, b: Block, *tests: Binary) -> tuple[Block, Block, Mask]:
    """Both on a grid on which no test turns; and where a test needs their exact results."""

    def undecided() -> Mask:
        finite = np.isfinite(a.level) & np.isfinite(b.level)
        return (a.varies | b.varies) & finite & ~a.wild & ~b.wild

    cells, functions = np.nonzero(undecided())
    first, second = a.as_lines()[:, cells, functions], b.as_lines()[:, cells, functions]
    if not np.all(first[4] * second[4] <= 0):
        raise Unfit

    def asking(test: Binary) -> Callable[[Indices], Mask]:
        return lambda ranks: test(a.at(ranks, functions), b.at(ranks, functions))

    guesses = (second[1] - first[1]) / (first[0] - second[0])
    ranks = np.concatenate([turns(a, cells, asking(test), guesses) for test in tests])
    a, b = a.cut(ranks), b.cut(ranks)
    return a, b, undecided()


def compared(test: Binary, a: Block, b: Block) -> Block:
    if a.lines is None and b.lines is None:
        return Block(a.grid, test(a.level, b.level), a.wild | b.wild)
    a, b, undecided = _parted(a, b, *((np.less, np.greater) if test is np.equal else (test,)))
    level, (cells, functions) = test(a.level, b.level), np.nonzero(undecided)
    level[cells, functions] = test(a.at(a.ends[0, cells], functions), b.at(a.ends[0, cells], functions))
    return Block(a.grid, level, a.wild | b.wild)


def is_nan(a: Block) -> Block:
    return Block(a.grid, np.isnan(a.level), a.wild)


def selected(condition: Block, a: Block, b: Block) -> Block:
    mask = condition.level
    level, wild = np.where(mask, a.level, b.level), condition.wild | np.where(mask, a.wild, b.wild)
    if a.lines is None and b.lines is None:
        return Block(a.grid, level, wild)

    def exact(ranks: Indices, functions: Indices) -> Array:
        return np.where(condition.at(ranks, functions), a.at(ranks, functions), b.at(ranks, functions))

    lines = np.where(mask, a.as_lines(), b.as_lines())
    return made(a, level, wild, lines[4] != 0, lines, exact, a.steps + b.steps)


def with_itself(operation: Binary, a: Block) -> Block:
    """x − x or x / x, which is how some exporters write 0 and 1."""
    a = _around_zero(a) if operation is np.divide else a
    level = np.where(a.varies, 1, a.level).astype(a.level.dtype)
    return Block(a.grid, operation(level, level), a.wild)


def _around_zero(a: Block) -> Block:
    zero = Block(a.grid, np.zeros_like(a.level), np.zeros_like(a.wild))
    return a if a.lines is None else _parted(a, zero, np.less, np.greater)[0]


def bent(name: str, a: Block, parameter: Block) -> Block:
    """A logarithm or a power, as lines between `KNOTS`. Neither bends both ways on one side of 0.

    So its distance from a chord is concave, and at most twice that at the middle.
    """
    if a.lines is None:
        raise Unfit
    a, curve = _around_zero(a), Smooth(0, name, parameter.level[0].astype(np.float64))
    cells, functions = np.nonzero(a.varies)
    low, high = np.sort(a.at_ends()[:, cells, functions], axis=0)
    inside, knots = np.nonzero((low[:, None] < KNOTS) & (high[:, None] > KNOTS))
    slope, intercept = a.as_lines()[:2, cells[inside], functions[inside]]
    a = a.cut(a.argument.rank(np.nan_to_num((KNOTS[knots] - intercept) / slope)))
    (first, last), inner = a.at_ends().astype(np.float64), a.as_lines()
    start, middle, end = curve(np.array([first, (first + last) / 2, last]))
    gain, sag = np.where(first == last, 0, (end - start) / (last - first)), middle - (start + end) / 2
    lines = _times(inner, gain, np.full_like(gain, np.nan), a.span[0])
    lines[1] += start - gain * first + sag
    allowance = np.maximum(curve.allowance(first), curve.allowance(last))
    lines[3] += np.abs(sag) + allowance + OWN_ERROR * (np.abs(gain * first) + np.abs(gain * inner[1]))
    lines[3] += UNDERFLOW * np.abs(last - first)
    level = (np.log(first) if name == "log" else start).astype(a.level.dtype)
    known = np.isnan(level) | ~a.varies & ((first == 0) | np.isinf(first))
    wild = a.wild | ~known & ~(allowance < LARGEST) | (first == 0) & (curve.parameter % 2 == 1) & np.isinf(level)
    wild |= np.isneginf(first) & (name == "power")  # pow and sqrt differ there, and a runtime may take either
    return made(a, level, wild, ~known, lines, None, a.steps)


def best(sign: int, count: int, last: bool, a: Block, twins: Block) -> Block:
    """In each run of `count` functions, the place of the least of sign · result; in a tie the first, or the `last`.

    Functions with equal lines may round differently. They tie throughout only if their `twins` are equal too.
    """
    if a.lines is not None:
        a = a.cut(_changes_of_lead(sign, count, last, a))
    runs = (-1, a.width // count, count)
    ends = (a.level[None] if a.lines is None else a.at_ends()).astype(np.float64) * sign
    ends = ends.reshape(len(ends), *runs)
    place, wild = _least(ends[0], last), a.wild.reshape(runs).any(axis=-1)
    if (
        undefined := np.isnan(ends[0])
    ).any():  # ONNX leaves this open, so it is followed only where it stems from an overflow
        place = np.where(undefined[..., 0], 0, place)
        wild |= undefined.any(axis=-1) & ~(_far_out(a)[:, None] & (not last))
    if a.lines is not None:
        lead = place[None, ..., None]
        lines, bounds = a.lines.reshape(5, *runs), (sign * a.bounds())[::sign].reshape(2, 2, *runs)
        own = np.take_along_axis(lines, lead, axis=-1)
        ahead = _beats(np.take_along_axis(ends, lead, axis=-1), ends, lead, np.arange(count), last)
        opposed = (own[4] * lines[4] <= 0) & ahead.all(axis=0)
        apart = (np.take_along_axis(bounds[1], lead, axis=-1) < bounds[0]).all(axis=0)
        marks = twins.level[0].reshape(1, *runs[1:])
        tied = (own == lines).all(axis=0) & (np.take_along_axis(marks, lead[0], axis=-1) == marks)
        wild |= ~(opposed | apart | tied | undefined | undefined[..., :1]).all(axis=-1)
    return Block(a.grid, place, np.asarray(wild))


def _far_out(block: Block) -> Mask:
    """The cells in which an argument is beyond ±2⁶⁴ throughout."""
    found = np.zeros(1, dtype=bool)
    for argument, starts in block.grid.items():
        far, ends = argument.rank(2.0**64), np.append(starts[1:], 0)
        found = np.logical_or.outer(found, (starts > far) | (ends < -far) & (starts > starts[0])).ravel()
    return found


def _least(values: Floats, last: bool) -> Indices:
    values = np.where(np.isnan(values), np.inf, values)
    return values.shape[-1] - 1 - values[..., ::-1].argmin(axis=-1) if last else values.argmin(axis=-1)


def _beats(own: Array, other: Array, place: Indices, other_place: Indices, last: bool) -> Mask:
    return (own < other) | (own == other) & (place >= other_place if last else place <= other_place)


def _changes_of_lead(sign: int, count: int, last: bool, a: Block) -> Indices:
    """In each cell, where the function that leads at its start loses to the one that leads at its end."""
    first, final = _least(sign * a.at_ends().astype(np.float64).reshape(2, -1, a.width // count, count), last)
    cells, runs = np.nonzero(first != final)
    own, other = first[cells, runs] + runs * count, final[cells, runs] + runs * count
    at: Exact = lambda ranks, functions: sign * a.at(ranks, functions)  # noqa: E731
    return turns(a, cells, lambda ranks: _beats(at(ranks, own), at(ranks, other), own, other, last))
