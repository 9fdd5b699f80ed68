"""The states that a tree is fitted to: drawn from the whole domain, or taken from the user's data."""

from collections.abc import Iterable, Iterator
from os import PathLike
from typing import Any, TypeAlias

import numpy as np

from surefoot.claims.cell import Cell
from surefoot.errors import InputError
from surefoot.explain.policy.fit import SAMPLES
from surefoot.features.feature import DUST, Feature, Point, Value
from surefoot.features.file import FeatureSet
from surefoot.features.points import read_point
from surefoot.features.space import Space
from surefoot.graph.layers import Floats
from surefoot.inputs.tables import read_rows

CODE_SHARE = 0.1
"""How often a drawn state holds a code in a feature that has some."""

MIN_ROWS = 10

Data: TypeAlias = str | PathLike[str] | Iterable[Any]
"""The path of a table, a data frame, or points."""


def draw_vectors(space: Space, domain: Cell) -> Floats:
    """Uniform over each feature's range or categories, with a share of codes."""
    rng, vectors = np.random.default_rng(0), np.zeros((SAMPLES, space.size))
    for feature in space.features.features:
        start = space.slots[feature.name].start
        if not feature.is_number:
            vectors[np.arange(SAMPLES), start + rng.integers(len(feature.values), size=SAMPLES)] = 1.0
            continue
        low, high = map(float, domain.box[feature.name])
        whole = feature.type == "integer"
        drawn = rng.uniform(low, high + whole, SAMPLES)
        vectors[:, start] = np.minimum(np.floor(drawn) if whole else drawn, high)
        if feature.codes:
            coded = rng.random(SAMPLES) < CODE_SHARE
            vectors[coded, start] = rng.choice(feature.codes, np.count_nonzero(coded))
    return vectors


def read_vectors(space: Space, domain: Cell, data: Data, encoding: str | None = None) -> tuple[Floats, int]:
    """At most `SAMPLES` rows of the data, in random order; and how many rows lie outside the domain."""
    rng, features = np.random.default_rng(0), space.features.features
    kept: list[Floats] = []
    seen = outside = 0
    for given in _points(space.features, data, encoding):
        point = {feature.name: _dusted(feature, given[feature.name]) for feature in features}
        if not domain.contains(point, features):
            outside += 1
            continue
        seen += 1
        if seen <= SAMPLES:
            kept.append(space.encode(point))
        elif (place := rng.integers(seen)) < SAMPLES:  # Reservoir sampling: every row has the same chance.
            kept[place] = space.encode(point)
    if seen < MIN_ROWS:
        message = f"The data has {seen} rows within the features' ranges ({outside} are outside), and a tree needs"
        raise InputError(f"{message} {MIN_ROWS}. Give more, or none to sample the ranges instead.", "data")
    return rng.permutation(np.array(kept)), outside


def _points(features: FeatureSet, data: Data, encoding: str | None) -> Iterator[Point]:
    if isinstance(data, str | PathLike):
        for row in read_rows(data, features, encoding=encoding):
            if row.point is None:
                raise InputError(f"{data}, row {row.number}: {row.error}", "data")
            yield row.point
        return
    for number, values in enumerate(data.to_dict("records") if hasattr(data, "to_dict") else data, 1):
        try:
            yield read_point(features, values)
        except InputError as error:
            raise InputError(f"Row {number} of the data: {error}", "data") from None


def _dusted(feature: Feature, value: Value) -> Value:
    """The code, end of the range or whole number that a value stands for, if it is only float dust away."""
    if isinstance(value, str) or value is None or feature.range is None:
        return value
    low, high = feature.range
    inside = min(max(value, low), high)
    for exact in (*feature.codes, round(inside) if feature.type == "integer" else inside):
        if abs(value - exact) <= DUST:
            return exact
    return value
