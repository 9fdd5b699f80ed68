"""How a picture becomes a model's input: the feature file's [image] table, completed from the input's shape."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from surefoot.claims.classifier import Classifier
from surefoot.errors import InputError
from surefoot.features import fields
from surefoot.features.feature import shown
from surefoot.graph.layers import Floats

_TABLE = fields.table(**dict.fromkeys(("layout", "channels", "scale", "mean", "std", "height", "width"), Any))
_Factor = Annotated[float, fields.must(lambda x: 2**-12 <= x <= 2**12, "must be from 1/4096 to 4096, not {}.")]
"""Limit on `scale` and `std`, either way from 1, so that the float cover holds for their quotient."""


@dataclass(frozen=True)
class PixelFormat:
    """The model gets (scale · pixel − mean) / std, for pixels in [0, 1]. `mean` and `std` go by its channels."""

    height: int
    width: int
    layout: str
    channels: str
    scale: float
    mean: tuple[float, ...]
    std: tuple[float, ...]

    @property
    def shape(self) -> tuple[int, int, int]:
        """That of a picture: rows, columns, and red, green and blue or else grey."""
        return self.height, self.width, len(self.mean)

    def arranged(self, picture: NDArray) -> NDArray:
        """The picture's entries in the order of the model's inputs."""
        return self._laid_out(picture[..., ::-1] if self.channels == "BGR" else picture)

    @cached_property
    def normalisation(self) -> tuple[Floats, Floats]:
        """The gain and the offset that turn each arranged pixel into its input."""
        mean, std = (self._laid_out(np.broadcast_to(part, self.shape)) for part in (self.mean, self.std))
        return self.scale / std, -mean / std

    def _laid_out(self, array: NDArray) -> NDArray:
        return (array.transpose(2, 0, 1) if self.layout == "NCHW" else array).ravel()


def pixel_format(classifier: Classifier) -> PixelFormat:
    """Raises `InputError` for a model that takes no pictures."""
    file, table = classifier.file, classifier.features.image
    if classifier.space.size != len(file.columns) or (not table and not _layouts(file.shape)):
        raise InputError(
            f"{file.name} takes a row of {len(classifier.features.names)} features, not a picture. Choose an image "
            "model, such as gtsrb. If those are pixels, give height and width under [image] in the feature file.",
            "model",
        )
    with fields.within(f"{classifier.features.source}: [image]", "features"):
        given = _TABLE(table or {})
        layout, (height, width, depth) = _geometry(given, file.shape, len(file.columns))
        names = ("grey", "gray") if depth == 1 else ("RGB", "BGR")
        channels = fields.choice("channels", given.get("channels", names[0]), names)
        scale = fields.read(_Factor, "scale", given.get("scale", 1))
        mean = _each_channel(fields.Number, "mean", given.get("mean", 0), depth)
        std = _each_channel(_Factor, "std", given.get("std", 1), depth)
        return PixelFormat(height, width, layout, channels, scale, mean, std)


def _layouts(shape: tuple[int, ...]) -> dict[str, tuple[int, int, int]]:
    """The (height, width, channels) that each layout would make of one sample's shape, where it makes a picture."""
    shape = (1, *shape) if len(shape) == 2 else shape
    if len(shape) != 3:
        return {}
    readings = {"NCHW": (shape[1], shape[2], shape[0]), "NHWC": (shape[0], shape[1], shape[2])}
    return {layout: size for layout, size in readings.items() if size[2] in (1, 3) and min(size[:2]) > 1}


def _geometry(given: Mapping[str, Any], shape: tuple[int, ...], inputs: int) -> tuple[str, tuple[int, int, int]]:
    readings = _layouts(shape)
    if "height" in given or "width" in given or not readings:
        size = _stated_size(given, inputs)
        readings = {layout: size for layout in ("NCHW", "NHWC") if not readings or readings.get(layout) == size}
    if "layout" in given:
        layout = fields.choice("layout", given["layout"], ("NCHW", "NHWC"))
        grey = {size for size in readings.values() if size[2] == 1}
        readings = {layout: grey.pop()} if grey and layout not in readings else readings
        readings = {layout: readings[layout]} if layout in readings else {}
    if not readings or math.prod(next(iter(readings.values()))) != inputs:
        raise InputError(f"the layout or size does not fit the model, whose input has the shape {list(shape)}.")
    layout, size = next(iter(readings.items()))
    if len(readings) > 1 and size[2] == 3:
        raise InputError(f'the shape {list(shape)} fits two layouts. Set layout = "NCHW" or layout = "NHWC".')
    return layout, size


def _stated_size(given: Mapping[str, Any], inputs: int) -> tuple[int, int, int]:
    height, width = given.get("height"), given.get("width")
    if type(height) is not int or type(width) is not int or min(height, width) < 1:
        raise InputError("give both height and width, as whole numbers of pixels.")
    if inputs not in (height * width, 3 * height * width):
        raise InputError(f"{shown(height)} × {shown(width)} pixels, grey or in colour, do not make {inputs} inputs.")
    return height, width, inputs // (height * width)


def _each_channel(kind: Any, key: str, entry: object, depth: int) -> tuple[float, ...]:
    entries = list(entry) if isinstance(entry, list | tuple) else [entry]
    if len(entries) not in (1, depth):
        raise InputError(f"{key} has {len(entries)} numbers. Give one, or one for each channel: the model has {depth}.")
    return tuple(fields.read(kind, key, each) for each in entries) * (depth // len(entries))
