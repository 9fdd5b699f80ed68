"""Each operator against onnxruntime, with generated attributes."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from surefoot.graph.layers import Affine, Relu
from tests.graph.onnx.graphs import assert_covered

seeds = pytest.mark.parametrize("seed", range(12))
many_seeds = pytest.mark.parametrize("seed", range(40))


@many_seeds
def test_gemm(graph_of, seed):
    flip_a, flip_b, constant_first = seed & 1, seed >> 1 & 1, seed >> 2 & 1
    rows = 1 + seed % 3
    a, b = ((4, rows) if flip_a else (rows, 4)), ((3, 4) if flip_b else (4, 3))
    graph = graph_of([1, 12 if constant_first else 4 * rows], seed=seed, dtype=[np.float32, np.float64][seed % 5 == 0])
    operand = graph.Reshape("x", b if constant_first else a)
    operands = (graph.normal(*a), operand) if constant_first else (operand, graph.normal(*b))
    bias = graph.pick([], [graph.normal(3)], [graph.normal(rows, 1)], [graph.normal()], [graph.normal(rows, 3)])
    scales = {"alpha": graph.pick(1.0, -0.3), "beta": graph.pick(1.0, 2.7, 0.0)}
    graph.Gemm(*operands, *bias, transA=flip_a, transB=flip_b, **scales)
    assert_covered(graph)


@pytest.mark.parametrize(
    ("left", "right"),
    [
        *[((4,), (4,)), ((4,), (4, 3)), ((3, 4), (4,)), ((1, 4), (4, 1)), ((2, 4), (4, 3)), ((1, 2, 4), (4, 3))],
        *[((2, 1, 4), (2, 4, 3)), ((1, 4), (2, 4, 3)), ((2, 1, 3, 4), (5, 4, 2)), ((4,), (2, 4, 3))],
    ],
)
@pytest.mark.parametrize("constant_first", [False, True])
def test_matmul(graph_of, left, right, constant_first):
    shape = right if constant_first else left
    graph = graph_of([1, int(np.prod(shape))])
    operand = graph.Reshape("x", shape)
    graph.MatMul(*((graph.normal(*left), operand) if constant_first else (operand, graph.normal(*right))))
    assert_covered(graph)


def window_attributes(graph, axes, dilated=True):
    kernel = graph.whole(1, 3, axes)
    attributes = {"kernel_shape": kernel, "strides": graph.whole(1, 3, axes)}
    mode = graph.pick("NOTSET", "NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER")
    if mode.startswith("SAME"):  # onnxruntime runs SAME as specified only without dilations or gaps between windows
        return attributes | {"auto_pad": mode, "strides": np.minimum(kernel, attributes["strides"]).tolist()}
    if dilated:
        attributes["dilations"] = graph.whole(1, 2, axes)
    if mode == "VALID":
        return attributes | {"auto_pad": mode}
    return attributes | {"pads": [int(graph.rng.integers(taps)) for taps in kernel * 2]}


@many_seeds
def test_conv(graph_of, seed):
    axes, groups = 1 + seed % 3, 1 + seed % 4 // 2
    graph = graph_of(["N", 2 * groups, *[5, 7, 6][:axes]], seed=seed, opset=[7, 11, 22][seed // 3 % 3])
    attributes = window_attributes(graph, axes)
    kernels = graph.normal(3 * groups, 2, *attributes["kernel_shape"])
    graph.Conv("x", kernels, *graph.pick([], [graph.normal(3 * groups)]), group=groups, **attributes)
    assert_covered(graph)


@many_seeds
@pytest.mark.parametrize("operator", ["MaxPool", "AveragePool"])
def test_pooling(graph_of, seed, operator):
    axes, opset = 1 + seed % 3, [10, 19, 22][seed // 3 % 3]
    graph = graph_of([1, 2, *[5, 7, 6][:axes]], seed=seed, opset=opset)
    attributes = window_attributes(graph, axes, dilated=operator == "MaxPool" or opset >= 19)
    if "pads" in attributes:
        attributes["ceil_mode"] = graph.pick(0, 1)
    if operator == "AveragePool" and not attributes.get("ceil_mode"):  # together, they may be refused
        attributes["count_include_pad"] = graph.pick(0, 1)
    getattr(graph, operator)(graph.pick("x", graph.Relu("x"), graph.Mul("x", 0.3)), **attributes)
    assert_covered(graph)


@seeds
@pytest.mark.parametrize("operator", ["ReduceSum", "ReduceMean", "ReduceMax", "ReduceMin"])
def test_reductions(graph_of, seed, operator):
    graph = graph_of([1, 2, 3, 5], seed=seed, opset=[11, 18][seed % 2])
    axes, keep = graph.pick([1], [-1], [2, 3], [3, 1], []), graph.pick(0, 1)
    if graph.opset == 18:
        getattr(graph, operator)("x", np.array(axes, np.int64), keepdims=keep, noop_with_empty_axes=graph.pick(0, 1))
    else:
        getattr(graph, operator)("x", keepdims=keep, **({"axes": axes} if axes else {}))
    assert_covered(graph)


@seeds
@pytest.mark.parametrize("operator", ["Add", "Sub", "Mul", "Div", "Max", "Min", "Sum", "Mean", "PRelu"])
def test_elementwise_with_a_constant(graph_of, seed, operator):
    graph = graph_of([1, 2, 3], seed=seed)
    shapes = [(), (1,), (3,), (2, 1), (1, 2, 3)] + [(4, 1, 1)] * (operator != "PRelu")
    operands = [graph.pick("x", graph.MatMul("x", graph.normal(3, 3))), graph.normal(*graph.pick(*shapes))]
    getattr(graph, operator)(*operands[:: -1 if seed % 2 and operator not in ("Div", "PRelu") else 1])
    assert_covered(graph)


@pytest.mark.parametrize("operator", ["Add", "Sub", "Max", "Min", "Sum", "Mean"])
def test_elementwise_of_two_branches(graph_of, operator):
    graph = graph_of(["N", 3])
    branches = [graph.dense("x", 3, 3), graph.dense(graph.Relu("x"), 3, 1), "x"]
    getattr(graph, operator)(*branches[: 2 if operator in ("Add", "Sub") else 3])
    assert_covered(graph)


@pytest.mark.parametrize("mode", ["constant", "reflect", "edge", "wrap"])
@pytest.mark.parametrize("seed", range(6))
def test_pad(graph_of, seed, mode):
    graph = graph_of([1, 1, 4, 5], seed=seed, opset=19 if mode == "wrap" or seed % 2 else 9)
    top, left, bottom, right = graph.whole(-(mode == "constant"), 2, 4)
    pads, filling = [0, 0, top, left, 0, 0, bottom, right], graph.pick(0.0, -1.5)
    if graph.opset == 9:
        padded = graph.Pad("x", pads=pads, mode=mode, value=filling)
    else:
        padded = graph.Pad("x", [top, left, bottom, right], filling, [2, -1], mode=mode)
    graph.Conv(padded, graph.normal(2, 1, 2, 2))
    assert_covered(graph)


@pytest.mark.parametrize("operator", ["MaxPool", "AveragePool"])
@pytest.mark.parametrize("pads", [[0, 0], [1, 0]])
def test_zeros_padded_before_pooling_take_part_in_it(graph_of, operator, pads):
    graph = graph_of([1, 1, 6])
    getattr(graph, operator)(graph.Pad("x", [0, 0, 1, 0, 0, 1]), kernel_shape=[3], pads=pads)
    assert_covered(graph, -np.ones((1, 6)))


@seeds
def test_batch_normalization(graph_of, seed):
    shape = [["N", 3], [1, 3, 4], [1, 3, 2, 2]][seed % 3]
    graph = graph_of(shape, seed=seed, opset=[7, 9, 15, 15][seed % 4])
    spatial = seed != 4
    sizes = (3,) if spatial else shape[1:]
    statistics = [graph.normal(*sizes), graph.normal(*sizes), 50 * graph.normal(*sizes), graph.normal(*sizes) ** 2]
    attributes = graph.pick({}, {"epsilon": 0.01, "momentum": 0.5}) | ({} if spatial else {"spatial": 0})
    graph.BatchNormalization("x", *statistics, **attributes)
    assert_covered(graph)


CASES = {
    "leaky relu": lambda g: g.LeakyRelu("x"),
    "steep leaky relu": lambda g: g.LeakyRelu(g.Mul("x", 0.7), alpha=1.7),
    "negative leaky relu": lambda g: g.LeakyRelu("x", alpha=-0.4),
    "abs": lambda g: g.Abs(g.Add("x", 0.1)),
    "neg": lambda g: g.Neg("x"),
    "relu twice": lambda g: g.Relu(g.Relu("x")),
    "relu6": lambda g: g.Clip("x", 0.0, 6.0),
    "clip": lambda g: g.Clip("x", -0.3, 0.8),
    "clip above": lambda g: g.Clip("x", "", 0.0),
    "clip below": lambda g: g.Clip("x", -1.0, np.inf),
    "clip far away": lambda g: g.Clip("x", -1e30, 1e30),
    "clip crossed": lambda g: g.Clip("x", 1.0, -1.0),
    "global max": lambda g: g.GlobalMaxPool("x"),
    "global mean": lambda g: g.GlobalAveragePool("x"),
    "flatten": lambda g: g.MatMul(g.Flatten("x", axis=-2), g.normal(6, 2)),
    "transpose": lambda g: g.MatMul(g.Transpose("x", perm=[0, 2, 3, 1]), g.normal(4, 2)),
    "reshape": lambda g: g.MatMul(g.Reshape("x", [0, -1, 2]), g.normal(2, 3)),
    "squeeze": lambda g: g.Add(g.Unsqueeze(g.Squeeze("x", [0]), [1]), g.normal(2, 1, 1)),
    "slice": lambda g: g.Slice("x", [-1, 0], [-100, 2], [1, 3], [-2, 1]),
    "split": lambda g: g.Sub(*g.Split("x", [1, 3], axis=1, results=2)),
    "gather twice": lambda g: g.MatMul(g.Gather("x", [2, -1, 0], axis=3), g.normal(3, 2)),
    "gather elements": lambda g: g.GatherElements("x", g.rng.integers(3, size=(1, 4, 2, 2)), axis=3),
    "gather nd": lambda g: g.GatherND("x", [[0, 3], [0, 1]]),
    "concat": lambda g: g.Concat("x", g.normal(1, 1, 2, 3), g.Relu("x"), "x", axis=-3),
    "expand": lambda g: g.Expand("x", [2, 1, 1, 1]),
    "tile": lambda g: g.Tile("x", [1, 1, 2, 1]),
    "where": lambda g: g.Where(np.array([True, False, True]), "x", g.Relu("x")),
    "depth to space": lambda g: g.SpaceToDepth(g.DepthToSpace("x", blocksize=2, mode="CRD"), blocksize=2),
    "dropout": lambda g: g.Identity(g.Dropout("x", 0.5, False, results=2)[0]),
    "cast": lambda g: g.CastLike(g.Cast("x", to=TensorProto.DOUBLE), 0.0),
    "shape": lambda g: g.Reshape(
        g.Reshape("x", g.Unsqueeze(g.Size("x"), [0])), g.Concat(g.Shape("x", end=1), [-1], axis=0)
    ),
    "constants": lambda g: g.Mul("x", g.Tanh(g.Div(g.Constant(value_floats=[1.0, 2.0, 3.0]), 3.0))),
    "constant cancels": lambda g: g.Add("x", g.Sub(g.Add(g.normal(3), 1e7), 1e7)),
    "scaler": lambda g: g.Scaler(g.Flatten("x"), offset=g.normal(24).tolist(), scale=g.normal(24).tolist()),
    "imputer": lambda g: g.Imputer(g.Flatten("x"), imputed_value_floats=[1.0], replaced_value_float=np.nan),
    "extractor": lambda g: g.ArrayFeatureExtractor(g.Flatten("x"), [5, 2]),
    "vectorizer": lambda g: g.FeatureVectorizer(g.Flatten("x"), g.Flatten(g.Relu("x")), inputdimensions=[24, 24]),
    "regressor": lambda g: g.LinearRegressor(g.Flatten("x"), coefficients=g.normal(48).tolist(), targets=2),
}


@pytest.mark.parametrize("case", CASES)
def test_other_operators(graph_of, case):
    graph = graph_of(["N", 4, 2, 3])
    CASES[case](graph)
    assert_covered(graph)


def test_attributes_of_old_opsets(graph_of):
    graph = graph_of([1, 4, 1], opset=7)
    part = graph.Slice(graph.Squeeze("x", axes=[2]), starts=[1], ends=[4], axes=[1])
    graph.Clip(graph.Clip(graph.Dropout(part, ratio=0.3), min=-0.5), max=0.7)
    assert assert_covered(graph).network.neurons == 6


@pytest.mark.parametrize("condition", [True, False])
def test_a_branch_on_a_constant_is_followed(graph_of, condition):
    def branch(operator):
        node = helper.make_node(operator, ["x", "k"], ["y"])
        weights = [numpy_helper.from_array(np.float32([3.0]), "k")]
        return helper.make_graph([node], operator, [], [helper.make_empty_tensor_value_info("y")], weights)

    graph = graph_of([1, 2])
    graph.If(np.array(condition), then_branch=branch("Add"), else_branch=branch("Mul"))
    assert assert_covered(graph).network(np.ones(2)).tolist() == [4 if condition else 3] * 2


def test_a_plain_network_has_no_needless_layer(graph_of):
    graph = graph_of(["N", 5])
    scaled = graph.Div(graph.Sub(graph.Flatten("x"), graph.normal(5)), graph.normal(5))
    graph.Add(graph.MatMul(graph.Identity(graph.Relu(graph.dense(scaled, 5, 7))), graph.normal(7, 2)), graph.normal(2))
    scaling, first, relu, last = graph.read().network.layers
    assert scaling.terms[0][1].nnz == 5
    assert isinstance(relu, Relu)
    assert [type(layer.terms[0][1]) for layer in (first, last)] == [np.ndarray, np.ndarray]
    assert (first.roundings, last.roundings) == (5 + 1, 7 + 1)


def test_a_convolution_holds_only_its_taps_unless_it_is_a_dense_layer(graph_of):
    graph = graph_of([1, 2, 8, 8])
    graph.Conv(graph.Relu(graph.Conv("x", graph.normal(4, 2, 3, 3))), graph.normal(5, 4, 6, 6))
    sliding, _, dense = graph.read().network.layers
    assert sliding.terms[0][1].nnz == 4 * 6 * 6 * 2 * 3 * 3
    assert isinstance(dense.terms[0][1], np.ndarray)


def test_a_relu_moves_behind_max_pooling(graph_of):
    graph = graph_of([1, 1, 6, 6])
    graph.MaxPool(graph.Relu("x"), kernel_shape=[3, 3], strides=[3, 3])
    network = assert_covered(graph).network
    assert network.neurons == 4 * (8 + 1)
    relus = [layer for layer in network.layers if isinstance(layer, Relu)]
    assert len(relus) == 4 + 1
    assert all(isinstance(network.layers[relu.source - 1], Affine) for relu in relus)
