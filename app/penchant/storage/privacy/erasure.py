"""All that remains of erased people, which is a keyed hash of each id; and notices for a server to forget them."""

import secrets
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from hashlib import blake2b
from typing import Any, Generic, TypeVar

import mmh3
from sqlalchemy import JSON, Column, Connection, Table, Text, delete, insert, select

from penchant.domain.people import UNMISTAKABLE_LENGTH, HotKeys, IdKind, former_spellings
from penchant.storage.metadata import Moment, metadata, upsert

erasure_keys = Table("erasure_keys", metadata, Column("secret", Text, primary_key=True))
"""One is made at the first erasure. A restore may bring in those of another installation."""
erasures = Table(
    "erasures",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("kind", Text, primary_key=True),
    Column("at", Moment, nullable=False, index=True),
)
hot_notices = Table(
    "hot_notices",
    metadata,
    Column("id", Text, primary_key=True),
    Column("digests", JSON(none_as_null=True)),
    info={"transient": True},
)
"""What a server must drop from its memory: `HotKeys`, hashed, or null for all. It deletes the row when done."""

_BUCKET_DIGITS = 6
Meaning = TypeVar("Meaning")


def digest(secret: str, text: str) -> str:
    """BLAKE2b, after a few digits of a far quicker hash, which clear nearly every id that is not in a set."""
    bucket = mmh3.hash(text, _seed(secret)) % 16**_BUCKET_DIGITS
    return f"{bucket:0{_BUCKET_DIGITS}x}{blake2b(text.encode(), key=secret.encode(), digest_size=16).hexdigest()}"


def _seed(secret: str) -> int:
    return int(secret[:8], 16)


class Hashed(Generic[Meaning]):
    """A mapping from texts that are known only by their digests. It can be pickled."""

    def __init__(self, keys: Iterable[str], meanings: Mapping[str, Meaning]) -> None:
        self.secrets, self.meanings = list(keys), meanings
        self._buckets = {int(known[:_BUCKET_DIGITS], 16) for known in meanings}

    def among(self, texts: Iterable[str]) -> list[tuple[str, Meaning]]:
        texts, buckets, quick, mask = list(texts), self._buckets, mmh3.hash, 16**_BUCKET_DIGITS - 1
        return [
            (text, self.meanings[known])
            for secret, seed in zip(self.secrets, map(_seed, self.secrets), strict=True)
            for text in texts
            if quick(text, seed) & mask in buckets and (known := digest(secret, text)) in self.meanings
        ]


@dataclass(frozen=True)
class Ledger:
    """Who was erased, and when. It is false if nobody was."""

    hashed: Hashed[dict[IdKind, datetime]]

    def __bool__(self) -> bool:
        return bool(self.hashed.meanings)

    def erased(self, kind: IdKind, ids: Iterable[str]) -> dict[str, datetime]:
        """The erased ones among `ids`, which stand in a column of this kind, each with the latest time."""
        ids = list(ids)
        former = {spelling: text for text in ids for spelling in former_spellings(text)}
        known = self.hashed.among(ids) + [(former[text], times) for text, times in self.hashed.among(former)]
        found = [
            (at, text)
            for text, times in known
            for erased_as, at in times.items()
            if erased_as == kind or len(text) >= UNMISTAKABLE_LENGTH
        ]
        return {text: at for at, text in sorted(found)}


def ledger(connection: Connection, since: datetime | None = None) -> Ledger:
    return _ledger(connection, *([erasures.c.at >= since] if since else []))


def erased_at(connection: Connection, ids: Iterable[str], kind: IdKind = "customer") -> dict[str, datetime]:
    """Says when each of a few ids was erased, without reading the whole ledger."""
    ids = list(ids)
    digests = [
        digest(secret, text) for secret in _secrets(connection) for one in ids for text in {one, *former_spellings(one)}
    ]
    return _ledger(connection, erasures.c.digest.in_(digests)).erased(kind, ids) if digests else {}


def record(connection: Connection, ids: Mapping[IdKind, Iterable[str]], at: datetime) -> None:
    secret = _secret(connection)
    rows = [{"digest": digest(secret, text), "kind": kind, "at": at} for kind in ids for text in ids[kind]]
    merge(connection, [], rows)


def contents(connection: Connection) -> tuple[list[str], list[dict[str, Any]]]:
    """The ledger as `merge` takes it."""
    return _secrets(connection), [row._asdict() for row in connection.execute(select(erasures))]


def merge(connection: Connection, keys: Iterable[str], rows: list[dict[str, Any]]) -> None:
    for secret in keys:
        connection.execute(upsert(connection, erasure_keys).values(secret=secret).on_conflict_do_nothing())
    statement = upsert(connection, erasures)
    statement = statement.on_conflict_do_update(
        index_elements=["digest", "kind"],
        set_={"at": statement.excluded.at},
        where=erasures.c.at < statement.excluded.at,
    )
    if rows:
        connection.execute(statement, sorted(rows, key=lambda row: (row["digest"], row["kind"])))


def post_notice(connection: Connection, keys: HotKeys | None) -> str:
    notice_id, digests = secrets.token_hex(8), None
    if keys is not None:
        secret = _secret(connection)
        digests = {digest(secret, key): owner and digest(secret, owner) for key, owner in keys.items()}
    connection.execute(insert(hot_notices).values(id=notice_id, digests=digests))
    return notice_id


def notices(connection: Connection) -> dict[str, Hashed[str | None] | None]:
    rows = connection.execute(select(hot_notices)).all()
    keys = _secrets(connection) if rows else []
    return {notice_id: None if digests is None else Hashed(keys, digests) for notice_id, digests in rows}


def withdraw_notices(connection: Connection, notice_ids: Iterable[str]) -> None:
    for notice_id in notice_ids:
        connection.execute(delete(hot_notices).where(hot_notices.c.id == notice_id))


def _ledger(connection: Connection, *conditions: Any) -> Ledger:
    times: dict[str, dict[IdKind, datetime]] = {}
    for known, kind, at in connection.execute(select(erasures).where(*conditions)):
        times.setdefault(known, {})[kind] = at
    return Ledger(Hashed(_secrets(connection) if times else [], times))


def _secrets(connection: Connection) -> list[str]:
    return sorted(connection.scalars(select(erasure_keys.c.secret)))


def _secret(connection: Connection) -> str:
    if not _secrets(connection):
        merge(connection, [secrets.token_hex(32)], [])
    return _secrets(connection)[0]
