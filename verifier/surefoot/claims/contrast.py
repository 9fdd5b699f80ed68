"""A policy that the reader already knows, and what it takes for a model to agree with it throughout a cell."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice, product
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray
from scipy.linalg import block_diag

from surefoot.claims.cell import Cell, Condition, Operator, states_of
from surefoot.claims.classifier import Classifier
from surefoot.errors import InputError
from surefoot.features import fields
from surefoot.features.rule_parser import RuleParser
from surefoot.features.rules import Comparison
from surefoot.graph.layers import Floats, Network
from surefoot.graph.query import Polyhedron, Query

SAME = "same as contrast"
TIE = -1
OVERFLOW = -2

MAX_RULES = 200
MAX_CONDITIONS = 1000
MAX_PIECES = 2000

_FILE = fields.table(version=fields.Version, rule=fields.listed(Any, MAX_RULES))
_RULE = fields.table(when=Any, then=fields.Name)

Classes: TypeAlias = NDArray[np.int64]
"""The number of a class for each state; or `TIE` or `OVERFLOW`, which are nobody's class."""


def decide_all(classifier: Classifier, vectors: Floats) -> Classes:
    """What onnxruntime decides for a vector in each row."""
    scores = np.asarray(classifier.space.run(vectors), dtype=np.float64)
    finite, decide = np.isfinite(scores).all(axis=1), classifier.decision.decide
    classes = np.full(len(scores), OVERFLOW)
    classes[finite] = [TIE if (found := decide(row)) is None else found for row in scores[finite]]
    return classes


@dataclass(frozen=True, eq=False)
class RuleContrast:
    """A decision list: the class of the first of `clauses` whose conditions all hold. The last one has none.

    `stated` is how a claim gives the contrast: here, as the rules that the clauses came from.
    """

    classifier: Classifier
    clauses: tuple[tuple[tuple[Condition, ...], int], ...]
    stated: list[dict[str, str]]
    name: str

    @classmethod
    def from_mapping(cls, classifier: Classifier, mapping: object, name: str) -> RuleContrast:
        """Validate a parsed rule file, or the copy of its rules in a certificate."""
        with fields.within(name, "contrast"):
            entries = _FILE(mapping).get("rule", ())
            if not entries:
                raise InputError('it has no rules. Write each as [[rule]], with when = "x < 3" and then = "a class".')
            parser, rules, clauses, size = RuleParser(classifier.features.features), [], [], 0
            for number, entry in enumerate(entries, 1):
                with fields.within(f"rule {number}"):
                    rules.append(rule := _read_rule(entry, last=number == len(entries)))
                    target = classifier.class_index(rule["then"], "contrast")
                    comparisons = parser.rule(rule["when"]).require if "when" in rule else ()
                    for parts in product(*map(_alternatives, comparisons)):
                        clauses.append((conditions := sum(parts, ()), target))
                        if (size := size + len(conditions)) > MAX_CONDITIONS:
                            raise InputError(f"the rules need more than the limit of {MAX_CONDITIONS:,} comparisons.")
        return cls(classifier, tuple(clauses), rules, name)

    def decide(self, vectors: Floats) -> Classes:
        states = states_of(self.classifier.space, vectors)
        tests = ([one.holds(states[one.feature.name]) for one in conditions] for conditions, _ in self.clauses)
        holds = [np.all([np.ones(len(states)), *each], axis=0) for each in tests]
        return np.select(holds, [target for _, target in self.clauses], TIE)

    def agreement(self, cell: Cell) -> list[Query]:
        """A query for each piece of the cell on which the rules give one class."""
        pieces = list(islice(self._pieces(cell), MAX_PIECES + 1))
        if len(pieces) > MAX_PIECES:
            raise InputError(f"{self.name} cuts a leaf into over {MAX_PIECES:,} pieces. Use fewer rules.", "contrast")
        return [self.classifier.query(piece.region(self.classifier.space), target) for piece, target in pieces]

    def _pieces(self, cell: Cell) -> Iterator[tuple[Cell, int]]:
        """Each step parts a cell in two, by one condition of one clause, so the pieces cover it."""
        waiting = [(cell, 0)]
        while waiting:
            part, index = waiting.pop()
            conditions, target = self.clauses[index]
            inside: Cell | None = part
            outside = []
            for condition in conditions:
                if inside:
                    outside.append(inside.where(condition.negated()))
                    inside = inside.where(condition)
            if inside:
                yield inside, target
            waiting += [(rest, index + 1) for rest in (outside if inside else [part]) if rest]


@dataclass(frozen=True, eq=False)
class ModelContrast:
    """Another model, under the same features and classes."""

    classifier: Classifier
    other: Classifier
    stated: Literal["model"] = "model"

    @property
    def name(self) -> str:
        return self.other.file.name

    def decide(self, vectors: Floats) -> Classes:
        return decide_all(self.other, vectors)

    def agreement(self, cell: Cell) -> list[Query]:
        """One query, on both networks side by side."""
        return [replace(disagreement(self.classifier, self, cell), network=self._network, unsafe=self._unsafe)]

    @cached_property
    def _network(self) -> Network:
        return self.classifier.space.network.beside(self.other.space.network)

    @cached_property
    def _unsafe(self) -> tuple[Polyhedron, ...]:
        """Polyhedra that hold all logits (a, b) for which some runtimes might not give both one class.

        Every a lies in winning(c) for some class c. Both surely give c unless a or b lies in its own unsafe(c). With
        two classes the case of a needs no polyhedra: a then lies in both winning sets, and b in one of its unsafe ones.
        """
        ours, theirs = self.classifier, self.other
        beside = theirs.space.network.outputs
        polyhedra = []
        for target in range(len(ours.classes)):
            for ahead in ours.decision.winning(target):
                for part in theirs.unsafe(target):
                    polyhedra.append(Polyhedron(block_diag(ahead.rows, part.rows), np.r_[ahead.limits, part.limits]))
                for part in ours.unsafe(target) if len(ours.classes) > 2 else ():
                    rows = np.pad(np.vstack([ahead.rows, part.rows]), ((0, 0), (0, beside)))
                    polyhedra.append(Polyhedron(rows, np.r_[ahead.limits, part.limits]))
        return tuple(polyhedra)


Contrast: TypeAlias = RuleContrast | ModelContrast


def disagreement(classifier: Classifier, contrast: Contrast, cell: Cell) -> Query:
    """A query to replay counterexamples with: a point breaks it with a tie, or with two different classes."""

    def differ(vector: Floats) -> bool:
        ours, theirs = decide_all(classifier, vector[None])[0], contrast.decide(vector[None])[0]
        return bool(OVERFLOW not in (ours, theirs) and (ours != theirs or ours == TIE))

    return Query(classifier.space.network, cell.region(classifier.space), (), differ)


def _read_rule(entry: object, last: bool) -> dict[str, str]:
    rule = _RULE(entry)
    if "then" not in rule:
        raise InputError('it needs then = "a class".')
    if last and "when" in rule:
        raise InputError("the last rule must decide all that the others leave. Add one that has `then` and no `when`.")
    if not last and not isinstance(rule.get("when"), str):
        raise InputError('every rule but the last needs when = "a comparison".')
    return rule | {"then": str(rule["then"])}


def _alternatives(comparison: Comparison) -> list[tuple[Condition, ...]]:
    """The comparison as a choice between lists of conditions."""
    term, *others = comparison.terms
    if others or term.change or (term.feature.is_number and abs(term.weight) != 1):
        raise InputError("each comparison must set one feature against one value, as in 'x < 10 and kind == \"a\"'.")
    feature = term.feature
    if not feature.is_number:
        members = tuple(value for value in feature.values if comparison.holds({feature.name: value}, {}))
        return [(Condition(feature, "in", members=members),)]
    choices: dict[str, list[tuple[Operator, ...]]] = {
        "<": [("<" if term.weight > 0 else ">",)],
        "<=": [("<=" if term.weight > 0 else ">=",)],
        "==": [(">=", "<=")],
        "!=": [("<",), (">",)],
    }
    bound = -float(comparison.constant) * float(term.weight)
    return [tuple(Condition(feature, order, bound) for order in orders) for orders in choices[comparison.relation]]
