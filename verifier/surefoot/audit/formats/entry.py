"""What every format is read into."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from surefoot.audit.item import Kind


@dataclass(frozen=True, kw_only=True)
class Entry:
    """An explanation as its file has it: `point` and `original` are mappings or lists, and may be in scaled units.

    Without a point or an error, the tool found nothing. `target` is a class's name, or its position. Entries that
    follow each other with `same_applicant` are for one person. `extra` holds the columns that are not features.
    """

    id: int | str | None = None
    point: Any = None
    original: Any = None
    kind: Kind | None = None
    target: int | str | None = None
    same_applicant: bool = False
    error: str | None = None
    extra: Mapping[str, Any] = field(default_factory=dict)


def aimed_at(reached: object, start: object) -> int | None:
    """The position of the class that a tool says it reached, if that is not the one it started from."""
    if isinstance(reached, int | float) and reached != start and reached >= 0 and float(reached).is_integer():
        return int(reached)
    return None
