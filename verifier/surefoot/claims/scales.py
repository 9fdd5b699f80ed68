"""Every feature's noise scale and range, as vectors over the space, so that a noise box is a few array operations."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from surefoot.features.feature import Feature
from surefoot.features.file import FeatureSet
from surefoot.features.space import Space
from surefoot.graph.layers import Floats


@dataclass(frozen=True, eq=False)
class Scales:
    """`noise` is 0 in the dimensions of categories. `numbers` pairs each numeric feature with its dimension."""

    noise: Floats
    minimum: Floats
    maximum: Floats
    numbers: tuple[tuple[Feature, int], ...]

    @staticmethod
    def of(features: FeatureSet, space: Space) -> Scales:
        numbers = tuple((item, space.slots[item.name].start) for item in features.features if item.is_number)
        noise, minimum, maximum = np.zeros(space.size), np.full(space.size, -np.inf), np.full(space.size, np.inf)
        for feature, dimension in numbers:
            noise[dimension] = feature.noise_scale
            if feature.range is not None:
                minimum[dimension], maximum[dimension] = feature.range
        return Scales(noise, minimum, maximum, numbers)
