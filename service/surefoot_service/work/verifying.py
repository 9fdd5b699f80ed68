"""Re-checking a certificate, in a worker. Its text can be large, so the server does not even parse that."""

from dataclasses import replace
from typing import Any

from surefoot.claims.classifier import Classifier
from surefoot.errors import InputError
from surefoot.jobs.verify import Verify
from surefoot.proof.checker import ProofMalformed
from surefoot.proof.document import parse_document
from surefoot.proof.envelope import open_envelope
from surefoot.proof.verify import Verification


def read_options(body: bytes) -> dict[str, Any]:
    """The body without the certificate's content: true stands for one that it holds."""
    options = _parse(body)
    return options | {"certificate": True} if isinstance(options.get("certificate"), dict) else options


def models_named(body: bytes) -> list[dict[str, Any]]:
    """The `sha256` and `external` hashes of each model that the certificate is about, the main one first."""
    try:
        return [model.model_dump() for model in open_envelope(_parse(body)["certificate"])[0].models]
    except ProofMalformed as error:
        raise _unreadable(error) from None


class VerifySent(Verify):
    """Its `certificate` is the body of a request."""

    def answer(self, model: Classifier, *others: Classifier) -> Verification:
        assert isinstance(self.certificate, bytes)
        return Verify.answer(replace(self, certificate=_parse(self.certificate)["certificate"]), model, *others)


def finding(found: Verification, job: Verify, model: Classifier | None) -> dict[str, Any]:
    if found.status == "unreadable":
        raise _unreadable(found.reason)
    return found.to_dict()


def _parse(body: bytes) -> dict[str, Any]:
    """A certificate on its own counts as {"certificate": ...}."""
    try:
        document = parse_document(body)
    except ProofMalformed as error:
        raise _unreadable(error) from None
    if not isinstance(document, dict):
        raise _unreadable("it is not a JSON object")
    return {"certificate": document} if "claim" in document or "format" in document else document


def _unreadable(reason: object) -> InputError:
    return InputError(f"The certificate cannot be read: {reason}.", "certificate")
