"""Functions for workers to run in tests. This module imports nothing heavy, so such workers start at once."""

import ctypes
import os
import signal
import subprocess
import time
from pathlib import Path

from surefoot.errors import InputError


def nothing(*_arguments):
    pass


def slow_warm_up():
    time.sleep(0.5)


def hang(*_arguments):
    """Sleeps while holding the GIL, as a compiled kernel or a solver can."""
    ctypes.PyDLL(None).sleep(600)


def hang_with_a_solver(pid_file):
    Path(pid_file).write_text(str(subprocess.Popen(["sleep", "600"]).pid))
    hang()


def crash(*_arguments):
    os.kill(os.getpid(), signal.SIGKILL)


def chatter():
    os.write(1, b"a solver's banner\n")
    return "answer"


def refuse():
    raise InputError("age is missing.", "age")


def fail(value):
    raise KeyError(value)
