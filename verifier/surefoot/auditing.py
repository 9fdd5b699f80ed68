"""A whole audit: from the files to the folder, going on from where an earlier run stopped."""

import errno
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, closing, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

from surefoot.claims.classifier import Classifier
from surefoot.claims.load import FilePath
from surefoot.errors import InputError
from surefoot.inputs.explanations.item import Json
from surefoot.inputs.explanations.read import Explanations, read_explanations
from surefoot.inputs.record_files import MANIFEST, REPORT, UNFINISHED
from surefoot.jobs.audit.row import AuditRow, Finding
from surefoot.jobs.audit.settings import AuditSettings
from surefoot.proof.checker import ProofMalformed
from surefoot.proof.verify import DEFAULT_TIMEOUT
from surefoot.records.audit.record import AuditRecord, terms_of
from surefoot.records.folder import open_folder, refuse_other_record
from surefoot.records.manifest import read_results
from surefoot.records.stored import read_manifest
from surefoot.records.verify import verify_data
from surefoot.reports import views
from surefoot.run.rows import Runner, open_runner

Progress: TypeAlias = Callable[[int], AbstractContextManager[Callable[[], object]]]
"""Is entered with the number of rows that are left, and gives what to call after each."""


@dataclass(frozen=True)
class AuditResult:
    """A finished audit. `summary` has its totals, and `notes` anything else that its user should know."""

    folder: Path
    summary: Json = field(repr=False)
    notes: list[str] = field(default_factory=list)

    @property
    def share_robust(self) -> float:
        return self.summary["share_robust"]

    @property
    def report(self) -> Path:
        return self.folder / REPORT

    def rows(self) -> Iterator[Json]:
        """The lines of results.jsonl, one at a time."""
        return read_results(self.folder)


def run_audit(
    classifier: Classifier,
    explanations: Any,
    originals: Any,
    scaler: Any,
    settings: AuditSettings,
    out: FilePath,
    encoding: str | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress = lambda _: nullcontext(lambda: None),
) -> AuditResult:
    """The workers start first, so that they warm up while the files are read."""
    settings.check_against(classifier)
    out, given = Path(out), (explanations, originals, scaler, settings.kind, settings.by)
    aimed = classifier.aimed(settings.target_range)
    with (
        closing(open_runner([classifier], AuditRow(settings=settings), workers, scheduler)) as runner,
        read_explanations(aimed, *given, encoding=encoding, trust_units=settings.trust_units) as items,
    ):
        classifier, settings = items.classifier, settings.for_items(items)
        terms = terms_of(classifier, settings.to_dict(), items.inputs)
        if (out / MANIFEST).is_file() and not (out / UNFINISHED).exists():
            return _finished_before(classifier, out, terms)
        try:
            return _fill(classifier, settings, out, terms, items, runner, progress)
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            advice = "The rows that were finished are kept. Free some space, and run the same audit again to go on."
            raise InputError(f"The disk is full: cannot write to {out} ({error.strerror}). {advice}", "out") from None


def write_folder(
    out: Path, classifier: Classifier, settings: AuditSettings, inputs: Json, findings: Iterable[Finding]
) -> Json:
    """Write findings that were stored, perhaps by an earlier release, to a new folder. Gives the summary."""
    classifier = classifier.aimed(settings.target_range)
    record = AuditRecord(classifier, settings.delta)
    with open_folder(out, terms_of(classifier, settings.to_dict(), inputs), record) as folder:
        for finding in findings:
            folder.add(record.refreshed(finding.result), finding.certificates)
        return folder.finish(views.draw, views.release())


def _fill(
    classifier: Classifier,
    settings: AuditSettings,
    out: Path,
    terms: Json,
    items: Explanations,
    runner: Runner[Finding],
    progress: Progress,
) -> AuditResult:
    with open_folder(out, terms, AuditRecord(classifier, settings.delta)) as folder:
        done = folder.done
        with progress(len(items) - done) as advance:
            for _, finding in runner.map((None, AuditRow(settings=settings, item=item)) for item in items.after(done)):
                assert isinstance(finding, Finding)
                folder.add(finding.result, finding.certificates)
                advance()
        resumed = [f"Resumed after {done} of {len(items)} rows."] if done else []
        return AuditResult(out, folder.finish(views.draw, views.release()), [*items.notes, *resumed])


def _finished_before(classifier: Classifier, out: Path, terms: Json) -> AuditResult:
    """The same audit is not done twice. Its totals may gate a pipeline, so they are verified before they are used."""
    try:
        head = read_manifest(out)[0]
    except ProofMalformed:
        head = {}
    refuse_other_record(out, terms, head)
    if (
        not verify_data(classifier.file, out, None, DEFAULT_TIMEOUT, lambda: None).statement
        or views.check_views(out)[0]
    ):
        message = f"{out} holds this audit, but it no longer verifies (`surefoot verify` says why). Give a new folder."
        raise InputError(message, "out")
    return AuditResult(out, head["summary"], [f"{out} already holds this audit. It was verified, and left as it is."])
