"""What a route has to work with: the store, the models, and workers to run a function in."""

import asyncio
import re
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, TypeAlias, TypeVar

import sqlalchemy as sa
from fastapi import Depends, Request
from starlette.concurrency import run_in_threadpool
from starlette.requests import ClientDisconnect

from surefoot.errors import InputError
from surefoot.jobs.job import Job
from surefoot.run.calls import View
from surefoot.run.models import ModelFiles
from surefoot.run.pool import Overran, Pool, WorkerLost
from surefoot.run.processes import MOST_PATIENCE, ask
from surefoot_service.api.limits import ABANDONED_SECONDS, READ_SECONDS
from surefoot_service.store import certificates
from surefoot_service.store.teams import ONLY_DEFAULT, Teams
from surefoot_service.work import views
from surefoot_service.work.auditor import Auditor
from surefoot_service.work.catalog import Catalog

T = TypeVar("T")
Json: TypeAlias = dict[str, Any]


@dataclass(frozen=True)
class Context:
    """`bundled` caches descriptions. Each request has a copy, with the `teams` whose things its key sees, and
    the `request` itself.

    One audit is read at a time, under `reading_audit`, to leave workers free. `arriving` has the tasks of the one
    that is being read and of those that wait. `batches` has the runners of those that are being answered.
    """

    database: sa.Engine
    catalog: Catalog
    pool: Pool
    auditor: Auditor
    bundled: dict[str, Json] = field(default_factory=dict)
    reading_audit: asyncio.Lock = field(default_factory=asyncio.Lock)
    arriving: set[object] = field(default_factory=set)
    batches: set[object] = field(default_factory=set)
    teams: Teams = ONLY_DEFAULT
    request: Request | None = None

    async def store(self, function: Callable[..., T], *arguments: Any) -> T:
        """Call one of the store's functions, off the event loop."""
        return await run_in_threadpool(function, self.database, *arguments)

    async def model(self, name: str, field: str = "model") -> ModelFiles:
        return await run_in_threadpool(self.catalog.resolve, name, field, self.teams)

    async def answer(self, job: Job[Any], models: Sequence[ModelFiles], view: View = views.row) -> Json:
        """Run the job in a worker, and store the certificates in its result."""
        with self._without_paths():
            result = await self.while_wanted(ask(self.pool, models, job, view))
        await self.keep_certificates(result)
        return result

    async def while_wanted(self, work: Awaitable[T]) -> T:
        """Stops the work soon after the client goes: not at once, as that costs a worker. Read the body first."""
        if self.request is None:
            return await work
        task, watch = asyncio.ensure_future(work), asyncio.create_task(_abandoned(self.request))
        try:
            await asyncio.wait((task, watch), return_when=asyncio.FIRST_COMPLETED)
            if not task.done():
                raise ClientDisconnect
            return task.result()
        finally:
            task.cancel()
            watch.cancel()

    async def unless_withdrawn(self, reading: Awaitable[T]) -> T:
        """For an upload that is about to be kept. Nothing is, if the client went while it was read."""
        result = await self.while_wanted(reading)
        if self.request is not None and await self.request.is_disconnected():
            raise ClientDisconnect
        return result

    async def read(self, task: Callable[..., T], *arguments: Any, field: str, limit: float = READ_SECONDS) -> T:
        """Run task(*arguments) in a worker, to read an upload. If that kills the worker, `field` takes the blame."""
        with self._without_paths():
            async with self.pool.lease(patience=MOST_PATIENCE) as lease:
                try:
                    return await lease.worker.call(task, *arguments, limit=limit)
                except Overran:
                    raise InputError(f"Reading {field} took over {limit:.0f} seconds.", field) from None
                except WorkerLost:
                    raise InputError(f"Reading {field} crashed the parser. The file may be damaged.", field) from None

    @asynccontextmanager
    async def folder(self) -> AsyncIterator[Path]:
        """A place for one request's files."""
        temporary = TemporaryDirectory(dir=self.catalog.scratch, ignore_cleanup_errors=True)
        try:
            yield Path(temporary.name)
        finally:
            await run_in_threadpool(temporary.cleanup)

    async def keep_certificates(self, result: Json | list[Json]) -> None:
        if holders := list(_certificate_holders(result)):
            ids = await self.store(certificates.add, [holder["certificate"] for holder in holders], self.teams)
            for holder, id in zip(holders, ids, strict=True):
                holder["certificate_id"] = id

    @contextmanager
    def _without_paths(self) -> Iterator[None]:
        """Messages name an upload as the client did, and not by where it lies on the server."""
        try:
            yield
        except InputError as error:
            folders = rf"{re.escape(str(self.catalog.scratch))}/\w+/(\w+/)?"
            raise InputError(re.sub(folders, "", str(error)), error.field) from None


async def _abandoned(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass
    await asyncio.sleep(ABANDONED_SECONDS)


def _certificate_holders(value: Any) -> Iterator[Json]:
    """The parts of a result that hold a certificate. Drops the null ones on its way."""
    if isinstance(value, dict):
        if isinstance(value.get("certificate"), dict) and "claim" in value["certificate"]:
            yield value
        elif value.get("certificate", False) is None:
            del value["certificate"]
        value = [part for name, part in value.items() if name != "certificate"]
    if isinstance(value, list):
        for part in value:
            yield from _certificate_holders(part)


async def _context(request: Request) -> Context:
    key = request.scope["state"].get("key")
    return replace(request.app.state.context, teams=key.teams if key else ONLY_DEFAULT, request=request)


Service = Annotated[Context, Depends(_context)]
