"""A model notes its place among those that have gone live. Earlier ones share the first, in order of name."""

import sqlalchemy as sa
from alembic import op


def upgrade() -> None:
    op.add_column("models", sa.Column("seniority", sa.Integer, nullable=False, server_default="0"))
