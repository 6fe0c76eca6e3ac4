"""Reads a purchase log in batches, values its customers, and judges the holdout."""

from functools import partial
from operator import attrgetter

from penchant.domain.versions import Gate
from penchant.storage.lifetime import customer_values
from penchant.tables.cluster import in_slices, read_parts
from penchant.tables.reader import Table
from penchant.tables.roles import candidates
from penchant.tables.survey import ColumnType
from penchant.tables.table import Types
from penchant.training.clv.key_order import in_key_order
from penchant.training.clv.ledgers import ledgers_here, ledgers_on
from penchant.training.run import Run, Trained
from penchant_models.errors import BadInput
from penchant_models.lifetime.config import LifetimeConfig
from penchant_models.lifetime.fit import fit_batches, fit_ledgers
from penchant_models.lifetime.report import LifetimeReport
from penchant_models.lifetime.valuation import Valuation
from penchant_models.summary import estimated
from penchant_models.values import fold

TOLERATED_LOSS = 0.2
"""The share by which squared error may exceed the baseline's. A change of season alone can cost some of it."""

_WHOLE_ORDER = ("order", "grand", "transaction", "purchase")
_TYPES: dict[str, ColumnType] = {
    "customer": "id",
    "date": "date",
    "end": "date",
    "amount": "number",
    "quantity": "number",
    "price": "number",
}


def train(run: Run[LifetimeConfig]) -> Trained:
    columns = _columns(run.table, run.options)
    types = {name: _TYPES[role] for role, name in columns.items()}
    fitted = _fit(run, types, run.options.model_copy(update=dict.fromkeys(_TYPES) | columns))
    rows = ((customer_values, values) for values in in_slices(in_key_order(fitted.parts)))
    return Trained(gate(fitted.report), fitted.report, tables=rows)


def _fit(run: Run[LifetimeConfig], types: Types, config: LifetimeConfig) -> Valuation:
    table, cluster = run.table, run.cluster
    run.progress("Summarising customers")
    if config.model != "subscription":
        ledgers = ledgers_on(cluster, table, types, config) if cluster else ledgers_here(table.batches(types), config)
        return fit_ledgers(ledgers, config, run.progress)
    # A row per subscription is little more than the values themselves, so they are fitted in one place.
    fitted = read_parts(table, cluster, types).merged(partial(fit_batches, config=config))
    return Valuation(fitted.map(attrgetter("values")), fitted.map(attrgetter("report")).fetch()[0])


def _columns(table: Table, options: LifetimeConfig) -> dict[str, str]:
    """The column of each role that is needed, as given or as the headers show."""
    found: dict[str, str | None] = {"customer": table.column("customer", options.customer)}
    if options.model == "subscription":
        date = table.optional_column("date", options.date or table.optional_column("start", None))
        found |= {"date": date if options.retention is not None else table.column("date", date)}
        found |= {"end": table.optional_column("end", options.end)}
    else:
        found |= {"date": table.column("date", options.date)}
    columns = {role: name for role, name in (found | _money_columns(table, options)).items() if name}
    roles: dict[str, str] = {}
    for role, name in columns.items():
        if roles.setdefault(name, role) != role:
            raise BadInput(f"{name!r} cannot be both the {roles[name]} and the {role} column.", role)
    return columns


def _money_columns(table: Table, options: LifetimeConfig) -> dict[str, str | None]:
    if options.amount:
        return {"amount": table.column("amount", options.amount)}
    if not (options.quantity or options.price):
        if options.model == "subscription" and (fee := table.optional_column("fee", None)):
            return {"amount": fee}
        # Beside a quantity and a price, an order's total is repeated on each of its lines, and must not be summed.
        by_line = candidates("quantity", table.columns) and candidates("price", table.columns)
        amounts = candidates("amount", table.columns)
        if not by_line or (amounts and not fold(amounts[0]).startswith(_WHOLE_ORDER)):
            return {"amount": table.column("amount", None)}
    return {"quantity": table.column("quantity", options.quantity), "price": table.column("price", options.price)}


def gate(report: LifetimeReport) -> Gate:
    """Fails a model that is clearly worse than the baseline. Squared error, since absolute error rewards saying 0."""
    if report.holdout is None:
        return Gate(passed=True, reason="It was not checked on a holdout.")
    gain = report.holdout.gain
    verdict = "better than" if gain.low > 0 else "worse than" if gain.high < 0 else "about as well as"
    figure = estimated(gain, "+z.2f")
    reason = f"It forecast the holdout {verdict} the baseline: the gain in squared error per customer is {figure}."
    return Gate(passed=gain.high >= -TOLERATED_LOSS * report.holdout.baseline.squared.value, reason=reason)
