"""From a Data Feed to the three tables that training needs."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import polars as pl

from penchant.tables.feeds.delivery import Delivery, find_deliveries
from penchant.tables.feeds.hits import HitReader
from penchant.tables.feeds.options import FeedOptions, FeedReport
from penchant.tables.feeds.orders import describe_orders
from penchant.tables.feeds.spool import by_visitor
from penchant.tables.feeds.visits import NOT_FEATURES, describe_visits, in_visit_order
from penchant.tables.source import Notes, listed
from penchant.tables.writer import write_table
from penchant_models.config import Progress, silent
from penchant_models.errors import BadInput, Option

TABLES = ["visits", "order_lines", "purchases"]


def convert_feed(data: str, out: Path, options: FeedOptions, progress: Progress = silent) -> FeedReport:
    """Nothing is written to `out` until the whole feed has been read and found sound."""
    if out.exists() and not out.is_dir():
        raise BadInput(f"{out} is a file. {Option('out')} names a folder for the three tables.", "out")
    progress("Checking the delivery")
    conversion = _Conversion(options, progress)
    deliveries = find_deliveries(data, conversion.notes)
    with TemporaryDirectory(prefix="penchant-") as folder:
        parts = conversion.run(deliveries, Path(folder))
        progress("Writing the tables")
        return conversion.write(parts, out)


class _Conversion:
    def __init__(self, options: FeedOptions, progress: Progress) -> None:
        self._options, self._progress = options, progress
        self.notes = Notes()
        self._reader = HitReader(options, self.notes)
        self._first_seconds: list[int] = []
        self._visits_left_out: Counter[str] = Counter()
        self._pages: Counter[str] = Counter()

    def run(self, deliveries: list[Delivery], folder: Path) -> dict[str, list[Path]]:
        """The three tables, each as Parquet parts in `folder`."""
        parts: dict[str, list[Path]] = {name: [] for name in TABLES}
        for number, group in enumerate(by_visitor(self._hits(deliveries))):
            for name, frame in zip(TABLES, self._tables(group), strict=True):
                parts[name].append(folder / f"{name}-{number}.parquet")
                frame.write_parquet(parts[name][-1], compression="lz4")
        return parts

    def write(self, parts: dict[str, list[Path]], out: Path) -> FeedReport:
        visits, purchases = (pl.scan_parquet(parts[name], glob=False) for name in ("visits", "purchases"))
        filled = visits.select(pl.all().count()).collect().row(0, named=True)
        outcomes = visits.select(pl.sum("outcome")).collect().item()
        if self._options.page and not filled["visit_id"]:
            pages = listed([page for page, _ in self._pages.most_common(20)])
            raise BadInput(
                f"No visit reaches {self._options.page!r} before its outcome. The commonest pages are: {pages}.",
                "page",
            )
        features = [name for name, count in filled.items() if count and name not in NOT_FEATURES]
        columns = {"visits": [*NOT_FEATURES, *features]}
        files = {name: out / f"{name}.{self._options.format}" for name in TABLES}
        rows = {
            name: write_table(
                (pl.read_parquet(part, columns=columns.get(name), glob=False) for part in parts[name]), files[name]
            )
            for name in TABLES
        }
        revenue, nameless = (
            purchases.select(pl.sum("amount").round(8), pl.col("customer_id").null_count()).collect().row(0)
        )
        if nameless:
            self.notes.add(f"{nameless:,} of the purchases have no {self._options.customer} anywhere in their visit.")
        return FeedReport(
            hits=self._reader.total,
            hits_left_out=dict(sorted((+self._reader.left_out).items())),
            visits_left_out=dict(sorted(self._visits_left_out.items())),
            outcomes=outcomes,
            features=features,
            revenue=revenue,
            files=files,
            notes=self.notes,
            **rows,
        )

    def _hits(self, deliveries: list[Delivery]) -> Iterator[pl.DataFrame]:
        for batch in self._reader.batches(deliveries):
            if batch.height:
                self._first_seconds.append(batch.select(pl.min("seconds")).item())
                yield batch
            if self._options.page:
                self._pages.update(dict(batch["pagename"].drop_nulls().value_counts(sort=True).head(20).rows()))
            self._progress(f"Read {self._reader.total:,} hits")
        if not self._first_seconds:
            raise BadInput(f"The feed holds {self._reader.total:,} hits, and none that Adobe's reports would count.")
        self._progress("Gathering visits and orders")

    def _tables(self, group: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame, pl.DataFrame]:
        hits = in_visit_order(group)
        self._reader.left_out["delivered twice"] += group.height - hits.height
        visits = describe_visits(
            hits, group, self._options, self._reader.lookups, min(self._first_seconds), self._visits_left_out
        )
        return visits, *describe_orders(hits, bool(self._options.customer), self.notes)
