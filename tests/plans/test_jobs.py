"""What users see, on models whose answers can be worked out by hand."""

import json

import numpy as np
import pytest

from surefoot import Model, verify
from surefoot.errors import InputError
from surefoot.jobs.options import Options
from surefoot.jobs.plans import Generate
from surefoot.plans.networks import search_stages
from tests.networks import random_weights, save_onnx
from tests.plans.worlds import World, build, linear, numbers

SUM = linear([2, 1], -10.5)
"""Yes where 2a + b > 10.5."""


@pytest.fixture
def model(tmp_path):
    return build(tmp_path, SUM, numbers("ab", type="integer"))


def test_a_plan_reads_in_the_users_terms(model):
    row = model.generate({"a": 1, "b": 2}, 0.05).to_dict()
    assert json.loads(json.dumps(row)) == row
    assert row["point"] == {"a": 6, "b": 2} or row["point"] == {"a": 5, "b": 3}
    assert row["changes"]["a"] == {"from": 1, "to": row["point"]["a"]}
    assert (row["status"], row["delta"], row["optimal"], row["reason"]) == ("found", 0.05, True, None)
    assert row["cost"] == pytest.approx(0.5)
    assert (row["evidence"], row["optimality_evidence"]) == ("proof", "solver")


def test_someone_robustly_approved_changes_nothing(model):
    result = model.generate([6, 6], 0.05, count=3)
    assert (result.changes, result.cost, result.optimal, result.alternatives) == ({}, 0, True, [])


def test_someone_barely_approved_must_move(model):
    assert model.generate([5, 1], 0.0).changes == {}
    assert model.generate([5, 1], 0.05).changes == {"a": {"from": 5, "to": 6}}


def test_the_other_class_can_be_the_target(model):
    assert model.generate([6, 2], 0.0, target="no").point in ({"a": 4, "b": 2}, {"a": 5, "b": 0})


def test_noise_is_clipped_at_the_end_of_the_range(tmp_path):
    model = build(tmp_path, linear([1], -9.2), numbers("a", type="integer"))
    assert model.generate([0], 0.07).point == {"a": 10}
    assert model.generate([0], 0.09).status == "none_exists"


def test_noise_on_changed_features_favours_changing_few(tmp_path):
    model = build(tmp_path, linear([1, 1], -10.5), numbers("ab", type="integer"))
    assert model.generate([3, 3], 0.1, optimal=True).cost == pytest.approx(0.7)
    result = model.generate([3, 3], 0.1, optimal=True, noise="changed")
    assert (result.cost, len(result.changes)) == (pytest.approx(0.6), 1)


@pytest.mark.parametrize(("threshold", "expected"), [(0.5, 6), (0.9, 8), (0.1, 4)])
def test_the_threshold_moves_the_plan(tmp_path, threshold, expected):
    weights = [(np.array([[1.0]]), np.array([-5.5]))]
    model = build(tmp_path, weights, numbers("a", type="integer"), head="Sigmoid", threshold=threshold)
    assert model.generate([0], 0.0).point == {"a": expected}


def test_real_numbers_are_short_and_nearly_optimal(tmp_path):
    result = build(tmp_path, SUM, numbers("ab")).generate([1, 2], 0.05, optimal=True)
    assert result.optimal
    assert result.cost_lower_bound <= 0.4 < result.cost <= 0.4004
    assert result.point["b"] == 2
    assert len(repr(result.point["a"])) <= 6


def test_a_step_gives_exact_decimals(tmp_path):
    model = build(tmp_path, linear([1], -0.25), numbers("a", step=0.1))
    assert model.generate([0.1], 0.0).point == {"a": 0.3}


def test_a_plan_steps_over_a_code(tmp_path):
    model = build(tmp_path, linear([1], -4.5), numbers("a", type="integer", codes=[5]))
    assert model.generate([0], 0.0, optimal=True).point == {"a": 6}


@pytest.mark.parametrize(
    ("rule", "least"),
    [
        ({"require": "change(b) >= change(a)"}, 0.16 / 0.3),
        ({"require": "3 * change(a) == change(b)"}, 0.64),
        ({"require": "a < 4"}, 0.5),
        ({"when": "a >= 4", "require": "b >= 9"}, 0.5),
        ({"when": "change(a) != 0", "require": "change(b) > 1"}, 0.45),
    ],
)
def test_rules_between_real_features(tmp_path, back_end, rule, least):
    world = World(build(tmp_path, SUM, numbers("ab"), [rule]), {"a": 1, "b": 2})
    result = world.model.generate(world.person, 0.05, optimal=True, **back_end)
    world.assert_is_plan(result)
    assert result.optimal
    assert result.cost_lower_bound <= least < result.cost


def test_staying_on_the_edge_of_a_strict_rule_does_not_lower_the_bound(tmp_path, back_end):
    model = build(tmp_path, SUM, numbers("ab", cost=1), [{"require": "a < 1"}])
    result = model.generate([1, 2], 0.02, optimal=True, noise="changed", **back_end)
    assert result.optimal
    assert result.cost_lower_bound <= 7.1 < result.cost


def test_a_rule_lapses_for_someone_who_holds_a_code(tmp_path):
    model = build(tmp_path, linear([1, 0], -4.5), numbers("ab", type="integer", codes=[-9]), [{"require": "a <= b"}])
    assert model.generate([0, 0], 0.0).point == {"a": 5, "b": 5}
    assert model.generate([0, -9], 0.0).point == {"a": 5, "b": -9}


def test_without_a_feature_file_the_search_reaches_far(tmp_path):
    model = Model.load(save_onnx(tmp_path / "bare.onnx", linear([2, 1], -5000)))
    result = model.generate([0, 0], 1.0, target="1", optimal=True)
    assert result.optimal
    assert result.cost_lower_bound <= 2501.5 < result.cost
    with pytest.raises(InputError, match="needs a target"):
        model.generate([0, 0], 1.0)


def test_without_ranges_a_plan_beyond_reach_is_not_denied(tmp_path):
    model = Model.load(save_onnx(tmp_path / "bare.onnx", linear([1e-3], -1e5)))
    result = model.generate([0], 0.0, target="1")
    assert (result.status, result.cost_lower_bound) == ("unknown", 1e6)
    assert "no range" in result.reason
    assert model.generate([0], budget=50, target="1").status == "none_exists"


def test_a_plans_radius_is_at_least_its_delta(model):
    result = model.generate(
        [1, 2], 0.08333, radius=True, limits={"b": {"change": "up", "range": [3, 3]}, "a": {"range": [5, 5]}}
    )
    assert result.point == {"a": 5, "b": 3}
    assert 0.08333 <= result.radius.proved < 2.5 / 30 <= result.radius.refuted


def test_limits_bind_one_request(model):
    assert model.generate([1, 2], 0.0, limits={"a": {"change": "none"}}).point == {"a": 1, "b": 9}
    assert model.generate([1, 2], 0.0, limits={"a": {"max_change": 2}}).point == {"a": 3, "b": 5}
    assert model.generate([1, 2], 0.0).cost == pytest.approx(0.4)


def test_a_plan_holds_in_further_models(tmp_path, model):
    other = build(tmp_path, linear([0, 1], -6.5), numbers("ab", type="integer"), name="other")
    result = model.generate([1, 2], 0.0, also=other, optimal=True, certificate=True)
    assert result.point == {"a": 2, "b": 7}
    assert len(result.certificate["proofs"]) == 2
    assert verify(tmp_path / "model.onnx", result.certificate, also=[tmp_path / "other.onnx"]).valid


def test_every_choice_has_its_certificate(tmp_path, model):
    result = model.generate([1, 2], 0.0, count=5, certificate=True, limits={"a": {"range": (0, 9)}})
    plans = [result, *result.alternatives]
    assert len({frozenset(plan.changes) for plan in plans}) == len(plans) >= 2
    assert [plan.cost for plan in plans] == sorted(plan.cost for plan in plans)
    assert all(verify(tmp_path / "model.onnx", plan.certificate).valid for plan in plans)


def test_none_exists_says_what_it_rests_on(tmp_path, model):
    limits = {"a": {"max_change": 1}, "b": {"max_change": 1}}
    out_of_reach = model.generate([1, 2], 0.0, limits=limits, certificate=True)
    assert (out_of_reach.status, out_of_reach.evidence) == ("none_exists", "proof")
    assert verify(tmp_path / "model.onnx", out_of_reach.certificate).valid
    too_noisy = model.generate([1, 2], 0.7, certificate=True)
    assert (too_noisy.status, too_noisy.evidence) == ("none_exists", "proof")
    assert verify(tmp_path / "model.onnx", too_noisy.certificate).valid
    unasked = model.generate([1, 2], 0.7)
    assert (unasked.status, unasked.evidence, unasked.certificate) == ("none_exists", "solver", None)


def test_the_frontier_rises_with_delta(model):
    results = model.frontier([1, 2], [0.1, 0.0, 0.7, 0.05], optimal=True)
    assert [result.delta for result in results] == [0.1, 0.0, 0.7, 0.05]
    assert [result.cost for result in results] == pytest.approx([0.5, 0.4, None, 0.5])
    assert results[2].status == "none_exists"
    assert len(model.frontier([1, 2])) == 8


def test_a_budget_that_buys_the_whole_range(tmp_path):
    model = build(tmp_path, linear([1, 0.01], -5), [*numbers("a", type="integer", noise=0), *numbers("b")])
    result = model.generate([0, 0], budget=0.6)
    assert (result.point["a"], result.delta, result.delta_upper_bound, result.reason) == (6, 1.0, 1.0, None)


def test_a_budget_allows_for_the_dust_of_its_sum(tmp_path):
    features = [*numbers("a", type="integer", max_change=1), *numbers("b", type="integer", max_change=2)]
    assert build(tmp_path, linear([1, 1], -2.5), features).generate([0, 0], budget=0.3).point == {"a": 1, "b": 2}


def test_a_nearby_point_seeds_the_search(tmp_path):
    """The `milp` engine keeps the first plan that it can prove, and no gradient leads to the cheap one."""
    hidden = (np.array([[1.0], [1.0], [1.0], [1.0]]), np.array([-299.0, -300.0, -301.0, -400.0]))
    weights = [hidden, (np.array([[0, 0, 0, 0], [2, -4, 2, 0.01]]), np.array([1.0, 0.0]))]
    model = build(tmp_path, weights, numbers("a", type="integer", range=[0, 1000]))
    options = Options(engine="milp")
    assert Generate(point=[0], delta=0, options=options).answer(model.classifier).point == {"a": 501}
    assert Generate(point=[0], delta=0, near={"a": 300.2}, options=options).answer(model.classifier).point == {"a": 300}


@pytest.mark.parametrize("seed", range(4))
def test_a_large_network_gets_a_proved_plan_but_no_bound(tmp_path, monkeypatch, seed):
    weights = random_weights(seed, (4, 6, 2))
    features = numbers("abcd", offset=5, scale=3)
    model, person = build(tmp_path, weights, features), dict.fromkeys("abcd", 5.0)
    weights[-1][1][-1] -= np.diff(model.classifier.space.network(np.full(4, 5.0)))[0] + 0.1
    world = World(build(tmp_path, weights, features), person)
    best = world.model.generate(person, 0.01, optimal=True)
    monkeypatch.setattr(search_stages, "LARGEST_NETWORK", 0)
    result = world.model.generate(person, 0.01, optimal=True)
    world.assert_is_plan(result)
    assert best.cost_lower_bound <= result.cost <= 1.5 * best.cost
    assert (result.optimal, result.cost_lower_bound) == (False, 0)
    assert "too large" in result.reason


def test_a_large_network_is_denied_only_by_a_proof(monkeypatch, model):
    monkeypatch.setattr(search_stages, "LARGEST_NETWORK", 0)
    assert model.generate([1, 2], 0.7).status == "unknown"
    result = model.generate([1, 2], 0.0, limits={"a": {"change": "down"}, "b": {"max_change": 1}})
    assert (result.status, result.evidence) == ("none_exists", "proof")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, "either delta"),
        ({"delta": 0.1, "budget": 1}, "either delta"),
        ({"delta": -0.1}, "delta must"),
        ({"budget": float("nan")}, "budget must"),
        ({"delta": 0.1, "count": 0}, "count must"),
        ({"delta": 0.1, "count": 2.5}, "count must"),
        ({"delta": 0.1, "target": "yess"}, "Did you mean 'yes'"),
        ({"delta": 0.1, "limits": {"aa": {"change": "none"}}}, "Did you mean 'a'"),
    ],
)
def test_bad_options_are_named(model, options, message):
    with pytest.raises(InputError, match=message):
        model.generate([1, 2], **options)


@pytest.mark.parametrize("deltas", [[], [0.1, -1], [0.01] * 101])
def test_bad_deltas_are_named(model, deltas):
    with pytest.raises(InputError, match="deltas must"):
        model.frontier([1, 2], deltas)
