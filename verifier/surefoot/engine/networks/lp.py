"""The exact linear programme for a node in which every ReLU is decided, where dual ascent may stall."""

import numpy as np

from surefoot.engine.compiled import TINIEST
from surefoot.engine.networks.problem import HIGH, LOW, MULTIPLIER, Problem
from surefoot.graph.layers import Floats

TOLERANCE = 1e-10
"""The tightest that HiGHS takes. The margins that come here are thin."""


def solve_leaf(problem: Problem, node: Floats) -> Floats | None:
    """Write the best multipliers into the node, and return its least safe point. None if the solver fails.

    Every column is now an affine function of the input. The programme minimises t such that no sign condition and no
    row of the polyhedron is violated by more than t, in units of its range, beyond what rounding errors could explain.
    So it is always feasible, and its duals give a cut above 0 when t is. Nothing rests on the solver: the cut is
    computed afresh from them. Sign conditions that hold on the whole box are left out.
    """
    import highspy

    n, m, r = problem.n, problem.m, problem.r
    lower, width = node[LOW, :n], node[HIGH, :n] - node[LOW, :n]
    signs = np.concatenate([np.where(node[HIGH, n : n + m] > 0, -1.0, 1.0), np.ones(r)])
    slopes, offsets = _conditions(problem, signs)
    offsets, slopes = offsets + slopes @ lower, slopes * width
    kept = np.flatnonzero((offsets + np.maximum(slopes, 0.0).sum(axis=1) >= 0) | (np.arange(m + r) >= m))
    slopes, offsets, count = slopes[kept], offsets[kept], len(kept)
    units = np.abs(slopes).sum(axis=1) + np.abs(offsets) + TINIEST

    solver = highspy.Highs()
    solver.silent()
    for option in ("primal_feasibility_tolerance", "dual_feasibility_tolerance"):
        solver.setOptionValue(option, TOLERANCE)
    solver.addVars(n + 1, np.append(np.zeros(n), -np.inf), np.append(width > 0, np.inf))
    solver.changeColCost(n, 1.0)
    rows = np.column_stack([slopes / units[:, None], -np.ones(count)])
    starts, columns = np.arange(count) * (n + 1), np.tile(np.arange(n + 1), count)
    solver.addRows(count, np.full(count, -np.inf), -offsets / units, rows.size, starts, columns, rows.ravel())
    for members in np.split(problem.domain.members, problem.domain.first_member[1:])[:-1]:
        left = 1 - lower[members].sum()
        solver.addRow(left, left, len(members), members, np.ones(len(members)))
    solver.run()
    if solver.getModelStatus() != highspy.HighsModelStatus.kOptimal:
        return None
    solution = solver.getSolution()
    duals = np.zeros(m + r)
    duals[kept] = np.maximum(-np.array(solution.row_dual[:count]), 0.0) / units
    node[MULTIPLIER, n : n + m + r] = signs * duals / max(duals.max(), TINIEST)
    return np.clip(lower + width * np.array(solution.col_value[:n]), lower, node[HIGH, :n])


def _conditions(problem: Problem, signs: Floats) -> tuple[Floats, Floats]:
    """For each column z, the slopes and offset of a function of the input below sign · z. A sign of −1 means on."""
    n, columns = problem.n, slice(problem.n, problem.n + problem.m + problem.r)
    weights = problem.weights.reshape(-1, problem.width)[problem.offset[columns] // problem.width]
    on, noise = np.flatnonzero(signs < 0), problem.noise[columns]
    reads = weights[:, n + on]
    spread = reads @ np.linalg.inv(np.eye(len(on)) - reads[on])
    own = np.column_stack([weights[:, :n], problem.bias[columns]])
    affine = signs[:, None] * (own + spread @ own[on])
    return affine[:, :n], affine[:, n] - noise - np.abs(spread) @ noise[on]
