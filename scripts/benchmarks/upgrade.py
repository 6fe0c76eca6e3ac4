"""The upgrade of a large journal from the first release, whose server goes on meanwhile. Needs Postgres, Redis and git.

    python scripts/benchmarks/upgrade.py [ROWS]

Half of the rows are decisions, and half are events: displays, views, clicks and purchases. The upgrade is killed twice
and resumed, by a server of today's that joins when ready. No decision may fail, or be missing from the journal after.
"""

import asyncio
import json
import lzma
import os
import subprocess
import sys
import tempfile
import time
import uuid
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psycopg
from harness import against_limit, duration, row
from serving import HERE, Postgres, Redis, free_port, running, wait_until

from tests.services import program

RELEASE = "b5f07b0"
PENCHANT = [sys.executable, "-m", "penchant"]
PAUSE_SECONDS = 0.05
KILL_WHEN = ["SELECT FROM pg_stat_progress_create_index", "SELECT FROM orders"]
"""While an index is being built, and while events are being converted."""

_FILL = """
INSERT INTO decisions (id, at, session_id, visitor_id, sequence, placement, experience, holdback, weight, features,
    cart, versions, scores, segments, audiences, offers, degraded)
SELECT lpad(to_hex((extract(epoch FROM moment) * 1000)::bigint), 12, '0') || left(md5(n::text), 20), moment,
    md5((n / 5)::text), md5((n / 10)::text), 1 + mod(n, 5), placement, experience, holdback, weight, features,
    cart, versions, scores, segments, audiences, offers, degraded
FROM (SELECT n, now() - interval '80 days' * (1 - n::float / {half}) AS moment FROM generate_series(1, {half}) n) made,
    (SELECT * FROM decisions ORDER BY id LIMIT 1) model;
INSERT INTO events (caller, id, type, at, received_at, session_id, visitor_id, decision_id, value, items, features)
SELECT session_id, md5(id), type, at, at, session_id, visitor_id, id,
    CASE type WHEN 'purchase' THEN 80 END, '[]', '{{}}'
FROM (SELECT *, CASE WHEN draw < 0.02 THEN 'purchase' WHEN draw < 0.1 THEN 'click' WHEN draw < 0.3 THEN 'view'
    ELSE 'display' END AS type FROM (SELECT *, random() AS draw FROM decisions) drawn) typed;
ANALYZE"""


class Traffic:
    """Asks each server in `urls` for a decision and reports a purchase, again and again."""

    def __init__(self, key: str) -> None:
        self.urls, self._key = list[str](), key
        self.decided, self.sold = list[str](), set[str]()
        self.statuses, self.slowest = Counter[tuple[str, int]](), 0.0

    async def run_until(self, done: asyncio.Future[float]) -> None:
        async with httpx.AsyncClient(headers={"Authorization": f"Bearer {self._key}"}, timeout=60) as http:
            while not done.done():
                for url in self.urls[:]:
                    with suppress(httpx.TransportError):  # a server that was killed
                        await self._visit(http, url)
                await asyncio.sleep(PAUSE_SECONDS)

    async def _visit(self, http: httpx.AsyncClient, url: str) -> None:
        session = uuid.uuid4().hex
        reply = await http.post(f"{url}/v1/decide", json={"session_id": session, "placement": "summary"})
        self.statuses["decide", reply.status_code] += 1
        self.slowest = max(self.slowest, reply.elapsed.total_seconds())
        self.decided += [reply.json()["decision_id"]] if reply.is_success else []
        purchase = {"id": session, "type": "purchase", "session_id": session, "value": 5}
        reply = await http.post(f"{url}/v1/events", json={"events": [purchase]})
        self.statuses["events", reply.status_code] += 1
        self.sold |= {session} if reply.is_success else set()


@contextmanager
def serving(traffic: Traffic, folder: Path, **environment: str) -> Iterator[str]:
    port = free_port()
    with running([*PENCHANT, "serve", "--port", port], port, "/readyz", folder, pinned=False, **environment) as server:
        traffic.urls.append(server.url)
        yield server.url
        traffic.urls.remove(server.url)
        time.sleep(1)


def upgrade(traffic: Traffic, folder: Path, urls: dict[str, str], release: dict[str, str]) -> float:
    """Returns the seconds from the first attempt's start to the end of the last."""
    with (
        psycopg.connect(urls["PENCHANT_DATABASE_URL"], autocommit=True) as database,
        serving(traffic, folder, **urls, **release),
    ):
        started = time.perf_counter()
        for sign in KILL_WHEN:
            command = subprocess.Popen([*PENCHANT, "models", "list"], env=os.environ | urls, stdout=subprocess.DEVNULL)
            while command.poll() is None and database.execute(sign).fetchone() is None:
                time.sleep(0.02)
            print("Killed." if command.poll() is None else "It was done before it could be killed.", file=sys.stderr)
            command.kill()
            command.wait()
        with serving(traffic, folder, **urls) as url:
            wait_until(lambda: httpx.get(f"{url}/readyz").json()["database"], 86_400)
            seconds = time.perf_counter() - started
            time.sleep(3)
    return seconds


async def main(rows: int, folder: Path) -> None:
    with Postgres() as postgres, Redis() as redis:
        urls = {"PENCHANT_DATABASE_URL": (url := postgres.new_database()), "PENCHANT_REDIS_URL": redis.url()}
        source = subprocess.check_output(
            ["git", "archive", RELEASE, "app", "models", "migrations"], cwd=HERE.parents[1]
        )
        subprocess.run(["tar", "x"], input=source, cwd=folder, check=True)
        release = {"PYTHONPATH": os.pathsep.join(str(folder / part) for part in ("app", "models", "migrations"))}
        dump = lzma.decompress((HERE.parents[1] / "tests" / "released" / RELEASE / "postgres.sql.xz").read_bytes())
        subprocess.run([program("psql"), url], input=dump, capture_output=True, check=True)
        with psycopg.connect(url, autocommit=True) as database:
            database.execute(_FILL.format(half=rows // 2))
            create = [*PENCHANT, "keys", "create", "--role", "server", "--json"]
            traffic = Traffic(json.loads(subprocess.check_output(create, env=os.environ | urls | release))["key"])
            assert database.execute("SELECT version_num FROM alembic_version").fetchone() == ("0001",)
            upgrading = asyncio.ensure_future(asyncio.to_thread(upgrade, traffic, folder, urls, release))
            await traffic.run_until(upgrading)
            seconds = await upgrading
            stored = "SELECT count(*) FROM {} WHERE id = ANY(%s)"
            [(decisions,)] = database.execute(stored.format("decisions"), [traffic.decided])
            [(orders,)] = database.execute(stored.format("orders"), [list(traffic.sold)])
    failed = sum(count for (call, status), count in traffic.statuses.items() if call == "decide" and status != 200)
    row(f"Upgrading {rows:,} rows, killed twice", duration(seconds), "", "", "", True)
    against_limit(f"Of {len(traffic.decided):,} decisions meanwhile, failed", failed, 1, "")
    against_limit("Missing from the journal", len(traffic.decided) - decisions, 1, "")
    against_limit(
        f"Of {len(traffic.sold):,} acknowledged purchases, without an order", len(traffic.sold) - orders, 1, ""
    )
    against_limit("The slowest decision", traffic.slowest, 1, "s")
    print(f"Purchases refused with 503: {traffic.statuses['events', 503]:,}", file=sys.stderr)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(main(int(sys.argv[1]) if sys.argv[1:] else 200_000, Path(scratch)))
