"""The float cover: how far an affine layer's computed result can be from the real one.

Given the values v that it really receives, a layer run in floating point returns W·v + b + e. By the standard bound
for sums of products (Higham, Accuracy and Stability of Numerical Algorithms, chapter 3), in any order of summation

    |e| ≤ γ(k) · size + underflow,    size = |W|·|v| + bias_size,    γ(k) = k·u / (1 − k·u),

where u is the unit roundoff and k the most roundings that any one term meets. ReLU is exact. So every run, and the
real function too (e = 0), is the real network with each bias moved by at most that much. Proofs treat e as one more
bounded input. That is far tighter than pushing errors forward through |W|: the error of a neuron that is off
counts for nothing, and the rest count only as much as the margin depends on them.
"""

from dataclasses import dataclass

import numpy as np

from surefoot.graph.forest import Forest
from surefoot.graph.layers import MAX_FOLDED_SCALE, Affine

SPARE_ROUNDINGS = 2
"""For a runtime that moves a constant factor across an operator, and for folding weights in float64."""

FLOOR = 2.0**-40
"""Relative error granted to every layer, covered or not: it pays for the float64 arithmetic of these very bounds."""


@dataclass(frozen=True)
class Cover:
    """|e| ≤ rate · size + underflow · parts, where parts = 1 + Σ|v| + Σ|w| for a row w, if size + parts ≤ limit."""

    rate: float
    underflow: float
    limit: float


def cover_of(layer: Affine | Forest, covered: bool) -> Cover:
    """The layer's error bound in its own precision; or, if not `covered`, for the function over the reals.

    The underflow term grants each step an error of the smallest normal number, which includes flushing subnormal
    weights, values and results to zero. Folded scale factors can enlarge that error, or hide an overflow.
    """
    kind = np.finfo(layer.precision if covered and layer.roundings else np.float64)
    steps = layer.roundings + SPARE_ROUNDINGS
    total = steps * float(kind.eps) / 2
    return Cover(
        rate=total / (1 - total) * (1 + 2.0**-20) + FLOOR if total < 0.5 else np.inf,
        underflow=4 * steps * max(float(kind.tiny), 1e-100) * MAX_FOLDED_SCALE,
        limit=min(float(kind.max), 1e100) / (4 * MAX_FOLDED_SCALE),
    )
