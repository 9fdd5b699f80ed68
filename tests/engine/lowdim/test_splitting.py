from dataclasses import replace

import numpy as np
import pytest
from scipy.optimize import linprog

from surefoot.engine.networks import lowdim
from surefoot.engine.settings import OVERFLOW, TIMED_OUT, TOO_THIN, Settings
from surefoot.graph.query import Polyhedron, Proved, Query, Refuted, Region, Unknown
from surefoot.proof.checker import check_proof
from tests.networks import as_network, random_weights
from tests.oracles import linear_pieces

PROVE = Settings(proof=True)


def query_of(network, lower, upper, *unsafe, covered=True):
    parts = tuple(Polyhedron(np.array(rows, dtype=float), np.array(limits, dtype=float)) for rows, limits in unsafe)

    def replay(point):
        return any(np.all(part.rows @ network(point) <= part.limits) for part in parts)

    return Query(network, Region(np.array(lower, dtype=float), np.array(upper, dtype=float)), parts, replay, covered)


def true_minimum(network, lower, upper):
    """Of the first output, by one LP for each linear piece."""
    least = np.inf
    for cuts, outputs in linear_pieces(network, lower, upper):
        cuts = np.reshape(cuts, (-1, len(lower) + 1))
        found = linprog(outputs[0][:-1], cuts[:, :-1], -cuts[:, -1], bounds=np.c_[lower, upper])
        least = min(least, found.fun + outputs[0][-1] if found.status == 0 else np.inf)
    return least


@pytest.mark.parametrize("seed", range(12))
def test_decides_on_both_sides_of_the_true_minimum(seed):
    inputs = 1 + seed % 4
    network = as_network(random_weights(seed, (inputs, 5, 4, 1)))
    lower, upper = -np.ones(inputs), np.ones(inputs)
    if inputs == 4:
        lower[1] = upper[1] = 0.3
    least = true_minimum(network, lower, upper)
    safe = query_of(network, lower, upper, ([[1]], [least - 0.003]), covered=bool(seed % 2))
    check_proof(safe, lowdim.search(safe, PROVE).proof)
    unsafe = query_of(network, lower, upper, ([[1]], [least + 0.003]))
    witness = lowdim.search(unsafe, PROVE).witness
    assert unsafe.region.contains(witness)
    assert network(witness)[0] <= least + 0.003


def test_a_polyhedron_is_safe_where_any_of_its_rows_fails():
    network = as_network([([[1.0]], [0.0])])
    apart = query_of(network, [-1], [1], ([[1], [-1]], [0.2, -0.3]))
    check_proof(apart, lowdim.search(apart, PROVE).proof)
    overlapping = query_of(network, [-1], [1], ([[1], [-1]], [0.31, -0.3]))
    assert 0.3 <= lowdim.search(overlapping, PROVE).witness[0] <= 0.31


@pytest.mark.parametrize("entries", [1, 10**6])
def test_many_rivals_are_closed_at_different_depths(monkeypatch, entries):
    monkeypatch.setattr(lowdim.splitting, "BATCH_ENTRIES", entries)
    network = as_network(random_weights(3, (2, 40, 40, 12)))
    grid = np.stack(np.meshgrid(*[np.linspace(-1, 1, 200)] * 2), axis=-1).reshape(-1, 2)
    limits = network(grid).min(axis=0) - np.geomspace(0.02, 3, 12)
    query = query_of(
        network, [-1, -1], [1, 1], *(([row], [limit]) for row, limit in zip(np.eye(12), limits, strict=True))
    )
    proof = lowdim.search(query, PROVE).proof
    check_proof(query, proof)
    assert proof["steps"].count(["sweep"]) > proof["steps"].count(["close"])


def valleys(first, second):
    """min(|x + 0.5| + first, |x − 0.5377| + second), as a − relu(a − b)."""
    hidden = [[1, 0], [-1, 0], [1, 0], [-1, 0]], [0.5, -0.5, -0.5377, 0.5377]
    return as_network([hidden, ([[1, 1, 0, 0], [1, 1, -1, -1]], [5, first - second]), ([[1, -1]], [first - 5])])


def test_a_margin_inside_the_float_cover_is_unknown_at_once():
    query = query_of(valleys(1e-7, 1), [-1, -1], [1, 1], ([[1]], [0]))
    budget = lowdim.Budget(1000)
    outcome = lowdim.search(query, PROVE, budget)
    assert outcome.reason == TOO_THIN
    assert outcome.thin[0] == pytest.approx(-0.5, abs=1e-4)
    assert budget.boxes > 900
    assert isinstance(lowdim.search(replace(query, covered=False), PROVE), Proved)


def test_a_thin_place_does_not_hide_a_counterexample():
    outcome = lowdim.search(query_of(valleys(1e-7, -1e-3), [-1, -1], [1, 1], ([[1]], [0])), PROVE)
    assert isinstance(outcome, Refuted)
    assert outcome.witness[0] == pytest.approx(0.5377, abs=1e-3)


def test_nothing_is_refuted_without_the_replay():
    query = query_of(valleys(-1, -1), [-1, -1], [1, 1], ([[1]], [0]))
    assert isinstance(lowdim.search(replace(query, replay=lambda _: False), PROVE), Unknown)


def test_limits_give_unknown():
    query = query_of(valleys(0.01, 0.01), [-1, -1], [1, 1], ([[1]], [0]))
    assert lowdim.search(query, Settings(deadline=0)).reason == TIMED_OUT
    assert isinstance(lowdim.search(query, PROVE, lowdim.Budget(1)), Unknown)
    assert lowdim.search(query, Settings()) == Proved("proof", None)


@pytest.mark.parametrize(("weight", "highest"), [(1e38, 10), (np.inf, 10), (np.nan, 10), (0, 1e39)])
def test_overflow_gives_unknown(weight, highest):
    network = as_network([([[weight]], [0.0]), ([[1.0]], [1.0])])
    assert lowdim.search(query_of(network, [1], [highest], ([[1]], [0])), PROVE).reason == OVERFLOW


@pytest.mark.parametrize(
    "change",
    [{"whole": np.ones(7, dtype=bool)}, {"gaps": ((0, 0.1, 0.2),)}, {"upper": np.ones(7)}, {"upper": -np.ones(7)}],
)
def test_declines_what_it_cannot_split(change):
    query = query_of(as_network(random_weights(0, (7, 1))), np.zeros(7), np.eye(7)[0], ([[1]], [0]))
    assert lowdim.applies(query)
    other = replace(query, region=replace(query.region, **change))
    assert not lowdim.applies(other)
    with pytest.raises(ValueError, match="general engine"):
        lowdim.search(other, PROVE)
