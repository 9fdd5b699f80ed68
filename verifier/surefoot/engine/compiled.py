"""How the kernels are compiled, and the two vector operations on which they spend their time.

LLVM unrolls an automatically vectorised loop to sixteen elements and finishes the rest one by one. Our rows are often
not much longer than that, so `add_scaled` and `dot` spell out loops of four elements, over rows padded to fit.
"""

import re
import sys
import zlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeAlias, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, is_jitted
from numpy.typing import NDArray

from surefoot.graph.layers import Floats

Function = TypeVar("Function", bound=Callable[..., Any])
Ints: TypeAlias = NDArray[np.int64]

LANES = 4
"""The float64 numbers in one AVX2 register."""

TINY, TINIEST = 1e-100, 1e-300
"""Added to keep a number off 0. The first can be squared and stay so."""

_VECTOR = ir.VectorType(ir.DoubleType(), LANES)

_IMPORT = re.compile(rb"^from (surefoot\S*) import", re.MULTILINE)

_versions: dict[str, int] = {}


def _version(function: Callable[..., Any]) -> int:
    """A checksum of the function's module, of those of ours that it imports from, and of their kernels' versions.

    numba renews a cached function when its own file changes, but not when a function or a constant that it uses does.
    """
    if function.__module__ not in _versions:
        source = Path(function.__code__.co_filename).read_bytes()
        modules = (sys.modules.get(name.decode()) for name in _IMPORT.findall(source))
        source += b"".join(Path(module.__file__).read_bytes() for module in modules if module and module.__file__)
        called = {value.__module__ for value in function.__globals__.values() if is_jitted(value)}
        _versions[function.__module__] = zlib.crc32(source, sum(_versions.get(name, 0) for name in called))
    return _versions[function.__module__]


def _compile(function: Function, **options: Any) -> Function:
    function.__qualname__ += f"_{_version(function):08x}"
    options.update(nogil=True, error_model="numpy", fastmath={"contract", "nsz", "reassoc"})
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # No folder to keep the cache in: compile in every process.
        return cast(Function, numba.njit(**options)(function))


def kernel(function: Function) -> Function:
    """Compile a function that Python calls, and that may allocate arrays."""
    return _compile(function)


def inner(function: Function) -> Function:
    """Compile a function that allocates nothing and returns no array, which spares it all reference counting."""
    return _compile(function, _nrt=False, no_cfunc_wrapper=True)


def helper(function: Function) -> Function:
    """Like `inner`, for a function that only compiled code calls. Without a way in from Python, it compiles sooner.

    It is always inlined, since a call would copy seven words for each array in the tuples that it takes.
    """
    return _compile(function, _nrt=False, no_cfunc_wrapper=True, no_cpython_wrapper=True, forceinline=True)


def padded(length: int) -> int:
    return -(-length // LANES) * LANES


def _address(context: Any, builder: Any, kind: Any, array: Any, offset: Any) -> Any:
    return builder.gep(context.make_array(kind)(context, builder, array).data, [offset])


def _vector_at(builder: Any, address: Any, index: Any) -> Any:
    return builder.bitcast(builder.gep(address, [index]), _VECTOR.as_pointer())


def _lanes(builder: Any, length: Any) -> Any:
    return cgutils.for_range_slice(builder, length.type(0), length, length.type(LANES))


@intrinsic
def _add_scaled(typing: Any, target: Any, start: Any, scale: Any, row: Any, offset: Any, length: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        sums = _address(context, builder, target, arguments[0], arguments[1])
        terms = _address(context, builder, row, arguments[3], arguments[4])
        factor = ir.Constant(_VECTOR, ir.Undefined)
        for lane in range(LANES):
            factor = builder.insert_element(factor, arguments[2], ir.IntType(32)(lane))
        with _lanes(builder, arguments[5]) as (index, _):
            place = _vector_at(builder, sums, index)
            product = builder.fmul(factor, builder.load(_vector_at(builder, terms, index), align=8), flags=["contract"])
            builder.store(builder.fadd(builder.load(place, align=8), product, flags=["contract"]), place, align=8)

    return types.void(target, types.intp, types.float64, row, types.intp, types.intp), generate


@intrinsic
def _dot(typing: Any, values: Any, start: Any, row: Any, offset: Any, length: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        left = _address(context, builder, values, arguments[0], arguments[1])
        right = _address(context, builder, row, arguments[2], arguments[3])
        total = cgutils.alloca_once(builder, _VECTOR)
        builder.store(ir.Constant(_VECTOR, [0.0] * LANES), total)
        with _lanes(builder, arguments[4]) as (index, _):
            factors = [builder.load(_vector_at(builder, address, index), align=8) for address in (left, right)]
            product = builder.fmul(*factors, flags=["contract"])
            builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
        a, b, c, d = (builder.extract_element(builder.load(total), ir.IntType(32)(lane)) for lane in range(LANES))
        return builder.fadd(builder.fadd(a, c), builder.fadd(b, d))

    return types.float64(values, types.intp, row, types.intp, types.intp), generate


add_scaled = cast(Callable[[Floats, int, float, Floats, int, int], None], _add_scaled)
"""(target, start, scale, row, offset, length): target[start:] += scale · row[offset:], over `padded(length)` places."""

dot = cast(Callable[[Floats, int, Floats, int, int], float], _dot)
"""(values, start, row, offset, length): values[start:] · row[offset:], over `padded(length)` places."""
