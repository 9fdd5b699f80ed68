"""How a query is to be solved."""

import math
import time
from dataclasses import dataclass
from typing import Literal

TIMED_OUT = "ran out of time"
TOO_THIN = "the margin is too thin to tell from floating-point rounding"
OVERFLOW = "values in the network may overflow"


@dataclass(frozen=True)
class Settings:
    """`deadline` is on the clock of `time.monotonic`. `proof` asks for the hints that a certificate carries."""

    deadline: float = math.inf
    engine: Literal["auto", "milp"] = "auto"
    solver: Literal["highs", "gurobi", "pulp"] = "highs"
    threads: int = 1
    proof: bool = False

    @property
    def remaining(self) -> float:
        return self.deadline - time.monotonic()
