"""Keeps erased people out of every kind's training, however old the data."""

from collections.abc import Collection
from datetime import UTC, datetime, timedelta
from functools import partial

from pydantic import BaseModel

from penchant.domain.kinds import KINDS, Kind
from penchant.domain.people import IdKind
from penchant.storage.database import Database
from penchant.storage.privacy import erasure, version_rows
from penchant.storage.privacy.sqlite_wipe import wipe_deleted
from penchant.tables import roles
from penchant.tables.partition import Screen
from penchant.tables.table import Table

CLOCK_SLACK = timedelta(minutes=1)
"""The erasure may have been timed on another host."""
_VAGUE_HEADERS = ("customer", "client", "user", "member")


def without_erased(table: Table, database: Database, kind: str, options: BaseModel) -> Table:
    """The same table, which from now on leaves out their rows. If nobody was erased, it is untouched."""
    with database.read() as connection:
        ledger = erasure.ledger(connection)
    if ledger:
        table.leave_out(_screens(table.columns, ledger, KINDS[kind], options))
    return table


def leave_out_customers(table: Table, database: Database, column: str) -> None:
    """From now on, the table leaves out the rows whose `column` names a customer who was erased."""
    with database.read() as connection:
        ledger = erasure.ledger(connection)
    if ledger:
        table.leave_out({column: partial(ledger.erased, "customer")})


def clean_draft(database: Database, draft_id: int, started: datetime) -> None:
    """Removes whoever was erased while the training ran. An erasure that comes later finds the draft by itself."""
    with database.read() as connection:
        ledger = erasure.ledger(connection, since=started - CLOCK_SLACK)
    if not ledger:
        return
    ids = version_rows.remove_from_tables(database, draft_id, ledger)
    if version_rows.remove(database, version_rows.erased_in(ledger), datetime.now(UTC), draft_id) or ids:
        wipe_deleted(database, ids)


def _screens(columns: list[str], ledger: erasure.Ledger, kind: Kind, options: BaseModel) -> dict[str, Screen]:
    """The column that was named as the customer's, or else those whose headers say so; and visitors and sessions."""
    found: dict[str, IdKind] = dict.fromkeys(roles.candidates("session", columns), "session")
    customers = roles.candidates("customer", columns)
    # A file without visitors has its customers stand in for them, and those are not visitors' ids.
    found |= {name: "visitor" for name in roles.candidates("visitor", columns) if name not in customers}
    given = getattr(options, kind.customer_option, None)
    named = [name for name in columns if given and roles.squeeze(name) == roles.squeeze(given)]
    found |= dict.fromkeys(named or customers, "customer")
    screens: dict[str, Screen] = {name: partial(ledger.erased, id_kind) for name, id_kind in found.items()}
    if kind.takes_any_column and not named:
        vague = [name for name in customers if roles.squeeze(name) in _VAGUE_HEADERS]
        screens |= dict.fromkeys(vague, partial(_unless_a_feature, ledger))
    return screens


def _unless_a_feature(ledger: erasure.Ledger, ids: list[str]) -> Collection[str]:
    """A column called `member` may hold a flag or a tier, and a 1 there is not customer 1."""
    return ledger.erased("customer", (text for text in ids if len(text) > 1))
