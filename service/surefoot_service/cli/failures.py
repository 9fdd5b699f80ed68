"""How any command ends when it cannot go on: with a sentence and an exit status, never a traceback."""

import io
import os
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, NoReturn

import typer
from typer.core import TyperGroup

from surefoot.errors import InputError, debugging, fault_words, printable
from surefoot_service.cli.common import Status
from surefoot_service.cli.screen import Screen

INTERRUPTED, PIPE_CLOSED = 130, 141
"""What a shell reports for SIGINT and SIGPIPE."""


class Guarded(TyperGroup):
    """The group of all commands. A fault of our own exits as unknown, since 1 would say that something is refuted."""

    def invoke(self, ctx: Any) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            try:
                with _warnings_as_sentences():
                    return super().invoke(ctx)
            finally:
                sys.stdout.flush()
        except KeyboardInterrupt:
            _fail("Interrupted.", INTERRUPTED)
        except BrokenPipeError:
            _discard_output()
            raise typer.Exit(PIPE_CLOSED) from None
        except InputError as error:
            _fail(f"Error: {error}", Status.BAD_INPUT)
        except OSError as error:
            _discard_output()
            place = f"{error.filename}: " if error.filename else ""
            _fail(f"Error: {place}{error.strerror or error}.", Status.BAD_INPUT)
        except Exception as error:
            if debugging() or isinstance(error, typer.Exit | typer.Abort) or hasattr(error, "format_message"):
                raise  # Typer prints its own usage errors.
            _fail(f"Error: {fault_words(type(error).__name__)}.", Status.UNKNOWN)


@contextmanager
def _warnings_as_sentences() -> Iterator[None]:
    """Each once, though a file may be read several times."""
    show = cache(lambda text: Screen().note(f"Warning: {text}", "yellow"))
    with warnings.catch_warnings():
        warnings.showwarning = lambda message, *_, **__: show(str(message))
        yield


def _fail(message: str, status: int) -> NoReturn:
    print(*map(printable, message.split("\n")), sep="\n  ", file=sys.stderr)
    raise typer.Exit(status)


def _discard_output() -> None:
    """Python flushes once more as it exits, and would complain of whatever still cannot be written."""
    try:
        sys.stdout.flush()
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
