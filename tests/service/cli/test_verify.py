import json

import pytest

from surefoot import verify
from tests.service.cli.running import FRAGILE, SAFE, invoke
from tests.service.lender import save_lender


@pytest.fixture
def folder(desk):
    """Holds the certificates of a proof, a.json, and of a refutation, b.json."""
    out = desk.folder / "out"
    desk.rows("check", desk.table(f"a,{SAFE}", f"b,{FRAGILE}"), "--delta", 0.02, "--certificates", out, status=1)
    return out


def test_true_certificates_pass_and_are_put_in_words(desk, folder):
    result = desk.run("verify", folder)
    assert result.exit_code == 0
    assert "income = 70" in result.stdout
    assert result.stdout.endswith("2 in all: 2 verified.\n")
    assert desk.run("verify", folder / "a.json", "--brief").stdout == f"{folder / 'a.json'}: verified\n"


def test_a_folder_is_checked_to_its_end(desk, folder):
    certificate = json.loads((folder / "a.json").read_text())
    certificate["claim"]["delta"] = 0.2
    (folder / "a.json").write_text(json.dumps(certificate))
    assert [row["status"] for row in desk.rows("verify", folder, status=1)] == ["rejected", "verified"]
    (folder / "0.json").write_text('{"cut": ')
    assert [row["status"] for row in desk.rows("verify", folder, status=2)] == ["unreadable", "rejected", "verified"]


def test_workers_keep_the_order(desk, folder):
    (folder / "a2.json").write_text("[]")
    rows = desk.rows("verify", folder, "--workers", 2, status=2)
    assert [row["status"] for row in rows] == ["verified", "unreadable", "verified"]
    assert [part.status for part in verify(desk.model, folder, workers=1).parts] == [row["status"] for row in rows]


def test_another_model_is_rejected(desk, folder):
    result = invoke("verify", save_lender(desk.folder / "other.onnx", cut_off=9), folder / "a.json")
    assert result.exit_code == 1
    assert "another model" in result.stdout


def test_nothing_to_verify_is_not_success(desk):
    (desk.folder / "empty").mkdir()
    assert desk.run("verify", desk.folder / "empty").exit_code == 2
    assert desk.run("verify", desk.folder / "absent.json").exit_code == 2


def test_standard_input(desk, folder):
    assert desk.run("verify", "-", stdin=(folder / "a.json").read_bytes()).exit_code == 0
