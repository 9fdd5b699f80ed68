import pytest

from surefoot import InputError, Model
from surefoot.claims.noise import noise_box
from tests.classifiers import linear, make_model
from tests.networks import save_onnx

FEATURES = [
    {"name": "a", "type": "integer", "range": [0, 100], "codes": [-9]},
    {"name": "b", "range": [0, 10], "noise": 2},
    {"name": "c", "range": [0, 1], "noise": 0},
    {"name": "d", "type": "ordinal", "values": ["low", "high"], "encoding": "index"},
]
POINT = {"a": 50, "b": 5, "c": 0.5, "d": "high"}


@pytest.fixture
def classifier(tmp_path):
    return make_model(tmp_path / "m.onnx", linear([1, 1, 1, 1], 0), FEATURES).classifier


def test_noise_scales_with_the_range_or_the_stated_scale_and_leaves_categories_alone(classifier):
    box = noise_box(classifier, POINT, 0.125)
    assert box.lower.tolist() == [37.5, 4.75, 0.5, 0, 1]
    assert box.upper.tolist() == [62.5, 5.25, 0.5, 0, 1]


@pytest.mark.parametrize(
    ("value", "ends"),
    [(5, (0, 17.5)), (105, (92.5, 105)), (200, (187.5, 200)), (-2, (-2, 10.5)), (-9, (-9, -9)), (-9.00005,) * 2],
)
def test_noise_is_clipped_to_the_range_always_holds_the_value_and_spares_codes(classifier, value, ends):
    box = noise_box(classifier, POINT | {"a": value}, 0.125)
    assert (box.lower[0], box.upper[0]) == (ends if isinstance(ends, tuple) else (ends, ends))


def test_changed_noise_shakes_only_what_differs_from_the_original(classifier):
    box = noise_box(classifier, POINT, 0.125, "changed", POINT | {"b": 4})
    assert (box.upper - box.lower).tolist() == [0, 0.5, 0, 0, 0]
    with pytest.raises(InputError, match="original"):
        noise_box(classifier, POINT, 0.125, "changed")


def test_without_a_feature_file_noise_is_a_plain_ball(tmp_path):
    classifier = Model.load(save_onnx(tmp_path / "m.onnx", linear([1, 1], 0))).classifier
    box = noise_box(classifier, {"x0": 1e3, "x1": -4}, 2)
    assert (box.lower.tolist(), box.upper.tolist()) == ([998, -6], [1002, -2])
