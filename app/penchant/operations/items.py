"""Keeping the catalogue."""

from collections.abc import Iterator, Sequence
from itertools import chain, islice
from pathlib import Path
from typing import Any

import orjson
from pydantic import ValidationError
from sqlalchemy import Connection

from penchant.domain.catalogue import MAX_ATTRIBUTES, MAX_ITEMS, Item
from penchant.domain.errors import Conflict, NotFound
from penchant.domain.imports import ItemColumns, LoadedItems
from penchant.domain.reading import ReadOptions
from penchant.domain.validation import complaint
from penchant.operations.installation import Installation
from penchant.storage import catalogue, revisions
from penchant_models.config import Strict
from penchant_models.errors import BadInput, Option
from penchant_models.summary import counted
from penchant_models.values import item_key

BATCH_ITEMS = 5000


class ItemPage(Strict):
    total: int
    """In the whole catalogue."""
    items: list[Item]


def page(installation: Installation, search: str = "", limit: int = 100, offset: int = 0) -> ItemPage:
    with installation.database.read() as connection:
        return ItemPage(total=catalogue.count(connection), items=catalogue.page(connection, search, limit, offset))


def get(installation: Installation, item: str) -> Item:
    with installation.database.read() as connection:
        found = catalogue.find(connection, [item])
    if not found:
        raise _missing(item)
    return found[item_key(item)]


def merge(installation: Installation, changes: Sequence[Item]) -> None:
    """Adds the items, or sets the fields that each change names."""
    for start in range(0, len(changes), BATCH_ITEMS):
        with installation.database.write() as connection:
            _store(installation, connection, changes[start : start + BATCH_ITEMS], start)


def edit(installation: Installation, was: Item | None, wanted: Item) -> Item:
    """Sets only the fields in which `wanted` differs from what was shown, so a new price undoes no sale's stock.

    It is refused if one of those has changed since. Without `was`, the item must be new.
    """
    named = wanted.model_dump(exclude_unset=True)
    changed = {field: value for field, value in named.items() if was is None or value != getattr(was, field)}
    with installation.database.write() as connection:
        revisions.bump(connection, "stock")  # so that other writers wait
        current = catalogue.find(connection, [wanted.item]).get(item_key(wanted.item))
        seen, held = (each and Item(**each.model_dump(include={"item", *changed})) for each in (was, current))
        installation.expecting(seen).expect(f"the item {wanted.item}", held)
        _store(installation, connection, [Item.model_validate(changed | {"item": wanted.item})])
    return get(installation, wanted.item)


def _store(installation: Installation, connection: Connection, batch: Sequence[Item], stored: int = 0) -> None:
    grows = len(catalogue.find(connection, (change.item for change in batch))) < len(batch)
    catalogue.merge(connection, batch)
    if grows and catalogue.count(connection) > MAX_ITEMS:
        raise Conflict(f"The catalogue is limited to {MAX_ITEMS:,} items. {stored:,} of these were stored.")
    # Stock moves all day, and would bury the rest of the log.
    if any(change.model_fields_set - {"item", "stock"} for change in batch):
        installation.log(connection, "change items", batch[0].item if len(batch) == 1 else f"{len(batch):,}")


def delete(installation: Installation, item: str) -> None:
    with installation.database.write() as connection:
        if not catalogue.remove(connection, item):
            raise _missing(item)
        installation.log(connection, "delete item", item)


def import_file(installation: Installation, data: str, reading: ReadOptions, columns: ItemColumns) -> LoadedItems:
    """Checks every row before it stores any. Fields that the file has no column for keep their values."""
    from penchant.tables.products import NUMBER, read_products
    from penchant.tables.reader import open_table
    from penchant.tables.source import listed

    table = open_table(data, reading)
    given = columns.model_dump(exclude={"drop"})
    products = read_products(table, given, installation.now().date(), columns.drop)
    rows, attributes = products.items, products.attributes
    if rows.height > MAX_ITEMS:
        raise BadInput(f"The file has {rows.height:,} items, and the catalogue is limited to {MAX_ITEMS:,}.")
    merge(installation, [_item(row.pop(NUMBER), row) for row in products.rows()])
    notes = list(table.notes)
    if "cost" in rows.columns:
        notes.append("Margins were worked out from cost and price, where an item has both.")
    if attributes.kept:
        unset = ", ".join(str(Option(field)) for field in given if field not in rows.columns)
        advice = f" To use one as a field, name it with {unset}." if unset else ""
        notes.append(f"Kept as attributes: {listed(list(attributes.kept), 20)}.{advice}")
    if attributes.left_out:
        names = listed(list(attributes.left_out), 20)
        notes.append(f"Left out, where too long or nested for an attribute, or named like a field: {names}.")
    return LoadedItems(summary=f"Stored {counted(rows.height, 'item')}.", notes=notes, items=rows.height)


def allow_ranking_by_profit(installation: Installation) -> bool:
    """Whether four items in five have a price and a margin. The others would be offered last."""
    with installation.database.read() as connection:
        return catalogue.share_with_profit(connection) >= 0.8


def attribute_names(installation: Installation) -> list[str]:
    """Every attribute that some item has, the commonest first."""
    with installation.database.read() as connection:
        return catalogue.attribute_names(connection)


def export(installation: Installation, out: Path) -> int:
    """Writes the catalogue, with a column for each attribute, as a file that `import_file` reads back."""
    import polars as pl

    from penchant.tables.writer import write_table

    schema: dict[str, Any] = dict.fromkeys(list(Item.model_fields)[:-1], pl.String)
    schema |= {
        "price": pl.Float64,
        "margin": pl.Float64,
        "stock": pl.Int64,
        "hidden": pl.Boolean,
        "sensitive": pl.Boolean,
    }
    with installation.database.read() as connection:
        names = catalogue.attribute_names(connection)
        schema |= dict.fromkeys(names, pl.String)
        rows = ([*fields, *_cells(held or {}, names)] for _, *fields, held in catalogue.changed_since(connection))
        batches = chain([[]], iter(lambda: list(islice(rows, BATCH_ITEMS)), []))
        return write_table((pl.DataFrame(batch, schema, orient="row") for batch in batches), out)


def _cells(attributes: Any, names: list[str]) -> Iterator[str | None]:
    for value in map(attributes.get, names):
        yield value if value is None or isinstance(value, str) else orjson.dumps(value).decode()


def _item(number: int, row: dict[str, Any]) -> Item:
    if (count := sum(value is not None for value in row["attributes"].values())) > MAX_ATTRIBUTES:
        raise BadInput(
            f"Row {number:,} has {count} attributes, and an item may have {MAX_ATTRIBUTES}. "
            f"Leave columns out with {Option('drop')}. Nothing was stored.",
            "drop",
        )
    if not row["attributes"]:
        del row["attributes"]
    for flag in row.keys() & {"hidden", "sensitive"}:
        row[flag] = bool(row[flag])
    try:
        return Item.model_validate(row)
    except ValidationError as error:
        problem = error.errors()[0]
        field, value = str(problem["loc"][0]), problem["input"]
        fault = f"has no {field}" if value is None else f"has the {field} {value!r}: {complaint(problem)}"
        hint = " A margin is a share of the price, such as 0.35 or 35%." if field == "margin" else ""
        raise BadInput(f"Row {number:,} {fault}.{hint} Nothing was stored.", field) from None


def _missing(item: str) -> NotFound:
    return NotFound(f"There is no item {item!r} in the catalogue.")
