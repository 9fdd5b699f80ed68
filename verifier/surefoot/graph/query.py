"""The one question: can any input in this region make the network's outputs unsafe?"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from surefoot.graph.layers import Floats, Network

_SHARES = np.vstack([np.tile([[0.0], [1.0], [0.5]], 251), np.random.default_rng(0).integers(0, 2, (4, 251))])
"""Where a box is sampled, as shares of each side: its two extreme corners, its middle, and four more corners."""


@dataclass(frozen=True, eq=False)
class Region:
    """The points of a closed box that also meet three kinds of discrete condition.

    `whole` marks the dimensions that take whole numbers only. Each of `groups` lists whole dimensions within [0, 1],
    of which exactly one is 1: a category. Each of `gaps` is (dimension, a, b), and takes the open interval (a, b) out
    of that dimension: this sets a code beside a range.
    """

    lower: Floats
    upper: Floats
    whole: NDArray[np.bool_] | None = None
    groups: tuple[tuple[int, ...], ...] = ()
    gaps: tuple[tuple[int, float, float], ...] = ()

    @property
    def is_discrete(self) -> bool:
        return self.whole is not None or bool(self.groups or self.gaps)

    def contains(self, point: Floats) -> bool:
        return bool(
            point.shape == self.lower.shape
            and np.all((self.lower <= point) & (point <= self.upper))
            and (self.whole is None or np.all(point[self.whole] == np.round(point[self.whole])))
            and all(point[list(group)].sum() == 1 for group in self.groups)
            and not any(start < point[dimension] < end for dimension, start, end in self.gaps)
        )

    def samples(self) -> Floats:
        """A few points of the region, always the same. Any that miss a discrete condition are dropped."""
        shares = _SHARES.take(np.arange(len(self.lower)), axis=1, mode="wrap")
        points = np.clip(self.lower * (1 - shares) + self.upper * shares, self.lower, self.upper)
        if not self.is_discrete:
            return points
        for group in map(list, self.groups):
            points[:, group] = np.eye(len(group))[(points + self.upper)[:, group].argmax(axis=1)]
        if self.whole is not None:
            points = np.where(self.whole, np.clip(np.rint(points), np.ceil(self.lower), np.floor(self.upper)), points)
        return points[list(map(self.contains, points))]

    def widened(self) -> tuple[Floats, Floats]:
        """The box that proofs cover: a few units in the last place wider, as its ends came from float64 formulas."""
        slack = 2.0**-49 * np.maximum(np.abs(self.lower), np.abs(self.upper)) * (self.lower < self.upper)
        if self.whole is not None:
            slack[self.whole] = 0.0
        return self.lower - slack, self.upper + slack


@dataclass(frozen=True, eq=False)
class Polyhedron:
    """The outputs y with rows · y ≤ limits, in every row."""

    rows: Floats
    limits: Floats


@dataclass(frozen=True, eq=False)
class Query:
    """Is there a point of `region` whose outputs lie in one of the `unsafe` polyhedra?

    `replay` runs a point through onnxruntime on the user's own file, and says whether it breaks the claim: nothing
    is refuted without it. With `covered`, a proof also holds when the layers run in their own floating-point precision.
    `suspects` spares time: it keeps those of many points that `replay` may confirm, after one run on them all.
    """

    network: Network
    region: Region
    unsafe: tuple[Polyhedron, ...]
    replay: Callable[[Floats], bool]
    covered: bool = True
    suspects: Callable[[Floats], Floats] = lambda points: points

    def spot_check(self, *more: Floats) -> Floats | None:
        """A sample of the region, or one of `more`, on which onnxruntime breaks the claim.

        A proof is about the file as we read it. This is the last test of that reading, where the claim is made.
        """
        points = self.suspects(np.vstack([self.region.samples(), *more]))
        return next((point for point in points if self.region.contains(point) and self.replay(point)), None)


Proof: TypeAlias = dict[str, Any]
"""Hints for the checker, as plain JSON. docs/proofs.md defines them."""


@dataclass(frozen=True)
class Proved:
    """No point is unsafe. `proof` is there when it was asked for and the evidence is not a solver's word."""

    evidence: Literal["proof", "solver"]
    proof: Proof | None = None


@dataclass(frozen=True, eq=False)
class Refuted:
    """`witness` lies in the region, and `replay` confirmed it."""

    witness: Floats


@dataclass(frozen=True, eq=False)
class Unknown:
    """Neither answer was reached. `thin` is a point whose margin is too small to tell, when that is the reason."""

    reason: str
    thin: Floats | None = None


Outcome: TypeAlias = Proved | Refuted | Unknown
