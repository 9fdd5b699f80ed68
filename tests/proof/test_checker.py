"""The checker accepts no false claim, whatever hints it is given."""

import base64
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from surefoot.engine.networks.brief_steps import in_brief
from surefoot.engine.settings import Settings
from surefoot.engine.solve import solve
from surefoot.graph.cover import cover_of
from surefoot.graph.layers import Relu
from surefoot.graph.query import Polyhedron, Region
from surefoot.proof.bounds import Bounds, Hints
from surefoot.proof.checker import MAX_DEPTH, ProofMalformed, ProofRejected, check_proof
from surefoot.proof.linear import Linear, clip_box
from tests.networks import as_network
from tests.oracles import least_margin, make_query
from tests.packed import Step, pack
from tests.queries import KINDS, near_the_edge, random_case, shifted


def random_steps(rng, query, depth):
    """A well-formed proof of nothing in particular."""
    count, inputs = query.network.neurons, query.network.inputs

    def text(length):
        return base64.b64encode(rng.bytes(length)).decode()

    def hints():
        return [text(count), [[int(rng.integers(count)), float(rng.normal())] for _ in range(rng.integers(3))]]

    steps = [["forward"], ["tighten", text(1), text(1), text(count)], ["sweep"]]
    steps.append(["bound", int(rng.integers(count)), str(rng.choice(["low", "high"])), *hints()])
    steps += [["cut", i, rng.random(len(p.limits)).tolist(), *hints()] for i, p in enumerate(query.unsafe)]
    steps.append(["backward"])
    if depth == 0:
        return [*steps, ["sweep"], ["close"]]
    splits = [
        ["split_relu", int(rng.integers(count))],
        ["split_input", int(rng.integers(inputs)), float(rng.normal())],
        ["split_unsafe", int(rng.integers(len(query.unsafe)))],
    ]
    return [*steps, splits[rng.integers(3)], *random_steps(rng, query, depth - 1), *random_steps(rng, query, depth - 1)]


def random_packed(rng, query, rows, depth):
    """The same in packed steps, for a polyhedron of so many rows."""
    count, places = query.network.neurons, query.network.inputs + query.network.neurons

    def step(kind, *pairs):
        return Step(kind, pairs, rng.integers(256, size=(3, count)))

    def cut():
        return step("cut", (rng.integers(places), rng.normal()), *enumerate(rng.random(rows), start=places))

    steps = [cut(), step("tighten"), cut()]
    if depth == 0:
        return [*steps, step("close")]
    halves = (step for _ in range(2) for step in random_packed(rng, query, rows, depth - 1))
    return [*steps, step("split", (rng.integers(places), rng.normal())), *halves]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(3))
def test_no_proof_passes_for_a_claim_that_is_just_false(kind, seed):
    network, region, unsafe = random_case(kind, seed)
    margin, _ = least_margin(network, region, unsafe)
    true = make_query(network, region, shifted(unsafe, margin - 1e-6))
    false = make_query(network, region, shifted(unsafe, margin + 1e-7))
    proofs = [solve(true, Settings(proof=True)).proof]
    check_proof(true, proofs[0])
    rng = np.random.default_rng(seed)
    proofs += [{"neurons": list(range(network.neurons)), "steps": random_steps(rng, false, 3)} for _ in range(4)]
    for form in ("packed", "brief"):
        packed = [pack(i, random_packed(rng, false, len(p.limits), 4), form) for i, p in enumerate(false.unsafe)]
        proofs += [{"neurons": list(range(network.neurons)), "steps": [["backward"], *packed, ["close"]]}]
    proofs += [in_brief(proofs[0])]
    for proof in proofs:
        with pytest.raises(ProofRejected):
            check_proof(false, proof)


def noisy_run(rng, network, point):
    """Every value of a run whose errors are as large as the cover allows, with random signs."""
    values = [point]
    for layer in network.layers:
        if isinstance(layer, Relu):
            values.append(np.maximum(values[layer.source], 0))
        else:
            size = layer.bias_size + sum(abs(weights) @ np.abs(values[source]) for source, weights in layer.terms)
            error = cover_of(layer, True).rate * size * rng.choice([-1, 1], len(size))
            values.append(layer.bias + error + sum(weights @ values[source] for source, weights in layer.terms))
    return values


@pytest.mark.parametrize("method", ["forward", "backward"])
@pytest.mark.parametrize("width", [0.0, 1e-3, 1.0])
@pytest.mark.parametrize("kind", ["plain", "residual"])
def test_bounds_hold_for_every_run(method, width, kind):
    rng = np.random.default_rng(0)
    network = random_case(kind, 0)[0]
    middle = rng.normal(size=3)
    bounds = Bounds(network, Region(middle - width, middle + width), covered=True)
    relus = [value for value, layer in enumerate(network.layers, start=1) if isinstance(layer, Relu)]
    hints = Hints(*({value: rng.normal(size=network.sizes[value]) for value in relus} for _ in range(3)))
    rows = rng.normal(size=(5, 3))
    with np.errstate(all="ignore"):
        getattr(bounds, method)()
        below = bounds.substitute(len(network.layers), rows, hints)
    for _ in range(200):
        values = noisy_run(rng, network, middle + width * np.clip(rng.normal(size=3), -1, 1))
        assert all(np.all((a <= v) & (v <= b)) for a, v, b in zip(bounds.low, values, bounds.high, strict=True))
        assert np.all(below.rows @ values[0] + below.constants <= rows @ values[-1])


@pytest.mark.parametrize("seed", range(20))
def test_the_minimum_of_a_linear_function_is_below_the_exact_one(seed):
    rng = np.random.default_rng(seed)
    row, lower = rng.normal(size=(2, 30)) * 10.0 ** rng.integers(-8, 8, size=(2, 30))
    upper = lower + rng.random(30)
    exact = sum(min(Fraction(a) * Fraction(x) for x in ends) for a, *ends in zip(row, lower, upper, strict=True))
    found = Linear(row[None], np.array([-float(exact)])).minimum(lower, upper)[0]
    assert -1e-12 * np.abs(row) @ (np.abs(lower) + 1) < found <= exact - Fraction(float(exact))


def test_a_cut_narrows_to_the_corner_and_no_further():
    cut = Linear(np.array([[1.0, -2.0]]), np.array([1.5]))
    lower, upper = np.zeros(2), np.ones(2)
    assert Linear(np.array([[-1.0, 1.0]]), np.zeros(1)).minimum(lower, upper, cut) == pytest.approx(0.5)
    clip_box(lower, upper, cut)
    assert 0.5 <= upper[0] < 0.5 + 1e-12
    assert 0.75 - 1e-12 < lower[1] <= 0.75


def test_a_proof_about_the_reals_does_not_pass_under_the_cover():
    cancelling = as_network([([[1], [0]], [2.0**24, 2.0**24]), ([[1, -1]], [0])])
    query = make_query(
        cancelling, Region(np.full(1, 0.25), np.full(1, 0.5)), [Polyhedron(np.ones((1, 1)), np.zeros(1))]
    )
    proof = solve(query, Settings(proof=True)).proof
    check_proof(query, proof)
    with pytest.raises(ProofRejected):
        check_proof(replace(query, covered=True), proof)


@pytest.fixture(scope="module")
def proved():
    query = near_the_edge(0, [6, 12, 10, 2], gap=0.02)
    return query, solve(query, Settings(proof=True)).proof


def test_every_leaf_and_split_is_needed(proved):
    query, proof = proved
    packed = [proof["steps"][1], ["close"]]
    steps = [["backward"], ["split_relu", proof["neurons"][0]], *packed, ["split_input", 0, 0.1], *packed, *packed]
    check_proof(query, {**proof, "steps": steps})
    for index in range(len(steps)):
        with pytest.raises(ProofRejected):
            check_proof(query, {**proof, "steps": steps[:index] + steps[index + 1 :]})


@pytest.mark.parametrize(
    "step",
    [
        None,
        [],
        "close",
        ["close", 1],
        ["split_relu", -1],
        ["split_relu", 22],
        ["split_relu", True],
        ["split_input", 0, float("nan")],
        ["split_input", 0, 10**400],
        ["split_input", 0, "1"],
        ["split_unsafe", 1],
        ["tighten", "", "", ""],
        ["cut", 0, [1], "é", []],
        ["cut", 0, [1], 5, []],
        ["cut", 0, [1], "", [[0]]],
    ],
)
def test_malformed_steps_are_named(proved, step):
    query, proof = proved
    with pytest.raises(ProofMalformed, match="step 2"):
        check_proof(query, {**proof, "steps": [["backward"], step]})


def test_negative_weights_and_missing_bounds_are_rejected(proved):
    query, _ = proved
    for steps, reason in [([["backward"], ["cut", 0, [-1], "", []]], "negative"), ([["sweep"]], "first"), ([], "ends")]:
        with pytest.raises(ProofRejected, match=reason):
            check_proof(query, {"neurons": [], "steps": steps})


def test_depth_and_time_are_bounded(proved):
    query, proof = proved
    with pytest.raises(ProofMalformed, match="deep"):
        check_proof(query, {"neurons": [], "steps": [["split_unsafe", 0]] * (MAX_DEPTH + 1)})
    with pytest.raises(TimeoutError):
        check_proof(query, proof, deadline=0.0)
