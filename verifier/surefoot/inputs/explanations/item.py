"""One explanation: as its file has it, and ready to be audited on its own."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeAlias

from surefoot.choices import Kind
from surefoot.features.feature import Point

Json: TypeAlias = dict[str, Any]

EMPTY_ROW = "its row is empty, so the tool found no explanation"
NO_PLAN = "its file says that no plan exists"


@dataclass(frozen=True, kw_only=True)
class Entry:
    """An explanation as its file has it: `point` and `original` are mappings or lists, and may be in scaled units.

    Without a point or an error, the tool found nothing, perhaps for a `reason`. `target` is a class's name; `outcomes`
    are what another tool wrote for the classes of the original and of the point. Entries that follow each other with
    `same_applicant` are for one person. With `id_left_out`, the `id` is only the row's number. `extra` holds the
    columns that are not features.
    """

    id: int | str | None = None
    point: Any = None
    original: Any = None
    kind: Kind | None = None
    target: str | None = None
    outcomes: tuple[Any, Any] = (None, None)
    id_left_out: bool = False
    same_applicant: bool = False
    error: str | None = None
    reason: str | None = None
    extra: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, kw_only=True)
class Item:
    """Without a `point`, either the row has an `error`, or the tool found no explanation, perhaps for a `reason`.

    `row` counts from 1. `target` is the class that the tool aimed at, where its file says so. `shared_by` is the number
    of applicants who were given this very explanation.
    """

    row: int
    id: int | str
    kind: Kind = "counterfactual"
    point: Point | None = None
    original: Point | None = None
    target: str | None = None
    error: str | None = None
    reason: str | None = None
    group: str | None = None
    shared_by: int = 0
    same_for_everyone: bool = False
