"""The catalogue. Each row carries the stock revision that last changed it, so that servers fetch only the news."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    Connection,
    Float,
    Integer,
    Table,
    Text,
    delete,
    false,
    func,
    select,
    text,
)

from penchant.domain.catalogue import MAX_ATTRIBUTES, Item
from penchant.storage import revisions
from penchant.storage.metadata import metadata, upsert
from penchant_models.errors import BadInput
from penchant_models.values import item_key

items = Table(
    "items",
    metadata,
    Column("folded", Text, primary_key=True),
    Column("item", Text, nullable=False),
    Column("name", Text),
    Column("category", Text),
    Column("price", Float),
    Column("margin", Float),
    Column("stock", Integer),
    Column("url", Text),
    Column("image", Text),
    Column("hidden", Boolean, nullable=False, server_default=false()),
    Column("sensitive", Boolean, nullable=False, server_default=false()),
    Column("revision", BigInteger, nullable=False, index=True),
    Column("attributes", JSON(none_as_null=True)),
    Column("added", BigInteger, nullable=False, server_default="0"),
)
"""`added` is the stock revision that first listed the item."""
_FIELDS = [items.c[field] for field in Item.model_fields]


def changed_since(connection: Connection, stock_revision: int = 0, *more: str) -> Iterator[Sequence[object]]:
    """Rows of `folded`, the fields of `Item` and `more` columns. A deletion raises the catalogue revision instead."""
    query = select(items.c.folded, *_FIELDS, *(items.c[name] for name in more)).where(items.c.revision > stock_revision)
    yield from connection.execute(query, execution_options={"yield_per": 5000})


def count(connection: Connection) -> int:
    return connection.execute(select(func.count()).select_from(items)).scalar_one()


def has_offers(connection: Connection) -> bool:
    """Whether the catalogue lists items to offer, and is not only a way to keep some out."""
    keeps_out = items.c.hidden | items.c.sensitive | (func.coalesce(items.c.stock, 1) <= 0)
    is_described = items.c.name.is_not(None) | items.c.price.is_not(None)
    return connection.scalar(select(items.c.folded).where(~keeps_out | is_described).limit(1)) is not None


def share_with_profit(connection: Connection) -> float:
    """The share of the items that are not hidden which have both a price and a margin."""
    query = select(func.count(items.c.price * items.c.margin), func.count()).where(~items.c.hidden)
    known, listed = connection.execute(query).one()
    return float(known / listed) if listed else 0.0


def find(connection: Connection, ids: Iterable[str]) -> dict[str, Item]:
    """The items that are in the catalogue, by folded id."""
    rows = connection.execute(select(*_FIELDS).where(items.c.folded.in_([item_key(item) for item in ids])))
    return {item_key(row["item"]): Item(**row) for row in rows.mappings()}


def page(connection: Connection, search: str, limit: int, offset: int) -> list[Item]:
    query = select(*_FIELDS).order_by(items.c.folded).limit(limit).offset(offset)
    for word in search.split():
        query = query.where(
            items.c.item.icontains(word, autoescape=True) | items.c.name.icontains(word, autoescape=True)
        )
    return [Item(**row) for row in connection.execute(query).mappings()]


def categories(connection: Connection) -> list[str]:
    return sorted(connection.scalars(select(items.c.category).where(items.c.category != "").distinct()))


def merge(connection: Connection, changes: Sequence[Item]) -> None:
    """Adds the items, or sets the fields and the attributes that each change names."""
    revision = revisions.bump(connection, "stock")  # which also makes other writers wait
    changing = [item_key(change.item) for change in changes if change.attributes]
    held = dict(
        connection.execute(select(items.c.folded, items.c.attributes).where(items.c.folded.in_(changing))).all()
    )
    for named, run in groupby(changes, key=_named_by):
        statement, rows = upsert(connection, items), []
        updates = {field: statement.excluded[field] for field in named - {"item"} | {"revision"}}
        for change in run:
            folded, attributes = item_key(change.item), None
            if change.attributes:
                attributes = held[folded] = _merged(held.get(folded) or {}, change)
            rows.append(
                {**vars(change), "attributes": attributes, "folded": folded, "revision": revision, "added": revision}
            )
        connection.execute(statement.on_conflict_do_update(index_elements=["folded"], set_=updates), rows)


def _named_by(change: Item) -> set[str]:
    return change.model_fields_set | {"attributes"} if change.attributes else change.model_fields_set - {"attributes"}


def _merged(held: dict[str, object], change: Item) -> dict[str, object] | None:
    attributes = {name: value for name, value in (held | change.attributes).items() if value is not None}
    if len(attributes) > MAX_ATTRIBUTES:
        raise BadInput(
            f"{change.item!r} would have {len(attributes)} attributes, and may have {MAX_ATTRIBUTES}.", "attributes"
        )
    return attributes or None


def attribute_names(connection: Connection) -> list[str]:
    """Every attribute that some item has, the commonest first."""
    query = "SELECT key FROM items, json_each(attributes) GROUP BY key ORDER BY count(*) DESC, key"
    return list(connection.scalars(text(query)))


def remove(connection: Connection, item: str) -> bool:
    revisions.bump(connection, "catalogue")
    return connection.execute(delete(items).where(items.c.folded == item_key(item))).rowcount > 0
