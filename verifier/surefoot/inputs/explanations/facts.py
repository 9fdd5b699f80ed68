"""All that an audit says of a row without the engine. The verifier works these out again, with the same code."""

from collections.abc import Collection

import numpy as np

from surefoot.claims.classifier import Classifier
from surefoot.claims.words import number
from surefoot.features import actions
from surefoot.features.feature import Point, folded
from surefoot.inputs.explanations.item import Item, Json
from surefoot.inputs.explanations.rounding import is_dust, rounded, within_limits
from surefoot.inputs.feasibility import problems, without_dust

OUTCOMES = {
    "robust": "Proved robust",
    "not_robust": "Not robust",
    "unknown": "Unknown",
    "not_found": "No explanation found",
    "unreadable": "Unreadable",
}

CAUSES = {
    "invalid": "Misses the decision even as given",
    "fragile": "Gets the decision, but noise can undo it",
    "lost_in_rounding": "Misses the decision once rounded",
    "infeasible": "Describes a person who cannot exist",
    "unreachable": "Asks for changes that the rules forbid",
    "unknown": "Could not be decided",
    "not_found": "The tool found no explanation",
    "unreadable": "The row could not be read",
}
"""A manifest's summary quotes these words, so they are part of its format."""

WEAK_SHARE = 0.6
"""A feature is a weak spot if its noise costs at least this part of the margin that the worst one's does."""


def item_of(row: Json) -> Item:
    return Item(row=row["row"], id=row["id"], kind=row["kind"], point=row["point"], original=row["original"])


def point_facts(
    classifier: Classifier, item: Item, point: Point, target: int, counterexample: Point | None, format_1: bool = False
) -> Json:
    """Whether the point gets the target: as given, rounded, and held to each feature's limits. And what it asks for.

    Format 1 held no semi-factual of the favourable class to the rules, and missed the last of 11 steps of 1/11.
    """
    features, original = classifier.features, item.original
    meant = point if original is None else without_dust(features, original, point)
    possible, faults = rounded(features, meant, original), problems(features, point)
    exempt = format_1 and item.kind == "semifactual" and target == classifier.favourable
    bound = original if not exempt and has_limits(classifier, item, target) else None
    room = actions.room if format_1 else actions.full_room
    allowed = None if bound is None else within_limits(features, possible, bound, room)
    broken = [] if bound is None else actions.unreachable(features, bound, meant, foreign=True)
    cost = np.nan if original is None else actions.cost(features, original, meant)
    return {
        "feasible": not faults,
        "problems": faults,
        "valid": classifier.decide(point) == target,
        "rounded": possible,
        "valid_rounded": classifier.decide(possible) == target,
        "valid_within_limits": None if allowed is None else classifier.decide(allowed) == target,
        "reachable": None if bound is None else not broken,
        "obstacles": broken,
        "changes": None if original is None else _changes(original, meant),
        "cost": cost if np.isfinite(cost) else None,
        "at_fault": {
            "noise": [] if counterexample is None else _weak_spots(classifier, point, counterexample, target),
            "impossible": [name for name, value in meant.items() if not is_dust(value, possible[name])],
            "forbidden": [name for name, value in (allowed or {}).items() if value != possible[name]],
        },
    }


def has_limits(classifier: Classifier, item: Item, target: int) -> bool:
    """The rules bind what a person sets out to do, and not what may befall one who is approved already."""
    if item.kind == "counterfactual" or target != classifier.favourable or item.original is None:
        return True
    return classifier.own_class(item.original) != target


def _changes(original: Point, point: Point) -> Json:
    return {name: {"from": original[name], "to": value} for name, value in point.items() if value != original[name]}


@np.errstate(all="ignore")
def _weak_spots(classifier: Classifier, point: Point, counterexample: Point, target: int) -> list[str]:
    """The features that do most to undo a valid point, when each moves alone to the counterexample's value."""
    moved = [name for name, value in point.items() if counterexample[name] != value]
    start, end = classifier.space.encode(point), classifier.space.encode(counterexample)
    if not moved or classifier.misses(start, target):
        return []
    vectors = np.tile(start, (len(moved) + 1, 1))
    for vector, name in zip(vectors[1:], moved, strict=True):
        vector[classifier.space.slots[name]] = end[classifier.space.slots[name]]
    margins = classifier.margins(vectors, target)
    losses = margins[0] - margins[1:]
    shares = np.round(losses / losses.max(), 6) if losses.max() > 0 else np.zeros(len(moved))
    return [name for name, share in zip(moved, shares, strict=True) if share >= WEAK_SHARE]


def unchanged_as_given(item: Item) -> Point | None:
    """The original for noise "changed". A value that differs from it by float dust alone has not changed."""
    if item.original is None or item.point is None:
        return None
    point = item.point
    return {name: point[name] if is_dust(value, point[name]) else value for name, value in item.original.items()}


def own_group(by: str, item: Item) -> str | None:
    """The group, if `by` names the id or a feature of the original, so that the row itself shows it."""
    cells = {"id": item.id, **(item.original or {})}
    column = column_named(by, cells)
    return None if column is None else number(cells[column])


def column_named(by: str, columns: Collection[str]) -> str | None:
    return by if by in columns else next((column for column in columns if folded(column) == folded(by)), None)


def outcome_of(row: Json) -> str:
    return "unreadable" if row.get("error") else "not_found" if row["point"] is None else row["verdict"]


def causes_of(row: Json) -> list[str]:
    """Every reason why an applicant could not rely on the explanation. One with none is sound."""
    if (outcome := outcome_of(row)) in ("unreadable", "not_found"):
        return [outcome]
    found = {
        "invalid": not row["valid"],
        "fragile": row["valid"] and outcome == "not_robust",
        "lost_in_rounding": row["valid"] and not row["valid_rounded"],
        "infeasible": not row["feasible"],
        "unreachable": row["reachable"] is False,
        "unknown": outcome == "unknown",
    }
    return [cause for cause, applies in found.items() if applies]


def extra_cost(row: Json, repair: Json) -> float | None:
    """What the repair costs beyond the explanation. It is negative where the repair is the cheaper one."""
    return None if repair["cost"] is None or row["cost"] is None else repair["cost"] - row["cost"]
