"""Work for `map_rows` in tests. This module imports nothing heavy, so its workers start at once."""

import time
from pathlib import Path

from tests.service.jobs.chores import crash, hang


def start():
    return _do


def _do(item):
    if item == "hang":
        hang()
    if item == "crash":
        crash()
    if isinstance(item, Path) and not item.exists():
        item.touch()
        crash()
    if isinstance(item, float):
        time.sleep(item)
    return item
