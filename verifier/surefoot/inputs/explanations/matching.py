"""Turns entries into items: undoes the scaling, and finds each one's applicant and group."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from surefoot.choices import Kind
from surefoot.claims.classifier import Classifier
from surefoot.claims.words import number
from surefoot.errors import InputError, suggestion
from surefoot.features.feature import Point, shown
from surefoot.features.points import NUMBER, named_after, read_point
from surefoot.inputs.explanations.facts import column_named, own_group
from surefoot.inputs.explanations.item import EMPTY_ROW, Entry, Item
from surefoot.inputs.explanations.originals import Originals
from surefoot.inputs.explanations.rounding import dusted, rounded, same_in_float32
from surefoot.inputs.explanations.scaling import Scaler, looks_scaled, looks_unscaled_twice
from surefoot.inputs.feasibility import problems
from surefoot.inputs.tables import Row

ZERO_ROW = "its row is all zeros, which nobody could be, so the tool found no explanation"
NO_GROUP = "(not given)"

_SCALED = (
    "look scaled (all near 0 to 1), but the model's features are in raw units. "
    "Give the scaler that was used (--scaler FILE), or undo the scaling first. "
    "If they are raw after all, say --trust-units."
)
_RAW = (
    "lie far outside their ranges once the scaler is applied. If they are in raw units already, leave it out. "
    "If the scaler is right after all, say --trust-units."
)
_NOTES = {
    "empty": "are rows of empty cells, and count as not found. If they are only padding, remove them.",
    "strangers": "start from values that no original has. Their file's own were used.",
    "other start": "say that they start from another class than this model gives their applicant. "
    "If the tool numbers the classes in another order, name the target (--target).",
}


class Matcher:
    """Takes a file's entries in order. Faults that only show across rows are raised by `finish`."""

    def __init__(
        self, classifier: Classifier, people: Originals, scaler: Scaler | None, kind: Kind | None, by: str | None
    ) -> None:
        self._classifier, self._people, self._scaler, self._kind, self._by = classifier, people, scaler, kind, by
        self.features = people.features
        if scaler and scaler.names:
            self.features = named_after(self.features, dict.fromkeys(scaler.names, 0))
        self._columns = scaler.columns(self.features) if scaler else {}
        self._counts = Counter[str]()
        self._seen_columns: dict[str, None] = {}

    def item(self, row: int, entry: Entry, place: str) -> Item:
        if entry.kind and self._kind and entry.kind != self._kind:
            raise InputError(f"{place} is a {entry.kind}, not a {self._kind}. Leave out the kind.", "kind")
        self._counts["applicants"] += not entry.same_applicant
        name = self._counts["applicants"] if entry.id is None else entry.id
        if (entry.id is None or entry.id_left_out) and self._people.with_id(name):
            name = f"unmatched-{name}"  # Until a match is found. The bare number would pass for that applicant's id.
        item = Item(
            row=row, id=name, kind=entry.kind or self._kind or "counterfactual", error=entry.error, reason=entry.reason
        )
        self._counts["empty"] += entry.reason == EMPTY_ROW
        person = None if entry.id is None or entry.id_left_out else self._people.with_id(entry.id)
        try:
            original = None if entry.original is None else self._raw(entry.original)
            original = dusted(self.features, original) if original and self._scaler else original
            person = self._person(entry, original) if entry.id is None else person
            item = replace(item, id=person.id if person else name)
            if not entry.error:
                zeros = entry.point is not None and self._is_nobody(entry.point)
                item = replace(item, reason=ZERO_ROW) if zeros else item
                point = None if entry.point is None or zeros else self._raw(entry.point)
                if point and entry.id_left_out and self._people.count:
                    raise InputError("its id is empty. Repeat the applicant's id on each of their rows.")
                original = self._start(person, original, name, needed=point is not None)
                if point and original and self._scaler:
                    point = self._scaler.settled(self.features, self._columns, point, original)
                if point and original:  # Whichever of the two a tool kept in float32 has not changed by that.
                    original = original if person and person.point else same_in_float32(original, point)
                    point = same_in_float32(point, original)
                item = replace(item, point=point, original=original, target=self._target(entry, original))
        except InputError as error:
            item = replace(item, error=entry.error or f"{place}: {error}")
        return replace(item, group=self._group(item, entry.extra, person))

    def finish(self, name: str, rows: int, error_of_all: str | None) -> None:
        if self._counts["wrong units"] > rows / 2:
            raise InputError(f"{name}: its values {_RAW if self._scaler else _SCALED}", "scaler")
        if error_of_all:
            raise InputError(f"No explanation can be read. {error_of_all}")
        if self._counts["by position"] and rows != self._people.count:
            raise InputError(
                f"{name} has no id column, so its rows are matched to the originals in order; but it has {rows} rows "
                f"and they have {self._people.count}. Give both tables an id column."
            )
        if self._by is not None and not self._counts["grouped"]:
            hint = suggestion(self._by, self._seen_columns)
            raise InputError(f"Neither the explanations nor the originals have a column {shown(self._by)}.{hint}", "by")

    def notes(self) -> list[str]:
        found = [f"{count} explanations {words}" for fault, words in _NOTES.items() if (count := self._counts[fault])]
        return [*(self._scaler.notes if self._scaler else ()), *found]

    def _is_nobody(self, given: Any) -> bool:
        """A row of zeros is how AIX360's CEM says that it found nothing. It counts so only if no person is like that.

        Under a scaler zeros are a person, the least or the mean in every feature, but none that a search ends at.
        """
        cells = list(given.values()) if isinstance(given, dict) else given
        if not isinstance(cells, list) or len(cells) < 2 or any(cell != 0 for cell in cells):
            return False
        features = named_after(self.features, given)
        try:
            return bool(self._scaler or problems(features, read_point(features, given)))
        except InputError:
            return len(cells) == len(features.names)

    def _raw(self, given: Any) -> Point:
        if self._scaler and isinstance(given, list) and len(given) == len(self._scaler.offsets):
            given = {name: given[at] for name, at in self._columns.items()}
        self.features = named_after(self.features, given)
        point = read_point(self.features, given)
        if self._scaler:
            if self._columns.keys() != point.keys():
                self._columns = self._scaler.columns(self.features)
            point = self._scaler.raw(self.features, self._columns, point)
            point = self._scaler.settled(self.features, self._columns, point, rounded(self.features, point))
        looks_wrong = looks_unscaled_twice if self._scaler else looks_scaled
        if not self._people.trust_units and looks_wrong(self.features, point, self._people.example):
            self._counts["wrong units"] += 1
            raise InputError(f"its values {_RAW if self._scaler else _SCALED}")
        return point

    def _person(self, entry: Entry, original: Point | None) -> Row | None:
        """The applicant of an entry without an id."""
        if not self._people.count or (entry.error and entry.kind is None and not self._counts["by position"]):
            return None
        if original is not None:
            if self._scaler and (likely := self._people.at(self._counts["applicants"])) and likely.point:
                original = self._scaler.settled(self.features, self._columns, original, likely.point)
            return self._people.with_values(original, self._counts["applicants"])
        self._counts["by position"] += 1
        return self._people.at(self._counts["applicants"])

    def _start(self, person: Row | None, own: Point | None, name: int | str, needed: bool) -> Point | None:
        """The applicant's values: from the originals, or else those in the explanation's `own` file."""
        if person and person.point:
            return person.point
        if own or not needed or not self._people.count:
            self._counts["strangers"] += bool(own and self._people.count)
            return own
        if person:
            raise InputError(f"its original cannot be used: {person.error}")
        raise InputError(f"no original has the id {shown(name)}. Give both tables an id column, or neither.")

    def _target(self, entry: Entry, original: Point | None) -> str | None:
        """Where the tool's outcomes can be read in two ways, the model's decision on the original settles it."""
        classes = self._classifier.classes
        if entry.target is not None and entry.target not in classes:
            raise InputError(f"its target {shown(entry.target)} is not one of the model's classes.")
        if not (moves := _readings(classes, *entry.outcomes)):
            return entry.target
        if original and moves[0][0] is not None:
            classifier, original = self._classifier.read(original)
            decided = classifier.decide(original)
            fitting = [move for move in moves if move[0] == decided]
            self._counts["other start"] += not fitting
            moves = fitting or moves
        return classes[moves[0][1]]

    def _group(self, item: Item, extra: Mapping[str, Any], person: Row | None) -> str | None:
        if self._by is None:
            return None
        theirs = {**(person.point or {}), **person.extra} if person else {}
        cells = {"id": item.id, **extra, **(item.original or {}), **theirs}
        self._seen_columns = dict.fromkeys(cells) if len(cells) > len(self._seen_columns) else self._seen_columns
        column = column_named(self._by, cells)
        self._counts["grouped"] += column is not None
        cell = own_group(self._by, item) or (None if column is None else cells[column])
        return NO_GROUP if cell in (None, "") else number(cell) if isinstance(cell, float) else str(cell)


def _readings(classes: Sequence[str], start: object, reached: object) -> list[tuple[int | None, int]]:
    """Each way to take a tool's two outcomes as different classes: both as positions, or both as names.

    Alibi writes a class's position. DiCE writes the label from the training data, which may be a word, or a number that
    is no position (1 and 2, or -1 and 1); and for PyTorch and TensorFlow models the probability of the second class.
    """
    moves = [(read(classes, start), read(classes, reached)) for read in (_as_position, _as_name)]
    return [(old, new) for old, new in moves if new is not None and new != old and (old is not None or start is None)]


def _as_position(classes: Sequence[str], outcome: object) -> int | None:
    if isinstance(outcome, str) and NUMBER.fullmatch(outcome):
        outcome = float(outcome)
    if not isinstance(outcome, int | float) or not 0 <= outcome <= len(classes) - 1:
        return None
    return round(outcome) if outcome % 1 == 0 or (len(classes) == 2 and outcome != 0.5) else None


def _as_name(classes: Sequence[str], outcome: object) -> int | None:
    name = number(outcome) if isinstance(outcome, str | int | float) else None
    return classes.index(name) if name in classes else None
