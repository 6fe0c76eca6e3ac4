"""How a change is applied to a record. `merge.lua` does the same inside Redis, and a test holds the two together."""

from collections import Counter, defaultdict
from collections.abc import Sequence

import msgpack

from penchant.storage.hot.store import DIGEST_SECONDS, DIGESTS, MAX_DIGESTS, OWNER, Change, Entry, Record, Window


def pack(value: object) -> bytes:
    """MessagePack, since the JSON of Redis's Lua keeps only 14 digits of a number."""
    packed: bytes = msgpack.packb(value)
    return packed


def unpack(packed: bytes | None) -> Record:
    # Lua has one empty table for both maps and lists.
    return (msgpack.unpackb(packed, use_list=False) or {}) if packed else {}


def is_foreign(record: Record, owner: str) -> bool:
    return bool(record.get(OWNER, owner) != owner)


def apply(record: Record, change: Change) -> Record:
    """Changes `record` in place, and returns it."""
    if change.owner:
        if is_foreign(record, change.owner):
            record.clear()
        record[OWNER] = change.owner
    if change.once and not _take_digest(record, change.once):
        return record
    if change.window and not _enter_window(record, change, change.window):
        return record
    for name in change.drop:
        record.pop(name, None)
    record.update(change.put)
    for name, step in change.add.items():
        old = record.get(name, 0)
        record[name] = old + step if type(old) in (int, float) else step
    for name, texts in change.remove.items():
        unwanted = set(texts)
        record[name] = [entry for entry in record.get(name, ()) if entry[1] not in unwanted]
    for name, (count, entries) in change.keep.items():
        record[name] = sorted({*record.get(name, ()), *entries})[-count:]
    return record


def _take_digest(record: Record, once: Entry) -> bool:
    """Adds the digest to the record's recent ones, unless it is among them."""
    at, digest = once
    recent = [entry for entry in record.get(DIGESTS, ()) if entry[0] > at - DIGEST_SECONDS]
    if any(earlier == digest for _, earlier in recent):
        return False
    record[DIGESTS] = [*recent[1 - MAX_DIGESTS :], once]
    return True


def _enter_window(record: Record, change: Change, window: Window) -> bool:
    """Deletes the outdated fields, unless the window has no room for the change."""
    for name, (_, new) in change.keep.items():
        if sum(entry[0] > window.start and entry not in new for entry in record.get(name, ())) >= window.most:
            return False
    for name in [name for name, entries in record.items() if entries[-1][0] <= window.outdated]:
        del record[name]
    return True


def combined(changes: Sequence[Change]) -> Change:
    """One change that does what several by one owner would do in turn, so that the record is rewritten once.

    Entries are trimmed only at the end, and their fields must not be dropped or put. None may have `once` or
    `window`.
    """
    drop, put, add = set[str](), dict[str, object](), Counter[str]()
    remove, kept, most = defaultdict[str, set[str]](set), defaultdict[str, dict[str, list[float]]](dict), {}
    for change in changes:
        drop.update(change.drop)
        for name in (*change.drop, *change.put):
            put.pop(name, None)
            add.pop(name, None)
        put.update(change.put)
        add.update(change.add)
        for name, texts in change.remove.items():
            remove[name].update(texts)
            for text in texts:
                kept[name].pop(text, None)
        for name, (count, entries) in change.keep.items():
            most[name] = count
            for at, text in entries:
                kept[name].setdefault(text, []).append(at)
    keep = {name: (most[name], [(at, text) for text, ats in kept[name].items() for at in ats]) for name in most}
    return Change(list(drop), put, add, {name: list(texts) for name, texts in remove.items()}, keep, changes[0].owner)
