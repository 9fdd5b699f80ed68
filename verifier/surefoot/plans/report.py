"""From what a search found to the result that users get, with its certificate."""

from dataclasses import dataclass, replace

import numpy as np

from surefoot.claims.plan import NoPlanClaim, PlanClaim
from surefoot.engine.settings import Settings
from surefoot.engine.solve import solve
from surefoot.explain.results import PlanResult, changes_between
from surefoot.graph.query import Proved
from surefoot.plans.blocking_limit import Limits
from surefoot.plans.task import Answer, Plan, Task
from surefoot.proof.certificate import Draft

OPTIMAL_WITHIN = 1e-3
NO_PLAN_PATIENCE = 2.0
"""Seconds to spend on a proof that no move reaches the target, once a search has shown that there is no plan."""


@dataclass(frozen=True)
class Reporter:
    """`limits` are the person's own, which certificates state apart from the feature file."""

    task: Task
    limits: Limits | None
    settings: Settings

    def result(self, answer: Answer, delta: float | None) -> PlanResult:
        """`delta` is the δ that was asked for, if one was."""
        if answer.plan is not None:
            return self._found(answer.plan, answer)
        row = PlanResult(status="unknown", target=self._target, delta=delta, reason=answer.reason)
        if answer.none_exists:
            row = replace(row, status="none_exists", evidence="solver", optimality_evidence="solver", reason=None)
        elif answer.lower_bound > 0:
            row = replace(row, cost_lower_bound=answer.lower_bound, optimality_evidence="solver")
        return self._with_proof_of_none(row)

    @property
    def _target(self) -> str:
        return self.task.classifier.classes[self.task.targets[0]]

    @property
    def _plain_limits(self) -> dict | None:
        if not self.limits:
            return None
        return {
            name: {key: np.asarray(value, dtype=object).tolist() for key, value in own.items()}
            for name, own in self.limits.items()
        }

    def _found(self, plan: Plan, answer: Answer) -> PlanResult:
        lower = min(answer.lower_bound, plan.cost)
        row = PlanResult(
            status="found",
            target=self._target,
            point=plan.point,
            changes=changes_between(self.task.original, plan.point),
            delta=plan.delta,
            cost=plan.cost,
            cost_lower_bound=lower,
            optimal=plan.cost <= lower * (1 + OPTIMAL_WITHIN),
            evidence="proof" if all(proved.evidence == "proof" for proved in plan.proofs) else "solver",
            optimality_evidence="solver" if lower > 0 else "proof" if plan.cost == 0 else None,
            reason=answer.reason,
        )
        proofs = [proved.proof for proved in plan.proofs if proved.proof is not None]
        if len(proofs) < len(plan.proofs):
            return row
        claim = PlanClaim(
            target=self._target,
            delta=plan.delta,
            cost=plan.cost,
            original=self.task.original,
            point=plan.point,
            noise=self.task.noise,
            limits=self._plain_limits,
        )
        return replace(row, _draft=Draft(self.task.models, claim, proofs))

    def _with_proof_of_none(self, row: PlanResult) -> PlanResult:
        """The row as `none_exists` on our own bounds, if they show that no allowed move even reaches the target."""
        classifier, settings = self.task.classifier, self.settings
        claim = NoPlanClaim(target=self._target, original=self.task.original, limits=self._plain_limits)
        query = claim.query(classifier)
        if settings.remaining <= 0 or not np.isfinite([query.region.lower, query.region.upper]).all():
            return row
        if row.status == "none_exists":
            settings = settings.at_most(min(settings.remaining / 2, NO_PLAN_PATIENCE))
        outcome = solve(query, settings)
        if not isinstance(outcome, Proved):
            return row
        evidence = outcome.evidence
        proved = replace(row, status="none_exists", evidence=evidence, optimality_evidence=evidence, reason=None)
        if outcome.proof is None:
            return proved
        return replace(proved, _draft=Draft([classifier], claim, [outcome.proof]), _fallback=row)
