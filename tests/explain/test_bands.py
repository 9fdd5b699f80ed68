"""Bands around a plan: all that they allow gets the target, and they go no less far than they could."""

from itertools import product

import numpy as np
import pytest

from surefoot import verify
from tests.classifiers import linear, make_model, random_case, scores_of

WHOLE = [{"name": f"x{index}", "type": "integer", "range": [-10, 10], "scale": 10} for index in range(3)]


@pytest.mark.parametrize("seed", range(10))
def test_bands_hold_everywhere_and_the_safe_side_cannot_go_further(tmp_path, seed):
    path, grid = tmp_path / "model.onnx", np.array(list(product(range(-10, 11), repeat=3)))
    model = make_model(path, random_case(seed)[0], WHOLE, favourable="yes")
    person = grid[np.diff(scores_of(path, grid / 10))[:, 0].argmin()]
    plan = model.generate(person, 0, bands=True, certificate=True)
    assert plan.certificate["claim"]["bands"] == plan.bands and verify(path, plan.certificate)
    bands = {name: plan.bands.get(name, [value, value]) for name, value in plan.point.items()}

    def approved(box):
        points = np.array(list(product(*(np.linspace(*ends, 41) for ends in box.values()))))
        return (np.diff(scores_of(path, points / 10)) > 0).all()

    assert approved(bands) and plan.changes.keys() <= plan.bands.keys()
    for name, side in product(plan.changes, (0, 1)):
        wider = list(bands[name])
        wider[side] += 2 * side - 1
        if abs(wider[side]) <= 10:
            assert not approved(bands | {name: wider})
            plan.certificate["claim"]["bands"] = plan.bands | {name: wider}
            assert verify(path, plan.certificate).status == "rejected"


def test_no_bands_unless_asked_for(tmp_path):
    plan = make_model(tmp_path / "model.onnx", linear([1], 0), favourable="yes").generate([-1], 0.1, certificate=True)
    assert "bands" not in plan.to_dict() and "bands" not in plan.certificate["claim"]


def test_an_ordinal_has_a_band_of_levels(tmp_path):
    """Approves the levels 2 and 3 only."""
    layers = [(np.float32([[1], [-1]]), np.float32([-2.5, 2.5])), *linear([-1, -1], 1)]
    grade = {"name": "grade", "type": "ordinal", "values": list("abcde"), "encoding": "index"}
    model = make_model(tmp_path / "model.onnx", layers, [grade], favourable="yes")
    plan = model.generate(["a"], 0.1, bands=True, certificate=True)
    assert plan.bands == {"grade": ["c", "d"]} and verify(tmp_path / "model.onnx", plan.certificate)
    for false in (["c", "e"], ["d", "c"], ["c", "z"], ["c", 3]):
        plan.certificate["claim"]["bands"] = {"grade": false}
        assert verify(tmp_path / "model.onnx", plan.certificate).status == "rejected"


def test_bands_hold_in_further_models_too(tmp_path):
    model = make_model(tmp_path / "a.onnx", linear([1], 0), favourable="yes")
    capped = make_model(tmp_path / "b.onnx", linear([-1], 0.705), favourable="yes")
    plan = model.generate([-1], 0.05, also=capped, bands=True, certificate=True)
    assert plan.bands == {"x0": [0.01, 0.7]} and verify(
        tmp_path / "a.onnx", plan.certificate, also=[tmp_path / "b.onnx"]
    )


def test_a_feature_without_a_range_gets_a_finite_band(tmp_path):
    model = make_model(tmp_path / "model.onnx", linear([1], -5), [{"name": "x"}], favourable="yes")
    low, high = model.generate([0], 0.5, bands=True).bands["x"]
    assert 5 < low < 6 and 50 < high < 100
