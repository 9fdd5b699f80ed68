"""What the reader makes of an ONNX file."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal, TypeAlias

from surefoot.graph.layers import Floats, Network

Head: TypeAlias = Literal["none", "sigmoid", "softmax", "log_softmax"]

MISSING = -(2.0**100)
"""Stands for a missing value among a network's inputs. The file itself is given NaN."""


@dataclass(frozen=True)
class Column:
    """One number of the file's flattened inputs; or one category that the graph itself one-hot encodes.

    A category takes one input of the network for each of its `categories`. `name` is the graph's, where it has one.
    `bits` is the width of a number that the file takes as an integer, 1 for a truth value, and else 0.
    Where a number may be `missing`, the network takes the value that the graph has `imputed`; or, if none, `MISSING`.
    """

    name: str | None = None
    categories: tuple[str | int, ...] | None = None
    bits: int = 0
    missing: bool = False
    imputed: float | None = None


def whole_range(bits: int) -> tuple[int, int]:
    """The least number that a column of so many `bits` holds, and the least that is beyond it."""
    return (0, 2) if bits == 1 else (-(2 ** (bits - 1)), 2 ** (bits - 1))


@dataclass(frozen=True, eq=False)
class ModelFile:
    """A parsed file, beside the means to run the original.

    `network` maps the `columns` to logits, and `head` is what the file applies to those. A two-class file that derives
    both probabilities from one logit has that one output here, and it speaks for the second class. `run` takes one
    network input in each row, and gives head(logits) in each row, as onnxruntime computes it on the file itself.
    `shape` is that of one sample of the first input. `classes` are the labels that the graph holds, if any.
    `sha256` is the hash of the file, and `external` that of each external data file, by name. The file's own scores
    are `mirrored` if they are [1 − p, p], and `normalised` if they are several sigmoids divided by their sum.
    It gives `gain` · head(logits) + `shift`, which `run` undoes. Without a head, the outputs may be `probabilities`
    themselves, scores that are `rescaled` so that they show no probability, or the amount that a `regressor`
    predicts. In a file that is read for its drift, rounding moves a table's entry by at most `blur` of its size.
    """

    name: str
    network: Network
    head: Head
    columns: tuple[Column, ...]
    shape: tuple[int, ...]
    classes: tuple[str, ...] | None
    sha256: str
    external: Mapping[str, str]
    run: Callable[[Floats], Floats]
    mirrored: bool = False
    normalised: bool = False
    regressor: bool = False
    probabilities: bool = False
    rescaled: bool = False
    gain: float = 1.0
    shift: float = 0.0
    blur: float = 0.0
