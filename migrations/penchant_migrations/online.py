"""Changes to a Postgres that servers are using, none of which holds them up for more than a moment."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

import sqlalchemy as sa
from alembic import op
from alembic.migration import MigrationContext
from alembic.operations import Operations

LOCK_WAIT_MS, LOCK_TRIES = 200, 600
_LOCK_NOT_AVAILABLE = "55P03"

_IS_BEING_BUILT = sa.text("SELECT 1 FROM pg_stat_progress_create_index WHERE index_relid = to_regclass(:name)")
_IS_VALID = sa.text("SELECT indisvalid FROM pg_index WHERE indexrelid = to_regclass(:name)")


@contextmanager
def transaction(engine: sa.Engine) -> Iterator[None]:
    """A transaction of its own, in which `alembic.op` works."""
    with engine.begin() as connection, Operations.context(MigrationContext.configure(connection)):
        op.execute("SET LOCAL jit = off; SET LOCAL enable_seqscan = off")  # new columns have no statistics yet
        yield


def lock_briefly(*tables: str) -> None:
    """Takes the tables, all or none. Writers queue behind a lock that is waited for, so each wait is short."""
    connection = op.get_bind()
    for tries_left in reversed(range(LOCK_TRIES if connection.dialect.name == "postgresql" else 0)):
        try:
            with connection.begin_nested():
                op.execute(f"SET LOCAL lock_timeout = {LOCK_WAIT_MS}; LOCK TABLE {', '.join(tables)}")
                op.execute("SET LOCAL lock_timeout = DEFAULT")
            return
        except sa.exc.OperationalError as error:
            if not tries_left or getattr(error.orig, "sqlstate", None) != _LOCK_NOT_AVAILABLE:
                raise
        time.sleep(4 * LOCK_WAIT_MS / 1000)


def build_index(engine: sa.Engine, name: str, definition: str, *, unique: bool = False) -> None:
    """Builds it while writers go on. A killed process's build may still be running, or be half done."""
    with engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        while connection.scalar(_IS_BEING_BUILT, {"name": name}):
            time.sleep(0.2)
        if not connection.scalar(_IS_VALID, {"name": name}):
            connection.exec_driver_sql(f"DROP INDEX CONCURRENTLY IF EXISTS {name}")
            connection.exec_driver_sql(f"CREATE {'UNIQUE ' * unique}INDEX CONCURRENTLY {name} ON {definition}")
