"""The options that every job shares, checked once."""

import math
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from numbers import Integral, Real
from typing import Any, Literal

from surefoot.claims.noise import Noise
from surefoot.engine.settings import Settings
from surefoot.errors import InputError, suggestion

DEFAULT_TIMEOUT = 60.0
MAX_THREADS = 1024

_CHOICES = {"engine": ("auto", "milp"), "solver": ("highs", "gurobi", "pulp"), "noise": ("all", "changed")}


@dataclass(frozen=True)
class Options:
    """`timeout` is in seconds for the whole job, and None sets no limit. `threads` may work on one hard query."""

    timeout: float | None = DEFAULT_TIMEOUT
    engine: Literal["auto", "milp"] = "auto"
    solver: Literal["highs", "gurobi", "pulp"] = "highs"
    threads: int = 1
    certificate: bool = False
    noise: Noise = "all"

    def __post_init__(self) -> None:
        if self.timeout is not None and self.timeout != math.inf:
            amount("timeout", self.timeout)
        for name, choices in _CHOICES.items():
            choice(name, getattr(self, name), choices)
        if not isinstance(self.threads, Integral) or not 1 <= self.threads <= MAX_THREADS:
            raise InputError(f"threads must be from 1 to {MAX_THREADS}, not {self.threads!r}.", "threads")

    def start(self) -> Settings:
        """Start the clock, after loading the kernels: a time-out never counts compilation."""
        from surefoot.engine.solve import warm_up

        warm_up()
        deadline = math.inf if self.timeout is None else time.monotonic() + float(self.timeout)
        return Settings(deadline, self.engine, self.solver, int(self.threads), proof=bool(self.certificate))


def share(settings: Settings, part: float) -> Settings:
    """The settings for a step that may use that part of the remaining time."""
    if part >= 1 or settings.deadline == math.inf:
        return settings
    return replace(settings, deadline=time.monotonic() + part * settings.remaining)


def options_from(given: Mapping[str, Any]) -> Options:
    """Options from keyword arguments, naming the nearest valid one for any that is unknown."""
    for name in given.keys() - Options.__dataclass_fields__.keys():
        raise InputError(f"There is no option {name!r}.{suggestion(name, Options.__dataclass_fields__)}", name)
    return Options(**given)


def amount(name: str, value: object, positive: bool = False) -> float:
    """The option `name` as a finite number that is at least 0; or above 0, if it must be `positive`."""
    if isinstance(value, float | Real) and not isinstance(value, bool):
        with suppress(OverflowError):
            number = float(value) + 0.0
            if 0 < number < math.inf or (number == 0 and not positive):
                return number
    bound = "above 0" if positive else "of 0 or more"
    raise InputError(f"{name} must be a finite number {bound}, not {value!r:.80}.", name)


def choice(name: str, value: object, choices: tuple[str, ...]) -> None:
    if value not in choices:
        listed = " or ".join(map(repr, choices))
        raise InputError(f"{name} must be {listed}, not {value!r:.80}.{suggestion(str(value), choices)}", name)
