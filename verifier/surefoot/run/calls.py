"""What is done with a job where it runs. Wherever that is, each function takes the models first."""

import threading
import time
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

from surefoot.claims.classifier import Classifier
from surefoot.errors import InputError
from surefoot.jobs.job import Job
from surefoot.run.models import ModelSource, load

Models: TypeAlias = Sequence[ModelSource]

View: TypeAlias = Callable[[Any, Any, Classifier | None], Any]
"""From an answer, its job and the main model to what a worker sends back."""

BATCH_SECONDS = 0.2
"""A worker starts no job of a batch after this long."""

_preparing = threading.Lock()


def prepare(models: Models, job: Job[Any]) -> list[Classifier]:
    with _preparing:  # A cluster's threads would import and compile the same modules at once.
        loaded = list(map(load, models))
        job.warm_up(*loaded)
    return loaded


def answer_one(models: Models, job: Job[Any], view: View) -> Any:
    loaded = list(map(load, models))
    return view(job.answer(*loaded), job, loaded[0])


def answer_batch(models: Models, jobs: Sequence[Job[Any]]) -> list[Any]:
    """The answers to the first jobs: at least one. A job whose own input is bad gets that `InputError`."""
    loaded, answers = list(map(load, models)), list[Any]()
    until = time.monotonic() + BATCH_SECONDS
    for job in jobs:
        try:
            answers.append(job.answer(*loaded))
        except InputError as error:
            answers.append(InputError(str(error), error.field))
        if time.monotonic() > until:
            break
    return answers


def give_up(models: Models, job: Job[Any], reason: str) -> Any:
    try:
        return job.give_up(reason, *map(load, models))
    except InputError as error:
        return error
