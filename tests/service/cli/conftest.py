import pytest

from tests.service.cli.running import Desk


@pytest.fixture
def desk(tmp_path):
    return Desk(tmp_path)
