"""The jobs that make records, and their rows. The tables are named for audits, and hold every kind.

Every change is one transaction, conditional on the state that it leaves. So a process that is killed at any moment
loses no row, and two that work on the same row record it once.
"""

import secrets
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import Any, Literal, TypeAlias

import sqlalchemy as sa

from surefoot_service.store import files
from surefoot_service.store.database import erase, fetch
from surefoot_service.store.tables import audit_files, audit_rows, audits, now
from surefoot_service.store.teams import ONLY_DEFAULT, Teams

Json: TypeAlias = dict[str, Any]
State: TypeAlias = Literal["queued", "running", "done", "failed", "cancelled"]

UNFINISHED = ("queued", "running")
PAGE_ROWS = 100


@dataclass(frozen=True)
class Entry:
    """`done` of its `total` rows are finished. `error` says why it failed. `inputs` has its files' names and hashes."""

    id: str
    model: str
    state: State
    done: int
    total: int
    settings: Json
    error: str | None
    created_at: datetime
    finished_at: datetime | None
    team: str
    inputs: Json


@dataclass(frozen=True)
class Audit(Entry):
    """`summary` has the report's figures, once it is done."""

    summary: Json | None


@dataclass(frozen=True)
class Stored(Audit):
    """With what only the server needs: the `kind` of record, and its `models` by their stored ids."""

    kind: str
    models: list[str] | None

    @property
    def uses(self) -> list[str]:
        return self.models or [self.model]


def create(database: sa.Engine, model: str, settings: Json, inputs: Json, items: Iterable[Json], **more: Any) -> Stored:
    """`more` is its `kind`, `models` and `team`, unless it is the default team's audit."""
    id = secrets.token_hex(16)
    rows = ({"audit": id, "number": number, "item": item} for number, item in enumerate(items, 1))
    with database.begin() as connection:
        job = {"id": id, "model": model, "state": "queued", "settings": settings, "inputs": inputs}
        connection.execute(audits.insert().values(total=0, **job, **more))
        total = 0
        while page := list(islice(rows, PAGE_ROWS)):
            connection.execute(audit_rows.insert(), page)
            total += len(page)
        counted = audits.update().filter_by(id=id).values(total=total).returning(audits)
        return Stored(**connection.execute(counted).mappings().one())


def get(database: sa.Engine, id: str, kind: str = "audit", teams: Teams = ONLY_DEFAULT) -> Stored | None:
    return next((Stored(**row) for row in fetch(database, _seen(kind, teams).filter_by(id=id))), None)


def listing(
    database: sa.Engine, limit: int, offset: int = 0, kind: str = "audit", teams: Teams = ONLY_DEFAULT
) -> list[Stored]:
    """Newest first."""
    query = _seen(kind, teams).order_by(audits.c.created_at.desc()).limit(limit).offset(offset)
    return [Stored(**row) for row in fetch(database, query)]


def unfinished(database: sa.Engine) -> list[Stored]:
    """Oldest first."""
    query = audits.select().where(audits.c.state.in_(UNFINISHED)).order_by(audits.c.created_at)
    return [Stored(**row) for row in fetch(database, query)]


def start(database: sa.Engine, id: str) -> bool:
    """Like each change of state, False if the audit had already ended or is gone."""
    with database.begin() as connection:
        return _change(connection, id, state="running")


def cancel(database: sa.Engine, id: str) -> bool:
    with database.begin() as connection:
        return _change(connection, id, state="cancelled", finished_at=now())


def fail(database: sa.Engine, id: str, message: str) -> bool:
    with database.begin() as connection:
        return _change(connection, id, state="failed", error=message, finished_at=now())


def finish(database: sa.Engine, id: str, summary: Json, outputs: Mapping[str, Path]) -> bool:
    """Keep the output files. The bundle among them holds the certificates, so the rows' copies go."""
    with database.begin() as connection:
        if not _change(connection, id, state="done", summary=summary, finished_at=now()):
            return False
        connection.execute(audit_rows.update().filter_by(audit=id).values(certificates=None))
        for name, path in outputs.items():
            files.write_file(connection, audit_files, id, name, path)
    return True


def delete(database: sa.Engine, id: str) -> bool:
    return erase(database, audits, id)


def pending(database: sa.Engine, id: str, after: int = 0) -> list[tuple[int, Json]]:
    """The number and item of the next rows that have no result."""
    query = _page(id, after, "item").where(audit_rows.c.result.is_(None))
    return [(row["number"], row["item"]) for row in fetch(database, query)]


def record(database: sa.Engine, id: str, number: int, result: Json, certificates: Json) -> bool:
    """Keep a row's finding, unless it has one. False if the audit has ended or is gone."""
    row = audit_rows.update().filter_by(audit=id, number=number).where(audit_rows.c.result.is_(None))
    with database.begin() as connection:
        if not _change(connection, id, state="running"):  # Also locks the audit against a concurrent end.
            return False
        if connection.execute(row.values(result=result, certificates=certificates)).rowcount:
            _change(connection, id, done=audits.c.done + 1)
    return True


def findings(database: sa.Engine, id: str, certificates: bool = True) -> Iterator[Json]:
    """The `result`, and the `certificates` if wanted, of each finished row, in input order."""
    columns = ("result", "certificates") if certificates else ("result",)
    after = 0
    while page := fetch(database, _page(id, after, *columns).where(audit_rows.c.result.is_not(None))):
        after = page[-1]["number"]
        yield from ({name: row[name] for name in columns} for row in page)


def read_output(database: sa.Engine, id: str, name: str) -> Iterator[bytes]:
    return files.read_file(database, audit_files, id, name)


def _seen(kind: str, teams: Teams) -> sa.Select[Any]:
    return audits.select().where(audits.c.kind == kind, audits.c.team.in_(teams))


def _page(id: str, after: int, *columns: str) -> sa.Select[Any]:
    number = audit_rows.c.number
    query = sa.select(number, *(audit_rows.c[name] for name in columns))
    return query.where(audit_rows.c.audit == id, number > after).order_by(number).limit(PAGE_ROWS)


def _change(connection: sa.Connection, id: str, **values: Any) -> bool:
    update = audits.update().where(audits.c.id == id, audits.c.state.in_(UNFINISHED))
    return connection.execute(update.values(values)).rowcount > 0
