"""Brings a database up to this release's schema, and refuses one that a later release wrote."""

from sqlalchemy import Connection, func, inspect, select, text

from penchant.domain.errors import Conflict
from penchant_migrations import REVISIONS

SCRIPTS = "penchant_migrations:"
_LOCK = int.from_bytes(b"penchant")


def is_current(connection: Connection) -> bool:
    """Answers without Alembic, whose import would slow every command."""
    if not inspect(connection).has_table("alembic_version"):
        return False
    revision = connection.scalar(text("SELECT version_num FROM alembic_version"))
    if revision is not None and revision not in REVISIONS:
        raise Conflict(
            f"The database has schema {revision}, which this release of Penchant does not know. Upgrade Penchant."
        )
    return bool(revision == REVISIONS[-1])


def migrate(connection: Connection) -> None:
    """Runs inside the caller's write transaction. Of replicas that start together, one migrates and the rest wait."""
    if connection.dialect.name == "postgresql":
        connection.execute(select(func.pg_advisory_xact_lock(_LOCK)))
    if is_current(connection):  # another replica, perhaps of a later release, came first
        return
    from penchant.storage.settling import settle_the_rest

    upgrade_to(connection, "head")
    settle_the_rest(connection)


def upgrade_to(connection: Connection, revision: str) -> None:
    from alembic.command import upgrade
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", SCRIPTS)
    upgrade(config, revision)
