"""How the money of an order line is worked out from a table's columns."""

from dataclasses import dataclass

import polars as pl

from penchant_models.errors import Option


@dataclass(frozen=True)
class Adjustment:
    """A column of discounts, refunds or surcharges."""

    column: str
    per_order: bool
    """Whether the order's whole sum stands on each of its lines."""
    whole: float | None = None
    """For a rate, the value that takes all of a line's money: 1, or 100 for a percentage."""


@dataclass(frozen=True)
class Money:
    """One reading of a table's money."""

    column: str
    times: str | None = None
    """The column of quantities, if `column` has the price of one unit."""
    per_order: bool = False
    """Whether `column` has the order's total, which counts once."""
    discount: Adjustment | None = None
    refunded: Adjustment | None = None
    remark: str = ""

    @property
    def deductions(self) -> list[Adjustment]:
        return [each for each in (self.discount, self.refunded) if each]

    def __str__(self) -> str:
        worth = f"{self.times} × {self.column}" if self.times else self.column + " once an order" * self.per_order
        less = " and ".join(each.column for each in self.deductions)
        return worth + (f" less {less}" if less else "") + (f" ({self.remark})" if self.remark else "")

    @property
    def options(self) -> str:
        """How a user asks for this reading."""
        if self.times:
            return f"{Option('quantity', self.times)} {Option('price', self.column)}"
        return str(Option("amount", self.column))


def line_values(values: pl.Series, quantities: pl.Series | None) -> pl.Series:
    """Some exports mark a return on both columns, and their product must not turn it into a sale."""
    if quantities is None:
        return values
    return values * quantities * (1 - 2 * ((quantities < 0) & (values < 0)).cast(pl.Int8))
