"""From cheap to complete: the local search, then branch and bound or the MILP master."""

import math
from collections.abc import Sequence
from functools import cache

import numpy as np

from surefoot.engine.settings import OVERFLOW, TIMED_OUT, TOO_THIN, Settings
from surefoot.features.feature import Point
from surefoot.plans.moves import Moves
from surefoot.plans.piecewise_moves import Pieces, snap, stops_of
from surefoot.plans.task import Answer, Effort, Plan, Task
from surefoot.plans.trees.branch_and_bound import Tree
from surefoot.plans.trees.incumbent import Incumbent
from surefoot.plans.trees.kernels.attack import attack, spot_at
from surefoot.plans.trees.kernels.bounds import examine, links_of, scenario_at, under
from surefoot.plans.trees.kernels.descent import descend
from surefoot.plans.trees.kernels.options import options_of
from surefoot.plans.trees.kernels.pruning import Trees
from surefoot.plans.trees.master import Master
from surefoot.plans.trees.problem import MOST_LEAVES, prepare, problem_of

GAP, EXACT_GAP = 9e-4, 1e-7
"""How much cheaper a plan must be: just inside the 0.1% that `optimal` allows; or at all, among whole steps."""

KICKS, VAIN_KICKS = 80, 6
"""Of the first local search; and the most of those that it spends without a plan."""

BRIEF_LEAVES, BRIEF_NODES = 80_000, (16, 400)
"""A brief search examines about so many leaves in all, within these numbers of nodes."""

NOT_FOUND = "the quick search found no plan"
TOO_LARGE = f"the trees have more than {MOST_LEAVES:,} paths within reach"


def search(
    task: Task,
    moves: Moves,
    settings: Settings,
    effort: Effort,
    seeds: Sequence[Point],
    plan: Plan | None,
    any_plan: bool,
) -> Answer:
    try:
        prepared = prepare(task, moves, task.most if plan is None else plan.cost)
    except MemoryError:
        return Answer(plan, reason=TOO_LARGE)
    except OverflowError:
        return Answer(plan, reason=OVERFLOW)
    if prepared is None:
        return Answer(plan, math.inf if plan is None else plan.cost)
    incumbent = Incumbent(
        task, prepared, settings, plan, EXACT_GAP if moves.discrete and effort == Effort.OPTIMAL else GAP
    )
    everything = np.ones(len(prepared.problem.options.terms), dtype=bool)

    def suffices(any_will_do: bool) -> bool:
        return settings.remaining <= 0 or (incumbent.plan is not None and (any_will_do or incumbent.plan.cost == 0))

    margin, incumbent.cell = incumbent.worst(incumbent.home, incumbent.cell)
    if margin >= 0:
        incumbent.offer(incumbent.home, incumbent.cell)
    for start in (*(prepared.choice_at(moves.positions(seed)) for seed in seeds), incumbent.home):
        if not suffices(any_plan):
            incumbent.search_from(start, everything, VAIN_KICKS if any_plan else KICKS, VAIN_KICKS)
    if effort == Effort.LOCAL or (incumbent.plan is not None and suffices(any_plan)):
        return Answer(incumbent.plan, reason=None if incumbent.plan else incumbent.reason or NOT_FOUND)
    tree, brief = Tree(incumbent), np.clip(BRIEF_LEAVES / (len(prepared.problem.trees.values) + 1), *BRIEF_NODES)
    complete = tree if settings.engine == "auto" or effort == Effort.BRIEF else Master(incumbent)
    while complete is tree and tree.open and tree.examined < brief and not suffices(any_plan):
        tree.grow()
    incumbent.patient = True
    while effort > Effort.BRIEF and complete.open and not suffices(effort == Effort.GOOD):
        complete.grow()
    # Solvers have called feasible problems infeasible. Look briefly for a plan that shows this one did.
    while not complete.open and tree.open and tree.examined < brief and not suffices(any_plan):
        tree.grow()
    lower, plan = complete.lower_bound if prepared.sure else 0.0, incumbent.plan
    if lower == math.inf if plan is None else effort < Effort.OPTIMAL or lower >= plan.cost * (1 - GAP):
        return Answer(plan, lower)
    if effort == Effort.BRIEF or settings.remaining <= 0:
        return Answer(plan, lower, NOT_FOUND if settings.remaining > 0 else TIMED_OUT)
    return Answer(plan, lower, incumbent.reason or TOO_THIN)


@cache
def warm_up() -> None:
    """Run every kernel that Python calls, on one variable that cannot move, and no trees."""
    zero, none, one, table = np.zeros(1), np.zeros(0, np.int64), np.zeros(1, np.int64), np.zeros((3, 1))
    pieces, alive = Pieces(np.arange(2), np.ones(1, dtype=bool), zero, zero, zero, one, table, table), np.ones(1, bool)
    snap(pieces, stops_of(pieces, zero, zero), zero)
    trees = Trees(np.arange(2), np.zeros((0, 6), np.int32), none, none, one, zero, zero)
    problem, _ = problem_of(trees, options_of(pieces, np.arange(2), trees.cells, np.zeros((1, 2)), 1.0), one)
    descend(problem, alive, one, one, np.zeros((0, 1), np.int64), 1.0, 1.0, np.zeros((0, 3)), 0)
    attack(problem, one, spot_at(problem, one), 0)
    examine(problem, alive, one, one, np.ones(2), 1.0, 1)
    links_of(*under(problem, alive, scenario_at(problem, alive, one, one)[0]))
