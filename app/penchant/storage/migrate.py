"""Brings a database up to this release's schema, and refuses one that a later release wrote."""

import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager

from sqlalchemy import Connection, Engine, inspect, text

from penchant.domain.errors import Conflict
from penchant_migrations import REVISIONS

SCRIPTS = "penchant_migrations:"
_LOCK = int.from_bytes(b"penchant")
_UNFINISHED = "unfinished_upgrade"
"""This empty table stands from the change of the schema until the orders are settled and the ships written."""


def revision_of(connection: Connection) -> str | None:
    """Answers without Alembic, whose import would slow every command."""
    if not inspect(connection).has_table("alembic_version"):
        return None
    revision: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    if revision is not None and revision not in REVISIONS:
        raise Conflict(
            f"The database has schema {revision}, which this release of Penchant does not know. Upgrade Penchant."
        )
    return revision


def is_current(connection: Connection) -> bool:
    return revision_of(connection) == REVISIONS[-1] and not inspect(connection).has_table(_UNFINISHED)


def migrate(engine: Engine, writing: Callable[[], AbstractContextManager[Connection]]) -> None:
    """`writing` gives a transaction. Of processes that start together, one migrates and the rest wait.

    The schema changes in one transaction. What takes long is done before or after it, and is taken up again if the
    process is killed.
    """
    from penchant.storage.settling import settle_the_rest
    from penchant.storage.shipments import write_earlier_ships
    from penchant_migrations.steps_0002 import orders

    with _alone(engine):
        with engine.connect() as connection:
            may_be_in_use = engine.dialect.name == "postgresql" and revision_of(connection) == "0001"
        if may_be_in_use:
            orders.prepare(engine)
        with writing() as connection:
            if revision_of(connection) != REVISIONS[-1]:  # another process, perhaps of a later release, may come first
                upgrade_to(connection, "head")
        with writing() as connection:
            if not is_current(connection):
                settle_the_rest(connection)
                write_earlier_ships(connection)
                connection.exec_driver_sql(f"DROP TABLE {_UNFINISHED}")


@contextmanager
def _alone(engine: Engine) -> Iterator[None]:
    """The lock is a transaction's, which a pooler respects. An index build would wait for a query that waits for it."""
    with engine.connect() as holder:
        if engine.dialect.name == "postgresql":
            holder.exec_driver_sql("SET LOCAL idle_in_transaction_session_timeout = 0")
            while not holder.exec_driver_sql(f"SELECT pg_try_advisory_xact_lock({_LOCK})").scalar():
                time.sleep(0.1)
        yield


def upgrade_to(connection: Connection, revision: str) -> None:
    from alembic.command import upgrade
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", SCRIPTS)
    upgrade(config, revision)
