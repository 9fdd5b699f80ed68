"""The best proved plan so far, and what the attempts to beat it have taught."""

import math
import time

import numpy as np
from numpy.typing import NDArray

from surefoot.engine.compiled import Ints
from surefoot.engine.settings import TIMED_OUT, TOO_THIN, Settings
from surefoot.graph.query import Refuted
from surefoot.plans.task import Plan, Task, prove
from surefoot.plans.trees.kernels.attack import attack, spot_at
from surefoot.plans.trees.kernels.descent import PATIENCE, descend
from surefoot.plans.trees.points import cheapest_point
from surefoot.plans.trees.problem import Prepared

POOL = 4
RETRIES = 12
FIRST_PATIENCE = 4.0
LEAST_PATIENCE = 0.2
"""Seconds that a quick search waits for its first proof, and at least for one that would only improve on it."""


class Incumbent:
    """Takes choices of options from the searches, and keeps the cheapest plan that can be proved.

    A plan is worth looking for if it is cheaper by the share `gap`. The local search aims at a margin of `aim`, which
    rises after each proof that stays undecided, for the `reason` given. `pool` has the prover's last counterexamples.
    """

    def __init__(self, task: Task, prepared: Prepared, settings: Settings, plan: Plan | None, gap: float) -> None:
        self.task, self.prepared, self.settings, self.plan, self.gap = task, prepared, settings, plan, gap
        self.problem, self.random = prepared.problem, np.random.default_rng(0)
        options = self.problem.options
        self.dearest = float(np.maximum.reduceat(-options.terms[:, 0], options.first[:-1]).sum()) * (1 + 1e-9) + 1e-9
        self.home = prepared.choice_at(prepared.moves.positions(task.original))
        self.cell = prepared.windows(self.home)[:, 0].copy()
        self.pool = np.zeros((0, len(self.cell)), np.int64)
        self.aim, self.slowest, self.patient = 2 * prepared.margins.allowance, 0.0, False
        self.reason: str | None = None
        self._tried: dict[bytes, float] = {}

    @property
    def cutoff(self) -> float:
        """What a candidate may cost at most."""
        return min(self.task.most, self.dearest) if self.plan is None else self.plan.cost * (1 - self.gap)

    def worst(self, choice: Ints, cell: Ints) -> tuple[float, Ints]:
        """The lowest margin that attacks find in the options' noise, from `cell` and from the pool; and its cells."""
        spots = [attack(self.problem, choice, spot_at(self.problem, start), PATIENCE) for start in (cell, *self.pool)]
        return min(((float(spot.margins.min()), spot.cell) for spot in spots), key=lambda pair: pair[0])

    def search_from(self, start: Ints, alive: NDArray[np.bool_], kicks: int, vain: int = 0) -> None:
        """Run the local search, and prove its find; again from there if that fails."""
        for _ in range(RETRIES):
            if self.settings.remaining <= 0 or (self.plan is not None and self.plan.cost == 0):
                return
            shares, before = self.random.random((kicks, 3)), self.plan
            found, start, self.cell = descend(
                self.problem, alive, start, self.cell, self.pool, self.aim, self.cutoff, shares, vain
            )
            if not found or start.tobytes() in self._tried:
                return
            self.offer(start, self.cell)
            if self.plan is not before:
                return
            kicks //= 2

    def offer(self, choice: Ints, cell: Ints) -> float:
        """Try to prove a plan among these options. Returns a bound on their plans' cost: infinite if there is none."""
        if (key := choice.tobytes()) not in self._tried or (self.patient and self._tried[key] < self.cutoff):
            self._tried[key] = self._attempt(choice, cell)
        return self._tried[key]

    def _attempt(self, choice: Ints, cell: Ints) -> float:
        point, least = cheapest_point(self.task, self.prepared, choice, self.settings)
        if point is None or (self.plan is not None and self.task.cost(point) >= self.plan.cost):
            return least
        start = time.monotonic()
        outcome = prove(self.task, point, self.settings.at_most(self._patience()))
        if isinstance(outcome, Plan):
            self.plan, self.slowest = outcome, max(self.slowest, time.monotonic() - start)
            return least
        if isinstance(outcome, Refuted):
            # It refutes every point among the options only if the noise of each reaches the same cells.
            found, windows = self.prepared.cells_of(outcome.witness), self.prepared.windows(choice)
            if np.all((windows[:, 0] <= found) & (found < windows[:, 1])):
                self.cell, self.pool, least = found, np.vstack([self.pool[1 - POOL :], found]), math.inf
        if (margin := self.worst(choice, cell)[0]) >= 0:
            self.reason = TOO_THIN if isinstance(outcome, Refuted) else outcome.reason
            self.aim = max(self.aim, margin) * (3.0 if self.reason == TIMED_OUT else 1.5)
        return least

    def _patience(self) -> float:
        if self.patient:
            return self.settings.remaining / 2
        usual = FIRST_PATIENCE if self.plan is None else max(LEAST_PATIENCE, 4 * self.slowest)
        return min(self.settings.remaining / 4, usual)
