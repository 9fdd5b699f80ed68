"""Turns `packed` steps into `brief` ones, a tenth of the size, by leaving out the hints that ranges can replace.

The checker then follows the search closely but not exactly, so only checking can tell whether the result still proves.
"""

from typing import Any

import numpy as np

from surefoot.engine.networks.proof_steps import text_of
from surefoot.graph.query import Proof
from surefoot.proof.packed import CLOSE, CUT, SPLIT, TYPES, Packed

MOST_NEURONS = 512
"""Brief steps narrow every undecided neuron, where the search of a larger network passes over most."""

DIGITS = 12
"""The binary digits that a cut's multipliers and weights keep."""


def in_brief(proof: Proof) -> Proof:
    if (neurons := len(proof["neurons"])) > MOST_NEURONS:
        return proof
    return proof | {"steps": [_brief(step, neurons) if step[0] == "packed" else step for step in proof["steps"]]}


def _brief(step: list[Any], neurons: int) -> list[Any]:
    """Each close gets the numbers of the last cut with a weight, whose column lies beyond those of all splits."""
    old = Packed.read(step[2:], inputs=2**32, neurons=neurons, rows=0, depth=2**32)
    kinds, each = old.kinds, np.arange(len(old.kinds))
    weighs = old.columns[old.first[1:] - 1] > old.columns[old.first[:-1][kinds == SPLIT]].max(initial=0)
    source = np.where(kinds == CLOSE, np.maximum.accumulate(each * (weighs & (kinds == CUT))), each)
    counts = np.diff(old.first)[source]
    places = np.arange(counts.sum()) + (old.first[source + 1] - counts.cumsum()).repeat(counts)
    digits, powers = np.frexp(numbers := old.numbers[places])
    numbers = np.where(kinds.repeat(counts) == SPLIT, numbers, np.ldexp(np.rint(digits * 2**DIGITS), powers - DIGITS))
    arrays = kinds + 4 * counts, old.columns[places], numbers, old.changes[:, 1]
    return ["brief", step[1], *map(text_of, arrays, TYPES)]
