"""Files whose decision for one person changes at some size of the batch, though not at the sizes that are tried."""

import numpy as np
import pytest
from onnx import numpy_helper

from surefoot import InputError
from tests.graph.onnx.graphs import session_for
from tests.graph.onnx.test_constants import either, read


def rows_of(graph, x="x"):
    return graph.Gather(graph.Shape(x), [0])


def branch_on_one_row(g):
    return either(g, g.Equal(rows_of(g), 1), lambda: g.Reshape("x", [1, 3]), lambda: g.Neg("x"))


def length_of_a_squeezed_batch(g):
    """That is 3 for one row too."""
    return g.Mul("x", g.Where(g.Equal(g.Shape(g.Squeeze("x"), end=1), 7), -1.0, 1.0))


def rank_from_the_batch(g):
    ones = g.ConstantOfShape(rows_of(g), value=numpy_helper.from_array(np.array([1])))
    deep = g.Expand(g.Reshape(g.Transpose("x"), [1, 1, 1, 1, 3, -1]), ones)
    return g.Transpose(g.Reshape(g.Slice(deep, [-1], [-9], [4], [-1]), [3, -1]))


def padded_rows(g):
    """Inference makes 1 of −1 + 2. This fails on three rows."""
    same = g.Slice(g.Pad("x", [2, 0, 0, 0]), [2], [2**62], [0])
    coupled = g.Sub(same, g.ReduceSum(same, [0]))
    return g.Gather(coupled, g.Reshape(g.Slice([0, 1], [0], rows_of(g, same)), rows_of(g, same)))


@pytest.mark.parametrize(
    ("make", "axis", "rows"),
    [
        (branch_on_one_row, "N", 2),
        (length_of_a_squeezed_batch, "N", 7),
        (rank_from_the_batch, "N", 7),
        (padded_rows, -1, 2),
    ],
)
def test_a_result_that_depends_on_the_size_of_the_batch_is_refused(graph_of, make, axis, rows):
    graph = graph_of([axis, 3])
    with pytest.raises(InputError, match="fixed batch size of 1"):
        graph.read(make(graph))
    alone, among = (session_for(graph.path).run(None, {"x": np.float32([[1, 0, 5]] * n)})[0][0] for n in (1, rows))
    assert alone.tolist() != among.tolist()


@pytest.mark.parametrize("shape", [[], [1], [1, 1]])
def test_a_free_batch_beside_an_input_without_one_is_refused(graph_of, shape):
    graph = graph_of(["N", 1])
    graph.Add(graph.Sub("x", graph.ReduceMean("x", axes=[0])), graph.input("rate", shape, np.float32))
    with pytest.raises(InputError, match="only some of its inputs take a batch"):
        graph.read()


def test_a_free_batch_that_another_input_holds_to_one_row_is_read(graph_of):
    graph = graph_of(["N", 1])
    graph.dense(graph.Concat("x", graph.input("rate", [1, 1], np.float32), axis=1), 2, 1)
    assert graph.read().run.fixed == 1


@pytest.mark.parametrize("domain", ["", "ai.onnx"])
def test_two_versions_of_an_opset_are_refused(graph_of, domain):
    """onnxruntime takes the last, in which this Softmax runs over the batch too."""
    graph = graph_of(["N", 2], opset=13)
    graph.Transpose(graph.Softmax(graph.Transpose("x"), axis=0))
    model = graph.model()
    model.opset_import.add(domain=domain, version=11)
    with pytest.raises(InputError, match="two versions"):
        read(graph, model)
    assert session_for(graph.path).run(None, {"x": np.zeros((2, 2), np.float32)})[0][0, 0] == 0.25
