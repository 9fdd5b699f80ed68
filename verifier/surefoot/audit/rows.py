"""The audit of one row."""

from __future__ import annotations

import json
import math
import time
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from surefoot.audit.facts import causes_of, extra_cost, outcome_of, point_facts, unchanged_as_given
from surefoot.audit.item import Item, Json
from surefoot.audit.repair import repair
from surefoot.audit.settings import AuditSettings
from surefoot.claims.classifier import Classifier
from surefoot.engine import solve
from surefoot.errors import InputError
from surefoot.explain.check import check
from surefoot.explain.options import Options
from surefoot.explain.radius import radius
from surefoot.explain.results import CheckResult, Result
from surefoot.features.feature import Point
from surefoot.network.query import Proved

__all__ = ["AuditSettings", "Finding", "PackedFinding", "audit_row", "row_seconds", "unknown_finding", "warm_up"]

NOT_FOUND = "the tool found no explanation"

RADIUS_SHARE = 1 / 150
"""The most of a row's time-out that its radius may take. A bracket that is left wide changes no verdict, and
each second of search makes proofs that take `verify` ten or more to check."""

_FIELDS = (
    *("id", "row", "kind", "outcome", "verdict", "delta", "target", "counterexample", "evidence", "feasible"),
    *("problems", "reason", "valid", "valid_rounded", "valid_within_limits", "reachable", "obstacles", "radius"),
    *("causes", "at_fault", "shared_by", "same_for_everyone", "point", "original", "rounded", "changes", "cost"),
    *("repair", "by", "group", "seconds"),
)


@dataclass(frozen=True)
class Finding:
    """A row of results.jsonl, and its certificates by part: `check`, `radius` and `repair`."""

    result: Json
    certificates: dict[str, Json] = field(default_factory=dict)

    def to_dict(self) -> Json:
        return dict(vars(self))

    @classmethod
    def from_dict(cls, fields: Json) -> Finding:
        return cls(**fields)

    def packed(self) -> PackedFinding:
        dump = partial(json.dumps, allow_nan=False, separators=(",", ":"))
        return PackedFinding(self.result, {part: f"{dump(one)}\n".encode() for part, one in self.certificates.items()})


@dataclass(frozen=True)
class PackedFinding:
    """A finding with its certificates as their files' bytes. The worker packs it, which spares the one writer."""

    result: Json
    certificates: dict[str, bytes]


def warm_up(settings: AuditSettings) -> None:
    """Load all that the rows will need, so that no row's clock runs meanwhile."""
    solve.warm_up()
    if settings.repair:
        from surefoot.explain import plans

        plans.warm_up()


def row_seconds(settings: AuditSettings) -> float:
    return math.inf if settings.timeout is None else settings.timeout


def audit_row(classifier: Classifier, item: Item, settings: AuditSettings) -> Finding:
    """The verdict comes first, then any repair, and the radius takes some of the time that is left."""
    warm_up(settings)
    start, parts = time.monotonic(), dict[str, Result]()

    def within(share: float, most: float = math.inf) -> Options:
        left = max(row_seconds(settings) - (time.monotonic() - start), 0.0)
        return settings.options(min(share * left, most))

    try:
        classifier, target = _aim(classifier, item, settings)
        name, point, before = classifier.classes[target], item.point, unchanged_as_given(item)
        verdict = None
        if point is not None:
            options = within(0.5 if settings.repair else 1.0)
            verdict = parts["check"] = check(
                classifier, point, options, delta=settings.delta, target=name, original=before
            )
        row = _row(classifier, item, settings, target, verdict)
        if settings.repair and row["causes"] and item.original is not None:
            plan = repair(classifier, item, row, within(0.9))
            parts["repair"], row["repair"] = plan, _part(plan) | {"extra_cost": extra_cost(row, plan.to_dict())}
        if point is not None:
            options = within(1.0, RADIUS_SHARE * row_seconds(settings))
            parts["radius"] = radius(
                classifier,
                point,
                options,
                tolerance=settings.tolerance,
                target=name,
                original=before,
                known=_proof_of(verdict),
            )
            row["radius"] = _part(parts["radius"])
    except InputError as error:
        return Finding(_unreadable(item, settings, error))
    certificates = {part: result.certificate for part, result in parts.items() if result.certificate}
    return Finding(row | {"seconds": time.monotonic() - start}, certificates)


def _proof_of(verdict: CheckResult | None) -> tuple[float, Proved] | None:
    """The radius starts from the verdict's proof, so that it is never left below a δ that is proved."""
    if verdict is None or verdict.verdict != "robust" or verdict.certificate is None:
        return None
    return verdict.delta, Proved(evidence="proof", proof=verdict.certificate["proofs"][0])


def unknown_finding(classifier: Classifier, item: Item, settings: AuditSettings, reason: str) -> Finding:
    """For a row whose work was lost."""
    try:
        classifier, target = _aim(classifier, item, settings)
    except InputError as error:
        return Finding(_unreadable(item, settings, error))
    lost = CheckResult(verdict="unknown", delta=settings.delta, target=classifier.classes[target], reason=reason)
    return Finding(_row(classifier, item, settings, target, None if item.point is None else lost))


def _aim(classifier: Classifier, item: Item, settings: AuditSettings) -> tuple[Classifier, int]:
    """The classifier under the item's names, and the class that the explanation is to be held to."""
    if item.error:
        raise InputError(item.error)
    if known := item.point or item.original:
        classifier = classifier.read(known)[0]
    if (named := settings.target or item.target) is not None:
        return classifier, classifier.class_index(named)
    if item.kind == "semifactual" and item.original:
        return classifier, classifier.own_class(item.original)
    if item.kind == "semifactual" and item.point:
        raise InputError("a semi-factual keeps its original's class. Give the originals, or name the target.")
    if classifier.favourable is not None or not known:
        return classifier, classifier.favourable or 0
    return classifier, _rival(classifier, known, item.original) if item.original else classifier.own_class(known)


def _rival(classifier: Classifier, point: Point, original: Point) -> int:
    """The likeliest class at the point, apart from the original's: a counterfactual must leave that one."""
    left = classifier.own_class(original)
    if len(classifier.classes) == 2:
        return 1 - left
    scores = classifier.scores(classifier.space.encode(point))
    return int(np.argmax(np.where(np.arange(len(scores)) == left, -np.inf, scores)))


def _row(classifier: Classifier, item: Item, settings: AuditSettings, target: int, verdict: CheckResult | None) -> Json:
    row = _blank(item, settings) | {"target": classifier.classes[target], "reason": item.reason or NOT_FOUND}
    if verdict is not None and item.point is not None:
        row |= _part(verdict) | point_facts(classifier, item, item.point, target, verdict.counterexample)
    return row | {"outcome": outcome_of(row), "causes": causes_of(row)}


def _unreadable(item: Item, settings: AuditSettings, error: InputError) -> Json:
    message = item.error or f"row {item.row}: {error}"
    return _blank(item, settings) | {"outcome": "unreadable", "causes": ["unreadable"], "error": message}


def _blank(item: Item, settings: AuditSettings) -> Json:
    given = {name: value for name, value in item.to_dict().items() if name in _FIELDS}
    shared: Json = {"delta": settings.delta, "by": settings.by, "problems": [], "obstacles": [], "seconds": 0.0}
    return dict.fromkeys(_FIELDS) | given | shared


def _part(result: Result) -> Json:
    return {name: value for name, value in result.to_dict().items() if name != "id"}
