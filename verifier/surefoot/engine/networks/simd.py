"""`Lanes`: a few floats that compiled code holds in vector registers, and works on all at once.

It adds, subtracts, multiplies and divides like a NumPy vector of length `WIDTH`, with another or with a float.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias, cast

import numpy as np
from llvmlite import ir
from numba.core import types
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from surefoot.engine.compiled import Ints
from surefoot.graph.layers import Floats

Lanes: TypeAlias = Floats

WIDTH = 16
"""Measured to be no slower than 8 with AVX2, and faster with AVX-512."""

HALF = WIDTH // 2

_VECTOR, _INDEX = ir.VectorType(ir.DoubleType(), WIDTH), ir.IntType(32)
_ALIGNMENT = 64


class _LanesType(types.Type):
    pass


_LANES = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _VECTOR))


def lane_rows(count: int) -> Floats:
    """An array of this many rows for `load` and `store`, none of which straddles a cache line."""
    room = np.zeros(count * WIDTH + _ALIGNMENT // 8)
    skipped = -room.ctypes.data % _ALIGNMENT // 8
    return room[skipped : skipped + count * WIDTH].reshape(count, WIDTH)


def _shuffled(builder: Any, first: Any, second: Any, places: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.Constant(ir.VectorType(_INDEX, len(places)), places))


def _spread(builder: Any, value: Any) -> Any:
    if value.type == _VECTOR:
        return value
    first = builder.insert_element(ir.Constant(_VECTOR, ir.Undefined), value, _INDEX(0))
    return _shuffled(builder, first, first, [0] * WIDTH)


def _define(operations: tuple[Any, Any], instruction: str) -> None:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return getattr(builder, instruction)(*(_spread(builder, value) for value in arguments), flags=["contract"])

    pairs = [(_LANES, _LANES), (_LANES, types.float64), (types.float64, _LANES)]
    for operation in operations:
        type_callable(operation)(lambda _: lambda left, right: _LANES if (left, right) in pairs else None)
        for pair in pairs:
            lower_builtin(operation, *pair)(generate)


_define((operator.add, operator.iadd), "fadd")
_define((operator.sub, operator.isub), "fsub")
_define((operator.mul, operator.imul), "fmul")
_define((operator.truediv, operator.itruediv), "fdiv")


def _row(context: Any, builder: Any, kind: Any, array: Any, row: Any) -> Any:
    data = context.make_array(kind)(context, builder, array).data
    return builder.gep(builder.bitcast(data, _VECTOR.as_pointer()), [row])


@intrinsic
def _load(typing: Any, rows: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_row(context, builder, rows, *arguments), align=8)

    return _LANES(rows, types.intp), generate


@intrinsic
def _store(typing: Any, rows: Any, row: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _row(context, builder, rows, *arguments[:2]), align=8)

    return types.void(rows, types.intp, _LANES), generate


@intrinsic
def _filled(typing: Any, value: Any) -> Any:
    return _LANES(types.float64), lambda context, builder, signature, arguments: _spread(builder, arguments[0])


@intrinsic
def _mirrored(typing: Any, values: Any, places: Any, shift: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = builder.gep(context.make_array(values)(context, builder, arguments[0]).data, [arguments[2]])
        listed = context.make_array(places)(context, builder, arguments[1]).data
        half = ir.Constant(ir.VectorType(ir.DoubleType(), HALF), ir.Undefined)
        for lane in map(_INDEX, range(HALF)):
            place = builder.load(builder.gep(listed, [lane]))
            half = builder.insert_element(half, builder.load(builder.gep(data, [place])), lane)
        return _shuffled(builder, half, builder.fneg(half), list(range(WIDTH)))

    return _LANES(values, places, types.intp), generate


@intrinsic
def _if_above(typing: Any, left: Any, right: Any, then: Any, otherwise: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        lanes = [_spread(builder, value) for value in arguments]
        return builder.select(builder.fcmp_ordered(">", *lanes[:2]), *lanes[2:])

    return _LANES(*(kind if kind == _LANES else types.float64 for kind in (left, right, then, otherwise))), generate


@intrinsic
def _any_above(typing: Any, left: Any, right: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.fcmp_ordered(">", *(_spread(builder, value) for value in arguments))
        return builder.icmp_unsigned("!=", builder.bitcast(bits, ir.IntType(WIDTH)), ir.IntType(WIDTH)(0))

    return types.boolean(_LANES, right if right == _LANES else types.float64), generate


@intrinsic
def _summed(typing: Any, value: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        sums = arguments[0]
        while half := sums.type.count // 2:
            parts = (_shuffled(builder, sums, sums, list(range(start, start + half))) for start in (0, half))
            sums = builder.fadd(*parts)
        return builder.extract_element(sums, _INDEX(0))

    return types.float64(_LANES), generate


load = cast(Callable[[Floats, int], Lanes], _load)
"""(rows, row): a row of an array from `lane_rows`."""

store = cast(Callable[[Floats, int, Lanes], None], _store)

filled = cast(Callable[[float], Lanes], _filled)

mirrored = cast(Callable[[Floats, Ints, int], Lanes], _mirrored)
"""(values, places, shift): values[places[:HALF] + shift], and then their negatives."""

if_above = cast(Callable[[Lanes | float, Lanes | float, Lanes | float, Lanes | float], Lanes], _if_above)
"""(left, right, then, otherwise): np.where(left > right, then, otherwise)."""

any_above = cast(Callable[[Lanes, Lanes | float], bool], _any_above)

summed = cast(Callable[[Lanes], float], _summed)
