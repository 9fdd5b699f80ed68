"""Where a bound's proof ends the pieces of each number, so that the noise acts in one way along each piece."""

from collections.abc import Sequence

import numpy as np

from surefoot.claims.classifier import Classifier
from surefoot.claims.moves import NoneWithin
from surefoot.features.actions import full_room
from surefoot.features.waiting import aged
from surefoot.graph.forest import Forest
from surefoot.graph.layers import Floats, Network, Relu, kept_while_alive

DUST = 2.0**-42
"""A piece ends this much on the side where its noise reaches fewer cells, as a share of the numbers' size."""


def marks_for(models: Sequence[Classifier], case: NoneWithin, wait: int) -> dict[str, Floats]:
    """For a network, where the range starts to clip the noise. For trees, where the noise meets a threshold."""
    marks, start = {}, aged(case.features, case.original, wait)
    for feature in case.features.features:
        if not feature.is_number or (room := full_room(feature, start[feature.name])).fixed:
            continue
        width, found = case.delta * feature.noise_scale, [np.zeros(0)]
        for network in (model.space.network for model in models):
            if Relu in network.kinds and feature.range and width:
                found.append(np.add(feature.range, [width, -width]))
            units, thresholds = _tests(network)
            own = thresholds[units == models[0].space.slots[feature.name].start]
            dust = DUST * (np.abs(own) + width)
            found += [own + width - dust, own - width + dust] if width else [np.nextafter(own, -np.inf)]
        places, far = np.concatenate(found), case.ceiling / (feature.unit_cost or 1e-300) * 1.001
        places = places[(room.low <= places) & (places < room.high) & (abs(places - feature.number(room.value)) <= far)]
        if len(places):
            marks[feature.name] = np.unique(np.floor(places) if feature.grid == (0, 1) else places)
    return marks


@kept_while_alive
def _tests(network: Network) -> Floats:
    """Every unit and threshold that the network's forests test."""
    tests = [[layer.unit, layer.threshold] for layer in network.layers if isinstance(layer, Forest)]
    return np.unique(np.hstack([np.zeros((2, 0)), *tests]), axis=1)
