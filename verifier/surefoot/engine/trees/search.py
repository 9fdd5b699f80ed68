"""Branch and bound over the cells of an ensemble, between descents that look for a counterexample."""

import base64
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from surefoot.engine.settings import OVERFLOW, TIMED_OUT, TOO_THIN, Settings
from surefoot.engine.trees.ensemble import Goal, Part, Posed, posed
from surefoot.engine.trees.kernels import prune
from surefoot.engine.trees.tolls import ascend
from surefoot.graph.forest import Forest
from surefoot.graph.layers import Floats, Network
from surefoot.graph.query import Outcome, Polyhedron, Proved, Query, Refuted, Region, Unknown
from surefoot.proof.linear import snap_box

TUNING = np.array([100, 0.5, 20, 0.05])
STATS = [0, 0]

MAX_TOLLS = 8_000_000
"""Bounds the memory of a proof, and the size of its certificate."""


def attack(query: Query, starts: Floats | None = None, restarts: int = 4) -> tuple[Floats, float]:
    """The lowest point that descents reach from the middle of the region, from `starts` and from random points."""
    try:
        problem = posed(query)
    except OverflowError:
        return query.region.lower, np.inf
    region, rows = query.region, [] if starts is None else list(np.atleast_2d(starts))
    if restarts > 1:
        shares = np.random.default_rng(0).random((restarts - 1, len(region.lower)))
        rows += list(region.lower + shares * (region.upper - region.lower))
    for part in problem.parts:
        problem.improve(part)
        for row in rows:
            problem.improve(part, problem.units(row))
    best = min(problem.parts, key=lambda part: part.margin)
    return problem.point(best), best.margin


def confirm(query: Query, point: Floats) -> Floats | None:
    return point if query.region.contains(point) and query.replay(point) else None


def decide(query: Query, settings: Settings, point: Floats) -> Outcome:
    try:
        problem = posed(query)
        if settings.engine == "milp":
            from surefoot.engine.trees.milp import solve_milp

            return solve_milp(query, problem, settings)
        return _Search(query, problem, settings).run()
    except OverflowError:
        return Unknown(OVERFLOW)


@cache
def warm_up() -> None:
    unit, children, leaves = np.array([0]), np.array([[1, 2]]), np.array([[1.0], [2.0]])
    network = Network(1, (Forest(0, unit, np.array([0.5]), children, unit, leaves, np.zeros(1)),))
    query = Query(
        network, Region(np.zeros(1), np.ones(1)), (Polyhedron(np.ones((1, 1)), np.zeros(1)),), lambda _: False
    )
    decide(query, Settings(), attack(query)[0])


@dataclass(eq=False)
class _Node:
    """A part still to be decided, the `noise` that its margins must exceed, and its steps, with those of its halves."""

    part: Part
    noise: Floats
    steps: list[Any] = field(default_factory=list)
    halves: list["_Node"] = field(default_factory=list)

    def all_steps(self) -> Iterator[Any]:
        waiting = [self]
        while waiting:
            yield from (node := waiting.pop()).steps
            waiting += node.halves[::-1]


class _Search:
    def __init__(self, query: Query, problem: Posed, settings: Settings) -> None:
        self.query, self.problem, self.settings = query, problem, settings
        self.thin: Floats | None = None
        self.tolls = 0

    def run(self) -> Outcome:
        """The polyhedra take turns, so that a hard one cannot hide a counterexample in the next."""
        problem = self.problem
        roots = [_Node(part, goal.noise) for part, goal in zip(problem.parts, problem.goals, strict=True)]
        stacks = {index: [root] for index, root in enumerate(roots)}
        while stacks := {index: stack for index, stack in stacks.items() if stack}:
            for index, stack in stacks.items():
                if self.settings.remaining <= 0:
                    return Unknown(TIMED_OUT) if self.thin is None else Unknown(TOO_THIN, self.thin)
                if self.tolls > MAX_TOLLS and self.thin is None:
                    return Unknown("a proof would be too large for a certificate")
                if witness := self._visit(index, node := stack.pop()):
                    return witness
                stack += sorted((half for half in node.halves if half.part), key=lambda half: -half.part.margin)
                node.part = None  # type: ignore[assignment]
                if not self.settings.proof:
                    node.halves = []
        if self.thin is not None:
            return Unknown(TOO_THIN, self.thin)
        if not self.settings.proof:
            return Proved("proof")
        steps = [["backward"]]
        for index, root in enumerate(roots):
            steps += [["split_unsafe", index]] * (root is not roots[-1]) + list(root.all_steps())
        return Proved("proof", {"neurons": [], "steps": steps})

    def _visit(self, index: int, node: _Node) -> Refuted | None:
        """Close the node, or give it halves, or find a counterexample in it."""
        problem, part, goal = self.problem, node.part, self.problem.goals[index]
        hopeless = False
        for second_look in (False, True):
            best, cut = -np.inf, -1
            for row, noise in enumerate(node.noise.tolist()):
                need = noise if self.thin is None else min(noise, self.floor)
                trees = part.trees._replace(tolls=part.trees.tolls.copy()) if len(node.noise) > 1 else part.trees
                bound, torn, steps = ascend(
                    trees, problem.domain, part.high, part.numbers, row, need, part.cells, TUNING
                )
                STATS[0] += 1
                STATS[1] += steps
                if bound > need:
                    if self.settings.proof and self.thin is None:
                        weights = np.eye(len(node.noise), dtype=int)[row].tolist()
                        node.steps += [["cut", index, weights, "", [], *self._hints(trees)], ["close"]]
                    return None
                if bound >= best:
                    best, cut = bound, torn
            if second_look:
                break
            part.margin = np.inf
            problem.improve(part)
            if part.margin > (node.noise.max() if self.thin is None else self.floor):
                break
            point = problem.point(part)
            if (witness := confirm(self.query, point)) is not None:
                return Refuted(witness)
            self._look_closer(node, goal, point)
        if cut < 0 or hopeless:
            self.thin = problem.point(part) if self.thin is None else self.thin
        else:
            self._halve(node, cut)
        return None

    floor = np.inf

    def _look_closer(self, node: _Node, goal: Goal, point: Floats) -> None:
        """Rounding might flip the part's point. Bound it for this part alone; or, if that cannot help, give up proving.

        The search then goes on only for a margin that is lower still.
        """
        part, within, covered = node.part, self.problem.ensemble.noise_within, self.query.covered
        units = part.numbers[part.cells]
        margins = prune(part.trees, units, units).constants
        if self.thin is None and np.any(margins > within(goal, units, units, covered)):
            node.noise = np.minimum(node.noise, within(goal, part.low, part.high, covered))
            node.steps.append(["backward"])
        else:
            self.thin, self.floor = point, min(self.floor, part.margin - 1e-9 * abs(part.margin) - 1e-12)

    def _halve(self, node: _Node, cut: int) -> None:
        problem, part = self.problem, node.part
        unit, at = int(part.trees.axis[cut]), float(part.trees.edges[cut])
        at = np.ceil(at).item() - 0.5 if problem.domain.whole[unit] and abs(at) < 2**51 else at
        node.steps.append(["split_value", problem.shape.source, unit, at])
        for below in (True, False):
            low, high = part.low.copy(), part.high.copy()
            if below:
                high[unit] = np.nextafter(at, -np.inf)
            else:
                low[unit] = at
            if problem.discrete and not snap_box(low, high, problem.region):
                node.halves.append(_Node(None, node.noise, [["close"]]))
                continue
            half = problem.part(part.trees, low, high, part.numbers[part.cells])
            half.margin = part.margin + (below != (part.cells[unit] < cut))
            node.halves.append(_Node(half, node.noise))

    def _hints(self, trees: Any) -> list[list[Any]]:
        paid = np.flatnonzero(trees.tolls)
        sides = 2 * trees.names[paid // 2].astype(np.int64) + paid % 2
        order, firsts, hints = np.argsort(sides), 2 * self.problem.ensemble.firsts, []
        self.tolls += len(paid)
        for value, first, end in zip(self.problem.shape.forests, firsts, firsts[1:], strict=False):
            if len(own := order[(first <= sides[order]) & (sides[order] < end)]):
                packed = (sides[own] - first).astype("<u4"), trees.tolls[paid[own]].astype("<f4")
                hints.append([value, *(base64.b64encode(each.tobytes()).decode() for each in packed)])
        return hints
