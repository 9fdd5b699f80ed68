"""A ReLU network behind transforms of single inputs, such as logarithms and quantile maps.

Those take a box to a box, so the compiled engine can prove the claim for the network alone, with no relaxation.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from surefoot.engine import networks
from surefoot.engine.mixed.coordinate_attack import confirm, margins_of, snapped
from surefoot.engine.settings import Settings
from surefoot.graph.forest import Forest
from surefoot.graph.layers import Affine, Floats, Network, Relu, kept_while_alive
from surefoot.graph.query import Proved, Query, Refuted
from surefoot.graph.stages import rest_of
from surefoot.proof.checker import query_after

TRIED = np.linspace(0, 1, 129)[:, None]
"""Where along its side of the box an input is tried, to match a counterexample among the transformed ones."""


@kept_while_alive
def _transforms(network: Network) -> tuple[int, np.ndarray] | None:
    """The value that ends the transforms, and the input behind each number that the rest reads."""
    last = max(at for at, layer in enumerate(network.layers, start=1) if not isinstance(layer, Affine | Relu))
    owners = [np.arange(network.inputs)]
    for layer in network.layers[:last]:
        if isinstance(layer, Forest):
            return None
        if not isinstance(layer, Affine):
            owners.append(owners[layer.source])
            continue
        read = sparse.hstack([sparse.csr_array(weights) for _, weights in layer.terms], format="csr")
        rows, columns = read.nonzero()
        behind, own = (
            np.concatenate([owners[source] for source, _ in layer.terms])[columns],
            np.zeros(read.shape[0], int),
        )
        own[rows] = behind
        if np.any(own[rows] != behind):
            return None
        owners.append(own)
    rest = rest_of(network, last)
    return rest and (last, np.concatenate(owners)[rest[1]])


def behind_transforms(query: Query, settings: Settings) -> Proved | Refuted | None:
    """None if the network has another shape, or if this did not settle it: a jump leaves holes in the box."""
    if query.region.groups or (found := _transforms(query.network)) is None:
        return None
    last, owners = found
    try:
        rest = query_after(query, last, settings.deadline)
    except OverflowError:  # Intervals alone may leave a curve's domain where tighter bounds do not.
        return None
    rest = replace(rest, replay=lambda point: bool(margins_of(rest.unsafe, rest.network(point)) <= 0))
    point, margin = networks.attack(rest, restarts=1)
    outcome = Refuted(point) if margin <= 0 else networks.decide(rest, settings.share(0.7), point)
    if isinstance(outcome, Proved):
        proof = outcome.proof and outcome.proof | {"steps": [["start_at", last], *outcome.proof["steps"]]}
        return replace(outcome, proof=proof)
    if isinstance(outcome, Refuted):
        witness = confirm(query, _matching(query, last, owners, outcome.witness))
        return None if witness is None else Refuted(witness)
    return None


def _matching(query: Query, last: int, owners: np.ndarray, wanted: Floats) -> Floats:
    region, rest = query.region, rest_of(query.network, last)
    assert rest
    tried = snapped(region, region.lower, region.upper, region.lower + TRIED * (region.upper - region.lower))
    misses = np.abs(np.hstack(query.network.values(tried)[: last + 1])[:, rest[1]] - wanted)
    return tried[
        (misses @ (owners[:, None] == np.arange(len(region.lower)))).argmin(axis=0), np.arange(len(region.lower))
    ]
