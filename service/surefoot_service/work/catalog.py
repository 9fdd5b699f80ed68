"""From a model's name in a request to files that a worker can load."""

import re
import shutil
import tempfile
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

import sqlalchemy as sa

from surefoot.errors import InputError, suggestion
from surefoot.run.models import ModelFiles
from surefoot_models import BUNDLED, locate
from surefoot_service.store import models
from surefoot_service.store.teams import ONLY_DEFAULT, Teams

UPLOADED_ID = re.compile("[0-9a-f]{64}")

GRAPH_FOLDER = "graph"
FEATURE_FILE = "features.toml"
PEOPLE_FILE = "people"
"""The table of real people. No route may serve it."""


def uploaded(folder: Path, name: str) -> ModelFiles:
    """The ONNX file `name` lies with its external data in one folder, and any feature file and people beside that."""
    features, people = (path if path.exists() else None for path in (folder / FEATURE_FILE, folder / PEOPLE_FILE))
    return ModelFiles(folder / GRAPH_FOLDER / name, features, people)


@dataclass(frozen=True)
class Catalog:
    """The bundled models, and the uploaded ones, which are copied from the database to `scratch` on first use."""

    database: sa.Engine
    scratch: Path

    def resolve(self, name: str, field: str = "model", teams: Teams = ONLY_DEFAULT) -> ModelFiles:
        """`name` is a bundled name or an uploaded id. It is never taken for a path."""
        return self._files(self.stored(name, field, teams), field)

    def stored(self, name: str, field: str, teams: Teams) -> str:
        """What the model is kept under, which means the same to every team."""
        if name in BUNDLED:
            return name
        if UPLOADED_ID.fullmatch(name) and (id := models.stored(self.database, name, teams)):
            return id
        raise _no_model(name, field)

    def together(self, stored: Sequence[str], target_range: Sequence[float | None] | None) -> list[ModelFiles]:
        """A record's models. A further one that has no feature file is read under the first one's."""
        main, *others = (
            replace(self._files(id), target_range=tuple(target_range) if target_range else None) for id in stored
        )
        return [main, *(replace(other, features=other.features or main.features, like=None) for other in others)]

    def _files(self, id: str, field: str = "model") -> ModelFiles:
        if id in BUNDLED:
            return ModelFiles(*locate(id))
        if (description := models.description(self.database, id)) is None or (folder := self._exported(id)) is None:
            raise _no_model(id, field)
        return uploaded(folder, description["name"])

    def forget(self, id: str) -> None:
        """Remove the copy of a model that was deleted."""
        shutil.rmtree(self.scratch / id, ignore_errors=True)

    def _exported(self, id: str) -> Path | None:
        """None if the model was deleted meanwhile."""
        folder = self.scratch / id
        if not folder.exists():
            with tempfile.TemporaryDirectory(dir=self.scratch) as draft:
                if not models.export(self.database, id, Path(draft, id)):
                    return None
                with suppress(OSError):  # Another request got there first.
                    Path(draft, id).rename(folder)
        return folder


def _no_model(name: str, field: str) -> InputError:
    advice = f"Give one of {', '.join(BUNDLED)}, or the id that POST /v1/models returned."
    return InputError(f"There is no model {name[:80]!r}.{suggestion(name, BUNDLED)} {advice}", field)
