"""Uploaded models. One is a folder of files, whose hash is its id, so it never changes."""

import hashlib
import json
from pathlib import Path
from typing import Any

import sqlalchemy as sa

from surefoot_service.store.database import erase, fetch, insert_new
from surefoot_service.store.files import read_file, write_file
from surefoot_service.store.tables import model_files, models
from surefoot_service.store.teams import ONLY_DEFAULT, Teams, find, stored_id


def content_id(onnx: str, features: str | None, external: dict[str, str], people: str | None = None) -> str:
    """The id of a model, from its files' hashes. An ONNX file on its own goes by its own hash."""
    if features is None and not external and people is None:
        return onnx
    parts = [onnx, features, external, *filter(None, [people])]
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


def add(database: sa.Engine, id: str, description: dict[str, Any], folder: Path, teams: Teams = ONLY_DEFAULT) -> bool:
    """Keep every file under `folder`. False if the model was already there."""
    columns = {key: description[key] for key in ("name", "kind", "sha256")} | {"team": teams[0]}
    id = stored_id(teams[0], id)
    with database.begin() as connection:
        if not insert_new(connection, models, id=id, description=description, **columns):
            return False
        for path in filter(Path.is_file, folder.rglob("*")):
            write_file(connection, model_files, id, path.relative_to(folder).as_posix(), path)
    return True


def listing(database: sa.Engine, teams: Teams = ONLY_DEFAULT) -> list[dict[str, Any]]:
    """The id, name, kind and hash of each model, oldest first. Of several teams' copies, only the first team's."""
    query = models.select().order_by(models.c.created_at)
    found: dict[str, dict[str, Any]] = {}
    for row in (row for team in teams for row in fetch(database, query.filter_by(team=team))):
        id = row["description"].get("id", row["id"])
        found.setdefault(id, {"id": id} | {key: row[key] for key in ("name", "kind", "sha256")})
    return list(found.values())


def stored(database: sa.Engine, id: str, teams: Teams) -> str | None:
    """The id under which these teams keep the model. The functions below take that one."""
    return (found := find(database, models, id, teams)) and found["id"]


def description(database: sa.Engine, id: str) -> dict[str, Any] | None:
    return next((row["description"] for row in fetch(database, models.select().filter_by(id=id))), None)


def name(database: sa.Engine, id: str) -> str | None:
    """What people call it. The description's `name` stays that of its ONNX file."""
    return next((row["name"] for row in fetch(database, sa.select(models.c.name).filter_by(id=id))), None)


def rename(database: sa.Engine, id: str, name: str) -> None:
    with database.begin() as connection:
        connection.execute(models.update().filter_by(id=id).values(name=name))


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
