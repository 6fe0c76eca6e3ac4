"""Reads a file of baskets in any layout, and settles which column is which."""

import polars as pl

from penchant.storage import training_queries
from penchant.tables import roles
from penchant.tables.cluster import read_parts
from penchant.tables.survey import ColumnType
from penchant.tables.table import Table
from penchant.training.baskets.lines import read_lines
from penchant.training.baskets.options import Options
from penchant.training.run import Run
from penchant.training.sessions import gather
from penchant_models.baskets.gather import DATE_PARTS
from penchant_models.errors import BadInput, Option
from penchant_models.parts import Parts
from penchant_models.values import fold

_LINES_CHECKED = 20_000
_TYPES: dict[str, ColumnType] = {
    "item_name": "text",
    "item_category": "text",
    "quantity": "number",
    "weight": "number",
    "date": "date",
    "customer": "id",
    "order": "id",
    "item": "id",
}


def read_baskets(run: Run[Options]) -> tuple[Parts[pl.DataFrame], Options]:
    """The rows, and the options with the real name of each column."""
    if run.options.layout == "lines":
        return _read_lines(run)
    rows, options = _read_table(run, _with_columns(run))
    if run.options.order is None and options.order and options.customer:
        _refuse_shared_orders(rows, options.order, options.customer)
    return rows, options


def _refuse_shared_orders(rows: Parts[pl.DataFrame], order: str, customer: str) -> None:
    """Some exports count each customer's orders from 1, and all the first orders would make one basket."""

    def shared(frame: pl.DataFrame) -> float:
        lines = frame.head(_LINES_CHECKED).drop_nulls([order, customer])
        return float(lines.select((pl.col(customer).n_unique().over(order) > 1).mean()).item() or 0)

    if rows.map(shared).reduce(max) > 0.5:
        raise BadInput(
            f"Most values of {order!r} belong to several customers, so it does not tell orders apart. Add a column "
            f"that joins it with {customer!r}, and name that with {Option('order')}. If they do share baskets, give "
            f"{Option('order', order)}.",
            "order",
        )


def _read_table(run: Run[Options], options: Options) -> tuple[Parts[pl.DataFrame], Options]:
    try:
        return _read(run, options), options
    except BadInput as refusal:
        needs_date = options.since or options.until or options.half_life_days or options.condition
        if run.options.date or needs_date or not options.date:
            raise
        undated = options.model_copy(update={"date": None})
        rows = _read(run, undated)
        run.notes.append(f"Went on without dates. {refusal.message}")
        return rows, undated


def read_names(run: Run[Options], settled: Options) -> pl.DataFrame | None:
    """The second file or else the catalogue, as `item` and either or both of `name` and `category`."""
    options, item = run.options, settled.item
    if options.names is None:
        lacking = [label for label in ("name", "category") if getattr(settled, f"item_{label}") is None]
        catalogue = gather(run.database, training_queries.catalogue())
        return catalogue.select("item", *lacking) if lacking and len(catalogue) else None
    table = run.open(options.names)
    same = [name for name in table.columns if item and fold(name) == fold(item)]
    guesses = same or roles.candidates("id", table.columns) or roles.candidates("item", table.columns)
    ids = table.column("names_item", options.names_item or (guesses[0] if len(guesses) == 1 else None))
    labels = {
        label: column
        for label, given in (("name", options.item_name), ("category", options.item_category))
        if (column := table.optional_column(label, given))
    }
    if not labels:
        raise BadInput(
            f"Name a column of {Option('names')} with {Option('item_name')} or {Option('item_category')}. "
            f"It has: {', '.join(table.columns)}.",
            "item_name",
        )
    return table.read({**dict.fromkeys(labels.values(), "text"), ids: "id"}).select(item=ids, **labels)


def _read_lines(run: Run[Options]) -> tuple[Parts[pl.DataFrame], Options]:
    for field in ("order", "item", "quantity", "customer", "date", "weight", "condition"):
        if getattr(run.options, field):
            raise BadInput(
                f"With {Option('layout', 'lines')} there are no columns, so {Option(field)} does not apply.", field
            )
    columns = {"layout": "orders", "order": "line", "item": "value", "item_name": None, "item_category": None}
    return read_lines(run), run.options.model_copy(update=columns)


def _with_columns(run: Run[Options]) -> Options:
    options = run.options
    try:
        table = run.table
        if options.layout == "matrix":
            found = {"order": table.optional_column("order", options.order)}
        else:
            found = {role: table.column(role, getattr(options, role)) for role in ("order", "item")}
    except BadInput as refusal:
        if options.layout == "matrix" or options.order or options.item or refusal.field not in ("order", "item"):
            raise
        hint = (
            f"For one basket per line use {Option('layout', 'lines')}; "
            f"for a 0/1 column per item, {Option('layout', 'matrix')}."
        )
        raise BadInput(f"{refusal.message} {hint}", refusal.field) from None
    for role in ("quantity", "customer", "date", "weight"):
        # In a matrix, a column called "date" may well be a fruit.
        if (given := getattr(options, role)) or (options.layout == "orders" and role != "weight"):
            found[role] = table.optional_column(role, given)
    for label in ("name", "category"):
        in_rows = options.layout == "orders" and not options.names
        given = getattr(options, f"item_{label}")
        found[f"item_{label}"] = _label_column(table, label, given, found.get("item")) if in_rows else None
    headers = set(map(fold, table.columns))
    conditions = tuple(
        fold(name) if fold(name) in DATE_PARTS and fold(name) not in headers else table.column("condition", name)
        for name in options.condition
    )
    return options.model_copy(update={**found, "condition": conditions})


def _label_column(table: Table, role: str, given: str | None, item: str | None) -> str | None:
    """In order lines, a column called just "name" is as likely the buyer's as the item's."""
    guesses = [name for name in roles.candidates(role, table.columns) if fold(name) != "name" and name != item]
    if given is None and len(guesses) == 1:
        table.notes.add(f"Took {guesses[0]} as the item {role} column.")
        return guesses[0]
    return given and table.column(f"item_{role}", given)


def _read(run: Run[Options], options: Options) -> Parts[pl.DataFrame]:
    types: dict[str, ColumnType] = {name: "id" for name in options.condition if name in run.table.columns}
    types |= {column: kind for field, kind in _TYPES.items() if (column := getattr(options, field))}
    return read_parts(run.table, run.cluster, types, others=options.layout == "matrix")
