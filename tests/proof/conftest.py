from pathlib import Path

import pytest


@pytest.fixture
def format1():
    """An invented model and its certificates, as format 1 wrote them. They are never to be regenerated."""
    return Path(__file__).parent / "format1"
