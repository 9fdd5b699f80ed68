"""Why a person misses the target, by comparison with a typical peer.

Every question here is about *mixtures*: the person, with some features at their typical values. A row of `chosen` says
which, with a column for each feature that differs.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, compress, islice
from typing import Any

import numpy as np
from numpy.typing import NDArray

from surefoot.choices import Noise
from surefoot.claims.classifier import Classifier
from surefoot.claims.noise import noise_box
from surefoot.claims.reasons import EnoughClaim
from surefoot.engine.settings import Settings
from surefoot.engine.solve import solve
from surefoot.errors import InputError
from surefoot.explain.integer_inputs import in_whole_steps, integer_inputs
from surefoot.explain.results import ReasonsResult
from surefoot.features.actions import changed
from surefoot.features.feature import Point
from surefoot.graph.layers import Floats
from surefoot.graph.query import Proved, Refuted
from surefoot.proof.certificate import Draft

MOST_REASONS = 4
"""Regulation B's commentary holds that more than four are not likely to help an applicant."""

EXACT_UP_TO = 14
"""Shapley values are exact for this many features. For more, about as many mixtures are sampled: 2¹⁴."""

MAX_FEATURES = 1000

BATCH = 2048
"""Mixtures evaluated at once, which bounds the memory and how late a time-out is noticed."""

ROUNDING = 1e-9
"""A Shapley value below this share of the largest is put down to rounding."""


class Mixtures:
    def __init__(self, model: Classifier, person: Point, typical: Point, target: int) -> None:
        if len(person) > MAX_FEATURES:
            raise InputError(f"Reasons are for models with at most {MAX_FEATURES:,} features.", "model")
        typical = dict(zip(person, typical.values(), strict=True))
        for one in map(model.features.feature, integer_inputs([model])):  # The file cannot be given a median of 2.5.
            if not one.holds_code(typical[one.name]):
                typical[one.name] = one.typed(in_whole_steps(one).on_grid(one.number(typical[one.name])))
        self.model, self.person, self.typical, self.target = model, person, typical, target
        self.features = changed(model.features, person, typical)
        self.ends = model.space.encode(person), model.space.encode(typical)
        self._owner = np.zeros(model.space.size, dtype=int)
        for column, feature in enumerate(self.features, 1):
            self._owner[model.space.slots[feature.name]] = column

    def margins(self, chosen: NDArray[np.bool_], ends: Sequence[Floats], settings: Settings) -> Floats:
        """The margin of each mixture of the two vectors `ends`: the person's, and the typical peer's."""
        found = []
        for batch in np.array_split(chosen, len(chosen) // BATCH + 1):
            if settings.remaining <= 0:
                raise TimeoutError
            vectors = np.where(np.pad(batch, ((0, 0), (1, 0)))[:, self._owner], ends[1], ends[0])
            found.append(self.model.margins(vectors, self.target, exact=True))
        return np.concatenate(found)

    def shapley(self, settings: Settings) -> Floats:
        """What each feature's typical value adds to the margin, on average over the orders of replacing them.

        Sampled orders are seeded, and each also runs backwards, which is exact for interactions of two features.
        """
        count = len(self.features)
        if count <= EXACT_UP_TO:
            chosen = (np.arange(2**count)[:, None] >> np.arange(count) & 1).astype(bool)
            margins, sizes = self.margins(chosen, self.ends, settings), chosen.sum(axis=1)
            weights = np.array([1 / (count * math.comb(count - 1, size)) for size in range(count)])
            return np.array([weights[sizes[~has]] @ (margins[has] - margins[~has]) for has in chosen.T])
        places = np.random.default_rng(0).random((2 ** (EXACT_UP_TO - 1) // count + 1, count)).argsort(axis=1)
        places = np.vstack([places, count - 1 - places])
        chosen = (places[:, None, :] < np.arange(count + 1)[:, None]).reshape(-1, count)
        gains = np.diff(self.margins(chosen, self.ends, settings).reshape(len(places), -1))
        return np.take_along_axis(gains, places, axis=1).mean(axis=0)

    def reasons(self, settings: Settings) -> list[dict[str, Any]]:
        """The features that count most against the person. Protected ones take their share, and are never listed."""
        points = self.shapley(settings)
        least = ROUNDING * np.abs(points).max(initial=0)
        ranked = sorted(zip(points.tolist(), self.features, strict=True), key=lambda pair: -pair[0])
        return [
            {"feature": one.name, "value": self.person[one.name], "typical": self.typical[one.name], "points": share}
            for share, one in ranked
            if least < share < math.inf and not one.protected
        ][:MOST_REASONS]

    def sets(self) -> Iterator[NDArray[np.bool_]]:
        """All sets of few enough features, none protected, in batches of one size, smallest first."""
        columns = [column for column, feature in enumerate(self.features) if not feature.protected]
        for size in range(MOST_REASONS + 1):
            remaining = combinations(columns, size)
            while batch := list(islice(remaining, 8 * BATCH)):
                chosen = np.zeros((len(batch), len(self.features)), dtype=bool)
                np.put_along_axis(chosen, np.array(batch, dtype=int), True, axis=1)
                yield chosen


def with_enough(
    result: ReasonsResult, mixtures: Mixtures, delta: float, noise: Noise, settings: Settings
) -> ReasonsResult:
    """Add a smallest set of features whose typical values are proved δ-robust.

    A counterexample to one set lies some fraction of the way across each noise interval. The point at those fractions
    lies in any other set's box too, so one batch of margins rules out most of the others without a query.
    """
    model, person, target = mixtures.model, mixtures.person, mixtures.target
    boxes = [noise_box(model, end, delta, noise, person) for end in (person, mixtures.typical)]
    for chosen in mixtures.sets():
        least = mixtures.margins(chosen, mixtures.ends, settings)
        while (least > 0).any():
            chosen, least = chosen[least > 0], least[least > 0]
            best = int(least.argmax())
            typical = {one.name: mixtures.typical[one.name] for one in compress(mixtures.features, chosen[best])}
            box = noise_box(model, person | typical, delta, noise, person)
            outcome, least[best] = solve(model.query(box, target), settings.share(0.5)), 0.0
            if isinstance(outcome, Proved):
                claim = EnoughClaim(
                    target=model.classes[target], delta=delta, original=person, typical=typical, noise=noise
                )
                draft = None if outcome.proof is None else Draft([model], claim, [outcome.proof])
                return replace(
                    result, enough=list(typical), evidence=outcome.evidence, _draft=draft, _fallback=draft and result
                )
            if isinstance(outcome, Refuted):
                width = box.upper - box.lower
                across = np.divide(outcome.witness - box.lower, width, out=np.full(len(width), 0.5), where=width > 0)
                ends = [np.minimum(one.lower + across * (one.upper - one.lower), one.upper) for one in boxes]
                least = np.minimum(least, mixtures.margins(chosen, ends, settings))
            elif settings.remaining <= 0:
                raise TimeoutError
            elif not result.reason:
                result = replace(result, reason=f"a set of {len(typical)} was left open: {outcome.reason}")
    return result
