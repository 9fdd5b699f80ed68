"""Decides whether a certificate's claim is true: builds its queries afresh, and checks each against the evidence."""

from collections.abc import Sequence

from surefoot.claims.claim import Claim, FalseClaim
from surefoot.claims.classifier import Classifier
from surefoot.errors import InputError
from surefoot.graph.query import Query
from surefoot.proof.checker import ProofRejected, check_proof
from surefoot.proof.envelope import Certificate


def judge(certificate: Certificate, claim: Claim, classifiers: Sequence[Classifier | None], deadline: float) -> None:
    """Return if the claim is true; else raise `ProofRejected`, `ProofMalformed` or `TimeoutError`.

    `classifiers` stand for the certificate's models, under its features. Only where the claim is made of each model
    on its own may some be None, and those models are passed over. So are the claim's bounds, which need all.
    """
    classifiers = [classifier and classifier.drifting(certificate.shared.drift) for classifier in classifiers]
    given = [classifier for classifier in classifiers if classifier is not None]
    try:
        if certificate.shared.threshold != given[0].features.threshold:
            raise FalseClaim("the threshold is not that of the feature definitions")
        if certificate.shared.drift and not claim.may_drift:
            raise FalseClaim("this kind of claim cannot be made under drift")
        if len(cases := claim.to_rule_out(given[0])) != len(certificate.bounds):
            raise FalseClaim(f"the claim needs proofs of {len(cases)} bound(s), and has {len(certificate.bounds)}")
        if not claim.each_model:
            _check_proofs(_to_prove(certificate, claim, *given), certificate.proofs, deadline)
        elif len(certificate.proofs) != len(classifiers) or certificate.counterexample is not None:
            raise FalseClaim("the claim needs one proof for each of its models, and no counterexample")
        for classifier, proof in zip(classifiers, certificate.proofs, strict=True) if claim.each_model else ():
            if classifier is not None:
                _check_proofs(claim.to_prove(classifier), [proof], deadline)
        if cases and len(given) == len(classifiers):
            from surefoot.proof.moves import check_none_within

            for case, proofs in zip(cases, certificate.bounds, strict=True):
                check_none_within(given, case, proofs, deadline)
    except (FalseClaim, InputError) as error:
        raise ProofRejected(str(error)) from None


def _to_prove(certificate: Certificate, claim: Claim, classifier: Classifier, *others: Classifier) -> Sequence[Query]:
    """The queries that need a proof, once the counterexample, if there is one, has been replayed."""
    if not len(others) == claim.other_models == len(certificate.also):
        raise FalseClaim("the certificate lists other models than its claim speaks of")
    proved, refuted = claim.to_prove(classifier, others), claim.to_refute(classifier, others)
    if not proved and refuted is None and not certificate.bounds:
        raise FalseClaim("the claim states nothing")
    if (refuted is None) != (certificate.counterexample is None):
        raise FalseClaim("a refutation needs a counterexample, and no other claim holds one")
    if refuted is not None and certificate.counterexample is not None:
        witness = claim.witness(classifier, certificate.counterexample)
        if not refuted.region.contains(witness):
            raise FalseClaim("the counterexample lies outside the region of the claim")
        if not refuted.replay(witness):
            raise FalseClaim("the counterexample does not break the decision when onnxruntime runs it")
    return proved


def _check_proofs(queries: Sequence[Query], proofs: Sequence[object], deadline: float) -> None:
    if len(queries) != len(proofs):
        raise FalseClaim(f"the claim needs {len(queries)} proof(s), and the certificate holds {len(proofs)}")
    for query, proof in zip(queries, proofs, strict=True):
        if not query.unsafe or not (query.region.lower <= query.region.upper).all():
            raise FalseClaim("the claim is empty: it covers no input, or excludes no output")
        check_proof(query, proof, deadline)
        if query.spot_check() is not None:
            raise FalseClaim("onnxruntime breaks the claim on a point of its region, so it runs the file otherwise")
