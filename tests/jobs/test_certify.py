"""No certificate leaves unchecked, whatever the job and however little time is left."""

from importlib import import_module

import pytest

from surefoot import Model, verify
from surefoot.proof.certificate import UNCHECKED
from surefoot_models.gtsrb import signs
from tests.classifiers import linear, make_model

JOBS = {
    "check": lambda model: [model.check([0.5, 0], 0.1, certificate=True)],
    "radius": lambda model: [model.radius([0.5, 0], certificate=True)],
    "plan": lambda model: [model.generate([-0.5, 0], 0.01, certificate=True)],
    "frontier": lambda model: model.frontier([-0.5, 0], [0, 0.01], certificate=True),
    "semifactual": lambda model: [model.generate([0.5, 0], 0.01, kind="semifactual", certificate=True)],
    "policy": lambda model: model.explain_policy(max_leaves=4).complete.leaves,
    "image": lambda _: [Model.load("gtsrb").image(signs()["stop"], (1, 1.001), certificate=True)],
}


@pytest.fixture
def model(tmp_path):
    return make_model(tmp_path / "m.onnx", linear([1, 0], 0), favourable="yes")


def slow_checker(monkeypatch, too_slow=lambda query: True):
    judge = import_module("surefoot.proof.judge")
    really = judge.check_proof
    monkeypatch.setattr(judge, "check_proof", lambda q, proof, until: really(q, proof, 0 if too_slow(q) else until))


@pytest.mark.parametrize("job", JOBS)
def test_an_answer_whose_check_runs_out_of_time_is_taken_back(model, monkeypatch, job):
    assert any(answer.evidence == "proof" and answer.certificate for answer in JOBS[job](model))
    slow_checker(monkeypatch)
    answers = JOBS[job](model)
    assert any(answer.reason == UNCHECKED for answer in answers)
    for answer in answers:
        assert answer.evidence is None and not (answer.certificate and answer.certificate["proofs"])


def test_a_radius_falls_back_on_a_lower_end_that_can_be_checked(model, monkeypatch, tmp_path):
    slow_checker(monkeypatch, lambda query: query.region.lower[0] < 0.1)
    result = model.radius([0.5, 0], certificate=True)
    assert result.proved <= 0.2 and result.reason == UNCHECKED
    assert result.certificate["claim"]["proved"] == result.proved and verify(tmp_path / "m.onnx", result.certificate)


def test_each_part_of_a_result_has_its_own_checked_certificate(tmp_path):
    model = make_model(tmp_path / "m.onnx", linear([1, 1], 0), favourable="yes")
    result = model.generate([-0.3, -0.2], 0.01, count=2, radius=True, certificate=True)
    for part in (result, result.radius, *result.alternatives, result.alternatives[0].radius):
        assert verify(tmp_path / "m.onnx", part.certificate)


def test_a_semi_factual_that_is_refuted_is_checked_too(model, monkeypatch):
    monkeypatch.setattr("surefoot.proof.document.MAX_BYTES", 10)
    result = model.generate([0.1, 0], 0.2, kind="semifactual", certificate=True)
    assert (result.status, result.certificate) == ("unknown", None)
