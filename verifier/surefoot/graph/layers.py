"""A model as a graph of layers over flat vectors: affine maps, and ReLUs or other functions of one value.

Value 0 is the input, value i + 1 is the result of layer i, and the last value is the output. A layer may read any
earlier value, which gives residual connections. Every supported operator is written in a few kinds of layer, so the
engines, the MILP encoder and the checker all take whatever the reader takes.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, wraps
from typing import TypeAlias, TypeVar

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Floats: TypeAlias = NDArray[np.float64]
Matrix: TypeAlias = Floats | sparse.csr_array
"""Dense for fully connected weights. Sparse for all else: a convolution holds only its kernel's taps."""

MAX_FOLDED_SCALE = 2.0**24
"""Scale factors folded into one `Affine` multiply to within this factor of 1, so the cover can bound their effect."""

STEEP = 1.0009765625
"""A ReLU's default lower slope is 1 if high > −low · STEEP, else 0. Not quite 1, since high = −low is common."""

Key = TypeVar("Key")
Made = TypeVar("Made")


def kept_while_alive(make: Callable[[Key], Made]) -> Callable[[Key], Made]:
    """Keep what is made of a network, layer or matrix for as long as that lives. The result must not refer to it."""
    kept: dict[int, Made] = {}

    @wraps(make)
    def made(key: Key) -> Made:
        if id(key) not in kept:
            kept[id(key)] = make(key)
            weakref.finalize(key, kept.pop, id(key), None)
        return kept[id(key)]

    return made


@dataclass(frozen=True, eq=False)
class Affine:
    """y = Σ weights · value[source] + bias: one operator of the file, with the elementwise steps that follow it.

    A runtime may fuse and reorder those steps, so they share one account of rounding. On its way to y, each product
    and each part of the bias is rounded at most `roundings` times, in `precision`. Zero roundings mark a layer that
    only restates an exact operation, such as the difference inside a maximum. Two terms on one source stay apart,
    and `bias_size` sums the absolute parts of the bias, because what cancels over the reals still causes error.
    """

    terms: tuple[tuple[int, Matrix], ...]
    bias: Floats
    bias_size: Floats
    roundings: int
    precision: type[np.floating] = np.float32


@dataclass(frozen=True, eq=False)
class Nonlinear:
    """y = self(value[source]), over the reals, for one value or a matrix of them in rows."""

    source: int

    def width(self, read: int) -> int:
        """The length of the result, from that of the source."""
        return read

    def __call__(self, read: Floats) -> Floats:
        raise NotImplementedError


class Relu(Nonlinear):
    """y = max(value[source], 0), where the source is the result of an `Affine`."""

    def __call__(self, read: Floats) -> Floats:
        return np.maximum(read, 0.0)


Layer: TypeAlias = Affine | Nonlinear


@dataclass(frozen=True, eq=False)
class Network:
    """A function from `inputs` numbers to the last layer's result. Equal only to itself, so it can key a cache."""

    inputs: int
    layers: tuple[Layer, ...]

    @cached_property
    def sizes(self) -> tuple[int, ...]:
        """The length of every value."""
        sizes = [self.inputs]
        for layer in self.layers:
            sizes.append(len(layer.bias) if isinstance(layer, Affine) else layer.width(sizes[layer.source]))
        return tuple(sizes)

    @property
    def outputs(self) -> int:
        return self.sizes[-1]

    @property
    def neurons(self) -> int:
        """The number of ReLUs."""
        return sum(self.sizes[layer.source] for layer in self.layers if isinstance(layer, Relu))

    @cached_property
    def kinds(self) -> frozenset[type]:
        """The kinds of layer that it has besides affine ones."""
        return frozenset(map(type, self.layers)) - {Affine}

    def values(self, points: Floats, errors: Mapping[int, Floats] | None = None) -> list[Floats]:
        """Every value in float64, for one point or a matrix of them in rows. `errors` are added, by value."""
        values = [np.asarray(points, dtype=np.float64)]
        for layer in self.layers:
            if isinstance(layer, Nonlinear):
                result = layer(values[layer.source])
            else:
                result = np.zeros(values[0].shape[:-1] + layer.bias.shape) + layer.bias
                for source, weights in layer.terms:
                    result += (weights @ values[source].T).T
            values.append(result + errors.get(len(values), 0.0) if errors else result)
        return values

    def __call__(self, points: Floats) -> Floats:
        return self.values(points)[-1]

    def then(self, other: Network) -> Network:
        """The network that feeds this one's output to `other`."""
        if other.inputs != self.outputs:
            raise ValueError(f"cannot feed {self.outputs} outputs to {other.inputs} inputs")
        return Network(self.inputs, self.layers + _renumbered(other.layers, len(self.layers), len(self.layers)))

    def beside(self, other: Network) -> Network:
        """The network that gives both the same input, and returns this one's outputs followed by the other's."""
        if other.inputs != self.inputs:
            raise ValueError(f"cannot share an input between {self.inputs} and {other.inputs} inputs")
        layers = self.layers + _renumbered(other.layers, 0, len(self.layers))
        total = self.outputs + other.outputs
        first = sparse.eye_array(total, self.outputs, format="csr")
        second = sparse.eye_array(total, other.outputs, k=-self.outputs, format="csr")
        terms = ((len(self.layers), first), (len(layers) if other.layers else 0, second))
        return Network(self.inputs, (*layers, Affine(terms, np.zeros(total), np.zeros(total), roundings=0)))


def _renumbered(layers: tuple[Layer, ...], new_input: int, shift: int) -> tuple[Layer, ...]:
    def moved(source: int) -> int:
        return source + shift if source else new_input

    return tuple(
        replace(layer, source=moved(layer.source))
        if isinstance(layer, Nonlinear)
        else replace(layer, terms=tuple((moved(source), weights) for source, weights in layer.terms))
        for layer in layers
    )
