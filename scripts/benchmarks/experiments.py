"""A readout of a simulated journal of 10 million rows on Postgres, and what it does to decisions meanwhile.

    python scripts/benchmarks/experiments.py

It needs what `serving.py` needs, 5 GB of disk, and a few minutes to write the journal.
"""

import os
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

import numpy as np
import polars as pl
from harness import against_limit, against_peer, command_cost, python_cost
from serving import CONNECTIONS, OTHER_CORES, SERVER_CORE, running, set_up
from sqlalchemy import text

from penchant.domain.experiments import Design
from penchant.operations.experiments import lifecycle, readouts
from penchant.operations.installation import Installation
from penchant.storage.results.hourly import hourly_results
from penchant.storage.results.sums import FIGURES
from tests.services import Postgres, Redis, free_port

DAYS, VISITORS, DECISIONS, EVENTS = 28, 2_000_000, 7_000_000, 3_000_000
PAUSE_MS = 30

# Visitor v first comes at the share v / VISITORS of the test, and is in arm v % 2. Of the events, a twentieth are
# purchases and a fifth clicks. Each falls to a random visitor, in the three days after their first.
_FIRST = f"CAST(:start AS timestamptz) + v * interval '{DAYS} days' / {VISITORS}"
_JOURNAL = [
    f"""INSERT INTO exposures SELECT :id, 0, md5(v::text), v % 2, v % 2 * 5000 + v / 2 % 5000, {_FIRST},
        'segment-' || v / 2 % 5, (ARRAY['high', 'medium', 'low', NULL])[v / 10 % 4 + 1], random()
        FROM generate_series(1, {VISITORS}) v""",
    f"""INSERT INTO decision_rows (id, at, session_id, visitor_id, placement, holdback, experiment, features, cart,
        versions, scores, segments, audiences, offers, degraded)
        SELECT lpad(n::text, 32, '0'), {_FIRST}, 's' || v, md5(v::text), 'flight-summary', false, 'bags',
        '{{"length_of_stay": 21, "route": "COKSYD"}}', '[]', '{{}}', '{{}}', '{{}}', '["trip-1"]', '[]', '[]'
        FROM (SELECT n, n::bigint * {VISITORS} / {DECISIONS} AS v FROM generate_series(1, {DECISIONS}) n) numbered""",
    f"""INSERT INTO events (digest, caller, id, type, at, received_at, visitor_id, value, items, features)
        SELECT '', '', n, type, at, at, md5(v::text),
            CASE type WHEN 'purchase' THEN exp(2 + 3 * random()) END, '[]', '{{}}'
        FROM (SELECT n, v, {_FIRST} + random() * interval '3 days' AS at,
              CASE WHEN n % 20 = 0 THEN 'purchase' WHEN n % 20 < 5 THEN 'click' ELSE 'view' END AS type
              FROM (SELECT n, ceil(random() * {VISITORS})::int AS v FROM generate_series(1, {EVENTS}) n) drawn
              ORDER BY at) timed""",
    """INSERT INTO orders (id, caller, state, at, received_at, changed_at, reporter, visitor_id, value, refunded, rate,
        revenue, items, features) SELECT id, '', 'sold', at, at, at, 'server', visitor_id, value, 0, 1, value, items,
        features FROM events WHERE type = 'purchase'""",
]
_INDEXES = """SELECT indexname, indexdef FROM pg_indexes
    WHERE tablename IN ('decision_rows', 'events') AND starts_with(indexdef, 'CREATE INDEX')"""
_REVENUE = """SELECT avg(coalesce(spent, 0)) FROM exposures LEFT JOIN (
    SELECT visitor_id, sum(value) AS spent FROM events WHERE type = 'purchase' AND at < :end GROUP BY 1
    ) bought USING (visitor_id) WHERE arm = 1 AND at < :end"""

_ANALYST = """
import sys, polars as pl, tea_tasting as tt
data = pl.read_csv(sys.argv[1])
print(tt.Experiment(ratio=tt.SampleRatio(), revenue=tt.Mean("revenue", "before")).analyze(data))
"""


def write_journal(installation: Installation) -> None:
    start = datetime.now(UTC) - timedelta(DAYS)
    arms = [{"name": "control"}, {"name": "new", "content": {"headline": "Add a bag"}}]
    fields = {"placement": "flight-summary", "arms": arms, "planned_days": DAYS, "covariate": "score.bags"}
    lifecycle.save(installation, Design.model_validate({"name": "bags", **fields}))
    experiment = lifecycle.start(replace(installation, now=lambda: start), "bags")
    with installation.database.write() as connection:
        connection.exec_driver_sql("SET LOCAL maintenance_work_mem = '1GB'; SET LOCAL work_mem = '1GB'")
        indexes = dict(connection.execute(text(_INDEXES)).all())
        connection.exec_driver_sql(f"DROP INDEX {', '.join(indexes)}")
        for statement in _JOURNAL:
            connection.execute(text(statement), {"id": experiment.id, "start": start})
        for definition in indexes.values():
            connection.exec_driver_sql(definition)
        # A server adds up each hour as it ends. Without this mark, it would catch up on four weeks while being timed.
        hour = f"{datetime.now(UTC):%Y-%m-%d %H}"
        mark = {"hour": hour, "placement": "", "name": "", "grouping": "placement"} | dict.fromkeys(
            FIGURES["traffic"] + FIGURES["sales"], 0
        )
        connection.execute(hourly_results.insert(), mark)
    with installation.database.engine.connect().execution_options(isolation_level="AUTOCOMMIT") as connection:
        connection.exec_driver_sql("VACUUM ANALYZE")
        connection.exec_driver_sql("CHECKPOINT")
        plain = connection.scalar(text(_REVENUE), {"end": start + timedelta(DAYS)})
    (revenue,) = readouts.read(installation, "bags").other_metrics
    assert np.isclose(revenue.mean or 0, plain), (revenue.mean, plain)


def time_readouts(installation: Installation, environment: dict[str, str]) -> None:
    design = lifecycle.get(installation, "bags").model_dump(include=set(Design.model_fields))
    for label, also in (("conversion and revenue", ()), ("also 600,000 clicks", ("click",))):
        lifecycle.save(installation, Design.model_validate(design | {"also": also}))
        with installation.database.write() as connection:
            connection.exec_driver_sql("UPDATE experiments SET past_days = NULL")
        for which in ("the first ever", "a later one"):
            seconds = command_cost("experiments", "read", "bags", **environment).seconds
            against_limit(f"`experiments read`, 10 million journal rows, {label}: {which}", seconds, 5, "s")


def time_decisions(installation: Installation, folder: Path, key: str, environment: dict[str, str]) -> None:
    """A readout takes one core of the database's host. The busy loop shows what losing that core costs by itself."""
    port = free_port()
    backgrounds: dict[str, Callable[[], object]] = {
        "alone": lambda: time.sleep(0.1),
        "beside back-to-back readouts": lambda: readouts.read(installation, "bags"),
        "beside a busy loop": lambda: python_cost("-c", "sum(range(10**8))"),
    }
    serve = [sys.executable, "-m", "penchant", "serve", "--port", port]
    with running(serve, port, "/readyz", folder, **environment) as server:
        server.load("/v1/decide", folder / "decisions", key, PAUSE_MS, seconds=1)
        for label, job in backgrounds.items():
            with repeating(job):
                load = server.load("/v1/decide", folder / "decisions", key, PAUSE_MS, seconds=8)
            rate = f"{load.per_second:,.0f} a second over {CONNECTIONS} connections, median {load.median_ms:.1f} ms"
            against_limit(f"p99 of enrolled decisions {label} ({rate})", load.p99_ms, 10, "ms")


@contextmanager
def repeating(job: Callable[[], object]) -> Iterator[None]:
    done = threading.Event()

    def repeat() -> None:
        while not done.is_set():
            job()

    with ThreadPoolExecutor() as pool:
        repeated = pool.submit(repeat)
        try:
            yield
        finally:
            done.set()
        repeated.result()


def time_files(folder: Path) -> None:
    random = np.random.default_rng(0)
    for rows in (50_000, 5_000_000):
        before = random.exponential(20, rows).round(2)
        revenue = (random.random(rows) < before / 400) * random.lognormal(3, 1, rows).round(2)
        columns = {"user_id": np.arange(rows), "variant": random.integers(0, 2, rows), "before": before}
        pl.DataFrame({**columns, "revenue": revenue}).write_csv(path := folder / "test.csv")
        options = "--arm", "variant", "--control", 0, "--metric", "revenue", "--covariate", "before"
        ours = min(command_cost("experiments", "analyze", path, *options).seconds for _ in range(2))
        theirs = min(python_cost("-c", _ANALYST, path).seconds for _ in range(2))
        if rows < 1_000_000:
            against_limit(f"`experiments analyze`, {rows:,} rows", ours, 2, "s")
        else:
            against_peer(f"`experiments analyze`, {rows:,} rows", ours, "Polars and tea-tasting", theirs, 2)


def main() -> None:
    with tempfile.TemporaryDirectory() as name, Postgres() as postgres, Redis() as redis:
        folder = Path(name)
        urls = {"PENCHANT_DATABASE_URL": postgres.new_database(), "PENCHANT_REDIS_URL": redis.url()}
        environment = {"PENCHANT_HOME": str(folder / "home"), **urls}
        installation, key = set_up(folder, environment)
        write_journal(installation)
        time_readouts(installation, environment)
        time_files(folder)
        os.sched_setaffinity(0, OTHER_CORES or [SERVER_CORE])
        time_decisions(installation, folder, key, environment)
        installation.database.close()


if __name__ == "__main__":
    main()
