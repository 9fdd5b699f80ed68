"""Every search against all whole-number plans and all activation patterns."""

import json

import numpy as np
import pytest

from surefoot.plans.networks.incumbent import Incumbent
from tests.oracles import needle_weights
from tests.plans.worlds import World, build, numbers, random_world

DELTAS = (0.0, 0.03, 0.1)


def assert_matches(world, delta, **options):
    least = world.least_cost(delta)
    result = world.model.generate(world.person, delta, optimal=True, noise=world.noise, **options)
    json.dumps(result.to_dict(), allow_nan=False)
    if least == np.inf:
        assert result.status == "none_exists"
    else:
        world.assert_is_plan(result)
        assert result.optimal
        assert result.cost == pytest.approx(least, abs=1e-9)


@pytest.fixture
def no_local_search(monkeypatch):
    """The local search finds most optima at once, which would hide a complete search that drops plans."""
    monkeypatch.setattr(Incumbent, "search_from", lambda *_: None)


@pytest.mark.parametrize("mixed", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_the_optimal_plan_is_the_cheapest(folder, back_end, seed, mixed):
    assert_matches(random_world(folder, seed, mixed), DELTAS[seed % 3], **back_end)


@pytest.mark.parametrize("mixed", [False, True])
@pytest.mark.parametrize("seed", range(6, 30))
def test_the_tree_alone_finds_the_cheapest(folder, no_local_search, seed, mixed):
    assert_matches(random_world(folder, seed, mixed), DELTAS[seed % 3])


@pytest.mark.parametrize("mixed", [False, True])
@pytest.mark.parametrize("seed", range(6, 14))
@pytest.mark.parametrize("back_end", ["highs"], indirect=True)
def test_the_master_alone_finds_the_cheapest(folder, no_local_search, back_end, seed, mixed):
    assert_matches(random_world(folder, seed, mixed), DELTAS[seed % 3], **back_end)


@pytest.mark.parametrize("seed", range(12))
def test_a_quick_answer_brackets_the_least_cost(folder, seed):
    world = random_world(folder, seed, mixed=True)
    least, result = world.least_cost(0.05), world.model.generate(world.person, 0.05, noise=world.noise)
    if least == np.inf:
        assert result.status == "none_exists"
    else:
        world.assert_is_plan(result)
        assert result.cost_lower_bound <= least + 1e-9


@pytest.mark.parametrize("seed", [0, 3, 7])
def test_a_budget_buys_the_largest_delta(folder, back_end, seed):
    world = random_world(folder, seed, mixed=seed == 7)
    budget = world.least_cost(0.0) + 0.4
    result = world.model.generate(world.person, budget=budget, noise=world.noise, **back_end)
    world.assert_is_plan(result)
    assert result.cost <= budget + 1e-9
    assert 0 < result.delta_upper_bound - result.delta <= 1e-4
    assert world.least_cost(result.delta_upper_bound, budget) == np.inf


@pytest.mark.parametrize("kind", ["integer", "real"])
@pytest.mark.parametrize("seed", range(2))
def test_the_only_plan_is_found_in_a_needle(folder, back_end, seed, kind):
    centre = np.random.default_rng(seed).integers(1, 60, 3)
    features = numbers("abc", type=kind, range=[0, 60])
    world = World(build(folder, needle_weights(centre, 1.0), features, name="needle"), {"a": 0, "b": 60, "c": 0})
    result = world.model.generate(world.person, 0.002, optimal=True, **back_end)
    world.assert_is_plan(result)
    spare = 0.5 - 3 * 0.12 if kind == "real" else 0.0
    assert result.cost == pytest.approx((np.abs(centre - [0, 60, 0]).sum() - spare) / 60, rel=1e-3)
    assert result.optimal
    assert world.model.generate(world.person, 0.003, **back_end).status == "none_exists"


def test_a_budget_finds_the_width_of_a_needle(folder, back_end):
    model = build(folder, needle_weights([7, 3], 1.0), numbers("ab", type="integer"), name="needle")
    result = model.generate([0, 0], budget=1.0, **back_end)
    assert result.point == {"a": 7, "b": 3}
    assert 0.025 - 1e-4 <= result.delta < 0.025 <= result.delta_upper_bound
    assert model.generate([0, 0], budget=0.99, **back_end).status == "none_exists"


@pytest.mark.parametrize("seed", range(8))
def test_real_features_do_at_least_as_well_as_their_grid(folder, seed):
    whole = random_world(folder, seed)
    mapping = whole.model.features.to_mapping()
    reals = [{**feature, "type": "real"} for feature in mapping["feature"]]
    model = type(whole.model).load(
        folder / f"{seed}-False.onnx", whole.model.features.from_mapping({**mapping, "feature": reals})
    )
    world, on_grid = World(model, whole.person, whole.noise), whole.least_cost(0.03)
    tree, master = (
        model.generate(world.person, 0.03, optimal=True, noise=world.noise, engine=engine)
        for engine in ("auto", "milp")
    )
    assert tree.status == master.status
    if on_grid < np.inf or tree.status != "none_exists":
        for result in (tree, master):
            world.assert_is_plan(result)
            assert result.optimal
            assert result.cost_lower_bound <= min(on_grid, tree.cost, master.cost)


@pytest.mark.parametrize("seed", range(6))
def test_each_further_plan_is_the_cheapest_that_differs(folder, seed):
    world = random_world(folder, seed, mixed=True)
    result = world.model.generate(world.person, 0.01, count=3, optimal=True, noise=world.noise)
    earlier = []

    def differs(point):
        return all(any(point[name] == world.person[name] for name in names) for names in earlier)

    for plan in [result, *result.alternatives] if result.point else []:
        world.assert_is_plan(plan)
        assert plan.cost == pytest.approx(world.least_cost(0.01, allowed=differs), abs=1e-9)
        earlier.append(set(plan.changes))
    assert len(earlier) == 3 or world.least_cost(0.01, allowed=differs) == np.inf
