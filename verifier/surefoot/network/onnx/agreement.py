"""The check on loading: does the parsed network compute what onnxruntime computes on the file?

This guards against a misreading; no proof rests on its tolerance. A fixed tolerance would refuse sound files whose
weights cancel, and the worst case pushed through |W| would let anything pass on a deep one. So the tolerance is
measured: the network is run with every neuron off by its whole float cover, and then by random multiples of it, and
onnxruntime may differ by `ROOM` times the largest effect on the logits. Random signs alone would often cancel.
"""

from collections.abc import Callable

import numpy as np
from scipy import sparse

from surefoot.errors import InputError
from surefoot.network.cover import cover_of
from surefoot.network.file import Head
from surefoot.network.layers import Affine, Floats, Network, Relu
from surefoot.network.onnx.inputs import Layout

SAMPLES = 16
RANDOM_DRAWS = 5
ROOM = 16.0
HEAD_ERROR = 2e-6
"""Granted to a runtime's own exp, sum and logistic function, which are approximations."""


def check_agreement(
    network: Network, head: Head, normalised: bool, layout: Layout, run: Callable[[Floats], Floats]
) -> None:
    """Raise InputError if `run` and head(network) differ on sample inputs by more than rounding explains."""
    rng = np.random.default_rng(0)
    with np.errstate(all="ignore"):
        points = _samples(network, head, layout, rng)
        logits, tolerance = _with_tolerance(network, points, rng)
        lowest, highest = _score_range(logits, tolerance, head, normalised)
        scores = run(points)
        wrong = np.isfinite(lowest) & np.isfinite(highest) & ~((lowest <= scores) & (scores <= highest))
    if wrong.any():
        at = tuple(np.argwhere(wrong)[0])
        raise InputError(
            f"onnxruntime gives {scores[at]:.7g} for score {at[1]} of a sample input, where the graph as read gives "
            f"{(lowest[at] + highest[at]) / 2:.7g}. Nothing can be proved about a file whose meaning is in doubt. "
            "Export it in evaluation mode, with samples that do not affect each other and with explicit padding."
        )


def _samples(network: Network, head: Head, layout: Layout, rng: np.random.Generator) -> Floats:
    """Inputs of many sizes, half of them around where the file's own scaling expects its data."""
    count = SAMPLES if head == "none" else 4 * SAMPLES
    points = rng.normal(size=(count, network.inputs)) * np.resize([1, 1, 0.1, 0.3, 10, 3, 100, 1], count)[:, None]
    centre, spread = _expected_data(network)
    points[1::2] = centre + spread * points[1::2]
    points[::8] = rng.random(points[::8].shape)
    whole = layout.whole_slots()
    points[:, whole] = np.rint(points[:, whole]).clip(-(2**30), 2**30)
    for column, values in layout.categories.items():
        points[:, layout.slots(column)] = rng.integers(len(values), size=(count, 1)) == np.arange(len(values))
    if head == "none":
        return points
    logits = network(points)  # a saturated head hides its logits, so prefer points where it is not
    saturation = np.abs(logits).max(axis=1) if head == "sigmoid" else np.ptp(logits, axis=1)
    return np.vstack([points[: SAMPLES // 2], points[np.argsort(saturation)[: SAMPLES // 2]]])


def _expected_data(network: Network) -> tuple[Floats, Floats]:
    """The centre and spread of inputs that the first layer brings to about unit size."""
    first = network.layers[0]
    assert isinstance(first, Affine)
    weights = sparse.csr_array(first.terms[0][1])
    gain = abs(weights).max(axis=0).toarray().ravel()
    spread = 1 / np.where(gain > 0, gain, 1.0)
    elementwise = np.diff(weights.indptr).max() <= 1
    return -(weights.T @ first.bias) * spread**2 * elementwise, spread


def _with_tolerance(network: Network, points: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """The logits, and for each point how far rounding may move them: without bound, where a value may overflow."""
    values = network.values(points)
    errors = {
        number: _layer_error(layer, values)
        for number, layer in enumerate(network.layers, start=1)
        if isinstance(layer, Affine)
    }
    effect = np.zeros(len(points))
    for draw in range(RANDOM_DRAWS + 1):
        signed = {at: error * rng.uniform(-1, 1, error.shape) if draw else error for at, error in errors.items()}
        for direction in (-1, 1):
            moved = _disturbed(network, points, signed, direction)
            effect = np.maximum(effect, np.abs(moved - values[-1]).max(axis=1))
    bounded = np.all([np.isfinite(error).all(axis=1) for error in errors.values()], axis=0)
    return values[-1], np.where(bounded, ROOM * effect, np.nan)[:, None]


def _layer_error(layer: Affine, values: list[Floats]) -> Floats:
    cover = cover_of(layer, covered=True)
    size = layer.bias_size + sum((abs(weights) @ np.abs(values[source]).T).T for source, weights in layer.terms)
    reach = 1 + sum(np.abs(values[at]).sum(axis=1)[:, None] + abs(weights).sum(axis=1) for at, weights in layer.terms)
    return np.where(size <= cover.limit, cover.rate * size + cover.underflow * reach, np.inf)


def _disturbed(network: Network, points: Floats, errors: dict[int, Floats], direction: int) -> Floats:
    values = [points]
    for number, layer in enumerate(network.layers, start=1):
        if isinstance(layer, Relu):
            values.append(np.maximum(values[layer.source], 0.0))
        else:
            products = sum((weights @ values[source].T).T for source, weights in layer.terms)
            values.append(products + layer.bias + direction * errors[number])
    return values[-1]


def _score_range(logits: Floats, tolerance: Floats, head: Head, normalised: bool) -> tuple[Floats, Floats]:
    """The least and greatest scores. Logits that move by t move a log-softmax by at most 2t."""
    if head == "none":
        return logits - tolerance, logits + tolerance
    if head == "sigmoid":
        lowest = 1 / (1 + np.exp(tolerance - logits)) - HEAD_ERROR
        highest = 1 / (1 + np.exp(-tolerance - logits)) + HEAD_ERROR
        if normalised:
            return lowest / highest.sum(axis=1)[:, None], highest / lowest.clip(0).sum(axis=1)[:, None]
        return lowest, highest
    logs = logits - np.logaddexp.reduce(logits, axis=1)[:, None]
    room = 2 * tolerance + HEAD_ERROR * (logits.shape[1] - logs)
    if head == "log_softmax":
        return logs - room, logs + room
    return np.exp(logs - room) - HEAD_ERROR, np.exp((logs + room).clip(max=0)) + HEAD_ERROR
