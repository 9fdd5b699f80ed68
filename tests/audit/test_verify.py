"""Every edit here is followed by patching the manifest's hashes; `forge` also makes all the other files again."""

import json
import shutil
from pathlib import Path

import pytest

from surefoot import verify
from surefoot.audit import manifest
from surefoot.audit.record import Record
from surefoot.audit.sheet import sheet_header, sheet_line
from tests.audit.bank import MIXED, Bank
from tests.service.lender import FEATURES, save_lender

FORMAT_1 = Path(__file__).parent / "format1"


@pytest.fixture(scope="module")
def honest(tmp_path_factory):
    bank = Bank(tmp_path_factory.mktemp("honest"))
    bank.audit(*MIXED, repair=True, by="region")
    return bank


@pytest.fixture
def folder(honest, tmp_path):
    return shutil.copytree(honest.out, tmp_path / "copy")


def patch_hashes(folder, change=lambda head: None):
    head = json.loads((folder / "manifest.json").read_text())
    head["files"] = {name: manifest.sha256_of(folder / name) for name in head["files"]}
    for hashes in (outcome["certificates"] for outcome in head["outcomes"]):
        hashes.update({name: manifest.sha256_of(folder / name) for name in hashes if (folder / name).exists()})
    change(head)
    (folder / "manifest.json").write_text(json.dumps(head))


def edit_rows(folder, change):
    rows = list(manifest.read_results(folder))
    change(rows)
    (folder / "results.jsonl").write_text("".join(map(manifest.json_line, rows)))
    return rows


def forge(folder, change):
    rows, head = edit_rows(folder, change), json.loads((folder / "manifest.json").read_text())
    record, outcomes = Record(head), [manifest.outcome_entry(folder, row) for row in rows]
    for row, outcome in zip(rows, outcomes, strict=True):
        record.add(row, outcome)
    (folder / "results.csv").write_bytes(sheet_header() + b"".join(map(sheet_line, rows)))
    (folder / "report.html").write_bytes(record.report(manifest.sha256_of(folder / "results.jsonl")))
    patch_hashes(folder, lambda head: head.update(summary=record.summary(), outcomes=outcomes))


def rejection(honest, folder):
    finding = verify(honest.model, folder)
    assert finding.status == "rejected", str(finding)
    return str(finding)


def test_an_honest_folder_verifies_however_its_manifest_is_laid_out(honest, folder):
    assert "3 of 8" in str(verify(honest.model, folder, honest.features))
    forge(folder, lambda rows: None)
    assert verify(honest.model, folder)


def test_a_folder_of_format_1_stays_valid():
    finding = verify(FORMAT_1 / "lender.onnx", FORMAT_1 / "audit")
    assert finding and "3 of 8" in finding.statement[0], str(finding)


@pytest.mark.parametrize(
    "change",
    [
        lambda rows: rows.pop(2),
        lambda rows: rows.append(rows[0]),
        lambda rows: rows.reverse(),
        lambda rows: rows[1].update(verdict="robust"),
        lambda rows: rows[1].update(group="south"),
        lambda rows: rows[5].update(id="someone"),
        lambda rows: rows[0]["radius"].update(seconds=1.0),
        lambda rows: rows[0].clear(),
        lambda rows: rows[0].update(radius=[1]),
    ],
)
def test_an_edit_of_the_rows_is_noticed(honest, folder, change):
    edit_rows(folder, change)
    patch_hashes(folder)
    rejection(honest, folder)


APPROVAL = {"verdict": "robust", "outcome": "robust", "evidence": "proof", "counterexample": None, "causes": []}
APPROVAL |= {"at_fault": {"noise": [], "impossible": [], "forbidden": []}}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda rows: rows[1].update(APPROVAL), "its verdict differs"),
        (lambda rows: rows[0].update(delta=0.03), "delta"),
        (lambda rows: rows[0].update({key: rows[7][key] for key in ("point", "rounded", "changes", "cost")}), "point"),
        (lambda rows: rows[0]["radius"].update(proved=0.09), "its proved differs"),
        (lambda rows: rows[0]["certificates"].pop("check"), "no certificate"),
        (lambda rows: rows[0]["certificates"].pop("radius"), "no certificate"),
        (lambda rows: rows[0]["certificates"].update(check="certificates/younger.json"), "not the name"),
        (lambda rows: rows[4].update(reachable=True, obstacles=[], causes=[]), "reachable"),
        (lambda rows: rows[1].update(causes=[]), "causes"),
        (lambda rows: rows[1]["repair"].update(extra_cost=0.0), "extra_cost"),
        (lambda rows: rows[1]["repair"]["point"].update(income=99), "repair"),
        (lambda rows: rows[5].update(outcome="robust"), "outcome"),
        (lambda rows: rows[0].update(same_for_everyone=True), "miscounts"),
        (lambda rows: rows.pop(), "belongs to no row"),
    ],
)
def test_a_thorough_forgery_is_caught_by_the_certificates_and_the_model(honest, folder, change, words):
    forge(folder, change)
    assert words in rejection(honest, folder)


def test_a_verdict_put_down_to_a_solver_is_not_verified(honest, folder):
    (folder / "certificates/fragile.json").unlink()
    forge(folder, lambda rows: (rows[1].update(APPROVAL, evidence="solver"), rows[1]["certificates"].pop("check")))
    assert verify(honest.model, folder).status == "unknown"


@pytest.mark.parametrize(
    "change",
    [
        lambda head: head["summary"]["outcomes"].update(robust=4),
        lambda head: head["summary"].update(share_robust=1.0),
        lambda head: head["summary"]["groups"].pop(),
        lambda head: head["outcomes"][1].update(outcome="robust"),
        lambda head: head["outcomes"].pop(),
        lambda head: head["outcomes"].append({}),
        lambda head: head.update(delta=0.05),
        lambda head: head.update(noise="changed"),
        lambda head: head.update(threshold=0.9),
        lambda head: head["inputs"]["explanations"].update(sha256="0" * 64),
        lambda head: head["features"]["feature"][2].update(change="any"),
        lambda head: head["features"].update(feature=[]),
    ],
)
def test_an_edit_of_the_manifest_is_noticed(honest, folder, change):
    patch_hashes(folder, change)
    rejection(honest, folder)


@pytest.mark.parametrize(("name", "old"), [("results.csv", b"not_robust"), ("report.html", b"37.5%")])
def test_an_edited_sheet_or_report_is_noticed(honest, folder, name, old):
    (folder / name).write_bytes((folder / name).read_bytes().replace(old, b"100%", 1))
    patch_hashes(folder)
    assert name in rejection(honest, folder)


@pytest.mark.parametrize("name", ["certificates/sound.json", "manifest.json", "results.csv", "report.html"])
def test_a_missing_file_is_noticed(honest, folder, name):
    (folder / name).unlink()
    assert f"{name} is missing" in rejection(honest, folder)


def test_a_true_certificate_of_another_row_is_noticed(honest, folder):
    shutil.copy(folder / "certificates/sound-2.json", folder / "certificates/sound.json")
    forge(folder, lambda rows: None)
    assert "not for this row" in rejection(honest, folder)


def test_another_model_feature_file_or_format_is_refused(honest, folder, tmp_path):
    assert "another model" in verify(save_lender(tmp_path / "other.onnx", 11), folder).reason
    (tmp_path / "other.toml").write_text(FEATURES.replace('"none"', '"any"'))
    assert "feature file" in verify(honest.model, folder, tmp_path / "other.toml").reason
    patch_hashes(folder, lambda head: head.update(version=2))
    assert "upgrade" in verify(honest.model, folder).reason


def test_the_statement_names_the_decision_that_is_robust(bank):
    result = bank.audit("a,45,50,37", kind="semifactual")
    assert "held to: 'Refused' (1)." in str(verify(bank.model, result.folder))


def test_a_brief_finding_still_says_what_was_not_checked(honest, folder):
    refusal = {"status": "none_exists", "evidence": "solver"} | dict.fromkeys(("point", "cost", "extra_cost"))
    (folder / "certificates/fragile.repair.json").unlink()
    forge(folder, lambda rows: (rows[1]["repair"].update(refusal), rows[1]["certificates"].pop("repair")))
    rest = honest.run("verify", folder, "--brief").stdout.partition("verified")[2]
    assert rest.strip().startswith("NOT checked: that no repair exists") and "SHA-256" not in rest
