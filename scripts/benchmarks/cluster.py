"""Past one machine, on a scheduler with two one-thread workers on 127.0.0.1.

    python scripts/benchmarks/cluster.py [equal] [clv] [score] [baskets] [propensity]

`equal` compares the answers on real data. The others take the command's peak memory on simulated data of one size and
of ten times that, and take minutes.
"""

import sys
import tempfile
import uuid
from collections.abc import Callable
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl
from harness import DATA, against_limit, command_cost
from polars.testing import assert_frame_equal
from serving import BOOKINGS, OTHER_OUTCOMES

from penchant.domain.settings import Settings
from penchant.operations import models
from penchant.operations.installation import Installation
from penchant.storage.lifetime import customer_values
from penchant_models.lifetime.simulate import Population, simulate_purchases
from penchant_models.simulated.bookings import simulate_bookings

sys.path.append(str(Path(__file__).resolve().parents[2]))
from tests.clusters import Dask

BAGGAGE = ["--target", "wants_extra_baggage", *(word for column in OTHER_OUTCOMES for word in ("--drop", column))]
HOTEL = ["--target", "hotel", "--drop", "cab", "--drop", "experience", "--depth", "2", "--segments", "2"]
FLAT = 1.25


def equal(folder: Path) -> None:
    home, retail = {"PENCHANT_HOME": str(folder)}, DATA / "online_retail.csv.gz"
    jobs = {"baskets": [retail, "--min-support", 0.01], "clv": [retail], "propensity": [BOOKINGS, *BAGGAGE]}
    with Dask() as dask:
        for kind, arguments in jobs.items():
            here = command_cost("train", kind, *arguments, "--name", f"{kind}-here", **home)
            there = command_cost(
                "train", kind, *arguments, "--name", f"{kind}-there", "--cluster", dask.address, **home
            )
            print(f"train {kind}: {here.seconds:.1f} s here, {there.seconds:.1f} s on the cluster")
    installation = Installation.open(Settings(home=folder), "benchmark")

    def both(kind: str) -> list[Any]:
        return [models.stored(installation, f"{kind}-{where}") for where in ("here", "there")]

    assert_frame_equal(*(version.rows("rules") for version in both("baskets")), check_exact=True)
    query = customer_values.select().order_by("customer_id")
    ours, theirs = (
        pl.concat(version.select(query.filter_by(version_id=version.version.id))).drop("version_id")
        for version in both("clv")
    )
    assert_frame_equal(ours, theirs, rel_tol=1e-12)
    print(f"{both('baskets')[0].report.rules:,} rules and {len(ours):,} customers' values are equal")
    one, other = (version.report.quality.auc.value for version in both("propensity"))
    against_limit(f"AUC of {other:.4f} on the cluster and {one:.4f} here: the gap", abs(one - other), 0.005, "")


def tenfold(
    folder: Path, make: Callable[[int], pl.DataFrame], ending: str, *arguments: object, alone: bool = False
) -> None:
    """DATA and OUT in `arguments` stand for the files. `alone` also measures the command without a cluster."""
    sizes = []
    for number in range(10):
        part = make(number)
        sizes.append(len(part))
        (part.write_csv if ending == "csv" else part.write_parquet)(folder / f"part-{number}.{ending}")
    with Dask() as dask:
        for where, cluster in [("on a cluster", ["--cluster", dask.address]), ("here", [])][: 1 + alone]:
            costs = []
            for files in ("part-0", "part-*"):
                given = {"DATA": folder / f"{files}.{ending}", "OUT": folder / f"{uuid.uuid4().hex}.parquet"}
                words = [given.get(str(word), word) for word in arguments]
                costs.append(command_cost(*words, *cluster, PENCHANT_HOME=str(folder / "home")))
            small, large = costs
            job = (
                f"`{' '.join(map(str, arguments[:2]))}` {where}, {sizes[0]:,} and {sum(sizes):,} rows of {ending}: "
                f"{small.megabytes:.0f} and {large.megabytes:.0f} MB, {small.seconds:.0f} and {large.seconds:.0f} s"
            )
            against_limit(job, large.megabytes / small.megabytes, FLAT, "×")


def clv(folder: Path) -> None:
    log = simulate_purchases(100_000, Population(buying=(2.0, 6.0), leaving=(0.8, 12.0)))
    tenfold(
        folder, lambda n: log.with_columns(pl.col("customer_id") + f"-{n}"), "csv", "train", "clv", "DATA", alone=True
    )


def score(folder: Path) -> None:
    simulate_bookings().write_parquet(folder / "few.parquet")
    command_cost("train", "propensity", folder / "few.parquet", *HOTEL, PENCHANT_HOME=str(folder / "home"))
    for ending in ("csv", "parquet"):
        tenfold(
            folder,
            lambda n: simulate_bookings(400_000, n),
            ending,
            "score",
            "hotel",
            "DATA",
            "--out",
            "OUT",
            alone=True,
        )


def baskets(folder: Path) -> None:
    def lines(number: int) -> pl.DataFrame:
        random, order = np.random.default_rng(number), np.arange(1_000_000) // 5 + number * 200_000
        day = pl.Series(order % 365 + (date(2026, 1, 1) - date(1970, 1, 1)).days).cast(pl.Date)
        return pl.DataFrame({"order": order, "item": order % 50 * 20 + random.geometric(0.2, len(order)), "date": day})

    tenfold(folder, lines, "parquet", "train", "baskets", "DATA", "--min-support", 0.001)


def propensity(folder: Path) -> None:
    tenfold(folder, lambda n: simulate_bookings(520_000, n), "parquet", "train", "propensity", "DATA", *HOTEL)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (equal, clv, score, baskets, propensity)}
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as scratch:
            parts[name](Path(scratch))
