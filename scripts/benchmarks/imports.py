"""What it costs to import a million simulated customers with 20 traits, and Online Retail twice over."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl
from harness import DATA, against_limit, command_cost

CUSTOMERS = 1_000_000


def customers() -> pl.DataFrame:
    random, tiers = np.random.default_rng(0), pl.Series(["gold", "silver", "bronze", "none yet"])
    return pl.DataFrame(
        {
            "customer_id": [f"C{number:07}" for number in random.permutation(CUSTOMERS)],
            **{f"count_{n}": random.integers(0, 1000, CUSTOMERS) for n in range(8)},
            **{f"spend_{n}": random.gamma(2, 50, CUSTOMERS).round(2) for n in range(5)},
            **{f"group_{n}": tiers.gather(random.integers(0, 4, CUSTOMERS)) for n in range(5)},
            "member": random.random(CUSTOMERS) < 0.5,
            "joined": np.datetime64("2020-01-01") + random.integers(0, 2000, CUSTOMERS),
        }
    )


def orders() -> pl.DataFrame:
    lines = pl.read_csv(DATA / "online_retail.csv.gz", infer_schema=False)
    others = lines.with_columns(pl.col("InvoiceNo") + "B", pl.col("CustomerID").str.replace("^1", "2"))
    return pl.concat([lines, others])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        for what, rows, limit in ("customers", customers(), 60), ("orders", orders(), 15):
            rows.write_csv(path := Path(folder, f"{what}.csv"))
            cost = command_cost(what, "import", path)
            against_limit(f"Importing {what}, {len(rows):,} rows ({cost.megabytes:.0f} MB)", cost.seconds, limit, "s")
