"""Issues certificates."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from surefoot.claims.claim import Claim
from surefoot.claims.classifier import Classifier
from surefoot.network.query import Proof
from surefoot.proof.checker import ProofMalformed, ProofRejected
from surefoot.proof.document import refuse_oversized
from surefoot.proof.envelope import FORMAT, VERSION, Fingerprint, open_envelope
from surefoot.proof.judge import judge


def issue(
    classifier: Classifier,
    claim: Claim,
    *,
    proof: Proof | Sequence[Proof] | None = None,
    counterexample: Mapping[str, Any] | None = None,
    also: Sequence[Classifier] = (),
    check_until: float | None = None,
) -> dict[str, Any]:
    """The certificate of a claim, as plain JSON. `proof` is one proof, or one for each query or model, in order.

    With `check_until`, a deadline on the clock of `time.monotonic`, the checker runs on it first. If that rejects it,
    `ProofRejected` is raised with the reason that the answer is unknown. If time runs out it is returned unchecked.
    """
    shared = {"threshold": classifier.features.threshold, "features": classifier.definitions}
    document: dict[str, Any] = {
        "format": FORMAT,
        "version": VERSION,
        "model": Fingerprint.of(classifier.file).model_dump(),
        "also": [Fingerprint.of(other.file).model_dump() for other in also],
        "claim": claim.model_dump(mode="json") | shared,
        "counterexample": None if counterexample is None else dict(counterexample),
        "proofs": [proof] if isinstance(proof, dict) else list(proof or ()),
    }
    if check_until is not None:
        try:
            refuse_oversized(json.dumps(document).encode())
            with suppress(TimeoutError):
                judge(open_envelope(document), [classifier, *also], check_until)
        except (ProofRejected, ProofMalformed) as error:
            raise ProofRejected(f"the checker rejected the certificate: {error}") from None
    return document
