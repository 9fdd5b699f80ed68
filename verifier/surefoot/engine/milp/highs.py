"""The HiGHS back end."""

import math
import threading
from concurrent.futures import ThreadPoolExecutor

import highspy
import numpy as np

from surefoot.engine.milp.program import Solution
from surefoot.engine.milp.scaling import ABSOLUTE_GAP, Limits, Scaled

_Status = highspy.HighsModelStatus


def solve(problem: Scaled, limits: Limits) -> Solution:
    """Always on one core, whatever `limits.threads` allows."""
    highs = highspy.Highs()
    gaps = {"mip_rel_gap": float(limits.gap), "mip_abs_gap": ABSOLUTE_GAP}
    for option, value in {"output_flag": False, "threads": 1, "time_limit": float(limits.seconds), **gaps}.items():
        highs.setOptionValue(option, value)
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
    matrix, rows = model.a_matrix_, problem.matrix
    matrix.format_ = highspy.MatrixFormat.kRowwise
    matrix.start_, matrix.index_, matrix.value_ = rows.indptr, rows.indices, rows.data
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
    bound = info.mip_dual_bound if has_integers else -math.inf
    if status == _Status.kOptimal:
        return Solution("optimal", values, bound=bound if has_integers else info.objective_function_value)
    return Solution.stopped(values, bound, late=status == _Status.kTimeLimit)
