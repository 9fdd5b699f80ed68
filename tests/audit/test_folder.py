import csv
import errno
import hashlib
import json
from pathlib import Path

import pytest

from surefoot import InputError, verify
from surefoot.records.folder import locked
from tests.audit.bank import MIXED
from tests.browser import browser, page  # noqa: F401
from tests.classifiers import linear, make_model

NAMES = [
    "../../out",
    "<script>alert(1)</script>",
    "=1+1",
    " @SUM(A1)",
    "CON",
    "a\r\nb\0",
    "é" * 300,
    "A",
    "a",
    "\ud800",
]


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_full_disk_is_a_message_and_the_audit_goes_on_afterwards(bank, monkeypatch):
    write = Path.write_bytes

    def until_full(path, data):
        if path.name == "invalid.radius.json":
            write(path, data[:10])
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(path, data)

    with monkeypatch.context() as patch, pytest.raises(InputError, match="disk is full"):
        patch.setattr(Path, "write_bytes", until_full)
        bank.audit(*MIXED)
    assert "unfinished" in verify(bank.model, bank.out).reason
    done = (bank.out / "results.jsonl").read_bytes()
    (bank.out / "results.jsonl").write_bytes(done + b'{"id": "invalid", "ro')
    with pytest.raises(InputError, match="differs in its delta"):
        bank.audit(*MIXED, delta=0.03)
    result = bank.audit(*MIXED)
    assert result.notes == ["Resumed after 2 of 8 rows."] and (bank.out / "results.jsonl").read_bytes().startswith(done)
    assert [row["row"] for row in result.rows()] == list(range(1, 9)) and verify(bank.model, bank.out)


def test_a_folder_that_holds_anything_else_is_left_alone(bank):
    first = bank.audit(*MIXED)
    before = contents(bank.out)
    assert bank.audit(*MIXED).summary == first.summary
    for rows, out, words in [
        (MIXED[:2], bank.out, "another audit"),
        (MIXED, bank.out / "certificates", "not empty"),
        (MIXED, bank.out / "report.html", "is a file"),
    ]:
        with pytest.raises(InputError, match=words):
            bank.audit(*rows, out=out)
    assert contents(bank.out) == before
    (bank.out / "manifest.json").write_bytes(before[bank.out / "manifest.json"].replace(b"0.375", b"0.975"))
    with pytest.raises(InputError, match="no longer verifies"):
        bank.audit(*MIXED)


def test_two_runs_cannot_share_a_folder(bank):
    bank.out.mkdir()
    with locked(bank.out), pytest.raises(InputError, match="right now"):
        bank.audit(*MIXED)


def test_names_and_ids_stay_text(tmp_path, page):  # noqa: F811
    features = [{"name": "=cmd()", "label": "<img src=x>", "range": [-1, 1]}]
    model, out = make_model(tmp_path / "model.onnx", linear([1], 0), features, favourable="yes"), tmp_path / "out"
    people = [{"id": name, "=cmd()": -0.5, "<b>": name} for name in NAMES]
    result = model.audit([row | {"=cmd()": 0.01} for row in people], people, delta=0.02, out=out, by="<b>")
    assert [row["id"] for row in result.rows()] == [name.strip() for name in NAMES]
    assert len(list((out / "certificates").iterdir())) == 2 * len(NAMES) == len(list(tmp_path.rglob("*.json"))) - 1
    with (out / "results.csv").open(encoding="utf-8-sig", newline="") as stream:
        sheet = list(csv.reader(stream))
    assert len(sheet) == len(NAMES) + 1 and not [
        cell for row in sheet for cell in row if cell.strip()[:1] in set("=+-@")
    ]
    assert verify(tmp_path / "model.onnx", out)

    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(result.report.as_uri())
    assert page.locator("script, img, a").count() == 0 and len(requests) == 1
    assert all(text in page.inner_text("body") for text in (NAMES[1], "<img src=x>", "By <b>", "threshold δ = 0.02"))
    page.set_viewport_size({"width": 665, "height": 900})
    page.emulate_media(media="print")
    assert page.evaluate("document.documentElement.scrollWidth") <= 665


def test_the_manifest_names_all_that_went_in(bank):
    bank.audit(*MIXED)
    head = json.loads((bank.out / "manifest.json").read_text())
    files = head["inputs"] | {"model": head["model"]}
    assert files.keys() == {"model", "features", "explanations", "originals"}
    for file in files.values():
        assert file["sha256"] == hashlib.sha256((bank.folder / file["name"]).read_bytes()).hexdigest()
    assert (head["version"], head["delta"], head["noise"], len(head["outcomes"])) == (2, 0.02, "all", 8)
