"""An upload notes whether an admin sent it. Only admins could before."""

import sqlalchemy as sa
from alembic import op


def upgrade() -> None:
    op.add_column("uploads", sa.Column("by_admin", sa.Boolean, nullable=False, server_default=sa.true()))
