import numpy as np
import pytest

from surefoot.engine.networks.lowdim.bounds import BoxBounds
from surefoot.graph.layers import Affine, Network, Relu
from surefoot.graph.query import Region
from surefoot.proof.bounds import Bounds


def tangled_network(rng, inputs):
    """Each layer reads two earlier values, and the last may be a ReLU."""
    layers, sizes = [], [inputs]
    for _ in range(4):
        size = int(rng.integers(2, 9))
        sources = (len(layers), int(rng.integers(len(sizes))))
        terms = tuple((source, rng.normal(size=(size, sizes[source])) / 2) for source in sources)
        bias = rng.normal(size=size)
        layers += [Affine(terms, bias, np.abs(bias), roundings=int(rng.integers(2000))), Relu(len(layers) + 1)]
        sizes += [size, size]
    return Network(inputs, tuple(layers[: len(layers) - rng.integers(2)]))


@pytest.mark.parametrize("seed", range(40))
def test_bounds_hold_and_are_just_below_the_checkers(seed):
    rng = np.random.default_rng(seed)
    network = tangled_network(rng, inputs=1 + seed % 6)
    lower = rng.normal(size=network.inputs)
    region = Region(lower, lower + rng.choice([0, 0.01, 0.3, 2], network.inputs))
    rows, covered = rng.normal(size=(5, network.outputs)), seed % 4 != 0
    ours = BoxBounds(network, *region.widened(), covered)
    least = ours.least(rows).bounds

    values = network.values(rng.uniform(region.lower, region.upper, (500, network.inputs)))
    assert np.all(least <= values[-1] @ rows.T)
    for value, (low, high) in ours.ranges.items():
        assert np.all((low <= values[value]) & (values[value] <= high))

    checker = Bounds(network, region, covered)
    with np.errstate(all="ignore"):
        checker.forward()
        theirs = checker.minimum(checker.substitute(len(network.layers), rows))
    assert np.all(least <= theirs)
    assert least == pytest.approx(theirs, abs=1e-7)
