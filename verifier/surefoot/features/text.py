"""From the bytes of a user's file to text, and from text to TOML's tables."""

import codecs
import io
import re
import tomllib
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import Any

from surefoot.errors import InputError
from surefoot.features.feature import shown
from surefoot.features.fields import within

MAX_NESTING = 16
MAX_KEY_DOTS = 100

_TOLD_APART = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252")
"""The few accents in a table cannot tell one code page from another, so only the commonest is a candidate."""

_GARBLED = re.compile(r"[a-z][³¹¼¾¿¯][a-zß-ÿ]|[a-z]{3}[³¹]|[£¥¯¼](?:[a-z]{3}|[ß-ÿ])|[a-zß-ÿ]Ÿ|[À-ÿ]{5}|Ã[¡-¿]")
"""What words in another code page look like in Windows-1252, and its own words do not.

This never picks an encoding: it only refuses. Given more candidates, chardet takes São Paulo for another code page.
"""

_STRINGS_AND_COMMENTS = re.compile(
    r'''"""(?:[^"\\]|\\.|"(?!""))*+"{0,5}|"(?:[^"\\\n]|\\.)*+"?|'''
    r"""'''(?:[^']|'(?!''))*+'{0,5}|'[^'\n]*+'?|#[^\n]*+""",
    re.DOTALL,
)


def decoded(chunks: Iterable[bytes], encoding: str | None, advice: str, wary: bool = True) -> Iterator[str]:
    """The text, in `encoding` or else in what chardet makes of the first chunk that is more than plain ASCII."""
    decoder, told = _decoder(encoding) if encoding else None, None
    try:
        for chunk in chunks:
            if decoder is None and not (chunk.isascii() and b"\0" not in chunk):
                import chardet

                found = chardet.detect(chunk, max_bytes=len(chunk), include_encodings=_TOLD_APART, compat_names=False)
                if (told := found["encoding"]) is None:
                    raise InputError("it is not a table, or any other text.")
                decoder = _decoder(told)
            text = (decoder or codecs).decode(chunk)
            if wary and told == "cp1252" and (odd := _GARBLED.search(text)):
                near = text[max(odd.start() - 10, 0) : odd.end() + 10]
                raise InputError(f"its encoding cannot be told: in Windows-1252 it would read {shown(near)}. {advice}")
            yield text
        if decoder:
            yield decoder.decode(b"", final=True)
    except UnicodeError:
        raise InputError(f"it is not all in the encoding {encoding or told}. {advice}") from None


def _decoder(encoding: str) -> codecs.IncrementalDecoder:
    try:
        io.TextIOWrapper(io.BytesIO(), encoding)  # It refuses the likes of zlib, too.
    except (LookupError, ValueError):
        raise InputError(f"there is no encoding {shown(encoding)}. Give one such as cp1250.", "encoding") from None
    return codecs.getincrementaldecoder(encoding)()


def read_toml(content: str | bytes, name: str, field: str, advice: str) -> dict[str, Any]:
    """tomllib's time and memory grow with the square of a key's depth, so nesting is measured first."""
    with within(name, field):
        text = content if isinstance(content, str) else "".join(decoded([content], None, "Save it as UTF-8.", False))
        bare = _STRINGS_AND_COMMENTS.sub("_", text)
        if len(re.findall(r"\.(?=[\w \t-]*+[.=])", bare)) > MAX_KEY_DOTS:
            raise InputError(f"its keys nest too deep: the limit is {MAX_KEY_DOTS} dots in all. {advice}")
        if max(accumulate(1 if mark in "[{" else -1 for mark in re.findall(r"[][{}]", bare)), default=0) > MAX_NESTING:
            raise InputError(f"its brackets nest deeper than the limit of {MAX_NESTING}. {advice}")
    try:
        return tomllib.loads(text.removeprefix("\ufeff"))
    except ValueError as error:
        raise InputError(f"{name} is not valid TOML: {error}. {advice}", field) from None
