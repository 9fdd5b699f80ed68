import numpy as np
import pytest

from surefoot import Model
from surefoot_models import locate
from surefoot_models.gtsrb import signs
from tests.pictures import classes_under, scores

PATH = locate("gtsrb")[0]
MEANINGS = {
    "general-caution": "General caution",
    "keep-right": "Keep right",
    "no-entry": "No entry",
    "priority-road": "Priority road",
    "speed-limit-30": "Speed limit 30",
    "speed-limit-30-at-night": "Speed limit 30",
    "stop": "Stop",
    "yield": "Yield",
}


@pytest.fixture(scope="module")
def photographs(shared):
    with np.load(shared / "data/gtsrb/test.npz") as arrays:
        return arrays["images"], arrays["labels"]


def test_every_drawn_sign_is_read_rightly():
    model = Model.load("gtsrb")
    assert {name: model.relight(path)["class"] for name, path in signs().items()} == MEANINGS


def test_size_and_accuracy(photographs):
    images, labels = photographs
    assert PATH.stat().st_size < 2_000_000
    assert np.mean(scores(PATH, images.transpose(0, 3, 1, 2) / 255).argmax(axis=1) == labels) >= 0.9


def test_a_photograph_is_proved(photographs):
    image, label = photographs[0][0], photographs[1][0]
    model = Model.load("gtsrb")
    result = model.image(image, (0.8, 1.2), (-0.1, 0.1), certificate=True)
    assert (result.verdict, result.target) == ("robust", model.classes[label])
    assert result.certificate["proofs"]
    assert np.all(
        classes_under(PATH, image, np.random.default_rng(0).uniform([0.8, -0.1], [1.2, 0.1], (300, 2))) == label
    )


def test_a_third_partys_network_needs_no_feature_file(shared, photographs):
    model = Model.load(shared / "data/gtsrb/outside/model-german-traffic-sign-fast.onnx")
    result = model.image(photographs[0][1], (0.8, 1.2), (-0.1, 0.1), certificate=True)
    assert (result.verdict, result.target) == ("robust", str(photographs[1][1]))
