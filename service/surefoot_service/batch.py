"""One function over many rows: in order, as a stream, in bounded memory, and on worker processes if asked."""

import asyncio
import logging
import math
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future
from contextlib import closing
from functools import partial
from typing import Any, TypeVar
from weakref import WeakSet

from surefoot_service.jobs.pool import Overran, Pool, WorkerLost, hard_limit

Item = TypeVar("Item")
Answer = TypeVar("Answer")

ROWS_AHEAD = 64
"""For each worker: how many rows may be read beyond the oldest one that has no answer yet."""

GRACE_SECONDS = 2.0
"""Beyond the pool's own allowance, for handing over a large certificate."""

SWITCH_SECONDS = 2e-4
"""How long the caller's thread may keep the pool's from handing an idle worker its next row."""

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
    """The answer to each item. Close the generator to stop early.

    `start` runs once in each worker, off the clock, and returns the function to apply; it and the items must pickle.
    An item that overruns `seconds`, or that workers keep dying on, gets `lost(item, reason)` for its answer. With None
    for `workers`, all runs in this process, which saves starting one and gives up those two protections.
    """
    if workers is None:
        yield from map(start(), items)
        return
    limit = math.inf if seconds is None else hard_limit(seconds) + GRACE_SECONDS
    pending: deque[tuple[Item, Future[Answer]]] = deque()
    with closing(_Runner(Pool("rows", workers, partial(_install, start)))) as runner:
        for item in items:
            pending.append((item, runner.submit(item, limit)))
            while pending and (pending[0][1].done() or len(pending) >= ROWS_AHEAD * workers):
                yield _collect(*pending.popleft(), lost)
        while pending:
            yield _collect(*pending.popleft(), lost)


def _collect(item: Item, future: Future[Answer], lost: Callable[[Item, str], Answer]) -> Answer:
    try:
        return future.result()
    except WorkerLost as error:
        return lost(item, OVERRAN if isinstance(error, Overran) else WORKER_DIED)


class _Runner:
    """A pool on a thread of its own, so that its deadlines are kept while the caller reads or prints."""

    def __init__(self, pool: Pool) -> None:
        self._pool, self._loop = pool, asyncio.new_event_loop()
        self._calls: WeakSet[asyncio.Task[Any]] = WeakSet()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._interval = sys.getswitchinterval()
        sys.setswitchinterval(SWITCH_SECONDS)
        self._thread.start()

    def submit(self, item: object, limit: float) -> Future[Any]:
        return asyncio.run_coroutine_threadsafe(self._call(item, limit), self._loop)

    def close(self) -> None:
        asyncio.run_coroutine_threadsafe(self._stop(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()
        sys.setswitchinterval(self._interval)

    async def _call(self, item: object, limit: float) -> Any:
        call = asyncio.create_task(self._pool.persist(_apply, item, limit=limit))
        self._calls.add(call)
        return await call

    async def _stop(self) -> None:
        """A call that outlives its worker would start the pool again, so the calls are cancelled first."""
        while True:
            cancelled = [call.cancel() for call in self._calls]
            await self._pool.stop()
            if not any(cancelled):
                return
            await asyncio.sleep(0.01)


_installed: Future[Callable[[Any], Any]] = Future()
"""In a worker: the function that `start` returned, or the error that it raised."""


def _install(start: Callable[[], Callable[[Any], Any]]) -> None:
    try:
        _installed.set_result(start())
    except Exception as error:
        _installed.set_exception(error)


def _apply(item: object) -> Any:
    return _installed.result()(item)
