import onnxruntime
import pandas as pd
import pytest

from surefoot import Model, verify
from surefoot.errors import InputError
from surefoot.inputs.tables import read_rows
from surefoot_models import locate

ONNX, _ = locate("heloc")


def test_the_first_applicant_is_refused_and_gets_a_proved_plan():
    model = Model.load("heloc")
    refused, approved, *_ = (row.point for row in read_rows(ONNX.with_name("applicants.csv"), model.features))
    assert (model.decide(refused), model.decide(approved)) == ("Bad", "Good")
    plan = model.generate(refused, delta=0.02, certificate=True)
    assert plan.status == "found"
    assert verify(ONNX, plan.certificate).valid


def test_accuracy_on_ficos_data(shared):
    data = pd.read_csv(shared / "data/heloc/heloc.csv").query("ExternalRiskEstimate != -9")
    good = data.pop("RiskPerformance") == "Good"
    (logits,) = onnxruntime.InferenceSession(ONNX).run(None, {"applicant": data.to_numpy("float32")})
    assert tuple(data) == Model.load("heloc").features.names
    assert (logits.argmax(axis=1) == good).mean() > 0.725


def test_locate_takes_paths_and_suggests_names():
    assert locate(str(ONNX)) == (ONNX, None)
    with pytest.raises(InputError, match="Did you mean 'heloc'"):
        locate("helco")


def test_the_bundled_trees_give_the_same_applicant_a_proved_plan():
    model = Model.load("heloc-trees")
    refused, approved, *_ = (row.point for row in read_rows(ONNX.with_name("applicants.csv"), model.features))
    assert (model.decide(refused), model.decide(approved)) == ("Bad", "Good")
    plan = model.generate(refused, delta=0.02, certificate=True)
    assert plan.status == "found"
    assert verify("heloc-trees", plan.certificate).valid
    assert not verify("heloc", plan.certificate).valid
