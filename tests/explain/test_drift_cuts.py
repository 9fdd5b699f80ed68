"""Weights that decide how a graph is read. No one reading with changed weights need show what their drift does."""

import numpy as np
import pytest

from surefoot import InputError, Model
from tests.explain.test_drift import looked_up, stump
from tests.forests import classifier
from tests.graph.onnx.graphs import Graph
from tests.graph.onnx.test_constants import either


def loaded(graph):
    graph.read()
    return Model.load(graph.path, target_range=[0.5, np.inf])


@pytest.mark.parametrize("way", ["Identity", "Dropout", "Sum"])
@pytest.mark.parametrize("at", range(3))
def test_an_embedding_that_a_tree_splits_on(tmp_path, at, way):
    """At a drift of 2%, the entry of 99 is below the tree's 98."""
    graph = Graph(tmp_path, ["N"], dtype=np.int64)
    embedded = graph.Gather(np.float32([[99 if each == at else 300] for each in range(3)]), "x")
    graph.Add(stump(graph, getattr(graph, way)(embedded), 1.0), graph.MatMul(embedded, np.float32([[1e-3]])))
    assert loaded(graph).check([at], 0).verdict == "robust"
    with pytest.raises(InputError, match="weights decide where"):
        loaded(graph).check([at], 0, drift=0.05)


FITTED = {
    "cast": lambda g, table: g.CastLike(table, "x"),
    "reshaped": lambda g, table: g.Reshape(table, g.Shape(g.Concat("x", "x", axis=1), start=1)),
}


@pytest.mark.parametrize("fitted", FITTED)
@pytest.mark.parametrize("at", range(2))
def test_a_clipped_table_that_is_first_fitted_to_the_input(tmp_path, fitted, at):
    graph = Graph(tmp_path, ["N", 1])
    table = FITTED[fitted](graph, np.where(np.arange(2) == at, 0.51, -3))
    graph.Min(graph.Gather(table, graph.Cast(graph.Greater("x", 0.0), to=7)), 0.51)
    assert loaded(graph).check([2 * at - 1], 0.1).verdict == "robust"
    with pytest.raises(InputError, match="merges, clips or compares"):
        loaded(graph).check([2 * at - 1], 0.1, drift=0.05)


def test_equal_biases_that_are_ranked(tmp_path):
    """They tie, and the first wins, however they grow together."""
    graph = Graph(tmp_path, ["N", 2])
    rivals = graph.Add(graph.MatMul("x", [[1.0], [1.0]]), [5.0, 5.0])
    graph.Gather([1.0, -1.0], graph.ArgMin(rivals, axis=1))
    assert loaded(graph).check([1, 1], 0.1).verdict == "robust"
    with pytest.raises(InputError, match="weights decide where"):
        loaded(graph).check([1, 1], 0.1, drift=0.05)


@pytest.mark.parametrize("order", [("Add", "Sub"), ("Sub", "Add")])
def test_biases_that_cancel_in_a_trees_threshold(tmp_path, order):
    graph = Graph(tmp_path, ["N", 1])
    z = graph.Concat(graph.MatMul("x", [[1.0]]), "x", axis=1)
    for operator in order:
        z = getattr(graph, operator)(z, [0.0, 1000.0])
    splits = stump(graph, graph.Gather(z, [1], axis=1), 1.0)
    graph.Add(splits, graph.MatMul(z, [[1e-5], [0.0]]))
    assert loaded(graph).check([110], 1).verdict == "robust"
    with pytest.raises(InputError, match="weights decide where"):
        loaded(graph).check([110], 1, drift=0.05)


@pytest.mark.parametrize("product", ["unused", "only for its shape"])
def test_a_table_drifts_beside_a_product_whose_numbers_it_never_meets(tmp_path, product):
    graph = Graph(tmp_path, ["N", 1])
    bins, other = graph.Cast(graph.Greater("x", 0.0), to=7), graph.MatMul("x", [[1e-6]])
    points = graph.Gather([-3.0, 0.51], bins if product == "unused" else graph.Reshape(bins, graph.Shape(other)))
    total = graph.Add(points, other)
    graph.MatMul(total, [[1.0]])
    graph.read(total)
    model = Model.load(graph.path, target_range=[0.5, np.inf])
    assert [model.check([1], 0.1, drift=drift).verdict for drift in (0.01, 0.03)] == ["robust", "not_robust"]


def test_a_fitted_weight_that_is_a_divisor_too(tmp_path):
    graph = Graph(tmp_path, ["N", 1])
    weight = graph.CastLike([[2.0]], "x")
    graph.Div(graph.MatMul("x", weight), weight)
    with pytest.raises(InputError, match="needs plain constants"):
        loaded(graph).check([0.51], 0.001, drift=0.05)


def test_weights_on_the_way_to_the_label_alone(tmp_path):
    graph = Graph(tmp_path, ["N", 2])
    scores = graph.Mul("x", [2.0, 3.0])
    graph.read(scores, graph.ArgMax(graph.MatMul("x", np.diag([2.0, 3.0])), axis=1))
    with pytest.raises(InputError, match="same decision"):
        Model.load(graph.path).check([3, 2.01], 0.001, drift=0.05)


def underflowing(g):
    z = looked_up(g, [0.51, 3.0, 4.0])
    for power in (-100, -49, 100, 49):
        z = g.Mul(z, 2.0**power)


def chosen_bias(g):
    bias = g.constant([[0.51]])
    chosen = either(g, g.Equal(g.Size("x"), 2), lambda: g.Identity(bias), lambda: g.Identity("x"))
    g.Add(g.MatMul("x", [[1e-6], [1e-6]]), chosen)


def weighing(make):
    return lambda g: g.Add(g.MatMul("x", make(g)), [1.0])


def whole_embedding(g):
    rows = g.Gather(np.int32([[1, 2], [3, 4]]), g.Cast(g.Greater(g.Gather("x", 0, axis=1), 0.0), to=7))
    g.MatMul(g.Cast(rows, to=1), [[1.0], [1.0]])


REFUSED = {
    "an embedding of whole numbers": (whole_embedding, "whole numbers"),
    "a whole bias that is fitted": (
        lambda g: g.Add(g.MatMul("x", [[1.0], [1.0]]), g.Cast(g.Expand([1], g.Shape("x", end=1)), to=1)),
        "whole numbers",
    ),
    "a bias from a shape": (
        lambda g: g.Add(g.MatMul("x", [[1.0], [1.0]]), g.Cast(g.Shape("x", start=1), to=1)),
        "plain constants",
    ),
    "weights in float16": (weighing(lambda g: g.CastLike(np.float16([[1], [2]]), "x")), "float16"),
    "weights that are rounded on their way": (
        weighing(lambda g: g.Cast(g.Cast(g.CastLike([[3.0], [3.0]], "x"), to=7), to=1)),
        "plain constants",
    ),
    "subnormal weights that are fitted": (weighing(lambda g: g.CastLike([[1e-44], [1.0]], "x")), "too large, small"),
    "an entry that underflows": (underflowing, "rounds them away"),
    "a bias that a branch chooses": (chosen_bias, "cannot reach into"),
    "a linear model of constants": (
        lambda g: g.Mul(
            g.Gather("x", [0], axis=1), g.LinearRegressor([[101.0, 100.0]], coefficients=[1.0, -1.0], intercepts=[0.0])
        ),
        "cannot reach into",
    ),
    "whole points behind a Scaler": (
        lambda g: g.Add(g.Scaler(looked_up(g, [1, 2, 3]), offset=[0.0], scale=[1.0]), g.MatMul("x", [[1e-6], [1e-6]])),
        "whole numbers",
    ),
    "whole points that are compared": (
        lambda g: g.Where(g.Greater(g.Abs(looked_up(g, [100, 2, 3])), 99), g.Cast(1.0, to=1), -1.0),
        "whole numbers",
    ),
}


@pytest.mark.parametrize("case", REFUSED)
def test_drift_that_could_not_be_measured_is_refused(tmp_path, case):
    graph, (make, message) = Graph(tmp_path, [1, 2]), REFUSED[case]
    make(graph)
    assert loaded(graph).check([1, 1], 0.01).verdict == "robust"
    with pytest.raises(InputError, match=message):
        loaded(graph).check([1, 1], 0.01, drift=0.05)


def test_a_float64_bias_that_may_drift_to_0_in_float32(tmp_path):
    graph = Graph(tmp_path, [1, 1], dtype=np.float64)
    graph.Mul(graph.Add(graph.MatMul("x", [[1e-50]]), 7.2e-46), 1e45)
    assert loaded(graph).check([1], 0.01).verdict == "robust"
    with pytest.raises(InputError, match="takes its constant"):
        loaded(graph).check([1], 0.01, drift=0.05)


def test_leaves_that_onnxruntime_would_join_once_they_drift(tmp_path):
    graph = Graph(tmp_path, ["N", 1])
    first, second, rest = np.float32([[0.1, 0.8, 0.1], [0.101, 0.1, 0.8], [1, 0, 0]])
    graph.read(*classifier(graph, "x", [(0, "EQ", 1.0, 0, first, (0, "EQ", 2.0, 0, second, rest))], 3, "NONE"))
    assert Model.load(graph.path).check([2], 0).verdict == "robust"
    with pytest.raises(InputError, match="may join"):
        Model.load(graph.path).check([2], 0, drift=0.02)


def test_mirrored_rows_that_drift_apart_can_give_shares_of_nothing(tmp_path):
    graph = Graph(tmp_path, ["N", 2])
    rows = {"coefficients": [-1.0, 1.0, 1.0, -1.0], "intercepts": [0.0, 0.0], "classlabels_ints": [0, 1]}
    chances = graph.LinearClassifier("x", post_transform="LOGISTIC", results=2, **rows)[1]
    graph.Add(
        graph.Gather(graph.Div(chances, graph.ReduceSum(chances, [1])), [1], axis=1),
        [[2.0]],
    )
    graph.Neg(graph.Neg(graph.nodes[-1].output[0]))
    verdicts = [loaded(graph).check([size, size], 0.01, drift=0.02).verdict for size in (1, 1000)]
    assert verdicts == ["robust", "unknown"]


def verdicts_above(graph, x, ends):
    graph.read()
    return [Model.load(graph.path, target_range=[end, np.inf]).check([x], 0, drift=0.05).verdict for end in ends]


def normalised(graph, z, scale=1.0, variance=1.0):
    return graph.BatchNormalization(z, *np.float32([[scale], [0], [0], [variance]]), epsilon=0.0)


@pytest.mark.parametrize("length", [2, 3, 9])
def test_a_shifted_entry_times_a_scale(tmp_path, length):
    """Grown together, they leave (1 − 2.0625) · 1 as it is. At worst it is (0.95 − 2.0625) · 1.05."""
    graph = Graph(tmp_path, ["N", 1], dtype=np.int64)
    entry = graph.Gather(np.eye(length, dtype=np.float32)[0], "x")
    known = graph.Greater(graph.LabelEncoder("x", keys_int64s=[0], values_floats=[1.0]), np.float32(0.5))
    normalised(graph, graph.Add(graph.Where(known, entry, np.float32(0)), np.float32(-2.0625)))
    assert verdicts_above(graph, 0, (-1.18, -1.16)) == ["robust", "not_robust"]


@pytest.mark.parametrize("slope", [0.25, 0.48])
def test_a_slope_before_a_scale(tmp_path, slope):
    graph = Graph(tmp_path, ["N", 1])
    normalised(graph, graph.PRelu("x", [slope]))
    assert verdicts_above(graph, 1, (0.85, 0.951)) == ["robust", "not_robust"]


@pytest.mark.parametrize(("scale", "variance", "factor"), [(3e38, 1e38, 1e-19), (31 * 2.0**-149, 2.0**-120, 2.0**85)])
def test_a_scale_that_cannot_grow_by_a_share_of_itself(tmp_path, scale, variance, factor):
    graph = Graph(tmp_path, ["N", 1])
    graph.Mul(normalised(graph, "x", scale, variance), factor)
    with pytest.raises(InputError, match="too large, small"):
        loaded(graph).check([1], 0, drift=0.04)


def test_a_table_that_is_a_product_of_constants_drifts(tmp_path):
    graph = Graph(tmp_path, ["N", 2])
    graph.Add(looked_up(graph, graph.MatMul(np.eye(3), [0.6, 3.0, 4.0])), graph.MatMul("x", [[1e-6], [1e-6]]))
    assert [loaded(graph).check([1, 1], 0.1, drift=each).verdict for each in (0.1, 0.2)] == ["robust", "not_robust"]


def test_mirrored_leaves_that_drift_apart_in_an_expected_amount(tmp_path):
    def with_leaf(*leaf):
        graph, tree = Graph(tmp_path, ["N", 1]), (0, "LEQ", 0.0, 0, np.float32([1, -1]), np.float32(leaf))
        graph.MatMul(classifier(graph, "x", [tree], 2, "LOGISTIC")[1], [[10.0], [11.0]])
        graph.read()
        return Model.load(graph.path, target_range=[10.5, 11])

    assert with_leaf(-1, 1).check([1], 0.1).verdict == "robust"
    with pytest.raises(InputError, match="drift apart"):
        with_leaf(-1, 1).check([1], 0.1, drift=0.1)


@pytest.mark.parametrize(
    "way", [lambda g, z: g.Where(np.array(True), z, 0.0), lambda g, z: g.FeatureVectorizer(z, inputdimensions=[1])]
)
def test_a_bias_drifts_behind_a_move(tmp_path, way):
    graph = Graph(tmp_path, ["N", 1])
    graph.Add(way(graph, graph.MatMul("x", [[1e-6]])), [1.0])
    assert verdicts_above(graph, 1, (0.94, 0.96)) == ["robust", "not_robust"]
