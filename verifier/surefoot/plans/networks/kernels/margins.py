"""The target's margins at a plan, and the noise that hurts them most.

A scenario θ in [0, 1]ⁿ picks the input low + θ·(high − low) from a noise box. That lies in the box of every plan,
however the box is clipped and whichever features it shakes, so a robust plan must survive every scenario.
"""

from typing import NamedTuple

import numpy as np

from surefoot.engine.compiled import Ints, add_scaled, dot, inner, kernel, padded
from surefoot.engine.networks.circuit import Circuit
from surefoot.graph.layers import Floats
from surefoot.plans.piecewise_moves import HIGH, LOW, Stops

ATTACK_STEPS = 7
"""Few, since an attack runs for every cut, and starts from the last worst case."""


class Margins(NamedTuple):
    """A `Circuit` whose rows after the `relus` are margins, all positive where the target wins.

    Rows are padded, and row j has no weight from column reads[j] on. `noise` bounds each row's float64 error.
    """

    inputs: int
    relus: int
    weights: Floats
    bias: Floats
    noise: Floats
    reads: Ints


def margins_of(circuit: Circuit, rows: Floats, limits: Floats) -> Margins:
    """The margins rows · outputs − limits."""
    inputs, relus = len(circuit.free), len(circuit.neurons)
    weights = np.zeros((relus + len(rows), padded(inputs + relus)))
    weights[:, : inputs + relus] = np.vstack([circuit.weights[:relus], rows @ circuit.weights[relus:]])
    return Margins(
        inputs,
        relus,
        weights,
        bias=np.concatenate([circuit.bias[:relus], rows @ circuit.bias[relus:] - limits]),
        noise=np.concatenate([circuit.noise[:relus], np.abs(rows) @ circuit.noise[relus:] + 1e-15 * np.abs(limits)]),
        reads=((weights != 0) * np.arange(1, weights.shape[1] + 1)).max(axis=1, initial=0),
    )


@inner
def forward(margins: Margins, values: Floats) -> None:
    """Given the inputs at the start of `values`, fill in each ReLU's result and then each margin."""
    weights = margins.weights
    for j in range(len(margins.bias)):
        total = margins.bias[j] + dot(values, 0, weights, j * weights.shape[1], margins.reads[j])
        values[margins.inputs + j] = max(total, 0.0) if j < margins.relus else total


@inner
def gradient(margins: Margins, values: Floats, rival: int, slopes: Floats) -> None:
    """Write the gradient of one margin, at the point that `values` holds, to the start of `slopes`."""
    weights = margins.weights
    for i in range(len(slopes)):
        slopes[i] = weights[margins.relus + rival, i]
    for j in range(margins.relus - 1, -1, -1):
        factor = slopes[margins.inputs + j]
        if values[margins.inputs + j] > 0.0 and factor != 0.0:
            add_scaled(slopes, 0, factor, weights, j * weights.shape[1], margins.reads[j])


@kernel
def noise_ends(stops: Stops, inputs: int) -> Floats:
    """The noise box of the single point that `stops` holds: its lower ends, then its widths."""
    box = np.zeros((2, inputs))
    for s in range(len(stops.at)):
        if stops.feeds[s] >= 0:
            box[0, stops.feeds[s]] = stops.table[LOW, s]
            box[1, stops.feeds[s]] = stops.table[HIGH, s] - stops.table[LOW, s]
    return box


@kernel
def evaluate(margins: Margins, box: Floats, scenario: Floats) -> Floats:
    """Inputs, ReLUs and margins in one scenario."""
    values = np.zeros(margins.weights.shape[1] + len(margins.bias) - margins.relus)
    for i in range(margins.inputs):
        values[i] = box[0, i] + scenario[i] * box[1, i]
    forward(margins, values)
    return values


@kernel
def _attack(margins: Margins, box: Floats, scenario: Floats, rival: int) -> float:
    """Move `scenario` against the gradient's signs, halving the step whenever the margin fails to fall."""
    place = margins.inputs + margins.relus + rival
    slopes, trial = np.zeros(margins.weights.shape[1]), scenario.copy()
    lowest, step = np.inf, 1.0
    for _ in range(ATTACK_STEPS):
        values = evaluate(margins, box, trial)
        if values[place] < lowest:
            lowest = values[place]
            gradient(margins, values, rival, slopes)
            for i in range(len(trial)):
                scenario[i] = trial[i]
        else:
            step *= 0.5
        moved = False
        for i in range(len(trial)):
            trial[i] = min(max(scenario[i] - step * np.sign(slopes[i]), 0.0), 1.0)
            moved |= trial[i] != scenario[i] and box[1, i] > 0.0
        if not moved:
            break
    return lowest


@kernel
def worst_case(margins: Margins, box: Floats, scenario: Floats, pool: Floats, enough: float) -> tuple[float, int]:
    """The lowest margin found in a noise box, and its rival. `scenario` is the first start, and receives the worst.

    The starts in `pool` are tried only for as long as the margin stays at `enough` or more.
    """
    lowest, worst_rival = np.inf, 0
    for start in range(-1, len(pool)):
        for rival in range(len(margins.bias) - margins.relus):
            trial = scenario.copy() if start < 0 else pool[start].copy()
            margin = _attack(margins, box, trial, rival)
            if margin < lowest:
                lowest, worst_rival = margin, rival
                for i in range(len(trial)):
                    scenario[i] = trial[i]
        if lowest < enough:
            break
    return lowest, worst_rival


@inner
def write_cut(slopes: Floats, constant: float, scenario: Floats, cut: Floats) -> None:
    """State slopes · input + constant ≥ 0, for the input that `scenario` picks, as a cut."""
    for i in range(len(scenario)):
        cut[i], cut[len(scenario) + i] = slopes[i] * (1.0 - scenario[i]), slopes[i] * scenario[i]
    cut[-1] = constant
