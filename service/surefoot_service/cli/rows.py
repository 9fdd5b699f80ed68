"""Running a job on every row of a table: what `check`, `radius` and `generate` have in common."""

import sys
from collections import Counter
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from dataclasses import replace
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import NoReturn

from surefoot import Model
from surefoot.errors import InputError
from surefoot.explain.results import Result
from surefoot.features.file import FeatureSet
from surefoot_service.cli.certificates import CertificateFolder
from surefoot_service.cli.common import Status, finish, load_model
from surefoot_service.cli.failures import debugging, fault_words
from surefoot_service.cli.jobs import Job
from surefoot_service.cli.screen import Entry, Screen, Table
from surefoot_service.cli.tasks import Task, read_tasks
from surefoot_service.cli.words import entry_for, status_of

COUNTED_CELLS = 200_000
"""A table up to this size is read before the work starts, so that the progress bar knows its end."""

WIDEST_ID = 24

Answer = tuple[Task, list[Result]]
"""A task with an error has no results."""


def run_rows(
    job: Job,
    model_name: str,
    features: Path | None,
    points: str,
    originals: str | None = None,
    *,
    workers: int | None,
    certificates: Path | None,
    as_json: bool,
    encoding: str | None = None,
) -> NoReturn:
    model = load_model(model_name, features)
    job.validate(model)
    tasks = job.completed(read_tasks(points, originals, model.features, encoding))
    head, total = _look_ahead(
        tasks, model.features, count=not as_json or sys.stderr.isatty(), least=2 if workers else 1
    )
    if total == 1:
        job, workers = replace(job, options=job.options | {"threads": workers or 1}), None
    elif workers and total:
        workers = min(workers, total)

    screen, folder = Screen(), None if certificates is None else CertificateFolder(certificates)
    table = Table(screen, min(max(len(str(task.id)) for task in head), WIDEST_ID), job.columns)
    report = _Report(screen, None if as_json else table, folder, model)
    answers = _answers(job, model, model_name, chain(head, tasks), workers)
    with screen.progress(job.activity, total), closing(answers):
        for task, results in answers:
            report.add(task, results)
            screen.advance()
    report.close()


def _look_ahead(tasks: Iterator[Task], features: FeatureSet, count: bool, least: int) -> tuple[list[Task], int | None]:
    """The first tasks, and their number if there are no others."""
    wanted = max(COUNTED_CELLS // len(features.names), 2) if count else least
    head = list(islice(tasks, wanted))
    return head, len(head) if len(head) < wanted else None


def _answers(
    job: Job, model: Model, model_name: str, tasks: Iterator[Task], workers: int | None
) -> Generator[Answer, None, None]:
    if workers is None:
        yield from map(partial(_answer, job, model), tasks)
        return
    from surefoot_service.batch import map_rows

    start = partial(_start_worker, job, model_name, model.features)
    yield from map_rows(start, tasks, workers=workers, seconds=job.options["timeout"], lost=partial(_lost, job, model))


def _start_worker(job: Job, model_name: str, features: FeatureSet) -> Callable[[Task], Answer]:
    model = load_model(model_name, features)
    job.validate(model)
    job.warm_up()
    return partial(_answer, job, model)


def _answer(job: Job, model: Model, task: Task) -> Answer:
    if task.error:
        return task, []
    try:
        return task, job.answer(model, task)
    except InputError as error:
        return task.failed(error), []
    except Exception as error:
        if debugging():
            raise
        return _lost(job, model, task, fault_words(error))


def _lost(job: Job, model: Model, task: Task, reason: str) -> Answer:
    return task, [] if task.error else [job.unknown(model, task, reason)]


class _Report:
    """Prints each answer, as a row of `table` or else as JSON, files its certificates, and keeps the tally."""

    def __init__(self, screen: Screen, table: Table | None, folder: CertificateFolder | None, model: Model) -> None:
        self._screen, self._table, self._folder, self._model = screen, table, folder, model
        self._statuses: set[Status] = set()
        self._tally: Counter[str] = Counter()

    def add(self, task: Task, results: list[Result]) -> None:
        if task.error:
            self._add_error(task.id, task.error)
        for result in results:
            result = replace(result, id=task.id)
            self._statuses.add(status_of(result))
            if self._folder:
                self._folder.save(result)
            if self._table:
                self._show(self._table, task.id, entry_for(result, self._model, task.point))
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
