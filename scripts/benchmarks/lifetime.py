"""Purchase log to customer values, beside `lifetimes`. Arguments choose among: small, million, command.

COMPLETE_JOURNEY may name the transactions of dunnhumby's Complete Journey as CSV, a set that nothing was tuned on.
"""

import os
import sys
import tempfile
import time
from pathlib import Path

import lifetime_peer as peer
import numpy as np
import polars as pl
from harness import DATA, against_limit, against_peer, best_seconds, command_cost, python_cost

from penchant_models.lifetime.config import LifetimeConfig
from penchant_models.lifetime.fit import fit
from penchant_models.lifetime.simulate import Population, simulate_purchases

CHECKED = LifetimeConfig(customer="customer_id", date="timestamp", amount="amount")
UNCHECKED = CHECKED.model_copy(update={"holdout": False})


def cdnow() -> pl.DataFrame:
    rows = [line.split() for line in (DATA / "cdnow_master.txt").read_text().splitlines()[1:]]
    log = pl.DataFrame(rows, ["customer_id", "timestamp", "cds", "amount"], orient="row")
    return log.select("customer_id", pl.col("timestamp").str.to_datetime("%Y%m%d"), pl.col("amount").cast(float))


def million() -> pl.DataFrame:
    return simulate_purchases(1_000_000, Population(buying=(0.5, 6.0), leaving=(0.8, 2.5)))


def compare(name: str, log: pl.DataFrame, runs: int) -> None:
    """Both sides start from the same pandas frame."""
    frame = log.to_pandas()
    start = time.perf_counter()
    theirs, middle, predicted = peer.values(frame), time.perf_counter(), peer.holdout(frame)
    valuing, checking = middle - start, time.perf_counter() - middle
    if runs > 1:
        valuing, checking = (
            best_seconds(lambda: peer.values(frame), runs),
            best_seconds(lambda: peer.holdout(frame), runs),
        )

    ours = fit(frame, CHECKED)
    values = ours.values.sort("customer_id")
    same = values["frequency"].to_numpy() == theirs["frequency"]  # A free order is a repeat only to the peer.
    assert same.mean() > 0.999
    for column in ("p_alive", "expected_purchases"):
        np.testing.assert_allclose(values[column].to_numpy()[same], theirs[column][same], rtol=0.01, atol=1e-3)
    assert ours.report.holdout
    np.testing.assert_allclose(ours.report.holdout.predicted, predicted, rtol=0.01)

    against_peer(
        f"Log to values, {name}", best_seconds(lambda: fit(frame, UNCHECKED), max(runs, 3)), "lifetimes", valuing, 10
    )
    checked = best_seconds(lambda: fit(frame, CHECKED), max(runs, 3))
    against_peer("The same, both with a holdout check", checked, "lifetimes", valuing + checking, 10)


def small() -> None:
    compare("CDNOW, 23,570 customers", cdnow(), runs=7)
    for file in ("cdnow_master.txt", "online_retail.csv.gz"):
        seconds = min(command_cost("train", "clv", DATA / file).seconds for _ in range(2))
        against_limit(f"`train clv {file}`", seconds, 2, "s")
    if journey := os.environ.get("COMPLETE_JOURNEY"):
        lines = pl.read_csv(journey, schema_overrides={"household_id": pl.String}, try_parse_dates=True)
        log = lines.select(customer_id="household_id", timestamp="transaction_timestamp", amount="sales_value")
        compare("Complete Journey, 2,469 households", log.filter(pl.col("amount") > 0), runs=3)


def large() -> None:
    compare("a million simulated customers", million(), runs=1)


def command() -> None:
    with tempfile.TemporaryDirectory() as folder:
        log = Path(folder, "log.csv")
        million().write_csv(log, datetime_format="%F %T")
        ours = command_cost("train", "clv", log)
        theirs = python_cost(peer.__file__, log, Path(folder, "values.sqlite"))
    against_peer("`train clv`, a million customers, CSV to SQLite", ours.seconds, "a script", theirs.seconds, 2)
    against_limit("Its peak memory", ours.megabytes, 2000, "MB")


if __name__ == "__main__":
    parts = {"small": small, "command": command, "million": large}  # A child inherits its parent's peak memory.
    for part in sys.argv[1:] or parts:
        parts[part]()
