"""Times `penchant feed` on simulated deliveries, beside a pandas script that makes the same three tables in memory."""

import shutil
import tarfile
import tempfile
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import polars as pl
from harness import against_limit, against_peer, command_cost, python_cost
from zlib_ng import gzip_ng

TABLES = ["visits", "order_lines", "purchases"]
PAGES = ["home", "search", "results", "summary", "payment", "thanks"]
PANDAS = """
import csv, sys, pandas as pd
names = open(sys.argv[2]).read().rstrip("\\n").split("\\t")
kept = [name for name in names if not name.startswith(("evar", "prop", "other", "user_agent"))]
features = [name for name in kept if name.startswith(("post_evar", "post_prop", "post_pagename"))]
hits = pd.read_csv(sys.argv[1], sep="\\t", names=names, usecols=kept, quoting=csv.QUOTE_NONE, escapechar="\\\\",
                   dtype=dict.fromkeys([*features, "post_visid_high", "post_visid_low"], "category"),
                   encoding="iso-8859-1", parse_dates=["date_time"])
hits = hits[(hits.exclude_hit == 0) & (hits.customer_perspective == 0) & ~hits.hit_source.isin([5, 7, 8, 9])]
hits["visitor_id"] = hits.post_visid_high.astype(str) + "_" + hits.post_visid_low.astype(str)
hits["visit"] = hits.groupby(["visitor_id", "visit_num", "visit_start_time_gmt"], sort=False).ngroup()
hits = hits.sort_values(["visit", "visit_page_num"])
hits["buys"] = hits.post_event_list.str.contains("(?:^|,)1(?:,|$)") & (hits.duplicate_purchase != 1)
cut = hits.visit_page_num.where(hits.post_pagename == "summary").groupby(hits.visit).transform("min")
visits = hits[hits.visit_page_num <= cut].groupby("visit")[["visitor_id", "date_time", *features]].last()
visits["outcome"] = hits.groupby("visit").buys.any()
visits.dropna(axis=1, how="all").to_parquet(sys.argv[3] + "/visits.parquet")
order = ["post_purchaseid", "visitor_id", "date_time"]
lines = hits.loc[hits.buys, order].join(hits.post_product_list[hits.buys].str.split(",").explode())
lines[["category", "item", "quantity", "amount"]] = lines.pop("post_product_list").str.split(";", expand=True).values
lines = lines.astype({"quantity": float, "amount": float})
lines.to_parquet(sys.argv[3] + "/order_lines.parquet")
lines.groupby(order, as_index=False).amount.sum().to_parquet(sys.argv[3] + "/purchases.parquet")
"""


def simulate(visits: int, first: int, wide: bool) -> pl.DataFrame:
    """Hits in time order. A wide feed has every column that Adobe offers, most of them empty: about 2 kB a hit."""
    generator = np.random.default_rng(first)
    lengths = generator.integers(1, 7, visits)
    visitor = pl.lit(pl.Series(np.repeat(np.arange(first, first + visits), lengths)))
    page = pl.lit(pl.Series(np.concatenate([np.arange(length) for length in lengths])))
    seconds, buys = 1_800_000_000 + visitor // 10 + 20 * page, page == 5

    def word(prefix: str, levels: int, seed: int) -> pl.Expr:
        return prefix + (visitor.hash(seed) % levels).cast(pl.String)

    evars, props, others = (250, 75, 500) if wide else (20, 10, 8)
    custom = {f"evar{n}": word("value ", 30, n) if n <= 20 else None for n in range(1, evars + 1)}
    custom |= {f"prop{n}": word("Zürich ", 9, n) if n <= 10 else None for n in range(1, props + 1)}
    url = word("https://shop.example/flights?utm_source=mail&session=", 10**15, 0)
    return pl.select(
        **dict.fromkeys(["customer_perspective", "duplicate_purchase", "exclude_hit"], 0),
        **(custom if wide else {}),
        **{f"other{n}": url if n < 6 else word("", 99, n) if n < 60 else None for n in range(others)},
        **{f"post_{name}": values for name, values in custom.items()},
        date_time=pl.from_epoch(seconds).dt.to_string("%Y-%m-%d %H:%M:%S"),
        hit_source=1,
        hit_time_gmt=seconds,
        post_event_list=pl.when(buys).then(pl.lit("1,100,101")).otherwise(pl.lit("100,101,200")),
        post_pagename=page.replace_strict(range(6), PAGES),
        post_product_list=pl.when(page > 2).then(word("extras;bag;2;60.00,;seat ", 40, 1) + ";1;12.50"),
        post_purchaseid=pl.when(buys).then(visitor),
        post_visid_high=visitor.hash(1),
        post_visid_low=visitor.hash(2),
        user_agent=pl.when(visitor % 100 == 0).then(pl.lit("odd\\\tagent\\\n")).otherwise(pl.lit("Mozilla/5.0 " * 8)),
        visit_num=1,
        visit_page_num=page + 1,
        visit_start_time_gmt=seconds - 20 * page,
    ).sort("hit_time_gmt")


def deliver(folder: Path, parts: int, wide: bool) -> tuple[int, int]:
    """Writes a delivery of several files, and returns its numbers of hits and purchases."""
    hits = simulate(15_000, 0, wide)
    high = hits["post_visid_high"].cast(pl.String)
    for part in range(parts):
        # Only the visitors differ between the parts, which is much quicker than simulating each.
        own = hits.with_columns(post_visid_high=high + str(part)) if part else hits
        text = own.write_csv(separator="\t", include_header=False, quote_style="never").encode("iso-8859-1")
        (folder / f"{part + 1:02}-shop_2027-01-15.tsv.gz").write_bytes(gzip_ng.compress(text, 4))
    (folder / "column_headers.tsv").write_text("\t".join(hits.columns) + "\n")
    with tarfile.open(folder / "shop_2027-01-15-lookup_data.tar.gz", "w:gz") as tar:
        tar.add(folder / "column_headers.tsv", "column_headers.tsv")
    return parts * hits.height, parts * hits["post_purchaseid"].count()


def totals(folder: Path) -> tuple[float, ...]:
    visits, lines, purchases = (pl.read_parquet(folder / f"{name}.parquet") for name in TABLES)
    return len(visits), visits["outcome"].sum(), len(lines), len(purchases), purchases["amount"].sum()


def measure(name: str, parts: int, wide: bool) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        feed, out, joined = Path(scratch, "feed"), Path(scratch, "out"), Path(scratch, "all.tsv.gz")
        feed.mkdir()
        with ProcessPoolExecutor(1, get_context("spawn")) as apart:  # A child's peak memory starts from its parent's.
            hits, purchases = apart.submit(deliver, feed, parts, wide).result()
        ours = command_cost("feed", feed, "--out", out, "--page", "summary")
        with joined.open("wb") as whole:
            for part in sorted(feed.glob("*.tsv.gz")):
                with part.open("rb") as stream:
                    shutil.copyfileobj(stream, whole)
        theirs = python_cost("-c", PANDAS, joined, feed / "column_headers.tsv", scratch)
        if totals(out) != totals(Path(scratch)) or totals(out)[-1] != 72.5 * purchases:
            raise SystemExit("The tables differ from pandas', or the revenue from what was simulated.")
    job = f"`penchant feed`, {hits:,} hits of {name}"
    against_peer(job, ours.seconds, "pandas", theirs.seconds, 2)
    against_limit(f"{job}: time for a hit", 1e6 * ours.seconds / hits, 10, "µs")
    against_limit(f"{job}: memory", ours.megabytes, 1_000, "MB")


if __name__ == "__main__":
    measure("55 columns", 16, wide=False)
    measure("1,167 columns", 8, wide=True)
