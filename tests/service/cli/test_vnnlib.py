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


def test_json(decide):
    row = json.loads(decide("(<= Y_0 0.5)", "--json").stdout)
    assert row["answer"] == "sat"
    assert row["outputs"] == pytest.approx([2 * row["inputs"][0] - row["inputs"][1] + 1], abs=1e-6)  # float32
    assert row["outputs"][0] <= 0.5


def test_a_bad_property_prints_no_answer(decide):
    result = decide("(<= (* Y_0 Y_0) 1)")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "p.vnnlib: line 5:" in result.stderr
