"""What `surefoot audit` says on its way, and at the end."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import NoReturn

from surefoot.auditing import AuditResult
from surefoot.claims.words import listing, noise_gaps, number
from surefoot.features.file import FeatureSet
from surefoot.inputs.explanations.facts import OUTCOMES
from surefoot.inputs.explanations.item import Json
from surefoot.inputs.record_files import CERTIFICATES
from surefoot.records.audit.statement import percent, untested_reach
from surefoot_service.cli.common import STATUSES, Status, finish
from surefoot_service.cli.screen import COLOURS, Screen

SHOWN_ERRORS = 10


@contextmanager
def progress(screen: Screen, rows: int) -> Iterator[Callable[[], None]]:
    try:
        with screen.progress("Auditing", rows):
            yield screen.advance
    except BaseException:
        screen.note("The audit is unfinished. The same command goes on from where it stopped.")
        raise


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
    statuses = [STATUSES[outcome] for outcome, rows in summary["outcomes"].items() if rows]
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
            line(OUTCOMES[outcome], count, style=COLOURS[STATUSES[outcome]])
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
