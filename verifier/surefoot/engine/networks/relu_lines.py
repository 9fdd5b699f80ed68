"""The lines around a ReLU whose input z lies in [low, high].

Where low < 0 < high,  α·z ≤ max(z, 0) ≤ s·(z − low)  for any α in [0, 1] and the chord's slope s = high / (high − low).
"""

import numpy as np

from surefoot.engine.compiled import helper
from surefoot.graph.layers import STEEP

BYTE = 255
"""A proof states a slope in one byte, as a multiple of 1/255."""


@helper
def chord(low: float, high: float) -> float:
    """s, or the slope of a ReLU that is decided."""
    return 0.0 if high <= 0 else 1.0 if low >= 0 else high / (high - low)


@helper
def default_slope(low: float, high: float) -> float:
    """The α that the checker takes where a proof names none."""
    return 1.0 if high > -low * STEEP and high > 0 else 0.0


@helper
def in_bytes(slope: float) -> float:
    return np.rint(slope * BYTE) / BYTE


@helper
def line_above(low: float, high: float) -> tuple[float, float]:
    """Slope and intercept of a line above an undecided ReLU: the chord, as near as a proof can say."""
    slope = in_bytes(high / (high - low))
    return slope, max(-slope * low, (1 - slope) * high)
