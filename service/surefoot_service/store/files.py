"""Files in the database, written and read a part at a time."""

from collections.abc import Iterator
from itertools import count
from pathlib import Path

import sqlalchemy as sa

PART_BYTES = 1 << 20


def write_file(connection: sa.Connection, table: sa.Table, owner: str, name: str, source: Path) -> None:
    """Ends with an empty part, by which a reader tells a whole file from one that was deleted under it."""
    with source.open("rb") as stream:
        for part in count():
            content = stream.read(PART_BYTES)
            connection.execute(table.insert().values(owner=owner, name=name, part=part, content=content))
            if not content:
                return


def read_file(database: sa.Engine, table: sa.Table, owner: str, name: str) -> Iterator[bytes]:
    """Holds no connection between parts, so a slow download blocks nothing."""
    for part in count():
        query = sa.select(table.c.content).filter_by(owner=owner, name=name, part=part)
        with database.connect() as connection:
            content = connection.scalar(query)
        if content is None:
            raise LookupError("The file was deleted while it was being read.")
        if not content:
            return
        yield content
