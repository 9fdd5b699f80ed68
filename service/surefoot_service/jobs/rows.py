"""Where an audit's rows run: on this machine's workers, or on a Dask cluster."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from surefoot.engine.settings import TIMED_OUT
from surefoot_service.jobs import auditing
from surefoot_service.jobs.catalog import ModelRef
from surefoot_service.jobs.pool import PREPARE_SECONDS, Overran, Pool, WorkerLost, hard_limit
from surefoot_service.jobs.tasks import Json
from surefoot_service.jobs.worker import TaskFailed
from surefoot_service.logs import log_failure

if TYPE_CHECKING:
    from surefoot.audit.cluster import Cluster


@dataclass(frozen=True)
class RowRunner:
    """`run` turns an item into its finding. `window` rows at a time keep every worker busy."""

    run: Callable[[Json], Awaitable[Json]]
    window: int


@dataclass(frozen=True)
class Rows:
    """The rows of one audit. One that overruns, raises or keeps killing workers is `unknown`, and costs only itself."""

    pool: Pool
    model: ModelRef
    settings: Json

    @asynccontextmanager
    async def runner(self, scheduler: str | None) -> AsyncIterator[RowRunner]:
        if scheduler is None:
            seconds = await self.pool.persist(auditing.row_seconds, self.settings, limit=PREPARE_SECONDS)
            yield RowRunner(partial(self._on_pool, hard_limit(seconds)), 2 * self.pool.size)
            return
        cluster = await asyncio.to_thread(self._connect, scheduler)
        try:
            yield RowRunner(partial(self._on_cluster, cluster), 2 * max(cluster.slots, 1))
        finally:
            await asyncio.to_thread(cluster.close)

    async def _on_pool(self, limit: float, item: Json) -> Json:
        job = self.model, self.settings
        try:
            steps = [partial(auditing.prepare, *job)]
            return await self.pool.persist(auditing.audit_row, *job, item, limit=limit, prepare=steps)
        except Overran:
            return await self._unknown(item, TIMED_OUT)
        except WorkerLost:
            return await self._unknown(item, "the worker process died each time that this row was tried")
        except TaskFailed as error:
            log_failure("row failed", error)
            return await self._unknown(item, "an error in the server")

    def _connect(self, scheduler: str) -> "Cluster":
        from surefoot.audit.cluster import Cluster

        return Cluster(scheduler, self.model.onnx, self.model.features, self.settings, external=self.model.external)

    async def _on_cluster(self, cluster: "Cluster", item: Json) -> Json:
        from surefoot.audit.cluster import RowLost

        try:
            return await asyncio.wrap_future(await asyncio.to_thread(cluster.submit, item))
        except RowLost as error:
            return await self._unknown(item, str(error))

    async def _unknown(self, item: Json, reason: str) -> Json:
        arguments = self.model, self.settings, item, reason
        return await self.pool.persist(auditing.unknown_row, *arguments, limit=PREPARE_SECONDS)
