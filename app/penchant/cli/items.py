"""`penchant items`"""

from typing import Annotated

import typer

from penchant.cli.command import command
from penchant.cli.options import Data, Out, build
from penchant.cli.output import Answer, written
from penchant.domain.catalogue import Item
from penchant.domain.imports import ItemColumns
from penchant.domain.reading import ReadOptions
from penchant.operations import items
from penchant.operations.installation import Installation
from penchant_models.summary import Grid, Note, shown

app = typer.Typer()
ItemIds = Annotated[list[str], typer.Argument(metavar="ITEM...", help="The items' ids.")]


@command(app, "import")
def import_file(installation: Installation, data: Data, columns: ItemColumns, reading: ReadOptions) -> Answer:
    """Add or update items from a file. A file of ids and stock changes only the stock."""
    imported = items.import_file(installation, data, reading, columns)
    return Answer(imported, imported.blocks)


@command(app)
def export(installation: Installation, out: Out) -> Answer:
    """Write the catalogue to a file, with a column for each attribute."""
    return written(items.export(installation, out), out)


@command(app, "list")
def list_items(
    installation: Installation,
    search: Annotated[str, typer.Option(metavar="TEXT", help="Part of an id or a name.")] = "",
    limit: Annotated[int, typer.Option(ge=1, metavar="N", help="How many to list.")] = 50,
) -> Answer:
    """List the catalogue."""
    page = items.page(installation, search, limit)
    if not page.total:
        return Answer(page, [Note("The catalogue is empty. Fill it with `penchant items import`.")])
    return Answer(page, [_grid(page.items), Note(f"{len(page.items):,} of {page.total:,} items.", "quiet")])


@command(app, "set")
def set_items(
    installation: Installation,
    ids: ItemIds,
    stock: Annotated[int | None, typer.Option(metavar="N", help="At zero, it is not offered.")] = None,
    hidden: Annotated[bool | None, typer.Option("--hidden/--no-hidden", help="Never offer it.")] = None,
    sensitive: Annotated[
        bool | None, typer.Option("--sensitive/--no-sensitive", help="Never let it cause an offer.")
    ] = None,
) -> Answer:
    """Set the stock of some items, hide them, or mark them sensitive. They need not be in the catalogue yet."""
    given = dict.fromkeys(Item.model_fields) | {"stock": stock, "hidden": hidden, "sensitive": sensitive}
    items.merge(installation, [build(Item, given | {"item": item}) for item in ids])
    changed = [items.get(installation, item) for item in ids]
    return Answer(changed, [_grid(changed)])


@command(app)
def delete(installation: Installation, item: Annotated[str, typer.Argument(help="The item's id.")]) -> Answer:
    """Forget what the catalogue says of an item. To stop offering it, hide it instead."""
    items.delete(installation, item)
    return Answer({"deleted": item}, [Note(f"Deleted the item {item}.")])


def _grid(listed: list[Item]) -> Grid:
    rows = [
        [
            *(item.item, item.name or "", item.category or ""),
            *(shown(item.price, ",.2f"), shown(item.margin, ".0%"), shown(item.stock)),
            ", ".join(flag for flag in ("hidden", "sensitive") if getattr(item, flag)),
        ]
        for item in listed
    ]
    return Grid("", ["Item", "Name", "Category", "Price", "Margin", "Stock", ""], rows)
