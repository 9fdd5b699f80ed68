import random
from decimal import Decimal

import pytest

from surefoot.errors import InputError
from surefoot.features.actions import cost, room, unreachable, with_limits
from surefoot.features.file import FeatureSet
from surefoot.inputs.feasibility import without_dust


def test_cost_counts_units_levels_and_new_categories(loan, person):
    plan = {"income": 54000.0, "debt ratio": 0.0, "accounts": 1, "city": "New York", "school-years": "many"}
    assert cost(loan, person, plan) == pytest.approx(0.01 + 0.01 + 1 + 1 + 0.5)
    assert unreachable(loan, person, plan) == []


@pytest.mark.parametrize(
    ("before", "after", "reason"),
    [
        ({}, {"income": 51950.0}, "only go up"),
        ({}, {"income": 57050.0}, "at most 5000"),
        ({}, {"income": 52000.000001}, "step of 50"),
        ({}, {"debt ratio": 0.1 + 0.2}, "at most 0.2"),
        ({}, {"accounts": 4.00001}, "not a whole number"),
        ({}, {"accounts": 99}, "that is a code"),
        ({}, {"accounts": -9}, "between 0 and 5000"),
        ({}, {"school-years": "few"}, "only go up"),
        ({"accounts": -9.00001}, {"accounts": 3}, "holds a code"),
        ({"accounts": 6000}, {"accounts": 5500}, "between 0 and 5000"),
    ],
)
def test_forbidden_moves(loan, person, before, after, reason):
    (found,) = unreachable(loan, person | before, person | after)
    assert reason in found


def test_an_odd_value_may_be_kept(loan, person):
    odd = person | {"income": 250001.0, "accounts": 2.4}
    assert unreachable(loan, odd, odd | {"debt ratio": 0.3}) == []
    assert room(loan.feature("income"), 250001.0).fixed


def test_the_number_of_changes_is_limited(loan_with, person):
    features = loan_with("max_features_changed = 1")
    assert unreachable(features, person, person | {"accounts": 4}) == []
    assert unreachable(features, person, person | {"accounts": 4, "city": "New York"}) == [
        "2 features change, but at most 1 may"
    ]


@pytest.mark.parametrize("seed", range(150))
def test_room_and_unreachable_agree_with_decimal_arithmetic(seed):
    draw, tenth = random.Random(seed), Decimal("0.1")
    low, high = sorted(tenth * draw.randint(-30, 30) for _ in range(2))
    step, most, start, code = (tenth * draw.randint(*ends) for ends in [(1, 7), (0, 30), (-35, 35), (-30, 30)])
    change, whole = draw.choice(["up", "down", "any", "any", "none"]), seed % 3 == 0
    entry = {
        "name": "x",
        "range": [float(low), float(high)],
        "max_change": float(most),
        "codes": [float(code)],
        "change": change,
    }
    features = FeatureSet.from_mapping({"feature": [entry | ({"type": "integer"} if whole else {"step": float(step)})]})
    space = room(features.features[0], float(start))
    for new in (tenth * count for count in range(-40, 41)):
        on_grid = new % 1 == 0 if whole else (new - low) % step == 0
        direction = change in ("any", "up" if new > start else "down")
        possible = (
            on_grid and direction and low <= new <= high and abs(new - start) <= most and code not in (new, start)
        )
        assert (not unreachable(features, {"x": float(start)}, {"x": float(new)})) == (possible or new == start)
        if new != start:
            assert (on_grid and space.low <= float(new) <= space.high and float(new) not in space.codes) == possible


def test_limits_only_narrow(loan, person):
    limits = {
        "income": {"change": "any", "max_change": 9000, "range": [0, 53020]},
        "accounts": {"change": "down", "max_change": 2},
        "city": {"values": ["new york"]},
        "school-years": {"change": "down"},
    }
    limited = FeatureSet.from_mapping(with_limits(loan, limits).to_mapping())
    income, _, accounts, city, school = (room(feature, person[feature.name]) for feature in limited.features)
    assert (income.low, income.high, accounts.low, accounts.high) == (52000, 53000, 1, 3)
    assert (city.choices, school.fixed) == (("Köln", "New York"), True)
    assert limited.feature("income").max_change == 5000
    assert [(one.noise_scale, one.unit_cost, one.range) for one in limited.features] == [
        (one.noise_scale, one.unit_cost, one.range) for one in loan.features
    ]
    assert room(with_limits(limited, {"income": {"range": [54000, 55000]}}).feature("income"), 52000.0).fixed


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({"incom": {"change": "none"}}, "Did you mean 'income'"),
        ({"income": {"noise": 0}}, "unknown key 'noise'"),
        ({"income": {"max_change": -1}}, "0 or more"),
        ({"income": "none"}, "expected a table"),
        ({"city": {"change": "up"}}, "no order"),
        (["income"], "expected"),
    ],
)
def test_bad_limits(loan, limits, message):
    with pytest.raises(InputError, match=message):
        with_limits(loan, limits)


def test_dust_is_removed_and_nothing_else(loan, person):
    dusty = person | {"income": 51999.99999, "debt ratio": 0.30001, "accounts": 2.4}
    assert without_dust(loan, person, dusty) == person | {"debt ratio": 0.3, "accounts": 2.4}
