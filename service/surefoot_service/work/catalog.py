"""From a model's name in a request to files that a worker can load."""

import re
import shutil
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import sqlalchemy as sa

from surefoot.errors import InputError, suggestion
from surefoot.run.models import ModelFiles
from surefoot_models import BUNDLED, locate
from surefoot_service.store import models

UPLOADED_ID = re.compile("[0-9a-f]{64}")

GRAPH_FOLDER = "graph"
FEATURE_FILE = "features.toml"
PEOPLE_FILE = "people"
"""The table of real people. No route may serve it."""


def uploaded(folder: Path, name: str) -> ModelFiles:
    """The ONNX file `name` lies with its external data in one folder, and any feature file and people beside that."""
    beside = (folder / FEATURE_FILE, folder / PEOPLE_FILE)
    return ModelFiles(folder / GRAPH_FOLDER / name, *(path if path.exists() else None for path in beside))


@dataclass(frozen=True)
class Catalog:
    """The bundled models, and the uploaded ones, which are copied from the database to `scratch` on first use."""

    database: sa.Engine
    scratch: Path

    def resolve(self, name: str, field: str = "model") -> ModelFiles:
        """`name` is a bundled name or an uploaded id. It is never taken for a path."""
        if name in BUNDLED:
            return ModelFiles(*locate(name))
        description = models.description(self.database, name) if UPLOADED_ID.fullmatch(name) else None
        folder = self._exported(name) if description else None
        if description is None or folder is None:
            advice = f"Give one of {', '.join(BUNDLED)}, or the id that POST /v1/models returned."
            raise InputError(f"There is no model {name[:80]!r}.{suggestion(name, BUNDLED)} {advice}", field)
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
