"""The text of a rule, parsed into comparisons. Nothing is evaluated as code.

condition  = chain {"and" chain}
chain      = sum relation sum {relation sum}
sum        = product {("+" | "-") product}
product    = atom {("*" | "/") atom}
atom       = ("+" | "-") atom | number | name | `name` | 'word' | "change(" name ")" | "(" sum ")"
"""

from __future__ import annotations

import re
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from operator import eq, ge, gt, le, lt, ne
from typing import NamedTuple

from surefoot.errors import InputError, suggestion
from surefoot.features.feature import Feature, shown
from surefoot.features.rules import Comparison, Exact, Relation, Rule, Term

MAX_RULE_LENGTH = 2000
MAX_NESTING = 30
MAX_DIGITS = 1000
MAX_VALUES_NAMED = 500_000
"""In all rules together, where each mention of a category counts all of its values."""

_RELATIONS = {"<=": le, "<": lt, ">=": ge, ">": gt, "==": eq, "!=": ne}
_NORMAL: dict[str, Relation] = {"<=": "<=", ">=": "<=", "<": "<", ">": "<", "==": "==", "!=": "!="}
_ALIASES = {"≤": "<=", "≥": ">=", "≠": "!=", "=": "==", "−": "-", "×": "*"}
_TOKEN = re.compile(
    r"""(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?(?!\w))
    | (?P<name>\w+) | `(?P<quoted>[^`]*)` | (?P<word>'[^']*'|"[^"]*") | (?P<symbol>[<>=!]=|\*\*|\S)""",
    re.VERBOSE,
)
_FORM = "A rule is a linear comparison, such as 'debt <= 0.4 * income' or 'change(age) >= change(tenure)'."
_LARGEST, _FINEST = int(sys.float_info.max), 10**MAX_DIGITS
_TOO_LARGE = f"one of its numbers is too large, or has over {MAX_DIGITS:,} decimals."


class _Token(NamedTuple):
    kind: str
    text: str


@dataclass(frozen=True)
class _Sum:
    terms: tuple[Term, ...] = ()
    constant: Exact = 0

    def __post_init__(self) -> None:
        for number in (self.constant, *(term.weight for term in self.terms)):
            if not -_LARGEST <= number <= _LARGEST or number.denominator > _FINEST:
                raise InputError(_TOO_LARGE)

    def times(self, factor: Exact) -> _Sum:
        return _Sum(tuple(replace(term, weight=term.weight * factor) for term in self.terms), self.constant * factor)

    def plus(self, other: _Sum) -> _Sum:
        return _Sum(self.terms + other.terms, self.constant + other.constant)


_Operand = _Sum | Feature | _Token
"""A number; a category or ordinal on its own; or a word, which only the other side of its comparison can explain."""


class RuleParser:
    """Reads rules over one list of features."""

    def __init__(self, features: Sequence[Feature]) -> None:
        self._features = {feature.name: feature for feature in features}
        odd = (name for name in self._features if re.match(r"\w", name) and not re.fullmatch(r"\w+|[\d.]+", name))
        self._odd_lengths = sorted({len(name) for name in odd}, reverse=True)
        self._tokens: list[_Token] = []
        self._values_named = 0

    def rule(self, require: str, when: str | None = None) -> Rule:
        return Rule(self._condition(require), () if when is None else self._condition(when), require, when)

    def _scan(self, text: str) -> Iterator[_Token]:
        position = 0
        while match := _TOKEN.search(text, position):
            kind = str(match.lastgroup)
            if name := self._odd_name(text, match.start(), match.end()):
                position = match.start() + len(name)
                yield _Token("quoted", name)
            else:
                position = match.end()
                yield _Token(kind, match[kind][1:-1] if kind == "word" else _ALIASES.get(match[kind], match[kind]))

    def _odd_name(self, text: str, start: int, token_end: int) -> str | None:
        """The longest name with spaces, hyphens or the like that is written out at `start`."""
        for length in self._odd_lengths:
            end = start + length
            if token_end < end <= len(text) and text[start:end] in self._features:
                following = text[end : end + 1]
                if not (following.isalnum() or following == "_"):
                    return text[start:end]
        return None

    def _take(self, *symbols: str) -> str | None:
        if self._tokens and self._tokens[-1].kind in ("symbol", "name") and self._tokens[-1].text in symbols:
            return self._tokens.pop().text
        return None

    def _unexpected(self, wanted: str) -> InputError:
        if self._take("**", "^", "%"):
            return InputError(f"powers and remainders are not linear. {_FORM}")
        if self._take("or"):
            return InputError(
                "'or' is not linear. Write 'A or B' as a rule that requires B, with the opposite of A as `when`."
            )
        found = shown(self._tokens[-1].text) if self._tokens else "the end"
        return InputError(f"expected {wanted}, but found {found}. {_FORM}")

    def _condition(self, text: str) -> tuple[Comparison, ...]:
        if len(text) > MAX_RULE_LENGTH:
            raise InputError(f"it is longer than the limit of {MAX_RULE_LENGTH:,} characters. Split it up.")
        self._tokens = list(self._scan(text))[::-1]
        comparisons = self._chain()
        while self._take("and"):
            comparisons += self._chain()
        if self._tokens:
            raise self._unexpected("'and' or the end")
        return tuple(comparisons)

    def _chain(self) -> list[Comparison]:
        left, comparisons = self._sum(0), []
        while relation := self._take(*_RELATIONS):
            right = self._sum(0)
            comparisons.append(self._compare(left, relation, right))
            left = right
        if not comparisons:
            if isinstance(left, _Token):
                self._feature(left.text)
            raise self._unexpected("one of <=, <, >=, >, == and !=")
        return comparisons

    def _sum(self, depth: int) -> _Operand:
        total = self._product(depth)
        while sign := self._take("+", "-"):
            total = self._number(total).plus(self._number(self._product(depth)).times(1 if sign == "+" else -1))
        return total

    def _product(self, depth: int) -> _Operand:
        product = self._atom(depth)
        while symbol := self._take("*", "/"):
            left, right = self._number(product), self._number(self._atom(depth))
            if right.terms and (left.terms or symbol == "/"):
                raise InputError(f"it is not linear: a feature can be multiplied or divided by a number only. {_FORM}")
            if symbol == "*":
                product = right.times(left.constant) if right.terms else left.times(right.constant)
            elif right.constant == 0:
                raise InputError("it divides by zero.")
            else:
                product = left.times(Fraction(1, right.constant))
        return product

    def _atom(self, depth: int) -> _Operand:
        if depth > MAX_NESTING:
            raise InputError(f"it nests more than {MAX_NESTING} deep. Simplify it.")
        if sign := self._take("+", "-"):
            return self._number(self._atom(depth + 1)).times(1 if sign == "+" else -1)
        if self._take("("):
            return self._closed(self._sum(depth + 1))
        if not self._tokens or self._tokens[-1].kind == "symbol":
            raise self._unexpected("a feature or a number")
        token = self._tokens.pop()
        if token.kind == "number":
            return _Sum((), _literal(token.text))
        if token.kind == "name" and self._take("("):
            return self._closed(self._change(token.text))
        if token.kind == "word" or (token.kind == "name" and token.text not in self._features):
            return token
        feature = self._feature(token.text)
        return _Sum((Term(feature, 1),)) if feature.is_number else feature

    def _change(self, function: str) -> _Sum:
        if function != "change":
            hint = suggestion(function, ["change"])
            raise InputError(f"{shown(function)} is not linear or not known: the only function is change(name).{hint}")
        if not self._tokens or self._tokens[-1].kind == "symbol":
            raise self._unexpected("a feature's name")
        feature = self._feature(self._tokens.pop().text)
        return _Sum((Term(feature, 1, change=True, table=_levels(feature) if feature.type == "ordinal" else ()),))

    def _closed(self, inner: _Operand) -> _Operand:
        if not self._take(")"):
            raise self._unexpected("')'")
        return inner

    def _feature(self, name: str) -> Feature:
        if name not in self._features:
            raise InputError(f"there is no feature {shown(name)}.{suggestion(name, self._features)}")
        self._values_named += len(self._features[name].values)
        if self._values_named > MAX_VALUES_NAMED:
            raise InputError(f"the rules go over the limit of {MAX_VALUES_NAMED:,} values of categories in all.")
        return self._features[name]

    def _number(self, operand: _Operand) -> _Sum:
        if isinstance(operand, _Sum):
            return operand
        if isinstance(operand, _Token):
            name = self._feature(operand.text).name
            raise InputError(f"{shown(name)} in quotes is a category's value. Write the feature as `{name}`.")
        if operand.type == "category":
            raise InputError(f"{operand.name} is a category: compare it with one of its values, by == or !=.")
        numbers = tuple(value for value in operand.values if isinstance(value, int))
        return _Sum((Term(operand, 1, table=numbers if len(numbers) == len(operand.values) else _levels(operand)),))

    def _compare(self, left: _Operand, relation: str, right: _Operand) -> Comparison:
        if isinstance(left, Feature) and (level := _level_named(left, relation, right)) is not None:
            return _among(left, relation, [_RELATIONS[relation](other, level) for other in _levels(left)])
        if isinstance(right, Feature) and (level := _level_named(right, relation, left)) is not None:
            return _among(right, relation, [_RELATIONS[relation](level, other) for other in _levels(right)])
        if isinstance(left, Feature) and isinstance(right, Feature) and relation in ("==", "!="):
            theirs = Term(right, -1, table=tuple(left.levels.get(value, -1) for value in right.values))
            return Comparison((Term(left, 1, table=_levels(left)), theirs), 0, _NORMAL[relation])
        difference = self._number(left).plus(self._number(right).times(-1)).times(-1 if ">" in relation else 1)
        if not difference.terms:
            raise InputError(f"it names no feature. {_FORM}")
        return Comparison(difference.terms, difference.constant, _NORMAL[relation])


def _literal(text: str) -> Exact:
    if abs(int(text.lower().partition("e")[2] or 0)) > MAX_DIGITS:
        raise InputError(_TOO_LARGE)
    number = Fraction(text)
    return number.numerator if number.denominator == 1 else number  # Whole numbers are much the faster.


def _levels(feature: Feature) -> tuple[int, ...]:
    return tuple(range(len(feature.values)))


def _level_named(feature: Feature, relation: str, operand: _Operand) -> int | None:
    """The level of the value that `operand` spells, or None where the comparison is arithmetic."""
    if isinstance(operand, Feature) or (isinstance(operand, _Sum) and operand.terms):
        return None
    numeric = feature.type == "ordinal" and all(isinstance(value, int) for value in feature.values)
    if numeric and isinstance(operand, _Sum) and relation not in ("==", "!="):
        return None
    word = operand.text if isinstance(operand, _Token) else shown(float(operand.constant))
    words = [str(value) for value in feature.values]
    if word in words:
        return words.index(word)
    hint = suggestion(word, words) or f" Its values are {shown(words)}."
    raise InputError(f"{feature.name} has no value {shown(word)}.{hint}")


def _among(feature: Feature, relation: str, allowed: list[bool]) -> Comparison:
    if feature.type == "category" and relation not in ("==", "!="):
        raise InputError(f'{feature.name} is a category, so it has no order: use == or !=, or type = "ordinal".')
    return Comparison((Term(feature, 1, table=tuple(int(not fine) for fine in allowed)),), 0, "<=")
