"""Rules between features, in a linear normal form. `rule_parser` makes them from text.

They are decided in exact arithmetic, on the decimals that the rule spells and that the point prints as.
"""

from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import Literal, TypeAlias

from surefoot.features.feature import Feature, Point, Value, as_printed

Relation: TypeAlias = Literal["<=", "<", "==", "!="]
Exact: TypeAlias = Fraction | int

_OPPOSITE = {"<=": ">", "<": ">=", "==": "!=", "!=": "=="}
_WAYS = {
    "<=": [[(-1, False)]],
    "<": [[(-1, True)]],
    ">=": [[(1, False)]],
    ">": [[(1, True)]],
    "==": [[(1, False), (-1, False)]],
    "!=": [[(1, True)], [(-1, True)]],
}


@dataclass(frozen=True)
class Term:
    """weight · value, or with `change`, weight · (value − the person's original value).

    A category or an ordinal counts as the number that `table` lists for its level. The change of a category needs no
    table: it is 1 for any new value.
    """

    feature: Feature
    weight: Exact
    change: bool = False
    table: tuple[int, ...] = ()

    def at(self, point: Point, original: Point) -> Exact:
        name = self.feature.name
        if not self.change:
            return self.weight * self._number(point[name])
        if self.feature.type == "category":
            return self.weight * (point[name] != original[name])
        return self.weight * (self._number(point[name]) - self._number(original[name]))

    def _number(self, value: Value) -> Exact:
        if self.table:
            return self.table[self.feature.levels[value]]
        return value if type(value) is int else as_printed(self.feature.number(value))


@dataclass(frozen=True)
class Comparison:
    """Σ terms + constant, in `relation` to 0."""

    terms: tuple[Term, ...]
    constant: Exact
    relation: Relation

    def total(self, point: Point, original: Point) -> Exact:
        return sum((term.at(point, original) for term in self.terms), self.constant)

    def ways(self, negated: bool = False) -> list[list[tuple[int, bool]]]:
        """The ways to meet it, or to miss it. Each lists (sign, strict): sign · total ≥ 0, or > 0 if strict."""
        return _WAYS[_OPPOSITE[self.relation] if negated else self.relation]

    def holds(self, point: Point, original: Point, dust: float = 0.0) -> bool:
        """Sides count as equal if moving every number by `dust` could make them so."""
        total, slack = self.total(point, original), Fraction(0)
        if dust:
            slack = as_printed(dust) * sum(max(t.weight, -t.weight) for t in self.terms if t.feature.is_number)
        if -slack <= total <= slack:
            return self.relation in ("<=", "==")
        return self.relation == "!=" or (self.relation != "==" and total < 0)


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
        """Whether the move from `original` to `point` obeys the rule, or the rule lapses.

        With `dust`, a rule that is broken passes if it holds once the sides that are so near count as equal.
        """
        unknown = any(point[name] is None for name in self.names)  # No plan may make a value go missing.
        return (
            self.lapses(original)
            or unknown
            or any(
                not all(comparison.holds(point, original, slack) for comparison in self.when)
                or all(comparison.holds(point, original, slack) for comparison in self.require)
                for slack in sorted({0.0, dust})
            )
        )

    def describe(self) -> str:
        return self.require_text if self.when_text is None else f"{self.require_text} when {self.when_text}"
