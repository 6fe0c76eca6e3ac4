"""The console's pages for placements, experiments and traffic: on the demo, and with a million decisions."""

import sys
import tempfile
import time
from pathlib import Path

import httpx
from console import LIMIT_MS, READING_SECONDS, serving
from harness import against_limit, best_seconds
from sqlalchemy import delete, func, select

from penchant.domain.keys import KeyOptions
from penchant.domain.settings import Settings
from penchant.operations import keys
from penchant.operations.demo import setup, traffic
from penchant.operations.installation import Installation
from penchant.operations.jobs import control, uploads
from penchant.storage.decisions import decisions
from penchant.storage.events import events
from penchant.storage.exposures import exposures
from penchant.storage.orders import orders
from penchant.storage.results import hourly

COPIES = 64
TEST, SLOT = f"experiments/{traffic.EXPERIMENT}", f"placements/{setup.PLACEMENT}"
PAGES = ("start", f"{SLOT}/overview", f"{SLOT}/edit", "experiments/new", f"{TEST}/overview", "live", "playground")
FROM_THE_JOURNAL = {
    "An experiment's readout": f"{TEST}/readout",
    "Traffic by day": "live/days",
    "Traffic by segment": "live/results?by=segment",
}


def milliseconds(client: httpx.Client, path: str, runs: int = 3) -> float:
    return 1e3 * best_seconds(lambda: client.get(path).raise_for_status(), runs)


def multiply_journal(installation: Installation) -> int:
    """Repeats every visit under new ids, and counts the decisions."""
    ids = ("id", "session_id", "visitor_id", "decision_id", "order_id")
    with installation.database.write() as connection:
        for table in (decisions, events, orders, exposures):
            cells = ", ".join(f"\"{c.name}\" || '-' || copy" if c.name in ids else f'"{c.name}"' for c in table.c)
            copies = f"WITH RECURSIVE copies(copy) AS (SELECT 1 UNION SELECT copy + 1 FROM copies LIMIT {COPIES})"
            connection.exec_driver_sql(f"{copies} INSERT INTO {table.name} SELECT {cells} FROM {table.name}, copies")
        return connection.execute(select(func.count()).select_from(decisions)).scalar_one()


def main(home: Path) -> None:
    installation = Installation.open(Settings.model_construct(home=home), "benchmark")
    setup.set_up(installation)
    control.cancel(installation, control.latest(installation)[0].id)
    columns = {"An upload's columns": f"start/{uploads.every(installation)[0].id}/columns"}
    with serving(home) as (client, _):
        client.post("sign-in", data={"key": keys.create(installation, KeyOptions(role="admin")).key}).raise_for_status()
        slowest = max(milliseconds(client, path, 1) for path in PAGES)
        against_limit(f"The slowest first answer of {len(PAGES)} pages, on the demo", slowest, LIMIT_MS, "ms")
        time.sleep(READING_SECONDS)
        for job, path in (FROM_THE_JOURNAL | columns).items():
            against_limit(f"{job}, on the demo: first answer", milliseconds(client, path, 1), LIMIT_MS, "ms")
            against_limit(f"{job}, on the demo: later answers", milliseconds(client, path), LIMIT_MS, "ms")
        print("Multiplying the journal.", file=sys.stderr)
        count = multiply_journal(installation)
        with installation.database.write() as connection:
            connection.execute(delete(hourly.hourly_results))
        hourly.add_up(installation.database, installation.settings, installation.now())
        for job, path in FROM_THE_JOURNAL.items():
            against_limit(f"{job}, {count:,} decisions: first ever", milliseconds(client, path, 1), LIMIT_MS, "ms")
            against_limit(f"{job}, {count:,} decisions: later answers", milliseconds(client, path), LIMIT_MS, "ms")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
