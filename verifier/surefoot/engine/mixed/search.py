"""Branch and bound on the checker's own stack of parts. Every step is checked as it is taken, so the log is a proof."""

from dataclasses import replace
from typing import Any

import numpy as np

from surefoot.engine.mixed.branching import split_step
from surefoot.engine.mixed.coordinate_attack import attack, confirm, margins_of, snapped
from surefoot.engine.mixed.multipliers import Dual, ascend
from surefoot.engine.settings import TIMED_OUT, TOO_THIN, Settings
from surefoot.graph.layers import Floats
from surefoot.graph.query import Outcome, Proved, Query, Refuted, Region, Unknown
from surefoot.proof.checker import Replay

ASCENT_STEPS = 5
ROUNDS, WORTHWHILE = 12, 0.75
"""A part is narrowed around its cut this often at most, while that brings the bound to this share of what it was."""
ATTACK_EVERY = 32
HUNT_NODES = 200
"""Once no proof can be had, only a counterexample can end the search, so it is cut off after this many more nodes."""
MAX_STEPS = 100_000
"""Bounds the memory of a proof, and the size of its certificate."""


class Search:
    """`thin` is a point of a part that was given up, after which nothing can be proved."""

    def __init__(self, query: Query, settings: Settings) -> None:
        self.query, self.settings = query, settings
        self.replay = Replay(query, [], settings.deadline)
        self.steps: list[list[Any]] = []
        self.thin: Floats | None = None
        self.weakest, self.lowest, self.tested = query.region.lower, np.inf, np.inf
        self.nodes, self.last_node = 0, np.inf

    def run(self) -> Outcome:
        stack, starts = self.replay.stack, list[Dual | None]([None])
        self._take("backward")
        self._take("sweep")
        while stack and self.nodes < self.last_node:
            part, depth = stack[-1], len(stack)
            if not part.open:
                self._take("close")
            elif len(part.open) > 1:
                self._take("split_unsafe", min(part.open))
            elif self.settings.remaining <= 0 or len(self.steps) > MAX_STEPS:
                return Unknown(TIMED_OUT) if self.thin is None else Unknown(TOO_THIN, self.thin)
            elif isinstance(found := self._visit(starts[depth - 1]), Refuted):
                return found
            else:
                starts[depth - 1] = found
            starts = [*starts, starts[-1]][: len(stack)]
        if self.thin is not None:
            return Unknown(TOO_THIN, self.thin)
        return Proved("proof", {"neurons": [], "steps": self.steps} if self.settings.proof else None)

    def _take(self, *step: Any) -> None:
        self.replay.take(list(step))
        if self.settings.proof:
            self.steps.append(list(step))

    def _visit(self, start: Dual | None) -> Refuted | Dual:
        """Close the top part, or split it. Its hints start from its parent's, and the result is its own."""
        part, before = self.replay.stack[-1], -np.inf
        [index], self.nodes = part.open, self.nodes + 1
        polyhedron = self.query.unsafe[index]
        dual = start or Dual(np.full(len(polyhedron.limits), 1 / max(len(polyhedron.limits), 1)), {})
        for done in range(ROUNDS):
            if done or start:
                self._take("backward")
            if not part.open:
                return dual
            dual, corners = ascend(part.bounds, polyhedron, dual, ASCENT_STEPS)
            self._take("cut", index, dual.weights.tolist(), "", self._listed(dual))
            if not part.open:
                return dual
            middle = (part.bounds.low[0] + part.bounds.high[0]) / 2
            if refuted := self._probe(np.array([*corners, np.mean(corners, axis=0), middle])):
                return refuted
            if not dual.bound > WORTHWHILE * before:
                break
            before = dual.bound
        step = split_step(part.bounds, dual.held)
        if step is None or len(self.replay.stack) + 1 >= self.replay.depth_limit or self._is_thin():
            self.thin, self.last_node = self.weakest, min(self.last_node, self.nodes + HUNT_NODES)
            part.open = frozenset()
        else:
            self._take(*step)
        return dual

    def _listed(self, dual: Dual) -> list[list[float]]:
        firsts = {value: first for (value, _), first in zip(self.replay.bent, self.replay.starts, strict=False)}
        by_layer = ((firsts[value], numbers.tolist()) for value, numbers in dual.multipliers.items())
        return [[neuron, number] for first, row in by_layer for neuron, number in enumerate(row, first) if number]

    def _probe(self, points: Floats) -> Refuted | None:
        """Try points of the top part; and now and then, attack from the weakest so far."""
        query, bounds = self.query, self.replay.stack[-1].bounds
        points = snapped(query.region, bounds.low[0], bounds.last(0), points)
        points = np.clip(points, query.region.lower, query.region.upper)
        margins = margins_of(query.unsafe, query.network(points))
        point, margin = points[margins.argmin()], float(margins.min())
        if margin > 0 and self.nodes % ATTACK_EVERY == 2:
            point, margin = attack(query, np.array([point, self.weakest]), restarts=2, seed=self.nodes)
        if margin >= self.lowest and (margin > 0 or self.thin is not None):
            return None
        self.weakest, self.lowest = point, margin
        witness = confirm(query, point) if margin <= 0 else None
        return None if witness is None else Refuted(witness)

    def _is_thin(self) -> bool:
        """Whether the weakest point is new, and cannot be proved even on its own, so that no splitting will help."""
        if not self.lowest < self.tested or self.nodes < 2:
            return False
        self.tested = self.lowest
        alone = Replay(replace(self.query, region=Region(self.weakest, self.weakest)), [], self.settings.deadline)
        alone.take(["backward"])
        alone.take(["sweep"])
        return bool(alone.stack[-1].open)
