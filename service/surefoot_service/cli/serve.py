"""`surefoot serve`."""

import os
from pathlib import Path
from typing import Annotated

import typer

DEFAULT_DATA_DIR = Path("surefoot-data")
DEFAULT_WORKERS = min(max(os.cpu_count() or 1, 2), 4)

DataDir = Annotated[
    Path, typer.Option(envvar="SUREFOOT_DATA_DIR", metavar="DIR", help="Holds the SQLite database and scratch files.")
]
Database = Annotated[
    str | None,
    typer.Option(envvar="SUREFOOT_DATABASE", metavar="URL", help="A PostgreSQL database, in place of SQLite."),
]


def serve(
    host: Annotated[str, typer.Option(help="Any but loopback needs an API key: see `surefoot keys`.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="0 takes a free one.")] = 8000,
    data_dir: DataDir = DEFAULT_DATA_DIR,
    database: Database = None,
    workers: Annotated[
        int, typer.Option(min=1, max=256, help="Processes for requests, and as many again for audits.")
    ] = DEFAULT_WORKERS,
    queue: Annotated[int, typer.Option(min=0, help="Requests that may wait for a worker; more get 429.")] = 64,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Send audits' rows to this Dask scheduler.")
    ] = None,
) -> None:
    """Serve the HTTP API and the web page."""
    from surefoot_service.api import server

    server.serve(host, port, data_dir, database, workers, queue, scheduler)
