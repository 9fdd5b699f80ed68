"""The two jobs: plans for one person, and their cost against δ."""

import math
import time
from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral

from surefoot.claims.classifier import Classifier
from surefoot.engine.milp.solvers import load_solver
from surefoot.engine.settings import Settings
from surefoot.errors import InputError
from surefoot.explain.options import Options, amount, share
from surefoot.explain.plans.blocking_limit import Limits, blocking_limit
from surefoot.explain.plans.budget import most_robust
from surefoot.explain.plans.master import SOLVER_GAP
from surefoot.explain.plans.report import Reporter
from surefoot.explain.plans.search import Effort, cheapest
from surefoot.explain.plans.task import Answer, Plan, Task, at_most
from surefoot.explain.plans.warm import warm_up
from surefoot.explain.radius import radius as measure_radius
from surefoot.explain.results import PlanResult, RadiusResult
from surefoot.features.actions import with_limits
from surefoot.features.feature import Point

MAX_COUNT = 100
MAX_DELTAS = 100
CHOICE_PATIENCE = 10.0
"""Seconds to look for each further plan, unless it has to be optimal."""

CONTRADICTED = "a proved plan contradicts the search's bound"

DEFAULT_DELTAS = (0.0, 0.005, 0.01, 0.02, 0.03, 0.05, 0.075, 0.1)


def generate(
    classifier: Classifier,
    point: Point,
    options: Options,
    *,
    delta: float | None = None,
    budget: float | None = None,
    target: str | None = None,
    optimal: bool = False,
    radius: bool = False,
    count: int = 1,
    also: Sequence[Classifier] = (),
    limits: Limits | None = None,
    near: Point | None = None,
) -> PlanResult:
    """A cheap plan that is proved robust at `delta`, or the most robust one that costs `budget` or less.

    `optimal` goes on until the cost is proved least. `count` asks for that many plans in all, and `radius` for each
    one's own radius. Plans hold in the models of `also` too, and keep to `limits`. The search also starts from `near`.
    """
    if (delta is None) == (budget is None):
        raise InputError(
            "Give either delta, the noise that the plan must survive, or budget, the most it may cost.", "delta"
        )
    if isinstance(count, bool) or not isinstance(count, Integral) or not 1 <= count <= MAX_COUNT:
        raise InputError(f"count must be a whole number from 1 to {MAX_COUNT}, not {count!r:.80}.", "count")
    delta = None if delta is None else amount("delta", delta)
    task = _task(classifier, point, options, target, also, limits)
    task = replace(task, delta=delta or 0.0, budget=math.inf if budget is None else amount("budget", budget))
    settings, start = _start(options), time.perf_counter()
    effort = Effort.OPTIMAL if optimal else Effort.GOOD
    first_share = share(settings, 0.7) if count > 1 or radius else settings
    if delta is None:
        answer, upper = most_robust(task, first_share, effort)
    else:
        answer, upper = cheapest(task, first_share, effort, seeds=[near] if near else []), None
    answers = [answer]
    if answer.plan is not None and count > 1:
        answers = _with_alternatives(task, answer, share(settings, 0.7) if radius else settings, effort, int(count))
    reporter = Reporter(task, limits, settings)
    results = [reporter.result(answer, delta) for answer in answers]
    if radius:
        for done, plan in enumerate(answer.plan for answer in answers):
            if plan is not None and results[done].status == "found":
                seconds = max(settings.remaining, 0.0) / (len(answers) - done)
                results[done] = replace(results[done], radius=_radius(task, plan, options, seconds))
    result = replace(results[0], delta_upper_bound=upper, alternatives=results[1:] if count > 1 else None)
    if result.status == "none_exists":
        result = replace(result, blocking_limit=blocking_limit(task, limits, settings))
    return replace(result, seconds=time.perf_counter() - start)


def frontier(
    classifier: Classifier,
    point: Point,
    options: Options,
    *,
    deltas: Sequence[float] | None = None,
    target: str | None = None,
    optimal: bool = False,
    also: Sequence[Classifier] = (),
    limits: Limits | None = None,
) -> list[PlanResult]:
    """One result for each of `deltas`, in their order. They share the time-out.

    A plan for one δ seeds the search at the next smaller one, and a bound at one δ holds for all larger ones.
    """
    deltas = [amount("deltas", delta) for delta in (DEFAULT_DELTAS if deltas is None else deltas)]
    if not 1 <= len(deltas) <= MAX_DELTAS:
        raise InputError(f"deltas must list from 1 to {MAX_DELTAS} values, not {len(deltas)}.", "deltas")
    task = _task(classifier, point, options, target, also, limits)
    settings, effort, rising = _start(options), Effort.OPTIMAL if optimal else Effort.GOOD, sorted(set(deltas))
    answers, seconds, results = {}, {}, {}
    plans: list[Plan] = []
    for left, delta in reversed(list(enumerate(rising, 1))):
        start, time_left = time.perf_counter(), share(settings, 1.5 / left)
        answer = cheapest(replace(task, delta=delta), time_left, effort, seeds=[plan.point for plan in plans[-1:]])
        answers[delta] = _unless_undercut(answer, plans)
        plans += [answer.plan] if answer.plan else []
        seconds[delta] = time.perf_counter() - start
    lower = 0.0
    for delta in rising:
        start, lower = time.perf_counter(), max(lower, answers[delta].lower_bound)
        result = Reporter(task, limits, settings).result(replace(answers[delta], lower_bound=lower), delta)
        results[delta] = replace(result, seconds=seconds[delta] + time.perf_counter() - start)
    return [results[delta] for delta in deltas]


def _task(
    classifier: Classifier,
    point: Point,
    options: Options,
    target: str | None,
    also: Sequence[Classifier],
    limits: Limits | None,
) -> Task:
    if target is None and classifier.favourable is None:
        listed = ", ".join(map(repr, classifier.classes[:12]))
        raise InputError(
            f"A plan needs a target. Name one of {listed}, or set `favourable` in the feature file.", "target"
        )
    name, models = classifier.classes[classifier.target(target, point)], (classifier, *also)
    for other in also:
        if other.features.features != classifier.features.features:
            raise InputError(
                f"{other.file.name} must be read with the same features as {classifier.file.name}.", "also"
            )
    targets = tuple(model.class_index(name) for model in models)
    return Task(models, targets, with_limits(classifier.features, limits), point, 0.0, options.noise)


def _start(options: Options) -> Settings:
    warm_up()
    if options.engine == "milp":
        load_solver(options.solver)
    return options.start()


def _with_alternatives(task: Task, first: Answer, settings: Settings, effort: Effort, count: int) -> list[Answer]:
    """Up to `count` plans, cheapest first. Each later find leaves alone some feature of every earlier one.

    They all carry the first one's bound, since that alone holds for every plan.
    """
    plans: list[Plan] = [first.plan] if first.plan else []
    while len(plans) < count and plans[-1].point != task.original and settings.remaining > 0:
        others = replace(task, delta=plans[0].delta, avoid=[task.changed(plan.point) for plan in plans])
        time_left = share(settings, 1.5 / (count - len(plans)))
        if effort != Effort.OPTIMAL:
            time_left = at_most(time_left, CHOICE_PATIENCE)
        plan = cheapest(others, time_left, effort).plan
        if plan is None:
            break
        plans.append(plan)
    first = _unless_undercut(first, plans)
    return [replace(first, plan=plan) for plan in sorted(plans, key=lambda plan: plan.cost)]


def _unless_undercut(answer: Answer, plans: Sequence[Plan]) -> Answer:
    """The answer without its bound, if that is a solver's word which a plan from another search has shown false."""
    if any(plan.cost < answer.lower_bound * (1 - SOLVER_GAP) for plan in plans):
        return Answer(answer.plan, reason=CONTRADICTED)
    return answer


def _radius(task: Task, plan: Plan, options: Options, seconds: float) -> RadiusResult:
    """The plan's radius in the model where it is least. Its own proof gives the bracket a start."""
    options, target = replace(options, timeout=seconds / len(task.models)), task.classifier.classes[task.targets[0]]
    radii = [
        measure_radius(model, plan.point, options, target=target, original=task.original, known=(plan.delta, proof))
        for model, proof in zip(task.models, plan.proofs, strict=True)
    ]
    return min(radii, key=lambda found: -1.0 if found.proved is None else found.proved)
