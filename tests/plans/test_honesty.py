"""Ties, thin margins, time-outs and failures never turn into a claim."""

import numpy as np
import pytest

from surefoot.engine.milp.program import Solution
from surefoot.engine.settings import TIMED_OUT
from surefoot.graph.query import Proved, Unknown
from surefoot.plans import generate as jobs
from surefoot.plans import task
from surefoot.plans.networks import master
from tests.oracles import needle_weights
from tests.plans.worlds import build, linear, numbers

WHOLE = numbers("ab", type="integer")


def test_a_tie_is_no_plan(tmp_path, back_end):
    model = build(tmp_path, linear([1, 1], -3), WHOLE)
    result = model.generate([0, 0], 0.0, optimal=True, **back_end)
    assert (result.cost, result.optimal) == (pytest.approx(0.4), True)
    limits = {"a": {"max_change": 2}, "b": {"max_change": 1}}
    assert model.generate([0, 0], 0.0, limits=limits, **back_end).status == "none_exists"


def test_a_dearer_plan_is_taken_where_the_cheapest_could_not_be_checked_in_time(tmp_path, monkeypatch):
    """Next to the edge a proof needs 3 of the 20 seconds, so its check would need the rest."""
    solve = task.solve

    def slow_at_the_edge(query, settings, starts):
        is_slow = query.region.lower.sum() < 5 and settings.remaining < 3
        return Unknown(TIMED_OUT) if is_slow else solve(query, settings, starts)

    monkeypatch.setattr(task, "solve", slow_at_the_edge)
    model = build(tmp_path, linear([1, 1], -3), WHOLE)
    bare, certified = (model.generate([0, 0], 0.0, timeout=20, certificate=asked) for asked in (False, True))
    assert bare.cost == pytest.approx(0.4)
    assert certified.certificate and certified.cost_lower_bound <= bare.cost < certified.cost


def test_a_tie_is_passed_over_from_off_the_grid(tmp_path, back_end):
    model = build(tmp_path, linear([0, 1], -3), WHOLE)
    result = model.generate([2.4137291, 0], 0.0, optimal=True, **back_end)
    assert (result.point, result.optimal) == ({"a": 2.4137291, "b": 4}, True)


def test_a_plan_too_thin_to_prove_holds_the_bound_down(tmp_path, back_end):
    model = build(tmp_path, linear([1], -np.nextafter(np.float32(4), 0)), numbers("a", type="integer"))
    result = model.generate([0], 0.0, optimal=True, **back_end)
    assert (result.point, result.optimal) == ({"a": 5}, False)
    assert result.cost_lower_bound <= 0.4
    assert "thin" in result.reason
    result = model.generate([0], 0.0, limits={"a": {"max_change": 4}}, **back_end)
    assert result.status == "unknown"
    assert "thin" in result.reason


def test_a_plateau_of_ties_ends_without_a_time_limit(tmp_path, back_end):
    weights = [(np.array([[-1.0, -1.0]]), np.array([5.0])), (np.array([[1.0], [0.0]]), np.zeros(2))]
    result = build(tmp_path, weights, numbers("ab")).generate([0, 0], 0.01, timeout=None, **back_end)
    assert result.status == "unknown"


@pytest.mark.parametrize("request_", [{"delta": 0.01}, {"delta": 0.01, "optimal": True}, {"budget": 1.0}])
def test_no_time_gives_no_claim(tmp_path, request_):
    result = build(tmp_path, needle_weights([7, 3], 1.0), WHOLE).generate([0, 0], timeout=0, **request_)
    assert (result.status, result.reason, result.optimal) == ("unknown", TIMED_OUT, False)
    assert result.cost_lower_bound <= 1.0


def prover_that_gives_up(monkeypatch, when):
    solve = task.solve
    monkeypatch.setattr(
        task, "solve", lambda query, *rest: Unknown(TIMED_OUT) if when(query.region) else solve(query, *rest)
    )


def test_a_slow_proof_leads_to_a_plan_with_more_margin(tmp_path, monkeypatch, back_end):
    prover_that_gives_up(monkeypatch, lambda region: region.lower[0] < 7)
    model = build(tmp_path, linear([1], -4.5), numbers("a", type="integer"))
    result = model.generate([0], 0.0, optimal=True, **back_end)
    assert (result.point, result.optimal, result.reason) == ({"a": 7}, False, TIMED_OUT)
    assert result.cost_lower_bound <= 0.5


def test_the_upper_bound_on_delta_ignores_undecided_proofs(tmp_path, monkeypatch):
    prover_that_gives_up(monkeypatch, lambda region: region.upper[0] - region.lower[0] > 2)
    result = build(tmp_path, linear([1], -4.5), numbers("a", type="integer")).generate([0], budget=0.7)
    assert result.delta <= 0.1
    assert 0.25 <= result.delta_upper_bound <= 0.26
    assert result.reason == TIMED_OUT


def test_a_solvers_error_is_unknown(tmp_path, monkeypatch):
    monkeypatch.setattr(master, "solve_program", lambda *_, **__: Solution("unknown", reason="the solver broke"))
    needle = build(tmp_path, needle_weights([700, 300], 1.0), numbers("ab", type="integer", range=[0, 1000]))
    result = needle.generate([0, 0], 0.0, engine="milp")
    assert (result.status, result.reason, result.cost_lower_bound) == ("unknown", "the solver broke", 0)
    result = build(tmp_path, linear([1, 1], -3.5), WHOLE).generate([0, 0], 0.0, engine="milp", optimal=True)
    assert (result.status, result.optimal, result.reason) == ("found", False, "the solver broke")


def test_a_solver_that_wrongly_says_infeasible_is_caught(tmp_path, monkeypatch):
    monkeypatch.setattr(master, "solve_program", lambda *_, cutoff, **__: Solution("infeasible", bound=cutoff))
    needle = build(tmp_path, needle_weights([700, 300], 1.0), numbers("ab", type="integer", range=[0, 1000]))
    result = needle.generate([0, 0], 0.0, engine="milp", optimal=True)
    assert (result.point, result.optimal) == ({"a": 700, "b": 300}, True)


def test_overflow_is_unknown(tmp_path):
    huge = [(np.array([[1e38, 1e38]]), np.zeros(1)), (np.array([[0.0], [1e38]]), np.array([1.0, 0.0]))]
    result = build(tmp_path, huge, WHOLE).generate([0, 0], 0.0, timeout=5)
    assert result.status == "unknown"
    assert "overflow" in result.reason


def searches_that_err(monkeypatch, wrong):
    """`wrong` may replace each search's answer, as a solver's false word that nothing in that search contradicts."""
    cheapest = jobs.cheapest
    monkeypatch.setattr(jobs, "cheapest", lambda asked, *rest, **keys: wrong(asked, cheapest(asked, *rest, **keys)))


def test_a_plan_at_a_larger_delta_overrules_a_false_none_exists(tmp_path, monkeypatch):
    searches_that_err(
        monkeypatch, lambda asked, answer: task.Answer(answer.plan) if asked.delta else task.Answer(None, np.inf)
    )
    small, large = build(tmp_path, linear([1, 1], -3.5), WHOLE).frontier([0, 0], [0.0, 0.1])
    assert (small.status, small.cost_lower_bound) == ("unknown", 0)
    assert (large.status, large.optimal, large.cost_lower_bound) == ("found", False, 0)


def test_a_cheaper_choice_overrules_a_false_bound(tmp_path, monkeypatch):
    dear = task.Plan({"a": 0, "b": 9}, 0.9, 0.0, (Proved("solver", None),))
    searches_that_err(monkeypatch, lambda asked, answer: answer if asked.avoid else task.Answer(dear, 0.9))
    result = build(tmp_path, linear([1, 1], -3.5), WHOLE).generate([0, 0], 0.0, count=2)
    plans = [(plan.cost, plan.optimal, plan.cost_lower_bound) for plan in (result, *result.alternatives)]
    assert plans == [(0.4, False, 0), (0.9, False, 0)]
