"""Tree ensembles read as onnxruntime runs them, on every side of every cut."""

import numpy as np
import pandas as pd
import pytest
from onnx import numpy_helper

from surefoot.errors import InputError
from surefoot.graph.file import MISSING
from surefoot.graph.forest import Forest
from surefoot.graph.onnx import limits, read_onnx
from surefoot.graph.onnx.operators import trees as operators
from tests.forests import classifier, ensemble, listed, random_trees, regressor
from tests.graph.onnx.graphs import session_for

CUTS = [np.float32([-1.3, 0, 0.1, 1, 2, 3, 1e-35, 70.25])] * 3
STUMP = 0, "LT", 0.5, 0, np.float32([-1]), np.float32([1])


def edges(graph, model, count=3000):
    """Points on both sides of each cut that was read, at the float32 next to those, far out, and missing."""
    forest = next(layer for layer in model.network.layers if isinstance(layer, Forest))
    columns = []
    for unit in range(model.network.inputs):
        at = forest.threshold[(forest.unit == unit) & (np.abs(forest.threshold) < 1e29)]
        near = [np.nextafter(at.astype(kind), kind(way)) for kind in (np.float32, np.float64) for way in (-1e30, 1e30)]
        numbers = np.concatenate([at, at.astype(np.float32), *near, *CUTS, 9 * graph.normal(9), [-1e29, 1e29, MISSING]])
        columns.append(graph.rng.choice(numbers, count))
    return np.transpose(columns)


def run(graph, points):
    feed = np.where(points == MISSING, np.nan, points).astype(graph.dtype)
    return session_for(graph.path).run(None, {"x": feed})


def assert_same(graph, model):
    assert model.network.layers[0].source == 0
    points = edges(graph, model)
    assert model.network(points) == pytest.approx(run(graph, points)[0], abs=1e-5)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("newer", [False, True])
def test_every_mode_and_aggregate(graph_of, seed, dtype, newer):
    graph, outputs, average = graph_of(["N", 3], dtype=dtype, seed=seed), 1 + seed % 2, seed > 1
    trees = random_trees(graph.rng, CUTS, 6, 3, outputs)
    if newer:
        ensemble(graph, "x", trees, outputs, aggregate_function=int(not average))
    else:
        base = graph.normal(outputs).tolist()
        regressor(graph, "x", trees, outputs, base_values=base, aggregate_function="AVERAGE" if average else "SUM")
    assert_same(graph, graph.read())


def test_whole_numbers_as_input(graph_of):
    graph = graph_of(["N", 3], dtype=np.int64)
    model = graph.read(*classifier(graph, "x", random_trees(graph.rng, CUTS, 6, 3)))
    points = graph.rng.integers(-3, 5, (500, 3))
    assert 1 / (1 + np.exp(-model.network(points))) == pytest.approx(run(graph, points)[1][:, 1:], abs=1e-5)


def test_thresholds_in_float64(graph_of):
    graph = graph_of(["N", 3], dtype=np.float64)
    graph.ml = 3
    trees = random_trees(graph.rng, [[0.1, 0.7, 1 / 3]] * 3, 6, 3)
    graph.TreeEnsembleRegressor("x", n_targets=1, **listed(trees, doubles=True))
    assert_same(graph, graph.read())


FRONTS = {
    "scaler": lambda g: g.Scaler("x", offset=[30.9, -4.0, 0.0], scale=[0.127, -3.3, 1e3]),
    "steps": lambda g: g.Neg(g.Sub([1.7, 0, -9], g.Div(g.Add(g.Mul([3.1, -0.7, 1], "x"), [1e3]), [7.0, 3, -0.3]))),
    "imputer": lambda g: g.Mul(g.Imputer("x", imputed_value_floats=[1.0, 5, -9], replaced_value_float=np.nan), [-2.0]),
    "columns": lambda g: g.Concat(
        g.Scaler(g.ArrayFeatureExtractor("x", [2, 0]), offset=[3.3], scale=[0.3]), g.Gather("x", [1], axis=1), axis=1
    ),
}


@pytest.mark.parametrize("front", FRONTS)
@pytest.mark.parametrize("seed", range(2))
def test_cuts_are_exact_behind_monotone_steps(graph_of, front, seed):
    graph = graph_of(["N", 3], seed=seed)
    regressor(graph, FRONTS[front](graph), random_trees(graph.rng, CUTS, 8, 3))
    assert_same(graph, graph.read())


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("front", [lambda g: g.Dropout("x"), lambda g: g.Relu("x"), lambda g: g.dense("x", 3, 3)])
def test_a_column_is_said_to_take_a_missing_value_only_if_that_is_read_right(graph_of, dtype, front):
    graph = graph_of(["N", 3], dtype=dtype)
    regressor(graph, front(graph), random_trees(graph.rng, CUTS, 8, 3))
    model, points = graph.read(), graph.normal(200, 3)
    points[(graph.rng.random((200, 3)) < 0.3) & [column.missing for column in model.columns]] = MISSING
    assert model.network(points) == pytest.approx(run(graph, points)[0], abs=1e-5)


def test_pruning_keeps_the_function_on_its_box(graph_of):
    graph = graph_of(["N", 3])
    regressor(graph, "x", random_trees(graph.rng, CUTS, 8, 4))
    [forest] = graph.read().network.layers
    for low, high in np.sort(2 * graph.normal(20, 2, 3), axis=1):
        pruned, points = forest.within(low, high)[0], graph.rng.uniform(low, high, (50, 3))
        assert np.all((low[pruned.unit] < pruned.threshold) & (pruned.threshold <= high[pruned.unit]))
        assert pruned(points) == pytest.approx(run(graph, points)[0], abs=1e-5)
        assert forest.within(high, low)[0].splits == 0


def test_cuts_are_exact_behind_a_cast(graph_of):
    graph = graph_of(["N", 3], dtype=np.float64)
    regressor(graph, graph.Cast(graph.Mul("x", [0.3]), to=1), random_trees(graph.rng, CUTS, 8, 3))
    assert_same(graph, graph.read())


@pytest.mark.parametrize("seed", range(4))
def test_categories_become_splits_on_their_one_hot_inputs(graph_of, seed):
    graph, words = graph_of(["N", 1], seed=seed), list("abcdef")
    texts = [graph.input(name, ["N", 1], object) for name in ("code", "kind")]
    code = graph.Cast(graph.LabelEncoder(texts[0], keys_strings=words, values_int64s=[3, 0, 1, 5, 2, 4]), to=1)
    hot = graph.Reshape(graph.OneHotEncoder(texts[1], cats_strings=words[:3]), [-1, 3])
    cuts = [[0, 0.5], [0, 0.5, 1, 1.5, 2], *[[0, 0.5, 1]] * 3]
    regressor(graph, graph.Concat("x", graph.Mul(code, [0.5]), hot, axis=1), random_trees(graph.rng, cuts, 8, 4))
    network = graph.read().network
    assert [layer.source for layer in network.layers] == [0]
    x, code, kind = (each.reshape(-1, 1) for each in np.meshgrid([-1, 0, 0.2, 0.5, 1], range(6), range(3)))
    feeds = {"x": np.float32(x), "code": np.array(words, object)[code], "kind": np.array(words, object)[kind]}
    read = network(np.hstack([x, code == np.arange(6), kind == np.arange(3)]))
    assert read == pytest.approx(session_for(graph.path).run(None, feeds)[0], abs=1e-5)


@pytest.mark.parametrize(
    ("classes", "head", "leaves", "base"),
    [
        (2, "LOGISTIC", lambda rng: rng.normal(size=1), [0.3]),
        (2, "NONE", lambda rng: rng.random(1) / 5, []),
        (2, "LOGISTIC", lambda rng: rng.normal() * np.array([-1, 1]), []),
        (2, "NONE", lambda rng: rng.normal() * np.array([-1, 1]), []),
        (3, "SOFTMAX", lambda rng: rng.normal(size=3), [0.1, -0.2, 0.3]),
        (3, "LOGISTIC", lambda rng: rng.normal(size=3), []),
        (4, "NONE", lambda rng: rng.dirichlet(np.ones(4)) / 5, []),
    ],
)
def test_the_label_is_the_class_that_the_logits_mean(graph_of, classes, head, leaves, base):
    graph = graph_of(["N", 3])
    trees = random_trees(graph.rng, CUTS, 5, 3, leaves=lambda: leaves(graph.rng))
    model = graph.read(*classifier(graph, "x", trees, classes, head, **{"base_values": base} if base else {}))
    points = edges(graph, model)
    logits, labels = model.network(points), run(graph, points)[0]
    assert np.array_equal(labels, logits[:, 0] > 0 if logits.shape[1] == 1 else logits.argmax(axis=1))
    assert len(set(labels)) > 1


@pytest.mark.parametrize(
    ("head", "low", "high", "base"),
    [
        ("LOGISTIC", [0.2], [0.7], [0.0]),
        ("NONE", [-0.2], [0.3], [0.0]),
        ("SOFTMAX", [-0.2], [0.3], [0.0]),
        ("LOGISTIC", [-0.2], [0.3], [0.1, 0.1]),
        ("NONE", [0.8, 0.2], [0.3, 0.7], [0.0]),
    ],
)
def test_two_classes_whose_readings_differ_are_refused(graph_of, head, low, high, base):
    graph = graph_of(["N", 1])
    outputs = classifier(graph, "x", [(*STUMP[:4], np.float32(low), np.float32(high))], head=head, base_values=base)
    with pytest.raises(InputError, match=r"TreeEnsembleClassifier.*disagree on the class"):
        graph.read(*outputs)


def test_a_class_that_may_get_no_weight_is_refused(graph_of):
    graph = graph_of(["N", 1])
    outputs = classifier(graph, "x", [(*STUMP[:4], np.float32([-1, -2]), np.float32([1, 2, 3]))], 3, "SOFTMAX")
    with pytest.raises(InputError, match="disagree on the class"):
        graph.read(*outputs)


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        ({"nodes_truenodeids": [1, 0, 0, 0, 0]}, "cycle"),
        ({"nodes_truenodeids": [1, 1, 0, 0, 0]}, "cycle"),
        ({"nodes_falsenodeids": [9, 3, 0, 0, 0]}, "a child is missing: tree 0 has no node 9"),
        ({"nodes_falsenodeids": [-1, 3, 0, 0, 0]}, "a child is out of range"),
        ({"nodes_values": [np.nan, 0.0, 0, 0, 0]}, "NaN"),
        ({"nodes_featureids": [0, 2, 0, 0, 0]}, r"a feature is out of range \(2\)"),
        ({"nodes_featureids": [0, -1, 0, 0, 0]}, "a feature is out of range"),
        ({"nodes_nodeids": [0, 1, 2, 2, 4]}, "each once"),
        ({"nodes_treeids": [0, 0, 1, 0, 0]}, "together"),
        ({"nodes_values": [0.5]}, "differ in length"),
        ({"nodes_modes": ["BRANCH_IF", "BRANCH_LT", "LEAF", "LEAF", "LEAF"]}, "branch mode"),
        ({"target_weights": [1.0, np.inf, 0]}, "not finite"),
        ({"target_ids": [0, 0, 1]}, "target is out of range"),
        ({"target_nodeids": [2, 2, 4]}, "at most one"),
        ({"target_nodeids": [1, 3, 4]}, "no leaf"),
        ({"base_values": [1.0, 2.0]}, "2 base values"),
        ({"aggregate_function": "MAX"}, "aggregate_function = 'MAX'"),
        ({"post_transform": "PROBIT"}, "post_transform = 'PROBIT'"),
    ],
)
def test_malformed_ensembles_are_refused(graph_of, damage, words):
    graph = graph_of(["N", 2])
    regressor(graph, "x", [(1, "LT", 0.0, 0, STUMP, np.float32([2]))], **damage)
    with pytest.raises(InputError, match=rf"TreeEnsembleRegressor.*{words}"):
        graph.read()


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        ({"tree_roots": [0, 1]}, "share a split"),
        ({"tree_roots": [2]}, "a root is out of range"),
        ({"nodes_trueleafs": [0, 0], "nodes_truenodeids": [1, 0]}, "cycle"),
        ({"nodes_falsenodeids": [3, 1]}, "a child is out of range"),
    ],
)
def test_malformed_ensembles_of_the_newer_operator_are_refused(graph_of, damage, words):
    graph = graph_of(["N", 2])
    ensemble(graph, "x", [(1, "LT", 0.0, 0, STUMP, np.float32([2]))], **damage)
    with pytest.raises(InputError, match=words):
        graph.read()


def test_sets_for_which_onnxruntime_drops_fractions_are_refused(graph_of):
    graph, yes = graph_of(["N", 1]), np.float32([1])
    ensemble(graph, "x", [(0, "EQ", 100.0, 0, yes, (0, "EQ", 2.0, 0, yes, np.float32([0])))])
    with pytest.raises(InputError, match="member beyond"):
        graph.read()
    assert run(graph, np.array([[2.5]]))[0] == 1


def test_sets_that_onnxruntime_would_unroll_without_end_are_refused(graph_of):
    graph, tree = graph_of(["N", 1]), np.float32([1])
    for _ in range(30):
        tree = 0, "EQ", 1.0, 0, tree, (0, "EQ", 2.0, 0, tree, np.float32([0]))
    ensemble(graph, "x", [tree])
    with pytest.raises(InputError, match="tree nodes, and the limit"):
        graph.read()


@pytest.mark.parametrize(("limit", "most"), [("TREES", 2), ("TREE_NODES", 20), ("LEAF_VALUES", 10), ("TREE_DEPTH", 2)])
def test_oversized_ensembles_are_refused(graph_of, monkeypatch, limit, most):
    graph = graph_of(["N", 3])
    regressor(graph, "x", random_trees(graph.rng, CUTS, 5, 4))
    monkeypatch.setattr(limits, limit, most if limit == "TREE_DEPTH" else limits.Limit(most, "things"))
    with pytest.raises(InputError, match=f"the limit (is|of) {most}"):
        graph.read()


@pytest.mark.parametrize(("nan", "other"), [(1, [1, 2]), (0, [1, 3])])
def test_equalities_that_onnxruntime_would_join_wrongly_are_refused(graph_of, nan, other):
    graph = graph_of(["N", 1])
    chain = 0, "EQ", 1.0, 0, np.float32([1, 2]), (0, "EQ", 2.0, nan, np.float32(other), np.float32([0, 0]))
    regressor(graph, "x", [chain], 2)
    with pytest.raises(InputError, match="may join"):
        graph.read()


@pytest.mark.parametrize(
    "name",
    [
        *("deployed/xgboost_missing", "deployed/lightgbm_categorical", "deployed/gradient_boosting_3class"),
        *("deployed/scaled_tree", "deployed/gradient_boosting_regressor", "exports/refuse_forest"),
    ],
)
def test_real_exports(shared, name):
    model = read_onnx(shared / f"data/{name}.onnx")
    recorded = pd.read_csv(shared / f"data/{name}.outputs.csv").filter(regex="^(?!.*label)")
    logits = model.network(pd.read_csv(shared / f"data/{name}.inputs.csv").fillna(MISSING).to_numpy(float))
    if model.head != "none":
        odds = np.exp(np.c_[0 * logits, logits] if model.head == "sigmoid" else logits)
        logits = odds / odds.sum(axis=1, keepdims=True)
    assert logits == pytest.approx(recorded.to_numpy(), rel=2e-6, abs=2e-6)


FAR = [(0, "LEQ", 500.5, 0, np.float32([1]), (0, "LEQ", 500.5001, 0, np.float32([]), np.float32([1])))]
"""No sample input meets its leaf without a weight."""
GAP = np.array([[500.50006]])


def test_a_leaf_whose_weight_onnxruntime_takes_from_the_thresholds_is_refused(graph_of):
    graph = graph_of(["N", 1])
    lists = listed(FAR)
    values = [
        -7.0 if mode == "LEAF" else at for mode, at in zip(lists["nodes_modes"], lists["nodes_values"], strict=True)
    ]
    regressor(graph, "x", FAR, nodes_values=values)
    with pytest.raises(InputError, match="a leaf has no weight"):
        graph.read()
    assert run(graph, GAP)[0] == -7


@pytest.mark.parametrize(("classes", "more"), [(2, {"base_values": [0.75]}), (3, {})])
def test_a_classifier_that_may_meet_no_weight_is_refused(graph_of, classes, more):
    graph = graph_of(["N", 1])
    with pytest.raises(InputError, match="a leaf without a weight"):
        graph.read(*classifier(graph, "x", FAR, classes, "NONE", **more))
    assert classes == 3 or run(graph, GAP)[0] == 0


def test_labels_that_onnxruntime_passes_over_are_refused(graph_of):
    graph, trees = graph_of(["N", 1]), [(*STUMP[:4], np.float32([0.01, -0.01]), np.float32([-0.01, 0.01]))]
    graph.ml = 3
    lists = {name.replace("target_", "class_"): each for name, each in listed(trees).items()}
    with pytest.raises(InputError, match="calls its classes 0 and 1"):
        graph.read(*graph.TreeEnsembleClassifier("x", classlabels_int64s=[1, 0], results=2, **lists))
    assert run(graph, np.array([[9.0]]))[0] == 1


def test_a_post_transform_that_onnxruntime_skips_is_refused(graph_of):
    graph = graph_of(["N", 1])
    regressor(graph, "x", [STUMP], post_transform="LOGISTIC")
    with pytest.raises(InputError, match="skips the post_transform"):
        graph.read()
    assert run(graph, np.array([[9.0]]))[0] == 1


@pytest.mark.parametrize("mode", ["LEQ", "LT", "GTE", "GT", "EQ", "NEQ"])
@pytest.mark.parametrize("end", [np.inf, -np.inf])
def test_a_number_that_overflows_meets_an_infinite_threshold(graph_of, mode, end):
    graph, points = graph_of(["N", 1]), np.array([[-1e28], [-1e26], [0], [1e26], [1e28], [MISSING]])
    regressor(graph, graph.Mul("x", [1e11]), [(0, mode, end, 0, *STUMP[4:])])
    assert np.array_equal(graph.read().network(points), run(graph, points)[0])


@pytest.mark.parametrize(
    ("one", "other", "listing"),
    [
        ([3, 1], [-4, 1], {"target_ids": [1, 0, 1, 0, 0], "target_weights": [1.0, 3, 1, -4, 1]}),
        ([1, 5], [1, 9], {"target_ids": [0, 1, 1, 2, 0]}),
        ([1], [], {}),
    ],
)
def test_leaves_that_only_look_alike_to_onnxruntime_are_refused(graph_of, one, other, listing):
    graph = graph_of(["N", 1])
    chain = 0, "EQ", 17.0, 0, np.float32(one), (0, "EQ", 23.0, 0, np.float32(other), np.float32([1]))
    regressor(graph, "x", [chain], 3, **listing)
    with pytest.raises(InputError, match="may join" if other else "may crash"):
        graph.read()
    assert np.array_equal(*run(graph, np.array([[17.0], [23.0]]))[0])


def test_equalities_on_which_onnxruntime_aborts_are_refused(graph_of):
    graph, none = graph_of(["N", 1]), np.float32([])
    regressor(graph, "x", [(0, "NEQ", 9.0, 0, np.float32([1]), (0, "EQ", 2.0, 0, none, (0, "EQ", 3.0, 0, none, none)))])
    with pytest.raises(InputError, match="may crash"):
        graph.read()


def test_a_tree_of_one_leaf_gives_the_leaf_that_it_names_and_not_that_of_its_roots_number(graph_of):
    graph = graph_of(["N", 1])
    graph.ml, links = 5, {"truenodeids": [0, 2], "falsenodeids": [1, 2], "trueleafs": [1, 1], "falseleafs": [1, 1]}
    splits = {"modes": numpy_helper.from_array(np.zeros(2, np.uint8)), "featureids": [0, 0]}
    splits["splits"], weights = (numpy_helper.from_array(np.float32(each)) for each in ([50, 0], [1, 2, 4]))
    nodes = {f"nodes_{name}": each for name, each in (links | splits).items()}
    graph.TreeEnsemble("x", n_targets=1, tree_roots=[0, 1], leaf_targetids=[0] * 3, leaf_weights=weights, **nodes)
    assert graph.read().network(np.ones((1, 1))) == graph.run(np.ones((1, 1))) == 5


def test_a_first_tree_that_would_get_the_weights_of_dropped_leaves_is_refused(graph_of):
    graph = graph_of(["N", 1])
    chain = 0, "EQ", 17.0, 0, np.float32([1]), (0, "EQ", 23.0, 0, np.float32([1]), np.float32([5]))
    regressor(graph, "x", [np.float32([100]), chain], 2)
    with pytest.raises(InputError, match="weights of unused leaves"):
        graph.read()
    assert run(graph, np.array([[0.0]]))[0][0, 0] == 106


def test_a_base_value_that_onnxruntime_drops_is_refused(graph_of):
    graph = graph_of(["N", 1])
    regressor(graph, "x", [(0, "LT", 1e15, 0, [2.0, 0.5], [1.0])], 2, base_values=[0.0, 5.0])
    with pytest.raises(InputError, match="drops the base value"):
        graph.read()
    assert run(graph, np.array([[2e15]]))[0].tolist() == [[1, 0]]


def test_a_set_of_all_small_members_is_refused(graph_of):
    graph, member, tree = graph_of(["N", 1]), [1.0], [-1.0]
    for number in range(31):
        tree = 0, "EQ", number, 0, member, tree
    ensemble(graph, "x", [tree])
    with pytest.raises(InputError, match="or as many as those"):
        graph.read()
    assert run(graph, np.array([[2.5]]))[0].item() == 1


def test_a_first_tree_of_one_leaf_in_the_newer_operator(graph_of):
    graph = graph_of(["N", 1])
    ensemble(graph, "x", [(0, "LT", 0, 0, [0.0], [0.0]), (0, "EQ", 0.5, 0, [5.0], (0, "EQ", 1.5, 0, [5.0], [0.0]))], 2)
    next(each for each in graph.nodes[0].attribute if each.name == "nodes_falsenodeids").ints[0] = 0
    with pytest.raises(InputError, match="unused leaves"):
        graph.read()


def test_a_misread_cut_is_caught(graph_of, monkeypatch):
    graph = graph_of(["N", 1], dtype=np.float64)
    regressor(graph, "x", [(0, "LT", 51.0, 0, [1.0], (0, "LT", 51.5, 0, [-1.0], [1.0]))])
    graph.read()
    monkeypatch.setitem(operators.MODES, b"BRANCH_LT", operators.LEQ)
    with pytest.raises(InputError, match="onnxruntime gives"):
        graph.read()


@pytest.mark.parametrize("nan_is_true", [0, 1])
def test_a_value_may_be_missing_only_where_runtime_and_specification_agree(graph_of, nan_is_true):
    graph = graph_of(["N", 1])
    regressor(graph, "x", [(0, "NEQ", 1.0, nan_is_true, [1.0], [-1.0])])
    assert graph.read().columns[0].missing == nan_is_true
    assert run(graph, np.array([[MISSING]]))[0].item() == 1


def test_a_first_tree_of_one_leaf_with_one_target(graph_of):
    graph = graph_of(["N", 1])
    regressor(graph, "x", [[100.0], (0, "EQ", 1, 0, [7.0], (0, "EQ", 2, 0, [7.0], [1.0]))])
    for each in graph.nodes[0].attribute:
        if each.name.endswith("treeids"):
            each.ints[:] = [1 - tree for tree in each.ints]
    with pytest.raises(InputError, match="weights of unused leaves"):
        graph.read()
    assert run(graph, np.array([[0.0]]))[0].item() != 101


def test_a_computed_value_may_lie_below_the_mark_of_a_missing_one(graph_of):
    graph, points = graph_of(["N", 1]), np.array([[1e16], [1e18]])
    regressor(graph, graph.MatMul("x", [[-1e15]]), [(0, "LT", -1e32, 0, [1.0], [-1.0])])
    assert graph.read().network(points).tolist() == run(graph, points)[0].tolist() == [[-1], [1]]
