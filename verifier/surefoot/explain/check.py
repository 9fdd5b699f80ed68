"""Is a point δ-robust?"""

import time
from dataclasses import replace

from surefoot.claims.classifier import Classifier
from surefoot.claims.noise import noise_box
from surefoot.claims.robustness import CheckClaim
from surefoot.explain.flips import prove_or_flip
from surefoot.explain.options import Options, amount
from surefoot.explain.results import CheckResult
from surefoot.features.feature import Point
from surefoot.features.points import problems
from surefoot.network.query import Proved, Refuted
from surefoot.proof.certificate import issue
from surefoot.proof.checker import ProofRejected


def check(
    classifier: Classifier,
    point: Point,
    options: Options,
    *,
    delta: float,
    target: str | None = None,
    original: Point | None = None,
) -> CheckResult:
    """Prove that all of the point's noise box gets the target, or find an input in it that does not."""
    delta = amount("delta", delta)
    wanted = classifier.target(target, point)
    region = noise_box(classifier, point, delta, options.noise, original)
    settings, start = options.start(), time.perf_counter()
    outcome = prove_or_flip(classifier, region, wanted, settings)
    faults = problems(classifier.features, point)
    proved, refuted = isinstance(outcome, Proved), isinstance(outcome, Refuted)
    result = CheckResult(
        verdict="robust" if proved else "not_robust" if refuted else "unknown",
        delta=delta,
        target=classifier.classes[wanted],
        counterexample=classifier.space.decode(outcome.witness) if isinstance(outcome, Refuted) else None,
        evidence=outcome.evidence if isinstance(outcome, Proved) else None,
        reason=None if isinstance(outcome, Proved | Refuted) else outcome.reason,
        feasible=not faults,
        problems=faults,
        seconds=time.perf_counter() - start,
    )
    proof = outcome.proof if isinstance(outcome, Proved) else None
    if not options.certificate or (proof is None and not refuted):
        return result
    claim = CheckClaim(
        verdict="not_robust" if refuted else "robust",
        delta=delta,
        target=result.target,
        point=point,
        noise=options.noise,
        original=original if options.noise == "changed" else None,
    )
    try:
        certificate = issue(
            classifier, claim, proof=proof, counterexample=result.counterexample, check_until=settings.deadline
        )
    except ProofRejected as error:
        result = replace(result, verdict="unknown", counterexample=None, evidence=None, reason=str(error))
        certificate = None
    return replace(result, certificate=certificate, seconds=time.perf_counter() - start)
