"""Jobs on a Dask cluster. Its workers need Surefoot installed, and no shared disk."""

import asyncio
import pickle
from collections.abc import Callable
from typing import Any

from surefoot.errors import InputError
from surefoot.jobs.job import Job
from surefoot.run import calls
from surefoot.run.calls import Models
from surefoot.run.models import pack
from surefoot.run.pool import WorkerLost
from surefoot.run.worker import opened, reply_to

PATIENCE = 20
"""Seconds to wait for the scheduler, and then for its first worker."""


class Cluster:
    """One connection. The scheduler gives a call whose worker dies to another. Nothing stops an overrun there."""

    def __init__(self, models: Models, like: Job[Any], address: str) -> None:
        self._parcels, self._like, self._address = pickle.dumps(list(map(pack, models))), like, address
        self._client: Any = None

    async def open(self) -> int:
        try:
            from distributed import Client
        except ImportError:
            raise InputError("A scheduler needs Dask. Run: pip install 'dask[distributed]'", "scheduler") from None
        try:
            self._client = Client(self._address, timeout=PATIENCE, set_as_default=False, asynchronous=True)
            await self._client
        except (OSError, ValueError, TypeError, RuntimeError):
            advice = "Check that it runs, and give its address like tcp://HOST:8786."
            raise InputError(f"Cannot reach a Dask scheduler at {self._address}. {advice}", "scheduler") from None
        try:
            await self._client.wait_for_workers(1, timeout=PATIENCE)
        except TimeoutError:
            message = f"The Dask scheduler at {self._address} has no workers. Start some."
            raise InputError(message, "scheduler") from None
        self._models = self._client.submit(pickle.loads, self._parcels)  # A task, so that it can be redone.
        return 2 * max(sum((await self._client.nthreads()).values()), 1)  # One call travels while another runs.

    async def call(self, function: Callable[..., Any], *arguments: Any, limit: float) -> Any:
        from distributed import KilledWorker

        try:
            call = pickle.dumps((function, self._like, arguments))
            reply = await self._client.submit(_reply, self._models, call, pure=False)
        except KilledWorker:
            raise WorkerLost from None
        except ImportError as error:
            raise InputError(f"The cluster's workers cannot run the job: {error}", "scheduler") from None
        except Exception:
            raise InputError(
                f"The connection to the Dask scheduler at {self._address} was lost.", "scheduler"
            ) from None
        return opened(reply)

    async def close(self) -> None:
        """The scheduler drops whatever was left."""
        if self._client is not None:
            await asyncio.wait([asyncio.ensure_future(self._client.close())], timeout=1)


def _reply(models: Models, call: bytes) -> bytes:
    function, like, arguments = pickle.loads(call)
    return reply_to(lambda: function(calls.prepare(models, like), *arguments))
