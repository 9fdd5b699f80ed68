"""The complete search on a MILP solver (after Maragno et al., 2024).

The master problem asks for the cheapest move whose margins are at least 0 in each scenario met so far. Every robust
plan is feasible in it, so its bound is a lower bound, and if it is infeasible no plan exists. Its solution is then
attacked and proved, which gives a plan or the next scenario. The incumbent's cost cuts it off, and shrinks its big-M
values.
"""

import math

import numpy as np

from surefoot.engine.milp.encoder import encode
from surefoot.engine.milp.program import Program, Solution, Variables
from surefoot.engine.milp.solvers import solve_program
from surefoot.engine.networks.circuit import Circuit
from surefoot.engine.settings import TIMED_OUT, TOO_THIN, Settings
from surefoot.graph.layers import Floats
from surefoot.plans.milp_moves import add_inputs, add_moves, positions_of
from surefoot.plans.moves import allowed_moves
from surefoot.plans.networks.incumbent import TIE, Incumbent
from surefoot.plans.networks.kernels.bounds import Neurons, neuron_bounds
from surefoot.plans.networks.problem import Problem, wired
from surefoot.plans.task import SOLVER_GAP

MOST_DEMANDS = 6


class Master:
    """`closed` says that further steps are of no use, and `reason` why, if the question is still open.

    A solution may be neither provable nor cut off by any scenario. Where moves are whole steps, it joins `excluded`.
    Otherwise later problems `demand` more margin: they can still give plans, but are no relaxations and give no bound.
    """

    def __init__(self, incumbent: Incumbent[Problem], gap: float) -> None:
        self.incumbent, self.gap, self.problem = incumbent, gap, incumbent.problem
        self.scenarios: list[Floats] = []
        self.excluded: list[Floats] = []
        self.lower_bound, self.floor = 0.0, math.inf
        self.demand, self.demands, self.closed = 0.0, 0, False
        self.reason: str | None = None

    def step(self, settings: Settings) -> None:
        """Solve the master problem once, and learn from its solution."""
        incumbent, cutoff = self.incumbent, self.incumbent.cutoff(self.gap)
        if not self.scenarios:
            start = self.problem.moves.positions(incumbent.plan.point) if incumbent.plan else incumbent.home
            self.scenarios.append(self.problem.attack(start, incumbent.pool)[1])
        solution, positions = self._solve(settings, cutoff)
        if not self.demand:
            bound = math.inf if solution.status == "infeasible" and incumbent.plan is None else solution.bound
            self.lower_bound = max(self.lower_bound, min(bound, self.floor))
        if positions is not None:
            self._learn(positions)
        elif solution.status == "infeasible":
            self.closed = True
        elif solution.reason != TIMED_OUT and settings.remaining > 0:
            self.closed, self.reason = True, solution.reason

    def _solve(self, settings: Settings, cutoff: float) -> tuple[Solution, Floats | None]:
        problem = self.problem
        if self.excluded:
            moves = allowed_moves(self.incumbent.task, problem.moves.reach, self.excluded)
            problem = wired(moves, problem.margins, problem.free)
        stops, prices = problem.affordable(cutoff)
        program = Program()
        weights = add_moves(program, problem.outer, stops)
        for scenario in self.scenarios:
            neurons = neuron_bounds(problem.margins, stops, prices, scenario)
            _add_margins(program, problem, add_inputs(program, stops, weights, scenario), neurons, self.demand)
        solution = solve_program(program, settings, cutoff=cutoff, gap=SOLVER_GAP, first=self.incumbent.plan is None)
        if solution.values is None:
            return solution, None
        positions = positions_of(stops, solution.values[weights])
        return solution, self.problem.moves.snapped(positions[: len(self.incumbent.home)])

    def _learn(self, positions: Floats) -> None:
        incumbent, before = self.incumbent, self.incumbent.plan
        verdict = None
        if not self._cut_off(positions):
            rounded = positions if self.problem.moves.discrete else incumbent.rounded(positions)
            verdict = "undecided" if rounded is None else incumbent.offer(rounded)
        stuck = verdict not in (None, "proved") and not self._cut_off(positions)
        incumbent.search_from([positions])
        if stuck and self.problem.moves.discrete:
            self.excluded.append(positions)
            if verdict == "undecided":
                self.floor = min(self.floor, incumbent.task.cost(self.problem.moves.point(positions)))
        elif incumbent.plan is not before:
            self.demand = 0.0
        elif stuck:
            self.demand = max(8 * self.demand, 2 * incumbent.clearance, incumbent.least_aim)
            self.demands += 1
            self.closed, self.reason = self.demands > MOST_DEMANDS, incumbent.reason or TOO_THIN

    def _cut_off(self, positions: Floats) -> bool:
        """Add the solution's worst known scenario, if that rules it out where the others did not."""
        margin, scenario = self.problem.attack(positions, self.incumbent.pool)
        known = min(self.demand, *(self.problem.margin(positions, old) for old in self.scenarios))
        if margin >= known - max(TIE, 1e-6 * self.incumbent.scale):
            return False
        self.scenarios.append(scenario)
        return True


def _add_margins(program: Program, problem: Problem, inputs: Variables, neurons: Neurons, demand: float) -> None:
    """Add a copy of the circuit, under these bounds on its neurons, whose margins must all reach `demand`."""
    margins, relus = problem.margins, problem.margins.relus
    matrix = margins.weights[:, : margins.inputs + relus]
    lower, upper = np.array(program.lower)[inputs], np.array(program.upper)[inputs]
    least, most = np.hstack([[lower, upper], np.maximum([neurons.low, neurons.high], 0.0)])
    highest = np.maximum(matrix * least, matrix * most).sum(axis=1) + margins.bias + margins.noise
    low = np.concatenate([neurons.low, np.full(len(matrix) - relus, demand)])
    high = np.concatenate([neurons.high, np.maximum(highest[relus:], demand) * (1 + 1e-9) + 1e-9])
    circuit = Circuit(problem.free, lower, upper, np.arange(relus), matrix, margins.bias, margins.noise, low, high)
    encode(program, circuit, inputs)
