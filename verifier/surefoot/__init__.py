"""Proofs that explanations of ONNX models survive noise.

The public names load on first use, so that verifying a certificate never loads the engine or a solver.
"""

import os
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from surefoot.errors import InputError
    from surefoot.explain.photometric.result import ImageResult
    from surefoot.explain.results import CheckResult, PlanResult, RadiusResult, ReasonsResult
    from surefoot.model import Model
    from surefoot.proof.verify import Verification
    from surefoot.recording import AuditResult, RecordResult
    from surefoot.run.frames import Results
    from surefoot.verifying import verify

os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # ONNX Runtime reads it on import, and else reports its use.

__all__ = [
    "AuditResult",
    "CheckResult",
    "ImageResult",
    "InputError",
    "Model",
    "PlanResult",
    "RadiusResult",
    "ReasonsResult",
    "RecordResult",
    "Results",
    "Verification",
    "verify",
]

_HOMES = {
    "AuditResult": "recording",
    "CheckResult": "explain.results",
    "ImageResult": "explain.photometric.result",
    "InputError": "errors",
    "Model": "model",
    "PlanResult": "explain.results",
    "RadiusResult": "explain.results",
    "ReasonsResult": "explain.results",
    "RecordResult": "recording",
    "Results": "run.frames",
    "Verification": "proof.verify",
    "verify": "verifying",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'surefoot' has no attribute {name!r}")
    return getattr(import_module(f"surefoot.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return list(__all__)
