"""Checks a whole audit folder again, trusting nothing in it. Nothing here may load the engine, numba or a solver.

Each row is tied to its certificates and to the model. Then the outcomes, totals, sheet and report are made afresh from
the rows, and compared with those in the folder. So the hashes in the manifest are never the only guard.
"""

from __future__ import annotations

import hashlib
import os
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any

from jinja2 import TemplateError

from surefoot.audit import manifest
from surefoot.audit.item import Json
from surefoot.audit.manifest import CERTIFICATES, MANIFEST, REPORT, RESULTS, SHEET, UNFINISHED, sha256_of
from surefoot.audit.record import Record
from surefoot.audit.report import percent
from surefoot.audit.scratch import Scratch
from surefoot.audit.sheet import sheet_header, sheet_line
from surefoot.audit.stored import lines, read_manifest
from surefoot.audit.ties import Mismatch, RowChecker, expect, item_of
from surefoot.audit.twins import Twins
from surefoot.claims.claim import FalseClaim
from surefoot.claims.classifier import Classifier
from surefoot.claims.load import FilePath, load_features, locate
from surefoot.claims.words import listing, number
from surefoot.errors import InputError
from surefoot.explain.filing import Stems
from surefoot.features.feature import shown
from surefoot.features.file import FeatureSet
from surefoot.network.file import ModelFile
from surefoot.network.onnx import read_onnx
from surefoot.proof import verify as certificates
from surefoot.proof.checker import ProofMalformed
from surefoot.proof.document import parse_document
from surefoot.proof.verify import DEFAULT_TIMEOUT, Source, Status, Verification, Verifier

MAX_FAULTS = 50
"""The check stops after this many."""

_MISSHAPEN = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError, TemplateError)
"""What a field of the wrong shape raises, wherever it is first used."""


def verify(
    model: FilePath | ModelFile,
    certificate: Source,
    features: FilePath | FeatureSet | None = None,
    *,
    also: Sequence[FilePath | ModelFile] = (),
    timeout: float | None = DEFAULT_TIMEOUT,
) -> Verification:
    """Check a certificate (a file, JSON bytes or parsed JSON), a folder of them, or an audit's folder.

    A bad one is a finding, not an error. With `features`, it must also have been made under that feature file. `also`
    are the further models that it names.
    """
    if not isinstance(certificate, bytes | Mapping) and manifest.is_audit(Path(certificate)):
        return verify_folder(model, certificate, features, timeout=timeout)
    return certificates.verify(model, certificate, features, also=also, timeout=timeout)


def verify_folder(
    model: FilePath | ModelFile,
    folder: FilePath,
    features: FilePath | FeatureSet | None = None,
    *,
    timeout: float | None = DEFAULT_TIMEOUT,
    advance: Callable[[], None] = lambda: None,
) -> Verification:
    """The finding on an audit's folder, whose `parts` are its faults. `advance` is called for each certificate."""
    start, folder = time.monotonic(), Path(folder)
    file = model if isinstance(model, ModelFile) else read_onnx(locate(model)[0])
    given, verifier = load_features(features, check_rules=False), Verifier(file, timeout=timeout)

    def finding(status: Status, **details: Any) -> Verification:
        return Verification(status, str(folder), "audit", seconds=time.monotonic() - start, **details)

    if (folder / UNFINISHED).exists():
        return finding("unreadable", reason="the audit is unfinished: run the same command again to finish it")
    try:
        if missing := [name for name in (MANIFEST, RESULTS, SHEET, REPORT) if not (folder / name).is_file()]:
            raise Mismatch(f"{missing[0]} is missing")
        head, outcomes = read_manifest(folder)
        classifier = _classifier(file, head, given)
        checker = RowChecker(folder, head, classifier, verifier)
        with closing(Twins()) as twins, closing(Scratch()) as listed, closing(Scratch()) as uses:
            inspection = _Inspection(folder, head, classifier, checker, twins, listed, Stems(uses))
            faults = list(islice(inspection.faults(outcomes, advance), MAX_FAULTS))
    except ProofMalformed as error:
        return finding("unreadable", reason=f"{MANIFEST}: {error}")
    except Mismatch as error:
        return finding("rejected", reason=str(error))
    if faults:
        status: Status = "rejected" if any(fault.status == "rejected" for fault in faults) else "unknown"
        count = f"{'at least ' if len(faults) == MAX_FAULTS else ''}{len(faults)}"
        return finding(status, reason=f"{count} of its checks did not pass", parts=faults)
    statement = _statement(folder, head, checker, given is not None)
    if unproved := checker.counts["unproved"]:
        reason = f"all else holds, but {unproved} of its answers rest on a solver's word, and have no certificate"
        return finding("unknown", reason=reason, statement=statement)
    return finding("verified", statement=statement)


def _classifier(file: ModelFile, head: Json, given: FeatureSet | None) -> Classifier:
    """The given model, under the features that the manifest states."""
    stated = head["model"]
    if (stated["sha256"], stated["external"]) != (file.sha256, dict(file.external)):
        fault = "its external data differs" if stated["sha256"] == file.sha256 else f"that has SHA-256 {file.sha256}"
        raise Mismatch(f"it is for another model, with SHA-256 {stated['sha256']}, not for {file.name}: {fault}")
    try:
        classifier = Classifier(file, FeatureSet.from_mapping(head["features"], f"{MANIFEST}: features"))
    except InputError as error:
        raise Mismatch(str(error)) from None
    if head["threshold"] != classifier.features.threshold:
        raise Mismatch("the manifest's threshold is not that of its feature definitions")
    if given is not None and Classifier(file, given).definitions != classifier.definitions:
        raise Mismatch("it was not made under the given feature file")
    return classifier


class _Inspection:
    """One pass over the rows, which also makes the other files afresh. `listed` collects the certificates' names."""

    def __init__(
        self,
        folder: Path,
        head: Json,
        classifier: Classifier,
        checker: RowChecker,
        twins: Twins,
        listed: Scratch,
        stems: Stems,
    ) -> None:
        self._folder, self._head, self._classifier, self._checker = folder, head, classifier, checker
        self._twins, self._listed, self._stems = twins, listed, stems
        self._record, self._sheet = Record(head), hashlib.sha256(sheet_header())

    def faults(self, outcomes: Iterator[Any], advance: Callable[[], None]) -> Iterator[Verification]:
        """The files that sum up the rows are only compared if those are in order, as they would all differ."""
        rows = sum(1 for _ in lines(self._folder / RESULTS))
        if rows != self._head["summary"].get("rows") or not rows:
            stated = shown(self._head["summary"].get("rows"))
            yield self._fault(RESULTS, f"it has {rows} rows, but the manifest counts {stated}")
            return
        rejected = False
        for place, line in enumerate(lines(self._folder / RESULTS), 1):
            try:
                self._check_row(place, line, next(outcomes, None), advance)
            except TimeoutError as error:
                yield self._fault(f"{RESULTS}, row {place}", str(error), "unknown")
            except Mismatch as error:
                rejected = True
                yield self._fault(f"{RESULTS}, row {place}", str(error))
        if next(outcomes, None) is not None:
            yield self._fault(MANIFEST, f"it lists more outcomes than {RESULTS} has rows")
        if not rejected:
            yield from self._sharing_faults()
            yield from self._file_faults()

    def _check_row(self, place: int, line: bytes, outcome: Any, advance: Callable[[], None]) -> None:
        try:
            row = parse_document(line)
            names = manifest.certificate_names(self._stems, row["id"])
            expect(row, {"row": place}, "its {} number is out of sequence")
            for part, name in row["certificates"].items():
                if name != names.get(part):
                    raise Mismatch(f"it lists {shown(name)}, which is not the name for its id's certificate")
                if not (self._folder / name).is_file():
                    raise Mismatch(f"its certificate {name} is missing")
                self._listed.add(name)
                advance()
            entry = manifest.outcome_entry(self._folder, row)
            self._record.add(row, entry)
            self._sheet.update(sheet_line(row))
            self._twins.add(self._features(row), item_of(row))
            self._checker.check(row)
            expect(outcome if isinstance(outcome, dict) else {}, entry, "the manifest lists it with a different {}")
        except (ProofMalformed, FalseClaim, InputError) as error:
            raise Mismatch(str(error)) from None
        except _MISSHAPEN:
            raise Mismatch("a field is missing, or is of the wrong kind") from None

    def _features(self, row: Json) -> FeatureSet:
        return (self._classifier.read(row["point"])[0] if row["point"] else self._classifier).features

    def _sharing_faults(self) -> Iterator[Verification]:
        for row in manifest.read_results(self._folder):
            key = self._twins.add(self._features(row), item_of(row))
            if (row.get("shared_by"), row["same_for_everyone"]) != self._twins.sharing(key):
                yield self._fault(f"{RESULTS}, row {row['row']}", "it miscounts the applicants who share it")

    def _file_faults(self) -> Iterator[Verification]:
        head, summary = self._head, self._record.summary()
        hashes = {name: sha256_of(self._folder / name) for name in (RESULTS, SHEET, REPORT)}
        for key in sorted(summary.keys() | head["summary"].keys()):
            if summary.get(key) != head["summary"].get(key):
                yield self._fault(MANIFEST, f"summary.{key} is not what the rows add up to")
        if hashes[SHEET] != self._sheet.hexdigest():
            yield self._fault(SHEET, "it is not the sheet that these rows give")
        if hashes[REPORT] != self._report_hash(hashes[RESULTS]):
            yield self._fault(REPORT, "it is not the report that these rows and this manifest give")
        for name in sorted(hashes.keys() | head["files"].keys()):
            if hashes.get(name) != head["files"].get(name):
                yield self._fault(name, "its hash is not the one in the manifest")
        for file in os.scandir(self._folder / CERTIFICATES) if (self._folder / CERTIFICATES).is_dir() else ():
            if f"{CERTIFICATES}/{file.name}" not in self._listed and not file.name.startswith("."):
                yield self._fault(f"{CERTIFICATES}/{file.name}", "it belongs to no row")

    def _report_hash(self, results: str) -> str | None:
        try:
            return hashlib.sha256(self._record.report(results)).hexdigest()
        except _MISSHAPEN:
            return None

    def _fault(self, place: str, reason: str, status: Status = "rejected") -> Verification:
        return Verification(status, os.path.join(self._folder, place), "audit", reason)


def _statement(folder: Path, head: Json, checker: RowChecker, features_given: bool) -> list[str]:
    summary, counts, model = head["summary"], checker.counts, head["model"]
    rows, robust = summary["rows"], summary["outcomes"]["robust"]
    sentences = [
        f"Audit: {robust} of {rows} explanations ({percent(robust, rows)}) are robust at δ = {number(head['delta'])}, "
        f"with noise on {head['noise']} features.",
        f"Its {counts['certificates']} certificates are true, and each claims what its row says.",
        f"The outcomes, the totals, {SHEET} and {REPORT} are those that the rows give.",
        f"The model: {model['name']}, SHA-256 {model['sha256']}.",
    ]
    if summary["targets"]:
        held = listing(f"{target!r} ({count})" for target, count in summary["targets"].items())
        sentences.insert(1, f"The decisions that they were held to: {held}.")
    if counts["unrefuted"]:
        sentences.append(
            f"NOT checked: that no repair exists, for {counts['unrefuted']} rows. That is a solver's word."
        )
    if not features_given:
        sentences.append("The feature definitions are the manifest's own, and were not compared with a feature file.")
    source = head["inputs"]["explanations"]
    return [
        *sentences,
        f"That these rows are all those of {source['name']} (SHA-256 {source['sha256']}) is the auditor's word.",
        f"This record is pinned by its manifest's SHA-256, {sha256_of(folder / MANIFEST)}.",
    ]
