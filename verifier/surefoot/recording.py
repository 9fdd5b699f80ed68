"""A whole record of any kind: from the files to the folder, going on from where an earlier run stopped."""

import errno
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

from surefoot.claims.classifier import Classifier
from surefoot.claims.load import FilePath
from surefoot.errors import InputError
from surefoot.inputs.explanations.item import Json
from surefoot.inputs.record_files import MANIFEST, REPORT, UNFINISHED
from surefoot.jobs.recorded import Finding, Items, RecordSettings
from surefoot.proof.checker import ProofMalformed
from surefoot.proof.verify import DEFAULT_TIMEOUT
from surefoot.records.folder import open_folder, refuse_other_record
from surefoot.records.kinds import record_for
from surefoot.records.manifest import read_results
from surefoot.records.record import Record, terms_of
from surefoot.records.stored import read_manifest
from surefoot.records.verify import verify_data
from surefoot.reports import views
from surefoot.run.rows import Runner, open_runner

Progress: TypeAlias = Callable[[int], AbstractContextManager[Callable[[], object]]]
"""Is entered with the number of rows that are left, and gives what to call after each."""


@dataclass(frozen=True)
class RecordResult:
    """A finished record. `summary` has its totals, and `notes` anything else that its user should know."""

    folder: Path
    summary: Json = field(repr=False)
    notes: list[str] = field(default_factory=list)

    @property
    def report(self) -> Path:
        return self.folder / REPORT

    def rows(self) -> Iterator[Json]:
        """The lines of results.jsonl, one at a time."""
        return read_results(self.folder)


class AuditResult(RecordResult):
    @property
    def share_robust(self) -> float:
        return self.summary["share_robust"]


def run_record(
    models: Sequence[Classifier],
    settings: RecordSettings,
    sources: Mapping[str, Any],
    out: FilePath,
    encoding: str | None,
    workers: int | None,
    scheduler: str | None,
    progress: Progress,
) -> Any:
    """The `RecordResult`. The workers start first, so that they warm up while the files are read."""
    settings, out = settings.for_models(*models), Path(out)
    result = AuditResult if settings.record == "audit" else RecordResult
    with (
        closing(open_runner(models, settings.job(), workers, scheduler)) as runner,
        settings.read(models[0], sources, encoding) as items,
    ):
        settings = settings.for_items(items)
        models = list(map(settings.aimed, models))
        record = record_for(terms_of(settings.record, models, settings.to_dict(), items.inputs))
        if (out / MANIFEST).is_file() and not (out / UNFINISHED).exists():
            return result(out, *_finished_before(models, out, record.head))
        try:
            return result(out, *_fill(models[0], settings, out, record, items, runner, progress))
        except OSError as error:
            if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
                raise
            advice = "The rows that were finished are kept. Free some space, and run the same command again to go on."
            raise InputError(f"The disk is full: cannot write to {out} ({error.strerror}). {advice}", "out") from None


def write_folder(
    out: Path, models: Sequence[Classifier], settings: RecordSettings, inputs: Json, findings: Iterable[Finding]
) -> Json:
    """Write findings that were stored, perhaps by an earlier release, to a new folder. Gives the summary."""
    models = list(map(settings.aimed, models))
    record = record_for(terms_of(settings.record, models, settings.to_dict(), inputs))
    with open_folder(out, record, models[0]) as folder:
        for finding in findings:
            folder.add(record.refreshed(finding.result, models[0]), finding.certificates)
        return folder.finish(views.draw, views.release())


def _fill(
    model: Classifier,
    settings: RecordSettings,
    out: Path,
    record: Record,
    items: Items,
    runner: Runner[Finding],
    progress: Progress,
) -> tuple[Json, list[str]]:
    with open_folder(out, record, model) as folder:
        done = folder.done
        with progress(len(items) - done) as advance:
            for _, finding in runner.map((None, settings.job(vars(item))) for item in items.after(done)):
                assert isinstance(finding, Finding)
                folder.add(finding.result, finding.certificates)
                advance()
        resumed = [f"Resumed after {done} of {len(items)} rows."] if done else []
        return folder.finish(views.draw, views.release()), [*items.notes, *resumed]


def _finished_before(models: Sequence[Classifier], out: Path, terms: Json) -> tuple[Json, list[str]]:
    """The same work is not done twice. Its totals may gate a pipeline, so they are verified before they are used."""
    try:
        head = read_manifest(out)[0]
    except ProofMalformed:
        head = {}
    refuse_other_record(out, terms, head)
    files, kind = [model.file for model in models], terms["kind"]
    if not verify_data(files, out, None, DEFAULT_TIMEOUT, lambda: None).statement or views.check_views(out)[0]:
        message = f"{out} holds this {kind}, but it no longer verifies (`surefoot verify` says why). Give a new folder."
        raise InputError(message, "out")
    return head["summary"], [f"{out} already holds this {kind}. It was verified, and left as it is."]
