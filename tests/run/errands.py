"""A job that no runner has heard of, and that does what its `item` says."""

import time
from dataclasses import dataclass
from pathlib import Path

from surefoot.jobs.job import Job
from surefoot.jobs.points import Check
from tests.run.chores import crash, fail, hang, refuse


@dataclass(frozen=True, kw_only=True)
class Errand(Job):
    item: object = None

    def warm_up(self, model, *others):
        if self.item == "cannot start":
            refuse()

    def answer(self, model, *others):
        item = self.item
        if isinstance(item, str):
            return {"hang": hang, "crash": crash, "refuse": refuse, "fail": lambda: fail("x"), **self.told(model)}[
                item
            ]()
        if isinstance(item, tuple):
            return _meet(*item)
        if isinstance(item, Path) and not item.exists():
            item.touch()
            crash()
        if isinstance(item, float):
            time.sleep(item)
        return item

    def told(self, model):
        return {"seconds": lambda: self.seconds, "classes": lambda: model.classes}

    def unknown(self, reason, model=None):
        return reason


def _meet(mine, other):
    """Ends only if another worker takes the other row meanwhile."""
    mine.touch()
    while not other.exists():
        time.sleep(0.01)
    return "met"


@dataclass(frozen=True, kw_only=True)
class Stuck(Check):
    fate: object

    def warm_up(self, model, *others):
        pass

    def answer(self, model, *others):
        self.fate()


def in_seconds(answer, *_):
    return {"seconds": answer}
