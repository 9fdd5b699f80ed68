"""A network parted in two at a value: the layers up to it, and the rest as a network of its own."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
from scipy import sparse

from surefoot.graph.layers import Affine, Layer, Matrix, Network


@lru_cache(maxsize=16)
def rest_of(network: Network, value: int) -> tuple[Network, np.ndarray] | None:
    """The layers after `value`, and what their inputs are: places among the values up to it, laid end to end.

    None unless there are such layers, and only affine ones read that far back.
    """
    later, starts = network.layers[value:], np.cumsum([0, *network.sizes[: value + 1]])
    if not later or any(layer.source <= value for layer in later if not isinstance(layer, Affine)):
        return None

    def spread(source: int, weights: Matrix) -> sparse.csr_array:
        return sparse.csr_array(weights) @ sparse.eye_array(network.sizes[source], starts[-1], k=starts[source])

    early = [spread(*term) for layer in later if isinstance(layer, Affine) for term in layer.terms if term[0] <= value]
    places = np.unique(sparse.vstack(early).nonzero()[1])

    def moved(layer: Layer) -> Layer:
        if not isinstance(layer, Affine):
            return replace(layer, source=layer.source - value)
        terms = (
            (at - value, w) if at > value else (0, sparse.csr_array(spread(at, w)[:, places])) for at, w in layer.terms
        )
        return replace(layer, terms=tuple(terms))

    return (Network(len(places), tuple(map(moved, later))), places) if len(places) else None
