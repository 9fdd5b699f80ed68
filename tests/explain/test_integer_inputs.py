"""Files with integer inputs: a new value is one that onnxruntime can be given as it stands."""

import numpy as np
import pytest

from surefoot import verify
from tests.explain.test_counterexamples import counting_model


@pytest.mark.parametrize("engine", ["auto", "milp"])
@pytest.mark.parametrize(
    ("feature", "start", "expected"),
    [
        ({}, 5, 2),
        ({"range": [-0.5, 10]}, 5, 2),
        ({"range": [0, 10], "step": 0.25}, 5, 2),
        ({"range": [0, 1], "scale": 0.1}, 0.5, 0.2),
        ({"range": [0, 200], "offset": 100, "scale": 0.1}, 100.5, 100.2),
        ({"range": [0, 100], "type": "integer", "scale": 10}, 50, 20),
    ],
)
def test_a_plan_is_whole_in_the_file(tmp_path, engine, feature, start, expected):
    model = counting_model(tmp_path, 2.9, **feature)
    result = model.generate([start], 0.0, optimal=True, certificate=True, engine=engine, timeout=10)
    assert (result.point, result.optimal) == ({"n": expected}, True)
    assert model.decide(result.point) == "low"
    assert engine == "milp" or verify(tmp_path / "model.onnx", result.certificate)


def test_no_plan_lies_between_whole_numbers(tmp_path):
    assert counting_model(tmp_path, 2.9, range=[2.5, 10]).generate([5], 0.0).status == "none_exists"


def test_no_plan_wraps_around(tmp_path):
    model = counting_model(tmp_path, -3e9, np.int32, type="integer", range=[-4e9, 0])
    assert model.generate([0], 0.0, timeout=0.3).status != "found"


def test_a_semifactual_ends_on_a_whole_number(tmp_path):
    model = counting_model(tmp_path, 2.9, range=[0, 10])
    result = model.generate([0], 0.0, kind="semifactual", vary="n", certificate=True)
    assert (result.ranges, model.decide(result.point)) == ({"n": [0, 2]}, "low")
    assert verify(tmp_path / "model.onnx", result.certificate)
