"""Teams. Every key, uploaded model, record and certificate belongs to one, and no other can tell that it is there."""

import hashlib
from collections.abc import Sequence
from typing import Any, TypeAlias

import sqlalchemy as sa

from surefoot_service.store.database import fetch
from surefoot_service.store.roles import DEFAULT_TEAM

Teams: TypeAlias = Sequence[str]
"""Those whose things a request sees. What it makes belongs to the first."""

ONLY_DEFAULT = (DEFAULT_TEAM,)


def stored_id(team: str, id: str) -> str:
    """Where a team keeps what has a hash of its content for an id. Each has a copy of its own, to name and erase."""
    return id if team == DEFAULT_TEAM else hashlib.sha256(f"{team}/{id}".encode()).hexdigest()


def find(database: sa.Engine, table: sa.Table, id: str, teams: Teams, *columns: str) -> Any:
    """The stored `id` and the `columns` of the first team's copy, or None."""
    query = sa.select(*(table.c[name] for name in ("id", *columns)))
    rows = (row for team in teams for row in fetch(database, query.filter_by(id=stored_id(team, id), team=team)))
    return next(rows, None)
