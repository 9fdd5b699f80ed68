"""Real networks, with the answers of another solver."""

import csv

import numpy as np
import pytest

from surefoot import Model, verify
from surefoot.features.actions import unreachable

DELTA = 0.02


def load(shared, size, features="features.toml"):
    folder = shared / "cases" / "heloc"
    model = Model.load(folder / f"{size}.onnx", folder / features)
    with (folder / f"recourse_{size}.csv").open() as stream:
        rows = list(csv.DictReader(stream))
    return model, [({name: int(row[name]) for name in model.features.names}, row) for row in rows]


@pytest.mark.parametrize(("size", "within"), [("small", 1.01), ("medium", 1.03)])
def test_every_known_plan_is_matched_with_a_certificate(shared, size, within):
    (model, cases), ratios = load(shared, size), []
    for person, row in cases:
        if row["expected_cost"]:
            result = model.generate(person, DELTA, certificate=True)
            assert verify(shared / f"cases/heloc/{size}.onnx", result.certificate).valid
            assert result.cost_lower_bound <= float(row["expected_cost"]) + 1e-6
            ratios.append(result.cost / float(row["expected_cost"]))
    assert np.mean(ratios) <= within


def test_known_optima_and_refusals_are_proved(shared):
    model, cases = load(shared, "small")
    for person, row in cases:
        if row["expected"] == "none_exists":
            assert model.generate(person, DELTA).status == "none_exists"
        elif row["expected"] == "optimal":
            result = model.generate(person, DELTA, optimal=True)
            assert result.optimal
            assert result.cost == pytest.approx(float(row["expected_cost"]), rel=5e-3)


def test_plans_obey_the_rules_and_survive_retraining(shared):
    model, cases = load(shared, "medium", "features_with_rules.toml")
    retrained = Model.load(shared / "cases/heloc/medium_retrained.onnx", model.features)
    for person, _ in (case for case in cases if case[1]["id"] in ("5718", "8506", "311")):
        result = model.generate(person, DELTA, also=retrained)
        assert unreachable(model.features, person, result.point) == []
        assert retrained.check(result.point, DELTA).verdict == "robust"
