"""The copy of the snapshot in Redis, from which a new replica starts while the database is down."""

import io
from itertools import chain, islice
from time import monotonic
from typing import Any

import msgpack

from penchant.domain.kinds import KINDS
from penchant.domain.versions import FORMAT, Version
from penchant.serving.catalogue import Catalogue, unpacked
from penchant.serving.snapshot import Configuration, LiveModel, Snapshot, tag_of
from penchant.storage.batching import in_thread
from penchant.storage.hot.records import pack
from penchant.storage.hot.store import HotStore
from penchant_models.saved import Saved

CONFIGURATION = "penchant:snapshot:configuration"
CATALOGUE = "penchant:snapshot:catalogue"
SITE_STAMP, CATALOGUE_STAMP = f"{CONFIGURATION}:revision", f"{CATALOGUE}:revision"
LIFE_SECONDS = 7 * 86_400
ITEMS_PER_PIECE = 2000
REST_PER_SECOND_OF_WORK = 100
"""Stock may change all the time, so a large catalogue is copied only so often that it takes 1% of the time."""


class SnapshotCopy:
    def __init__(self, store: HotStore) -> None:
        self._store = store
        self._scorer_keys: set[str] = set()
        self._rested_at = 0.0

    async def keep(self, snapshot: Snapshot, catalogue: Catalogue) -> None:
        """Renews the copy, and writes whatever is missing or out of date."""
        scorers = {_scorer_key(model.version): model.scorer for model in snapshot.models.values() if model.scorer}
        for key, scorer in scorers.items():
            if not await self._store.touch(key, LIFE_SECONDS):
                await self._store.put(key, await in_thread(_saved, scorer), LIFE_SECONDS)
        if monotonic() >= self._rested_at or not await self._store.touch(CATALOGUE, LIFE_SECONDS):
            await self._keep_catalogue(catalogue)
        stamp = pack((snapshot.configuration.revision, list(scorers)))
        if not await self._is_current(CONFIGURATION, SITE_STAMP, stamp):
            await self._write(
                CONFIGURATION, snapshot.configuration.model_dump_json(by_alias=True).encode(), SITE_STAMP, stamp
            )
        await self._store.delete(list(self._scorer_keys - scorers.keys()))
        self._scorer_keys = set(scorers)

    async def load(self) -> tuple[Snapshot, Catalogue] | None:
        """None unless all of it is there, in a form that this release opens."""
        document, items = await self._store.get(CONFIGURATION), await self._store.get(CATALOGUE)
        if document is None or items is None:
            return None
        configuration, live = Configuration.model_validate_json(document), []
        if any(version.format > FORMAT or version.kind not in KINDS for version in configuration.versions):
            return None
        for version in configuration.versions:
            kind, blob = KINDS[version.kind], await self._store.get(_scorer_key(version))
            if kind.scorer and not blob:
                return None
            live.append(LiveModel(version, tag_of(version), blob and kind.load_scorer(Saved.from_bytes(blob))))
        sensitive, *pieces = msgpack.Unpacker(io.BytesIO(items))
        packed = dict(chain(*map(dict.items, pieces)))
        attributes = (name for item in packed for name in unpacked(packed, item).attributes or ())
        return Snapshot(configuration, live), Catalogue(packed, sensitive, attributes=attributes)

    async def _keep_catalogue(self, catalogue: Catalogue) -> None:
        started, stamp = monotonic(), pack(catalogue.revisions)
        if not await self._is_current(CATALOGUE, CATALOGUE_STAMP, stamp):
            blob = await in_thread(_packed, catalogue.sensitive, catalogue.packed.copy())
            await self._write(CATALOGUE, blob, CATALOGUE_STAMP, stamp)
            self._rested_at = started + (monotonic() - started) * REST_PER_SECOND_OF_WORK

    async def _is_current(self, key: str, stamp_key: str, stamp: bytes) -> bool:
        return await self._store.touch(key, LIFE_SECONDS) and await self._store.get(stamp_key) == stamp

    async def _write(self, key: str, blob: bytes, stamp_key: str, stamp: bytes) -> None:
        await self._store.put(key, blob, LIFE_SECONDS)
        await self._store.put(stamp_key, stamp, LIFE_SECONDS)


def _saved(scorer: Any) -> bytes:
    saved: Saved = scorer.save()
    return saved.to_bytes()


def _scorer_key(version: Version) -> str:
    return f"penchant:snapshot:scorer:{tag_of(version)}"


def _packed(sensitive: frozenset[str], listings: dict[str, bytes]) -> bytes:
    """In pieces, between which requests get their turn at the interpreter."""
    rest = iter(listings.items())
    return b"".join(map(pack, chain([list(sensitive)], iter(lambda: dict(islice(rest, ITEMS_PER_PIECE)), {}))))
