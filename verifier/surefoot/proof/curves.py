"""The checker's case for a curve: two parallel lines around it, over the range of its argument."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from surefoot.graph.curves import Outline
from surefoot.graph.layers import Floats
from surefoot.proof.linear import lowered

WORTH_A_SLOPE = 0.75
"""Lines that are further apart than this share of the curve's whole range, as at a jump, are made level."""


@dataclass(frozen=True, eq=False)
class Band:
    """slope · z + under ≤ result ≤ slope · z + over, for each element. `size` bounds |result|, and `reach` |z|."""

    outline: Outline
    slope: Floats
    under: Floats
    over: Floats
    size: Floats
    reach: Floats

    @staticmethod
    def around(outline: Outline) -> Band:
        """With the chord's slope. Raises `OverflowError` where the curve may overflow or be undefined."""
        z, below, above, least, most = outline
        size, reach = np.maximum(above, -below).max(axis=0), np.maximum(-z[0], z[-1])
        slope = (above[-1] + below[-1] - above[0] - below[0]) / (2 * (z[-1] - z[0]) + 1e-150)
        if not np.isfinite(size + slope * reach + most - least).all():
            raise OverflowError
        rises, sloped_size = slope * z, size + np.abs(slope) * reach
        under = lowered((below - rises).min(axis=0), sloped_size, 2)
        over = -lowered((rises - above).min(axis=0), sloped_size, 2)
        level = ~(over - under < WORTH_A_SLOPE * (most - least))
        slope, under, over = np.where(level, 0.0, slope), np.where(level, least, under), np.where(level, most, over)
        return Band(outline, slope, under, over, size + np.abs(under) + np.abs(over), reach)

    def least(self, held: Floats, multipliers: Floats | None) -> tuple[Floats, Floats]:
        """For each row of λ = `held`: ν = slope·λ + multipliers, and each element's least λ·result − ν·z."""
        if multipliers is None:
            return held * self.slope, held * np.where(held > 0, self.under, self.over)
        passed = held * self.slope + multipliers
        return passed, self.heights(held, passed).min(axis=1)

    def heights(self, held: Floats, passed: Floats) -> Floats:
        """λ·result − ν·z by row, point of the outline and element. Its least over the outline's hull is at a point."""
        held, outline = held[:, None], self.outline
        return held * np.where(held > 0, outline.below, outline.above) - passed[:, None] * outline.z
