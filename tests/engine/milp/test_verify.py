import time
from dataclasses import replace
from functools import cache

import numpy as np
import pytest

from surefoot.engine.milp.solvers import PACKAGES
from surefoot.engine.milp.verify import solve_milp
from surefoot.engine.networks.reduce import reduce
from surefoot.engine.settings import TIMED_OUT, TOO_THIN, Settings
from surefoot.graph.query import Polyhedron, Proved, Refuted, Region, Unknown
from tests.networks import as_network, random_weights
from tests.oracles import least_margin, make_query, needle_weights, other_class_wins

REGIONS = {
    "box": Region(np.array([-1, -1, 0.3, -1.0]), np.array([1, 1, 0.3, 1.0])),
    "whole": Region(np.array([-1.5, 0, 0, -1]), np.array([1.5, 0, 1, 1]), np.array([True, False, False, False])),
    "category": Region(np.array([0, 0, 0, -2.0]), np.array([1, 1, 1, 2.0]), np.arange(4) < 3, groups=((0, 1, 2),)),
    "gap": Region(np.array([-3, -1, 0, 0.0]), np.array([1, 1, 0, 0.0]), gaps=((0, -3.0, 0.0),)),
}
UNIT_BOX = Region(np.zeros(2), np.ones(2))


@pytest.fixture(params=PACKAGES)
def settings(request):
    pytest.importorskip(PACKAGES[request.param])
    return Settings(solver=request.param)


def answer(query, settings):
    return solve_milp(query, reduce(query.network, query.region, query.covered), settings)


@cache
def random_case(seed, shape):
    """A network, and two polyhedra of two rows each that its outputs just touch."""
    rng = np.random.default_rng(seed)
    network = as_network(random_weights(seed, [4, 4, 3, 3]))
    unsafe = [Polyhedron(rng.normal(size=(2, 3)), rng.normal(size=2) * 0.1) for _ in range(2)]
    margin, _ = least_margin(network, REGIONS[shape], unsafe)
    return network, [replace(polyhedron, limits=polyhedron.limits + margin) for polyhedron in unsafe]


@pytest.mark.parametrize("shape", REGIONS)
@pytest.mark.parametrize("seed", range(3))
def test_agrees_with_brute_force_on_both_sides_of_the_boundary(settings, seed, shape):
    network, touching = random_case(seed, shape)

    def with_margin(margin):
        unsafe = [replace(polyhedron, limits=polyhedron.limits - margin) for polyhedron in touching]
        return make_query(network, REGIONS[shape], unsafe, covered=True)

    assert answer(with_margin(1e-3), settings) == Proved("solver")
    assert not isinstance(answer(with_margin(0), settings), Proved)
    broken = with_margin(-1e-3)
    witness = answer(broken, settings).witness
    assert broken.region.contains(witness)
    assert broken.replay(witness)


@pytest.mark.parametrize(("depth", "expected"), [(0.5, Refuted), (-0.5, Proved)])
def test_needle(settings, depth, expected):
    network = as_network(needle_weights([0.3, 0.8], 1e-3, depth))
    assert isinstance(answer(make_query(network, UNIT_BOX, other_class_wins(2, 0)), settings), expected)


def test_a_margin_within_the_tolerances_is_not_a_proof(settings):
    network = as_network([([[1, -1], [-1, 1]], [0, 0]), ([[1, 1]], [1e-8])])
    outcome = answer(make_query(network, UNIT_BOX, [Polyhedron(np.ones((1, 1)), np.zeros(1))]), settings)
    assert outcome.reason == TOO_THIN
    assert UNIT_BOX.contains(outcome.thin)


def test_a_margin_within_the_float_cover_is_proved_only_over_the_reals(settings):
    network = as_network([([[1, 1]], [1e5]), ([[1]], [-1e5 + 1e-3])])
    query = make_query(network, UNIT_BOX, [Polyhedron(np.ones((1, 1)), np.zeros(1))])
    assert isinstance(answer(query, settings), Proved)
    assert answer(replace(query, covered=True), settings).reason == TOO_THIN


def test_no_time_gives_unknown():
    network = as_network(needle_weights([0.3, 0.8], 1e-3))
    outcome = answer(make_query(network, UNIT_BOX, other_class_wins(2, 0)), Settings(time.monotonic()))
    assert isinstance(outcome, Unknown)
    assert outcome.reason == TIMED_OUT
