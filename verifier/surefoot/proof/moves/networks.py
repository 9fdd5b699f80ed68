"""Cuts for a ReLU network: a linear bound on its margin, over all the plans of a part, under one choice of noise.

At each end of a piece, a share θ picks the input low + θ · (high − low), and between the ends the input follows the
line that joins those two. That stays within the noise, since `low` is convex along a piece and `high` concave.

A forward pass keeps each value as centre + move · forms ± spread, which gives each ReLU a range. A backward pass then
hands the margin down to the inputs (CROWN). Each affine layer may err by its float cover. No number in either pass
exceeds a few times the value's `size`, the network run on absolute values and doubled at each ReLU. So a small share
of that, added to the cover, pays for all float64 rounding.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from surefoot.claims.moves import Moves
from surefoot.graph.cover import cover_of
from surefoot.graph.layers import Affine, Floats, Network, Relu
from surefoot.graph.query import Polyhedron
from surefoot.proof.bounds import chord, terms_of
from surefoot.proof.checker import ProofMalformed
from surefoot.proof.moves.arrays import unpacked

COLUMNS = 1024
"""So many ranges are narrowed at once, which keeps the arrays in the cache."""

RATES = (0.6, 0.4)
"""Any rate gives a sound range. These are tried in turn, each as a share of the best range so far."""


class Value(NamedTuple):
    centre: Floats
    forms: Floats
    spread: Floats
    low: Floats
    high: Floats
    noise: Floats | float = 0.0


class NetworkCuts:
    """`side` holds the outputs for which the target wins. `values` and the coefficients `held` are the last cut's."""

    def __init__(self, network: Network, side: Polyhedron, moves: Moves) -> None:
        self.network, self.side, self.moves = network, side, moves
        self.first = moves.first[: len(moves.features) + 1]
        self.feeds, self.owner = moves.feeds[: self.first[-1]], moves.owner[: self.first[-1]]
        self.runs = np.flatnonzero(np.diff(self.feeds, prepend=-1))  # the pieces that feed one dimension
        self.free = np.flatnonzero(np.diff(self.first)[self.owner[self.runs]] > 1)
        self.footprint = 4 * (len(self.free) + 4) * sum(network.sizes)
        self.share, sizes = (sum(network.sizes) + 16) * 2.0**-48, [np.zeros(network.inputs)]
        np.maximum.at(sizes[0], self.feeds, 4 * (moves.reach + moves.width)[: len(self.feeds)])
        self.dust = {}
        for value, layer in enumerate(network.layers, start=1):
            if not isinstance(layer, Affine):
                sizes.append(2 * sizes[layer.source])
                continue
            cover, terms = cover_of(layer, True), terms_of(layer)
            size = sum((w @ sizes[at] for at, _, w in terms), np.maximum(layer.bias_size, np.abs(layer.bias)))
            parts = 1 + sum(sizes[at].sum() + w.sum(axis=1) for at, _, w in terms)
            if not (np.all(size + parts <= cover.limit) and cover.rate < 1):
                raise OverflowError
            self.dust[value] = self.share * size + cover.underflow * parts
            sizes.append(size * (1 + cover.rate) + self.dust[value])
        self.limits = side.limits + self.share * (np.abs(side.rows) @ sizes[-1] + np.abs(side.limits))
        self.values: list[Value] = []
        self.held: dict[int, Floats] = {}

    def cut(self, ends: Floats, prices: Callable[[], Floats], hints: list[Any]) -> Floats:
        """The hints are each part's row of `side`, its θ for each feature, and a lower slope, 0 or 1, by ReLU."""
        if len(hints) != 3:
            raise ProofMalformed("a network's cut needs rows, shares and slopes")
        count, moves, pieces = len(ends), self.moves, len(self.feeds)
        rows = unpacked(hints[0], "<u2", count, most=len(self.limits) - 1)
        shares = unpacked(hints[1], "u1", count, len(moves.features)) / 255
        slopes = np.unpackbits(
            unpacked(hints[2], "u1", count, (self.network.neurons + 7) // 8).astype(np.uint8), axis=1
        )
        low, high = (end[..., :pieces] for end in moves.noise(ends))
        inputs = low + shares[:, None, self.owner] * (high - low)
        self._forward(inputs, prices()[..., :pieces])
        held, constant = self._backward(rows, slopes)
        (start, end), (intercepts, rates) = ends[..., :pieces].transpose(1, 0, 2), np.zeros((2, count, ends.shape[2]))
        rise = np.fmin(np.fmax((inputs[:, 1] - inputs[:, 0]) / (end - start), 0.0), 1.0) * (start < end)
        intercepts[:, :pieces] = held[:, self.feeds] * np.where(start <= end, inputs[:, 0] - rise * start, 0.0)
        rates[:, :pieces] = held[:, self.feeds] * rise
        return moves.row(intercepts, rates, constant)

    def reached(self, ends: Floats) -> tuple[Floats, Floats]:
        """The inputs that the noise reaches from every value of each piece."""
        low, high = self.moves.noise(ends)
        return low[..., 1, :], high[..., 0, :]

    def _forward(self, inputs: Floats, prices: Floats) -> None:
        first, room, tolls = self._moves_from_centre(inputs, prices)
        middle, half = (room[0] - room[1])[:, None] / 2, (room[0] + room[1])[:, None] / 2
        values = self.values = [first]
        for index, layer in enumerate(self.network.layers, start=1):
            if isinstance(layer, Relu):
                source = values[layer.source]
                _tighten(source, room, tolls)
                slope = chord(source.low, source.high)
                gap = slope * np.maximum(-source.low, 0.0) / 2
                line = slope * source.centre + gap, slope[:, None] * source.forms, slope * source.spread + gap
                values.append(Value(*line, np.maximum(source.low, 0.0), np.maximum(source.high, 0.0)))
                continue
            assert isinstance(layer, Affine)
            centre, size = layer.bias, np.maximum(layer.bias_size, np.abs(layer.bias))
            forms, spread = np.zeros((1, 1, 1)), np.zeros(1)
            for at, weights, absolute in terms_of(layer):
                source = values[at]
                centre, spread = centre + source.centre @ weights.T, spread + source.spread @ absolute.T
                size = size + np.maximum(-source.low, source.high) @ absolute.T
                product = source.forms.reshape(-1, weights.shape[1]) @ weights.T
                forms = forms + product.reshape(*source.forms.shape[:2], len(layer.bias))
            noise = cover_of(layer, True).rate * size + self.dust[index]
            mean, width = centre + (middle @ forms)[:, 0], spread + noise + (half @ np.abs(forms))[:, 0]
            values.append(Value(centre, forms, spread + noise, mean - width, mean + width, noise))

    def _moves_from_centre(self, inputs: Floats, prices: Floats) -> tuple[Value, Floats, Floats]:
        """The input as moves from the cheapest plan, of one dimension each; their room up and down; and its price.

        A move to a category also leaves the centre's. Going part of the room costs at least that part of the price.
        """
        each, runs, feeds = np.arange(len(inputs))[:, None], self.runs, self.feeds
        cheap = np.where((prices > 0).all(axis=1) | np.isnan(inputs[:, 0]), len(feeds) - 1, np.arange(len(feeds)))
        chosen = np.minimum(np.minimum.reduceat(cheap, self.first[:-1], axis=1), self.first[1:] - 1)
        centre = np.zeros((len(inputs), self.network.inputs))
        centre[each, feeds[chosen]] = inputs[each, (prices[each, 0, chosen] > 0).astype(np.int64), chosen]
        moved = np.array([1.0, -1.0])[:, None, None, None] * (inputs - centre[:, None, feeds])
        rates = np.where(moved > 0, np.fmax(prices, 0.0) / moved, np.inf)
        room = np.fmax(np.fmax.reduceat(np.fmax(moved[:, :, 0], moved[:, :, 1]), runs, axis=2), 0.0)[..., self.free]
        tolls = room * np.minimum.reduceat(np.minimum(rates[:, :, 0], rates[:, :, 1]), runs, axis=2)[..., self.free]
        free, owners, units = feeds[runs[self.free]], self.owner[runs[self.free]], np.arange(self.network.inputs)
        hot = np.array([not self.moves.features[owner].is_number for owner in owners], dtype=bool)
        forms = (free[None, :, None] == units) * 1.0
        forms = forms - (hot[:, None] & (feeds[chosen[:, owners], None] == units)) if hot.any() else forms
        low, high = centre.copy(), centre.copy()
        low[:, free] -= room[1]
        high[:, free] += room[0]
        return Value(centre, forms, np.zeros(centre.shape), low, high), room, np.fmin(tolls, 2.0)

    def _backward(self, rows: np.ndarray, slopes: np.ndarray) -> tuple[Floats, Floats]:
        """Coefficients of the input, and a constant, that give at least limit − row · output in every run."""
        held = self.held = {0: np.zeros((len(rows), self.network.inputs)), len(self.values) - 1: -self.side.rows[rows]}
        constant, later = self.limits[rows], self.network.neurons
        for index, layer in reversed(list(enumerate(self.network.layers, start=1))):
            own = held.setdefault(index, np.zeros(self.values[index].centre.shape))
            if isinstance(layer, Affine):
                constant = constant + own @ layer.bias + (np.abs(own) * self.values[index].noise).sum(axis=1)
                handed = [(at, own @ weights) for at, weights, _ in terms_of(layer)]
            else:
                low, high, later = self.values[layer.source].low, self.values[layer.source].high, later - own.shape[1]
                above = (own > 0) | (low >= 0) | (high <= 0)
                passed = own * np.where(above, chord(low, high), slopes[:, later : later + own.shape[1]])
                constant = constant + (np.maximum(passed, 0.0) * np.maximum(-low, 0.0)).sum(axis=1)
                handed = [(layer.source, passed)]
            for at, coefficients in handed:
                held[at] = held[at] + coefficients if at in held else coefficients
        return held[0], constant


def _tighten(value: Value, room: Floats, tolls: Floats) -> None:
    """Narrow the ranges that hold 0, in place, since a plan can afford prices of 1 at most.

    For any rate μ ≥ 0, the moves gain no more than μ + Σ max(gain − μ · price, 0). Each column is one such range.
    """
    undecided, ones = np.argwhere((value.low < 0) & (value.high > 0)), np.ones(room.shape[2])
    by_part = np.array([room[1], room[0] - room[1], tolls[1], tolls[0] - tolls[1]]).transpose(0, 2, 1).copy()
    for start in range(0, len(undecided), COLUMNS):
        part, unit = undecided[start : start + COLUMNS].T
        forms = value.forms[part if len(value.forms) > 1 else 0, :, unit].T.copy()
        down, more_room, toll, more_toll = by_part.repeat(np.bincount(part, minlength=room.shape[1]), axis=2)
        rising, size = (forms > 0).astype(np.float64), np.abs(forms)
        for way, up in ((1, rising), (-1, 1 - rising)):
            gains, prices = (up * more_room + down) * size, up * more_toll + toll
            best, spare = ones @ gains, 1 - ones @ prices
            for share in RATES:
                rate = share * best
                best = np.minimum(best, rate * spare + ones @ np.maximum(gains, rate * prices))
            end = value.high if way > 0 else value.low
            end[part, unit] = value.centre[part, unit] + way * (best + value.spread[part, unit])
