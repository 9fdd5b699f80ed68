"""Rules that no plan could obey, whoever the person is.

A rule can be met in a few ways, each a set of linear inequalities: by what it requires, or by missing one of its
conditions. The search takes a point, finds a rule that it breaks, and tries each way of meeting that rule. It relaxes
the problem (a change is a variable of its own, and steps are ignored), and gives the rules the benefit of any doubt.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import chain, product
from typing import NamedTuple

import numpy as np

from surefoot.errors import InputError
from surefoot.features.feature import Feature, shown
from surefoot.features.rules import Comparison, Rule
from surefoot.graph.layers import Floats

SECONDS = 5.0
MAX_VARIABLES = 2000
MAX_DEPTH = 200
_TOLERANCE = 1e-9


class _Inequality(NamedTuple):
    """row · x + constant ≤ 0, or < 0 if strict."""

    row: Floats
    constant: float
    strict: bool

    def holds(self, x: Floats) -> bool:
        return bool(self.row @ x + self.constant <= (-_TOLERANCE if self.strict else _TOLERANCE))


class _Undecided(Exception):
    pass


def refuse_contradictions(rules: Sequence[Rule]) -> None:
    """Raise InputError naming a smallest set of rules that cannot hold together, if one is found."""
    with suppress(_Undecided):
        search = _Search(rules)
        if not search.possible(rules):
            raise _error(rules, search.conflict(list(rules)), "")
        for when in dict.fromkeys(rule.when for rule in rules if rule.when):
            alike = {Rule(rule.require, (), rule.require_text): rule for rule in rules if rule.when == when}
            if not search.possible(list(alike)) and len(conflict := search.conflict(list(alike))) > 1:
                raise _error(rules, [alike[rule] for rule in conflict], " whenever they apply")


def _error(rules: Sequence[Rule], conflict: Sequence[Rule], qualifier: str) -> InputError:
    named = " and ".join(f"rule {rules.index(rule) + 1} ({shown(rule.describe())})" for rule in conflict)
    if len(conflict) == 1:
        return InputError(f"{named} contradicts itself or its features' ranges: no plan could obey it. Correct it.")
    return InputError(f"{named} contradict each other{qualifier}: no plan could obey them all. Correct or remove one.")


class _Search:
    def __init__(self, rules: Sequence[Rule]) -> None:
        self._deadline = time.monotonic() + SECONDS
        self._slots: dict[tuple[str, bool], slice] = {}
        variables: list[tuple[float, float, bool]] = []
        self._groups = []
        for term in chain.from_iterable(rule.terms for rule in rules):
            if (key := (term.feature.name, term.change)) not in self._slots:
                added = _variables(term.feature, term.change)
                self._slots[key] = slice(len(variables), len(variables) + len(added))
                variables += added
                if not (term.change or term.feature.is_number):
                    self._groups.append(self._slots[key])
            if len(variables) > MAX_VARIABLES:
                raise _Undecided
        self._lower, self._upper, self._whole = np.array(variables, dtype=np.float64).reshape(-1, 3).T
        self._start = np.clip(0.0, self._lower, self._upper)
        self._start[[group.start for group in self._groups]] = 1.0

    def conflict(self, rules: list[Rule]) -> list[Rule]:
        """Drop every rule without which the rest are still impossible."""
        for rule in list(rules):
            if not self.possible(rest := [other for other in rules if other is not rule]):
                rules = rest
        return rules

    def possible(self, pending: Sequence[Rule], chosen: Sequence[_Inequality] = (), x: Floats | None = None) -> bool:
        """Whether the rules can be met beside the `chosen` inequalities, which hold at `x`."""
        x = self._start if x is None else x
        broken = next((rule for rule in pending if not self._obeys(rule, x)), None)
        if broken is None:
            return True
        rest = [rule for rule in pending if rule is not broken]
        ways = ([*chosen, *way] for way in self._ways(broken))
        return any((found := self._solve(way)) is not None and self.possible(rest, way, found) for way in ways)

    def _obeys(self, rule: Rule, x: Floats) -> bool:
        return any(all(inequality.holds(x) for inequality in way) for way in self._ways(rule))

    def _ways(self, rule: Rule) -> Iterator[list[_Inequality]]:
        for comparison in rule.when:
            yield from self._sides(comparison, negated=True)
        for parts in product(*map(self._sides, rule.require)):
            if time.monotonic() > self._deadline:
                raise _Undecided
            yield list(chain.from_iterable(parts))

    def _sides(self, comparison: Comparison, negated: bool = False) -> list[list[_Inequality]]:
        row = np.zeros(len(self._lower))
        for term in comparison.terms:
            factors = 1.0 if term.change or not term.table else np.array(term.table)
            row[self._slots[term.feature.name, term.change]] += float(term.weight) * factors
        return [
            [_Inequality(-sign * row, -sign * float(comparison.constant), strict) for sign, strict in way]
            for way in comparison.ways(negated)
        ]

    def _solve(self, inequalities: list[_Inequality]) -> Floats | None:
        """A point that meets them, found by maximising the slack of the strict ones."""
        from scipy.optimize import Bounds, LinearConstraint, milp

        rows = np.array([[*row, strict] for row, _, strict in inequalities])
        limits = np.array([-constant for _, constant, _ in inequalities])
        sizes = np.abs(np.concatenate([rows.ravel(), limits, self._lower, self._upper]))
        sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
        if len(inequalities) > MAX_DEPTH or np.any((sizes < 1e-5) | (sizes > 1e10)):
            raise _Undecided
        one_hot = np.zeros((len(self._groups), rows.shape[1]))
        for row, group in zip(one_hot, self._groups, strict=True):
            row[group] = 1
        result = milp(
            np.append(np.zeros(len(self._lower)), -1),
            constraints=[LinearConstraint(rows, ub=limits), LinearConstraint(one_hot, 1, 1)],
            integrality=np.append(self._whole, 0),
            bounds=Bounds(np.append(self._lower, 0), np.append(self._upper, 1)),
            options={"time_limit": max(self._deadline - time.monotonic(), 0.01), "presolve": False},
        )
        if result.status not in (0, 2):
            raise _Undecided
        return result.x[:-1] if result.status == 0 and result.x[-1] > _TOLERANCE else None


def _variables(feature: Feature, change: bool) -> list[tuple[float, float, bool]]:
    """(lower, upper, whole) for each variable that stands for the feature's value, or for its change."""
    if change:
        return [(0, 1, True) if feature.type == "category" else (-np.inf, np.inf, feature.type != "real")]
    if feature.is_number:
        return [(*(feature.range or (-np.inf, np.inf)), feature.type == "integer")]
    return [(0, 1, True)] * len(feature.values)
