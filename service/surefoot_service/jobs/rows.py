"""Where an audit's rows run: on this machine's workers, or on a Dask cluster."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import dataclass
from functools import partial

from surefoot.engine.settings import TIMED_OUT
from surefoot_service.jobs import auditing
from surefoot_service.jobs.catalog import ModelRef
from surefoot_service.jobs.pool import Overran, Pool, WorkerLost, hard_limit
from surefoot_service.jobs.tasks import Json, preload
from surefoot_service.jobs.worker import TaskFailed
from surefoot_service.logs import log_failure

QUICK_SECONDS = 60


@dataclass(frozen=True)
class RowRunner:
    """`run` turns an item into its finding. `window` rows at a time keep every worker busy."""

    run: Callable[[Json], Awaitable[Json]]
    window: int


@asynccontextmanager
async def on_pool(pool: Pool, model: ModelRef, settings: Json) -> AsyncIterator[RowRunner]:
    seconds = await pool.persist(auditing.row_seconds, settings, limit=QUICK_SECONDS)
    yield RowRunner(partial(_run_row, pool, model, settings, hard_limit(seconds)), 2 * pool.size)


async def _run_row(pool: Pool, model: ModelRef, settings: Json, limit: float, item: Json) -> Json:
    """A row whose worker dies runs again. One that keeps killing workers, overruns or raises costs only itself."""
    load = partial(preload, None, model)
    try:
        return await pool.persist(auditing.audit_row, model, settings, item, limit=limit, prepare=[load])
    except Overran:
        reason = TIMED_OUT
    except WorkerLost:
        reason = "the worker process died each time that this row was tried"
    except TaskFailed as error:
        log_failure("row failed", error)
        reason = "an error in the server"
    return await pool.persist(auditing.unknown_row, model, settings, item, reason, limit=QUICK_SECONDS)


@asynccontextmanager
async def on_cluster(address: str, model: ModelRef, settings: Json) -> AsyncIterator[RowRunner]:
    raise NotImplementedError
    yield
