"""Graphs that onnxruntime fuses although their constants differ, where no sample would show it."""

import numpy as np
import onnx
import pytest

from surefoot import InputError, Model


def loaded(graph):
    onnx.save(graph.model(), graph.path)
    return Model.load(graph.path)


def normalised(graph, exponent):
    x, switch = (graph.Gather("x", np.array(columns), axis=1) for columns in ([0, 1, 2], [3]))
    centred = graph.Sub(x, graph.ReduceMean(x, axes=[-1]))
    spread = graph.Sqrt(graph.Add(graph.ReduceMean(graph.Pow(centred, exponent), axes=[-1]), 1e-5))
    y = graph.Add(graph.Mul(graph.Div(centred, spread), np.full(3, 1.5)), np.ones(3))
    away = graph.Relu(graph.Gemm(switch, np.array([[1.0, -1]]), np.array([-500.005, 500.005])))
    lead = graph.Gemm(y, np.array([[0.0], [0], [1]]), np.array([-2.0]))
    graph.Sub(np.array(0.7), graph.Relu(graph.Add(lead, graph.Gemm(away, np.full((2, 1), -100.0)))))
    return graph


@pytest.mark.parametrize("exponent", [4.0, 2.0001])
def test_a_normalisation_with_another_exponent_is_refused(graph_of, exponent):
    with pytest.raises(InputError, match="as a square"):
        loaded(normalised(graph_of(["N", 4]), exponent))


def test_a_true_normalisation_is_read(graph_of):
    assert loaded(normalised(graph_of(["N", 4]), 2.0)).check([1, 2, 4, 500], 0.01).verdict == "not_robust"


@pytest.mark.parametrize("gate", ["Erf", "Tanh"])
@pytest.mark.parametrize("half_last", [False, True])
@pytest.mark.parametrize(
    ("half", "one", "inner"), [(0.5, 1, 1), (0.5000049, 1, 1), (0.5, 1.00001, 1), (0.5, 1, 1.000005)]
)
def test_a_gelu_is_read_only_with_its_own_constants(graph_of, gate, half_last, half, one, inner):
    graph = graph_of(["N", 1])
    x = graph.Gemm("x", np.ones((1, 1)), np.array([8.0]))
    if gate == "Erf":
        opening = graph.Erf(graph.Div(x, inner * 2**0.5))
    else:
        opening = graph.Tanh(graph.Mul(graph.Add(x, graph.Mul(graph.Pow(x, 3.0), 0.044715)), inner * 0.7978845608))
    opening = graph.Add(opening, float(one))
    y = graph.Mul(graph.Mul(x, opening), half) if half_last else graph.Mul(graph.Mul(x, half), opening)
    graph.Sub(y, 7.0)
    if (half, one, inner) == (0.5, 1, 1):
        assert loaded(graph).check([0.0], 0.1).verdict == "robust"
    else:
        with pytest.raises(InputError, match="as a GELU's"):
            loaded(graph)
