"""Puts a search's word on cost, on δ or on "no plan" into the draft of a certificate, where a proof of it is found."""

import math
from dataclasses import replace
from functools import cache
from typing import Any

from surefoot.choices import OPTIMAL_WITHIN
from surefoot.claims.classifier import Classifier
from surefoot.claims.plan import NoPlanClaim, PlanClaim
from surefoot.engine.settings import Settings
from surefoot.explain.results import PlanResult
from surefoot.graph.forest import Forest
from surefoot.graph.query import Proof
from surefoot.plans.evidence.search import rule_out
from surefoot.plans.results import asked_of
from surefoot.plans.task import Task
from surefoot.proof.certificate import Draft

PATIENCE = 5.0
"""Seconds to look for a proof, unless `optimal` was asked for."""

BELOW_DOUBT = 1 - 1e-6
"""A search that falls short of `optimal` leaves its bound at the cost of a plan that it could not rule out."""

SHARE = 0.75
"""Of the time that is left. Checking a proof takes over half as long as finding it."""


def with_evidence(
    result: PlanResult, task: Task, settings: Settings, optimal: bool, ruled_out: list[Proof] | None
) -> PlanResult:
    """The result with all that could be proved of its bounds. Should the checker disagree, it stays as it was.

    `ruled_out` is a proof of its bound on cost, if the search has made one.
    """
    if ruled_out is not None and result._draft is not None:
        proved = _with(result, {"cost_lower_bound": result.cost_lower_bound}, ruled_out)
        return replace(proved, optimality_evidence="proof", _fallback=result)
    settings = settings.share(SHARE).at_most(math.inf if optimal else PATIENCE)
    if result.status == "none_exists":
        return _of_no_plan(result, task, settings)
    return result if result._draft is None else _of_plan(result, task, settings, optimal)


def _of_no_plan(result: PlanResult, task: Task, settings: Settings) -> PlanResult:
    budget, further = (None if task.budget == math.inf else task.budget), len(task.models) - 1
    asked = asked_of(task)
    asked |= {"noise": task.noise, "max_changes": task.max_changes, "further_models": further or None}
    claim = NoPlanClaim(delta=result.delta or 0.0, budget=budget, **asked)
    if (proofs := _proofs(claim, task, settings)) is None:
        return result
    evidence: dict[str, Any] = {"evidence": "proof", "optimality_evidence": "proof"}
    evidence |= {} if budget is None else {"upper_bound_evidence": "proof"}
    return replace(result, **evidence, _draft=Draft(task.models, claim, bounds=[proofs]), _fallback=result)


def _of_plan(result: PlanResult, task: Task, settings: Settings, optimal: bool) -> PlanResult:
    """The bound on cost is set as low as `optimal` allows, where its proof is shortest."""
    plain, assumed = result._draft.claim, result
    if optimal and result.cost and result.cost_lower_bound and not task.classifier.drift:
        bound = result.cost / (1 + 0.99 * OPTIMAL_WITHIN) if result.optimal else result.cost_lower_bound * BELOW_DOUBT
        bound = min(bound, result.cost_lower_bound)
        time_left = settings if result.delta_upper_bound is None else settings.share(0.5)
        result = _claiming(result, plain, {"cost_lower_bound": bound}, task, time_left)
        result = result if result is assumed else replace(result, cost_lower_bound=bound, optimality_evidence="proof")
    if (upper := result.delta_upper_bound) is not None and upper > plain.delta and not task.classifier.drift:
        proved = _claiming(result, plain, {"budget": task.budget, "delta_upper_bound": upper}, task, settings)
        result = result if proved is result else replace(proved, upper_bound_evidence="proof")
    return result if result is assumed else replace(result, _fallback=assumed)


def _claiming(
    result: PlanResult, plain: PlanClaim, bound: dict[str, Any], task: Task, settings: Settings
) -> PlanResult:
    proofs = _proofs(plain.model_copy(update=bound), task, settings)
    return result if proofs is None else _with(result, bound, proofs)


def _with(result: PlanResult, bound: dict[str, Any], proofs: list[Proof]) -> PlanResult:
    draft = result._draft
    return replace(
        result, _draft=replace(draft, claim=draft.claim.model_copy(update=bound), bounds=[*draft.bounds, proofs])
    )


def _proofs(claim: PlanClaim | NoPlanClaim, task: Task, settings: Settings) -> list[Proof] | None:
    (case,) = claim.to_rule_out(task.classifier)
    return rule_out(task.models, case, settings) if settings.remaining > 0 else None


def warm_up(*models: Classifier) -> None:
    """Load the kernels that these models need; or all."""
    _warm_up(not models or any(Forest in model.space.network.kinds for model in models))


@cache
def _warm_up(forests: bool) -> None:
    from surefoot.plans.evidence import networks, relaxation

    relaxation.warm_up()
    networks.warm_up()
    if forests:
        from surefoot.plans.evidence.forest_kernels import warm_up

        warm_up()
