import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def shared():
    """The folder of networks with known answers and real files. Tests that need it skip without it."""
    folder = os.environ.get("SUREFOOT_SHARED")
    if not folder:
        pytest.skip("SUREFOOT_SHARED is not set")
    return Path(folder).resolve()
