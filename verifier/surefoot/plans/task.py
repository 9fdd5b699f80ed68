"""What is asked of a plan, and the one door through which a point becomes one."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cached_property
from typing import Any

from surefoot.choices import Noise
from surefoot.claims.classifier import Classifier
from surefoot.claims.noise import noise_box
from surefoot.engine.settings import Settings
from surefoot.engine.solve import solve
from surefoot.errors import InputError
from surefoot.explain.integer_inputs import integer_inputs, is_holdable
from surefoot.features import actions
from surefoot.features.feature import Point
from surefoot.features.file import FeatureSet
from surefoot.graph.layers import Floats
from surefoot.graph.query import Proof, Proved, Query, Refuted, Region, Unknown
from surefoot.inputs.people import People

SOLVER_GAP = 1e-4
"""The relative gap to which a solver works. A plan that undercuts its bound by more shows that it erred."""

BUDGET_DUST = 1e-12
"""A cost may pass the budget, and a distance its bound, by this share of it, so that 0.1 + 0.2 is within 0.3."""

MOST_ROUNDING = 1e-6
"""The largest share of the budget that is put down to the rounding of large values."""


@dataclass(frozen=True, eq=False)
class Task:
    """Find the cheapest point that `original` can reach under `features`, and that is δ-robust in every model.

    `targets` has the class for each of `models`. A plan may not change all the features of any set in `avoid`.
    `limits` are the person's own: they have narrowed `features`, and certificates state them apart from the file.
    So has `max_changes`. A plan lies `within` that distance of one of the `peers`. `wait` fixes the wait, if set.
    """

    models: tuple[Classifier, ...]
    targets: tuple[int, ...]
    features: FeatureSet
    original: Point
    delta: float
    noise: Noise = "all"
    budget: float = math.inf
    avoid: Sequence[frozenset[str]] = ()
    limits: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    max_changes: int | None = None
    peers: People | None = None
    within: float = math.inf
    wait: int | None = None

    def __post_init__(self) -> None:
        """Searches take the target to be convex, and read one vector for all models."""
        if any(len(side.rows) > 1 for side in self.classifier.unsafe(self.targets[0])):
            raise InputError(
                "A plan cannot aim for both sides of a range. Give the side as the target_range.", "target"
            )
        for name in (name for name, value in self.original.items() if value is None):
            if len({model.features.by_name[name].filler for model in self.models}) > 1:
                raise InputError(f"{name} is missing, and the models fill it in differently. Give a value.", name)

    @property
    def classifier(self) -> Classifier:
        return self.models[0]

    @cached_property
    def integers(self) -> dict[str, int]:
        return integer_inputs(self.models)

    @cached_property
    def most(self) -> float:
        """The highest cost that is allowed. A step from 50000 to 50000.3 is off by the rounding of those numbers."""
        stepped = (feature for feature in self.features.features if feature.is_number and feature.step is not None)
        rounding = sum(2 * feature.unit_cost * math.ulp(float(self.original[feature.name] or 0)) for feature in stepped)
        return self.budget * (1 + BUDGET_DUST) + min(rounding, self.budget * MOST_ROUNDING)

    def cost(self, point: Point) -> float:
        return actions.cost(self.features, self.original, point)

    def changed(self, point: Point) -> frozenset[str]:
        return frozenset(feature.name for feature in actions.changed(self.features, self.original, point))

    def allows(self, point: Point) -> bool:
        return (
            self.cost(point) <= self.most
            and not any(names <= self.changed(point) for names in self.avoid)
            and not actions.unreachable(self.features, self.original, point)
            and (self.peers is None or self.peers.distance(point) <= self.within * (1 + BUDGET_DUST))
            and all(
                point[name] == self.original[name] or is_holdable(self.features.feature(name), point[name], bits)
                for name, bits in self.integers.items()
            )
        )

    def noise_box(self, point: Point) -> Region:
        return noise_box(self.classifier, point, self.delta, self.noise, self.original)

    def queries(self, point: Point) -> list[Query]:
        region = self.noise_box(point)
        return [model.query(region, target) for model, target in zip(self.models, self.targets, strict=True)]


@dataclass(frozen=True, eq=False)
class Plan:
    """A reachable point, with the proof that it is robust at `delta` in each model."""

    point: Point
    cost: float
    delta: float
    proofs: tuple[Proved, ...]


@dataclass(frozen=True)
class Answer:
    """The best plan found, and a cost that no robust plan undercuts: infinite when there is none within the budget.

    `ruled_out` is the proof of that bound, if the search has made one.
    """

    plan: Plan | None
    lower_bound: float = 0.0
    reason: str | None = None
    ruled_out: list[Proof] | None = None

    @property
    def none_exists(self) -> bool:
        return self.plan is None and self.lower_bound == math.inf


class Effort(IntEnum):
    LOCAL = 0
    """The local search alone."""
    BRIEF = 1
    """And a few steps of the complete search."""
    GOOD = 2
    """And the complete search, until there is a plan."""
    OPTIMAL = 3
    """And the complete search to its end."""


def prove(task: Task, point: Point, settings: Settings, starts: Floats | None = None) -> Plan | Refuted | Unknown:
    """Make a plan of a point that the task allows, by proving these very numbers in every model."""
    if not task.allows(point):
        return Unknown("the point is not an allowed plan")
    proofs = []
    for query in task.queries(point):
        if not isinstance(outcome := solve(query, settings, starts), Proved):
            return outcome
        proofs.append(outcome)
    return Plan(point, task.cost(point), task.delta, tuple(proofs))
