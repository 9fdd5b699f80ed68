"""Curves: layers that take each element through a function of one value.

A run gives f(z) + e, where |e| is at most the curve's `allowance` for the runtime's kernel. An `Outline` encloses all
such results over a range of z, so any line that passes below or above its points bounds the curve.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from surefoot.graph.cover import FLOOR
from surefoot.graph.layers import Floats, Nonlinear

KERNEL_ERROR = 2.0**-20
"""The unit of the allowances: 16 times float32's unit roundoff. Its kernels are approximations, to a few of those."""

LARGEST = 2.0**100
"""Beyond this, in an argument or a result, a float32 kernel may overflow."""

MAX_EXPONENT = 64.0
"""A power enlarges the relative error of its base this many times at most, which `FLOOR` covers in float64."""

_GRID = np.linspace(0, 1, 9)[:-1, None]
"""Where a range is parted, as shares of it. Eight cells lose 1/32 of the curve's distance from its chord."""


class Outline(NamedTuple):
    """A column for each element. Its pairs (z, result) lie in the convex hull of the points (z, below) and (z, above).

    The first and last z are the ends of the range. Results lie from `least` to `most`, which are not finite where the
    function may be undefined or overflow.
    """

    z: Floats
    below: Floats
    above: Floats
    least: Floats
    most: Floats


class Curve(Nonlinear):
    def allowance(self, read: Floats) -> Floats:
        """How far a runtime's results may be from the real ones."""
        raise NotImplementedError

    def outline(self, low: Floats, high: Floats, last: Floats, covered: bool) -> Outline:
        """Over low ≤ z ≤ high, for a z that reaches no cut above `last`. If not `covered`, over the reals alone."""
        raise NotImplementedError


class Function(NamedTuple):
    """f(z, parameter) is monotone, and convex or concave, between its `bends`.

    A kernel is off by at most `KERNEL_ERROR` · (absolute + of_argument · |z| + of_result · |f(z)|).
    """

    f: Callable[[Floats, Any], Floats]
    bends: tuple[float, ...] = ()
    absolute: float = 2.0**-80
    of_argument: float = 0.0
    of_result: float = 0.0


def _erf(z: Floats) -> Floats:
    from scipy.special import erf  # slow to import, and few models need it

    return erf(z)


def _sigmoid(z: Floats) -> Floats:
    return (1 + np.tanh(z / 2)) / 2


def _gelu_tanh(z: Floats, _: object) -> Floats:
    return z * _sigmoid(math.sqrt(8 / math.pi) * z * (1 + 0.044715 * z * z))


FUNCTIONS = {
    "tanh": Function(lambda z, _: np.tanh(z), (0.0,), absolute=1),
    "sigmoid": Function(lambda z, _: _sigmoid(z), (0.0,), absolute=1),
    "erf": Function(lambda z, _: _erf(z), (0.0,), absolute=1),
    "gelu": Function(lambda z, _: z * (1 + _erf(z * 0.5**0.5)) / 2, (-(2**0.5), -0.7517915246935645, 2**0.5), 1, 2),
    "gelu_tanh": Function(_gelu_tanh, (-1.4185040087908283, -0.7524614220710163, 1.4185040087908283), 1, 2),
    "silu": Function(lambda z, _: z * _sigmoid(z), (-2.3993572805154675, -1.278464542761074, 2.3993572805154675), 1, 2),
    "elu": Function(lambda z, alpha: np.where(z > 0, z, alpha * np.expm1(np.minimum(z, 0))), (0.0,), 4, of_result=1),
    "softplus": Function(lambda z, _: np.logaddexp(z, 0), absolute=1, of_result=1),
    "exp": Function(lambda z, _: np.exp(z), of_result=1),
    "log": Function(lambda z, _: np.log(np.where(z < 1 / LARGEST, np.nan, z)), absolute=1, of_result=1),
    "power": Function(np.power, (0.0,), of_result=1),
}
"""The parameter of `elu` is its α, at most 4 in size; that of `power` is the exponent, at most `MAX_EXPONENT`."""


@dataclass(frozen=True, eq=False)
class Smooth(Curve):
    """One of `FUNCTIONS`, with one `parameter` or one for each element."""

    name: str
    parameter: Floats | float = 0.0

    @np.errstate(all="ignore")
    def __call__(self, read: Floats) -> Floats:
        return FUNCTIONS[self.name].f(read, self.parameter)

    def allowance(self, read: Floats) -> Floats:
        return self._error(np.abs(read), self(read), KERNEL_ERROR)

    def _error(self, reach: Floats, results: Floats, unit: float) -> Floats:
        function, sizes = FUNCTIONS[self.name], np.abs(results)
        error = unit * (function.absolute + function.of_argument * reach + function.of_result * sizes)
        return np.where(np.maximum(sizes, reach) <= LARGEST, error, np.inf)

    def outline(self, low: Floats, high: Floats, last: Floats, covered: bool) -> Outline:
        """The range is parted into cells without a bend.

        In a cell the distance from the chord is concave, and 0 at both ends, so it is at most twice that at the middle.
        `FLOOR` pays for this arithmetic, and for bends that are only as exact as a float64.
        """
        bends = np.array(FUNCTIONS[self.name].bends)[:, None] + np.zeros(len(low))
        z = np.sort(np.minimum(np.maximum(np.concatenate([low + _GRID * (high - low), bends, [high]]), low), high), 0)
        results, sag = self(z), np.zeros((len(z) + 1, len(low)))
        sag[1:-1] = 2 * self((z[1:] + z[:-1]) / 2) - results[1:] - results[:-1]
        errors = self._error(np.maximum(-low, high), results, FLOOR + covered * KERNEL_ERROR)
        error, dips, humps = errors.max(axis=0), np.minimum(sag, 0), np.maximum(sag, 0)
        below = results + np.minimum(dips[1:], dips[:-1]) - error
        above = results + np.maximum(humps[1:], humps[:-1]) + error
        return Outline(z, below, above, (results - errors).min(axis=0), (results + errors).max(axis=0))


@dataclass(frozen=True, eq=False)
class Table(Curve):
    """Straight pieces, which may jump: slopes[i, j] · z + intercepts[i, j] ± errors[i, j] for element i.

    Piece j holds where cuts[i, j − 1] ≤ z < cuts[i, j], so there is one piece more than there are cuts. Each row of
    cuts rises, and a short one is filled up with infinity. Cuts are real numbers: the reader allows for the rounding of
    z, or the layer before does.
    """

    cuts: Floats
    slopes: Floats
    intercepts: Floats
    errors: Floats

    @cached_property
    def _edges(self) -> Floats:
        return np.pad(self.cuts, ((0, 0), (1, 1)), constant_values=(-np.inf, np.inf))

    def pieces(self, read: Floats) -> tuple[np.ndarray, np.ndarray]:
        """The index (i, j) of the piece that each number is on."""
        found = [cuts.searchsorted(column, side="right") for cuts, column in zip(self.cuts, read.T, strict=True)]
        return np.arange(len(self.cuts)), np.array(found).T

    def __call__(self, read: Floats) -> Floats:
        on = self.pieces(read)
        return self.slopes[on] * read + self.intercepts[on]

    def allowance(self, read: Floats) -> Floats:
        return self.errors[self.pieces(read)]

    def outline(self, low: Floats, high: Floats, last: Floats, covered: bool) -> Outline:
        """Both ends of every piece within reach. An element that has few repeats its last.

        The errors count over the reals too: they also hold a curve's distance from its lines, and what is undefined.
        """
        rows, (first, final) = self.pieces(np.array([low, np.maximum(low, last)]))
        reached = np.minimum(first + np.arange((final - first).max() + 1)[:, None], final)
        z = np.clip(np.concatenate([self._edges[rows, reached], self._edges[rows, reached + 1]]), low, high)
        on = rows, np.concatenate([reached, reached])
        rises, intercepts = self.slopes[on] * z, self.intercepts[on]
        error = self.errors[on] + FLOOR * (np.abs(rises) + np.abs(intercepts) + self.errors[on]) + 1e-150
        below, above = rises + intercepts - error, rises + intercepts + error
        return Outline(z, below, above, below.min(axis=0), above.max(axis=0))
