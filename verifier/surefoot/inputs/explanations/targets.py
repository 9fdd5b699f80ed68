"""Which of the model's classes a tool says that it reached.

Alibi writes a class's position. DiCE writes the label from the training data, which may be a word, or a number that is
no position (1 and 2, or -1 and 1); and for PyTorch and TensorFlow models the probability of the second class.
"""

from collections.abc import Sequence
from typing import NamedTuple

from surefoot.claims.words import number
from surefoot.features.points import NUMBER


class Move(NamedTuple):
    """Positions among the model's classes. `start` is None if the file does not say."""

    start: int | None
    reached: int


def readings(classes: Sequence[str], start: object, reached: object) -> list[Move]:
    """Each way to take the two outcomes as different classes: both as positions, or both as names."""
    moves = []
    for read in (_as_position, _as_name):
        first, last = read(classes, start), read(classes, reached)
        if last is not None and last != first and (first is not None or start is None):
            moves.append(Move(first, last))
    return moves


def _as_position(classes: Sequence[str], outcome: object) -> int | None:
    if isinstance(outcome, str) and NUMBER.fullmatch(outcome):
        outcome = float(outcome)
    if not isinstance(outcome, int | float) or not 0 <= outcome <= len(classes) - 1:
        return None
    return round(outcome) if outcome % 1 == 0 or (len(classes) == 2 and outcome != 0.5) else None


def _as_name(classes: Sequence[str], outcome: object) -> int | None:
    name = number(outcome) if isinstance(outcome, str | int | float) else None
    return classes.index(name) if name in classes else None
