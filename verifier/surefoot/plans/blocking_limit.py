"""When no plan exists: a single limit whose lifting gives one."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

from surefoot.engine.settings import Settings
from surefoot.explain.results import changes_between
from surefoot.features.actions import full_room, with_limits
from surefoot.features.feature import Feature, shown
from surefoot.features.file import FeatureSet
from surefoot.features.waiting import longest_wait, wait_words
from surefoot.plans.cases import cheapest
from surefoot.plans.task import Effort, Task

PATIENCE = 5.0
"""Seconds that the search for a limit may take in all."""

LONGER = 10
"""How many times the longest wait is tried in its place."""

_FREE = {"max_change": None, "plan_range": None, "plan_values": None, "change": "any"}


class Lift(NamedTuple):
    """`task` is the task without one `limit`, which came from `source`: the "request" or the "features" file."""

    source: str
    feature: str | None
    limit: str
    description: str
    task: Task


def blocking_limit(task: Task, settings: Settings) -> dict[str, Any] | None:
    """The first limit that is found to stand in the way, with the plan that its lifting gives.

    The request's own limits come first, since the person can reconsider them, and features that are fixed come last.
    """
    settings = replace(settings.at_most(PATIENCE), proof=False)
    for lifts in map(list, (_of_request(task), _of_file(task))):
        for effort, (done, lift) in product((Effort.LOCAL, Effort.GOOD), enumerate(lifts)):
            share = 1.0 if effort == Effort.LOCAL else min(0.5, 2 / (len(lifts) - done))
            if settings.remaining > 0 and (plan := cheapest(lift.task, settings.share(share), effort).plan):
                found = {"point": plan.point, "changes": changes_between(task.original, plan.point), "cost": plan.cost}
                return {key: getattr(lift, key) for key in ("feature", "limit", "source", "description")} | found
    return None


def _of_request(task: Task) -> Iterator[Lift]:
    if task.budget < math.inf:
        yield Lift("request", None, "budget", f"the budget of {shown(task.budget)}", replace(task, budget=math.inf))
    if task.peers is not None:
        words = f"the plan must lie within {task.within:.4g} of someone who gets that decision"
        yield Lift("request", None, "within", words, replace(task, peers=None))
    if task.features.max_features_changed != task.classifier.features.max_features_changed:
        freed = replace(task, features=with_limits(task.classifier.features, task.limits))
        yield Lift("request", None, "max_changes", f"at most {task.max_changes} of the features may change", freed)
    for name, own in task.limits.items():
        for key in own:
            rest = {**task.limits, name: {other: value for other, value in own.items() if other != key}}
            features = with_limits(task.classifier.features, rest, task.max_changes)
            frees_the_wait = key != "end" and len(features.rules) < len(task.features.rules)
            if frees_the_wait or _widens(task, features, name):
                narrowed = task.features.feature(name)
                words = _words(replace(narrowed, with_time=None), key)
                yield Lift("request", name, key, words, replace(task, features=features))


def _of_file(task: Task) -> Iterator[Lift]:
    base = task.classifier.features
    if (most := base.max_features_changed) is not None:
        freed = replace(task, features=replace(task.features, max_features_changed=task.max_changes))
        yield Lift("features", None, "max_features_changed", f"at most {most} of the features may change", freed)
    longer = replace(base, time=replace(base.time, max=LONGER * max(base.time.max, LONGER)))
    if base.ageing and _widens(task, features := with_limits(longer, task.limits, task.max_changes)):
        words = f"one can {wait_words(base, base.time.max)} at most"
        yield Lift("features", None, "wait", words, replace(task, features=features))
    for rule in base.rules:
        if not rule.lapses(task.original):
            others = replace(task.features, rules=tuple(one for one in task.features.rules if one is not rule))
            yield Lift("features", None, "rule", f"the rule {rule.describe()}", replace(task, features=others))
    held = [(key, item) for key, free in _FREE.items() for item in base.features if getattr(item, key) != free]
    for key, feature in sorted(held, key=lambda pair: pair[1].change == "none"):
        lifted = tuple(replace(item, **{key: _FREE[key]}) if item is feature else item for item in base.features)  # type: ignore[arg-type]
        features = with_limits(replace(base, features=lifted), task.limits, task.max_changes)
        if _widens(task, features, feature.name):
            yield Lift("features", feature.name, key, _words(feature, key), replace(task, features=features))


def _widens(task: Task, features: FeatureSet, name: str | None = None) -> bool:
    if longest_wait(features, task.original) > longest_wait(task.features, task.original):
        return True
    return (
        name is not None
        and len({full_room(one.feature(name), task.original[name]) for one in (features, task.features)}) > 1
    )


def _words(feature: Feature, key: str) -> str:
    if key == "change" and feature.with_time and feature.change == "none":
        return f"{feature.label} cannot change, except with time"
    if key == "change":
        return f"{feature.label} " + ("cannot change" if feature.change == "none" else f"can only go {feature.change}")
    if key == "max_change":
        return f"{feature.label} can move by at most {shown(feature.max_change)}"
    if key.endswith("range") and feature.plan_range:
        return f"{feature.label} must stay between {shown(feature.plan_range[0])} and {shown(feature.plan_range[1])}"
    return f"{feature.label} can only become {' or '.join(map(shown, feature.plan_values or ())) or 'what it is'}"
