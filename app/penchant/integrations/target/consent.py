"""Carries a page's word on consent to its other calls, since at.js gives `targetPageParams` only to the page load."""

from contextlib import suppress
from hashlib import blake2s

from penchant.domain.errors import Unavailable
from penchant.domain.keys import StoredKey
from penchant.serving.engine import Engine
from penchant.storage.hot.store import Change, Hold


async def consent_in_session(
    engine: Engine, key: StoredKey, session_id: str, said: bool | None, *, is_page_load: bool
) -> bool | None:
    """What a browser's call says, or else what its session last said. A page load that is silent takes that back.

    All that is stored is a mark, under a hash, that the session differs from the key's assumption.
    """
    hot, differs = engine.hot, not key.assume_consent
    mark = "penchant:consent:" + blake2s(f"{key.id} {differs} {session_id}".encode(errors="replace")).hexdigest()
    if said is differs:
        hot.merge(mark, Change(put={"differs": True}), Hold(engine.sessions.idle_seconds, max_bytes=1024))
    elif isinstance(await hot.read(mark), bytes):
        if said is None and not is_page_load:
            return differs
        with suppress(Unavailable):
            await hot.delete([mark])
    return said
