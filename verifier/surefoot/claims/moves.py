"""The plans that a claim rules out, in linear form. It holds every move that `unreachable` allows, and may hold more.

Each feature is a variable, and so is the choice among the ways to meet a rule. A variable takes one of its *pieces*,
and a value v between that piece's ends. That value goes into one dimension of the space: a category's is 1.

A *row* is a condition on plans, constant + Σ over the pieces taken of (intercept + slope · v) ≥ 0. It is stored as the
intercepts, the slopes, the constant and last its `size`, to which the rounding of all those is in proportion.
"""

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import chain, pairwise
from typing import NamedTuple

import numpy as np

from surefoot.choices import Noise
from surefoot.claims.claim import FalseClaim
from surefoot.claims.classifier import Classifier
from surefoot.features.actions import distance, full_room
from surefoot.features.feature import DUST, Feature, Point, Value, as_printed
from surefoot.features.file import FeatureSet
from surefoot.features.rules import Comparison
from surefoot.features.waiting import aged, longest_wait
from surefoot.graph.layers import Floats
from surefoot.graph.query import Region

LARGEST = 1e100
MAX_ENTRIES = 2**24
"""Of all the rows together."""

SLACK = 2.0**-46
"""Far more, as a share of their size, than a few float64 operations leave on some numbers."""


@dataclass(frozen=True, eq=False)
class NoneWithin:
    """No plan that `features` allow `original`, at a cost of `ceiling` or less, keeps `target` under noise δ."""

    features: FeatureSet
    original: Point
    target: str
    delta: float
    noise: Noise
    ceiling: float

    @property
    def waits(self) -> list[int]:
        """Each is a case of its own. One beyond the longest would only cost more."""
        waits = range(longest_wait(self.features, self.original) + 1)
        return [wait for wait in waits if wait * self.features.time.cost <= self.ceiling]


class Piece(NamedTuple):
    """`label` is the feature's value, where that is not v itself. The cost is price + rate · v."""

    start: float
    end: float
    feeds: int = 0
    label: Value = None
    moved: bool = False
    price: float = 0.0
    rate: float = 0.0
    width: float = 0.0
    least: float = -math.inf
    most: float = math.inf
    anchor: float = 0.0
    spacing: float = 0.0


class Moves:
    """The plans with one wait. Variable f has the pieces first[f] ≤ p < first[f + 1], and the `features` come first.

    The first of the `rows` keeps the cost within the ceiling. A piece ends at each of its feature's `marks`.
    """

    def __init__(
        self,
        models: Sequence[Classifier],
        case: NoneWithin,
        wait: int,
        marks: Mapping[str, Sequence[float]],
        deadline: float = math.inf,
    ) -> None:
        for feature in case.features.features:
            if case.original[feature.name] is None:
                if any(model.features.by_name[feature.name].filler != feature.filler for model in models):
                    raise FalseClaim(f"{feature.name} is missing, and the models fill it in differently")
            elif case.delta * feature.noise_scale and any(feature.name in one.space.integer_inputs for one in models):
                raise FalseClaim(f"noise takes {feature.name} where a model's integer input cannot go")
        classifier = models[0]
        self.case, self.features, self.start = case, case.features.features, aged(case.features, case.original, wait)
        self.inputs, self.wait = classifier.space.size, wait
        self.pieces = [list(self._pieces(classifier, one, marks.get(one.name, ()))) for one in self.features]
        if sum(len(rule.require) * len(rule.when) for rule in case.features.rules) > math.isqrt(MAX_ENTRIES):
            raise FalseClaim("the rules can be met in too many ways")
        clauses = list(self._clauses())
        self.pieces += [[Piece(0.0, 0.0)] * len(clause) for clause in clauses if len(clause) > 1]
        self.first = np.cumsum([0, *map(len, self.pieces)])
        self.owner = np.repeat(np.arange(len(self.pieces)), np.diff(self.first))
        if len(self.owner) * (2 + sum(len(way) for clause in clauses for way in clause)) > MAX_ENTRIES:
            raise FalseClaim("the moves fall into too many pieces")
        start, end, feeds, _, *others = zip(*chain(*self.pieces), strict=True)
        self.ends, self.feeds, table = np.array([start, end], np.float64), np.array(feeds), np.array(others, np.float64)
        moved, self.price, self.rate, self.width, self.least, self.most, self.anchor, self.spacing = table
        self.reach = np.abs(self.ends).max(axis=0)
        if not np.all(self.reach + self.width <= LARGEST):
            raise FalseClaim("a feature can move without end")
        rows = [self.within(case.ceiling)]
        if (most := case.features.max_features_changed) is not None:
            rows.append(self.row(-moved, 0 * moved, most - (wait > 0)))
        self.rows = np.array(rows + list(self._rule_rows(clauses, deadline)))

    def within(self, ceiling: float) -> Floats:
        """The row of the plans that cost no more."""
        spare = ceiling - self.wait * self.case.features.time.cost
        dearest = np.maximum.reduceat((self.price + self.rate * self.ends).max(axis=0), self.first[:-1]).sum()
        return self.row(-self.price, -self.rate, min(spare + SLACK * ceiling, 2 * dearest + 1))

    def row(self, intercepts: Floats, slopes: Floats, constant: Floats | float) -> Floats:
        size = np.abs(intercepts).sum(axis=-1) + np.abs(slopes) @ self.reach + np.abs(constant)
        return np.concatenate([intercepts, slopes, np.array([constant, size]).T], axis=-1)

    def terms(self, rows: Floats, ends: Floats) -> Floats:
        """The rows' terms at both ends of each piece."""
        return rows[:, None, : len(self.owner)] + rows[:, None, len(self.owner) : -2] * ends

    def noise(self, values: Floats) -> tuple[Floats, Floats]:
        """The ends of the noise around a value of each piece, rounded inwards."""
        width = self.width * (1 - SLACK)
        low, high = np.nextafter(values - width, values), np.nextafter(values + width, values)
        return np.minimum(values, np.maximum(low, self.least)), np.maximum(values, np.minimum(high, self.most))

    @cached_property
    def hull(self) -> Region:
        """The box of the space that holds every plan's noise."""
        (low, high), (lower, upper), groups = self.noise(self.ends), np.zeros((2, self.inputs)), list[tuple[int, ...]]()
        for variable, feature in enumerate(self.features):
            at = slice(*self.first[variable : variable + 2])
            single = feature.is_number or at.stop - at.start == 1
            lower[self.feeds[at]], upper[self.feeds[at]] = low[:, at].min() * single, high[:, at].max()
            groups += [] if single else [tuple(self.feeds[at].tolist())]
        whole = np.isin(np.arange(self.inputs), list(chain(*groups)))
        return Region(lower, upper, whole if groups else None, tuple(groups))

    def _pieces(self, classifier: Classifier, feature: Feature, marks: Sequence[float]) -> Iterator[Piece]:
        value, before = self.start[feature.name], self.case.original[feature.name]
        room, at, unit = full_room(feature, value), classifier.space.slots[feature.name].start, feature.unit_cost
        for choice in room.choices:
            price = unit * abs(distance(feature, value, choice))
            yield Piece(1.0, 1.0, at + feature.levels[choice], choice, choice != value, price)
        if not feature.is_number:
            return
        here, width = feature.number(value), 0.0 if feature.holds_code(value) else self.case.delta * feature.noise_scale
        far = self.case.ceiling / unit * (1 + SLACK) + SLACK * abs(here) if unit else math.inf
        low, high = max(room.low, here - far), min(room.high, here + far)
        points = {here} | ({feature.number(before)} if low <= feature.number(before) <= high else set())
        gaps = [(math.nextafter(point, -math.inf), math.nextafter(point, math.inf)) for point in points]
        gaps += [(code - 0.99 * DUST, code + 0.99 * DUST) for code in room.codes if abs(code) < 1e9]
        gaps += [(mark, math.nextafter(mark, math.inf)) for mark in marks]
        spans, covered = [], low
        for (_, start), (end, _) in pairwise([(low, low), *sorted(gaps), (high, high)]):
            spans.append((covered := max(covered, start), min(end, high)))
        anchor, spacing = feature.grid or (0.0, 0.0)
        snapped = on_grid(np.array(spans).T, np.array(anchor), np.array(spacing)).T.tolist()
        for start, end in sorted(
            [[point, point] for point in points] + [span for span in snapped if span[0] <= span[1]]
        ):
            rate = math.copysign(unit, start - here) * (start != here)
            still = self.case.noise == "changed" and start == feature.number(before)
            noise = 0.0 if still else width, *(feature.range or (-math.inf, math.inf))
            yield Piece(
                start, end, at, None, start != here, -rate * here, rate, *noise, anchor, spacing * (start < end)
            )

    def _clauses(self) -> Iterator[list[list[tuple[Comparison, int, bool]]]]:
        """A plan meets each clause in one of its ways. In that, every sign · total is ≥ 0, or > 0 if it is strict."""
        for rule in self.case.features.rules:
            for required in () if rule.lapses(self.case.original) else rule.require:
                tests = [*((test, True) for test in rule.when), (required, False)]
                yield [[(test, *side) for side in way] for test, negated in tests for way in test.ways(negated)]

    def _rule_rows(self, clauses: list[list[list[tuple[Comparison, int, bool]]]], deadline: float) -> Iterator[Floats]:
        """Where a clause has several ways, the pieces that choose another add enough for a row to hold anyway."""
        choices = iter(self.first[len(self.features) :])
        for clause in clauses:
            first = next(choices) if len(clause) > 1 else 0
            for number, way in enumerate(clause):
                for side in way:
                    if time.monotonic() > deadline:
                        raise TimeoutError
                    intercepts, slopes, constant = self._side(*side)
                    least = np.minimum.reduceat((intercepts + slopes * self.ends).min(axis=0), self.first[:-1]).sum()
                    intercepts[[first + other for other in range(len(clause)) if other != number]] = max(
                        -least - constant, 0.0
                    )
                    yield self.row(intercepts, slopes, constant)

    def _side(self, test: Comparison, sign: int, strict: bool) -> tuple[Floats, Floats, float]:
        """sign · total ≥ 0. Rounding cannot tell > from ≥, so what is strict is also argued in exact arithmetic.

        A total that only takes multiples of 1/n must reach 1/n. And a piece with which it cannot pass 0 is barred.
        """
        (intercepts, slopes), bests = np.zeros((2, len(self.owner))), {}
        parts: list[Fraction | int] | None = [test.constant]
        for name in dict.fromkeys(term.feature.name for term in test.terms):
            own = Comparison(tuple(term for term in test.terms if term.feature.name == name), 0, test.relation)
            feature = self.features[variable := self.case.features.names.index(name)]
            pieces, at = self.pieces[variable], slice(*self.first[variable : variable + 2])

            def total(value: Value, own: Comparison = own, name: str = name) -> Fraction | int:
                return sign * own.total({name: value}, self.case.original)

            offsets = [total(0)] if feature.is_number else [total(piece.label) for piece in pieces]
            weight = total(1) - offsets[0] if feature.is_number else 0
            intercepts[at], slopes[at] = list(map(float, offsets)), float(weight)
            if strict:
                ends = ((total(piece.start), total(piece.end)) for piece in pieces)
                bests[at.start] = list(map(max, ends)) if feature.is_number else offsets
                unit = _unit(pieces, float(self.reach[at].max()))
                parts = None if parts is None or unit is None else [*parts, *offsets, weight * unit]
        constant, best = sign * test.constant, sign * test.constant + sum(map(max, bests.values()))
        penalty = 2 * self.row(intercepts, slopes, float(constant))[-1] + 1
        for first, own_bests in bests.items():
            others = best - max(own_bests)
            intercepts[[first + place for place, one in enumerate(own_bests) if others + one <= 0]] -= penalty
        if strict and parts is not None:
            constant -= Fraction(1, math.lcm(*(part.denominator for part in parts)))
        return intercepts, slopes, float(constant)


def _unit(pieces: Sequence[Piece], reach: float) -> Fraction | None:
    """A number of which each value prints as a multiple, if the pieces are points or on a grid of short decimals."""
    spread = [piece for piece in pieces if piece.start < piece.end]
    grid = math.lcm(*(as_printed(part).denominator for piece in spread[:1] for part in (piece.anchor, piece.spacing)))
    if spread and not (spread[0].spacing and reach < 1e15 and 10 ** (15 - len(str(int(reach)))) % grid == 0):
        return None
    return Fraction(1, math.lcm(grid, *(as_printed(one.start).denominator for one in pieces if one.start == one.end)))


@np.errstate(all="ignore")
def on_grid(ends: Floats, anchor: Floats, spacing: Floats) -> Floats:
    """Starts and ends, along the second axis from last, moved inwards past no value of their grid."""
    way, inexact = np.array([[1.0], [-1.0]]), (spacing != 1) | (anchor != 0)
    if not (spacing * inexact).any():
        return np.where(spacing, way * np.ceil(way * ends), ends)
    dust = SLACK * (np.abs(ends) + np.abs(anchor) + spacing) * inexact
    nearest = way * anchor + np.ceil((way * (ends - anchor) - dust) / spacing) * spacing - dust
    return way * np.where(np.isfinite(nearest), np.maximum(way * ends, nearest), way * ends)
