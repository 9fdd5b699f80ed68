"""The search for wide networks, on small ones that are declared wide, so that brute force can judge it."""

import numpy as np
import pytest

from surefoot.plans.moves import allowed_moves
from surefoot.plans.networks import search_stages
from surefoot.plans.networks.kernels.margins import evaluate
from surefoot.plans.networks.problem import prepare
from surefoot.plans.networks.wide import cut
from surefoot.plans.task import Task
from tests.networks import random_weights
from tests.plans.worlds import World, build, linear, numbers, random_world


def assert_cut_holds(world, level):
    classifier, rng = world.model.classifier, np.random.default_rng(0)
    task = Task((classifier,), (classifier.favourable,), classifier.features, world.person, 0.05, world.noise)
    problem = prepare(task, allowed_moves(task, np.inf))
    (stops, prices), scenario = problem.affordable(level), rng.random(problem.inputs)
    within = [problem.moves.positions(point) for cost, point in world.reachable() if cost <= level]
    for tight_at in within[:1] + within[-1:]:
        terms = cut(problem, stops, prices, scenario, evaluate(problem.margins, problem.noise_ends(tight_at), scenario))
        for positions in within:
            own = map(slice, stops.first[:-1], stops.first[1:])
            bound = sum(np.interp(at, stops.at[part], terms[part]) for at, part in zip(positions, own, strict=True))
            assert problem.margin(positions, scenario) <= bound


@pytest.mark.parametrize("seed", range(6))
def test_a_cut_lies_above_the_margin_of_every_move_within_its_cost(folder, tmp_path, seed):
    assert_cut_holds(random_world(folder, seed, mixed=True), 0.9)
    features = numbers("abc", type="integer", range=[0, 6], offset=3, scale=0.7)
    deep = build(tmp_path, random_weights(seed, (3, 12, 10, 8, 6, 2)), features)
    assert_cut_holds(World(deep, {"a": 1, "b": 3, "c": 6}), 0.2 + 0.15 * seed)


def test_bounds_and_plans_agree_with_brute_force(folder, monkeypatch):
    monkeypatch.setattr(search_stages, "WIDE", 0)
    shares = []
    for seed in range(10):
        world = random_world(folder, seed, mixed=True)
        least = world.least_cost(0.05)
        quick, best = (world.model.generate(world.person, 0.05, noise=world.noise, optimal=on) for on in (False, True))
        if least == np.inf:
            assert quick.status == best.status == "none_exists"
        else:
            world.assert_is_plan(quick)
            assert (best.optimal, best.cost) == (True, pytest.approx(least))
            shares.append(quick.cost_lower_bound / least)
    assert max(shares) <= 1
    assert np.median(shares) > 0.5


def test_a_wide_network_gets_a_plan_and_a_bound(tmp_path):
    weights, names = random_weights(0, (30, 500, 100, 2)), [f"x{at}" for at in range(30)]
    features, person = numbers(names, offset=5, scale=3), dict.fromkeys(names, 5.0)
    weights[-1][1][-1] -= (
        np.diff(build(tmp_path, weights, features).classifier.space.network(np.full(30, 5.0)))[0] + 0.1
    )
    model = build(tmp_path, weights, features, [{"require": "change(x0) == change(x1)"}])
    plan = model.generate(person, 0.002)
    assert (plan.status, plan.evidence, model.decide(plan.point)) == ("found", "proof", "yes")
    assert plan.point["x0"] == plan.point["x1"]
    assert 0.3 * plan.cost < plan.cost_lower_bound <= plan.cost


def test_a_budget_of_nothing_is_not_ruled_out_without_a_bound(tmp_path, monkeypatch):
    """onnxruntime approves the person, by a margin too thin to prove."""
    monkeypatch.setattr("surefoot.plans.networks.search_stages.WIDE", 0)
    model = build(tmp_path, linear([1, 0], -2.999999), numbers("ab", type="integer"))
    assert model.decide([3, 1]) == "yes"
    assert model.generate([3, 1], budget=0.0, timeout=1).status == "unknown"
    assert model.generate([1, 1], budget=0.0, timeout=1).status == "none_exists"
