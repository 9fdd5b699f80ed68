"""Is a point δ-robust?"""

from dataclasses import replace
from typing import Any

from surefoot.choices import Noise
from surefoot.claims.classifier import Classifier
from surefoot.claims.noise import noise_box
from surefoot.claims.robustness import CheckClaim
from surefoot.engine.settings import Settings
from surefoot.explain.counterexamples import prove_or_flip
from surefoot.explain.results import CheckResult
from surefoot.features.feature import Point
from surefoot.graph.query import Outcome, Proved, Unknown
from surefoot.inputs.feasibility import problems
from surefoot.proof.certificate import Draft


def check(
    classifier: Classifier,
    point: Point,
    settings: Settings,
    *,
    delta: float,
    target: int,
    noise: Noise = "all",
    original: Point | None = None,
) -> CheckResult:
    """Prove that all of the point's noise box gets the target, or find an input in it that does not."""
    region, changes = noise_box(classifier, point, delta, noise, original), None
    if classifier.drift:
        from surefoot.explain.drift import prove_or_flip_drifted

        outcome, changes = prove_or_flip_drifted(classifier, region, target, settings)
    else:
        outcome = prove_or_flip(classifier, region, target, settings)
    result = replace(check_result(classifier, point, delta, target, outcome), model_changes=changes)
    return with_draft(result, outcome, classifier, point, noise, original) if settings.proof else result


def with_draft(
    result: CheckResult, outcome: Outcome, classifier: Classifier, point: Point, noise: Noise, original: Point | None
) -> CheckResult:
    proofs = [outcome.proof] if isinstance(outcome, Proved) and outcome.proof is not None else []
    if result.verdict == "unknown" or not (proofs or result.counterexample):
        return result
    around: dict[str, Any] = {"point": point, "noise": noise, "original": original if noise == "changed" else None}
    around["model_changes"] = result.model_changes or None
    claim = CheckClaim(verdict=result.verdict, delta=result.delta, target=result.target, **around)
    return replace(result, _draft=Draft([classifier], claim, proofs, result.counterexample))


def check_result(classifier: Classifier, point: Point, delta: float, target: int, outcome: Outcome) -> CheckResult:
    faults, name = problems(classifier.features, point), classifier.classes[target]
    result = CheckResult(verdict="unknown", delta=delta, target=name, feasible=not faults, problems=faults)
    if isinstance(outcome, Unknown):
        return replace(result, reason=outcome.reason)
    if isinstance(outcome, Proved):
        return replace(result, verdict="robust", evidence=outcome.evidence)
    return replace(result, verdict="not_robust", counterexample=classifier.space.decode(outcome.witness, point))
