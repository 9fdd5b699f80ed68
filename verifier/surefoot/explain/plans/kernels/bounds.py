"""Linear upper bounds on a margin, over all the plans of a box in one scenario (CROWN: Zhang et al., 2018).

A ReLU whose input z lies in [l, u], with l < 0 < u, obeys α·z ≤ h ≤ s·(z − l) for s = u / (u − l) and any α in [0, 1].
Bounds on inner neurons take α = s, so that one pass gives both sides.
"""

from typing import NamedTuple

import numpy as np

from surefoot.engine.compiled import add_scaled, inner, kernel
from surefoot.explain.plans.kernels.margins import Margins
from surefoot.explain.plans.kernels.stops import COST, HIGH, LOW, Stops
from surefoot.network.layers import Floats


class Neurons(NamedTuple):
    """Each row's input lies in [low, high], and is near forms · inputs plus a constant. `chord` is s, or 0 or 1."""

    low: Floats
    high: Floats
    chord: Floats
    forms: Floats


@kernel
def neuron_bounds(margins: Margins, stops: Stops, scenario: Floats, cutoff: float) -> Neurons:
    """Bounds on every ReLU's input, over the plans of a box that cost `cutoff` or less."""
    inputs, relus, weights = margins.inputs, margins.relus, margins.weights
    forms, form = np.empty((inputs, relus)), np.zeros(weights.shape[1])
    low, high, chord = np.empty(relus), np.empty(relus), np.empty(relus)
    neurons, done = Neurons(low, high, chord, forms), 0
    for j in range(relus):
        if margins.reads[j] > inputs + done:
            _add_range(neurons, done, j, stops, scenario, cutoff)
            done = j
        centre, radius = margins.bias[j], margins.noise[j]
        for i in range(np.uint64(max(margins.reads[j], inputs))):
            form[i] = weights[j, i]
        for k in range(margins.reads[j] - inputs - 1, -1, -1):
            factor = form[inputs + k] * chord[k]
            if factor != 0.0:
                half_gap = 0.5 * max(-low[k], 0.0)
                centre += factor * (margins.bias[k] + half_gap)
                radius += abs(factor) * (margins.noise[k] + half_gap)
                add_scaled(form, 0, factor, weights, k * weights.shape[1], margins.reads[k])
        low[j], high[j] = centre - radius, centre + radius
        for i in range(inputs):
            forms[i, j] = form[i]
    _add_range(neurons, done, relus, stops, scenario, cutoff)
    return neurons


@kernel
def _add_range(neurons: Neurons, begin: int, end: int, stops: Stops, scenario: Floats, cutoff: float) -> None:
    """Add the range of their linear forms to the bounds of some neurons, and set their chords.

    From the box's cheapest point a form rises by at most the sum of what each variable can add, and by at most the
    cost that is left times the best rate of gain. Falls are bounded in the same way.
    """
    size = end - begin
    base, up, down, rise, fall, rise_rate, fall_rate = np.zeros((7, size))
    spare, least_step = cutoff, 1e-9 * cutoff + 1e-100
    for f in range(len(stops.first) - 1):
        home = stops.first[f]
        for s in range(stops.first[f], stops.first[f + 1]):
            home = s if stops.table[COST, s] < stops.table[COST, home] else home
        spare -= stops.table[COST, home]
        if len(scenario) == 0:
            continue
        home_form, home_value = neurons.forms[max(stops.feeds[home], 0), begin:end], _input(stops, home, scenario)
        for s in range(stops.first[f], stops.first[f + 1]):
            if s != home:
                form, value = neurons.forms[max(stops.feeds[s], 0), begin:end], _input(stops, s, scenario)
                rate = 1.0 / max(stops.table[COST, s] - stops.table[COST, home], least_step)
                for j in range(size):
                    gain = form[j] * value - home_form[j] * home_value
                    up[j], down[j] = max(up[j], gain), max(down[j], -gain)
                    rise_rate[j], fall_rate[j] = max(rise_rate[j], gain * rate), max(fall_rate[j], -gain * rate)
        for j in range(size):
            base[j] += home_form[j] * home_value
            rise[j], fall[j], up[j], down[j] = rise[j] + up[j], fall[j] + down[j], 0.0, 0.0
    spare = max(spare, 0.0) + len(stops.first) * least_step
    for j in range(size):
        low = neurons.low[begin + j] + base[j] - min(fall[j], spare * fall_rate[j])
        high = neurons.high[begin + j] + base[j] + min(rise[j], spare * rise_rate[j])
        neurons.low[begin + j], neurons.high[begin + j] = low, high
        neurons.chord[begin + j] = 0.0 if high <= 0.0 else 1.0 if low >= 0.0 else high / (high - low)


@inner
def _input(stops: Stops, s: int, scenario: Floats) -> float:
    low, high = stops.table[LOW, s], stops.table[HIGH, s]
    return low + scenario[stops.feeds[s]] * (high - low) if stops.feeds[s] >= 0 else 0.0


@inner
def upper_bound(margins: Margins, neurons: Neurons, values: Floats, rival: int, form: Floats) -> float:
    """Write to `form` the slopes of a linear function that is nowhere below a margin, and return its constant.

    Each α follows the ReLU's state in `values`, which makes the bound tight near that point. The entries of `form`
    after the inputs are left holding each ReLU's coefficient.
    """
    weights, row = margins.weights, margins.relus + rival
    constant = margins.bias[row] + margins.noise[row]
    for i in range(len(form)):
        form[i] = weights[row, i]
    for k in range(margins.relus - 1, -1, -1):
        factor = form[margins.inputs + k]
        if factor < 0.0 and neurons.low[k] < 0.0 < neurons.high[k]:
            factor *= values[margins.inputs + k] > 0.0
        else:
            factor *= neurons.chord[k]
            constant += factor * max(-neurons.low[k], 0.0)
        if factor != 0.0:
            constant += factor * margins.bias[k] + abs(factor) * margins.noise[k]
            add_scaled(form, 0, factor, weights, k * weights.shape[1], margins.reads[k])
    return constant
