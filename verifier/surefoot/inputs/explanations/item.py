"""One explanation, ready to be audited on its own."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, TypeAlias

from surefoot.choices import Kind
from surefoot.features.feature import Point

Json: TypeAlias = dict[str, Any]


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

    def to_dict(self) -> Json:
        return dict(vars(self))

    @classmethod
    def from_dict(cls, fields: Json) -> Item:
        return cls(**fields)
