import stat

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from surefoot.errors import InputError
from surefoot_service.store import keys
from surefoot_service.store.database import open_database
from surefoot_service.store.roles import Role
from surefoot_service.store.scratch import PREFIX, scratch_folder
from surefoot_service.store.tables import metadata


def test_the_migrations_make_exactly_the_tables(database):
    with database.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), metadata) == []
    for table in metadata.sorted_tables:
        made = sa.inspect(database).get_pk_constraint(table.name)["constrained_columns"]
        assert made == table.primary_key.columns.keys()


def test_opening_again_keeps_what_was_stored(database, database_url, tmp_path):
    key, _ = keys.create(database, "ada", Role.ADMIN)
    again = open_database(tmp_path, database_url)
    assert keys.listing(again) == [key]
    again.dispose()


def test_a_database_from_a_later_release_is_refused(database, database_url, tmp_path):
    with database.begin() as connection:
        connection.execute(sa.text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(InputError, match="later version"):
        open_database(tmp_path, database_url)


@pytest.mark.parametrize("url", ["nonsense", "mysql://ada:hunter2@localhost/db", "sqlite://"])
def test_other_urls_are_refused_without_showing_a_password(url, tmp_path):
    with pytest.raises(InputError, match="must look like") as refusal:
        open_database(tmp_path, url)
    assert "hunter2" not in str(refusal.value)


def test_a_file_that_is_no_database_is_named(tmp_path):
    (tmp_path / "surefoot.db").write_text("not a database, but long enough to be read as a header")
    with pytest.raises(InputError, match=r"surefoot\.db.*not a database"):
        open_database(tmp_path)


def test_only_its_owner_can_read_the_default_database(tmp_path):
    open_database(tmp_path / "data?").dispose()
    assert stat.S_IMODE((tmp_path / "data?" / "surefoot.db").stat().st_mode) == 0o600


def test_scratch_folders_of_dead_servers_go_and_those_of_live_ones_stay(tmp_path):
    leftover = tmp_path / "scratch" / f"{PREFIX}dead"
    leftover.mkdir(parents=True)
    (leftover / "applicants.csv").touch()
    with scratch_folder(tmp_path) as first, scratch_folder(tmp_path) as second:
        assert set((tmp_path / "scratch").iterdir()) == {first, second}
    assert not any((tmp_path / "scratch").iterdir())


def test_what_else_the_scratch_folder_holds_is_left_alone(tmp_path):
    theirs = [tmp_path / "scratch" / name for name in ("thesis", "tmpk3j2h1g0")]
    for folder in theirs:
        folder.mkdir(parents=True)
    with scratch_folder(tmp_path):
        pass
    assert set((tmp_path / "scratch").iterdir()) == set(theirs)
