"""What a name in the graph can stand for."""

from dataclasses import dataclass
from typing import Any, TypeAlias

from numpy.typing import NDArray

from surefoot.graph.file import Head
from surefoot.graph.onnx.tensor import Indices, Shape, Tensor

Constant: TypeAlias = NDArray[Any]


@dataclass(frozen=True, eq=False)
class Codes:
    """Columns of the input that only an encoder can read: text, or numbers cut to whole ones. `layout` says which."""

    layout: Indices

    @property
    def shape(self) -> Shape:
        return self.layout.shape


@dataclass(frozen=True, eq=False)
class IsMissing:
    """Whether the `codes` hold the text `marker`, as an imputer asks."""

    codes: Codes
    marker: str


@dataclass(frozen=True, eq=False)
class Scores:
    """Elements of p = head(logits). In `layout`, k stands for p[k] and ~k for 1 − p[k].

    `origin` names the node that applies the head. `normalised` scores were divided by their sum. `keys` are the labels
    of a ZipMap.
    """

    logits: Tensor
    head: Head
    layout: Indices
    origin: str = ""
    normalised: bool = False
    keys: tuple[str | int, ...] | None = None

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


Value: TypeAlias = Constant | Tensor | Codes | IsMissing | Scores | Total | Label


def as_scores(value: Tensor | Scores) -> Scores:
    return value if isinstance(value, Scores) else Scores(value, "none", value.indices)
