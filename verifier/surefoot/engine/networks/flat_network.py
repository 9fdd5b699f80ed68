"""A network as flat arrays that compiled code can walk, dense layers and convolutions alike."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from surefoot.engine.compiled import LANES, Ints, add_scaled, dot, helper
from surefoot.graph.cover import cover_of
from surefoot.graph.layers import Affine, Floats, Matrix, Network, kept_while_alive

LONGEST_SKIP = 2 * LANES
"""A run goes on over zeros, to a weight this far ahead, which saves starting another."""


class FlatNetwork(NamedTuple):
    """Every number that the network computes has a slot: the inputs first, the outputs last.

    A ReLU's slot holds the slot of its input in `source`, and its number in `neuron`; other slots hold −1 in both.
    An affine slot j owns the runs first_run[j] to first_run[j + 1]. A run is a stretch of weights for neighbouring
    slots: it reads from slot `start`, and its weights lie from offset[run] to offset[run + 1], padded with zeros.
    So a dense row is one run, and a convolution's row has one for each line of its kernel. An array that runs are
    applied to needs `LANES` spare places at its end. `cover` holds rate, underflow and limit: over the reals, then
    in the layer's own precision.
    """

    inputs: int
    outputs: int
    source: Ints
    neuron: Ints
    first_run: Ints
    start: Ints
    offset: Ints
    weights: Floats
    bias: Floats
    bias_size: Floats
    cover: Floats


@kept_while_alive
def flattened(network: Network) -> FlatNetwork:
    edges = np.cumsum([0, *network.sizes])
    source, bias, bias_size = np.full(edges[-1], -1), np.zeros(edges[-1]), np.zeros(edges[-1])
    cover = np.full((2, edges[-1], 3), np.inf)
    runs = [(np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0, np.int64), np.zeros(0))]
    for value, layer in enumerate(network.layers, start=1):
        slots = slice(edges[value], edges[value + 1])
        if isinstance(layer, Affine):
            bias[slots], bias_size[slots] = layer.bias, np.maximum(layer.bias_size, np.abs(layer.bias))
            for covered in (0, 1):
                bound = cover_of(layer, bool(covered))
                cover[covered, slots] = bound.rate, bound.underflow, bound.limit
            runs += [_runs(weights, edges[value], edges[read]) for read, weights in layer.terms]
        else:
            source[slots] = np.arange(edges[layer.source], edges[layer.source + 1])
    owner, start, length, weights = (np.concatenate(column) for column in zip(*runs, strict=True))
    order = np.argsort(owner, kind="stable")
    offset = np.concatenate([[0], np.cumsum(length[order])])
    moved = np.repeat((np.cumsum(length) - length)[order] - offset[:-1], length[order])
    weights = weights[moved + np.arange(len(weights))]
    neuron = np.where(source >= 0, np.cumsum(source >= 0) - 1, -1)
    first_run = np.searchsorted(owner[order], np.arange(edges[-1] + 1))
    by_run = first_run, start[order], offset, weights
    return FlatNetwork(network.inputs, network.outputs, source, neuron, *by_run, bias, bias_size, cover)


def _runs(weights: Matrix, first_row: int, first_column: int) -> tuple[Ints, Ints, Ints, Floats]:
    """The owning slot, first slot read and padded length of each of a matrix's runs, and all their weights."""
    matrix = sparse.csr_array(weights).sorted_indices()
    rows, columns = np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr)), matrix.indices.astype(np.int64)
    steps = np.diff(columns, prepend=0)
    opens = (np.diff(rows, prepend=-1) > 0) | (steps > LONGEST_SKIP) | (steps == 0)
    run, first = np.cumsum(opens) - 1, np.flatnonzero(opens)
    place = columns - columns[first][run]
    length = np.maximum.reduceat(place, first) // LANES * LANES + LANES if len(first) else first
    packed = np.zeros(length.sum())
    packed[(np.cumsum(length) - length)[run] + place] = matrix.data
    return rows[first] + first_row, columns[first] + first_column, length, packed


@helper
def evaluate(flat: FlatNetwork, values: Floats) -> None:
    """Fill `values` from the inputs at its start."""
    for slot in range(flat.inputs, len(flat.source)):
        if flat.source[slot] >= 0:
            values[slot] = max(values[flat.source[slot]], 0.0)
        else:
            total = flat.bias[slot]
            for run in range(flat.first_run[slot], flat.first_run[slot + 1]):
                offset = flat.offset[run]
                total += dot(values, flat.start[run], flat.weights, offset, flat.offset[run + 1] - offset)
            values[slot] = total


@helper
def hand_back(flat: FlatNetwork, slot: int, scale: float, coefficients: Floats) -> None:
    """Add a multiple of an affine slot's weights to the coefficients of the slots that it reads."""
    for run in range(flat.first_run[slot], flat.first_run[slot + 1]):
        offset = flat.offset[run]
        add_scaled(coefficients, flat.start[run], scale, flat.weights, offset, flat.offset[run + 1] - offset)
