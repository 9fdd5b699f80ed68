"""The photometric claim: a picture x keeps its class as clip(α·x + β, 0, 1), for all α and β in two intervals."""

from __future__ import annotations

import base64
import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, TypeAlias

import numpy as np
from scipy import sparse

from surefoot.claims.claim import Claim, FalseClaim
from surefoot.claims.classifier import Classifier
from surefoot.claims.pixels import PixelFormat, pixel_format
from surefoot.claims.words import listing, number
from surefoot.errors import InputError, blaming
from surefoot.features import fields
from surefoot.graph.layers import Affine, Floats, Network, Relu
from surefoot.graph.query import Query, Region

Interval: TypeAlias = tuple[float, float]

MAX_LIGHT = 1000.0

LIGHTING_ROUNDINGS = 12
"""The most roundings that a term of (scale · clip(α·x + β) − mean) / std meets, in the caller's own code.

Storing x, storing α, their product and the sum make four. Storing the scale and its product make two, and the
difference one. Storing std, its reciprocal and its product make three, the cast to the model's input type one, and
one is spare. Each is counted in float32, which covers float64 too.
"""


def lit(pixels: Floats, contrast: float | Floats, brightness: float | Floats) -> Floats:
    return np.clip(contrast * pixels + brightness, 0.0, 1.0)


def interval(name: str, given: object) -> Interval:
    """The option `name` as (low, high), which may be equal."""
    with blaming(name):
        low, high = fields.read(fields.Interval, name, given.tolist() if isinstance(given, np.ndarray) else given)
    if max(-low, high) > MAX_LIGHT:
        raise InputError(f"{name} must stay within ±{MAX_LIGHT:g}. Pixels run from 0 to 1.", name)
    return low + 0.0, high + 0.0


@dataclass(frozen=True, eq=False)
class Lighting:
    """One picture, of the shape that `format` asks for, under every light in a box. A light is the vector (α, β)."""

    classifier: Classifier
    format: PixelFormat
    pixels: Floats
    contrast: Interval
    brightness: Interval

    @cached_property
    def region(self) -> Region:
        lower, upper = np.array([self.contrast, self.brightness]).T.copy()
        return Region(lower, upper)

    def vector(self, pixels: Floats) -> Floats:
        """What the classifier takes for a picture."""
        gain, offset = self.format.normalisation
        return gain * self.format.arranged(pixels) + offset

    def vectors(self, lights: Floats) -> Floats:
        """The same for this picture under the light in each row."""
        gain, offset = self.format.normalisation
        return gain * lit(self.format.arranged(self.pixels), lights[:, :1], lights[:, 1:]) + offset

    def query(self, target: int) -> Query:
        return Query(
            self._front().then(self.classifier.space.network),
            self.region,
            self.classifier.unsafe(target),
            lambda light: self.classifier.misses(self.vectors(light[None])[0], target),
        )

    def _front(self) -> Network:
        """From (α, β) to the classifier's inputs, with clip(z) = relu(z) − relu(z − 1).

        Pixels of one level share their two ReLUs, so an 8-bit picture of any size needs at most 512, and those
        layers are exact. Each pixel still gets a rounding error of its own, in the last layer. Clipping cannot enlarge
        the error of α·x + β, so that error is granted there too, by counting |α|·x + |β| into the size of the bias.
        """
        pixels = self.format.arranged(self.pixels)
        gain, offset = self.format.normalisation
        levels, level_of = np.unique(pixels, return_inverse=True)
        lines = np.column_stack([np.tile(levels, 2), np.ones(2 * len(levels))])
        knees = np.repeat([0.0, 1.0], len(levels))
        pick = sparse.csr_array((gain, (np.arange(len(pixels)), level_of)), shape=(len(pixels), len(levels)))
        unclipped = max(map(abs, self.contrast)) * pixels + max(map(abs, self.brightness))
        spread = sparse.hstack([pick, -pick], format="csr")
        return Network(
            2,
            (
                Affine(((0, lines),), -knees, knees, roundings=0),
                Relu(1),
                Affine(((2, spread),), offset, np.abs(offset) + gain * unclipped, LIGHTING_ROUNDINGS),
            ),
        )


class PhotometricClaim(Claim):
    """The picture gets `target` under every light in the box, or a counterexample shows that it does not.

    `pixels` is base64 of an array of `shape` [rows, columns, channels], with red first. Its `encoding` is bytes that
    stand for byte / 255, or little-endian float64 values.
    """

    kind: Literal["photometric"] = "photometric"
    verdict: Literal["robust", "not_robust"]
    target: str
    contrast: list[float]
    brightness: list[float]
    shape: list[int]
    encoding: Literal["uint8", "float64"]
    pixels: str

    @classmethod
    def of(cls, lighting: Lighting, target: int, robust: bool) -> PhotometricClaim:
        levels = np.rint(lighting.pixels * 255).astype(np.uint8)
        in_bytes = np.array_equal(levels / 255, lighting.pixels)
        return cls(
            verdict="robust" if robust else "not_robust",
            target=lighting.classifier.classes[target],
            contrast=list(lighting.contrast),
            brightness=list(lighting.brightness),
            shape=list(lighting.pixels.shape),
            encoding="uint8" if in_bytes else "float64",
            pixels=base64.b64encode((levels if in_bytes else lighting.pixels.astype("<f8")).tobytes()).decode(),
        )

    def to_prove(self, classifier: Classifier, others: Sequence[Classifier] = ()) -> Sequence[Query]:
        return [self._query(classifier)] if self.verdict == "robust" else []

    def to_refute(self, classifier: Classifier, others: Sequence[Classifier] = ()) -> Query | None:
        return self._query(classifier) if self.verdict == "not_robust" else None

    def witness(self, classifier: Classifier, counterexample: dict[str, Any]) -> Floats:
        if counterexample.keys() != {"contrast", "brightness"}:
            raise FalseClaim("the counterexample does not hold exactly a contrast and a brightness")
        return np.array([fields.read(fields.Number, name, counterexample[name]) for name in ("contrast", "brightness")])

    def describe(self, classifier: Classifier) -> list[str]:
        contrast, brightness = (" to ".join(map(number, ends)) for ends in (self.contrast, self.brightness))
        box = f"contrast α from {contrast} and brightness β from {brightness}"
        form, digest = pixel_format(classifier), hashlib.sha256(self._bytes()).hexdigest()
        mean, std = (listing(map(number, part)) for part in (form.mean, form.std))
        return [
            f"Robust: the picture gets {self.target!r} for every {box}."
            if self.verdict == "robust"
            else f"Not robust: the counterexample lies within {box}, and does not get {self.target!r}.",
            "Each pixel x in [0, 1] becomes clip(α·x + β, 0, 1), and is not rounded to 8 bits.",
            f"The picture is the one in the certificate: {form.width} × {form.height} pixels, with SHA-256 {digest}.",
            f"The model is given ({number(form.scale)} × pixel − mean) / std, as {form.channels} in {form.layout} "
            f"layout, with mean {mean} and std {std}.",
        ]

    def _query(self, classifier: Classifier) -> Query:
        form = pixel_format(classifier)
        box = interval("contrast", self.contrast), interval("brightness", self.brightness)
        return Lighting(classifier, form, self._picture(form), *box).query(classifier.class_index(self.target))

    def _bytes(self) -> bytes:
        try:
            return base64.b64decode(self.pixels, validate=True)
        except ValueError:
            raise FalseClaim("the pixels are not base64") from None

    def _picture(self, form: PixelFormat) -> Floats:
        data, kind = self._bytes(), np.dtype(self.encoding).newbyteorder("<")
        if tuple(self.shape) != form.shape or len(data) != math.prod(form.shape) * kind.itemsize:
            raise FalseClaim("the picture is not of the size that the model takes")
        pixels = np.frombuffer(data, kind).reshape(form.shape) / (255 if self.encoding == "uint8" else 1)
        if not np.all((pixels >= 0) & (pixels <= 1)):
            raise FalseClaim("a pixel lies outside [0, 1]")
        return pixels
