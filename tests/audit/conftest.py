import pytest

from tests.audit.bank import Bank


@pytest.fixture
def bank(tmp_path):
    return Bank(tmp_path)
