"""Corners in which a certificate of no plan or of least cost could say too much, or upset the checker."""

import math
import tracemalloc

import numpy as np
import pytest

from surefoot import Model, verify
from surefoot.claims.claim import FalseClaim
from surefoot.claims.classifier import Classifier
from surefoot.claims.moves import Moves, NoneWithin
from surefoot.claims.plan import NoPlanClaim
from surefoot.features.file import FeatureSet
from surefoot.graph.file import MISSING
from surefoot.plans.evidence.adviser import packed
from surefoot.proof.certificate import Draft
from surefoot.proof.moves import CLOSE, Replay
from tests.graph.onnx.graphs import Graph
from tests.plans.test_trees import save_trees
from tests.plans.worlds import build, linear, numbers

CLOSING = ["split", packed(np.array([CLOSE]), "<i4"), ""]


def no_plan(classifier, person, delta, steps, waits=1):
    claim = NoPlanClaim(target="yes", original=person, delta=delta, noise="all")
    return Draft([classifier], claim, bounds=[[{"marks": {}, "hand": 1, "steps": steps}] * waits]).document()


def under(file, features, rules=()):
    table = {"model": {"classes": ["no", "yes"]}, "feature": features, "rule": list(rules)}
    return Classifier(file, FeatureSet.from_mapping(table))


@pytest.fixture(scope="module")
def levers(tmp_path_factory):
    """Approved where 2a + b > 9.5."""
    return build(tmp_path_factory.mktemp("levers"), linear([2, 1], -9.5), numbers("ab", type="integer"))


@pytest.mark.parametrize("change", ["none", "down"])
def test_a_code_at_the_end_of_the_longest_wait_bars_no_shorter_wait(tmp_path, change):
    ageing = {"name": "a", "type": "integer", "range": [0, 9], "codes": [9], "with_time": 1, "change": change}
    model = build(tmp_path, linear([1, 0], -4.5), [ageing, {"name": "b", "range": [0, 1]}])
    result = model.generate([1, 0], 0.01, optimal=True, certificate=True)
    assert (result.point, result.wait, result.optimality_evidence) == ({"a": 5, "b": 0}, 4, "proof")

    cut = ["cut", 0, packed(np.zeros(1), "<u2"), packed(np.zeros(2), "u1"), ""]
    steps = [cut, ["narrow", packed(np.array([0, 1, 0]), "<f4")], CLOSING]
    for waits in (1, 9):
        assert not verify(model.classifier.file, no_plan(model.classifier, {"a": 1, "b": 0}, 0.01, steps, waits)).valid


def test_the_words_of_no_plan_name_all_that_narrows_the_moves(tmp_path):
    features = [
        {"name": "a", "range": [0, 10], "step": 5, "codes": [5]},
        {"name": "b", "range": [0, 9], "with_time": 2},
    ]
    model = build(tmp_path, linear([2, 1], -9.5), features)
    result = model.generate([0, 1], budget=3, limits={"a": {"end": [0, 6]}}, certificate=True)
    said = str(verify(model.classifier.file, result.certificate))
    assert "a from 0 to 10 on steps of 5 from 0 but not 5 (at 0.1 a unit)" in said
    assert "must obey: 0 <= a <= 6." in said
    assert "wait 24 months at most. Each costs 0.01, and adds 2 to b." in said


def test_the_words_of_a_bound_name_its_limits_and_its_models(levers, tmp_path):
    other = save_trees(tmp_path / "trees.onnx", [(1, 3.2, [0, -1], [0, 1])], [0, 0], 2)
    limits = {"a": {"max_change": 2}, "b": {"end": [7, 10]}}
    result = levers.generate([1, 1], 0.05, optimal=True, also=[other], limits=limits, certificate=True)
    said = str(verify(levers.classifier.file, result.certificate, also=[other]))
    assert all(words in said for words in ("a from 0 to 3", "obey: 7 <= b <= 10", "in all these models at once"))


def test_a_limit_of_null_is_no_limit(levers):
    classifier = under(levers.classifier.file, numbers("ab", with_time=1))
    document = no_plan(classifier, {"a": 1.0, "b": 1.0}, 0.0, [])
    document["claim"]["limits"] = {"a": {"max_change": None}}
    assert "one proof for each wait" in verify(levers.classifier.file, document).reason


def test_a_truth_value_may_stand_for_the_number_of_a_part(levers):
    steps = [["refute", False, False, packed(np.ones(2), "<f8")], CLOSING]
    finding = verify(levers.classifier.file, no_plan(levers.classifier, {"a": 1, "b": 1}, 0.0, steps))
    assert "does not break every plan" in finding.reason


def test_a_tie_that_rounding_makes_in_one_place_refutes_no_other(tmp_path):
    """Both scores hold 1e6 · b, which cancels over the reals. At b = 10 it rounds away the lead of 0.25."""
    graph = Graph(tmp_path, [1, 2])
    step = graph.Cast(graph.Greater(graph.Gather("x", [0], axis=1), [5.0]), to=1)
    file = graph.read(
        graph.Add(graph.Gemm(step, [[0.0, 0.25]], [0.0, 0.0]), graph.MatMul("x", [[0.0, 0.0], [1e6, 1e6]]))
    )
    classifier = under(file, [{"name": "a", "range": [0, 10], "change": "none"}, {"name": "b", "range": [0, 10]}])
    assert (classifier.decide({"a": 7, "b": 0}), classifier.decide({"a": 7, "b": 10})) == (1, None)
    steps = [["refute", 0, 0, packed(np.array([7.0, 10.0]), "<f8")], CLOSING]
    assert not verify(file, no_plan(classifier, {"a": 7.0, "b": 0.0}, 0.0, steps)).valid


def test_noise_that_reaches_the_code_of_a_missing_value_refutes_nothing(tmp_path):
    path = save_trees(tmp_path / "trees.onnx", [(0, 5.0, [0, 1], [0, -1])], [0, 0], 1)
    classifier = under(Model.load(path).classifier.file, [{"name": "a", "change": "none", "noise": 1e29}])
    person, delta = {"a": -9e29}, 3.676506002282348  # The noise ends just on the code.
    assert classifier.decide({"a": -9e29}) == 1 and classifier.misses(np.array([MISSING]), 1)
    steps = [["refute", 0, 0, packed(np.array([MISSING]), "<f8")], CLOSING]
    assert not verify(path, no_plan(classifier, person, delta, steps)).valid


def test_long_rules_take_little_memory_and_mind_the_clock(levers):
    def case(*rules):
        classifier = under(levers.classifier.file, numbers("ab"), rules)
        return [classifier], NoneWithin(classifier.features, {"a": 1.0, "b": 1.0}, "yes", 0.0, "all", math.inf), 0, {}

    with pytest.raises(FalseClaim, match="too many ways"):
        Moves(*case({"when": "a<b<" * 200 + "a", "require": "a<b<" * 200 + "a"}))
    with pytest.raises(TimeoutError):
        Moves(*case({"require": "a < b"}), deadline=0)


def test_many_categories_and_a_repeated_model_take_little_memory(levers):
    words = {"type": "ordinal", "values": list(range(3000)), "change": "none"}
    classifier = under(levers.classifier.file, [{"name": name, **words} for name in "ab"])
    replay = Replay([classifier] * 3, NoneWithin(classifier.features, {"a": 1, "b": 1}, "yes", 0, "all", 1), 0, {}, 1)
    assert len(set(replay.models)) == 1
    tracemalloc.start()
    replay.take(["cut", 0, packed(np.zeros(1), "<u2"), packed(np.zeros(2), "u1"), ""])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 1e7
