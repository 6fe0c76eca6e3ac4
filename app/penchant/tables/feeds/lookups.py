"""The names that a feed's lookup files give to its numeric ids."""

import csv
import io
from dataclasses import dataclass, field

import polars as pl

from penchant.tables.source import listed
from penchant_models.errors import BadInput
from penchant_models.values import fold

PURCHASE = "1"
HEADERS = "column_headers.tsv"
EVENTS = "event.tsv"

FILE_OF_COLUMN = {
    "browser": "browser.tsv",
    "connection_type": "connection_type.tsv",
    "country": "country.tsv",
    "language": "languages.tsv",
    "os": "operating_systems.tsv",
    "ref_type": "referrer_type.tsv",
    "resolution": "resolution.tsv",
    "search_engine": "search_engines.tsv",
}
USED = {EVENTS, *FILE_OF_COLUMN.values()}


@dataclass
class Lookups:
    """Gathered over all deliveries, since an hourly one may come without any."""

    _names: dict[str, dict[str, str]] = field(default_factory=dict)

    def add(self, file: str, text: str) -> None:
        rows = csv.reader(io.StringIO(text, newline=""), delimiter="\t", quoting=csv.QUOTE_NONE, escapechar="\\")
        self._names.setdefault(file, {}).update({row[0].strip(): row[1].strip() for row in rows if len(row) > 1})

    def named(self, column: str, ids: pl.Expr) -> pl.Expr:
        """An id that no lookup names stays as it is."""
        names = self._names.get(FILE_OF_COLUMN.get(column, ""))
        return ids.replace(names) if names else ids

    def event_id(self, event: str, option: str) -> str:
        events = {PURCHASE: "purchase"} | self._names.get(EVENTS, {})
        if event.strip().isdecimal():
            return event.strip()
        for number, name in events.items():
            if fold(name) == fold(event):
                return number
        raise BadInput(f"{EVENTS} has no event {event!r}. Its events are: {listed(list(events.values()))}.", option)
