"""One depth-first walk of branch and bound, as Python drives it: its memory, its leaves, and its part of the proof."""

from __future__ import annotations

import time

import numpy as np

from surefoot.engine.compiled import TINY
from surefoot.engine.networks import branch
from surefoot.engine.networks.branch import DEPTH, LATEST, LOGGED, LOWEST, Walk
from surefoot.engine.networks.circuit import Circuit
from surefoot.engine.networks.dual_ascent import new_ascent
from surefoot.engine.networks.lp import solve_leaf
from surefoot.engine.networks.problem import CUT, LEVEL, Problem
from surefoot.engine.networks.proof_steps import Steps, steps_of
from surefoot.engine.networks.tighten import new_tightening
from surefoot.graph.layers import Floats

MAX_DEPTH = 2048
"""Bounds the stack's memory. A deeper tree is left to the MILP."""
CALL_SECONDS, MAX_NODES = 1e-3, 1024
"""The compiled loop cannot read the clock, so each call is given the nodes that take about this long."""
LEAST_GAIN = 2.0**-32
"""By this share of the margin's span a suspect must beat the last one, so that no point is offered twice."""
LOG_COLUMNS = 2**15
"""The log has room for this many columns in all, or for the entries of two nodes."""


class Stuck(Exception):
    """Branch and bound cannot go on: the tree is too deep, or the LP solver failed."""


class Walker:
    """Explores the subtree below `root`. `steps` gathers its proof, or is None when no proof is wanted."""

    def __init__(self, circuit: Circuit, polyhedron: int, problem: Problem, root: Floats, proof: bool) -> None:
        self.circuit, self.polyhedron, self.problem = circuit, polyhedron, problem
        self.steps: list[Steps] | None = [] if proof else None
        entries = max(LOG_COLUMNS // problem.width, 2 * branch.ENTRIES_PER_NODE)
        self.walk = Walk(
            np.repeat(root[None], 4, axis=0),
            np.zeros((entries if proof else 0, 4, problem.width)),
            np.array([1, 0]),
            np.array([np.inf, np.inf]),
            np.zeros(problem.width),
            np.zeros(problem.width),
            new_ascent(problem),
            new_tightening(problem),
        )
        self._batch, self.logged = 1, 0

    @property
    def depth(self) -> int:
        """How many nodes wait on the stack. 0 means that the subtree is finished."""
        return int(self.walk.counts[DEPTH])

    @property
    def waiting(self) -> float:
        """The share of the whole tree that waits below the top node, if each split made equal halves."""
        return float(np.exp2(-self.walk.stack[: max(self.depth - 1, 0), CUT, self.problem.n + LEVEL]).sum())

    def take_best(self) -> Floats | None:
        """The point with the lowest margin seen since the last call."""
        seen, self.walk.margins[LOWEST] = self.walk.margins[LOWEST] < np.inf, np.inf
        return self.walk.best_point[: self.problem.n].copy() if seen else None

    def run(self, until: float) -> Floats | None:
        """Work until the clock passes `until` or the subtree is finished; or return a point that cannot be proved safe.

        Such a point may have been dropped with its leaf, so from then on a finished subtree proves nothing.
        """
        while self.depth:
            self._make_room()
            started = time.monotonic()
            if self._advance() == branch.SUSPECT:
                return self.walk.point[: self.problem.n].copy()
            now = time.monotonic()
            if now > until:
                break
            self._batch = min(self._batch * 2, MAX_NODES) if now - started < CALL_SECONDS else max(self._batch // 2, 1)
        return None

    def share(self) -> Walker:
        """Hand the oldest waiting node to a new walker, whose steps follow this one's in the proof."""
        stack, depth = self.walk.stack, self.depth
        other = Walker(self.circuit, self.polyhedron, self.problem, stack[0], self.steps is not None)
        stack[: depth - 1] = stack[1:depth]
        self.walk.counts[DEPTH] -= 1
        return other

    def ignore_rounding(self) -> None:
        """No proof can be had: from now on, look only for points whose real margin is below 0 and the last one's."""
        problem, margin = self.problem, self.walk.margins[LATEST]
        goals = slice(problem.n + problem.m, problem.n + problem.m + problem.r)
        problem.noise[:] = 0.0
        problem.bias[goals] += 2 * max(-margin, 0.0) + LEAST_GAIN * problem.span + TINY

    def _make_room(self) -> None:
        if self.depth == len(self.walk.stack):
            if self.depth >= MAX_DEPTH:
                raise Stuck
            self.walk = self.walk._replace(stack=np.concatenate([self.walk.stack, self.walk.stack]))

    def _advance(self) -> int:
        status = branch.advance(self.problem, self.walk, self._batch, False)
        self._drain_log()
        if status == branch.STALLED:
            point = solve_leaf(self.problem, self.walk.stack[self.depth - 1])
            if point is None:
                raise Stuck
            self.walk.point[: self.problem.n] = point
            status = branch.advance(self.problem, self.walk, 0, True)
            self._drain_log()
        return status

    def _drain_log(self) -> None:
        if self.steps is not None:
            self.steps.append(steps_of(self.walk.log[: self.walk.counts[LOGGED]], self.problem))
            self.logged += int(self.walk.counts[LOGGED])
            self.walk.counts[LOGGED] = 0
