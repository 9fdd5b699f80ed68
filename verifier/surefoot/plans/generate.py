"""The two jobs: plans for one person, and their cost against δ."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from surefoot.engine.settings import Settings
from surefoot.explain.radius import radius as measure_radius
from surefoot.explain.results import PlanResult, RadiusResult
from surefoot.features.feature import Point
from surefoot.graph.query import Proof
from surefoot.plans.blocking_limit import blocking_limit
from surefoot.plans.budget import most_robust
from surefoot.plans.cases import cheapest
from surefoot.plans.results import result_of, with_proof_of_reach
from surefoot.plans.task import SOLVER_GAP, Answer, Effort, Plan, Task

CHOICE_PATIENCE = 10.0
"""Seconds to look for each further plan, unless it has to be optimal."""

CONTRADICTED = "a proved plan contradicts the search's bound"


def generate(
    task: Task, settings: Settings, *, optimal: bool, radius: bool, count: int, near: Point | None
) -> PlanResult:
    """A cheap plan that is proved robust at the task's δ; or, if it has a budget, the most robust one within that.

    `optimal` goes on until the cost is proved least. `count` asks for that many plans in all, and `radius` for each
    one's own radius. The search also starts from `near`.
    """
    delta = task.delta if task.budget == math.inf else None
    effort = Effort.OPTIMAL if optimal else Effort.GOOD
    first_share = settings.share(0.7) if count > 1 or radius else settings
    if delta is None:
        answer, upper = most_robust(task, first_share, effort)
    elif optimal and count == 1 and settings.proof and settings.engine == "auto":
        from surefoot.plans.evidence.optimum import cheapest_by_proof

        answer, upper = cheapest_by_proof(task, first_share, [near] if near else []), None
    else:
        answer, upper = cheapest(task, first_share, effort, seeds=[near] if near else []), None
    answers = [answer]
    if answer.plan is not None and count > 1:
        answers = _with_alternatives(task, answer, settings.share(0.7) if radius else settings, effort, count)
    results = [result_of(task, answer, delta) for answer in answers]
    for done, answer in enumerate(answers):
        if radius and answer.plan is not None:
            time_left = settings.share(1 / (len(answers) - done))
            results[done] = replace(results[done], radius=_radius(task, answer.plan, time_left))
    result = replace(results[0], delta_upper_bound=upper, alternatives=results[1:] if count > 1 else None)
    if upper is not None and (result.status == "none_exists" or (result.delta or 0.0) < upper):
        result = replace(result, upper_bound_evidence="solver")
    result = _with_evidence(result, task, settings, optimal, answer.ruled_out)
    if result.status != "none_exists":
        return result
    limit, weaker = blocking_limit(task, settings), result._fallback
    if weaker is not None and weaker.status == "none_exists":
        weaker = replace(weaker, blocking_limit=limit)
    return replace(result, blocking_limit=limit, _fallback=weaker)


def _with_evidence(
    result: PlanResult, task: Task, settings: Settings, optimal: bool, ruled_out: list[Proof] | None = None
) -> PlanResult:
    if settings.proof and settings.engine == "auto":
        from surefoot.plans.evidence import with_evidence

        result = with_evidence(result, task, settings, optimal, ruled_out)
    return result if result.status == "found" or result._draft else with_proof_of_reach(result, task, settings)


def frontier(task: Task, settings: Settings, deltas: Sequence[float], *, optimal: bool) -> list[PlanResult]:
    """One result for each of `deltas`, in their order. They share the time-out.

    A plan for one δ seeds the search at the next smaller one, and a bound at one δ holds for all larger ones.
    """
    effort, rising = Effort.OPTIMAL if optimal else Effort.GOOD, sorted(set(deltas))
    answers, seconds, results = {}, {}, dict[float, PlanResult]()
    plans: list[Plan] = []
    for left, delta in reversed(list(enumerate(rising, 1))):
        start, time_left = time.perf_counter(), settings.share(1.5 / left)
        answer = cheapest(replace(task, delta=delta), time_left, effort, seeds=[plan.point for plan in plans[-1:]])
        answers[delta] = _unless_undercut(answer, plans)
        plans += [answer.plan] if answer.plan else []
        seconds[delta] = time.perf_counter() - start
    lower = 0.0
    for delta in rising:
        start, lower = time.perf_counter(), max(lower, answers[delta].lower_bound)
        result = result_of(task, replace(answers[delta], lower_bound=lower), delta)
        result = _with_evidence(result, task, settings.share(1 / (len(rising) - len(results))), optimal)
        results[delta] = replace(result, seconds=seconds[delta] + time.perf_counter() - start)
    return [results[delta] for delta in deltas]


def _with_alternatives(task: Task, first: Answer, settings: Settings, effort: Effort, count: int) -> list[Answer]:
    """Up to `count` plans, cheapest first. Each later find leaves alone some feature of every earlier one.

    They all carry the first one's bound, since that alone holds for every plan.
    """
    plans: list[Plan] = [first.plan] if first.plan else []
    patience = math.inf if effort == Effort.OPTIMAL else CHOICE_PATIENCE
    while len(plans) < count and plans[-1].point != task.original and settings.remaining > 0:
        others = replace(task, delta=plans[0].delta, avoid=[task.changed(plan.point) for plan in plans])
        time_left = settings.share(1.5 / (count - len(plans))).at_most(patience)
        if (plan := cheapest(others, time_left, effort).plan) is None:
            break
        plans.append(plan)
    first = _unless_undercut(first, plans)
    return [replace(first, plan=plan) for plan in sorted(plans, key=lambda plan: plan.cost)]


def _unless_undercut(answer: Answer, plans: Sequence[Plan]) -> Answer:
    """The answer without its bound, if that is a solver's word which a plan from another search has shown false."""
    if any(plan.cost < answer.lower_bound * (1 - SOLVER_GAP) for plan in plans):
        return Answer(answer.plan, reason=CONTRADICTED)
    return answer


def _radius(task: Task, plan: Plan, settings: Settings) -> RadiusResult:
    """The plan's radius in the model where it is least. Its own proof gives the bracket a start."""
    measure = partial(measure_radius, noise=task.noise, original=task.original)
    radii = [
        measure(model, plan.point, settings.share(1 / (len(task.models) - done)), target=to, known=(plan.delta, proof))
        for done, (model, to, proof) in enumerate(zip(task.models, task.targets, plan.proofs, strict=True))
    ]
    return min(radii, key=lambda found: -1.0 if found.proved is None else found.proved)
