"""From cheap to complete: the local search, then branch and bound over the moves, then the MILP master."""

from collections.abc import Sequence

from surefoot.engine.settings import OVERFLOW, Settings
from surefoot.features.feature import Point
from surefoot.plans.moves import Moves
from surefoot.plans.networks.complete_search import GAP, Bounding
from surefoot.plans.networks.incumbent import Incumbent
from surefoot.plans.networks.large import search_large
from surefoot.plans.networks.problem import joint_network, prepare
from surefoot.plans.task import Answer, Effort, Plan, Task

EXACT_GAP = 1e-7
"""The gap at which an optimal search stops, when every move is a whole step."""

STARTS = 7
"""Random points that the local search starts from, beside the person. Near one peer there is no room for them."""

LARGEST_NETWORK = 3000
LARGEST_CIRCUIT = 1200
"""The most inputs and ReLUs together that are cut down to a dense circuit, and that the kernels then search."""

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
    network, problem = joint_network(task), None
    if network.inputs + network.neurons <= LARGEST_NETWORK and (problem := prepare(task, moves)) is None:
        return Answer(plan, reason=OVERFLOW)
    if problem is None or problem.margins.inputs + problem.margins.relus > LARGEST_CIRCUIT:
        return search_large(task, moves, settings, seeds, plan)
    incumbent = Incumbent(task, problem, settings, plan, GAP if effort == Effort.OPTIMAL else 4 * GAP)
    incumbent.try_home()
    if incumbent.plan is None or incumbent.plan.cost > 0:
        far = incumbent.random_starts(STARTS if task.peers is None else 0)
        incumbent.search_from([*map(moves.positions, seeds), incumbent.home, *far])
    if effort == Effort.LOCAL or (incumbent.plan is not None and (any_plan or incumbent.plan.cost == 0)):
        return Answer(incumbent.plan, reason=None if incumbent.plan else incumbent.reason or NOT_FOUND)
    bounding = Bounding(incumbent, EXACT_GAP if moves.discrete and effort == Effort.OPTIMAL else GAP)
    bounding.briefly(stop_at_a_plan=any_plan)
    if effort == Effort.OPTIMAL or (effort == Effort.GOOD and incumbent.plan is None):
        return bounding.to_the_end(stop_at_a_plan=effort == Effort.GOOD)
    return Answer(incumbent.plan, bounding.lower_bound, None if incumbent.plan else NOT_FOUND)
