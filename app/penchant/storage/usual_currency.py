"""Corrects the guess at an installation's currency, so that one early order, from anybody, does not settle it."""

from collections import Counter
from collections.abc import Collection
from datetime import UTC, datetime

from sqlalchemy import Connection, select

from penchant.domain.money import Currencies
from penchant.domain.settings import Settings
from penchant.storage import currencies, settling
from penchant.storage.database import Database
from penchant.storage.metadata import pages
from penchant.storage.orders import named_in_a_currency, orders

LATEST_ORDERS, LEAST_SOURCES, LEAD = 1000, 5, 2


def follow(database: Database, _settings: Settings, _now: datetime) -> None:
    """Until the operator names one, it is the currency with over twice the sources of the present one."""
    with database.read() as connection:
        if (usual := _clearly_more_usual(connection)) is None:
            return
    with database.write() as connection:
        settling.exclude_others(connection)
        currencies.put(connection, Currencies(currency=usual), currencies.GUESSED)
        ids = named_in_a_currency(connection, datetime(1970, 1, 1, tzinfo=UTC))
    convert_in_steps(database, ids)


def convert_in_steps(database: Database, order_ids: Collection[str]) -> None:
    """Converts these orders anew, in short transactions."""
    for some in pages(order_ids, settling.ORDERS_AT_ONCE):
        with database.write() as connection:
            settling.convert_anew(connection, some)


def _clearly_more_usual(connection: Connection) -> str | None:
    """Each order from a back end is a source, and so is each browser's address."""
    if currencies.is_named(connection):
        return None
    latest = (
        select(*orders.c["currency", "rate", "address_hash", "id"]).order_by(orders.c.at.desc()).limit(LATEST_ORDERS)
    )
    sources = {(None if rate else code, address or order) for code, rate, address, order in connection.execute(latest)}
    counts = Counter(code for code, _ in sources)
    added_up = counts.pop(None, 0)
    return next(
        (code for code, count in counts.most_common(1) if count >= LEAST_SOURCES and count > LEAD * added_up), None
    )
