"""Semi-factuals: how far features can go, provably, before the decision might change."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from surefoot.choices import Noise
from surefoot.claims.classifier import Classifier
from surefoot.claims.semifactual import SemifactualClaim, path_box, ranges_between
from surefoot.engine.settings import TIMED_OUT, Settings
from surefoot.explain.check import check_result, with_draft
from surefoot.explain.counterexamples import prove_or_flip
from surefoot.explain.radius import radius as measure_radius
from surefoot.explain.results import PlanResult, changes_between
from surefoot.explain.semifactual_room import Stretch, choose_stretches
from surefoot.features.actions import cost
from surefoot.features.feature import Point
from surefoot.graph.query import Outcome, Proved, Refuted
from surefoot.proof.certificate import Draft

TOLERANCE = 1e-4
"""How close to the largest fraction the search gets for real numbers. Steps and levels are settled exactly."""


def semifactual(
    classifier: Classifier,
    point: Point,
    settings: Settings,
    *,
    delta: float,
    noise: Noise = "all",
    vary: str | Sequence[str] | None = None,
    limits: Mapping[str, Mapping[str, Any]] | None = None,
    radius: bool = False,
) -> PlanResult:
    """Move the features in `vary` together; or each changeable one alone, and rank the moves by their length.

    There is none (`none_exists`) when noise δ changes the decision even though nothing moves.
    """
    target = classifier.own_class(point)
    choices = choose_stretches(classifier, point, target, [vary] if isinstance(vary, str) else vary or (), limits)
    search = _Search(classifier, point, target, delta, noise)
    still = search.solve(point, settings)
    if isinstance(still, Proved):
        reached = [
            search.furthest(stretches, still, settings.share(min(1.0, 2 / (len(choices) - done))))
            for done, stretches in enumerate(choices)
        ]
        reached.sort(key=lambda reach: (-reach.length, -reach.fraction))
        best, *rest = (search.result(reach) for reach in reached)
        result = best if vary else replace(best, alternatives=rest)
    else:
        result = search.failure(still, settings)
    if radius and result.point is not None:
        own = measure_radius(classifier, result.point, settings, target=target, noise=noise, original=point)
        result = replace(result, radius=own)
    return result


@dataclass(frozen=True)
class _Reach:
    """A fraction of the stretches, with the proof of its box. `reason` says why a longer one was left open."""

    stretches: Sequence[Stretch]
    fraction: float
    proved: Proved
    reason: str | None = None

    @property
    def length(self) -> float:
        return sum(stretch.length(self.fraction) for stretch in self.stretches)


@dataclass(frozen=True)
class _Search:
    classifier: Classifier
    person: Point
    target: int
    delta: float
    noise: Noise

    def far_end(self, stretches: Sequence[Stretch], fraction: float) -> Point:
        return self.person | {stretch.feature.name: stretch.at(fraction) for stretch in stretches}

    def solve(self, end: Point, settings: Settings) -> Outcome:
        region = path_box(self.classifier, self.person, end, self.delta, self.noise)
        return prove_or_flip(self.classifier, region, self.target, settings)

    def furthest(self, stretches: Sequence[Stretch], still: Proved, settings: Settings) -> _Reach:
        """Bisect on the fraction. Each far end is rounded before it is proved, and none is solved twice."""
        best, fraction, failed = _Reach(stretches, 0.0, still), 1.0, math.inf
        proved_end, failed_end, reason = self.person, None, None
        tolerance = TOLERANCE if any(stretch.continuous for stretch in stretches) else 1e-12
        while best.fraction < 1 and failed - best.fraction > tolerance:
            end = self.far_end(stretches, fraction)
            if end == proved_end:
                best = replace(best, fraction=fraction)
            elif end == failed_end:
                failed = fraction
            elif settings.remaining <= 0:
                return replace(best, reason=TIMED_OUT)
            elif isinstance(outcome := self.solve(end, settings.share(0.4)), Proved):
                best, proved_end = _Reach(stretches, fraction, outcome), end
            else:
                failed, failed_end = fraction, end
                reason = None if isinstance(outcome, Refuted) else outcome.reason
            fraction = (best.fraction + failed) / 2
        return replace(best, reason=reason)

    def result(self, reach: _Reach) -> PlanResult:
        end = self.far_end(reach.stretches, reach.fraction)
        names = [stretch.feature.name for stretch in reach.stretches]
        ranges = ranges_between(self.classifier, self.person, end, names)
        draft = None
        if reach.proved.proof is not None:
            claim = SemifactualClaim(
                target=self.classifier.classes[self.target],
                delta=self.delta,
                ranges=ranges,
                original=self.person,
                point=end,
                noise=self.noise,
            )
            draft = Draft([self.classifier], claim, [reach.proved.proof])
        return replace(
            self._unknown(reach.reason),
            status="found",
            point=end,
            changes=changes_between(self.person, end),
            cost=cost(self.classifier.features, self.person, end),
            evidence=reach.proved.evidence,
            ranges=ranges,
            fraction=max((stretch.covered(reach.fraction) for stretch in reach.stretches), default=0.0),
            _draft=draft,
        )

    def failure(self, still: Outcome, settings: Settings) -> PlanResult:
        """The answer when the person's own noise box is not proved."""
        own = check_result(self.classifier, self.person, self.delta, self.target, still)
        if own.counterexample is None:
            return self._unknown(own.reason)
        own = with_draft(own, still, self.classifier, self.person, self.noise, self.person) if settings.proof else own
        row = self._unknown(f"noise of this size can change the decision from {own.target!r} even if no feature moves")
        return replace(row, status="none_exists", counterexample=own.counterexample, _draft=own._draft)

    def _unknown(self, reason: str | None) -> PlanResult:
        own = self.classifier.classes[self.target]
        return PlanResult(status="unknown", kind="semifactual", target=own, delta=self.delta, reason=reason)
