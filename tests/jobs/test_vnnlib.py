"""Deciding VNN-LIB properties."""

import csv

import numpy as np
import pytest

from surefoot.graph.onnx import read_onnx
from surefoot.jobs.options import Options
from surefoot.jobs.vnnlib import decide_property
from tests.graph.onnx.graphs import Graph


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
