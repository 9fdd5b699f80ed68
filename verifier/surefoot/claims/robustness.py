"""Claims about the noise around one point: a check's verdict, and a radius."""

from collections.abc import Sequence
from typing import Literal

from surefoot.choices import Noise
from surefoot.claims.claim import Amount, Claim, FalseClaim, exact_point
from surefoot.claims.classifier import Classifier
from surefoot.claims.noise import noise_box, noise_scales
from surefoot.claims.words import listing, noise_words, number, point_words
from surefoot.features.feature import Point
from surefoot.graph.query import Query


class NoiseClaim(Claim):
    """The fields that fix a family of noise boxes, one for each δ. A counterexample is run with the `model_changes`."""

    target: str
    point: Point
    noise: Noise = "all"
    original: Point | None = None
    model_changes: dict[str, str] | None = None

    may_drift = True
    unless_none = ("model_changes",)

    def query_at(self, classifier: Classifier, delta: float) -> Query:
        point = exact_point(classifier, self.point, "point")
        original = None if self.original is None else exact_point(classifier, self.original, "original")
        region = noise_box(classifier, point, delta, self.noise, original)
        return classifier.query(region, classifier.class_index(self.target))

    def refutation(self, classifier: Classifier, delta: float | None) -> Query | None:
        if self.model_changes and (delta is None or not classifier.drift):
            raise FalseClaim("only a counterexample under drift comes with changes to the model")
        return None if delta is None else self.query_at(classifier.changed(self.model_changes), delta)

    def setting(self, classifier: Classifier) -> list[str]:
        scales = noise_scales(classifier, self.point, self.noise, self.original)
        changes = (
            [f"The counterexample is run with these weights changed: {listing(self.model_changes)}."]
            if self.model_changes
            else []
        )
        return [*changes, f"The point: {point_words(self.point)}.", *noise_words(classifier, scales, self.noise)]

    def all_get(self, delta: float) -> str:
        return f"every input within noise δ = {number(delta)} of the point gets {self.target!r}"

    def one_misses(self, delta: float) -> str:
        return f"the counterexample lies within noise δ = {number(delta)} of the point and does not get {self.target!r}"


class CheckClaim(NoiseClaim):
    """The point is δ-robust for the target, or a counterexample shows that it is not."""

    kind: Literal["check"] = "check"
    verdict: Literal["robust", "not_robust"]
    delta: Amount

    def to_prove(self, classifier: Classifier, others: Sequence[Classifier] = ()) -> Sequence[Query]:
        return [self.query_at(classifier, self.delta)] if self.verdict == "robust" else []

    def to_refute(self, classifier: Classifier, others: Sequence[Classifier] = ()) -> Query | None:
        return self.refutation(classifier, self.delta if self.verdict == "not_robust" else None)

    def describe(self, classifier: Classifier) -> list[str]:
        if self.verdict == "robust":
            return [f"Robust: {self.all_get(self.delta)}.", *self.setting(classifier)]
        return [f"Not robust: {self.one_misses(self.delta)}.", *self.setting(classifier)]


class RadiusClaim(NoiseClaim):
    """The point is robust at `proved` and not at `refuted`. A missing end claims nothing."""

    kind: Literal["radius"] = "radius"
    proved: Amount | None
    refuted: Amount | None

    def to_prove(self, classifier: Classifier, others: Sequence[Classifier] = ()) -> Sequence[Query]:
        if self.proved is not None and self.refuted is not None and self.proved >= self.refuted:
            raise FalseClaim("the radius is said to be proved at a δ that is also refuted")
        return [] if self.proved is None else [self.query_at(classifier, self.proved)]

    def to_refute(self, classifier: Classifier, others: Sequence[Classifier] = ()) -> Query | None:
        return self.refutation(classifier, self.refuted)

    def describe(self, classifier: Classifier) -> list[str]:
        ends = [] if self.proved is None else [self.all_get(self.proved)]
        ends += [] if self.refuted is None else [self.one_misses(self.refuted)]
        return [f"Radius: {'; '.join(ends)}.", *self.setting(classifier)]
