from collections import Counter

import numpy as np
import pytest

from surefoot import verify
from surefoot.features.feature import Feature
from surefoot.records.figures import median_gap, share_gap
from surefoot.records.groups import grouping


def test_the_gap_between_shares_is_that_of_newcombes_worked_example():
    assert share_gap((56, 0, 70), (48, 0, 80)) == pytest.approx({"gap": 0.2, "low": 0.0524, "high": 0.3339}, abs=1e-4)


@pytest.mark.parametrize("size", [8, 30, 200])
def test_the_interval_for_a_gap_in_medians_holds_it_about_95_times_in_100(size):
    random = np.random.default_rng(size)
    gaps = [median_gap(2 * random.lognormal(size=size), random.lognormal(size=2 * size)) for _ in range(600)]
    assert 0.93 <= np.mean([gap["low"] <= 1 <= gap["high"] for gap in gaps]) < 0.998


@pytest.mark.parametrize("seed", range(20))
def test_every_number_lies_in_the_band_that_it_is_given(seed):
    random = np.random.default_rng(seed)
    numbers = np.round(random.lognormal(size=300) * 10.0 ** random.integers(-1, 6), 2) * (
        random.random(300) > seed / 22
    )
    values = Counter([*map(repr, numbers.tolist()), "-9", "(not given)"])
    groups = grouping("X", values, {"x": Feature("x", codes=(-9,))})
    assert (groups.pop("-9"), groups.pop("(not given)")) == ("-9", "(not given)") and 2 <= len(
        set(groups.values())
    ) <= 5
    for value, band in groups.items():
        low = -np.inf if band.startswith("under") else float(band.split()[0])
        assert low <= float(value) < (np.inf if band.endswith("more") else float(band.split()[-1]))


def test_categories_and_few_numbers_are_not_banded():
    many = Counter(map(str, range(20)))
    assert list(grouping("x", many, {"x": Feature("x", type="category", values=tuple(range(20)))}).values()) == list(
        many
    )
    assert grouping("sex", Counter("1010"), {}) == {"0": "0", "1": "1"}


def test_an_audit_has_bands_and_cost_by_group(office):
    people = [{"id": n, "income": 40, "debt": 50, "age": 20 + n} for n in range(20)]
    plans = [person | {"income": 60 + person["id"]} for person in people]
    groups = office.loaded.audit(plans, people, delta=0.02, out=office.out, by="age").summary["groups"]
    assert len(groups) == 5 and all(group["small"] for group in groups) and verify(office.model, office.out)
    youngest = range(int(groups[0]["group"].removeprefix("under ")) - 20)
    assert groups[0]["cost"]["median"] == pytest.approx(np.median([(20 + n) / 100 for n in youngest]))
