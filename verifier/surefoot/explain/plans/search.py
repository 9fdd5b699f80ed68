"""From cheap to complete: the local search, then branch and bound over the moves, then the MILP master."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum

from surefoot.engine.settings import OVERFLOW, TIMED_OUT, Settings
from surefoot.explain.plans.bounding import GAP, Bounding
from surefoot.explain.plans.incumbent import Incumbent
from surefoot.explain.plans.large import search_large
from surefoot.explain.plans.moves import Moves, allowed_moves
from surefoot.explain.plans.problem import is_large, prepare
from surefoot.explain.plans.task import Answer, Plan, Task
from surefoot.features.feature import Feature, Point

EXACT_GAP = 1e-7
"""The gap at which an optimal search stops, when every move is a whole step."""

STARTS = 7

REACHES = (1.0, 32.0, 1e3, 3e4, 1e6)
"""The costs up to which features without a range are searched, one after another."""

ENDLESS = "no plan was found, and none can be ruled out while a feature has no range"
NOT_FOUND = "the quick search found no plan"


class Effort(IntEnum):
    LOCAL = 0
    """The local search alone."""
    BRIEF = 1
    """And a few boxes of the tree."""
    GOOD = 2
    """And the complete search, until there is a plan."""
    OPTIMAL = 3
    """And the complete search to its end."""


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
        problem = None if is_large(self.task) else prepare(self.task, moves)
        if problem is None and not is_large(self.task):
            return Answer(plan, reason=OVERFLOW)
        if problem is None or problem.is_large:
            return search_large(self.task, moves, self.settings, self.seeds, plan)
        incumbent = Incumbent(self.task, problem, self.settings, plan, GAP if effort == Effort.OPTIMAL else 4 * GAP)
        incumbent.try_home()
        if incumbent.plan is None or incumbent.plan.cost > 0:
            incumbent.search_from([*map(moves.positions, self.seeds), incumbent.home, *incumbent.random_starts(STARTS)])
        if effort == Effort.LOCAL or (incumbent.plan is not None and (self.any_plan or incumbent.plan.cost == 0)):
            return Answer(incumbent.plan, reason=None if incumbent.plan else incumbent.reason or NOT_FOUND)
        bounding = Bounding(incumbent, EXACT_GAP if moves.discrete and effort == Effort.OPTIMAL else GAP)
        bounding.briefly(stop_at_a_plan=self.any_plan)
        if effort == Effort.OPTIMAL or (effort == Effort.GOOD and incumbent.plan is None):
            return bounding.to_the_end(stop_at_a_plan=effort == Effort.GOOD)
        return bounding.answer(None if incumbent.plan else NOT_FOUND)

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
