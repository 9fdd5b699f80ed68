"""Work for `map_rows` in tests. This module imports nothing heavy, so its workers start at once."""

import time
from pathlib import Path

from tests.service.jobs.chores import crash, hang, refuse


def start():
    return _do


def _do(item):
    if item == "hang":
        hang()
    if item == "crash":
        crash()
    if item == "refuse":
        refuse()
    if isinstance(item, tuple):
        return _meet(*item)
    if isinstance(item, Path) and not item.exists():
        item.touch()
        crash()
    if isinstance(item, float):
        time.sleep(item)
    return item


def _meet(mine, other):
    """Ends only if another worker takes the other row meanwhile."""
    mine.touch()
    while not other.exists():
        time.sleep(0.01)
    return "met"
