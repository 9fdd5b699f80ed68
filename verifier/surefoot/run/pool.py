"""Worker processes, with deadlines enforced from outside: a worker that overruns is killed and replaced."""

import asyncio
import logging
import os
import signal
import sys
import time
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import asynccontextmanager, suppress
from contextvars import Context
from dataclasses import dataclass
from subprocess import PIPE
from typing import Any, TypeVar

from surefoot.engine.settings import TIMED_OUT
from surefoot.run.logs import log, log_failure
from surefoot.run.worker import LENGTH, frame, opened

T = TypeVar("T")

WARM_UP_SECONDS = 600
PREPARE_SECONDS = 300
PING_SECONDS = 2
ATTEMPTS = 3
PROGRAM = "import sys; from surefoot.run.worker import main; main(int(sys.argv[1]))"
ONE_THREAD = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}


class Busy(Exception):
    """The queue is full, or no worker came free in time."""


class WorkerLost(Exception):
    """The worker ended without an answer."""

    reason = "the worker process died (it may have run out of memory)"


class Overran(WorkerLost):
    """The worker was killed at its deadline."""

    reason = TIMED_OUT


def hard_limit(seconds: float) -> float:
    """When to kill a call that was asked to stop after `seconds`: late enough for it to hand in what it has."""
    return 1.02 * seconds + 1


class Worker:
    def __init__(self, process: asyncio.subprocess.Process) -> None:
        self.process = process
        self._killed = False
        self._reading = asyncio.Lock()

    @classmethod
    async def start(cls) -> "Worker":
        """In a process group of its own, so that killing it also kills a solver that it started."""
        process = await asyncio.create_subprocess_exec(
            *(sys.executable, "-P", "-c", PROGRAM, str(os.getpid())),
            stdin=PIPE,
            stdout=PIPE,
            env=ONE_THREAD | dict(os.environ, PYTHONPATH=os.pathsep.join(sys.path)),
            process_group=0,
        )
        return cls(process)

    @property
    def alive(self) -> bool:
        return not self._killed and self.process.returncode is None

    def kill(self) -> None:
        if not self._killed:
            self._killed = True
            with suppress(ProcessLookupError, PermissionError):
                if hasattr(os, "killpg"):
                    os.killpg(self.process.pid, signal.SIGKILL)
                else:  # Windows has no process groups.
                    self.process.kill()

    async def end(self) -> None:
        """Kill it, and empty its pipes so that they close. A call under way reads to their end first."""
        self.kill()
        async with self._reading:
            await self.process.communicate()

    async def call(self, function: Callable[..., T], *arguments: Any, limit: float) -> T:
        """Run a top-level function there. Cancelling the call kills the worker, as nothing else can stop it."""
        message = frame((function, arguments))
        try:
            async with asyncio.timeout(limit), self._reading:
                reply = await self._exchange(message)
        except BaseException as error:
            self.kill()
            if isinstance(error, TimeoutError):
                raise Overran from None
            if isinstance(error, asyncio.IncompleteReadError | ConnectionError):
                raise WorkerLost from None
            raise
        return opened(reply)

    async def _exchange(self, message: bytes) -> bytes:
        calls, replies = self.process.stdin, self.process.stdout
        assert calls and replies
        calls.write(message)
        await calls.drain()
        return await replies.readexactly(*LENGTH.unpack(await replies.readexactly(LENGTH.size)))


@dataclass(frozen=True)
class Lease:
    """A worker for the caller alone. `waited` is the time spent behind other callers, in seconds."""

    worker: Worker
    waited: float


class Pool:
    """`size` workers, started on first use. Each runs `warm_up` before it takes calls. Callers are served in turn."""

    def __init__(self, name: str, size: int, warm_up: Callable[[], object], queue: int = sys.maxsize) -> None:
        self.name, self.size, self._warm_up, self._queue = name, size, warm_up, queue
        self.waiting = self.busy = self.replaced = 0
        self._keepers: list[asyncio.Task[None]] = []
        self._workers: set[Worker] = set()
        self._idle: list[Worker] = []
        self._turn = asyncio.Lock()
        self._changed = asyncio.Event()

    @property
    def ready(self) -> int:
        """How many workers are warm, whether idle or busy."""
        return sum(worker.alive for worker in self._workers)

    def start(self) -> None:
        self._keepers = self._keepers or [
            asyncio.create_task(self._keep(), context=Context()) for _ in range(self.size)
        ]

    async def stop(self) -> None:
        keepers, self._keepers = self._keepers, []
        for keeper in keepers:
            keeper.cancel()
        await asyncio.gather(*keepers, return_exceptions=True)

    async def warmed(self, workers: int = 1) -> None:
        self.start()
        await self._until(lambda: self.ready >= workers)

    @asynccontextmanager
    async def lease(self, *prepare: Callable[[], object], patience: float | None = None) -> AsyncIterator[Lease]:
        """Wait up to `patience` seconds for a worker, and run `prepare` in it. Neither that nor a cold start counts."""
        lease = await self._take_responsive(patience)
        try:
            for step in prepare:
                await lease.worker.call(step, limit=PREPARE_SECONDS)
            yield lease
        finally:
            self._release(lease.worker)

    async def persist(
        self, function: Callable[..., T], *arguments: Any, limit: float, prepare: Sequence[Callable[[], object]] = ()
    ) -> T:
        """Call the function in a worker, and again in another if that one dies, up to `ATTEMPTS` times."""
        for _ in range(ATTEMPTS):
            try:
                async with self.lease(*prepare) as lease:
                    return await lease.worker.call(function, *arguments, limit=limit)
            except Overran:
                raise
            except WorkerLost:
                continue
        raise WorkerLost

    async def _take_responsive(self, patience: float | None) -> Lease:
        """A worker that died or froze while idle is passed over, and never blamed on the caller."""
        for _ in range(ATTEMPTS + self.size):
            lease = await self._take(patience)
            try:
                await lease.worker.call(os.getpid, limit=PING_SECONDS)
                return lease
            except BaseException as error:
                self._release(lease.worker)
                if not isinstance(error, WorkerLost):
                    raise
        raise WorkerLost

    async def _take(self, patience: float | None) -> Lease:
        if self.waiting >= self._queue + len(self._idle):
            raise Busy
        self.waiting += 1
        try:
            async with asyncio.timeout(WARM_UP_SECONDS):  # In Python 3.11, `wait_for` can swallow a cancellation.
                await self.warmed()
            started = time.monotonic()
            async with asyncio.timeout(patience), self._turn:
                await self._until(lambda: bool(self._idle))
                self.busy += 1
                return Lease(self._idle.pop(), time.monotonic() - started)
        except TimeoutError:
            raise Busy from None
        finally:
            self.waiting -= 1

    def _release(self, worker: Worker) -> None:
        self.busy -= 1
        self._offer(worker)

    def _offer(self, worker: Worker) -> None:
        if worker.alive:
            self._idle.append(worker)
            self._changed.set()

    async def _until(self, condition: Callable[[], bool]) -> None:
        while not condition():
            self._changed.clear()
            await self._changed.wait()

    async def _keep(self) -> None:
        """Keep one place filled."""
        while True:
            try:
                await self._run(await Worker.start())
            except Exception as error:
                log_failure("worker failed to start", error, pool=self.name)
                await asyncio.sleep(1)
            self.replaced += 1

    async def _run(self, worker: Worker) -> None:
        try:
            await worker.call(self._warm_up, limit=WARM_UP_SECONDS)
            log("worker ready", pool=self.name, pid=worker.process.pid)
            self._workers.add(worker)
            self._offer(worker)
            status = await worker.process.wait()
            log("worker ended", logging.WARNING, pool=self.name, pid=worker.process.pid, status=status)
        finally:
            self._workers.discard(worker)
            self._idle = [other for other in self._idle if other is not worker]
            await worker.end()
