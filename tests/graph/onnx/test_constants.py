"""Constants and branches that a runtime may fold otherwise than node by node, where no sample would show it."""

from contextlib import nullcontext

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper
from onnx.reference import ReferenceEvaluator

from surefoot import InputError
from surefoot.graph.onnx import read_onnx
from tests.graph.onnx.graphs import assert_covered, session_for

FAR = np.array([[10005.0]])


def bump(graph):
    """5 at `FAR`, and 0 on every sample."""
    return graph.Mul(graph.Relu(graph.Sub(1.0, graph.Abs(graph.Sub(graph.Relu("x"), FAR.item())))), 5.0)


def branch(graph, make):
    """The nodes that `make` adds, as a graph of their own."""
    start = len(graph.nodes)
    result = make()
    nodes, graph.nodes[start:] = graph.nodes[start:], []
    inner = {name: f"{name}/{graph.rng.integers(10**9)}" for node in nodes for name in node.output}
    for names in (names for node in nodes for names in (node.input, node.output)):
        names[:] = [inner.get(name, name) for name in names]
    return helper.make_graph(nodes, "branch", [], [helper.make_empty_tensor_value_info(inner[result])])


def either(graph, condition, then, otherwise, **keywords):
    return graph.If(condition, then_branch=branch(graph, then), else_branch=branch(graph, otherwise), **keywords)


def half_precision_sum(graph):
    one, little = (graph.Cast(each, to=TensorProto.FLOAT16) for each in (1.0, 1e-4))
    return graph.Cast(graph.Add(one, little), to=TensorProto.FLOAT)


def read(graph, model):
    onnx.save(model, graph.path)
    return read_onnx(graph.path)


@pytest.mark.parametrize(
    "condition",
    [lambda g: g.Equal(g.Mul(g.Div(1.0, 41.0), 41.0), 1.0), lambda g: g.Greater(half_precision_sum(g), 1.0)],
)
@pytest.mark.parametrize("batch", ["N", 1, 2])
def test_a_condition_that_the_optimiser_turns_is_refused(graph_of, condition, batch):
    graph = graph_of([batch, 1])
    h = bump(graph)
    graph.Add(either(graph, condition(graph), lambda: graph.Neg(h), lambda: graph.Abs(h)), 1.0)
    with pytest.raises(InputError, match=r"computes.* otherwise"):
        graph.read()
    far = {"x": np.full((2 if batch == 2 else 1, 1), FAR, np.float32)}
    assert session_for(graph.path).run(None, far)[0][0] == -4


def test_a_weight_that_is_computed_in_a_branch_is_compared(graph_of):
    graph = graph_of([1, 1])
    h = bump(graph)
    either(graph, np.array(True), lambda: graph.Mul(h, graph.Sub(1.0, half_precision_sum(graph))), lambda: graph.Abs(h))
    with pytest.raises(InputError, match=r"computes the constant.* otherwise"):
        graph.read()


@pytest.mark.parametrize(("declared", "true"), [([1, 3], False), ([1, 1], True)])
def test_a_branch_that_asks_for_a_shape_needs_true_declarations(graph_of, declared, true):
    graph = graph_of([1, 1])
    moved = graph.Reshape("x", graph.Neg(np.array([1, -1])))

    def weighted():
        return graph.Mul(bump(graph), graph.Sub(2.0, graph.Cast(graph.Shape(moved, start=1), to=1)))

    graph.Add(either(graph, np.array(True), weighted, lambda: graph.Neg("x")), 1.0)
    model = graph.model()
    model.graph.value_info.append(helper.make_tensor_value_info(moved, TensorProto.FLOAT, declared))
    if true:
        assert read(graph, model).network(FAR) == graph.run(FAR) == 6
    else:
        with pytest.raises(InputError, match="shape that it declares"):
            read(graph, model)
        assert graph.run(FAR) == -4


def test_a_batch_whose_declared_size_is_folded_in_is_refused(graph_of):
    graph = graph_of(["N", 2])
    copy = graph.Relu("x")
    rows = graph.Reshape(copy, graph.Concat(graph.Shape(copy, end=1), [-1], axis=0))
    graph.Add("x", graph.Relu(graph.Sub(graph.ReduceMax(rows, axes=[1]), 1e9)))
    model = graph.model()
    assert read(graph, model).run.fixed == 0
    model.graph.value_info.append(helper.make_tensor_value_info(copy, TensorProto.FLOAT, [1, 2]))
    with pytest.raises(InputError, match="true shapes"):
        read(graph, model)
    assert session_for(graph.path).run(None, {"x": np.float32([[0, 0], [0, 2e9]])})[0][0, 0] == 1e9


def test_a_squeeze_in_a_branch_on_a_shape_is_read(graph_of):
    """As torch exports `squeeze(-1)`."""
    graph = graph_of(["N", 2])
    z = graph.dense("x", 2, 1)
    single = graph.Equal(graph.Gather(graph.Shape(z), [1]), [1])
    either(graph, single, lambda: graph.Squeeze(z, [1]), lambda: graph.Identity(z))
    assert assert_covered(graph).run.fixed == 0


def test_a_function_that_is_named_if_is_no_if(graph_of):
    graph = graph_of([1, 1])
    h = bump(graph)
    either(graph, np.array(True), lambda: graph.Abs(h), lambda: graph.Abs(h), domain="own")
    graph.nodes[-1].input.append(h)
    model, body = graph.model(), [helper.make_node("Neg", ["h"], ["y"])]
    model.opset_import.append(helper.make_opsetid("own", 1))
    older, named = [helper.make_opsetid("", 16)], ["then_branch", "else_branch"]
    model.functions.append(helper.make_function("own", "If", ["c", "h"], ["y"], body, older, named))
    with pytest.raises(InputError, match="domain 'own'"):
        read(graph, model)
    assert graph.run(FAR) == -5


@pytest.mark.parametrize("stored", [{"int32_data": [256]}, {"raw_data": b"\x02"}])
def test_a_truth_value_is_0_or_1(graph_of, stored):
    graph = graph_of([1, 1])
    graph.constants.append(TensorProto(name="truth", data_type=TensorProto.BOOL, **stored))
    graph.Mul(bump(graph), graph.Where("truth", -1.0, 1.0))
    with pytest.raises(InputError, match="not 0 or 1"):
        graph.read()


DISPUTED = {
    "a key twice": lambda g: g.LabelEncoder([1], keys_int64s=[1, 1], values_floats=[5.0, -5.0]),
    "a backward slice": lambda g: g.Slice([10.0, 1.0], [-1], [2**63 - 1], [0], [-1]),
    "a dilated pool": lambda g: g.MaxPool([[[1.0, 2, 4, 8]]], kernel_shape=[2], dilations=[2], auto_pad="SAME_UPPER"),
}


@pytest.mark.parametrize("case", DISPUTED)
def test_a_constant_on_which_runtime_and_specification_differ_is_refused(graph_of, case):
    graph = graph_of([1, 1])
    graph.ml = 4
    graph.Add("x", graph.ReduceSum(DISPUTED[case](graph), keepdims=0))
    with pytest.raises(InputError, match=r"onnxruntime and .*ONNX"):
        graph.read()
    assert graph.run(FAR) != ReferenceEvaluator(graph.model()).run(None, {"x": np.float32(FAR)})[0]


@pytest.mark.parametrize(
    "weights",
    [
        lambda g: g.Div(w := g.constant(g.normal(2, 2)), g.ReduceL2(w, axes=[0])),
        lambda g: g.Softmax(g.Pow(g.Exp(g.normal(2, 2)), 2.0)),
        lambda g: g.Trilu(g.Einsum(g.normal(2), g.normal(2), equation="i,j->ij")),
        lambda g: g.Cast(g.Reshape(g.Range(np.array(0), np.array(4), np.array(1)), [2, 2]), to=1),
    ],
)
def test_other_operators_may_compute_weights(graph_of, weights):
    graph = graph_of(["N", 2])
    graph.MatMul("x", weights(graph))
    assert_covered(graph)


def test_a_default_of_another_type_is_refused(graph_of):
    graph = graph_of(["N", 1], dtype=np.float64)
    graph.ml, tensor = 4, numpy_helper.from_array
    above = graph.Cast(graph.Greater("x", 0.0), to=TensorProto.INT64)
    graph.LabelEncoder(above, keys_tensor=tensor(np.array([0])), values_tensor=tensor(np.ones(1)), default_float=-5.0)
    with pytest.raises(InputError, match="ignores its default"):
        graph.read()
    assert graph.run(FAR) == 0


@pytest.mark.parametrize("one", [1.0, 1.000009])
def test_a_branch_that_stays_is_checked_as_it_is_optimised(graph_of, one):
    def gelu():
        return graph.Neg(graph.Mul(graph.Mul("x", graph.Add(graph.Erf(graph.Div("x", 2**0.5)), one)), 0.5))

    graph = graph_of([1, 1])
    either(graph, graph.Equal(graph.Size("x"), 1), gelu, lambda: graph.Neg("x"))
    with nullcontext() if one == 1 else pytest.raises(InputError, match="as a GELU's"):
        assert np.allclose(graph.read().network(np.ones((1, 1))), graph.run(np.ones((1, 1))))


def test_a_branch_that_stays_changes_the_rewrites_around_it(graph_of):
    """Written out, the two Transposes cancel."""
    graph = graph_of([1, 2, 2])
    turned = graph.Transpose(bump(graph), perm=[0, 2, 1])
    kept = either(
        graph, graph.Equal(graph.Size("x"), 4), lambda: graph.Identity(turned), lambda: graph.Identity(turned)
    )
    graph.Relu(graph.MatMul(graph.Transpose(kept, perm=[0, 2, 1]), [1.0, 0.0]))
    with pytest.raises(InputError, match="loses a Transpose"):
        graph.read()


@pytest.mark.parametrize(("axes", "true"), [(["N", "M"], False), (["M", "N"], False), ([1, "M"], True)])
def test_a_declared_symbol_has_one_length(graph_of, axes, true):
    graph = graph_of(["N", 2])
    flat = graph.Reshape(graph.Relu("x"), [1, -1])
    graph.Reshape(flat, graph.Concat(graph.Shape("x", end=1), [-1], axis=0))
    model = graph.model()
    model.graph.value_info.append(helper.make_tensor_value_info(flat, TensorProto.FLOAT, axes))
    with nullcontext() if true else pytest.raises(InputError, match="true shapes"):
        assert read(graph, model).run.fixed == 0


def test_a_squeeze_of_no_axes_is_refused(graph_of):
    graph = graph_of(["N", 2, 1])
    graph.Squeeze("x", np.zeros(0, np.int64))
    with pytest.raises(InputError, match="empty list of axes"):
        graph.read()
    assert session_for(graph.path).run(None, {"x": np.zeros((3, 2, 1), np.float32)})[0].shape == (3, 2)


def test_a_wrong_declared_shape_must_not_join_the_rows_of_a_batch(graph_of):
    graph = graph_of([2, 2])
    rows = graph.Reshape(graph.Reshape("x", [-1]), graph.Cast(graph.CastLike([-1.0, 2.0], "x"), to=TensorProto.INT64))
    graph.Add("x", graph.Relu(graph.Sub(graph.ReduceMax(rows, axes=[1]), 1e9)))
    model = graph.model()
    model.graph.value_info.append(helper.make_tensor_value_info(rows, TensorProto.FLOAT, [2, 2]))
    assert read(graph, model).run.fixed == 2
    model.graph.value_info[0].CopyFrom(helper.make_tensor_value_info(rows, TensorProto.FLOAT, [1, 4]))
    with pytest.raises(InputError, match="true shapes"):
        read(graph, model)


@pytest.mark.parametrize("used", [False, True])
def test_a_freed_batch_may_be_declared_as_one_row_if_no_rewrite_relies_on_it(graph_of, used):
    graph = graph_of(["N", 2])
    inner = graph.Transpose(graph.Unsqueeze("x", [1]), perm=[1, 0, 2]) if used else graph.dense("x", 2, 2)
    total = graph.Add(graph.Reshape(inner, [-1, 1, 2]), graph.Unsqueeze("x", [1])) if used else graph.Relu(inner)
    graph.Relu(graph.Sub(graph.Relu(graph.ReduceMax(total, axes=[1])), 1e9))
    model = graph.model()
    model.graph.value_info.append(helper.make_tensor_value_info(inner, TensorProto.FLOAT, [1, 1, 2][not used :]))
    with pytest.raises(InputError, match="true shapes") if used else nullcontext():
        assert read(graph, model).run.fixed == 0
    mixed = session_for(graph.path).run(None, {"x": np.float32([[0, 0], [1e12, 0]])})[0][0].any()
    assert mixed == used
