"""A network of ReLUs folded down to a proof's neurons, and substitution through it for many parts at once.

With v = (x, h), the input and the results of those neurons, every run from the part that was folded has

    |z[j] − weights[j] · v − bias[j]| ≤ noise[j],

where z is the neurons' inputs, or rows · y − limits of a polyhedron. A neuron reads only earlier layers.

`noise` also pays in advance for the float64 rounding of `substitute`. Whatever that adds up, a coefficient counting
with the value that it multiplies, comes to less than six times Σ |coefficient of z[j]| · size[j]. Here `size` sums the
absolute terms of row j and z[j] itself, with each h as large as its neuron's input can be in either direction.
"""

import time
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from surefoot.graph.layers import Floats, Relu
from surefoot.proof.bounds import BATCH_ENTRIES, Bounds
from surefoot.proof.linear import Linear, lowered


class Rows(NamedTuple):
    weights: Floats
    bias: Floats
    noise: Floats


class Folded:
    """`marked` is true for each of the neurons, by the index of its layer's result. `bounds` must stay as they are.

    `low` and `high` are the ranges of the input and of the neurons' inputs. Each of `layers` is a slice of the neurons
    with their rows. A wide layer is cut into several, which bounds the memory of a step.
    """

    def __init__(self, bounds: Bounds, marked: Mapping[int, np.ndarray]) -> None:
        self.bounds, self.marked, self.region, network = bounds, marked, bounds.region, bounds.network
        sources = [layer.source for layer in network.layers if isinstance(layer, Relu)]
        self.read = list(zip(sources, map(np.flatnonzero, marked.values()), strict=True))
        self.low, self.high = self.ranges_in(bounds)
        self.inputs, self.layers = network.inputs, list[tuple[slice, Rows]]()
        start, batch = 0, max(1, BATCH_ENTRIES // max(len(self.low), *network.sizes))
        for source, units in self.read:
            for some in (units[first : first + batch] for first in range(0, len(units), batch)):
                weights, bias, noise = self.rows_of(source, (some[:, None] == np.arange(network.sizes[source])) * 1.0)
                earlier = weights[:, : self.inputs + start].copy()
                self.layers.append((slice(start, start := start + len(some)), Rows(earlier, bias, noise)))

    def ranges_in(self, bounds: Bounds) -> tuple[Floats, Floats]:
        low, high = (
            np.concatenate([ends[0], *(ends[source][units] for source, units in self.read)])
            for ends in (bounds.low, bounds.high)
        )
        return low, high

    def rows_of(self, value: int, rows: Floats, limits: Floats | float = 0.0) -> Rows:
        """For z = rows · value − limits, from a function below it and one below its negative."""
        self.mind_the_clock()
        reach, marked = np.maximum(np.abs(self.low), np.abs(self.high)), self.marked
        held = {index: np.zeros((2 * len(rows), len(marks))) for index, marks in marked.items()}
        below = self.bounds.substitute(value, np.concatenate([rows, -rows]), trace=held, stops=marked)
        both = np.hstack([below.rows, *(held[index][:, marks] for index, marks in marked.items())])
        weights, others = both[: len(rows)], both[len(rows) :]
        least, most = below.constants[: len(rows)] - limits, -below.constants[len(rows) :] - limits
        bias, noise = (least + most) / 2, np.abs(most - least) / 2 + np.abs(weights + others) @ reach
        size = np.abs(weights) @ reach + np.abs(bias) + noise + np.abs(rows) @ self.bounds.reach(value)
        return Rows(weights, bias, -lowered(-noise, 6 * size, 2 * len(reach) + len(rows)))

    def mind_the_clock(self) -> None:
        if time.monotonic() > self.bounds.deadline:
            raise TimeoutError

    def substitute(
        self,
        held: Floats,
        constants: Floats,
        ranges: tuple[Floats, Floats],
        below: np.ndarray,
        above: Floats,
        multipliers: Floats | None = None,
    ) -> Linear:
        """Functions of the input that are at most held · v + constants + μ · z, where μ are the `multipliers`.

        `held` may end after any layer. It and `constants` have the axes (function, part), and all else a row for each
        part. For slopes in [0, 1] and z in its range, below · z ≤ h ≤ above · z + gap.
        So λ·h + μ·z ≥ ν·z + min(λ, 0)·gap, where ν = slope·λ + μ.
        """
        for layer, (weights, bias, noise) in reversed(self.layers):
            if (start := self.inputs + layer.start) < held.shape[-1]:
                slope, falling = above[:, layer], np.minimum(held[..., start:], 0.0)
                gap = np.maximum(-slope * ranges[0][:, layer], (1 - slope) * ranges[1][:, layer])
                passed = (held[..., start:] - falling) * below[:, layer] + falling * slope
                if multipliers is not None:
                    passed += multipliers[:, layer]
                flat = passed.reshape(-1, passed.shape[-1])
                added = flat @ bias - np.abs(flat) @ noise
                constants = constants + np.vecdot(falling, gap) + added.reshape(constants.shape)
                held = held[..., :start] + (flat @ weights).reshape(*constants.shape, start)
        return Linear(held, lowered(constants, 0.0, 0))
