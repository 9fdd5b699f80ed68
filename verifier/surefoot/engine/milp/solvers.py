"""Solving a program on any back end, without taking more of the solver's word than we must.

A back end is a module with `solve(problem: Scaled, limits: Limits) -> Solution`. It answers in the scaled units,
prints nothing, and gives a solver's error as the status `unknown`.
"""

import math
from dataclasses import replace
from importlib import import_module
from types import ModuleType

from surefoot.engine.milp.program import Program, Solution
from surefoot.engine.milp.scaling import Limits, scale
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
    if answer.values is None:
        answer = replace(answer, status="unknown", reason=answer.reason or "the solver stopped without an answer")
    elif not problem.violation(answer.values) <= LARGEST_VIOLATION:
        answer = Solution("unknown", reason="the solver's solution does not meet the constraints")
    objective = math.inf if answer.values is None else float(problem.costs @ answer.values) + problem.constant
    least = float(problem.costs.clip(max=0) @ problem.upper) + problem.constant  # from the variables' ranges alone
    bound = min(answer.bound if least < answer.bound < math.inf else least, objective) * problem.objective_unit
    values = None if answer.values is None else problem.unscaled(answer.values)
    return Solution(answer.status, values, objective * problem.objective_unit, min(bound, cutoff), answer.reason)
