"""The titles that people give to segments."""

import sqlalchemy as sa
from alembic import op


def upgrade() -> None:
    op.create_table(
        "segment_titles",
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("document", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("name", name="pk_segment_titles"),
    )
