import json

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from surefoot_service.cli.app import app
from tests.pictures import save_light_meter


@pytest.fixture
def run(tmp_path, monkeypatch):
    """The meter gives grey.png class 0 while 0.4·α + β < 0.5."""
    monkeypatch.chdir(tmp_path)
    save_light_meter(tmp_path / "meter.onnx")
    Image.new("RGB", (20, 20), (102, 102, 102)).save("grey.png")
    return lambda line: CliRunner().invoke(app, line.split())


def test_a_proof_with_its_certificate(run):
    done = run("image meter.onnx grey.png --contrast 0.9 1.1 --brightness -0.05 0.05 --json --certificates out")
    row = json.loads(done.stdout)
    assert (done.exit_code, row["id"], row["verdict"], row["picture"]["size"]) == (0, "grey", "robust", [4, 4])
    assert run("verify meter.onnx out/grey.json").exit_code == 0


def test_a_refutation_is_drawn_and_saved(run):
    done = run("image meter.onnx grey.png --brightness -0.16 0.32 --save bad.png")
    assert done.exit_code == 1
    assert "resized from 20 × 20 to 4 × 4" in done.stdout
    assert "contrast 1.0 to 1.0 and brightness -0.16 to 0.08" in done.stdout
    assert "".join(line[-1] for line in done.stdout.splitlines()[-18:-2]) == "X" * 8 + "." * 8
    assert np.all(np.asarray(Image.open("bad.png")) == 130)
    assert "as '1'" in done.stderr


def test_any_light_can_be_saved(run):
    done = run("image meter.onnx grey.png --contrast 0.5 1 --at 0.5 0 --save dim.png")
    assert done.exit_code == 0
    assert np.all(np.asarray(Image.open("dim.png")) == 51)


def test_unknown_exits_with_3(run):
    assert run("image meter.onnx grey.png --contrast 0.9 1.1 --timeout 0").exit_code == 3


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("image meter.onnx grey.png --contrast 1.2 0.8", "Swap them"),
        ("image meter.onnx meter.onnx --contrast 1 1", "not a PNG"),
        ("image meter.onnx stpo --contrast 1 1", "Did you mean 'stop'"),
        ("image meter.onnx grey.png", "Give a range"),
        ("image heloc stop --contrast 1 1", "not a picture"),
        ("image meter.onnx grey.png --contrast 1 1 --at 1 0", "--save"),
    ],
)
def test_bad_input(run, line, words):
    done = run(line)
    assert done.exit_code == 2
    assert words in done.stderr
