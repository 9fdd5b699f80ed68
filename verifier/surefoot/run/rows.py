"""The one ordered map: many jobs of one kind, answered in order, as a stream and in bounded memory.

A job whose input is bad gets its `InputError` as the answer. One that overruns, raises or keeps killing workers gets
its own `unknown`. Either costs that row only.

Handing a row to a worker costs about as much as answering an easy one. So rows travel in batches, which grow while
rows are quick. What a worker had no time to start goes to whichever is free next.
"""

import asyncio
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import FIRST_COMPLETED, CancelledError, Future, InvalidStateError, wait
from contextlib import suppress
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

from surefoot.choices import MAX_WORKERS
from surefoot.errors import InputError, debugging, fault_words
from surefoot.jobs.job import Answer, Job
from surefoot.jobs.options import count
from surefoot.run import calls
from surefoot.run.calls import BATCH_SECONDS, Models
from surefoot.run.cluster import Cluster
from surefoot.run.logs import log_failure
from surefoot.run.pool import PREPARE_SECONDS, Pool, WorkerLost, hard_limit
from surefoot.run.processes import Processes
from surefoot.run.worker import TaskFailed

Key = TypeVar("Key")

ROWS_AHEAD = 128
"""For each worker: how many rows may be read beyond the oldest one that has no answer yet."""

BATCH_ROWS = 32

GRACE_SECONDS = 2.0
"""Beyond the pool's own allowance, for handing over a large certificate."""


class Runner(Generic[Answer]):
    """Runs jobs in this process, which saves starting one. Nothing stops an overrun here."""

    @property
    def has_answer(self) -> bool:
        """Whether `map` could give its next row without waiting."""
        return False

    def __init__(self, models: Models, like: Job[Answer]) -> None:
        self._models, self._like = models, like

    def map(
        self, rows: Iterable[tuple[Key, Job[Answer] | InputError]]
    ) -> Generator[tuple[Key, Answer | InputError], None, None]:
        """Each row's key, which stays in this process, with its answer. An error in place of a job is passed on."""
        models = calls.prepare(self._models, self._like)
        for key, job in rows:
            try:
                answer = job if isinstance(job, InputError) else calls.answer_batch(models, [job])[0]
            except Exception as error:
                if debugging() or isinstance(job, InputError):
                    raise
                answer = calls.give_up(models, job, fault_words(type(error).__name__))
            yield key, answer

    def close(self) -> None:
        """Stop the work. Another thread may do this, and `map` then raises."""


def open_runner(
    models: Models, like: Job[Answer], workers: int | Pool | None = None, scheduler: str | None = None
) -> Runner[Answer]:
    """A runner for jobs that need the kernels and the time of `like`. Its workers start now. Close it after use.

    To share a server's `Pool`, call this on that pool's event loop, and use the runner from another thread.
    """
    if workers and scheduler:
        raise InputError("workers and a scheduler do not go together. Leave one out.", "workers")
    if scheduler:
        return _Crew(like, Cluster(models, like, scheduler))
    if isinstance(workers, Pool):
        return _Crew(like, Processes(models, like, workers), asyncio.get_running_loop())
    if workers is not None:
        return _Crew(like, Processes(models, like, count("workers", workers, MAX_WORKERS)))
    return Runner(models, like)


class Place(Protocol):
    """Where calls run."""

    async def open(self) -> int:
        """How many calls it takes at once."""

    async def call(self, function: Callable[..., Any], *arguments: Any, limit: float) -> Any:
        """function(models, *arguments). Raises `WorkerLost` if it overruns `limit`, or if workers keep dying."""

    async def close(self) -> None: ...


class _Row(NamedTuple):
    job: Any
    answer: Future[Any]


class _Crew(Runner[Answer]):
    """An event loop in another thread tends the workers, so deadlines are kept while the caller reads or prints."""

    def __init__(self, like: Job[Answer], place: Place, loop: asyncio.AbstractEventLoop | None = None) -> None:
        self._place, self._limit = place, BATCH_SECONDS + hard_limit(like.seconds) + GRACE_SECONDS
        self._loop = loop or asyncio.new_event_loop()
        self._thread = None if loop else threading.Thread(target=self._loop.run_forever, daemon=True)
        self._waiting: deque[_Row] = deque()
        self._pending: deque[tuple[Any, Future[Any]]] = deque()
        self._stocked, self._width = asyncio.Event(), 1
        self._ended: Future[None] = Future()
        self._tending = self._loop.create_task(self._tend())
        if self._thread:
            self._thread.start()

    @property
    def has_answer(self) -> bool:
        return bool(self._pending) and self._pending[0][1].done()

    def map(
        self, rows: Iterable[tuple[Key, Job[Answer] | InputError]]
    ) -> Generator[tuple[Key, Answer | InputError], None, None]:
        pending = self._pending = deque()
        for key, job in rows:
            pending.append((key, self._submit(job)))
            while pending and (pending[0][1].done() or len(pending) >= ROWS_AHEAD * self._width):
                yield self._collect(*pending.popleft())
        while pending:
            yield self._collect(*pending.popleft())

    def close(self) -> None:
        asyncio.run_coroutine_threadsafe(self._stop(), self._loop).result()
        if self._thread:
            self._loop.call_soon_threadsafe(self._loop.stop)
            self._thread.join()
            self._loop.close()

    def _submit(self, job: Job[Answer] | InputError) -> Future[Any]:
        answer: Future[Any] = Future()
        if isinstance(job, InputError):
            answer.set_result(job)
        else:
            self._waiting.append(_Row(job, answer))
            if not self._stocked.is_set():
                self._loop.call_soon_threadsafe(self._stocked.set)
        return answer

    def _collect(self, key: Key, answer: Future[Any]) -> tuple[Key, Any]:
        if not answer.done():
            wait([answer, self._ended], return_when=FIRST_COMPLETED)
        return key, answer.result() if answer.done() else self._ended.result()

    async def _tend(self) -> None:
        """Whatever ends this ends the map too, with that error."""
        try:
            self._width = await self._place.open()
            async with asyncio.TaskGroup() as feeders:
                for _ in range(self._width):
                    feeders.create_task(self._feed())
        except Exception as error:
            self._ended.set_exception(error.exceptions[0] if isinstance(error, ExceptionGroup) else error)

    async def _feed(self) -> None:
        """Keep one worker busy. A batch is at most twice the last one, and leaves the other workers their share."""
        answered = 0
        while True:
            while not self._waiting:
                self._stocked.clear()
                if not self._waiting:  # A row that came just before the clearing woke nobody.
                    await self._stocked.wait()
            size = min(2 * answered, BATCH_ROWS, len(self._waiting) // (2 * self._width))
            answered = await self._answer([self._waiting.popleft() for _ in range(max(size, 1))])

    async def _answer(self, rows: list[_Row]) -> int:
        """Gives the number answered at the first try. After a failure each row goes alone, to find the one at fault."""
        try:
            answers = await self._place.call(calls.answer_batch, [row.job for row in rows], limit=self._limit)
        except (WorkerLost, TaskFailed) as error:
            if len(rows) == 1:
                rows[0].answer.set_result(await self._give_up(rows[0].job, error))
            else:
                for row in rows:
                    await self._answer([row])
            return 0
        for row, answer in zip(rows, answers, strict=False):
            row.answer.set_result(answer)
        if left := rows[len(answers) :]:
            self._waiting.extendleft(reversed(left))
            self._stocked.set()
        return len(answers)

    async def _give_up(self, job: Job[Answer], error: WorkerLost | TaskFailed) -> Any:
        log_failure("row failed", error)
        if isinstance(error, TaskFailed) and debugging():
            raise error
        reason = fault_words(error.kind) if isinstance(error, TaskFailed) else error.reason
        return await self._place.call(calls.give_up, job, reason, limit=PREPARE_SECONDS)

    async def _stop(self) -> None:
        """A call that outlives its worker would start the pool again, so the calls are cancelled first."""
        self._tending.cancel()
        await asyncio.wait([self._tending])
        with suppress(InvalidStateError):
            self._ended.set_exception(CancelledError())
        await self._place.close()
