import os
import secrets

import pytest
import sqlalchemy as sa

from surefoot_service.store.database import open_database


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request, tmp_path):
    """An empty database: a new SQLite file, or a new schema in the PostgreSQL that SUREFOOT_TEST_POSTGRES names."""
    if request.param == "sqlite":
        yield f"sqlite:///{tmp_path}/surefoot.db"
        return
    if not os.environ.get("SUREFOOT_TEST_POSTGRES"):
        pytest.skip("SUREFOOT_TEST_POSTGRES is not set")
    url = sa.make_url(os.environ["SUREFOOT_TEST_POSTGRES"]).set(drivername="postgresql+psycopg")
    schema, admin = f"test_{secrets.token_hex(6)}", sa.create_engine(url, poolclass=sa.NullPool)
    with admin.begin() as connection:
        connection.execute(sa.schema.CreateSchema(schema))
    yield url.update_query_dict({"options": f"-csearch_path={schema}"}).render_as_string(hide_password=False)
    with admin.begin() as connection:
        connection.execute(sa.schema.DropSchema(schema, cascade=True))


@pytest.fixture
def database(database_url, tmp_path):
    engine = open_database(tmp_path, database_url)
    yield engine
    engine.dispose()
