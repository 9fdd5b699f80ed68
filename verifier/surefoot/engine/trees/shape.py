"""Which networks are tree ensembles: forests that read the input, perhaps scaled, and affine layers that read them."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from surefoot.graph.forest import Forest, Ints
from surefoot.graph.layers import Affine, Floats, Network, kept_while_alive


class Shape(NamedTuple):
    """The `forests`, by value, all read `source`. Its unit u is gain[u] · input[dimension[u]] + offset[u]."""

    forests: dict[int, Forest]
    source: int
    dimension: Ints
    gain: Floats
    offset: Floats


def is_ensemble(network: Network) -> bool:
    return Forest in network.kinds and shape_of(network) is not None


@kept_while_alive
def shape_of(network: Network) -> Shape | None:
    forests = {value: layer for value, layer in enumerate(network.layers, start=1) if isinstance(layer, Forest)}
    sources = {forest.source for forest in forests.values() if forest.splits} or {0}
    if network.kinds != {Forest} or len(sources) > 1:
        return None
    fronts = {0: (sparse.eye_array(network.inputs, format="csr"), np.zeros(network.inputs))}
    for value, layer in enumerate(network.layers, start=1):
        if isinstance(layer, Affine) and all(source in fronts for source, _ in layer.terms):
            matrix = sum(sparse.csr_array(weights) @ fronts[source][0] for source, weights in layer.terms)
            fronts[value] = matrix, layer.bias + sum(weights @ fronts[source][1] for source, weights in layer.terms)
        elif isinstance(layer, Affine) and any(at in fronts and abs(weights).sum() for at, weights in layer.terms):
            return None
    [source] = sources
    if source not in fronts or len(network.layers) in fronts:
        return None
    (matrix, offset), read = fronts[source], np.unique(np.concatenate([each.units for each in forests.values()]))
    rows = matrix[read]
    if np.any(np.diff(rows.indptr) != 1) or len(set(rows.indices)) < len(read) or not rows.data.all():
        return None
    dimension, gain = np.zeros(len(offset), dtype=np.int64), np.zeros(len(offset))
    dimension[read], gain[read] = rows.indices, rows.data
    return Shape(forests, source, dimension, gain, offset)
