"""Times the reader beside pandas and beside bare Polars, which is told the types and checks nothing."""

import gzip
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import pandas as pd
import polars as pl
from harness import DATA, against_limit, against_peer, best_seconds, python_cost

from penchant.tables.reader import open_table
from penchant.tables.table import Types

LOG: Types = {"Quantity": "number", "InvoiceDate": "date", "UnitPrice": "number", "CustomerID": "id"}
STREAM = """
import sys
from penchant.tables.reader import open_table
from penchant.tables.writer import write_table
write_table(open_table(sys.argv[1]).batches({}, others=True), sys.argv[2])
"""


def compare(job: str, path: Path, types: Types, total: str, peer: Callable[[], pd.DataFrame]) -> float:
    def ours() -> pl.DataFrame:
        return open_table(str(path)).read(types, others=not types)

    mine, theirs = ours(), peer()
    if (
        mine.shape != theirs.shape
        or abs(mine[total].cast(pl.Float64).sum() / theirs[total].astype(float).sum() - 1) > 1e-9
    ):
        raise SystemExit(f"{job}: the answers differ.")
    seconds = best_seconds(ours)
    against_peer(job, seconds, "pandas", best_seconds(peer, 2), 2)
    return seconds


def stream(folder: Path) -> None:
    """Runs first: a child's peak memory starts from its parent's."""
    large = folder / "large.csv"
    with large.open("wb") as whole:
        for copy in range(20):
            with gzip.open(DATA / "online_retail.csv.gz") as part:
                if copy:
                    part.readline()
                shutil.copyfileobj(part, whole)
    cost = python_cost("-c", STREAM, large, folder / "large.parquet")
    against_limit(f"Memory to stream a {large.stat().st_size / 1e6:.0f} MB CSV into Parquet", cost.megabytes, 600, "MB")


def main(folder: Path) -> None:
    retail = pl.read_csv(DATA / "online_retail.csv.gz", infer_schema=False)
    plain, german, orders = (folder / name for name in ("plain.csv", "german.csv", "orders.csv"))
    pl.concat([retail] * 2).write_csv(plain)
    pl.read_csv(DATA / "instacart_orders.csv.gz").write_csv(orders)
    dotted = pl.col("InvoiceDate").str.to_datetime().dt.to_string("%d.%m.%Y %H:%M")
    retail.with_columns(dotted, pl.col("UnitPrice").str.replace(".", ",", literal=True)).write_csv(
        german, separator=";"
    )

    def log(path: Path, **options: object) -> Callable[[], pd.DataFrame]:
        return lambda: pd.read_csv(path, usecols=list(LOG), parse_dates=["InvoiceDate"], **options)

    seconds = compare("Read a purchase log, 1.1 million rows", plain, LOG, "UnitPrice", log(plain, engine="pyarrow"))
    schema = {"Quantity": pl.Float64, "UnitPrice": pl.Float64}
    dates = pl.col("InvoiceDate").str.to_datetime("%Y-%m-%d %H:%M:%S")  # Several times quicker than in `read_csv`.
    bare = best_seconds(
        lambda: pl.read_csv(plain, columns=list(LOG), infer_schema=False, schema_overrides=schema).with_columns(dates)
    )
    against_limit("The same, as a multiple of bare Polars", seconds / bare, 2, "×")
    packed = DATA / "online_retail.csv.gz"
    compare("Read it gzipped, 540,000 rows", packed, LOG, "UnitPrice", log(packed, engine="pyarrow"))
    peer = log(german, sep=";", decimal=",", date_format="%d.%m.%Y %H:%M")
    compare("Read it with semicolons, decimal commas and dotted dates", german, LOG, "UnitPrice", peer)
    ids: Types = {"order_id": "id", "product_id": "id"}
    seconds = compare(
        "Read order lines, 1.4 million rows",
        orders,
        ids,
        "product_id",
        lambda: pd.read_csv(orders, usecols=list(ids), dtype=str, engine="pyarrow"),
    )
    bare = best_seconds(lambda: pl.read_csv(orders, columns=list(ids), infer_schema=False))
    against_limit("The same, as a multiple of bare Polars", seconds / bare, 2, "×")
    hotel = DATA / "hotel_bookings.csv.gz"
    compare("Read and type 32 columns, 119,000 rows", hotel, {}, "adr", lambda: pd.read_csv(hotel, engine="pyarrow"))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        stream(Path(scratch))
        main(Path(scratch))
