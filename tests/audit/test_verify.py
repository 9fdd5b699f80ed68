"""Every edit here is followed by patching the manifest's hashes; `forge` also makes all the other files again."""

import json
import re
import shutil
from pathlib import Path

import pytest

from surefoot import Model, verify
from surefoot.inputs.explanations.facts import causes_of
from surefoot.jobs.audit.row import Finding
from surefoot.jobs.audit.settings import AuditSettings
from surefoot.recording import write_folder
from surefoot.records import manifest
from surefoot.records.audit.record import AuditRecord
from surefoot.records.stored import read_manifest
from surefoot.reports import views
from tests.audit.bank import MIXED, Bank
from tests.classifiers import linear, make_model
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
    rows, head = edit_rows(folder, change), read_manifest(folder)[0]
    summary = AuditRecord(head).summary(lambda: rows)
    outcomes = [manifest.outcome_entry(folder, row) for row in rows]
    head |= {"summary": summary, "files": {"results.jsonl": manifest.sha256_of(folder / "results.jsonl")}}
    for name, content in views.draw(folder, head, outcomes).items():
        (folder / name).write_bytes(b"".join(content))
    patch_hashes(folder, lambda head: head.update(summary=summary, outcomes=outcomes))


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
        (lambda rows: rows[0].update(kind="other"), "kind"),
        (lambda rows: rows[0].update(group=None), "group"),
        (lambda rows: rows[0]["radius"].update(target="Refused"), "radius's target"),
        (lambda rows: rows[1]["repair"].update(evidence="sworn"), "evidence"),
        (lambda rows: rows[5].update(rounded=rows[0]["point"]), "not judged"),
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
    assert "'age' differs in its change" in verify(honest.model, folder, tmp_path / "other.toml").reason
    patch_hashes(folder, lambda head: head.update(version=3))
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


@pytest.fixture(params=[1, 2])
def either(request, honest, tmp_path):
    """The model and a copy of the same audit, in each format."""
    model, folder = (FORMAT_1 / "lender.onnx", FORMAT_1 / "audit") if request.param == 1 else (honest.model, honest.out)
    return model, shutil.copytree(folder, tmp_path / "either")


def unbind(folder, **fields):
    """Make the row that asks for a lower age look sound."""

    def change(rows):
        row = rows[4]
        row.update(fields, reachable=None, valid_within_limits=None, obstacles=[], repair=None)
        row["at_fault"]["forbidden"], row["causes"] = [], causes_of(row)
        (folder / row["certificates"].pop("repair")).unlink()

    forge(folder, change)


def test_calling_a_plan_a_semifactual_does_not_lift_the_rules(either):
    unbind(either[1], kind="semifactual")
    finding = verify(*either)
    assert finding.status == "rejected" and "no excuse" in str(finding)


def test_rows_without_an_original_are_counted(either):
    unbind(either[1], original=None, changes=None, cost=None)
    assert "can reach the explanation, for 1 of 6 judged rows" in str(verify(*either))


@pytest.mark.parametrize("by", ["age", "Age", "id"])
def test_a_group_that_the_row_itself_shows_is_recomputed(either, by):
    def regroup(rows):
        for row in rows:
            row.update(by=by, group=str(row["id"]) if by == "id" else "37")

    assert "the group of 8 rows" in str(verify(*either))
    patch_hashes(either[1], lambda head: head.update(by=by))
    forge(either[1], regroup)
    assert verify(*either)
    forge(either[1], lambda rows: rows[1].update(group="64"))
    assert "group is not its applicant's" in str(verify(*either))


def test_a_refused_persons_semifactual_of_approval_is_held_to_the_rules(bank):
    result = bank.audit("younger,80,50,30", kind="semifactual", target="Approved")
    assert next(result.rows())["causes"] == ["unreachable"] and verify(bank.model, bank.out)


def test_noise_that_is_missing_and_reach_that_is_untested_stand_by_the_headline(tmp_path):
    features = [{"name": name, "range": [0, 10], "noise": noise} for name, noise in (("a", 0), ("b", 1), ("c", 10))]
    model = make_model(tmp_path / "model.onnx", linear([1, 1, 1], -1), features, favourable="yes")
    result = model.audit([[5, 5, 5]], delta=0.02, out=tmp_path / "out")
    top = re.search(r'class="lead">(.*?)class="figures"', result.report.read_text(), re.S)[1]
    said = verify(tmp_path / "model.onnx", result.folder).statement
    single = verify(tmp_path / "model.onnx", result.folder / "certificates/1.json")
    for text in (top, " ".join(said[:3]), str(single)):
        assert "no noise: a." in text and "range implies: b (δ × 1, in a range of 10)." in text
    assert "“yes”" in top and "was not tested" in top and "possible for the applicant" not in result.report.read_text()
    assert "all features" not in said[0] and "for 1 of 1 judged rows: they have no original" in " ".join(said)


def test_another_releases_report_is_not_compared_and_can_be_drawn_again(honest, folder, tmp_path):
    report = (folder / "report.html").read_bytes()
    (folder / "report.html").write_bytes(report.replace(b"<style>", b"<style>/* new */"))
    patch_hashes(folder)
    assert "report.html" in rejection(honest, folder)
    patch_hashes(folder, lambda head: head.update(drawn_by="0" * 64))
    result = honest.run("verify", folder, "--brief", "--redraw", tmp_path / "fresh")
    assert result.exit_code == 0 and "NOT checked: report.html" in result.stdout
    assert (tmp_path / "fresh/report.html").read_bytes() == report


def test_a_changed_template_is_another_release(tmp_path, monkeypatch):
    (tmp_path / "audit").mkdir()
    monkeypatch.setattr(views, "__file__", str(tmp_path / "audit/views.py"))
    before = views.release.__wrapped__()
    (tmp_path / "audit/report.css").write_text("/* new */")
    assert views.release.__wrapped__() != before


def test_a_report_with_another_headline_is_rejected_whoever_drew_it(either):
    report = either[1] / "report.html"
    report.write_bytes(report.read_bytes().replace(b"3 of 8", b"8 of 8"))
    patch_hashes(either[1])
    assert verify(*either).status == "rejected"


def test_an_audit_of_format_1_is_resumed_or_recognised(honest, tmp_path):
    model, out = FORMAT_1 / "lender.onnx", shutil.copytree(FORMAT_1 / "audit", tmp_path / "out")
    head = json.loads((out / "manifest.json").read_text())

    def audit():
        files = honest.table(*MIXED), honest.people(MIXED)
        return Model.load(model, honest.features).audit(*files, delta=0.02, out=out, repair=True, by="region")

    assert "already holds" in audit().notes[0]
    terms = dict(list(head.items())[: list(head).index("created")])
    (out / "unfinished.json").write_text(json.dumps(terms))
    for name in ("manifest.json", "report.html", "results.csv"):
        (out / name).unlink()
    edit_rows(out, lambda rows: rows.__delitem__(slice(3, None)))
    assert audit().notes == ["Resumed after 3 of 8 rows."] and verify(model, out)


def test_the_last_of_eleven_steps_is_within_limits_also_in_stored_rows(tmp_path):
    path, features = tmp_path / "model.onnx", [{"name": "x", "range": [0, 1], "step": 1 / 11}]
    model = make_model(path, linear([1], -0.95), features, favourable="yes")
    result = model.audit([{"x": 1.0}], [{"x": 0.0}], delta=0.01, out=tmp_path / "new")
    (row,) = result.rows()
    assert row["valid_within_limits"] and row["at_fault"]["forbidden"] == []
    certificates = {part: json.loads((result.folder / name).read_text()) for part, name in row["certificates"].items()}
    stored, inputs = (
        Finding.of(row | {"valid_within_limits": False}, certificates),
        read_manifest(result.folder)[0]["inputs"],
    )
    write_folder(tmp_path / "stored", [model.classifier], AuditSettings(delta=0.01), inputs, [stored])
    assert verify(path, tmp_path / "stored")
