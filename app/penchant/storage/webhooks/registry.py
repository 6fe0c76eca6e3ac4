"""The webhooks themselves, and what has been announced already."""

from sqlalchemy import Column, Connection, Table, Text, select

from penchant.domain.webhooks import StoredWebhook
from penchant.storage.documents import Documents
from penchant.storage.metadata import metadata, upsert

webhooks = Documents("webhooks", "webhook", StoredWebhook)
webhook_marks = Table(
    "webhook_marks", metadata, Column("name", Text, primary_key=True), Column("value", Text, nullable=False)
)
"""How far the journal has been followed, and which verdicts have been announced."""


def enabled(connection: Connection) -> list[StoredWebhook]:
    return [webhook for webhook in webhooks.all(connection).values() if not webhook.disabled]


def bookmark(connection: Connection, name: str) -> str | None:
    value: str | None = connection.scalar(select(webhook_marks.c.value).where(webhook_marks.c.name == name))
    return value


def move_bookmark(connection: Connection, name: str, old: str | None, new: str) -> bool:
    """Moves a bookmark, unless it is no longer `old` because another worker did this work."""
    statement = upsert(connection, webhook_marks).values(name=name, value=new)
    statement = statement.on_conflict_do_update(
        index_elements=["name"], set_={"value": new}, where=webhook_marks.c.value == old
    )
    return connection.execute(statement.returning(webhook_marks.c.name)).first() is not None
