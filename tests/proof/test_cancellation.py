"""Networks that are robust over the reals, and flip in onnxruntime as float32 loses a small term beside a large."""

from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest

from surefoot import verify
from surefoot.claims.robustness import CheckClaim
from surefoot.engine.settings import Settings
from surefoot.engine.solve import solve
from surefoot.proof.certificate import Draft
from tests.classifiers import make_model, scores_of

BIG = 2.0**26

NETWORKS = {
    # (x + BIG) − BIG − 1/4: all of x is absorbed, everywhere.
    "absorbed": [([[1]], [BIG]), ([[1]], [-BIG]), ([[1]], [-0.25])],
    # The same, but the large term is a narrow tent around x = 0.625, which is 0 at the box's middle and ends.
    "interior": [
        ([[1], [1], [1], [1]], [-0.59375, -0.625, -0.65625, 0]),
        ([[32, -64, 32, 0], [0, 0, 0, 1]], [0, 0]),
        ([[BIG, 1], [BIG, 0]], [0, 0]),
        ([[1, -1]], [-0.25]),
    ],
    # The input itself is rounded on its way in: 2²⁴·(x − x₀) is 0 at a point that lies just above x₀.
    "input": [([[2.0**24]], [-0.75 * 2.0**24]), ([[1]], [-0.125])],
}
CASES = {"absorbed": (0.75, 0.125), "interior": (0.75, 0.125), "input": (0.75 + 2.0**-26, 2.0**-30)}


def exact_logit(pairs, value):
    values = [Fraction(value)]
    for index, (weights, bias) in enumerate(pairs):
        values = [max(item, 0) for item in values] if index else values
        values = [
            sum(Fraction(weight) * item for weight, item in zip(row, values, strict=True)) + Fraction(offset)
            for row, offset in zip(weights, bias, strict=True)
        ]
    return values[0]


@pytest.mark.parametrize("name", NETWORKS)
def test_the_networks_are_robust_over_the_reals_and_flip_in_onnxruntime(tmp_path, name):
    make_model(tmp_path / "m.onnx", NETWORKS[name])
    middle, delta = CASES[name]
    line = np.linspace(middle - 2 * delta, middle + 2 * delta, 129)  # It holds every corner of these functions.
    assert min(exact_logit(NETWORKS[name], value) for value in line) > 0
    computed = scores_of(tmp_path / "m.onnx", line[:, None])[:, 0]
    assert computed.min() < 0
    assert name != "interior" or computed[[0, 64, 128]].min() > 0


@pytest.mark.parametrize("name", NETWORKS)
@pytest.mark.parametrize("solver", ["highs", "gurobi", "pulp"])
@pytest.mark.parametrize("engine", ["auto", "milp"])
def test_no_engine_or_solver_calls_them_robust(tmp_path, name, engine, solver):
    if solver == "gurobi":
        pytest.importorskip("gurobipy")
    model = make_model(tmp_path / "m.onnx", NETWORKS[name], favourable="yes")
    middle, delta = CASES[name]
    result = model.check([middle], delta, engine=engine, solver=solver, timeout=10)
    assert result.verdict == "not_robust" or (result.verdict == "unknown" and "thin" in result.reason)
    assert (model.radius([middle], engine=engine, solver=solver, timeout=10).proved or 0) < delta


@pytest.mark.parametrize("name", NETWORKS)
def test_the_checker_rejects_a_proof_that_holds_only_over_the_reals(tmp_path, name):
    classifier = make_model(tmp_path / "m.onnx", NETWORKS[name]).classifier
    claim = CheckClaim(verdict="robust", target="yes", point={"x0": CASES[name][0]}, delta=CASES[name][1])
    over_reals = replace(claim.to_prove(classifier)[0], covered=False, replay=lambda _: False)
    proof = solve(over_reals, Settings(proof=True)).proof
    assert verify(tmp_path / "m.onnx", Draft([classifier], claim, [proof]).document()).status == "rejected"
