"""Bins, look-ups, encoders and transforms against onnxruntime, at and beside every cut."""

from dataclasses import replace

import numpy as np
import pytest
from onnx import TensorProto

from surefoot import Model
from surefoot.errors import InputError
from surefoot.graph.curves import Table
from surefoot.graph.file import MISSING, Column
from surefoot.graph.forest import Forest
from surefoot.graph.onnx.operators import steps
from surefoot.graph.onnx.piecewise import operations
from surefoot.graph.onnx.piecewise.layers import UNKNOWN
from surefoot.jobs.options import Options
from surefoot.jobs.vnnlib import decide_property
from tests.graph.onnx.graphs import session_for

seeds = pytest.mark.parametrize("seed", range(4))


def number(g, value):
    return g.Cast(value, to=TensorProto.FLOAT if g.dtype == np.float32 else TensorProto.DOUBLE)


def column(g, at):
    return g.Gather("x", [at], axis=1)


def prepared(g, value):
    """The value, behind elementwise steps that round it."""
    steps = [
        lambda z: g.Div(g.Sub(z, g.normal(1)), g.normal(1)),
        lambda z: g.Add(g.Mul(g.normal(1) * 3, z), g.normal(1)),
        lambda z: number(g, g.Scaler(z, offset=g.normal(1).tolist(), scale=g.normal(1).tolist())),
        lambda z: g.Clip(g.Neg(z), -1.5, 1.0),
        lambda z: number(g, g.Cast(z, to=TensorProto.FLOAT)),
    ]
    return g.pick(*steps)(g.pick(*steps)(value))


def bin_of(g, value, count=6):
    passed = number(g, g.LessOrEqual(np.append(-np.inf, np.sort(g.normal(count - 1))), value))
    return g.ArgMax(g.Mul(passed, np.arange(float(count))), axis=1)


def nearest(g, value, **attributes):
    knots = g.normal(7)
    distances = g.Abs(g.Sub(g.Clip(value, knots.min(), knots.max()), np.append(knots, knots[0])))
    return g.Reshape(g.ArrayFeatureExtractor(g.normal(8), g.ArgMin(distances, axis=1, **attributes)), [-1, 1])


def beside_cuts(model, count=300):
    """Ordinary points, and points whose every number is at a cut, or one float to either side."""
    rng, cuts = np.random.default_rng(1), [0.0]
    for layer in model.network.layers:
        cuts += [
            *(layer.threshold if isinstance(layer, Forest) else layer.cuts.ravel() if isinstance(layer, Table) else ())
        ]
    cuts = np.array([cut for cut in cuts if abs(cut) < 1e6])
    near = [np.nextafter(cuts.astype(kind), way) for kind in (np.float32, np.float64) for way in (-np.inf, np.inf)]
    shape = (count, model.network.inputs)
    return np.vstack([rng.normal(size=shape) * 2, rng.choice(np.concatenate([cuts, np.float32(cuts), *near]), shape)])


STEPS = {
    **{
        test: lambda g, test=test: number(g, getattr(g, test)(prepared(g, "x"), g.normal(2)))
        for test in ("Less", "LessOrEqual", "Greater", "GreaterOrEqual")
    },
    "Equal": lambda g: number(g, g.Equal(g.Add("x", 100.0), [101.0, 100.0])),
    "to bool": lambda g: number(g, g.Cast(g.Relu(prepared(g, "x")), to=TensorProto.BOOL)),
    "logic": lambda g: number(
        g, getattr(g, g.pick("And", "Or", "Xor"))(g.Not(g.Less(column(g, 0), 0.3)), g.Less(prepared(g, "x"), 0.1))
    ),
    "Where": lambda g: g.Where(g.Less(g.Abs(prepared(g, "x")), 0.7), g.normal(2), g.normal(1)),
    "extremes": lambda g: number(g, g.Less(g.Max(g.Min("x", 0.9), g.Mul("x", -0.3)), 0.2)),
    "Sign": lambda g: g.Sign(prepared(g, "x")),
    "a count": lambda g: g.Gather(g.normal(5), g.ReduceSum(g.Cast(g.Greater(column(g, 0), g.normal(4)), to=7), [1])),
    "Binarizer": lambda g: g.Binarizer(g.Cast(prepared(g, "x"), to=TensorProto.FLOAT), threshold=0.3),
    "Gather": lambda g: g.Gather(g.normal(6, 3), g.Sub(bin_of(g, prepared(g, column(g, 1))), 2)),
    "columns of a table": lambda g: g.Transpose(
        g.Gather(g.normal(3, 6), bin_of(g, column(g, 0)), axis=1), perm=[1, 0, 2]
    ),
    "GatherND": lambda g: g.GatherND(
        g.normal(6, 4, 2), g.Concat(bin_of(g, column(g, 1)), bin_of(g, column(g, 0), 4), axis=1)
    ),
    "a flat pair": lambda g: g.Gather(
        g.normal(18), g.Add(g.Mul(bin_of(g, column(g, 0)), 3), g.Div(bin_of(g, column(g, 1)), 2))
    ),
    "OneHotEncoder": lambda g: g.OneHotEncoder(bin_of(g, prepared(g, column(g, 0))), cats_int64s=[4, 0, 2]),
    "OneHot": lambda g: g.OneHot(bin_of(g, column(g, 0)), np.array(6), np.float32([-1, 2])),
    "LabelEncoder": lambda g: g.LabelEncoder(
        bin_of(g, column(g, 0)), keys_int64s=[1, 3], values_floats=[2.0, 5.0], default_float=-1.0
    ),
    "ArgMin": lambda g: nearest(g, prepared(g, column(g, 0)), select_last_index=g.pick(0, 1)),
}


@seeds
@pytest.mark.parametrize("case", STEPS)
def test_steps_turn_at_the_very_float_where_onnxruntime_turns(graph_of, case, seed):
    graph = graph_of(["N", 2], seed=seed, dtype=np.float64 if seed == 3 else np.float32)
    STEPS[case](graph)
    model = graph.read()
    points = beside_cuts(model, 100)
    assert model.network.kinds == {Forest}
    for optimise in (True, False):
        assert np.array_equal(model.network(points), graph.run(points, optimise))


@seeds
def test_steps_of_a_computed_value(graph_of, seed):
    graph = graph_of(["N", 2], seed=seed)
    nearest(graph, graph.Sigmoid(graph.dense("x", 2, 1)) if seed % 2 else graph.dense("x", 2, 1))
    model, points = graph.read(), graph.normal(300, 2)
    assert np.array_equal(model.network(points), graph.run(points))


def yeo_johnson(g, x):
    one, below, powers = g.Div(x, x), g.Less(x, g.Sub(x, x)), g.rng.uniform(-1.5, 3.5, 2)
    rising, falling = g.Sub(g.Pow(g.Add(x, one), powers), one), g.Sub(one, g.Pow(g.Sub(one, x), 2 - powers))
    sides = [g.Div(rising, powers), g.Div(falling, 2 - powers)]
    sides = [g.Imputer(each, imputed_value_floats=[0.0], replaced_value_float=np.nan) for each in sides]
    return g.Add(g.Mul(sides[0], number(g, g.Not(below))), g.Mul(sides[1], number(g, below)))


def interpolated(g, x):
    at, knots = bin_of(g, x), np.sort(g.normal(6))
    return g.Add(g.Mul(g.Sub(x, g.Gather(knots, at)), g.Gather(g.normal(6), at)), g.Gather(g.normal(6), at))


LINES = {
    "a code imputed": lambda g: g.Imputer(g.Mul("x", 2.0), imputed_value_floats=[5.0, 7.0], replaced_value_float=-1.0),
    "two lines": lambda g: g.Where(g.Less("x", g.normal(2)), prepared(g, "x"), g.Add(prepared(g, "x"), "x")),
    "interpolation": lambda g: interpolated(g, prepared(g, column(g, 0))),
    "Yeo-Johnson": lambda g: yeo_johnson(g, prepared(g, "x")),
    "nan_to_num": lambda g: g.Where(g.IsInf(g.Mul("x", 3e38), detect_negative=0), 1.0, "x"),
    "signed log": lambda g: g.Where(g.Less("x", 0.0), g.Neg(g.Log(g.Sub(1.0, "x"))), g.Log(g.Add("x", 1.0))),
}


@seeds
@pytest.mark.parametrize("case", LINES)
def test_lines_hold_onnxruntime_within_their_errors(graph_of, case, seed):
    graph = graph_of(["N", 2], seed=seed)
    LINES[case](graph)
    model = graph.read()
    points, table = beside_cuts(model), model.network.layers[-1]
    assert isinstance(table, Table)
    exact, allowed = model.network(points), table.allowance(model.network.values(points)[table.source])
    assert np.median(allowed / (1 + np.abs(exact))) < 3e-4
    for optimise in (True, False):
        assert np.all((np.abs(graph.run(points, optimise) - exact) <= allowed) | (allowed == UNKNOWN))


@pytest.mark.parametrize("case", [*STEPS, *LINES])
def test_no_proved_box_holds_a_flip(graph_of, case):
    graph = graph_of(["N", 2], seed=7)
    result = graph.Flatten(graph.Cast((STEPS | LINES)[case](graph), to=TensorProto.FLOAT))
    weights = graph.normal(graph.read(result).network.outputs, 1)
    scores = graph.Add(graph.MatMul(result, weights), graph.MatMul("x", [[0.2], [0.1]]))
    graph.read(scores)
    centres, delta = graph.normal(12, 2), 0.3
    graph.read(graph.Sub(scores, np.nanmedian(graph.run(centres)).astype(float) + 1e-3))
    model = Model.load(graph.path)
    proved = [centre for centre in centres if model.check(centre, delta=delta, timeout=2).verdict == "robust"]
    assert proved
    for centre in proved:
        box = centre + delta * np.clip(graph.rng.uniform(-1.3, 1.3, (200, 2)), -1, 1)
        assert len(np.unique(np.sign(graph.run(np.vstack([centre, box]))))) == 1


def test_nothing_is_known_where_a_transform_is_undefined(graph_of):
    graph = graph_of(["N", 1])
    graph.Mul(graph.Log(graph.Add("x", graph.Div("x", "x"))), 2.0)
    allowed = graph.read().network.layers[-1].allowance(np.array([[-2.0], [-1.0], [0.0], [-0.5], [3.0]]))
    assert (allowed[:, 0] > 1e30).tolist() == [True, True, True, False, False]


def test_a_cut_that_is_off_by_one_float_is_caught_on_loading(graph_of, monkeypatch):
    graph, turns = graph_of(["N", 2]), operations.turns
    graph.Relu(graph.Sub(graph.dense(number(graph, graph.Less(graph.Mul("x", 0.3), [0.77, 5.0])), 2, 2), 1e9))
    monkeypatch.setattr(operations, "turns", lambda *arguments: turns(*arguments) + 1)
    with pytest.raises(InputError, match=r"less1.*onnxruntime gives"):
        graph.read()


def test_truth_values_embeddings_and_text_in_several_inputs(graph_of):
    graph = graph_of(["N", 2])
    owner, codes, job = (
        graph.input("owner", ["N", 1], bool),
        graph.input("codes", ["N", 2], np.int32),
        graph.input("job", ["N", 1], object),
    )
    index = graph.CategoryMapper(job, cats_strings=["b", "a"], cats_int64s=[1, 0], default_int64=-1)
    parts = [
        graph.Flatten(
            graph.Gather(
                graph.normal(5, 2), graph.Clip(graph.Add(graph.Cast(codes, to=TensorProto.INT64), [2, 3]), 0, 4)
            )
        ),
        graph.GatherND(graph.normal(2, 1), index),
        graph.Flatten(graph.OneHotEncoder(job, cats_strings=["a", "c"])),
    ]
    graph.dense(graph.Concat("x", number(graph, owner), *parts, axis=1), 10, 2)
    model = graph.read()
    hot = [Column(None, (-2, -1, 0, 1, 2)), Column(None, (-3, -2, -1, 0, 1)), Column("job", ("b", "a"))]
    assert model.columns == (Column(), Column(), Column("owner", bits=1), *hot)
    assert not model.network.kinds
    feeds = {
        "x": np.float32([[3, 4]]),
        "owner": np.array([[True]]),
        "codes": np.int32([[2, 0]]),
        "job": np.array([["a"]], object),
    }
    [expected], point = (
        session_for(graph.path).run(None, feeds),
        np.array([[3, 4, 1, *np.eye(5)[4], *np.eye(5)[3], 0, 1]]),
    )
    assert np.array_equal(model.run(point), expected)
    assert np.allclose(model.network(point), expected, atol=1e-5)


@pytest.mark.parametrize("spelling", ["comparison", "text"])
def test_other_spellings_of_a_category_of_whole_numbers(graph_of, spelling):
    graph = graph_of(["N", 1], dtype=np.int64)
    if spelling == "text":
        graph.OneHotEncoder(graph.Cast("x", to=TensorProto.STRING), cats_strings=["0", "1", "2"])
    else:
        graph.Cast(graph.Equal("x", [0, 1, 2]), to=TensorProto.FLOAT)
    model = graph.read()
    assert (model.columns, model.network.kinds) == ((Column(None, (0, 1, 2)),), set())
    assert np.array_equal(model.network(np.eye(3)), graph.run(np.arange(3)[:, None]))


def test_a_table_on_a_category_and_a_bin(graph_of):
    graph = graph_of(["N", 2])
    index = graph.Concat(graph.Cast(column(graph, 0), to=TensorProto.INT64), bin_of(graph, column(graph, 1)), axis=1)
    graph.GatherND(graph.normal(4, 6), index)
    model, codes, numbers = graph.read(), np.arange(200) % 4, graph.normal(200)
    assert np.array_equal(model.network(np.c_[np.eye(4)[codes], numbers]), graph.run(np.c_[codes, numbers]))


def fill(g, value, *numbers):
    return g.Imputer(value, imputed_value_floats=numbers, replaced_value_float=np.nan)


MISSING_CASES = {
    "imputed": (lambda g: g.Relu(g.dense(fill(g, "x", 1.0, 2.5), 2, 2)), [1.0, 2.5]),
    "one imputed": (lambda g: g.Concat(column(g, 0), fill(g, column(g, 1), 4.0), axis=1), [False, 4.0]),
    "also read with weight 0": (lambda g: g.Add(fill(g, "x", 1.0), g.Relu(g.Mul(column(g, 1), 0.0))), [1.0, False]),
    "imputed in two ways": (lambda g: g.Add(fill(g, "x", 1.0, 2.0), fill(g, "x", 1.0, 3.0)), [1.0, False]),
    "imputed, then binned": (lambda g: number(g, g.Less(fill(g, "x", 1.0, -1.0), 0.0)), [1.0, -1.0]),
    "binned": (lambda g: g.Gather(g.normal(6), bin_of(g, g.Neg(column(g, 1)))), [False, None]),
    "binned and read": (lambda g: g.Add(number(g, g.Less("x", 0.0)), column(g, 0)), [False, None]),
    "chosen": (lambda g: g.dense(g.Where(g.IsNaN("x"), [3.0, 4.0], g.Mul("x", 2.0)), 2, 2), [None, None]),
    "mixed before the bin": (lambda g: number(g, g.Less(g.dense("x", 2, 2), 0.0)), [False, False]),
}


@pytest.mark.parametrize("case", MISSING_CASES)
def test_a_column_may_be_missing_only_if_the_network_follows_the_file_there(graph_of, case):
    (build, expected), graph = MISSING_CASES[case], graph_of(["N", 2])
    model = graph.read(build(graph))
    assert [each.missing and each.imputed for each in model.columns] == expected
    for place in (place for place, each in enumerate(model.columns) if each.missing):
        points = graph.normal(20, 2)
        points[:, place] = np.nan
        given = np.nan_to_num(points, nan=MISSING if expected[place] is None else expected[place])
        for read in (model.network(given), model.run(given)):
            assert np.allclose(read, graph.run(points), atol=1e-5)


@pytest.mark.parametrize("value", [MISSING, -1e35])
def test_a_number_is_never_taken_for_a_missing_value(graph_of, value):
    graph = graph_of(["N", 1])
    graph.read(graph.Where(graph.IsNaN("x"), 5.0, graph.Clip("x", -1.0, 1.0)))
    with pytest.raises(InputError, match="beyond this model's limit"):
        Model.load(graph.path).check([value], delta=1.0)


def decided(graph, tmp_path, low, high, unsafe):
    path = tmp_path / "property.vnnlib"
    path.write_text(
        f"(declare-const X_0 Real)(declare-const Y_0 Real)(assert (<= {low} X_0 {high}))(assert {unsafe})", "utf-8"
    )
    return decide_property(graph.read(), path, Options(timeout=2)).answer


def assert_within_errors(graph, points):
    network = graph.read().network
    last = network.layers[-1]
    allowed = last.allowance(network.values(points)[last.source]) if isinstance(last, Table) else 0
    assert np.all(np.abs(network(points) - graph.run(points)) <= allowed)


def test_nothing_is_proved_of_numbers_below_a_missing_value(graph_of, tmp_path):
    graph = graph_of(["N", 1])
    dip = graph.Less(graph.Abs(graph.Add("x", 1.5e30)), 1e24)
    graph.Where(graph.IsNaN("x"), 5.0, graph.Where(dip, -1.0, graph.Clip("x", 1.0, 2.0)))
    assert_within_errors(graph, np.array([[-1.5e30]]))
    assert Model.load(graph.path).check([-9e29], delta=8.7e29, timeout=2).verdict != "robust"
    with pytest.raises(InputError, match="beyond the limit"):
        decided(graph, tmp_path, MISSING, MISSING, "(<= Y_0 3)")


def test_noise_that_ends_on_the_code_of_a_missing_value_is_refused(graph_of):
    graph = graph_of(["N", 1])
    graph.Where(graph.IsNaN("x"), 5.0, graph.Where(graph.Less("x", MISSING * (1 - 2.0**-22)), -1.0, 1.0))
    assert_within_errors(graph, np.array([[0.0]]))
    with pytest.raises(InputError, match="beyond this model's limit"):
        Model.load(graph.path).check([0.0], delta=-MISSING)


def test_functions_with_equal_lines_are_not_taken_to_tie(graph_of):
    graph = graph_of(["N", 1])
    both = graph.Mul(graph.Mul(graph.Clip("x", 1000.0, 1001.0), [1.1, 1.3]), [1.3, 1.1])
    graph.Gather([1.0, 2.0], graph.ArgMin(graph.Add(both, 1.0), axis=1))
    assert_within_errors(graph, np.linspace(1000, 1001, 200)[:, None])


@pytest.mark.parametrize("length", [32, 33, 34, 50])
def test_a_chain_too_long_to_follow_is_not_taken_for_a_constant(graph_of, length):
    graph, value = graph_of(["N", 1]), "x"
    for _ in range(length):
        value = graph.Add(value, 0.5)
    number(graph, graph.And(graph.Greater(value, 5000.0), graph.Less("x", 6000.0)))
    points = np.array([[4500.0], [5500.0], [6500.0]])
    assert np.array_equal(graph.read().network(points), graph.run(points))


def test_a_result_that_may_be_nan_is_on_neither_side_of_a_later_cut(graph_of):
    graph = graph_of(["N", 1])
    holed = graph.Where(graph.Less(graph.Abs(graph.Sub("x", 777.123)), 1e-3), np.nan, "x")
    graph.read(graph.Sub(number(graph, graph.GreaterOrEqual(graph.Max(holed, graph.MatMul("x", [[1.0]])), -1.0)), 0.5))
    model = Model.load(graph.path)
    assert graph.run(np.array([[777.0], [777.123]])).ravel().tolist() == [0.5, -0.5]
    assert model.check([777.0], delta=0.1, timeout=2).verdict == "robust"
    result = model.check([777.0], delta=1.0, timeout=2)
    assert result.verdict == "not_robust" or "overflow" in result.reason


def test_a_value_may_be_missing_beside_one_that_is_scaled(graph_of, tmp_path):
    graph, features = graph_of(["N", 2]), tmp_path / "features.toml"
    graph.read(graph.MatMul(graph.Where(graph.IsNaN("x"), 5.0, graph.Clip("x", 1.0, 2.0)), [[1.0], [1.0]]))
    features.write_text('[[feature]]\nname = "a"\nmissing = true\n[[feature]]\nname = "b"\nscale = 2\n', "utf-8")
    assert Model.load(graph.path, features=features).check({"a": None, "b": 1.0}, delta=0.1).verdict == "robust"


def test_a_property_of_real_numbers_allows_for_the_lines_that_stand_for_a_curve(graph_of, tmp_path):
    graph = graph_of(["N", 1])
    graph.Log(graph.Add("x", graph.Div("x", "x")))
    points = np.linspace(4, 5, 2001)[:, None]
    gaps = np.log1p(points) - graph.read().network(points)
    at = points[gaps.argmax()].item()
    assert decided(graph, tmp_path, at, at, f"(>= Y_0 {np.log1p(at) - gaps.max() / 2})") != "unsat"
    assert decided(graph, tmp_path, at, at, f"(>= Y_0 {np.log1p(at) + 1e-3})") == "unsat"
    table = graph.read().network.layers[-1]
    outline = table.outline(*np.full((3, 1), at), covered=False)
    assert outline.least <= np.log1p(at) <= outline.most


def as_model(graph, **options):
    graph.read()
    return Model.load(graph.path, **options)


@pytest.mark.parametrize("curve", [lambda g, z: g.Log(z), lambda g, z: g.Mul(g.Pow(z, 0.5), 2.0)])
@pytest.mark.parametrize(("filling", "floor", "shift"), [(-9999.0, -1000.0, 1001.0), (0.0, 1.0, 0.0), (0.0, 1e3, 0.0)])
def test_a_floor_before_a_curve_holds(graph_of, curve, filling, floor, shift):
    graph = graph_of(["N", 1])
    curve(graph, graph.Add(graph.Max(graph.Where(graph.IsNaN("x"), filling, "x"), floor), shift))
    points = floor + np.array([[-1e6], [-10], [-0.5], [0], [0.5], [10]])
    assert np.allclose(graph.read().network(points), graph.run(points), atol=1e-3)
    level = graph.run(points)[0, 0]
    assert as_model(graph, target_range=[level - 0.01, level + 0.01]).check([floor - 10], 1).verdict == "robust"


def test_a_curve_of_a_value_that_never_varies(graph_of):
    graph = graph_of(["N", 1], dtype=np.float64)
    graph.Pow(graph.Clip(graph.Where(graph.IsNaN("x"), 1.0, "x"), 41.0, 41.0), 2.0)
    assert np.allclose(graph.read().network(np.array([[-5.0], [0], [99]])), 41**2)


@pytest.mark.parametrize("test", ["IsNaN", "IsInf"])
def test_a_computed_value_that_is_only_tested_for_being_finite(graph_of, test):
    graph = graph_of(["N", 2], dtype=np.float64)
    inner = graph.Gemm("x", [[1.0], [-1]], [50000.0])
    graph.Where(getattr(graph, test)(graph.Log(inner if test == "IsNaN" else graph.Relu(inner))), -1.0, 1.0)
    model = as_model(graph)
    assert graph.run(np.array([[0, 50005]])).item() == -1
    assert [model.check([0, 49990], delta).verdict == "robust" for delta in (2, 20)] == [True, False]


def test_a_comparison_with_a_whole_number_that_float64_skips_is_refused(graph_of):
    graph = graph_of(["N", 1], dtype=np.int64)
    graph.Cast(graph.Less("x", [2**53 + 1]), to=1)
    with pytest.raises(InputError, match="less0"):
        graph.read()


def test_an_encoder_with_a_key_twice_is_refused(graph_of):
    graph = graph_of(["N", 1])
    graph.LabelEncoder(
        graph.Cast(graph.Greater("x", 3.0), to=7), keys_int64s=[0, 1, 1], values_floats=[-1.0, 1.0, -1.0]
    )
    with pytest.raises(InputError, match="lists a key twice"):
        graph.read()


def binned(graph, table, column=0):
    edges = np.arange(len(table) - 1.0)
    return graph.Gather(table, graph.ReduceSum(graph.Cast(graph.Greater(column_of(graph, column), edges), to=7), [1]))


def column_of(graph, column):
    return graph.Gather("x", [column], axis=1)


def rarely(graph, rare, usual):
    return graph.Where(graph.Equal("x", 51.0), rare, usual)


SKIPPED = {
    "float16": lambda g: g.Greater(g.Add(rarely(g, *np.float16([2048, 1])), np.float16(1)), np.float16(2048)),
    "int8": lambda g: g.Cast(rarely(g, 1.0, 2.0), to=TensorProto.INT8),
    "a sum that saturates": lambda g: g.ReduceSum(rarely(g, np.int32([2**30] * 2), np.int32([1, 1])), [1]),
    "a sum beyond float64": lambda g: g.ReduceSum(rarely(g, [2**52, 2**52, 1], [1, 1, 1]), [1]),
    "a cast beyond float64": lambda g: g.Cast(g.Add(g.Mul(rarely(g, 2**24 + 1, 0), 2**36), 1), to=TensorProto.DOUBLE),
}


@pytest.mark.parametrize("case", SKIPPED)
def test_steps_whose_rounding_onnxruntime_skips_are_not_proved(graph_of, case):
    graph = graph_of(["N", 1])
    graph.Add(graph.Mul(graph.Cast(SKIPPED[case](graph), to=1), 1e-30), 1.0)
    if case in ("float16", "int8"):
        with pytest.raises(InputError, match="not a piecewise function"):
            graph.read()
    else:
        assert [as_model(graph).check([50.0], delta).verdict for delta in (0.5, 2)] == ["robust", "unknown"]


def test_a_cast_with_a_name_of_onnxruntimes_own_is_refused(graph_of):
    graph = graph_of(["N", 1], dtype=np.float64)
    graph.Neg(graph.Cast(graph.Cast("x", to=1), to=11))
    graph.nodes[0].name = "InsertedPrecisionFreeCast_x"
    with pytest.raises(InputError, match="Rename the node"):
        graph.read()
    assert graph.run(np.array([[0.1]])).item() == -0.1


def test_a_marker_that_is_also_a_whole_category_is_refused(graph_of):
    graph = graph_of(["N", 1], dtype=np.int64)
    text = graph.Cast("x", to=TensorProto.STRING)
    missing = graph.Cast(graph.LabelEncoder(text, keys_strings=["7"], values_int64s=[1], default_int64=0), to=9)
    filled = graph.Where(missing, np.array(["0"], object), text)
    graph.LabelEncoder(filled, keys_strings=["0", "7"], values_floats=[-1.0, 1.0])
    with pytest.raises(InputError, match="takes for a missing value"):
        graph.read()


@pytest.mark.parametrize("sizes", [(1500,), (30, 30)])
@pytest.mark.parametrize("wrong", [17, 444, 811])
def test_one_misread_cell_among_many_is_caught(graph_of, monkeypatch, sizes, wrong):
    graph = graph_of(["N", 2])
    bins = binned(graph, np.arange(sizes[0]))
    bins = graph.Add(graph.Mul(bins, 30), binned(graph, np.arange(30), 1)) if sizes[1:] else bins
    graph.Gather(np.arange(1500.0), bins)
    look_up = steps.RULES["Gather"]

    def misreading(node, operand):
        table = node.constant(0)
        table = np.where(table == wrong, -1, table) if table.dtype.kind == "f" else table
        return look_up(replace(node, operands=(table, node.operands[1])), operand)

    monkeypatch.setitem(steps.RULES, "Gather", misreading)
    with pytest.raises(InputError, match=f"onnxruntime gives {wrong} "):
        graph.read()


@pytest.mark.parametrize("start", [2**53 - 1, 17 * 10**17])
def test_a_difference_from_a_whole_number_that_large_is_refused(graph_of, start):
    graph = graph_of(["N", 1], dtype=np.int64)
    graph.Cast(graph.Equal(graph.Sub("x", [start]), [2]), to=1)
    with pytest.raises(InputError, match="sub0"):
        graph.read()


def test_one_rival_that_overflows_does_not_excuse_the_others(graph_of):
    graph = graph_of(["N", 1])
    huge, rising = graph.Mul("x", 1e19), graph.Sub("x", 4e21)
    rivals = (
        *(rising, graph.Add(graph.Mul(rising, 0.5), 2.4999e20), graph.Where(graph.Less("x", 0.0), 6e20, 5e20)),
        *(graph.Sub(6e21, "x"), graph.Add(graph.Sub(huge, huge), 1e25)),
    )
    graph.Gather([1.0, -1, 1, 1, 1], graph.ArgMin(graph.Concat(*rivals, axis=1), axis=1))
    assert as_model(graph).check([4.2e21], 4.37e20).verdict != "robust"
    assert graph.run(np.array([[4.2e21], [4.5e21]])).ravel().tolist() == [1, -1]


@pytest.mark.parametrize("flag", [0, 1])
def test_a_counterexample_may_hold_either_truth_value(graph_of, flag):
    graph = graph_of(["N", 1])
    graph.Add("x", graph.Cast(graph.input("flag", ["N", 1], bool), to=1))
    result = as_model(graph).check([0.1 - flag, flag], 0.2)
    assert (result.verdict, result.counterexample["flag"]) == ("not_robust", flag)
