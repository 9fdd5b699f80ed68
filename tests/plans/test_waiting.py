"""Waiting, against a brute force that knows only its definition."""

from fractions import Fraction
from itertools import product

import numpy as np
import onnx
import pytest

from surefoot import Model, verify
from surefoot.features.actions import cost, unreachable
from surefoot.features.file import FeatureSet
from tests.networks import random_weights, save_onnx
from tests.plans.test_near_peers import crowd, metric
from tests.plans.test_trees import save_trees
from tests.plans.worlds import World, linear

TIME = {"unit": "month", "max": 6, "cost": 0.07}


def build(folder, weights, features, rules=(), time=TIME):
    table = {"model": {"classes": ["no", "yes"], "favourable": "yes"}, "feature": features, "rule": list(rules)}
    return Model.load(save_onnx(folder / "model.onnx", weights), FeatureSet.from_mapping(table | {"time": time}))


def moves(model, person, most=None):
    """(cost, wait, point) for all that the person can do, cheapest first."""
    features, found = model.features.features, []
    for wait in range(TIME["max"] + 1):
        options = []
        for item in features:
            start, (low, high) = person[item.name], item.range
            if item.with_time and start not in item.codes and start < high:
                start = float(min(Fraction(str(start)) + wait * Fraction(str(item.with_time)), high))
            ends = [] if start in item.codes else range(int(low), int(high) + 1)
            ways = {"none": [], "up": [1], "any": [1, -1]}[item.change]
            own = [end for end in ends if np.sign(end - start) in ways]
            options.append([(end, abs(end - start) * item.unit_cost) for end in (start, *own)])
        for choice in product(*options):
            point = dict(zip(model.features.names, (end for end, _ in choice), strict=True))
            few = most is None or sum(price > 0 for _, price in choice) + (wait > 0) <= most
            if few and all(rule.holds(point, person) for rule in model.features.rules):
                found.append((wait * TIME["cost"] + sum(price for _, price in choice), wait, point))
    return sorted(found, key=lambda move: move[:2])


@pytest.mark.parametrize("seed", range(36))
def test_the_least_cost_with_waiting_is_that_of_brute_force(tmp_path, seed):
    rng = np.random.default_rng(seed)

    def pick(*options):
        return options[rng.integers(len(options))]

    shared = {"type": "integer", "range": [0, 8], "offset": 4, "scale": 3}
    features = [
        {"name": "a", **shared, "with_time": pick(1, 2, 0.3), **pick({}, {}, {"change": "up"}, {"change": "any"})},
        {"name": "b", **shared, "with_time": pick(1, 3), "codes": [-7]},
        {"name": "c", **shared, "cost": 0.2},
    ]
    person = {"a": pick(0, 1, 4, -2), "b": pick(0, 2, 5, -7, 9), "c": pick(0, 3, 8)}
    rules = pick([], [], [{"require": "a <= c + 3"}], [{"when": "change(c) != 0", "require": "change(a) > 1"}])
    weights, most, noise = random_weights(seed, (3, 6, 2)), pick(None, None, 1, 2), pick("all", "changed")
    model = build(tmp_path, weights, features, rules)
    scores = model.classifier.space.network(
        np.array([list(p.values()) for p in (person, *(m[2] for m in moves(model, person)))])
    )
    lead = scores[:, 1] - scores[:, 0]
    weights[-1][1][-1] -= lead[0] + pick(0.3, 0.6) * (lead.max() - lead[0]) + 0.003
    world = World(model := build(tmp_path, weights, features, rules), person, noise)
    asked, people = {"max_changes": most, "noise": noise}, crowd(world, seed)
    peers, apart = [one for one in people if model.decide(one) == "yes"], metric(model, people)
    if seed % 3 == 0 and peers:
        asked |= {"like": people, "within": 1.5}
    plans = (
        (price, point)
        for price, _, point in moves(model, person, most)
        if ("like" not in asked or min(apart(point, peer) for peer in peers) <= 1.5) and world.margin(point, 0.03) > 0
    )
    least = next(plans, (None, None))[0]
    for optimal, engine in ((False, "auto"), (True, "auto"), (True, "milp"))[: 2 + (seed % 4 == 1)]:
        result = model.generate(person, 0.03, optimal=optimal, engine=engine, certificate=engine == "auto", **asked)
        assert result.status == ("none_exists" if least is None else "found")
        assert result.certificate is None or verify(tmp_path / "model.onnx", result.certificate).valid
        if least is not None:
            own = next(move for move in moves(model, person, most) if move[2] == result.point)
            assert (result.cost, result.wait) == (pytest.approx(own[0]), own[1])
            assert world.margin(result.point, 0.03) > 0 and result.cost_lower_bound <= least + 1e-9
            assert not optimal or (result.optimal and result.cost == pytest.approx(least, rel=1e-3))


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("kind", ["trees", "curves"])
def test_every_kind_of_model_waits(tmp_path, kind, seed):
    rng, path, shared = np.random.default_rng(seed), tmp_path / "model.onnx", {"type": "integer", "range": [0, 8]}
    if kind == "trees":
        stumps = [(at % 3, rng.integers(8) + 0.45, [0, -0.01], [0, rng.random()]) for at in range(12)]
        save_trees(path, stumps, [0, -0.6 * sum(stump[3][1] for stump in stumps)], 3)
    else:
        graph = onnx.load(save_onnx(path, [(rng.random((4, 3)) / 4, [-1.6] * 4), ([[0] * 4, rng.random(4)], [0, 0])]))
        graph.graph.node[1].op_type = "Tanh"
        onnx.save(graph, path)
    own = {"change": "up"} if seed % 3 == 2 else {}
    features = [{"name": "a", "with_time": 0.7, **own}, {"name": "b", "with_time": 2}, {"name": "c", "cost": 0.1}]
    table = {"model": {"classes": ["no", "yes"], "favourable": "yes"}, "feature": [shared | one for one in features]}
    model, person = Model.load(path, FeatureSet.from_mapping(table | {"time": TIME})), {"a": 0, "b": 1, "c": 1}
    least = next(price for price, _, point in moves(model, person) if model.decide(point) == "yes")
    result = model.generate(person, 0.0, optimal=True, certificate=True)
    assert result.optimal and result.cost == pytest.approx(least, rel=1e-3) and verify(path, result.certificate).valid


def test_a_missing_value_neither_ages_nor_hides_a_peer(tmp_path):
    path = save_trees(tmp_path / "model.onnx", [(0, 3.5, [0, -1], [0, 1]), (1, 3.5, [0, 0], [0, 0.5])], [0, 0], 2)
    table = {"model": {"favourable": 1}, "feature": [one | {"missing": True} for one in AGES], "time": TIME}
    people = [{"a": 6, "b": None}, {"a": 4, "b": 3}, {"a": 2, "b": 5}]
    result = Model.load(path, FeatureSet.from_mapping(table)).generate(
        {"a": 1, "b": None}, 0.0, like=people, within=0.7
    )
    assert (result.point, result.wait) == ({"a": 5, "b": None}, 4)


AGES = [{"name": name, "type": "integer", "range": [0, end], "with_time": 1} for name, end in (("a", 50), ("b", 12))]


def test_all_that_ages_does_so_together_and_is_paid_for_once(tmp_path):
    model = build(tmp_path, linear([1, 1], -17.5), AGES)
    result = model.generate([1, 10], 0.0, max_changes=1, certificate=True)
    assert (result.wait, result.point, result.cost) == (5, {"a": 6, "b": 12}, pytest.approx(0.35))
    assert "wait 5 months" in str(verify(tmp_path / "model.onnx", result.certificate))
    for change in ({"wait": 4}, {"wait": None}, {"point": {"a": 7, "b": 11}}, {"cost": 0.7}):
        forged = result.certificate | {"claim": result.certificate["claim"] | change}
        assert not verify(tmp_path / "model.onnx", forged).valid


def test_no_plan_is_proved_over_every_wait_and_names_the_longest(tmp_path):
    result = build(tmp_path, linear([1, 1], -19.5), AGES).generate([1, 10], 0.0, certificate=True)
    assert (result.status, result.evidence, result.blocking_limit["limit"]) == ("none_exists", "proof", "wait")
    assert verify(tmp_path / "model.onnx", result.certificate).valid
    result.certificate["claim"]["features"]["time"]["max"] = 7
    assert not verify(tmp_path / "model.onnx", result.certificate).valid


@pytest.mark.parametrize("limit", [{"change": "none"}, {"max_change": 4}])
def test_a_persons_limit_shortens_the_wait(tmp_path, limit):
    result = build(tmp_path, linear([1, 1], -17.5), AGES).generate([1, 10], 0.0, limits={"a": limit})
    assert (result.status, result.blocking_limit["feature"]) == ("none_exists", "a")


@pytest.mark.parametrize("own", [{}, {"change": "up"}])
@pytest.mark.parametrize(
    ("tight", "enough"), [({"range": [0, 5]}, {"range": [6, 6]}), ({"max_change": 4}, {"max_change": 5})]
)
def test_a_persons_limit_binds_the_wait_and_the_move_together(tmp_path, own, tight, enough):
    """The plan needs a to go from 1 to 6."""
    model = build(tmp_path, linear([1, 1], -17.5), [AGES[0] | own, AGES[1]])
    refused, found = (model.generate([1, 10], 0.0, limits={"a": one}, certificate=True) for one in (tight, enough))
    assert (refused.status, refused.blocking_limit["feature"]) == ("none_exists", "a")
    assert found.point["a"] == 6 and verify(tmp_path / "model.onnx", found.certificate).valid
    found.certificate["claim"]["limits"] = {"a": tight}
    assert not verify(tmp_path / "model.onnx", found.certificate).valid


def test_lifting_a_rule_keeps_the_persons_limits(tmp_path):
    model = build(tmp_path, linear([1, 1], -17.5), AGES, [{"require": "b <= 11"}])
    blocked = [model.generate([1, 10], 0.0, limits={"a": {"range": [0, end]}}).blocking_limit for end in (5, 6)]
    assert blocked[0] is None and (blocked[1]["limit"], blocked[1]["point"]) == ("rule", {"a": 6, "b": 12})


def test_an_audit_takes_a_wait_as_reachable(tmp_path):
    model, person = build(tmp_path, linear([1, 1], -12.5), AGES), {"a": 1, "b": 10}
    points = [{"a": 4, "b": 12}, {"a": 4, "b": 10}, {"a": 8, "b": 12}]
    assert [bool(unreachable(model.features, person, point)) for point in points] == [False, True, True]
    assert cost(model.features, person, points[0]) == pytest.approx(0.21)
    model.audit(points, [person] * 3, delta=0.0, out=tmp_path / "audit", workers=1)
    rows = (tmp_path / "audit" / "results.jsonl").read_text().splitlines()
    assert ["no allowed wait" in row for row in rows] == [False, True, True]
    assert verify(tmp_path / "model.onnx", tmp_path / "audit").valid
