"""A proved explanation in place of one that failed."""

from surefoot.audit.item import Item, Json
from surefoot.claims.classifier import Classifier
from surefoot.errors import InputError
from surefoot.explain.options import Options
from surefoot.explain.results import PlanResult
from surefoot.explain.semifactual import semifactual
from surefoot.features.actions import changed, distance
from surefoot.features.feature import Point


def repair(classifier: Classifier, item: Item, row: Json, options: Options) -> PlanResult:
    """The cheapest plan that a search from the explanation finds; or a semi-factual that moves the same features."""
    from surefoot.explain.plans import generate

    assert item.original is not None
    delta, target, near = row["delta"], row["target"], row["rounded"]
    try:
        if item.kind == "counterfactual":
            return generate(classifier, item.original, options, delta=delta, target=target, near=near)
        if classifier.classes[classifier.own_class(item.original)] != target:
            raise InputError(f"the original does not get {target!r}, so no semi-factual can keep it")
        vary, limits = _moves(classifier, item.original, near or item.original)
        return semifactual(classifier, item.original, options, delta=delta, vary=vary, limits=limits)
    except InputError as error:
        return PlanResult(status="unknown", kind=item.kind, target=target, delta=delta, reason=str(error))


def _moves(classifier: Classifier, original: Point, point: Point) -> tuple[list[str], Json]:
    """The directions in which a semi-factual moves its features, and limits that take them no further than it does."""
    moves = {
        feature.name: distance(feature, original[feature.name], point[feature.name])
        for feature in changed(classifier.features, original, point)
        if feature.type != "category"
    }
    vary = [f"{name}:{'up' if move > 0 else 'down'}" for name, move in moves.items()]
    return vary, {name: {"max_change": abs(move)} for name, move in moves.items()}
