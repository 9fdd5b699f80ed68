import json

import pytest
from typer.testing import CliRunner

from surefoot_service.cli.app import app
from tests.networks import save_onnx


@pytest.fixture
def decide(tmp_path):
    """Runs the command on y = 2·x₀ − x₁ + 1 over the unit square, with one more assertion."""
    model = save_onnx(tmp_path / "m.onnx", [([[2, -1]], [1])])

    def decide(formula, *options):
        declared = "".join(f"(declare-const {name} Real)\n" for name in ("X_0", "X_1", "Y_0"))
        (tmp_path / "p.vnnlib").write_text(f"{declared}(assert (and (<= 0 X_0 1) (<= 0 X_1 1)))\n(assert {formula})")
        return CliRunner().invoke(app, ["vnnlib", str(model), str(tmp_path / "p.vnnlib"), *options])

    return decide


def test_sat_is_followed_by_its_witness(decide):
    result = decide("(and (= X_0 1) (= X_1 0.5) (>= Y_0 2))")
    assert (result.exit_code, result.stdout) == (1, "sat\n((X_0 1.0)\n (X_1 0.5)\n (Y_0 2.5))\n")


@pytest.mark.parametrize("engine", ["auto", "milp"])
def test_unsat(decide, engine):
    result = decide("(>= Y_0 3.5)", "--engine", engine)
    assert (result.exit_code, result.stdout) == (0, "unsat\n")


def test_unknown_gives_its_reason_apart(decide):
    result = decide("(>= Y_0 3.5)", "--timeout", "0")
    assert (result.exit_code, result.stdout, result.stderr) == (3, "unknown\n", "Undecided: ran out of time.\n")


@pytest.mark.parametrize(
    ("formula", "timeout", "printed", "written"),
    [
        ("(>= Y_0 3.5)", "0", "unknown\n", "timeout\n"),
        ("(> Y_0 3)", "60", "unknown\n", "unknown\n"),
        ("(>= Y_0 3.5)", "60", "unsat\n", "unsat\n"),
        ("(and (= X_0 1) (= X_1 0) (>= Y_0 2))", "60", *["sat\n((X_0 1.0)\n (X_1 0.0)\n (Y_0 3.0))\n"] * 2),
        ("(<= (* Y_0 Y_0) 1)", "60", "", "error\n"),
    ],
)
def test_the_result_file_has_the_competitions_words(decide, tmp_path, formula, timeout, printed, written):
    (file := tmp_path / "out.txt").write_text("an earlier answer")
    assert decide(formula, "--timeout", timeout, "--results", str(file)).stdout == printed
    assert file.read_text() == written


@pytest.mark.parametrize("name", ["p.vnnlib", "m.onnx", "missing/out.txt"])
def test_a_bad_result_file_is_refused_at_once(decide, tmp_path, name):
    result = decide("(>= Y_0 3.5)", "--results", str(tmp_path / name))
    assert (result.exit_code, result.stdout) == (2, "")
    assert "(assert" in (tmp_path / "p.vnnlib").read_text() and (tmp_path / "m.onnx").read_bytes() != b"error\n"


def test_json(decide):
    row = json.loads(decide("(<= Y_0 0.5)", "--json").stdout)
    assert row["answer"] == "sat"
    assert row["outputs"] == pytest.approx([2 * row["inputs"][0] - row["inputs"][1] + 1], abs=1e-6)  # float32
    assert row["outputs"][0] <= 0.5


def test_a_bad_property_prints_no_answer(decide):
    result = decide("(<= (* Y_0 Y_0) 1)")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "p.vnnlib: line 5:" in result.stderr
