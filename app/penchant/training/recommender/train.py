"""Reads purchases, views or ratings, fits a recommender, and says whether it may go live."""

from itertools import islice

import polars as pl

from penchant.domain.order_lines import OrderOptions
from penchant.domain.versions import Gate
from penchant.storage.recommend import customer_histories, sensitive_items
from penchant.tables.orders.headers import Headers
from penchant.tables.orders.reader import OrderLines
from penchant.tables.survey import ColumnType
from penchant.training.order_lines import keep, order_lines
from penchant.training.run import Run, Trained
from penchant_models.errors import BadInput, Option
from penchant_models.recommend.config import RecommenderConfig
from penchant_models.recommend.fit import Recommender, fit
from penchant_models.recommend.report import RecommenderReport
from penchant_models.summary import estimated

_WANTS = ("order", "customer", "date", "quantity", "item_name")
_CUSTOMERS_PER_FRAME = 20_000


def train(run: Run[RecommenderConfig]) -> Trained:
    lines, columns = _lines(run)
    rows = lines.read()
    model = fit(rows, run.options.model_copy(update=dict.fromkeys(_WANTS) | columns), run.progress)
    keep(run, rows.rename({columns["rating"]: "rating"}) if "rating" in columns else rows)
    run.notes += [f"Skipped {count:,} lines: {reason}." for reason, count in model.report.skipped.items()]
    if fees := ", ".join(model.report.fees):
        run.notes.append(
            f"Taken as postage or fees, and never offered: {fees}. If one is a product, name it with {Option('keep')}."
        )
    if "customer" not in columns:
        run.notes.append(
            f"No column was taken as the customer, so offers are not personal. Name one with {Option('customer')}."
        )
    return Trained(
        _gate(model.report), model.report, model.scorer.save(), tables=[(customer_histories, _histories(run, model))]
    )


def _lines(run: Run[RecommenderConfig]) -> tuple[OrderLines, dict[str, str]]:
    """The order lines, and the column of each role in them.

    A rating is taken unasked only where there are no orders: beside them it is more likely the product's average than
    this customer's opinion.
    """
    table, options = run.table, run.options
    headers = Headers(table, OrderOptions())
    has_order, has_customer = (getattr(options, role) or headers.every(role) for role in ("order", "customer"))
    if not (has_order or has_customer):
        options = options.model_copy(update={"order": table.optional_column("session", None)})
    rating = (
        table.optional_column("rating", options.rating) if options.rating or (has_customer and not has_order) else None
    )
    attribute = options.attribute and table.column("attribute", options.attribute)
    others: dict[str, tuple[str | None, ColumnType]] = {"rating": (rating, "number"), "attribute": (attribute, "id")}
    # Without the only column that says which items go together, a line is lost.
    needs = ["item", *(() if bool(has_order) == bool(has_customer) else ["order" if has_order else "customer"])]
    lines = order_lines(run, options, needs, _WANTS, {name: kind for name, kind in others.values() if name})
    if not lines.names.keys() & {"order", "customer"}:
        raise BadInput(
            f"Name a column with {Option('order')} or {Option('customer')}. The columns are: "
            f"{', '.join(table.columns)}."
        )
    return lines, lines.names | {role: name for role, (name, _) in others.items() if name}


def _histories(run: Run[RecommenderConfig], model: Recommender) -> pl.DataFrame:
    run.progress("Working out customers' profiles")
    with run.database.read() as connection:
        profiles = model.profiles(sensitive_items(connection))
    schema = {"customer_id": pl.String, "history": pl.String}
    blocks = iter(lambda: list(islice(profiles, _CUSTOMERS_PER_FRAME)), [])
    return pl.concat([pl.DataFrame(schema=schema), *(pl.DataFrame(rows, schema, orient="row") for rows in blocks)])


def _gate(report: RecommenderReport) -> Gate:
    if report.served == "best_sellers":
        return Gate(passed=True, reason="It offers best-sellers, as was asked.")
    gain = estimated(report.gain, "+.3f")
    if report.gain.low > 0:
        return Gate(passed=True, reason=f"It beats best-sellers on held-out orders, by {gain} in NDCG.")
    reason = (
        f"No signal: its NDCG less that of best-sellers is {gain}. "
        f"To offer those, use {Option('method', 'best_sellers')}."
    )
    return Gate(passed=False, reason=reason)
