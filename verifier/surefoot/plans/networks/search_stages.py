"""From cheap to complete: the local search, then a quick bound on cost, then the complete searches."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace

from surefoot.engine.settings import OVERFLOW, TIMED_OUT, Settings
from surefoot.features.feature import Point
from surefoot.plans.moves import Moves
from surefoot.plans.networks.complete_search import GAP, Bounding
from surefoot.plans.networks.incumbent import Incumbent
from surefoot.plans.networks.large import search_large
from surefoot.plans.networks.problem import Problem, joint_network, prepare
from surefoot.plans.networks.wide import cost_bound, float_cover
from surefoot.plans.task import Answer, Effort, Plan, Task

EXACT_GAP = 1e-7
"""The gap at which an optimal search stops, when every move is a whole step."""

STARTS, WIDE_STARTS = 7, 3
"""Random points that the local search starts from, beside the person. Near one peer there is no room for them."""

LARGEST_NETWORK, WIDE = 4000, 500
"""The most inputs and ReLUs together that are cut down to a dense circuit; and above how many that is *wide*."""

COVERS = 4.0
"""A wide network's float cover is large, so the local search aims at this multiple of it from the start."""

FEW_LEVELS, MANY_LEVELS = 3, 7
"""The steps of the bisection for a wide network's bound, without and with `optimal`."""

PASSES_PER_STEP = 4
"""One step of the tree bounds every ReLU about this often, and cannot read the clock meanwhile."""

NOT_FOUND = "the quick search found no plan"


def search(
    task: Task,
    moves: Moves,
    settings: Settings,
    effort: Effort,
    seeds: Sequence[Point],
    plan: Plan | None,
    any_plan: bool,
) -> Answer:
    network, began = joint_network(task), time.monotonic()
    if network.inputs + network.neurons > LARGEST_NETWORK:
        return search_large(task, moves, settings, seeds, plan)
    try:
        if (problem := prepare(task, moves, settings)) is None:
            return Answer(plan, reason=OVERFLOW)
    except TimeoutError:
        return Answer(plan, reason=TIMED_OUT)
    wide, one_pass = problem.inputs + problem.margins.relus > WIDE, time.monotonic() - began
    incumbent = Incumbent(task, problem, settings, plan, GAP if effort == Effort.OPTIMAL else 4 * GAP)
    if wide:
        incumbent.least_aim = max(incumbent.least_aim, COVERS * float_cover(task))
    incumbent.try_home()
    if incumbent.plan is None or incumbent.plan.cost > 0:
        far = incumbent.random_starts(0 if task.peers is not None else WIDE_STARTS if wide else STARTS)
        incumbent.search_from([*map(moves.positions, seeds), incumbent.home, *far])
    if effort == Effort.LOCAL or (incumbent.plan is not None and (any_plan or incumbent.plan.cost == 0)):
        return Answer(incumbent.plan, reason=None if incumbent.plan else incumbent.reason or NOT_FOUND)
    gap = EXACT_GAP if moves.discrete and effort == Effort.OPTIMAL else GAP
    if wide:
        return _bound_wide(incumbent, gap, effort, one_pass)
    bounding = Bounding(incumbent, gap, settings)
    bounding.briefly(stop_at_a_plan=any_plan)
    if effort == Effort.OPTIMAL or (effort == Effort.GOOD and incumbent.plan is None):
        return bounding.to_the_end(stop_at_a_plan=effort == Effort.GOOD)
    return Answer(incumbent.plan, bounding.lower_bound, None if incumbent.plan else NOT_FOUND)


def _bound_wide(incumbent: Incumbent[Problem], gap: float, effort: Effort, one_pass: float) -> Answer:
    """A few cuts take the place of the brief tree. `one_pass` is how many seconds bounding every ReLU takes."""
    known = cost_bound(incumbent, incumbent.cutoff(gap), MANY_LEVELS if effort == Effort.OPTIMAL else FEW_LEVELS)
    if known == math.inf or (incumbent.plan is not None and effort < Effort.OPTIMAL):
        return Answer(incumbent.plan, known)
    early = replace(incumbent.settings, deadline=incumbent.settings.deadline - PASSES_PER_STEP * one_pass)
    if effort == Effort.BRIEF or early.remaining <= 0:
        return Answer(incumbent.plan, known, NOT_FOUND if effort == Effort.BRIEF else TIMED_OUT)
    return Bounding(incumbent, gap, early, known).to_the_end(stop_at_a_plan=effort == Effort.GOOD)
