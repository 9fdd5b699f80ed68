"""How a query is to be solved."""

import math
import time
from dataclasses import dataclass, replace
from typing import Self

from surefoot.choices import Engine, Solver

TIMED_OUT = "ran out of time"
TOO_THIN = "the margin is too thin to tell from floating-point rounding"
OVERFLOW = "values in the network may overflow"


@dataclass(frozen=True)
class Settings:
    """`deadline` is on the clock of `time.monotonic`. `proof` asks for the hints that a certificate carries."""

    deadline: float = math.inf
    engine: Engine = "auto"
    solver: Solver = "highs"
    threads: int = 1
    proof: bool = False

    @property
    def remaining(self) -> float:
        return self.deadline - time.monotonic()

    def share(self, part: float) -> Self:
        """The settings for a step that may use that part of the remaining time."""
        return self if part >= 1 or self.deadline == math.inf else self.at_most(part * self.remaining)

    def at_most(self, seconds: float) -> Self:
        return replace(self, deadline=min(self.deadline, time.monotonic() + seconds))
