"""Branch and bound for a whole query: a walk for each unsafe polyhedron, on one thread or several, between attacks."""

import time
from concurrent.futures import ThreadPoolExecutor
from itertools import groupby

import numpy as np

from surefoot.engine.networks.circuit import Circuit
from surefoot.engine.networks.depth_first import Walker
from surefoot.engine.networks.domain import domain_of
from surefoot.engine.networks.gradient_attack import attack, confirm, goals_of
from surefoot.engine.networks.problem import pose
from surefoot.engine.networks.proof_steps import written
from surefoot.engine.settings import TIMED_OUT, TOO_THIN, Settings
from surefoot.graph.layers import Floats
from surefoot.graph.query import Outcome, Proof, Proved, Query, Refuted, Unknown

FIRST_TURN, LONGEST_TURN = 2e-4, 0.02
"""Seconds for which a walker runs before the next one, or the attack, has its turn."""
ATTACK_SHARE, RESTARTS = 0.1, 3
"""The share of time for attacks, which is lost where the claim holds; and the random starts of each."""
SAMPLES = 200
"""Random points of which an attack starts from the best. Where the margin is flat, gradients show no way."""
MAX_STEPS = 400_000
"""Bounds the memory of a proof, and the size of its certificate."""


class Search:
    """`anchor` is any point of the region: it gives the inputs that the circuit has folded away."""

    def __init__(self, query: Query, circuit: Circuit, settings: Settings, anchor: Floats) -> None:
        self.query, self.circuit, self.settings, self.anchor = query, circuit, settings, anchor
        self.walkers: list[Walker] = []  # in the order of their steps in the proof
        self.thin: Floats | None = None
        self.started, self.attacking, self.attacks = time.monotonic(), 0.0, 0

    def run(self) -> Outcome:
        """Decide the query. Raises `Stuck` if branch and bound cannot go on."""
        goals, domain = goals_of(tuple(self.query.unsafe)), domain_of(self.query.region, self.circuit.free)
        for index, (problem, root) in enumerate(pose(self.circuit, goals, domain)):
            walker = Walker(self.circuit, index, problem, root, self.settings.proof)
            self.walkers.append(walker)
            if outcome := self._judge(walker, walker.run(time.monotonic() + FIRST_TURN)):
                return outcome
        if any(walker.depth for walker in self.walkers):
            with ThreadPoolExecutor(self.settings.threads) as pool:
                if outcome := self._take_turns(pool):
                    return outcome
        if self.thin is not None:
            return Unknown(TOO_THIN, self.thin)
        return Proved("proof", self._proof() if self.settings.proof else None)

    def _take_turns(self, pool: ThreadPoolExecutor) -> Outcome | None:
        turn = FIRST_TURN
        while active := [walker for walker in self.walkers if walker.depth]:
            if witness := self._attack(active):
                return witness
            if self.settings.proof and sum(walker.logged for walker in self.walkers) > MAX_STEPS:
                return Unknown("a proof would be too large for a certificate")
            turn = min(2 * turn, LONGEST_TURN)
            threads = self.settings.threads if turn == LONGEST_TURN else 1
            self._share(active, threads)

            def work(walker: Walker, turn: float = turn) -> Floats | None:
                return walker.run(min(time.monotonic() + turn, self.settings.deadline))

            suspects = list(pool.map(work, active)) if threads > 1 else map(work, active)
            for walker, suspect in zip(active, suspects, strict=True):
                if outcome := self._judge(walker, suspect):
                    return outcome
        return None

    def _share(self, active: list[Walker], threads: int) -> None:
        """Give every thread a walker, as far as waiting nodes allow."""
        while len(active) < threads and (busiest := max(active, key=lambda walker: walker.depth)).depth > 1:
            active.append(busiest.share())
            self.walkers.insert(self.walkers.index(busiest) + 1, active[-1])

    def _judge(self, walker: Walker, suspect: Floats | None) -> Outcome | None:
        if suspect is not None:
            point = self._lifted(suspect)
            if (witness := confirm(self.query, point)) is not None:
                return Refuted(witness)
            self.thin = point
            walker.ignore_rounding()
        more = walker.depth or len(self.walkers) < len(self.query.unsafe)
        if more and self.settings.remaining <= 0:
            return Unknown(TIMED_OUT) if self.thin is None else Unknown(TOO_THIN, self.thin)
        return None

    def _attack(self, active: list[Walker]) -> Refuted | None:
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
        steps = []
        for index, walkers in groupby(self.walkers, lambda walker: walker.polyhedron):
            pieces = [piece for walker in walkers for piece in walker.steps or ()]
            steps += written(pieces, self.circuit, self.query, index)
        return {"neurons": self.circuit.neurons.tolist(), "steps": [["backward"], *steps, ["close"]]}
