"""Re-checking a certificate or a record, in a worker. Its text can be large, so the server does not even parse that."""

import zipfile
import zlib
from dataclasses import replace
from pathlib import Path
from typing import Any

from surefoot.choices import DEFAULT_TIMEOUT
from surefoot.claims.classifier import Classifier
from surefoot.errors import InputError
from surefoot.inputs.record_files import MANIFEST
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


def unzip(archive: Path, folder: Path, most_bytes: int, most_files: int) -> list[dict[str, Any]]:
    """Unpack a record into `folder`, and give the hashes of its models, the main one first."""
    from surefoot.records.stored import read_manifest

    try:
        with zipfile.ZipFile(archive) as bundle:
            members = bundle.infolist()
            if len(members) > most_files or sum(member.file_size for member in members) > most_bytes:
                limit = f"{most_files:,} files or {most_bytes >> 20:,} MiB"
                raise InputError(f"The bundle holds more than the limit of {limit}.", "bundle")
            bundle.getinfo(MANIFEST)
            bundle.extractall(folder)
        head = read_manifest(folder)[0]
    except KeyError:
        raise InputError(f"This is no record's bundle: it has no {MANIFEST} at its top.", "bundle") from None
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ProofMalformed) as error:
        raise InputError(f"The bundle cannot be read: {error}.", "bundle") from None
    return [{key: one[key] for key in ("sha256", "external")} for one in (head["model"], *head.get("others", ()))]


def record_finding(models: list[Path], folder: Path, features: Path | None) -> dict[str, Any]:
    """Its `reason` tells the first fault, and nothing says where the folder lies."""
    from surefoot.verifying_folders import FolderVerifier

    found = FolderVerifier(models[0], features, models[1:], DEFAULT_TIMEOUT).check_record(folder)
    first = [f"{Path(str(part.source)).relative_to(folder)}: {part.reason}" for part in found.parts[:1]]
    reason = found.reason and ". First, ".join([found.reason, *first]).replace(f"{folder}/", "")
    return replace(found, source=None, parts=[], reason=reason).to_dict()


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
