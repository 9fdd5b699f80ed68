"""A network of ReLUs folded down to a proof's neurons, and substitution through it for many parts at once.

With v = (x, h), the input and the results of those neurons, every run from the part that was folded has

    |z[j] − weights[j] · v − bias[j]| ≤ noise[j],

where z is the neurons' inputs, followed by rows · y − limits of one polyhedron. A neuron reads only earlier layers.

`noise` also pays in advance for the float64 rounding of `substitute`. Whatever that adds up, a coefficient counting
with the value that it multiplies, comes to less than six times Σ |coefficient of z[j]| · size[j]. Here `size` sums the
absolute terms of row j and z[j] itself, with each h as large as its neuron's input can be in either direction.
"""

import time
from collections.abc import Mapping
from itertools import pairwise

import numpy as np

from surefoot.graph.layers import Floats, Relu
from surefoot.graph.query import Polyhedron
from surefoot.proof.bounds import BATCH_ENTRIES, Bounds
from surefoot.proof.linear import Linear, lowered


class Folded:
    """`low` and `high` are the ranges of the input and of the neurons' inputs. `layers` are slices of the neurons.

    A wide layer is cut into several, which bounds the memory of a step.
    """

    def __init__(self, bounds: Bounds, marked: Mapping[int, np.ndarray], polyhedron: Polyhedron) -> None:
        """`marked` is true for each of the neurons, by the index of its layer's result."""
        network, self.region, self.deadline = bounds.network, bounds.region, bounds.deadline
        sources = [layer.source for layer in network.layers if isinstance(layer, Relu)]
        read = list(zip(sources, map(np.flatnonzero, marked.values()), strict=True))
        self.low, self.high = (
            np.concatenate([ends[0], *(ends[source][units] for source, units in read)])
            for ends in (bounds.low, bounds.high)
        )
        self.inputs, reach = network.inputs, np.maximum(np.abs(self.low), np.abs(self.high))

        def around(value: int, rows: Floats, limits: Floats | float) -> tuple[Floats, Floats, Floats]:
            """Weights, bias and noise of rows · value − limits, from the functions below it and below its negative."""
            self.mind_the_clock()
            held = {index: np.zeros((2 * len(rows), len(marks))) for index, marks in marked.items()}
            below = bounds.substitute(value, np.concatenate([rows, -rows]), trace=held, stops=marked)
            weights = np.hstack([below.rows, *(held[index][:, marks] for index, marks in marked.items())])
            (weights, others), (least, minus_most) = weights.reshape(2, -1, len(reach)), below.constants.reshape(2, -1)
            least, most = least - limits, -minus_most - limits
            return weights, (least + most) / 2, np.abs(most - least) / 2 + np.abs(weights + others) @ reach

        pieces, ends, batch = [], [0], max(1, BATCH_ENTRIES // max(len(reach), *network.sizes))
        for source, units in read:
            for start in range(0, len(units), batch):
                rows = units[start : start + batch, None] == np.arange(network.sizes[source])
                pieces.append(around(source, rows.astype(float), 0.0))
                ends.append(ends[-1] + len(rows))
        pieces.append(around(len(network.layers), polyhedron.rows, polyhedron.limits))
        self.layers = [slice(*pair) for pair in pairwise(ends)]
        self.weights, self.bias, noise = map(np.concatenate, zip(*pieces, strict=True))
        size = np.abs(self.weights) @ reach + np.abs(self.bias) + noise
        size[: ends[-1]] += reach[self.inputs :]
        self.noise = -lowered(-noise, 6 * size, len(reach) + len(polyhedron.limits) + 4 * len(ends))

    def mind_the_clock(self) -> None:
        if time.monotonic() > self.deadline:
            raise TimeoutError

    def substitute(
        self,
        held: Floats,
        constants: Floats,
        ranges: tuple[Floats, Floats],
        below: Floats,
        above: Floats,
        multipliers: Floats | None = None,
    ) -> Linear:
        """Functions of the input that are at most held · v + constants + μ · z, where μ are the `multipliers`.

        `held` may end after any layer. It and `constants` have the axes (function, part), and all else a row for each
        part. For slopes in [0, 1] and z in its range, below · z ≤ h ≤ above · z + gap.
        So λ·h + μ·z ≥ ν·z + min(λ, 0)·gap, where ν = slope·λ + μ.
        """
        for layer in reversed(self.layers):
            if (start := self.inputs + layer.start) < held.shape[-1]:
                slope, falling = above[:, layer], np.minimum(held[..., start:], 0.0)
                gap = np.maximum(-slope * ranges[0][:, layer], (1 - slope) * ranges[1][:, layer])
                passed = (held[..., start:] - falling) * below[:, layer] + falling * slope
                if multipliers is not None:
                    passed += multipliers[:, layer]
                flat = passed.reshape(-1, passed.shape[-1])
                added = flat @ self.bias[layer] - np.abs(flat) @ self.noise[layer]
                constants = constants + np.vecdot(falling, gap) + added.reshape(constants.shape)
                held = held[..., :start] + (flat @ self.weights[layer, :start]).reshape(*constants.shape, start)
        return Linear(held, lowered(constants, 0.0, 0))
