"""Drift, against drifted files that the tests write themselves, and against every corner of small networks."""

from itertools import islice, product

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

from surefoot import InputError, Model, verify
from surefoot.claims.load import read_model
from surefoot.claims.noise import noise_box
from surefoot.engine.settings import Settings
from surefoot.engine.solve import solve
from surefoot.explain.drift import Drifted
from surefoot.features.file import FeatureSet, parse_features
from surefoot.graph.onnx.weights import weighted
from surefoot.graph.query import Proved
from surefoot.inputs.draft import draft_features
from surefoot.inputs.tables import read_rows
from tests.graph.onnx.graphs import Graph
from tests.networks import random_weights, save_onnx
from tests.plans.worlds import build, linear, numbers

SIGNS = {"+": 1, "-": -1, "0": 0}


def least_lead(weights, points, drift, target):
    """For each point, over the models in which each hidden neuron is at either end of what its weights allow."""
    least = np.full(len(points), np.inf)
    for sides in product((-1, 1), repeat=sum(len(bias) for _, bias in weights[:-1])):
        values, sides = points, np.array(sides)
        for matrix, bias in weights[:-1]:
            room = drift * (abs(values) @ abs(matrix).T + abs(bias))
            values, sides = np.maximum(values @ matrix.T + bias + sides[: len(bias)] * room, 0), sides[len(bias) :]
        matrix, bias = weights[-1]
        scores, room = values @ matrix.T + bias, drift * (abs(values) @ abs(matrix).T + abs(bias))
        lead = (scores - room)[:, target] - np.delete(scores + room, target, axis=1).max(axis=1)
        least = np.minimum(least, lead)
    return least


def box(point, delta):
    return point + delta * np.array(list(product(np.linspace(-1, 1, 15), repeat=len(point))))


def run_changed(path, changes, drift, point):
    model = onnx.load(path)
    for tensor in model.graph.initializer:
        values = numpy_helper.to_array(tensor)
        signs = np.reshape([SIGNS[sign] for sign in changes.get(tensor.name, "0" * values.size)], values.shape)
        tensor.CopyFrom(numpy_helper.from_array(np.float32(values + signs * drift * abs(values)), tensor.name))
    return onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"x": np.float32([point])})[0][0]


@pytest.mark.parametrize("seed", range(24))
def test_a_radius_under_drift_brackets_that_of_every_corner(tmp_path, seed):
    sizes = (2, *[(), (5,), (3, 3), (3, 2, 2)][seed % 4], 2 + seed % 3 // 2)
    weights, point, drift = (
        random_weights(seed, sizes),
        np.random.default_rng(seed).normal(size=2),
        (0.01, 0.1)[seed % 5 % 2],
    )
    model = Model.load(path := save_onnx(tmp_path / "model.onnx", weights, (None, "Softmax")[seed % 7 % 2]))
    result = model.radius(point, 1e-3, drift=drift, certificate=True, timeout=10)
    target = int(result.target)
    assert verify(path, result.certificate).valid
    if result.proved is None:
        assert result.refuted == 0
    else:
        assert least_lead(weights, box(point, result.proved), drift, target).min() > 0
        assert model.check(point, result.proved / 2, drift=drift).verdict == "robust"
    if result.refuted is not None:
        assert model.check(point, result.refuted, drift=drift).verdict != "robust"
        scores = run_changed(path, result.model_changes, drift, list(result.counterexample.values()))
        assert scores[target] <= np.delete(scores, target).max() + 1e-6
    one_signed = sizes[-1] == 2 and len(sizes) == 3 and (result.refuted or np.inf) < abs(point).min()
    if one_signed or sizes == (2, 2):  # The bound is exact there.
        assert result.reason is None


def test_a_linear_model_is_decided_at_its_exact_edge(tmp_path):
    """3a − 2b − 1 with drift 0.1 is at least 2.7a − 2.2b − 1.1, which at (2, 1) is 2.1 − 4.9δ."""
    model, path = build(tmp_path, linear([3, -2], -1), numbers("ab", noise=1)), tmp_path / "model.onnx"
    safe, flipped = (model.check([2, 1], 2.1 / 4.9 + side, drift=0.1, certificate=True) for side in (-1e-3, 1e-3))
    assert (safe.verdict, flipped.verdict, model.check([2, 1], 0.5).verdict) == ("robust", "not_robust", "robust")
    assert flipped.to_dict()["model_changes"] == {"w0": "00--", "b0": "0-"}
    assert "within 0.1 times" in str(verify(path, safe.certificate)) and verify(path, flipped.certificate).valid
    forgeries = [
        (safe, {"drift": 0.11}),
        (flipped, {"drift": 0.09}),
        (flipped, {"drift": 0.0}),
        (flipped, {"drift": 3.0}),
    ]
    forgeries += [
        (flipped, {"model_changes": changes}) for changes in (None, {"w0": "00-"}, {"w0": "00x-"}, {"x": "+"})
    ]
    for result, change in forgeries:
        assert not verify(path, result.certificate | {"claim": result.certificate["claim"] | change}).valid


def test_preprocessing_stays_and_a_bias_that_is_added_drifts(tmp_path):
    """(x − 100) · 2 · 1 − 10 under drift 0.1 needs 1.8 (x − 100) > 11."""
    constants = {"mean": [100.0], "scale": [2.0], "turned": [[1.0]], "bias": [-10.0]}
    steps = [
        ("Sub", "x mean", "c"),
        ("Mul", "c scale", "s"),
        ("Transpose", "turned", "w"),
        ("MatMul", "s w", "p"),
        ("Add", "p bias", "y"),
    ]
    graph = helper.make_graph(
        [helper.make_node(kind, operands.split(), [result]) for kind, operands, result in steps],
        "test",
        *([helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["N", 1])] for name in "xy"),
        [numpy_helper.from_array(np.float32(values), name) for name, values in constants.items()],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), tmp_path / "m.onnx")
    result = Model.load(tmp_path / "m.onnx").radius([110], drift=0.1)
    assert result.proved <= 10 - 11 / 1.8 <= result.refuted <= result.proved + 1e-3
    assert result.model_changes == {"w": "-", "bias": "-"}


def save_tables(path, steps):
    """p is 3 and q is −2 for x above one half."""
    constants = {"half": [0.5], "a": [-1, 3], "b": [0, -2], "one": [1], "two": [2]}
    bins = [("Greater", "x half", "g"), ("Cast", "g", "i"), ("Gather", "a i", "p"), ("Gather", "b i", "q")]
    graph = helper.make_graph(
        [
            helper.make_node(
                kind, operands.split(), [result], **{"to": onnx.TensorProto.INT64} if kind == "Cast" else {}
            )
            for kind, operands, result in bins + steps
        ],
        "test",
        *([helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ["N", 1])] for name in "xy"),
        [numpy_helper.from_array(np.float32(values), name) for name, values in constants.items()],
    )
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)
    return path


@pytest.mark.parametrize(
    ("steps", "changes"),
    [
        ([("Add", "p q", "y")], {"a": "0-", "b": "0-"}),
        ([("Neg", "q", "n"), ("Identity", "p", "m"), ("Sub", "m n", "y")], {"a": "0-", "b": "0-"}),
        ([("Min", "p two", "m"), ("Sub", "m one", "y")], {"a": "0-"}),
        ([("Greater", "p two", "m"), ("Where", "m one q", "y")], {"a": "0-"}),
        ([("Neg", "p", "n"), ("Div", "two n", "d"), ("Add", "d two", "e"), ("Sub", "e half", "y")], {"a": "0-"}),
    ],
)
def test_drift_is_refused_where_table_entries_are_folded_together(tmp_path, steps, changes):
    model = Model.load(path := save_tables(tmp_path / "m.onnx", steps), target_range=[0.6, 9])
    assert run_changed(path, {}, 0, [1]) > 0.6 > run_changed(path, changes, 0.49, [1])
    certificate = model.check([1], 0.1, certificate=True).certificate
    assert verify(path, certificate).valid
    assert not verify(path, certificate | {"claim": certificate["claim"] | {"drift": 0.49}}).valid
    with pytest.raises(InputError, match="merges, clips or compares"):
        model.check([1], 0.1, drift=0.49)


def test_a_table_that_is_only_scaled_and_shifted_drifts(tmp_path):
    """3 · 2 − 1 stays above 3.8 up to a drift of 0.2."""
    path = save_tables(tmp_path / "m.onnx", [("Mul", "p two", "m"), ("Sub", "m one", "y")])
    model = Model.load(path, target_range=[3.8, np.inf])
    assert [model.check([1], 0.1, drift=drift).verdict for drift in (0.199, 0.201)] == ["robust", "not_robust"]


def looked_up(graph, table, operator="Gather"):
    bins = graph.ReduceSum(graph.Cast(graph.Greater(graph.Gather("x", [0], axis=1), [2.0, 3.0]), to=7), [1])
    return graph.Reshape(getattr(graph, operator)(table, bins), [-1, 1])


def dot(graph, x="x"):
    return graph.MatMul(x, [[0.001], [0.001]])


def stump(graph, z, above):
    nodes = {"treeids": [0] * 3, "nodeids": [0, 1, 2], "featureids": [0] * 3, "values": [98.0, 0.0, 0.0]}
    nodes |= {"modes": ["BRANCH_LT", "LEAF", "LEAF"], "truenodeids": [1, 0, 0], "falsenodeids": [2, 0, 0]}
    leaves = {"treeids": [0, 0], "nodeids": [1, 2], "ids": [0, 0], "weights": [0.0, above]}
    named = {f"nodes_{key}": own for key, own in nodes.items()} | {f"target_{key}": own for key, own in leaves.items()}
    return graph.TreeEnsembleRegressor(z, n_targets=1, **named)


def linear_scores(graph):
    numbers = {"coefficients": [0.002, 0.002, 0.001, 0.001], "intercepts": [0.0, 0.0], "classlabels_ints": [0, 1]}
    return graph.LinearClassifier("x", results=2, **numbers)[1]


WEIGHT_IN = {
    "a bias after two products": lambda g, w: g.Add(g.Add(dot(g), dot(g, g.Relu("x"))), [w]),
    "a bias after a join": lambda g, w: g.Add(g.Gather(g.Concat(dot(g), "x", axis=1), [0], axis=1), [w]),
    "a bias after a factor": lambda g, w: g.Add(g.Mul(dot(g), 0.5), [w]),
    "a product beside the tree that it feeds": lambda g, w: g.Add(
        z := g.MatMul("x", [[w], [0.001]]), stump(g, z, 0.001)
    ),
    "a network under a tree": lambda g, w: stump(g, g.Relu(g.MatMul("x", [[w], [0.001]])), 200.0),
    "a constant in a mean": lambda g, w: g.Mean(dot(g), [2 * w]),
    "a bias after a classifier": lambda g, w: g.Add(g.Gather(linear_scores(g), [1], axis=1), [w]),
    "a bias that is cast": lambda g, w: g.Add(dot(g), g.CastLike([w], "x")),
    "a bias that is spread": lambda g, w: g.Gemm("x", [[0.001], [0.001]], g.Expand([w], g.Shape(dot(g)))),
    "a matrix that is cast": lambda g, w: g.MatMul("x", g.CastLike([[w], [0.001]], "x")),
    "a list beside a product": lambda g, w: g.Add(looked_up(g, [w, 1.0, 2.0]), dot(g)),
    "an extracted list": lambda g, w: g.Add(looked_up(g, [w, 1.0, 2.0], "ArrayFeatureExtractor"), dot(g)),
}


@pytest.mark.parametrize("case", WEIGHT_IN)
def test_a_weight_drifts_however_it_enters(tmp_path, case):
    for weight in (96.0, 100.0):
        WEIGHT_IN[case](graph := Graph(tmp_path, ["N", 2]), weight)
        graph.read()
        assert (graph.run(np.ones((1, 2))).item() > 98) == (weight == 100)
    model = Model.load(graph.path, target_range=[98, np.inf])
    broken = "unknown" if case == "a network under a tree" else "not_robust"  # a step has no slope to follow
    assert [model.check([1, 1], 0.001, drift=drift).verdict for drift in (0.01, 0.04)] == ["robust", broken]


@pytest.mark.parametrize(
    "weights",
    [lambda g: g.Cast(looked_up(g, [10, 20, 30]), to=1), lambda g: g.MatMul("x", g.CastLike([[10], [20]], "x"))],
)
def test_drift_is_refused_for_whole_weights(tmp_path, weights):
    graph = Graph(tmp_path, ["N", 2])
    graph.Add(weights(graph), dot(graph))
    graph.read()
    with pytest.raises(InputError, match="cannot move the whole numbers"):
        Model.load(graph.path).check([1, 1], 0.1, drift=0.01)


def test_drift_is_refused_for_nodes_out_of_order(tmp_path):
    graph = Graph(tmp_path, [1, 2])
    last = graph.Add(dot(graph), [1.0])
    graph.nodes.reverse()
    graph.read(last)
    with pytest.raises(InputError, match="listed after those"):
        Model.load(graph.path).check([1, 1], 0.1, drift=0.01)


def test_drift_is_refused_for_weights_inside_a_branch(tmp_path):
    graph = Graph(tmp_path, [1, 2])
    node = helper.make_node("MatMul", ["x", graph.constant(np.eye(2))], ["inner"])
    branch = helper.make_graph([node], "branch", [], [helper.make_empty_tensor_value_info("inner")])
    dot(graph, graph.If(graph.Equal(graph.Size("x"), 2), then_branch=branch, else_branch=branch))
    graph.read()
    with pytest.raises(InputError, match="drift cannot reach into"):
        Model.load(graph.path).check([1, 1], 0.1, drift=0.01)


@pytest.mark.parametrize("shift", [1.0, 600.0])
def test_an_entry_that_drifts_across_a_rounding(tmp_path, shift):
    """The entry is just above the middle between two floats, once it is shifted. The last step shows which it took."""
    unit = float(np.spacing(np.float32(shift)))
    for entry in (16.4 * unit, 16.51 * unit):
        graph = Graph(tmp_path, ["N", 2])
        graph.Sub(graph.Sub(graph.Add(looked_up(graph, [entry, 3.0, 4.0]), shift), shift), 16.5 * unit)
        graph.read()
        assert (graph.run(np.ones((1, 2))).item() > 0) == (entry > 16.5 * unit)
    with pytest.raises(InputError, match="rounds them away"):
        Model.load(graph.path, target_range=[0, 9]).check([1, 1], 0.1, drift=0.01)


def test_the_rounding_of_a_shifted_entry_adds_to_its_drift(tmp_path):
    unit = 2.0**-14
    for entry in (4096.49 * unit, 4096.51 * unit):
        graph = Graph(tmp_path, ["N", 2])
        graph.Sub(graph.Add(looked_up(graph, [entry, 3.0, 4.0]), 600.0), 600.0)
        graph.read()
        assert (graph.run(np.ones((1, 2))).item() > 4096.1 * unit) == (entry > 4096.5 * unit)
    assert Model.load(graph.path, target_range=[4096.1 * unit, 9]).check([1, 1], 0.1, drift=1e-5).verdict != "robust"


@pytest.mark.parametrize("seed", range(16))
def test_a_plan_under_drift_against_brute_force(tmp_path, seed):
    weights = random_weights(seed, (2, *[(4,), (3, 3)][seed % 2], 2))
    grid = np.array(list(product(range(9), repeat=2)), dtype=float)
    plain = least_lead(weights, grid, 0.0, 1)
    weights[-1][1][1] -= (plain.max() + plain.min()) / 2
    person, costs = grid[plain.argmin()], abs(grid - grid[plain.argmin()]).sum(axis=1) / 8
    holds = np.array([least_lead(weights, box(point, 0.08).clip(0, 8), 0.03, 1).min() > 0 for point in grid])
    model = build(tmp_path, weights, numbers("ab", type="integer", range=[0, 8]))
    result = model.generate(person, 0.01, drift=0.03, optimal=True, certificate=True)
    least = costs[holds].min(initial=np.inf)
    assert result.cost_lower_bound <= least + 1e-9
    if result.status == "found":
        assert (
            holds[result.point["a"] * 9 + result.point["b"]]
            and verify(tmp_path / "model.onnx", result.certificate).valid
        )
        assert result.certificate["claim"]["drift"] == 0.03 and result.cost <= least + 0.125 * (seed % 2) + 1e-9
    else:
        assert least == np.inf


def test_drift_joins_peers_further_models_budgets_and_semifactuals(tmp_path):
    """With drift 0.1, a + b > 10 becomes a + b > 12.2, and a + b > 11 becomes a + b > 13.4."""
    features = numbers("ab", type="integer")
    model, other = (build(tmp_path, linear([1, 1], -cut), features, name=f"m{cut}") for cut in (10, 11))
    people = [[10, 10], [3, 10], [0, 0]]
    assert sum(model.generate([0, 0], 0.0, drift=0.1, like=people, within=0.2).point.values()) == 13
    both = model.generate([0, 0], 0.0, drift=0.1, also=other, certificate=True, radius=True, bands=True)
    assert sum(low for low, _ in both.bands.values()) == 14
    assert sum(both.point.values()) == 14 and both.radius.proved < 0.06
    assert verify(tmp_path / "m10.onnx", both.certificate, also=[tmp_path / "m11.onnx"]).valid
    assert model.generate([0, 0], budget=1.25, drift=0.1).status == "none_exists"
    even_if = model.generate([9, 9], 0.0, kind="semifactual", vary="a", drift=0.1, certificate=True)
    assert even_if.point == {"a": 4, "b": 9} and verify(tmp_path / "m10.onnx", even_if.certificate).valid


def save_trees(path, leaves, classes):
    """Stumps on a and on b, each at 4.5. `leaves` has a row for each leaf, and a column for each weighed class."""
    rows, columns = np.indices(np.shape(leaves)).reshape(2, -1)
    node = helper.make_node(
        "TreeEnsembleClassifier", ["x"], ["label", "p"], domain="ai.onnx.ml", classlabels_int64s=range(classes),
        post_transform="LOGISTIC" if classes == 2 else "SOFTMAX",
        nodes_treeids=[0, 0, 0, 1, 1, 1], nodes_nodeids=[0, 1, 2] * 2, nodes_featureids=[0, 0, 0, 1, 0, 0],
        nodes_modes=["BRANCH_LT", "LEAF", "LEAF"] * 2, nodes_values=[4.5, 0.0, 0.0] * 2,
        nodes_truenodeids=[1, 0, 0] * 2, nodes_falsenodeids=[2, 0, 0] * 2,
        class_treeids=(rows // 2).tolist(), class_nodeids=(rows % 2 + 1).tolist(), class_ids=columns.tolist(),
        class_weights=np.ravel(leaves).tolist(),
    )  # fmt: skip
    inputs = [helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, ["N", 2])]
    outputs = [helper.make_tensor_value_info("p", onnx.TensorProto.FLOAT, ["N", classes])]
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("ai.onnx.ml", 3)]
    onnx.save(
        helper.make_model(helper.make_graph([node], "t", inputs, outputs), opset_imports=opsets, ir_version=8), path
    )
    return path


@pytest.mark.parametrize("spelling", [lambda z: [z], lambda z: [-z, z], lambda z: [0.0, 0.0, z]])
def test_leaves_drift_and_thresholds_stay(tmp_path, spelling):
    """At (5, 0) the leaves are 3 and −2, which a drift of 0.2 makes equal. At (5, 5) they are 3 and 1."""
    leaves = [spelling(z) for z in (-9.0, 3.0, -2.0, 1.0)]
    classes = max(len(leaves[0]), 2)
    table = {"model": {"favourable": classes - 1}, "feature": numbers("ab", type="integer", noise=1)}
    model = Model.load(path := save_trees(tmp_path / "trees.onnx", leaves, classes), FeatureSet.from_mapping(table))
    results = [model.check([5, 0], 0.4, drift=drift, certificate=True) for drift in (0.199, 0.201)]
    assert [result.verdict for result in results] == ["robust", "not_robust"] and results[1].model_changes
    results += [model.generate([0, 0], 0.4, drift=drift, optimal=True, certificate=True) for drift in (0.199, 0.201)]
    assert [(plan.point, plan.optimal) for plan in results[2:]] == [({"a": 5, "b": 0}, True), ({"a": 5, "b": 5}, True)]
    results.append(radius := model.radius([9, 6], drift=0.201, certificate=True))
    assert radius.proved <= 1.5 <= radius.refuted and radius.reason is None
    assert all(verify(path, result.certificate).valid for result in results)


@pytest.mark.parametrize("ends", [[0.9, 9], [-9, 1.1], [0.9, 1.1]])
def test_a_regressor_drifts_towards_both_ends_of_its_range(tmp_path, ends):
    """a − b at (3, 2) is 1 ± 5E."""
    model = Model.load(save_onnx(tmp_path / "model.onnx", [([[1.0, -1.0]], [0.0])]), target_range=ends)
    assert [model.check([3, 2], 0.0, drift=drift).verdict for drift in (0.0199, 0.0201)] == ["robust", "not_robust"]


@pytest.mark.parametrize("drift", [-0.1, 0.6, np.nan, "0.1"])
def test_a_bad_drift_is_named(tmp_path, drift):
    with pytest.raises(InputError, match="drift"):
        build(tmp_path, linear([1], -1), numbers("a")).check([2], 0.0, drift=drift)


@pytest.mark.parametrize(
    "name",
    [
        *(f"deployed/{name}" for name in ("calibrated_sigmoid", "gradient_boosting_3class", "torch_tanh_sigmoid")),
        *(f"exports/{name}" for name in ("sklearn_logistic", "sklearn_minmax_mlp_float64", "torch_residual")),
    ],
)
def test_nothing_is_proved_at_the_drift_where_an_exported_model_first_flips(shared, name):
    path, data = (shared / "data" / f"{name}{suffix}" for suffix in (".onnx", ".inputs.csv"))
    model = Model.load(path, parse_features(draft_features(read_model(path), data).text)).classifier
    points = [row.point for row in islice(read_rows(data, model.features), 20)]
    point = min(points, key=lambda one: model.margins(model.space.encode(one), model.own_class(one)))
    vector, target, safe, flips = model.space.encode(point), model.own_class(point), 0.0, 0.5
    signs = Drifted(model.drifting(0.01), {}).worse(vector, target, Settings()).signs
    for _ in range(12):
        drift = (safe + flips) / 2
        safe, flips = (safe, drift) if Drifted(model.drifting(drift), signs).misses(vector, target) else (drift, flips)
    assert flips < 0.5
    for drift, proved in ((flips, False), (0.5 * safe, True)):
        query = model.drifting(drift).query(noise_box(model, point, 0.0), target)
        assert isinstance(solve(query, Settings().at_most(5)), Proved) == proved


def test_a_forest_that_is_held_on_both_sides_is_not_proved_past_its_edge(tmp_path):
    """At (5, 0) the leaves are 3 and −2, so the amount is 1 ± 5E."""
    graph = onnx.load(save_trees(tmp_path / "trees.onnx", [[-9.0], [3.0], [-2.0], [1.0]], 2))
    given = {
        one.name.replace("class_", "target_"): helper.get_attribute_value(one) for one in graph.graph.node[0].attribute
    }
    given = {name: value for name, value in given.items() if name.startswith(("nodes", "target"))}
    graph.graph.node[0].CopyFrom(
        helper.make_node("TreeEnsembleRegressor", ["x"], ["p"], domain="ai.onnx.ml", n_targets=1, **given)
    )
    graph.graph.output[0].type.tensor_type.shape.dim[1].dim_value = 1
    onnx.save(graph, tmp_path / "trees.onnx")
    model = Model.load(tmp_path / "trees.onnx", target_range=[0.9, 1.1])
    results = [model.check([5, 0], 0.1, drift=drift, certificate=True) for drift in (0.015, 0.0201)]
    assert [result.verdict for result in results] == ["robust", "not_robust"]
    results[0].certificate["claim"]["drift"] = 0.0201
    assert not verify(tmp_path / "trees.onnx", results[0].certificate).valid


@pytest.mark.parametrize(("name", "kinds"), [("ebm", {"bin_scores_"}), ("quantile_mlp", {"coefficient", "intercepts"})])
def test_score_tables_drift_and_quantiles_do_not(shared, name, kinds):
    weights = weighted(read_model(shared / "data" / "deployed" / f"{name}.onnx")).weights
    assert {name.rstrip("0123456789") for name in weights} == kinds
