"""API keys. Only a hash is kept: a key holds 256 random bits, so a fast, unsalted hash gives nothing away."""

import hashlib
import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from surefoot.errors import InputError, suggestion
from surefoot_service.store.database import fetch
from surefoot_service.store.roles import DEFAULT_TEAM, Role
from surefoot_service.store.tables import api_keys, now

MAX_NAME = 100
TEAM_NAME = re.compile(r"[a-z0-9][a-z0-9._-]{0,63}")
_SELECT = sa.select(*(column for column in api_keys.c if column.name != "digest")).order_by(api_keys.c.created_at)


@dataclass(frozen=True)
class Key:
    """It sees what belongs to its `team`, and to the teams in its `grants`."""

    id: str
    name: str
    role: Role
    created_at: datetime
    revoked_at: datetime | None = None
    team: str = DEFAULT_TEAM
    grants: Sequence[str] = ()

    @property
    def teams(self) -> tuple[str, ...]:
        return self.team, *self.grants


def create(
    database: sa.Engine, name: str, role: Role, team: str = DEFAULT_TEAM, grants: Sequence[str] = ()
) -> tuple[Key, str]:
    """A new key, and its secret, which cannot be had again."""
    if not 0 < len(name) <= MAX_NAME or not name.isprintable():
        raise InputError(f"A key's name must be 1 to {MAX_NAME} printable characters.", "name")
    key = Key(secrets.token_hex(6), name, role, now(), team=_team(team))
    key = replace(key, grants=_granted(key, grants))
    secret = f"sf_{secrets.token_urlsafe(32)}"
    with database.begin() as connection:
        connection.execute(api_keys.insert().values(**vars(key), digest=_digest(secret)))
    return key, secret


def listing(database: sa.Engine, *where: Any) -> list[Key]:
    return [
        Key(**{**row, "role": Role(row["role"]), "grants": row["grants"] or []})
        for row in fetch(database, _SELECT.where(*where))
    ]


def revoke(database: sa.Engine, id_or_name: str) -> Key:
    return _change(database, _named(database, id_or_name), revoked_at=now())


def grant(database: sa.Engine, id_or_name: str, teams: Sequence[str]) -> Key:
    """The key sees these further teams from now on, and no others."""
    key = _named(database, id_or_name)
    return _change(database, key, grants=_granted(key, teams))


def _change(database: sa.Engine, key: Key, **values: Any) -> Key:
    with database.begin() as connection:
        connection.execute(api_keys.update().filter_by(id=key.id).values(values))
    return replace(key, **values)


def _granted(key: Key, teams: Sequence[str]) -> list[str]:
    if (further := sorted(set(map(_team, teams)) - {key.team})) and key.role is Role.ANALYST:
        raise InputError("An analyst sees one team. Only an admin's or an auditor's key can be granted more.", "grant")
    return further


def _team(name: str) -> str:
    if not TEAM_NAME.fullmatch(name):
        raise InputError(f"A team's name is 1 to 64 small letters, digits, dots, - and _, not {name[:80]!r}.", "team")
    return name


def _named(database: sa.Engine, id_or_name: str) -> Key:
    live = [key for key in listing(database) if key.revoked_at is None]
    matches = [key for key in live if key.id == id_or_name] or [key for key in live if key.name == id_or_name]
    if not matches:
        hint = suggestion(id_or_name, (key.name for key in live))
        raise InputError(f"No key in use has the id or name {id_or_name!r}.{hint} See `surefoot keys list`.")
    if len(matches) > 1:
        raise InputError(f"Several keys are named {id_or_name!r}. Give an id: {', '.join(key.id for key in matches)}.")
    return matches[0]


def find(database: sa.Engine, secret: str) -> Key | None:
    """The key with this secret, unless it was revoked."""
    return next(iter(listing(database, api_keys.c.digest == _digest(secret), api_keys.c.revoked_at.is_(None))), None)


def required(database: sa.Engine) -> bool:
    """Whether a key was ever made. Revoked ones count: revoking the last must lock the server, not open it."""
    return bool(fetch(database, _SELECT.limit(1)))


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
