"""A server's own folder for files on their way between the database and its workers."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from surefoot.errors import InputError
from surefoot.records.folder import locked

PREFIX = "surefoot-server-"
"""Tells our folders from anything else that `scratch` may hold, as the data folder can be any folder."""


@contextmanager
def scratch_folder(data_dir: Path) -> Iterator[Path]:
    """The folder is locked while in use. Unlocked ones, which killed servers left, may hold personal data: they go."""
    parent = data_dir.resolve() / "scratch"
    parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with ExitStack() as stack:
        with locked(parent, wait=True):
            for leftover in parent.glob(f"{PREFIX}*"):
                with suppress(OSError, InputError), locked(leftover):
                    shutil.rmtree(leftover)
            folder = Path(tempfile.mkdtemp(prefix=PREFIX, dir=parent))
            stack.enter_context(locked(folder))
            stack.callback(shutil.rmtree, folder, ignore_errors=True)
        yield folder
