"""What other tools write in the ordinary way, for the model in lender.py."""

import json

import numpy as np
import pytest

from surefoot import Model
from surefoot.features.file import parse_features
from tests.networks import save_onnx
from tests.service.lender import FEATURES, save_lender

PEOPLE = [{"id": name, "income": 40, "debt": 50, "age": age} for name, age in (("a", 30), ("b", 40), ("c", 50))]


@pytest.fixture
def audit(tmp_path):
    lender = Model.load(save_lender(tmp_path / "m.onnx"), parse_features(FEATURES))

    def run(values, originals=None, model=lender):
        (tmp_path / "e.jsonl").write_text("".join(json.dumps(value) + "\n" for value in values))
        return list(model.audit(tmp_path / "e.jsonl", originals, delta=0.02, out=tmp_path / "out").rows())

    return run


@pytest.mark.parametrize("name", ["Counterfactual", "CounterfactualProto"])
def test_alibis_counterfactuals_are_matched_in_order(audit, name):
    found = [{"X": [[70, 50, 30]], "class": 1}, None, {"X": [[62, 50, 50]], "class": 1}]
    rows = audit([{"meta": {"name": name}, "data": {"cf": cf, "orig_class": 0}} for cf in found], PEOPLE)
    assert [(row["id"], row["causes"]) for row in rows] == [("a", []), ("b", ["not_found"]), ("c", ["fragile"])]


def test_alibis_batch(audit):
    start = {"X": [[40, 50, 50], [40, 50, 30]], "class": [[0], [0]]}
    found = {"X": [[70, 50, 50], [70, 50, 31]], "class": [[1], [1]]}
    rows = audit([{"meta": {"name": "CounterfactualRLTabular"}, "data": {"orig": start, "cf": found}}], PEOPLE)
    assert [(row["id"], row["causes"]) for row in rows] == [("c", []), ("a", ["unreachable"])]


@pytest.mark.parametrize(("ages", "outcome"), [("[18, 99]", "not_found"), ("[0, 99]", "not_robust")])
def test_zeros_mean_not_found_where_nobody_is_like_that(audit, tmp_path, ages, outcome):
    model = Model.load(tmp_path / "m.onnx", parse_features(FEATURES.replace("[18, 99]", ages)))
    rows = audit([[70, 50, 30], [0, 0, 0], [70, 50, 50]], PEOPLE, model)
    assert [row["outcome"] for row in rows] == ["robust", outcome, "robust"]


@pytest.mark.parametrize("with_people", [False, True])
@pytest.mark.parametrize("cast", ["original", "point"])
def test_float32_changes_nothing(audit, tmp_path, cast, with_people):
    text = 'feature = [{name = "pay", range = [0, 1e5]}, {name = "debt", range = [0, 1e6], change = "none", noise = 0}]'
    model = Model.load(save_onnx(tmp_path / "big.onnx", [([[1, 0]], [-5e4])]), parse_features(text))
    debts = {"original": 731234.57, "point": 731234.57} | {cast: float(np.float32(731234.57))}
    found = [[6e4, debts["point"], 1], [6e4, 731234.75, 1]]
    people = [{"id": "z", "pay": 1.0, "debt": 5.0}, {"id": "p", "pay": 4e4, "debt": 731234.57}] if with_people else None
    rows = audit([{"test_data": [[[4e4, debts["original"], 0]]], "cfs_list": [found]}], people, model)
    assert [list(row["changes"]) for row in rows] == [["pay"], ["pay", "debt"]]
    assert [(row["id"], row["reachable"]) for row in rows] == [("p" if people else 1, ok) for ok in (True, False)]
