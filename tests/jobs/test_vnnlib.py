"""Deciding VNN-LIB properties."""

import csv

import numpy as np
import onnx
import pytest

from surefoot.errors import InputError
from surefoot.graph.onnx import read_onnx
from surefoot.inputs.vnnlib.network import read_network
from surefoot.jobs.options import Options
from surefoot.jobs.vnnlib import decide_property
from tests.graph.onnx.graphs import Graph
from tests.networks import save_onnx


def written(folder, inputs, outputs, *formulas):
    names = [f"X_{index}" for index in range(inputs)] + [f"Y_{index}" for index in range(outputs)]
    lines = [f"(declare-const {name} Real)" for name in names] + [f"(assert {formula})" for formula in formulas]
    (folder / "p.vnnlib").write_text("\n".join(lines))
    return folder / "p.vnnlib"


@pytest.mark.parametrize(
    ("inputs", "outputs", "answer"),
    [
        ("(<= 0 X_0 1)", "(>= Y_0 1.1)", "unsat"),
        ("(or (<= 0 X_0 1) (<= -3 X_0 -2))", "(>= Y_0 2.9)", "sat"),
        ("(or (<= 2 X_0 3) (<= -3 X_0 -2))", "(or (<= Y_0 1.9) (>= Y_0 3.1))", "unsat"),
        ("(<= 1 X_0 0)", "(>= Y_0 0)", "unsat"),
        ("(< 0 X_0 1)", "true", "sat"),
        ("(<= 1000 X_0 1001)", "(>= Y_0 1001.000001)", "unsat"),  # far within float32's rounding
    ],
)
def test_properties_of_an_absolute_value(tmp_path, inputs, outputs, answer):
    graph = Graph(tmp_path, [1, 1])
    graph.Abs("x")
    result = decide_property(graph.read(), written(tmp_path, 1, 1, inputs, outputs), Options())
    assert result.answer == answer
    assert (result.inputs is not None) == (answer == "sat")
    assert answer == "unsat" or result.outputs == pytest.approx(np.abs(result.inputs))


@pytest.mark.parametrize(("above", "answer"), [(-0.01, "sat"), (0.01, "unsat")])
def test_a_convolutional_network_whose_maximum_is_known(tmp_path, above, answer):
    graph = Graph(tmp_path, [1, 1, 4, 4])
    hidden = graph.Relu(graph.Conv("x", graph.normal(2, 1, 2, 2) ** 2, [-0.3, 0.1], pads=[0, 0, 1, 1]))
    graph.MatMul(graph.Flatten(graph.MaxPool(hidden, kernel_shape=[2, 2], strides=[2, 2])), graph.normal(8, 1) ** 2)
    model = graph.read()
    limit = graph.run(np.ones((1, 16))).item() + above  # no weight is negative
    box = [f"(<= -1 X_{index} 1)" for index in range(16)]
    result = decide_property(model, written(tmp_path, 16, 1, *box, f"(>= Y_0 {limit})"), Options())
    assert result.answer == answer
    assert answer == "unsat" or graph.run(np.array([result.inputs])).item() >= limit


def test_no_time_gives_unknown(tmp_path):
    graph = Graph(tmp_path, [1, 1])
    graph.Abs("x")
    result = decide_property(graph.read(), written(tmp_path, 1, 1, "(<= 0 X_0 1)", "(>= Y_0 2)"), Options(timeout=0))
    assert (result.answer, result.reason) == ("unknown", "ran out of time")


@pytest.mark.parametrize("kind", [("acasxu", "sat"), ("acasxu", "unsat"), ("mnistfc", "sat"), ("mnistfc", "unsat")])
def test_easy_competition_instances(shared, kind):
    folder = shared / "data/vnncomp"
    rows = csv.DictReader((folder / "expected.csv").read_text().splitlines())
    own = [row for row in rows if (row["benchmark"], row["expected"]) == kind]
    row = min(own, key=lambda row: (-int(row["tools_agreeing"]), float(row["best_published_s"])))
    assert decide_property(read_onnx(folder / row["network"]), folder / row["property"], Options()).answer == kind[1]


UNIT = "(<= 0 X_0 1)", "(<= 0 X_1 1)"
SUM_AND_GAP = [([[2, 1], [1, -1]], [0, 0]), ([[1, 0], [0, 1]], [0, 0])]


@pytest.mark.parametrize(
    ("formulas", "answer"),
    [
        ([*UNIT, "(<= (+ X_0 X_1) 1)", "(>= Y_0 2.01)"], "unsat"),
        ([*UNIT, "(<= (+ X_0 X_1) 1)", "(>= Y_0 1.99)"], "sat"),
        ([*UNIT, "(<= X_0 X_1)", "(>= Y_1 0.01)"], "unsat"),
        ([*UNIT, "(or (<= X_0 X_1) (>= X_1 0.9))", "(>= Y_1 0.05)"], "sat"),
        ([*UNIT, "(>= Y_1 (+ X_0 0.01))"], "unsat"),
        ([*UNIT, "(>= Y_0 (+ X_0 1.9))"], "sat"),
        (["(>= X_0 0)", "(>= X_1 0)", "(<= (+ X_0 X_1) 1)", "(>= Y_0 2.01)"], "unsat"),
        (["(>= X_0 0)", "(>= X_1 0)", "(<= (+ X_0 X_1) 1)", "(>= Y_0 1.99)"], "sat"),
        (["(<= 0 X_0 1)", "(<= 1.1 X_1 2)", "(> Y_1 0)"], "unsat"),
        (["(<= 0 X_0 1)", "(<= 0.9 X_1 2)", "(> Y_1 0)"], "sat"),
        (["(<= 0 X_0 1)", "(<= 1.1 X_1 2)", "(>= Y_1 0)"], "sat"),
        (["(<= -9 X_0 -5)", "(<= 0 X_1 1)", "(or (> Y_0 Y_1) (< Y_0 Y_1))"], "unsat"),
        ([*UNIT, "(< Y_1 0)"], "unsat"),
    ],
)
def test_inputs_compared_with_each_other_and_relus_at_zero(tmp_path, formulas, answer):
    """Y_0 = relu(2·X_0 + X_1), and Y_1 = relu(X_0 − X_1)."""
    model = read_onnx(save_onnx(tmp_path / "m.onnx", SUM_AND_GAP))
    result = decide_property(model, written(tmp_path, 2, 2, *formulas), Options())
    assert result.answer == answer
    assert answer == "unsat" or "(<= (+ X_0 X_1) 1)" not in formulas or sum(result.inputs) <= 1


@pytest.mark.parametrize(("least", "answer"), [(0.9, "sat"), (1.1, "unsat")])
def test_y_runs_through_all_outputs(tmp_path, least, answer):
    model = onnx.load(save_onnx(tmp_path / "m.onnx", [SUM_AND_GAP[0], ([[-1, 0]], [0])]))
    model.graph.output.append(onnx.helper.make_tensor_value_info("h1", onnx.TensorProto.FLOAT, ["N", 2]))
    onnx.save(model, tmp_path / "m.onnx")
    path = written(tmp_path, 2, 3, *UNIT, "(<= Y_0 -1)", f"(>= Y_2 {least})")
    result = decide_property(read_network(tmp_path / "m.onnx", path), path, Options())
    assert result.answer == answer
    if result.inputs:
        a, b = result.inputs
        assert result.outputs == pytest.approx([-2 * a - b, 2 * a + b, a - b])


VERSION_2 = """(vnnlib-version <2.0>)
(declare-network f (declare-input in real [1, 2]) (declare-output out real [1,2]))
(assert (and (<= 0 in[0, 0]) (<= in[0,0] 1000) (== in[0, 1] 0.5)))
(assert (>= out[0, 1] 999.500001))"""


@pytest.mark.parametrize(
    ("old", "new", "answers"),
    [("", "", ["unsat"]), ("999.5", "999.4", ["sat"]), (">=", "!=", ["sat"]), ("real", "float32", ["unknown", "sat"])],
)
def test_version_2(tmp_path, old, new, answers):
    (path := tmp_path / "p.vnnlib").write_text(VERSION_2.replace(old, new))
    model = read_onnx(save_onnx(tmp_path / "m.onnx", SUM_AND_GAP))
    assert decide_property(model, path, Options(timeout=2)).answer in answers


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("out[0, 1]", "out[1]", "no element of a tensor of shape"),
        ("out[0, 1]", "Y_1", "not declared"),
        ("[1, 2]", "[1, 3]", "has 2 inputs"),
        ("[1, 2]", "[99999, 99999]", "from 1 to"),
        ("in real", "in int32", "real or float"),
    ],
)
def test_a_bad_version_2_is_named(tmp_path, old, new, message):
    (path := tmp_path / "p.vnnlib").write_text(VERSION_2.replace(old, new))
    with pytest.raises(InputError, match=message):
        decide_property(read_onnx(save_onnx(tmp_path / "m.onnx", SUM_AND_GAP)), path, Options())
