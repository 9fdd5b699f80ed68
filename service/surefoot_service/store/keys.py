"""API keys. Only a hash is kept: a key holds 256 random bits, so a fast, unsalted hash gives nothing away."""

import hashlib
import secrets
from dataclasses import dataclass
from datetime import datetime
from typing import Any

import sqlalchemy as sa

from surefoot.errors import InputError, suggestion
from surefoot_service.store.database import fetch
from surefoot_service.store.roles import Role
from surefoot_service.store.tables import api_keys, now

MAX_NAME = 100
_SELECT = sa.select(*api_keys.c["id", "name", "role", "created_at", "revoked_at"]).order_by(api_keys.c.created_at)


@dataclass(frozen=True)
class Key:
    id: str
    name: str
    role: Role
    created_at: datetime
    revoked_at: datetime | None = None


def create(database: sa.Engine, name: str, role: Role) -> tuple[Key, str]:
    """A new key, and its secret, which cannot be had again."""
    if not 0 < len(name) <= MAX_NAME or not name.isprintable():
        raise InputError(f"A key's name must be 1 to {MAX_NAME} printable characters.", "name")
    key = Key(secrets.token_hex(6), name, role, now())
    secret = f"sf_{secrets.token_urlsafe(32)}"
    with database.begin() as connection:
        connection.execute(api_keys.insert().values(**vars(key), digest=_digest(secret)))
    return key, secret


def listing(database: sa.Engine, *where: Any) -> list[Key]:
    return [Key(**{**row, "role": Role(row["role"])}) for row in fetch(database, _SELECT.where(*where))]


def revoke(database: sa.Engine, id_or_name: str) -> Key:
    live = [key for key in listing(database) if key.revoked_at is None]
    matches = [key for key in live if key.id == id_or_name] or [key for key in live if key.name == id_or_name]
    if not matches:
        hint = suggestion(id_or_name, (key.name for key in live))
        raise InputError(f"No key in use has the id or name {id_or_name!r}.{hint} See `surefoot keys list`.")
    if len(matches) > 1:
        raise InputError(f"Several keys are named {id_or_name!r}. Give an id: {', '.join(key.id for key in matches)}.")
    with database.begin() as connection:
        connection.execute(api_keys.update().filter_by(id=matches[0].id).values(revoked_at=now()))
    return matches[0]


def find(database: sa.Engine, secret: str) -> Key | None:
    """The key with this secret, unless it was revoked."""
    return next(iter(listing(database, api_keys.c.digest == _digest(secret), api_keys.c.revoked_at.is_(None))), None)


def required(database: sa.Engine) -> bool:
    """Whether a key was ever made. Revoked ones count: revoking the last must lock the server, not open it."""
    return bool(fetch(database, _SELECT.limit(1)))


def _digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
