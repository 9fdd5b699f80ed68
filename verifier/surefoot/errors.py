"""The error that bad input raises, and how messages quote that input."""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches


class InputError(ValueError):
    """Something that the user gave cannot be used. The message names the cause and what to do.

    `field` is the option or feature at fault, where there is one.
    """

    def __init__(self, message: str, field: str | None = None) -> None:
        super().__init__(message)
        self.field = field


@contextmanager
def blaming(field: str, unless: Collection[str] = ()) -> Iterator[None]:
    """Put any bad input inside down to `field`, unless it already blames one of those others."""
    try:
        yield
    except InputError as error:
        raise InputError(str(error), error.field if error.field in unless else field) from None


def suggestion(word: str, valid: Iterable[str]) -> str:
    """A sentence to append to a message, naming the valid spelling nearest to `word`; empty if none is near."""
    spellings = {name.casefold(): name for name in valid}
    nearest = get_close_matches(word[:200].casefold(), spellings, n=1, cutoff=0.5)
    return f" Did you mean {spellings[nearest[0]]!r}?" if nearest else ""


def printable(text: object) -> str:
    """Text from a user's file must not forge a line, steer a terminal or break XML."""
    return "".join(char if char.isprintable() else char.encode("unicode_escape").decode() for char in str(text))


def debugging() -> bool:
    return bool(os.environ.get("SUREFOOT_DEBUG"))


def fault_words(kind: str) -> str:
    """For an exception of that class, which nothing foresaw."""
    if kind == "MemoryError":
        return "ran out of memory"
    return f"a fault in Surefoot ({kind}); SUREFOOT_DEBUG=1 shows where"
