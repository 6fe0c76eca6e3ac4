"""Offers that favoured high margins, in placements and in experiments' arms, are now ranked by profit."""

import json

import sqlalchemy as sa
from alembic import op


def upgrade() -> None:
    _convert("placements", "experiences")
    _convert("experiments", "arms")


def _convert(name: str, holders: str) -> None:
    connection, table = op.get_bind(), sa.table(name, sa.column("name"), sa.column("document"))
    for key, text in connection.execute(sa.select(table)).all():
        document = json.loads(text)
        for holder in document[holders]:
            if (offers := holder.get("offers")) and offers.pop("margin_boost", 0):
                offers["rank_by"] = "profit"
        connection.execute(table.update().where(table.c.name == key).values(document=json.dumps(document)))
