"""The check on loading: does the parsed network compute what onnxruntime computes on the file?

This guards against a misreading; no proof rests on its tolerance. A fixed tolerance would refuse sound files whose
weights cancel, and the worst case pushed through |W| would let anything pass on a deep one. So the tolerance is
measured: the network is run with every neuron off by its whole float cover, and then by random multiples of it, and
onnxruntime may differ by `ROOM` times the largest effect on the logits. Random signs alone would often cancel.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from scipy import sparse

from surefoot.errors import InputError
from surefoot.graph.cover import cover_of
from surefoot.graph.curves import LARGEST, Curve
from surefoot.graph.file import Head
from surefoot.graph.forest import Forest
from surefoot.graph.layers import Affine, Floats, Layer, Network, Relu
from surefoot.graph.onnx.inputs import Layout
from surefoot.graph.onnx.outputs import Output
from surefoot.graph.onnx.values import Constant

SAMPLES = 16
RANDOM_DRAWS = 5
ROOM = 16.0
HEAD_ERROR = 2e-6
"""Granted to a runtime's own exp, sum and logistic function, which are approximations."""


class Disagreement(InputError):
    def __init__(self, computed: str, read: str) -> None:
        super().__init__(
            f"onnxruntime gives {computed} on a sample input, where the ONNX specification gives {read}. Nothing can "
            "be proved about a file whose meaning is in doubt. Export it in evaluation mode, with explicit padding."
        )


def check_scores(network: Network, output: Output, points: Floats, scores: Floats, deep: bool = True) -> None:
    """Raise if the `scores` of one run, or of several, differ from head(network) by more than rounding explains."""
    for logits, tolerance in _tolerances(network, points, deep):
        lowest, highest = _score_range(logits, tolerance, output.head, output.normalised)
        wrong = np.isfinite(lowest) & np.isfinite(highest) & ~((lowest <= scores) & (scores <= highest))
        if not wrong.any():
            return
    at = tuple(np.argwhere(wrong)[0])
    raise Disagreement(f"{scores[at]:.12g}", f"{(lowest + highest)[at[-2:]] / 2:.12g}")


def check_labels(network: Network, classes: Constant, points: Floats, labels: Sequence[object]) -> None:
    """Raise if a label is not that of the largest logit, where that is clear and no head would be saturated."""
    *_, (logits, tolerance) = _tolerances(network, points, deep=True)
    logits = np.hstack([-logits, logits]) if network.outputs == 1 else logits
    for row, room, label in zip(logits, tolerance[:, 0], labels, strict=True):
        second, best = np.sort(row)[-2:]
        if best - second > 2 * room + 0.1 and best > -9 and second < 9 and label != classes[row.argmax()]:
            raise Disagreement(f"the label {label!r}", str(classes[row.argmax()]))


def feasible(points: Floats, layout: Layout, rng: np.random.Generator) -> Floats:
    """The points, made whole where the file takes integers, and with each category in turn."""
    points[:, layout.whole] = np.rint(points[:, layout.whole]).clip(-(2**30), 2**30)
    points[:, layout.truths] = points[:, layout.truths] > 0
    for column, values in layout.categories.items():
        turns = np.resize(rng.permutation(len(values)), (len(points), 1))
        points[:, layout.slots(column)] = turns == np.arange(len(values))
    return points


def samples(network: Network, head: Head, layout: Layout, count: int = SAMPLES) -> Floats:
    """Inputs of many sizes, half of them around where the file's own scaling expects its data."""
    rng, count = np.random.default_rng(0), count if head == "none" else 4 * SAMPLES
    points = rng.normal(size=(count, network.inputs)) * np.resize([1, 1, 0.1, 0.3, 10, 3, 100, 1], count)[:, None]
    centre, spread = _expected_data(network)
    points[1::2] = centre + spread * points[1::2]
    points[::8] = rng.random(points[::8].shape)
    points = feasible(points, layout, rng)
    if head == "none":
        return points
    logits = network(points)  # a saturated head hides its logits, so prefer points where it is not
    saturation = np.abs(logits).max(axis=1) if head == "sigmoid" else np.ptp(logits, axis=1)
    return np.vstack([points[: SAMPLES // 2], points[np.argsort(saturation)[: SAMPLES // 2]]])


def _expected_data(network: Network) -> tuple[Floats, Floats]:
    """The centre and spread of inputs that the first layer brings to about unit size."""
    first = network.layers[0]
    if isinstance(first, Forest):
        usual = np.abs(first.threshold) < 1e29
        unit, at = first.unit[usual], first.threshold[usual]
        count = np.bincount(unit, minlength=network.inputs).clip(1)
        centre = np.bincount(unit, at, network.inputs) / count
        return centre, np.bincount(unit, np.abs(at - centre[unit]), network.inputs) / count + 1e-3
    assert isinstance(first, Affine)
    weights = sparse.csr_array(first.terms[0][1])
    gain = abs(weights).max(axis=0).toarray().ravel()
    spread = 1 / np.where(gain > 1e-25, gain, 1.0)  # no sample may overflow
    elementwise = np.diff(weights.indptr).max() <= 1
    return -(weights.T @ first.bias) * spread**2 * elementwise, spread


def _tolerances(network: Network, points: Floats, deep: bool) -> Iterator[tuple[Floats, Floats]]:
    """The logits, and how far rounding may move them: without bound, where a value may overflow.

    Each estimate is wider than the last, and the first, which costs no run, is mostly enough. In a `deep` network, all
    logits of a point get the largest of their tolerances. Otherwise each has its own: for a single layer, its cover.
    """
    rng, values, single = np.random.default_rng(0), network.values(points), len(network.layers) == 1
    layers = enumerate(network.layers, start=1)
    errors = {number: _layer_error(layer, values) for number, layer in layers if not isinstance(layer, Relu)}
    effect = errors.get(len(network.layers), np.zeros_like(values[-1]))
    bounded = np.all([np.isfinite(error).all(axis=1) for error in (effect, *errors.values())], axis=0)
    for draw in range(-1, 0 if single else 1 + RANDOM_DRAWS if deep else 2):
        signed = {at: error * rng.uniform(-1, 1, error.shape) if draw > 0 else error for at, error in errors.items()}
        for moves in (signed, {at: -error for at, error in signed.items()}) if draw >= 0 else ():
            effect = np.maximum(effect, np.abs(network.values(points, moves)[-1] - values[-1]))
        room = ROOM * effect.max(axis=1)[:, None] if deep else effect if single else ROOM * effect
        yield values[-1], np.where(bounded[:, None], room, np.nan)


def _layer_error(layer: Layer, values: list[Floats]) -> Floats:
    if isinstance(layer, Curve):
        return np.where((error := layer.allowance(values[layer.source])) < LARGEST, error, np.inf)
    if isinstance(layer, Forest):
        size = replace(layer, leaves=np.abs(layer.leaves), bias=np.abs(layer.bias))(values[layer.source])
        return cover_of(layer, covered=True).rate * size + 1e-30
    assert isinstance(layer, Affine)
    cover, terms = cover_of(layer, covered=True), [(np.abs(values[at]), abs(weights)) for at, weights in layer.terms]
    size = layer.bias_size + sum((weights @ value.T).T for value, weights in terms)
    reach = 1 + sum(value.sum(axis=1)[:, None] + weights.sum(axis=1) for value, weights in terms)
    return np.where(size <= cover.limit, cover.rate * size + cover.underflow * reach, np.inf)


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
    room = 2 * tolerance.max(axis=1)[:, None] + HEAD_ERROR * (logits.shape[1] - logs)
    if head == "log_softmax":
        return logs - room, logs + room
    return np.exp(logs - room) - HEAD_ERROR, np.exp((logs + room).clip(max=0)) + HEAD_ERROR
