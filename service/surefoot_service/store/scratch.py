"""A server's own folder for files on their way between the database and its workers."""

import fcntl
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

PREFIX = "surefoot-server-"
"""Tells our folders from anything else that `scratch` may hold, as the data folder can be any folder."""


@contextmanager
def scratch_folder(data_dir: Path) -> Iterator[Path]:
    """The folder is locked while in use. Unlocked ones, which killed servers left, may hold personal data: they go."""
    parent = data_dir.resolve() / "scratch"
    parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with ExitStack() as stack:
        with _locked(parent, fcntl.LOCK_EX):
            for leftover in parent.glob(f"{PREFIX}*"):
                with suppress(OSError), _locked(leftover, fcntl.LOCK_EX | fcntl.LOCK_NB):
                    shutil.rmtree(leftover)
            folder = Path(tempfile.mkdtemp(prefix=PREFIX, dir=parent))
            stack.enter_context(_locked(folder, fcntl.LOCK_EX))
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
        yield folder


@contextmanager
def _locked(folder: Path, operation: int) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, operation)
        yield
    finally:
        os.close(descriptor)
