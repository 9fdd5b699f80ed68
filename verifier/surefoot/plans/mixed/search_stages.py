"""From cheap to complete: the local search, a quick bound on cost, then branch and bound over the moves."""

import math
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from surefoot.engine.settings import TIMED_OUT, TOO_THIN, Settings
from surefoot.features.feature import Point
from surefoot.plans.mixed.branch_and_bound import Tree
from surefoot.plans.mixed.local_search import Landscape
from surefoot.plans.moves import Moves
from surefoot.plans.networks.complete_search import GAP
from surefoot.plans.networks.incumbent import Incumbent
from surefoot.plans.networks.search_stages import EXACT_GAP, NOT_FOUND
from surefoot.plans.task import Answer, Effort, Plan, Task

STARTS, MORE_STARTS = 1, 6
"""Random points that the local search starts from, beside the person; and again, if that gives no plan."""

FIRST_NODES, LEVELS = 6, 4
"""A lower cut-off leaves a smaller box, with tighter lines. So short trees bisect for the highest they rule out."""


@np.errstate(all="ignore")
def search(
    task: Task,
    moves: Moves,
    settings: Settings,
    effort: Effort,
    seeds: Sequence[Point],
    plan: Plan | None,
    any_plan: bool,
) -> Answer:
    landscape = Landscape(task, moves, settings.deadline)
    incumbent = Incumbent(task, landscape, settings, plan, GAP if effort == Effort.OPTIMAL else 4 * GAP)
    incumbent.try_home()
    if incumbent.plan is None or incumbent.plan.cost > 0:
        incumbent.search_from([*map(moves.positions, seeds), incumbent.home, *incumbent.random_starts(STARTS)])
    if effort == Effort.LOCAL or (incumbent.plan is not None and (any_plan or incumbent.plan.cost == 0)):
        return Answer(incumbent.plan, reason=None if incumbent.plan else incumbent.reason or NOT_FOUND)
    gap = EXACT_GAP if moves.discrete and effort == Effort.OPTIMAL else GAP
    whole, lower, nodes = Tree(incumbent, gap), 0.0, FIRST_NODES
    with suppress(TimeoutError):
        while True:
            whole.grow(nodes * (1 if nodes == FIRST_NODES else LEVELS))
            if not whole.closed and nodes == FIRST_NODES and (incumbent.plan is None or effort == Effort.OPTIMAL):
                incumbent.search_from(incumbent.random_starts(MORE_STARTS))
            lower, ceiling = max(lower, whole.lower_bound), incumbent.cost
            for _ in range(0 if whole.closed else LEVELS):
                level = Tree(incumbent, gap, (lower + ceiling) / 2)
                level.grow(nodes)
                lower, ceiling = max(lower, level.lower_bound), ceiling if level.closed else level.ceiling
            if whole.closed or effort == Effort.BRIEF or (effort == Effort.GOOD and incumbent.plan):
                break
            incumbent.be_patient()
            nodes *= 3
    lower = max(lower, whole.lower_bound)
    settled = lower >= incumbent.cutoff(GAP) and effort == Effort.OPTIMAL
    if lower == math.inf or (incumbent.plan and (settled or effort < Effort.OPTIMAL)):
        return Answer(incumbent.plan, lower)
    reason = TIMED_OUT if settings.remaining <= 0 else incumbent.reason or (TOO_THIN if whole.closed else NOT_FOUND)
    return Answer(incumbent.plan, lower, reason)
