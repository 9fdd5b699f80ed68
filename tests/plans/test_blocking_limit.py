import pytest

from tests.oracles import needle_weights
from tests.plans.worlds import build, linear, numbers

BOTH = linear([1, 1], -14.5)


def named(result):
    assert result.status == "none_exists"
    return result.blocking_limit and tuple(result.blocking_limit[key] for key in ("source", "feature", "limit"))


def test_the_one_limit_that_matters_is_named_with_its_plan(tmp_path):
    model = build(tmp_path, linear([0, 1], -4.5), numbers("ab", type="integer", label="debt"))
    result = model.generate([0, 0], 0.0, limits={"a": {"change": "none"}, "b": {"change": "up", "max_change": 3}})
    assert named(result) == ("request", "b", "max_change")
    assert result.blocking_limit["description"] == "debt can move by at most 3"
    assert result.blocking_limit["changes"] == {"b": {"from": 0, "to": 5}}


@pytest.mark.parametrize(
    ("keys", "model", "expected"),
    [
        ({"max_change": 5}, {}, ("features", "a", "max_change")),
        ({}, {"max_features_changed": 1}, ("features", None, "max_features_changed")),
        ({}, {"rules": [{"require": "a <= 9"}, {"require": "a + b <= 12"}]}, ("features", None, "rule")),
        ({"max_change": 4}, {}, None),
    ],
)
def test_a_limit_of_the_feature_file_is_named(tmp_path, keys, model, expected):
    assert (
        named(build(tmp_path, BOTH, numbers("ab", type="integer", **keys), **model).generate([0, 0], 0.0)) == expected
    )


def test_a_fixed_feature_is_named_last(tmp_path):
    features = [*numbers("a", change="none"), *numbers("b", max_change=2)]
    model = build(tmp_path, linear([1, 1], -5), features)
    assert named(model.generate([0, 0], 0.0)) == ("features", "b", "max_change")
    assert named(model.generate([0, 0], 0.0, limits={"b": {"range": [0, 1]}})) == ("features", "a", "change")


def test_a_budget_is_a_limit(tmp_path):
    assert named(build(tmp_path, BOTH, numbers("ab")).generate([0, 0], budget=1)) == ("request", None, "budget")


def test_a_limit_that_hides_a_needle_is_named(tmp_path):
    model = build(tmp_path, needle_weights([700, 300], 1.0), numbers("ab", type="integer", range=[0, 1000]))
    assert named(model.generate([0, 0], 0.0, limits={"b": {"range": [0, 200]}})) == ("request", "b", "range")
