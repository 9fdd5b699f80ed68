"""Surefoot's own rows: those of an earlier audit's results.jsonl, and those of `generate --json`."""

from collections.abc import Iterator
from typing import Any

from surefoot.errors import InputError
from surefoot.features.file import FeatureSet
from surefoot.inputs.explanations.item import NO_PLAN, Entry, Json


def recognises(value: Json) -> bool:
    is_plan = "point" in value and ("outcome" in value or "status" in value)
    return is_plan or value.keys() == {"id", "error", "seconds"}


def entries(value: Json, features: FeatureSet) -> Iterator[Entry]:
    """An audited row stands for its repair, if it has one: that is the plan which the applicant is left with."""
    name = value.get("id") if type(value.get("id")) in (int, str) else None
    extra = {str(value["by"]): value.get("group")} if value.get("by") else {}
    if value.get("error"):
        yield Entry(id=name, error=str(value["error"]), extra=extra)
        return
    repair, others = value.get("repair"), value.get("alternatives")
    plans = [repair if isinstance(repair, dict) and repair.get("status") == "found" else value]
    plans += [other for other in others if isinstance(other, dict)] if isinstance(others, list) else []
    for place, plan in enumerate(plans):
        yield Entry(
            id=name,
            point=plan.get("point"),
            original=value.get("original") if "outcome" in value else _start_of(plan),
            kind="semifactual" if plan.get("kind") == "semifactual" else "counterfactual",
            target=None if plan.get("target") is None else str(plan["target"]),
            reason=NO_PLAN if plan.get("status") == "none_exists" or plan.get("reason") == NO_PLAN else None,
            same_applicant=place > 0,
            extra=extra,
        )


def _start_of(plan: Json) -> Any:
    point, changes = plan.get("point"), plan.get("changes")
    if not isinstance(point, dict) or not isinstance(changes, dict):
        return None
    if not all(isinstance(change, dict) and "from" in change for change in changes.values()):
        raise InputError('each of its changes needs a "from".')
    return point | {name: change["from"] for name, change in changes.items()}
