import numpy as np
import pandas as pd
import pytest

from surefoot.errors import InputError
from surefoot.features.feature import Feature
from surefoot.features.file import FeatureSet
from surefoot.features.points import named_after, read_point
from surefoot.inputs.feasibility import problems

UNNAMED = FeatureSet((Feature("x0"), Feature("x1")), unnamed=True)


def test_every_form_gives_the_same_point(loan, person):
    shouting = {f" {name.upper()} ": str(value).upper() for name, value in reversed(person.items())}
    forms = [person | {"label": 1}, shouting, list(person.values()), pd.Series(person), pd.DataFrame([person])]
    forms += [pd.Series(list(person.values())), np.array([list(person.values())], dtype=object)]
    for form in forms:
        assert repr(read_point(loan, form)) == repr(person)


def test_numbers_are_not_rounded(loan, person):
    assert read_point(loan, person | {"accounts": np.float32(2.5)})["accounts"] == 2.5


@pytest.mark.parametrize("value", [float("nan"), float("inf"), 10**400, None, "", "1_0", "many", True, [1], pd.NA])
def test_a_bad_number_is_named(loan, person, value):
    with pytest.raises(InputError, match=r"^accounts is") as caught:
        read_point(loan, person | {"accounts": value})
    assert caught.value.field == "accounts"


def test_misspellings_get_the_nearest_name(loan, person):
    with pytest.raises(InputError, match="Did you mean 'New York'"):
        read_point(loan, person | {"city": "New Yrok"})
    person["acounts"] = person.pop("accounts")
    with pytest.raises(InputError, match=r"'acounts' is not a feature. Did you mean 'accounts'"):
        read_point(loan, person)


@pytest.mark.parametrize("given", [[1, 2], "12345", None, {1, 2, 3, 4, 5}, pd.DataFrame({"a": [1, 2]})])
def test_other_things_are_not_points(loan, given):
    with pytest.raises(InputError, match="point"):
        read_point(loan, given)


def test_placeholders_give_way_to_the_callers_names():
    row = {"Unnamed: 0": 0, "id": 7, "height": 1.5, "verdict": "robust", "weight": 60, "delta": 0.1}
    named = named_after(UNNAMED, row)
    assert read_point(named, row) == {"height": 1.5, "weight": 60}
    assert named_after(UNNAMED, pd.Series(row)) is named
    assert named_after(UNNAMED, {"x1": 1, "x0": 2}) is UNNAMED
    with pytest.raises(InputError, match=r"takes 2 inputs .* 3 columns"):
        named_after(UNNAMED, row | {"label": 1})


@pytest.mark.parametrize(
    ("edit", "expected"),
    [
        ({"accounts": 2.4}, ["accounts is 2.4, not a whole number"]),
        ({"accounts": -1}, ["accounts is -1, outside its range of 0 to 5000"]),
        ({"income": 75.0}, ["income is 75, not on a step of 50 from 0"]),
        ({"accounts": 11}, ["the rule accounts <= 10 is broken"]),
        ({"accounts": 10.00005, "debt ratio": 5.00005}, []),
        ({"accounts": -9.00001}, []),
        ({"accounts": 99}, []),
    ],
)
def test_problems(loan_with, person, edit, expected):
    features = loan_with('[[rule]]\nrequire = "accounts <= 10"\n[[rule]]\nrequire = "change(income) >= 50"')
    assert problems(features, person | edit) == expected
