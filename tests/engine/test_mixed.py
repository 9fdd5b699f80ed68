"""The engine for curves and mixtures, against samples that onnxruntime runs."""

import json
import time
from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from scipy import sparse

from surefoot.engine.mixed import decide
from surefoot.engine.settings import TIMED_OUT, TOO_THIN, Settings
from surefoot.engine.solve import solve
from surefoot.graph.curves import Smooth
from surefoot.graph.layers import Affine, Network, Relu
from surefoot.graph.onnx import read_onnx
from surefoot.graph.query import Polyhedron, Proved, Query, Refuted, Region, Unknown
from surefoot.proof.checker import ProofMalformed, ProofRejected, check_proof
from tests.curves import POSITIVE, PRODUCTS, SPELLINGS, random_table
from tests.graph.onnx.graphs import Graph
from tests.oracles import boxes, make_query
from tests.plans.test_trees import save_trees
from tests.queries import KINDS, random_case, shifted

OPERATORS = SPELLINGS | PRODUCTS


def settings(engine="auto"):
    return Settings(time.monotonic() + 60, engine, proof=True)


def grid(lower, upper, count):
    return np.array(list(product(*(np.unique(np.linspace(*ends, count)) for ends in zip(lower, upper, strict=True)))))


def assert_decides(safe, unsafe, engine):
    """The search itself, without the attack in front of it or the spot check behind."""
    proved, refuted = (decide(query, settings(engine), query.region.lower) for query in (safe, unsafe))
    assert isinstance(proved, Proved), proved
    assert isinstance(refuted, Refuted), refuted
    assert unsafe.region.contains(refuted.witness)
    assert unsafe.replay(refuted.witness)
    if engine == "auto":
        check_proof(safe, json.loads(json.dumps(proved.proof)))
        with pytest.raises(ProofRejected):
            check_proof(unsafe, proved.proof)


@pytest.mark.parametrize("engine", ["auto", "milp"])
@pytest.mark.parametrize("name", OPERATORS)
def test_a_box_is_proved_just_below_what_onnxruntime_gives_and_refuted_just_above(tmp_path, name, engine):
    graph, width = Graph(tmp_path, ["n", 2], opset=20, seed=list(OPERATORS).index(name)), 4 if engine == "auto" else 2
    hidden = graph.Mul(graph.dense("x", 2, width), 0.7)
    hidden = OPERATORS[name](graph, graph.Add(graph.Abs(hidden), 0.3) if name in POSITIVE else hidden)
    graph.dense(graph.pick(graph.Relu, graph.Tanh)(graph.Mul(graph.dense(hidden, width, 3), 0.3)), 3, 1)
    model, centre = graph.read(), graph.normal(2) / 2
    region = Region(centre - 0.8, centre + 0.8)
    scores = model.run(grid(region.lower, region.upper, 150))
    assert_decides(*edge_queries(model.network, region, scores, model.run), engine)


@pytest.mark.parametrize("engine", ["auto", "milp"])
@pytest.mark.parametrize("curve", ["tanh", "table"])
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_region_and_of_unsafe_set(kind, curve, engine):
    network, region, unsafe = random_case(kind, 1)
    first = Smooth(1, "tanh") if curve == "tanh" else random_table(np.random.default_rng(1), 1, network.sizes[1], 3)
    network = Network(network.inputs, (network.layers[0], first, *network.layers[2:]))
    outputs = network(np.vstack([grid(lower, upper, 45) for lower, upper in boxes(region)]))
    margins = np.min([(outputs @ part.rows.T - part.limits).max(axis=1) for part in unsafe], axis=0)
    gap = 0.05 * np.ptp(margins) + 1e-3
    safe, broken = (make_query(network, region, shifted(unsafe, margins.min() + by), True) for by in (-gap, gap / 10))
    assert_decides(safe, broken, engine)


def edge_queries(network, region, scores, run):
    """Is the one output ever as low as a limit: just below the least of the scores, and just above?"""
    gap = 0.02 * np.ptp(scores) + 1e-3
    for limit in (scores.min() - gap, scores.min() + gap / 10):
        unsafe = Polyhedron(np.ones((1, 1)), np.array([limit]))
        yield Query(network, region, (unsafe,), lambda point, limit=limit: run(point[None]).item() <= limit)


@pytest.mark.parametrize("engine", ["auto", "milp"])
@pytest.mark.parametrize("seed", range(6))
def test_a_network_beside_trees_or_in_front_of_them(tmp_path, seed, engine):
    graph = Graph(tmp_path, ["n", 2], seed=seed)
    graph.dense(graph.pick(graph.Relu, graph.Tanh)(graph.dense("x", 2, 3)), 3, 2 if seed % 2 else 1)

    def tree(depth):
        test = graph.pick(0, 1), graph.pick(-0.5, -0.25, 0, 0.25, 0.5)
        return (*test, tree(depth - 1), tree(depth - 1)) if depth else [0, graph.normal(1).item() / 2]

    first, trees = graph.read(), read_onnx(save_trees(tmp_path / "t.onnx", [tree(3) for _ in range(4)], [0, 0], 2))
    total = Network(2, (Affine(((0, np.ones((1, 2))),), np.zeros(1), np.zeros(1), roundings=1),))
    network = first.network.then(trees.network) if seed % 2 else first.network.beside(trees.network).then(total)

    def run(points):
        chance = trees.run(first.run(points) if seed % 2 else points)
        return np.log(chance / (1 - chance)) + (0 if seed % 2 else first.run(points))

    region = Region(-np.ones(2), np.ones(2))
    assert_decides(*edge_queries(network, region, run(grid(region.lower, region.upper, 401)), run), engine)


@pytest.mark.parametrize(("cut", "expected"), [(0.5, Proved), (0.25, Refuted)])
def test_do_trees_ever_say_yes_where_a_smooth_network_says_no(tmp_path, cut, expected):
    """The query of a policy contrast. The network says yes where tanh(a) + tanh(b) > 0.9, and tanh(0.5) is 0.46."""
    graph = Graph(tmp_path, ["n", 2])
    graph.Gemm(graph.Tanh("x"), [[1.0], [1.0]], [-0.9])
    trees = read_onnx(save_trees(tmp_path / "t.onnx", [(0, cut, [0, -1], (1, 0.5, [0, -1], [0, 1]))], [0, 0], 2))
    both, differ = trees.network.beside(graph.read().network), Polyhedron(np.diag([-1.0, 1.0]), np.zeros(2))
    assert isinstance(
        solve(make_query(both, Region(np.zeros(2), np.full(2, 9.0)), [differ], True), settings()), expected
    )


def transformed(tmp_path, seed):
    """A ReLU network that reads the logarithm of two inputs, and the third as it is."""
    graph = Graph(tmp_path, ["n", 3], seed=seed)
    logarithms = graph.Log(graph.Add(graph.Gather("x", [0, 1], axis=1), 1.0))
    graph.dense(graph.Relu(graph.dense(graph.Concat(logarithms, graph.Gather("x", [2], axis=1), axis=1), 3, 8)), 8, 1)
    model, region = graph.read(), Region(np.zeros(3), np.array([9.0, 4.0, 1.0]))
    return edge_queries(model.network, region, model.run(grid(region.lower, region.upper, 60)), model.run)


@pytest.mark.parametrize("seed", range(4))
def test_transforms_of_single_inputs_need_no_relaxation(tmp_path, seed):
    safe, unsafe = transformed(tmp_path, seed)
    assert_decides(safe, unsafe, "auto")
    assert solve(safe, settings()).proof["steps"][0] == ["start_at", 2]


def test_a_proof_starts_only_once_and_only_where_the_rest_is_a_network(tmp_path):
    safe, _ = transformed(tmp_path, 0)
    proof = solve(safe, settings()).proof
    first, *rest = proof["steps"]
    for steps in ([first, first], *([["start_at", value]] for value in (1, 3, 5, 6, -1, 2.0))):
        with pytest.raises(ProofMalformed):
            check_proof(safe, proof | {"steps": steps + rest})


def hump(limit, reach=3.0):
    """Is GELU ever as low as the limit? Its least value is −0.16997."""
    copy = Affine(((0, np.ones((1, 1))),), np.zeros(1), np.zeros(1), roundings=1)
    unsafe = Polyhedron(np.ones((1, 1)), np.array([limit]))
    return make_query(Network(1, (copy, Smooth(1, "gelu"))), Region(-np.full(1, reach), np.ones(1)), [unsafe], True)


def test_a_margin_within_the_allowance_is_too_thin():
    least = -0.16997120747990366
    assert isinstance(solve(hump(least - 2e-5), settings()), Proved)
    assert solve(hump(least - 1e-7), settings()).reason == TOO_THIN
    assert isinstance(solve(hump(least + 1e-5), settings()), Refuted)


def test_no_time_and_no_domain_give_unknown():
    assert solve(hump(-0.17), Settings(deadline=0)).reason == TIMED_OUT
    assert "overflow" in solve(hump(-0.2, reach=1e31), settings()).reason
    query = hump(-1e9)
    outcome = solve(replace(query, network=Network(1, (query.network.layers[0], Smooth(1, "log")))), settings())
    assert isinstance(outcome, Unknown)
    assert "logarithm" in outcome.reason


@pytest.mark.parametrize("engine", ["auto", "milp"])
def test_the_code_of_a_missing_value_costs_the_other_inputs_nothing(engine):
    """Six inputs are missing, and a table gives them a value. The seventh is read as it is."""
    table = random_table(np.random.default_rng(0), 1, 6)
    table.slopes[:, 0], table.intercepts[:, 0] = 0.0, 1.0
    copies = Affine(((0, sparse.eye_array(6, 7, format="csr")),), np.zeros(6), np.zeros(6), roundings=0)
    total = Affine(((2, np.ones((1, 6))), (0, np.eye(1, 7, 6))), np.zeros(1), np.zeros(1), roundings=7)
    region = Region(*(np.append(np.full(6, -(2.0**100)), end) for end in (0.0, 1.0)))
    network = Network(7, (copies, table, total, Relu(3)))
    safe, unsafe = (
        make_query(network, region, [Polyhedron(np.ones((1, 1)), np.array([limit]))], True) for limit in (5.999, 6.001)
    )
    assert_decides(safe, unsafe, engine)
