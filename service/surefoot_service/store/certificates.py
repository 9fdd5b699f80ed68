"""Certificates, each under the SHA-256 of the bytes that are served for it."""

import hashlib
import json
import zlib
from collections.abc import Iterable
from typing import Any

import sqlalchemy as sa

from surefoot_service.store.database import erase, fetch, insert_new
from surefoot_service.store.tables import certificates


def add(database: sa.Engine, documents: Iterable[dict[str, Any]]) -> list[str]:
    """Keep the certificates, and give their ids."""
    texts = [json.dumps(document, separators=(",", ":")).encode() for document in documents]
    ids = [hashlib.sha256(text).hexdigest() for text in texts]
    contents = [zlib.compress(text, 1) for text in texts]
    with database.begin() as connection:
        for id, content in zip(ids, contents, strict=True):
            insert_new(connection, certificates, id=id, content=content)
    return ids


def read(database: sa.Engine, id: str) -> bytes | None:
    found = fetch(database, certificates.select().filter_by(id=id))
    return zlib.decompress(found[0]["content"]) if found else None


def delete(database: sa.Engine, id: str) -> bool:
    return erase(database, certificates, id)
