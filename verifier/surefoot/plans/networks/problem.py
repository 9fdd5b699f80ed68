"""A task made ready for the kernels: its moves, and the network cut down to where those moves can lead."""

from dataclasses import dataclass
from functools import cached_property, lru_cache, reduce
from itertools import pairwise

import numpy as np
from scipy.linalg import block_diag

from surefoot.engine.compiled import Ints
from surefoot.engine.networks.reduce import reduce as reduce_network
from surefoot.engine.settings import Settings
from surefoot.graph.layers import Floats, Network
from surefoot.plans.moves import Moves
from surefoot.plans.networks.kernels.descent import descend
from surefoot.plans.networks.kernels.margins import Margins, evaluate, margins_of, noise_ends, worst_case
from surefoot.plans.networks.kernels.shrinking import prices_of, shrink
from surefoot.plans.piecewise_moves import RULES, Pieces, Stops, stops_of
from surefoot.plans.task import Task


@dataclass(frozen=True, eq=False)
class Problem:
    """`outer` and `inner` are the moves' pieces, feeding the circuit's inputs. `free` places those in the space."""

    moves: Moves
    margins: Margins
    free: Ints
    outer: Pieces
    inner: Pieces

    @property
    def inputs(self) -> int:
        return self.margins.inputs

    @cached_property
    def stages(self) -> list[slice]:
        """Runs of rows that do not read each other, in order. The last holds the margins."""
        margins, edges = self.margins, [0]
        for row, reads in enumerate(margins.reads[: margins.relus].tolist()):
            if reads > margins.inputs + edges[-1]:
                edges.append(row)
        return [slice(*ends) for ends in pairwise([*edges, margins.relus, len(margins.bias)])]

    @cached_property
    def blocks(self) -> list[tuple[slice, Floats]]:
        """For each stage of ReLUs, the columns that it reads and its weights there."""
        rows = [self.margins.weights[stage] for stage in self.stages[:-1]]
        used = (np.flatnonzero(own.any(axis=0)) for own in rows)
        spans = [slice(columns[0], columns[-1] + 1) if len(columns) else slice(0) for columns in used]
        return [(span, own[:, span]) for span, own in zip(spans, rows, strict=True)]

    @cached_property
    def influence(self) -> Floats:
        """How much each row weighs in the margins, if the ways there add up as independent terms do."""
        margins, relus = self.margins, self.margins.relus
        squares = 1.0 * (np.arange(len(margins.bias)) >= relus)
        for stage in reversed(self.stages):
            squares[:relus] += squares[stage] @ margins.weights[stage, margins.inputs : margins.inputs + relus] ** 2
        return np.sqrt(squares)

    def affordable(self, cutoff: float) -> tuple[Stops, Floats]:
        """The stops and prices of the moves, without the ends that a cost of `cutoff` puts out of reach."""
        lower, upper = self.moves.box.copy()
        no_cuts, no_multipliers = np.zeros((0, 1)), np.zeros(len(self.outer.table) - RULES)
        stops = stops_of(self.outer, lower, upper)
        shrink(stops, prices_of(stops, no_cuts, no_multipliers, cutoff), 1.0, lower, upper)
        stops = stops_of(self.outer, lower, upper)
        return stops, prices_of(stops, no_cuts, no_multipliers, cutoff)

    def descend(self, start: Floats, pool: Floats, aim: float, cutoff: float) -> tuple[float, Floats]:
        return descend(self.inner, self.margins, self.moves.box, start, pool, aim, cutoff)

    def noise_ends(self, positions: Floats) -> Floats:
        return noise_ends(stops_of(self.outer, positions, positions), self.margins.inputs)

    def margin(self, positions: Floats, scenario: Floats) -> float:
        values = evaluate(self.margins, self.noise_ends(positions), scenario)
        return float(values[self.margins.inputs :][self.margins.relus : len(self.margins.bias)].min())

    def attack(self, positions: Floats, pool: Floats) -> tuple[float, Floats]:
        """The lowest margin found in the noise box, from every start in `pool`, and its scenario."""
        scenario = pool[-1].copy()
        return worst_case(self.margins, self.noise_ends(positions), scenario, pool, -np.inf)[0], scenario

    def scenario_of(self, positions: Floats, vector: Floats) -> Floats:
        """The scenario that picks this vector of the space from the noise box."""
        low, width = self.noise_ends(positions)
        return np.clip(np.divide(vector[self.free] - low, width, out=np.full(len(low), 0.5), where=width > 0), 0, 1)


def joint_network(task: Task) -> Network:
    """One network with the outputs of all the task's models."""
    return _beside(tuple(model.space.network for model in task.models))


@lru_cache(maxsize=4)
def _beside(networks: tuple[Network, ...]) -> Network:
    return reduce(Network.beside, networks)


def margin_rows(task: Task) -> tuple[Floats, Floats]:
    """(rows, limits) with rows · outputs > limits wherever every target wins in real arithmetic.

    They leave out all allowances for rounding, so that no robust plan can fall outside them.
    """
    sides = [model.unsafe(target, exact=True) for model, target in zip(task.models, task.targets, strict=True)]
    rows = [np.vstack([side.rows for side in own]) for own in sides]
    return block_diag(*rows), np.hstack([side.limits for own in sides for side in own])


def prepare(task: Task, moves: Moves, settings: Settings | None = None) -> Problem | None:
    """None if the network's values may overflow. Raises `TimeoutError` past the deadline of `settings`."""
    hull = moves.hull(task.classifier.space.size)
    if (circuit := reduce_network(joint_network(task), hull, covered=False, settings=settings)) is None:
        return None
    return wired(moves, margins_of(circuit, *margin_rows(task)), circuit.free)


def wired(moves: Moves, margins: Margins, free: Ints) -> Problem:
    """The moves, feeding a circuit whose inputs are these `free` dimensions."""
    places = np.full(max(moves.outer.feeds.max(), free.max(initial=0)) + 2, -1)
    places[free] = np.arange(len(free))
    feeds = places[moves.outer.feeds]
    return Problem(moves, margins, free, moves.outer._replace(feeds=feeds), moves.inner._replace(feeds=feeds))
