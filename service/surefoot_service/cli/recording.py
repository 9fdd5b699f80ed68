"""Making a record from the command line: what is said on the way, and at the end."""

import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from itertools import groupby, islice
from operator import itemgetter
from typing import Any, NoReturn

from surefoot.claims.classifier import Classifier
from surefoot.claims.words import listing, noise_gaps, number
from surefoot.features.file import FeatureSet
from surefoot.inputs.explanations.facts import OUTCOMES
from surefoot.inputs.explanations.item import Json
from surefoot.inputs.record_files import CERTIFICATES
from surefoot.jobs.options import request
from surefoot.jobs.recorded import RecordSettings
from surefoot.recording import RecordResult, run_record
from surefoot.records.audit.statement import untested_reach
from surefoot.records.comparison.record import HOLDS
from surefoot.records.comparison.record import OUTCOMES as CHANGES
from surefoot.records.figures import percent
from surefoot.records.portfolio.record import STATUSES as PLAN_STATUSES
from surefoot_service.cli.common import STATUSES, Recording, Status, finish
from surefoot_service.cli.screen import COLOURS, Screen

SHOWN_ERRORS = 10


def record(
    kind: type[RecordSettings], models: list[Classifier], sources: Json, shared: Recording, /, **asked: Any
) -> tuple[Screen, RecordResult]:
    """The settings are the `shared` options of the same names, and those that are `asked`."""
    screen, settings = Screen(), request(kind, vars(shared) | asked)

    @contextmanager
    def progress(rows: int) -> Iterator[Callable[[], None]]:
        try:
            with screen.progress(kind.record.capitalize(), rows):
                yield screen.advance
        except BaseException:
            screen.note(f"The {kind.record} is unfinished. The same command goes on from where it stopped.")
            raise

    result = run_record(
        models, settings, sources, shared.out, shared.encoding, shared.workers, shared.scheduler, progress
    )
    if (copy := shared.certificates) and copy.resolve() != (result.folder / CERTIFICATES).resolve():
        shutil.copytree(result.folder / CERTIFICATES, copy, dirs_exist_ok=True)
    errors = result.summary.get("outcomes", result.summary)["unreadable"]
    for error in islice((row["error"] for row in result.rows() if "error" in row), min(errors, SHOWN_ERRORS)):
        screen.note(f"Error: {error}")
    if errors > SHOWN_ERRORS:
        screen.note(f"Another {errors - SHOWN_ERRORS} rows could not be read: see the results.")
    for note in result.notes:
        screen.note(note)
    return screen, result


def conclude_portfolio(screen: Screen, result: RecordResult, features: FeatureSet, as_json: bool) -> NoReturn:
    summary, refused = result.summary, result.summary["refused"]
    if not as_json:
        line = partial(_line, screen, summary["rows"])
        _heading(
            screen,
            f"{refused:,} of {summary['rows']:,} people do not get {summary['target']!r}. Their plans",
            summary,
            features,
        )
        for status, label in PLAN_STATUSES.items():
            remark = {
                "found": _cost(summary),
                "none_exists": f" ({summary['on_solver']['none_exists']:,} without a certificate)",
            }
            line(
                label + (remark.get(status, "") if summary[status] else ""),
                summary[status],
                refused,
                COLOURS[STATUSES[status]],
            )
        for place, count in enumerate(summary["later"], 1):
            line(f"Of the plans, later model {place} still approves these", count, summary["found"])
        if protected := summary["depends_on_protected"]:
            line(
                f"Of all decisions, protected features alone can change these ({protected['unknown']:,} unknown)",
                protected["yes"],
                summary["rows"] - summary["unreadable"],
            )
        for by, groups in groupby(summary["groups"], itemgetter("by")):
            screen.say((f"With a plan, by {by}", "bold"))
            for one in groups:
                rest = f"{one['none_exists']:,} have none, {one['unknown']:,} unknown{'; a small group' * one['small']}"
                line(f"{one['group']}{_cost(one)} ({rest})", one["found"], one["refused"])
    _end(screen, result, as_json, summary)


def conclude_comparison(screen: Screen, result: RecordResult, features: FeatureSet, as_json: bool) -> NoReturn:
    summary, rows, holds = result.summary, result.summary["rows"], result.summary["holds"] or {}
    if not as_json:
        line = partial(_line, screen, rows)
        screen.say((f"Counted among {rows:,} people", "bold"))
        for outcome, label in CHANGES.items():
            if summary[outcome] or outcome in ("lost", "gained"):
                line(label, summary[outcome], rows)
        if holds:
            _heading(screen, "The same decision, under noise", summary, features)
            for verdict, label in HOLDS.items():
                line(label, holds[verdict], rows, COLOURS[STATUSES[verdict]])
        else:
            screen.say("Nothing is proved. Give --delta to prove whose decision holds in both models.")
        for direction, segments in groupby(summary["segments"], itemgetter("direction")):
            screen.say((f"Where the {direction} are", "bold"))
            for one in segments:
                line(f"of {one['people']:,} with {' and '.join(one['conditions'])}", one["changed"], one["people"])
        for by, groups in groupby(summary["groups"], itemgetter("by")):
            screen.say((f"Lost, by {by}", "bold"))
            for one in groups:
                line(f"{one['group']} ({one['gained']:,} gained, of {one['rows']:,})", one["lost"], one["rows"])
    _end(screen, result, as_json, holds | {"unreadable": summary["unreadable"]})


def _cost(tally: Json) -> str:
    return f", at a median cost of {tally['cost']['median']:.3g}" if tally.get("cost") else ""


def _heading(screen: Screen, words: str, summary: Json, features: FeatureSet, more: str = "") -> None:
    screen.say((f"{words} at δ = {number(summary['delta'])}", "bold"), more)
    for gap in noise_gaps(features.features):
        screen.say((gap, "yellow"))


def _line(screen: Screen, rows: int, label: str, count: int, whole: int | None = None, style: str = "") -> None:
    screen.say(
        f"  {count:>{len(f'{rows:,}')},}  {percent(count, rows if whole is None else whole):>6}  ", (label, style)
    )


def _end(screen: Screen, result: RecordResult, as_json: bool, counts: Json) -> NoReturn:
    if as_json:
        screen.say_json(result.summary)
    else:
        screen.say()
        screen.say(f"The report: {result.report}")
    finish(status for word, status in STATUSES.items() if counts.get(word))


def conclude_audit(
    screen: Screen, result: RecordResult, features: FeatureSet, require: float | None, as_json: bool
) -> NoReturn:
    summary = result.summary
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


def _say_summary(screen: Screen, summary: Json, features: FeatureSet) -> None:
    rows, repairs = summary["rows"], summary["repairs"]
    line = partial(_line, screen, rows)
    held = f", held to {listing(map(repr, summary['targets']))}" if summary["targets"] else ""
    _heading(screen, f"{rows:,} {'row' if rows == 1 else 'rows'}", summary, features, held)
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
        line(f"{group['group']} ({group['rows']:,} in all){_cost(group)}", group["outcomes"]["robust"], group["rows"])
