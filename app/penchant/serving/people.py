"""What other parts of the service may do to one person's hot state."""

from collections.abc import Mapping
from datetime import datetime

from penchant.serving.caps import counts_key
from penchant.serving.engine import Engine
from penchant.serving.profiles import profile_key
from penchant.serving.sessions import folded, session_keys
from penchant.storage import journal, profiles
from penchant.storage.batching import in_thread
from penchant_models.values import Value


async def set_traits(engine: Engine, customer_id: str, values: Mapping[str, Value], at: datetime) -> None:
    """Stores what another system says of a customer, as `traits.NAME`, or `audiences.NAME` with true or false."""

    def store() -> None:
        with engine.database.write() as connection:
            profiles.set_traits(connection, customer_id, folded(values), at)

    await in_thread(store)
    await engine.profiles.publish([customer_id], engine.snapshot.profile_sources)


async def forget(engine: Engine, *, customer_id: str | None = None, visitor_id: str | None = None) -> list[str]:
    """Deletes the hot state of a customer, or else of a visitor, and returns its keys.

    The journal shows which keys are theirs, so call this before their rows are erased. Delete the keys once more
    afterwards, since a request in between reads the profile back in.
    """

    def find() -> list[journal.Sighting]:
        with engine.database.read() as connection:
            return journal.sightings(connection, customer_id=customer_id, visitor_id=visitor_id)

    keys = {profile_key(customer_id)} if customer_id else set()
    for seen in await in_thread(find):
        keys.update(session_keys(seen.session_id, seen.customer_id))
        if seen.placement and (seen.customer_id in (None, customer_id)):
            keys.add(counts_key(seen.placement, seen.session_id, seen.visitor_id, seen.customer_id))
    await engine.hot.delete(list(keys))
    return sorted(keys)
