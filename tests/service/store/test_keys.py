import pytest

from surefoot.errors import InputError
from surefoot_service.store import keys
from surefoot_service.store.roles import Role
from surefoot_service.store.tables import api_keys


def test_a_secret_finds_its_key_and_is_not_stored(database):
    key, secret = keys.create(database, "ada", Role.ANALYST)
    assert keys.find(database, secret) == key
    assert keys.find(database, secret[:-1]) is None
    with database.connect() as connection:
        row = connection.execute(api_keys.select()).one()
    assert secret[3:] not in repr(row)
    assert keys.find(database, row.digest) is None


def test_revoking_the_last_key_leaves_keys_required(database):
    assert not keys.required(database)
    _, secret = keys.create(database, "ada", Role.ADMIN)
    keys.revoke(database, "ada")
    assert keys.find(database, secret) is None
    assert keys.required(database)


def test_revoking_needs_one_match(database):
    first, _ = keys.create(database, "pipeline", Role.ANALYST)
    second, secret = keys.create(database, "pipeline", Role.ANALYST)
    with pytest.raises(InputError, match=f"{first.id}, {second.id}"):
        keys.revoke(database, "pipeline")
    with pytest.raises(InputError, match="Did you mean 'pipeline'"):
        keys.revoke(database, "pipline")
    keys.revoke(database, first.id)
    assert keys.find(database, secret) == second


@pytest.mark.parametrize("name", ["", "a" * 101, "bell\a", "nul\0"])
def test_a_name_must_be_printable(database, name):
    with pytest.raises(InputError, match="printable"):
        keys.create(database, name, Role.ADMIN)
