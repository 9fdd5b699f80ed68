"""The options that every job shares, checked once."""

import math
import time
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields
from numbers import Integral, Real
from typing import Any, TypeVar, get_args

from surefoot.choices import DEFAULT_TIMEOUT, MAX_DRIFT, Engine, Noise, Solver
from surefoot.engine.settings import Settings
from surefoot.errors import InputError, suggestion

MAX_THREADS = 1024

_Request = TypeVar("_Request")


@dataclass(frozen=True)
class Options:
    """`timeout` is in seconds for the whole job, and None sets no limit. `threads` may work on one hard query."""

    timeout: float | None = DEFAULT_TIMEOUT
    certificate: bool = False
    noise: Noise = "all"
    engine: Engine = "auto"
    solver: Solver = "highs"
    threads: int = 1
    drift: float = 0.0

    def __post_init__(self) -> None:
        if self.timeout is not None and self.timeout != math.inf:
            amount("timeout", self.timeout)
        for name, choices in (("noise", Noise), ("engine", Engine), ("solver", Solver)):
            choice(name, getattr(self, name), choices)
        count("threads", self.threads, MAX_THREADS)
        if amount("drift", self.drift) > MAX_DRIFT:
            raise InputError(f"drift is a share of each weight, of at most {MAX_DRIFT}: 0.01 is 1%.", "drift")

    @property
    def seconds(self) -> float:
        return math.inf if self.timeout is None else float(self.timeout)

    def start(self) -> Settings:
        """Start the clock."""
        deadline = time.monotonic() + self.seconds
        return Settings(deadline, self.engine, self.solver, int(self.threads), proof=bool(self.certificate))


def request(kind: type[_Request], given: Mapping[str, Any]) -> _Request:
    """A job or a record's settings, whose fields and `options` are a door's arguments of the same names."""
    names = [one.name for one in fields(kind)]  # type: ignore[arg-type]
    options = {"options": request(Options, given)} if "options" in names else {}
    return kind(**{name: given[name] for name in names if name in given} | options)


def refuse_unknown(given: Iterable[str], known: Iterable[str]) -> None:
    """Name the nearest valid option for any that is unknown."""
    for name in sorted(set(given) - set(known)):
        raise InputError(f"There is no option {name!r}.{suggestion(name, known)}", name)


def count(name: str, value: object, most: int, least: int = 1) -> int:
    if isinstance(value, Integral) and not isinstance(value, bool) and least <= int(value) <= most:
        return int(value)
    raise InputError(f"{name} must be a whole number from {least} to {most:,}, not {value!r:.80}.", name)


def amount(name: str, value: object, positive: bool = False) -> float:
    """The option `name` as a finite number that is at least 0; or above 0, if it must be `positive`."""
    if isinstance(value, float | Real) and not isinstance(value, bool):
        with suppress(OverflowError):
            number = float(value) + 0.0
            if 0 < number < math.inf or (number == 0 and not positive):
                return number
    bound = "above 0" if positive else "of 0 or more"
    raise InputError(f"{name} must be a finite number {bound}, not {value!r:.80}.", name)


def choice(name: str, value: object, literal: object) -> None:
    if value not in (choices := get_args(literal)):
        listed = " or ".join(map(repr, choices))
        raise InputError(f"{name} must be {listed}, not {value!r:.80}.{suggestion(str(value), choices)}", name)
