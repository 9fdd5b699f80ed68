"""One function over many rows: in order, as a stream, in bounded memory, and on worker processes if asked."""

import asyncio
import logging
import math
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from surefoot.engine.settings import TIMED_OUT
from surefoot_service.jobs.pool import Overran, Pool, WorkerLost, hard_limit

Item = TypeVar("Item")
Answer = TypeVar("Answer")

ROWS_AHEAD = 64
"""For each worker: how many rows may be read beyond the oldest one that has no answer yet."""

GRACE_SECONDS = 2.0
"""Beyond the pool's own allowance, for handing over a large certificate."""

WORKER_DIED = "the worker process died twice on this row (it may have run out of memory)"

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
    An item that overruns `seconds`, or that two workers die on, gets `lost(item, reason)` for its answer. With None for
    `workers`, all runs in this process, which saves starting one and gives up those two protections.
    """
    if workers is None:
        yield from map(start(), items)
        return
    limit = math.inf if seconds is None else hard_limit(seconds) + GRACE_SECONDS
    pending: deque[tuple[Item, Future[Answer]]] = deque()
    with _running(Pool("rows", workers, partial(_install, start))) as (pool, loop):
        for item in items:
            pending.append((item, asyncio.run_coroutine_threadsafe(_call(pool, item, limit), loop)))
            while pending and (pending[0][1].done() or len(pending) >= ROWS_AHEAD * workers):
                yield _collect(*pending.popleft(), lost)
        while pending:
            yield _collect(*pending.popleft(), lost)


def _collect(item: Item, future: Future[Answer], lost: Callable[[Item, str], Answer]) -> Answer:
    try:
        return future.result()
    except WorkerLost as error:
        return lost(item, TIMED_OUT if isinstance(error, Overran) else WORKER_DIED)


async def _call(pool: Pool, item: object, limit: float, retry: bool = True) -> Any:
    try:
        async with pool.lease() as lease:
            return await lease.worker.call(_apply, item, limit=limit)
    except WorkerLost as error:
        if isinstance(error, Overran) or not retry:
            raise
    return await _call(pool, item, limit, retry=False)


@contextmanager
def _running(pool: Pool) -> Iterator[tuple[Pool, asyncio.AbstractEventLoop]]:
    """The pool on a thread of its own, so that its deadlines are kept while the caller reads or prints."""
    loop = asyncio.new_event_loop()
    thread = threading.Thread(target=loop.run_forever, daemon=True)
    thread.start()
    try:
        yield pool, loop
    finally:
        asyncio.run_coroutine_threadsafe(_shut_down(pool), loop).result()
        loop.call_soon_threadsafe(loop.stop)
        thread.join()
        loop.close()


async def _shut_down(pool: Pool) -> None:
    await pool.stop()
    while calls := asyncio.all_tasks() - {asyncio.current_task()}:
        for call in calls:
            call.cancel()
        await asyncio.wait(calls, timeout=0.1)


_installed: Future[Callable[[Any], Any]] = Future()
"""In a worker: the function that `start` returned, or the error that it raised."""


def _install(start: Callable[[], Callable[[Any], Any]]) -> None:
    try:
        _installed.set_result(start())
    except Exception as error:
        _installed.set_exception(error)


def _apply(item: object) -> Any:
    return _installed.result()(item)
