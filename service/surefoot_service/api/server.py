"""Runs the application under uvicorn."""

import asyncio
import logging
import os
import signal
import socket
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import uvicorn

from surefoot.errors import InputError
from surefoot.run.logs import log
from surefoot_service.api.access import is_loopback
from surefoot_service.api.app import create_app
from surefoot_service.api.context import Context
from surefoot_service.api.models import list_models
from surefoot_service.logs import configure_logging
from surefoot_service.store import keys
from surefoot_service.store.database import open_database
from surefoot_service.store.scratch import scratch_folder

STARTUP_SECONDS = 20
DRAIN_SECONDS = 5


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, service: Context) -> None:
        super().__init__(config)
        self.service = service

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await self._warm_up()
        await super().startup(sockets)
        for listener in sockets if sockets and self.started else ():
            host, port = listener.getsockname()[:2]
            url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
            log("listening", url=url)
            print(f"Surefoot is at {url}, and its API at {url}/docs. Stop it with Ctrl-C.", flush=True)

    async def _warm_up(self) -> None:
        """Give the workers a head start. A first run also compiles the kernels, and the server listens meanwhile."""
        pool, deadline = self.service.pool, time.monotonic() + STARTUP_SECONDS
        log("starting", workers=pool.size)
        pool.start()
        while pool.ready < pool.size and time.monotonic() < deadline and not self.should_exit:
            await asyncio.sleep(0.05)
        if pool.ready:
            await list_models(self.service)
        else:
            log("workers are still warming up, and requests will wait for them", logging.WARNING)


def serve(
    host: str, port: int, data_dir: Path, database_url: str | None, workers: int, queue: int, scheduler: str | None
) -> None:
    """Returns after SIGINT or SIGTERM, once the requests under way have had `DRAIN_SECONDS` to finish."""
    database = open_database(data_dir, database_url)
    if not is_loopback(host) and not keys.required(database):
        advice = "Make one first: surefoot keys create NAME --role admin"
        raise InputError(f"Without an API key the server only binds loopback, not {host!r}. {advice}", "host")
    with _bind(host, port) as listener, scratch_folder(data_dir) as scratch, suppress(KeyboardInterrupt):
        os.environ["TMPDIR"] = tempfile.tempdir = str(scratch)  # So that what a killed worker leaves is swept too.
        configure_logging()
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # uvicorn raises it again once it has stopped.
        app = create_app(database, scratch, workers, queue, scheduler)
        config = uvicorn.Config(
            app,
            loop="asyncio",
            ws="none",
            lifespan="on",
            log_config=None,
            access_log=False,
            server_header=False,
            timeout_graceful_shutdown=DRAIN_SECONDS,
        )
        _Server(config, app.state.context).run([listener])
    database.dispose()
    log("stopped")


def _bind(host: str, port: int) -> socket.socket:
    """Bind at once, so that a port in use is reported before the workers start. Listening begins when they are warm."""
    listener = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET, socket.SOCK_STREAM, socket.IPPROTO_TCP)
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    try:
        listener.bind((host, port))
    except OSError as error:
        listener.close()
        raise InputError(f"Cannot listen on {host}:{port}: {error.strerror}. Try another --host or --port.") from None
    return listener
