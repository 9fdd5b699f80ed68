"""The complete search on a MILP solver.

The master problem asks for the cheapest options whose margins are at least 0 in each scenario met so far. It has a
binary for each option, and in each scenario a weight for each leaf, which needs an option that leads there. Every
robust plan is feasible in it. Its solution is attacked, which gives the next scenario, or else offered and excluded.
"""

import math
from itertools import pairwise

import numpy as np

from surefoot.engine.compiled import Ints
from surefoot.engine.milp.program import Program
from surefoot.engine.milp.solvers import solve_program
from surefoot.plans.task import SOLVER_GAP
from surefoot.plans.trees.incumbent import Incumbent
from surefoot.plans.trees.kernels.bounds import links_of, scenario_at, under


class Master:
    """It is `open` while a further step is of use. `floor` bounds the choices that were excluded undecided."""

    def __init__(self, incumbent: Incumbent) -> None:
        self.incumbent, self.options, self.program = incumbent, incumbent.problem.options, Program()
        self.open, self.bound, self.floor = True, 0.0, math.inf
        self.taken = self.program.add_variables(np.zeros(len(self.options.terms)), 1.0, True)
        for first, last in pairwise(self.options.first):
            self.program.add_row(self.taken[first:last], 1.0, 1.0, 1.0)
        for terms in self.options.terms.T[1:]:
            self.program.add_row(self.taken, terms, lower=0.0)
        self.program.minimise(self.taken, -self.options.terms[:, 0])
        self._add_scenario(incumbent.home, incumbent.cell)

    @property
    def lower_bound(self) -> float:
        """A solver's bound counts for nothing once a proved plan has undercut it."""
        plan, bound = self.incumbent.plan, min(self.bound, self.floor)
        return 0.0 if plan is not None and plan.cost < bound * (1 - SOLVER_GAP) else bound

    def grow(self) -> None:
        incumbent, first = self.incumbent, self.options.first
        cutoff, any_will_do = incumbent.cutoff, incumbent.plan is None
        solution = solve_program(self.program, incumbent.settings, cutoff=cutoff, gap=SOLVER_GAP, first=any_will_do)
        self.bound = max(self.bound, math.inf if solution.status == "infeasible" and any_will_do else solution.bound)
        if solution.values is None:
            self.open, incumbent.reason = False, solution.reason or incumbent.reason
            return
        choice = np.array([start + solution.values[start:end].argmax() for start, end in pairwise(first)])
        margin, cell = incumbent.worst(choice, incumbent.cell)
        if margin >= 0:
            self.floor = min(self.floor, incumbent.offer(choice, cell))
        self.program.add_row(self.taken[choice], 1.0, upper=len(choice) - 1)
        self._add_scenario(choice, incumbent.worst(choice, cell)[1])
        incumbent.search_from(choice, np.ones(len(self.taken), dtype=bool), 0)

    def _add_scenario(self, choice: Ints, cell: Ints) -> None:
        problem, program, alive = self.incumbent.problem, self.program, np.ones(len(self.taken), dtype=bool)
        picks, _ = scenario_at(problem, alive, choice.copy(), cell.copy())
        trees, turns = under(problem, alive, picks)
        links, weights = links_of(trees, turns), program.add_variables(np.zeros(len(trees.values)), 1.0)
        for first, last in pairwise(trees.first_leaf):
            program.add_row(weights[first:last], 1.0, 1.0, 1.0)
        adds_to = np.repeat(trees.adds_to, np.diff(trees.first_leaf))
        for margin, constant in enumerate(trees.constant):
            program.add_row(weights[adds_to == margin], trees.values[adds_to == margin], lower=-constant)
        for axis, owner in enumerate(self.incumbent.prepared.margins.owner):
            own = np.arange(self.options.first[owner], self.options.first[owner + 1])
            cells = picks[own, axis - self.options.axes[owner]]
            for first, last in pairwise(links.first_run[links.first[axis] : links.first[axis + 1] + 1]):
                for leaf, end, start, until in links.runs[first:last].tolist():
                    if len(leading := own[(start <= cells) & (cells < until)]) < len(own):
                        signs = [1.0] * (end - leaf) + [-1.0] * len(leading)
                        program.add_row([*weights[leaf:end], *self.taken[leading]], signs, upper=0.0)
