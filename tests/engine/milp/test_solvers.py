import math
import subprocess
import sys
import time
from itertools import product
from pathlib import Path

import numpy as np
import pytest

from surefoot.engine.milp import highs
from surefoot.engine.milp.program import Program, Solution
from surefoot.engine.milp.solvers import PACKAGES, solve_program
from surefoot.engine.settings import OVERFLOW, TIMED_OUT, Settings
from surefoot.errors import InputError


@pytest.fixture(params=PACKAGES)
def settings(request):
    pytest.importorskip(PACKAGES[request.param])
    return Settings(solver=request.param)


def knapsack(seed, unit=1.0):
    """A program over five integers from −1 to 2, and its optimum by enumeration."""
    rng = np.random.default_rng(seed)
    rows, limits, costs = rng.normal(size=(3, 5)), rng.normal(size=3), rng.normal(size=5) * unit
    program = Program()
    variables = program.add_variables(np.full(5, -1.5), 2.5, integer=True)
    for row, limit in zip(rows, limits, strict=True):
        program.add_row(variables, row * unit, upper=limit * unit)
    program.minimise(variables, costs, constant=3 * unit)
    points = np.array(list(product(range(-1, 3), repeat=5)))
    return program, min(points[(points @ rows.T <= limits).all(axis=1)] @ costs) + 3 * unit


def market_split():
    """A program that is feasible at once, and that no solver finishes in a second."""
    weights = np.random.default_rng(0).integers(0, 100, size=(6, 50))
    program = Program()
    chosen, misses = program.add_variables(np.zeros(50), 1, integer=True), program.add_variables(np.zeros(6), 5000)
    for row, miss in zip(weights, misses, strict=True):
        program.add_row([*chosen, miss], [*row, 1], row.sum() // 2, row.sum() // 2)
    program.minimise(misses, 1.0)
    return program


@pytest.mark.parametrize(("seed", "unit"), [(0, 1.0), (1, 1.0), (2, 1e-12), (3, 1e12)])
def test_optimum_matches_enumeration_in_any_units(settings, seed, unit, capfd):
    program, optimum = knapsack(seed, unit)
    solution = solve_program(program, settings, gap=0)
    assert solution.status == "optimal"
    assert solution.objective / unit == pytest.approx(optimum / unit)
    assert solution.bound / unit == pytest.approx(optimum / unit, abs=1e-5)
    assert np.array_equal(solution.values, np.round(solution.values))
    assert capfd.readouterr() == ("", "")


def test_cutoff(settings):
    program, optimum = knapsack(4)
    below = solve_program(program, settings, cutoff=optimum - 0.01)
    assert (below.status, below.bound) == ("infeasible", optimum - 0.01)
    assert solve_program(program, settings, cutoff=optimum + 0.01).objective == pytest.approx(optimum)


def test_wide_gap_keeps_the_bound_true(settings):
    for seed in range(5):
        program, optimum = knapsack(seed)
        solution = solve_program(program, settings, gap=0.5)
        assert solution.bound - 1e-9 <= optimum <= solution.objective + 1e-9


def test_plain_lp_with_a_fixed_and_a_repeated_variable(settings):
    program = Program()
    x, y, fixed = program.add_variables([1000, 0, 7], [1004, 1e-3, 7])
    program.add_row([x, x, y, fixed], [0.5, 0.5, 1000, 1], lower=1010)
    program.minimise([x, y], [2, 1])
    solution = solve_program(program, settings)
    assert solution.values == pytest.approx([1002, 1e-3, 7])
    assert solution.bound == pytest.approx(2004.001, rel=2e-4)


def test_tiny_coefficients_still_count(settings):
    program = Program()
    x = program.add_variable(0, 1)
    count = program.add_variable(0, 1e6, integer=True)
    program.add_row([x, count], [1, 1e-10], lower=1.00005)
    assert solve_program(program, settings).status == "optimal"


def test_programs_that_need_no_solver():
    program = Program()
    assert solve_program(program, Settings()).objective == 0
    program.minimise(program.add_variables([1, 1], [2, 2]), [1, -1])
    assert solve_program(program, Settings()).values.tolist() == [1, 2]
    program.add_variable(0.2, 0.8, integer=True)
    assert solve_program(program, Settings()).status == "infeasible"


@pytest.mark.parametrize("bad", [math.nan, math.inf])
def test_numbers_that_are_not_finite_give_unknown(bad):
    program, _ = knapsack(0)
    program.add_row([0], [bad], upper=-5)
    assert solve_program(program, Settings()).reason == OVERFLOW


@pytest.mark.parametrize("seconds", [-1, 0.001, 0.3])
def test_a_time_out_is_neither_optimal_nor_infeasible(settings, seconds):
    solution = solve_program(market_split(), Settings(time.monotonic() + seconds, solver=settings.solver))
    assert solution.status in ("feasible", "unknown")
    assert solution.reason == TIMED_OUT
    assert 0 <= solution.bound < solution.objective


def test_first_stops_at_any_point(settings):
    solution = solve_program(market_split(), Settings(time.monotonic() + 60, solver=settings.solver), first=True)
    assert (solution.status, solution.reason) == ("feasible", None)


def test_a_false_solution_is_not_believed(monkeypatch):
    monkeypatch.setattr(highs, "solve", lambda problem, limits: Solution("optimal", problem.upper / 2, bound=0))
    assert solve_program(knapsack(0)[0], Settings()).status == "unknown"


def test_missing_gurobi_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "gurobipy", None)
    monkeypatch.delitem(sys.modules, "surefoot.engine.milp.gurobi", raising=False)
    with pytest.raises(InputError, match="pip install gurobipy"):
        solve_program(Program(), Settings(solver="gurobi"))


def test_gurobi_size_limit_is_explained():
    pytest.importorskip("gurobipy")
    program = Program()
    program.add_row(program.add_variables(np.zeros(2500), 1), 1.0, lower=1)
    solution = solve_program(program, Settings(solver="gurobi"))
    if solution.status == "optimal":
        pytest.skip("this Gurobi licence has no size limit")
    assert "too large for this Gurobi licence" in solution.reason


@pytest.mark.parametrize("solver", ["highs", "gurobi"])
def test_ctrl_c_stops_a_solver_that_has_no_time_limit(solver):
    pytest.importorskip(PACKAGES[solver])
    script = f"""
import os, signal, threading
from tests.engine.milp.test_solvers import *
signal.signal(signal.SIGINT, signal.default_int_handler)
solve_program(knapsack(0)[0], Settings(solver={solver!r}))
threading.Timer(0.5, os.kill, (os.getpid(), signal.SIGINT)).start()
solve_program(market_split(), Settings(solver={solver!r}))
"""
    ended = subprocess.run(
        [sys.executable, "-c", script], cwd=Path(__file__).parents[3], capture_output=True, timeout=120
    )
    assert ended.stderr.endswith(b"KeyboardInterrupt\n")
