"""From the bytes of a user's file to text, and from text to TOML's tables."""

import codecs
import io
import re
import tomllib
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import accumulate, chain
from os.path import basename
from typing import Any

from surefoot.errors import InputError
from surefoot.features.feature import shown
from surefoot.features.fields import within

MAX_NESTING = 16
MAX_KEY_DOTS = 100

_TOLD_APART = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
"""The few accents in a table cannot tell one code page from another, so only the commonest is a candidate.

Given Windows-1250 too, chardet reads São Paulo as Săo Paulo.
"""

_STRINGS_AND_COMMENTS = re.compile(
    r'''"""(?:[^"\\]|\\.|"(?!""))*+"{0,5}|"(?:[^"\\\n]|\\.)*+"?|'''
    r"""'''(?:[^']|'(?!''))*+'{0,5}|'[^'\n]*+'?|#[^\n]*+""",
    re.DOTALL,
)


_heard: ContextVar[dict[str, str]] = ContextVar("heard")


class EncodingGuessed(UserWarning):
    """A file is not Unicode, and was read in a code page that may not be its own."""


@contextmanager
def guesses_heard() -> Iterator[dict[str, str]]:
    """The text of each `EncodingGuessed` inside, by the file's name. An error gets them too, as a likely cause."""
    heard: dict[str, str] = {}
    token = _heard.set(heard)
    try:
        yield heard
    except InputError as error:
        raise InputError(" ".join([str(error), *heard.values()]), error.field) from None
    finally:
        _heard.reset(token)


def decoded(
    chunks: Iterable[bytes], name: str, encoding: str | None = None, advice: str = "Save it as UTF-8."
) -> Iterator[str]:
    """The text of the file `name`, in `encoding` or else in the one that chardet tells.

    Tables stream, so chardet is shown one chunk: the first that is more than ASCII, which reads alike in any.
    """
    chunks, chunk = iter(chunks), b""
    if not encoding:
        for chunk in chunks:
            if not chunk.isascii() or b"\0" in chunk:
                break
            yield chunk.decode()
        else:
            return
        encoding = _told(chunk, name, advice)
    try:
        io.TextIOWrapper(io.BytesIO(), encoding)  # It refuses the likes of zlib, too.
    except (LookupError, ValueError):
        raise InputError(f"there is no encoding {shown(encoding)}. Give one such as cp1250.", "encoding") from None
    try:
        yield from codecs.iterdecode(chain([chunk], chunks), encoding)
    except UnicodeError:
        raise InputError(f"it is not all in the encoding {encoding}. {advice}") from None


def _told(chunk: bytes, name: str, advice: str) -> str:
    """A code page can never be told for certain, so the user is shown some words to judge it by."""
    import chardet

    told = chardet.detect(chunk, max_bytes=len(chunk), include_encodings=_TOLD_APART, compat_names=False)["encoding"]
    if told is None:
        raise InputError("it is not a table, or any other text.")
    if told == "cp1252":
        words = dict.fromkeys(re.findall(r"\w{0,20}[^\0-\x7f][^\0-/:-@]{0,20}", chunk.decode(told, "replace")))
        reading = f"It was read as Windows-1252, which gives {', '.join(map(shown, list(words)[:3]))}"
        doubt = f"{basename(name)} is not Unicode. {reading}. Are its letters wrong? {advice}"
        _heard.get({})[name] = doubt
        warnings.warn(doubt, EncodingGuessed, stacklevel=1)
    return told


def read_toml(content: str | bytes, name: str, field: str, advice: str) -> dict[str, Any]:
    """tomllib's time and memory grow with the square of a key's depth, so nesting is measured first."""
    with within(name, field):
        text = content if isinstance(content, str) else "".join(decoded([content], name))
        bare = _STRINGS_AND_COMMENTS.sub("_", text)
        if len(re.findall(r"\.(?=[\w \t-]*+[.=])", bare)) > MAX_KEY_DOTS:
            raise InputError(f"its keys nest too deep: the limit is {MAX_KEY_DOTS} dots in all. {advice}")
        if max(accumulate(1 if mark in "[{" else -1 for mark in re.findall(r"[][{}]", bare)), default=0) > MAX_NESTING:
            raise InputError(f"its brackets nest deeper than the limit of {MAX_NESTING}. {advice}")
    try:
        return tomllib.loads(text.removeprefix("\ufeff"))
    except ValueError as error:
        raise InputError(f"{name} is not valid TOML: {error}. {advice}", field) from None
