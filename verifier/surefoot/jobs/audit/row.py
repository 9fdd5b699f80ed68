"""The audit of one row."""

from __future__ import annotations

import time
from dataclasses import dataclass

import numpy as np

from surefoot.claims.classifier import Classifier
from surefoot.errors import InputError
from surefoot.explain.results import CheckResult, Result
from surefoot.features.feature import Point
from surefoot.graph.query import Proved
from surefoot.inputs.explanations.facts import causes_of, extra_cost, outcome_of, point_facts, unchanged_as_given
from surefoot.inputs.explanations.item import Item, Json
from surefoot.jobs.audit.repair import repair
from surefoot.jobs.audit.settings import AuditSettings
from surefoot.jobs.job import Job
from surefoot.jobs.plans import Generate
from surefoot.jobs.points import Check, Radius
from surefoot.jobs.recorded import Finding, fields_of

NOT_FOUND = "the tool found no explanation"

RADIUS_SHARE = 1 / 150
"""The most of a row's time-out that its radius may take. A bracket that is left wide changes no verdict, and
each second of search makes proofs that take several to check."""

_FIELDS = (
    *("id", "row", "kind", "outcome", "verdict", "delta", "target", "counterexample", "evidence", "feasible"),
    *("problems", "reason", "valid", "valid_rounded", "valid_within_limits", "reachable", "obstacles", "radius"),
    *("causes", "at_fault", "shared_by", "same_for_everyone", "point", "original", "rounded", "changes", "cost"),
    *("repair", "by", "group", "seconds"),
)


@dataclass(frozen=True, kw_only=True)
class AuditRow(Job[Finding]):
    """The verdict comes first, then any repair, and the radius takes some of the time that is left."""

    settings: AuditSettings
    item: Item

    @property
    def seconds(self) -> float:
        return self.settings.options.seconds

    def warm_up(self, model: Classifier, *others: Classifier) -> None:
        (Generate if self.settings.repair else Check)(delta=0, options=self.settings.options).warm_up(model)

    def answer(self, model: Classifier, *others: Classifier) -> Finding:
        self.warm_up(model)
        try:
            return self._judged(*_aim(model, self.item, self.settings))
        except InputError as error:
            return Finding(_unreadable(self.item, self.settings, error))

    def unknown(self, reason: str, model: Classifier | None = None) -> Finding:
        item, settings = self.item, self.settings
        assert model is not None
        try:
            model, target = _aim(model, item, settings)
        except InputError as error:
            return Finding(_unreadable(item, settings, error))
        lost = CheckResult(verdict="unknown", delta=settings.delta, target=model.classes[target], reason=reason)
        return Finding(_row(model, item, settings, target, None if item.point is None else lost))

    def _judged(self, model: Classifier, target: int) -> Finding:
        item, settings, start, parts = self.item, self.settings, time.monotonic(), dict[str, Result]()

        around: Json = {"point": item.point, "target": model.classes[target], "original": unchanged_as_given(item)}
        verdict = None
        if item.point is not None:
            job = Check(delta=settings.delta, options=settings.left(start, 0.5 if settings.repair else 1.0), **around)
            verdict = parts["check"] = job.answer(model)
        row = _row(model, item, settings, target, verdict)
        if settings.repair and row["causes"] and item.original is not None:
            plan = repair(model, item, row, settings.left(start, 0.9))
            parts["repair"], row["repair"] = plan, fields_of(plan) | {"extra_cost": extra_cost(row, plan.to_dict())}
        if item.point is not None:
            limited: Json = around | {"known": _proof_of(verdict), "patience": RADIUS_SHARE * self.seconds}
            parts["radius"] = Radius(tolerance=settings.tolerance, options=settings.left(start), **limited).answer(
                model
            )
            row["radius"] = fields_of(parts["radius"])
        certificates = {part: result.certificate for part, result in parts.items()}
        return Finding.of(row | {"seconds": time.monotonic() - start}, certificates)


def _proof_of(verdict: CheckResult | None) -> tuple[float, Proved] | None:
    """The radius starts from the verdict's proof, so that it is never left below a δ that is proved."""
    if verdict is None or verdict.verdict != "robust" or verdict.certificate is None:
        return None
    return verdict.delta, Proved(evidence="proof", proof=verdict.certificate["proofs"][0])


def _aim(classifier: Classifier, item: Item, settings: AuditSettings) -> tuple[Classifier, int]:
    """The classifier under the item's names, and the class that the explanation is to be held to."""
    if item.error:
        raise InputError(item.error)
    classifier = classifier.aimed(settings.target_range)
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
        row |= fields_of(verdict) | point_facts(classifier, item, item.point, target, verdict.counterexample)
    return row | {"outcome": outcome_of(row), "causes": causes_of(row)}


def _unreadable(item: Item, settings: AuditSettings, error: InputError) -> Json:
    message = item.error or f"row {item.row}: {error}"
    return _blank(item, settings) | {"outcome": "unreadable", "causes": ["unreadable"], "error": message}


def _blank(item: Item, settings: AuditSettings) -> Json:
    given = {name: value for name, value in vars(item).items() if name in _FIELDS}
    shared: Json = {"delta": settings.delta, "by": settings.by, "problems": [], "obstacles": [], "seconds": 0.0}
    return dict.fromkeys(_FIELDS) | given | shared
