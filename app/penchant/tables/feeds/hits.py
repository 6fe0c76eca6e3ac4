"""The hits of a feed that Adobe's own reports would count, batch by batch."""

from collections import Counter
from collections.abc import Iterator
from typing import IO

import polars as pl

from penchant.tables.feeds import rows
from penchant.tables.feeds.archive import is_hit_data, members, read_lookup
from penchant.tables.feeds.columns import FEATURE, STRUCTURE, Columns, choose_columns
from penchant.tables.feeds.delivery import Delivery
from penchant.tables.feeds.lookups import HEADERS, USED, Lookups
from penchant.tables.feeds.options import FeedOptions
from penchant.tables.files import File, readable
from penchant.tables.formats.text import as_utf8
from penchant.tables.parallel import in_parallel
from penchant.tables.source import Notes
from penchant.tables.values.dates import parse_dates
from penchant_models.errors import BadInput

BATCH_HITS = 50_000

_UPLOADED_SOURCES = ["5", "7", "8", "9"]
_FILTERS = ["exclude_hit", "customer_perspective", "hit_source", "duplicate_purchase"]


class HitReader:
    """While `batches` is read, this gathers the lookups and counts what is left out."""

    def __init__(self, options: FeedOptions, notes: Notes) -> None:
        self._options, self._notes = options, notes
        self.lookups = Lookups()
        self.total = 0
        self.left_out: Counter[str] = Counter()

    def batches(self, deliveries: list[Delivery]) -> Iterator[pl.DataFrame]:
        """Frames with the columns of `_typed`, and one for each feature that holds anything in the batch."""
        headers: list[str] = []
        for delivery in deliveries:
            headers = self._headers(delivery) or headers  # An hourly delivery may rely on the day's first.
            if not headers:
                raise BadInput(f"{delivery.name} has no {HEADERS}. Keep its lookup_data archive beside it.")
            columns, before = choose_columns(headers, self._options, delivery.name), self.total
            if absent := [name for name in [*_FILTERS, "product_list"] if name not in columns.positions]:
                self._notes.add(f"The feed lacks {', '.join(absent)}, so the tables may not match Adobe's reports.")
            for file in delivery.files:
                yield from self._file_batches(file, columns)
            if delivery.records not in (None, self.total - before):
                raise BadInput(
                    f"{delivery.name} holds {self.total - before:,} hits, but its manifest says {delivery.records:,}."
                )

    def _headers(self, delivery: Delivery) -> list[str]:
        for file in delivery.files:
            with readable(file.name):
                for name, stream in members(file):
                    if name == HEADERS:
                        return self._text(stream, name).rstrip("\r\n").split("\t")
        return []

    def _text(self, stream: IO[bytes], name: str) -> str:
        return b"".join(as_utf8(iter([read_lookup(stream, name)]), None, name)).decode()

    def _file_batches(self, file: File, columns: Columns) -> Iterator[pl.DataFrame]:
        parts, first_hit, hit = [], 1, 1
        for part in in_parallel(lambda block: rows.parse(block[1], columns, file.name, block[0]), self._blocks(file)):
            parts.append(part)
            hit += part.height
            if hit - first_hit >= BATCH_HITS:
                yield self._counted(pl.concat(parts, how="diagonal"), file.name, first_hit)
                parts, first_hit = [], hit
        if parts:
            yield self._counted(pl.concat(parts, how="diagonal"), file.name, first_hit)

    def _blocks(self, file: File) -> Iterator[tuple[int, rows.Bytes]]:
        """Each block after the number of its first hit."""
        hit = 1
        with readable(file.name):
            for name, stream in members(file):
                if is_hit_data(name):
                    for block in rows.blocks(stream, file, self._options.encoding):
                        yield hit, block
                        hit += rows.count_hits(block)
                elif name in USED:
                    self.lookups.add(name, self._text(stream, name))

    def _counted(self, text: pl.DataFrame, file: str, first_hit: int) -> pl.DataFrame:
        self.total += text.height
        absent = {name: pl.lit(None, pl.String) for name in STRUCTURE if name not in text.columns}
        text = (
            text.with_columns(**absent).with_row_index("number", first_hit).with_columns(reason=_reason_to_leave_out())
        )
        self.left_out.update(dict(text["reason"].drop_nulls().value_counts().rows()))
        hits = _typed(text.filter(pl.col("reason").is_null()))
        broken = hits.filter(pl.any_horizontal(pl.col("visitor_id", "visit_number", "time").is_null()))
        if broken.height:
            raise BadInput(f"Hit {broken['number'][0]:,} of {file} has no usable visitor id, visit number or time.")
        return hits.drop("number")


def _reason_to_leave_out() -> pl.Expr:
    return (
        pl.when(pl.col("exclude_hit") != "0")
        .then(pl.lit("excluded by Adobe"))
        .when(pl.col("customer_perspective") != "0")
        .then(pl.lit("sent in the background"))
        .when(pl.col("hit_source").is_in(_UPLOADED_SOURCES))
        .then(pl.lit("uploaded as a data source"))
    )


def _typed(text: pl.DataFrame) -> pl.DataFrame:
    def whole(name: str) -> pl.Expr:
        return pl.col(name).cast(pl.Int64, strict=False)

    seconds = pl.coalesce(pl.when(whole(name) > 0).then(whole(name)) for name in ("cust_hit_time_gmt", "hit_time_gmt"))
    local = pl.lit(parse_dates(text["date_time"], "ymd"))
    return text.select(
        "number",
        "pagename",
        "event_list",
        "product_list",
        "purchaseid",
        "customer",
        pl.selectors.starts_with(FEATURE),
        visitor_id=pl.concat_str("visid_high", "visid_low", separator="_"),
        visit_number=whole("visit_num"),
        visit_start=whole("visit_start_time_gmt"),
        page_number=whole("visit_page_num"),
        hit_id=pl.concat_str("hitid_high", "hitid_low", separator="_"),
        seconds=pl.coalesce(seconds, local.dt.epoch("s")),
        time=pl.coalesce(local, pl.from_epoch(seconds)),
        is_duplicate_purchase=pl.col("duplicate_purchase").eq_missing("1"),
    )
