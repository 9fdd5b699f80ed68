"""Linear upper bounds on a margin, over all the plans of a box in one scenario (CROWN: Zhang et al., 2018).

`surefoot.engine.networks.relu_lines` defines the slopes α and s of the lines around a ReLU.
Bounds on inner neurons take α = s, so that one pass gives both sides.
"""

from typing import NamedTuple

import numpy as np

from surefoot.engine.compiled import add_scaled, inner, kernel
from surefoot.engine.networks.relu_lines import chord
from surefoot.graph.layers import Floats
from surefoot.plans.networks.kernels.margins import Margins
from surefoot.plans.piecewise_moves import HIGH, LOW, Stops

RATE_SHARES = (0.6, 0.3, 0.8, 0.0)
"""The rates that `_add_range` tries after 0. Every rate gives a valid bound; the last entry is never tried."""


class Neurons(NamedTuple):
    """Each ReLU's input lies in [low, high], and is near inputs · forms plus a constant. `chord` is s, or 0 or 1.

    `forms` has a last row of zeros, for the stops that feed no input.
    """

    low: Floats
    high: Floats
    chord: Floats
    forms: Floats


@inner
def _substitute(margins: Margins, row: int, below: Floats, above: Floats, form: Floats) -> None:
    """Back-substitution of one row, with each ReLU replaced by a line of the slope that gives an upper bound.

    `form` gets the inputs' coefficients, followed by the coefficient that reached each ReLU.
    """
    weights = margins.weights
    for i in range(len(form)):
        form[i] = weights[row, i]
    for k in range(margins.reads[row] - margins.inputs - 1, -1, -1):
        held = form[margins.inputs + k]
        factor = held * (below[k] if held < 0.0 else above[k])
        if factor != 0.0:
            add_scaled(form, 0, factor, weights, k * weights.shape[1], margins.reads[k])


@kernel
def neuron_bounds(margins: Margins, stops: Stops, prices: Floats, scenario: Floats) -> Neurons:
    """Bounds on every ReLU's input, over the plans of a box whose stops' `prices` sum to 1 or less."""
    inputs, relus, weights = margins.inputs, margins.relus, margins.weights
    forms, form = np.zeros((inputs + 1, relus)), np.zeros(weights.shape[1])
    low, high, slopes = np.empty(relus), np.empty(relus), np.empty(relus)
    neurons, done = Neurons(low, high, slopes, forms), 0
    for j in range(relus):
        if margins.reads[j] > inputs + done:
            _add_range(neurons, done, j, stops, prices, scenario)
            done = j
        centre, radius = margins.bias[j], margins.noise[j]
        _substitute(margins, j, slopes, slopes, form)
        for k in range(margins.reads[j] - inputs):
            factor, half_gap = form[inputs + k] * slopes[k], 0.5 * max(-low[k], 0.0)
            if factor != 0.0:
                centre += factor * (margins.bias[k] + half_gap)
                radius += abs(factor) * (margins.noise[k] + half_gap)
        low[j], high[j] = centre - radius, centre + radius
        for i in range(inputs):
            forms[i, j] = form[i]
    _add_range(neurons, done, relus, stops, prices, scenario)
    return neurons


@kernel
def _add_range(neurons: Neurons, begin: int, end: int, stops: Stops, prices: Floats, scenario: Floats) -> None:
    """Add the range of their linear forms to the bounds of some neurons, and set their chords.

    Each variable has a stop of price 0, its home. For any rate μ ≥ 0, a form rises above its value at home by at most

        μ + Σ over variables of the most that any of its stops gains, less μ · price.

    The first rate is 0, and each later one is a share of the best bound so far. A fall is a rise of minus the form.
    """
    size = end - begin
    gains, base = np.empty((len(prices), 2 * size)), np.zeros(size)
    for f in range(len(stops.first) - 1):
        home = stops.first[f]
        while prices[home] > 0.0:
            home += 1
        home_form, home_value = neurons.forms[stops.feeds[home], begin:end], _input(stops, home, scenario)
        for j in range(size):
            base[j] += home_form[j] * home_value
        for s in range(stops.first[f], stops.first[f + 1]):
            form, value = neurons.forms[stops.feeds[s], begin:end], _input(stops, s, scenario)
            rises, falls = gains[s, :size], gains[s, size:]
            for j in range(size):
                rises[j] = form[j] * value - home_form[j] * home_value
                falls[j] = -rises[j]
    best, rate, total, most = np.full(2 * size, np.inf), np.zeros(2 * size), np.zeros(2 * size), np.zeros(2 * size)
    for share in RATE_SHARES:
        for f in range(len(stops.first) - 1):
            if stops.first[f + 1] - stops.first[f] > 1:
                for s in range(stops.first[f], stops.first[f + 1]):
                    gain, price = gains[s], prices[s]
                    for j in range(2 * size):
                        most[j] = max(most[j], gain[j] - rate[j] * price)
                for j in range(2 * size):
                    total[j], most[j] = total[j] + most[j], 0.0
        for j in range(2 * size):
            best[j] = min(best[j], total[j])
            rate[j] = total[j] = share * best[j]
    for j in range(size):
        low = neurons.low[begin + j] + base[j] - best[size + j]
        high = neurons.high[begin + j] + base[j] + best[j]
        neurons.low[begin + j], neurons.high[begin + j] = low, high
        neurons.chord[begin + j] = chord(low, high)


@inner
def _input(stops: Stops, s: int, scenario: Floats) -> float:
    low, high = stops.table[LOW, s], stops.table[HIGH, s]
    return low + scenario[stops.feeds[s]] * (high - low) if stops.feeds[s] >= 0 else 0.0


@kernel
def upper_bound(margins: Margins, neurons: Neurons, values: Floats, rival: int, form: Floats) -> float:
    """Write to `form` the slopes of a linear function that is nowhere below a margin, and return its constant.

    Each α follows the ReLU's state in `values`, which makes the bound tight near that point. The entries of `form`
    after the inputs are left holding each ReLU's coefficient.
    """
    row, below = margins.relus + rival, neurons.chord.copy()
    for k in range(margins.relus):
        if neurons.low[k] < 0.0 < neurons.high[k]:
            below[k] = values[margins.inputs + k] > 0.0
    _substitute(margins, row, below, neurons.chord, form)
    constant = margins.bias[row] + margins.noise[row]
    for k in range(margins.relus):
        held = form[margins.inputs + k]
        factor = held * (below[k] if held < 0.0 else neurons.chord[k])
        if factor != 0.0:
            constant += max(factor, 0.0) * max(-neurons.low[k], 0.0)
            constant += factor * margins.bias[k] + abs(factor) * margins.noise[k]
    return constant
