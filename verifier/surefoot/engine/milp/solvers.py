"""Solving a program on any back end, without taking more of the solver's word than we must.

A back end is a module with `solve(problem: Scaled, limits: Limits) -> Solution`. It answers in the scaled units,
prints nothing, and gives a solver's error as the status `unknown`.
"""

import math
from dataclasses import replace
from importlib import import_module
from types import ModuleType

from surefoot.engine.milp.program import Program, Solution
from surefoot.engine.milp.scaling import Limits, Scaled, scale
from surefoot.engine.settings import OVERFLOW, TIMED_OUT, Settings
from surefoot.errors import InputError, suggestion

PACKAGES = {"highs": "highspy", "gurobi": "gurobipy", "pulp": "pulp"}
"""The package that each back end needs."""

LARGEST_VIOLATION = 1e-5
"""Ten times the solvers' tolerances. A solution that misses a scaled row by more is the solver's error."""


def load_solver(name: str) -> ModuleType:
    """Import a back end. Call it before starting a clock, and to learn early that a solver is missing."""
    if name not in PACKAGES:
        message = f"The solver {name!r} is not one of {', '.join(PACKAGES)}."
        raise InputError(message + suggestion(name, PACKAGES), "solver")
    try:
        return import_module(f"{__package__}.{name}")
    except ImportError as error:
        advice = f"run `pip install {PACKAGES[name]}`, or choose another solver."
        raise InputError(f"The solver {name} needs {PACKAGES[name]}: {advice}", "solver") from error


def solve_program(
    program: Program, settings: Settings, *, cutoff: float = math.inf, gap: float = 1e-4, first: bool = False
) -> Solution:
    """Minimise until the relative `gap` closes, the deadline comes or, with `first`, any point is found.

    Points whose objective is above `cutoff` do not count: `infeasible` then comes with `cutoff` as its bound.
    """
    backend = load_solver(settings.solver)
    if cutoff < math.inf:
        program = replace(program, rows=list(program.rows))
        program.add_row(*program.costs, upper=cutoff - program.constant)
    try:
        problem = scale(program)
    except OverflowError:
        return Solution("unknown", reason=OVERFLOW)
    if problem is None:
        return Solution("infeasible", bound=cutoff)
    if problem.matrix.shape[0] == 0:
        answer = Solution("optimal", problem.upper * (problem.costs < 0))
    elif (seconds := settings.remaining) <= 0:
        answer = Solution("unknown", reason=TIMED_OUT)
    else:
        answer = backend.solve(problem, Limits(seconds, gap, first, settings.threads))
    if answer.status == "infeasible":
        return Solution("infeasible", bound=cutoff)
    return _unscaled(_replayed(answer, problem), problem, cutoff)


def _replayed(answer: Solution, problem: Scaled) -> Solution:
    """The answer with its objective recomputed; or `unknown`, if its point is not a solution."""
    if answer.values is None:
        return replace(answer, status="unknown", reason=answer.reason or "the solver stopped without an answer")
    if not problem.violation(answer.values) <= LARGEST_VIOLATION:
        return Solution("unknown", reason="the solver's solution does not meet the constraints")
    return replace(answer, objective=float(problem.costs @ answer.values) + problem.constant)


def _unscaled(answer: Solution, problem: Scaled, cutoff: float) -> Solution:
    bound = answer.bound if problem.least_objective < answer.bound < math.inf else problem.least_objective
    return replace(
        answer,
        values=None if answer.values is None else problem.unscaled(answer.values),
        objective=answer.objective * problem.objective_unit,
        bound=min(min(bound, answer.objective) * problem.objective_unit, cutoff),
    )
