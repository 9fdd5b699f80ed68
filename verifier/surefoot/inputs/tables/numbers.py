"""Numbers as spreadsheets print them: decimal points or commas, grouped thousands, currency signs."""

import re
from collections.abc import Callable, Iterable, Mapping
from functools import lru_cache
from typing import Any

from surefoot.errors import InputError
from surefoot.features.feature import Feature, shown

_MAX_LENGTH = 400
_NOISE = str.maketrans({"−": "-", "–": "-", "\xa0": " ", "\u202f": " ", "\u2009": " ", "’": "'"})
_CURRENCY = re.compile(r"^([-+(]?)[$€£¥] ?| ?[$€£¥]$")
_FORMS = {
    mark: re.compile(
        rf"[-+]?(?:[0-9]+|[1-9][0-9]{{0,2}}([{other} '])[0-9]{{3}}(?:\1[0-9]{{3}})*|(?=[{mark}][0-9]))"
        rf"(?:[{mark}][0-9]*)?(?:[eE][-+]?[0-9]+)?"
    )
    for mark, other in (".,", ",.")
}


def readings(text: str) -> Mapping[str, float]:
    """The number that `text` spells under each decimal mark, "." and ",", that makes sense of it."""
    return _readings(text) if len(text) <= _MAX_LENGTH else {}


@lru_cache(maxsize=1024)
def _readings(text: str) -> Mapping[str, float]:
    text = _CURRENCY.sub(r"\1", text.translate(_NOISE).strip())
    if text.startswith("(") and text.endswith(")"):
        text = "-" + text[1:-1]
    return {
        mark: float((text.replace(match[1], "") if match[1] else text).replace(mark, "."))
        for mark, form in _FORMS.items()
        if (match := form.fullmatch(text))
    }


class NumberReader:
    """Reads the numbers of one table. Only the likes of 1,234 and 1.234 have two readings.

    Such a cell follows the decimal mark that other cells of its column show, or else that of the other columns.
    Failing that, a point is a decimal point unless semicolons separate the cells, and the last resort is the one
    reading that the feature's type and range allow. `nearby` gives (column, cell) pairs from this row on, and is asked
    once, at the first such cell.
    """

    def __init__(self, nearby: Callable[[], Iterable[tuple[str, Any]]]) -> None:
        self._nearby: Callable[[], Iterable[tuple[str, Any]]] | None = nearby
        self._marks: dict[str, set[str]] = {}

    def read(self, feature: Feature, column: str, cell: Any, separator: str | None) -> Any:
        """The cell's number; or the cell itself, if it is not text that spells one."""
        if not isinstance(cell, str):
            return cell
        if cell.isascii() and cell.isdigit():
            return float(cell)
        if not (options := self._observe(column, cell)):
            return cell
        if len(options) == 1 or options["."] == options[","]:
            return next(iter(options.values()))
        if self._nearby:
            for other_column, other in self._nearby():
                if isinstance(other, str):
                    self._observe(other_column, other)
            self._nearby = None
        marks = self._marks.get(column) or set().union(*self._marks.values())
        if len(marks) == 1:
            return options[next(iter(marks))]
        if not marks and "." in cell and separator != ";":
            return options["."]
        return _the_possible_one(feature, cell, sorted(options.values(), key=abs))

    def _observe(self, column: str, cell: str) -> Mapping[str, float]:
        if len(options := readings(cell)) == 1:
            self._marks.setdefault(column, set()).update(options)
        return options


def _the_possible_one(feature: Feature, cell: str, numbers: list[float]) -> float:
    possible = [number for number in numbers if not feature.range or feature.range[0] <= number <= feature.range[1]]
    if len(possible) == 2 and feature.type == "integer":
        possible = [number for number in possible if number.is_integer()]
    if len(possible) != 1:
        raise InputError(
            f"{feature.name} is {shown(cell)}, which could mean {shown(numbers[0])} or {shown(numbers[1])}. "
            "Write it without a thousands separator, or with a fourth decimal.",
            feature.name,
        )
    return possible[0]
