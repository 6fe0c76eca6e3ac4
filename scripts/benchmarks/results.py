"""The CPU that adding up results takes, in Python and Postgres together, on a simulated journal.

Each session has three decisions with three offers. Every decision is displayed, one in ten is clicked, and one in fifty
leads to an order. The last job is a single session of many clicked decisions.
"""

import time
from collections.abc import Callable
from contextlib import closing
from datetime import UTC, datetime, timedelta
from random import Random

import psutil
from harness import against_limit

from penchant.domain.decision_ids import decision_id_of
from penchant.domain.settings import Settings
from penchant.operations.installation import Installation
from penchant.storage import journal
from penchant.storage.decisions import add_decisions
from penchant.storage.displays import add_displays
from penchant.storage.events import EventRow
from penchant.storage.intake import add_events
from penchant.storage.results import hourly
from tests.journals import BLANK_DECISION
from tests.services import Postgres


def fill(installation: Installation, count: int, per_session: int, clicked: float) -> None:
    random, start = Random(0), datetime.now(UTC) - timedelta(hours=5)
    decisions, displays, events = [], list[EventRow](), list[EventRow]()
    for number in range(count):
        at, visit = start + timedelta(hours=2 * number / count), number // per_session
        session_id, segment = f"{visit:032}", f"segment-{visit % 5}"
        decision_id = decision_id_of(session_id, at.timestamp(), number)
        offers = [{"item": f"item-{item}", "source": "ab"[item % 2]} for item in random.sample(range(200), 3)]
        row = {"id": decision_id, "at": at, "session_id": session_id, "visitor_id": session_id, "offers": offers}
        row |= {"placement": f"slot-{number % 3}", "experience": f"experience-{visit % 3}", "segment": segment}
        row |= {"segments": {"model": segment}, "features": {f"f{place}": random.randrange(99) for place in range(10)}}
        decisions.append(journal.encode(BLANK_DECISION | row))
        for kind, share in ("display", 1), ("click", clicked), ("purchase", 0.02):
            if random.random() < share:
                event = EventRow(id=decision_id, type=kind, at=at, received_at=at, session_id=session_id)
                event.decision_id = None if kind == "purchase" else decision_id
                event.items = [] if kind == "display" else [{"item": offers[0]["item"], "quantity": 1, "price": 20}]
                (displays if kind == "display" else events).append(event)
    with installation.database.write() as connection:
        add_decisions(connection, decisions)
        add_displays(connection, displays)
        add_events(connection, events)
        connection.exec_driver_sql("ANALYZE")


def cpu_seconds(installation: Installation, job: Callable[[], None]) -> float:
    with installation.database.read() as connection:
        ours = "SELECT pid FROM pg_stat_activity WHERE datname = current_database() AND backend_type = 'client backend'"
        backends = list(map(psutil.Process, connection.exec_driver_sql(ours).scalars()))

    def used() -> float:
        return time.process_time() + float(sum(sum(backend.cpu_times()[:2]) for backend in backends))

    before = used()
    job()
    return used() - before


def measure(postgres: Postgres, count: int, per_session: int, clicked: float) -> float:
    installation = Installation.open(Settings(database_url=postgres.new_database()), "benchmark")
    with closing(installation.database):
        fill(installation, count, per_session, clicked)
        now = installation.now()
        return cpu_seconds(installation, lambda: hourly.add_up(installation.database, installation.settings, now))


if __name__ == "__main__":
    with Postgres() as postgres:
        against_limit("Adding up 100,000 decisions", measure(postgres, 100_000, 3, 0.1), 4.4, "CPU s")
        against_limit("Adding up one session of 12,000 decisions", measure(postgres, 12_000, 12_000, 1), 2, "CPU s")
