"""Sound bounds on every value of a network, for the unsafe runs that start in one part of a region.

A run is an input together with a rounding error for each layer, within the float cover. The invariant of
`Bounds`: every unsafe run that belongs to this part has low ≤ value ≤ high throughout, and cut(input) ≤ 0. Each
method keeps that true whatever hints it is given, so wrong hints can only leave the bounds loose.
"""

from __future__ import annotations

import copy
import math
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TypeAlias

import numpy as np

from surefoot.graph.cover import cover_of
from surefoot.graph.curves import LARGEST, Curve, Smooth
from surefoot.graph.forest import Forest
from surefoot.graph.layers import STEEP, Affine, Floats, Matrix, Network, Relu, kept_while_alive
from surefoot.graph.query import Region
from surefoot.proof.curves import Band
from surefoot.proof.forest import Tolls, Walks, box_of, refund
from surefoot.proof.linear import Linear, clip_box, lowered

ByLayer: TypeAlias = Mapping[int, Floats]
"""A number for each neuron of some ReLU layers or curves, by the index of the layer's result."""

BATCH_ENTRIES = 2**21


@dataclass(frozen=True)
class Hints:
    """Slopes for ReLUs that are bounded from `below` and from `above`, with NaN for the default; and multipliers."""

    below: ByLayer
    above: ByLayer
    multipliers: ByLayer
    tolls: Mapping[int, Tolls] = field(default_factory=dict)


NO_HINTS = Hints({}, {}, {})


@kept_while_alive
def terms_of(layer: Affine) -> list[tuple[int, Matrix, Matrix]]:
    """Source, W and |W| of each term. A small sparse matrix is made dense, which is quicker to multiply by."""
    dense = (
        (at, w if isinstance(w, np.ndarray) or math.prod(w.shape) > 2**14 else w.toarray()) for at, w in layer.terms
    )
    return [(source, weights, abs(weights)) for source, weights in dense]


@kept_while_alive
def _columns_read(layer: Affine) -> list[Floats]:
    """By term, 1 for each column that has a weight. The others may hold a missing value's huge code."""
    return [np.sign(absolute.sum(axis=0)) for _, _, absolute in terms_of(layer)]


@kept_while_alive
def only_copies(layer: Affine) -> bool:
    """Whether each result is 0 or an earlier number as it is, which no arithmetic can spoil."""
    if layer.roundings or layer.bias.any() or layer.bias_size.any():
        return False
    copies = sum((weights != 0).sum(axis=1) for _, weights in layer.terms)
    return bool(np.max(copies) <= 1 and np.sum(copies) == sum((weights == 1).sum() for _, weights in layer.terms))


def chord(low: Floats, high: Floats) -> Floats:
    """The slope of the line that meets a ReLU at both ends of its range."""
    return np.where(low >= 0, 1.0, np.where(high <= 0, 0.0, high / (high - low)))


def _given(slopes: Floats | None, default: np.ndarray) -> np.ndarray:
    return default if slopes is None else np.where(np.isnan(slopes), default, slopes)


class Bounds:
    """`low`, `high`, `size` and `noise` hold an array for each value; the last two matter for affine layers only.

    `size` and `noise` are those of the float cover. `bands` holds the lines around each curve, and `strict` what a
    split keeps a value strictly below. Methods replace these and never write into them, so that copies can share them.
    Only the input's box is changed in place.
    """

    def __init__(self, network: Network, region: Region, covered: bool, deadline: float = math.inf) -> None:
        self.network, self.region, self.covered, self.deadline = network, region, covered, deadline
        self.low = [np.full(size, -np.inf) for size in network.sizes]
        self.high = [np.full(size, np.inf) for size in network.sizes]
        self.size = [np.full(size, np.inf) for size in network.sizes]
        self.noise = list(self.size)
        self.low[0], self.high[0] = region.widened() if network.kinds <= {Relu} else box_of(region)
        self.bands: Mapping[int, Band] = {}
        self.walks: Mapping[int, Walks] = {}
        self.strict: Mapping[int, Floats] = {}
        self.cut: Linear | None = None
        self.roundings = sum(network.sizes) + 4 * sum(len(a.terms) for a in network.layers if isinstance(a, Affine))

    def copy(self) -> Bounds:
        other = copy.copy(self)
        other.low, other.high = [self.low[0].copy(), *self.low[1:]], [self.high[0].copy(), *self.high[1:]]
        other.size, other.noise = list(self.size), list(self.noise)
        return other

    def empty(self) -> bool:
        if self.cut is not None and self.cut.minimum(self.low[0], self.high[0])[0] > 0:
            return True
        return any((low > high).any() for low, high in zip(self.low, self.high, strict=True))

    def reach(self, value: int) -> Floats:
        return np.maximum(np.abs(self.low[value]), np.abs(self.high[value]))

    def narrow(self, value: int, low: Floats, high: Floats) -> None:
        self.low[value], self.high[value] = np.fmax(self.low[value], low), np.fmin(self.high[value], high)

    def narrow_some(self, value: int, units: np.ndarray | int, low: Floats | float, high: Floats | float) -> None:
        new_low, new_high = self.low[value].copy(), self.high[value].copy()
        new_low[units], new_high[units] = low, high
        self.narrow(value, new_low, new_high)

    def last(self, value: int) -> Floats:
        """The greatest threshold that each element can reach."""
        if value not in self.strict:
            return self.high[value]
        return np.clip(np.nextafter(self.strict[value], -np.inf), self.low[value], self.high[value])

    def confine(self, value: int, unit: int, at: float, below: bool, clip: bool) -> None:
        """Keep the runs in which one element is below `at`; or the others. With `clip`, shrink the box around them."""
        row = np.zeros((1, self.network.sizes[value]))
        row[0, unit] = 1.0 if below else -1.0
        self.narrow_some(value, unit, *((-np.inf, at) if below else (at, np.inf)))
        if below:
            limits = np.minimum(self.strict.get(value, np.inf), np.where(row[0], at, np.inf))
            self.strict = {**self.strict, value: limits}
        if clip:
            line = self.substitute(value, row)
            excess = Linear(line.rows, lowered(line.constants - row.sum() * at, np.abs(line.constants) + abs(at), 1))
            if excess.minimum(self.low[0], self.high[0])[0] > 0:
                self.cut = excess
            else:
                clip_box(self.low[0], self.high[0], excess)

    def minimum(self, functions: Linear) -> Floats:
        """A lower bound of linear functions of the input."""
        return functions.levelled(self.region, self.high[0]).minimum(self.low[0], self.high[0], self.cut)

    def intervals(self, value: int) -> None:
        """Narrow one value by interval arithmetic on its sources, and renew its float cover."""
        if time.monotonic() > self.deadline:
            raise TimeoutError
        layer = self.network.layers[value - 1]
        if isinstance(layer, Relu):
            self.narrow(value, np.maximum(self.low[layer.source], 0), np.maximum(self.high[layer.source], 0))
        elif isinstance(layer, Curve):
            outline = layer.outline(
                self.low[layer.source], self.high[layer.source], self.last(layer.source), self.covered
            )
            if not np.all(np.abs([outline.least, outline.most]) <= 2 * LARGEST):
                raise OverflowError  # It may be NaN, which lies in no range and on neither side of a later cut.
            self.bands = {**self.bands, value: Band.around(outline)}
            self.narrow(value, outline.least, outline.most)
        elif isinstance(layer, Forest):
            walks = Walks.of(layer, self.low[layer.source], self.last(layer.source), self.walks.get(value))
            low, high, self.size[value], self.noise[value] = walks.ranges(self.covered)
            self.walks = {**self.walks, value: walks}
            self.narrow(value, low, high)
        else:
            assert isinstance(layer, Affine)
            (self._copies if only_copies(layer) else self._affine)(value, layer)

    def _copies(self, value: int, layer: Affine) -> None:
        low, high = (np.sum([w @ end[at] for at, w, _ in terms_of(layer)], axis=0) for end in (self.low, self.high))
        self.narrow(value, low, high)
        self.size[value], self.noise[value] = self.reach(value), np.zeros(len(layer.bias))

    def _affine(self, value: int, layer: Affine) -> None:
        size, middle = np.maximum(layer.bias_size, np.abs(layer.bias)), layer.bias
        parts, spread = np.ones(len(size)), np.zeros(len(size))
        for (source, weights, absolute), read in zip(terms_of(layer), _columns_read(layer), strict=True):
            low, high, reach = self.low[source], self.high[source], self.reach(source)
            products = absolute @ np.array([reach, (high - low) / 2, np.ones(len(reach))]).T
            size, spread, parts = size + products[:, 0], spread + products[:, 1], parts + reach @ read + products[:, 2]
            middle = middle + weights @ ((low + high) / 2)
        cover = cover_of(layer, self.covered)
        if not (np.all(size + parts <= cover.limit) and math.isfinite(cover.rate)):
            raise OverflowError
        noise = cover.rate * size + cover.underflow * parts
        self.size[value], self.noise[value] = size, noise
        self._narrow_around(value, middle, spread + noise, 2 * size + noise)

    def _narrow_around(self, value: int, middle: Floats, spread: Floats, size: Floats) -> None:
        low, minus_high = lowered(np.array([middle, -middle]) - spread, size, self.roundings)
        self.narrow(value, low, -minus_high)

    def substitute(
        self,
        value: int,
        rows: Floats,
        hints: Hints = NO_HINTS,
        trace: dict[int, Floats] | None = None,
        stops: Mapping[int, np.ndarray] | None = None,
    ) -> Linear:
        """Functions of the input that are at most rows · value in every run (CROWN, with Lagrange multipliers).

        Going back through the layers, λ holds the coefficients of a value. An affine layer hands λ·W to its sources,
        and adds λ·b − |λ|·noise to the constant. A ReLU h = max(z, 0) hands any ν at all to z, and adds the least of
        λ·h − ν·z, which is found at an end of z's range or at 0. Hints only choose ν = slope·λ + multiplier.
        A curve does the same over its outline. Each λ is left in `trace`, for a search that looks for good hints.
        The ReLUs that `stops` marks are not gone through: their terms λ·h belong to the functions too.

        An error in a coefficient matters only in proportion to the value that it multiplies. So `size` adds up
        |coefficient| · |value| over every product formed, and one outward rounding at the end covers them all.
        """
        pending = {value: rows, 0: np.zeros((len(rows), self.network.inputs))} if value else {0: rows}
        constants, size = np.zeros(len(rows)), np.zeros(len(rows))
        paid = {index: self.walks[index].paid(tolls) for index, tolls in hints.tolls.items() if index in self.walks}
        for source in {self.walks[index].layer.source for index in paid}:
            tolls = np.hstack([each for index, (_, each) in paid.items() if self.walks[index].layer.source == source])
            slopes, most = refund(tolls, self.low[source], self.last(source), None if source else self.region)
            pending[0] = pending[0] if source else pending[0] + slopes
            constants, size = constants - most, size + abs(most) + np.abs(slopes).sum()
        for index in range(value, 0, -1):
            layer = self.network.layers[index - 1]
            if index not in pending and index not in hints.multipliers:
                continue
            held = pending.pop(index) if index in pending else np.zeros((len(rows), self.network.sizes[index]))
            if trace is not None:
                trace[index] = held
            if stops and index in stops:
                held = np.where(stops[index], 0.0, held)
            if isinstance(layer, Relu):
                low, high = self.low[layer.source], self.high[layer.source]
                below = _given(hints.below.get(index), high > -low * STEEP)
                above = _given(hints.above.get(index), chord(low, high))
                passed = held * np.where(held > 0, below, above) + hints.multipliers.get(index, 0.0)
                z = np.array([low, np.minimum(np.maximum(low, 0), high), high])[:, None]
                constants += (held * np.maximum(z, 0) - passed * z).min(axis=0).sum(axis=1)
                size += (np.abs(held) + np.abs(passed)) @ self.reach(layer.source)
                handed = [(layer.source, passed)]
            elif isinstance(layer, Curve):
                band = self.bands[index]
                passed, least = band.least(held, hints.multipliers.get(index))
                constants += least.sum(axis=1)
                size += np.abs(held) @ band.size + np.abs(passed) @ band.reach
                handed = [(layer.source, passed)]
            elif isinstance(layer, Forest):
                box, own = (self.low[layer.source], self.last(layer.source)), paid.get(index, [None])[0]
                least = self.walks[index].least(held, self.size[index], *box, own)
                constants += least + held @ layer.bias - np.abs(held) @ self.noise[index]
                size += np.abs(least) + np.abs(held) @ (self.size[index] + self.noise[index])
                handed = []
            else:
                assert isinstance(layer, Affine)
                absolute = np.abs(held)
                constants += held @ layer.bias - absolute @ self.noise[index]
                size += absolute @ (self.size[index] + self.noise[index])
                handed = [(source, held @ weights) for source, weights, _ in terms_of(layer)]
            for source, coefficients in handed:
                pending[source] = pending[source] + coefficients if source in pending else coefficients
        return Linear(pending[0], lowered(constants, size, self.roundings))

    def tighten(self, source: int, chosen: np.ndarray, hints: Hints = NO_HINTS) -> None:
        """Narrow the chosen parts of a value by substitution."""
        batch = max(1, BATCH_ENTRIES // max(self.network.sizes))
        for start in range(0, len(chosen), batch):
            if time.monotonic() > self.deadline:
                raise TimeoutError
            units = chosen[start : start + batch]
            rows = np.zeros((len(units), self.network.sizes[source]))
            rows[np.arange(len(units)), units] = 1.0
            least = self.minimum(self.substitute(source, np.concatenate([rows, -rows]), hints))
            self.narrow_some(source, units, least[: len(units)], -least[len(units) :])

    def backward(self) -> None:
        """Narrow every value by intervals, and by substitution what a curve reads, or a ReLU that is undecided."""
        for value, layer in enumerate(self.network.layers, start=1):
            if isinstance(layer, Relu):
                self.tighten(layer.source, np.flatnonzero((self.low[layer.source] < 0) & (self.high[layer.source] > 0)))
            elif not isinstance(layer, Affine) and layer.source:
                self.tighten(layer.source, moving := np.flatnonzero(self.low[layer.source] < self.high[layer.source]))
                reads_relus = any(isinstance(each, Relu) for each in self.network.layers[: layer.source])
                limited = isinstance(layer, Smooth) and layer.name in ("log", "power")
                for slope in (0.5, 1.0) if limited and reads_relus else ():
                    # These slopes show that |z| and max(z, c) stay in the function's domain.
                    slopes = {at: np.where(self.low[at] > 0, 1, slope * (self.high[at] > 0)) for at in range(value)}
                    self.tighten(layer.source, moving, Hints(slopes, {}, {}))
            self.intervals(value)

    def forward(self) -> None:
        """Narrow every value by affine arithmetic, which is cheap when few inputs can move.

        With the box written as middle + half · t for t in [−1, 1]ⁿ, each value is kept as form · (1, t) ± spread.
        A ReLU's h − slope·z is at least 0, for a slope in [0, 1], and at most its value at one of the two ends.
        Each layer's float64 error is proportional to the forms that it reads, and is added to its spread.
        """
        slack = (self.roundings + 8) * 2.0**-50
        lower, upper = self.low[0], self.high[0]
        free = np.flatnonzero(lower < upper)
        form = np.zeros((len(lower), 1 + len(free)))
        form[:, 0] = (lower + upper) / 2
        form[free, 1 + np.arange(len(free))] = (upper - lower)[free] / 2
        forms, spreads = [form], [slack * self.reach(0) + 1e-150]
        for value, layer in enumerate(self.network.layers, start=1):
            self.intervals(value)
            if isinstance(layer, Relu):
                low, high, source = self.low[layer.source], self.high[layer.source], layer.source
                slope = chord(low, high)
                gap = np.maximum(np.maximum(low, 0) - slope * low, np.maximum(high, 0) - slope * high)
                form = forms[source] * slope[:, None]
                size = np.abs(form).sum(axis=1) + (slope > 0) * self.reach(source) + gap
                form[:, 0] += gap / 2
                spread = (slope * spreads[source] + gap / 2) * (1 + slack) + slack * size
            elif isinstance(layer, Curve):
                band = self.bands[value]
                form = forms[layer.source] * band.slope[:, None]
                size = np.abs(form).sum(axis=1) + band.size
                form[:, 0] += (band.under + band.over) / 2
                spread = np.abs(band.slope) * spreads[layer.source] + (band.over - band.under) / 2
                spread = spread * (1 + slack) + slack * size
            elif isinstance(layer, Forest):
                form = np.zeros((len(layer.bias), 1 + len(free)))
                form[:, 0] = (self.low[value] + self.high[value]) / 2
                spread = (self.high[value] - self.low[value]) / 2 + slack * self.reach(value)
            else:
                assert isinstance(layer, Affine)
                form = np.zeros((len(layer.bias), 1 + len(free)))
                form[:, 0] = layer.bias
                spread = self.noise[value] + slack * np.abs(layer.bias)
                for source, weights, absolute in terms_of(layer):
                    form += weights @ forms[source]
                    spread += absolute @ (spreads[source] + slack * np.abs(forms[source]).sum(axis=1))
                spread *= 1 + slack
                width = np.abs(form[:, 1:]).sum(axis=1) + spread
                self._narrow_around(value, form[:, 0], width, np.abs(form[:, 0]) + width)
            forms.append(form)
            spreads.append(spread + 1e-150)
