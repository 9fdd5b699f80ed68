"""The HiGHS back end."""

import math
import threading
from concurrent.futures import ThreadPoolExecutor

import highspy
import numpy as np

from surefoot.engine.milp.backend import ABSOLUTE_GAP, Limits
from surefoot.engine.milp.program import Solution
from surefoot.engine.milp.scaling import Scaled
from surefoot.engine.settings import TIMED_OUT

_Status = highspy.HighsModelStatus


def solve(problem: Scaled, limits: Limits) -> Solution:
    """Always on one core, whatever `limits.threads` allows."""
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    highs.setOptionValue("threads", 1)
    highs.setOptionValue("time_limit", float(limits.seconds))
    highs.setOptionValue("mip_rel_gap", float(limits.gap))
    highs.setOptionValue("mip_abs_gap", ABSOLUTE_GAP)
    if limits.first:
        highs.setOptionValue("mip_max_improving_sols", 1)
    if highs.passModel(_model(problem)) == highspy.HighsStatus.kError:
        return Solution("unknown", reason="HiGHS refused the program")
    _run(highs)
    return _solution(highs, has_integers=bool(problem.integer.any()))


def _run(highs: highspy.Highs) -> None:
    """On a new thread, so that this one sees Ctrl-C, and so that HiGHS's thread pool is not shared with other code."""
    stop = threading.Event()
    highs.cbMipInterrupt.subscribe(lambda event: event.interrupt(stop.is_set()))
    with ThreadPoolExecutor(1) as thread:
        try:
            thread.submit(highs.run).result()
        finally:
            stop.set()


def _model(problem: Scaled) -> highspy.HighsLp:
    model = highspy.HighsLp()
    model.num_row_, model.num_col_ = problem.matrix.shape
    model.col_cost_, model.offset_ = problem.costs, problem.constant
    model.col_lower_, model.col_upper_ = np.zeros_like(problem.upper), problem.upper
    model.row_lower_, model.row_upper_ = problem.row_lower, problem.row_upper
    model.a_matrix_.format_ = highspy.MatrixFormat.kRowwise
    model.a_matrix_.start_ = problem.matrix.indptr
    model.a_matrix_.index_ = problem.matrix.indices
    model.a_matrix_.value_ = problem.matrix.data
    kinds = highspy.HighsVarType
    model.integrality_ = [kinds.kInteger if integer else kinds.kContinuous for integer in problem.integer]
    return model


def _solution(highs: highspy.Highs, has_integers: bool) -> Solution:
    status, info = highs.getModelStatus(), highs.getInfo()
    if status in (_Status.kInfeasible, _Status.kUnboundedOrInfeasible):
        return Solution("infeasible")
    if status not in (_Status.kOptimal, _Status.kTimeLimit, _Status.kSolutionLimit):
        return Solution("unknown", reason=f"HiGHS stopped with the status {highs.modelStatusToString(status)!r}")
    found = info.primal_solution_status == highspy.kSolutionStatusFeasible
    values = np.array(highs.getSolution().col_value) if found else None
    if status == _Status.kOptimal:
        return Solution("optimal", values, bound=info.mip_dual_bound if has_integers else info.objective_function_value)
    return Solution(
        "feasible" if found else "unknown",
        values,
        bound=info.mip_dual_bound if has_integers else -math.inf,
        reason=TIMED_OUT if status == _Status.kTimeLimit else None,
    )
