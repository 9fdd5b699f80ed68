"""Turns tensors into layers, as late as the float cover allows."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
from scipy import sparse

from surefoot.errors import InputError
from surefoot.graph.curves import Smooth
from surefoot.graph.forest import read_directly
from surefoot.graph.layers import MAX_FOLDED_SCALE, Affine, Floats, Layer, Matrix, Network, Nonlinear, Relu
from surefoot.graph.onnx import limits
from surefoot.graph.onnx.tensor import (
    NOTHING,
    Indices,
    Shape,
    Tensor,
    broadcast,
    exact_sum,
    merged,
    negated,
    rounded,
    take,
    times,
    value,
)

MOST_REPEATS = 8
"""A sum that repeats its sources more often becomes a layer, or sums of sums would grow exponentially."""


class Builder:
    """The layers so far.

    Which columns of the input are categories is known only at the end. Until then, source 0 has one number for each
    column, and source −1 − c is the one-hot form of column c. `imputed` holds each column and text that an imputer
    replaces, which therefore cannot be a category; and `spelt` the columns of numbers that are cast to text.
    """

    def __init__(self, columns: int) -> None:
        self.columns = columns
        self.layers: list[Layer] = []
        self.categories: dict[int, tuple[str | int, ...]] = {}
        self.imputed: set[tuple[int, str]] = set()
        self.spelt: set[int] = set()
        self._stored: dict[Tensor, Tensor] = {}
        self._before_scaling: dict[Tensor, Tensor] = {}
        self._fusing: dict[int, set[int]] = {}
        self._neurons = 0
        self._weights = 0
        self._elements = 0

    def count_elements(self, count: int) -> None:
        self._elements += count
        limits.ALL_ELEMENTS.check(self._elements)

    def latest(self, tensor: Tensor) -> Tensor:
        """The tensor as an operator should read it: from its layer, if it has become one."""
        is_long = tensor.roundings > 0 and len(tensor.terms) - len(dict(tensor.terms)) > MOST_REPEATS
        return self.stored(tensor) if tensor in self._stored or is_long else tensor

    def stored(self, tensor: Tensor) -> Tensor:
        """The tensor as the result of an `Affine` of its own."""
        if tensor not in self._stored:
            self._weights += sum(weights.size for _, weights in tensor.terms)
            limits.WEIGHTS.check(self._weights)
            terms = tuple((source, _tidy(weights)) for source, weights in tensor.terms)
            if not all(np.isfinite(numbers).all() for numbers in (tensor.bias_size, *(each.data for _, each in terms))):
                raise InputError("its constants multiply to more than float64 can hold. Scale them down.")
            for number in self._fused_with(tensor):
                earlier = self.layers[number - 1]
                assert isinstance(earlier, Affine)
                self.layers[number - 1] = replace(earlier, roundings=earlier.roundings + tensor.roundings)
            self.layers.append(Affine(terms, tensor.bias, tensor.bias_size, tensor.roundings, tensor.precision))
            self._stored[tensor] = value(len(self.layers), tensor.shape, tensor.dtype)
        return self._stored[tensor]

    def exact(self, tensor: Tensor) -> Tensor:
        """The tensor with no rounding pending, so that it can stand twice in an exact identity."""
        return self.stored(tensor) if tensor.roundings else tensor

    def whole(self, tensor: Tensor) -> Tensor:
        """The tensor as copies from one layer."""
        copied = None if tensor.roundings else tensor.copied_from()
        return tensor if copied and copied[0] > 0 else self.stored(tensor)

    def width(self, source: int) -> int:
        if source <= 0:
            return len(self.categories[-1 - source]) if source else self.columns
        layer = self.layers[source - 1]
        return len(layer.bias) if isinstance(layer, Affine) else layer.width(self.width(layer.source))

    def linear(self, matrix: Matrix, tensor: Tensor, shape: Shape) -> Tensor:
        """matrix · tensor. In a sum of n products, each is rounded once and meets at most n − 1 additions."""
        limits.ELEMENTS.check(math.prod(shape))
        operand = tensor if tensor.is_selection else self.stored(tensor)
        terms = tuple((source, matrix @ choice) for source, choice in operand.terms)
        products = int((matrix != 0).sum(axis=1).max(initial=1))
        zeros = np.zeros(matrix.shape[0])
        roundings = operand.roundings + products
        return Tensor(shape, operand.dtype, terms, zeros, zeros, operand.precision, roundings, weighted=True)

    def scaled(self, tensor: Tensor, factors: Floats, roundings: int) -> Tensor:
        """tensor · factors, elementwise. Factors too far from 1 to be folded become the weights of a new layer.

        A runtime may fuse the two layers all the same, so each also counts the other's roundings. A weight that then
        underflows is off by the least normal number, on values within the first layer's limit: by one rounding of 1.
        """
        sizes = np.abs(factors)
        stretch = max(float(sizes.max()), 1 / float(sizes.min())) if sizes.min() else math.inf
        if tensor.stretch * stretch > MAX_FOLDED_SCALE and not tensor.is_selection:
            before = self.stored(self._before_scaling.setdefault(tensor, rounded(tensor, 0)))
            self._fusing[before.terms[0][0]] = {before.terms[0][0], *self._fused_with(tensor)}
            tensor = replace(before, roundings=tensor.roundings, weighted=tensor.weighted)
        tensor = broadcast(tensor, np.broadcast_shapes(tensor.shape, factors.shape))
        tensor = replace(rounded(times(tensor, factors), roundings), stretch=tensor.stretch * stretch)
        if tensor.weighted and self._fused_with(tensor):
            lost = np.broadcast_to(sizes > 0, tensor.shape).ravel() / tensor.roundings
            return replace(tensor, bias_size=tensor.bias_size + lost)
        return tensor

    def _fused_with(self, tensor: Tensor) -> set[int]:
        """The layers that were parted from this tensor by `scaled`."""
        return {number for source, _ in tensor.terms for number in self._fusing.get(source, ())}

    def relu(self, tensor: Tensor) -> Tensor:
        return self.nonlinear(tensor, Relu)

    def curve(self, tensor: Tensor, name: str, parameter: Floats | float = 0.0) -> Tensor:
        return self.nonlinear(tensor, lambda source: Smooth(source, name, parameter))

    def nonlinear(self, tensor: Tensor, make: Callable[[int], Nonlinear]) -> Tensor:
        """Each element through a layer, which `make` gives for the number of the value that it reads."""
        self._neurons += tensor.size
        limits.NEURONS.check(self._neurons)
        source = self._whole_layer(tensor)
        if source is None or not isinstance(self.layers[source - 1], Affine):
            source = self.stored(tensor).terms[0][0]
        self.layers.append(make(source))
        return value(len(self.layers), tensor.shape, tensor.dtype)

    def largest(self, tensor: Tensor, groups: Indices) -> Tensor:
        """The largest element of each group, whose indices lie along the last axis.

        max(a, b) = a + relu(b − a), in a balanced tree. A ReLU in front moves behind, where it takes fewer neurons.
        """
        before = self._before_relu(tensor)
        if before is not None:
            return self.relu(self.largest(before, groups))
        present = groups.reshape(-1, groups.shape[-1]) != NOTHING
        if not present.any(axis=1).all():
            raise InputError("one of its windows holds only padding. Use less padding.")
        limits.NEURONS.check(int(present.sum()) - len(present))
        owners = np.nonzero(present)[0]
        rivals = take(self.exact(tensor), groups[groups != NOTHING])
        while len(owners) > len(present):
            rivals, owners = self._play_round(rivals, owners)
        return replace(rivals, shape=groups.shape[:-1])

    def finish(self, output: Tensor, placements: dict[int, sparse.csr_array]) -> Network:
        """The layers that `output` needs. `placements` gives each source up to 0 as a selection of the real input."""
        last = self._whole_layer(output) or self.stored(output).terms[0][0]
        needed = {last}
        for number in range(last, 0, -1):
            if number in needed:
                layer = self.layers[number - 1]
                needed.update([layer.source] if isinstance(layer, Nonlinear) else (source for source, _ in layer.terms))
        numbers = {old: new for new, old in enumerate(sorted(each for each in needed if each > 0), start=1)}
        layers = tuple(_renumbered(self.layers[old - 1], numbers, placements) for old in numbers)
        return read_directly(Network(placements[0].shape[1], layers))

    def _play_round(self, rivals: Tensor, owners: Indices) -> tuple[Tensor, Indices]:
        """Replace neighbours that have one owner, two by two, with the larger."""
        place_in_group = np.arange(len(owners)) - np.searchsorted(owners, owners)
        firsts = np.flatnonzero(place_in_group % 2 == 0)
        paired = np.append(owners, NOTHING)[firsts + 1] == owners[firsts]
        gains = self.relu(exact_sum(take(rivals, firsts[paired] + 1), negated(take(rivals, firsts[paired]))))
        gains = take(gains, np.where(paired, paired.cumsum() - 1, NOTHING))
        return exact_sum(take(rivals, firsts), gains), owners[firsts]

    def _whole_layer(self, tensor: Tensor) -> int | None:
        """The number of the layer's value that the tensor is, element for element; if there is one."""
        copied = None if tensor.roundings else tensor.copied_from()
        if copied and copied[0] > 0 and np.array_equal(copied[1], np.arange(tensor.terms[0][1].shape[1])):
            return copied[0]
        return None

    def _before_relu(self, tensor: Tensor) -> Tensor | None:
        """The tensor whose ReLU this one is; if there is one."""
        if tensor.roundings or not tensor.is_selection or len(tensor.terms) != 1:
            return None
        source, choice = tensor.terms[0]
        layer = self.layers[source - 1] if source > 0 else None
        return replace(tensor, terms=((layer.source, choice),)) if isinstance(layer, Relu) else None


def _tidy(weights: Matrix) -> Matrix:
    return sparse.csr_array(weights).sorted_indices() if sparse.issparse(weights) else np.ascontiguousarray(weights)


def _renumbered(layer: Layer, numbers: dict[int, int], placements: dict[int, sparse.csr_array]) -> Layer:
    if isinstance(layer, Nonlinear):
        return replace(layer, source=numbers[layer.source])
    as_it_is = len(placements) == 1 and placements[0].shape[0] == placements[0].nnz
    terms = (
        (numbers[source], weights) if source > 0 else (0, _tidy(weights if as_it_is else weights @ placements[source]))
        for source, weights in layer.terms
    )
    no_terms = len(layer.bias), placements[0].shape[1]
    return replace(layer, terms=merged(terms) or ((0, sparse.csr_array(no_terms)),))
