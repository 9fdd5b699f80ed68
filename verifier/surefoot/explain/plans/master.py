"""The complete search on a MILP solver (after Maragno et al., 2024).

The master problem asks for the cheapest move whose margins are at least 0 in each scenario met so far. Every robust
plan is feasible in it, so its bound is a lower bound, and if it is infeasible no plan exists. Its solution is then
attacked and proved, which gives a plan or the next scenario. The incumbent's cost cuts it off, and shrinks its big-M values.
"""

import math
from collections.abc import Iterator

import numpy as np

from surefoot.engine.circuit import Circuit
from surefoot.engine.milp.encoder import WIDEST_INTEGER, encode
from surefoot.engine.milp.program import Program, Solution, Variables
from surefoot.engine.milp.solvers import solve_program
from surefoot.engine.settings import TIMED_OUT, TOO_THIN, Settings
from surefoot.explain.plans.incumbent import TIE, Incumbent
from surefoot.explain.plans.kernels.bounds import neuron_bounds
from surefoot.explain.plans.kernels.nodes import affordable
from surefoot.explain.plans.kernels.stops import COST, HIGH, LOW, RULES, Pieces, Stops
from surefoot.explain.plans.moves import allowed_moves
from surefoot.explain.plans.problem import Problem, with_moves
from surefoot.network.layers import Floats

SOLVER_GAP = 1e-4
MOST_DEMANDS = 6


class Master:
    """`closed` says that further steps are of no use, and `reason` why, if the question is still open.

    A solution may be neither provable nor cut off by any scenario. Where moves are whole steps, it joins `excluded`.
    Otherwise later problems `demand` more margin: they can still give plans, but are no relaxations and give no bound.
    """

    def __init__(self, incumbent: Incumbent, gap: float) -> None:
        self.incumbent, self.gap, self.problem = incumbent, gap, incumbent.problem
        self.scenarios: list[Floats] = []
        self.excluded: list[Floats] = []
        self.lower_bound, self.floor = 0.0, math.inf
        self.demand, self.demands = 0.0, 0
        self.closed = False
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
            problem = with_moves(problem, allowed_moves(self.incumbent.task, problem.moves.reach, self.excluded))
        stops = affordable(problem.outer, problem.moves.box, cutoff)
        program = Program()
        weights = _add_moves(program, problem.outer, stops)
        for scenario in self.scenarios:
            _add_scenario(program, problem, stops, weights, scenario, (cutoff, self.demand))
        solution = solve_program(program, settings, cutoff=cutoff, gap=SOLVER_GAP, first=self.incumbent.plan is None)
        if solution.values is None:
            return solution, None
        return solution, self.problem.moves.snapped(
            _positions(stops, solution.values[weights])[: len(self.incumbent.home)]
        )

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
        elif stuck and incumbent.plan is before:
            self.demand, self.demands = (
                max(8 * self.demand, 2 * incumbent.clearance, incumbent.least_aim),
                self.demands + 1,
            )
            self.closed, self.reason = self.demands > MOST_DEMANDS, incumbent.reason or TOO_THIN

    def _cut_off(self, positions: Floats) -> bool:
        """Add the solution's worst known scenario, if that rules it out where the others did not."""
        margin, scenario = self.problem.attack(positions, self.incumbent.pool)
        known = min(self.demand, *(self.problem.margin(positions, old) for old in self.scenarios))
        if margin >= known - max(TIE, 1e-6 * self.incumbent.scale):
            return False
        self.scenarios.append(scenario)
        return True


def _add_moves(program: Program, pieces: Pieces, stops: Stops) -> Variables:
    """Add a weight for each stop, the rules and the cost. A variable's weights sum to 1 within one of its runs."""
    weights = program.add_variables(np.zeros(len(stops.at)), 1.0)
    for variable, whole in enumerate(pieces.whole):
        own = np.arange(stops.first[variable], stops.first[variable + 1])
        program.add_row(weights[own], 1.0, 1.0, 1.0)
        runs = list(_runs(stops, own, whole))
        for run in runs[1:]:
            program.add_row([*weights[run], program.add_binary()], [1.0] * len(run) + [-1.0], 0.0, 0.0)
        steps = np.round(stops.at[own]) - np.round(stops.at[own[0]])
        if whole and len(runs) < len(own) and steps[-1] <= WIDEST_INTEGER:
            program.add_row([*weights[own], program.add_variable(0, steps[-1], integer=True)], [*steps, -1.0], 0.0, 0.0)
    for terms in stops.table[RULES:]:
        program.add_row(weights, terms, lower=0.0)
    program.minimise(weights, stops.table[COST])
    return weights


def _runs(stops: Stops, own: np.ndarray, whole: bool) -> Iterator[list[int]]:
    """Part a variable's stops into runs along which all but the cost, which is convex, is linear, with nothing missing."""
    run: list[int] = []
    for piece in np.unique(stops.piece[own]):
        more = own[stops.piece[own] == piece].tolist()
        if run and not _continues(stops, run, more, whole):
            yield run
            run = []
        run = run + more
    yield run


def _continues(stops: Stops, run: list[int], more: list[int], whole: bool) -> bool:
    end, start = stops.at[run[-1]], stops.at[more[0]]
    touches = (start == end + 1 and start % 1 == 0) if whole else start <= np.nextafter(end, np.inf)
    if not touches or stops.feeds[run[-1]] != stops.feeds[more[0]]:
        return False
    at, table = stops.at[run + more], stops.table[LOW:, run + more]
    line = table[:, :1] + (table[:, -1:] - table[:, :1]) * ((at - at[0]) / (at[-1] - at[0]))
    return bool(np.all(np.abs(line - table) <= 1e-12 * np.abs(table).max(axis=1, keepdims=True)))


def _add_scenario(
    program: Program, problem: Problem, stops: Stops, weights: Variables, scenario: Floats, limits: tuple[float, float]
) -> None:
    """Add a copy of the network whose margins must reach the demand. `limits` are the cut-off and that demand."""
    margins, (cutoff, demand) = problem.margins, limits
    feeds, inputs, ends = stops.feeds, [], np.zeros((2, margins.inputs))
    owner = np.repeat(np.arange(len(stops.first) - 1), np.diff(stops.first))
    for place, share in enumerate(scenario):
        own = np.flatnonzero(feeds == place)
        values = (1 - share) * stops.table[LOW, own] + share * stops.table[HIGH, own]
        always_fed = len(own) and len(own) == np.count_nonzero(owner == owner[own[0]])
        possible = values if always_fed else np.append(values, 0.0)
        ends[:, place] = possible.min(), possible.max()
        inputs.append(program.add_variable(*ends[:, place]))
        offset = ends[0, place] if always_fed else 0.0
        program.add_row([*weights[own], inputs[-1]], [*(offset - values), 1.0], offset, offset)
    matrix = margins.weights[:, : margins.inputs + margins.relus]
    neurons, rows = neuron_bounds(margins, stops, scenario, cutoff), matrix[margins.relus :]
    least, most = np.hstack([ends, np.maximum([neurons.low, neurons.high], 0.0)])
    highest = np.maximum(rows * least, rows * most).sum(axis=1) + (margins.bias + margins.noise)[margins.relus :]
    low = np.concatenate([neurons.low, np.full(len(rows), demand)])
    high = np.concatenate([neurons.high, np.maximum(highest, demand) * (1 + 1e-9) + 1e-9])
    circuit = Circuit(problem.free, *ends, np.arange(margins.relus), matrix, margins.bias, margins.noise, low, high)
    encode(program, circuit, np.array(inputs, dtype=np.int64))


def _positions(stops: Stops, weights: Floats) -> Floats:
    """Each variable's mean position, after the weights that are only the solver's tolerance have been dropped."""
    kept = np.where(weights > 1e-9, weights, 0.0)
    starts = stops.first[:-1]
    heaviest = np.array([stops.at[a + kept[a:b].argmax()] for a, b in zip(starts, stops.first[1:], strict=True)])
    offsets = stops.at - np.repeat(heaviest, np.diff(stops.first))
    return heaviest + np.add.reduceat(kept * offsets, starts) / np.add.reduceat(kept, starts)
