"""Reads a purchase log in batches, values its customers, and judges the holdout."""

from functools import partial
from operator import attrgetter

import polars as pl

from penchant.domain.versions import Gate
from penchant.storage.lifetime import customer_values
from penchant.tables.cluster import in_slices, read_parts
from penchant.tables.reader import Table
from penchant.tables.roles import candidates, refuse_shared
from penchant.tables.survey import ColumnType
from penchant.training.clv.ledgers import ledgers_here, ledgers_on
from penchant.training.clv.options import Options
from penchant.training.order_lines import keep, order_lines
from penchant.training.run import Run, Trained
from penchant_models.errors import NoSignal
from penchant_models.lifetime.fit import fit_batches, fit_ledgers
from penchant_models.lifetime.report import LifetimeReport
from penchant_models.lifetime.valuation import Valuation
from penchant_models.parts import Parts, positions
from penchant_models.summary import estimated

TOLERATED_LOSS = 0.2
"""The share by which squared error may exceed the baseline's. A change of season alone can cost some of it."""

_TYPES: dict[str, ColumnType] = {
    "customer": "id",
    "date": "date",
    "end": "date",
    "amount": "number",
    "quantity": "number",
    "price": "number",
}
_NEEDS = ("customer", "date", "amount")


def train(run: Run[Options]) -> Trained:
    fitted = _fit_subscriptions(run) if run.options.model == "subscription" else _fit_purchases(run)
    rows = ((customer_values, values) for values in in_slices(in_key_order(fitted.parts)))
    return Trained(gate(fitted.report), fitted.report, tables=rows)


def _fit_purchases(run: Run[Options]) -> Valuation:
    lines = order_lines(run, run.options, _NEEDS, ["order"])
    config = run.options.model_copy(update={"quantity": None, "price": None, **lines.names})
    run.progress("Summarising customers")
    batches = (keep(run, batch) for batch in lines.batches())
    ledgers = ledgers_on(run.cluster, lines, config) if run.cluster else ledgers_here(batches, config)
    run.history.currency = run.history.currency or lines.currency
    try:
        return fit_ledgers(ledgers, config, run.progress)
    except NoSignal as refusal:
        raise NoSignal(" ".join([refusal.message, *lines.doubts]), refusal.field) from None


def _fit_subscriptions(run: Run[Options]) -> Valuation:
    """A row per subscription is little more than the values themselves, so they are fitted in one place."""
    columns = _subscription_columns(run.table, run.options)
    config = run.options.model_copy(update=dict.fromkeys(_TYPES) | columns)
    run.progress("Summarising customers")
    rows = read_parts(run.table, run.cluster, {name: _TYPES[role] for role, name in columns.items()})
    fitted = rows.merged(partial(fit_batches, config=config))
    return Valuation(fitted.map(attrgetter("values")), fitted.map(attrgetter("report")).fetch()[0])


def _subscription_columns(table: Table, options: Options) -> dict[str, str]:
    """The column of each role that is needed, as given or as the headers show."""
    date = table.optional_column("date", options.date or table.optional_column("start", None))
    found = {
        "customer": table.column("customer", options.customer),
        "date": date if options.retention is not None else table.column("date", date),
        "end": table.optional_column("end", options.end),
    }
    fee = options.amount or (None if options.quantity or options.price else table.optional_column("fee", None))
    by_unit = options.quantity or options.price or not candidates("amount", table.columns)
    if not fee and by_unit and (options.price or candidates("price", table.columns)):
        found |= {"quantity": table.column("quantity", options.quantity), "price": table.column("price", options.price)}
    else:
        found |= {"amount": table.column("amount", fee)}
    columns = {role: name for role, name in found.items() if name}
    refuse_shared(columns)
    return columns


def gate(report: LifetimeReport) -> Gate:
    """Fails a model that is clearly worse than the baseline. Squared error, since absolute error rewards saying 0."""
    if report.holdout is None:
        return Gate(passed=True, reason="It was not checked on a holdout.")
    gain = report.holdout.gain
    verdict = "better than" if gain.low > 0 else "worse than" if gain.high < 0 else "about as well as"
    figure = estimated(gain, "+z.2f")
    reason = f"It forecast the holdout {verdict} the baseline: the gain in squared error per customer is {figure}."
    return Gate(passed=gain.high >= -TOLERATED_LOSS * report.holdout.baseline.squared.value, reason=reason)


def in_key_order(values: Parts[pl.DataFrame]) -> Parts[pl.DataFrame]:
    """Sorts values by their ids. Rows that arrive otherwise make a database rewrite its pages again and again."""
    if (into := len(values)) > 1:
        # Each part is a random sample of the customers, so any one shows where to cut them all.
        cuts = Parts(values.handles[:1], values.runner).map(partial(_cuts, into=into)).fetch()[0]
        values = values.regrouped(partial(_cut, cuts), pl.concat, into)
    return values.map(lambda part: part.sort("customer_id"))


def _cuts(values: pl.DataFrame, into: int) -> pl.Series:
    return values["customer_id"].sort()[[len(values) * at // into for at in range(1, into)]]


def _cut(cuts: pl.Series, values: pl.DataFrame, into: int) -> list[pl.DataFrame]:
    places = cuts.search_sorted(values["customer_id"]).cast(pl.UInt16).to_numpy()
    return [values[rows] for rows in positions(places, into)]
