"""Steps at the ends of what floats hold, in one narrow cell that no sample meets."""

from contextlib import suppress
from dataclasses import replace
from functools import reduce

import numpy as np
import pytest
from onnx import TensorProto

from surefoot import InputError
from surefoot.graph.cover import cover_of
from surefoot.graph.onnx.operators import steps
from tests.forests import ensemble
from tests.graph.onnx.graphs import session_for
from tests.graph.onnx.test_piecewise import as_model


def between(graph, low, high):
    return graph.And(graph.Greater("x", low), graph.Less("x", high))


def sign_of(graph, condition):
    return graph.Where(condition, np.float32(1), np.float32(-1))


def large(graph, condition):
    """2⁵³ + 1 or 0, from smaller numbers."""
    return graph.Mul(graph.Where(condition, (2**53 + 1) // 3, 0), 3)


def chosen_beside_the_input(g, rare):
    return g.Equal(g.Sub(g.Where(rare, g.Where(rare, large(g, rare), "x"), 0), 2**52), 2**52 + 1)


def encoded_beside_the_input(g, rare):
    both = g.Concat(g.Where(rare, 2**53 + 1, 0), g.Where(g.Less("x", 0), 0, g.Mul("x", 0)), axis=1)
    return g.Equal(g.Gather(g.LabelEncoder(both, keys_int64s=[2**53 + 1], values_int64s=[1]), [0], axis=1), 1)


@pytest.mark.parametrize("flips", [chosen_beside_the_input, encoded_beside_the_input])
def test_a_whole_number_that_float64_would_round(graph_of, flips):
    graph, rare = graph_of(["N", 1], dtype=np.int64), 2 * 10**9
    sign_of(graph, graph.Not(flips(graph, graph.Equal("x", rare))))
    with suppress(InputError):
        assert as_model(graph).check([rare - 7], 10).verdict != "robust"
    assert graph.run(np.array([[rare - 7], [rare]])).ravel().tolist() == [1, -1]


@pytest.mark.parametrize(("point", "delta"), [(2**60 + 2**36, 1), (2**60 + 2**36 + 1, 0), (2**52, 2**60)])
def test_an_input_that_float64_would_round_is_refused(graph_of, point, delta):
    graph = graph_of(["N", 1], dtype=np.int64)
    sign_of(graph, graph.LessOrEqual(graph.Cast("x", to=1), np.float32(2**60)))
    model = as_model(graph)
    assert graph.run(2**60 + 2**36 + np.array([[0], [1]])).ravel().tolist() == [1, -1]
    assert model.check([2**52], 1).verdict == "robust"
    with pytest.raises(InputError, match=r"reaches 2\^53"):
        model.check([point], delta)


def test_a_category_that_float64_would_round_is_refused(graph_of):
    graph = graph_of(["N", 1])
    graph.LabelEncoder("x", keys_floats=[2.0**60], values_floats=[1.0])
    with pytest.raises(InputError, match=r"2\^53 or more"):
        graph.read()


def test_a_text_that_ends_in_a_nul_is_refused(graph_of):
    graph = graph_of(["N", 1])
    graph.constants.append(TensorProto(name="odd", data_type=TensorProto.STRING, string_data=[b"a\0"]))
    text = graph.Where(between(graph, 10.0, 10.5), "odd", np.array("a", object))
    graph.LabelEncoder(text, keys_strings=["a"], values_floats=[1.0], default_float=-1.0)
    with pytest.raises(InputError, match="holds a NUL"):
        graph.read()
    assert graph.run(np.array([[9], [10.25]])).ravel().tolist() == [1, -1]


def test_a_negative_index_of_an_old_one_hot_is_refused(graph_of):
    graph = graph_of(["N", 1], opset=10)
    graph.OneHot(graph.Where(graph.Greater("x", 0.0), 1, -1), np.array(2), [0.0, 1.0])
    with pytest.raises(InputError, match="negative index"):
        graph.read()


def test_an_index_with_a_fraction_is_refused(graph_of):
    graph = graph_of(["N", 1])
    graph.OneHot(graph.Where(graph.Greater("x", 0.0), 1.5, 0.0), np.array(2), [0.0, 1.0])
    with pytest.raises(InputError, match="fractional"):
        graph.read()


def test_a_tree_that_only_asks_whether_a_computed_value_is_nan(graph_of):
    graph = graph_of(["N", 1])
    root = graph.Sqrt(graph.Sub(graph.Abs(graph.Sub("x", 3.25)), 0.001))
    code = graph.LabelEncoder(graph.input("c", ["N", 1], np.int64), keys_int64s=[0, 1], values_floats=[3.0, 4.0])
    ensemble(graph, graph.Concat(root, code, axis=1), [(0, "LEQ", np.inf, 0, (1, "LEQ", 3.5, 0, [1], [2]), [-1])])
    model = as_model(graph, target_range=[0, 9])
    assert [model.check([2.5, 1], delta).verdict == "robust" for delta in (0.2, 1)] == [True, False]
    assert session_for(graph.path).run(None, {"x": np.float32([[3.25]]), "c": np.array([[1]])})[0] == -1


def test_a_sum_with_a_constant_among_steps_may_be_fused_into_a_product(graph_of):
    """Each block of terms then rounds the sum up."""
    graph, terms = graph_of([1, 1]), 2048
    start = graph.Gather(graph.Concat(sign_of(graph, graph.Greater("x", 0.0)), [[2.0**24]], axis=1), [1], axis=1)
    spike = graph.Relu(graph.Gemm(graph.Abs(graph.Sub("x", 3.25)), [[-(2.0**37)]], [1.1 * 2**27]))
    total = graph.Add(graph.MatMul(graph.Tile(spike, [1, terms]), np.full((terms, 1), 2.0**-35)), start)
    sign_of(graph, graph.Less(total, 2.0**24 + 12))
    assert as_model(graph).check([3], 1, timeout=1).verdict != "robust"
    assert graph.run(np.array([[3.25]]), optimise=False) == 1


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


def divided(graph, z, level):
    """The divisors are tuned so that they round the `level` one way in turn, and the other way as one factor."""
    divisors = np.ones(10, np.float32)
    for at in list(range(10)) * 10:
        tried = np.tile(divisors, (2000, 1))
        tried[1:, at] = graph.rng.uniform(0.997, 1.003, 1999)
        in_turn = np.divide.reduce(np.insert(tried, 0, level, axis=1), axis=1)
        divisors = tried[np.argmax(in_turn - level * np.multiply.accumulate(1 / tried[:, ::-1], axis=1)[:, -1])]
    return reduce(graph.Div, divisors, z)


def test_factors_that_are_moved_across_a_product_and_also_stay_are_rounded_twice(graph_of):
    graph, level = graph_of(["N", 1]), np.float32(1.0123)
    z = divided(graph, "x", level)
    graph.Sub(z, graph.MatMul(z, [[1.0]]))
    [_, gap], point = graph.read().network.layers, np.array([[level]])
    assert graph.run(point, optimise=False) == 0 < graph.run(point)
    assert cover_of(gap, True).rate >= 10 * 3 * 2.0**-24 > graph.run(point) / level


def test_factors_of_a_table_that_are_moved_across_a_product_are_covered(graph_of):
    graph, level = graph_of(["N", 1]), np.float32(1.0123)
    graph.Neg(graph.MatMul(divided(graph, graph.Where(between(graph, 0.3, 0.31), level, 0.0), level), [[1.0]]))
    network, point = graph.read().network, np.array([[0.305]])
    alone, covered = (
        cover_of(each, True).rate for each in (replace(network.layers[-1], roundings=1), network.layers[-1])
    )
    assert alone < abs(graph.run(point) / network(point) - 1) <= covered


@pytest.mark.parametrize(("dtype", "ends"), [(np.float32, (70.0, 70.001)), (np.int64, (2**40, 2**40 + 9))])
def test_a_cell_that_is_misread_as_its_neighbours_is_caught(graph_of, monkeypatch, dtype, ends):
    graph = graph_of(["N", 1], dtype=dtype)
    sign_of(graph, between(graph, *ends))
    graph.read()
    monkeypatch.setitem(
        steps.RULES, "And", lambda _, operand: steps._selected(operand(0), steps._not(operand(0)), operand(0))
    )
    with pytest.raises(InputError, match="onnxruntime gives 1 "):
        graph.read()
