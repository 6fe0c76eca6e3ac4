"""A table of products, as a spreadsheet or a shop platform has it, read as the fields of the catalogue."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import date
from typing import Any

import polars as pl

from penchant.domain.order_lines import OrderOptions
from penchant.tables.attributes import Attributes
from penchant.tables.orders.headers import Headers
from penchant.tables.platforms import Platform, Sale, named, platform_of
from penchant.tables.roles import candidates
from penchant.tables.source import LINE, Batch
from penchant.tables.survey import ColumnType
from penchant.tables.table import Table
from penchant.tables.where import Filter
from penchant_models.errors import BadInput, Option
from penchant_models.frames import folded

NUMBER = "row"
"""The column that says which row of the table an item came from, counted from 1."""
_OTHER = "other:"
"""Begins the name of each column that holds attributes."""

_TYPES: dict[str, ColumnType] = {
    "item": "id",
    **dict.fromkeys(("name", "category", "url", "image"), "text"),
    **dict.fromkeys(("price", "margin", "cost", "stock"), "number"),
    **dict.fromkeys(("hidden", "sensitive"), "flag"),
}
_IN_ORDERS = ("item", "name", "category", "price")
"""The fields that a line of an order may tell of its item."""


@dataclass(frozen=True)
class Products:
    items: pl.DataFrame
    """A row for each item, with `NUMBER` and a column for each field that the table speaks of, or for the cost."""
    attributes: Attributes

    def rows(self) -> Iterator[dict[str, Any]]:
        """Each item's `NUMBER`, its fields and its `attributes`."""
        for row in self.items.iter_rows(named=True):
            row["attributes"] = self.attributes.of({name: row.pop(_OTHER + name) for name in self.attributes.columns})
            cost, price = row.pop("cost", None), row.get("price")
            if cost and price and row.get("margin") is None:  # Platforms write a cost of 0 where none was entered.
                row["margin"] = max(1 - cost / price, -1)
            yield row


def read_products(table: Table, given: Mapping[str, str | None], today: date, drop: Collection[str] = ()) -> Products:
    """`given` has the column that the user named for each field, if any. Such a column is taken as it is."""
    platform, usual = platform_of("products", table.columns), platform_of("products", [])
    headers = Headers(table, OrderOptions())
    if not platform.name and _holds_orders(headers):
        return _of_orders(table, headers, given)
    table.options = table.options.model_copy(update={"missing": (*table.options.missing, *platform.missing)})
    sources = _sources(table, platform, given, drop)
    states = {
        state: _applicable([*getattr(platform, state), *getattr(usual, state)], table.columns)
        for state, field in (("hidden", "hidden"), ("sold_out", "stock"), ("untracked", "stock"))
        if not given.get(field)
    }
    sale = _sale_columns(platform.sale or usual.sale, table.columns) if not given.get("price") else {}
    group = named(platform.group, table.columns)

    types: dict[str, ColumnType] = {
        name: "text" for filters in states.values() for each in filters for name in each.reads
    }
    types |= {name: "number" if part == "price" else "date" for part, name in sale.items()}
    types |= {name: _TYPES[field] for field, names in reversed(sources.items()) for name in names}
    unwanted = {*types, *(table.column("drop", name) for name in drop)}
    if personal := [name for name in headers.every("customer") if name not in unwanted]:
        table.notes.add(f"Left out, since a catalogue must name no person: {', '.join(personal)}.")
    attributes = Attributes([name for name in table.columns if name not in (*unwanted, *personal)], platform)
    rows = table.read({**dict.fromkeys([*group, *attributes.columns], "text"), **types})
    items = _fields(rows, sources)
    comma = bool(attributes.columns) and (table.options.decimal or table.usual_decimal(False)) == "comma"
    items = items.hstack([attributes.typed(rows[name], comma).alias(_OTHER + name) for name in attributes.columns])
    if "price" in sale:
        items = _at_sale_price(items, rows.select(**sale), today)
    batch = Batch(rows.with_row_index(LINE), "")
    met = {
        state: pl.any_horizontal(each.holds(batch) for each in filters) for state, filters in states.items() if filters
    }
    items = _with_states(items, met)
    if platform.name and "image" in items:
        items = items.with_columns(pl.col("image").str.replace(r", .*", ""))  # The first of a gallery.
    return Products(_of_groups(items, rows[group[0]]) if group else _each_once(items, table), attributes)


def _holds_orders(headers: Headers) -> bool:
    """A list of products may have an `order` to sort by or a seller's `user_id`, so it takes more than one sign."""
    is_sale = headers.ranks("order") or (headers.ranks("date") and headers.ranks("quantity"))
    return bool(headers.platform.name or (headers.ranks("customer") and is_sale))


def _of_orders(table: Table, headers: Headers, given: Mapping[str, str | None]) -> Products:
    """The items that were ordered, as their latest lines have them.

    The other columns tell of orders and people. Everybody may read the catalogue, so those are not kept.
    """
    table.notes.add("These are orders, so only what they say of items was kept, as of each item's latest line.")
    sources = {field: [table.column(field, name)] for field, name in given.items() if name}
    personal = {*headers.every("customer"), *headers.every("order")}
    for field, [name] in sources.items():
        if name in personal:
            raise BadInput(f"{name!r} tells of customers or orders, so it cannot be the items' {field}.", field)
    for field in _IN_ORDERS:
        ranks = ([name for name in rank if name not in personal] for rank in headers.ranks(field))
        if field not in sources and (best := next(filter(None, ranks), None)) and len(best) == 1:
            sources[field] = (field == "item" and headers.platform.columns_for(field, table.columns)) or best
            table.notes.add(f"Took {best[0]} as the {field} column.")
    if "item" not in sources:
        raise BadInput(f"These are orders, and no column clearly has the item. Name it with {Option('item')}.", "item")
    dates = headers.every("date")[:1]
    types: dict[str, ColumnType] = dict.fromkeys(dates, "date")
    rows = table.read(types | {name: _TYPES[field] for field, names in reversed(sources.items()) for name in names})
    items = _fields(rows, sources)
    items = items.sort(rows[dates[0]], maintain_order=True) if dates else items
    return Products(_each_once(items.drop_nulls("item"), table), Attributes([], Platform()))


def _fields(rows: pl.DataFrame, sources: Mapping[str, list[str]]) -> pl.DataFrame:
    return rows.select(pl.int_range(1, pl.len() + 1).alias(NUMBER), **{f: _cell(f, n) for f, n in sources.items()})


def _sources(
    table: Table, platform: Platform, given: Mapping[str, str | None], drop: Collection[str]
) -> dict[str, list[str]]:
    """Each field's columns, the best first."""
    if platform.name:
        table.notes.add(f"These are {platform.name}.")
    found: dict[str, list[str]] = {}
    for field, name in given.items():
        if field == "cost" and not _gives_margin(table, found, name, drop):
            continue
        if known := [] if name else platform.columns_for(field, table.columns):
            table.notes.add(f"Took {known[0]} as the {field} column.")
        elif name := table.optional_column(field, name):
            known = [name]
        elif field == "item":
            known = [table.optional_column("id", None) or table.column("item", None)]
        found[field] = known
    return {field: names for field, names in found.items() if names}


def _gives_margin(table: Table, found: Mapping[str, list[str]], cost: str | None, drop: Collection[str]) -> bool:
    """Whether to read a cost. Unasked, it is read only beside a price, and where no column has the margin itself."""
    if cost and not found["price"]:
        raise BadInput(f"A cost gives a margin only beside a price. Name that column with {Option('price')}.", "price")
    costs = candidates("cost", table.columns)
    is_plain = len(costs) == 1 and all(table.column("drop", name) != costs[0] for name in drop)
    return bool(cost or (is_plain and found["price"] and not found["margin"]))


def _cell(field: str, columns: list[str]) -> pl.Expr:
    """Stock may stand in a column for each of the shop's places."""
    first = pl.coalesce(columns)
    return pl.when(first.is_not_null()).then(pl.sum_horizontal(columns)) if field == "stock" else first


def _applicable(conditions: Iterable[str], columns: list[str]) -> list[Filter]:
    """The conditions whose columns the table has."""
    known = (each for each in map(Filter.parse, conditions) if all(named(name, columns) for name in each.reads))
    return [each.with_columns(lambda name: named(name, columns)[0]) for each in known]


def _sale_columns(sale: Sale | None, columns: list[str]) -> dict[str, str]:
    return {part: found[0] for part, header in sale or () if (found := named(header, columns))}


def _at_sale_price(items: pl.DataFrame, sale: pl.DataFrame, today: date) -> pl.DataFrame:
    starts, ends = (
        pl.col(part).dt.date().fill_null(today) if part in sale else pl.lit(today) for part in ("starts", "ends")
    )
    reduced = sale.select(pl.when(pl.col("price") > 0, starts <= today, ends >= today).then("price")).to_series()
    return items.with_columns(price=reduced.fill_null(items["price"]) if "price" in items else reduced)


def _with_states(items: pl.DataFrame, met: Mapping[str, pl.Expr]) -> pl.DataFrame:
    """`met` marks the rows that are hidden, sold out, or can be bought whatever their stock, where the table says."""
    if "hidden" in met:
        items = items.with_columns(hidden=met["hidden"] | (pl.col("hidden") if "hidden" in items else False))
    if "untracked" in met and "stock" in items:
        items = items.with_columns(stock=pl.when(~met["untracked"]).then("stock"))
    if "sold_out" in met:
        items = items.with_columns(
            stock=pl.when(met["sold_out"]).then(0).otherwise("stock" if "stock" in items else None)
        )
    return items


def _of_groups(items: pl.DataFrame, groups: pl.Series) -> pl.DataFrame:
    """A product's first row speaks for its variants. A later row without an id only adds a picture."""
    later = items.filter(~groups.is_first_distinct())
    of_products = (name for name in items.columns if name.startswith(_OTHER) and not later[name].count())
    labels = (
        pl.nth(items.get_column_index(name)) for name in ("name", "category", "image", *of_products) if name in items
    )
    items = items.with_columns(label.fill_null(label.first().over(groups)) for label in labels)
    if "hidden" in items:
        items = items.with_columns(pl.col("hidden").first().over(groups))
    variants = items.filter(pl.col("item").is_not_null() | groups.is_first_distinct())
    return variants.filter(folded(pl.col("item")).is_first_distinct())


def _each_once(items: pl.DataFrame, table: Table) -> pl.DataFrame:
    """Where rows repeat an item, the last value that they give for each field counts."""
    key = folded(pl.col("item")).alias("\0key")
    if not (repeats := len(items) - items.select(key).n_unique()) or items["item"].has_nulls():
        return items
    table.notes.add(f"Rows that repeat an earlier item: {repeats:,}. The last value of each field was kept.")
    return items.group_by(key, maintain_order=True).agg(pl.all().last(ignore_nulls=True)).drop("\0key")
