"""Keeping the catalogue."""

from collections.abc import Sequence

from pydantic import ValidationError

from penchant.domain.catalogue import MAX_ITEMS, Item
from penchant.domain.errors import Conflict, NotFound
from penchant.domain.imports import ItemColumns, LoadedItems
from penchant.domain.reading import ReadOptions
from penchant.domain.validation import complaint
from penchant.operations.installation import Installation
from penchant.storage import catalogue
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
        batch = changes[start : start + BATCH_ITEMS]
        with installation.database.write() as connection:
            grows = len(catalogue.find(connection, (change.item for change in batch))) < len(batch)
            catalogue.merge(connection, batch)
            if grows and catalogue.count(connection) > MAX_ITEMS:
                raise Conflict(f"The catalogue is limited to {MAX_ITEMS:,} items. {start:,} of these were stored.")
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
    products = read_products(table, dict(columns), installation.now().date())
    rows = products.items
    if len(products.used) == 1 and len(table.columns) > 1:
        raise BadInput(
            "Only the item's column was recognised. "
            f"Name the others with options such as {Option('stock')} or {Option('price')}. "
            f"The columns are: {', '.join(table.columns)}."
        )
    if rows.height > MAX_ITEMS:
        raise BadInput(f"The file has {rows.height:,} items, and the catalogue is limited to {MAX_ITEMS:,}.")
    merge(installation, [_item(row.pop(NUMBER), row) for row in rows.iter_rows(named=True)])
    notes = list(table.notes)
    if unused := [name for name in table.columns if name not in products.used]:
        unset = ", ".join(str(Option(field)) for field, _ in columns if field not in rows.columns)
        notes.append(f"Not used: {listed(unused, 20)}." + (f" To use a column, name it with {unset}." if unset else ""))
    return LoadedItems(summary=f"Stored {counted(rows.height, 'item')}.", notes=notes, items=rows.height)


def _item(number: int, row: dict[str, object]) -> Item:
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
