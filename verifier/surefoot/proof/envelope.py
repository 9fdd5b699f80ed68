"""The fields of a certificate, around its proofs. docs/certificates.md defines them."""

from __future__ import annotations

from importlib import import_module
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from surefoot.choices import MAX_DRIFT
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
    "enough": ("reasons", "EnoughClaim"),
    "protected": ("reasons", "ProtectedClaim"),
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


class _Definitions(_Strict):
    """The part that the claims of all kinds share."""

    model_config = ConfigDict(extra="ignore")

    threshold: float | None
    features: dict[str, Any]
    drift: float = Field(0.0, ge=0, le=MAX_DRIFT)


class Certificate(_Strict):
    """A certificate of the right shape, none of which is known to be true yet."""

    format: str
    version: int
    model: Fingerprint
    also: list[Fingerprint] = Field([], max_length=MAX_FURTHER_MODELS)
    shared: _Definitions = Field(alias="claim")
    counterexample: dict[str, Any] | None = None
    proofs: list[Any] = []
    bounds: list[Any] = []

    @property
    def models(self) -> list[Fingerprint]:
        return [self.model, *self.also]


def open_envelope(document: object) -> tuple[Certificate, Claim]:
    """Raises `ProofMalformed` for anything but a certificate of this version, with no unknown field."""
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise ProofMalformed("it is not a Surefoot certificate")
    version = document.get("version")
    if type(version) is not int or version < 1:
        raise ProofMalformed("its version must be a whole number from 1")
    if version > VERSION:
        raise ProofMalformed(f"it is of a later version than format {VERSION}, which this release reads: upgrade")
    certificate = _validated(Certificate, document, "")
    own = {key: value for key, value in document["claim"].items() if key not in _Definitions.model_fields}
    if not isinstance(own.get("kind"), str) or own["kind"] not in KINDS:
        raise ProofMalformed(f"claim.kind must be one of {', '.join(KINDS)}")
    module, name = KINDS[own["kind"]]
    return certificate, _validated(getattr(import_module(f"surefoot.claims.{module}"), name), own, "claim.")


def _validated(fields: type[_Fields], values: dict[str, Any], prefix: str) -> _Fields:
    try:
        return fields.model_validate(values)
    except ValidationError as error:
        first = error.errors(include_url=False, include_input=False)[0]
        place = ".".join(str(part)[:80] for part in first["loc"])
        raise ProofMalformed(f"{prefix}{place}: {first['msg']}") from None
