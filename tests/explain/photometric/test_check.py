import io
import json
from itertools import product

import numpy as np
import onnx
import pytest
from PIL import Image

import surefoot
from surefoot import InputError, Model
from surefoot.engine.settings import TIMED_OUT, TOO_THIN
from surefoot.explain.photometric.pictures import from_base64
from tests.pictures import classes_under, save_cnn, save_light_meter, save_linear

GREY = np.full((4, 4, 3), 102, dtype=np.uint8)


@pytest.fixture(scope="module")
def meter(tmp_path_factory):
    """On GREY it gives class 0 while 0.4·α + β < 0.5."""
    return Model.load(save_light_meter(tmp_path_factory.mktemp("meter") / "meter.onnx"))


def lights_in(box, count):
    return list(product(np.linspace(*box["contrast"], count), np.linspace(*box["brightness"], count)))


def area(box):
    return np.ptp(box["contrast"]) * np.ptp(box["brightness"])


def test_a_network_with_curves(tmp_path):
    graph = onnx.load(path := save_cnn(tmp_path / "cnn.onnx", 0))
    for node in graph.graph.node:
        node.op_type = "Elu" if node.op_type == "Relu" else node.op_type
    onnx.save(graph, path)
    levels = np.random.default_rng(0).integers(0, 256, (6, 6, 3), dtype=np.uint8)
    model, (own,) = Model.load(path), classes_under(path, levels, [(1, 0)])
    mild = model.image(levels, (0.98, 1.02), (-0.01, 0.01), certificate=True)
    assert mild.verdict == "robust"
    assert surefoot.verify(path, mild.certificate).valid
    harsh = model.image(levels, (0, 2), (-1, 1), timeout=3)
    assert harsh.verdict == "not_robust"
    proved = [light for cell in [*mild.map, *harsh.map] if cell["state"] == "proved" for light in lights_in(cell, 7)]
    assert np.all(classes_under(path, levels, proved) == own)


@pytest.mark.parametrize("seed", range(6))
def test_every_part_of_the_answer_agrees_with_onnxruntime(tmp_path, seed):
    path = save_cnn(tmp_path / "cnn.onnx", seed)
    levels = np.random.default_rng(seed).integers(0, 256, (6, 6, 3), dtype=np.uint8)
    model, (own,) = Model.load(path), classes_under(path, levels, [(1, 0)])
    result = model.image(levels, (0, 2), (-1, 1), certificate=True)
    assert (result.verdict, result.target) == ("not_robust", str(own))
    assert surefoot.verify(path, result.certificate).valid

    found = result.counterexample
    saved = np.asarray(Image.open(io.BytesIO(from_base64(found["image"]))))
    assert np.abs(saved / 255 - np.clip(found["contrast"] * (levels / 255) + found["brightness"], 0, 1)).max() < 0.002
    assert found["class"] == str(classes_under(path, levels, [(found["contrast"], found["brightness"])])[0]) != str(own)
    assert found["saved_class"] == str(classes_under(path, saved, [(1, 0)])[0])

    assert sum(map(area, result.map)) == pytest.approx(4)
    proved = [light for cell in result.map if cell["state"] == "proved" for light in lights_in(cell, 7)]
    assert np.all(classes_under(path, levels, proved + lights_in(result.proved_range, 30)) == own)
    refuted = [cell for cell in result.map if cell["state"] == "refuted"]
    assert np.all(classes_under(path, levels, [tuple(cell["counterexample"].values()) for cell in refuted]) != own)
    assert all(cell[side][0] <= at <= cell[side][1] for cell in refuted for side, at in cell["counterexample"].items())

    inner = model.image(levels, **result.proved_range, certificate=True)
    assert (inner.verdict, inner.evidence, inner.proved_range) == ("robust", "proof", result.proved_range)
    assert surefoot.verify(path, inner.certificate).valid
    json.dumps(result.to_dict(), allow_nan=False)


def test_the_largest_range_stops_one_cell_short_of_the_boundary(meter):
    result = meter.image(GREY, (1, 1), (-0.16, 0.32))
    assert result.proved_range == {"contrast": [1, 1], "brightness": [-0.16, 0.08]}
    assert (result.counterexample["brightness"], result.counterexample["class"]) == (0.11, "1")


def test_a_range_smaller_than_a_cell_is_still_found(meter):
    found = meter.image(GREY, (-20, 20), (-9, 9)).proved_range
    assert found["contrast"][0] < 1 < found["contrast"][1]
    assert 0.45 < 0.4 * found["contrast"][1] + found["brightness"][1] < 0.5


def test_clipping_is_exact(meter):
    """Two thirds of the picture are black, so no contrast can lift its mean to a half."""
    red = np.tile(np.uint8([200, 0, 0]), (4, 4, 1))
    assert meter.image(red, (1, 50), (-0.5, 0.24)).verdict == "robust"
    assert meter.image(red, (1, 50), (-0.5, 0.26)).verdict == "not_robust"


def test_a_failure_between_the_points_of_any_grid_is_found(tmp_path):
    """The second score is a spike, 0.0004 wide, around β = 0.03145."""
    pixels = np.array([[0.0, 0.0002], [0.0004, 0.5]]) + np.array([[0.96835] * 2, [0.96835, 0]])
    path = save_linear(tmp_path / "m.onnx", (2, 2), [[0, 0, 0, 0], [-1, 2, -1, 0]], [0.0001, 0])
    result = Model.load(path).image(pixels, (1, 1), (-0.1, 0.1))
    assert result.verdict == "not_robust"
    assert result.counterexample["brightness"] == pytest.approx(0.03145, abs=1e-4)
    assert [cell["state"] for cell in result.map].count("refuted") == 1


def test_a_named_target_that_the_picture_misses(meter):
    result = meter.image(GREY, (0.9, 1.1), (-0.03, 0.01), target="1")
    assert (result.counterexample["contrast"], result.counterexample["brightness"]) == (1, 0)
    assert (result.picture["class"], result.proved_range) == ("0", None)


def test_a_range_without_the_original_light(meter):
    result = meter.image(GREY, (0.2, 0.5), (0, 0.1))
    assert (result.verdict, result.proved_range) == ("robust", None)


def test_unknown_answers(meter):
    thin = meter.image(GREY, (1, 1), (0, 0.1 - 1e-6))
    assert (thin.verdict, thin.reason) == ("unknown", TOO_THIN)
    assert [cell["state"] for cell in thin.map][-2:] == ["proved", "open"]
    late = meter.image(GREY, (0.9, 1.1), timeout=0, certificate=True)
    assert (late.verdict, late.reason, late.certificate) == ("unknown", TIMED_OUT, None)
    assert {cell["state"] for cell in late.map} == {"open"}


def test_without_a_map(meter):
    result = meter.image(GREY, (1, 2), map=False)
    assert (result.verdict, result.map, result.proved_range) == ("not_robust", None, None)


def test_the_milp_engine(meter):
    assert meter.image(GREY, (0.9, 1.1), (-0.5, 0.05), engine="milp").verdict == "robust"


def test_saving_in_8_bits_can_change_the_class(tmp_path):
    model = Model.load(save_linear(tmp_path / "m.onnx", (2, 2), [[0] * 4, [0.25] * 4], [0.401, 0]))
    view = model.relight(GREY, 1, 0.0015)
    assert (view["class"], view["saved_class"]) == ("1", "0")


@pytest.mark.parametrize(
    ("arguments", "field", "words"),
    [
        ({"contrast": (1.2, 0.8)}, "contrast", "Swap them"),
        ({"brightness": (0, np.nan)}, "brightness", "finite"),
        ({"brightness": 0.1}, "brightness", r"\[min, max\]"),
        ({"contrast": (0, 1e9)}, "contrast", "within"),
        ({"target": "cat"}, "target", "not a class"),
    ],
)
def test_bad_options_name_their_field(meter, arguments, field, words):
    with pytest.raises(InputError, match=words) as caught:
        meter.image(GREY, **arguments)
    assert caught.value.field == field
