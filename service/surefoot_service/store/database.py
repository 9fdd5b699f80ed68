"""Opening the database, and the few places where SQLite and PostgreSQL differ."""

import errno
import logging
import sqlite3
import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from sqlalchemy.dialects import postgresql, sqlite
from sqlalchemy.exc import ArgumentError, DBAPIError, OperationalError

from surefoot.errors import InputError
from surefoot.run.logs import log

MIGRATIONS = Path(__file__).parent / "migrations"
BUSY_SECONDS = 30
BUSY_TIMEOUT = f"busy_timeout = {1000 * BUSY_SECONDS}"
SQLITE_PRAGMAS = (BUSY_TIMEOUT, "journal_mode = WAL", "foreign_keys = ON", "secure_delete = ON")
MAX_REBUILT_BYTES = 128 << 20
MIGRATION_LOCK = int.from_bytes(b"surefoot")
POSTGRES_DISK_FULL = "53100"

STORAGE_ERRORS = (OperationalError, sa.exc.TimeoutError, OSError)
"""What a full disk, or a database that is away or swamped, raises."""


def open_database(data_dir: Path, url: str | None = None) -> sa.Engine:
    """Connect to `url`, or else to the SQLite file in `data_dir`, and bring the tables up to date."""
    database = _connect(_parse(url) if url else _sqlite_file(data_dir))
    where = database.url.render_as_string(hide_password=True)
    try:
        _migrate(database)
    except DBAPIError as error:
        raise InputError(f"Cannot use the database {where}: {str(error.orig).strip()}", "database") from None
    except CommandError:
        raise InputError(f"A later version of Surefoot wrote the database {where}. Upgrade.", "database") from None
    return database


def fetch(database: sa.Engine, query: sa.Select[Any]) -> Sequence[sa.RowMapping]:
    """Holds no connection afterwards, so that a slow reader blocks nothing."""
    with database.connect() as connection:
        return connection.execute(query).mappings().all()


def insert_new(connection: sa.Connection, table: sa.Table, **values: Any) -> bool:
    """Insert a row unless one with its `id` is there. Says whether it was new."""
    insert = sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)
    return connection.scalar(insert.values(values).on_conflict_do_nothing().returning(table.c.id)) is not None


def erase(database: sa.Engine, table: sa.Table, id: str) -> bool:
    """Delete a row and all that hangs on it. SQLite overwrites the pages, and its log's old copies are dropped."""
    with database.begin() as connection:
        found = connection.execute(table.delete().where(table.c.id == id)).rowcount > 0
    if found and database.dialect.name == "sqlite":
        if not _rebuild(database):
            log("scraps of deleted data may stay in the SQLite file until it is vacuumed", logging.WARNING)
        if not _empty_log(database):
            log("deleted data stays in the SQLite files for now, as another program is reading them", logging.WARNING)
    return found


def is_disk_full(error: BaseException) -> bool:
    """Whether a write failed for lack of room. SQLite reports an exceeded quota as a failed write."""
    if isinstance(error, OSError):
        return error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    cause = getattr(error, "orig", None)
    if isinstance(cause, sqlite3.Error):
        return cause.sqlite_errorcode in (sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR_WRITE)
    return getattr(cause, "sqlstate", None) == POSTGRES_DISK_FULL


def _rebuild(database: sa.Engine) -> bool:
    """`secure_delete` misses the copies that rows left behind when they moved between pages, and VACUUM does not.

    It rewrites all that is kept, with writers shut out, so a large database is left to the operator.
    """
    with database.connect() as connection:
        pages, free, size = (
            connection.exec_driver_sql(f"PRAGMA {name}").scalar_one()
            for name in ("page_count", "freelist_count", "page_size")
        )
        if (pages - free) * size > MAX_REBUILT_BYTES:
            return False
        try:
            connection.exec_driver_sql("VACUUM")
        except OperationalError:
            return False
    return True


def _empty_log(database: sa.Engine) -> bool:
    """A checkpoint gives up at once if another is under way, and shuts writers out while it waits for a reader.

    So it is tried briefly and often.
    """
    deadline = time.monotonic() + BUSY_SECONDS
    with database.connect() as connection:
        connection.exec_driver_sql("PRAGMA busy_timeout = 100")
        try:
            while connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").one().busy:
                if time.monotonic() > deadline:
                    return False
                time.sleep(0.1)
        finally:
            connection.exec_driver_sql(f"PRAGMA {BUSY_TIMEOUT}")
    return True


def _sqlite_file(data_dir: Path) -> sa.URL:
    path = data_dir / "surefoot.db"
    try:
        data_dir.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not path.exists():
            path.touch(mode=0o600)
    except OSError as error:
        raise InputError(f"Cannot write in {data_dir}: {error.strerror}. Give another --data-dir.") from None
    return sa.URL.create("sqlite", database=str(path.resolve()))


def _parse(url: str) -> sa.URL:
    advice = "The database URL must look like postgresql://user:password@host/name or sqlite:///file."
    try:
        parsed = sa.make_url(url)
    except (ArgumentError, ValueError):
        raise InputError(advice, "database") from None
    if parsed.drivername in ("postgres", "postgresql"):
        return parsed.set(drivername="postgresql+psycopg")
    in_file = parsed.drivername == "sqlite" and parsed.database not in (None, "", ":memory:")
    if not in_file and parsed.get_backend_name() != "postgresql":
        raise InputError(advice, "database")
    return parsed


def _connect(url: sa.URL) -> sa.Engine:
    try:
        # Parameters hold applicants' values, which must not reach a log inside an error's text.
        database = sa.create_engine(url, hide_parameters=True, pool_pre_ping=True)
    except (ImportError, ArgumentError):
        raise InputError(f"No driver for {url.drivername}. Run: pip install 'psycopg[binary]'", "database") from None
    if database.dialect.name == "sqlite":
        sa.event.listen(database, "connect", _set_pragmas)
    return database


def _set_pragmas(connection: sqlite3.Connection, _record: object) -> None:
    for pragma in SQLITE_PRAGMAS:
        connection.execute(f"PRAGMA {pragma}")


def _migrate(database: sa.Engine) -> None:
    """In one transaction, under a lock: a second process waits, and a killed one leaves no half-made tables."""
    with database.begin() as connection:
        if database.dialect.name == "sqlite":
            connection.exec_driver_sql("BEGIN IMMEDIATE")
        else:
            connection.execute(sa.select(sa.func.pg_advisory_xact_lock(MIGRATION_LOCK)))
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
        command.upgrade(config, "head")
