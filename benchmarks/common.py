"""What the benchmarks share: their data, one core, timing, and the report of a target."""

import csv
import os
import platform
import re
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from threadpoolctl import threadpool_limits

T = TypeVar("T")

SIZES = {"small": (20, 10), "medium": (64, 32), "large": (128, 64, 32)}
"""The hidden layers of the HELOC networks."""


def shared_folder() -> Path:
    """The networks with known answers and the data sets, which may not be shipped."""
    if not (folder := os.environ.get("SUREFOOT_SHARED")):
        raise SystemExit("Set SUREFOOT_SHARED to the folder that holds cases/ and data/.")
    return Path(folder).resolve()


def heloc_folder() -> Path:
    return shared_folder() / "cases" / "heloc"


def out_folder() -> Path:
    folder = Path(__file__).parent / "out"
    folder.mkdir(exist_ok=True)
    return folder


def read_csv(path: Path) -> list[dict[str, str]]:
    with path.open(newline="") as stream:
        return list(csv.DictReader(stream))


def use_one_core() -> None:
    """For this process, and for those that it starts."""
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    threadpool_limits(1)
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, {max(os.sched_getaffinity(0))})


def timed(function: Callable[[], T]) -> tuple[T, float]:
    start = time.perf_counter()
    return function(), time.perf_counter() - start


def cpu_timed(function: Callable[[], T]) -> tuple[T, float]:
    start = time.process_time()
    return function(), time.process_time() - start


def peak_megabytes() -> float:
    """This process's largest resident size, on Linux. `ru_maxrss` would count that of the process that started it."""
    return int(_system_value("/proc/self/status", "VmHWM", "0 kB").split()[0]) * 1024 / 1e6


def hardware() -> str:
    return f"{_system_value('/proc/cpuinfo', 'model name', platform.machine())}, Python {platform.python_version()}"


def _system_value(path: str, key: str, default: str) -> str:
    found = re.search(rf"^{key}\s*:\s*(.+)", Path(path).read_text(), re.MULTILINE) if Path(path).exists() else None
    return found[1] if found else default


@dataclass(frozen=True)
class Target:
    """A measured figure beside the least that it must be; or, with `at_most`, the most."""

    name: str
    measured: float
    wanted: float
    at_most: bool = False

    @property
    def met(self) -> bool:
        return self.measured <= self.wanted if self.at_most else self.measured >= self.wanted

    def __str__(self) -> str:
        wanted = f"{'at most' if self.at_most else 'at least'} {self.wanted:g}"
        return f"{'met   ' if self.met else 'MISSED'}  {self.name}: {self.measured:,.4g} ({wanted})"
