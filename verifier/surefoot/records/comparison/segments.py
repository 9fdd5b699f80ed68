"""A few short descriptions of the people among whom the lost, or the gained, are concentrated.

A beam search joins conditions, and scores a segment by the log-likelihood ratio of "its rate is higher than the rest's"
against "all share one rate". Each condition must add more than the logarithm of the number on offer, which is about
what the best of them would add by chance. People whom one segment covers are left out of the search for the next.
"""

import math
from array import array
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.claims.words import number
from surefoot.features.feature import Feature
from surefoot.inputs.explanations.item import Json
from surefoot.records.record import Rows

DIRECTIONS = ("lost", "gained")
MAX_SEGMENTS = 10
MAX_CONDITIONS = 3
LEAST_ODDS = 2
"""Within a segment, the odds of the change are at least this many times everyone's."""

BEAM = 8
CUTS = 64
"""The most thresholds that are tried for one feature."""

_Places = NDArray[np.intp]


@dataclass(frozen=True)
class _Column:
    """Each person's `level`, and the conditions on offer: their `words`, and which levels each `takes`."""

    level: NDArray[np.uint8]
    words: list[str]
    takes: NDArray[np.bool_]

    def among(self, people: _Places, choice: int) -> _Places:
        return people[self.takes[choice][self.level[people]]]


def find_segments(rows: Rows, features: Mapping[str, Feature]) -> list[Json]:
    """The counts are of everyone whom a segment's conditions cover, so segments may overlap."""
    outcomes, cells, words = array("b"), dict[str, "array[float]"](), dict[str, dict[Any, int]]()
    for row in rows():
        if row["outcome"] != "unreadable":
            outcomes.append(DIRECTIONS.index(row["outcome"]) if row["outcome"] in DIRECTIONS else -1)
            for name, value in row["original"].items():
                if name in features and not features[name].is_number:
                    value = (known := words.setdefault(name, {})).setdefault(value, len(known))
                cells.setdefault(name, array("d")).append(math.nan if value is None else value)
    columns = [_column(name, np.frombuffer(values), words.get(name)) for name, values in cells.items()]
    found = [
        (score, segment | {"direction": direction})
        for place, direction in enumerate(DIRECTIONS)
        for score, segment in _covering(columns, np.array(outcomes) == place)
    ]
    best = [segment for _, segment in sorted(found, key=lambda pair: -pair[0])[:MAX_SEGMENTS]]
    return sorted(best, key=lambda segment: DIRECTIONS.index(segment["direction"]))


def _column(name: str, values: NDArray[np.float64], words: dict[Any, int] | None) -> _Column:
    if words is not None:
        common = np.argsort(-np.bincount(values.astype(int)), kind="stable")[:CUTS]
        level = np.full(len(words), len(common), np.uint8)
        level[common], listed = np.arange(len(common)), list(words)
        texts = [f"{name} {sign} {listed[one]!r}" for sign in ("==", "!=") for one in common]
        equal = np.eye(len(common), len(common) + 1, dtype=bool)
        return _Column(level[values.astype(int)], texts, np.vstack([equal, ~equal]))
    missing = np.isnan(values)
    if len(cuts := np.unique(values[~missing])) > CUTS:
        cuts = np.quantile(values[~missing], np.arange(1, CUTS + 1) / CUTS, method="inverted_cdf")
        cuts = np.unique([float(f"{cut:.4g}") for cut in cuts] if cuts[-1] - cuts[0] > abs(cuts[0]) / 10 else cuts)
    levels = np.arange(len(cuts) + 2)
    below, gap = levels <= np.arange(len(cuts))[:, None], levels == levels[-1]
    texts = [f"{name} {sign} {number(cut)}" for sign in ("<=", ">") for cut in cuts.tolist()] + [f"{name} is missing"]
    level = np.where(missing, levels[-1], np.searchsorted(cuts, values)).astype(np.uint8)
    return _Column(level, texts, np.vstack([below, ~below & ~gap, gap]))


def _covering(columns: list[_Column], changed: NDArray[np.bool_]) -> Iterator[tuple[float, Json]]:
    left, usual = np.arange(len(changed)), changed.mean() if len(changed) else 0
    for _ in range(MAX_SEGMENTS if usual else 0):
        score, conditions = _best(columns, changed, left)
        inside = np.arange(len(changed))
        for column, choice in conditions:
            inside = columns[column].among(inside, choice)
        rate = changed[inside].mean()
        if not conditions or rate * (1 - usual) < LEAST_ODDS * usual * (1 - rate):
            return
        texts = [
            columns[column].words[choice] for column, choice in sorted(conditions, key=lambda one: (one[0], -one[1]))
        ]
        yield score, {"conditions": texts, "people": len(inside), "changed": int(changed[inside].sum())}
        left = np.setdiff1d(left, inside, assume_unique=True)


def _best(columns: list[_Column], changed: NDArray[np.bool_], left: _Places) -> tuple[float, list[tuple[int, int]]]:
    """The best segment of the people who are `left`, as pairs of a column and its condition; none if all are chance."""
    price, totals = (
        math.log(max(sum(len(column.words) for column in columns), 2)),
        (len(left), int(changed[left].sum())),
    )
    best: tuple[float, list[tuple[int, int]]] = 0.0, []
    beam = [(best[1], left)]
    for depth in range(1, MAX_CONDITIONS + 1):
        offers = []
        for conditions, people in beam:
            hits = people[changed[people]]
            for place, column in enumerate(columns):
                covered, hit = (
                    column.takes @ np.bincount(column.level[some], minlength=column.takes.shape[1])
                    for some in (people, hits)
                )
                scores = _scores(covered, hit, *totals) - depth * price
                choice = int(scores.argmax())
                offers.append((float(scores[choice]), [*conditions, (place, choice)], people))
        offers = sorted(offers, key=lambda offer: -offer[0])[:BEAM]
        best = max([best, *(offer[:2] for offer in offers)], key=lambda offer: offer[0])
        beam = [(met, columns[met[-1][0]].among(people, met[-1][1])) for _, met, people in offers]
    return best


def _scores(people: Any, hits: Any, everyone: int, all_hits: int) -> NDArray[np.float64]:
    """Rounded, so that the last bits of a platform's logarithm do not choose."""

    def fit(whole: Any, part: Any) -> Any:
        return sum(count * np.log(np.maximum(count, 1) / np.maximum(whole, 1)) for count in (part, whole - part))

    ratio = fit(people, hits) + fit(everyone - people, all_hits - hits) - fit(everyone, all_hits)
    return np.where(hits * everyone > all_hits * people, np.round(ratio, 6), 0.0)
