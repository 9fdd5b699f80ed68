"""Seeded random queries for the engine and the checker."""

import numpy as np
from scipy import sparse

from surefoot.engine.networks.gradient_attack import attack
from surefoot.graph.layers import Affine, Network, Relu
from surefoot.graph.query import Polyhedron, Region
from tests.networks import as_network, random_weights
from tests.oracles import make_query, other_class_wins

KINDS = ("plain", "conjunction", "residual", "whole", "category", "codes")


def random_case(kind, seed):
    """(network, region, unsafe), small enough for brute force."""
    rng = np.random.default_rng(seed)
    size = 4 if kind == "category" else 3
    network = _residual(rng) if kind == "residual" else as_network(random_weights(seed, [size, 4, 3, 3]))
    region = {
        "whole": Region(np.array([-1.0, -2, -1]), np.array([1.0, 1.5, 1]), whole=np.array([True, True, False])),
        "category": Region(np.array([0.0, 0, 0, -2]), np.array([1.0, 1, 1, 2]), np.arange(4) < 3, ((0, 1, 2),)),
        "codes": Region(np.array([-3.0, -1, -1]), np.ones(3), gaps=((0, -3.0, -2.0), (0, -2.0, 0.0))),
    }.get(kind, Region(-rng.uniform(0.5, 2, 3), rng.uniform(0.5, 2, 3)))
    if kind == "conjunction":
        return network, region, (Polyhedron(rng.normal(size=(3, 3)), np.zeros(3)),)
    return network, region, other_class_wins(3, 0)


def _residual(rng):
    def affine(*terms):
        bias = rng.normal(size=3) * 0.3
        return Affine(terms, bias, np.abs(bias), roundings=8)

    def square():
        return rng.normal(size=(3, 3))

    same = sparse.eye_array(3, format="csr")
    layers = [affine((0, square())), Relu(1), affine((2, square()), (0, same)), Relu(3)]
    return Network(3, (*layers, affine((4, square()), (2, same), (1, same), (1, -0.5 * same))))


def shifted(unsafe, amount):
    """The polyhedra with every margin lowered by `amount`."""
    return tuple(Polyhedron(polyhedron.rows, polyhedron.limits + amount) for polyhedron in unsafe)


def near_the_edge(seed, sizes, gap, reach=0.5):
    """A covered query whose margin is `gap` at the worst point that a long attack finds."""
    network = as_network(random_weights(seed, sizes))
    region = Region(np.full(sizes[0], -reach), np.full(sizes[0], reach))
    unsafe = shifted(other_class_wins(sizes[-1], 0), -100)
    _, margin = attack(make_query(network, region, unsafe), restarts=2000)
    return make_query(network, region, shifted(unsafe, margin - gap), covered=True)
