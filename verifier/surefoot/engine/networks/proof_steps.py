"""From the log of branch and bound to the steps of a proof, which docs/proofs.md defines."""

import zlib
from base64 import b64encode
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from surefoot.engine.compiled import Ints, kernel
from surefoot.engine.networks.circuit import Circuit
from surefoot.engine.networks.problem import Problem
from surefoot.engine.networks.relu_lines import BYTE
from surefoot.graph.layers import Floats
from surefoot.graph.query import Query
from surefoot.proof.packed import CLOSE, CUT, SPLIT, TIGHTEN, TYPES

Bytes: TypeAlias = NDArray[np.uint8]
Flags: TypeAlias = NDArray[np.bool_]

MARKS, BELOW, ABOVE = range(3)


class Steps(NamedTuple):
    """Some entries of the log, with the problem's `columns`. `hints` has three rows of bytes for each entry.

    A tightening has the chosen, the slopes below and those above. A cut has its slopes, where it has a multiplier, and
    where λ is below 0.
    """

    kinds: Ints
    counts: Ints
    columns: Ints
    numbers: Floats
    hints: Bytes


def steps_of(log: Floats, problem: Problem) -> Steps:
    return Steps(*_compacted(log, problem.n, problem.m, problem.r))


def written(pieces: Sequence[Steps], circuit: Circuit, query: Query, polyhedron: int) -> list[list[Any]]:
    """The steps that close a polyhedron, from its whole tree. One cut alone is quicker to check as a plain step."""
    kinds, counts, columns, numbers, hints = map(np.concatenate, zip(*pieces, strict=True))
    free, neurons = len(circuit.free), len(circuit.neurons)
    if len(kinds) == 2 and kinds[0] == CUT and columns.min(initial=free + neurons) >= free + neurons:
        weights = np.bincount(columns - free - neurons, numbers, len(query.unsafe[polyhedron].limits)).tolist()
        cut = ["cut", polyhedron, weights, b64encode(hints[0, 0].tobytes()).decode(), []]
        return [["split_unsafe", polyhedron], cut, ["close"]]
    is_read = (circuit.weights[:neurons, free:] != 0).any(axis=0)
    _prune(kinds, hints, is_read)
    names = np.concatenate([circuit.free, query.network.inputs + np.arange(columns.max(initial=0) + 1)])
    arrays = kinds + 4 * counts, names[columns], numbers, _changes(kinds, hints, is_read)
    return [["packed", polyhedron, *map(text_of, arrays, TYPES)]]


def text_of(array: np.ndarray, kind: str) -> str:
    """The changes to hints repeat nothing but zeros, so looking for more only takes time."""
    packer = zlib.compressobj(4, strategy=zlib.Z_RLE if array.ndim > 1 else zlib.Z_DEFAULT_STRATEGY)
    return b64encode(packer.compress(array.astype(kind, copy=False).tobytes()) + packer.flush()).decode()


@kernel
def _compacted(log: Floats, n: int, m: int, r: int) -> tuple[Ints, Ints, Ints, Floats, Bytes]:
    kinds, counts = np.zeros(len(log), np.int64), np.zeros(len(log), np.int64)
    columns, numbers = np.empty(len(log) * (m + r + 1), np.int64), np.empty(len(log) * (m + r + 1))
    hints, total = np.zeros((len(log), 3, m), np.uint8), 0
    for step in range(len(log)):
        entry, before = log[step], total
        kind = kinds[step] = int(entry[0, 0])
        if kind == SPLIT:
            columns[total], numbers[total], total = int(entry[0, 1]), entry[0, 2], total + 1
        for column in range(n, n + m + r if kind == CUT else n):
            if entry[2, column] != 0:
                columns[total], numbers[total], total = column, entry[2, column], total + 1
        for neuron in range(m if kind >= CUT else 0):
            first, second, third = entry[1, n + neuron], entry[2, n + neuron], entry[3, n + neuron]
            hints[step, 0, neuron], hints[step, 1, neuron] = int(first * BYTE + 0.5), second != 0
            hints[step, 2, neuron] = third < 0 if kind == CUT else int(third * BYTE + 0.5)
        counts[step] = total - before
    return kinds, counts, columns[:total].copy(), numbers[:total].copy(), hints


@kernel
def _prune(kinds: Ints, hints: Bytes, is_read: Flags) -> None:
    """Unchoose each neuron whose range no later step needs, going back from the leaves.

    A cut needs it for a line from above or a multiplier, and a tightening if another neuron reads this one. The
    tightening that empties a part may need them all.
    """
    needed, depth = np.empty(((kinds == CLOSE).sum(), len(is_read)), np.bool_), -1
    for step in range(len(kinds) - 1, -1, -1):
        kind = kinds[step]
        depth += (kind == CLOSE) - (kind == SPLIT)
        for neuron in range(len(is_read)):
            if kind == CLOSE:
                needed[depth, neuron] = is_read[neuron]
            elif kind == SPLIT:
                needed[depth, neuron] |= needed[depth + 1, neuron]
            elif kind == CUT:
                needed[depth, neuron] |= hints[step, 1, neuron] + hints[step, 2, neuron] > 0
            elif kinds[step + 1] == CLOSE:
                needed[depth, neuron] = True
            elif not needed[depth, neuron]:
                hints[step, 0, neuron] = 0


@kernel
def _changes(kinds: Ints, hints: Bytes, is_read: Flags) -> Bytes:
    """What each step adds to the hints that its part has had so far. It leaves alone those that it does not use."""
    m = len(is_read)
    changes = np.zeros((3, len(kinds), m), np.uint8)
    stack, depth = np.zeros(((kinds == CLOSE).sum(), 3, m), np.uint8), 0
    for step in range(len(kinds)):
        kind, now = kinds[step], stack[depth]
        depth += (kind == SPLIT) - (kind == CLOSE)
        for neuron in range(m):
            marks, below, above = now[MARKS, neuron], now[BELOW, neuron], now[ABOVE, neuron]
            first, second, third = hints[step, 0, neuron], hints[step, 1, neuron], hints[step, 2, neuron]
            if kind == CUT:
                below, above = (below, first) if third else (first, above)
            elif kind == TIGHTEN:
                marks, above = ((first & 1) + 2 * second, third) if is_read[neuron] else (first & 1, above)
            for row, new in enumerate((np.uint8(marks), below, above)):
                changes[row, step, neuron], now[row, neuron] = new - now[row, neuron], new
                if kind == SPLIT:
                    stack[depth, row, neuron] = new
    return changes
