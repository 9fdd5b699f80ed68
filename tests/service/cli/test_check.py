import re
import sys

import pytest

from surefoot import Model
from tests.service.cli.running import FRAGILE, HEADER, REFUSED, SAFE, invoke, json_rows
from tests.service.lender import surplus


def test_json_is_the_python_result(desk):
    (row,) = desk.rows("check", desk.table(f"ann,{FRAGILE}"), "--delta", 0.02, status=1)
    point = {"id": "ann", "income": 62, "debt": 50, "age": 37}
    assert row | {"seconds": 0} == Model.load(desk.model, desk.features).check(point, 0.02).to_dict() | {"seconds": 0}
    assert surplus(row["counterexample"]) <= 10.5


@pytest.mark.parametrize(
    ("people", "timeout", "status"),
    [([SAFE], 60, 0), ([SAFE, FRAGILE], 60, 1), ([SAFE], 0, 3), ([SAFE, FRAGILE], 0, 1), ([FRAGILE, "x,1,1"], 0, 2)],
)
def test_the_gravest_row_sets_the_exit_status(desk, people, timeout, status):
    table = desk.table(*people, header="income,debt,age")
    rows = desk.rows("check", table, "--delta", 0.02, "--timeout", timeout, status=status)
    assert [row["id"] for row in rows] == list(range(1, len(people) + 1))


def test_table_speaks_in_labels(desk):
    result = desk.run("check", desk.table(f"a,{SAFE}", f"b,{FRAGILE}", f"c,{REFUSED}", "d,70.5,50,37"), "--delta", 0.02)
    lines = result.stdout.splitlines()
    assert lines[1].split() == ["a", "robust", "0.02", "Approved", "proved"]
    assert "flips with yearly income -2; debt +2" in lines[2]
    assert lines[3].endswith("Refused even without noise")
    assert lines[5].strip() == "not feasible: income is 70.5, not a whole number"
    assert lines[-1] == "4 in all: 2 robust, 2 not robust."
    assert result.stderr == ""


def test_ids_are_neither_markup_nor_terminal_codes(desk):
    result = desk.run("check", desk.table(f"[/red]:smile:,{SAFE}", f'"a\x1b[2J\nb",{SAFE}'), "--delta", 0.02)
    assert "[/red]:smile:" in result.stdout
    assert r"a\x1b[2J\nb" in result.stdout


def test_a_bad_row_costs_that_row(desk):
    result = desk.run("check", desk.table(f"a,{SAFE}", "b,nan,50,37", f"c,{SAFE}"), "--delta", 0.02, "--json")
    first, bad, last = json_rows(result.stdout)
    assert (result.exit_code, first["verdict"], last["verdict"], bad["id"]) == (2, "robust", "robust", "b")
    assert re.search("points.csv, row 2.*income", bad["error"])
    assert bad["error"] in result.stderr


def test_the_delta_column_stands_in_for_the_option(desk):
    table = desk.table(f"a,{SAFE},", f"b,{SAFE},0.01", f"c,{SAFE},0.1", f"d,{SAFE},-1", header=f"{HEADER},delta")
    assert [row.get("verdict") for row in desk.rows("check", table, status=2)] == [None, "robust", "not_robust", None]
    assert {row["delta"] for row in desk.rows("check", table, "--delta", 0, status=0)} == {0}


def test_standard_input(desk):
    result = desk.run("check", "-", "--delta", 0.02, "--json", stdin=f"{HEADER}\n7,{SAFE}\n")
    assert [(row["id"], row["verdict"]) for row in json_rows(result.stdout)] == [(7, "robust")]


def test_without_a_feature_file_noise_is_absolute(desk):
    result = invoke("check", desk.model, desk.table(f"a,{SAFE}", f"b,{FRAGILE}"), "--delta", 1)
    assert [line.split()[1] for line in result.stdout.splitlines()[1:3]] == ["robust", "not"]
    assert "income -1; debt +1" in result.stdout


def test_originals_are_matched_by_id(desk):
    points = desk.table(*(f"{name},{FRAGILE}" for name in "abcd"))
    originals = desk.table("b,40,60,37", "a,40,50,37", "d,1,1,37", "d,2,2,37", name="originals.csv")
    rows = desk.rows("check", points, "--delta", 0.01, "--noise", "changed", "--originals", originals, status=2)
    assert [row.get("verdict") for row in rows] == ["robust", "not_robust", None, None]
    assert "no original has the id 'c'" in rows[2]["error"]
    assert "rows 3 and 4 of the originals" in rows[3]["error"]


@pytest.mark.parametrize("solver", ["highs", "gurobi", "pulp"])
def test_the_milp_engine_gives_a_solvers_word_and_no_certificate(desk, solver):
    pytest.importorskip("gurobipy" if solver == "gurobi" else "highspy")
    options = "--delta", 0.02, "--engine", "milp", "--solver", solver, "--certificates", desk.folder / "out"
    result = desk.run("check", desk.table(f"a,{SAFE}"), *options)
    assert "this rests on the solver's word" in result.stdout
    assert "have none: 1" in result.stderr
    assert not list((desk.folder / "out").iterdir())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ([], "Give --delta"),
        (["--delta", -1], "delta must be a finite number of 0 or more"),
        (["--delta", "nan"], "delta must be a finite number"),
        (["--delta", 0, "--timeout", -1], "timeout must be"),
        (["--delta", 0, "--target", "aproved"], "Did you mean 'Approved'?"),
        (["--delta", 0, "--noise", "changed"], "Give --originals"),
        (["--delta", 0, "--workers", 0], "--workers"),
        (["--delta", 0, "--solver", "gurobi"], "pip install gurobipy"),
        (["--delta", 0, "--certificates", __file__], "it is a file"),
    ],
)
def test_a_bad_option_is_reported_once(desk, options, message, monkeypatch):
    monkeypatch.setitem(sys.modules, "surefoot.engine.milp.gurobi", None)
    result = desk.run("check", desk.table(f"a,{SAFE}", f"b,{SAFE}"), *options)
    assert (result.exit_code, result.stdout) == (2, "")
    assert result.stderr.count(message) == 1


def test_certificates_are_named_after_ids_and_stay_in_their_folder(desk):
    table = desk.table(f"7,{SAFE}", "7,x,1,1", f"7,{FRAGILE}", f"../up,{SAFE}")
    desk.rows("check", table, "--delta", 0.02, "--certificates", desk.folder / "new/out", status=2)
    written = {str(path.relative_to(desk.folder / "new")) for path in (desk.folder / "new").rglob("*.*")}
    assert written == {"out/7.json", "out/7-3.json", "out/_._up.json"}


def test_a_code_page_is_asked_for_and_obeyed(desk, tmp_path):
    (table := tmp_path / "polish.csv").write_bytes(f"id,income,debt,age\nŁódź,{SAFE}".encode("cp1250"))
    assert "--encoding" in invoke("check", desk.model, table, "--features", desk.features, "--delta", 0.02).stderr
    assert desk.rows("check", table, "--delta", 0.02, "--encoding", "cp1250", status=0)[0]["id"] == "Łódź"
