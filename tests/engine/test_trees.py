"""Queries about small random ensembles, against onnxruntime on every cell."""

import base64
import copy
from itertools import product

import numpy as np
import pandas as pd
import pytest

from surefoot import Model, verify
from surefoot.claims.cell import Cell
from surefoot.claims.classifier import Classifier
from surefoot.engine.settings import TOO_THIN, Settings
from surefoot.engine.solve import solve
from surefoot.engine.trees import search
from surefoot.features.file import FeatureSet
from surefoot.graph.file import MISSING
from surefoot.graph.query import Polyhedron, Proved, Query, Refuted, Region, Unknown
from surefoot.proof.checker import ProofMalformed, ProofRejected, check_proof
from tests.forests import classifier, random_trees, regressor
from tests.graph.onnx.graphs import Graph, session_for

CUTS = [-1.0, 0.0, 0.5, 1.0, 2.0]
NUMBERS = np.array([-1.5, -1, -0.5, 0, 0.25, 0.5, 0.75, 1, 1.5, 2, 2.5])
"""One from each cell."""


def random_query(folder, seed, discrete, rows=1):
    """The query for any limit on max(rows · y), and the least of that over the region, by onnxruntime."""
    graph = Graph(folder, ["N", 7 if discrete else 4], seed=seed)
    cuts = [CUTS] * 4 + [[0.0, 0.5, 1.0]] * 3 * discrete
    forests = [regressor(graph, "x", random_trees(graph.rng, cuts, 14, 3, 2), 2) for _ in range(1 + seed % 2)]
    graph.dense(graph.Sum(*forests), 2, rows)
    network, session = graph.read().network, session_for(graph.path)
    lower, upper = graph.rng.choice(NUMBERS[:4], 4), graph.rng.choice(NUMBERS[5:], 4)
    choices = [NUMBERS[(low <= NUMBERS) & (high >= NUMBERS)] for low, high in zip(lower, upper, strict=True)]
    region = Region(lower, upper)
    if discrete:
        choices = [range(-1, 3), [MISSING, *NUMBERS[3:]], [-1, *NUMBERS[6:]], choices[3], *[[0, 1]] * 3]
        lower, upper = (np.array(list(map(end, choices)), dtype=float) for end in (min, max))
        region = Region(lower, upper, np.isin(range(7), (0, 4, 5, 6)), ((4, 5, 6),), ((1, MISSING, 0), (2, -1, 0.75)))
    points = np.array([point for point in product(*choices) if not discrete or sum(point[4:]) == 1])

    def worst(points):
        return session.run(None, {"x": np.float32(np.where(points == MISSING, np.nan, points))})[0].max(axis=1)

    def query(limit):
        unsafe = (Polyhedron(np.eye(rows), np.full(rows, limit)),)
        return Query(network, region, unsafe, lambda point: bool(worst(point[None])[0] <= limit))

    return query, float(worst(points).min())


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("discrete", [False, True])
def test_the_least_margin_is_proved_and_reached(tmp_path, seed, discrete):
    query, least = random_query(tmp_path, seed, discrete, rows=1 + (seed > 8))
    proved = solve(query(least - 1e-3), Settings(proof=True))
    check_proof(query(least - 1e-3), proved.proof)
    with pytest.raises(ProofRejected):
        check_proof(query(least), proved.proof)
    refuted = solve(query(least + 1e-3), Settings(proof=True))
    assert isinstance(refuted, Refuted)
    assert query(least).region.contains(refuted.witness)
    assert not isinstance(solve(query(least), Settings()), Proved)


@pytest.mark.parametrize("solver", ["highs", "gurobi", "pulp"])
@pytest.mark.parametrize(("seed", "discrete", "rows"), [(0, False, 1), (2, True, 1), (4, True, 2)])
def test_every_solver_agrees(tmp_path, solver, seed, discrete, rows):
    query, least = random_query(tmp_path, seed, discrete, rows)
    settings = Settings(engine="milp", solver=solver)
    assert search.decide(query(least - 0.01), settings, None) == Proved("solver")
    assert isinstance(search.decide(query(least + 0.01), settings, None), Refuted)


@pytest.mark.parametrize("discrete", [False, True])
def test_no_tolls_prove_a_false_claim(tmp_path, discrete):
    query, least = random_query(tmp_path, 2, discrete)
    proof, rng = solve(query(least - 1e-3), Settings(proof=True)).proof, np.random.default_rng(0)
    assert any(step[5:] for step in proof["steps"])
    for size in np.geomspace(1e-3, 1e30, 30):
        forged = copy.deepcopy(proof)
        for tolls in (each for step in forged["steps"] for each in step[5:]):
            amounts = np.frombuffer(base64.b64decode(tolls[2]), "<f4")
            tolls[2] = base64.b64encode(np.float32(amounts + size * rng.random(len(amounts)) ** 9)).decode()
        with pytest.raises(ProofRejected):
            check_proof(query(least), forged)


@pytest.mark.parametrize(
    ("sides", "amounts"), [([0], [-1]), ([0], [np.nan]), ([0], [np.inf]), ([1, 1], [1, 1]), ([0, 1], [1]), (None, [])]
)
def test_malformed_tolls(tmp_path, sides, amounts):
    packed = [
        each and base64.b64encode(np.array(each, kind)).decode() for each, kind in ((sides, "<u4"), (amounts, "<f4"))
    ]
    steps = [["backward"], ["cut", 0, [1], "", [], [1, *packed]], ["close"]]
    with pytest.raises(ProofMalformed, match="tolls"):
        check_proof(random_query(tmp_path, 0, False)[0](-99), {"neurons": [], "steps": steps})


def stumps(*pairs):
    return [(0, "LT", 0.5, 0, np.float32([low]), np.float32([high])) for low, high in pairs]


def model_of(graph, outputs, features, **settings):
    mapping = {"model": settings, "feature": [{"name": f"x{at}"} | each for at, each in enumerate(features)]}
    return Model(Classifier(graph.read(*outputs), FeatureSet.from_mapping(mapping)))


def test_a_sum_that_another_order_would_flip_is_not_proved(tmp_path):
    graph = Graph(tmp_path, ["N", 1])
    model = model_of(graph, classifier(graph, "x", stumps((1e6, 1), (-1e6, 1), (0.01, 1))), [{"range": [0, 1]}])
    assert model.decide([0.1]) == "1"
    assert np.float32(1e6) + np.float32(0.01) - np.float32(1e6) == 0
    assert model.check([0.1], 0.1).reason == TOO_THIN


def test_rounding_counts_only_the_leaves_within_reach(tmp_path):
    graph = Graph(tmp_path, ["N", 1])
    model = model_of(graph, classifier(graph, "x", stumps((1e9, 1), (-1e9, 1))), [{"range": [0, 1]}])
    assert model.check([0.9], 0.1, certificate=True).verdict == "robust"


@pytest.mark.parametrize("scale", [1, 20])
def test_a_number_between_two_codes_is_no_counterexample(tmp_path, scale):
    graph, one = Graph(tmp_path, ["N", 2]), np.float32([1])
    trees = [(1, "EQ", 0.0, 0, one, (1, "EQ", 1.0, 0, one, (1, "EQ", 2.0, 0, one, -one))), *stumps((0.1, -0.1))]
    features = [{"range": [0, 20], "scale": scale}, {"type": "category", "values": list("abc"), "encoding": "index"}]
    model = model_of(graph, classifier(graph, "x", trees), features).classifier
    query = model.query(Cell.domain(model.features.features).region(model.space), 1)
    check_proof(query, solve(query, Settings(proof=True)).proof)


@pytest.mark.parametrize(("mode", "edge"), [("LT", "not_robust"), ("LEQ", "robust")])
def test_a_box_that_ends_on_a_threshold(tmp_path, mode, edge):
    graph = Graph(tmp_path, ["N", 1])
    trees = [(0, "LT", 0.0, 0, np.float32([-1]), (0, mode, 30.0, 0, np.float32([1]), np.float32([-1])))]
    model = model_of(graph, classifier(graph, "x", trees), [{"range": [0, 100]}])
    verdicts = [model.check([10], delta, certificate=True).verdict for delta in (0.19999, 0.2, 0.20001)]
    assert verdicts == ["robust", edge, "not_robust"]


@pytest.mark.parametrize("seed", range(6))
@pytest.mark.parametrize("scaled", [False, True])
def test_checks_and_radii_with_categories_and_outside_scaling(tmp_path, seed, scaled):
    graph, classes = Graph(tmp_path, ["N", 3], seed=seed), 2 + seed % 2
    cuts = [[-1.1, -0.3, 0.45, 1.2]] * 2 + [[0.0, 1.0, 2.0]]
    trees = random_trees(graph.rng, cuts[:2], 6, 3, 2 * classes - 3, ["LEQ", "GT"])
    trees += [(2, "EQ", 1.0, 0, *trees[:2])]
    offset, scale = (50, -20) if scaled else (0, 1)
    number = {"range": sorted([offset - 2 * scale, offset + 2 * scale]), "offset": offset, "scale": scale}
    features = [number, number, {"type": "category", "values": ["a", "b", "c"], "encoding": "index"}]
    model = model_of(graph, classifier(graph, "x", trees, classes, "SOFTMAX" if seed % 2 else "LOGISTIC"), features)
    own, session = graph.rng.uniform(-2, 2, 2), session_for(graph.path)
    sides = np.add.outer(cuts[0], [-1e-6, 1e-6]).ravel()
    cells = np.array([*product([own[0], *sides], [own[1], *sides], [seed % 3])])
    labels = session.run(None, {"x": np.float32(cells)})[0]
    truth = np.abs(cells[labels != labels[0], :2] - own).max(axis=1).min(initial=np.inf) / 4
    result = model.radius([*(offset + scale * own), "abc"[seed % 3]], certificate=True)
    assert result.reason is None
    assert result.proved <= truth <= (result.refuted or np.inf) + 1e-6
    assert verify(graph.path, result.certificate)


@pytest.mark.parametrize("seed", range(3))
def test_the_checker_bounds_forests_between_other_layers(tmp_path, seed):
    graph = Graph(tmp_path, ["N", 2], seed=seed)
    inner = graph.Concat(graph.Relu(graph.dense("x", 2, 2)), "x", axis=1)
    graph.dense(graph.Relu(regressor(graph, inner, random_trees(graph.rng, [CUTS] * 4, 4, 3, 2), 2)), 2, 1)
    network, session = graph.read().network, session_for(graph.path)
    for centre, way in product(graph.normal(8, 2), ("forward", "backward")):
        proof = {"neurons": [], "steps": [[way], ["sweep"], ["close"]]}
        for width, slack in ((1e-9, 1e-3), (0.5, 1e3)):
            points = np.float32(centre + width * graph.rng.uniform(-1, 1, (200, 2)))
            least, region = session.run(None, {"x": points})[0].min(), Region(centre - width, centre + width)
            true, false = (
                Query(network, region, (Polyhedron(np.eye(1), np.array([least - gap])),), bool) for gap in (slack, 0)
            )
            check_proof(true, proof)
            with pytest.raises(ProofRejected):
                check_proof(false, proof)


def test_numbers_that_would_pass_for_missing_are_not_proved(tmp_path):
    query = random_query(tmp_path, 0, False)[0](-99)
    wide = Query(query.network, Region(np.full(4, -1e31), np.ones(4)), query.unsafe, query.replay)
    assert isinstance(solve(wide, Settings()), Unknown)
    with pytest.raises(ProofRejected, match="overflow"):
        check_proof(wide, solve(query, Settings(proof=True)).proof)


@pytest.mark.parametrize("name", ["xgb_small", "lgbm_medium", "catboost", "forest", "xgb_large"])
def test_known_answers(shared, name):
    model = Model.load(shared / f"cases/trees/{name}.onnx", shared / "cases/heloc/features.toml")
    rows = pd.read_csv(shared / f"cases/trees/check_{name}.csv")
    for _, row in rows.iterrows():
        result = model.check(row, row.delta, certificate=True)
        assert (result.verdict, bool(result.certificate)) == (row.expected, True)
