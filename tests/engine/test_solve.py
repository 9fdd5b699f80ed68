"""The whole engine against brute force, with every proof replayed by the checker."""

import json
import time

import numpy as np
import pytest

from surefoot.engine.networks import depth_first, problem, search
from surefoot.engine.settings import OVERFLOW, TIMED_OUT, TOO_THIN, Settings
from surefoot.engine.solve import solve
from surefoot.graph.query import Polyhedron, Proved, Refuted, Region, Unknown
from surefoot.proof.checker import check_proof
from tests.networks import as_network, random_weights
from tests.oracles import least_margin, make_query, needle_weights, other_class_wins
from tests.queries import KINDS, near_the_edge, random_case, shifted


def assert_proved(query, **options):
    outcome = solve(query, Settings(proof=True, **options))
    assert isinstance(outcome, Proved), outcome
    assert outcome.evidence == "proof"
    check_proof(query, json.loads(json.dumps(outcome.proof)))
    return outcome.proof


def assert_refuted(query, **options):
    outcome = solve(query, Settings(**options))
    assert isinstance(outcome, Refuted), outcome
    assert query.region.contains(outcome.witness)
    assert query.replay(outcome.witness)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(6))
def test_decides_both_sides_of_the_true_margin(kind, seed):
    network, region, unsafe = random_case(kind, seed)
    margin, _ = least_margin(network, region, unsafe)
    for gap in (0.1, 1e-3, 1e-6):
        assert_proved(make_query(network, region, shifted(unsafe, margin - gap)))
        assert_refuted(make_query(network, region, shifted(unsafe, margin + gap)))


@pytest.mark.parametrize("seed", range(8))
def test_finds_a_needle_that_no_gradient_points_to(seed):
    centre = np.random.default_rng(seed).uniform(-0.9, 0.9, size=2 + seed)
    region = Region(-np.ones(len(centre)), np.ones(len(centre)))
    unsafe = other_class_wins(2, 0)
    assert_refuted(make_query(as_network(needle_weights(centre, 1e-3)), region, unsafe, covered=True))
    assert_proved(make_query(as_network(needle_weights(centre, 1e-2, depth=-0.1)), region, unsafe, covered=True))


@pytest.mark.parametrize("seed", range(4))
def test_agrees_with_milp_on_networks_too_large_for_brute_force(seed):
    query = near_the_edge(seed, [6, 12, 10, 2], gap=0.02)
    assert isinstance(solve(query, Settings(engine="milp")), Proved)
    assert_proved(query)


@pytest.mark.parametrize("kind", KINDS)
def test_sparse_rows_decide_both_sides_too(monkeypatch, kind):
    monkeypatch.setattr(problem, "SPARSE_FROM", 0)
    monkeypatch.setattr(problem, "SPARSE_SHARE", 1.0)
    network, region, unsafe = random_case(kind, 0)
    margin, _ = least_margin(network, region, unsafe)
    assert_proved(make_query(network, region, shifted(unsafe, margin - 1e-4)))
    assert_refuted(make_query(network, region, shifted(unsafe, margin + 1e-4)))
    assert_proved(near_the_edge(KINDS.index(kind), [8, 14, 12, 8, 3], gap=0.02))


def test_threads_share_one_proof(monkeypatch):
    monkeypatch.setattr(search, "LONGEST_TURN", search.FIRST_TURN)
    shared = []
    share = depth_first.Walker.share
    monkeypatch.setattr(depth_first.Walker, "share", lambda self: shared.append(1) or share(self))
    assert_proved(near_the_edge(0, [8, 20, 20, 3], gap=0.02), threads=3)
    assert shared


def test_milp_takes_over_when_the_tree_is_too_deep(monkeypatch):
    monkeypatch.setattr(depth_first, "MAX_DEPTH", 1)
    assert solve(near_the_edge(0, [8, 14, 14, 2], gap=0.01), Settings()) == Proved("solver")


def test_running_out_of_time_is_unknown():
    outcome = solve(near_the_edge(0, [30, 80, 80, 2], gap=0.5, reach=1), Settings(deadline=time.monotonic() + 0.05))
    assert isinstance(outcome, Unknown)
    assert outcome.reason == TIMED_OUT


def test_a_margin_inside_the_cover_is_unknown_only_when_covered():
    network, region, unsafe = random_case("plain", 0)
    unsafe = shifted(unsafe, least_margin(network, region, unsafe)[0] - 1e-7)
    assert solve(make_query(network, region, unsafe, covered=True), Settings()).reason == TOO_THIN
    assert_proved(make_query(network, region, unsafe))


def test_a_thin_point_does_not_hide_a_counterexample():
    weights = needle_weights([0.3, -0.6, 0.1], 1e-2)
    weights[-1] = (weights[-1][0], np.float32([1, 1 - 2**-23]))
    assert_refuted(make_query(as_network(weights), Region(-np.ones(3), np.ones(3)), other_class_wins(2, 0), True))


def test_a_tie_refutes():
    absolute = as_network([([[1], [-1]], [-0.25, 0.25]), ([[1, 1]], [0])])
    assert_refuted(make_query(absolute, Region(-np.ones(1), np.ones(1)), [Polyhedron(np.ones((1, 1)), np.zeros(1))]))


def test_a_witness_that_the_replay_denies_is_unknown():
    query = make_query(*random_case("plain", 1)[:2], [Polyhedron(np.ones((1, 3)), np.full(1, 100.0))])
    denied = type(query)(query.network, query.region, query.unsafe, lambda _: False)
    assert isinstance(solve(denied, Settings()), Unknown)


@pytest.mark.parametrize("reach", [1e37, 1e200, np.inf])
def test_overflow_is_unknown(reach):
    network = as_network([([[100]], [0]), ([[1]], [1])])
    unsafe = [Polyhedron(np.ones((1, 1)), np.zeros(1))]
    query = make_query(network, Region(np.zeros(1), np.full(1, reach)), unsafe, covered=True)
    assert solve(query, Settings()).reason == OVERFLOW


def test_a_single_point_and_an_empty_region():
    network = as_network(random_weights(0, [2, 4, 1]))
    point = np.array([0.25, 0.5])
    below = [Polyhedron(np.ones((1, 1)), network(point) - 0.01)]
    assert_proved(make_query(network, Region(point, point), below, covered=True))
    assert_refuted(make_query(network, Region(point, point), shifted(below, 0.02)))
    assert_proved(make_query(network, Region(point, point + 0.1, whole=np.ones(2, bool)), shifted(below, 100)))


@pytest.mark.parametrize("reach", [1e20, 1e26, 1e39])
def test_a_huge_input_that_no_weight_reads_gives_no_proof_that_the_checker_rejects(reach):
    unsafe = [Polyhedron(np.ones((1, 1)), np.zeros(1))]
    weights = [[1] + [0] * 20]
    region = Region(np.r_[2e-5, np.zeros(20)], np.r_[1e-4, np.zeros(19), reach])
    query = make_query(as_network([(weights, [0])]), region, unsafe, covered=True)
    if reach < 1e22:
        assert_proved(query)
    else:
        assert isinstance(solve(query, Settings()), Unknown)
