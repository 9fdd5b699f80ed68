"""The noise box. Noise of size δ takes a value v, with range [min, max] and noise scale s, anywhere in

    [ min(v, max(v − δ·s, min)),  max(v, min(v + δ·s, max)) ].

Codes and categories do not move. Rules and whole numbers are ignored, which only widens a claim.
"""

import numpy as np

from surefoot.choices import Noise
from surefoot.claims.classifier import Classifier
from surefoot.errors import InputError
from surefoot.features.feature import Point
from surefoot.graph.layers import Floats
from surefoot.graph.query import Region


@np.errstate(over="ignore")
def noise_box(
    classifier: Classifier, point: Point, delta: float, noise: Noise = "all", original: Point | None = None
) -> Region:
    """The inputs within noise δ of the point: in every feature, or only in those that differ from `original`."""
    vector = classifier.space.encode(point)
    return Region(*shaken(classifier, vector, vector, delta * noise_scales(classifier, point, noise, original)))


def noise_scales(classifier: Classifier, point: Point, noise: Noise = "all", original: Point | None = None) -> Floats:
    """The scale s in each dimension of the space, which is 0 where this point gets no noise."""
    if noise == "changed" and original is None:
        raise InputError("noise 'changed' needs the original point, to tell which features changed.", "original")
    scales = classifier.scales.noise.copy()
    unmoved = original if noise == "changed" else None
    for feature, dimension in classifier.scales.numbers:
        value = point[feature.name]
        coded = value is None or (feature.codes and feature.holds_code(value))
        if coded or (unmoved is not None and unmoved[feature.name] == value):
            scales[dimension] = 0.0
    return scales


def shaken(classifier: Classifier, low: Floats, high: Floats, widths: Floats) -> tuple[Floats, Floats]:
    """The union of the noise boxes of all points from `low` to `high`, where δ·s = `widths`."""
    scales = classifier.scales
    return (
        np.minimum(low, np.maximum(low - widths, scales.minimum)),
        np.maximum(high, np.minimum(high + widths, scales.maximum)),
    )
