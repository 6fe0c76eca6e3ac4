"""The changes that were asked for with an idempotency key."""

import sqlalchemy as sa
from alembic import op


def upgrade() -> None:
    op.create_table(
        "actions",
        sa.Column("digest", sa.Text, nullable=False),
        sa.Column("request", sa.Text, nullable=False),
        sa.Column("done", sa.Text, nullable=False),
        sa.Column("at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("digest", name="pk_actions"),
    )
    op.create_index("ix_actions_at", "actions", ["at"])
