"""A query about an ensemble, answered by a MILP solver: a binary for each cut, and a flow through each tree."""

import numpy as np

from surefoot.engine.milp.program import Program, Variables
from surefoot.engine.milp.solvers import solve_program
from surefoot.engine.settings import TOO_THIN, Settings
from surefoot.engine.trees.ensemble import Part, Posed
from surefoot.engine.trees.kernels import ABOVE, BELOW, CUT, TEST, Domain
from surefoot.graph.layers import Floats
from surefoot.graph.query import Outcome, Proved, Query, Refuted, Unknown

MARGIN_ROOM = 1e-5
"""How far above its float cover a margin must be proved, as a share of its range: ten times the solvers' tolerance."""


def solve_milp(query: Query, problem: Posed, settings: Settings) -> Outcome:
    """One program for each unsafe polyhedron, the nearest first."""
    outcome: Outcome = Proved("solver")
    for part, goal in sorted(zip(problem.parts, problem.goals, strict=True), key=lambda pair: pair[0].margin):
        noise = problem.ensemble.noise_within(goal, part.low, part.high, query.covered)
        answer = _search(query, problem, part, noise, settings)
        if isinstance(answer, Refuted):
            return answer
        outcome = answer or outcome
    return outcome


def _search(query: Query, problem: Posed, part: Part, noise: Floats, settings: Settings) -> Refuted | Unknown | None:
    """Stop at the first point that is not clearly safe. Only if that one does not replay, look for the deepest."""
    program, trees = Program(), part.trees
    reached = _cells(program, part, problem.domain)
    flows, leaves = _flows(program, part, reached)
    span = np.abs(trees.values).sum(axis=1).max() + np.abs(trees.constants - noise).max()
    widest = np.abs(trees.values).max(initial=0) * len(trees.roots)
    margin = program.add_variable(-span, MARGIN_ROOM * min(span, widest))
    for values, constant in zip(trees.values, trees.constants - noise, strict=True):
        program.add_row(np.append(flows, margin), np.append(values[leaves], -1.0), upper=-constant)
    program.minimise(margin, 1.0)
    point = None
    for first in (True, False):
        solution = solve_program(program, settings, first=first)
        if solution.status == "infeasible" and first:
            return None
        if solution.values is not None:
            counts = np.bincount(trees.axis, solution.values[reached] > 0.5)
            part.cells = (trees.starts[:-1] + counts - 1).astype(np.uint32)
            if query.region.contains(point := problem.point(part)) and query.replay(point):
                return Refuted(point)
        if solution.reason is not None:
            return Unknown(solution.reason)
    return Unknown(TOO_THIN, point)


def _cells(program: Program, part: Part, domain: Domain) -> Variables:
    """For each cell, whether its axis lies in it or beyond. No axis stops in a cell that the region leaves empty."""
    first, last = part.trees.starts[:-1], part.trees.starts[1:] - 1
    cells, empty = np.arange(len(part.numbers)), np.isnan(part.numbers)
    reached = program.add_variables(np.isin(cells, first), ~(empty & np.isin(cells, last)), integer=True)
    for cell in np.setdiff1d(cells, last):
        program.add_row(reached[cell : cell + 2], [1.0, -1.0], 0.0, float(not empty[cell]))
    for category in range(domain.category.max() + 1):
        possible = (domain.category == category) & (part.high >= 1)
        if (told := possible & (first < last)).any():
            program.add_row(reached[last[told]], 1.0, float(np.array_equal(told, possible)), 1.0)
    return reached


def _flows(program: Program, part: Part, reached: Variables) -> tuple[Variables, Variables]:
    """One unit flows from each root, by the sides of tests that the cells allow. Gives the flows into leaves."""
    splits, leaves = part.trees.splits.astype(np.int64), part.trees.values.shape[1]
    flows, ends = program.add_variables(np.zeros(2 * len(splits)), 1.0), splits[:, [BELOW, ABOVE]].ravel()
    entering: list[list[int]] = [[] for _ in splits]
    for flow, end in zip(flows[ends >= leaves], ends[ends >= leaves] - leaves, strict=True):
        entering[end].append(flow)
    tests: dict[tuple[int, int], list[int]] = {}
    for split, inward in enumerate(entering):
        rest = float(not inward)
        program.add_row([*flows[2 * split : 2 * split + 2], *inward], [1, 1] + [-1] * len(inward), rest, rest)
        tests.setdefault((splits[split, TEST], splits[split, CUT]), []).append(2 * split)
    for (_, cut), below in tests.items():
        program.add_row([*flows[below], reached[cut]], 1.0, upper=1.0)
        program.add_row([*flows[np.add(below, 1)], reached[cut]], [1] * len(below) + [-1], upper=0.0)
    return flows[ends < leaves], ends[ends < leaves]
