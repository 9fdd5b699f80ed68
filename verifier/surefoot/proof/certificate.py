"""Issues certificates, none of which the checker has not accepted."""

import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from surefoot.claims.claim import Claim
from surefoot.claims.classifier import Classifier
from surefoot.graph.query import Proof
from surefoot.proof.checker import ProofMalformed, ProofRejected
from surefoot.proof.document import refuse_oversized
from surefoot.proof.envelope import FORMAT, VERSION, Fingerprint, open_envelope
from surefoot.proof.judge import judge

UNCHECKED = "ran out of time while checking the certificate"


@dataclass(frozen=True, eq=False)
class Draft:
    """A claim about `models`, the main one first, with one proof for each query or model. Nobody has checked it."""

    models: Sequence[Classifier]
    claim: Claim
    proofs: Sequence[Proof] = ()
    counterexample: Mapping[str, Any] | None = None
    bounds: Sequence[list[Proof]] = ()

    def document(self) -> dict[str, Any]:
        main, *others = self.models
        shared: dict[str, Any] = {"threshold": main.features.threshold, "features": main.definitions}
        shared |= {"drift": main.drift} if main.drift and self.claim.may_drift else {}
        unused = {name for name in self.claim.unless_none if getattr(self.claim, name) is None}
        return {
            "format": FORMAT,
            "version": VERSION,
            "model": Fingerprint.of(main.file).model_dump(),
            "also": [Fingerprint.of(other.file).model_dump() for other in others],
            "claim": self.claim.model_dump(mode="json", exclude=unused) | shared,
            "counterexample": None if self.counterexample is None else dict(self.counterexample),
            "proofs": list(self.proofs),
            **({"bounds": list(self.bounds)} if self.bounds else {}),
        }


def issue(draft: Draft, deadline: float = math.inf) -> dict[str, Any]:
    """The certificate, as plain JSON. Raises `ProofRejected` unless the checker accepts it before the deadline."""
    document = draft.document()
    try:
        refuse_oversized(json.dumps(document).encode())
        judge(*open_envelope(document), draft.models, deadline)
    except (ProofRejected, ProofMalformed) as error:
        raise ProofRejected(f"the checker rejected the certificate: {error}") from None
    except TimeoutError:
        raise ProofRejected(UNCHECKED) from None
    return document
