"""A proof is about the file as it was read. Where onnxruntime runs it otherwise, nothing may be called proved."""

from dataclasses import replace

import numpy as np
import pytest

from surefoot import Model, verify
from surefoot.claims.classifier import Classifier
from surefoot.graph.query import Region
from tests.classifiers import linear, make_model


@pytest.fixture
def model(tmp_path):
    return make_model(tmp_path / "m.onnx", linear([1, 1], 0), favourable="yes")


def misread(model, where):
    """The same reading of a file whose runs give the other class at some inputs."""
    file = model.classifier.file
    return replace(file, run=lambda points: np.where(where(points)[:, None], -1.0, file.run(points)))


@pytest.mark.parametrize("where", [lambda x: x[:, 0] < 0.35, lambda x: x[:, 1] > 0.65, lambda x: x[:, 0] == 0.5])
def test_a_flip_that_only_onnxruntime_shows_refutes_the_claim_and_its_certificate(model, where):
    certificate = model.check([0.5, 0.5], 0.1, certificate=True).certificate
    file = misread(model, where)
    result = Model(Classifier(file, model.features)).check([0.5, 0.5], 0.1)
    assert result.verdict == "not_robust" and where(np.array([list(result.counterexample.values())]))[0]
    finding = verify(file, certificate)
    assert finding.status == "rejected" and "onnxruntime" in finding.reason


def test_no_plan_lies_where_onnxruntime_refuses(model):
    refusing = Model(Classifier(misread(model, lambda x: x.sum(axis=1) < 0.9), model.features))
    plan = refusing.generate([-0.5, -0.5], 0.01, timeout=2)
    assert plan.status == "unknown" or sum(plan.point.values()) >= 0.9


def test_samples_meet_the_discrete_conditions():
    whole = np.array([True, True, True, True, False])
    region = Region(np.array([0, 0, 0, 0.5, -9]), np.array([1, 0, 1, 3.5, 5]), whole, ((0, 1, 2),), ((4, -9, 0),))
    samples = region.samples()
    assert len({tuple(point) for point in samples}) >= 3 and all(map(region.contains, samples))
