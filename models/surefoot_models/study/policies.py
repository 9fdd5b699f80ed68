"""The study's family of policies: `if c1: (a1 if c2 else a2) elif c3: a3 else a4`."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from surefoot.claims.cell import States
from surefoot_models.maze.grid import ACTIONS, MOVES

Genes: TypeAlias = NDArray[np.int64]
"""A policy as numbers from 0: a feature, an operator and a value for six thresholds, three joins, and four moves."""


@dataclass(frozen=True)
class Threshold:
    feature: Literal["x", "y"]
    operator: Literal["<", ">="]
    value: int

    def holds(self, states: States) -> NDArray[np.bool_]:
        return (states[self.feature] < self.value) == (self.operator == "<")

    def __str__(self) -> str:
        return f"{self.feature} {self.operator} {self.value}"


@dataclass(frozen=True)
class Clause:
    first: Threshold
    join: Literal["and", "or"]
    second: Threshold

    def holds(self, states: States) -> NDArray[np.bool_]:
        first, second = self.first.holds(states), self.second.holds(states)
        return first & second if self.join == "and" else first | second

    def __str__(self) -> str:
        return f"{self.first} {self.join} {self.second}"


@dataclass(frozen=True)
class Policy:
    """It picks a move. The maze turns a blocked move into staying, for this policy as for the contrast."""

    conditions: tuple[Clause, Clause, Clause]
    actions: tuple[str, str, str, str]

    def __post_init__(self) -> None:
        if not set(self.actions) <= MOVES.keys():
            raise ValueError(f"each action must be one of {', '.join(MOVES)}")

    @staticmethod
    def random_genes(rng: np.random.Generator, size: int) -> Genes:
        return rng.integers([2, 2, size - 1] * 6 + [2] * 3 + [len(MOVES)] * 4)

    @classmethod
    def from_genes(cls, genes: Genes) -> Policy:
        thresholds = [
            Threshold("y" if feature else "x", ">=" if operator else "<", value + 1)
            for feature, operator, value in genes[:18].reshape(6, 3).tolist()
        ]
        c1, c2, c3 = (
            Clause(thresholds[2 * index], "or" if join else "and", thresholds[2 * index + 1])
            for index, join in enumerate(genes[18:21])
        )
        a1, a2, a3, a4 = (ACTIONS[move] for move in genes[21:])
        return cls((c1, c2, c3), (a1, a2, a3, a4))

    def moves(self, states: States) -> NDArray[np.int64]:
        """The move in each state, as its place in `ACTIONS`."""
        c1, c2, c3 = (clause.holds(states) for clause in self.conditions)
        a1, a2, a3, a4 = map(ACTIONS.index, self.actions)
        return np.where(c1, np.where(c2, a1, a2), np.where(c3, a3, a4))

    def __str__(self) -> str:
        (c1, c2, c3), (a1, a2, a3, a4) = self.conditions, self.actions
        return f"if {c1}: ({a1} if {c2} else {a2}) elif {c3}: {a3} else {a4}"


def contrast_move(y: int, size: int) -> str:
    """The contrast heads for the maze's middle line."""
    return "up" if y < size // 2 else "down"
