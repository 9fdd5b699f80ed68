"""The cheapest plan at one δ, for any kind of model."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import Protocol, cast

from surefoot.claims.classifier import Classifier
from surefoot.engine.settings import TIMED_OUT, Settings
from surefoot.features.feature import Feature, Point
from surefoot.plans.moves import Moves, allowed_moves
from surefoot.plans.task import Answer, Effort, Plan, Task

REACHES = (1.0, 32.0, 1e3, 3e4, 1e6)
"""The costs up to which features without a range are searched, one after another."""

ENDLESS = "no plan was found, and none can be ruled out while a feature has no range"


class Kind(Protocol):
    """The search for one kind of model: a package, which is loaded, with its kernels, only when a model needs it."""

    def search(
        self,
        task: Task,
        moves: Moves,
        settings: Settings,
        effort: Effort,
        seeds: Sequence[Point],
        plan: Plan | None,
        any_plan: bool,
    ) -> Answer:
        """As `cheapest`, among finite moves."""

    def warm_up(self) -> None: ...


def _kind_of(models: Sequence[Classifier]) -> Kind:
    return cast(Kind, import_module("surefoot.plans.networks"))


def warm_up(models: Sequence[Classifier]) -> None:
    _kind_of(models).warm_up()


def cheapest(
    task: Task,
    settings: Settings,
    effort: Effort,
    *,
    seeds: Sequence[Point] = (),
    plan: Plan | None = None,
    any_plan: bool = False,
) -> Answer:
    """Search from the person and from `seeds`, for a plan that beats `plan`. With `any_plan`, stop at the first."""
    search = _Search(task, settings, seeds, any_plan)
    if any(map(_is_endless, task.features.features)):
        return search.ever_further(effort, plan)
    return search.among(allowed_moves(task, math.inf), effort, plan)


def _is_endless(feature: Feature) -> bool:
    bounded = feature.range or feature.plan_range or feature.max_change is not None or feature.change == "none"
    return feature.is_number and not bounded


@dataclass(frozen=True)
class _Search:
    task: Task
    settings: Settings
    seeds: Sequence[Point]
    any_plan: bool

    def among(self, moves: Moves, effort: Effort, plan: Plan | None) -> Answer:
        return _kind_of(self.task.models).search(
            self.task, moves, self.settings, effort, self.seeds, plan, self.any_plan
        )

    def ever_further(self, effort: Effort, plan: Plan | None) -> Answer:
        """Widen the moves until they hold a plan. All that are cheaper then lie within reach of its cost."""
        reaches = [reach for reach in REACHES if reach < self.task.budget]
        reaches += [_beyond(self.task.most)] if self.task.budget <= REACHES[-1] else []
        answer = Answer(plan, reason=TIMED_OUT)
        for first_effort in sorted({Effort.LOCAL, effort}):
            for reach in reaches:
                if answer.plan is None and self.settings.remaining > 0:
                    answer = self._within(reach, first_effort, None)
                if first_effort > Effort.LOCAL and answer.reason != ENDLESS:
                    break
        if answer.plan is None or self.any_plan:
            return answer
        return self._within(_beyond(answer.plan.cost), effort, answer.plan)

    def _within(self, reach: float, effort: Effort, plan: Plan | None) -> Answer:
        """What searching the moves within reach shows about all moves."""
        moves = allowed_moves(self.task, reach)
        answer = self.among(moves, effort, plan)
        if moves.horizon >= answer.lower_bound or moves.horizon > self.task.most:
            return answer
        return Answer(answer.plan, moves.horizon, None if answer.plan else ENDLESS)


def _beyond(cost: float) -> float:
    return cost * (1 + 1e-9) + 1e-9
