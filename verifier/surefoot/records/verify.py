"""Checks a record's data again, trusting nothing in it. Nothing here may load the engine, a solver or a report.

Each row is tied to its certificates and to the model. Then the outcomes and totals are made afresh from the rows, and
compared with those in the manifest. So its hashes are never the only guard.
"""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any

from surefoot.claims.claim import FalseClaim
from surefoot.claims.classifier import Classifier
from surefoot.errors import InputError
from surefoot.features.feature import shown
from surefoot.features.file import FeatureSet, as_claimed
from surefoot.graph.file import ModelFile
from surefoot.inputs.explanations.item import Json
from surefoot.inputs.record_files import CERTIFICATES, MANIFEST, RESULTS, UNFINISHED, sha256_of
from surefoot.inputs.scratch import Scratch
from surefoot.proof.checker import ProofMalformed
from surefoot.proof.document import parse_document
from surefoot.proof.verify import Status, Verification, first_difference
from surefoot.records import manifest
from surefoot.records.checker import Checker, Mismatch, expect
from surefoot.records.file_names import Stems
from surefoot.records.kinds import KINDS, record_for
from surefoot.records.stored import lines, read_manifest

MAX_FAULTS = 50
"""The check stops after this many."""

MISSHAPEN = (LookupError, TypeError, ValueError, AttributeError, ArithmeticError, RecursionError)
"""What a field of the wrong shape raises, wherever it is first used."""


def verify_data(
    files: Sequence[ModelFile],
    folder: Path,
    given: FeatureSet | None,
    timeout: float | None,
    advance: Callable[[], None],
    ahead: Iterable[tuple[str, Sequence[str | None]]] | None = None,
) -> Verification:
    """It has a `statement` if nothing is wrong, and else any faults as `parts`. `advance` counts the certificates.

    `ahead` gives findings on certificates, as `Checker.known` holds them. Any that it leaves out are checked here.
    """
    head: Json = {"kind": "audit"}

    def finding(status: Status, reason: str | None, **details: Any) -> Verification:
        return Verification(status, str(folder), head["kind"], reason, **details)

    if (folder / UNFINISHED).exists():
        return finding("unreadable", "the record is unfinished: run the same command again to finish it")
    try:
        if missing := [name for name in (MANIFEST, RESULTS) if not (folder / name).is_file()]:
            raise Mismatch(f"{missing[0]} is missing")
        head, outcomes = read_manifest(folder)
        checker = KINDS[head["kind"]][1](folder, head, _models(files, head, given), timeout)
        with closing(checker), closing(Scratch()) as listed, closing(Scratch()) as uses, closing(Scratch()) as known:
            if ahead is not None:
                known.update(ahead)
                checker.known = known
            inspection = _Inspection(folder, head, checker, listed, Stems(uses))
            faults = list(islice(inspection.faults(outcomes, advance), MAX_FAULTS))
    except ProofMalformed as error:
        return finding("unreadable", f"{MANIFEST}: {error}")
    except Mismatch as error:
        return finding("rejected", str(error))
    if faults:
        return failed(folder, head["kind"], faults)
    statement = checker.statement()
    if given is None:
        statement += ["The feature definitions are the manifest's own, and were not compared with a feature file."]
    unchecked = []
    for stated, model in zip(_stated(head), checker.models, strict=True):
        if model is None:
            unchecked.append(stated["sha256"])
        else:
            statement.append(f"The model: {model.file.name}, SHA-256 {model.file.sha256}.")
    statement += [
        f"NOT checked: all that it says of the model with SHA-256 {one}. Give that with --also." for one in unchecked
    ]
    statement += [f"This record is pinned by its manifest's SHA-256, {sha256_of(folder / MANIFEST)}."]
    if unproved := checker.counts["unproved"]:
        reason = f"all else holds, but {unproved} of its answers rest on a solver's word, and have no certificate"
        return finding("unknown", reason, statement=statement, unchecked=unchecked)
    return finding("verified", None, statement=statement, unchecked=unchecked)


def fault(folder: Path, place: str, reason: str, status: Status = "rejected") -> Verification:
    return Verification(status, os.path.join(folder, place), reason=reason)


def failed(folder: Path, kind: str | None, faults: list[Verification]) -> Verification:
    status: Status = "rejected" if any(fault.status == "rejected" for fault in faults) else "unknown"
    count = f"{'at least ' if len(faults) == MAX_FAULTS else ''}{len(faults)}"
    return Verification(
        status,
        str(folder),
        kind,
        f"{count} of its checks did not pass",
        parts=[replace(one, kind=kind) for one in faults],
    )


def _stated(head: Json) -> list[Json]:
    return [head["model"] | {"features": head["features"]}, *head.get("others", ())]


def _models(files: Sequence[ModelFile], head: Json, given: FeatureSet | None) -> list[Classifier | None]:
    """The record's models, each under the features that the manifest states for it; None for any that is not given.

    The first file must be the main model's, or either of a comparison's.
    """
    stated, first = _stated(head), files[0]

    def is_that(file: ModelFile, model: Json) -> bool:
        return (model["sha256"], model["external"]) == (file.sha256, dict(file.external))

    if not any(is_that(first, model) for model in stated[: 2 if head["kind"] == "comparison" else 1]):
        wanted = stated[0]["sha256"]
        fault = "its external data differs" if wanted == first.sha256 else f"that has SHA-256 {first.sha256}"
        raise Mismatch(f"it is for another model, with SHA-256 {wanted}, not for {first.name}: {fault}")
    models: list[Classifier | None] = []
    for model in stated:
        try:
            features = FeatureSet.from_mapping(model["features"], f"{MANIFEST}: features")
            models.append(next((Classifier(file, features) for file in files if is_that(file, model)), None))
        except InputError as error:
            raise Mismatch(str(error)) from None
        if model is stated[0] and head["threshold"] != features.threshold:
            raise Mismatch("the manifest's threshold is not that of its feature definitions")
    own = next(model for model in models if model and model.file is first)
    expected = own if given is None else Classifier(first, as_claimed(given, own.features))
    if difference := first_difference(own.definitions, expected.definitions):
        raise Mismatch(f"it was not made under the given feature file: {difference}")
    return models


class _Inspection:
    """The pass over the rows that every kind of record gets. `listed` collects the certificates' names."""

    def __init__(self, folder: Path, head: Json, checker: Checker, listed: Scratch, stems: Stems) -> None:
        self._folder, self._head, self._checker, self._listed, self._stems = folder, head, checker, listed, stems
        self._record, self._fault = record_for(head), partial(fault, folder)

    def faults(self, outcomes: Iterator[Any], advance: Callable[[], None]) -> Iterator[Verification]:
        """The totals are only compared if those are in order, as they would all differ."""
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
            yield from (self._fault(f"{RESULTS}, row {row}", why) for row, why in self._checker.faults_across_rows())
            yield from self._file_faults()

    def _check_row(self, place: int, line: bytes, outcome: Any, advance: Callable[[], None]) -> None:
        try:
            row = parse_document(line)
            names = manifest.certificate_names(self._stems, row["id"], self._record.parts)
            expect(row, {"row": place}, "its {} number is out of sequence")
            for part, name in row["certificates"].items():
                if name != names.get(part):
                    raise Mismatch(f"it lists {shown(name)}, which is not the name for its id's certificate")
                if not (self._folder / name).is_file():
                    raise Mismatch(f"its certificate {name} is missing")
                self._listed.add(name)
                advance()
            entry = manifest.outcome_entry(self._folder, row)
            self._checker.check(row)
            expect(outcome if isinstance(outcome, dict) else {}, entry, "the manifest lists it with a different {}")
        except (ProofMalformed, FalseClaim, InputError) as error:
            raise Mismatch(str(error)) from None
        except MISSHAPEN:
            raise Mismatch("a field is missing, or is of the wrong kind") from None

    def _file_faults(self) -> Iterator[Verification]:
        head = self._head
        try:
            summary = self._record.summary(partial(manifest.read_results, self._folder))
        except MISSHAPEN:
            yield self._fault(RESULTS, "a field that the totals need is missing, or is of the wrong kind")
            return
        for key in sorted(summary.keys() | head["summary"].keys()):
            if summary.get(key) != head["summary"].get(key):
                yield self._fault(MANIFEST, f"summary.{key} is not what the rows add up to")
        if sha256_of(self._folder / RESULTS) != head["files"].get(RESULTS):
            yield self._fault(RESULTS, "its hash is not the one in the manifest")
        for file in os.scandir(self._folder / CERTIFICATES) if (self._folder / CERTIFICATES).is_dir() else ():
            if f"{CERTIFICATES}/{file.name}" not in self._listed and not file.name.startswith("."):
                yield self._fault(f"{CERTIFICATES}/{file.name}", "it belongs to no row")
