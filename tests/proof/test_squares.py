"""The `squares` step: no factors lift its bound over a run, and no edit of a proof passes a false claim."""

from dataclasses import replace
from fractions import Fraction
from itertools import pairwise, product

import numpy as np
import pytest
from scipy.optimize import linprog
from threadpoolctl import threadpool_limits

from surefoot.graph.layers import Relu
from surefoot.graph.query import Polyhedron, Region
from surefoot.proof import checker, one_thread
from surefoot.proof.bounds import Bounds
from surefoot.proof.checker import ProofMalformed, ProofRejected, check_proof
from surefoot.proof.folded import Folded, Rows
from surefoot.proof.squares import least
from tests.networks import as_network
from tests.oracles import make_query
from tests.packed import text_of
from tests.proof.test_checker import noisy_run
from tests.proof.test_packed import points_of
from tests.queries import random_case, shifted

LIFT = 1e4
"""Added to a goal, since `least` gives no bound below 0."""


@pytest.mark.parametrize("kind", ["plain", "residual"])
@pytest.mark.parametrize("seed", range(4))
@np.errstate(all="ignore")
def test_no_factors_lift_the_bound_over_a_run(kind, seed):
    """Some ReLUs are split as in one run, and a random search then raises the bound as far as it can."""
    rng, (network, region, _) = np.random.default_rng(seed), random_case(kind, seed)
    relus = {at: layer.source for at, layer in enumerate(network.layers, start=1) if isinstance(layer, Relu)}
    marked = {at: rng.random(network.sizes[at]) < (0.7 if seed == 1 else 1) for at in relus}
    bounds = Bounds(network, region, covered=True)
    bounds.backward()
    small, n = Folded(bounds, marked), network.inputs
    goal = small.rows_of(len(network.layers), np.eye(3)[:1], -LIFT)
    runs = [noisy_run(rng, network, point) for point in points_of(region, rng, 200)]
    read = np.array([np.concatenate([run[0], *(run[relus[at]][marked[at]] for at in relus)]) for run in runs])
    split = (rng.random(read.shape[1]) < seed / 4) & (np.arange(read.shape[1]) >= n)
    low = np.where(split & (read[0] >= 0), np.maximum(small.low, 0), small.low)
    high = np.where(split & (read[0] < 0), np.minimum(small.high, 0), small.high)
    lowest = min(run[-1][0] for run, z in zip(runs, read, strict=True) if np.all((low <= z) & (z <= high))) + LIFT

    first, best = climb(rng, small.layers, goal, low, high)
    assert first < best <= lowest


def climb(rng, layers, goal, low, high, share=1.0):
    """The first and the best bound of a random search over the factors. That share of the columns gets a variable."""
    factors = np.full((3, len(low)), 0.1)
    factors[0, : layers[0][1].weights.shape[1]] = 5.0
    factors[0] *= rng.random(len(low)) < share
    first = best = least(layers, goal, low, high, factors)
    for _ in range(400):
        tried = factors * np.exp(rng.normal(size=factors.shape) * (rng.random(factors.shape) < 0.2))
        if (bound := least(layers, goal, low, high, tried)) > best:
            factors, best = tried, bound
    return first, best


@np.errstate(all="ignore")
def test_the_bound_nears_the_exact_minimum_from_below_under_large_noise():
    """One input and three ReLUs, some of them split. The minimum takes an LP over x and z for each pattern."""
    gaps, edges = [], [1, 3, 4]
    for rng in map(np.random.default_rng, range(12)):
        weights = rng.normal(size=(5, 4)) * (np.arange(4) < np.array([[0], [1], [1], [3], [4]]))
        bias, noise = rng.normal(size=5) * 0.4 + [0, 0, 0, 0, LIFT], rng.random(5) * rng.choice([0, 0.4])
        high = np.array([1.0, 0, 0, 0])
        low = -high
        for z in range(1, 4):
            ends = weights[z] * np.where(np.arange(4), np.maximum([low, high], 0), [low, high])
            low[z], high[z] = ends.min(axis=0).sum() + bias[z] - noise[z], ends.max(axis=0).sum() + bias[z] + noise[z]
            if low[z] < 0 < high[z] and (side := rng.integers(5)) < 2:
                (low, high)[side][z] = 0.0
        exact = np.inf
        for on in product([1], *[[0, 1]] * 3):
            ranges = np.c_[np.where(on, np.maximum(low, 0), low), np.where(on, high, np.minimum(high, 0))]
            ranges[0] = -1, 1
            rows, limits = (np.eye(4) - weights[:4] * on)[1:], np.r_[(noise + bias)[1:4], (noise - bias)[1:4]]
            if (found := linprog(weights[4] * on, np.r_[rows, -rows], limits, bounds=ranges)).success:
                exact = min(exact, found.fun + bias[4] - noise[4])
        layers = [(slice(a - 1, b - 1), Rows(weights[a:b, :a], bias[a:b], noise[a:b])) for a, b in pairwise(edges)]
        gaps.append(exact - climb(rng, layers, Rows(weights[4:], bias[4:], noise[4:]), low, high, share=0.8)[1])
    assert 0 <= min(gaps) < 1e-2


@pytest.mark.parametrize("sliver", [0.05, 1e-6])
def test_a_neuron_that_is_barely_undecided_is_neither_on_nor_off(sliver):
    """With h = max(x, 0), both LIFT − h + x on [−sliver, 1] and LIFT − h on [−1, sliver] fall to LIFT − sliver."""
    layers = [(slice(0, 1), Rows(np.ones((1, 1)), np.zeros(1), np.zeros(1)))]
    for slope, low, high in ((1.0, -sliver, 1.0), (0.0, -1.0, sliver)):
        goal = Rows(np.array([[slope, -1.0]]), np.array([LIFT]), np.zeros(1))
        factors = np.array([[1e-9, 0], [0, 0], [0, 0]])
        assert least(layers, goal, np.full(2, low), np.full(2, high), factors) <= LIFT - sliver


def test_the_bound_pays_for_noise_and_rounding():
    """The goal is big − h ± 1/4, where h = max(x − big ± 1/8, 0). The best factors leave nothing but that rounding."""
    for big in (0.0, 1e3 / 3, 1e9 / 7):
        layers = [(slice(0, 1), Rows(np.ones((1, 1)), np.array([-big]), np.array([0.125])))]
        goal = Rows(np.array([[0.0, -1.0]]), np.array([big + 9]), np.array([0.25]))
        low, high = np.array([big + 1, 0.0]), np.array([big + 3, 4.0])
        exact = Fraction(big + 9) - (Fraction(high[0]) - Fraction(big)) - Fraction(3, 8)
        for factor in (0.0, 0.5):
            bound = least(layers, goal, low, high, np.array([[factor, 0], [0, 0], [0, 0]]))
            assert exact - 1e-12 * (big + 9) < bound < exact


@pytest.mark.parametrize("scale", [1e-30, 1 / 3, 1e30])
def test_the_bound_pays_for_rounding_where_squares_are_exact(scale):
    """The goal is 2·scale − max(z, 0) − max(−z, 0), where z = scale·x − shift cancels nearly all its digits."""
    for big in 7.0 ** np.arange(14) / 3:
        shift, low, high = scale * big, np.r_[big - 1, -2 * scale, -2 * scale], np.r_[big + 1, 2 * scale, 2 * scale]
        layers = [(slice(0, 2), Rows(np.c_[[scale, -scale]], np.array([-shift, shift]), np.zeros(2)))]
        goal = Rows(np.array([[0.0, -1, -1]]), np.array([2 * scale]), np.zeros(1))
        exact = Fraction(2 * scale) - max(
            abs(Fraction(scale) * Fraction(x) - Fraction(shift)) for x in (low[0], high[0])
        )
        factors = np.array([[scale * (0.5 + 1e-13), 1 / scale, 1 / scale], [0, 0, 0], [0, 0, 0]])
        assert exact - 1e-11 * (big + 9) * scale < least(layers, goal, low, high, factors) < exact


@pytest.fixture
def roof():
    """y = 1.3 − h − k on [−1, 1], with h = max(x, 0) and k = max(−x, 0). So y is at least 0.3."""
    network = as_network([([[1], [-1]], [0, 0]), ([[-1, -1]], [1.3])])
    return make_query(network, Region(-np.ones(1), np.ones(1)), [Polyhedron(np.ones((1, 1)), np.zeros(1))], True)


def proof_of(*steps):
    return {"neurons": [0, 1], "steps": [["backward"], *steps, ["close"]]}


def squares(factors=((0.51, 1, 1), (0, 0, 0), (0, 0, 0)), row=0):
    """By hand, the default factors leave 0.29 + (h − (1 + x) / 2)² + (k − (1 − x) / 2)² + x² / 100."""
    return ["squares", 0, row, text_of(factors, "<f4")]


def test_a_proof_by_hand_shows_as_much_as_its_factors_leave(roof):
    check_proof(replace(roof, unsafe=shifted(roof.unsafe, 0.289)), proof_of(squares()))
    with pytest.raises(ProofRejected):
        check_proof(replace(roof, unsafe=shifted(roof.unsafe, 0.2901)), proof_of(squares()))


@pytest.mark.parametrize("factors", [(0.49, 1, 1), (0, 1, 1), (0.51, 0, 1), (3e38, 3e38, 3e38), (1e-45, 1e-45, 1e-45)])
def test_factors_that_leave_no_sum_of_squares_close_nothing(roof, factors):
    with pytest.raises(ProofRejected):
        check_proof(roof, proof_of(squares([factors, (0, 0, 0), (0, 0, 0)])))


def test_an_input_is_not_taken_for_a_neuron():
    """Neither x ≥ 0 nor anything like it is a fact."""
    network = as_network([([[1]], [0.5])])
    query = make_query(network, Region(-np.ones(1), np.ones(1)), [Polyhedron(np.ones((1, 1)), np.zeros(1))])
    for factors in ([1e-3, 1, 0], [1e-3, 0, 1]):
        with pytest.raises(ProofRejected):
            check_proof(query, proof_of(squares(factors)) | {"neurons": []})


def test_a_part_cannot_use_the_fold_of_its_sibling(roof):
    """Where x ≤ 1/4 and x ≥ −1/4, y folds to more than 1. Elsewhere it does not."""
    query, leaf = replace(roof, unsafe=shifted(roof.unsafe, 0.5)), [squares([0, 0, 0]), ["close"]]
    query = replace(query, region=Region(np.full(1, -0.25), np.ones(1)))
    steps = [["backward"], ["split_input", 0, 0.25], ["backward"], *leaf, *leaf]
    with pytest.raises(ProofRejected, match="step 7 "):
        check_proof(query, {"neurons": [], "steps": steps})


@pytest.mark.parametrize(
    "step",
    [
        squares(row=1),
        squares(np.zeros(8)),
        squares(np.zeros(12)),
        *(squares(np.r_[np.ones(8), number]) for number in (-1, np.nan, np.inf)),
        ["squares", 0, 0, "?"],
        ["squares", 0, 0, 7],
        ["squares", 1, *squares()[2:]],
    ],
)
def test_a_malformed_step_is_refused(roof, step):
    with pytest.raises(ProofMalformed):
        check_proof(roof, proof_of(step))


def test_squares_need_a_pass_neurons_in_order_and_few_columns(roof, monkeypatch):
    with pytest.raises(ProofRejected, match="must come first"):
        check_proof(roof, {"neurons": [0, 1], "steps": [squares(), ["close"]]})
    with pytest.raises(ProofMalformed, match="rising order"):
        check_proof(roof, proof_of(squares()) | {"neurons": [1, 0]})
    monkeypatch.setattr(checker, "MAX_SQUARED_COLUMNS", 2)
    with pytest.raises(ProofMalformed, match="too many"):
        check_proof(roof, proof_of(squares()))


def test_blas_gets_its_threads_back_when_the_last_user_leaves():
    def threads():
        return {library.num_threads for library in one_thread._libraries().lib_controllers}

    with threadpool_limits(2, "blas"):
        first, second = one_thread.one_thread(), one_thread.one_thread()
        first.__enter__()
        with second:
            first.__exit__(None, None, None)
            assert threads() == {1}
        assert threads() == {2}
