"""VNN-LIB properties, from their text to queries."""

import gzip
import operator

import numpy as np
import pytest

from surefoot.errors import InputError
from surefoot.graph.onnx import read_onnx
from surefoot.inputs.vnnlib.queries import read_property
from tests.graph.onnx.graphs import Graph
from tests.networks import random_weights, save_onnx

DECLARED = "".join(f"(declare-const {name} Real)\n" for name in ("X_0", "X_1", "Y_0", "Y_1"))
BOX = "(assert (and (>= X_0 -1) (<= X_0 1) (>= X_1 -1) (<= X_1 1)))\n"
SIGNS = {"<=": operator.le, "<": operator.lt, ">=": operator.ge, ">": operator.gt}


@pytest.fixture
def read(tmp_path):
    def read(text, head=None, outputs=2, model=None):
        (tmp_path / "p.vnnlib").write_bytes(text.encode() if isinstance(text, str) else text)
        model = model or read_onnx(save_onnx(tmp_path / "m.onnx", random_weights(3, [2, 8, outputs]), head))
        return read_property(tmp_path / "p.vnnlib", model)

    return read


def is_unsafe(queries, point):
    return any(
        query.region.contains(point) and np.all(polyhedron.rows @ query.network(point) <= polyhedron.limits)
        for query in queries
        for polyhedron in query.unsafe
    )


def random_formula(rng, depth):
    """A formula's text, and a function that evaluates it on x and y."""
    if depth == 0:
        sign, index, (a, b, c) = rng.choice(list(SIGNS)), rng.integers(2), rng.normal(size=3).round(3) / 2
        if rng.random() < 0.4:
            return f"({sign} {c} (* X_{index} {a}))", lambda x, y: SIGNS[sign](c, x[index] * a)
        text = f"({sign} (- (* {a} Y_0) (/ Y_1 4) (- {c / 4})) (+ (* Y_{index} {b}) 0.0))"
        return text, lambda x, y: SIGNS[sign](a * y[0] - y[1] / 4 + c / 4, y[index] * b)
    (first, one), (second, other) = random_formula(rng, depth - 1), random_formula(rng, rng.integers(depth))
    return [
        (f"(and {first} {second})", lambda x, y: one(x, y) and other(x, y)),
        (f"(or {first} {second})", lambda x, y: one(x, y) or other(x, y)),
        (f"(not {first})", lambda x, y: not one(x, y)),
    ][rng.integers(3)]


@pytest.mark.parametrize("seed", range(25))
def test_queries_hold_the_points_that_meet_the_assertions(read, tmp_path, seed):
    rng = np.random.default_rng(seed)
    text, meets = random_formula(rng, 4)
    queries, model = read(f"{DECLARED}{BOX}(assert {text})"), read_onnx(tmp_path / "m.onnx")
    assert not any(query.covered for query in queries)
    for point in rng.uniform(-1, 1, (40, 2)):
        expected = meets(point, model.run(point[None])[0])
        assert is_unsafe(queries, point) == expected
        assert any(query.region.contains(point) and query.replay(point) for query in queries) == expected


HEADS = {
    "sigmoid": lambda g, z: g.Sigmoid(z),
    "softmax": lambda g, z: g.Softmax(z),
    "mirrored": lambda g, z: g.Concat(p := g.Sigmoid(g.Gather(z, [0], axis=1)), g.Sub(1.0, p), axis=1),
}
ON_PROBABILITIES = {
    "(<= Y_0 Y_1)": lambda y: y[0] <= y[1],
    "(<= Y_0 0.3)": lambda y: y[0] <= 0.3,
    "(>= (* 2 Y_1) 1.6)": lambda y: y[1] >= 0.8,
    "(and (> Y_0 0.1) (< Y_1 0.7))": lambda y: y[0] > 0.1 and y[1] < 0.7,
    "(or (< Y_0 0) (> Y_1 1) (and (<= Y_0 1) (>= Y_1 0) (>= Y_0 0.5)))": lambda y: y[0] >= 0.5,
}


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("formula", ON_PROBABILITIES)
def test_outputs_are_the_files_own_after_its_head(read, tmp_path, head, formula):
    graph = Graph(tmp_path, ["N", 2])
    HEADS[head](graph, graph.MatMul("x", [[3.0, -1.0], [1.0, 2.0]]))
    queries = read(f"{DECLARED}{BOX}(assert {formula})", model=graph.read())
    points = graph.rng.uniform(-1, 1, (60, 2))
    expected = [ON_PROBABILITIES[formula](outputs) for outputs in graph.run(points)]
    assert 0 < sum(expected) < len(points)
    assert [is_unsafe(queries, point) for point in points] == expected
    assert [queries[0].replay(point) for point in points] == expected


@pytest.mark.parametrize(("head", "formula"), [("Softmax", "(<= Y_0 0.5)"), ("Sigmoid", "(<= Y_0 (+ Y_1 0.1))")])
def test_what_a_head_bends_is_refused(read, head, formula):
    with pytest.raises(InputError, match=r"line 7: m\.onnx ends in a s"):
        read(f"{DECLARED}(declare-const Y_2 Real)\n{BOX}(assert {formula})", head, outputs=3)


def test_cases_with_one_box_share_a_query_and_empty_boxes_go(read):
    cases = ["(and (= X_0 0.5) (<= Y_0 0))", "(and (<= 0.5 X_0 0.5) (<= Y_1 0))", "(> X_0 1)", "(<= X_1 0)"]
    fixed, half = read(f"{DECLARED}{BOX}(assert (or {' '.join(cases)}))")
    assert (fixed.region.lower.tolist(), fixed.region.upper.tolist(), len(fixed.unsafe)) == ([0.5, -1], [0.5, 1], 2)
    assert half.region.upper.tolist() == [1, 0]
    assert half.replay(np.zeros(2))


def test_a_limit_is_rounded_so_that_the_unsafe_set_only_grows(read):
    [query] = read(f"{DECLARED}{BOX}(assert (<= Y_0 0.3))")
    assert query.unsafe[0].limits[0] == np.nextafter(0.3, 1)


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: gzip.compress(text.encode()),
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r").encode("utf-16"),
        lambda text: text.replace(" ", "\t ").encode("cp1252"),
        lambda text: f"(set-logic QF_LRA){text.replace('const X_0', 'fun X_0 ()')}(check-sat)".encode(),
    ],
)
@pytest.mark.filterwarnings("ignore:.* is not Unicode")
def test_ways_to_save_a_property(read, saved):
    [query] = read(saved(f"; é (\n{DECLARED}{BOX}(assert (<= X_1 +.5e-1)) ; )\n"))
    assert query.region.upper.tolist() == [1, 0.05]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("(assert (<= Y_0 Y_1)\n(assert true)", r"line 6: this '\(' is never closed"),
        ("\n)", r"line 7: this '\)' closes nothing"),
        ("(assert (<= Y_0\nY_2))", "line 7: 'Y_2' is neither a number nor a declared variable"),
        ("(assert (<= y_0 0))", "line 6: 'y_0' is neither.*Did you mean 'Y_0'"),
        ("(assert (<= Y_0 nan))", "line 6: 'nan' is neither"),
        ("(assert (<= Y_0 0,5))", "line 6: '0,5' is neither"),
        ("(assert (<= Y_0 1e999))", "line 6: numbers beyond"),
        ("(assert (<= (* 1e-300 X_0) 1e300))", "line 6: numbers beyond"),
        ("(assert (<= (* Y_0 Y_1) 0))", r"line 6: '\(\* Y_0 Y_1\)' is not linear"),
        ("(assert (<= (/ 1 Y_1) 0))", "line 6: .* is not linear"),
        ("(assert (<= (/ Y_1 0) 0))", "line 6: .* divides by zero"),
        ("(assert (<= (abs Y_0) 1))", r"line 6: expected a number.*abs"),
        ("(assert (xor true false))", "line 6: expected and, or, not"),
        ("(assert (<= Y_0))", "line 6: expected and, or, not"),
        ("(assert)", r"line 6: expected \(declare-const"),
        ("(declare-network f)", "line 6: only one network"),
        ("(declare-const X_1 Real)", "line 6: X_1 was already declared on line 2"),
        ("(declare-const X_2 Int)", "line 6: only Real inputs"),
        ("(declare-const X_2 Real)", r"line 6: X_2 is declared, but m\.onnx has 2 inputs"),
        ("(" * 200, "line 6: brackets are nested"),
        ("(assert (or (<= Y_0 0) (<= Y_1 0)))" * 60, "line 6: .* over 5,000,000 comparisons"),
    ],
)
def test_a_bad_property_is_refused_with_its_line(read, text, message):
    with pytest.raises(InputError, match=rf"^p\.vnnlib: {message}"):
        read(DECLARED + BOX + text)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (DECLARED + BOX.replace("(<= X_1 1)", ""), "line 2: X_1 needs an upper bound"),
        (DECLARED.replace("Y_1", "Y_7") + BOX, "line 4: Y_7 is declared"),
        (DECLARED.replace("(declare-const Y_1 Real)", "") + BOX, "line 3: the declarations end without Y_1"),
        (DECLARED, "line 4: the file ends without an assertion"),
        ("", "line 1: the file ends without an assertion"),
        (gzip.compress(DECLARED.encode())[:-9], "damaged or cut short"),
    ],
    ids=range(6),
)
def test_an_incomplete_property_is_refused(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)
