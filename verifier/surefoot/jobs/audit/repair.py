"""A proved explanation in place of one that failed."""

import time
from dataclasses import replace

from surefoot.claims.classifier import Classifier
from surefoot.errors import InputError
from surefoot.explain.results import PlanResult
from surefoot.features.actions import changed, distance, unreachable
from surefoot.features.feature import Point
from surefoot.inputs.explanations.facts import has_limits
from surefoot.inputs.explanations.item import Item, Json
from surefoot.jobs.options import Options
from surefoot.jobs.plans import Generate


def repair(classifier: Classifier, item: Item, row: Json, options: Options) -> PlanResult:
    """The cheapest plan that a search from the explanation finds; or a semi-factual that moves the same features."""
    assert item.original is not None
    delta, target, near = row["delta"], row["target"], row["rounded"]
    try:
        if item.kind == "counterfactual":
            return Generate(point=item.original, delta=delta, target=target, near=near, options=options).answer(
                classifier
            )
        if classifier.classes[classifier.own_class(item.original)] != target:
            raise InputError(f"the original does not get {target!r}, so no semi-factual can keep it")
        bound = has_limits(classifier, item, classifier.class_index(target))
        return _shortened(classifier, item.original, near or item.original, delta, options, bound)
    except InputError as error:
        return PlanResult(status="unknown", kind=item.kind, target=target, delta=delta, reason=str(error))


def _shortened(
    classifier: Classifier, original: Point, point: Point, delta: float, options: Options, bound: bool
) -> PlanResult:
    """The search knows only each feature's own limits. If the rules bind, moves that break one are left out in turn."""
    features, start, allowed = classifier.features, time.monotonic(), options.timeout
    while True:
        vary, limits = _moves(classifier, original, point)
        job = Generate(kind="semifactual", point=original, delta=delta, vary=vary, limits=limits, options=options)
        plan = job.answer(classifier)
        if not bound or plan.point is None or not (obstacles := unreachable(features, original, plan.point)):
            return plan
        moved = [feature.name for feature in changed(features, original, plan.point)]
        broken = {name for rule in features.rules if not rule.holds(plan.point, original) for name in rule.names}
        dropped = [name for name in moved if name in broken] if broken else moved[-1:]
        point = point | {name: original[name] for name in dropped}
        if not dropped or not _moves(classifier, original, point)[0]:
            raise InputError(f"no semi-factual was found that keeps to the rules: {obstacles[0]}")
        if allowed is not None:
            options = replace(options, timeout=max(allowed - (time.monotonic() - start), 0.0))


def _moves(classifier: Classifier, original: Point, point: Point) -> tuple[list[str], Json]:
    """The directions in which a semi-factual moves its features, and limits that take them no further than it does."""
    moves = {
        feature.name: distance(feature, original[feature.name], point[feature.name])
        for feature in changed(classifier.features, original, point)
        if feature.type != "category"
    }
    vary = [f"{name}:{'up' if move > 0 else 'down'}" for name, move in moves.items()]
    return vary, {name: {"max_change": abs(move)} for name, move in moves.items()}
