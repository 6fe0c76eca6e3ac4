"""What every table is declared with. Tables stand beside their queries; `schema` gathers them."""

from collections.abc import Collection, Iterator, Sequence
from datetime import UTC, datetime
from itertools import islice
from types import NoneType, UnionType
from typing import Any, Literal, TypeVar, Union, get_args, get_origin, get_type_hints

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    Connection,
    DateTime,
    Dialect,
    Double,
    MetaData,
    Table,
    Text,
    TypeDecorator,
)
from sqlalchemy.dialects import postgresql, sqlite

IDS_AT_ONCE = 5000
Id = TypeVar("Id")

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "ix": "ix_%(table_name)s_%(column_0_N_name)s",
        "uq": "uq_%(table_name)s_%(column_0_N_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
    }
)


class Moment(TypeDecorator[datetime]):
    """An instant, in UTC on the way in and out. SQLite would drop the zone."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


def columns_of(row: type, key: Sequence[str]) -> Iterator[Column[Any]]:
    """The columns that hold a dataclass's fields. A field that may be None may be null."""
    json = JSON(none_as_null=True)
    types: dict[Any, Any] = {str: Text, Literal: Text, float: Double, bool: Boolean, datetime: Moment}
    for name, hint in get_type_hints(row).items():
        first, *others = get_args(hint) if get_origin(hint) in (Union, UnionType) else [hint]
        stored_as = types.get(get_origin(first) or first, json)
        yield Column(name, stored_as, primary_key=name in key, nullable=NoneType in others)


def parent_of(table: Table) -> str:
    """The name under which Postgres stores a declared table's rows."""
    return str(table.info["partitioned"])


def latest_of(table: Table) -> str:
    """The name of the partition that takes a declared table's new rows on Postgres."""
    return f"{parent_of(table)}_latest"


def pages(ids: Collection[Id | None], size: int = IDS_AT_ONCE) -> Iterator[list[Id]]:
    """The ids that are not None, in lists short enough for an SQL `IN`."""
    known = (one for one in ids if one is not None)
    return iter(lambda: list(islice(known, size)), [])


def upsert(connection: Connection, table: Table) -> postgresql.Insert | sqlite.Insert:
    """An INSERT that has `on_conflict_do_update` and `on_conflict_do_nothing`, in the connection's dialect."""
    return sqlite.insert(table) if connection.dialect.name == "sqlite" else postgresql.insert(table)


def put_row(connection: Connection, table: Table, **row: object) -> None:
    """Inserts the row, or overwrites the one that has its key."""
    statement = upsert(connection, table).values(row)
    others = {name: value for name, value in row.items() if not table.c[name].primary_key}
    connection.execute(statement.on_conflict_do_update(index_elements=table.primary_key, set_=others))
