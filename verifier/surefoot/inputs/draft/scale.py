"""Does the table look like what the model was trained on?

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
from surefoot.graph.layers import Relu
from surefoot.inputs.draft.columns import Input

LARGEST_SIGNAL = 8.0
"""Of a typical first neuron, as a root mean square over the rows."""

LEAST_VARIATION = 0.1
"""Of a typical first neuron: its standard deviation over the rows, as a share of its root mean square."""

MIN_ROWS = 10


def scale_warnings(space: Space, inputs: Sequence[Input], sample: Sequence[dict[str, Any]]) -> list[str]:
    rows = []
    for row in sample[: max(MIN_ROWS, 10**7 // sum(space.network.sizes))]:
        with suppress(InputError):
            rows.append(space.encode(read_point(space.features, [row.get(one.summary.name) for one in inputs])))
    if not rows:
        return []
    vectors = np.array(rows)
    first = next((layer.source for layer in space.network.layers if isinstance(layer, Relu)), -1)
    signal, logits = space.network.values(vectors)[first], space.network(vectors)
    size = np.sqrt(np.mean(signal**2, axis=0))
    live = size > 0.05 * np.quantile(size, 0.9)
    if not live.any():
        return []
    typical, variation = np.median(size[live]), np.median(signal.std(axis=0)[live] / size[live])
    classes = logits.argmax(axis=1) if logits.shape[1] > 1 else logits[:, 0] > 0
    one_class = len(rows) >= MIN_ROWS and np.unique(classes, return_counts=True)[1].max() > 0.98 * len(rows)
    gaps = np.abs(logits[:, 0]) if logits.shape[1] == 1 else np.diff(np.sort(logits, axis=1)[:, -2:], axis=1)
    largest, saturated = np.abs(vectors).max(), np.median(gaps) > 10  # The typical row gets odds of over e^10 to 1.
    if typical > LARGEST_SIGNAL and largest > 10 and saturated:
        return [
            f"The table's scale looks too large for this model: values up to {largest:.6g} drive its first layer to "
            f"about {typical:.3g}, and its scores to extremes. If it was trained on scaled values, give each feature "
            "its offset and scale: the model then gets (value - offset) / scale."
        ]
    if len(rows) >= MIN_ROWS and variation < LEAST_VARIATION:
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
