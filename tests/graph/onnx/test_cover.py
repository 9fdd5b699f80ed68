"""The float cover of the layers as read is true of onnxruntime, where it fuses steps and where numbers cancel."""

import numpy as np
import pytest
from onnx import TensorProto

from surefoot.graph.layers import MAX_FOLDED_SCALE, Affine
from tests.graph.onnx.graphs import assert_covered, worst_error


def random_step(graph, operand, earlier, width, image):
    def wide(*shape):
        return graph.normal(*shape) * 10.0 ** graph.pick(0, 0, 0, 3, -3)

    def each_channel():
        return wide(*graph.pick((), (width, 1, 1) if image else (width,)))

    def product():
        if image:
            return graph.Conv(operand, wide(width, width, 3, 3), wide(width), pads=[1] * 4)
        return graph.Gemm(operand, wide(width, width), wide(width), alpha=graph.pick(1.0, 0.3))

    return graph.pick(
        product,
        product,
        lambda: graph.MatMul(operand, wide(3, 3) if image else wide(width, width)),
        lambda: graph.Add(operand, each_channel()),
        lambda: graph.Mul(operand, each_channel()),
        lambda: graph.Div(operand, each_channel()),
        lambda: graph.Add(operand, graph.pick(*earlier)),
        lambda: graph.Sub(graph.pick(*earlier), operand),
        lambda: graph.Max(operand, graph.pick(*earlier)),
        lambda: graph.BatchNormalization(operand, wide(width), wide(width), wide(width), wide(width) ** 2),
        lambda: graph.Relu(operand),
        lambda: graph.LeakyRelu(operand, alpha=0.1),
        lambda: graph.Clip(operand, -2.0, 30.0),
    )()


@pytest.mark.parametrize("seed", range(120))
def test_random_graphs(graph_of, seed):
    image, width = seed % 2, [1, 3, 8][seed % 3]
    graph = graph_of(["N", width, 3, 3] if image else ["N", width], seed=seed)
    earlier = ["x"]
    for _ in range(2 + seed % 7):
        earlier.append(random_step(graph, earlier[-1], earlier, width, image))
    assert_covered(graph)


CANCELLING = {
    "shifts": lambda g: g.Sub(g.Add("x", 1e6), 1e6),
    "branches": lambda g: g.Sub(g.Mul("x", 1e6 + 1), g.Mul("x", 1e6)),
    "weights": lambda g: g.MatMul(g.MatMul("x", [[1e6 + 1, 1e6]]), [[1.0], [-1.0]]),
    "copies": lambda g: g.MatMul(g.Concat("x", "x", axis=1), [[1e6 + 1], [-1e6]]),
    "gathered copies": lambda g: g.MatMul(g.Gather("x", [0, 0], axis=1), [[1e6 + 1], [-1e6]]),
}


@pytest.mark.parametrize("case", CANCELLING)
def test_what_cancels_over_the_reals_still_counts(graph_of, case):
    graph = graph_of(["N", 1])
    CANCELLING[case](graph)
    points = graph.normal(50, 1)
    model = assert_covered(graph, points)
    assert np.allclose(model.network(points), points, rtol=0, atol=1e-8)
    assert np.abs(graph.run(points, optimise=False) - points).max() > 1e-3


def test_a_sum_that_loses_every_term_comes_close_to_the_cover(graph_of):
    graph = graph_of([1, 1])
    total = "x"
    for _ in range(40):
        total = graph.Add(total, 2.0**-24)
    network, one = assert_covered(graph, np.ones((1, 1))).network, np.ones((1, 1))
    assert network(one) - graph.run(one) > 0.9 * worst_error(network, one)


def test_the_rounding_of_the_input_counts(graph_of):
    graph = graph_of([1, 1])
    graph.Identity("x")
    assert assert_covered(graph, np.array([[0.1], [16777217.0]])).network.layers[0].roundings == 1


def test_float32_in_a_float64_graph_sets_the_precision(graph_of):
    graph = graph_of([1, 3], dtype=np.float64)
    narrow = graph.Cast(graph.Relu(graph.dense("x", 3, 3)), to=TensorProto.FLOAT)
    graph.dense(graph.Cast(narrow, to=TensorProto.DOUBLE), 3, 2)
    layers = assert_covered(graph).network.layers
    assert [layer.precision for layer in layers if isinstance(layer, Affine)] == [np.float64, np.float32]


@pytest.mark.parametrize("factors", [(1e-30, 1e-12, 1e30, 1e12), (1e20, 1e-20), (1e30, 0.0), (4e3, 4e3, 4e3)])
def test_extreme_factors_do_not_hide_in_one_layer(graph_of, factors):
    graph = graph_of([1, 1])
    product = graph.MatMul("x", [[3.0]])
    for factor in factors:
        product = graph.Mul(product, [factor])
    values = assert_covered(graph).network.values(np.ones(1))
    assert np.abs(values).max() >= 3 * np.cumprod([1, *factors]).max() / MAX_FOLDED_SCALE
    assert len(values) > 2


def test_a_bias_counts_the_sum_it_may_join_even_beyond_an_extreme_factor(graph_of):
    graph = graph_of([1, 50, 1, 1])
    graph.Add(graph.Mul(graph.Conv("x", graph.normal(1, 50, 1, 1)), 1e-9), 1.0)
    assert [layer.roundings > 50 for layer in assert_covered(graph).network.layers] == [True, True]


def test_sums_of_sums_stay_small(graph_of):
    graph = graph_of([1, 2])
    total = "x"
    for _ in range(40):
        total = graph.Add(total, total)
    assert sum(len(layer.terms) for layer in assert_covered(graph).network.layers) < 200
