"""Branch and bound for a whole query: a contest for each polyhedron, on one thread or several, between attacks."""

import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np

from surefoot.engine.networks.circuit import Circuit
from surefoot.engine.networks.contest import MAX_STEPS, AnyWalker, Contest, Tree
from surefoot.engine.networks.domain import domain_of
from surefoot.engine.networks.gradient_attack import attack, confirm, goals_of
from surefoot.engine.networks.problem import pose
from surefoot.engine.settings import TIMED_OUT, TOO_THIN, Settings
from surefoot.graph.layers import Floats
from surefoot.graph.query import Outcome, Proof, Proved, Query, Refuted, Unknown

FIRST_TURN, LONGEST_TURN = 2e-4, 0.02
"""Seconds for which a walker runs before the next one, or the attack, has its turn."""
ATTACK_SHARE, RESTARTS = 0.1, 3
"""The share of time for attacks, which is lost where the claim holds; and the random starts of each."""
SAMPLES = 200
"""Random points of which an attack starts from the best. Where the margin is flat, gradients show no way."""


class Search:
    """`anchor` is any point of the region: it gives the inputs that the circuit has folded away."""

    def __init__(self, query: Query, circuit: Circuit, settings: Settings, anchor: Floats) -> None:
        self.query, self.circuit, self.settings, self.anchor = query, circuit, settings, anchor
        self.contests: list[Contest] = []
        self.thin: Floats | None = None
        self.started, self.attacking, self.attacks = time.monotonic(), 0.0, 0

    def run(self) -> Outcome:
        """Decide the query. Raises `Stuck` if branch and bound cannot go on."""
        goals, domain = goals_of(tuple(self.query.unsafe)), domain_of(self.query.region, self.circuit.free)
        for index, (problem, root) in enumerate(pose(self.circuit, goals, domain)):
            self.contests.append(Contest(self.query, self.circuit, index, problem, root, self.settings.proof))
            [walker] = self.contests[-1].linear.walkers
            if outcome := self._judge(walker, walker.run(time.monotonic() + FIRST_TURN)):
                return outcome
        if any(contest.open for contest in self.contests):
            with ThreadPoolExecutor(self.settings.threads) as pool:
                if outcome := self._take_turns(pool):
                    return outcome
        if self.thin is not None:
            return Unknown(TOO_THIN, self.thin)
        return Proved("proof", self._proof() if self.settings.proof else None)

    def _take_turns(self, pool: ThreadPoolExecutor) -> Outcome | None:
        turn = FIRST_TURN
        while trees := [contest.next_tree() for contest in self.contests if contest.open]:
            if witness := self._attack([walker for tree in trees for walker in tree.active]):
                return witness
            if self.settings.proof and sum(contest.logged for contest in self.contests) > MAX_STEPS:
                return Unknown("a proof would be too large for a certificate")
            turn = min(2 * turn, LONGEST_TURN)
            threads = self.settings.threads if turn == LONGEST_TURN else 1
            active = _shared(trees, threads)

            def work(walker: AnyWalker, turn: float = turn) -> tuple[Floats | None, float]:
                began = time.thread_time()
                return walker.run(min(time.monotonic() + turn, self.settings.deadline)), time.thread_time() - began

            results = list(pool.map(work, active)) if threads > 1 else map(work, active)
            for (walker, tree), (suspect, seconds) in zip(active.items(), results, strict=True):
                tree.spent += seconds
                if outcome := self._judge(walker, suspect):
                    return outcome
        return None

    def _judge(self, walker: AnyWalker, suspect: Floats | None) -> Outcome | None:
        if suspect is not None:
            point = self._lifted(suspect)
            if (witness := confirm(self.query, point)) is not None:
                return Refuted(witness)
            self.thin = point
            walker.ignore_rounding()
        more = walker.depth or len(self.contests) < len(self.query.unsafe)
        if more and self.settings.remaining <= 0:
            return Unknown(TIMED_OUT) if self.thin is None else Unknown(TOO_THIN, self.thin)
        return None

    def _attack(self, active: list[AnyWalker]) -> Refuted | None:
        """Attack from the best points that the walkers have seen and from new random ones, for a share of the time."""
        began = time.monotonic()
        if self.attacking > ATTACK_SHARE * (began - self.started):
            return None
        self.attacks += 1
        starts = [self._lifted(point) for walker in active if (point := walker.take_best()) is not None]
        starts.append(attack(self.query, restarts=SAMPLES, steps=0, seed=2**30 + self.attacks)[0])
        point, margin = attack(self.query, np.array(starts), restarts=RESTARTS, seed=self.attacks)
        witness = confirm(self.query, point) if margin <= 0 else None
        self.attacking += time.monotonic() - began
        return None if witness is None else Refuted(witness)

    def _lifted(self, free: Floats) -> Floats:
        point = self.anchor.copy()
        point[self.circuit.free] = free
        return np.clip(point, self.query.region.lower, self.query.region.upper)

    def _proof(self) -> Proof:
        steps = [step for contest in self.contests for step in contest.steps()]
        return {"neurons": self.circuit.neurons.tolist(), "steps": [["backward"], *steps, ["close"]]}


def _shared(trees: list[Tree[Any]], threads: int) -> dict[AnyWalker, Tree[Any]]:
    """The walkers at work, with their trees. Every thread gets one, as far as waiting nodes allow."""
    while True:
        active = {walker: tree for tree in trees for walker in tree.active}
        busiest = max(active, key=lambda walker: walker.depth)
        if len(active) >= threads or busiest.depth == 1:
            return active
        walkers = active[busiest].walkers
        walkers.insert(walkers.index(busiest) + 1, busiest.share())
