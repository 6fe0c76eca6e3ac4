"""Decision ids that sort by time and show, with no look-up, which session they were given to."""

from hashlib import blake2s
from random import getrandbits

STEM_LENGTH = 20


def new_decision_id(session_id: str, now: float) -> str:
    return decision_id_of(session_id, now, getrandbits(32))


def decision_id_of(session_id: str, moment: float, chance: int) -> str:
    """32 hexadecimal digits: milliseconds (12), chance (8), and a digest of those with the session's id (12)."""
    stem = f"{first_id_at(moment)}{chance:08x}"
    return stem + _digest(stem, session_id)


def first_id_at(moment: float) -> str:
    """Sorts before the ids of that millisecond, and after all earlier ones."""
    return f"{int(moment * 1000):012x}"


def was_given_to(decision_id: str, session_id: str) -> bool:
    """The digest needs no secret: a made-up id passes, but names no decision, so it counts for nothing."""
    return decision_id[STEM_LENGTH:] == _digest(decision_id[:STEM_LENGTH], session_id)


def _digest(stem: str, session_id: str) -> str:
    return blake2s((stem + session_id).encode(), digest_size=6).hexdigest()
