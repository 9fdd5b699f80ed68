"""A decision tree whose leaves part a whole domain, and what is known about each leaf."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from surefoot.claims.cell import Cell, Condition, States
from surefoot.claims.words import number
from surefoot.explain.results import Certifiable, Evidence
from surefoot.features.feature import Point, Value
from surefoot.graph.query import Proof

Verdict: TypeAlias = Literal["proved", "refuted", "unknown"]

FAITHFUL = 0.99
"""The least fidelity that is not flagged."""


@dataclass(frozen=True, eq=False)
class Leaf(Certifiable):
    """`label` is a class or "same as contrast". `reason` says why a verdict is unknown."""

    cell: Cell
    label: str
    verdict: Verdict = "unknown"
    evidence: Evidence | None = None
    counterexample: Point | None = None
    proofs: tuple[Proof, ...] = field(default=(), repr=False)

    def withdrawn(self) -> Self:
        return type(self)(self.cell, self.label)

    @property
    def box(self) -> dict[str, list[float]]:
        return self.cell.to_dict()["box"]

    @property
    def values(self) -> dict[str, list[Value]]:
        return self.cell.to_dict()["values"]

    def to_dict(self) -> dict[str, Any]:
        """A refutation's certificate would only repeat the counterexample, so it is left out."""
        return self.cell.to_dict() | {
            "label": self.label,
            "verdict": self.verdict,
            "evidence": self.evidence,
            "counterexample": self.counterexample,
            "reason": self.reason,
            "certificate": self.certificate if self.verdict == "proved" else None,
        }


@dataclass(frozen=True, eq=False)
class Split:
    """A question, whose condition is `<=` or `in`."""

    condition: Condition
    true: Node
    false: Node

    @property
    def text(self) -> str:
        return self.about(self.condition.feature.name)

    def about(self, name: str) -> str:
        """The question, with its feature called `name`."""
        condition, feature = self.condition, self.condition.feature
        if condition.operator == "in":
            *most, last = map(number, condition.members)
            return f"{name} is {', '.join(most)}{' or ' if most else ''}{last}"
        is_flag = feature.type == "integer" and feature.range == (0, 1) and not feature.codes
        return f"{name} {'=' if is_flag else '≤'} {number(condition.bound)}"


Node: TypeAlias = Split | int
"""A question, or the number of a leaf."""


@dataclass(frozen=True, eq=False)
class Tree:
    """`leaves` are in the order of a walk that takes each True branch first."""

    root: Node
    leaves: tuple[Leaf, ...]

    def walk(self) -> Iterator[tuple[str, Node]]:
        """Each node, parents first, with its path from the root: a T or an F for each answer."""
        waiting = [("", self.root)]
        while waiting:
            path, node = waiting.pop()
            yield path, node
            if isinstance(node, Split):
                waiting += [(path + "F", node.false), (path + "T", node.true)]

    @property
    def paths(self) -> list[str]:
        """The path of each leaf."""
        return [path for path, node in self.walk() if not isinstance(node, Split)]

    @property
    def depth(self) -> int:
        return max(map(len, self.paths))

    @property
    def exact(self) -> bool:
        return self.count("proved") == len(self.leaves)

    def count(self, verdict: Verdict) -> int:
        return sum(leaf.verdict == verdict for leaf in self.leaves)

    def leaves_within(self, other: Tree, path: str) -> Iterator[Leaf]:
        """This tree's leaves that a state may reach, if it ends in the leaf of `other` at `path`."""
        node, denied = other.root, []
        while isinstance(node, Split):
            true, path = path[0] == "T", path[1:]
            denied.append(node.condition.negated() if true else node.condition)
            node = node.true if true else node.false
        cell, waiting = other.leaves[node].cell, [self.root]
        while waiting:
            if not isinstance(node := waiting.pop(), Split):
                yield self.leaves[node]
                continue
            for condition, branch in ((node.condition, node.true), (node.condition.negated(), node.false)):
                if cell.where(condition) and condition not in denied:  # A cell is closed, and a path need not be.
                    waiting.append(branch)

    def route(self, states: States) -> NDArray[np.int64]:
        """The number of the leaf that each state ends in."""
        ends = np.zeros(len(states), dtype=np.int64)
        waiting = [(self.root, np.arange(len(states)))]
        while waiting:
            node, rows = waiting.pop()
            if not isinstance(node, Split):
                ends[rows] = node
            elif len(rows):
                true = node.condition.holds(states[node.condition.feature.name][rows])
                waiting += [(node.true, rows[true]), (node.false, rows[~true])]
        return ends

    def to_dict(self) -> dict[str, Any]:
        return {"root": _node_dict(self.root), "leaves": [leaf.to_dict() for leaf in self.leaves]}


def _node_dict(node: Node) -> dict[str, Any]:
    if not isinstance(node, Split):
        return {"leaf": node}
    condition = node.condition
    test = {"values": list(condition.members)} if condition.operator == "in" else {"threshold": condition.bound}
    branches = {"true": _node_dict(node.true), "false": _node_dict(node.false)}
    return {"feature": condition.feature.name, **test, "text": node.text, **branches}
