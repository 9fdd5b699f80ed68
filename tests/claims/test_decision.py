"""Heads, thresholds and ties, against onnxruntime's own Sigmoid and Softmax."""

import numpy as np
import pytest
from scipy import special

from surefoot import InputError
from surefoot.claims.decision import HEAD_ERROR
from tests.classifiers import linear, make_model, scores_of
from tests.networks import save_onnx

TRUE_HEADS = {
    "Sigmoid": special.expit,
    "Softmax": lambda logits: special.softmax(logits, axis=1),
    "LogSoftmax": lambda logits: special.softmax(logits, axis=1),
}


def identity(size):
    return [(np.eye(size), np.zeros(size))]


def hard_logits(size, around=0.0):
    """Logits at every scale, whose differences are at every scale too: near ties, near `around`, and saturated."""
    rng = np.random.default_rng(size)
    count = 20_000
    base = rng.choice([0, 0.1, 1, 5, 15, 40], (count, 1)) * rng.normal(size=(count, 1))
    apart = 10 ** rng.uniform(-8, 1.5, (count, size)) * rng.normal(size=(count, size))
    return np.float32(base + apart + rng.choice([0, around, -around], (count, size))).astype(float)


def inside(polyhedra, logits):
    return np.any([(logits @ part.rows.T <= part.limits).all(axis=1) for part in polyhedra], axis=0)


@pytest.mark.parametrize("head", TRUE_HEADS)
@pytest.mark.parametrize("size", [2, 10, 100])
def test_onnxruntime_keeps_within_half_the_assumed_head_error(tmp_path, head, size):
    logits = hard_logits(size)
    scores = scores_of(save_onnx(tmp_path / "m.onnx", identity(size), head), logits).astype(float)
    chances = np.exp(scores) if head == "LogSoftmax" else scores
    if head != "Sigmoid" and size > 2:
        chances /= chances.sum(axis=1, keepdims=True)  # A factor that all classes share is allowed for.
    assert np.abs(chances - TRUE_HEADS[head](logits)).max() < HEAD_ERROR / 2


CASES = [
    (head, size, threshold, favourable)
    for head in (None, "Sigmoid", "Softmax", "LogSoftmax")
    for size in (1, 2, 3)
    for threshold, favourable in [(None, "yes"), (0.8, "yes"), (0.8, "no"), (1 - 1e-7, "yes")]
    if (size > 1 or head in (None, "Sigmoid")) and (size < 3 or threshold is None)
]


@pytest.mark.parametrize(("head", "size", "threshold", "favourable"), CASES)
def test_the_polyhedra_agree_with_what_onnxruntime_decides(tmp_path, head, size, threshold, favourable):
    settings = {"favourable": favourable} | ({"threshold": threshold} if threshold else {})
    classifier = make_model(tmp_path / "m.onnx", identity(size), head=head, **settings).classifier
    logits = hard_logits(size, special.logit(threshold or 0.5))[:4000]
    scores = scores_of(tmp_path / "m.onnx", logits).astype(float)
    decided = np.array([classifier.decide_scores(row) for row in scores])
    for target in range(len(classifier.classes)):
        safe = ~inside(classifier.unsafe(target), logits)
        assert (decided[safe] == target).all()
        assert not inside(classifier.unsafe(target, exact=True), logits[safe]).any()
        assert safe.sum() > 100 or threshold == 1 - 1e-7
        if (head, size) != ("Sigmoid", 3):
            assert inside(classifier.decision.winning(target), logits[decided == target]).all()


@pytest.mark.parametrize(
    ("head", "weights", "cut"),
    [
        (None, [[1]], special.logit(0.8)),
        ("Sigmoid", [[1]], special.logit(0.8)),
        (None, [[-1], [1]], special.logit(0.8) / 2),
        ("Softmax", [[-1], [1]], special.logit(0.8) / 2),
        ("LogSoftmax", [[-1], [1]], special.logit(0.8) / 2),
        ("Sigmoid", [[-1], [1]], special.logit(0.8)),
    ],
)
@pytest.mark.parametrize(("favourable", "other", "side"), [("yes", "no", 1), ("no", "yes", -1)])
def test_a_threshold_applies_to_the_probability_of_the_files_own_head(
    tmp_path, head, weights, cut, favourable, other, side
):
    features = [{"name": "x", "range": [-5, 5], "noise": 1}]
    pairs = [(weights, np.zeros(len(weights)))]
    model = make_model(tmp_path / "m.onnx", pairs, features, head, favourable=favourable, threshold=0.8)
    assert model.decide([side * (cut + 1e-3)]) == favourable
    assert model.decide([side * (cut - 1e-3)]) == other
    for start, target in [(2, favourable), (0, other)]:
        bracket = model.radius([side * start], target=target)
        assert bracket.proved <= abs(start - cut) <= bracket.refuted + 1e-6 <= bracket.proved + 1.1e-4


def test_a_tie_is_nobodys_class_and_refutes_a_region_that_touches_it(tmp_path):
    model = make_model(tmp_path / "m.onnx", [([[1], [0]], [0, 0])])
    assert model.decide([0]) is None
    assert model.check([0], 0).verdict == "not_robust"
    assert model.check([0.5], 0.25).counterexample == {"x0": 0}
    assert model.check([0.5], 0.2499).verdict == "robust"


def test_two_saturated_sigmoids_tie_though_their_logits_differ(tmp_path):
    model = make_model(tmp_path / "m.onnx", [([[40], [40]], [0, 1])], head="Sigmoid")
    assert model.check([0], 0.05, target="yes").verdict == "robust"
    assert model.check([0], 0.5, target="yes").verdict == "not_robust"


def test_the_target_is_the_favourable_class_or_else_the_points_own(tmp_path):
    assert make_model(tmp_path / "m.onnx", linear([1], 0)).check([-0.5], 0.1).target == "no"
    model = make_model(tmp_path / "m.onnx", linear([1], 0), favourable="yes")
    assert model.check([-0.5], 0.1).target == "yes"
    with pytest.raises(InputError, match="Did you mean 'yes'"):
        model.check([0.5], 0.1, target="Yes")
