"""The quadratic tree: alone against brute force, and in its contest with the linear one."""

from dataclasses import replace

import numpy as np
import pytest

from surefoot.engine.networks import contest, quadratic_walk, search
from surefoot.engine.networks.contest import Contest, Tree
from surefoot.engine.networks.gradient_attack import attack
from surefoot.engine.networks.quadratic_walk import QuadraticWalker
from surefoot.engine.networks.semidefinite import settle
from surefoot.engine.networks.stages import decide
from surefoot.engine.settings import TOO_THIN, Settings
from surefoot.graph.query import Refuted
from surefoot.proof.checker import ProofRejected, check_proof
from tests.engine.test_solve import assert_proved
from tests.oracles import least_margin, make_query
from tests.queries import near_the_edge, random_case, shifted


@pytest.fixture
def alone(monkeypatch):
    """The linear tree never moves, and no attack helps."""

    class Unequal(Contest):
        def __init__(self, *arguments):
            super().__init__(*arguments)
            self.linear.spent, self.linear.walkers[0].run = np.inf, lambda until: None
            self.trees.append(Tree([QuadraticWalker(*arguments)]))

    monkeypatch.setattr(search, "Contest", Unequal)
    monkeypatch.setattr(search, "ATTACK_SHARE", -1.0)


def kinds_in(proof):
    return {step[0] for step in proof["steps"]}


def decided(query):
    return decide(query, Settings(), attack(query, restarts=1, steps=0)[0])


@pytest.mark.parametrize(("seed", "kind"), list(enumerate(["plain", "category", "residual", "codes", "whole"])))
def test_decides_both_sides_of_the_true_margin(alone, seed, kind, monkeypatch):
    """On the false side the sweeps claim that every node is safe, so that only the bound itself stands in the way."""
    network, region, unsafe = random_case(kind, seed)
    margin, _ = least_margin(network, region, unsafe)
    for gap in (0.3, 1e-2, 1e-6):
        proof = assert_proved(make_query(network, region, shifted(unsafe, margin - gap)))
        assert gap < 0.3 or "squares" in kinds_in(proof)
    monkeypatch.setattr(quadratic_walk, "settle", lambda *arguments: max(settle(*arguments), 1e-3))
    for gap in (1e-2, 1e-6):
        assert isinstance(decided(make_query(network, region, shifted(unsafe, margin + gap))), Refuted)


def test_a_margin_inside_the_cover_is_unknown(alone):
    network, region, unsafe = random_case("plain", 0)
    unsafe = shifted(unsafe, least_margin(network, region, unsafe)[0] - 1e-7)
    assert decided(make_query(network, region, unsafe, covered=True)).reason == TOO_THIN


def test_threads_and_linear_walks_share_one_proof(alone, monkeypatch):
    monkeypatch.setattr(search, "LONGEST_TURN", search.FIRST_TURN)
    monkeypatch.setattr(quadratic_walk, "USELESS", 0.5)
    shared, share = [], QuadraticWalker.share
    monkeypatch.setattr(QuadraticWalker, "share", lambda self: shared.append(1) or share(self))
    query = near_the_edge(0, [8, 20, 20, 3], gap=0.02)
    proof = assert_proved(query, threads=4)
    assert shared and kinds_in(proof) >= {"squares", "packed", "split_relu"}
    with pytest.raises(ProofRejected):
        check_proof(replace(query, unsafe=shifted(query.unsafe, 0.0201)), proof)


def test_it_wins_where_a_linear_proof_would_be_too_large(monkeypatch):
    query = near_the_edge(0, [24, 70, 2], gap=0.3, reach=1)
    for module in (contest, search):
        monkeypatch.setattr(module, "MAX_STEPS", 5000)
    monkeypatch.setattr(contest, "HEAD_START", 0.0)
    assert "squares" in kinds_in(assert_proved(query))
    monkeypatch.setattr(contest, "MOST_COLUMNS", 0)
    assert "too large" in decide(query, Settings(proof=True), query.region.lower).reason
