"""The exact linear programme for a node in which every ReLU is decided, where dual ascent may stall."""

import numpy as np

from surefoot.engine.problem import HIGH, LOW, MULTIPLIER, Problem
from surefoot.network.layers import Floats


def solve_leaf(problem: Problem, node: Floats) -> Floats | None:
    """Write the best multipliers into the node, and return its least safe point. None if the solver fails.

    Every column is now an affine function of the input. The programme minimises t such that no sign condition and no
    row of the polyhedron is violated by more than t, in units of its range, beyond what rounding errors could explain.
    So it is always feasible, and its duals give a cut above 0 when t is. Nothing rests on the solver: the cut is
    computed afresh from them.
    """
    import highspy

    n, m, r = problem.n, problem.m, problem.r
    lower, width = node[LOW, :n], node[HIGH, :n] - node[LOW, :n]
    weights = problem.weights.reshape(-1, problem.width)[problem.offset[n : n + m + r] // problem.width]
    on = node[HIGH, n : n + m] > 0
    through = np.eye(m + r)
    through[:, :m] -= weights[:, n : n + m] * on
    spread = np.linalg.inv(through)
    signs = np.concatenate([np.where(on, -1.0, 1.0), np.ones(r)])
    slopes = signs[:, None] * (spread @ weights[:, :n])
    offsets = signs * (spread @ problem.bias[n : n + m + r]) + slopes @ lower
    offsets -= np.abs(spread) @ problem.noise[n : n + m + r]
    slopes *= width
    units = np.abs(slopes).sum(axis=1) + np.abs(offsets) + 1e-300

    solver = highspy.Highs()
    solver.silent()
    for option in ("primal_feasibility_tolerance", "dual_feasibility_tolerance"):
        solver.setOptionValue(option, 1e-10)
    solver.addVars(n + 1, np.append(np.zeros(n), -np.inf), np.append(width > 0, np.inf))
    solver.changeColCost(n, 1.0)
    rows = np.column_stack([slopes / units[:, None], -np.ones(m + r)])
    starts, columns = np.arange(m + r) * (n + 1), np.tile(np.arange(n + 1), m + r)
    solver.addRows(m + r, np.full(m + r, -np.inf), -offsets / units, rows.size, starts, columns, rows.ravel())
    for members in np.split(problem.domain.members, problem.domain.first_member[1:])[:-1]:
        left = 1 - lower[members].sum()
        solver.addRow(left, left, len(members), members, np.ones(len(members)))
    solver.run()
    if solver.getModelStatus() != highspy.HighsModelStatus.kOptimal:
        return None
    solution = solver.getSolution()
    duals = np.maximum(-np.array(solution.row_dual[: m + r]), 0.0) / units
    node[MULTIPLIER, n : n + m + r] = signs * duals / max(duals.max(), 1e-300)
    return np.clip(lower + width * np.array(solution.col_value[:n]), lower, node[HIGH, :n])
