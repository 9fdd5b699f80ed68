"""Graphs that onnxruntime rewrites, rightly or not, where no sample of the whole would show it."""

from contextlib import nullcontext
from functools import reduce

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import numpy_helper

from surefoot import InputError, Model
from surefoot.graph.onnx import rewrites
from surefoot.graph.onnx.fingerprints import fingerprint
from tests.graph.onnx.graphs import assert_covered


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


@pytest.mark.parametrize("exponent", [2.0, 4.0, 2.0001])
def test_a_normalisation_that_onnxruntime_fuses_is_refused(graph_of, exponent):
    with pytest.raises(InputError, match=r"\(Sqrt\).*runs them as LayerNormalization"):
        loaded(normalised(graph_of(["N", 4]), exponent))


def out_of_sight(graph, z):
    """Nothing of z reaches the output on any sample."""
    return graph.Relu(graph.Sub(graph.Relu(z), 1e15))


def wrongly(monkeypatch, change):
    """An optimiser with one more fault, which shows only in the whole graph."""

    def optimised(*arguments):
        change((model := real(*arguments)).graph)
        return model

    real = rewrites.optimised
    monkeypatch.setattr(rewrites, "optimised", optimised)


def first(graph, operator):
    return next(node for node in graph.node if node.op_type == operator)


def lose_the_slope(graph):
    next(each for each in first(graph, "FusedGemm").attribute if each.name == "activation_alpha").f = 0.01


def merge_unlike_branches(graph):
    first(graph, "Max").input[1] = first(graph, "Max").input[0]


def move_a_constant(graph):
    tensor = next(each for each in graph.initializer if each.name == first(graph, "Mul").input[1])
    tensor.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(tensor) * np.float32(1.00001), tensor.name))


@pytest.mark.parametrize("batch", ["N", 1, 4])
@pytest.mark.parametrize(
    ("change", "named"), [(lose_the_slope, "LeakyRelu"), (merge_unlike_branches, "Max"), (move_a_constant, "Mul")]
)
def test_a_wrong_rewrite_is_caught_where_nothing_shows_it(graph_of, monkeypatch, batch, change, named):
    graph = graph_of([batch, 3])
    z = graph.LeakyRelu(graph.dense(out_of_sight(graph, "x"), 3, 3), alpha=0.3)
    out_of_sight(graph, graph.Mul(graph.Max(graph.Tanh(z), graph.Elu(z)), 3.0))
    graph.read()
    wrongly(monkeypatch, change)
    with pytest.raises(InputError, match=rf"\({named}\): onnxruntime gives"):
        graph.read()


def swap_the_rows(graph):
    node = first(graph, "FusedGemm")
    backwards = {"start": [-1], "end": [-9], "axis": [0], "step": [-1]}
    graph.initializer.extend(numpy_helper.from_array(np.array(each), name) for name, each in backwards.items())
    graph.node.insert(list(graph.node).index(node), onnx.helper.make_node("Slice", [node.input[0], *backwards], ["up"]))
    first(graph, "FusedGemm").input[0] = "up"


@pytest.mark.parametrize("batch", ["N", 1, 4])
def test_a_rewrite_that_is_wrong_only_in_a_batch_is_caught(graph_of, monkeypatch, batch):
    graph = graph_of([batch, 3])
    out_of_sight(graph, graph.LeakyRelu(graph.dense(out_of_sight(graph, "x"), 3, 3)))
    graph.read()
    wrongly(monkeypatch, swap_the_rows)
    with nullcontext() if batch == 1 else pytest.raises(InputError, match=r"\(LeakyRelu\): onnxruntime gives"):
        graph.read()


def test_a_wrong_rewrite_is_caught_across_activations_that_are_off(graph_of, monkeypatch):
    """The optimiser joins the two Transposes, so the tensors between them lose their names."""

    def turn_otherwise(graph):
        if turns := [each for node in graph.node for each in node.attribute if each.name == "perm"]:
            turns[-1].ints[:] = [0, 1, 2, 3]

    graph = graph_of(["N", 2, 2, 2])
    hidden = out_of_sight(graph, out_of_sight(graph, graph.Transpose("x", perm=[0, 2, 1, 3])))
    graph.Neg(graph.Transpose(hidden, perm=[0, 1, 3, 2]))
    graph.read()
    wrongly(monkeypatch, turn_otherwise)
    with pytest.raises(InputError, match=r"\(Transpose\): onnxruntime gives"):
        graph.read()


def read_a_constant(graph):
    """As onnxruntime does when it drops a Dropout with a computed ratio."""
    graph.initializer.append(numpy_helper.from_array(np.ones((1, 1), np.float32), "stray"))
    first(graph, "Max").input[0] = "stray"


def negate_first(graph):
    graph.node.insert(0, onnx.helper.make_node("Neg", ["x"], ["stray"]))
    first(graph, "Max").input[0] = "stray"


@pytest.mark.parametrize(
    ("change", "message"), [(read_a_constant, "other inputs"), (negate_first, "onnxruntime gives")]
)
def test_a_wrong_rewrite_is_caught_behind_its_own_floor(graph_of, monkeypatch, change, message):
    graph = graph_of([1, 1])
    graph.Neg(graph.Max(graph.Mul(graph.Identity("x"), 1.0), 1e13, 1e15))
    graph.read()
    wrongly(monkeypatch, change)
    with pytest.raises(InputError, match=message):
        graph.read()


def test_a_dropout_with_a_computed_ratio_is_refused(graph_of):
    graph = graph_of([1, 1])
    graph.Max(graph.Dropout("x", unfolded(graph, 0.5)), 1e13)
    with pytest.raises(InputError, match="computed ratio"):
        graph.read()
    assert graph.run(np.array([[2e13]])) < graph.run(np.array([[2e13]]), optimise=False)


REWRITTEN = {
    "common branches": lambda g, x: g.Sub(g.Relu(x), g.Mul(g.Relu(x), 2.0)),
    "a twin of a branch": lambda g, x: g.Sum(g.Neg(x), g.Neg(x), x),
    "a factor that is shared": lambda g, x: g.Add(g.MatMul(half := g.Mul(x, 0.5), g.normal(4, 4)), half),
    "transposes that cancel": lambda g, x: g.Transpose(g.Relu(g.Transpose(x, perm=[0, 1, 3, 2])), perm=[0, 1, 3, 2]),
    "transposes around activations that are spelt out": lambda g, x: g.Transpose(
        g.Cast(g.PRelu(g.Cast(g.Transpose(x, perm=[0, 1, 3, 2]), to=11), g.Cast(0.5, to=11)), to=1), perm=[0, 1, 3, 2]
    ),
    "a computed shape": lambda g, x: g.Reshape(x, g.Concat(g.Gather(g.Shape(x), [0]), [-1], axis=0)),
    "a residual block": lambda g, x: g.Relu(
        g.Add(g.Conv(y := g.Conv(x, g.normal(8, 8, 1, 1)), g.normal(8, 8, 1, 1)), y)
    ),
    "a clipped ReLU": lambda g, x: g.Clip(g.Relu(x), -1.0, 6.0),
    "padding before a cast": lambda g, x: g.Conv(
        g.Cast(g.Pad(g.Cast(x, to=11), [0, 0, 1, 1] * 2), to=1), g.normal(2, 8, 3, 3), pads=[0] * 4
    ),
    "a normalisation behind a reshape": lambda g, x: g.BatchNormalization(
        g.Reshape(g.MatMul(g.Flatten(x), g.normal(64, 4)), [-1, 4, 1]), *g.normal(3, 4), np.ones(4), epsilon=0.1
    ),
}


@pytest.mark.parametrize("batch", ["N", 2])
@pytest.mark.parametrize("case", REWRITTEN)
def test_a_right_rewrite_is_accepted(graph_of, batch, case):
    graph = graph_of([batch, 8, 2, 4])
    graph.Neg(REWRITTEN[case](graph, graph.Abs("x")))
    file, points = graph.read(), graph.normal(4, 64)
    assert np.allclose(file.network(points), file.run(points), atol=1e-4)


@pytest.mark.parametrize("case", REWRITTEN)
def test_the_graph_that_is_checked_is_the_one_that_a_session_runs(graph_of, tmp_path, case):
    graph, options = graph_of(["N", 8, 2, 4]), onnxruntime.SessionOptions()
    graph.Neg(REWRITTEN[case](graph, graph.Abs("x")))
    options.optimized_model_filepath, options.log_severity_level = str(tmp_path / "run.onnx"), 4
    onnxruntime.InferenceSession(data := graph.model().SerializeToString(), options)
    both = (tmp_path / "run.onnx").read_bytes(), rewrites.optimised(data).SerializeToString()
    run, checked = (rewrites.optimised(each, "none").graph for each in both)  # so that both spell out their defaults
    assert fingerprint(run) == fingerprint(checked)


@pytest.mark.parametrize("between", ["Identity", None])
def test_a_product_with_a_reciprocal_may_be_a_division(graph_of, between):
    """21 · (1 / 7) is not 3 in float32, and no other product is, but 21 / 7 is."""
    graph = graph_of(["N", 1])
    seventh = graph.Div([1.0], [7.0])
    third = graph.Mul("x", graph.Identity(seventh) if between else seventh)
    graph.Where(graph.Equal(third, 3.0), 1.0, -1.0)
    model = loaded(graph)
    assert [graph.run(np.array([[21]]), optimise).item() for optimise in (True, False)] == [-1 if between else 1, -1]
    assert model.check([20.9], 0.37).verdict != "robust"
    assert model.check([20.5], 0.37).verdict == "robust"


def test_a_tree_behind_a_reciprocal_is_not_cut_exactly(graph_of):
    graph = graph_of(["N", 1])
    nodes = {"treeids": [0] * 3, "nodeids": [0, 1, 2], "featureids": [0] * 3, "values": [1.0, 0.0, 0.0]}
    nodes |= {"modes": ["BRANCH_LT", "LEAF", "LEAF"], "truenodeids": [1, 0, 0], "falsenodeids": [2, 0, 0]}
    graph.TreeEnsembleRegressor(
        graph.Mul("x", graph.Div([1.0], [41.0])),
        **{f"nodes_{name}": each for name, each in nodes.items()},
        **{"n_targets": 1, "target_treeids": [0, 0], "target_nodeids": [1, 2], "target_ids": [0, 0]},
        target_weights=[1.0, -1.0],
    )
    graph.read()
    assert graph.run(np.array([[41]])).item() == -1 == -graph.run(np.array([[41]]), optimise=False).item()
    model = Model.load(graph.path, target_range=[0, 2])
    assert [model.check([x], 1).verdict == "robust" for x in (39.9, 40)] == [True, False]


def test_a_reciprocal_behind_transposes_that_cancel(graph_of):
    graph = graph_of(["N", 1])
    inverse = graph.Div(1.0, graph.Where(graph.Equal("x", 51.0), 41.0, 2.0))
    moved = graph.Transpose(graph.Transpose(inverse, perm=[1, 0]), perm=[1, 0])
    graph.Where(graph.Equal(graph.Mul(moved, 41.0), 1.0), -1.0, 1.0)
    assert loaded(graph).check([50.3], 1).verdict != "robust"
    assert [graph.run(np.array([[51]]), optimise).item() for optimise in (True, False)] == [-1, 1]


def test_whole_numbers_times_a_reciprocal_are_refused(graph_of):
    graph = graph_of(["N", 1], dtype=np.int64)
    graph.Cast(graph.Equal(graph.Mul("x", graph.Div([1], [1000])), [50]), to=1)
    with pytest.raises(InputError, match="mul1"):
        graph.read()


def test_two_encoders_that_lose_a_default_are_refused(graph_of):
    graph = graph_of(["N", 1], dtype=np.int64)
    graph.ml = 4
    rare = graph.LabelEncoder("x", keys_int64s=range(1000), values_int64s=[int(at == 7) for at in range(1000)])
    default = numpy_helper.from_array(np.array([5]))
    graph.Cast(graph.LabelEncoder(rare, keys_int64s=[0], values_int64s=[1], default_tensor=default), to=1)
    with pytest.raises(InputError, match="loses a default_tensor"):
        graph.read()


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
    run = rewrites.optimised(graph.model().SerializeToString()).graph.node
    if (half, one, inner) == (0.5, 1, 1) or not any(node.op_type.endswith("Gelu") for node in run):
        assert loaded(graph).check([0.0], 0.1).verdict == "robust"
    else:
        with pytest.raises(InputError, match="as a GELU's"):
            loaded(graph)


def test_a_silu_whose_spelling_overflows_is_no_silu(graph_of):
    graph = graph_of(["N", 1])
    y = "x"
    for operator in ["Mul"] * 4 + ["Div"] * 4:
        y = getattr(graph, operator)(y, 255.0)
    graph.Sub(1.0, graph.Mul(graph.Mul(y, graph.Sigmoid("x")), 1e-30))
    assert loaded(graph).check([1e29], 1).verdict != "robust"
    assert graph.run(np.array([[1e29]])).item() == -np.inf


@pytest.mark.parametrize(("factor", "refused"), [(1e-20, True), (0.0, True), (1e28, True), (1 / 255, False)])
def test_a_factor_that_is_moved_across_a_product_must_be_modest(graph_of, factor, refused):
    graph = graph_of(["N", 1])
    graph.Relu(graph.MatMul(graph.Mul(graph.Relu("x"), factor), [[1e6]]))
    with pytest.raises(InputError, match="moves a factor") if refused else nullcontext():
        graph.read()


@pytest.mark.parametrize("bend", [lambda g, z: g.Relu(z), lambda g, z: g.Clip(z, 0.0, np.inf)])
def test_weights_that_overflow_once_folded_are_refused(graph_of, bend):
    graph = graph_of(["N", 1, 1, 1])
    bend(graph, graph.Mul(graph.Conv("x", [[[[1e25]]]]), 1e25))
    with pytest.raises(InputError, match="more than a float can hold"):
        graph.read()
    assert [np.isnan(graph.run(np.zeros((1, 1)), optimise).item()) for optimise in (True, False)] == [True, False]


def test_weights_that_underflow_once_folded_are_covered(graph_of):
    graph = graph_of(["N", 1, 1, 1])
    graph.Relu(graph.Mul(graph.Conv(graph.Relu("x"), [[[[1e-25]]]]), 1e-25))
    assert_covered(graph, points := np.array([[1e25]]))
    assert graph.run(points) == 0 < graph.run(points, optimise=False)


def test_factors_behind_a_pruned_channel_are_covered(graph_of):
    """Each factor is chosen to round the folded weight down, and the folded bias up."""
    graph, weight, bias = graph_of(["N", 1, 1, 1]), np.float32(1.013), np.float32(-1.013 * 1.011)
    z = graph.Mul(graph.Conv("x", np.full((2, 1, 1, 1), weight), np.full(2, bias)), [[[1.0]], [[0.0]]])
    for _ in range(20):
        tried = graph.rng.uniform(0.998, 1.002, 5000).astype(np.float32)
        off = [own * tried / (float(own) * tried.astype(float)) for own in (weight, bias)]
        factor = tried[np.argmin(off[0] - off[1])]
        z, weight, bias = graph.Mul(z, np.full((2, 1, 1), factor)), weight * factor, bias * factor
    graph.Flatten(z)
    assert_covered(graph, np.array([[np.float32(1.011)]], dtype=float))


def unfolded(graph, numbers):
    """A constant that onnxruntime computes on every run."""
    return graph.CastLike(numbers, "x")


def test_a_factor_that_is_moved_off_unfolded_weights_is_refused(graph_of):
    graph = graph_of(["N", 1])
    graph.Relu(graph.MatMul("x", graph.Mul(unfolded(graph, [[1e14]]), 1e-14)))
    with pytest.raises(InputError, match="computes with the constant"):
        graph.read()
    assert graph.run(np.array([[4e24]])).item() == np.inf


def test_a_factor_that_is_dropped_from_an_unfolded_limit_is_refused(graph_of):
    graph = graph_of(["N", 1], dtype=np.float64)
    graph.Neg(graph.Clip("x", -5.0, graph.Mul(graph.Abs(unfolded(graph, 1e13)), 1 + 2e-8)))
    with pytest.raises(InputError, match="takes its constant"):
        graph.read()
    assert graph.run(np.array([[2e13]])).item() == -1e13


@pytest.mark.parametrize("batch", ["N", 2])
def test_unfolded_constants_are_read(graph_of, batch):
    graph = graph_of([batch, 2])
    z = graph.MatMul("x", graph.Transpose(unfolded(graph, graph.normal(2, 2))))
    graph.Relu(graph.Add(z, graph.Expand(graph.Mul(unfolded(graph, [1.0, 2.0]), 3.0), graph.Shape(z))))
    file, points = graph.read(), graph.normal(4, 2)
    assert np.allclose(file.network(points), file.run(points), atol=1e-5)


@pytest.mark.parametrize(
    "nothing",
    [
        lambda g, z: g.Sub(z, 0.0),
        lambda g, z: g.Expand(z, [1, 1]),
        lambda g, z: g.Transpose(g.Transpose(z, perm=[1, 0]), perm=[1, 0]),
        lambda g, z: reduce(lambda y, _: g.Identity(y), range(20), z),
    ],
)
def test_a_step_that_changes_nothing_hides_no_loose_gelu(graph_of, nothing):
    graph = graph_of([1, 1])
    gate = graph.Add(nothing(graph, graph.Erf(graph.Div("x", 2**0.5))), 1.000009)
    graph.Sub(graph.Mul(graph.Mul("x", gate), 0.5000049), 1.0)
    with pytest.raises(InputError, match="as a GELU's"):
        graph.read()


def test_a_variance_that_overflows_is_refused(graph_of):
    graph = graph_of([1, 1])
    graph.BatchNormalization("x", [1.0], [1.0], [0.0], [3e38], epsilon=3e38)
    with pytest.raises(InputError, match="variance overflows"):
        graph.read()
    assert graph.run(np.array([[1e30]])) == 1


def test_a_merged_twin_hides_no_factor_that_is_moved(graph_of):
    graph = graph_of([1, 1])
    weights = graph.constant([[2.0]])
    one, twin = graph.MatMul("x", weights), graph.MatMul("x", weights)
    graph.Add(graph.Relu(graph.MatMul(graph.Mul(twin, 2.0**-60), [[2.0**60]])), graph.Relu(one))
    with pytest.raises(InputError, match="moves a factor"):
        graph.read()
    assert graph.run(np.array([[1e22]])) == np.inf


@pytest.mark.parametrize("first", [lambda g: "x", lambda g: g.Where(g.Greater("x", 500.0), "x", 0.0)])
def test_a_moved_factor_shares_its_headroom_with_those_after_the_product(graph_of, first):
    graph, point = graph_of([1, 2]), [2.0**65.5, 2.0**64.5]
    z = graph.Mul(graph.MatMul(graph.Mul(first(graph), 2.0**-24), 2.0**63 * np.eye(2)), [2.0**-10, 2.0**-11])
    graph.MatMul(graph.Relu(z), [[1.0], [-16.0]])
    graph.read()
    assert Model.load(graph.path, target_range=[-np.inf, 0]).check(point, 1).verdict != "robust"
    assert graph.run(np.array([point])) == np.inf


@pytest.mark.parametrize("use", [lambda g, y, z: g.Reshape(y, g.Shape(z)), lambda g, y, z: g.CastLike(y, z)])
@pytest.mark.parametrize("first", ["Identity", "Sigmoid"])
def test_a_side_branch_that_the_optimiser_may_drop_is_refused(graph_of, use, first):
    """Without it, the sum joins the product, and is rounded with each of its terms."""
    graph = graph_of([1, 4])
    z = graph.MatMul("x", np.ones((4, 1)))
    side = graph.Relu(getattr(graph, first)(z))
    y = use(graph, graph.Add(z, [1000.0]), side)
    with pytest.raises(InputError, match=r"Relu.*reach no output"):
        graph.read()
    graph.Add(y, side)
    assert assert_covered(graph) if first == "Identity" else graph.read()


def test_a_head_that_only_lends_its_type_does_not_part_a_product_from_its_sum(graph_of):
    graph = graph_of([1, 4])
    z = graph.MatMul("x", np.ones((4, 1)))
    graph.Add(z, graph.CastLike([1000.0], graph.Sigmoid(z)))
    assert len(assert_covered(graph).network.layers) == 1


def test_a_transpose_that_is_lost_in_a_product_with_a_vector_is_refused(graph_of):
    """The optimiser joins the two Transposes across the ReLU, which is off on every sample."""
    graph, point = graph_of([1, 2, 2]), 2e15 * np.array([[0.0, 1, 0, 0]])
    hidden = out_of_sight(graph, graph.Transpose("x", perm=[1, 0, 2]))
    graph.Relu(graph.MatMul(graph.Transpose(hidden, perm=[1, 2, 0]), [1.0, 0.0]))
    with pytest.raises(InputError, match="loses a Transpose"):
        graph.read()
    assert graph.run(point).tolist() != graph.run(point, optimise=False).tolist()
