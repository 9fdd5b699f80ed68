"""What running the model on the table shows: its scale, its coded categories, and whether it predicts an amount.

Training leaves the first neurons with inputs of moderate size, and the scores varying from row to row. Raw values
given to a model that expects scaled ones drive those neurons far out. Scaled values given to a model with its own
scaler all look like one and the same person.
"""

from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from surefoot.errors import InputError
from surefoot.features.points import read_point
from surefoot.features.space import Space
from surefoot.graph.layers import Floats, Relu
from surefoot.inputs.draft.columns import Input
from surefoot.inputs.draft.survey import MAX_WORDS

LARGEST_SIGNAL = 8.0
"""Of a typical first neuron, as a root mean square over the rows."""

LEAST_VARIATION = 0.1
"""Of a typical first neuron: its standard deviation over the rows, as a share of its root mean square."""

MIN_ROWS, MAX_ROWS = 10, 1000

NUDGE = 2.0**-8
"""A step from a whole number that float32 keeps, and that passes no threshold between two whole numbers."""


def sample_vectors(space: Space, inputs: Sequence[Input], sample: Sequence[dict[str, Any]]) -> Floats:
    rows = []
    for row in sample[: min(max(MIN_ROWS, 10**7 // sum(space.network.sizes)), MAX_ROWS)]:
        with suppress(InputError):
            rows.append(space.encode(read_point(space.features, [row.get(one.summary.name) for one in inputs])))
    return np.array(rows).reshape(-1, space.size)


def is_coded(space: Space, one: Input, vectors: Floats) -> bool:
    """Whether trees test the column for equality: then a whole number scores unlike its two sides, which agree."""
    summary, feature = one.summary, space.features.by_name[one.name]
    few = summary.whole and 1 < len(summary.words) <= MAX_WORDS and not (summary.blanks or summary.texts)
    if not (few and feature.is_number and len(vectors)) or one.column.bits or space.network.kinds <= {Relu}:
        return False
    at, draw = space.slots[one.name].start, np.random.default_rng(0)
    vectors, step = draw.choice(vectors, MAX_ROWS), NUDGE * np.eye(1, space.size, at)
    vectors[:, at] = draw.choice(np.unique(vectors[:, at]), MAX_ROWS)  # Rare values get their turn too.
    below, here, above = (space.run(vectors + way * step) for way in (-1, 0, 1))
    return bool(np.any((below == above) & (np.abs(here - below) > 1e-3 * (np.abs(here) + here.std()))))


def usual_amount(space: Space, vectors: Floats, predicted: bool) -> float | None:
    """The median output of a regressor: one that says so, has `predicted` a column, or never comes near a logit's 0."""
    file = space.file
    if file.classes or file.network.outputs != 1 or not len(vectors):
        return 0.0 if file.regressor else None
    outputs = space.run(vectors)[:, 0]
    one_sided = file.head == "none" and len(outputs) >= MIN_ROWS and np.quantile(outputs, 0.01) > 0 < outputs.std()
    in_scale = not any("scale looks" in warning for warning in scale_warnings(space, vectors))
    return float(f"{np.median(outputs):.3g}") if file.regressor or predicted or (one_sided and in_scale) else None


def scale_warnings(space: Space, vectors: Floats) -> list[str]:
    if not len(vectors):
        return []
    plain = space.network.kinds <= {Relu}
    first = next((layer.source for layer in space.network.layers if isinstance(layer, Relu)), -1)
    signal, logits = space.network.values(vectors)[first], space.network(vectors)
    size = np.sqrt(np.mean(signal**2, axis=0))
    live = size > 0.05 * np.quantile(size, 0.9)
    if not live.any():
        return []
    typical, variation = np.median(size[live]), np.median(signal.std(axis=0)[live] / size[live])
    classes = logits.argmax(axis=1) if logits.shape[1] > 1 else logits[:, 0] > 0
    one_class = len(vectors) >= MIN_ROWS and np.unique(classes, return_counts=True)[1].max() > 0.98 * len(vectors)
    gaps = np.abs(logits[:, 0]) if logits.shape[1] == 1 else np.diff(np.sort(logits, axis=1)[:, -2:], axis=1)
    largest, saturated = np.abs(vectors).max(), np.median(gaps) > 10  # The typical row gets odds of over e^10 to 1.
    if plain and typical > LARGEST_SIGNAL and largest > 10 and saturated:
        return [
            f"The table's scale looks too large for this model: values up to {largest:.6g} drive its first layer to "
            f"about {typical:.3g}, and its scores to extremes. If it was trained on scaled values, give each feature "
            "its offset and scale: the model then gets (value - offset) / scale."
        ]
    if plain and len(vectors) >= MIN_ROWS and variation < LEAST_VARIATION:
        return [
            "The table's scale looks too small for this model: it can hardly tell the rows apart. If the table is "
            "already scaled and the graph has a scaler of its own, use the raw values."
        ]
    if one_class:
        return [
            "The model gives nearly every row the same class. Unless the rows were picked so, the table's scale or "
            "the order of its columns is not what the model expects."
        ]
    return []
