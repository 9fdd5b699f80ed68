"""Where `surefoot audit` runs its rows, and what it says at the end."""

import shutil
from collections.abc import Callable, Generator, Iterator
from contextlib import closing, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from typing import NoReturn, TypeAlias

from surefoot.audit.facts import OUTCOMES
from surefoot.audit.item import Item, Json
from surefoot.audit.manifest import CERTIFICATES
from surefoot.audit.rows import AuditSettings, Finding, PackedFinding, audit_row, unknown_finding, warm_up
from surefoot.audit.run import AuditResult, Runner
from surefoot.audit.statement import percent, untested_reach
from surefoot.claims.classifier import Classifier
from surefoot.claims.load import load_classifier, locate
from surefoot.claims.words import listing, noise_gaps, number
from surefoot.features.file import FeatureSet
from surefoot_service.cli.common import Status, finish
from surefoot_service.cli.failures import debugging, fault_words
from surefoot_service.cli.screen import COLOURS, Screen

SHOWN_ERRORS = 10

_Audit: TypeAlias = Callable[[Iterator[Item]], Generator[PackedFinding, None, None]]

_STATUSES = {
    "robust": Status.OK,
    "not_robust": Status.REFUTED,
    "unknown": Status.UNKNOWN,
    "not_found": Status.REFUTED,
    "unreadable": Status.BAD_INPUT,
}


@contextmanager
def row_runner(
    screen: Screen,
    model: str,
    classifier: Classifier,
    settings: AuditSettings,
    workers: int | None,
    scheduler: str | None,
) -> Iterator[Runner]:
    """Audits rows on the cluster of a `scheduler`, on `workers` processes, or in this one.

    The processes start here, so that they warm up while the files are read.
    """
    if scheduler:
        yield partial(_with_progress, screen, partial(_on_cluster, scheduler, model, classifier, settings))
    elif workers:
        from surefoot_service.batch import Workers

        start = partial(_start_worker, model, classifier.features, settings)
        with closing(Workers(start, workers, settings.timeout)) as crew:
            yield partial(_with_progress, screen, partial(crew.map, lost=partial(_lost, classifier, settings)))
    else:
        yield partial(_with_progress, screen, lambda items: (_audit(classifier, settings, item) for item in items))


def _with_progress(
    screen: Screen, audit: _Audit, items: Iterator[Item], done: int, total: int
) -> Generator[PackedFinding, None, None]:
    try:
        with screen.progress("Auditing", total - done), closing(audit(items)) as findings:
            for finding in findings:
                yield finding
                screen.advance()
    except BaseException:
        screen.note("The audit is unfinished. The same command goes on from where it stopped.")
        raise


def _on_cluster(
    address: str, model: str, classifier: Classifier, settings: AuditSettings, items: Iterator[Item]
) -> Generator[PackedFinding, None, None]:
    from surefoot.audit.cluster import Cluster

    onnx, external = locate(model)[0], classifier.file.external
    with closing(Cluster(address, onnx, classifier.features, settings.to_dict(), external)) as cluster:
        yield from cluster.map(
            items, lambda found: Finding.from_dict(found).packed(), partial(_lost, classifier, settings)
        )


def _start_worker(model: str, features: FeatureSet, settings: AuditSettings) -> Callable[[Item], PackedFinding]:
    warm_up(settings)
    return partial(_audit, load_classifier(model, features), settings)


def _audit(classifier: Classifier, settings: AuditSettings, item: Item) -> PackedFinding:
    """A fault of our own costs one row, and not the audit."""
    try:
        return audit_row(classifier, item, settings).packed()
    except Exception as error:
        if debugging():
            raise
        return _lost(classifier, settings, item, fault_words(error))


def _lost(classifier: Classifier, settings: AuditSettings, item: Item, reason: str) -> PackedFinding:
    return unknown_finding(classifier, item, settings, reason).packed()


def conclude(
    screen: Screen, result: AuditResult, features: FeatureSet, require: float | None, copy: Path | None, as_json: bool
) -> NoReturn:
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
        _say_summary(screen, summary, features)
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


def _say_summary(screen: Screen, summary: Json, features: FeatureSet) -> None:
    rows, repairs = summary["rows"], summary["repairs"]

    def line(label: str, count: int, whole: int = rows, style: str = "") -> None:
        screen.say(f"  {count:>{len(f'{rows:,}')},}  {percent(count, whole):>6}  ", (label, style))

    held = f", held to {listing(map(repr, summary['targets']))}" if summary["targets"] else ""
    screen.say((f"{rows:,} {'row' if rows == 1 else 'rows'} at δ = {number(summary['delta'])}", "bold"), held)
    for gap in noise_gaps(features.features):
        screen.say((gap, "yellow"))
    for outcome, count in summary["outcomes"].items():
        if count or outcome == "robust":
            line(OUTCOMES[outcome], count, style=COLOURS[_STATUSES[outcome]])
    untested, tested = untested_reach(summary), summary["checks"]["reachable"]["of"]
    reach = f" (reachability not tested{f' for {untested:,}' if tested else ''})" if untested else " for the applicant"
    line(f"Sound: robust, and possible{reach}", summary["sound"])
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
