"""Looking into the values that a lifetime value model stored."""

from collections.abc import Sequence
from datetime import date
from pathlib import Path

from penchant.domain.errors import NotFound
from penchant.domain.kinds import CLV
from penchant.domain.reading import ReadOptions
from penchant.operations.installation import Installation
from penchant.operations.models import stored
from penchant.storage import lifetime
from penchant_models.config import Strict
from penchant_models.errors import BadInput
from penchant_models.lifetime.report import BINS, Breakdown, ValueBin
from penchant_models.values import as_id, fold


class CustomerValue(Strict):
    customer_id: str
    first_purchase: date | None
    frequency: int
    recency_days: int
    age_days: int
    total_spend: float
    repeat_spend: float
    p_alive: float
    expected_purchases: float
    expected_spend: float
    clv: float
    value_bin: ValueBin


class Breakdowns(Strict):
    breakdowns: list[Breakdown]
    notes: list[str]


def customer_value(installation: Installation, name: str, customer_id: str, number: int | None = None) -> CustomerValue:
    version = stored(installation, name, number).of(CLV).version
    with installation.database.read() as connection:
        row = lifetime.find_customer(connection, version.id, as_id(customer_id))
    if row is None:
        raise NotFound(f"{version.title} has no value for the customer {customer_id!r}.")
    return CustomerValue.model_validate(row)


def break_down(
    installation: Installation,
    name: str,
    data: str,
    reading: ReadOptions,
    by: Sequence[str],
    customer: str | None = None,
    number: int | None = None,
) -> Breakdowns:
    """The model's values by each of the columns `by` of a table about its customers."""
    import polars as pl

    from penchant.tables.reader import open_table
    from penchant_models.lifetime import breakdown

    model = stored(installation, name, number).of(CLV)
    table = open_table(data, reading)
    trained_with = fold(str(model.origin.options.get("customer") or ""))
    same = next((column for column in table.columns if trained_with and fold(column) == trained_with), None)
    customer, attributes = table.column("customer", customer or same), [table.column("by", given) for given in by]
    if customer in attributes:
        raise BadInput(f"{customer!r} holds the customers' ids. Break values down by another column.", "by")
    rows = table.read({customer: "id", **dict.fromkeys(attributes, "auto")})
    values = pl.concat(model.select(lifetime.values_of(model.version.id, *breakdown.COLUMNS)))
    found = [breakdown.break_down(values, rows, customer=customer, by=attribute) for attribute in attributes]
    return Breakdowns(breakdowns=found, notes=list(table.notes))


def write_breakdowns(breakdowns: Sequence[Breakdown], out: Path) -> int:
    """A row per group. Returns their number."""
    import polars as pl

    from penchant.tables.writer import write_table

    rows = [
        {
            "attribute": breakdown.attribute,
            **group.model_dump(exclude={"mean_interval", "bins"}),
            "mean_value_low": group.mean_interval and group.mean_interval.low,
            "mean_value_high": group.mean_interval and group.mean_interval.high,
            **{f"{name}_customers": group.bins[name] for name in BINS},
        }
        for breakdown in breakdowns
        for group in breakdown.groups
    ]
    return write_table([pl.DataFrame(rows, infer_schema_length=None)], out)
