"""`surefoot serve`."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

from typer import Option

from surefoot_service.cli.common import SchedulerOption

DEFAULT_WORKERS = min(max(os.cpu_count() or 1, 2), 4)

_DataDir = Annotated[Path, Option(envvar="SUREFOOT_DATA_DIR", metavar="DIR", help="For SQLite, and scratch files.")]
_Database = Annotated[str | None, Option(envvar="SUREFOOT_DATABASE", metavar="URL", help="PostgreSQL, not SQLite.")]
_Workers = Annotated[int, Option(min=1, max=256, help="Processes for requests, and as many again for audits.")]


@dataclass(frozen=True, kw_only=True)
class Storage:
    data_dir: _DataDir = Path("surefoot-data")
    database: _Database = None

    def open(self) -> Any:
        from surefoot_service.store.database import open_database

        return open_database(self.data_dir, self.database)


def serve(
    storage: Storage,
    host: Annotated[str, Option(help="Any but loopback needs an API key: see `surefoot keys`.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    workers: _Workers = DEFAULT_WORKERS,
    queue: Annotated[int, Option(min=0, help="Requests that may wait for a worker; more get 429.")] = 64,
    scheduler: SchedulerOption = None,
) -> None:
    """Serve the HTTP API and the web page."""
    from surefoot_service.api import server

    server.serve(host, port, storage.data_dir, storage.database, workers, queue, scheduler)
