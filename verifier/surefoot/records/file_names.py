"""File names for certificates, made from ids that may be any text."""

import re
import unicodedata
from collections.abc import MutableMapping

LONGEST_STEM = 120
"""In bytes. It leaves room for a suffix on every common file system."""

_DEVICE = re.compile(r"con|prn|aux|nul|com\d|lpt\d", re.IGNORECASE)


class Stems:
    """Hands out `ID`, then `ID-2` and so on when an id repeats. No two are alike, even where letter case is ignored.

    It remembers them in `uses`, which may be kept on disk.
    """

    def __init__(self, uses: MutableMapping[str, int] | None = None) -> None:
        self._uses = {} if uses is None else uses

    def take(self, name: int | str) -> str:
        base = stem = _safe(str(name))
        count = self._uses.get(base.casefold(), 1)
        while stem.casefold() in self._uses:
            count += 1
            stem = f"{base}-{count}"
        self._uses[stem.casefold()] = 1
        self._uses[base.casefold()] = count
        return stem


def _safe(name: str) -> str:
    """One path component that is not hidden, not a shell option and not a Windows device."""
    text = re.sub(r"^[.-]|[^\w.@+-]", "_", unicodedata.normalize("NFC", name))
    text = text.encode()[:LONGEST_STEM].decode(errors="ignore") or "_"
    return f"_{text}" if _DEVICE.fullmatch(text.partition(".")[0]) else text
