"""The verifier on the committed certificates of format 1, which every later release must keep reading."""

import json
import shutil
import subprocess
import sys
import tracemalloc

import onnx
import pytest

from surefoot import Model, verify
from surefoot.features.file import FeatureSet
from surefoot.proof.document import MAX_BYTES
from tests.classifiers import linear
from tests.networks import save_onnx
from tests.proof.test_mutations import edited

KINDS = ["check", "refutation", "radius", "plan", "none_exists", "semifactual"]


def stored(format1, name):
    return json.loads((format1 / "certificates" / f"{name}.json").read_text())


@pytest.mark.parametrize("name", KINDS)
def test_format_1_still_verifies(format1, name):
    finding = verify(format1 / "model.onnx", format1 / "certificates" / f"{name}.json", format1 / "features.toml")
    assert (finding.status, finding.reason) == ("verified", None)


@pytest.mark.parametrize(
    ("name", "steps"),
    [("check", {"tighten", "split_relu", "split_unsafe"}), ("packed", {"packed"}), ("brief", {"brief"})],
)
def test_a_branching_proof_of_format_1_still_verifies_and_proves_no_more(format1, name, steps):
    model, certificate = format1 / "branching/model.onnx", json.loads((format1 / f"branching/{name}.json").read_text())
    assert {step[0] for step in certificate["proofs"][0]["steps"]} >= steps
    assert verify(model, certificate).status == "verified"
    assert verify(model, edited(certificate, ("claim", "delta"), 0.45)).status == "rejected"


@pytest.mark.parametrize("name", ["network", "trees"])
def test_a_bound_of_format_1_still_verifies_and_proves_no_more(format1, name):
    model, certificate = format1 / f"bounds/{name}.onnx", json.loads((format1 / f"bounds/{name}.json").read_text())
    assert len(certificate["bounds"][0][0]["steps"]) > 8
    assert verify(model, certificate).status == "verified"
    raised = edited(certificate, ("claim", "cost_lower_bound"), 1.01 * certificate["claim"]["cost"])
    assert verify(model, raised).status == "rejected"


@pytest.mark.parametrize("name", KINDS)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_certificate_survives_being_saved_again_by_other_tools(format1, name, encoding):
    def as_javascript(text):
        return int(float(text)) if float(text).is_integer() else float(text)

    certificate = json.loads(json.dumps(stored(format1, name)), parse_float=as_javascript)
    text = json.dumps(certificate, sort_keys=True, indent=2).encode(encoding)
    assert verify(format1 / "model.onnx", text, format1 / "features.toml").status == "verified"


def test_the_plain_words_state_the_claim_and_what_it_assumes(format1):
    certificate = stored(format1, "check")
    words = str(verify(format1 / "model.onnx", certificate))
    for part in ["δ = 0.05", "'approved'", "income = 70", "above 0.6", "no noise: age, degree", "not compared"]:
        assert part in words
    assert certificate["model"]["sha256"] in words


def test_a_claim_without_noise_says_so_and_fails_against_the_real_feature_file(format1):
    certificate = stored(format1, "check")
    certificate["claim"]["delta"] = 1000
    for feature in certificate["claim"]["features"]["feature"][:2]:
        feature["noise"] = 0
    assert "No feature gets any noise" in str(verify(format1 / "model.onnx", certificate))
    finding = verify(format1 / "model.onnx", certificate, format1 / "features.toml")
    assert finding.status == "rejected" and "'income' differs in its noise: 0" in finding.reason


@pytest.mark.parametrize(
    ("name", "path", "value", "reason"),
    [
        ("check", "claim.threshold", 0.9, "threshold"),
        ("check", "claim.features.model.threshold", 0.9, "threshold"),
        ("check", "claim.verdict", "not_robust", "counterexample"),
        ("check", "claim.point.extra", 1, "exactly"),
        ("check", "claim.point.income", "70", "cannot take"),
        ("check", "claim.noise", "changed", "original"),
        ("check", "proofs", [], "needs 1 proof"),
        ("check", "counterexample", {}, "counterexample"),
        ("check", "model.external", {"weights": "0" * 64}, "external data"),
        ("check", "also", [{"sha256": "0" * 64, "external": {}}], "other models"),
        ("refutation", "claim.delta", 0.01, "outside the region"),
        ("refutation", "claim.target", "refused", "does not break"),
        ("refutation", "counterexample.degree", "none", "outside the region"),
        ("radius", "claim.refuted", 0.01, "also refuted"),
        ("radius", "claim.refuted", None, "counterexample"),
        ("radius", "claim.proved", None, "needs 0 proof"),
        ("plan", "claim.cost", 0.01, "costs"),
        ("plan", "claim.original.age", 41, "cannot change"),
        ("plan", "claim.original.income", 1, "at most"),
        ("plan", "claim.limits", {"income": {"change": "none"}}, "cannot change"),
        ("plan", "claim.features.rule", [{"require": "change(income) <= 1"}], "rule"),
        ("plan", "claim.delta", 0.2, "do not show"),
        ("plan", "also", [], "one proof for each"),
        ("none_exists", "claim.limits", None, "do not show"),
        ("none_exists", "claim.original.income", 90, "do not show"),
        ("semifactual", "claim.ranges.income", [0, 70], "ranges"),
        ("semifactual", "claim.ranges", {}, "ranges"),
        ("semifactual", "claim.delta", 0.2, "do not show"),
    ],
)
def test_everything_that_a_certificate_states_is_bound_to_the_mathematics(format1, name, path, value, reason):
    finding = verify(format1 / "model.onnx", edited(stored(format1, name), path.split("."), value))
    assert finding.status == "rejected" and reason in finding.reason


def test_a_claim_that_states_nothing_is_rejected(format1):
    certificate = stored(format1, "radius") | {"proofs": [], "counterexample": None}
    certificate["claim"] |= {"proved": None, "refuted": None}
    assert verify(format1 / "model.onnx", certificate).reason == "the claim states nothing"


def test_a_plan_is_checked_for_each_model_given_and_names_the_rest(format1):
    certificate, first, second = stored(format1, "plan"), format1 / "model.onnx", format1 / "retrained.onnx"
    assert verify(first, certificate, also=[second]).unchecked == []
    assert verify(second, certificate).unchecked == [certificate["model"]["sha256"]]
    assert "NOT checked" in str(verify(first, certificate))
    certificate["proofs"][1]["steps"] = [["close"]]
    assert verify(first, certificate, also=[second]).status == "rejected"


def test_external_data_is_part_of_the_models_identity(tmp_path):
    path = save_onnx(tmp_path / "m.onnx", linear([1], 0))
    onnx.save(onnx.load(path), path, save_as_external_data=True, location="weights", size_threshold=0)
    certificate = Model.load(path).check([1], 0.5, certificate=True).certificate
    assert verify(path, certificate)
    (tmp_path / "weights").write_bytes(b"\x01" + (tmp_path / "weights").read_bytes()[1:])
    assert "external data differs" in verify(path, certificate).reason


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        (lambda text: text[: len(text) // 2], "cut short"),
        (lambda text: "", "not JSON"),
        (lambda text: "[]", "not a Surefoot certificate"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "later version"),
        (lambda text: text.replace('"version": 1', '"version": true'), "version"),
        (lambda text: text.replace('"delta": 0.05', '"delta": NaN'), "NaN"),
        (lambda text: text.replace('"delta": 0.05', '"delta": 1e999'), "finite"),
        (lambda text: text.replace('"delta": 0.05', '"delta": -0.05'), "claim.delta"),
        (lambda text: text.replace('"delta": 0.05', '"delta": ' + "9" * 10**5), "digits"),
        (lambda text: text.replace('"delta": 0.05', '"delta": 9, "delta": 0.05'), "repeats the key 'delta'"),
        (lambda text: text.replace('"delta": 0.05', '"delta": 0.05, "optimal": true'), "claim.optimal"),
        (lambda text: "[" * 10**5 + "]" * 10**5, "nested"),
        (lambda text: "[" + "[]," * 2 * 10**6 + "0]", "too large"),
        (lambda text: "[" + "0," * 5 * 10**6 + "0]", "too large"),
    ],
)
def test_an_unreadable_certificate_is_refused_with_its_reason(format1, change, reason):
    finding = verify(format1 / "model.onnx", change(json.dumps(stored(format1, "check"))).encode())
    assert finding.status == "unreadable" and reason in finding.reason


@pytest.mark.parametrize("place", ["claim.features.image", "claim.features.model.classes", "claim.limits", "proofs"])
@pytest.mark.parametrize("depth", [300, 800, 930, 5000])
def test_deep_nesting_inside_a_certificate_is_a_finding(format1, place, depth):
    text = json.dumps(edited(stored(format1, "plan"), place.split("."), "HERE"))
    text = text.replace('"HERE"', '{"income":' * depth + "0" + "}" * depth)
    finding = verify(format1 / "model.onnx", text.encode(), format1 / "features.toml")
    assert finding.status in ("rejected", "unreadable") and len(finding.reason) < 500


def test_a_huge_file_is_refused_without_being_read(format1, tmp_path):
    with (tmp_path / "huge.json").open("wb") as file:
        file.truncate(MAX_BYTES + 1)
    tracemalloc.start()
    finding = verify(format1 / "model.onnx", tmp_path / "huge.json")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "too large" in finding.reason and peak < MAX_BYTES / 4


def test_a_folder_is_checked_to_its_end(format1, tmp_path):
    folder = shutil.copytree(format1 / "certificates", tmp_path / "all")
    assert verify(format1 / "model.onnx", folder).status == "verified"
    (folder / "b.json").write_text(json.dumps(edited(stored(format1, "check"), ("claim", "delta"), 0.9)))
    assert verify(format1 / "model.onnx", folder).status == "rejected"
    (folder / "a.json").write_text("{")
    finding = verify(format1 / "model.onnx", folder)
    assert [part.status for part in finding.parts] == ["unreadable", "rejected"] + ["verified"] * len(KINDS)
    assert finding.status == "unreadable"


def test_an_empty_folder_or_a_missing_file_does_not_pass(format1, tmp_path):
    assert verify(format1 / "model.onnx", tmp_path).status == "unreadable"
    assert verify(format1 / "model.onnx", tmp_path / "missing.json").status == "unreadable"


def test_running_out_of_time_is_neither_true_nor_false(format1):
    assert verify(format1 / "model.onnx", stored(format1, "check"), timeout=0).status == "unknown"


def test_a_certificates_text_cannot_steer_the_terminal(format1):
    text = json.dumps(stored(format1, "check")).replace('"school"', '"x\\u001b[2J"').replace('"debt"', '"a\\u202eb"')
    finding = verify(format1 / "model.onnx", text.encode())
    assert finding.status != "rejected" and all(line.isprintable() for line in str(finding).split("\n"))


def test_verifying_loads_no_engine_and_no_solver(format1):
    code = (
        "import sys, surefoot; assert surefoot.verify(*sys.argv[1:]); "
        "print({'numba', 'highspy', 'pulp', 'gurobipy', 'scipy.optimize', 'surefoot.engine'} & set(sys.modules))"
    )
    files = [format1 / name for name in ("model.onnx", "certificates", "features.toml")]
    assert subprocess.run([sys.executable, "-c", code, *files], capture_output=True, text=True).stdout == "set()\n"


def test_a_statement_leaves_out_no_rule(tmp_path):
    rules = [{"require": f"a <= {100 + at}"} for at in range(120)]
    features = FeatureSet.from_mapping({"feature": [{"name": "a", "range": [0, 10]}], "rule": rules})
    model = Model.load(save_onnx(tmp_path / "m.onnx", [([[1]], [-5])]), features)
    plan = model.generate([1], 0.01, target="1", certificate=True)
    statement = str(verify(model.classifier.file, plan.certificate))
    assert all(rule.describe() in statement for rule in features.rules)
