"""Bounds over one box: affine arithmetic forward, then substitution backward.

These are the checker's steps `forward` and `sweep` (surefoot/proof/bounds.py), with the same slopes and more slack.
"""

from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
from scipy import sparse

from surefoot.engine.compiled import padded
from surefoot.engine.networks.lowdim import kernels
from surefoot.engine.networks.lowdim.kernels import CENTRE, MIDDLE, REACH, SLOPE, TINY, Lines
from surefoot.graph.cover import cover_of
from surefoot.graph.layers import Affine, Floats, Matrix, Network, Nonlinear, Relu, kept_while_alive

Ranges: TypeAlias = dict[int, tuple[Floats, Floats]]
"""The low and high ends of each affine layer's result, by the index of that value."""

SLACK_PER_TERM = 2.0**-48
"""32 times the error of one float64 operation, for each term that a sum can have."""


class _Weights(NamedTuple):
    rows: Lines
    columns: Lines
    row_sizes: Floats


@kept_while_alive
def _weights(matrix: Matrix) -> _Weights:
    """Kept by matrix, since each picture makes a new network around the model's same matrices."""
    rows = sparse.csr_array(matrix, dtype=np.float64, copy=True)
    rows.sum_duplicates()
    rows.eliminate_zeros()
    lines = [Lines(by.indptr.astype(np.uint32), by.indices.astype(np.uint32), by.data) for by in (rows, rows.tocsc())]
    return _Weights(lines[0], lines[1], abs(rows) @ np.ones(rows.shape[1]))


def _bias(layer: Affine) -> Floats:
    """A strided or read-only array would make numba compile again, while the clock runs."""
    return np.require(layer.bias, np.float64, ["C", "W"])


@dataclass(frozen=True, eq=False)
class Least:
    """For each row: a lower bound, the corner of the box that attains it, and how much the float cover took off it."""

    bounds: Floats
    corners: Floats
    costs: Floats


class BoxBounds:
    """What is known of every value while the input stays in a box. Raises `OverflowError` if a run might overflow.

    `known` are ranges that hold on a larger box. `outputs` are rough values at the middle of the box, and `blame`
    says of each input how much it adds to the looseness: both are for heuristics only.
    """

    def __init__(
        self, network: Network, lower: Floats, upper: Floats, covered: bool, known: Ranges | None = None
    ) -> None:
        assert network.kinds <= {Relu}
        self.network, self.lower, self.upper = network, lower, upper
        self.ranges: Ranges = {}
        self._noise: dict[int, Floats] = {}
        terms = sum(len(layer.terms) for layer in network.layers if isinstance(layer, Affine))
        self._slack = (sum(network.sizes) + 4 * terms + 8) * SLACK_PER_TERM
        free = np.flatnonzero(lower < upper)
        length = MIDDLE + padded(2 + len(free))
        blame = np.zeros(length - SLOPE)
        records = [np.zeros((network.inputs, length))]
        kernels.start_input(records[0], lower, upper, self._slack)
        for value, layer in enumerate(network.layers, start=1):
            records.append(np.zeros((network.sizes[value], length)))
            if isinstance(layer, Nonlinear):
                kernels.relu(records[value], records[layer.source], *self.ranges[layer.source], blame, self._slack)
            else:
                self._affine(value, layer, records, covered, known)
        self._on = [record[:, REACH] != 0 for record in records]
        self.outputs = records[-1][:, CENTRE]
        self.blame = np.zeros(network.inputs)
        self.blame[free] = (blame + np.abs(records[-1][:, SLOPE:]).mean(axis=0))[: len(free)]

    def _affine(self, value: int, layer: Affine, records: list[Floats], covered: bool, known: Ranges | None) -> None:
        parts: Floats | float = 1.0
        for source, matrix in layer.terms:
            weights = _weights(matrix)
            parts = parts + kernels.add_term(records[value], weights.columns, records[source]) + weights.row_sizes
        cover = cover_of(layer, covered)
        size = records[value][:, REACH] + np.maximum(layer.bias_size, np.abs(layer.bias))
        noise = cover.rate * size + cover.underflow * parts
        low, high = np.array(known[value]) if known else np.full((2, len(size)), [[-np.inf], [np.inf]])
        kernels.finish_affine(records[value], _bias(layer), noise, low, high, self._slack)
        if not (np.all(size + parts <= cover.limit) and np.isfinite(noise + high - low).all()):
            raise OverflowError
        self.ranges[value] = (low, high)
        self._noise[value] = noise + self._slack * (size + noise)

    def least(self, rows: Floats) -> Least:
        """Bound rows · outputs from below, by substitution.

        An error in a coefficient matters only in proportion to the value that it multiplies. So the float64 error of
        this pass is paid for as more noise: `slack` times the size of each affine layer.
        """
        layers, sizes, lanes = self.network.layers, self.network.sizes, padded(len(rows))
        pending = {0: np.zeros((sizes[0], lanes)), len(layers): np.zeros((sizes[-1], lanes))}
        pending[len(layers)][:, : len(rows)] = rows.T
        constants, costs = np.zeros(lanes), np.zeros(lanes)
        if layers and isinstance(layers[-1], Relu):  # The checker takes its slack even where these are all off.
            costs[: len(rows)] = self._slack * np.abs(rows) @ np.abs(self.ranges[layers[-1].source]).max(axis=0)

        def handed(source: int) -> Floats:
            if source not in pending:
                pending[source] = np.zeros((sizes[source], lanes))
            return pending[source]

        for value in range(len(layers), 0, -1):
            layer, held = layers[value - 1], pending.pop(value, None)
            if held is None:
                continue
            if isinstance(layer, Nonlinear):
                kernels.back_relu(held, handed(layer.source), *self.ranges[layer.source], constants, self._slack)
            else:
                live = np.empty(sizes[value], dtype=np.bool_)
                kernels.back_bias(held, _bias(layer), self._noise[value], live, constants, costs)
                for source, matrix in layer.terms:
                    scratch = np.empty(sizes[source] + 1, dtype=np.uint32)
                    kernels.back_term(held, live, _weights(matrix).rows, handed(source), self._on[source], scratch)
        slopes, constants, costs = pending[0].T[: len(rows)], constants[: len(rows)], costs[: len(rows)]
        corners = np.where(slopes > 0, self.lower, self.upper)
        size = np.abs(slopes * corners).sum(axis=1) + np.abs(constants) + costs
        bounds = (slopes * corners).sum(axis=1) + constants - costs - self._slack * size - TINY
        return Least(np.where(np.isfinite(bounds), bounds, -np.inf), corners, costs)
