"""Drift's false alarms on real bookings, and what drift and retraining cost on a journal filled with such bookings."""

import tempfile
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import orjson
import polars as pl
from harness import DATA, against_limit, command_cost

from penchant.domain.settings import Settings
from penchant.operations import models
from penchant.operations.installation import Installation
from penchant.storage.decisions import add_decisions
from penchant.storage.events import EventRow
from penchant.storage.intake import add_events
from penchant.tables.reader import open_table
from penchant_models.drift.measure import Settled, measure

TARGET = "wants_extra_baggage"
SESSIONS = 200_000
SAMPLES = 100
_EMPTY = {"holdback": False, "sequence": 1, "weight": 1, "features": {}}
_EMPTY |= {name: [] for name in ("cart", "versions", "scores", "segments", "audiences", "offers", "degraded")}


def fill_journal(installation: Installation, bookings: pl.DataFrame) -> None:
    start = datetime.now(UTC) - timedelta(days=6)
    for part, rows in enumerate(bookings.sample(SESSIONS, with_replacement=True, seed=0).iter_slices(10_000)):
        decisions, events = [], []
        for number, features in enumerate(rows.iter_rows(named=True), part * 10_000):
            at = start + timedelta(seconds=2 * number)
            row = _EMPTY | {"id": f"{number:09}", "session_id": f"{number:09}", "at": at}
            if features.pop(TARGET):
                sale = {"type": "purchase", "items": [{"item": "bag", "quantity": 1, "price": 30}], "value": 30}
                events.append(EventRow(id=row["id"], session_id=row["id"], at=at, received_at=at, **sale))
            decisions.append(orjson.dumps(row | {"features": features}))
        with installation.database.write() as connection:
            add_decisions(connection, decisions)
            add_events(connection, events)


def alarm_rate(installation: Installation, bookings: pl.DataFrame, size: int) -> float:
    model, alarms = models.stored(installation, TARGET), 0
    for seed in range(SAMPLES):
        rows = bookings.sample(size, seed=seed)
        settled = Settled(rows, rows[TARGET].to_numpy() > 0, np.ones(size))
        alarms += bool(measure(model.scorer, model.report, rows, settled).alarms)
    return 100 * alarms / SAMPLES


def main(home: Path) -> None:
    bookings = (
        open_table(str(DATA / "airline_bookings.csv")).read({}, others=True).sample(fraction=1, shuffle=True, seed=0)
    )
    bookings = bookings.drop("wants_preferred_seat", "wants_in_flight_meals", "booking_complete")
    earlier, later = bookings.head(25_000), bookings.tail(25_000)
    earlier.write_csv(home / "earlier.csv")
    environment = {"PENCHANT_HOME": str(home)}
    command_cost("train", "propensity", home / "earlier.csv", "--target", TARGET, "--offer", "bag", **environment)
    installation = Installation.open(Settings(home=home, database_url=None, redis_url=None), "benchmark")
    for size in 200, 1000, 5000:
        against_limit(f"Alarms on {size:,} unchanged sessions", alarm_rate(installation, later, size), 2, "%")
    longer = later.with_columns(pl.col("length_of_stay") + 2)
    against_limit("Stays 2 nights longer, missed on 1,000", 100 - alarm_rate(installation, longer, 1000), 2, "%")
    fill_journal(installation, later)
    for job, limit, command in (
        ("Drift", 5, ["drift"]),
        ("Retraining", 30, ["models", "retrain", TARGET, "--unattended"]),
    ):
        cost = command_cost(*command, **environment)
        against_limit(f"{job}, {SESSIONS:,} sessions ({cost.megabytes:.0f} MB)", cost.seconds, limit, "s")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        main(Path(folder))
