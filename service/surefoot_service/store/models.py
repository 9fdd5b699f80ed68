"""Uploaded models. One is a folder of files, whose hash is its id, so it never changes."""

import hashlib
import json
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from surefoot_service.store.database import erase, fetch, insert_new
from surefoot_service.store.files import read_file, write_file
from surefoot_service.store.tables import model_files, models


def content_id(onnx: str, features: str | None, external: dict[str, str], people: str | None = None) -> str:
    """The id of a model, from its files' hashes. An ONNX file on its own goes by its own hash."""
    if features is None and not external and people is None:
        return onnx
    parts = [onnx, features, external, *filter(None, [people])]
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def add(database: sa.Engine, id: str, description: dict[str, Any], folder: Path) -> bool:
    """Keep every file under `folder`. False if the model was already there."""
    columns = {key: description[key] for key in ("name", "kind", "sha256")}
    with database.begin() as connection:
        if not insert_new(connection, models, id=id, description=description, **columns):
            return False
        for path in filter(Path.is_file, folder.rglob("*")):
            write_file(connection, model_files, id, path.relative_to(folder).as_posix(), path)
    return True


def listing(database: sa.Engine) -> list[dict[str, Any]]:
    """The id, name, kind and hash of each model, oldest first."""
    query = sa.select(*models.c["id", "name", "kind", "sha256"]).order_by(models.c.created_at)
    return list(map(dict, fetch(database, query)))


def description(database: sa.Engine, id: str) -> dict[str, Any] | None:
    return next((row["description"] for row in fetch(database, models.select().filter_by(id=id))), None)


def export(database: sa.Engine, id: str, folder: Path) -> bool:
    """Write the model's files under `folder`. False if there is no such model, or it is deleted meanwhile."""
    with database.connect() as connection:
        names = connection.scalars(sa.select(model_files.c.name).filter_by(owner=id, part=0)).all()
    try:
        for name in names:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            with (folder / name).open("wb") as stream:
                stream.writelines(read_file(database, model_files, id, name))
    except LookupError:
        return False
    return bool(names)


def delete(database: sa.Engine, id: str) -> bool:
    return erase(database, models, id)
