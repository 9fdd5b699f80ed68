import csv
from importlib import import_module

import numpy as np
import pytest

from surefoot import Model, verify
from surefoot.graph.query import Proved
from tests.classifiers import linear, make_model, random_case, scores_of, true_radius


@pytest.mark.parametrize("seed", range(8))
def test_verdicts_match_brute_force_on_both_sides_of_the_radius(tmp_path, seed):
    pairs, point = random_case(100 + seed, (3, 4, 3, 2))
    model = make_model(path := tmp_path / "m.onnx", pairs, head="Softmax" if seed % 2 else None)
    target = int(scores_of(path, point).argmax())
    radius = true_radius(pairs, point, target)
    below, above = (model.check(point, radius * factor, certificate=True) for factor in (0.98, 1.02))
    assert (below.verdict, below.evidence, above.verdict) == ("robust", "proof", "not_robust")
    assert scores_of(path, list(above.counterexample.values())).argmax() != target
    assert verify(path, below.certificate) and verify(path, above.certificate)


def test_feasibility_stands_apart_from_the_verdict(tmp_path):
    features = [{"name": "accounts", "type": "integer", "range": [0, 10]}]
    result = make_model(tmp_path / "m.onnx", linear([1], -2.25), features).check([2.4], 0.01, target="yes")
    assert (result.verdict, result.feasible) == ("robust", False)
    assert "whole number" in result.problems[0]


def test_no_certificate_is_made_unless_asked_for(tmp_path):
    assert make_model(tmp_path / "m.onnx", linear([1], 0)).check([0.5], 0.1).certificate is None


@pytest.mark.parametrize("job", ["check", "radius", "semifactual"])
def test_a_proof_that_the_checker_rejects_makes_the_answer_unknown(tmp_path, monkeypatch, job):
    false = Proved("proof", {"neurons": [], "steps": [["close"]]})
    monkeypatch.setattr(import_module("surefoot.explain.counterexamples"), "solve", lambda *_: false)
    model = make_model(tmp_path / "m.onnx", linear([1], 0))
    result = {
        "check": lambda: model.check([0.5], 0.5, certificate=True),
        "radius": lambda: model.radius([0.5], certificate=True),
        "semifactual": lambda: model.generate([0.5], 0.5, kind="semifactual", certificate=True),
    }[job]()
    assert "checker rejected" in result.reason and result.evidence is None and result.certificate is None
    assert result.to_dict().get("verdict", "unknown") == result.to_dict().get("status", "unknown") == "unknown"


def test_a_certificate_too_large_to_be_read_back_is_not_handed_out(tmp_path, monkeypatch):
    monkeypatch.setattr("surefoot.proof.document.MAX_BYTES", 100)
    result = make_model(tmp_path / "m.onnx", linear([1], 0)).check([0.5], 0.1, certificate=True)
    assert (result.verdict, result.certificate) == ("unknown", None) and "too large" in result.reason


@pytest.mark.parametrize(("value", "delta"), [(1e38, 0), (1e300, 0), (1, 1e200)])
def test_an_overflow_is_never_robust(tmp_path, value, delta):
    model = make_model(tmp_path / "m.onnx", [([[16], [16]], [0, 0]), ([[1, -1]], [1])], [{"name": "x"}])
    result = model.check([value], delta, target="yes")
    assert result.verdict != "robust"
    if result.verdict == "not_robust":
        assert np.all(scores_of(tmp_path / "m.onnx", [result.counterexample["x"]]) <= 0)


@pytest.mark.parametrize("name", ["small", "medium"])
def test_known_verdicts_are_matched_with_certificates_that_verify(shared, name):
    folder = shared / "cases/heloc"
    model = Model.load(folder / f"{name}.onnx", folder / "features.toml")
    for row in csv.DictReader((folder / f"check_{name}.csv").read_text().splitlines()):
        result = model.check(row, float(row["delta"]), certificate=True)
        assert result.verdict == row["expected"]
        assert verify(model.classifier.file, result.certificate, model.features)
