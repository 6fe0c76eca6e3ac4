"""Stores a file of customers' traits."""

from collections.abc import Iterator

import polars as pl

from penchant.domain.decisions import MAX_FEATURES, MAX_ID, MAX_TEXT, MAX_WHOLE_NUMBER
from penchant.domain.imports import CustomerColumns, LoadedCustomers
from penchant.domain.reading import ReadOptions
from penchant.integrations.webhooks.reports import BYTES_PER_NAME, MAX_BYTES
from penchant.operations.imports.loading import loading, without_erased
from penchant.operations.installation import Installation
from penchant.operations.scoring import column_types, live_with_features
from penchant.storage.importing import load_traits
from penchant.storage.traits import customer_traits
from penchant.tables.reader import open_table
from penchant.tables.source import listed
from penchant.tables.survey import ColumnType
from penchant.tables.table import Table
from penchant.training.sent import names_of
from penchant_models.errors import BadInput, Option
from penchant_models.summary import counted
from penchant_models.values import fold

CUSTOMERS_AT_ONCE = 100_000
_ID = "Customer"
"""No trait can have this name, since theirs are in lower case."""


def import_file(
    installation: Installation, data: str, reading: ReadOptions, columns: CustomerColumns
) -> LoadedCustomers:
    """Every column but the id is a trait. All rows are checked before any is stored, and other traits stay."""
    installation.progress("Reading the data")
    table, read_by_models = open_table(data, reading), _inputs_of_live_models(installation)
    rows, notes = _read(table, columns, read_by_models), list(table.notes)
    rows = _one_for_each_customer(without_erased(installation, rows, _ID, notes), notes)
    rows = pl.DataFrame([rows[_ID], *(_storable(column, notes) for column in rows.drop(_ID))])
    _check_sizes(rows)
    names = rows.columns[1:]
    with loading(installation, customer_traits, rows[_ID], "import customers"):
        for part, some in enumerate(rows.iter_slices(CUSTOMERS_AT_ONCE)):
            installation.progress(f"Storing {len(rows):,} customers, from number {part * CUSTOMERS_AT_ONCE + 1:,}")
            encoded = pl.DataFrame(
                {"customer_id": some[_ID], "traits": some.drop(_ID).to_struct().struct.json_encode()}
            )
            load_traits(installation.database, encoded, names, installation.now())
    if read_by_models:
        used = [name for name in names if name in read_by_models]
        notes.append(f"Live models read {listed(used, 20) if used else 'none of these traits'}.")
    summary = f"Stored {counted(len(names), 'trait')} of {counted(len(rows), 'customer')}."
    return LoadedCustomers(summary=summary, notes=notes, customers=len(rows), traits=names)


def _inputs_of_live_models(installation: Installation) -> dict[str, ColumnType]:
    """How `score` reads each, by its folded names. A trait that is read alike gives the same score."""
    inputs = []
    for schema in (model.scorer.schema for model in live_with_features(installation)):
        kinds = schema.inputs()
        inputs += [(spelling, kinds[name]) for name, spellings in names_of(schema).items() for spelling in spellings]
    return column_types(inputs)


def _read(table: Table, columns: CustomerColumns, types: dict[str, ColumnType]) -> pl.DataFrame:
    """The id, and then each trait under its folded name."""
    customer = table.optional_column("customer", columns.customer) or table.optional_column("id", None)
    customer = customer or table.column("customer", None)
    unwanted = {customer, *(table.column("drop", name) for name in columns.drop)}
    wanted = {name: types.get(fold(name), "auto") for name in table.columns if name not in unwanted}
    _check_count(len(wanted))
    frame = table.read(wanted | {customer: "id"})
    found = [trait for name in wanted for trait in _flattened(frame[name].alias(fold(name)))]
    _check_count(len(found))
    return pl.DataFrame({_ID: frame[customer]} | {trait.name: trait for trait in found})


def _check_count(count: int) -> None:
    if not 0 < count <= MAX_FEATURES:
        raise BadInput(f"Beside the customer's id the data has {count:,} columns, and may have 1 to {MAX_FEATURES}.")


def _flattened(column: pl.Series) -> Iterator[pl.Series]:
    """A nested object gives dotted names, as it does when a tool reports it."""
    if isinstance(column.dtype, pl.Struct):
        for field in column.struct.unnest():
            yield from _flattened(field.alias(f"{column.name}.{fold(field.name)}"))
    else:
        yield column


def _one_for_each_customer(rows: pl.DataFrame, notes: list[str]) -> pl.DataFrame:
    """In the order of their ids, in which a database takes them fastest."""
    if nameless := rows[_ID].null_count():
        notes.append(f"Rows without a customer were left out: {nameless:,}.")
    rows = rows.drop_nulls(_ID)
    if rows.is_empty():
        raise BadInput("The data has no row with a customer.", "data")
    last = rows.filter(rows[_ID].is_last_distinct())
    if repeats := len(rows) - len(last):
        varying = [name for name in rows.columns[1:] if rows[[_ID, name]].n_unique() > len(last)]
        differences = f" They differ in {listed(varying, 10)}." if varying else ""
        notes.append(f"Rows that repeat a customer: {repeats:,}.{differences} The last row of each was kept.")
    return last.sort(_ID)


def _storable(column: pl.Series, notes: list[str]) -> pl.Series:
    """The values as a page could have sent them. What it could not counts as missing."""
    if column.dtype.is_temporal():
        return column.dt.to_string("%F" if (column.dt.truncate("1d") == column).all() else "%FT%T")
    if column.dtype.is_integer() and (column.abs() > MAX_WHOLE_NUMBER).any():
        return column.cast(pl.String)
    if column.dtype.is_nested():
        notes.append(f"{column.name} holds lists, which count as missing.")
        return pl.Series(column.name, dtype=pl.String).clear(len(column))
    if column.dtype == pl.String:
        unfit = (column.str.len_chars() > MAX_TEXT) | column.str.contains("\0", literal=True)
        if unfit.any():
            notes.append(f"In {column.name}, text of over {MAX_TEXT:,} characters or with a NUL counts as missing.")
            return column.set(unfit, None)
    return column


def _check_sizes(rows: pl.DataFrame) -> None:
    ids, texts = rows[_ID], [column for column in rows.drop(_ID) if column.dtype == pl.String]
    if len(odd := ids.filter((ids.str.len_chars() > MAX_ID) | ids.str.contains(r"[\x00-\x1f]"))):
        raise BadInput(f"No page could send the id {odd[0][:MAX_ID]!r}: it is too long, or has a control character.")
    if odd_names := [name for name in rows.columns if len(name) > MAX_ID or not name.isprintable()]:
        raise BadInput(f"The header {odd_names[0][:MAX_ID]!r} is too long for a trait, or has a control character.")
    room = MAX_BYTES - sum(len(name.encode()) + BYTES_PER_NAME for name in rows.columns)
    sizes = pl.select(pl.sum_horizontal(column.str.len_bytes() for column in [ids, *texts])).to_series()
    if len(large := ids.filter(sizes > room)):
        raise BadInput(
            f"The traits of customer {large[0]!r} pass {MAX_BYTES // 1024} KiB. "
            f"Leave out the long columns with {Option('drop')}.",
            "drop",
        )
