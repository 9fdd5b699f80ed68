"""Plans that must hold in ensembles and in ReLU networks alike.

Each kind alone bounds the cost. The trees' search then takes the networks' tangents as further rules, which gives
plans but no bound. Whatever is still open goes to the general search.
"""

import math
from collections.abc import Sequence
from dataclasses import replace
from operator import itemgetter

import numpy as np

from surefoot.engine.settings import Settings
from surefoot.engine.solve import attack
from surefoot.engine.trees.shape import is_ensemble
from surefoot.features.feature import Point
from surefoot.graph.layers import Floats
from surefoot.plans import mixed, networks, trees
from surefoot.plans.moves import Moves
from surefoot.plans.networks.large import tangent
from surefoot.plans.piecewise_moves import HIGH, LOW, Pieces
from surefoot.plans.task import Answer, Effort, Plan, Task, prove
from surefoot.plans.trees.search_stages import GAP, NOT_FOUND

ROUNDS, TANGENTS = 12, 4


def warm_up() -> None:
    for kind in (trees, networks, mixed):
        kind.warm_up()


def search(
    task: Task,
    moves: Moves,
    settings: Settings,
    effort: Effort,
    seeds: Sequence[Point],
    plan: Plan | None,
    any_plan: bool,
) -> Answer:
    lower, seeds = 0.0, list(seeds)
    for kind, part in ((trees, _only(task, True)), (networks, _only(task, False))):
        alone = kind.search(part, moves, settings.share(0.25), effort, seeds, None, any_plan)
        if alone.none_exists:
            return Answer(plan, math.inf if plan is None else 0.0)
        lower = max(lower, alone.lower_bound)
        if alone.plan is not None:
            seeds, plan = [*seeds, alone.plan.point], _better(task, alone.plan.point, plan, settings)
    if plan is None or not (any_plan or plan.cost * (1 - GAP) <= lower):
        plan = _along_tangents(task, moves, settings.share(0.7), seeds[-1] if seeds else task.original, plan)
    if effort < Effort.GOOD or (plan is not None and (effort == Effort.GOOD or plan.cost * (1 - GAP) <= lower)):
        return Answer(plan, lower, None if plan else NOT_FOUND)
    answer = mixed.search(task, moves, settings, effort, seeds, plan, any_plan)
    return replace(answer, lower_bound=max(lower, answer.lower_bound))


def _only(task: Task, ensembles: bool) -> Task:
    kept = [at for at, model in enumerate(task.models) if is_ensemble(model.space.network) == ensembles]
    return replace(task, models=tuple(task.models[at] for at in kept), targets=tuple(task.targets[at] for at in kept))


def _better(task: Task, point: Point, plan: Plan | None, settings: Settings) -> Plan | None:
    outcome = prove(task, point, settings.share(0.25)) if plan is None or task.cost(point) < plan.cost else None
    return outcome if isinstance(outcome, Plan) else plan


def _along_tangents(task: Task, moves: Moves, settings: Settings, point: Point, plan: Plan | None) -> Plan | None:
    """Tangents gather, and are aimed further in, while the networks refuse what the trees' search proposes."""
    ensembles, others, aim, cuts = _only(task, True), _only(task, False), 0.0, list[Floats]()
    for done in range(ROUNDS):
        margin, cut = min((tangent(others, point, attack(one)[0]) for one in others.queries(point)), key=itemgetter(0))
        if done and margin > 0:
            before, plan = plan, _better(task, point, plan, settings)
            cuts, aim = ([], 0.0) if plan is not before else (cuts, 2 * max(aim, margin))
        elif done:
            aim = 1.5 * aim - margin / 4
        cuts = [*cuts[1 - TANGENTS :], cut]
        rows = np.array(cuts) - np.append(0 * cut[1:], aim)
        ruled = replace(moves, outer=_with_rules(moves.outer, rows), inner=_with_rules(moves.inner, rows))
        cheaper = ensembles if plan is None else replace(ensembles, budget=plan.cost * (1 - GAP))
        found = trees.search(cheaper, ruled, replace(settings, engine="auto"), Effort.BRIEF, [point], None, False).plan
        if found is None:
            break
        point = found.point
    return plan


def _with_rules(pieces: Pieces, cuts: Floats) -> Pieces:
    """A cut is a condition on a plan's noise box: Σ cut[i] · low[i] + cut[n + i] · high[i] + cut[2n] ≥ 0."""
    on_low, on_high = (side[:, pieces.feeds] * (pieces.feeds >= 0) for side in np.hsplit(cuts[:, :-1], 2))
    table, slope = (on_low * part[LOW] + on_high * part[HIGH] for part in (pieces.table, pieces.slope))
    table[:, : pieces.first[1]] += cuts[:, -1:]
    return pieces._replace(table=np.vstack([pieces.table, table]), slope=np.vstack([pieces.slope, slope]))
