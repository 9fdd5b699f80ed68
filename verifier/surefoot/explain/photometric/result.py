"""What a photometric check returns. Pictures are PNG files, as data URLs."""

from dataclasses import dataclass, replace
from typing import Literal, NotRequired, Self

from typing_extensions import TypedDict

from surefoot.explain.results import Evidence, Result


class Light(TypedDict):
    contrast: float
    brightness: float


class LightRange(TypedDict):
    """Two closed intervals, each as [low, high]."""

    contrast: list[float]
    brightness: list[float]


class Cell(LightRange):
    """A cell of the map: `proved` throughout, `refuted` at its `counterexample`, or `open`."""

    state: Literal["proved", "refuted", "open"]
    counterexample: NotRequired[Light]


View = TypedDict(
    "View", {"contrast": float, "brightness": float, "class": str | None, "image": str, "saved_class": str | None}
)
"""The picture in one light. `class` is that of its unrounded pixels, and `saved_class` that of the 8-bit `image`."""

Original = TypedDict(
    "Original", {"class": str | None, "image": str, "size": list[int], "source_size": list[int], "steps": list[str]}
)
"""The picture that the answer is about, after the `steps` that fitted it to the model. Sizes are [width, height]."""


@dataclass(frozen=True, kw_only=True)
class ImageResult(Result):
    """Whether the picture gets `target` for every contrast and brightness in the two intervals.

    `proved_range` is the largest box of the map's proved cells that holds the original light (1, 0).
    """

    verdict: Literal["robust", "not_robust", "unknown"]
    target: str | None
    contrast: list[float]
    brightness: list[float]
    evidence: Evidence | None = None
    counterexample: View | None = None
    proved_range: LightRange | None = None
    picture: Original | None = None
    map: list[Cell] | None = None

    def withdrawn(self) -> Self:
        return replace(self, verdict="unknown", evidence=None, counterexample=None, proved_range=None, map=None)
