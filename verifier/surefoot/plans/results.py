"""From what a search found to the result that users get, with the draft of its certificate."""

from dataclasses import replace
from typing import Any

import numpy as np

from surefoot.choices import OPTIMAL_WITHIN
from surefoot.claims.plan import NoPlanClaim, PlanClaim
from surefoot.engine.settings import Settings
from surefoot.engine.solve import solve
from surefoot.explain.results import PlanResult, changes_between
from surefoot.features.actions import waited
from surefoot.graph.query import Proved
from surefoot.plans.task import Answer, Plan, Task
from surefoot.proof.certificate import Draft

NO_PLAN_PATIENCE = 2.0
"""Seconds to spend on a proof that no move reaches the target, once a search has shown that there is no plan."""


def result_of(task: Task, answer: Answer, delta: float | None) -> PlanResult:
    """`delta` is the δ that was asked for, if one was."""
    target = task.classifier.classes[task.targets[0]]
    within = None if task.peers is None else task.within
    row = PlanResult(status="unknown", target=target, delta=delta, reason=answer.reason, within=within)
    if answer.plan is not None:
        return _found(row, task, answer.plan, min(answer.lower_bound, answer.plan.cost), asked_of(task))
    if answer.none_exists:
        row = replace(row, status="none_exists", evidence="solver", optimality_evidence="solver", reason=None)
    elif answer.lower_bound > 0:
        row = replace(row, cost_lower_bound=answer.lower_bound, optimality_evidence="solver")
    return row


def asked_of(task: Task) -> dict[str, Any]:
    """The fields that every claim about the task has."""
    limits = {
        name: {key: np.asarray(value, dtype=object).tolist() for key, value in own.items()}
        for name, own in task.limits.items()
    }
    return {"target": task.classifier.classes[task.targets[0]], "original": task.original, "limits": limits or None}


def _found(row: PlanResult, task: Task, plan: Plan, lower: float, asked: dict[str, Any]) -> PlanResult:
    row = replace(
        row,
        status="found",
        point=plan.point,
        changes=changes_between(task.original, plan.point),
        delta=plan.delta,
        cost=plan.cost,
        wait=waited(task.features, task.original, plan.point),
        distance=None if task.peers is None else min(task.peers.distance(plan.point), task.within),
        cost_lower_bound=lower,
        optimal=plan.cost <= lower * (1 + OPTIMAL_WITHIN),
        evidence="proof" if all(proved.evidence == "proof" for proved in plan.proofs) else "solver",
        optimality_evidence="solver" if lower > 0 else "proof" if plan.cost == 0 else None,
    )
    proofs = [proved.proof for proved in plan.proofs if proved.proof is not None]
    if len(proofs) < len(plan.proofs):
        return row
    asked = asked | {"max_changes": task.max_changes, "wait": row.wait or None}
    asked |= {"cost_lower_bound": None if plan.cost else 0.0}
    claim = PlanClaim(delta=plan.delta, cost=plan.cost, point=plan.point, noise=task.noise, **asked)
    return replace(row, _draft=Draft(task.models, claim, proofs))


def with_proof_of_reach(row: PlanResult, task: Task, settings: Settings) -> PlanResult:
    """The row as `none_exists` on our own bounds, if they show that no allowed move even reaches the target."""
    claim = NoPlanClaim(**asked_of(task))
    (query,) = claim.to_prove(task.classifier)
    if row.status == "none_exists":
        settings = settings.share(0.5).at_most(NO_PLAN_PATIENCE)
    if settings.remaining <= 0 or not isinstance(outcome := solve(query, settings), Proved):
        return row
    evidence = outcome.evidence
    proved = replace(row, status="none_exists", evidence=evidence, optimality_evidence=evidence, reason=None)
    if outcome.proof is None:
        return proved
    return replace(proved, _draft=Draft([task.classifier], claim, [outcome.proof]), _fallback=row)
