from typer.testing import CliRunner

from surefoot.features.file import parse_features
from surefoot_service.cli.app import app
from tests.networks import random_weights, save_onnx


def test_the_draft_goes_to_standard_output_and_warnings_to_standard_error(tmp_path):
    model = save_onnx(tmp_path / "m.onnx", random_weights(1, [2, 16, 2]))
    table = "größe,[red]b\n" + "".join(f"{1000 * row},{row}\n" for row in range(1, 30))
    result = CliRunner().invoke(app, ["init", str(model), "-"], input=table)
    assert result.exit_code == 0
    assert parse_features(result.stdout_bytes).names == ("größe", "[red]b")
    assert result.stderr.startswith("Warning: The table's scale looks too large")


def test_a_table_that_does_not_fit_is_bad_input():
    result = CliRunner().invoke(app, ["init", "heloc", "-"], input="a,b\n1,2\n")
    assert (result.exit_code, result.stdout) == (2, "")
    assert "takes 23 inputs" in result.stderr
