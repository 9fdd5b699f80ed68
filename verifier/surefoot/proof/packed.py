"""Reads the four arrays of a `packed` or `brief` step: a tree of splits, cuts and tightenings. See docs/proofs.md."""

import base64
import math
import zlib
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from surefoot.graph.forest import Ints
from surefoot.graph.layers import Floats

CLOSE, SPLIT, CUT, TIGHTEN = range(4)
TYPES, MAX_BYTES = ("<u4", "<u4", "<f8", "u1"), (2**23, 2**24, 2**25, 2**28)
"""Of the heads, columns, numbers and changes."""

MAX_NUMBER = 1e100


@dataclass(frozen=True, eq=False)
class Packed:
    """Step i has the columns and numbers from `first[i]` up to `first[i + 1]`, and `changes` to three rows of hints.

    `brief` steps have one row, the slopes below. The two halves of a split at i go on at i + 1 and at `second[i]`.
    """

    kinds: Ints
    first: Ints
    columns: Ints
    numbers: Floats
    changes: np.ndarray
    second: dict[int, int]
    brief: bool

    @classmethod
    def read(cls, texts: list[Any], inputs: int, neurons: int, rows: int, depth: int, brief: bool = False) -> Self:
        """Raises `ValueError` or `TypeError` for anything that does not follow the format."""
        if len(texts) != len(TYPES):
            raise ValueError("there must be four arrays")
        heads, columns, numbers, changes = map(array_of, texts, TYPES, MAX_BYTES)
        counts, kinds = np.divmod(heads.astype(np.int64), 4)
        first, splits, weighs = np.append(0, counts.cumsum()), kinds == SPLIT, columns >= inputs + neurons
        shape = 1 if brief else 3, len(kinds), neurons
        if not (first[-1] == len(columns) == len(numbers) and len(changes) == math.prod(shape)):
            raise ValueError("the lengths of the arrays do not agree")
        if (columns >= inputs + neurons + rows).any():
            raise ValueError("a column is out of range")
        if (counts[splits] != 1).any() or weighs[first[:-1][splits]].any():
            raise ValueError("a split needs one input or neuron")
        if not (np.abs(numbers) <= MAX_NUMBER).all() or (numbers[weighs] < 0).any():
            raise ValueError(f"a number must be at most {MAX_NUMBER:g} in size, and a weight 0 or more")
        changes = changes.reshape(shape).swapaxes(0, 1)
        return cls(kinds, first, columns, numbers, changes, _second_halves(kinds, depth), brief)

    def by_column(self, steps: Ints, width: int) -> Floats:
        """For each of these steps, a row with its numbers, and 0 elsewhere."""
        table, counts = np.zeros((len(steps), width)), self.first[steps + 1] - self.first[steps]
        rows = np.arange(len(steps)).repeat(counts)
        places = np.arange(len(rows)) + (self.first[steps + 1] - counts.cumsum())[rows]
        table[rows, self.columns[places]] = self.numbers[places]
        return table


def array_of(text: Any, kind: str, most: int) -> np.ndarray:
    stream = zlib.decompressobj()
    try:
        data = stream.decompress(base64.b64decode(text, validate=True), most)
    except zlib.error:
        raise ValueError("an array is not in zlib's format") from None
    if not stream.eof or stream.unused_data:
        raise ValueError(f"an array must be one whole stream, of less than {most:,} bytes")
    return np.frombuffer(data, kind)


def _second_halves(kinds: Ints, depth: int) -> dict[int, int]:
    """Each close ends the first half of the latest split that is still in its first half; or, at the end, the tree."""
    second, splits = {}, list[int]()
    for step in np.flatnonzero(kinds[:-1] <= SPLIT).tolist():
        if kinds[step] == SPLIT:
            splits.append(step)
            if len(splits) >= depth:
                raise ValueError(f"splits are nested more than {depth} deep")
        elif splits:
            second[splits.pop()] = step + 1
        else:
            raise ValueError("steps follow the last close")
    if splits or kinds[-1:].tolist() != [CLOSE]:
        raise ValueError("a close is missing")
    return second
