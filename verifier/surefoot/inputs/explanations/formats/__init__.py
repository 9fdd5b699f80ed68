"""Explanations as their tools write them. A file's format is told from its content."""

import json
from collections.abc import Iterator
from contextlib import closing
from itertools import chain, takewhile
from pathlib import Path
from typing import Any

from surefoot.errors import InputError
from surefoot.features import fields
from surefoot.features.file import FeatureSet
from surefoot.inputs.explanations.formats import alibi, dice, own
from surefoot.inputs.explanations.formats.table import table_entries
from surefoot.inputs.explanations.item import Entry
from surefoot.inputs.tables.source import read_json

_UNLIKE = "it is not laid out like the file's first explanation."
_TOOLS = (alibi, dice, own)
"""Each has `recognises(value)` and `entries(value, features)`, for one JSON value."""


def read_entries(path: Path, features: FeatureSet, applicants: int, encoding: str | None = None) -> Iterator[Entry]:
    """A fault of the whole file raises `InputError`. A bad row becomes an entry with an error."""
    with fields.within(path.name):
        values = read_json(path, encoding)
        first = next(values, ("", None))
        tool = next((tool for tool in _TOOLS if isinstance(first[1], dict) and tool.recognises(first[1])), None)
        for place, value in chain([first], values) if tool else ():
            try:
                if not (tool and isinstance(value, dict) and tool.recognises(value)):
                    raise value if isinstance(value, InputError) else InputError(_UNLIKE)
                yield from tool.entries(value, features)
            except InputError as error:
                yield Entry(error=f"{path.name}, {place}: {error}")
    if tool is None:
        yield from table_entries(path, features, applicants, encoding)


def desired_range(path: Path, encoding: str | None = None) -> Any:
    """The range of a regression that DiCE explains, which all of its explanations must share."""
    with fields.within(path.name), closing(read_json(path, encoding)) as values:
        found = takewhile(lambda value: isinstance(value, dict) and dice.recognises(value), (one for _, one in values))
        ranges = {json.dumps(ends): ends for value in found for ends in dice.desired_ranges(value)}
        if len(ranges) > 1:
            raise InputError(f"it aims at several ranges, {' and '.join(list(ranges)[:2])}. Audit each apart.")
        return next(iter(ranges.values()), None)
