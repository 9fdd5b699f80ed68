"""Teams, and records of other kinds than audits. All that is there goes to one team, so every key keeps its access."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    for table in ("models", "audits", "certificates", "api_keys"):
        op.add_column(table, sa.Column("team", sa.String(64), nullable=False, server_default="default"))
        op.create_index(f"ix_{table}_team", table, ["team"])
    op.add_column("api_keys", sa.Column("grants", sa.LargeBinary))
    op.add_column("audits", sa.Column("kind", sa.String(16), nullable=False, server_default="audit"))
    op.add_column("audits", sa.Column("models", sa.LargeBinary))
