"""Branch and bound over the cells of an ensemble, between descents that look for a counterexample."""

import base64
import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from typing import Any

import numpy as np

from surefoot.engine.settings import OVERFLOW, TIMED_OUT, TOO_THIN, Settings
from surefoot.engine.trees.ensemble import SLACK, Goal, Part, Posed, posed
from surefoot.engine.trees.kernels import Trees, prune
from surefoot.engine.trees.tolls import ascend
from surefoot.graph.forest import Forest
from surefoot.graph.layers import Floats, Network
from surefoot.graph.query import Outcome, Polyhedron, Proved, Query, Refuted, Region, Unknown
from surefoot.proof.linear import snap_box

PATIENCE, PATIENCE_FOR_A_PROOF = 8, 25
"""How slow an ascent may get before it gives way to a split. The checker takes long over each further part."""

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
    """Behind scaling, the cells know no categories or whole numbers. The general engine takes what that leaves open."""
    try:
        problem = posed(query)
        if settings.engine == "milp":
            from surefoot.engine.trees.milp import solve_milp

            outcome = solve_milp(query, problem, settings)
        else:
            outcome = _Search(query, problem, settings).run()
    except OverflowError:
        return Unknown(OVERFLOW)
    if isinstance(outcome, Unknown) and query.region.is_discrete and not problem.discrete and settings.remaining > 0:
        from surefoot.engine import mixed

        return mixed.decide(query, settings, point)
    return outcome


@cache
def warm_up() -> None:
    unit, children, leaves = np.array([0]), np.array([[1, 2]]), np.array([[1.0], [2.0]])
    network = Network(1, (Forest(0, unit, np.array([0.5]), children, unit, leaves, np.zeros(1)),))
    query = Query(
        network, Region(np.zeros(1), np.ones(1)), (Polyhedron(np.ones((1, 1)), np.zeros(1)),), lambda _: False
    )
    decide(query, Settings(), attack(query)[0])


@dataclass(eq=False)
class _Steps:
    """A part's own steps of the proof, which those of its `halves` follow."""

    own: list[Any] = field(default_factory=list)
    halves: list["_Steps"] = field(default_factory=list)

    def __iter__(self) -> Iterator[Any]:
        waiting = [self]
        while waiting:
            yield from (steps := waiting.pop()).own
            waiting += steps.halves[::-1]


@dataclass(eq=False)
class _Node:
    """A part still to be decided, and the `noise` that one of its margins must exceed."""

    part: Part
    noise: Floats
    steps: _Steps


class _Search:
    """Once a point is too `thin` to tell, nothing can be proved, and only margins below `floor` are looked for."""

    def __init__(self, query: Query, problem: Posed, settings: Settings) -> None:
        self.query, self.problem, self.settings = query, problem, settings
        self.thin: Floats | None = None
        self.floor, self.tolls = np.inf, 0

    def run(self) -> Outcome:
        """The polyhedra take turns, so that a hard one cannot hide a counterexample in the next."""
        pairs = zip(self.problem.parts, self.problem.goals, strict=True)
        stacks = [[_Node(part, goal.noise, _Steps())] for part, goal in pairs]
        proofs = [stack[0].steps for stack in stacks] if self.settings.proof else []
        while busy := [(index, stack) for index, stack in enumerate(stacks) if stack]:
            for index, stack in busy:
                if self.settings.remaining <= 0:
                    return Unknown(TIMED_OUT) if self.thin is None else Unknown(TOO_THIN, self.thin)
                if self.tolls > MAX_TOLLS:
                    return Unknown("a proof would be too large for a certificate")
                if isinstance(found := self._visit(index, stack.pop()), Refuted):
                    return found
                stack += found
        if self.thin is not None:
            return Unknown(TOO_THIN, self.thin)
        steps: list[Any] = [["backward"]]
        for index, proof in enumerate(proofs):
            steps += [["split_unsafe", index], *proof] if proof is not proofs[-1] else proof
        return Proved("proof", {"neurons": [], "steps": steps} if proofs else None)

    def _visit(self, index: int, node: _Node) -> Refuted | list[_Node]:
        """A counterexample in the node, or what is left of it, the most promising last."""
        if (cut := self._bound(index, node)) is None:
            return []
        part, problem = node.part, self.problem
        problem.improve(part)
        if part.margin <= min(node.noise.max(), self.floor):
            if (witness := confirm(self.query, point := problem.point(part))) is not None:
                return Refuted(witness)
            self._look_closer(problem.goals[index], node, point)
            if (cut := self._bound(index, node)) is None:
                return []
        if cut >= 0:
            return self._halves(node, cut)
        self.thin = problem.point(part) if self.thin is None else self.thin
        return []

    def _bound(self, index: int, node: _Node) -> int | None:
        """None if one row shows the node to be safe. Else the cut to branch on, which is −1 if there is none."""
        part, several, tried = node.part, len(node.noise) > 1, []
        patience = PATIENCE_FOR_A_PROOF if self.settings.proof else PATIENCE
        for row, noise in enumerate(node.noise.tolist()):
            trees = part.trees._replace(tolls=np.zeros_like(part.trees.tolls)) if several else part.trees
            need = noise if self.thin is None else self.floor
            bound, cut = ascend(trees, self.problem.domain, part.high, part.numbers, row, need, part.cells, patience)
            if bound > need:
                if self.settings.proof and self.thin is None:
                    weights = self.problem.goals[index].mixes[row].tolist()
                    node.steps.own += [["cut", index, weights, "", [], *self._hints(trees)], ["close"]]
                return None
            tried.append((bound - need, cut))
        return max(tried)[1]

    def _look_closer(self, goal: Goal, node: _Node, point: Floats) -> None:
        """Rounding might flip the part's point. Bound it for this part alone; or, if that cannot help, give up."""
        part, within, covered = node.part, self.problem.ensemble.noise_within, self.query.covered
        units = part.numbers[part.cells]
        if self.thin is None and np.any(
            prune(part.trees, units, units).constants > within(goal, units, units, covered)
        ):
            node.noise = np.minimum(node.noise, within(goal, part.low, part.high, covered))
            node.steps.own.append(["backward"])
        else:
            self.thin, self.floor = point, part.margin - SLACK * (1 + abs(part.margin))

    def _halves(self, node: _Node, cut: int) -> list[_Node]:
        problem, part, halves = self.problem, node.part, []
        unit, at = int(part.trees.axis[cut]), float(part.trees.edges[cut])
        at = math.ceil(at) - 0.5 if problem.domain.whole[unit] and abs(at) < 2**51 else at
        node.steps.own.append(["split_value", problem.shape.source, unit, at])
        for below in (True, False):
            low, high, steps = part.low.copy(), part.high.copy(), _Steps()
            (high if below else low)[unit] = math.nextafter(at, -math.inf) if below else at
            node.steps.halves.append(steps)
            if problem.discrete and not snap_box(low, high, problem.region):
                steps.own.append(["close"])
            else:
                halves.append(_Node(problem.part(part.trees, low, high, part.numbers[part.cells]), node.noise, steps))
        return halves[::-1] if part.cells[unit] < cut else halves

    def _hints(self, trees: Trees) -> Iterator[list[Any]]:
        paid = np.flatnonzero(trees.tolls)
        sides = 2 * trees.names[paid // 2].astype(np.int64) + paid % 2
        order, firsts = np.argsort(sides), 2 * self.problem.ensemble.firsts
        sides, amounts, self.tolls = sides[order], trees.tolls[paid[order]], self.tolls + len(paid)
        ends = np.searchsorted(sides, firsts)
        for value, first, start, end in zip(self.problem.shape.forests, firsts, ends, ends[1:], strict=False):
            if start < end:
                packed = (sides[start:end] - first).astype("<u4"), amounts[start:end].astype("<f4")
                yield [value, *(base64.b64encode(each.tobytes()).decode() for each in packed)]
