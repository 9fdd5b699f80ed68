"""Running a job on every row of a table: what `check`, `radius` and `generate` have in common."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import chain, islice
from typing import Any, NoReturn

from surefoot.claims.classifier import Classifier
from surefoot.errors import InputError
from surefoot.explain.results import BadRow, Result
from surefoot.inputs.people import with_people
from surefoot.jobs.job import Question
from surefoot.jobs.points import AroundPoint
from surefoot.run.rows import open_runner
from surefoot_service.cli.certificates import CertificateFolder
from surefoot_service.cli.common import OnRows, Status, finish, load_model
from surefoot_service.cli.row_inputs import RowInput, RowInputs
from surefoot_service.cli.screen import Screen, Table
from surefoot_service.cli.words import HEADINGS, entry_for, rows_of, status_of

COUNTED_CELLS = 200_000
"""A table up to this size is read before the work starts, so that the progress bar knows its end."""

WIDEST_ID = 24

View = Callable[[Result, Classifier, RowInput, Screen], Result | None]
"""Takes each result, and gives the row to show, unless it has shown it."""


def run_rows(
    job: Question[Any],
    names: Sequence[str],
    source: RowInputs,
    shared: OnRows,
    like: str | None = None,
    view: View | None = None,
) -> NoReturn:
    """`job` holds what all rows share, and each row's `fields` replace its own: the point, and any δ of the table's.

    Of the models in `names`, the others are read under the first's features.
    """
    if isinstance(job, AroundPoint) and shared.noise == "changed" and source.originals is None:
        raise InputError("--noise changed needs to know what changed. Give --originals, or use --noise all.", "noise")
    model = with_people(load_model(names[0], shared.features, shared.target_range), like, shared.encoding)
    workers = shared.workers
    models = [model, *(load_model(name, model.features) for name in names[1:])]
    job.check_against(*models)
    inputs = source.read(model.features)
    counted = not shared.as_json or sys.stderr.isatty()
    wanted = max(COUNTED_CELLS // len(model.features.names), 2) if counted else 2 if workers else 1
    head = list(islice(inputs, wanted))
    total = len(head) if len(head) < wanted else None
    if total == 1:
        job, workers = replace(job, options=replace(job.options, threads=workers or 1)), None

    (activity, columns), screen = HEADINGS[type(job).__name__], Screen()
    table = Table(screen, min(max(len(str(given.id)) for given in head), WIDEST_ID), columns)
    folder = CertificateFolder(shared.certificates) if shared.certificates else None
    statuses, tally = set[Status](), Counter[str]()
    runner = open_runner(models, job, workers and min(workers, total or workers))
    with closing(runner), screen.progress(activity, total):
        for given, answer in runner.map(_jobs(job, chain(head, inputs))):
            for result in _filed(given, answer, folder, screen):
                statuses.add(status_of(result))
                if (row := view(result, model, given, screen) if view else result) is None:
                    continue
                if shared.as_json:
                    screen.say_json(row.to_dict())
                else:
                    table.add(given.id, entry := entry_for(row, model, given.fields.get("point", {})))
                    tally[entry.cells[0]] += 1
            screen.advance()
    if tally.total() > 1:
        screen.say_tally(tally)
    if folder and (folder.missing or not shared.as_json):
        screen.note(folder.summary())
    finish(statuses)


def _jobs(shared: Question[Any], inputs: Iterator[RowInput]) -> Iterator[tuple[RowInput, Question[Any] | InputError]]:
    for given in inputs:
        try:
            yield given, InputError(given.error) if given.error else replace(shared, **given.fields)
        except InputError as error:
            yield given, error


def _filed(
    given: RowInput, answer: Result | InputError, folder: CertificateFolder | None, screen: Screen
) -> list[Result]:
    """The rows that an answer makes, once their certificates are saved. An error also goes to standard error."""
    if isinstance(answer, InputError):
        answer = BadRow(error=given.error or f"{given.place}: {answer}")
        if not (sys.stdout.isatty() and sys.stderr.isatty()):
            screen.note(f"Error: {answer.error}")
    results = [replace(result, id=given.id) for result in rows_of(answer)]
    if folder:
        for result in results:
            folder.save(result)
    return results
