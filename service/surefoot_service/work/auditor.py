"""Makes the records that the database lists as unfinished. All progress is kept there, so a kill loses nothing."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Iterator
from contextlib import suppress
from contextvars import Context
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import sqlalchemy as sa
from sqlalchemy.exc import OperationalError

from surefoot.errors import InputError
from surefoot.jobs.job import Job
from surefoot.jobs.recorded import Finding, RecordSettings
from surefoot.run.logs import log, log_failure
from surefoot.run.models import ModelFiles, pack
from surefoot.run.pool import PREPARE_SECONDS, Pool
from surefoot.run.rows import Runner, open_runner
from surefoot_service.store import audits
from surefoot_service.store.audits import Stored
from surefoot_service.store.database import STORAGE_ERRORS, is_disk_full
from surefoot_service.work import auditing
from surefoot_service.work.catalog import Catalog

T = TypeVar("T")

AT_ONCE = 4
RETRY_SECONDS = 2
REPORT_SECONDS = 3600


class _Ended(Exception):
    """The audit was cancelled or deleted through another server."""


class Auditor:
    """Up to `AT_ONCE` audits take turns on the pool, so a long one does not hold up a short one."""

    def __init__(self, database: sa.Engine, catalog: Catalog, pool: Pool, scheduler: str | None = None) -> None:
        self.database, self.catalog, self.pool, self.scheduler = database, catalog, pool, scheduler
        self._jobs: dict[str, asyncio.Task[None]] = {}
        self._places = asyncio.Semaphore(AT_ONCE)
        self._unrecorded_failures: dict[str, str] = {}

    @property
    def unfinished(self) -> int:
        return len(self._jobs)

    async def start(self) -> None:
        for audit in await self._store(audits.unfinished):
            self.submit(audit)

    async def stop(self) -> None:
        """Leaves the audits unfinished in the database, for the next start."""
        await asyncio.gather(*map(self.drop, list(self._jobs)))
        await self.pool.stop()

    def submit(self, audit: Stored) -> None:
        self._jobs[audit.id] = asyncio.create_task(self._see_through(audit), context=Context())
        self._jobs[audit.id].add_done_callback(lambda _: self._jobs.pop(audit.id))

    async def drop(self, id: str) -> None:
        """Stop working on an audit."""
        if job := self._jobs.get(id):
            job.cancel()
            await asyncio.wait([job])

    def current(self, audit: Stored) -> Stored:
        """The audit as it stands, which the database cannot know while the disk is too full to note a failure."""
        message = self._unrecorded_failures.get(audit.id)
        return replace(audit, state="failed", error=message) if message else audit

    async def _see_through(self, audit: Stored) -> None:
        """A database that is away or swamped is waited for. Any other error fails the audit."""
        async with self._places:
            while True:
                try:
                    with suppress(_Ended):
                        await self._run(audit)
                    return
                except Exception as error:
                    log_failure("audit interrupted", error, audit=audit.id)
                    if is_disk_full(error) or not isinstance(error, OperationalError | sa.exc.TimeoutError):
                        message = _explained(error)
                        break
                await asyncio.sleep(RETRY_SECONDS)
        await self._fail(audit.id, message)

    async def _fail(self, id: str, message: str) -> None:
        self._unrecorded_failures[id] = message
        try:
            while True:
                with suppress(*STORAGE_ERRORS):
                    await self._store(audits.fail, id, message)
                    return
                await asyncio.sleep(RETRY_SECONDS)
        finally:
            del self._unrecorded_failures[id]

    async def _run(self, audit: Stored) -> None:
        if not await self._store(audits.start, audit.id):
            raise _Ended
        log("audit started", audit=audit.id, done=audit.done, total=audit.total)
        settings = auditing.SETTINGS[audit.kind](**audit.settings)
        models = await asyncio.to_thread(self.catalog.together, audit.uses, settings.target_range)
        await asyncio.to_thread(auditing.refuse_changed_models, models, audit.inputs)
        sources = [
            await self.pool.persist(pack, one, limit=PREPARE_SECONDS) if self.scheduler else one for one in models
        ]
        runner = open_runner(sources, settings.job(), None if self.scheduler else self.pool, self.scheduler)
        try:
            await asyncio.to_thread(self._run_rows, audit.id, settings, runner)
        finally:
            await asyncio.to_thread(runner.close)
        await self._write_outputs(audit, models, settings)
        log("audit done", audit=audit.id)

    def _run_rows(self, id: str, settings: RecordSettings, runner: Runner[Finding]) -> None:
        for number, finding in runner.map(self._pending(id, settings)):
            assert isinstance(finding, Finding)
            certificates = {part: json.loads(text) for part, text in finding.certificates.items()}
            if not audits.record(self.database, id, number, finding.result, certificates):
                raise _Ended

    def _pending(self, id: str, settings: RecordSettings) -> Iterator[tuple[int, Job[Finding]]]:
        number = 0
        while page := audits.pending(self.database, id, number):
            for number, item in page:
                yield number, settings.job(item)

    async def _write_outputs(self, audit: Stored, models: list[ModelFiles], settings: RecordSettings) -> None:
        with TemporaryDirectory(dir=self.catalog.scratch, ignore_cleanup_errors=True) as name:
            findings = Path(name, "findings.jsonl")
            await asyncio.to_thread(auditing.write_lines, findings, audits.findings(self.database, audit.id))
            arguments = models, settings, audit.inputs, findings
            summary, outputs = await self.pool.persist(auditing.write_outputs, *arguments, limit=REPORT_SECONDS)
            await self._store(audits.finish, audit.id, summary, outputs)

    def _store(self, function: Callable[..., T], *arguments: Any) -> Awaitable[T]:
        return asyncio.to_thread(function, self.database, *arguments)


def _explained(error: BaseException) -> str:
    if is_disk_full(error):
        return "The server's disk is full. The rows that were finished are intact. Free some space, and send it again."
    if isinstance(error, InputError):
        return str(error)
    return "The job stopped on an error in the server, whose log has more under this job's id."
