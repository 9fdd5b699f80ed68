"""Reads the files that the study's page saves, also after a spreadsheet has saved them again or joined them."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from surefoot.errors import InputError
from surefoot.features import fields
from surefoot.features.feature import folded, shown
from surefoot.features.fields import Word
from surefoot.inputs.tables.numbers import readings
from surefoot.inputs.tables.record import Record
from surefoot.inputs.tables.source import read_records
from surefoot_models.maze.grid import ACTIONS
from surefoot_models.study import design
from surefoot_models.study.design import CONDITIONS, ENDINGS, KINDS, SIZES, Ending, Kind, Size

COLUMNS = (
    *("version", "participant", "group", "phase", "block", "position", "explanation", "policy"),
    *("complete_size", "contrastive_size", "ends_in", "x", "y", "attempt", "expected", "answer", "correct"),
    *("milliseconds", "difficulty", "comment"),
)
_NEEDED = tuple(name for name in COLUMNS if name not in ("group", "block", "policy", "x", "y", "correct", "comment"))
_PHASES = {
    "practice": design.PRACTICE_QUESTIONS,
    "contrast": design.CONTRAST_QUESTIONS,
    "question": len(CONDITIONS) * len(KINDS),
    "memory": 1,
    "preference": 1,
}
"""How many answers each phase asks for."""


@dataclass(frozen=True)
class Answer:
    """One timed question of a block."""

    explanation: Kind
    sizes: tuple[Size, Size]
    ends_in: Ending
    correct: bool
    seconds: float
    difficulty: int


@dataclass(frozen=True)
class Participant:
    """`answers` has one for each condition and kind of tree."""

    name: str
    passed_practice: bool
    remembered: bool
    answers: tuple[Answer, ...]
    preference: Kind


class _Row:
    def __init__(self, record: Record) -> None:
        self.place = record.place
        if record.error or not isinstance(record.cells, dict):
            raise InputError(f"{record.place}: {record.error or 'it has no column names.'}")
        self._cells: dict[str, Any] = {folded(name): cell for name, cell in record.cells.items()}
        if missing := [name for name in _NEEDED if folded(name) not in self._cells]:
            raise InputError(f"it has no column {', '.join(missing)}. Give a file that the study's page saved.")

    def text(self, column: str) -> str:
        cell = self._cells[folded(column)]
        return "" if cell is None else str(cell).strip()

    def word(self, column: str, options: Collection[Word]) -> Word:
        with fields.within(self.place):
            return fields.choice(column, folded(self.text(column)), options)

    def whole(self, column: str, low: int, high: int) -> int:
        values = {value for value in readings(self.text(column)).values() if value.is_integer()}
        if len(values) != 1 or not low <= min(values) <= high:
            wanted = f"{low}" if low == high else f"a whole number from {low} to {high:,}"
            raise InputError(f"{self.place}: {column} must be {wanted}, not {shown(self.text(column))}.")
        return int(values.pop())

    @property
    def correct(self) -> bool:
        return self.word("answer", ACTIONS) == self.word("expected", ACTIONS)


def read_responses(paths: Iterable[Path]) -> tuple[list[Participant], list[str]]:
    """The participants whose responses are whole, and a message that names each file or person left out."""
    participants: dict[str, Participant] = {}
    problems = []
    for path in _files(paths):
        try:
            people = _rows_by_person(path)
        except InputError as error:
            problems.append(f"{path}: {error}")
            continue
        for name, rows in people.items():
            try:
                if name in participants:
                    raise InputError("an earlier file has this participant too. Remove one of the two.")
                participants[name] = _participant(name, rows)
            except InputError as error:
                problems.append(f"{path}: participant {shown(name)}: {error}")
    return list(participants.values()), problems


def _files(paths: Iterable[Path]) -> Iterator[Path]:
    for path in paths:
        if not path.is_dir():
            yield path
        elif found := sorted(file for file in path.iterdir() if file.suffix.lower() in (".csv", ".xlsx")):
            yield from found
        else:
            raise InputError(f"The folder {path} holds no response files (*.csv).", "responses")


def _rows_by_person(path: Path) -> dict[str, list[_Row]]:
    people = defaultdict(list)
    for row in map(_Row, read_records(path, _NEEDED)):
        people[row.text("participant")].append(row)
    if not people:
        raise InputError("it is incomplete: it has no responses.")
    return people


def _participant(name: str, rows: list[_Row]) -> Participant:
    phases: dict[str, list[_Row]] = {phase: [] for phase in _PHASES}
    for row in rows:
        row.whole("version", design.VERSION, design.VERSION)
        phases[row.word("phase", _PHASES)].append(row)
    practice = {
        row.whole("position", 1, design.PRACTICE_QUESTIONS): row.correct
        for row in phases["practice"]
        if row.correct or row.whole("attempt", 1, design.PRACTICE_TRIES) == design.PRACTICE_TRIES
    }
    found = {phase: len(rows) for phase, rows in phases.items()} | {"practice": len(practice)}
    if faults := [f"{found[phase]} of {due} in {phase!r}" for phase, due in _PHASES.items() if found[phase] != due]:
        state = "incomplete" if any(found[phase] < due for phase, due in _PHASES.items()) else "repeated"
        raise InputError(f"the responses are {state}: there are {', '.join(faults)}.")
    answers = tuple(map(_answer, phases["question"]))
    if {(answer.sizes, answer.explanation) for answer in answers} != set(product(CONDITIONS, KINDS)):
        raise InputError("the responses are incomplete: each condition needs one question with each kind of tree.")
    remembered = folded(phases["memory"][0].text("answer")) == folded(phases["memory"][0].text("expected"))
    return Participant(name, all(practice.values()), remembered, answers, phases["preference"][0].word("answer", KINDS))


def _answer(row: _Row) -> Answer:
    return Answer(
        explanation=row.word("explanation", KINDS),
        sizes=(row.word("complete_size", SIZES), row.word("contrastive_size", SIZES)),
        ends_in=row.word("ends_in", ENDINGS),
        correct=row.correct,
        seconds=row.whole("milliseconds", 0, 10**10) / 1000,
        difficulty=row.whole("difficulty", 1, 5),
    )
