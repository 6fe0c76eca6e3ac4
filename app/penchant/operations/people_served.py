"""A server's export or erasure of a person: the database in another process, and then the server's own memory."""

from penchant.domain.people import Dossier, Erased, IdKind
from penchant.operations import people
from penchant.operations.installation import Installation
from penchant.operations.pool import apart
from penchant.serving import erased
from penchant.serving.engine import Engine
from penchant.storage.batching import in_thread


async def export(installation: Installation, engine: Engine, kind: IdKind, person_id: str) -> Dossier:
    dossier = await in_thread(lambda: apart(people.export, installation, kind, person_id))
    if engine.hot.shared:
        return dossier
    return dossier.model_copy(update={"hot_state": await erased.recall(engine.hot, dossier.hot_keys)})


async def erase(installation: Installation, engine: Engine, kind: IdKind, person_id: str) -> Erased:
    outcome = await in_thread(lambda: apart(people.erase, installation, kind, [person_id]))
    await erased.follow_notices(engine.hot, engine.database)  # only `penchant serve` is waited for
    return outcome
