"""What other systems and imported files say of customers: a row for each customer."""

from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import Any, NamedTuple

from sqlalchemy import (
    JSON,
    Column,
    Connection,
    Integer,
    Row,
    Table,
    Text,
    bindparam,
    cast,
    delete,
    select,
    update,
)

from penchant.storage.metadata import Moment, metadata, upsert
from penchant_models.values import Value

customer_traits = Table(
    "customer_traits",
    metadata,
    Column("customer_id", Text, primary_key=True),
    Column("traits", JSON, nullable=False),
    Column("audiences", JSON, nullable=False),
    Column("times", JSON, nullable=False),
    Column("imported_at", Moment),
    Column("reported_at", Moment, nullable=False),
    Column("revision", Integer, nullable=False),
)
"""`traits` and `audiences` are values by folded name.

`times` has the sender's time for each `traits.NAME` and `audiences.NAME`. A trait without one came from a file, and
counts as of `imported_at`. `reported_at` is when anything was last said of the customer, and `revision` rises then.
"""

GROUPS = "traits", "audiences"
_NO_FACTS: dict[str, dict[str, Value]] = {column: {} for column in (*GROUPS, "times")}


class Trait(NamedTuple):
    value: Value
    at: datetime


def as_json(connection: Connection, customer_ids: Sequence[str]) -> Sequence[Row[*tuple[Any, ...]]]:
    """Each one's `customer_id` and `revision`, and the JSON text of each of `GROUPS`."""
    texts = (cast(customer_traits.c[group], Text) for group in GROUPS)
    query = select(*customer_traits.c["customer_id", "revision"], *texts)
    return connection.execute(query.where(customer_traits.c.customer_id.in_(customer_ids))).all()


def hold(connection: Connection, customer_ids: Iterable[str], now: datetime) -> dict[str, dict[str, Trait]]:
    """Locks these customers' rows for `put`, and gives their facts by `traits.NAME` and `audiences.NAME`.

    Tools send only what has changed, so this also vouches for all that is held of each.
    """
    rows = [{"customer_id": one, "reported_at": now, "revision": 1, **_NO_FACTS} for one in sorted(customer_ids)]
    if not rows:
        return {}
    renewal = {"reported_at": now, "revision": customer_traits.c.revision + 1}
    statement = upsert(connection, customer_traits).on_conflict_do_update(index_elements=["customer_id"], set_=renewal)
    return {row.customer_id: _facts(row) for row in connection.execute(statement.returning(customer_traits), rows)}


def put(connection: Connection, held: Mapping[str, Mapping[str, Trait]]) -> None:
    """Replaces all the facts of the customers that `hold` gave."""
    theirs = customer_traits.c.customer_id == bindparam("whose")
    if known := [{"whose": customer_id, **_columns(facts)} for customer_id, facts in held.items() if facts]:
        connection.execute(update(customer_traits).where(theirs), known)
    if blank := [{"whose": customer_id} for customer_id, facts in held.items() if not facts]:
        connection.execute(delete(customer_traits).where(theirs), blank)


def earliest(row: Mapping[str, Any]) -> datetime | None:
    """The time of the oldest fact in a customer's row."""
    return min(filter(None, [row["imported_at"], *map(datetime.fromisoformat, row["times"].values())]), default=None)


def _facts(row: Row[Any]) -> dict[str, Trait]:
    values = {f"{group}.{name}": value for group in GROUPS for name, value in getattr(row, group).items()}
    times = {name: datetime.fromisoformat(at) for name, at in row.times.items()}
    return {name: Trait(values.get(name), times.get(name, row.imported_at)) for name in values | times}


def _columns(facts: Mapping[str, Trait]) -> dict[str, dict[str, Value]]:
    columns: dict[str, dict[str, Value]] = {column: {} for column in _NO_FACTS}
    for name, (value, at) in facts.items():
        group, _, own_name = name.partition(".")
        columns[group][own_name], columns["times"][name] = value, at.isoformat()
    return columns
