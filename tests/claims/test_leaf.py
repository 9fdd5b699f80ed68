import copy
from itertools import product

import numpy as np
import pytest

from surefoot import verify
from surefoot.claims.cell import Cell
from surefoot.claims.contrast import SAME, ModelContrast, RuleContrast
from surefoot.errors import InputError
from tests.classifiers import linear, make_model, random_case
from tests.policies import MIXED_POINTS, MIXED_RULES, covers, mixed_model, mixed_rule


def test_a_cell_and_its_region_hold_the_same_points(tmp_path):
    space = mixed_model(tmp_path / "m.onnx", 0)[0].classifier.space
    values = {"colour": ("red", "blue"), "grade": ("high",)}
    for box, codes in product([{"count": (2, 4)}, {}], [(-3,), (-3, 9), (-3, -2)]):
        cell = Cell(box, values | {"count": codes})
        region = cell.region(space)
        for point in [*MIXED_POINTS, {"count": 7, "colour": "red", "grade": "high"}]:
            inside = covers(cell.to_dict(), point)
            assert region.contains(space.encode(point)) == cell.contains(point, space.features.features) == inside
        assert not region.contains(space.encode({"count": 2.5, "colour": "red", "grade": "high"}))


def test_the_pieces_of_a_rule_contrast_part_the_cell_by_its_classes(tmp_path):
    classifier = mixed_model(tmp_path / "m.onnx", 0)[0].classifier
    contrast = RuleContrast.from_mapping(classifier, MIXED_RULES, "rules")
    queries = contrast.agreement(Cell.domain(classifier.features.features))
    for point in MIXED_POINTS:
        vector, expected = classifier.space.encode(point), classifier.classes.index(mixed_rule(point))
        assert contrast.decide(vector[None]) == [expected]
        assert [query.unsafe for query in queries if query.region.contains(vector)] == [classifier.unsafe(expected)]


@pytest.mark.parametrize(
    ("when", "spans"),
    [("x0 < 0", [(0, 1)]), ("x0 <= 0", [(0, 0), (0, 1)]), ("x0 > 0.5", [(0.5, 1), (0, 0.5)]), ("x0 >= 0", [(0, 1)])],
)
def test_real_pieces_are_closed_and_none_is_empty(tmp_path, when, spans):
    classifier = make_model(tmp_path / "m.onnx", linear([1], 0)).classifier
    contrast = RuleContrast.from_mapping(classifier, {"rule": [{"when": when, "then": "no"}, {"then": "yes"}]}, "rules")
    queries = contrast.agreement(Cell({"x0": (0.0, 1.0)}, {}))
    assert [(query.region.lower[0], query.region.upper[0]) for query in queries] == spans


@pytest.mark.parametrize(("outputs", "head"), [(1, None), (2, None), (2, "Softmax"), (3, None), (3, "Sigmoid")])
def test_two_models_are_unsafe_wherever_they_differ_or_tie(tmp_path, outputs, head):
    ours, theirs = (
        make_model(tmp_path / f"{seed}.onnx", random_case(seed, (2, 3, outputs))[0], head=head).classifier
        for seed in (0, 1)
    )
    (query,) = ModelContrast(ours, theirs).agreement(Cell.domain(ours.features.features))

    def decided(logits):
        scores = 1 / (1 + np.exp(-logits)) if head == "Sigmoid" else logits
        return ours.decide_scores(scores.astype(np.float32).astype(float))

    for logits in map(
        np.array, product([0.0, 30.0, 40.0] if head == "Sigmoid" else [-1.0, 0.0, 30.0], repeat=2 * outputs)
    ):
        first, second = map(decided, np.split(logits, 2))
        unsafe = any(np.all(part.rows @ logits <= part.limits) for part in query.unsafe)
        assert unsafe == (first is None or first != second)


@pytest.mark.parametrize(
    ("rules", "words"),
    [
        ([], "no rules"),
        ([{"when": "count < 2", "then": "no"}], "last rule"),
        ([{"then": "no"}, {"then": "yes"}], "rule 1: every rule but the last"),
        ([{"when": "cont < 2", "then": "no"}, {"then": "yes"}], "Did you mean 'count'"),
        ([{"when": "2 * count < 3", "then": "no"}, {"then": "yes"}], "one feature against one value"),
        ([{"when": "change(count) < 3", "then": "no"}, {"then": "yes"}], "one feature against one value"),
        ([{"when": " and ".join(["count != 1"] * 40), "then": "no"}, {"then": "yes"}], "limit"),
        ([{"then": "perhaps"}], "'perhaps' is not a class"),
        ([{"else": "no"}], "unknown key"),
    ],
)
def test_bad_rules_are_named(tmp_path, rules, words):
    classifier = mixed_model(tmp_path / "m.onnx", 0)[0].classifier
    with pytest.raises(InputError, match=words) as error:
        RuleContrast.from_mapping(classifier, {"rule": rules}, "rules.toml")
    assert error.value.field == "contrast"


@pytest.mark.parametrize("by_model", [False, True])
def test_no_edited_certificate_that_is_false_verifies(tmp_path, by_model):
    path, other = tmp_path / "m.onnx", tmp_path / "other.onnx"
    model, classes = mixed_model(path, 2)
    other_classes = mixed_model(other, 3)[1]
    result = model.explain_policy(other if by_model else MIXED_RULES)
    known = other_classes if by_model else list(map(mixed_rule, MIXED_POINTS))
    edits = [
        lambda claim: claim["box"].update(count=[0, 6]),
        lambda claim: claim["values"].update(count=[-3, -2, 9]),
        lambda claim: claim["values"].update(colour=["red", "green", "blue"], grade=["low", "middle", "high"]),
        lambda claim: claim.update(label="no" if claim["label"] == "yes" else "yes"),
    ]
    false = 0
    for leaf in result.contrastive.leaves:
        assert verify(path, leaf.certificate, also=[other])
        for edit in edits:
            certificate = copy.deepcopy(leaf.certificate)
            edit(claim := certificate["claim"])
            said = known if claim["label"] == SAME else [claim["label"]] * len(classes)
            if any(covers(claim, point) and a != b for point, a, b in zip(MIXED_POINTS, classes, said, strict=True)):
                false += 1
                assert verify(path, certificate, also=[other]).status == "rejected"
    assert false > len(result.contrastive.leaves)


def test_a_certificate_binds_its_contrast(tmp_path):
    path, other, third = (tmp_path / f"{name}.onnx" for name in "abc")
    model = make_model(path, linear([1], 2))
    make_model(other, linear([-1], 2))
    make_model(third, linear([-1], 3))

    (leaf,) = model.explain_policy(other).contrastive.leaves
    assert (
        "the same class from the model as from the contrast"
        in verify(path, leaf.certificate, also=[other]).statement[0]
    )
    assert "--also" in verify(path, leaf.certificate, also=[third]).reason

    (leaf,) = model.explain_policy({"rule": [{"then": "yes"}]}).contrastive.leaves
    assert "The contrast: 'yes'." in verify(path, leaf.certificate).statement
    leaf.certificate["claim"]["contrast"] = [{"then": "no"}]
    assert verify(path, leaf.certificate).status == "rejected"


@pytest.mark.parametrize(
    "edit",
    [
        {"box": {}},
        {"box": {"x0": [1, -1]}},
        {"box": {"x0": [0, 10**400]}},
        {"box": {"x0": [0, 1], "x9": [0, 1]}},
        {"values": {"x0": ["red"]}},
        {"label": SAME},
        {"contrast": []},
        {"verdict": "refuted"},
    ],
)
def test_a_claim_that_makes_no_sense_is_refused(tmp_path, edit):
    (leaf,) = make_model(tmp_path / "m.onnx", linear([1], 2)).explain_policy().complete.leaves
    leaf.certificate["claim"] |= edit
    assert verify(tmp_path / "m.onnx", leaf.certificate).status in ("rejected", "unreadable")
