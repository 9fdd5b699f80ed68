"""The Gurobi back end."""

import math

import gurobipy
import numpy as np
from gurobipy import GRB

from surefoot.engine.milp.program import Solution
from surefoot.engine.milp.scaling import ABSOLUTE_GAP, Limits, Scaled

TOLERANCES = {"FeasibilityTol": 1e-7, "OptimalityTol": 1e-7, "IntFeasTol": 1e-6}
TOO_LARGE = (
    "the program is too large for this Gurobi licence (the one that comes with gurobipy stops at 2,000 variables "
    "or constraints): use the solver highs, or install a full licence"
)


def solve(problem: Scaled, limits: Limits) -> Solution:
    options = {"OutputFlag": 0, "Threads": limits.threads, "TimeLimit": min(limits.seconds, GRB.INFINITY)}
    options |= {"MIPGap": limits.gap, "MIPGapAbs": ABSOLUTE_GAP, "SolutionLimit": 1 if limits.first else GRB.MAXINT}
    try:
        with gurobipy.Env(params=options | TOLERANCES) as env, gurobipy.Model(env=env) as model:
            kinds = np.where(problem.integer, GRB.INTEGER, GRB.CONTINUOUS)
            variables = model.addMVar(len(kinds), ub=problem.upper, obj=problem.costs, vtype=kinds)
            model.ObjCon = problem.constant
            for sense, side in ((GRB.GREATER_EQUAL, problem.row_lower), (GRB.LESS_EQUAL, problem.row_upper)):
                if (finite := np.isfinite(side)).any():
                    model.addMConstr(problem.matrix[finite], variables, sense, side[finite])
            model.optimize()
            return _solution(model, variables)
    except gurobipy.GurobiError as error:
        too_large = error.errno == GRB.Error.SIZE_LIMIT_EXCEEDED
        return Solution("unknown", reason=TOO_LARGE if too_large else f"Gurobi failed: {error}")


def _solution(model: gurobipy.Model, variables: gurobipy.MVar) -> Solution:
    if model.Status == GRB.INTERRUPTED:
        raise KeyboardInterrupt  # Gurobi catches Ctrl-C itself.
    if model.Status in (GRB.INFEASIBLE, GRB.INF_OR_UNBD):
        return Solution("infeasible")
    if model.Status not in (GRB.OPTIMAL, GRB.TIME_LIMIT, GRB.SOLUTION_LIMIT):
        return Solution("unknown", reason=f"Gurobi stopped with status {model.Status}")
    values = np.array(variables.X) if model.SolCount else None
    if model.Status == GRB.OPTIMAL:
        return Solution("optimal", values, bound=model.ObjBound if model.IsMIP else model.ObjVal)
    bound = getattr(model, "ObjBound", -math.inf) if model.IsMIP else -math.inf
    return Solution.stopped(values, bound, late=model.Status == GRB.TIME_LIMIT)
