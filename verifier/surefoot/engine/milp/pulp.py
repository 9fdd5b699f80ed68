"""The PuLP back end, with the CBC solver that comes inside it."""

import math
import tempfile
import time
import warnings

import numpy as np
import pulp

from surefoot.engine.milp.program import Solution
from surefoot.engine.milp.scaling import ABSOLUTE_GAP, Limits, Scaled
from surefoot.engine.settings import TIMED_OUT

ROW_ROOM = 1e-9
"""PuLP writes 12 digits, and without this room CBC's preprocessing calls some feasible equalities infeasible."""


def solve(problem: Scaled, limits: Limits) -> Solution:
    with warnings.catch_warnings(), tempfile.TemporaryDirectory(prefix="surefoot-cbc-") as folder:
        warnings.simplefilter("ignore", DeprecationWarning)  # They announce PuLP 4, which has no CBC inside.
        model, variables = _model(problem)
        started = time.monotonic()
        try:
            model.solve(_cbc(limits, folder))
        except (pulp.PulpError, pulp.PulpSolverError, OSError) as error:
            return Solution("unknown", reason=f"CBC failed: {error}")
    late = time.monotonic() - started >= limits.seconds
    if model.sol_status not in (pulp.LpSolutionOptimal, pulp.LpSolutionIntegerFeasible):
        # CBC also says "infeasible" when its time ends during preprocessing.
        if model.status == pulp.LpStatusInfeasible and not late:
            return Solution("infeasible")
        return Solution("unknown", reason=TIMED_OUT if late else "CBC stopped without an answer")
    values = np.array([variable.varValue or 0.0 for variable in variables])
    # `model.status` is "Optimal" even after a time-out, so only `sol_status` tells.
    if model.sol_status == pulp.LpSolutionIntegerFeasible or late:
        return Solution("feasible", values, reason=None if limits.first else TIMED_OUT)
    objective = float(problem.costs @ values) + problem.constant
    return Solution("optimal", values, bound=objective - max(limits.gap * abs(objective), ABSOLUTE_GAP))


def _model(problem: Scaled) -> tuple[pulp.LpProblem, list[pulp.LpVariable]]:
    model = pulp.LpProblem("surefoot")
    variables = [
        pulp.LpVariable(f"u{place}", 0, upper, pulp.LpInteger if integer else pulp.LpContinuous)
        for place, (upper, integer) in enumerate(zip(problem.upper.tolist(), problem.integer, strict=True))
    ]
    one = pulp.LpVariable("one", 1, 1)  # PuLP keeps a plain constant from CBC, whose relative gap must count it.
    model += pulp.LpAffineExpression([*zip(variables, problem.costs.tolist(), strict=True), (one, problem.constant)])
    matrix = problem.matrix
    for row, (lower, upper) in enumerate(zip(problem.row_lower.tolist(), problem.row_upper.tolist(), strict=True)):
        span = slice(matrix.indptr[row], matrix.indptr[row + 1])
        terms = zip(matrix.indices[span], matrix.data[span].tolist(), strict=True)
        total = pulp.LpAffineExpression([(variables[place], coefficient) for place, coefficient in terms])
        if lower > -math.inf:
            model += total >= lower - ROW_ROOM
        if upper < math.inf:
            model += total <= upper + ROW_ROOM
    return model, variables


def _cbc(limits: Limits, folder: str) -> pulp.LpSolver:
    solver = pulp.PULP_CBC_CMD(
        msg=False,
        timeLimit=limits.seconds if math.isfinite(limits.seconds) else None,
        gapRel=limits.gap,
        gapAbs=ABSOLUTE_GAP,
        threads=limits.threads if limits.threads > 1 else None,
        options=[f"increment {ABSOLUTE_GAP}", *(["maxSolutions 1"] if limits.first else [])],
    )
    solver.tmpDir = folder
    return solver
