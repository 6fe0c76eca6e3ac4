"""How a change is applied to a record. `merge.lua` does the same inside Redis, and a test holds the two together."""

import msgpack

from penchant.storage.hot.store import OWNER, Change, Record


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
    for name in change.drop:
        record.pop(name, None)
    record.update(change.put)
    for name, step in change.add.items():
        old = record.get(name, 0)
        record[name] = old + step if type(old) in (int, float) else step
    for name, texts in change.remove.items():
        record[name] = [entry for entry in record.get(name, ()) if entry[1] not in texts]
    for name, (most, entries) in change.keep.items():
        record[name] = sorted({*record.get(name, ()), *entries})[-most:]
    return record
