"""Plans that hold in every drifted model. The searches see one such model at a time, and the proof covers them all."""

from dataclasses import replace

from surefoot.choices import OPTIMAL_WITHIN
from surefoot.engine.settings import TIMED_OUT
from surefoot.engine.solve import attack
from surefoot.explain.counterexamples import TOO_COARSE
from surefoot.explain.drift import Drifted
from surefoot.plans.cases import Search
from surefoot.plans.task import Answer, Effort, Plan, Task, prove

PUSHES = (1.0, 1.0, 1.01, 1.05, 1.15, 1.3, 1.6, 2.2)
"""How far the model of each further round goes, as a multiple of the drift. Beyond 1 it pays for a coarse bound."""

PATIENCE = 2.0
"""Seconds for a proof, before a plan with more margin is tried in its place."""


def under_drift(task: Task, search: Search) -> Answer:
    """Search in the file's own model, then in the drifted one that is worst for the last find, until one is proved.

    Every plan holds in each model of the family, so each search in one gives a true bound on cost.
    """
    drifted, models = [Drifted(model, {}) for model in task.models], tuple(model.drifting(0.0) for model in task.models)
    lower, settings, effort = 0.0, search.settings, min(search.effort, Effort.GOOD)
    for push, following in zip((1.0, *PUSHES), (*PUSHES, None), strict=True):
        quick = replace(settings.share(0.5), proof=False)
        answer = replace(search, settings=quick, effort=effort).without_drift(replace(task, models=models))
        lower = max(lower, answer.lower_bound) if push == 1 else lower
        if answer.plan is None or answer.plan is search.plan:
            break
        patience = settings.share(0.5) if push > 1.1 else settings.share(0.2).at_most(PATIENCE)
        if isinstance(outcome := prove(task, answer.plan.point, patience), Plan):
            search = replace(search, plan=outcome)
            if effort == search.effort:
                break
        if following is None or settings.remaining <= 0:
            break
        for at, (query, target) in enumerate(zip(task.queries(answer.plan.point), task.targets, strict=True)):
            drifted[at] = drifted[at].worse(attack(query)[0], target, settings.share(0.3))
        models = tuple(one.model(following) for one in drifted)
        search, effort = replace(search, seeds=[answer.plan.point]), search.effort if following == 1 else effort
    if search.plan is not None and (search.effort < Effort.OPTIMAL or search.plan.cost <= lower * (1 + OPTIMAL_WITHIN)):
        return Answer(search.plan, lower)
    return Answer(search.plan, lower, TIMED_OUT if settings.remaining <= 0 else answer.reason or TOO_COARSE)
