"""Certificates, each under the SHA-256 of the bytes that are served for it."""

import hashlib
import json
import zlib
from collections.abc import Iterable
from typing import Any

import sqlalchemy as sa

from surefoot_service.store.database import erase, insert_new
from surefoot_service.store.tables import certificates
from surefoot_service.store.teams import ONLY_DEFAULT, Teams, find, stored_id


def add(database: sa.Engine, documents: Iterable[dict[str, Any]], teams: Teams = ONLY_DEFAULT) -> list[str]:
    """Keep the certificates, and give their ids."""
    texts = [json.dumps(document, separators=(",", ":")).encode() for document in documents]
    ids = [hashlib.sha256(text).hexdigest() for text in texts]
    contents = [zlib.compress(text, 1) for text in texts]
    with database.begin() as connection:
        for id, content in zip(ids, contents, strict=True):
            insert_new(connection, certificates, id=stored_id(teams[0], id), team=teams[0], content=content)
    return ids


def read(database: sa.Engine, id: str, teams: Teams = ONLY_DEFAULT) -> bytes | None:
    return (found := find(database, certificates, id, teams, "content")) and zlib.decompress(found["content"])


def delete(database: sa.Engine, id: str, teams: Teams = ONLY_DEFAULT) -> bool:
    return bool(found := find(database, certificates, id, teams)) and erase(database, certificates, found["id"])
