"""`surefoot letter` and `surefoot reasons` on a whole table."""

import json
import re
from pathlib import Path

import pytest
from typer.testing import CliRunner

from surefoot import verify
from surefoot_service.cli.app import app
from tests.networks import save_onnx
from tests.service.lender import FEATURES

# The model approves when income − debt + age / 10 exceeds 14.25, and moves are limited to 40 and 20.
PEOPLE = "id,income,debt,age\nrefused,40,50,37\napproved,80,10,37\nstuck,0,100,37\nborder,50,41,37\ntypo,x,1,37\n"
LIMITED = FEATURES.replace('"up"', '"up"\nmax_change = 40')
LIMITED = LIMITED.replace('change = "none"', "protected = true").replace('"down"', '"down"\nmax_change = 20')


@pytest.fixture
def run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_onnx(Path("model.onnx"), [([[1, -1, 0.1]], [-14.25])])
    Path("features.toml").write_text(LIMITED.replace('"yearly income"', '"<b>income</b>"'))
    Path("people.csv").write_text(PEOPLE)
    Path("like.csv").write_text("income,debt,age\n60,30,60\n70,20,70\n90,10,80\n0,90,20\n")
    return lambda command, *more: CliRunner().invoke(
        app, [command, "model.onnx", "people.csv", "--features", "features.toml", *more]
    )


def test_a_whole_table_gets_notices_that_its_certificates_cover(run):
    Path("out").mkdir()
    Path("out/border.txt").write_text("from an earlier run")
    result = run(
        "letter", "--delta", "0.02", "--like", "like.csv", "--within", "9", "--out", "out", "--certificates", "proofs"
    )
    assert result.exit_code == 2 and "No notice for border" in result.stderr and "age" in result.stderr
    notices = {path.name: path.read_text(encoding="utf-8") for path in Path("out").iterdir()}
    assert set(notices) == {f"{name}.{kind}" for name in ("refused", "approved", "stuck") for kind in ("txt", "html")}
    assert not any(re.search(r"\bage\b", notice, re.IGNORECASE) for notice in notices.values())
    assert (
        "yours is 40; typical is 70" in notices["refused.txt"] and "yours is 100; typical is 20" in notices["stuck.txt"]
    )
    assert "found none" in notices["stuck.txt"] and "reasons" not in notices["approved.txt"]
    assert "need not change" in notices["approved.txt"] and "&lt;b&gt;income" in notices["refused.html"]
    assert verify("model.onnx", "proofs") and Path("proofs/border.protected.json").exists()
    bands = json.loads(Path("proofs/refused.json").read_text())["claim"]["bands"]
    assert f"{bands['income'][0]} or more (up to 100)" in notices["refused.txt"] and bands["income"][1] == 100
    assert f"{bands['debt'][1]} or less" in notices["refused.txt"] and bands["debt"][0] == 0


def test_without_a_folder_notices_are_printed_in_order(run):
    result = run("letter", "--delta", "0.02")
    assert [re.search(r"Reference: (\w+)", page)[1] for page in result.stdout.split("\f")] == [
        "refused",
        "approved",
        "stuck",
    ]
    assert result.stderr.count("state no reasons") == 1


def test_the_exit_status_for_each_kind_of_applicant(run):
    results = [run("letter", "--delta", "0.02", "--id", name) for name in ("refused", "approved", "border", "nobody")]
    assert [result.exit_code for result in results] == [0, 0, 1, 2] and results[2].stdout == ""
    assert run("letter", "--delta", "0.9", "--id", "refused").exit_code == 1
    late = run("letter", "--delta", "0.02", "--id", "refused", "--timeout", "0")
    assert (late.exit_code, late.stdout) == (3, "")


def test_a_lenders_own_template_replaces_the_bundled_one(run):
    Path("own.html").write_text(
        "\ufeffŁódź {% for step in steps %}{{ step.label }} {{ step.now }}{% endfor %}", encoding="utf-8"
    )
    asked = "--delta", "0.02", "--id", "refused", "--template", "own.html"
    assert run("letter", *asked).stdout.startswith("Łódź &lt;b&gt;income&lt;/b&gt; 40")
    for broken in (b"", b"{% for", b"{{ nothing }}", b"{{ id.__class__.__mro__ }}"):
        Path("own.html").write_bytes(broken)
        result = run("letter", *asked)
        assert (result.exit_code, result.stdout) == (2, "") and "own.html" in result.stderr
    Path("own.html").write_bytes("Łódź".encode("cp1250"))
    assert "Warning: own.html is not Unicode" in run("letter", *asked).stderr
    assert run("letter", "--delta", "0.02", "--html").exit_code == 2


def test_drift_reaches_a_notices_certificate_and_is_refused_for_reasons(run):
    asked = "letter", "--delta", "0.02", "--id", "refused", "--json", "--certificates", "proofs"
    bands = json.loads(run(*asked, "--drift", "0.02").stdout)["bands"]
    claim = json.loads(Path("proofs/refused.json").read_text())["claim"]
    assert (claim["bands"], claim["drift"]) == (bands, 0.02) and verify("model.onnx", "proofs")
    assert run("reasons", "--like", "like.csv", "--drift", "0.01").exit_code == 2


def test_reasons_for_a_table_on_workers(run):
    result = run("reasons", "--like", "like.csv", "--json", "--certificates", "proofs", "--workers", "2")
    rows = list(map(json.loads, result.stdout.splitlines()))
    assert [row.get("depends_on_protected") for row in rows] == [False, False, False, True, None]
    assert [row["enough"] for row in rows[1:3]] == [[], ["income", "debt"]] and verify("model.onnx", "proofs")
    assert rows[2]["reasons"][0] == {"feature": "debt", "value": 100, "typical": 20, "points": pytest.approx(80)}
    Path("people.csv").write_text("income,debt,age,delta\n40,50,37,0.1\n50,41,37,0\n")
    result = run("reasons", "--like", "like.csv")
    assert result.exit_code == 1 and "enough at δ = 0.1" in result.stdout and "protected" in result.stdout
