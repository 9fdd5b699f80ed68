"""The fields of a certificate, around its proofs. docs/certificates.md defines them."""

from __future__ import annotations

from dataclasses import dataclass
from importlib import import_module
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from surefoot.claims.claim import Claim
from surefoot.graph.file import ModelFile
from surefoot.proof.checker import ProofMalformed

FORMAT = "surefoot-certificate"
VERSION = 1
MAX_FURTHER_MODELS = 1000

KINDS = {
    "check": ("robustness", "CheckClaim"),
    "radius": ("robustness", "RadiusClaim"),
    "plan": ("plan", "PlanClaim"),
    "none_exists": ("plan", "NoPlanClaim"),
    "semifactual": ("semifactual", "SemifactualClaim"),
    "photometric": ("photometric", "PhotometricClaim"),
    "leaf": ("leaf", "LeafClaim"),
}
"""Each kind of claim, with its module in `surefoot.claims` and its class."""

_Hash = Annotated[str, Field(pattern=r"^[0-9a-f]{64}$")]
_Fields = TypeVar("_Fields", bound=BaseModel)


class _Strict(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True, extra="forbid", allow_inf_nan=False, defer_build=True)


class Fingerprint(_Strict):
    """The SHA-256 of a model file, and of each of its external data files."""

    sha256: _Hash
    external: dict[str, _Hash]

    @staticmethod
    def of(file: ModelFile) -> Fingerprint:
        return Fingerprint(sha256=file.sha256, external=dict(file.external))


class _Envelope(_Strict):
    format: str
    version: int
    model: Fingerprint
    also: list[Fingerprint] = Field([], max_length=MAX_FURTHER_MODELS)
    claim: dict[str, Any]
    counterexample: dict[str, Any] | None = None
    proofs: list[Any] = []


class _Definitions(_Strict):
    """The part that the claims of all kinds share."""

    model_config = ConfigDict(extra="ignore")

    threshold: float | None
    features: dict[str, Any]


@dataclass(frozen=True)
class Certificate:
    """A certificate of the right shape, none of which is known to be true yet. `models` starts with the main one."""

    models: list[Fingerprint]
    claim: Claim
    threshold: float | None
    features: dict[str, Any]
    counterexample: dict[str, Any] | None
    proofs: list[Any]


def open_envelope(document: object) -> Certificate:
    """Raises `ProofMalformed` for anything but a certificate of this version, with no unknown field."""
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ProofMalformed("it is not a Surefoot certificate")
    version = document.get("version")
    if type(version) is not int or version < 1:
        raise ProofMalformed("its version must be a whole number from 1")
    if version > VERSION:
        raise ProofMalformed(f"it is of a later version than format {VERSION}, which this release reads: upgrade")
    envelope = _validated(_Envelope, document, "")
    shared = _validated(_Definitions, envelope.claim, "claim.")
    own = {key: value for key, value in envelope.claim.items() if key not in _Definitions.model_fields}
    claim = _validated(_claim_class(own.get("kind")), own, "claim.")
    models = [envelope.model, *envelope.also]
    return Certificate(models, claim, shared.threshold, shared.features, envelope.counterexample, envelope.proofs)


def _claim_class(kind: object) -> type[Claim]:
    if not isinstance(kind, str) or kind not in KINDS:
        raise ProofMalformed(f"claim.kind must be one of {', '.join(KINDS)}")
    module, name = KINDS[kind]
    return getattr(import_module(f"surefoot.claims.{module}"), name)


def _validated(fields: type[_Fields], values: dict[str, Any], prefix: str) -> _Fields:
    try:
        return fields.model_validate(values)
    except ValidationError as error:
        first = error.errors(include_url=False, include_input=False)[0]
        place = ".".join(str(part)[:80] for part in first["loc"])
        raise ProofMalformed(f"{prefix}{place}: {first['msg']}") from None
