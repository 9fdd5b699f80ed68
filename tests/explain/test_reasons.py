"""Reasons, `enough` and protected features, against brute force on onnxruntime and one LP for each linear piece."""

from itertools import combinations, permutations

import numpy as np
import pytest

from surefoot import InputError, verify
from tests.classifiers import linear, make_model, random_case, scores_of, true_radius


def refused_and_people(path, seed, size):
    """A random network, someone whom it refuses, a table of people, and the medians of those whom it approves."""
    pairs, _ = random_case(seed, (size, 5, 2))
    model = make_model(path, pairs, favourable="yes")
    people = np.random.default_rng(seed).uniform(-1, 1, (101, size)).round(2)
    margins = np.diff(scores_of(path, people))[:, 0]
    table = [dict(zip(model.features.names, row, strict=True)) for row in people.tolist()]
    return model, pairs, people[margins.argmin()], table, np.median(people[margins > 0], axis=0)


def mixed(person, typical, columns):
    return np.where(np.isin(np.arange(len(person)), list(columns)), typical, person)


@pytest.mark.parametrize("seed", range(12))
def test_enough_is_as_small_as_brute_force_finds(tmp_path, seed):
    path, delta = tmp_path / "model.onnx", 0.03 * (seed % 3)
    model, pairs, person, table, typical = refused_and_people(path, seed, 5)

    def robust(columns):
        point = mixed(person, typical, columns)
        return scores_of(path, point)[0].argmax() == 1 and true_radius(pairs, point, 1) > delta

    smallest = next((size for size in range(5) if any(map(robust, combinations(range(5), size)))), None)
    result = model.reasons(person, table, delta, certificate=True)
    assert (result.decision, result.reason) == ("no", None)
    assert (None if result.enough is None else len(result.enough)) == smallest
    if smallest is not None:
        assert robust([int(name[1:]) for name in result.enough]) and verify(path, result.certificate)
        result.certificate["claim"]["typical"].popitem()
        assert verify(path, result.certificate).status == "rejected"


@pytest.mark.parametrize("seed", range(4))
def test_points_are_the_mean_gain_over_all_orders(tmp_path, seed):
    model, _, person, table, typical = refused_and_people(tmp_path / "model.onnx", seed, 5)
    gains = np.zeros(5)
    for order in permutations(range(5)):
        steps = [mixed(person, typical, order[:size]) for size in range(6)]
        gains[list(order)] += np.diff(np.diff(scores_of(tmp_path / "model.onnx", steps))[:, 0]) / 120
    worst = [column for column in np.argsort(-gains)[:4] if gains[column] > 0]
    reasons = model.reasons(person, table).reasons
    assert [one["feature"] for one in reasons] == [f"x{column}" for column in worst]
    expected = np.c_[person, typical, gains][worst]
    assert np.array([[one["value"], one["typical"], one["points"]] for one in reasons]) == pytest.approx(
        expected, abs=1e-5
    )


def test_sampled_points_repeat_and_are_near_the_exact_ones(tmp_path, monkeypatch):
    model, _, person, table, _ = refused_and_people(tmp_path / "model.onnx", 0, 16)
    sampled = model.reasons(person, table).reasons
    assert model.reasons(person, table).reasons == sampled
    monkeypatch.setattr("surefoot.explain.reasons.EXACT_UP_TO", 16)
    exact = model.reasons(person, table).reasons
    assert [one["feature"] for one in sampled] == [one["feature"] for one in exact]
    assert [one["points"] for one in sampled] == pytest.approx([one["points"] for one in exact], rel=0.05)


def biased(path, **age):
    """Approves when income + 5·[sex is m] + age / 10 exceeds 50.25."""
    features = [
        {"name": "income", "range": [0, 100]},
        {"name": "sex", "type": "category", "values": ["f", "m"], "encoding": "one_hot", "protected": True},
        {"name": "age", "type": "integer", "range": [20, 60], "protected": True, **age},
    ]
    return make_model(path, linear([1, 0, 5, 0.1], -50.25), features, favourable="yes")


PEOPLE = [{"income": income, "sex": "m", "age": 60} for income in (70, 80, 90)]


@pytest.mark.parametrize("income", [10, 39, 39.5, 44, 48, 48.5, 90])
@pytest.mark.parametrize("own", [("f", 20), ("m", 55)])
def test_dependence_on_protected_features_is_as_trying_all_values_finds(tmp_path, income, own):
    model = biased(tmp_path / "model.onnx")
    decisions = {model.decide([income, sex, age]) for sex in "fm" for age in range(20, 61)}
    result = model.reasons([income, *own], PEOPLE, certificate=True)
    assert result.depends_on_protected is (len(decisions) > 1)
    assert {one["feature"] for one in result.reasons} <= {"income"} and set(result.enough or ()) <= {"income"}
    if result.depends_on_protected:
        assert result.counterexample["income"] == income and model.decide(result.counterexample) != result.decision
    certificate = result.protected.certificate
    assert verify(tmp_path / "model.onnx", certificate)
    certificate["claim"]["depends"] ^= True
    assert verify(tmp_path / "model.onnx", certificate).status == "rejected"


def test_a_code_and_a_value_out_of_range_count_as_values_of_a_protected_feature(tmp_path):
    assert biased(tmp_path / "a.onnx", codes=[999]).reasons([10, "f", 30], PEOPLE).counterexample["age"] == 999
    assert biased(tmp_path / "b.onnx").reasons([37, "f", 90], PEOPLE).counterexample["sex"] == "m"


def test_a_proof_of_independence_does_not_serve_another_person(tmp_path):
    certificate = biased(tmp_path / "model.onnx").reasons([10, "f", 30], PEOPLE, certificate=True).protected.certificate
    certificate["claim"]["point"]["income"] = 44.0
    assert verify(tmp_path / "model.onnx", certificate).status == "rejected"


def test_no_time_is_no_answer(tmp_path):
    result = biased(tmp_path / "model.onnx").reasons([10, "f", 30], PEOPLE, timeout=0)
    assert (result.reasons, result.enough, result.depends_on_protected) == ([], None, None) and "time" in result.reason


def test_answers_whose_certificates_fail_are_taken_back(tmp_path, monkeypatch):
    model = biased(tmp_path / "model.onnx")
    monkeypatch.setattr("surefoot.jobs.certify.GRACE", -1e9)
    result = model.reasons([10, "f", 30], PEOPLE, certificate=True)
    assert (result.enough, result.depends_on_protected) == (None, None) and result.reasons[0]["feature"] == "income"


def test_reasons_need_people(tmp_path):
    with pytest.raises(InputError, match="table of real people"):
        biased(tmp_path / "model.onnx").reasons([10, "f", 30], None)
