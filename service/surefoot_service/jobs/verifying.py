"""Re-checking a certificate, in a worker. Its text can be large, so the server does not even parse that."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Any

from surefoot.errors import InputError
from surefoot_service.jobs.catalog import ModelRef

if TYPE_CHECKING:
    from surefoot import Model


def read_options(body: bytes) -> dict[str, Any]:
    """The body without the certificate's content: true stands for one that it holds."""
    options = _parse(body)
    return options | {"certificate": True} if isinstance(options.get("certificate"), dict) else options


def models_named(body: bytes) -> list[dict[str, Any]]:
    """The `sha256` and `external` hashes of each model that the certificate is about, the main one first."""
    from surefoot.proof.checker import ProofMalformed
    from surefoot.proof.envelope import open_envelope

    try:
        return [model.model_dump() for model in open_envelope(_parse(body)["certificate"]).models]
    except ProofMalformed as error:
        raise _unreadable(error) from None


def verify(model: Model, timeout: float, body: bytes, also: tuple[ModelRef, ...], features: Path | None) -> Any:
    import surefoot

    further = [ref.load().classifier.file for ref in also]
    certificate = _parse(body)["certificate"]
    finding = surefoot.verify(model.classifier.file, certificate, features, also=further, timeout=timeout)
    if finding.status == "unreadable":
        raise _unreadable(finding.reason)
    return finding.to_dict()


def _parse(body: bytes) -> dict[str, Any]:
    """A certificate on its own counts as {"certificate": ...}."""
    from surefoot.proof.checker import ProofMalformed
    from surefoot.proof.document import parse_document

    try:
        document = parse_document(body)
    except ProofMalformed as error:
        raise _unreadable(error) from None
    if not isinstance(document, dict):
        raise _unreadable("it is not a JSON object")
    return {"certificate": document} if "claim" in document or "format" in document else document


def _unreadable(reason: object) -> InputError:
    return InputError(f"The certificate cannot be read: {reason}.", "certificate")
