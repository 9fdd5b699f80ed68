"""Re-checking a certificate, as a job that a worker can be given."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from surefoot.claims.classifier import Classifier
from surefoot.features.file import FeatureSet
from surefoot.jobs.job import Job
from surefoot.proof.verify import Source, Verification, Verifier

_verifier = lru_cache(maxsize=4)(Verifier)


@dataclass(frozen=True, kw_only=True)
class Verify(Job[Verification]):
    """With `features`, the certificate must have been made under that feature file."""

    certificate: Source = b""
    features: Path | FeatureSet | None = None

    def answer(self, model: Classifier, *others: Classifier) -> Verification:
        also = tuple(other.file for other in others)
        return _verifier(model.file, self.features, also=also, timeout=self.options.timeout).check(self.certificate)

    def unknown(self, reason: str, model: Classifier | None = None) -> Verification:
        source = str(self.certificate) if isinstance(self.certificate, Path) else None
        return Verification("unknown", source, reason=reason)
