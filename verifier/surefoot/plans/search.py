"""The cheapest plan at one δ, for any kind of model."""

import math
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Protocol, cast

from surefoot.claims.classifier import Classifier
from surefoot.engine.settings import TIMED_OUT, Settings
from surefoot.engine.trees.shape import is_ensemble
from surefoot.features.feature import Feature, Point
from surefoot.graph.layers import Relu
from surefoot.plans.moves import Moves, allowed_moves
from surefoot.plans.task import Answer, Effort, Plan, Task

REACHES = (1.0, 32.0, 1e3, 3e4, 1e6)
"""The costs up to which features without a range are searched, one after another."""

ENDLESS = "no plan was found, and none can be ruled out while a feature has no range"


class Kind(Protocol):
    """The search for one kind of model: a package, which is loaded, with its kernels, only when a model needs it."""

    search: Callable[[Task, Moves, Settings, Effort, Sequence[Point], Plan | None, bool], Answer]
    """As `cheapest`, among finite moves. The last three are its `seeds`, `plan` and `any_plan`."""

    def warm_up(self) -> None: ...


def _kind_of(models: Sequence[Classifier]) -> Kind:
    networks = [model.space.network for model in models]
    kinds = {"networks" if one.kinds <= {Relu} else "trees" if is_ensemble(one) else "mixed" for one in networks}
    name = "mixed" if "mixed" in kinds else "trees.beside_networks" if len(kinds) > 1 else kinds.pop()
    return cast(Kind, import_module(f"surefoot.plans.{name}"))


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

    def within(reach: float, effort: Effort, plan: Plan | None) -> Answer:
        """What searching the moves within reach shows about all moves."""
        moves = allowed_moves(task, reach)
        answer = _kind_of(task.models).search(task, moves, settings, effort, seeds, plan, any_plan)
        if moves.horizon >= answer.lower_bound or moves.horizon > task.most:
            return answer
        return Answer(answer.plan, moves.horizon, None if answer.plan else ENDLESS)

    if all(map(_is_bounded, task.features.features)):
        return within(math.inf, effort, plan)
    # Widen the moves until they hold a plan. All that are cheaper then lie within reach of its cost.
    reaches = [reach for reach in REACHES if reach < task.budget]
    reaches += [_beyond(task.most)] if task.budget <= REACHES[-1] else []
    answer = Answer(plan, reason=TIMED_OUT)
    for first_effort in sorted({Effort.LOCAL, effort}):
        for reach in reaches:
            if answer.plan is None and settings.remaining > 0:
                answer = within(reach, first_effort, None)
            if first_effort > Effort.LOCAL and answer.reason != ENDLESS:
                break
    return answer if answer.plan is None or any_plan else within(_beyond(answer.plan.cost), effort, answer.plan)


def _is_bounded(item: Feature) -> bool:
    return not item.is_number or item.change == "none" or (item.range or item.plan_range or item.max_change) is not None


def _beyond(cost: float) -> float:
    return cost * (1 + 1e-9) + 1e-9
