"""A model notes its place among those that have gone live, and an exposure each model's segment or bin.

Earlier models share the first place, and so stay in order of name.
"""

import sqlalchemy as sa
from alembic import op


def upgrade() -> None:
    op.add_column("models", sa.Column("seniority", sa.Integer, nullable=False, server_default="0"))
    op.add_column("exposures", sa.Column("groups", sa.JSON))
