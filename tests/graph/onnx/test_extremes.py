"""Steps at the ends of what floats hold, in one narrow cell that no sample meets."""

from contextlib import suppress
from dataclasses import replace

import numpy as np
import pytest

from surefoot import InputError
from surefoot.graph.cover import cover_of
from surefoot.graph.onnx.operators import steps
from tests.graph.onnx.test_piecewise import as_model


def between(graph, low, high):
    return graph.And(graph.Greater("x", low), graph.Less("x", high))


def sign_of(graph, condition):
    return graph.Where(condition, np.float32(1), np.float32(-1))


def chosen_beside_the_input(g):
    return g.Greater(g.Where(rare := g.Equal("x", 37), g.Where(rare, 2**53 + 1, "x"), 0), 2**53)


def joined_with_the_input(g):
    both = g.Concat(g.Where(rare := g.Equal("x", 37), 2**53 + 1, 0), g.Where(rare, "x", 0), axis=1)
    return g.Greater(g.Gather(g.Where(rare, both, 0), [0], axis=1), 2**53)


@pytest.mark.parametrize("flips", [chosen_beside_the_input, joined_with_the_input])
def test_a_whole_number_that_float64_would_round(graph_of, flips):
    graph = graph_of(["N", 1], dtype=np.int64)
    sign_of(graph, graph.Not(flips(graph)))
    with suppress(InputError):
        assert as_model(graph).check([30], 10).verdict != "robust"
    assert graph.run(np.array([[30], [37]])).ravel().tolist() == [1, -1]


def test_a_root_of_minus_infinity(graph_of):
    graph = graph_of(["N", 1])
    base = graph.Where(between(graph, 1.0, 2.0), -np.inf, graph.Neg(graph.Add(graph.Abs("x"), 1.0)))
    sign_of(graph, graph.IsNaN(graph.Pow(base, 0.5)))
    assert as_model(graph).check([0], 3).verdict != "robust"
    assert graph.run(np.array([[0], [1.5]])).ravel().tolist() == [1, -1]


def test_a_slope_that_underflows_where_the_values_do_not(graph_of):
    graph = graph_of(["N", 1], dtype=np.float64)
    z = graph.Where(between(graph, 1.1e29, 1.2e29), "x", 0.0)
    for factor in (1e-165, 1e-165, 1e151, 1e150):
        z = graph.Mul(z, factor)
    graph.Sub(0.5, z)
    assert as_model(graph).check([1e29], 0.5e29).verdict != "robust"
    assert graph.run(np.array([[1.15e29]])) < 0


def test_factors_of_a_table_that_are_moved_across_a_product_are_covered(graph_of):
    """The divisors are tuned so that they round one way in turn, and the other way as one factor."""
    graph, level = graph_of(["N", 1]), np.float32(1.0123)
    divisors = np.ones(10, np.float32)
    for at in list(range(10)) * 10:
        tried = np.tile(divisors, (2000, 1))
        tried[1:, at] = graph.rng.uniform(0.997, 1.003, 1999)
        in_turn = np.divide.reduce(np.insert(tried, 0, level, axis=1), axis=1)
        divisors = tried[np.argmax(in_turn - level * np.multiply.accumulate(1 / tried[:, ::-1], axis=1)[:, -1])]
    z = graph.Where(between(graph, 0.3, 0.31), level, 0.0)
    for divisor in divisors:
        z = graph.Div(z, divisor)
    graph.Neg(graph.MatMul(z, [[1.0]]))
    network, point = graph.read().network, np.array([[0.305]])
    alone, covered = (
        cover_of(each, True).rate for each in (replace(network.layers[-1], roundings=1), network.layers[-1])
    )
    assert alone < abs(graph.run(point) / network(point) - 1) <= covered


def test_a_cell_that_is_misread_as_its_neighbours_is_caught(graph_of, monkeypatch):
    graph = graph_of(["N", 1])
    sign_of(graph, graph.Greater(graph.Where(between(graph, 70.0, 70.001), graph.Mul("x", 3.0), 0.0), 200.0))
    graph.read()
    monkeypatch.setitem(
        steps.RULES, "And", lambda _, operand: steps._selected(operand(0), steps._not(operand(0)), operand(0))
    )
    with pytest.raises(InputError, match="onnxruntime gives 1 "):
        graph.read()
