"""The values that a file's integer inputs can hold.

Proofs read such an input as a real number. But the file cannot be given 2.9, so nothing may move a feature there.
"""

from collections.abc import Iterable
from dataclasses import replace

from surefoot.claims.classifier import Classifier
from surefoot.features.feature import Feature, Value, as_printed
from surefoot.graph.file import whole_range

WHOLE_WITHIN = 1e-6
"""How far from a whole number scaling may leave a value that is meant as one, as a scale of 1/3 does."""


def integer_inputs(models: Iterable[Classifier]) -> dict[str, int]:
    """The numbers that some model takes as an integer, each with its least width in bits."""
    widths: dict[str, int] = {}
    for model in models:
        place = 0
        for feature in model.features.features:
            if feature.is_number and (bits := model.file.columns[place].bits):
                widths[feature.name] = min(bits, widths.get(feature.name, bits))
            place += feature.width
    return widths


def is_holdable(feature: Feature, value: Value, bits: int = 64) -> bool:
    """Whether the value, once scaled, is an integer of that width."""
    scaled = (as_printed(feature.number(value)) - as_printed(feature.offset)) / as_printed(feature.scale)
    return abs(scaled - round(scaled)) <= WHOLE_WITHIN and round(scaled) in range(*whole_range(bits))


def in_whole_steps(feature: Feature) -> Feature:
    """A real feature with the grid of its integer input, where a feature can state that grid."""
    if feature.grid is not None:
        return feature
    if abs(feature.scale) == 1 and feature.offset % 1 == 0:
        return replace(feature, type="integer")
    stepped = replace(feature, step=abs(feature.scale))
    return stepped if is_holdable(feature, stepped.on_grid(feature.offset)) else feature
