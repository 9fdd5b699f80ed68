"""The tables. A change here needs a migration in migrations/versions/; a test compares the two."""

import json
import zlib
from datetime import UTC, datetime
from typing import Any

import sqlalchemy as sa

from surefoot_service.store.roles import DEFAULT_TEAM


class Packed(sa.TypeDecorator[Any]):
    """JSON as compressed bytes. Proofs shrink several times, and any text is safe: PostgreSQL's refuses NUL."""

    impl = sa.LargeBinary
    cache_ok = True

    def process_bind_param(self, value: Any, dialect: sa.Dialect) -> bytes | None:
        return None if value is None else zlib.compress(json.dumps(value, separators=(",", ":")).encode(), 1)

    def process_result_value(self, value: bytes | None, dialect: sa.Dialect) -> Any:
        return None if value is None else json.loads(zlib.decompress(value))


class Moment(sa.TypeDecorator[datetime]):
    """A time in UTC. SQLite forgets the zone, and PostgreSQL answers in the session's."""

    impl = sa.DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: sa.Dialect) -> datetime | None:
        if value is None:
            return None
        return value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC)


def now() -> datetime:
    return datetime.now(UTC)


def _file_table(name: str, owner: sa.Column[str]) -> sa.Table:
    """Files in parts, so that neither writing nor serving one holds it all in memory."""
    return sa.Table(
        name,
        metadata,
        sa.Column("owner", sa.ForeignKey(owner, ondelete="CASCADE"), primary_key=True),
        sa.Column("name", sa.String(255), primary_key=True),
        sa.Column("part", sa.Integer, primary_key=True),
        sa.Column("content", sa.LargeBinary, nullable=False),
    )


def _team() -> sa.Column[str]:
    return sa.Column("team", sa.String(64), nullable=False, server_default=DEFAULT_TEAM, index=True)


metadata = sa.MetaData()

models = sa.Table(
    "models",
    metadata,
    sa.Column("id", sa.String(64), primary_key=True),
    sa.Column("sha256", sa.String(64), nullable=False, index=True),
    sa.Column("name", sa.String(255), nullable=False),
    sa.Column("kind", sa.String(16), nullable=False),
    sa.Column("description", Packed, nullable=False),
    _team(),
    sa.Column("created_at", Moment, nullable=False, default=now),
)

model_files = _file_table("model_files", models.c.id)

audits = sa.Table(
    "audits",
    metadata,
    sa.Column("id", sa.String(32), primary_key=True),
    sa.Column("model", sa.String(64), nullable=False),
    sa.Column("state", sa.String(16), nullable=False, index=True),
    sa.Column("done", sa.Integer, nullable=False, default=0),
    sa.Column("total", sa.Integer, nullable=False),
    sa.Column("settings", Packed, nullable=False),
    sa.Column("inputs", Packed, nullable=False),
    sa.Column("summary", Packed),
    sa.Column("error", Packed),
    sa.Column("created_at", Moment, nullable=False, default=now),
    sa.Column("finished_at", Moment),
    _team(),
    sa.Column("kind", sa.String(16), nullable=False, server_default="audit"),
    sa.Column("models", Packed),
)

audit_rows = sa.Table(
    "audit_rows",
    metadata,
    sa.Column("audit", sa.ForeignKey(audits.c.id, ondelete="CASCADE"), primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("item", Packed, nullable=False),
    sa.Column("result", Packed),
    sa.Column("certificates", Packed),
)

audit_files = _file_table("audit_files", audits.c.id)

certificates = sa.Table(
    "certificates",
    metadata,
    sa.Column("id", sa.String(64), primary_key=True),
    sa.Column("content", sa.LargeBinary, nullable=False),
    _team(),
    sa.Column("created_at", Moment, nullable=False, default=now),
)

api_keys = sa.Table(
    "api_keys",
    metadata,
    sa.Column("id", sa.String(16), primary_key=True),
    sa.Column("name", sa.String(100), nullable=False),
    sa.Column("role", sa.String(16), nullable=False),
    sa.Column("digest", sa.String(64), nullable=False, index=True, unique=True),
    sa.Column("created_at", Moment, nullable=False, default=now),
    sa.Column("revoked_at", Moment),
    _team(),
    sa.Column("grants", Packed),
)
