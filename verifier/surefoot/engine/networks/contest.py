"""The trees that compete to close one polyhedron: one of linear bounds and, if that is slow, one of quadratic bounds.

Either can be a thousand times smaller than the other, and only growing them tells which.
"""

import math
from dataclasses import dataclass
from typing import Any, Generic, TypeAlias, TypeVar

from surefoot.engine.networks.branch import FEW_INPUTS
from surefoot.engine.networks.circuit import Circuit
from surefoot.engine.networks.depth_first import Walker
from surefoot.engine.networks.problem import Problem
from surefoot.engine.networks.proof_steps import written
from surefoot.engine.networks.quadratic_walk import QuadraticWalker
from surefoot.graph.layers import Floats
from surefoot.graph.query import Query

AnyWalker: TypeAlias = Walker | QuadraticWalker
Kind = TypeVar("Kind", Walker, QuadraticWalker)

MAX_STEPS = 400_000
"""Bounds the memory of a proof, and the size of its certificate."""
MOST_COLUMNS = 512
"""Of inputs and ReLUs, for a quadratic tree. A leaf costs the cube of their number."""
HEAD_START = 0.01
"""The linear tree's `turn` at which the quadratic one starts, so that easy queries never pay for it."""


@dataclass
class Tree(Generic[Kind]):
    """`walkers` are in the order of their steps in the proof. `spent` is their processor time."""

    walkers: list[Kind]
    spent: float = 0.0

    @property
    def active(self) -> list[Kind]:
        return [walker for walker in self.walkers if walker.depth]

    @property
    def logged(self) -> int:
        return sum(walker.logged for walker in self.walkers)

    @property
    def turn(self) -> float:
        """The tree with the lowest runs next. One that looks a hundred times larger so gets a tenth of the time."""
        return self.spent / max(1 - sum(walker.waiting for walker in self.active), 2.0**-40) ** (1 / 3)


class Contest:
    def __init__(self, query: Query, circuit: Circuit, polyhedron: int, problem: Problem, root: Floats, proof: bool):
        self.query, self.posed = query, (circuit, polyhedron, problem, root, proof)
        self.linear = Tree([Walker(*self.posed)])
        self.trees: list[Tree[Any]] = [self.linear]
        suits = problem.r == 1 and problem.n > FEW_INPUTS and 0 < problem.m <= MOST_COLUMNS - query.network.inputs
        self.head_start = HEAD_START if suits else math.inf

    @property
    def open(self) -> bool:
        return all(tree.active for tree in self.trees)

    @property
    def logged(self) -> int:
        """The steps of the tree that has won, or else of the smaller."""
        return min(self.trees, key=lambda tree: (bool(tree.active), tree.logged)).logged

    def next_tree(self) -> Tree[Any]:
        if len(self.trees) == 1 and self.linear.turn >= self.head_start:
            self.trees.append(Tree([QuadraticWalker(self.query, *self.posed)]))
        return min(self.trees, key=lambda tree: (tree.logged > MAX_STEPS, tree.turn))

    def steps(self) -> list[list[Any]]:
        circuit, polyhedron, *_ = self.posed
        if self.linear.active:
            return [["split_unsafe", polyhedron], *(step for each in self.trees[1].walkers for step in each.steps)]
        pieces = [piece for walker in self.linear.walkers for piece in walker.steps or ()]
        return written(pieces, circuit, self.query, polyhedron)
