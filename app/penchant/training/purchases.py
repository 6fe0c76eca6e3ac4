"""A shop's whole record of sales as order lines: the model's file, the imported orders, and the journal's."""

from collections.abc import Callable, Iterable, Sequence
from datetime import date
from typing import NamedTuple

import polars as pl

from penchant.domain.sources import JOURNAL
from penchant.storage import currencies, past_orders, training_queries
from penchant.storage.database import Database
from penchant.storage.orders import BY_BROWSER
from penchant.tables.orders.plan import NAMES
from penchant.tables.roles import squeeze
from penchant.training.journal import Journalled
from penchant.training.overlap import joined
from penchant.training.reversals import less_reversals
from penchant.training.run import Run
from penchant.training.sent import as_texts
from penchant.training.sessions import gather
from penchant.training.stored import Stored
from penchant.training.unconfirmed import of_known_items, with_capped_values, within_shares
from penchant_models.errors import NoSignal, Option
from penchant_models.frames import folded
from penchant_models.summary import counted
from penchant_models.values import fold

LEAST_COVERED = 0.9
"""The share of a version's orders that must be at hand, if it kept none itself. Some may have been erased."""
_SCHEMA: dict[str, pl.DataType] = {
    **dict.fromkeys(["order", "customer_id", "item", "item_name", "item_category"], pl.String()),
    **dict.fromkeys(["quantity", "amount"], pl.Float64()),
    "date": pl.Datetime("us"),
    "from_browser": pl.Boolean(),
}
_IMPORTED_LINES = pl.List(
    pl.Struct({"item": pl.String, "quantity": pl.Float64, "name": pl.String, "category": pl.String})
)
_JOURNAL_LINES = pl.List(pl.Struct({"item": pl.String, "quantity": pl.Float64, BY_BROWSER: pl.Boolean}))
_DATE = pl.col("at").dt.replace_time_zone(None).alias("date")


class Extent(NamedTuple):
    """How much a version learned from."""

    orders: int
    last_day: date


def read_amounts(run: Run, extent: Callable[[Stored], Extent]) -> pl.DataFrame:
    """Lines with a customer, a date and an `amount`. An order of the journal, or an imported one, is one line."""
    file, imported = _file(run), _imported(run.database)
    later = [imported, with_capped_values(run, _journal(run, (), len(imported)))]
    if any(map(len, later)):
        file = _in_own_currency(run, file)
    later = [orders.rename({"value": "amount"}).drop("items") for orders in later]
    return _as_one(run, extent, *(lines.drop_nulls(["customer_id", "amount"]) for lines in (file, *later)))


def read_items(run: Run, extent: Callable[[Stored], Extent], features: Sequence[str] = ()) -> pl.DataFrame:
    """A line for each item of each order, with a column for each of `features`, and any other that the file had."""
    file, asked = _file(run), {squeeze(name): name for name in features}
    file = file.rename({name: asked[squeeze(name)] for name in file.columns if squeeze(name) in asked})
    imported = _exploded(_imported(run.database), _IMPORTED_LINES).rename(
        {"name": "item_name", "category": "item_category"}
    )
    journal = _exploded(_journal(run, features, len(imported)), _JOURNAL_LINES)
    journal = journal.with_columns(pl.col("from_browser") | pl.col(BY_BROWSER).fill_null(False)).drop(BY_BROWSER)
    lines = of_known_items(run, _as_one(run, extent, file, imported, journal))
    took_customers_as_baskets = (file["order"] == file["customer_id"]).mean() == 1
    return lines.with_columns(order=pl.coalesce("customer_id", "order")) if took_customers_as_baskets else lines


def as_journalled(lines: pl.DataFrame, roles: Iterable[str], **settings: object) -> Journalled:
    """A role whose column is empty is given none."""
    columns = {role: NAMES.get(role, role) for role in roles}
    empty = [name for name in {*columns.values(), *_SCHEMA} if name in lines and not lines[name].count()]
    lines = lines.drop(empty)
    return Journalled(lines, {role: name if name in lines else None for role, name in columns.items()} | settings)


def with_labels(lines: pl.DataFrame, database: Database, known: pl.DataFrame | None = None) -> pl.DataFrame:
    """An item that no line names or sorts is looked up in `known`, and then in the catalogue."""
    catalogue = gather(database, training_queries.catalogue())
    lines = lines.with_columns(folded(pl.col("item")).alias("\0item"))
    for labels in [catalogue] if known is None else [known, catalogue]:
        for label in "name", "category":
            own, listed = pl.col(f"item_{label}"), labels.drop_nulls(label)
            found = pl.col("\0item").replace_strict(
                listed.select(folded(pl.col("item"))).to_series(), listed[label], default=None, return_dtype=pl.String
            )
            lines = lines.with_columns(pl.when(own.count().over("\0item") > 0).then(own).otherwise(found))
    return lines.drop("\0item")


def _file(run: Run) -> pl.DataFrame:
    if run.forerunner:
        run.history.inherit(run.forerunner)
    lines = run.history.read()
    if "order" in lines and lines["order"].dtype.is_integer():
        lines = lines.with_columns(order=pl.format("row {}", "order"))
    visit = pl.format("{} {}", "customer_id", pl.col("date").dt.date())
    return _whole(lines).with_columns(pl.coalesce("order", visit))


def _imported(database: Database) -> pl.DataFrame:
    """An order that was a guest's in one import and a customer's in another is the customer's."""
    orders = gather(database, past_orders.every_order()).sort("at", "id")
    orders = orders.remove(pl.col("customer_id").is_null() & pl.col("id").is_duplicated())
    order = pl.when(pl.col("id").is_unique()).then("id").otherwise(pl.format("{} {}", "customer_id", "id"))
    return orders.select("customer_id", _DATE, "value", "items", order=order)


def _journal(run: Run, features: Sequence[str], imported: int) -> pl.DataFrame:
    def with_features(batch: pl.DataFrame) -> pl.DataFrame:
        if not features:
            return batch
        own, session = (as_texts(batch[column], map(fold, features)) for column in ("features", "session_features"))
        added = {name: own[fold(name)].fill_null(session[fold(name)]) for name in features}
        return batch.drop("features", "session_features").with_columns(**added)

    orders = gather(run.database, training_queries.purchases(with_features=bool(features)), with_features)
    order = pl.when(pl.col("id").is_unique()).then("id").otherwise("order")
    orders = within_shares(run, orders.sort("at", "order"), "order", others=imported)
    return orders.with_columns(_DATE, order=order).drop("at", "id", "address_hash")


def _exploded(orders: pl.DataFrame, lines: pl.List) -> pl.DataFrame:
    items = orders.drop("value").with_columns(pl.col("items").str.json_decode(lines))
    return items.explode("items").unnest("items").drop_nulls("item")


def _whole(lines: pl.DataFrame) -> pl.DataFrame:
    """Gives the lines every column, which is empty if the source lacks it."""
    return pl.concat([pl.DataFrame(schema=_SCHEMA), lines], how="diagonal_relaxed")


def _in_own_currency(run: Run, file: pl.DataFrame) -> pl.DataFrame:
    theirs = run.history.currency
    with run.database.read() as connection:
        ours = currencies.read(connection)
    if ours.currency is None:
        return file
    if (rate := ours.rate_of(theirs)) is None:
        raise NoSignal(
            f"The model's file is in {theirs}, and later orders are in {ours.currency}. "
            "Give a rate with `penchant currency set`."
        )
    return file.with_columns(pl.col("amount") * rate)


def _as_one(
    run: Run,
    extent: Callable[[Stored], Extent],
    file: pl.DataFrame,
    imported: pl.DataFrame,
    journal: pl.DataFrame,
) -> pl.DataFrame:
    """Where sources overlap, the file's lines stand, since they say the most."""
    past, repeats = joined(file, _whole(imported))
    lines, more_repeats = joined(less_reversals(run.database, past), _whole(journal))
    if run.forerunner and not run.history.parts and run.forerunner.origin.source != JOURNAL:
        _check_covers(lines, run.forerunner, extent(run.forerunner))
    if lines.is_empty():
        raise NoSignal("The journal has no purchase events with what this model needs, and no orders were imported.")
    sources = {"of the model's file": file, "that were imported": imported, "of the journal": journal}
    counts = [f"{counted(rows['order'].n_unique(), 'order')} {name}" for name, rows in sources.items() if len(rows)]
    overlap = f" Those that two of them hold count once: {repeats + more_repeats:,}." * bool(repeats + more_repeats)
    run.notes.append(f"Read {', '.join(counts)}.{overlap}")
    return lines.with_columns(pl.col("from_browser").fill_null(False))


def _check_covers(lines: pl.DataFrame, version: Stored, extent: Extent) -> None:
    held = lines.filter(pl.col("date").dt.date() <= extent.last_day)["order"].n_unique()
    if held < LEAST_COVERED * extent.orders:
        file = version.origin.source or f"the file that it was trained on, on {version.version.trained_at:%Y-%m-%d},"
        raise NoSignal(
            f"{version.version.title} learned from {extent.orders:,} orders up to {extent.last_day}, and did not keep "
            f"them. Only {held:,} are at hand, so a new version would know less. Import {file} with "
            "`penchant orders import DATA`, or train on it again, and then retrain. To start afresh, train from the "
            f"journal with another {Option('name')}."
        )
