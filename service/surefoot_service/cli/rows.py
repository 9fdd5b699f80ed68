"""Running a job on every row of a table: what `check`, `radius` and `generate` have in common."""

import sys
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import chain, islice
from typing import Any, NoReturn

from surefoot.claims.classifier import Classifier
from surefoot.errors import InputError
from surefoot.explain.results import Result
from surefoot.jobs.job import Question
from surefoot.jobs.points import AroundPoint
from surefoot.run.rows import open_runner
from surefoot_service.cli.certificates import CertificateFolder
from surefoot_service.cli.common import OnRows, Status, finish, load_model
from surefoot_service.cli.screen import Entry, Screen, Table
from surefoot_service.cli.tasks import Task, Tasks
from surefoot_service.cli.words import HEADINGS, entry_for, rows_of, status_of

COUNTED_CELLS = 200_000
"""A table up to this size is read before the work starts, so that the progress bar knows its end."""

WIDEST_ID = 24


def run_rows(job: Question[Any], names: Sequence[str], source: Tasks, shared: OnRows) -> NoReturn:
    """`job` holds what all rows share. Of the models in `names`, the others are read under the first's features."""
    if isinstance(job, AroundPoint) and shared.noise == "changed" and source.originals is None:
        raise InputError("--noise changed needs to know what changed. Give --originals, or use --noise all.", "noise")
    model, workers = load_model(names[0], shared.features), shared.workers
    models = [model, *(load_model(name, model.features) for name in names[1:])]
    job.check_against(*models)
    tasks = source.read(model.features)
    counted = not shared.as_json or sys.stderr.isatty()
    wanted = max(COUNTED_CELLS // len(model.features.names), 2) if counted else 2 if workers else 1
    head = list(islice(tasks, wanted))
    total = len(head) if len(head) < wanted else None
    if total == 1:
        job, workers = replace(job, options=replace(job.options, threads=workers or 1)), None

    (activity, columns), screen = HEADINGS[type(job).__name__], Screen()
    table = Table(screen, min(max(len(str(task.id)) for task in head), WIDEST_ID), columns)
    folder = shared.certificates and CertificateFolder(shared.certificates)
    report = _Report(screen, None if shared.as_json else table, folder, model)
    runner = open_runner(models, job, workers and min(workers, total or workers))
    with closing(runner), screen.progress(activity, total):
        for task, answer in runner.map(_jobs(job, chain(head, tasks))):
            report.add(task, answer)
            screen.advance()
    report.close()


def _jobs(shared: Question[Any], tasks: Iterator[Task]) -> Iterator[tuple[Task, Question[Any] | InputError]]:
    for task in tasks:
        try:
            yield task, InputError(task.error) if task.error else replace(shared, **task.fields)
        except InputError as error:
            yield task, error


class _Report:
    """Prints each answer, as a row of `table` or else as JSON, files its certificates, and keeps the tally."""

    def __init__(
        self, screen: Screen, table: Table | None, folder: CertificateFolder | None, model: Classifier
    ) -> None:
        self._screen, self._table, self._folder, self._model = screen, table, folder, model
        self._statuses: set[Status] = set()
        self._tally: Counter[str] = Counter()

    def add(self, task: Task, answer: Result | InputError) -> None:
        if isinstance(answer, InputError):
            return self._add_error(task.id, task.error or f"{task.place}: {answer}")
        for result in rows_of(answer):
            result = replace(result, id=task.id)
            self._statuses.add(status_of(result))
            if self._folder:
                self._folder.save(result)
            if self._table:
                self._show(self._table, task.id, entry_for(result, self._model, task.fields["point"]))
            else:
                self._screen.say_json(result.to_dict())

    def _add_error(self, name: int | str, error: str) -> None:
        self._statuses.add(Status.BAD_INPUT)
        if self._folder:
            self._folder.skip(name)
        if self._table:
            self._show(self._table, name, Entry(Status.BAD_INPUT, ["error"], [error]))
        else:
            self._screen.say_json({"id": name, "error": error, "seconds": 0.0})
        if not (sys.stdout.isatty() and sys.stderr.isatty()):
            self._screen.note(f"Error: {error}")

    def _show(self, table: Table, name: int | str, entry: Entry) -> None:
        table.add(name, entry)
        self._tally[entry.cells[0]] += 1

    def close(self) -> NoReturn:
        if self._tally.total() > 1:
            self._screen.say_tally(self._tally)
        if self._folder and (self._table or self._folder.missing):
            self._screen.note(self._folder.summary())
        finish(self._statuses)
