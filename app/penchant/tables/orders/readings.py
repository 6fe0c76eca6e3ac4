"""Settles what each line is worth. Where two readings fit the values and give different money, it refuses."""

import math
import re
from collections.abc import Collection
from dataclasses import replace
from functools import cached_property
from itertools import product
from typing import NamedTuple

import polars as pl

from penchant.tables.orders.columns import Columns, follows
from penchant.tables.orders.headers import Headers
from penchant.tables.orders.money import Adjustment, Money, line_values
from penchant.tables.orders.sample import Sample
from penchant.tables.roles import squeeze
from penchant_models.errors import BadInput, Option

_NEARLY_ALL = 0.9
_TOLERANCE = 0.005
"""Sums that differ by less than this share are the same money."""
_USUAL_UNITS = 20
_ENOUGH_ORDERS = 5
_MOST_SURCHARGES = 4
_OF_AN_ORDER = re.compile("(order|grand|transaction|purchase|invoice|basket|cart|receipt).+")
_A_SUM = re.compile("(order|cart|total).+|.+(amount|total)")
_A_RATE = re.compile("%|rate|pct|percent", re.IGNORECASE)
_OF_A_LINE = re.compile("(line|item|row|product|extended).+")


class TwoReadings(BadInput):
    """The values fit two readings of the money."""


class MoneyReader:
    """Weighs the readings that the headers propose against a sample of the sales.

    `of_orders` are the columns whose cells the reader itself repeated on each line of an order.
    """

    def __init__(
        self, sample: Sample, headers: Headers, columns: Columns, of_orders: Collection[str], amount_per: str | None
    ) -> None:
        self._sample, self._headers, self._found = sample, headers, columns.found
        self._of_orders, self._amount_per = of_orders, amount_per
        self._orders = columns.order_key()
        self._items = sample.text(self._found["item"]) if "item" in self._found else None

    def read(self) -> Money | None:
        """Finds how the table holds money, if it does. A column that turns out to count units joins those found."""
        headers = self._headers
        money = self._as_given() or self._as_platform_has_it() or self._as_values_show()
        if money is None:
            return None
        if self._orders is None and money.per_order:
            raise BadInput(f"Nothing tells one order from another. Name a column with {Option('order')}.", "order")
        if money.column in self._of_orders:
            money = Money(money.column, per_order=True)
        refunds = [name for name in headers.every("refunded") if name != money.column and self._is_money(name)]
        if money.refunded is None and refunds and not squeeze(money.column).startswith("net"):
            money = replace(money, refunded=self._deduction(refunds[0]))
        return money

    def _as_given(self) -> Money | None:
        given = self._headers.given
        if "amount" in given:
            return self._amount(given["amount"])
        return self._priced(given.get("price"))

    def _as_platform_has_it(self) -> Money | None:
        known = self._headers.known
        if "quantity" in self._headers.given and not known("amount"):
            return None
        money = Money(name) if (name := known("amount")) else self._priced(known("price") and self._price)
        if money and (converted := known("converted_price")) and self._rates_differ(money.column, converted):
            refunded = self._deduction(known("converted_refunded"))
            return replace(money, column=converted, refunded=refunded, remark=f"{money.column} mixes currencies")
        return money and replace(money, discount=self._deduction(known("discount")))

    def _as_values_show(self) -> Money | None:
        amounts = self._usable("amount")
        if "quantity" not in self._found and (units := self._units(amounts)):
            self._found["quantity"] = units
            amounts.remove(units)
        if self._price and (not amounts or "quantity" in self._headers.given):
            return self._discounted(self._price_or_total(self._price))
        if not amounts:  # The column is then refused with its line, or as empty.
            return next(map(Money, [*self._headers.every("amount"), *self._headers.every("price")]), None)
        first = self._amount(amounts[0])
        others = [Money(name) for name in amounts[1:] if not self._repeats(name)]
        if first.per_order:
            return self._lines_or_total(first, others)
        return self._discounted(self._confirmed(first, others))

    def _discounted(self, money: Money) -> Money:
        """Money that is just quantity × price is before any discount. A bare `discount` may be a rate or a sum."""
        priced, sample = self._priced(self._price), self._sample
        name = next((name for name in self._headers.every("discount") if sample.numbers(name).abs().sum()), None)
        if not (name and priced and _agree(self._values(money), self._values(priced))):
            return money
        sizes = sample.numbers(name).abs()
        has_cents = ((sizes > 1) & (sizes % 0.5 != 0)).any() and (sizes <= self._values(money).abs()).all()
        says_rate, are_shares = _A_RATE.search(name), (sizes <= 1).all() and (sizes % 1 != 0).any()
        if not says_rate and (has_cents or _A_SUM.fullmatch(squeeze(name)) or (sizes > 100).any()):
            return replace(money, discount=self._deduction(name))
        if says_rate or are_shares:
            return replace(money, discount=Adjustment(name, per_order=False, whole=1 if are_shares else 100))
        raise TwoReadings(
            f"{name} may hold money or percentages. Change its header to Discount Amount or to Discount %, "
            f"or leave it aside with {money.options}.",
            "amount",
        )

    @cached_property
    def _price(self) -> str | None:
        return next(iter(self._usable("price")), None)

    def _priced(self, price: str | None) -> Money | None:
        return Money(price, self._found.get("quantity")) if price else None

    def _usable(self, role: str) -> list[str]:
        """The role's columns of numbers, the surest first, without those that are mostly empty beside another."""
        sample, headers = self._sample, self._headers
        numeric = [name for name in headers.every("amount") + headers.every("price") if sample.holds_numbers(name)]
        enough = max(map(sample.filled, numeric), default=0) / 2
        free = (name for name in headers.every(role) if name not in self._found.values())
        return [name for name in free if name in numeric and sample.filled(name) >= enough]

    def _is_money(self, name: str) -> bool:
        """Whether a column of refunds holds sums. One called `refunded` may be a flag."""
        numbers = self._sample.numbers(name).drop_nulls()
        if squeeze(name) in ("refund", "refunded") and numbers.is_in([0.0, 1.0]).all():
            return False
        return self._sample.holds_numbers(name) or not self._sample.filled(name)

    def _deduction(self, name: str | None) -> Adjustment | None:
        if name is None:
            return None
        return Adjustment(name, not _OF_A_LINE.fullmatch(squeeze(name)) and self._repeats(name))

    def _units(self, amounts: list[str]) -> str | None:
        """The column called `amount`, if it counts units: small whole numbers that do not follow the money."""
        name = next((name for name in amounts if squeeze(name.rpartition(".")[2]) == "amount"), None)
        other = self._price or next((each for each in amounts if each != name), None)
        if name is None or other is None or self._sample.text(name).str.contains(r"[^-\d]").any():
            return None
        counts, money = self._sample.numbers(name).abs(), self._sample.numbers(other).abs()
        if _agree(counts, (counts / money).round().clip(lower_bound=1) * money):
            return None
        grows = _growth(money, counts, None).slope >= 0.5
        if grows and (self._price or money.sum() <= 2 * counts.sum()):
            return None
        if 2 * (counts <= _USUAL_UNITS).sum() >= counts.count():
            return name
        if self._price and not self._repeats(name):
            raise self._refusal(Money(name), Money(self._price, name))
        return None

    def _amount(self, name: str) -> Money:
        """An amount, which counts once for its order if it is the order's total."""
        each, once = Money(name), Money(name, per_order=True)
        if name in self._of_orders or self._amount_per:
            return once if name in self._of_orders or self._amount_per == "order" else each
        header, values, priced = squeeze(name), self._sample.numbers(name), self._priced(self._price)
        says_order = bool(_OF_AN_ORDER.fullmatch(header)) or (header == "total" and "order" in self._found)
        if _OF_A_LINE.fullmatch(header) or not self._repeats(name, 0.5 if says_order else _NEARLY_ALL):
            return each
        if priced and priced.times and _agree(values, self._values(priced)):
            return each
        if self._same(each, once):
            return once if values.has_nulls() else each
        has_lines = priced or self._items is not None or "order" in self._found
        if (says_order and has_lines) or (priced and self._same(once, priced)):
            return once
        if values.n_unique() == 1 or (self._items is not None and follows(self._items, values)):
            return each
        orders = self._orders_of_several(values)
        if len(orders) >= _ENOUGH_ORDERS and 2 * (orders["items"] > 1).sum() > len(orders):
            return once
        if len(orders) < _ENOUGH_ORDERS and not has_lines:
            return each
        raise self._refusal(once, each)

    def _repeats(self, name: str, share: float = _NEARLY_ALL) -> bool:
        """Whether the lines of an order nearly always have one value between them."""
        orders = self._orders_of_several(self._sample.numbers(name))
        return name in self._of_orders or (len(orders) > 0 and (orders["values"] == 1).sum() >= share * len(orders))

    def _orders_of_several(self, values: pl.Series) -> pl.DataFrame:
        """How many different `values` and `items` there are in each order that has several lines and some money."""
        lines = pl.DataFrame({"order": self._orders, "value": values, "item": self._items}).drop_nulls("order")
        value = pl.col("value")
        orders = lines.group_by("order").agg(
            pl.len(), money=value.abs().sum(), values=value.drop_nulls().n_unique(), items=pl.n_unique("item")
        )
        return orders.filter(pl.col("len") > 1, pl.col("money") > 0)

    def _lines_or_total(self, total: Money, others: list[Money]) -> Money:
        """The lines' own money, if it comes to the orders' totals with the table's shipping, tax and discounts."""
        priced = self._priced(self._price)
        whole = [*others, *([priced] if priced and priced.times else [])]
        sample, headers = self._sample, self._headers
        surcharges = [name for name in headers.every("surcharge") if sample.holds_numbers(name)][:_MOST_SURCHARGES]
        discounts = [name for name in headers.every("discount") if sample.holds_numbers(name)][:1]
        choices = [self._adjustments(name, -1 if name in discounts else 1) for name in surcharges + discounts]
        paid = self._total(total)
        for lines in [*whole, *([Money(priced.column)] if priced else [])]:
            gap = paid - self._total(lines)
            for adjustments in product(*choices):
                if abs(gap - sum(amount for _, amount in adjustments)) <= _TOLERANCE * abs(paid):
                    used = {each.column: each for each, _ in adjustments if each}
                    extras = " and ".join(name for name in surcharges if name in used)
                    discount = used.get(discounts[0]) if discounts else None
                    return replace(lines, discount=discount, remark=extras and f"{total.column} adds {extras}")
        if whole:
            raise self._refusal(total, whole[0])
        return total

    def _adjustments(self, name: str, sign: int) -> list[tuple[Adjustment | None, float]]:
        """What a column may add to the orders' totals: nothing, its value once an order, or that of each line."""
        scopes = [True] if name in self._of_orders else [True, False] if self._repeats(name) else [False]
        sums = ((Adjustment(name, once), abs(self._total(Money(name, per_order=once)))) for once in scopes)
        return [(None, 0), *((adjustment, sign * amount) for adjustment, amount in sums)]

    def _confirmed(self, amount: Money, others: list[Money]) -> Money:
        """A line's amount, unless an equally good column, or the prices, say otherwise."""
        equals = next(rank for rank in self._headers.ranks("amount") if amount.column in rank)
        for other in others:
            if other.column in equals and not self._same(amount, other):
                raise self._refusal(amount, other)
        values, quantity = self._values(amount), self._found.get("quantity")
        if quantity and self._price:
            if _agree(values, self._sample.numbers(self._price)):
                return self._price_or_total(self._price)
            priced = Money(self._price, quantity)
            if not abs(self._total(priced)) / 2 <= abs(self._total(amount)) <= 2 * abs(self._total(priced)):
                raise self._refusal(amount, priced)
        elif quantity and self._items is not None and follows(self._items, values):
            growth = _growth(self._sample.numbers(quantity), values, self._items)
            if growth.slope + 3 * growth.error < 0.1:
                return Money(amount.column, quantity, remark="an item has one amount whatever its quantity")
        return amount

    def _price_or_total(self, price: str) -> Money:
        """A price that grows in step with the quantity is already the line's total."""
        quantity = self._found.get("quantity")
        if quantity is None:
            if units := next(filter(self._may_count_units, self._sample.cells.columns), None):
                raise self._refusal(Money(price), Money(price, units))
            return Money(price)
        each, total = Money(price, quantity), Money(price, remark=f"it grows with {quantity}, so is the line's total")
        growth = _growth(self._sample.numbers(quantity), self._sample.numbers(price), self._items)
        if growth.slope < 0.3 + 2 * growth.error or self._same(each, total):
            return each
        if growth.slope < 0.75 or re.search("unit|each", squeeze(price)):
            raise self._refusal(each, Money(price))
        return total

    def _may_count_units(self, name: str) -> bool:
        """Whether a column without a role holds small whole numbers that are each line's own, and do not number it."""
        sample, items = self._sample, self._items
        if name in self._found.values() or name == self._price or items is None or self._orders is None:
            return False
        if sample.cells[name].dtype.is_nested() or not sample.text(name).str.contains(r"^-?[1-9]\d*$").all():
            return False
        counts = sample.numbers(name)
        orders = self._orders_of_several(counts)
        varies, numbers_lines = (orders["values"] > 1).sum(), (orders["values"] == orders["len"]).all()
        is_small = (counts == 1).sum() >= len(counts) / 4
        return is_small and varies >= _ENOUGH_ORDERS and not numbers_lines and not follows(items, counts)

    def _rates_differ(self, own: str, converted: str) -> bool:
        """Whether one day's prices were converted at several rates, and so are in several currencies."""
        sample = self._sample
        rates = pl.DataFrame({"rate": sample.numbers(own) / sample.numbers(converted)})
        rates = rates.with_columns(day=sample.text(self._found["date"])).filter(pl.col("rate").is_finite())
        return rates.group_by("day").agg(pl.max("rate") > 1.05 * pl.min("rate"))["rate"].any()

    def _values(self, money: Money) -> pl.Series:
        return line_values(
            self._sample.numbers(money.column), self._sample.numbers(money.times) if money.times else None
        )

    def _total(self, money: Money) -> float:
        lines = pl.DataFrame({"order": self._orders, "value": self._values(money)})
        return float((lines.unique() if money.per_order and self._orders is not None else lines)["value"].sum())

    def _same(self, one: Money, other: Money) -> bool:
        return math.isclose(self._total(one), self._total(other), rel_tol=_TOLERANCE)

    def _refusal(self, one: Money, other: Money) -> TwoReadings:
        if one.column == other.column and one.per_order:
            ways = f"{one} ({Option('amount_per', 'order')})", f"{other} on each line ({Option('amount_per', 'line')})"
        else:
            ways = f"{one} ({one.options})", f"{other} ({other.options})"
        rows = "The sales" if self._sample.is_whole else f"The first {len(self._sample):,} lines"
        return TwoReadings(
            f"{rows} come to {self._total(one):,.2f} as {ways[0]}, or to {self._total(other):,.2f} as {ways[1]}. "
            "Say which is meant.",
            "amount",
        )


class _Growth(NamedTuple):
    slope: float
    error: float


def _growth(causes: pl.Series, effects: pl.Series, groups: pl.Series | None) -> _Growth:
    """The least-squares slope of log effect on log cause within groups, and its standard error. 1 is in proportion."""
    logs = pl.DataFrame(
        {"x": causes.abs().log(), "y": effects.abs().log(), "group": groups if groups is not None else 0}
    )
    logs = logs.filter(pl.col("x").is_finite(), pl.col("y").is_finite())
    x, y = logs.select(pl.col("x", "y") - pl.col("x", "y").mean().over("group"))
    spread, freedom = float((x * x).sum()), len(logs) - logs["group"].n_unique() - 1
    if spread < 1e-9 or freedom < 1:
        return _Growth(0, math.inf)
    slope = float((x * y).sum()) / spread
    return _Growth(slope, math.sqrt(float(((y - slope * x) ** 2).sum()) / freedom / spread))


def _agree(one: pl.Series, other: pl.Series) -> bool:
    """Whether nearly every line has the same money in both, but for rounding."""
    close = (one - other).abs() <= 0.011 + _TOLERANCE * one.abs()
    return close.count() > 0 and close.sum() >= _NEARLY_ALL * close.count()
