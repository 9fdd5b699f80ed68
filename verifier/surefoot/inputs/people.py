"""A table of real people, kept with a model, and how far someone is from those whom the model gives a class.

The distance sums, over the features, |difference| / the feature's standard deviation in the table. Where either
value is a category, an ordinal or a code, the term is 0 if they are equal and else 1. No message shows a cell or an id.
"""

from __future__ import annotations

import copy
import hashlib
import math
import pickle
import re
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.claims.classifier import Classifier
from surefoot.errors import InputError
from surefoot.features.feature import DUST, Feature, Point, Value
from surefoot.features.points import named_after
from surefoot.features.text import EncodingGuessed, guesses_heard
from surefoot.graph.layers import Floats
from surefoot.inputs.explanations.files import as_file
from surefoot.inputs.tables import read_rows
from surefoot.inputs.tables.source import ADVICE

MAX_CELLS = 20_000_000
PERCENTILE = 95
PAIRS, FEWEST_SAMPLED = 5_000_000, 300
"""The usual distance compares about this many pairs of peers, from a sample of at least this many."""


@dataclass(frozen=True, eq=False)
class People:
    """`values` has a row for each feature and a column for each person. `coded` marks what is only equal or not."""

    features: tuple[Feature, ...]
    values: Floats = field(repr=False)
    coded: NDArray[np.bool_] = field(repr=False)
    weights: Floats

    def __len__(self) -> int:
        return self.values.shape[1]

    def only(self, chosen: Sequence[int] | np.ndarray) -> People:
        return replace(self, values=self.values.take(chosen, axis=1), coded=self.coded.take(chosen, axis=1))

    def terms(self, values: Sequence[Value]) -> Floats:
        """Each feature's part of the distance to each of these people, from values in the features' order."""
        numbers, coded = zip(*map(cell, self.features, values), strict=True)
        return self._terms(np.array(numbers)[:, None], np.array(coded)[:, None])

    @np.errstate(over="ignore", invalid="ignore")
    def _terms(self, numbers: Floats, coded: NDArray[np.bool_]) -> Floats:
        terms = self.values - numbers
        np.multiply(np.abs(terms, out=terms), self.weights[:, None], out=terms)
        np.copyto(terms, self.values != numbers, where=self.coded | coded)
        return terms

    def distance(self, point: Point) -> float:
        """To the nearest of them."""
        return float(self.terms(list(point.values())).sum(axis=0).min())

    @cached_property
    def usual_distance(self) -> float:
        """The `PERCENTILE` of one's distance to the nearest other."""
        if len(self) < 2:
            raise InputError("The table has just one peer, which shows no usual distance. Give `within`.", "within")
        sample = np.random.default_rng(0).permutation(len(self))[: max(PAIRS // len(self), FEWEST_SAMPLED)]
        sums = (self._terms(self.values[:, [one]], self.coded[:, [one]]).sum(axis=0) for one in sample)
        return float(np.percentile([np.partition(distances, 1)[1] for distances in sums], PERCENTILE))

    @cached_property
    def typical(self) -> Point:
        """A number's median, codes left out; and the commonest value of a category, or where all hold codes."""
        typical: Point = {}
        for feature, values, coded in zip(self.features, self.values, self.coded, strict=True):
            kinds, counts = np.unique(values, return_counts=True)
            middle = kinds[counts.argmax()] if coded.all() else np.median(values[~coded])
            number = None if middle == math.inf else feature.typed(middle)
            typical[feature.name] = number if feature.is_number else feature.values[int(middle)]
        return typical


def cell(feature: Feature, value: Value) -> tuple[float, bool]:
    """The value as `People` hold it, and whether it is coded. A missing value is a code of its own."""
    if not feature.is_number:
        return float(feature.levels[value]), True
    if value is None:
        return math.inf, True
    code = next((code for code in feature.codes if abs(float(value) - code) <= DUST), None)
    return (float(value), False) if code is None else (float(code), True)


def with_people(model: Classifier, table: Any, encoding: str | None = None, name: str | None = None) -> Classifier:
    """The model with a table of real people: a path, a data frame or a list of rows. The same content is read once."""
    if table is None:
        return model
    with TemporaryDirectory() as scratch:
        if isinstance(table, str | PathLike):
            name, table = name or str(table), as_file(table, "like", Path(scratch))
            content = table.read_bytes() if table.is_file() else b""
        else:
            name, table = "The table of people", list(table) if hasattr(table, "__next__") else table
            content = pickle.dumps(table)
        known = _Table(hashlib.sha256(content).digest(), encoding, name, [table, Path(scratch)])
        # A guess at the encoding quotes cells. Only features' values are read, and a garbled one is an error.
        with guesses_heard() as guesses, warnings.catch_warnings(action="ignore", category=EncodingGuessed):
            try:
                return _loaded(model, known)
            finally:
                guesses |= dict.fromkeys(guesses, f"It is not Unicode, and was read as Windows-1252. {ADVICE}")


def peers_of(model: Classifier, target: int) -> People:
    """Those of the model's people whom it gives the target."""
    if model.people is None:
        raise InputError(
            "This needs a table of real people. Give `like`; on a server, with the model's upload.", "like"
        )
    everyone, scores, chosen = model.people
    if (key := (model.decision, target)) not in chosen:  # A request may bring a range, and so a decision, of its own.
        chosen[key] = everyone.only(np.flatnonzero([model.decide_scores(own) == target for own in scores]))
    if not len(chosen[key]):
        raise InputError(f"The model gives {model.classes[target]!r} to nobody in the table of people.", "like")
    return chosen[key]


@dataclass(frozen=True)
class _Table:
    """Known by its content. `source` is emptied on reading, so that the cache keeps no frame alive."""

    digest: bytes
    encoding: str | None
    name: str = field(compare=False)
    source: list[Any] = field(compare=False)


@lru_cache(maxsize=4)
def _loaded(model: Classifier, table: _Table) -> Classifier:
    scratch, named, cells, vectors = table.source.pop(), model, [], []
    for row in read_rows(as_file(table.source.pop(), "like", scratch), model.features, table.name, table.encoding):
        if row.point is None:
            raise InputError(f"{table.name}, row {row.number}: {_fault(named, row.error or '')}.", "like")
        if row.number * len(row.point) > MAX_CELLS:
            raise InputError(f"{table.name} has more than {MAX_CELLS:,} cells. Give a sample of it.", "like")
        named = model.read(row.point)[0] if named_after(named.features, row.point) is not named.features else named
        point = dict(zip(named.features.names, row.point.values(), strict=True))
        cells.append(np.array(list(map(cell, named.features.features, point.values()))))
        vectors.append(named.space.encode(point))
    values, coded = np.array(cells).T
    spreads = [float(own[codes == 0].std()) if not codes.all() else 0 for own, codes in zip(values, coded, strict=True)]
    weights = np.array([1 / spread if 1e-100 < spread < math.inf else 1.0 for spread in spreads])
    everyone = People(named.features.features, values, coded == 1, weights)
    result = copy.copy(model)
    result.people = everyone, named.space.run(np.array(vectors)).astype(np.float64), {}
    return result


def _fault(model: Classifier, error: str) -> str:
    """What a reader's error is about, without the cell that it quotes."""
    said = error.partition("): ")[2]
    name = max((name for name in model.features.names if said.startswith(name)), key=len, default=None)
    if name and ", which could mean " in said:
        return f"its {name} has two readings. Write it without a thousands separator, or with a fourth decimal"
    if name:
        return f"its {name} is empty, or no value of that feature"
    if "a spreadsheet's summary" in said:
        return "it looks like a spreadsheet's summary, not a person. Remove the row"
    widths = re.match(r"it has \d+ cells, but the header has \d+", said)
    return widths[0] if widths else "it cannot be read as a person"
