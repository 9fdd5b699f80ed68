"""What an audit must remember about every row, kept on disk so that its memory does not grow with the rows."""

import errno
import json
import sqlite3
from collections.abc import Iterator, MutableMapping
from typing import Any

CACHE_KILOBYTES = 512


class Scratch(MutableMapping[str, Any]):
    """A mapping from text to JSON values, in a temporary file that goes when it is closed."""

    def __init__(self) -> None:
        self._database = sqlite3.connect("", check_same_thread=False)
        self._run(f"PRAGMA cache_size = -{CACHE_KILOBYTES}")
        self._run("PRAGMA journal_mode = OFF")
        self._run("CREATE TABLE pairs (key TEXT PRIMARY KEY, value TEXT)")

    def __getitem__(self, key: str) -> Any:
        found = self._run("SELECT value FROM pairs WHERE key = ?", json.dumps(key)).fetchone()
        if found is None:
            raise KeyError(key)
        return json.loads(found[0])

    def __setitem__(self, key: str, value: Any) -> None:
        self._run("INSERT OR REPLACE INTO pairs VALUES (?, ?)", json.dumps(key), json.dumps(value))

    def __delitem__(self, key: str) -> None:
        if not self._run("DELETE FROM pairs WHERE key = ?", json.dumps(key)).rowcount:
            raise KeyError(key)

    def __iter__(self) -> Iterator[str]:
        return (json.loads(key) for (key,) in self._run("SELECT key FROM pairs ORDER BY rowid"))

    def __len__(self) -> int:
        return self._run("SELECT count(*) FROM pairs").fetchone()[0]

    def add(self, key: str, value: Any = None) -> bool:
        """Keep the value unless the key is there already. Whether it was new."""
        return bool(self._run("INSERT OR IGNORE INTO pairs VALUES (?, ?)", json.dumps(key), json.dumps(value)).rowcount)

    def close(self) -> None:
        self._database.close()

    def _run(self, statement: str, *values: str) -> sqlite3.Cursor:
        try:
            return self._database.execute(statement, values)
        except sqlite3.OperationalError as error:
            code = errno.ENOSPC if error.sqlite_errorcode == sqlite3.SQLITE_FULL else errno.EIO
            raise OSError(code, f"Cannot write to the temporary folder: {error}") from None
