"""Re-checking a certificate, as a job that a worker can be given."""

from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path

from surefoot.claims.classifier import Classifier
from surefoot.features.file import FeatureSet
from surefoot.jobs.job import Job
from surefoot.proof.checker import ProofMalformed
from surefoot.proof.document import read_document
from surefoot.proof.verify import Source, Verification, Verifier
from surefoot.records.checker import finding_key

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


@dataclass(frozen=True, kw_only=True)
class VerifyAhead(Job[tuple[str, tuple[str, str | None]] | None]):
    """One of a record's certificates, against whichever model it names: an entry of `Checker.known`, or None."""

    certificate: Path = Path()

    def answer(self, model: Classifier, *others: Classifier) -> tuple[str, tuple[str, str | None]] | None:
        try:
            document = read_document(self.certificate)
            [file, *_] = (each.file for each in (model, *others) if each.file.sha256 == document["model"]["sha256"])
        except (ProofMalformed, LookupError, TypeError, ValueError):
            return None
        finding = _verifier(file, timeout=self.options.timeout).check(document)
        return finding_key(file, document), (finding.status, finding.reason)

    def unknown(self, reason: str, model: Classifier | None = None) -> None:
        return None
