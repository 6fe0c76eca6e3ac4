"""Which rows are sales, going by the columns that give a row's status or its type of event."""

import re
from dataclasses import dataclass
from typing import Literal, Self, TypeAlias

import polars as pl

from penchant.tables.languages import STATUSES, in_english
from penchant.tables.orders.headers import Headers
from penchant.tables.orders.sample import Sample
from penchant.tables.orders.summaries import Summaries
from penchant.tables.roles import squeeze
from penchant.tables.source import listed
from penchant.tables.table import Table
from penchant.tables.values.text import by_distinct
from penchant.tables.where import names_value
from penchant_models.errors import Option
from penchant_models.values import FLAG_WORDS, MISSING_NUMBER_WORDS, fold

Meaning: TypeAlias = Literal["sale", "refund", "undone", "unpaid", "interest"]

_WORDS: dict[Meaning, str] = {
    "sale": "(in|ecommerce|inapp)?purchased?|buy|bought|order(ed)?|sale|sold|transaction|payment|paid|charge|booking|"
    "conversion|partialrefund|(order|checkout|purchase|booking)(completed?|placed)|(completed|placed)order|orderedproduct",
    "refund": "refund|return|credit(note|memo)|chargeback|orderrefunded",
    "undone": "(order|payment|fully)?(cancell?ed|cancell?ation|refunded|returned|void(ed)?|reversed|chargedback)|"
    "cancel|(?!.*part)(cancell?ed|refunded|returned|voided).+|disputelost",
    "unpaid": "(payment)?(failed|failure|declined|denied|rejected|blocked|expired|error|pending)|unpaid|notpaid|"
    "(pending|awaiting.*|failed|declined|rejected)payment|requires.*|incomplete|uncaptured|abandoned|(checkout|auto)?draft|quote|"
    "(suspected)?fraud|trash|deleted|test|unavailable|payout|transfer|(stripe)?fee|"
    ".*withdrawal.*|.*currencyconversion",
    "interest": "(page|product|item|detail)?(view(ed|s)?|click(ed)?)|(view|select)(item|product|cart).*|pv|impression|"
    "(add(ed)?to|removed?from)?(cart|basket|wishlist)|fav(ou?rite)?|like|search|begincheckout|sessionstart",
}
_MOST_STATUSES = 1_000
_MOST_LISTED = 12
_FALSE = {*(word for word, flag in FLAG_WORDS.items() if not flag), "0", "0.0", "0.00", *MISSING_NUMBER_WORDS}


@dataclass(frozen=True)
class Status:
    """One column that can say that a row is no sale."""

    column: str
    kind: Literal["status", "delivery", "event", "undone"]
    """An unknown status counts as a sale, and an unknown event does not. A `delivery` may be pending for a sale.

    `undone` is a flag, or a date.
    """
    sales: frozenset[str]
    no_sales: frozenset[str]
    of_order: bool
    """Whether a value on one of an order's lines speaks for those that have none."""

    @property
    def _is_state(self) -> bool:
        """Whether the column says what became of a sale, rather than what kind of record a row is."""
        return squeeze(self.column).endswith(("status", "state"))

    def meaning(self, value: str) -> Meaning:
        word = squeeze(fold(value).removeprefix("wc-"))
        if word in self.sales:
            return "sale"
        if self.kind == "undone":
            return "sale" if fold(value) in _FALSE else "undone"
        meaning = _known(word)
        if self.kind == "delivery":
            return "undone" if meaning == "undone" else "sale"
        if word in self.no_sales or (meaning == "refund" and self._is_state):
            return "undone"
        return meaning or ("interest" if self.kind == "event" else "sale")

    def meanings(self, values: pl.Series) -> pl.Series:
        return by_distinct(values, lambda some: pl.Series([one and self.meaning(one) for one in some], dtype=pl.String))

    def reasons(self, values: pl.Series) -> pl.Series:
        """What a row is said to be, where it is left out."""
        return pl.repeat(self.column, len(values), eager=True) if self.kind == "undone" else values


@dataclass(frozen=True)
class Sales:
    """The columns of a table that can say that a row is no sale."""

    statuses: tuple[Status, ...] = ()
    are_views: bool = False
    """Whether what is kept is known to be views or the like, rather than purchases."""
    summaries: Summaries | None = None

    @classmethod
    def of(cls, table: Table, sample: Sample, headers: Headers, *, takes_views: bool) -> Self:
        """A value that the user asks for by name counts as a sale. So do views, if `takes_views` and none is a sale."""
        found, are_views = list[Status](), False
        for kind in "status", "delivery", "event", "undone":
            for column in headers.every(kind):
                values = sample.text(column).drop_nulls().unique(maintain_order=True).head(_MOST_STATUSES)
                if kind == "undone" and not (headers.known(kind) or _are_flags(values)):
                    continue
                meanings = {_known(squeeze(value)) for value in values}
                if takes_views and "interest" in meanings and "sale" not in meanings and _has_no_sale(table, column):
                    are_views = True
                    continue
                sales = frozenset(map(squeeze, [*names_value(table.filters, column), *headers.platform.sales]))
                is_unknown = kind == "event" and not meanings & {"sale", "interest"}
                of_order = column == headers.known(kind) or squeeze(column).startswith(
                    ("order", "financial", "payment")
                )
                no_sales = frozenset(headers.platform.no_sales)
                found.append(Status(column, "status" if is_unknown else kind, sales, no_sales, of_order))
        return cls(tuple(found), are_views)

    @property
    def columns(self) -> list[str]:
        return [*(status.column for status in self.statuses), *(self.summaries.columns if self.summaries else ())]

    @property
    def of_orders(self) -> list[str]:
        return [status.column for status in self.statuses if status.of_order]

    def judge(self, rows: pl.DataFrame) -> pl.DataFrame:
        """Each row's `meaning`, which is null for a sale, and the `reason` for it."""
        meaning = reason = pl.Series(dtype=pl.String).clear(len(rows))
        for status in self.statuses:
            own = status.meanings(rows[status.column])
            is_failed_refund = (meaning == "refund") & (own == "unpaid")
            decides = ((own != "sale") & (meaning.is_null() | is_failed_refund)).fill_null(False)
            if decides.any():
                meaning = own.zip_with(decides, meaning)
                reason = status.reasons(rows[status.column]).zip_with(decides, reason)
        verdicts = pl.DataFrame({"meaning": meaning, "reason": reason})
        if not self.summaries:
            return verdicts
        is_line = ~self.summaries.marks(rows.get_column)
        return verdicts.with_columns(
            pl.when(is_line).then(name).otherwise(pl.lit(word))
            for name, word in (("meaning", "unpaid"), ("reason", "that sum up an order"))
        )

    def doubts(self, sales: Sample) -> list[str]:
        """Names the statuses that were kept, where they are several, since one may be in words that are not known."""
        columns = (each.column for each in self.statuses if each.kind == "status")
        kept = {name: sales.text(name).drop_nulls().unique().sort().to_list() for name in columns}
        return [
            f"These values of {name} count as sales: {listed(values, _MOST_LISTED)}. "
            f"To leave some out, give {Option('where', f'{name} != VALUE')}."
            for name, values in kept.items()
            if 1 < len(values) <= _MOST_LISTED and not squeeze(name).endswith("type")
        ]

    def meanings_in(self, sample: Sample) -> pl.Series:
        rows = pl.DataFrame({name: sample.text(name) for name in self.columns} or sample.cells[:, :1])
        return self.judge(rows)["meaning"]


def _known(word: str) -> Meaning | None:
    word = in_english(word, STATUSES)
    return next((meaning for meaning, pattern in _WORDS.items() if re.fullmatch(pattern, word)), None)


def _are_flags(values: pl.Series) -> bool:
    return all(fold(value) in {*FLAG_WORDS, "1", *_FALSE} for value in values)


def _has_no_sale(table: Table, column: str) -> bool:
    distinct = (batch.to_series().drop_nulls().unique() for batch in table.batches({column: "id"}))
    return not any(_known(squeeze(value)) == "sale" for values in distinct for value in values)
