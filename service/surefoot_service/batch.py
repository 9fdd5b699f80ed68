"""One function over many rows: in order, as a stream, in bounded memory, and on worker processes if asked.

Handing a row to a worker costs about as much as answering an easy one. So rows travel in batches, which grow while
rows are quick. A worker starts no row of a batch after `BATCH_SECONDS`, and the rest go to whichever worker is free.
"""

import asyncio
import gc
import logging
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future
from contextlib import closing
from functools import partial
from typing import Any, Generic, NamedTuple, TypeVar

from surefoot_service.jobs.pool import Overran, Pool, WorkerLost, hard_limit

Item = TypeVar("Item")
Answer = TypeVar("Answer")

ROWS_AHEAD = 128
"""For each worker: how many rows may be read beyond the oldest one that has no answer yet."""

BATCH_ROWS = 32
BATCH_SECONDS = 0.2

GRACE_SECONDS = 2.0
"""Beyond the pool's own allowance, for handing over a large certificate."""

OVERRAN = "ran out of time, and its worker process had to be stopped"
WORKER_DIED = "worker processes kept dying on this row (it may have run out of memory)"

logging.getLogger("surefoot").addHandler(logging.NullHandler())


def map_rows(
    start: Callable[[], Callable[[Item], Answer]],
    items: Iterable[Item],
    *,
    workers: int | None,
    seconds: float | None,
    lost: Callable[[Item, str], Answer],
) -> Generator[Answer, None, None]:
    """The answer to each item, from `Workers`. Close the generator to stop early.

    With None for `workers`, all runs in this process, which saves starting one, and nothing stops an overrun.
    """
    if workers is None:
        yield from map(start(), items)
        return
    with closing(Workers(start, workers, seconds)) as crew:
        yield from crew.map(items, lost)


class _Row(NamedTuple):
    item: Any
    answer: Future[Any]


class Workers(Generic[Item, Answer]):
    """Processes that start at once. A thread tends them, so that deadlines are kept while the caller reads or prints.

    `start` runs once in each, off the clock, and returns the function to apply; it and the items must pickle.
    """

    def __init__(self, start: Callable[[], Callable[[Item], Answer]], count: int, seconds: float | None) -> None:
        self._limit = math.inf if seconds is None else BATCH_SECONDS + hard_limit(seconds) + GRACE_SECONDS
        self._pool, self._loop = Pool("rows", count, partial(_install, start)), asyncio.new_event_loop()
        self._waiting: deque[_Row] = deque()
        self._stocked = asyncio.Event()
        self._feeders = [self._loop.create_task(self._feed()) for _ in range(count)]
        self._loop.call_soon(self._pool.start)
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()

    def map(self, items: Iterable[Item], lost: Callable[[Item, str], Answer]) -> Generator[Answer, None, None]:
        """An item that overruns its seconds, or that workers keep dying on, gets `lost(item, reason)`."""
        pending: deque[_Row] = deque()
        for item in items:
            pending.append(self._submit(item))
            while pending and (pending[0].answer.done() or len(pending) >= ROWS_AHEAD * self._pool.size):
                yield _collect(pending.popleft(), lost)
        while pending:
            yield _collect(pending.popleft(), lost)

    def close(self) -> None:
        asyncio.run_coroutine_threadsafe(self._stop(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _submit(self, item: Item) -> _Row:
        self._waiting.append(row := _Row(item, Future()))
        if not self._stocked.is_set():
            self._loop.call_soon_threadsafe(self._stocked.set)
        return row

    async def _feed(self) -> None:
        """Keep one worker busy. A batch is at most twice the last one, and leaves the other workers their share."""
        answered = 0
        while True:
            while not self._waiting:
                self._stocked.clear()
                if not self._waiting:  # A row that came just before the clearing woke nobody.
                    await self._stocked.wait()
            size = min(2 * answered, BATCH_ROWS, len(self._waiting) // (2 * self._pool.size))
            answered = await self._answer([self._waiting.popleft() for _ in range(max(size, 1))])

    async def _answer(self, rows: list[_Row]) -> int:
        """Gives the number answered at the first try. After a failure each row goes alone, to find the one at fault."""
        try:
            answers = await self._pool.persist(_apply, [row.item for row in rows], limit=self._limit)
        except Exception as error:
            if len(rows) == 1:
                rows[0].answer.set_exception(error)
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

    async def _stop(self) -> None:
        """A call that outlives its worker would start the pool again, so the calls are cancelled first."""
        for feeder in self._feeders:
            feeder.cancel()
        await asyncio.gather(*self._feeders, return_exceptions=True)
        await self._pool.stop()


def _collect(row: _Row, lost: Callable[[Item, str], Answer]) -> Answer:
    try:
        return row.answer.result()
    except WorkerLost as error:
        return lost(row.item, OVERRAN if isinstance(error, Overran) else WORKER_DIED)


_installed: Future[Callable[[Any], Any]] = Future()
"""In a worker: the function that `start` returned, or the error that it raised."""


def _install(start: Callable[[], Callable[[Any], Any]]) -> None:
    try:
        _installed.set_result(start())
    except Exception as error:
        _installed.set_exception(error)
    gc.freeze()


def _apply(items: list[Any]) -> list[Any]:
    """The answers to the first items: at least one."""
    function, until = _installed.result(), time.monotonic() + BATCH_SECONDS
    answers = []
    for item in items:
        answers.append(function(item))
        if time.monotonic() > until:
            break
    return answers
