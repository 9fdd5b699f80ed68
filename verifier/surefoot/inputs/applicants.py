"""The table of people whom a portfolio or a comparison is about, read whole before any of them is judged."""

import json
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from os import PathLike
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from surefoot.claims.classifier import Classifier
from surefoot.claims.words import number
from surefoot.errors import InputError, blaming, suggestion
from surefoot.features.feature import Point, shown
from surefoot.features.text import guesses_heard
from surefoot.inputs.explanations import files
from surefoot.inputs.explanations.facts import column_named
from surefoot.inputs.explanations.item import Json
from surefoot.inputs.explanations.matching import NO_GROUP
from surefoot.inputs.scratch import Scratch
from surefoot.inputs.tables import Row, read_rows
from surefoot.inputs.tables.frames import frame_rows, is_frame, opened_frame


@dataclass(frozen=True, kw_only=True)
class Applicant:
    """Has a `point`, or else an `error`. `groups` has their value in each column that people are grouped by."""

    row: int = 0
    id: int | str = 0
    point: Point | None = None
    error: str | None = None
    groups: dict[str, str] = field(default_factory=dict)
    sampled: bool = False


class Applicants:
    """Kept on disk. `inputs` has the files' hashes."""

    target_range = None

    def __init__(self, kept: Scratch, inputs: Json) -> None:
        self._kept, self.inputs, self.notes = kept, inputs, list[str]()

    def __len__(self) -> int:
        return len(self._kept)

    def after(self, done: int) -> Iterator[Applicant]:
        return (Applicant(**self._kept[str(row)]) for row in range(done + 1, len(self) + 1))

    def sample(self, row: int) -> None:
        self._kept[str(row)] |= {"sampled": True}


@contextmanager
def read_applicants(
    model: Classifier, points: Any, by: Sequence[str], encoding: str | None, max_rows: int | None
) -> Iterator[Applicants]:
    with TemporaryDirectory() as folder, closing(Scratch()) as kept:
        path, encoding = _as_file(points, Path(folder)), encoding if isinstance(points, str | PathLike) else None
        with guesses_heard() as guesses:
            with blaming("points"):
                columns = _keep(kept, read_rows(path, model.features, path.name, encoding), by, max_rows, path.name)
            for name in by:
                if column_named(name, columns) is None:
                    raise InputError(f"{path.name} has no column {shown(name)}.{suggestion(name, columns)}", "by")
            inputs = {"points": path, "features": files.feature_file(model)}
        yield Applicants(kept, {role: files.hashed(file, guesses) for role, file in inputs.items() if file})


def _keep(kept: Scratch, rows: Iterator[Row], by: Sequence[str], max_rows: int | None, table: str) -> dict[str, None]:
    """Gives the columns of the rows that could be read."""
    columns, fault = dict[str, None](), None
    for row in rows:
        if max_rows is not None and row.number > max_rows:
            raise InputError(f"{table} has more than the limit of {max_rows:,} rows. Split it.")
        cells = {"id": row.id, **row.extra, **(row.point or {})}
        groups = {name: group_of(cells, name) for name in by}
        person = Applicant(row=row.number, id=row.id, point=row.point, error=row.error, groups=groups)
        kept[str(row.number)], fault = vars(person), fault or row.error
        columns |= dict.fromkeys(cells if row.point else ())
    if not columns:
        raise InputError(f"No row can be read. {fault}")
    return columns


def group_of(cells: Json, by: str) -> str:
    cell = cells.get(column_named(by, cells) or "")
    return NO_GROUP if cell in (None, "") else number(cell) if isinstance(cell, float) else str(cell)


def _as_file(points: Any, scratch: Path) -> Path:
    """A frame's rows keep the ids that they have in any other job."""
    if not is_frame(points):
        return files.as_file(points, "points", scratch)
    with (scratch / "points").open("w") as stream:
        for id, cells in frame_rows(opened_frame(points)):
            row = {**{str(name): cell for name, cell in cells.items()}, "id": id} if isinstance(cells, dict) else cells
            stream.write(json.dumps(row, default=str) + "\n")
    return scratch / "points"
