"""Verifies certificates against model files, and says in plain words what they show."""

from __future__ import annotations

import math
import time
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, TypeAlias

from surefoot.claims.claim import Claim
from surefoot.claims.classifier import Classifier
from surefoot.claims.load import FilePath, load_features, read_model
from surefoot.claims.words import decision_words, point_words
from surefoot.errors import InputError, printable
from surefoot.features.file import FeatureSet, as_claimed, default_features
from surefoot.features.points import named_after
from surefoot.graph.file import ModelFile
from surefoot.proof.checker import ProofMalformed, ProofRejected
from surefoot.proof.document import TOO_DEEP, parse_document, read_document
from surefoot.proof.envelope import Certificate, Fingerprint, open_envelope
from surefoot.proof.judge import judge

DEFAULT_TIMEOUT = 600.0

Source: TypeAlias = FilePath | bytes | Mapping[str, Any]
Status: TypeAlias = Literal["verified", "rejected", "unreadable", "unknown"]


@dataclass(frozen=True)
class Verification:
    """The finding on one certificate, or on a folder, whose files' findings are its `parts`. True if verified.

    `rejected` means that the claim is false or not shown, and `unknown` that time ran out. `statement` is what was
    verified, in sentences. `unchecked` holds the hashes of further models that a plan names and that were not given.
    """

    status: Status
    source: str | None = None
    kind: str | None = None
    reason: str | None = None
    statement: list[str] = field(default_factory=list)
    unchecked: list[str] = field(default_factory=list)
    seconds: float = 0.0
    parts: list[Verification] = field(default_factory=list, repr=False)

    @property
    def valid(self) -> bool:
        return self.status == "verified"

    def __bool__(self) -> bool:
        return self.valid

    def to_dict(self) -> dict[str, Any]:
        row = {"valid": self.valid, **asdict(self), "parts": [part.to_dict() for part in self.parts]}
        return {key: value for key, value in row.items() if key != "parts" or value}

    def __str__(self) -> str:
        heading = ": ".join(filter(None, [self.source, self.status, self.reason]))
        lines = [printable(line) for line in [heading, *(f"  {line}" for line in self.statement)]]
        return "\n".join([*map(str, self.parts), *lines])


class Verifier:
    """Checks any number of certificates, reading the models once. `timeout` is in seconds for each certificate."""

    def __init__(
        self,
        model: FilePath | ModelFile,
        features: FilePath | FeatureSet | None = None,
        *,
        also: Sequence[FilePath | ModelFile] = (),
        timeout: float | None = DEFAULT_TIMEOUT,
    ) -> None:
        if timeout is not None and not timeout >= 0:
            raise InputError(f"timeout must be a number of 0 or more, not {timeout!r}.", "timeout")
        self.files = [read_model(item) for item in (model, *also)]
        self.features = load_features(features, check_rules=False)
        self.timeout = math.inf if timeout is None else timeout
        self._latest: dict[str, tuple[object, Classifier]] = {}

    def check_folder(self, path: FilePath) -> Verification:
        parts = list(self.check_all(path))
        failed = [part.status for part in parts if not part]
        status = min(failed, key=("unreadable", "rejected", "unknown").index) if failed else "verified"
        reason = f"{len(failed)} of {len(parts)} certificates did not verify" if failed else None
        return Verification(status, str(path), reason=reason, seconds=sum(part.seconds for part in parts), parts=parts)

    def check_all(self, path: FilePath) -> Iterator[Verification]:
        """Check one file, or every .json file in and below a folder, to the end, whatever fails."""
        files = certificate_files(path)
        if not files:
            yield Verification("unreadable", str(path), reason="the folder holds no certificate (*.json)")
        yield from map(self.check, files)

    def check(self, source: Source) -> Verification:
        start, kind = time.monotonic(), None
        name = None if isinstance(source, bytes | Mapping) else str(source)

        def finding(status: Status, **details: Any) -> Verification:
            return Verification(status, name, kind, seconds=time.monotonic() - start, **details)

        try:
            certificate, claim = open_envelope(_document(source))
            kind = claim.kind
            classifiers = self._classifiers(certificate, claim)
            judge(certificate, claim, classifiers, start + self.timeout)
        except ProofMalformed as error:
            return finding("unreadable", reason=str(error))
        except RecursionError:
            return finding("unreadable", reason=TOO_DEEP)
        except ProofRejected as error:
            return finding("rejected", reason=str(error))
        except TimeoutError:
            return finding("unknown", reason=f"ran out of time after {self.timeout:g} s")
        unchecked = [model.sha256 for model, given in zip(certificate.models, classifiers, strict=True) if not given]
        lines = self._statement(certificate, claim, list(filter(None, classifiers)), unchecked)
        return finding("verified", statement=lines, unchecked=unchecked)

    def _classifiers(self, certificate: Certificate, claim: Claim) -> list[Classifier | None]:
        """The given files in the order of the certificate's models, under its features; None for those not given."""
        main, each = self.files[0], claim.each_model
        prints = [Fingerprint.of(file) for file in self.files]
        if prints[0] not in (certificate.models if each else certificate.models[:1]):
            wanted = certificate.models[0].sha256
            fault = "its external data differs" if wanted == main.sha256 else f"that has SHA-256 {main.sha256}"
            raise ProofRejected(f"it is for another model, with SHA-256 {wanted}, not for {main.name}: {fault}")
        missing = [model.sha256 for model in certificate.models if model not in prints]
        if missing and claim.other_models:
            raise ProofMalformed(f"it compares with a further model (SHA-256 {missing[0]}): give that with --also")
        files = [self.files[prints.index(model)] if model in prints else None for model in certificate.models]
        return [self._classifier(file, certificate.shared.features) if file else None for file in files]

    def _classifier(self, file: ModelFile, definitions: dict[str, Any]) -> Classifier:
        """The certificates of a folder mostly share their features, so the latest classifier of each file is kept."""
        latest = self._latest.get(file.sha256)
        if latest and latest[1].file is file and latest[0] == repr(definitions):
            return latest[1]
        try:
            features = FeatureSet.from_mapping(definitions, "claim.features")
        except InputError as error:
            raise ProofMalformed(str(error)) from None
        try:
            classifier = Classifier(file, features)
            expected = self.features and default_features(file, as_claimed(self.features, features))
            difference = expected and _difference(classifier.features, expected)
        except InputError as error:
            raise ProofRejected(str(error)) from None
        if difference:
            raise ProofRejected(f"it was not made under the given feature file: {difference}")
        self._latest[file.sha256] = repr(definitions), classifier
        return classifier

    def _statement(self, certificate: Certificate, claim: Claim, given: list[Classifier], left: list[str]) -> list[str]:
        lines = [*(claim.unbounded() if left else claim).describe(given[0]), *decision_words(given[0])]
        if drift := certificate.shared.drift:
            lines.append(
                f"It is about the models whose weights each lie within {drift} times their size of the file's. "
                "Thresholds, scalers and base scores do not drift."
            )
        if certificate.counterexample is not None:
            lines.append(f"The counterexample, run through onnxruntime: {point_words(certificate.counterexample)}.")
        lines += [f"The model: {item.file.name}, SHA-256 {item.file.sha256}." for item in given]
        lines += [f"NOT checked for the further model with SHA-256 {name}: give it with --also." for name in left]
        lines += ["NOT checked: its bounds on other plans, which need every model."] * bool(left and certificate.bounds)
        if certificate.bounds and certificate.also and claim.each_model and not left:
            lines.append("Its bounds speak only of plans that are robust in all these models at once.")
        if certificate.proofs or certificate.bounds:
            lines.append("The proof holds in real arithmetic, and in the model's own floating-point precision.")
        if self.features is not None:
            return [*lines, "The feature definitions are those of the given feature file."]
        return [*lines, "The feature definitions are the certificate's own, and were not compared with a feature file."]


def certificate_files(path: FilePath) -> list[Path]:
    """The file itself, or the .json files in and below a folder."""
    if not Path(path).is_dir():
        return [Path(path)]
    return sorted(file for file in Path(path).rglob("*") if file.suffix.lower() == ".json" and not file.is_dir())


def _document(source: Source) -> object:
    if isinstance(source, Mapping):
        return dict(source)
    return parse_document(source) if isinstance(source, bytes) else read_document(Path(source))


def _difference(claimed: FeatureSet, expected: FeatureSet) -> str | None:
    expected = named_after(expected, dict.fromkeys(claimed.names, 0))
    return first_difference(claimed.to_mapping(), expected.to_mapping())


def first_difference(claimed: Mapping[str, Any], expected: Mapping[str, Any]) -> str | None:
    """Where two feature files, given as mappings, part."""
    if claimed == expected:
        return None
    features = zip(claimed.get("feature", ()), expected.get("feature", ()), strict=False)
    parts = [(f"the definition of {other['name']!r}", one, other) for one, other in features]
    for part, one, other in [*parts, ("the model", claimed.get("model", {}), expected.get("model", {}))]:
        for key in other | one:
            if one.get(key) != other.get(key):
                here, there = (repr(side[key]) if key in side else "the default" for side in (one, other))
                return f"{part} differs in its {key}: {here}, where the file has {there}"
    return "the rules, the terms of waiting, the picture's preparation or the number of features differ"
