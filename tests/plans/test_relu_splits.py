"""The search over ReLUs, with no other search to find the plan or to raise the bound for it."""

import numpy as np
import pytest

from surefoot.engine.settings import Settings
from surefoot.plans.moves import allowed_moves
from surefoot.plans.networks.incumbent import Incumbent
from surefoot.plans.networks.problem import prepare
from surefoot.plans.networks.relu_splits import ReluSplits
from surefoot.plans.task import Task
from tests.networks import random_weights
from tests.plans.worlds import World, build, numbers, random_world


def searched(world, delta, gap):
    classifier = world.model.classifier
    task = Task((classifier,), (classifier.favourable,), classifier.features, world.person, delta, world.noise)
    incumbent = Incumbent(task, prepare(task, allowed_moves(task, np.inf)), Settings(), None, gap)
    splits = ReluSplits(incumbent, gap)
    while splits.lower_bound < incumbent.cutoff(gap) and not splits.closed:
        splits.step(splits.lower_bound)
    return splits.lower_bound, incumbent.plan.cost if incumbent.plan else np.inf


@pytest.mark.parametrize("mixed", [False, True])
@pytest.mark.parametrize("seed", range(10))
def test_the_bound_meets_the_least_cost_by_brute_force(folder, seed, mixed):
    world = random_world(folder, seed, mixed=mixed)
    (bound, cost), least = searched(world, 0.05, 1e-6), world.least_cost(0.05)
    assert cost == pytest.approx(least)
    assert least * (1 - 2e-6) <= bound <= least


@pytest.mark.parametrize("seed", range(3))
def test_the_bound_on_real_features_agrees_with_a_solver(tmp_path, seed):
    weights, features = random_weights(seed, (5, 6, 4, 2)), numbers("abcde", offset=5, scale=2)
    person, network = dict.fromkeys("abcde", 5.0), build(tmp_path, weights, features).classifier.space.network
    leads = np.diff(network(np.random.default_rng(0).uniform(0, 10, (200, 5))))
    home = np.diff(network(np.full(5, 5.0)))[0]
    weights[-1][1][-1] -= home + (leads.max() - home) / 3
    world = World(build(tmp_path, weights, features), person)
    best = world.model.generate(person, 0.03, optimal=True, engine="milp")
    bound, cost = searched(world, 0.03, 1e-3)
    assert best.optimal
    assert best.cost * 0.997 <= bound <= min(best.cost, cost)
