"""Files, batches, limits and refusals."""

import gzip
import hashlib
import pickle

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

from surefoot.errors import InputError
from surefoot.graph.onnx import limits, operators, read_onnx
from surefoot.graph.onnx.tensor import times
from tests.graph.onnx.graphs import assert_covered
from tests.networks import as_network, random_weights, save_onnx

PAIRS = random_weights(0, [3, 20, 2])


@pytest.mark.parametrize("batch", [1, 4, "N"])
@pytest.mark.parametrize("spelt_out", [False, True])
def test_any_number_of_rows_runs_whatever_the_batch_size(graph_of, batch, spelt_out):
    graph = graph_of([batch, 2, 3])
    shape = [1 if batch == "N" else batch, -1] if spelt_out else [-1, 6]
    graph.dense(graph.Relu(graph.Reshape("x", shape)), 6, 2)
    model = graph.read()
    assert (model.shape, model.network.inputs, len(model.columns)) == ((2, 3), 6, 6)
    for rows in (0, 1, 5, 300):
        points = graph.normal(rows, 6)
        assert model.run(points).shape == (rows, 2)
        assert np.allclose(model.run(points), model.network(points), atol=1e-5)


@pytest.mark.parametrize("shape", [[4], [4, 1]])
def test_an_input_without_a_batch_axis(graph_of, shape):
    graph = graph_of(shape)
    graph.MatMul(graph.normal(3, 4), "x")
    assert assert_covered(graph).shape == tuple(shape)


def test_inputs_whose_first_axes_differ_are_one_sample(graph_of):
    graph = graph_of([3, 2])
    graph.Add("x", graph.input("shift", [2], np.float32))
    assert graph.read().run(np.arange(8.0)[None]).tolist() == [[6, 8, 8, 10, 10, 12]]


def test_samples_that_affect_each_other_are_one_sample(graph_of):
    graph = graph_of([3, 2])
    graph.Sub("x", graph.ReduceMean("x", axes=[0]))
    assert assert_covered(graph).network.inputs == 6


def test_nodes_out_of_order_and_unused_nodes(graph_of):
    graph = graph_of([1, 2])
    graph.Sin("x")
    output = graph.dense(graph.Relu("x"), 2, 2)
    graph.nodes.reverse()
    assert graph.read(output).network.neurons == 2


def test_a_model_survives_pickling_and_changes_to_its_file(tmp_path):
    path = save_onnx(tmp_path / "m.onnx", PAIRS)
    model = read_onnx(path)
    assert model.sha256 == hashlib.sha256(path.read_bytes()).hexdigest()
    save_onnx(path, random_weights(1, [3, 20, 2]))
    assert np.allclose(pickle.loads(pickle.dumps(model)).run(np.eye(3)), as_network(PAIRS)(np.eye(3)), atol=1e-5)


@pytest.fixture
def external(tmp_path):
    """A model in a folder of its own, with its weights in weights.bin."""
    path = tmp_path / "inner" / "m.onnx"
    path.parent.mkdir()
    model = onnx.load(save_onnx(path, PAIRS))
    onnx.save(model, path, save_as_external_data=True, location="weights.bin", size_threshold=0)
    return path


def test_external_data_is_hashed_and_read_once(external):
    data = external.with_name("weights.bin")
    model = read_onnx(external)
    assert model.external == {"weights.bin": hashlib.sha256(data.read_bytes()).hexdigest()}
    data.write_bytes(bytes(data.stat().st_size))
    assert np.allclose(model.run(np.eye(3)), as_network(PAIRS)(np.eye(3)), atol=1e-5)


@pytest.mark.parametrize("how", ["parent", "absolute", "link"])
def test_external_data_outside_the_folder_is_refused(external, tmp_path, how):
    outside = external.with_name("weights.bin").rename(tmp_path / "weights.bin")
    external.with_name("link.bin").symlink_to(outside)
    model = onnx.load(external, load_external_data=False)
    for tensor in model.graph.initializer:
        tensor.external_data[0].value = {"parent": "../weights.bin", "absolute": str(outside), "link": "link.bin"}[how]
    external.write_bytes(model.SerializeToString())
    with pytest.raises(InputError, match="outside the model's folder"):
        read_onnx(external)


@pytest.mark.parametrize("key", ["prepacked_0", "location"])
def test_external_data_with_entries_that_a_runtime_may_prefer_is_refused(external, key):
    model = onnx.load(external, load_external_data=False)
    model.graph.initializer[0].external_data.add(key=key, value="weights.bin")
    external.write_bytes(model.SerializeToString())
    with pytest.raises(InputError, match="a runtime's own"):
        read_onnx(external)


def test_external_data_that_is_short_or_missing_is_named(external):
    external.with_name("weights.bin").write_bytes(b"1234")
    with pytest.raises(InputError, match=r"'weights\.bin' is cut short"):
        read_onnx(external)
    external.with_name("weights.bin").unlink()
    with pytest.raises(InputError, match=r"'weights\.bin' cannot be used: there is no such file"):
        read_onnx(external)


@pytest.mark.parametrize("content", [b"", b"a,b\n1,2\n", b"PK\x03\x04 a torch checkpoint", bytes(range(256))])
def test_a_file_that_is_not_onnx(tmp_path, content):
    (tmp_path / "m.onnx").write_bytes(content)
    with pytest.raises(InputError, match=r"m\.onnx: this is not an ONNX file"):
        read_onnx(tmp_path / "m.onnx")


def test_a_gzipped_file(tmp_path, monkeypatch):
    data, path = save_onnx(tmp_path / "m.onnx", PAIRS).read_bytes(), tmp_path / "m.onnx.gz"
    path.write_bytes(gzip.compress(data))
    assert np.allclose(read_onnx(path).run(np.eye(3)), as_network(PAIRS)(np.eye(3)), atol=1e-5)
    path.write_bytes(gzip.compress(data)[:-20])
    with pytest.raises(InputError, match="damaged"):
        read_onnx(path)
    path.write_bytes(gzip.compress(bytes(10**6)))
    monkeypatch.setattr(limits, "FILE_BYTES", limits.Limit(10**5, "bytes"))
    with pytest.raises(InputError, match="limit is 100,000"):
        read_onnx(path)


def test_a_path_that_is_no_file(tmp_path):
    with pytest.raises(InputError, match="no such file"):
        read_onnx(tmp_path / "m.onnx")
    with pytest.raises(InputError, match="not a file"):
        read_onnx(tmp_path)


def test_a_damaged_file_is_refused_or_read_but_never_crashes(graph_of):
    graph = graph_of(["N", 1, 3, 3])
    pooled = graph.MaxPool(graph.Conv("x", graph.normal(1, 1, 2, 2), pads=[1, 0, 0, 1]), kernel_shape=[2, 2])
    graph.Softmax(graph.dense(graph.LeakyRelu(graph.Reshape(pooled, [-1, 4]), alpha=0.1), 4, 2))
    whole, refused = graph.model().SerializeToString(), 0
    for _ in range(400):
        damaged = bytearray(whole)
        damaged[graph.rng.integers(len(whole))] = graph.rng.integers(256)
        graph.path.write_bytes(damaged)
        try:
            read_onnx(graph.path)
        except InputError as error:
            refused += str(error).startswith("model.onnx: ")
    assert refused > 200


REFUSED = {
    r"node 'floor0' \(Floor\): this operator is not supported. Bins work as": lambda g: g.Floor("x"),
    r"'c0' holds NaN or infinite weights": lambda g: g.MatMul("x", [[1.0], [np.nan]]),
    r"add0.*NaN or infinite": lambda g: g.Add("x", np.inf),
    r"'alpha' holds NaN": lambda g: g.LeakyRelu("x", alpha=np.nan),
    r"matmul0.*must be a constant": lambda g: g.MatMul("x", "x"),
    r"divides by zero": lambda g: g.Div("x", [1.0, 0.0]),
    r"weights take 3 numbers": lambda g: g.dense("x", 3, 2),
    r"add0.*malformed": lambda g: g.Add("x", g.normal(3)),
    r"attribute 'broadcast' is not supported": lambda g: g.Add("x", 1.0, broadcast=1),
    r"transpose0.*shuffle": lambda g: g.Transpose("x", shuffle=1),
    r"training_mode = 1": lambda g: g.BatchNormalization("x", *[[1.0, 1.0]] * 4, training_mode=1),
    r"variance is not positive": lambda g: g.BatchNormalization("x", *[[1.0, -1.0]] * 4),
    r"dropout0.*training mode": lambda g: g.Dropout("x", 0.5, True),
    r"dropout0.*in training mode": lambda g: g.Add("x", g.Dropout([1.0, 1.0], 0.001, True)),
    r"random": lambda g: g.Add("x", g.RandomNormal(shape=[2], scale=1e-9)),
    r"cast to float16": lambda g: g.Cast("x", to=TensorProto.FLOAT16),
    r"quantised": lambda g: g.MatMul("x", g.DequantizeLinear(np.int8([[1], [2]]), 0.1)),
    r"cut to a whole one": lambda g: g.Cast(g.Cast("x", to=TensorProto.INT64), to=TensorProto.FLOAT),
    r"domain 'com\.example'": lambda g: g.Relu("x", domain="com.example"),
    r"where2.*not a piecewise function": lambda g: g.Where(g.Less("x", 0.0), "x", g.Gather("x", [1, 0], axis=1)),
    r"cannot hold the categories": lambda g: g.OneHotEncoder("x", cats_strings=["a", "b"]),
    r"'x' cannot hold": lambda g: g.OneHotEncoder("x", cats_int64s=[0, 2**24 + 1]),
    r"'y' is undefined": lambda g: g.Relu("y"),
    r"its own result": lambda g: g.Relu(g.Add("x", "relu1_0")),
    r"no output holds scores": lambda g: g.Relu([1.0]),
    r"limit is 64,000,000": lambda g: g.Add("x", g.ConstantOfShape([10**6, 10**6, 1])),
    r"limit is 4,000,000": lambda g: g.Add(g.Add("x", np.zeros((3000, 1, 1))), np.zeros((3000, 1))),
}


@pytest.mark.parametrize("message", REFUSED)
def test_refusals_name_the_file_and_the_cause(graph_of, message):
    graph = graph_of(["N", 2])
    REFUSED[message](graph)
    with pytest.raises(InputError, match=rf"^model\.onnx: .*{message}"):
        graph.read()


@pytest.mark.parametrize(
    ("shape", "dtype", "message"),
    [
        (["N", 2], np.float16, "'x' is float16"),
        (["N", "W"], np.float32, "'x' has no fixed shape"),
        (["N", 2], np.int64, "no floating-point scores"),
        ([1, 10**6, 10**6], np.float32, "the limit is"),
        ([1, 1_000_001], np.float32, "1,000,001 neurons"),
    ],
)
def test_inputs_that_are_refused(graph_of, shape, dtype, message):
    graph = graph_of(shape, dtype=dtype)
    graph.Relu("x")
    with pytest.raises(InputError, match=message):
        graph.read()


def test_a_file_over_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "m.onnx").open("wb") as file:
        file.truncate(limits.FILE_BYTES.most + 1)
    with pytest.raises(InputError, match="bytes, and the limit is"):
        read_onnx(tmp_path / "m.onnx")


def test_local_functions_are_expanded(graph_of):
    graph = graph_of([1, 2])
    graph.Block("x", domain="local")
    model = graph.model()
    body = [helper.make_node("Relu", ["a"], ["b"])]
    model.functions.append(helper.make_function("local", "Block", ["a"], ["b"], body, model.opset_import[:1]))
    model.opset_import.append(helper.make_opsetid("local", 1))
    onnx.save(model, graph.path)
    assert read_onnx(graph.path).network(np.array([-1.0, 2.0])).tolist() == [0, 2]


@pytest.mark.parametrize("head", ["Identity", "Sigmoid", "Softmax"])
@pytest.mark.parametrize("depth", [1, 8])
@pytest.mark.parametrize("units", [1.0, 1e4])
def test_a_misreading_is_caught_on_loading(graph_of, monkeypatch, head, depth, units):
    graph = graph_of(["N", 30])
    hidden = graph.Div(graph.Sub("x", 5 * units + graph.normal(30)), units)
    for _ in range(depth):
        hidden = graph.Relu(graph.Gemm(hidden, graph.normal(30, 30) / 4, graph.normal(30) / 4))
    getattr(graph, head)(graph.dense(hidden, 30, 3))
    graph.read()
    read_relu = operators.READERS["Relu"]
    monkeypatch.setitem(operators.READERS, "Relu", lambda node: times(read_relu(node), 1.02))
    with pytest.raises(InputError, match="onnxruntime gives"):
        graph.read()


@pytest.mark.parametrize("size", [1e4, 1e8, 1e20, 1e37])
@pytest.mark.parametrize("head", [None, "Sigmoid", "Softmax"])
def test_huge_weights_that_cancel_or_overflow_still_load(tmp_path, size, head):
    (first, bias), (last, shift) = PAIRS
    pairs = [(np.vstack([first, first]), np.tile(bias, 2)), (np.hstack([last * (size + 1), -last * size]), shift)]
    assert read_onnx(save_onnx(tmp_path / "m.onnx", pairs, head)).network.neurons == 40


@pytest.mark.parametrize("seed", range(10))
def test_two_noisy_neurons_that_cancel_each_other_still_load(graph_of, seed):
    graph = graph_of(["N", 1], seed=seed)
    shifts = 2.0 ** (10 + seed) * np.array([1.000001, 0.999999])  # on either side of a step in precision
    noisy = graph.Relu(graph.Sub(graph.Add("x", shifts), shifts))
    graph.MatMul(noisy, [[1.0], [-1.0]])
    assert_covered(graph)
