"""A tensor that depends on the input, held as an affine expression that is not yet a layer.

Each function here keeps one promise. A runtime's value for the tensor differs from the expression's by no more than
`roundings` roundings of each product and each part of the bias, which is the promise of an `Affine`.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from surefoot.graph.layers import Floats, Matrix
from surefoot.graph.onnx import limits

Indices: TypeAlias = NDArray[np.int64]
Shape: TypeAlias = tuple[int, ...]
Term: TypeAlias = tuple[int, Matrix]

NOTHING = -1
"""Among indices: no element, as in padding."""


@dataclass(frozen=True, eq=False)
class Tensor:
    """Σ weights · value[source] + bias, for the elements of one sample in row-major order.

    `dtype` is the type that the file gives the tensor. `precision` is the coarsest that any of its roundings happens
    in, and `stretch` bounds how far from 1 the scale factors folded into it multiply. It is `weighted` if it holds a
    matrix product, into whose weights a runtime may fold later factors.
    """

    shape: Shape
    dtype: np.dtype[Any]
    terms: tuple[Term, ...]
    bias: Floats
    bias_size: Floats
    precision: type[np.floating]
    roundings: int = 0
    stretch: float = 1.0
    weighted: bool = False

    @property
    def size(self) -> int:
        return len(self.bias)

    @property
    def indices(self) -> Indices:
        return np.arange(self.size).reshape(self.shape)

    @cached_property
    def is_selection(self) -> bool:
        """Whether each element is zero or a copy of an earlier one, and none is copied twice.

        Weights applied to a selection only change places, so nothing can cancel.
        """
        if self.stretch != 1 or self.bias_size.any() or len(dict(self.terms)) < len(self.terms):
            return False
        copies = np.zeros(self.size, dtype=np.int64)
        for _, weights in self.terms:
            if isinstance(weights, np.ndarray) or np.any(weights.data != 1):
                return False
            if np.bincount(weights.indices).max(initial=0) > 1:
                return False
            copies += np.diff(weights.indptr)
        return bool(np.all(copies <= 1))

    def copied_from(self) -> tuple[int, Indices] | None:
        """The one value that all elements are copies from, and their places in it; if that is so."""
        if not self.is_selection or len(self.terms) != 1:
            return None
        source, weights = self.terms[0]
        assert not isinstance(weights, np.ndarray)
        return (source, weights.indices.astype(np.int64)) if weights.nnz == self.size else None


def precision_of(dtype: np.dtype[Any]) -> type[np.floating]:
    return np.float32 if dtype == np.float32 else np.float64


def value(source: int, shape: Shape, dtype: np.dtype[Any]) -> Tensor:
    """A value of the network, as it is."""
    size = math.prod(shape)
    places = np.arange(size + 1, dtype=np.int32)
    terms = ((source, sparse.csr_array((np.ones(size), places[:-1].copy(), places), shape=(size, size))),)
    return Tensor(shape, dtype, terms, np.zeros(size), np.zeros(size), precision_of(dtype))


def constant(array: NDArray[Any]) -> Tensor:
    bias = array.astype(np.float64).ravel()
    return Tensor(array.shape, array.dtype, (), bias, np.abs(bias), precision_of(array.dtype))


def gathering(columns: Indices, weights: Floats | float, width: int) -> sparse.csr_array:
    """The matrix whose row i has weights[i, k] in column columns[i, k]. Leading axes are flattened into rows."""
    shape = np.broadcast_shapes(columns.shape, np.shape(weights))
    limits.WEIGHTS.check(math.prod(shape))
    kept = np.broadcast_to((columns != NOTHING) & (weights != 0), shape)
    starts = np.concatenate([[0], np.cumsum(kept.sum(axis=-1))]).astype(np.int32)
    entries = np.broadcast_to(weights, shape)[kept], np.broadcast_to(columns.astype(np.int32), shape)[kept], starts
    return sparse.csr_array(entries, shape=(math.prod(shape[:-1]), width), dtype=np.float64)


def take(tensor: Tensor, indices: Indices) -> Tensor:
    """The elements at these flat indices, with zero for `NOTHING`. Exact."""
    if np.array_equal(indices.ravel(), np.arange(tensor.size)):
        return tensor if indices.shape == tensor.shape else replace(tensor, shape=indices.shape)
    limits.ELEMENTS.check(indices.size)
    limits.WEIGHTS.check(indices.size * sum(weights.size for _, weights in tensor.terms) // max(tensor.size, 1))
    choice = gathering(indices.reshape(-1, 1), 1.0, tensor.size)
    terms = tuple((source, choice @ weights) for source, weights in tensor.terms)
    return replace(
        tensor, shape=indices.shape, terms=terms, bias=choice @ tensor.bias, bias_size=choice @ tensor.bias_size
    )


def broadcast(tensor: Tensor, shape: Shape) -> Tensor:
    limits.ELEMENTS.check(math.prod(shape))
    return take(tensor, np.broadcast_to(tensor.indices, shape))


def joined(parts: Sequence[Tensor], indices: Indices) -> Tensor:
    """`take` from the parts' elements laid end to end. Exact."""
    placed, start = [], 0
    for part in parts:
        inside = (start <= indices) & (indices < start + part.size)
        placed.append(take(part, np.where(inside, indices - start, NOTHING)))
        start += part.size
    return exact_sum(*placed)


def exact_sum(*parts: Tensor) -> Tensor:
    """A sum that no runtime computes: its parts do not overlap, or it restates an exact operation."""
    if len(parts) == 1:
        return parts[0]
    shape = np.broadcast_shapes(*(part.shape for part in parts))
    parts = tuple(broadcast(part, shape) for part in parts)
    return Tensor(
        shape,
        parts[0].dtype,
        merged(term for part in parts for term in part.terms),
        np.sum([part.bias for part in parts], axis=0),
        np.sum([part.bias_size for part in parts], axis=0),
        np.float32 if any(part.precision is np.float32 for part in parts) else np.float64,
        max(part.roundings for part in parts),
        max(part.stretch for part in parts),
        any(part.weighted for part in parts),
    )


def added(first: Tensor, second: Tensor) -> Tensor:
    """A sum that the runtime computes. It may start one side's sum from the other's result, so the counts add."""
    return replace(exact_sum(first, second), roundings=first.roundings + second.roundings + 1)


def rounded(tensor: Tensor, times: int) -> Tensor:
    return replace(tensor, roundings=tensor.roundings + times)


def converted(tensor: Tensor, dtype: np.dtype[Any]) -> Tensor:
    """The tensor in another floating-point type, which rounds unless every value fits."""
    if tensor.dtype == dtype:
        return tensor
    precision = np.float32 if tensor.roundings and tensor.precision is np.float32 else precision_of(dtype)
    return replace(rounded(tensor, int(tensor.dtype != np.float32)), dtype=dtype, precision=precision)


def times(tensor: Tensor, factors: Floats | float) -> Tensor:
    """Each element times its factor, over the reals. `Builder.scaled` is the product that a runtime computes."""
    flat = np.broadcast_to(factors, tensor.shape).ravel()
    terms = tuple((source, _rows_times(weights, flat)) for source, weights in tensor.terms)
    return replace(tensor, terms=terms, bias=tensor.bias * flat, bias_size=tensor.bias_size * np.abs(flat))


def _rows_times(weights: Matrix, factors: Floats) -> Matrix:
    if isinstance(weights, np.ndarray):
        return weights * factors[:, None]
    result = weights.copy()
    result.data *= factors.repeat(np.diff(weights.indptr))
    result.eliminate_zeros()
    return result


def negated(tensor: Tensor) -> Tensor:
    return times(tensor, -1.0)


def merged(terms: Iterable[Term]) -> tuple[Term, ...]:
    """The same sum in fewer terms. Two become one only where no weight of one meets a weight of the other."""
    result: list[Term] = []
    for source, weights in terms:
        for place, (other_source, other) in enumerate(result):
            if source == other_source and type(weights) is type(other) and not ((weights != 0) * (other != 0)).sum():
                result[place] = source, other + weights
                break
        else:
            result.append((source, weights))
    return tuple(result)


def same_function(first: Tensor, second: Tensor) -> bool:
    """Whether the two are one expression, weight for weight, whatever their shapes."""
    return (
        np.array_equal(first.bias, second.bias)
        and np.array_equal(first.bias_size, second.bias_size)
        and [source for source, _ in first.terms] == [source for source, _ in second.terms]
        and not any(abs(one - other).sum() for (_, one), (_, other) in zip(first.terms, second.terms, strict=True))
    )
