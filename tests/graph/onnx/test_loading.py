"""Files that onnxruntime computes otherwise than they read, where a ReLU that is off or a saturated head hides it."""

from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import AttributeProto, TensorProto, helper

from surefoot import InputError, Model
from surefoot.graph.onnx import operators, read_onnx, runtime
from surefoot.graph.onnx.tensor import times
from tests.graph.onnx.graphs import assert_covered, session_for

HIDERS = {"relu": lambda g, z: g.Relu(g.Sub(z, 1e9)), "sigmoid": lambda g, z: g.Sigmoid(g.Add(z, 1e9))}
hidden = pytest.mark.parametrize("hide", HIDERS.values(), ids=HIDERS)

IN_DOUBT = {
    r"maxpool0.*auto_pad puts": lambda g: g.MaxPool("x", kernel_shape=[3], dilations=[2], auto_pad="SAME_LOWER"),
    r"averagepool0.*count_include_pad": lambda g: g.AveragePool(
        "x", kernel_shape=[2], strides=[2], ceil_mode=1, count_include_pad=1
    ),
    r"maxpool0.*ceil_mode with": lambda g: g.MaxPool("x", kernel_shape=[2], strides=[2], ceil_mode=1, auto_pad="VALID"),
    r"slice0.*backward": lambda g: g.Slice("x", [5], [2**63 - 1], [2], [-1]),
    r"constant 'cast2_0'": lambda g: g.Sub("x", g.Cast(g.Mul(g.Add(*np.float16([2048, 1])), np.float16(3)), to=1)),
}


@hidden
@pytest.mark.parametrize("message", IN_DOUBT)
def test_a_node_whose_meaning_is_in_doubt_is_named(graph_of, message, hide):
    graph = graph_of(["N", 1, 9])
    hide(graph, graph.GlobalMaxPool(IN_DOUBT[message](graph)))
    with pytest.raises(InputError, match=message):
        graph.read()


@pytest.mark.parametrize(("operator", "constant"), [("Mul", 1 + 4e-12), ("Div", 1 - 4e-12), ("Sub", 1e-60)])
def test_a_float64_step_that_onnxruntime_drops(graph_of, operator, constant):
    graph = graph_of(["N", 1], dtype=np.float64)
    graph.Relu(getattr(graph, operator)(graph.Relu("x"), constant))
    with pytest.raises(InputError, match="onnxruntime takes its constant"):
        graph.read()


@hidden
@pytest.mark.parametrize("operator", ["Gemm", "LeakyRelu", "Clip", "Scaler"])
def test_a_misreading_is_caught_between_nodes_that_hide_it(graph_of, monkeypatch, operator, hide):
    graph = graph_of(["N", 3])
    inner = graph.Clip(graph.LeakyRelu(graph.dense(HIDERS["relu"](graph, "x"), 3, 3)), -5.0, 5.0)
    hide(graph, graph.Scaler(inner, offset=[1.0], scale=[2.0]))
    graph.read()
    read = operators.READERS[operator]
    monkeypatch.setitem(operators.READERS, operator, lambda node: times(read(node), 1.0001))
    with pytest.raises(InputError, match=rf"^model.onnx: node '\w+' \({operator}\): onnxruntime gives"):
        graph.read()


def test_a_limit_far_from_ordinary_inputs_is_exercised(graph_of, monkeypatch):
    graph = graph_of(["N", 20])
    graph.Clip("x", "", 3e12)
    monkeypatch.setitem(operators.READERS, "Clip", lambda node: node.tensor(0))
    with pytest.raises(InputError, match=r"clip0.*onnxruntime gives"):
        graph.read()


def test_a_misread_label_is_caught(graph_of, monkeypatch):
    graph = graph_of(["N", 3])
    graph.ArgMax("x", axis=1)
    read = operators.READERS["ArgMax"]
    monkeypatch.setitem(operators.READERS, "ArgMax", lambda node: replace(read(node), classes=np.array([1, 2, 0])))
    with pytest.raises(InputError, match="onnxruntime gives the label"):
        graph.read()


@hidden
def test_a_fusion_that_changes_the_result_is_caught(graph_of, monkeypatch, hide):
    def fusing(data, *options, **keywords):
        """Pads with the least number before a MaxPool, as releases before 1.32 did in effect."""
        model = onnx.ModelProto.FromString(data)
        if {"Pad", "MaxPool"} <= {node.op_type for node in model.graph.node}:
            next(node for node in model.graph.node if node.op_type == "Pad").input.append("least")
            model.graph.initializer.append(helper.make_tensor("least", TensorProto.FLOAT, [], [-3e38]))
        return session(model.SerializeToString(), *options, **keywords)

    graph, session = graph_of(["N", 1, 4]), onnxruntime.InferenceSession
    hide(graph, graph.MaxPool(graph.Pad("x", [0, 0, 2, 0, 0, 0]), kernel_shape=[3], pads=[0, 2]))
    graph.read()
    monkeypatch.setattr(onnxruntime, "InferenceSession", fusing)
    with pytest.raises(InputError, match=r"\(Pad\), then node 'maxpool1'.*onnxruntime gives"):
        graph.read()


def test_an_old_runtime_is_refused(graph_of, monkeypatch):
    graph = graph_of(["N", 2])
    graph.Relu("x")
    monkeypatch.setattr(runtime.onnxruntime, "__version__", "1.31.1")
    with pytest.raises(InputError, match=r"onnxruntime 1\.31\.1 .* Install 1\.32"):
        graph.read()


def count(graph):
    return graph.Shape("x", end=1)


def real(graph, number):
    return graph.Cast(number, to=TensorProto.FLOAT)


COUPLINGS = {
    "largest": lambda g: g.Sub("x", g.ReduceMax("x", axes=[0])),
    "behind a relu": lambda g: g.Add("x", g.ReduceMean(HIDERS["relu"](g, "x"), axes=[0])),
    "first row": lambda g: g.Sub("x", g.Gather("x", [0])),
    "reversed": lambda g: g.Slice("x", [-1], [-(10**9)], [0], [-1]),
    "interleaved": lambda g: g.Reshape(g.Transpose("x"), [-1, 2]),
    "count": lambda g: g.Div("x", g.Cast(g.Gather(g.Shape("x"), 0), to=TensorProto.FLOAT)),
    "reversed behind a relu": lambda g: g.Add("x", g.Slice(HIDERS["relu"](g, "x"), [-1], [-(10**9)], [0], [-1])),
    "interleaved behind a relu": lambda g: g.Add("x", g.Reshape(g.Transpose(HIDERS["relu"](g, "x")), [-1, 2])),
    "first hundred rows": lambda g: g.Slice("x", [0], [100], [0]),
    "a column by the count": lambda g: g.Gather("x", g.Add([0, 1], g.Div(g.Shape("x", end=1), 100)), axis=1),
    "by the row's number": lambda g: g.Mul("x", g.CumSum(g.Expand([[1.0]], g.Shape("x")), 0)),
    "rows in pairs": lambda g: g.Reshape(g.ReduceMax(g.Reshape(g.Tile("x", [2, 1]), [-1, 2, 2]), axes=[1]), [-1, 2]),
    "a hundredth of the count": lambda g: g.Add("x", real(g, g.Cast(g.Mul(real(g, count(g)), 0.0101), to=7))),
    "a count of a hundred": lambda g: g.Add(
        "x", real(g, g.Equal(g.ReduceProd(g.Concat(count(g), [-1], axis=0)), -100))
    ),
    "a count that wraps": lambda g: g.Add("x", real(g, g.Cast(g.Mul(count(g), 2**31), to=TensorProto.INT32))),
    "the count in each row": lambda g: g.Add("x", g.Mul(g.Expand([[1.0]], g.Shape("x")), real(g, count(g)))),
    "elements of other rows": lambda g: g.GatherElements(
        g.Reshape(g.Concat("x", g.Neg("x"), axis=1), [-1, 2]), g.Expand([[0, 1]], g.Shape("x")), axis=1
    ),
    "a table by the row": lambda g: g.Add(
        "x", g.GatherElements(np.arange(200.0).reshape(100, 2) // 90, g.Expand([[0, 1]], g.Shape("x")), axis=1)
    ),
    "a mean of a constant in each row": lambda g: g.Add("x", g.ReduceMean(g.Expand([[0.5]], g.Shape("x")))),
    "softmax of the batch": lambda g: g.Reshape(g.Softmax(g.Reshape("x", [-1])), [-1, 2]),
}

APART = {
    "transposed": lambda g: g.Transpose(g.MatMul(g.normal(3, 2), g.Transpose("x"))),
    "flat": lambda g: g.Reshape(g.Relu(g.Flatten("x", axis=0)), g.Shape("x")),
    "whole slice": lambda g: g.Slice("x", [0, 1], [2**31 - 1, 2]),
    "ones": lambda g: g.Concat("x", g.Expand([[1.0]], g.Concat(g.Shape("x", end=1), [1], axis=0)), axis=1),
    "squeezed": lambda g: g.Neg(g.Squeeze(g.dense("x", 2, 1))),
    "by its width": lambda g: g.Div("x", g.Cast(g.Gather(g.Shape("x"), 1), to=TensorProto.FLOAT)),
}


@pytest.mark.parametrize("case", APART)
def test_rows_that_stay_apart_run_in_batches(graph_of, case):
    graph = graph_of(["N", 2])
    APART[case](graph)
    assert assert_covered(graph).run.fixed == 0


@hidden
@pytest.mark.parametrize("case", COUPLINGS)
def test_rows_that_affect_each_other_are_refused_only_in_a_batch(graph_of, case, hide):
    many, one = graph_of(["N", 2]), graph_of([1, 2])
    for graph in (many, one):
        hide(graph, graph.MatMul(COUPLINGS[case](graph), [[1.0], [2.0]]))
    assert one.read().network.inputs == 2
    with pytest.raises(InputError, match="the rows of a batch affect each other"):
        many.read()


@pytest.mark.parametrize(
    "coupling",
    [
        lambda g: g.Reshape(g.MatMul(g.normal(3, 3), g.Squeeze("x")), [-1, 3]),
        lambda g: g.Add(g.Flatten("x"), g.Squeeze(g.ReduceMax("x", axes=[2]))),
    ],
)
def test_a_squeezed_batch_must_not_meet_another_axis(graph_of, coupling):
    graph = graph_of([3, 1, 3])
    HIDERS["relu"](graph, coupling(graph))
    assert graph.read().network.inputs == 9  # so its first axis is part of one sample


def test_a_squeezed_batch_has_no_channels(graph_of):
    graph = graph_of(["N", 2, 2])
    normal = graph.BatchNormalization(graph.Squeeze("x"), [1.0, 1.0], [0.0, 1000.0], [0.0, 0.0], [1.0, 1.0])
    HIDERS["relu"](graph, graph.Reshape(normal, [-1, 4]))
    with pytest.raises(InputError, match=r"BatchNormalization.*affect each other"):
        graph.read()


def test_the_summand_of_a_gemm_must_meet_its_own_row(graph_of):
    graph = graph_of([2, 2])
    rare = graph.Relu(graph.Sub(graph.Relu(graph.MatMul("x", [[0.0], [1.0]])), 1e6))
    both = graph.Transpose(graph.Relu(graph.Gemm([[1.0, 0.0]] * 2, "x", rare, transB=1)))
    graph.MatMul(both, [[0.0], [1.0]])
    model, rows = graph.read(), np.float32([[0, 0], [0, 2e6]])
    assert model.network.inputs == 4  # so its first axis is part of one sample
    assert model.network(rows.ravel()).tolist() == graph.run(rows.reshape(1, 4))[0].tolist() == [1e6, 1e6]


def test_shares_of_complements_are_refused(graph_of):
    graph = graph_of(["N", 3])
    rest = graph.Sub(1.0, graph.Sigmoid("x"))
    graph.Div(rest, graph.ReduceSum(rest, [1]))
    with pytest.raises(InputError, match="rounding can make negative"):
        graph.read()


def test_a_free_axis_that_gives_one_result_takes_no_batches(graph_of):
    graph = graph_of(["N", 2])
    graph.ReduceMean("x")
    assert_covered(graph)


def with_function(graph, domain, name, node, **keywords):
    HIDERS["relu"](graph, getattr(graph, name)("x", domain=domain))
    model = graph.model()
    model.functions.append(helper.make_function(domain, name, ["a"], ["b"], [node], model.opset_import[:1], **keywords))
    model.opset_import.append(helper.make_opsetid(domain, 1))
    onnx.save(model, graph.path)
    return read_onnx(graph.path)


def test_the_defaults_of_a_function_count(graph_of):
    node = helper.make_node("LeakyRelu", ["a"], ["b"])
    node.attribute.add(name="alpha", ref_attr_name="slope", type=AttributeProto.FLOAT)
    graph, point = graph_of([1, 1]), np.array([[-2e9]])
    model = with_function(graph, "local", "Block", node, attribute_protos=[helper.make_attribute("slope", -2.0)])
    assert model.network(point) == graph.run(point) == 3e9


def test_a_function_that_onnxruntime_would_replace_with_its_own(graph_of):
    with pytest.raises(InputError, match="function 'Gelu'"):
        with_function(graph_of([1, 1]), "com.microsoft", "Gelu", helper.make_node("Abs", ["a"], ["b"]))


def test_a_name_that_is_defined_twice(graph_of):
    graph = graph_of([1, 1])
    graph.Constant(value_float=2.0)
    graph.nodes[0].output[0] = graph.constant(1.0)
    graph.Add("x", "c0")
    with pytest.raises(InputError, match="'c0' is defined twice"):
        graph.read()


@pytest.mark.parametrize(("case", "message"), [("dilated-max-pool", "MaxPool"), ("coupled-rows", "affect each other")])
def test_reported_files_are_refused(shared, case, message):
    with pytest.raises(InputError, match=message):
        read_onnx(shared / "cases" / "faults" / case / "model.onnx")


def test_a_graph_that_takes_only_some_batches_is_refused(graph_of):
    graph = graph_of(["N", 1])
    even = graph.ReduceSum(graph.Reshape(np.zeros(64), graph.Concat(count(graph), [-1], axis=0)), [1])
    graph.Add(graph.Sub("x", graph.ReduceMean("x", axes=[0])), even)
    with pytest.raises(InputError, match="runs on one row but not on every"):
        graph.read()
    assert session_for(graph.path).run(None, {"x": np.float32([[1], [3]])})[0].tolist() == [[-1], [1]]


def test_a_graph_that_takes_no_batch_runs_row_by_row(graph_of):
    graph = graph_of(["N", 2])
    flat = graph.Reshape("x", [1, 2])
    graph.dense(graph.Reshape(graph.Relu(flat), graph.Shape(flat)), 2, 1)
    assert assert_covered(graph).run.fixed == 1


def test_overloaded_functions_are_refused(graph_of):
    """Called from another function, onnxruntime takes the plain one, and onnx's inliner the overload."""
    graph, opsets = graph_of(["N", 1]), [helper.make_opsetid("", 17), helper.make_opsetid("own", 1)]
    graph.Relu(graph.Sub(graph.outer("x", domain="own"), 1e9))
    model = graph.model()
    model.opset_import.append(opsets[1])
    for name, overload, node in (
        ("outer", "", helper.make_node("inner", ["a"], ["b"], domain="own", overload="other")),
        ("inner", "other", helper.make_node("Identity", ["a"], ["b"])),
        ("inner", "", helper.make_node("Neg", ["a"], ["b"])),
    ):
        model.functions.append(helper.make_function("own", name, ["a"], ["b"], [node], opsets, overload=overload))
    onnx.save(model, graph.path)
    with pytest.raises(InputError, match="two of its functions share a name"):
        read_onnx(graph.path)


def taken(graph, *nodes):
    branch = helper.make_graph(nodes, "branch", [], [helper.make_empty_tensor_value_info(nodes[-1].output[0])])
    return graph.If(np.array(True), then_branch=branch, else_branch=branch)


@pytest.mark.parametrize("first", ["Identity", "Neg"])
def test_a_name_means_what_its_own_branch_made(graph_of, first):
    graph = graph_of([1, 2])
    label = taken(graph, helper.make_node(first, ["x"], ["t"]), helper.make_node("ArgMax", ["t"], ["u"], axis=1))
    scores = taken(graph, helper.make_node("Softmax", ["x"], ["t"]))
    if first == "Identity":
        assert graph.read(label, scores).classes == ("0", "1")
    else:
        with pytest.raises(InputError, match="do not stand for the same decision"):
            graph.read(label, scores)


def test_two_heads_on_the_same_logits_are_refused(graph_of):
    graph = graph_of(["N", 2])
    with pytest.raises(InputError, match="do not stand for the same decision"):
        graph.read(graph.Softmax("x"), graph.Sigmoid("x"))


def test_a_normalizer_gives_float32(graph_of):
    graph = graph_of(["N", 1], dtype=np.float64)
    chance = graph.Sigmoid("x")
    both = graph.Normalizer(graph.Concat(graph.Sub(1.0, chance), chance, axis=1), norm="L1")
    graph.MatMul(graph.Gather(both, [1, 1, 0, 1], axis=1), np.float32([[200], [1], [-1], [-200]]))
    assert graph.read().network.layers[-1].precision is np.float32


def test_a_misread_precision_is_caught(graph_of, monkeypatch):
    graph = graph_of(["N", 2], dtype=np.float64)
    graph.Relu(graph.Cast("x", to=TensorProto.FLOAT))
    read = operators.READERS["Cast"]
    monkeypatch.setitem(operators.READERS, "Cast", lambda node: replace(read(node), dtype=np.dtype(np.float64)))
    with pytest.raises(InputError, match=r"cast0.*onnxruntime gives float32"):
        graph.read()


def test_a_softmax_that_is_widened_has_rounded_in_float32(graph_of):
    graph = graph_of(["N", 3])
    graph.MatMul(graph.Cast(graph.Softmax("x"), to=11), graph.Cast(graph.normal(3, 1), to=11))
    *_, chances, product = graph.read().network.layers
    assert np.float32 in (product.precision, getattr(chances, "precision", None))


@pytest.mark.parametrize("order", [1, -1])
def test_every_output_of_scores_is_covered(graph_of, order):
    graph = graph_of(["N", 2], dtype=np.float64)
    weights, bias, point = np.array([[1.0], [-1.0]]), np.array([-1.0]), [1e8 + 3, 1e8]
    wide = graph.Add(graph.MatMul("x", weights), bias)
    narrow = graph.Add(graph.MatMul(graph.Cast("x", to=1), np.float32(weights)), np.float32(bias))
    graph.read(*[graph.Sigmoid(wide), graph.Sigmoid(narrow)][::order])
    assert sorted(graph.run(np.array([point]), output=at).item() > 0.5 for at in (0, 1)) == [False, True]
    model = Model.load(graph.path)
    assert [model.check(each, 0.25, target=1).verdict == "robust" for each in (point, [3, 0])] == [False, True]


def test_whole_numbers_that_float64_takes_for_equal_are_not_ranked(graph_of):
    graph, rare = graph_of(["N", 1], dtype=np.int64), 3 * 10**9
    pair = graph.Mul(graph.Where(graph.Equal("x", rare), [[(2**53 + 1) // 3, 2**52]], [[0, 1]]), [3, 2])
    graph.Gather(np.float32([1, -1]), graph.ArgMin(pair, axis=1))
    graph.read()
    assert graph.run(np.array([[rare - 3], [rare]])).tolist() == [[1], [-1]]
    assert [Model.load(graph.path).check([rare - 3], delta).verdict == "robust" for delta in (1, 10)] == [True, False]


def test_a_filling_that_float64_would_round_is_refused(graph_of):
    graph = graph_of(["N", 1], dtype=np.int64)
    graph.Cast(graph.Imputer("x", imputed_value_int64s=[2**53 + 1], replaced_value_int64=7), to=1)
    with pytest.raises(InputError, match="it holds a whole number"):
        graph.read()


@pytest.mark.parametrize("mode", ["SAME_UPPER", "SAME_LOWER"])
@pytest.mark.parametrize("stride", range(2, 7))
def test_auto_pad_is_refused_just_where_onnxruntime_moves_the_window(graph_of, mode, stride):
    """The bias hides the weight from every sample."""
    graph = graph_of([1, 1, stride])
    graph.Conv("x", [[[1e-20]]], [-1.0], strides=[stride], auto_pad=mode)
    onnx.save(graph.model(), graph.path)
    moved = graph.run(np.eye(stride)[:1] * 1e21).item() == -1
    with pytest.raises(InputError, match="auto_pad puts") if moved else nullcontext():
        graph.read()


def test_a_default_that_is_a_graph_is_refused(graph_of):
    """The calls inside it would lose their own defaults."""
    inner = helper.make_graph([], "inner", [], [])
    with pytest.raises(InputError, match="is a graph"):
        node, defaults = helper.make_node("Neg", ["a"], ["b"]), [helper.make_attribute("body", inner)]
        with_function(graph_of([1, 1]), "local", "Block", node, attribute_protos=defaults)
