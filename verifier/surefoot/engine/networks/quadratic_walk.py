"""Branch and bound on the semidefinite relaxation, for circuits with so many undecided ReLUs that chords are too loose.

It splits only ReLUs. The checker's own `least` closes each leaf, and a linear walk takes what splitting does not help.
"""

from __future__ import annotations

import copy
import time
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from surefoot.engine.compiled import TINY
from surefoot.engine.networks import problem as linear
from surefoot.engine.networks.circuit import Circuit
from surefoot.engine.networks.depth_first import Walker
from surefoot.engine.networks.problem import Problem
from surefoot.engine.networks.proof_steps import text_of, written
from surefoot.engine.networks.semidefinite import (
    ABOVE,
    HIGH,
    LOW,
    POSITIVE,
    SQUARE,
    lift,
    settle,
    with_room,
    worst_neuron,
)
from surefoot.engine.networks.simd import WIDTH
from surefoot.graph.layers import Floats
from surefoot.graph.query import Query
from surefoot.proof.folded import Rows
from surefoot.proof.squares import least

PACES = (1.0, 0.5, 0.25)
"""Of the sweeps before each try at closing a node. A try fails where they have not settled, or swing."""
SPENT = 0.8
"""The share of a node's estimate that goes to raising the inputs' factors, which makes up for unfinished sweeps."""
SHAKE = 0.2
"""The length of the random vector added to each input at a node, since sweeps cannot revive a lane that has died."""
USELESS = 0.01
"""A node goes to a linear walk when its worst ReLU costs only this share of its estimate. Sooner is slower."""
DIGITS = 7
"""The binary digits that factors keep, and one more for each halving of the margin. The zeros after them compress."""
LEAF_STEPS = 16
"""A leaf takes as much room in a proof as about so many packed steps."""


class _Node(NamedTuple):
    vectors: Floats
    state: Floats
    level: int


class QuadraticWalker:
    """Like `Walker`, for a polyhedron of one row. `inner` has the top node, if that has gone to a linear walk."""

    def __init__(
        self, query: Query, circuit: Circuit, polyhedron: int, problem: Problem, root: Floats, proof: bool
    ) -> None:
        self.query, self.circuit, self.polyhedron, self.problem, self.root = query, circuit, polyhedron, problem, root
        self.steps: list[list[Any]] | None = [] if proof else None
        n, end = problem.n, problem.n + problem.m
        weights = np.zeros((end + 1, end + 1))
        weights[n:, :end] = problem.weights.reshape(-1, problem.width)[
            problem.offset[n : end + 1] // problem.width, :end
        ]
        *self.layers, (_, self.goal) = _layers(problem, weights)
        self.shift = weights[:, :n] @ ((circuit.lower + circuit.upper) / 2)
        weights[:, :n] *= (circuit.upper - circuit.lower) / 2
        self.lifted = lift(n, weights, self.shift + problem.bias[: end + 1])
        self.random = np.random.default_rng(0).normal(size=(end, WIDTH)) / np.sqrt(WIDTH)
        state = np.zeros((HIGH + 1, end))
        state[LOW], state[HIGH] = root[linear.LOW, :end], root[linear.HIGH, :end]
        self.stack = [_Node(self.random.copy(), state, 0)]
        self.inner: Walker | None = None
        self.logged = 0

    @property
    def depth(self) -> int:
        return len(self.stack)

    @property
    def waiting(self) -> float:
        return sum(2.0**-node.level for node in self.stack[:-1]) + (self.inner.waiting if self.inner else 0.0)

    def take_best(self) -> Floats | None:
        """The mean of the top node's runs, or the best point of its linear walk."""
        if self.inner:
            return self.inner.take_best()
        lower, upper = self.circuit.lower, self.circuit.upper
        return lower + (upper - lower) * (1 + self.stack[-1].vectors[: self.problem.n, 0]) / 2

    def run(self, until: float) -> Floats | None:
        while self.stack:
            if self.inner is None:
                self._work_on(self.stack[-1])
            elif not self.inner.depth:
                self._close_inner(self.inner)
            elif (suspect := self.inner.run(until)) is not None:
                return suspect
            if time.monotonic() > until:
                break
        return None

    def share(self) -> QuadraticWalker:
        other = copy.copy(self)
        other.stack, other.inner, other.logged = [self.stack.pop(0)], None, 0
        other.steps, other.lifted = None if self.steps is None else [], with_room(*self.lifted[:4])
        return other

    def ignore_rounding(self) -> None:
        assert self.inner is not None
        self.inner.ignore_rounding()
        self.lifted.bias[:] = self.shift + self.problem.bias[: len(self.shift)]

    @np.errstate(all="ignore")
    def _work_on(self, node: _Node) -> None:
        n, (vectors, state, _) = self.problem.n, node
        vectors[:n] += SHAKE * self.random[:n]
        for pace in PACES:
            if not (estimate := settle(self.lifted, vectors, state, pace)) > 0:
                break
            factors, own = state[: ABOVE + 1].copy(), state[SQUARE, :n]
            factors[SQUARE, :n] += SPENT * estimate * (own / (own.sum() + TINY) + 1 / n) / 2
            factors = _rounded(factors, min(DIGITS + np.log2(1 + own.sum() / estimate), 24) // 1)
            if least(self.layers, self.goal, state[LOW], state[HIGH], factors) > 0:
                return self._close(factors)
        column, cost = worst_neuron(self.lifted, state)
        if cost > USELESS * abs(estimate):
            return self._split(node, column)
        root, end = self.root.copy(), state.shape[1]
        root[linear.LOW, :end], root[linear.HIGH, :end] = state[LOW], state[HIGH]
        root[linear.CUT, n + linear.LEVEL] = node.level
        self.inner = Walker(self.circuit, self.polyhedron, self.problem, root, self.steps is not None)

    def _split(self, node: _Node, column: int) -> None:
        off, on = node.state.copy(), node.state
        off[[SQUARE, POSITIVE, HIGH], column] = on[[SQUARE, ABOVE, LOW], column] = 0.0
        self.stack[-1:] = _Node(node.vectors, on, node.level + 1), _Node(node.vectors.copy(), off, node.level + 1)
        if self.steps is not None:
            self.steps.append(["split_relu", int(self.circuit.neurons[column - self.problem.n])])

    def _close(self, factors: Floats) -> None:
        self.stack.pop()
        if self.steps is not None:
            inputs = np.zeros((len(factors), self.query.network.inputs))
            inputs[:, self.circuit.free] = factors[:, : self.problem.n]
            text = text_of(np.hstack([inputs, factors[:, self.problem.n :]]), "<f4")
            self.steps += [["squares", self.polyhedron, 0, text], ["close"]]
            self.logged += LEAF_STEPS

    def _close_inner(self, inner: Walker) -> None:
        self.stack.pop()
        self.inner, self.logged = None, self.logged + inner.logged
        if self.steps is not None:
            self.steps += [*written(inner.steps or (), self.circuit, self.query, self.polyhedron), ["close"]]


def _rounded(numbers: Floats, digits: float) -> Floats:
    fractions, powers = np.frexp(numbers)
    return np.ldexp(np.rint(fractions * 2**digits) / 2**digits, powers).astype(np.float32).astype(float)


def _layers(problem: Problem, weights: Floats) -> list[tuple[slice, Rows]]:
    """The ReLUs in layers that read only earlier ones, and then the goal. Bias and noise stay the problem's own."""
    n, end, edges = problem.n, problem.n + problem.m, [problem.n]
    for column in range(n, end):
        if problem.last[column] > edges[-1]:
            edges.append(column)
    return [
        (slice(a - n, b - n), Rows(weights[a:b, :a].copy(), problem.bias[a:b], problem.noise[a:b]))
        for a, b in pairwise([*edges, end, end + 1])
    ]
