"""The primitives of a hot store. What the records mean is up to `serving`.

A record is a flat map that expires as a whole. It is changed only by `merge`, which is atomic, so requests that race
lose nothing. Each call touches one hash slot: keys that are used together share a `{tag}`.
"""

from asyncio import Future
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypeAlias

from penchant.domain.errors import Unavailable

Record: TypeAlias = dict[str, Any]
Reply: TypeAlias = bytes | Unavailable | None
Entry: TypeAlias = tuple[float, str]
"""A time and a text. A field that holds entries is a set of them, oldest first."""

OWNER = "$owner"
DIGESTS = "$marks"
"""The entries of the latest changes that were to be applied once. `merge.lua` has the same two limits."""
DIGEST_SECONDS, MAX_DIGESTS = 10, 200
SCAN_KEYS = 2000


class Window(NamedTuple):
    """A limit on a record in which every field holds entries."""

    start: float
    most: float
    """If a field of `keep` has so many other entries that are later than `start`, no step is applied."""
    outdated: float
    """A field whose entries are all this old is deleted."""


class Change(NamedTuple):
    """Steps that are applied in the order in which they are listed here."""

    drop: Sequence[str] = ()
    """Fields to delete."""
    put: Mapping[str, object] = {}
    """Fields to set. No value is None."""
    add: Mapping[str, int] = {}
    """Numbers to add to fields. A field that holds no number starts from 0."""
    remove: Mapping[str, Sequence[str]] = {}
    """Texts whose entries are taken out of a field."""
    keep: Mapping[str, tuple[int, Sequence[Entry]]] = {}
    """Entries to join to a field, and how many of the latest it keeps. Order and repeats make no difference."""
    owner: str = ""
    """Who is asking. The first to be named owns the record, and a later, other one finds it emptied."""
    once: Entry | tuple[()] = ()
    """When the change was made, and a digest. If the record has just had that digest, no step is applied."""
    window: Window | tuple[()] = ()


class Hold(NamedTuple):
    """How a kind of record is held."""

    seconds: int
    """Its life after the last change."""
    max_bytes: int


class HotStore(Protocol):
    """`read` and `merge` are sent at once, awaited or not. Their futures give `Unavailable` rather than raise it."""

    shared: bool
    """Whether other processes see the same state."""

    @property
    def up(self) -> bool:
        """Whether the last call was answered, and none has just been refused."""

    def read(self, key: str) -> Future[Reply]:
        """The packed record, or blob, under `key`."""

    def merge(self, key: str, change: Change, hold: Hold, spare: str = "") -> Future[Reply]:
        """The packed record after `change`; None, and nothing changed, if it would pass `hold.max_bytes`.

        With a `spare` key, a record that has another owner is left alone, and the change goes to the spare.
        """

    async def put(self, key: str, blob: bytes, seconds: int, *, if_absent: bool = False) -> bool:
        """Stores a blob of any size, and says whether it did."""

    async def get(self, key: str) -> bytes | None:
        """Reads a blob of any size, without holding up requests."""

    async def touch(self, key: str, seconds: int) -> bool:
        """Gives a key a new life, and says whether it was there."""

    async def delete(self, keys: Sequence[str]) -> None: ...

    def scan(self) -> AsyncIterator[list[str]]:
        """Pages of all of Penchant's keys."""

    async def may_have_evicted(self) -> bool:
        """Whether a record may have gone before its time, to make room."""

    async def close(self) -> None: ...


async def answered(replies: Iterable[Future[Reply]]) -> list[bytes | None]:
    """The hot store's replies, unless one is a failure."""
    records = []
    for future in replies:
        if isinstance(reply := await future, Unavailable):
            raise Unavailable(str(reply))
        records.append(reply)
    return records
