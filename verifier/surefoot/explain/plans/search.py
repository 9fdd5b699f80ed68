"""From cheap to complete: the local search, then branch and bound over the moves, then the MILP master."""

import math
from collections.abc import Sequence
from enum import Enum

from surefoot.engine.settings import OVERFLOW, Settings
from surefoot.explain.plans.bounding import GAP, Bounding
from surefoot.explain.plans.incumbent import TIE, Incumbent
from surefoot.explain.plans.large import search_large
from surefoot.explain.plans.moves import Moves, allowed_moves
from surefoot.explain.plans.problem import is_large, prepare
from surefoot.explain.plans.task import Answer, Plan, Task
from surefoot.features.feature import Point

EXACT_GAP = 1e-7
"""The gap at which an optimal search stops, when every move is a whole step."""

STARTS = 7

REACHES = (1.0, 32.0, 1e3, 3e4, 1e6)
"""The costs up to which features without a range are searched, one after another."""

ENDLESS = "no plan was found, and none can be ruled out while a feature has no range"
NOT_FOUND = "the quick search found no plan"


class Effort(Enum):
    """How far a search goes: (a brief tree, a complete search when there is no plan, a complete search regardless)."""

    LOCAL = (False, False, False)
    BRIEF = (True, False, False)
    GOOD = (True, True, False)
    OPTIMAL = (True, True, True)

    def __init__(self, brief_tree: bool, complete: bool, optimal: bool) -> None:
        self.brief_tree, self.complete, self.optimal = brief_tree, complete, optimal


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

    def within(reach: float, effort: Effort, plan: Plan | None) -> tuple[Answer, bool]:
        """The answer for all moves, from searching those within reach; and whether a longer reach could change it."""
        moves = allowed_moves(task, reach)
        answer = _search(task, moves, settings, effort, seeds, plan, any_plan)
        if moves.horizon >= answer.lower_bound or moves.horizon > task.most:
            return answer, False
        return Answer(answer.plan, moves.horizon, None if answer.plan else ENDLESS), True

    if not _has_endless_room(task):
        return within(math.inf, effort, plan)[0]
    reaches = [reach for reach in REACHES if reach < task.budget]
    reaches += [task.most * (1 + 1e-9) + 1e-9] if task.budget <= REACHES[-1] else []
    answer = Answer(plan, reason=ENDLESS)
    for reach in reaches:
        if answer.plan is None and settings.remaining > 0:
            answer = within(reach, Effort.LOCAL, None)[0]
    for reach in reaches if answer.plan is None else ():
        answer, cut_short = within(reach, effort, None)
        if answer.plan or not cut_short:
            break
    if answer.plan is None or any_plan:
        return answer
    return within(answer.plan.cost * (1 + 1e-9) + 1e-9, effort, answer.plan)[0]


def _has_endless_room(task: Task) -> bool:
    return any(
        item.is_number and item.change != "none" and not (item.range or item.plan_range) and item.max_change is None
        for item in task.features.features
    )


def _search(
    task: Task,
    moves: Moves,
    settings: Settings,
    effort: Effort,
    seeds: Sequence[Point],
    plan: Plan | None,
    any_plan: bool,
) -> Answer:
    if is_large(task):
        return search_large(task, moves, settings, seeds, plan)
    problem = prepare(task, moves)
    if problem is None:
        return Answer(plan, reason=OVERFLOW)
    incumbent = Incumbent(task, problem, settings, plan, GAP if effort.optimal else 4 * GAP)
    if problem.attack(incumbent.home, incumbent.pool)[0] >= -TIE:
        incumbent.offer(incumbent.home)
    if incumbent.plan is None or incumbent.plan.cost > 0:
        incumbent.search_from([*map(moves.positions, seeds), incumbent.home, *incumbent.random_starts(STARTS)])
    if (incumbent.plan is not None and (any_plan or incumbent.plan.cost == 0)) or not effort.brief_tree:
        return Answer(incumbent.plan, reason=None if incumbent.plan else incumbent.reason or NOT_FOUND)
    bounding = Bounding(incumbent, EXACT_GAP if moves.discrete and effort.optimal else GAP)
    bounding.briefly(stop_at_a_plan=any_plan)
    if effort.optimal or (effort.complete and incumbent.plan is None):
        return bounding.to_the_end(stop_at_a_plan=not effort.optimal)
    return bounding.answer(None if incumbent.plan else NOT_FOUND)
