"""Whether a picture keeps its class under other contrast and brightness."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from surefoot.claims.classifier import Classifier
from surefoot.engine.settings import Settings
from surefoot.explain.photometric.result import ImageResult
from surefoot.jobs.job import Question


@dataclass(frozen=True, kw_only=True)
class CheckImage(Question[ImageResult]):
    """`picture` is a file, its bytes, a PIL image or an array. With `map`, a range that is not proved is mapped."""

    picture: Any
    contrast: Sequence[float] = (1.0, 1.0)
    brightness: Sequence[float] = (0.0, 0.0)
    map: bool = True

    def warm_up(self, model: Classifier, *others: Classifier) -> None:
        from surefoot.explain.photometric.check import warm_up

        super().warm_up(model, *others)
        warm_up()

    def search(self, settings: Settings, model: Classifier, *others: Classifier) -> ImageResult:
        from surefoot.explain.photometric.check import check_image

        light = {"contrast": self.contrast, "brightness": self.brightness}
        return check_image(model, self.picture, settings, **light, target=self.target, with_map=self.map)

    def unknown(self, reason: str, model: Classifier | None = None) -> ImageResult:
        target = None if self.target is None else str(self.target)
        contrast, brightness = list(self.contrast), list(self.brightness)
        return ImageResult(verdict="unknown", target=target, contrast=contrast, brightness=brightness, reason=reason)
