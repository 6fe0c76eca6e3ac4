"""Follows the database's revision counters, and swaps in a new snapshot or catalogue when one has moved."""

import asyncio
import logging
from time import monotonic, thread_time
from zipfile import BadZipFile

from sqlalchemy import Connection

from penchant.domain.errors import Conflict, Unavailable
from penchant.domain.kinds import KINDS
from penchant.domain.versions import Version
from penchant.serving import metrics
from penchant.serving.best_sellers import MOST_ORDERS, PERIOD, LiveBestSellers, LiveSales, count_sales
from penchant.serving.catalogue import Catalogue
from penchant.serving.newcomers import welcome
from penchant.serving.ranges import prepare_sieves, sieves_needed
from penchant.serving.snapshot import Configuration, LiveModel, Snapshot, tag_of
from penchant.storage import catalogue, experiments, models, orders, revisions, site
from penchant.storage.batching import Batcher, in_thread
from penchant.storage.database import Database
from penchant.storage.stepping import stepping_over
from penchant_models.offers import Shopper

STRANGERS_BEAT_SECONDS = 0.05
SALES_SECONDS = 10, 300
"""The least and the most time between two counts of the latest orders."""
SALES_SHARE_OF_CPU = 0.001

log = logging.getLogger(__name__)


class Watcher:
    """The site and the catalogue are followed apart, so that a large model's loading never delays a stock change."""

    def __init__(self, database: Database, patience_seconds: float, client_code: str) -> None:
        self._database, self._client_code, self._patience_seconds = database, client_code, patience_seconds
        self._site: Batcher[None, None] = Batcher("The database", self._refresh_site)
        self._stock: Batcher[None, None] = Batcher("The database", self._refresh_catalogue)
        self._welcoming, self._counting = asyncio.Lock(), asyncio.Lock()
        self.snapshot: Snapshot | None = None
        self.catalogue = Catalogue()
        self.confirmed_at = -float("inf")
        """When the database last showed the catalogue to be current, on the clock of `time.monotonic`."""
        self._sales: LiveSales | None = None
        self._next_count_at = 0.0

    async def load(self) -> None:
        """Takes as long as it needs."""
        await self._refresh_catalogue([])
        await self.count_sales()
        await self._refresh_site([])
        self.confirmed_at = monotonic()

    async def follow_site(self) -> None:
        await self._wait_for(self._site)

    async def follow_catalogue(self) -> None:
        await self._wait_for(self._stock)

    async def follow_newcomers(self) -> None:
        """Finds twins for new items. That can take a second or two, so `follow_catalogue` does not wait for it."""
        async with self._welcoming:
            if self.snapshot and self.catalogue.packed:
                await in_thread(welcome, self.snapshot.offer_sources, self.catalogue)

    async def follow_sales(self) -> None:
        """Counts the latest orders again, unless that has just cost more than its share of the processor."""
        if monotonic() >= self._next_count_at:
            await self.count_sales()

    async def count_sales(self) -> None:
        """Renews the best-sellers from the latest orders, one count at a time, so that none replaces a later one."""
        async with self._counting:
            self._sales = await in_thread(self._read_sales)
            if self.snapshot:
                await self._renew_best_sellers(self.snapshot)

    async def catch_up(self) -> None:
        """Looks now, and waits briefly for what is found. Callers who come together share one look."""
        deadline = monotonic() + self._patience_seconds
        for looked in [self._site.submit(None, deadline), self._stock.submit(None, deadline)]:
            await looked

    async def catch_up_for_stranger(self) -> None:
        """Waits for the next beat, so that a flood of wrong keys makes only a few looks a second."""
        await asyncio.sleep(-monotonic() % STRANGERS_BEAT_SECONDS)
        await self.catch_up()

    async def close(self) -> None:
        await self._site.close(0)
        await self._stock.close(0)

    def adopt(self, snapshot: Snapshot) -> None:
        for name in {*(self.snapshot.versions if self.snapshot else ()), *snapshot.versions}:
            metrics.LIVE_VERSION.labels(name).set(snapshot.versions.get(name, 0))
        self.snapshot = snapshot
        for unused in self.catalogue.sieves.keys() - sieves_needed(snapshot):
            del self.catalogue.sieves[unused]
        log.info("Serving revision %d.", snapshot.configuration.revision, extra={"versions": snapshot.versions})

    async def _wait_for(self, batcher: Batcher[None, None]) -> None:
        outcome = await batcher.submit(None, monotonic() + self._patience_seconds, patient=True)
        if isinstance(outcome, Unavailable) and not batcher.stalled:
            raise Unavailable(str(outcome))

    async def _refresh_site(self, callers: list[None]) -> list[None]:
        if snapshot := await in_thread(self.read_snapshot):
            await prepare_sieves(snapshot, self.catalogue)
            await self._renew_best_sellers(snapshot)
            self.adopt(snapshot)
        return callers

    async def _refresh_catalogue(self, callers: list[None]) -> list[None]:
        news, whole = await in_thread(self.read_catalogue)
        if whole:
            if self.snapshot:
                await prepare_sieves(self.snapshot, news)
            self.catalogue = news
        else:
            self.catalogue.update(news)
        self.confirmed_at = monotonic()
        return callers

    def _read_sales(self) -> LiveSales | None:
        started, now = thread_time(), self._database.clock.now()
        with self._database.read() as connection:
            latest, sales = orders.latest_sales(connection, now - PERIOD, MOST_ORDERS), None
        with stepping_over("the latest orders"):
            sales = count_sales(latest, now)
        least, most = SALES_SECONDS
        self._next_count_at = monotonic() + min(max((thread_time() - started) / SALES_SHARE_OF_CPU, least), most)
        return sales

    async def _renew_best_sellers(self, snapshot: Snapshot) -> None:
        renewed = {}
        for name, source in snapshot.offer_sources.items():
            if self._sales and next(source.best_sellers(Shopper()), None):
                renewed[name] = await in_thread(LiveBestSellers, source, self._sales, self.catalogue)
                await prepare_sieves(snapshot, self.catalogue, renewed[name])
        snapshot.live_best_sellers = renewed

    def read_snapshot(self) -> Snapshot | None:
        """Reads a new snapshot, or gives None if nothing has changed."""
        with self._database.read() as connection:
            current = revisions.current(connection)
            revision, now = current["site"], self._database.clock.now()
            held = self.snapshot.configuration if self.snapshot else None
            if held and held.revision == revision and not any(one.is_overdue(now) for one in held.experiments):
                return None
            live = [model for version in models.live_versions(connection) if (model := self._load(connection, version))]
            configuration = Configuration(
                revision=revision,
                imports=current.get("imports", 0),
                client_code=self._client_code,
                versions=tuple(model.version for model in live),
                audiences=tuple(site.audiences.all(connection).values()),
                placements=tuple(site.placements.all(connection).values()),
                experiments=tuple(one for one in experiments.live(connection) if not one.is_overdue(now)),
                keys=tuple(site.keys.all(connection).values()),
            )
        return Snapshot(configuration, live)

    def read_catalogue(self) -> tuple[Catalogue, bool]:
        """The items that have changed, and whether they are the whole catalogue."""
        held, held_stock = self.catalogue.revisions
        with self._database.read() as connection:
            current = revisions.current(connection)
            latest = current["catalogue"], current["stock"]
            if latest == (held, held_stock):
                return Catalogue(revisions=latest), False
            whole = latest[0] != held or latest[1] < held_stock
            return Catalogue.of(catalogue.changed_since(connection, 0 if whole else held_stock, "added"), latest), whole

    def _load(self, connection: Connection, version: Version) -> LiveModel | None:
        """A version that will not load leaves the one before it in place, and holds up no other change."""
        held = self.snapshot.models.get(version.name) if self.snapshot else None
        if held and held.tag == tag_of(version):
            return held
        try:
            saved = models.read_scorer(connection, version)
            return LiveModel(version, tag_of(version), saved and KINDS[version.kind].load_scorer(saved))
        except (ValueError, KeyError, BadZipFile, Conflict):
            log.exception("Version %d of %s cannot be loaded.", version.version, version.name)
            return held
