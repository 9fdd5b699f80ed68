"""Jobs on this machine's worker processes."""

import gc
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from surefoot.jobs.job import Job, Question
from surefoot.run import calls
from surefoot.run.calls import Models, View
from surefoot.run.pool import Pool, WorkerLost, hard_limit

LEAST_PATIENCE, MOST_PATIENCE = 1.0, 20.0
"""Seconds that a single job waits for a worker: half of its time-out, within these."""


async def ask(pool: Pool, models: Models, job: Job[Any], view: View) -> Any:
    """One job for a caller who is waiting. It is not tried again: if its worker overruns or dies, it is unknown.

    Time in the queue counts against the time-out, up to half of it. Loading the models and kernels does not.
    """
    timeout, started = job.options.seconds, time.monotonic()
    patience = min(max(timeout / 2, LEAST_PATIENCE), MOST_PATIENCE)
    try:
        async with pool.lease(partial(_prepare, models, job), patience=patience) as lease:
            job = job.lasting(max(timeout - lease.waited, timeout / 2))
            return await lease.worker.call(calls.answer_one, models, job, view, limit=hard_limit(job.seconds))
    except WorkerLost as error:
        lost = job.unknown(error.reason)
        spent = {"seconds": time.monotonic() - started} | ({"id": job.id} if isinstance(job, Question) else {})
        return view(replace(lost, **spent), job, None)


class Processes:
    """A pool of its own, whose workers are sent the models once; or a share of a server's, whose models are files."""

    def __init__(self, models: Models, like: Job[Any], workers: int | Pool) -> None:
        self._own = not isinstance(workers, Pool)
        self._pool = workers if isinstance(workers, Pool) else Pool("rows", workers, partial(_settle, models, like))
        self._models = () if self._own else models
        self._prepare = partial(_prepare, self._models, like)

    async def open(self) -> int:
        self._pool.start()
        return self._pool.size

    async def call(self, function: Callable[..., Any], *arguments: Any, limit: float) -> Any:
        steps = [self._prepare]
        return await self._pool.persist(_with_models, function, self._models, *arguments, limit=limit, prepare=steps)

    async def close(self) -> None:
        if self._own:
            await self._pool.stop()


_settled: Models = ()
"""In a worker: the models of the calls that bring none."""


def _settle(models: Models, like: Job[Any]) -> None:
    global _settled
    _settled = models
    with suppress(Exception):  # The first call prepares again, and raises it where somebody listens.
        calls.prepare(models, like)
    gc.freeze()


def _prepare(models: Models, job: Job[Any]) -> None:
    calls.prepare(models or _settled, job)


def _with_models(function: Callable[..., Any], models: Models, *arguments: Any) -> Any:
    return function(models or _settled, *arguments)
