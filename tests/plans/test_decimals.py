"""Numbers that float64 cannot hold exactly never hide a plan."""

from fractions import Fraction

import pytest

from surefoot import verify
from surefoot.claims.plan import NoPlanClaim
from tests.plans.worlds import World, build, linear, numbers


@pytest.mark.parametrize("parts", [7, 11, 13, 22])
def test_a_step_of_many_digits_reaches_the_end_of_its_range(tmp_path, parts):
    """11 steps of 0.09090909090909091 pass 1 as decimals, but the float that they give is 1."""
    world = World(build(tmp_path, linear([1], 0.5 / parts - 1), numbers("a", range=[0, 1], step=1 / parts)), {"a": 0})
    result = world.model.generate(world.person, 0.0, optimal=True, certificate=True)
    world.assert_is_plan(result)
    assert result.point["a"] == pytest.approx(1)
    assert verify(tmp_path / "model.onnx", result.certificate).valid
    region = NoPlanClaim(target="yes", original=world.person).to_prove(world.model.classifier)[0].region
    assert region.upper[0] >= result.point["a"]


@pytest.mark.parametrize("relation", ["<=", "=="])
@pytest.mark.parametrize("cents", [3, 4, 7, 8])
def test_a_rules_edge_is_met_far_from_where_the_steps_start(tmp_path, cents, relation):
    features = numbers("a", range=[-1e8, 1e8], step=0.01, max_change=0.1, cost=1, noise=1)
    model = build(tmp_path, linear([100], 0.5 - cents), features, [{"require": f"a {relation} {cents / 100}"}])
    assert model.generate([0], 0.0, optimal=True).point == {"a": cents / 100}


@pytest.mark.parametrize(("start", "tenths"), [(50000, 3), (50000.1, 1), (2e6, 1), (2e6, 6)])
def test_a_budget_buys_a_small_move_of_a_large_number(tmp_path, start, tenths):
    features = numbers("a", range=[0, 3e6], step=0.1, cost=1, noise=0, offset=start, scale=0.1)
    hidden = [([[1.0]], [0.0]), ([[0.0], [1.0]], [0.0, 0.5 - tenths])]
    model = build(tmp_path, hidden, features)
    assert model.generate([start], budget=tenths / 10).status != "none_exists"
    assert model.generate([start], budget=tenths / 10 - 1e-6).status != "found"


def test_a_strict_rule_tells_a_third_from_nearly_a_third(tmp_path):
    features = [*numbers("a", type="integer", cost=1), *numbers("b", type="integer", range=[0, 1e6], cost=1)]
    world = World(
        build(tmp_path, linear([1, 0], -2.5), features, [{"require": "0.3333333333 * a < b"}]), {"a": 0, "b": 0}
    )
    result = world.model.generate(world.person, 0.01, optimal=True)
    world.assert_is_plan(result)
    assert result.cost_lower_bound <= 4  # The cost of a = 3 and b = 1.


def printed(point):
    return {name: Fraction(repr(value)) for name, value in point.items()}


@pytest.mark.parametrize(
    ("rules", "obeyed"),
    [
        (["0.4 * a == 3.5"], lambda a, b: a == Fraction("8.75")),
        (["3 * a == b"], lambda a, b: 3 * a == b),
        (["3 * a == 7 * b"], lambda a, b: 3 * a == 7 * b),
        (["0.37 * a + 0.1 == 1.13 * b"], lambda a, b: 37 * a + 10 == 113 * b),
        (["change(a) == 1.1 * change(b)"], lambda a, b: 10 * a - 3 == 11 * b - Fraction("7.7")),
        (["0.7 * a == 9 + 12 * change(b)", "b >= 0.7"], lambda a, b: 7 * a == 6 + 120 * b and b >= Fraction("0.7")),
        (["3 * a <= 1", "7 * b <= 50"], lambda a, b: 3 * a <= 1 and 7 * b <= 50),
    ],
)
@pytest.mark.parametrize("optimal", [False, True])
def test_a_plan_obeys_its_rules_as_it_is_printed(tmp_path, rules, obeyed, optimal):
    features = [*numbers("a", range=[0, 13], cost=1), *numbers("b", range=[0, 17], cost=3)]
    model = build(tmp_path, linear([1, 1], -6.283), features, [{"require": rule} for rule in rules])
    result = model.generate([0.3, 0.7], 0.01, optimal=optimal, certificate=True, timeout=20)
    assert result.status == "found" and obeyed(**printed(result.point))
    assert result.optimal or not optimal
    assert verify(tmp_path / "model.onnx", result.certificate).valid


@pytest.mark.parametrize("engine", ["auto", "milp"])
@pytest.mark.parametrize("rule", ["3 * a == 10", "3 * a + 6 * b == 10", "7 * a + 21 * b - 14 * c == 10"])
def test_a_rule_that_no_decimal_obeys_leaves_the_question_open_without_a_time_limit(tmp_path, engine, rule):
    model = build(tmp_path, linear([1, 1, 0.5], -2), numbers("abc", range=[0, 9]), [{"require": rule}])
    result = model.generate([0, 0, 0], 0.01, timeout=None, engine=engine)
    assert (result.status, result.reason) == ("unknown", "no decimals were found that obey the rules exactly")


@pytest.mark.parametrize("change", ["none", "up", "any"])
def test_a_condition_that_is_barely_true_binds(tmp_path, change):
    features = [*numbers("a", range=[0, 1e8], change=change, cost=1e9), *numbers("b", range=[0, 9], cost=1)]
    model = build(tmp_path, linear([0, 1], -2), features, [{"when": "a > 40000000", "require": "b >= 5"}])
    result = model.generate([40000000.00000001, 0], 0.0, timeout=5)
    assert result.status == "found"
    assert result.point["b"] >= 5 or result.point["a"] <= 4e7


def test_a_strict_rule_that_only_the_last_digit_obeys_is_not_denied(tmp_path):
    features = [*numbers("a", range=[0, 0.7]), *numbers("b", range=[0, 1], change="none")]
    model = build(tmp_path, linear([1, 0], -0.5), features, [{"require": "a + b > 0.8"}])
    assert model.generate([0, 0.10000000000000002], 0.0, timeout=1).status != "none_exists"
    assert model.generate([0, 0.1], 0.0, timeout=5).status == "none_exists"


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("point", [[1e308, -1e308], [-1e308, 1], [1e39, 1]])
def test_a_value_that_overflows_is_answered_without_warnings(tmp_path, point):
    features = [*numbers("a", range=None, scale=0.01), *numbers("b", range=[0, 9])]
    model = build(tmp_path, linear([30, -20], -2), features, [{"require": "3 * a <= b"}])
    assert model.check(point, 0.02, timeout=1).verdict == "unknown"
    assert model.radius(point, timeout=1).proved is None
    assert model.generate(point, 0.02, timeout=1).status == "unknown"


def test_a_step_further_makes_a_recurring_decimal_end(tmp_path):
    features = [*numbers("a", range=[0, 30], step=1, cost=1), *numbers("b", range=[0, 30], cost=1)]
    model = build(tmp_path, linear([1, 0], -3.5), features, [{"require": "a == 3 * b"}])
    result = model.generate([0, 0], 0.0, timeout=5)
    assert result.point == {"a": 6, "b": 2} and result.cost_lower_bound <= result.cost
