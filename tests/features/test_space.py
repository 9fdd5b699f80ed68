from dataclasses import replace

import numpy as np
import onnxruntime
import pytest

from surefoot.errors import InputError
from surefoot.features.file import FeatureSet
from surefoot.features.space import Space
from surefoot.graph.cover import cover_of
from surefoot.graph.file import Column
from surefoot.graph.onnx import read_onnx
from tests.networks import random_weights, save_onnx

COLOUR = {"name": "colour", "type": "category", "values": ["red", "blue"]}


@pytest.fixture
def file_with(tmp_path):
    return lambda inputs: read_onnx(save_onnx(tmp_path / "m.onnx", random_weights(0, [inputs, 4, 2])))


def features_of(*entries, **model):
    return FeatureSet.from_mapping({"feature": entries, "model": model}, "f.toml")


def test_plain_numbers_need_no_layer(file_with):
    file = file_with(2)
    assert Space(features_of({"name": "a"}, {"name": "b"}), file).network is file.network


def test_encoding_and_scaling_match_doing_it_by_hand(file_with, tmp_path):
    features = features_of(
        {"name": "age", "type": "integer", "offset": 40, "scale": 10},
        COLOUR | {"encoding": "one_hot"},
        {"name": "size", "type": "ordinal", "values": ["s", "m", "l"], "encoding": "index", "offset": 1, "scale": 2},
        {"name": "doors", "type": "ordinal", "values": [2, 5]},
    )
    space, point = Space(features, file_with(5)), {"age": 25, "colour": "blue", "size": "l", "doors": 5}
    vector = space.encode(point)
    expected = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, {"x": np.float32([[-1.5, 0, 1, 0.5, 5]])})[0]
    assert vector.tolist() == [25, 0, 1, 0, 0, 1, 0, 1]
    assert repr(space.decode(vector)) == repr(point)
    assert space.run(vector[None]) == pytest.approx(expected)
    assert space.network(vector[None]) == pytest.approx(expected, abs=1e-5)


def test_values_may_be_some_of_the_graphs_in_any_order(file_with):
    file = replace(file_with(3), columns=(Column("colour", ("blue", "green", "red")),))
    space = Space(features_of(COLOUR), file)
    assert space.inputs(space.encode({"colour": "red"})).tolist() == [[0, 0, 1]]
    with pytest.raises(InputError, match=r"no value 'gren' of colour. Did you mean 'green'"):
        Space(features_of(COLOUR | {"values": ["gren"]}), file)
    with pytest.raises(InputError, match="takes colour as a category"):
        Space(features_of({"name": "colour"}), file)


@pytest.mark.parametrize(("offset", "scale"), [(0.1, 0.3), (1e6 + 0.7, 3.3), (-7.77, -1e-3), (5e8 + 1, 3e9), (0, 1e-9)])
def test_the_cover_holds_for_scaling_done_in_float32(file_with, offset, scale):
    file = file_with(1)
    network = Space(features_of({"name": "a", "offset": offset, "scale": scale}), file).network
    values = offset + scale * np.random.default_rng(0).normal(size=(5000, 1))
    exact, error = values, np.zeros_like(values)
    for layer in network.layers[: -len(file.network.layers)]:
        weight = layer.terms[0][1].toarray().item()
        error = abs(weight) * error + cover_of(layer, True).rate * (np.abs(weight * exact) + layer.bias_size)
        exact = weight * exact + layer.bias
    v, o, s = np.float32(values), np.float32(offset), np.float32(scale)
    for computed in [(v - o) / s, (v - o) * (1 / s), v * (1 / s) - o * (1 / s)]:
        assert np.all(np.abs(computed - exact) <= error)
    assert np.all(error <= 2e-6 * (np.abs(values) + abs(offset)) / abs(scale))


@pytest.mark.parametrize(
    ("features", "message"),
    [
        (features_of({"name": "a"}), "1 features, but the model takes 2"),
        (features_of(COLOUR), 'needs encoding = "one_hot"'),
        (features_of({"name": "a"}, COLOUR), "takes a number for colour"),
        (features_of({"name": "b"}, {"name": "a"}), "feature 1 is b, but the model's input 1 is a"),
        (features_of({"name": "mine"}, {"name": "a"}), "feature 2 is a, but the model's input 2 is b"),
        (features_of({"name": "B"}, {"name": "A"}), "feature 1 is B, but the model's input 1 is a"),
        (features_of({"name": "a"}, {"name": "b"}, classes=["yes", "other"]), "model's order"),
        (features_of({"name": "a"}, {"name": "b"}, classes=["Yes", "No"]), "model's order"),
        (features_of({"name": "a"}, {"name": "b"}, classes=[1, 2, 3]), "3 classes, but the model has 2"),
        (features_of({"name": "a"}, {"name": "b"}, classes=["yes", "no"]), "model's order"),
    ],
)
def test_a_file_that_does_not_fit_is_refused(file_with, features, message):
    file = replace(file_with(2), columns=(Column("a"), Column("b")), classes=("no", "yes"))
    with pytest.raises(InputError, match=f"f.toml does not fit .*m.onnx: .*{message}"):
        Space(features, file)
