"""Reads purchases, views or ratings, fits a recommender, and says whether it may go live."""

from itertools import islice

import polars as pl

from penchant.domain.versions import Gate
from penchant.storage.recommend import customer_histories, sensitive_items
from penchant.tables import roles
from penchant.tables.survey import ColumnType
from penchant.tables.table import Table
from penchant.training.run import Run, Trained
from penchant_models.errors import BadInput, Option
from penchant_models.recommend.config import RecommenderConfig
from penchant_models.recommend.fit import Recommender, fit
from penchant_models.recommend.report import RecommenderReport
from penchant_models.summary import estimated

_TYPES: dict[str, ColumnType] = {
    "item": "id",
    "order": "id",
    "customer": "id",
    "date": "date",
    "rating": "number",
    "quantity": "number",
    "attribute": "id",
    "item_name": "text",
}
_CUSTOMERS_PER_FRAME = 20_000


def train(run: Run[RecommenderConfig]) -> Trained:
    columns = _columns(run.options, run.table)
    data = run.table.read({name: _TYPES[role] for role, name in columns.items()})
    model = fit(data, run.options.model_copy(update=columns), run.progress)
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


def _columns(options: RecommenderConfig, table: Table) -> dict[str, str]:
    """Each role's column. A rating is taken unasked only where there are no orders: beside them it is more likely the
    product's average than this customer's opinion."""
    given: dict[str, str | None] = options.model_dump(include=set(_TYPES))
    columns = {"item": table.column("item", options.item)}
    columns |= {role: table.column(role, name) for role, name in given.items() if name}

    def take(role: str, header: str) -> None:
        if role not in columns and set(roles.candidates(header, table.columns)) - set(columns.values()):
            columns[role] = table.column(header, None)

    for role in "order", "customer", "date", "quantity":
        take(role, role)
    names = [name for name in roles.candidates("name", table.columns) if name not in columns.values()]
    if "item_name" not in columns and len(names) == 1:
        columns["item_name"] = names[0]
    if "order" not in columns and "customer" in columns:
        take("rating", "rating")
    if not columns.keys() & {"order", "customer"}:
        take("order", "session")
    if not columns.keys() & {"order", "customer"}:
        raise BadInput(
            f"Name a column with {Option('order')} or {Option('customer')}. The columns are: "
            f"{', '.join(table.columns)}."
        )
    return columns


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
