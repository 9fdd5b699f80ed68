"""Files that onnxruntime runs otherwise than the copy in which their functions and branches are written out."""

from contextlib import nullcontext

import numpy as np
import pytest
from onnx import AttributeProto, TensorProto, helper, numpy_helper
from onnx.helper import make_node

from surefoot import InputError
from surefoot.graph.onnx import expansion
from tests.graph.onnx.graphs import session_for
from tests.graph.onnx.test_constants import FAR, bump, either, read

OPSETS = [helper.make_opsetid("", 17), helper.make_opsetid("own", 1)]


def number(name, value):
    return numpy_helper.from_array(np.float32(value), name)


def body(*nodes, constants=()):
    return helper.make_graph(nodes, "body", [], [helper.make_empty_tensor_value_info(nodes[-1].output[0])], constants)


def with_functions(graph, **bodies):
    model = graph.model()
    model.opset_import.append(OPSETS[1])
    for name, (nodes, keywords) in bodies.items():
        model.functions.append(helper.make_function("own", name, ["a"], ["b"], nodes, OPSETS, **keywords))
    return model


def leaky():
    node = make_node("LeakyRelu", ["n"], ["b"])
    node.attribute.add(name="alpha", ref_attr_name="slope", type=AttributeProto.FLOAT)
    return [make_node("Neg", ["a"], ["n"]), node]


@pytest.mark.parametrize(("name", "result"), [("factor", 5), ("_inlfunc_F_t", -5)])
def test_a_name_that_onnxruntime_gives_to_a_functions_tensor(graph_of, name, result):
    graph = graph_of(["N", 1])
    h = bump(graph)
    graph.constants.append(number(name, 1))
    either(graph, np.array(True), lambda: graph.Mul(graph.F(h, domain="own"), name), lambda: graph.Abs(h))
    nodes = [make_node("Constant", [], ["t"], value_float=-1.0), make_node("Abs", ["t"], ["u"])]
    model = with_functions(graph, F=([*nodes, make_node("Mul", ["a", "u"], ["b"])], {}))
    with nullcontext() if result > 0 else pytest.raises(InputError, match=r"expands its functions|makes up the name"):
        assert read(graph, model).network(FAR) == result
    assert graph.run(FAR) == result


@pytest.mark.parametrize("twice", [False, True])
def test_a_name_that_onnxruntime_gives_to_a_branchs_tensor(graph_of, twice):
    """If another branch has the name too, the copy that is read has it no longer."""
    graph, name = graph_of(["N", 1]), "_if_then_branch_t"
    h, unfolded = bump(graph), graph.Cast(graph.CastLike(1.0, "x"), to=TensorProto.BOOL)

    def choice(condition, result, *nodes, constants):
        otherwise = body(make_node("Abs", [h], [f"{result}/else"]))
        return make_node(
            "If", [condition], [result], then_branch=body(*nodes, constants=constants), else_branch=otherwise
        )

    own = name if twice else "other"
    graph.nodes.append(choice(unfolded, "first", make_node("Mul", [h, own], ["p"]), constants=[number(own, 2)]))
    products = make_node("Mul", [h, name], ["u"]), make_node("Mul", ["u", "t"], ["v"])
    inner = choice(unfolded, "inner", *products, constants=[number(name, -1)])
    graph.nodes.append(choice(graph.constant(True), "second", inner, constants=[number("t", 2)]))
    graph.Add("first", "second")
    with pytest.raises(InputError, match=r"computes a branch otherwise|makes up the name"):
        graph.read()
    assert [graph.run(FAR, optimise).item() for optimise in (True, False)] == [15, 0]


def test_a_default_that_names_another_attribute_is_refused(graph_of):
    graph, default = graph_of(["N", 1]), helper.make_attribute("slope", 1.0)
    default.ref_attr_name = "outer"
    graph.G(bump(graph), domain="own", outer=-1.0)
    calling = [make_node("F", ["a"], ["b"], domain="own")], {"attributes": ["outer"]}
    with pytest.raises(InputError, match="default of 'slope'"):
        read(graph, with_functions(graph, F=(leaky(), {"attribute_protos": [default]}), G=calling))
    assert graph.run(FAR) == -5


def test_a_wrong_expansion_is_caught_and_the_file_is_run_as_it_is(graph_of, monkeypatch):
    graph = graph_of(["N", 1])
    graph.F(bump(graph), domain="own")
    model = with_functions(graph, F=(leaky(), {"attribute_protos": [helper.make_attribute("slope", -2.0)]}))
    assert read(graph, model).run.model.startswith(graph.path.read_bytes())
    monkeypatch.setattr(expansion, "_fill_in_defaults", lambda *_: None)
    with pytest.raises(InputError, match="expands its functions"):
        read(graph, model)


def less_the_largest_of_its_row(graph, h, sized):
    rows = graph.Reshape(h, graph.Concat(graph.Gather(graph.Shape(sized), [0]), [-1], axis=0))
    return graph.Sub(h, graph.ReduceMax(rows, axes=[1]))


def assert_refused_as_it_joins_rows(graph, model):
    with pytest.raises(InputError, match="true shapes"):
        read(graph, model)
    assert session_for(graph.path).run(None, {"x": np.float32([[0], FAR[0]])})[0][0] == -5


def test_a_branch_that_declares_the_input_as_one_row(graph_of):
    graph = graph_of(["N", 1])
    h = bump(graph)
    either(graph, np.array(True), lambda: less_the_largest_of_its_row(graph, h, "x"), lambda: graph.Abs(h))
    model = graph.model()
    assert read(graph, model).run.fixed == 0
    taken = next(each.g for each in model.graph.node[-1].attribute if each.name == "then_branch")
    taken.value_info.append(helper.make_tensor_value_info("x", TensorProto.FLOAT, [1, 1]))
    assert_refused_as_it_joins_rows(graph, model)


@pytest.mark.parametrize("branched", [False, True])
def test_an_unused_twin_that_is_declared_as_one_row(graph_of, branched):
    graph = graph_of(["N", 1])
    z = less_the_largest_of_its_row(graph, h := bump(graph), graph.Neg(h))
    result = either(graph, np.array(True), lambda: graph.Identity(z), lambda: graph.Abs(z)) if branched else z
    twin = graph.Neg(h)
    model = graph.model(result)
    assert read(graph, model).run.fixed == 0
    model.graph.value_info.append(helper.make_tensor_value_info(twin, TensorProto.FLOAT, [1, 1]))
    assert_refused_as_it_joins_rows(graph, model)
