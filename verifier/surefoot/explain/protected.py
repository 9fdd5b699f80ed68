"""Would other values of the protected features alone change a person's decision?"""

from dataclasses import replace

from surefoot.claims.classifier import Classifier
from surefoot.claims.reasons import ProtectedClaim, missing_sets, protected
from surefoot.engine.settings import Settings
from surefoot.explain.counterexamples import prove_or_flip
from surefoot.explain.results import ProtectedResult
from surefoot.features.feature import Point
from surefoot.graph.query import Proved, Refuted, Unknown
from surefoot.proof.certificate import Draft


def depends_on_protected(classifier: Classifier, point: Point, settings: Settings) -> ProtectedResult:
    """Where no feature is protected the answer is no, and there is nothing to certify."""
    decided, features = classifier.decide(point), protected(classifier)
    result = ProtectedResult(decision=None if decided is None else classifier.classes[decided])
    if not features:
        return replace(result, depends_on_protected=False)
    if decided is None:
        return replace(result, reason="the model gives this person no decision")
    if endless := [feature.name for feature in features if feature.is_number and feature.range is None]:
        return replace(result, reason=f"the protected feature {endless[0]} needs a range")
    claim = ProtectedClaim(target=classifier.classes[decided], point=point, depends=False)
    proofs, doubt = list[Proved](), None
    for missing in missing_sets(classifier):
        outcome = prove_or_flip(classifier, claim.query(classifier, missing).region, decided, settings)
        if isinstance(outcome, Refuted):
            flip = classifier.space.decode(outcome.witness) | dict.fromkeys(missing)
            other = point | {feature.name: flip[feature.name] for feature in features}
            for name in (feature.name for feature in features):  # Keep only the changes that it takes.
                if classifier.misses(classifier.space.encode(nearer := other | {name: point[name]}), decided):
                    other = nearer
            missing = [feature.name for feature in features if other[feature.name] is None]
            claim = claim.model_copy(update={"depends": True, "missing": missing})
            draft = Draft([classifier], claim, [], other) if settings.proof else None
            return replace(result, depends_on_protected=True, counterexample=other, _draft=draft)
        if isinstance(outcome, Unknown):
            doubt = outcome.reason
        else:
            proofs.append(outcome)
    if doubt:
        return replace(result, reason=doubt)
    hints = [proved.proof for proved in proofs if proved.proof is not None]
    return replace(
        result,
        depends_on_protected=False,
        evidence="proof" if all(proved.evidence == "proof" for proved in proofs) else "solver",
        _draft=Draft([classifier], claim, hints) if len(hints) == len(proofs) else None,
    )
