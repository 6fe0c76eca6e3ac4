"""Two servers on Postgres and Redis under mixed traffic and faults. Nothing may be lost or doubled. Needs Linux.

    python scripts/benchmarks/soak.py [--minutes 20] [--visits-per-second 40]

The first quarter is quiet, and is weighed for the sizing table. Then every fault comes twice. The second server's clock
is a day ahead in the first round, and 500 days in the second. The site is that of the serving benchmark, ids are UUIDs,
a visit makes one to four decisions, each is displayed, and one visit in four is a known customer's.
"""

import argparse
import asyncio
import io
import os
import random
import sys
import tempfile
from collections import Counter
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta
from itertools import islice
from pathlib import Path
from statistics import mean
from typing import Any
from uuid import uuid4

import httpx
import polars as pl
from harness import against_limit, row
from serving import BOOKINGS, Postgres, Redis, Running, free_port, running, set_up
from sqlalchemy import text

from penchant.domain.decision_ids import new_decision_id
from penchant.domain.keys import KeyOptions
from penchant.operations import keys, models, people, pruning, results
from penchant.operations.installation import Installation
from penchant.operations.jobs import uploads
from penchant.storage import partitions
from penchant.storage.decisions import decisions
from penchant.storage.results import hourly
from tests.journals import write

ORIGIN = "https://shop.example"
FIGURES = ("decisions", "displays", "clicks", "conversions", "revenue")
MOST_VISITS_AT_ONCE = 32
_WITH_CLOCK_AHEAD = (
    "import sys, time, time_machine, runpy; time_machine.travel(time.time() + 86400 * int(sys.argv.pop(1))).start();"
    "runpy.run_module('penchant', run_name='__main__')"
)
_BYTES = """SELECT coalesce(sum(pg_relation_size(oid) + pg_indexes_size(oid)), 0) FROM pg_class
WHERE relkind = 'r' AND relname ~ :names"""
_WEIGHED = {"a decision": "^decision_", "its display": "^displays", "another event": "^events", "an order": "^orders"}


class Shop:
    """Sends traffic as pages and a back end do, and counts what the servers have acknowledged."""

    def __init__(self, installation: Installation, server_key: str) -> None:
        self.installation, self.urls, self.http = installation, list[str](), httpx.AsyncClient(timeout=60)
        self.sent, self.refused = Counter[str](), Counter[int]()
        self.back_end = {"Authorization": f"Bearer {server_key}"}
        self._browser_key = keys.create(installation, KeyOptions(role="browser", origin=[ORIGIN], assume_consent=True))
        features = models.stored(installation, "bags").scorer.features
        self._trips = pl.read_csv(BOOKINGS.read_text("latin-1").encode()).select(features).to_dicts()

    def page(self) -> dict[str, str]:
        address = ".".join(["10", *(str(random.randrange(256)) for _ in range(3))])
        return {"Authorization": f"Bearer {self._browser_key.key}", "Origin": ORIGIN, "X-Forwarded-For": address}

    async def decide(self, caller: dict[str, str], **body: Any) -> str | None:
        """The decision's id, or None if the caller is past its rate."""
        body |= {"placement": "flight-summary"}
        reply = await self.http.post(f"{random.choice(self.urls)}/v1/decide", json=body, headers=caller)
        if reply.status_code == 429:
            self.refused[429] += 1
            return None
        self.sent["decisions"] += reply.raise_for_status().is_success
        return str(reply.json()["decision_id"])

    async def report(self, caller: dict[str, str], *events: dict[str, Any]) -> None:
        """Until it is acknowledged, and sometimes once more, as a page that never saw the answer would."""
        body = {"events": [{"id": str(uuid4()), **event} for event in events]}
        while True:
            reply = await self.http.post(f"{random.choice(self.urls)}/v1/events", json=body, headers=caller)
            if reply.status_code == 503:
                self.refused[503] += 1
                await asyncio.sleep(0.5)
            elif reply.raise_for_status() and random.random() > 0.05:
                break
        self.sent.update(f"{event['type']}s" for event in events)

    async def visit(self) -> None:
        who, caller = {"session_id": str(uuid4()), "visitor_id": str(uuid4())}, self.page()
        if random.random() < 0.25:
            who, caller = who | {"customer_id": str(uuid4())}, self.back_end
        trip = random.choice(self._trips)
        for _ in range(random.randint(1, 4)):
            about = who | {"decision_id": await self.decide(caller, **who, features=trip)}
            await self.report(caller, {"type": "display", **about})
            if random.random() < 0.1:
                await self.report(caller, {"type": "click", **about, "items": [{"item": "bag"}]})
        if random.random() < 0.1:
            items = [{"item": f"item-{random.randrange(1000)}", "price": 20} for _ in range(5)]
            order = {"id": str(uuid4()), "type": "purchase", **who, "items": items}
            for each in caller, self.back_end:
                await self.report(each, order)
            self.sent.update(conversions=1, revenue=100)

    async def keep_visiting(self, per_second: float, seconds: float) -> None:
        room, end = asyncio.Semaphore(MOST_VISITS_AT_ONCE), asyncio.get_running_loop().time() + seconds
        async with asyncio.TaskGroup() as visits:
            while asyncio.get_running_loop().time() < end:
                await room.acquire()
                visits.create_task(self.visit()).add_done_callback(lambda _: room.release())
                await asyncio.sleep(random.expovariate(per_second))


async def tiny_amounts(shop: Shop, _: float) -> None:
    who, line = {"session_id": str(uuid4())}, {"item": "seat", "quantity": 1e-200, "price": 1e-200}
    decision_id = await shop.decide(shop.back_end, **who)
    await shop.report(shop.back_end, {"type": "click", **who, "decision_id": decision_id, "items": [line]})


async def long_session(shop: Shop, size: float) -> None:
    who = {"session_id": str(uuid4())}
    for _ in range(round(12_000 * size / 20)):
        await asyncio.gather(*(shop.decide(shop.back_end, **who) for _ in range(20)))
    await shop.report(shop.back_end, *[{"type": "view", **who}] * 1000)


async def many_clicks(shop: Shop, size: float) -> None:
    who = {"session_id": str(uuid4())}
    for _ in range(round(800 * size)):
        about = who | {"decision_id": await shop.decide(shop.back_end, **who)}
        await shop.report(shop.back_end, {"type": "click", **about, "items": [{"item": "seat"}]})


async def fat_session(shop: Shop, _: float) -> None:
    who, page = {"session_id": str(uuid4())}, shop.page()
    for part in range(2):
        await shop.decide(page, **who, features={f"f{part}-{n}": os.urandom(2500).hex() for n in range(12)})
    while await shop.decide(page, **who):
        pass


async def locked_table(shop: Shop, _: float) -> None:
    def lock() -> None:
        with shop.installation.database.write() as connection:
            connection.execute(text("LOCK TABLE decisions; SELECT pg_sleep(1)"))

    await asyncio.to_thread(lock)


async def erasure(shop: Shop, _: float) -> None:
    uploads.save(shop.installation, "orders.csv", io.BytesIO(b"order,customer\n100142,7\n"))
    assert not (await asyncio.to_thread(people.erase, shop.installation, "customer", ["42"])).uploads


async def prune(shop: Shop, _: float) -> None:
    await asyncio.to_thread(pruning.prune, shop.installation)


FAULTS = (tiny_amounts, long_session, many_clicks, fat_session, locked_table, erasure, prune)


async def every_fault(shop: Shop, size: float, seconds: float) -> None:
    for fault in FAULTS:
        await asyncio.gather(fault(shop, size), asyncio.sleep(seconds / len(FAULTS)))


def plant_partition(installation: Installation, expires_in: float) -> str:
    """A partition of decisions whose time runs out during the soak."""
    at = datetime.now(UTC) - timedelta(installation.settings.journal_days, -expires_in)
    write(
        installation, [{"id": new_decision_id("s", at.timestamp()), "at": at, "session_id": "s"} for _ in range(1000)]
    )
    with partitions.changing(installation.database) as connection:
        partitions.close_latest(connection, decisions)
        return partitions.every(connection, decisions)[0]


def sizes(installation: Installation) -> Counter[str]:
    with installation.database.read() as connection:
        return Counter({what: int(connection.scalar(text(_BYTES), {"names": n})) for what, n in _WEIGHED.items()})


def weigh(shop: Shop, grown: Counter[str], redis: Redis) -> None:
    with shop.installation.database.read() as connection:
        counts = [connection.scalar(text(f"SELECT count(*) FROM {table}")) for table in ("events", "orders")]
    each = dict(zip(_WEIGHED, [shop.sent["decisions"], shop.sent["displays"], *counts], strict=True))
    for what, count in each.items():
        row(f"Postgres, {what} with its indexes, of {count:,}", f"{grown[what] / count:,.0f} bytes", "", "", "", True)
    both = (grown["a decision"] + grown["its display"]) / shop.sent["decisions"]
    against_limit("Postgres, a decision and its display", both, 750, "bytes")
    with redis.client() as hot:
        for record in "session", "profile":
            size = mean(hot.memory_usage(key) or 0 for key in islice(hot.scan_iter(f"penchant:{record}:*", 1000), 1000))
            row(f"Redis, a {record}", f"{size:,.0f} bytes", "", "", "", True)


def compare(shop: Shop, when: str) -> None:
    for by in "experience", "source":
        rows = results.results(shop.installation, results.Question(by=by))
        # A decision counts for each source of its offers.
        for figure in FIGURES if by == "experience" else FIGURES[-1:]:
            found, sent = sum(getattr(one, figure) for one in rows), shop.sent[figure]
            row(f"Results by {by} {when}: {figure}", f"{found:,.0f}", f"sent: {sent:,}", "", "equal", found == sent)


async def soak(folder: Path, minutes: float, rate: float) -> None:
    with Postgres() as postgres, Redis() as redis:
        urls = {"PENCHANT_DATABASE_URL": postgres.new_database(), "PENCHANT_REDIS_URL": redis.url()}
        shop, quarter = Shop(*set_up(folder, urls | {"PENCHANT_HOME": str(folder / "home")})), minutes * 15
        installation, memory = shop.installation, list[float]()

        def start(stack: ExitStack, days_ahead: int) -> Running:
            command = [sys.executable, "-c", _WITH_CLOCK_AHEAD, days_ahead, "serve", "--port", port := free_port()]
            server = stack.enter_context(running(command, port, "/readyz", folder, pinned=False, **urls))
            shop.urls.append(server.url)
            return server

        with ExitStack() as whole:
            steady = start(whole, 0)
            planted, empty = plant_partition(installation, quarter * 1.5), sizes(installation)
            await shop.keep_visiting(rate, quarter)
            weigh(shop, sizes(installation) - empty, redis)
            for days_ahead in 1, 500:
                with ExitStack() as this_round:
                    other, seconds = start(this_round, days_ahead), quarter * 1.5
                    await asyncio.gather(shop.keep_visiting(rate, seconds), every_fault(shop, minutes / 20, seconds))
                    shop.urls.remove(other.url)
                memory.append(steady.process.memory_info().rss / 1e6)

        compare(shop, "at the end")
        hourly.add_up(installation.database, installation.settings, datetime.now(UTC) + timedelta(hours=2))
        compare(shop, "once added up")
        with installation.database.read() as connection:
            left = partitions.every(connection, decisions).count(planted)
            against_limit("Expired partitions left", left, 1, "")
            against_limit("Stuck duties", connection.scalar(text("SELECT count(reason) FROM duties")), 1, "")
        against_limit(f"Growth of a server's {memory[0]:.0f} MB in the second round", memory[1] - memory[0], 10, "MB")
        print(
            f"Events retried after 503: {shop.refused[503]:,}. Past their rate: {shop.refused[429]}.", file=sys.stderr
        )
        installation.database.close()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minutes", type=float, default=20)
    parser.add_argument("--visits-per-second", type=float, default=40)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        asyncio.run(soak(Path(scratch), options.minutes, options.visits_per_second))
