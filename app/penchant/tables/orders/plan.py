"""How a table's rows become order lines, once its columns and its money are settled."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from penchant.tables.orders.currencies import currencies_of, spellings_of
from penchant.tables.orders.money import Adjustment, Money, line_values
from penchant.tables.orders.sales import Sales
from penchant.tables.orders.tally import Distinct, Tally
from penchant.tables.reshaping import ROW
from penchant.tables.survey import ColumnType

ROLES = ("order", "customer", "date", "item", "quantity", "amount", "item_name", "item_category")
NAMES = {role: role for role in ROLES} | {"customer": "customer_id"}
"""The column that each role has in order lines."""

_TYPES: dict[str, ColumnType] = {"date": "date", "quantity": "number", "item": "id", "order": "id", "customer": "id"}
_MEANING, _REASON, _CURRENCY, _GROUP = "\0meaning", "\0reason", "\0currency", "\0group"


@dataclass(frozen=True)
class Plan:
    """Turns rows that were read as `types` into order lines. It can be pickled for a cluster."""

    columns: Mapping[str, str]
    """The table's column for each role that is read."""
    wanted: tuple[str, ...]
    """The roles that the lines are to have. Any others serve the reading."""
    money: Money | None
    extra: Mapping[str, ColumnType] = field(default_factory=dict)
    sales: Sales = field(default_factory=Sales)
    currency: str | None = None
    """The only one to keep."""
    nobody: Mapping[str, list[str]] = field(default_factory=dict)
    """For each role, the values that stand for a blank."""
    names_items: bool = False
    """Whether an item without an id goes by its name."""
    implies_orders: bool = False
    """Whether lines without an order id are given one."""
    by_order: bool = False
    """Whether `lines` needs all the rows of an order together."""

    @property
    def wanted_columns(self) -> dict[str, str]:
        found = {**self.columns, **({"amount": self.money.column} if self.money else {})}
        return {role: found[role] for role in self.wanted if role in found}

    @property
    def order_key(self) -> list[str]:
        """The roles whose values the lines of one order share, if any."""
        return next((key for key in (["order"], [ROW], ["customer", "date"]) if self.columns.keys() >= set(key)), [])

    @property
    def types(self) -> dict[str, ColumnType]:
        """The columns to read."""
        types: dict[str, ColumnType] = {**self.extra, **dict.fromkeys(self.sales.columns, "text")}
        types |= {name: _TYPES.get(role, "text") for role, name in self.columns.items()}
        if money := self.money:
            types |= {each.column: "number" for each in money.deductions}
            types[money.column] = "money"
        return types

    def lines(self, rows: pl.DataFrame) -> tuple[pl.DataFrame, Tally]:
        """The order lines in some rows that were read as `types`."""
        tally = Tally(rows=len(rows))
        lines = self._by_role(rows)
        if self.sales.columns:
            lines = self._sales(lines, rows, tally.left_out)
        if self.currency and self.money:
            other = ~pl.col(_CURRENCY).is_in(spellings_of(self.currency)).fill_null(True)
            lines = _without(lines, other, "in " + pl.col(_CURRENCY), tally.left_out)
        if self.money:
            lines = self._netted(lines, self.money, tally.left_out)
        self._count(lines, tally)
        if self.implies_orders and ("order" not in lines or lines["order"].has_nulls()):
            lines = lines.with_columns(order=self._order_or_day(lines))
        kept = [pl.col(role).alias(NAMES[role]) for role in self.wanted if role in lines]
        return lines.select(*kept, **{name: f"\0extra {at}" for at, name in enumerate(self.extra)}), tally

    def _by_role(self, rows: pl.DataFrame) -> pl.DataFrame:
        cells = {role: rows[name] for role, name in self.columns.items()}
        cells |= {f"\0extra {at}": _value(rows[name]) for at, name in enumerate(self.extra)}
        cells |= {role: cells[role].replace(words, None) for role, words in self.nobody.items()}
        if self.names_items:
            cells["item"] = cells["item"].fill_null(cells["item_name"])
        if money := self.money:
            written = rows[money.column].struct.unnest()
            cells["amount"] = line_values(written["value"], cells["quantity"] if money.times else None)
            named = cells["currency"].fill_null(written["currency"]) if "currency" in cells else written["currency"]
            cells[_CURRENCY] = currencies_of(named) if named.count() else named
            cells |= {f"\0less {each.column}": rows[each.column].abs() for each in money.deductions}
        lines = pl.DataFrame(cells)
        if not self.by_order:
            return lines
        lines = lines.with_columns(self._groups().alias(_GROUP))
        shared = (name for name in ("customer", "date", _CURRENCY) if name in lines and lines[name].has_nulls())
        return lines.with_columns(_or_first_of_order(pl.col(name)) for name in shared)

    def _groups(self) -> pl.Expr:
        """A number that the lines of one order share."""
        key, own = self.order_key, pl.int_range(pl.len(), dtype=pl.UInt64)
        return pl.when(pl.col(key[0]).is_not_null()).then(pl.struct(key).hash()).otherwise(own) if key else own

    def _sales(self, lines: pl.DataFrame, rows: pl.DataFrame, left_out: Counter[str]) -> pl.DataFrame:
        """Leaves out the rows that are no sales. One that records a refund gets negative money and quantity."""
        statuses = rows.select(self.sales.columns)
        if self.by_order:
            statuses = statuses.with_columns(
                _or_first_of_order(pl.col(name), lines[_GROUP]) for name in self.sales.of_orders
            )
        verdicts = self.sales.judge(statuses)
        if not verdicts["meaning"].count():
            return lines
        lines = lines.with_columns(verdicts["meaning"].alias(_MEANING), verdicts["reason"].alias(_REASON))
        signed = [role for role in ("amount", "quantity") if role in lines]
        meaning, reason = pl.col(_MEANING), pl.col(_REASON)
        is_negative = pl.any_horizontal(False, *((pl.col(role) < 0).fill_null(False) for role in signed))
        is_refund = ((meaning == "refund") | ((meaning == "undone") & is_negative)).fill_null(False)
        if self.money and self.money.refunded:
            stated_value = pl.coalesce("amount", f"\0less {self.money.refunded.column}")
            lines = lines.with_columns(amount=pl.when(is_refund).then(stated_value).otherwise("amount"))
        is_bare = pl.all_horizontal(True, *(pl.col(role).is_null() for role in signed))
        if self.by_order and self.money:  # A refund that names only its order gives back all of it.
            lines = _without(lines, (is_refund & is_bare).any().over(_GROUP), pl.lit("refunded"), left_out)
        lines = _without(lines, meaning.is_not_null() & (~is_refund | is_bare), reason, left_out)
        return lines.with_columns(pl.when(is_refund).then(-pl.col(r).abs()).otherwise(r).alias(r) for r in signed)

    def _netted(self, lines: pl.DataFrame, money: Money, left_out: Counter[str]) -> pl.DataFrame:
        """With an order's total on its first line alone, and discounts and refunds shared out over its lines."""
        amount = pl.col("amount")
        if money.per_order:
            lines = lines.with_columns(_or_first_of_order(amount))
            is_later = ~pl.struct(_GROUP, "amount").is_first_distinct() & amount.is_not_null()
            if "item" in self.wanted:
                lines = lines.with_columns(amount=pl.when(is_later).then(0.0).otherwise(amount))
            else:
                lines = lines.remove(is_later)
        for deduction in money.deductions:
            share = lines.select(self._share(deduction)).to_series()
            if deduction is money.refunded:
                is_whole = share >= 1 - 1e-9
                lines = _without(lines, pl.lit(is_whole), pl.lit("refunded"), left_out)
                share = share.filter(~is_whole)
            lines = lines.with_columns(amount=pl.when(amount > 0).then(amount * (1 - share)).otherwise(amount))
        return lines

    def _share(self, deduction: Adjustment) -> pl.Expr:
        """The share of each line's money that a deduction takes. With tax or shipping, it may exceed the lines."""
        amount = pl.col("amount")
        less = pl.when(amount >= 0).then(pl.col(f"\0less {deduction.column}")).otherwise(None)
        if deduction.whole:
            return (less / deduction.whole).clip(upper_bound=1).fill_null(0.0)
        worth = amount.clip(lower_bound=0)
        if self.by_order:
            less, worth = (less.max() if deduction.per_order else less.sum()).over(_GROUP), worth.sum().over(_GROUP)
        return pl.when(worth > 0).then((less / worth).clip(upper_bound=1)).fill_null(0.0)

    def _order_or_day(self, lines: pl.DataFrame) -> pl.Expr:
        keys = [pl.col(role) for role in ("order", ROW) if role in lines]
        if "customer" in lines and "date" in lines:
            keys.append(pl.format("{} {}", "customer", pl.col("date").dt.date()))
        return pl.coalesce(keys)

    def _count(self, lines: pl.DataFrame, tally: Tally) -> None:
        tally.lines = len(lines)
        tally.blank.update({role: lines[role].null_count() for role in NAMES if role in lines})
        if "customer" in lines:
            tally.customers = Distinct.of(lines["customer"])
        if len(self.order_key) == 1:
            tally.orders = Distinct.of(lines[self.order_key[0]])
        elif self.order_key:
            days = lines["date"].dt.date().to_physical().cast(pl.Int64).reinterpret(signed=False)
            tally.orders = Distinct.of((lines["customer"].hash() ^ days).filter(lines["customer"].is_not_null()))
        if "date" in lines and lines["date"].count():
            period: Any = lines["date"].min(), lines["date"].max()
            tally.period = period
        if self.money and lines[_CURRENCY].count():
            tally.money = dict(lines.group_by(pl.col(_CURRENCY).fill_null("")).agg(pl.sum("amount")).rows())
        elif self.money:
            tally.money = {"": float(lines["amount"].sum())}


def _value(column: pl.Series) -> pl.Series:
    return column.struct.field("value") if column.dtype == pl.Struct else column


def _or_first_of_order(column: pl.Expr, orders: str | pl.Series = _GROUP) -> pl.Expr:
    return column.fill_null(column.first(ignore_nulls=True).over(orders))


def _without(lines: pl.DataFrame, unwanted: pl.Expr, reason: pl.Expr, left_out: Counter[str]) -> pl.DataFrame:
    marked = lines.with_columns(unwanted.fill_null(False).alias("\0unwanted"), reason.alias("\0why"))
    left_out.update(dict(marked.filter("\0unwanted")["\0why"].value_counts().rows()))
    return lines.filter(~marked["\0unwanted"])
