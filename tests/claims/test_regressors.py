"""A rent of 10·size − 20·distance + 400, which noise δ moves by up to 2000·δ."""

import json
from dataclasses import replace

import numpy as np
import pytest

from surefoot import InputError, Model, verify
from surefoot.claims.classifier import Classifier
from surefoot.claims.decision import Inside
from tests.networks import save_onnx
from tests.service.cli.running import invoke, json_rows

FEATURES = 'feature = [{name = "size", range = [20, 120], step = 1}, {name = "distance", range = [0, 50], step = 1}]\n'
RENT = [([[1, 0], [0, 1]], [0, 0]), ([[10, -20]], [400])]


@pytest.fixture
def files(tmp_path):
    (tmp_path / "f.toml").write_text(FEATURES)
    return save_onnx(tmp_path / "m.onnx", RENT), tmp_path / "f.toml"


@pytest.mark.parametrize("head", ["none", "sigmoid"])
@pytest.mark.parametrize("ends", [(0.2, 0.7), (-np.inf, 0.4), (0.9, np.inf), (-1, 0.5), (0.5, 2), (2, 3)])
def test_unsafe_logits_are_those_of_the_other_class(head, ends):
    rule = Inside(head, *ends)
    for logit in np.random.default_rng(0).normal(size=(200, 1)) * 2:
        decided = rule.decide(logit if head == "none" else 1 / (1 + np.exp(-logit)))
        unsafe = [any((part.rows @ logit <= part.limits).all() for part in rule.unsafe(target)) for target in (0, 1)]
        assert unsafe == [decided != 0, decided != 1]


def test_checks_plans_and_their_certificates(files):
    model = Model.load(*files, target_range=[1200, 1300])
    assert [model.decide([size, 0]) for size in (79, 80, 90, 91)] == ["outside", "inside", "inside", "outside"]
    checks = [model.check([size, 10], 0.02, certificate=True) for size in (103, 105, 107)]
    assert [one.verdict for one in checks] == ["not_robust", "robust", "not_robust"]
    assert model.check([50, 10], 0.02, target="outside").verdict == "robust"
    plans = [model.generate([size, 10], 0.02, optimal=True, certificate=True) for size in (90, 120)]
    assert [plan.cost for plan in plans] == pytest.approx([0.15, 0.15], abs=0.011)
    assert model.generate([90, 10], 0.06, optimal=True).status == "none_exists"
    for result in checks + plans:
        assert verify(files[0], result.certificate, features=files[1])
    checks[1].certificate["claim"]["features"]["model"]["target_range"] = [1200, 1280]
    assert not verify(files[0], checks[1].certificate)
    with pytest.raises(InputError, match="both sides"):
        model.generate([105, 10], 0.02, target="outside")


def test_an_open_end_at_the_command_line(files, tmp_path):
    (tmp_path / "p.csv").write_text("size,distance\n110,10\n101,10\n")
    options = "--features", files[1], "--delta", 0.02, "--certificates", tmp_path / "c", "--json"
    run = invoke("check", files[0], tmp_path / "p.csv", *options, "--target-range", 1200, "inf")
    assert [row["verdict"] for row in json_rows(run.stdout)] == ["robust", "not_robust"]
    assert "an output from 1200 to inf" in " ".join(invoke("verify", files[0], tmp_path / "c/1.json").stdout.split())


def test_a_known_regressor_needs_a_range_and_a_classifier_takes_none(files, tmp_path):
    marked = Model(Classifier(replace(Model.load(files[0]).classifier.file, regressor=True)))
    with pytest.raises(InputError, match="--target-range"):
        marked.check([80, 10], 0.02)
    with pytest.raises(InputError, match="one output"):
        Model.load(save_onnx(tmp_path / "two.onnx", [([[1], [2]], [0, 0])]), target_range=[0, 1])


@pytest.mark.parametrize(("own", "verdicts"), [(None, ["robust", "not_robust"]), ([1200, 2000], ["robust"] * 2)])
def test_dice_gives_the_range_unless_the_user_does(files, tmp_path, own, verdicts):
    found = {"test_data": [[[60, 10, 800]]], "cfs_list": [[[105, 10, 1250], [109, 10, 1290]]]}
    (tmp_path / "d.json").write_text(json.dumps(found | {"model_type": "regressor", "desired_range": [1200, 1300]}))
    audit = Model.load(*files, target_range=own).audit(tmp_path / "d.json", delta=0.02, out=tmp_path / "out")
    assert [row["verdict"] for row in audit.rows()] == verdicts
    assert bool(audit.notes) == bool(own)
    assert verify(files[0], tmp_path / "out", features=files[1])


def test_a_bad_range_from_dice_is_blamed_on_its_file(files, tmp_path):
    found = {"test_data": [[[60, 10, 800]]], "cfs_list": [[[105, 10, 1250]]], "desired_range": ["1200", "1300"]}
    (tmp_path / "d.json").write_text(json.dumps(found))
    with pytest.raises(InputError, match=r"^d\.json: its desired_range cannot be used: target_range must be a number"):
        Model.load(*files).audit(tmp_path / "d.json", delta=0.02, out=tmp_path / "out")
