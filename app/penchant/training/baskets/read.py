"""Reads a file of baskets in any layout, and settles which column is which."""

from collections.abc import Sequence

import polars as pl

from penchant.storage import training_queries
from penchant.tables import roles
from penchant.tables.cluster import read_parts
from penchant.tables.survey import ColumnType
from penchant.training.baskets.lines import read_lines
from penchant.training.baskets.options import Options
from penchant.training.order_lines import order_lines
from penchant.training.run import Run
from penchant.training.sessions import gather
from penchant_models.baskets.gather import DATE_PARTS
from penchant_models.errors import BadInput, Option
from penchant_models.parts import Parts
from penchant_models.values import fold

_WANTS = ("quantity", "customer", "date")
_LABELS = ("item_name", "item_category")
_OF_A_MATRIX: dict[str, ColumnType] = {"weight": "number", "date": "date", "customer": "id", "order": "id"}


def read_baskets(run: Run[Options]) -> tuple[Parts[pl.DataFrame], Options]:
    """The rows, and the options with the name that each column has in them."""
    options = run.options
    if options.layout == "lines":
        return _read_lines(run)
    if options.layout == "matrix":
        return _read_matrix(run)
    try:
        return _read_orders(run)
    except BadInput as refusal:
        if options.order or options.item or refusal.field not in ("order", "item") or run.orders:
            raise
        hint = (
            f"For one basket per line use {Option('layout', 'lines')}; "
            f"for a column per item, {Option('layout', 'matrix')}."
        )
        raise BadInput(f"{refusal.message} {hint}", refusal.field) from None


def _read_orders(run: Run[Options]) -> tuple[Parts[pl.DataFrame], Options]:
    """A date column that nobody asked for cannot stop the training."""
    options = run.options
    try:
        return _read_roles(run, _WANTS)
    except BadInput as refusal:
        needs_date = options.date or options.since or options.until or options.half_life_days or options.condition
        lines = run.orders
        if needs_date or lines is None or not {"order", "date"} <= lines.columns.keys():
            raise
        found = _read_roles(run, [role for role in _WANTS if role != "date"])
        run.notes.append(f"Went on without dates. {refusal.message}")
        return found


def _read_roles(run: Run[Options], wants: Sequence[str]) -> tuple[Parts[pl.DataFrame], Options]:
    options, extra = _with_other_columns(run)
    if options.names:
        options = options.model_copy(update=dict.fromkeys(_LABELS))
    lines = order_lines(run, options, ["order", "item"], [*wants, *(() if options.names else _LABELS)], extra)
    if ids := {lines.columns.get("order"), lines.columns.get("customer")} & set(options.condition):
        raise BadInput(f"The column {ids.pop()!r} holds ids, which cannot be conditions of a rule.", "condition")
    parts = lines.each_part(run.cluster, pl.DataFrame.clone) if run.cluster else Parts.here(lines.read())
    return parts, options.model_copy(update=dict.fromkeys(_WANTS + _LABELS) | lines.names)


def _read_matrix(run: Run[Options]) -> tuple[Parts[pl.DataFrame], Options]:
    """Only the order's column is taken unasked: in a matrix, one called "date" may well be a fruit."""
    table, (options, types) = run.table, _with_other_columns(run)
    found = {role: table.column(role, name) for role in _OF_A_MATRIX if (name := getattr(options, role))}
    if order := table.optional_column("order", options.order):
        found["order"] = order
    types |= {name: _OF_A_MATRIX[role] for role, name in found.items()}
    rows = read_parts(table, run.cluster, types, others=True)
    return rows, options.model_copy(update=dict.fromkeys(_LABELS) | found)


def _with_other_columns(run: Run[Options]) -> tuple[Options, dict[str, ColumnType]]:
    """The options with the real names of the conditions and the weight, and the types of those columns."""
    table, options = run.table, run.options
    of_date = set(DATE_PARTS) - set(map(fold, table.columns))
    conditions = tuple(
        fold(name) if fold(name) in of_date else table.column("condition", name) for name in options.condition
    )
    weight = options.weight and table.column("weight", options.weight)
    types: dict[str, ColumnType] = {name: "id" for name in conditions if name not in of_date}
    if weight:
        types[weight] = "number"
    return options.model_copy(update={"condition": conditions, "weight": weight}), types


def read_names(run: Run[Options], settled: Options) -> pl.DataFrame | None:
    """The second file or else the catalogue, as `item` and either or both of `name` and `category`."""
    options, item = run.options, run.orders and run.orders.columns["item"]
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
