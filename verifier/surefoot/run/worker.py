"""The program of a worker process: read a call from standard input, run it, write the reply, and again.

Each message is a pickle behind its length. A call is (function, arguments), and a reply is (value, exception).
"""

import ctypes
import gc
import os
import pickle
import signal
import struct
import sys
import threading
import time
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any

from surefoot.errors import InputError
from surefoot.run.logs import whereabouts

LENGTH = struct.Struct("!Q")
PR_SET_PDEATHSIG = 1


class TaskFailed(Exception):
    """A call raised something unforeseen. Holds its type and stack, and not its message, which may quote a value."""

    def __init__(self, kind: str, stack: list[str]) -> None:
        super().__init__(kind, stack)
        self.kind, self.worker_stack = kind, [*stack, kind]


def frame(message: object) -> bytes:
    payload = pickle.dumps(message, pickle.HIGHEST_PROTOCOL)
    return LENGTH.pack(len(payload)) + payload


def opened(reply: bytes) -> Any:
    """The value in a reply. If it holds an exception, that is raised."""
    value, failure = pickle.loads(reply)
    if failure:
        raise failure
    return value


def main(server: int) -> None:
    _die_with(server)
    warnings.simplefilter("ignore")  # Standard error is the server's JSON log, and a warning may quote a value.
    gc.set_threshold(50_000)  # Imports and proofs make many objects and little garbage.
    for stop in (signal.SIGINT, signal.SIGTERM):  # A supervisor may signal every process. The server drains first.
        signal.signal(stop, lambda *_: None)
    calls, replies = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    nowhere = os.open(os.devnull, os.O_RDWR)  # Solvers print, and must not do so into the replies.
    os.dup2(nowhere, 0)
    os.dup2(nowhere, 1)
    while header := calls.read(LENGTH.size):
        reply = reply_to(partial(_call, calls.read(*LENGTH.unpack(header))))
        replies.writelines([LENGTH.pack(len(reply)), reply])
        replies.flush()


def _call(message: bytes) -> Any:
    function, arguments = pickle.loads(message)
    return function(*arguments)


def reply_to(call: Callable[[], Any]) -> bytes:
    try:
        return pickle.dumps((call(), None), pickle.HIGHEST_PROTOCOL)
    except Exception as error:
        return pickle.dumps((None, _portable(error)))


def _portable(error: Exception) -> Exception:
    """The exception as one that the server can unpickle without importing what raised it."""
    if isinstance(error, InputError):
        return InputError(str(error), error.field)
    if isinstance(error, OSError) and error.errno:
        return OSError(error.errno, error.strerror)
    found = whereabouts(error)
    return TaskFailed(found["error"], found["stack"])


def _die_with(server: int) -> None:
    """Linux kills us with the server, even inside a kernel that holds the GIL. Elsewhere a thread keeps watch."""
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(PR_SET_PDEATHSIG, signal.SIGKILL)

    def watch() -> None:
        while os.getppid() == server:
            time.sleep(1)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
