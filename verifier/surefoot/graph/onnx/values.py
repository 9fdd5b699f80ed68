"""What a name in the graph can stand for."""

from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from surefoot.graph.file import Head
from surefoot.graph.onnx.piecewise.tensor import Piecewise
from surefoot.graph.onnx.tensor import Indices, Shape, Tensor, negated, same_function, take, times

Constant: TypeAlias = NDArray[Any]


@dataclass(frozen=True, eq=False)
class Codes:
    """Columns of the input that hold text, which only an encoder can read. `layout` says which."""

    layout: Indices

    @property
    def shape(self) -> Shape:
        return self.layout.shape


@dataclass(frozen=True, eq=False)
class IsMissing:
    """Whether the `codes` hold the text `marker`, as an imputer asks."""

    codes: Codes
    marker: str

    @property
    def shape(self) -> Shape:
        return self.codes.shape


@dataclass(frozen=True, eq=False)
class Scores:
    """Elements of p = head(logits). In `layout`, k stands for p[k] and ~k for 1 − p[k].

    `origin` names the node that applies the head. `normalised` scores were divided by their sum, which changes little
    if they were σ(−z) and σ(z), whose layout is the `pair`. `keys` are the labels of a ZipMap.
    An output may hold `gain` · p + `shift` instead. `widened` scores were float32 before a cast.
    `curved` scores have no head, but a rising curve among the layers. `merged` ones are read as 1 − p and p,
    though the file has weights for each. A softmax is `from_log` if it is the Exp of a LogSoftmax.
    """

    logits: Tensor
    head: Head
    layout: Indices
    origin: str = ""
    normalised: bool = False
    keys: tuple[str | int, ...] | None = None
    pair: tuple[int, ...] = ()
    gain: float = 1.0
    shift: float = 0.0
    widened: bool = False
    curved: bool = False
    merged: bool = False
    from_log: bool = False

    @property
    def computation(self) -> object:
        """Scores in which this is equal come from one p in a run too, so its error is the same in both."""
        return self.logits, self.head, self.normalised, self.pair, self.from_log

    @property
    def shares(self) -> bool:
        """Whether they are unrelated sigmoids, divided by their sum."""
        return self.normalised and self.head == "sigmoid" and not self.pair

    @property
    def shape(self) -> Shape:
        return self.layout.shape


@dataclass(frozen=True, eq=False)
class Label:
    """The entry of `classes` at the place of the largest of the scores, which the graph calls `scores_name`."""

    scores: Scores
    scores_name: str
    classes: Constant


@dataclass(frozen=True, eq=False)
class Total:
    """The sum of probabilities, which they can be divided by."""

    scores: Scores

    @property
    def shape(self) -> Shape:
        return (1,) * len(self.scores.shape)


Value: TypeAlias = Constant | Tensor | Piecewise | Codes | IsMissing | Scores | Total | Label


def as_scores(value: Tensor | Scores) -> Scores:
    return value if isinstance(value, Scores) else Scores(value, "none", value.indices)


def in_order(scores: Scores) -> Tensor:
    """For each score, a logit that rises with it: 1 − σ(z) is σ(−z)."""
    layout = scores.layout.ravel()
    chosen = take(scores.logits, np.where(layout < 0, ~layout, layout))
    return times(chosen, np.where(layout < 0, -1.0, 1.0)) if np.any(layout < 0) else chosen


def unmirrored(logits: Tensor) -> Tensor:
    """z for the logits [−z, z], and any others as they are."""
    if logits.size != 2:
        return logits
    first, second = take(logits, np.array([0])), take(logits, np.array([1]))
    return second if same_function(negated(first), second) else logits
