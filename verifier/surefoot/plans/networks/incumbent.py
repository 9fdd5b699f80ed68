"""The best proved plan so far, and what the attempts to beat it have taught."""

import time
from typing import Generic, Literal, Protocol, TypeAlias, TypeVar

import numpy as np

from surefoot.engine.settings import TIMED_OUT, TOO_THIN, Settings
from surefoot.graph.layers import Floats
from surefoot.graph.query import Refuted, Unknown
from surefoot.plans.moves import Moves
from surefoot.plans.task import Plan, Task, prove

Verdict: TypeAlias = Literal["proved", "ruled out", "undecided"]

TIE = 1e-9
"""Margins this close to 0 may be ties."""

THINNEST = 1e-7
"""The least clearance that is asked for once a proof has failed."""

UNPRINTABLE = "no decimals were found that obey the rules exactly"

POOL = 10
RETRIES = 12
FIRST_PATIENCE = 4.0
LEAST_PATIENCE = 0.2
"""Seconds that a quick search waits for its first proof, and at least for one that would only improve on it."""
QUICK_SHARE, CHECKED_SHARE = 1 / 4, 1 / 6
"""The most of the time left that it waits. A long proof takes about five times as long to check as to find, and a
dearer plan is better than one whose certificate comes too late."""


class Searchable(Protocol):
    """A task's margins as a function of the positions. A scenario has a share of the noise for each of the `inputs`."""

    @property
    def moves(self) -> Moves: ...
    @property
    def inputs(self) -> int: ...
    def attack(self, positions: Floats, pool: Floats) -> tuple[float, Floats]: ...
    def scenario_of(self, positions: Floats, vector: Floats) -> Floats: ...
    def descend(self, start: Floats, pool: Floats, aim: float, cutoff: float) -> tuple[float, Floats]: ...


Problem = TypeVar("Problem", bound=Searchable)


class Incumbent(Generic[Problem]):
    """Takes candidates from the searches, and keeps the cheapest that can be proved.

    Proofs get harder as the margin shrinks, and impossible within the float cover. So a candidate should have a margin
    of `clearance`, which rises after each proof that fails for either reason. `pool` holds the scenarios that attacks
    start from, the prover's counterexamples among them. `reason` is the last cause of an undecided proof.
    The local search aims at a margin of `least_aim` or more, which should cost less than the share `gap`.
    `unprintable` counts the candidates, since the last plan, near which no decimals obeyed the rules.
    """

    def __init__(self, task: Task, problem: Problem, settings: Settings, plan: Plan | None, gap: float) -> None:
        self.task, self.problem, self.settings, self.plan = task, problem, settings, plan
        self.random = np.random.default_rng(0)
        self.pool = np.vstack([np.full(problem.inputs, 0.5), self.random_corners(3)])
        self.home = problem.moves.positions(task.original)
        self.scale = max(abs(problem.attack(self.home, self.pool)[0]), THINNEST)
        self.least_aim = gap / 4 * self.scale
        self.thin = self.hard = -TIE
        self.patient = False
        self.slowest, self.unprintable = 0.0, 0
        self.reason: str | None = None

    @property
    def cost(self) -> float:
        """What a candidate may cost at most."""
        return min(self.task.most, self.problem.moves.dearest) if self.plan is None else self.plan.cost

    def cutoff(self, gap: float) -> float:
        """What a candidate may cost if it is to be cheaper by the share `gap`."""
        return self.cost * (1.0 if self.plan is None else 1 - gap)

    @property
    def clearance(self) -> float:
        return max(self.thin, self.hard)

    def be_patient(self) -> None:
        """From now on, give proofs as much of the time as they need, short of all of it."""
        self.patient, self.hard = True, -TIE

    def try_home(self) -> None:
        """Prove that the person need change nothing, if no attack says otherwise. That is worth a long wait."""
        if self.problem.attack(self.home, self.pool)[0] >= -TIE:
            self.patient = True
            self.offer(self.home)
            self.patient = False

    def search_from(self, starts: list[Floats]) -> None:
        """Run the local search from each start, and prove its cheapest find; again if that fails."""
        for _ in range(RETRIES):
            positions = self._cheapest_find(starts)
            rounded = None if positions is None else self.rounded(positions)
            if rounded is None or self.offer(rounded) == "proved":
                return

    def _cheapest_find(self, starts: list[Floats]) -> Floats | None:
        problem, aim = self.problem, max(self.least_aim, 2 * self.clearance, THINNEST)
        least, best, until = self.cost, None, time.monotonic() + self.settings.remaining / 3
        for start in starts:
            if self.settings.remaining <= 0 or (best is not None and time.monotonic() > until):
                break
            cost, positions = problem.descend(start, self.pool, aim, least)
            if cost < least or (cost == least and self.plan is None):
                least, best = cost, positions
        return best

    def rounded(self, positions: Floats) -> Floats | None:
        """The candidate with as few digits as keep its cost, its margin and the rules; None if it is no use.

        Where no decimal at that cost obeys the rules, the cheapest that does.
        """
        moves = self.problem.moves
        if moves.discrete:
            return positions if self._is_gain(positions, np.inf) else None
        margin = self.problem.attack(positions, self.pool)[0]
        dearest = self.task.cost(moves.point(positions)) * (1 + 1e-4)
        printable = self.task.allows(moves.point(positions))
        dearer, most = [], dearest if printable else np.inf
        for option in moves.roundings(positions):
            printable = printable or self.task.allows(moves.point(option))
            if self._is_gain(option, most) and self.problem.attack(option, self.pool)[0] >= margin - abs(margin) / 2:
                if (cost := self.task.cost(moves.point(option))) <= dearest:
                    return option
                dearer.append((cost, option))
        if not printable:
            self.unprintable, self.reason = self.unprintable + 1, UNPRINTABLE
        return min(dearer, key=lambda pair: pair[0])[1] if dearer else None

    def _is_gain(self, positions: Floats, dearest: float) -> bool:
        point = self.problem.moves.point(positions)
        cost = self.task.cost(point)
        return cost <= dearest and (self.plan is None or cost < self.plan.cost) and self.task.allows(point)

    def offer(self, positions: Floats) -> Verdict:
        """Try to prove these very positions. They are ruled out if they are no plan, or no cheaper than the best."""
        if not self._is_gain(positions, np.inf):
            return "ruled out"
        start = time.monotonic()
        settings = self.settings.at_most(self._patience())
        outcome = prove(self.task, self.problem.moves.point(positions), settings)
        if isinstance(outcome, Plan):
            self.plan, self.slowest = outcome, max(self.slowest, time.monotonic() - start)
            self.unprintable = 0
            return "proved"
        self._learn(positions, outcome)
        return "ruled out" if isinstance(outcome, Refuted) else "undecided"

    def _patience(self) -> float:
        remaining = self.settings.remaining
        if self.patient:
            return remaining / 2
        share = CHECKED_SHARE if self.settings.proof else QUICK_SHARE
        return min(remaining * share, FIRST_PATIENCE if self.plan is None else max(LEAST_PATIENCE, 4 * self.slowest))

    def _learn(self, positions: Floats, outcome: Refuted | Unknown) -> None:
        weak_spot = outcome.witness if isinstance(outcome, Refuted) else outcome.thin
        if weak_spot is not None:
            scenario = self.problem.scenario_of(positions, weak_spot)
            self.pool = np.vstack([self.pool[:1], self.pool[1:][-POOL:], scenario])
        margin = self.problem.attack(positions, self.pool)[0]
        if isinstance(outcome, Unknown) and outcome.reason == TIMED_OUT:
            self.hard, self.reason = max(3 * max(self.hard, margin), self.scale / 200), TIMED_OUT
        elif isinstance(outcome, Unknown) or margin >= -TIE:
            self.thin = max(2 * max(self.thin, margin), THINNEST)
            self.reason = outcome.reason if isinstance(outcome, Unknown) else TOO_THIN

    def random_corners(self, count: int) -> Floats:
        return self.random.random((count, self.problem.inputs)).round()

    def random_starts(self, count: int) -> list[Floats]:
        """Points at which some of the variables have gone to an end or to anywhere, and the rest are at home."""
        lower, upper = self.problem.moves.box
        shape = (count, len(lower))
        far = lower + (upper - lower) * np.clip(3 * self.random.random(shape) - 1, 0, 1)
        return list(np.where(self.random.random(shape) < np.linspace(0.3, 1, count)[:, None], far, self.home))
