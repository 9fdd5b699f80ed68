"""Claims about why a person got their decision: these few features are enough; protected ones do or do not matter."""

from collections.abc import Sequence
from itertools import combinations
from typing import Literal

from pydantic import Field

from surefoot.choices import Noise
from surefoot.claims.cell import Cell
from surefoot.claims.claim import Amount, Claim, FalseClaim, exact_point
from surefoot.claims.classifier import Classifier
from surefoot.claims.noise import noise_box, noise_scales
from surefoot.claims.words import noise_words, number, point_words
from surefoot.errors import InputError
from surefoot.features.feature import Feature, Point, Value
from surefoot.graph.query import Query

MAX_MISSING = 10


class EnoughClaim(Claim):
    """`original`, with just the features of `typical` at those values, is δ-robust. None of them is protected."""

    kind: Literal["enough"] = "enough"
    target: str
    delta: Amount
    original: Point
    typical: Point
    noise: Noise = "all"

    def to_prove(self, classifier: Classifier, others: Sequence[Classifier] = ()) -> Sequence[Query]:
        original = exact_point(classifier, self.original, "person")
        point = exact_point(classifier, original | self.typical, "person with typical values")
        if any(feature.name in self.typical for feature in protected(classifier)):
            raise FalseClaim("a protected feature is given as a reason")
        region = noise_box(classifier, point, self.delta, self.noise, original)
        return [classifier.query(region, classifier.class_index(self.target))]

    def describe(self, classifier: Classifier) -> list[str]:
        scales = noise_scales(classifier, self.original | self.typical, self.noise, self.original)
        return [
            f"Enough: with just these values replaced, every input within noise δ = {number(self.delta)} "
            f"gets {self.target!r}: {point_words(self.typical)}.",
            f"The person: {point_words(self.original)}.",
            "It is not claimed that these values are typical, that the person can reach them, or that no fewer do.",
            *noise_words(classifier, scales, self.noise),
        ]


class ProtectedClaim(Claim):
    """`point` gets `target`. Other values of the protected features alone can change that, if it `depends`, or not.

    There is a query for each set of them that could be missing. The counterexample's set is `missing`.
    """

    kind: Literal["protected"] = "protected"
    target: str
    point: Point
    depends: bool
    missing: list[str] = Field(default_factory=list)

    def to_prove(self, classifier: Classifier, others: Sequence[Classifier] = ()) -> Sequence[Query]:
        if self.missing not in (missing_sets(classifier) if self.depends else [[]]):
            raise FalseClaim("`missing` does not fit the protected features")
        return [] if self.depends else [self.query(classifier, missing) for missing in missing_sets(classifier)]

    def to_refute(self, classifier: Classifier, others: Sequence[Classifier] = ()) -> Query | None:
        return self.query(classifier, self.missing) if self.depends else None

    def query(self, classifier: Classifier, missing: list[str]) -> Query:
        """A protected feature takes all its range, its codes, and the person's value even if that is none of these."""
        point, target = exact_point(classifier, self.point, "person"), classifier.class_index(self.target)
        if classifier.decide(point) != target:
            raise FalseClaim(f"the person does not get {self.target!r}")
        moving = [one for one in protected(classifier) if one.name not in missing]
        free, values = Cell.domain(moving), dict[str, tuple[Value, ...]]()
        for one in classifier.features.features:
            own = None if one.name in missing else point[one.name]
            if one not in moving:
                values[one.name] = (one.number(own) if one.is_number else own,)
            else:
                listed = free.values.get(one.name, ())
                values[one.name] = listed if own is None or free.contains(point, [one]) else (*listed, own)
        return classifier.query(Cell(free.box, values).region(classifier.space), target)

    def describe(self, classifier: Classifier) -> list[str]:
        free = Cell.domain(features := protected(classifier))
        domains = (free.words(one) + " or missing" * (one.filler is not None) for one in features)
        return [
            f"Depends on protected features: the counterexample differs only in those, and loses {self.target!r}."
            if self.depends
            else f"Independent of protected features: the person gets {self.target!r} whatever values those have.",
            f"The person: {point_words(self.point)}.",
            f"The protected features: {'; '.join(domains) or 'none'}.",
            "No other feature moves, so nothing is claimed of features that stand in for a protected one.",
        ]


def protected(classifier: Classifier) -> list[Feature]:
    return [feature for feature in classifier.features.features if feature.protected]


def missing_sets(classifier: Classifier) -> list[list[str]]:
    """Every set of the protected features that could be missing together, smallest first."""
    names = [one.name for one in protected(classifier) if one.filler is not None]
    if len(names) > MAX_MISSING:
        raise InputError(f"At most {MAX_MISSING} protected features may allow a missing value.", "features")
    return [list(chosen) for size in range(len(names) + 1) for chosen in combinations(names, size)]
