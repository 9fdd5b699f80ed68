"""A network as a graph of affine maps and ReLUs over flat vectors.

Value 0 is the input, value i + 1 is the result of layer i, and the last value is the output. A layer may read any
earlier value, which gives residual connections. Every supported operator is written exactly in these two kinds of
layer, so the engine, the MILP encoder and the checker all take whatever the reader takes.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

Floats: TypeAlias = NDArray[np.float64]
Matrix: TypeAlias = Floats | sparse.csr_array
"""Dense for fully connected weights. Sparse for all else: a convolution holds only its kernel's taps."""

MAX_FOLDED_SCALE = 2.0**24
"""Scale factors folded into one `Affine` multiply to within this factor of 1, so the cover can bound their effect."""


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
class Relu:
    """y = max(value[source], 0), where the source is the result of an `Affine`."""

    source: int


Layer: TypeAlias = Affine | Relu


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
            sizes.append(sizes[layer.source] if isinstance(layer, Relu) else len(layer.bias))
        return tuple(sizes)

    @property
    def outputs(self) -> int:
        return self.sizes[-1]

    @property
    def neurons(self) -> int:
        """The number of ReLUs."""
        return sum(self.sizes[layer.source] for layer in self.layers if isinstance(layer, Relu))

    def values(self, points: Floats, errors: Mapping[int, Floats] | None = None) -> list[Floats]:
        """Every value in float64, for one point or a matrix of them in rows. `errors` are added to affine values."""
        values = [np.asarray(points, dtype=np.float64)]
        for layer in self.layers:
            if isinstance(layer, Relu):
                values.append(np.maximum(values[layer.source], 0.0))
            else:
                result = np.zeros(values[0].shape[:-1] + layer.bias.shape) + layer.bias
                for source, weights in layer.terms:
                    result += (weights @ values[source].T).T
                values.append(result + errors[len(values)] if errors else result)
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
        Relu(moved(layer.source))
        if isinstance(layer, Relu)
        else replace(layer, terms=tuple((moved(source), weights) for source, weights in layer.terms))
        for layer in layers
    )
