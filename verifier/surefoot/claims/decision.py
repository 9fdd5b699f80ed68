"""Which class a network's outputs mean, and which logits might mean another.

A rule has two faces. `decide` reads the scores that a runtime computed, head included. `unsafe` lists polyhedra over
the logits, outside which the target wins both in real arithmetic and in every runtime whose head is accurate to
η = `HEAD_ERROR`. Ties lie inside those polyhedra, as a tie is nobody's class. The `exact` ones make no
allowance for the head's rounding, so they suit relaxations, and not proofs.
"""

import math
from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from surefoot.graph.file import Head
from surefoot.graph.layers import Floats
from surefoot.graph.query import Polyhedron

HEAD_ERROR = 2.0**-20
"""Assumed of a runtime: each probability that its Sigmoid or Softmax gives is this close to the true one.

A Softmax over more than two classes may also scale them all by one factor, since the error of its sum grows with
their number. That cannot change which is the largest.
"""

_ETA = HEAD_ERROR * (1 + 2.0**-7)
"""η with a surplus, which is over a million times what the float64 arithmetic below can lose."""

_LOG_ERROR = 2.0**-40
"""Relative error granted to our own logarithms, for bare logits, where there is no η to absorb it."""

_CORNERS = (2.0**-18, 2.0**-11, 2.0**-4, 1 - 2.0**-4, 1 - 2.0**-11, 1 - 2.0**-18)
"""The probabilities at which the polygon in `_sigmoid_ties` touches the curve that it stands for."""


@dataclass(frozen=True)
class Largest:
    """Several outputs, and the strictly largest one wins."""

    head: Head
    outputs: int

    def decide(self, scores: Floats) -> int | None:
        best = int(scores.argmax())
        return best if np.count_nonzero(scores == scores[best]) == 1 else None

    @lru_cache(256)  # noqa: B019
    def unsafe(self, target: int, exact: bool = False) -> tuple[Polyhedron, ...]:
        unit = np.eye(self.outputs)
        sides = [(1.0, 1.0, 0.0)] if exact else _sigmoid_ties() if self.head == "sigmoid" else [(1.0, 1.0, self._gap)]
        return tuple(
            _half_space(own * unit[target] - other * unit[rival], limit)
            for rival in range(self.outputs)
            if rival != target
            for own, other, limit in sides
        )

    def winning(self, target: int) -> tuple[Polyhedron, ...]:
        """Polyhedra that hold all logits for which `target` wins: no rival is clearly ahead."""
        if self.outputs == 2:
            return self.unsafe(1 - target)
        unit = np.eye(self.outputs)
        rows = np.delete(unit, target, axis=0) - unit[target]
        return (Polyhedron(rows, np.full(len(rows), self._gap)),)

    @property
    def _gap(self) -> float:
        """The lead g in logits that a softmax cannot round away.

        The largest of n probabilities is at least 1/n, so it leads by at least (1 − e^−g)/n, which must exceed 2η.
        """
        return 0.0 if self.head == "none" else -math.log1p(-2 * self.outputs * _ETA)


@dataclass(frozen=True)
class CutOff:
    """Two classes: `above` wins when its probability exceeds `threshold`, and the other when it falls short.

    With no head, the outputs are logits unless they are `probabilities` already, as those of a soft vote are.
    """

    head: Head
    outputs: int
    above: int
    threshold: float
    probabilities: bool = False

    def decide(self, scores: Floats) -> int | None:
        if self.head == "none":
            value, cut = float(self._logit_row @ scores), self._cut
        else:
            value, cut = self._probability(scores), self.threshold
        return self.above if value > cut else 1 - self.above if value < cut else None

    @lru_cache(256)  # noqa: B019
    def unsafe(self, target: int, exact: bool = False) -> tuple[Polyhedron, ...]:
        """With σ(z) the probability of `above`: z ≤ logit(threshold + η) for it, z ≥ logit(threshold − η) else."""
        side = 1.0 if target == self.above else -1.0
        if exact or self.head == "none":
            cut = self._cut
            slack = 0.0 if exact or self.threshold == 0.5 else _LOG_ERROR * (1 + abs(cut))
            return (_half_space(side * self._logit_row, side * cut + slack),)
        moved = self.threshold + side * _ETA
        if not 0 < moved < 1:
            return (_half_space(np.zeros(self.outputs), 1.0),)  # No logit is safe from the head's rounding.
        return (_half_space(side * self._logit_row, side * _logit(moved)),)

    def winning(self, target: int) -> tuple[Polyhedron, ...]:
        """Polyhedra that hold all logits for which `target` wins."""
        return self.unsafe(1 - target)

    @property
    def _cut(self) -> float:
        """Where r · outputs turns the decision. One probability speaks for the second class."""
        return self.threshold - (self.outputs == 1 and not self.above) if self.probabilities else _logit(self.threshold)

    @property
    def _logit_row(self) -> Floats:
        """The row r for which σ(r · logits) is the probability of `above`."""
        if self.outputs == 1:
            return np.array([1.0 if self.above else -1.0])
        row = np.full(2, 0.0 if self.head == "sigmoid" or self.probabilities else -1.0)
        row[self.above] = 1.0
        return row

    def _probability(self, scores: Floats) -> float:
        if self.outputs == 1:
            return float(scores[0]) if self.above else 1 - float(scores[0])
        return math.exp(scores[self.above]) if self.head == "log_softmax" else float(scores[self.above])


@dataclass(frozen=True)
class Inside:
    """One output, an amount: class 1 from `low` to `high`, ends included, and class 0 elsewhere."""

    head: Head
    low: float
    high: float

    def decide(self, scores: Floats) -> int | None:
        return int(self.low <= float(scores[0]) <= self.high)

    def unsafe(self, target: int, exact: bool = False) -> tuple[Polyhedron, ...]:
        """Each finite end is a row, side · z ≤ limit, which holds the amounts beyond it; or for class 0, within it."""
        ends = [(end, way) for end, way in ((self.low, 1.0), (self.high, -1.0)) if math.isfinite(end)]
        sides = [self._at_most(way if target else -way, end, exact) for end, way in ends]
        if target:
            return tuple(_half_space(np.array([row]), limit) for row, limit in sides)
        return (Polyhedron(np.array([[row] for row, _ in sides]), np.array([limit for _, limit in sides])),)

    def winning(self, target: int) -> tuple[Polyhedron, ...]:
        return self.unsafe(1 - target)

    def _at_most(self, side: float, end: float, exact: bool) -> tuple[float, float]:
        """(row, limit) over the logit, for side · amount ≤ side · end."""
        if self.head == "none":
            return side, side * end
        moved = end + side * _ETA * (not exact)
        if 0 < moved < 1:
            return side, side * _logit(moved)
        return 0.0, 1.0 if side * (moved - 0.5) > 0 else -1.0


Decision: TypeAlias = Largest | CutOff | Inside


def _logit(probability: float) -> float:
    return math.log(probability / (1 - probability))


def _half_space(row: Floats, limit: float) -> Polyhedron:
    return Polyhedron(row[None, :] + 0.0, np.array([limit + 0.0]))


def _sigmoid_ties() -> list[tuple[float, float, float]]:
    """Half-planes p·a − q·b ≤ limit, as (p, q, limit), that hold all logits (a, b) with σ(a) − σ(b) ≤ 2η.

    Two sigmoids tie when their logits are close, and also when both saturate. σ(a) − σ(b) integrates a log-concave
    density from b to a, so the set where it exceeds 2η is convex (Prékopa), and it is kept as a rises or b falls.
    It therefore holds the polygon through the points (logit(c + η), logit(c − η)), closed by those two rays.
    The half-planes are the outsides of that polygon's edges.
    """
    corners = [(_logit(chance + _ETA), _logit(chance - _ETA)) for chance in _CORNERS]
    edges = [(1.0, 0.0, corners[0][0]), (0.0, 1.0, -corners[-1][1])]
    for (a, b), (next_a, next_b) in pairwise(corners):
        slope = (next_a - a) / (next_b - b)
        edges.append((1.0, slope, a - slope * b))
    return edges
