"""Files with integer inputs: a counterexample is one that onnxruntime can be given as it stands."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto

from surefoot import Model, verify
from surefoot.explain.counterexamples import NOT_RUNNABLE
from surefoot.features.file import FeatureSet
from tests.graph.onnx.graphs import Graph


def counting_model(folder, cut, dtype=np.int64, **feature):
    """The class is "low" while the file's one input, an integer, is below `cut`."""
    graph = Graph(folder, ["N", 1], dtype=dtype)
    graph.Gemm(graph.Cast("x", to=TensorProto.FLOAT), np.float32([[-1]]), np.float32([cut]))
    onnx.save(graph.model(), graph.path)
    features = {"model": {"classes": ["high", "low"], "favourable": "low"}, "feature": [{"name": "n", **feature}]}
    return Model.load(graph.path, FeatureSet.from_mapping(features))


@pytest.mark.parametrize("engine", ["auto", "milp"])
@pytest.mark.parametrize(
    ("delta", "verdict", "counterexample", "reason"),
    [
        (0.2, "robust", None, None),
        (0.4, "unknown", None, NOT_RUNNABLE),
        (0.6, "unknown", None, NOT_RUNNABLE),
        (1.2, "not_robust", {"n": 3}, None),
    ],
)
def test_a_counterexample_is_whole(tmp_path, engine, delta, verdict, counterexample, reason):
    result = counting_model(tmp_path, 2.3).check([2], delta, engine=engine)
    assert (result.verdict, result.counterexample, result.reason) == (verdict, counterexample, reason)


def test_a_radius_stays_open_between_the_real_and_the_whole_flip(tmp_path):
    result = counting_model(tmp_path, 2.3).radius([2], certificate=True)
    assert result.proved == pytest.approx(0.3, abs=1e-3)
    assert (result.refuted, result.counterexample, result.reason) == (1, {"n": 3}, NOT_RUNNABLE)
    assert verify(tmp_path / "model.onnx", result.certificate)


def test_rounding_out_of_the_region_refutes_nothing(tmp_path):
    model = counting_model(tmp_path, 2.9)
    assert model.check([2], 0.6).verdict == "robust"
    assert model.radius([2.6]).proved == pytest.approx(0.3, abs=1e-3)
    certificate = model.check([2], 1.5, certificate=True).certificate
    certificate["claim"]["delta"], certificate["counterexample"] = 0.6, {"n": 2.6}
    finding = verify(tmp_path / "model.onnx", certificate)
    assert finding.status == "rejected" and "integer inputs" in finding.reason


def test_a_value_that_wraps_around_refutes_nothing(tmp_path):
    result = counting_model(tmp_path, 0, np.int32).radius([3e9], target="high", timeout=5)
    assert result.proved > 2.9e9 and result.counterexample["n"] <= 0


def test_a_scaled_value_counts_where_it_is_whole_in_the_file(tmp_path):
    model = counting_model(tmp_path, 2.3, scale=0.1)
    assert model.check([0.3], 0).counterexample == {"n": 0.3}
    assert model.check([0.26], 0).reason == NOT_RUNNABLE
