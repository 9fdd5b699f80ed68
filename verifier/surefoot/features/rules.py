"""Rules between features, in a linear normal form. `rule_parser` makes them from text."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, TypeAlias

import numpy as np

from surefoot.features.feature import Feature, Point, Value
from surefoot.network.layers import Floats

Relation: TypeAlias = Literal["<=", "<", "==", "!="]

ROUNDING = 2.0**-48
"""Two sides that differ by less than this share of their size are equal, so that 0.1 + 0.2 <= 0.3 holds."""


@dataclass(frozen=True)
class Term:
    """weight · value, or with `change`, weight · (value − the person's original value).

    A category or an ordinal counts as the number that `table` lists for its level. The change of a category needs no
    table: it is 1 for any new value.
    """

    feature: Feature
    weight: float
    change: bool = False
    table: tuple[float, ...] = ()

    def factors(self, original: Point) -> tuple[tuple[float, ...], float]:
        """The term as factors · slot + constant, where the slot is the number itself or the one-hot vector."""
        if self.change and self.feature.type == "category":
            held = original[self.feature.name]
            return tuple(self.weight * (value != held) for value in self.feature.values), 0.0
        factors = tuple(self.weight * entry for entry in self.table or (1.0,))
        return factors, -self._weighted(original[self.feature.name]) if self.change else 0.0

    def parts(self, point: Point, original: Point) -> tuple[float, ...]:
        """Numbers that sum to the term's value at `point`."""
        name = self.feature.name
        if not self.change:
            return (self._weighted(point[name]),)
        if point[name] == original[name]:
            return ()
        if self.feature.type == "category":
            return (self.weight,)
        return self._weighted(point[name]), -self._weighted(original[name])

    def _weighted(self, value: Value) -> float:
        return self.weight * (self.table[self.feature.levels[value]] if self.table else float(value))


@dataclass(frozen=True)
class Comparison:
    """Σ terms + constant, in `relation` to 0."""

    terms: tuple[Term, ...]
    constant: float
    relation: Relation

    def holds(self, point: Point, original: Point, dust: float = 0.0) -> bool:
        """Sides count as equal if moving every number by `dust` could make them so."""
        parts = [self.constant, *(part for term in self.terms for part in term.parts(point, original))]
        total, slack = sum(parts), ROUNDING * sum(map(abs, parts))
        if not math.isfinite(slack):
            return False
        if dust:
            slack += dust * sum(abs(term.weight) for term in self.terms if term.feature.is_number)
        if abs(total) <= slack:
            return self.relation in ("<=", "==")
        return self.relation == "!=" or (self.relation != "==" and total < 0)

    def linear(self, slots: Mapping[str, slice], size: int, original: Point) -> tuple[Floats, float]:
        """(row, constant) such that the comparison reads row · vector + constant `relation` 0, over a `Space`."""
        row, constant = np.zeros(size), self.constant
        for term in self.terms:
            factors, shift = term.factors(original)
            row[slots[term.feature.name]] += factors
            constant += shift
        return row, constant


@dataclass(frozen=True)
class Rule:
    """If all of `when` hold at a plan, all of `require` must. The texts are the feature file's own."""

    require: tuple[Comparison, ...]
    when: tuple[Comparison, ...]
    require_text: str
    when_text: str | None = None

    @cached_property
    def terms(self) -> tuple[Term, ...]:
        return tuple(term for comparison in self.require + self.when for term in comparison.terms)

    @cached_property
    def names(self) -> tuple[str, ...]:
        """The features that the rule speaks of."""
        return tuple(dict.fromkeys(term.feature.name for term in self.terms))

    @cached_property
    def about_change(self) -> bool:
        """Whether the rule can only be judged beside an original."""
        return any(term.change for term in self.terms)

    def lapses(self, person: Point) -> bool:
        """A rule does not bind a person who holds a code in one of its features."""
        return any(term.feature.holds_code(person[term.feature.name]) for term in self.terms)

    def holds(self, point: Point, original: Point, dust: float = 0.0) -> bool:
        """Whether the move from `original` to `point` obeys the rule, or the rule lapses."""
        return (
            self.lapses(original)
            or not all(comparison.holds(point, original, dust) for comparison in self.when)
            or all(comparison.holds(point, original, dust) for comparison in self.require)
        )

    def describe(self) -> str:
        return self.require_text if self.when_text is None else f"{self.require_text} when {self.when_text}"
