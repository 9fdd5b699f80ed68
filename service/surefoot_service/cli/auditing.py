"""Where `surefoot audit` runs its rows, and what it says at the end."""

import shutil
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NoReturn

from surefoot.audit.facts import OUTCOMES
from surefoot.audit.item import Item, Json
from surefoot.audit.manifest import CERTIFICATES
from surefoot.audit.report import percent
from surefoot.audit.rows import AuditSettings, Finding, audit_row, unknown_finding, warm_up
from surefoot.audit.run import AuditResult
from surefoot.claims.classifier import Classifier
from surefoot.claims.load import load_classifier, locate
from surefoot.claims.words import number
from surefoot.features.file import FeatureSet
from surefoot_service.cli.common import Status, finish
from surefoot_service.cli.failures import debugging, fault_words
from surefoot_service.cli.screen import COLOURS, Screen

SHOWN_ERRORS = 10

_STATUSES = {
    "robust": Status.OK,
    "not_robust": Status.REFUTED,
    "unknown": Status.UNKNOWN,
    "not_found": Status.REFUTED,
    "unreadable": Status.BAD_INPUT,
}


@dataclass(frozen=True)
class RowRunner:
    """Audits rows in this process, on `workers` processes, or on the cluster of a `scheduler`."""

    screen: Screen
    model: str
    classifier: Classifier
    settings: AuditSettings
    workers: int | None
    scheduler: str | None

    def __call__(self, items: Iterator[Item], done: int, total: int) -> Generator[Finding, None, None]:
        findings = self._on_cluster(self.scheduler, items) if self.scheduler else self._on_this_machine(items)
        try:
            with self.screen.progress("Auditing", total - done), closing(findings):
                for finding in findings:
                    yield finding
                    self.screen.advance()
        except BaseException:
            self.screen.note("The audit is unfinished. The same command goes on from where it stopped.")
            raise

    def _on_this_machine(self, items: Iterator[Item]) -> Generator[Finding, None, None]:
        if self.workers is None:
            return (_audit(self.classifier, self.settings, item) for item in items)
        from surefoot_service.batch import map_rows

        start = partial(_start_worker, self.model, self.classifier.features, self.settings)
        return map_rows(start, items, workers=self.workers, seconds=self.settings.timeout, lost=self._lost)

    def _on_cluster(self, address: str, items: Iterator[Item]) -> Generator[Finding, None, None]:
        from surefoot.audit.cluster import Cluster

        onnx, external = locate(self.model)[0], self.classifier.file.external
        with closing(Cluster(address, onnx, self.classifier.features, self.settings.to_dict(), external)) as cluster:
            yield from cluster.map(items, Finding.from_dict, self._lost)

    def _lost(self, item: Item, reason: str) -> Finding:
        return unknown_finding(self.classifier, item, self.settings, reason)


def _start_worker(model: str, features: FeatureSet, settings: AuditSettings) -> Callable[[Item], Finding]:
    warm_up(settings)
    return partial(_audit, load_classifier(model, features), settings)


def _audit(classifier: Classifier, settings: AuditSettings, item: Item) -> Finding:
    """A fault of our own costs one row, and not the audit."""
    try:
        return audit_row(classifier, item, settings)
    except Exception as error:
        if debugging():
            raise
        return unknown_finding(classifier, item, settings, fault_words(error))


def conclude(screen: Screen, result: AuditResult, require: float | None, copy: Path | None, as_json: bool) -> NoReturn:
    summary = result.summary
    if copy is not None and copy.resolve() != (result.folder / CERTIFICATES).resolve():
        shutil.copytree(result.folder / CERTIFICATES, copy, dirs_exist_ok=True)
    _note_errors(screen, result)
    for note in result.notes:
        screen.note(note)
    if as_json:
        for row in result.rows():
            screen.say_json(row)
    else:
        _say_summary(screen, summary)
        screen.say()
        screen.say(f"The report: {result.report}")
    statuses = [_STATUSES[outcome] for outcome, rows in summary["outcomes"].items() if rows]
    if require is not None:
        gate, words = _gate(summary, require)
        statuses = [gate, *(status for status in statuses if status is Status.BAD_INPUT)]
        screen.note(f"The required share of {number(require)} {words}.", COLOURS[gate])
    finish(statuses)


def _gate(summary: Json, share: float) -> tuple[Status, str]:
    outcomes = summary["outcomes"]
    if summary["share_robust"] >= share:
        return Status.OK, "is met"
    if (outcomes["robust"] + outcomes["unknown"]) / summary["rows"] >= share:
        return Status.UNKNOWN, "is not proved: it depends on the rows that are unknown"
    return Status.REFUTED, "is not met"


def _note_errors(screen: Screen, result: AuditResult) -> None:
    count = result.summary["outcomes"]["unreadable"]
    for error in islice((row["error"] for row in result.rows() if "error" in row), min(count, SHOWN_ERRORS)):
        screen.note(f"Error: {error}")
    if count > SHOWN_ERRORS:
        screen.note(f"Another {count - SHOWN_ERRORS} rows could not be read: see the results.")


def _say_summary(screen: Screen, summary: Json) -> None:
    rows, repairs = summary["rows"], summary["repairs"]

    def line(label: str, count: int, whole: int = rows, style: str = "") -> None:
        screen.say(f"  {count:>{len(f'{rows:,}')},}  {percent(count, whole):>6}  ", (label, style))

    screen.say((f"{rows:,} {'row' if rows == 1 else 'rows'} at δ = {number(summary['delta'])}", "bold"))
    for outcome, count in summary["outcomes"].items():
        if count or outcome == "robust":
            line(OUTCOMES[outcome], count, style=COLOURS[_STATUSES[outcome]])
    line("Sound: robust, and possible for the applicant", summary["sound"])
    if summary["same_for_everyone"]:
        line("The same for everyone, so it explains nobody's case", summary["same_for_everyone"], style="yellow")
    if summary["causes"]:
        screen.say(("Causes of failure", "bold"))
    for cause in summary["causes"]:
        line(cause["label"], cause["rows"])
    if repairs["tried"]:
        screen.say(("Repairs", "bold"))
        extra = (
            "" if repairs["mean_extra_cost"] is None else f", at a mean extra cost of {repairs['mean_extra_cost']:.3g}"
        )
        for status, label in {"found": f"Proved{extra}", "none_exists": "None exists", "unknown": "Unknown"}.items():
            if repairs[status]:
                line(label, repairs[status], repairs["tried"])
    if summary["groups"]:
        screen.say(("Robust, by group", "bold"))
    for group in summary["groups"]:
        line(f"{group['group']} ({group['rows']:,} in all)", group["outcomes"]["robust"], group["rows"])
