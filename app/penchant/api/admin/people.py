"""`/v1/admin/customers/{id}` and `/v1/admin/visitors/{id}`"""

from fastapi import APIRouter

from penchant.api.access import Serving
from penchant.api.admin.access import Admin
from penchant.domain.people import Dossier, Erased, IdKind
from penchant.operations import people
from penchant.operations.installation import Installation
from penchant.operations.pool import apart
from penchant.serving import erased
from penchant.serving.engine import Engine
from penchant.storage.batching import in_thread

router = APIRouter(tags=["Privacy"])


@router.get("/customers/{customer_id:path}")
async def export_customer(admin: Admin, engine: Serving, customer_id: str) -> Dossier:
    """Everything that is held on a customer, with their sessions and the devices that only they used."""
    return await _export(admin, engine, "customer", customer_id)


@router.delete("/customers/{customer_id:path}")
async def erase_customer(admin: Admin, engine: Serving, customer_id: str) -> Erased:
    """Erases all that the export shows, and keeps them out of later trainings. Safe to repeat."""
    return await _erase(admin, engine, "customer", customer_id)


@router.get("/visitors/{visitor_id:path}")
async def export_visitor(admin: Admin, engine: Serving, visitor_id: str) -> Dossier:
    """Everything that is held on one browser. If several customers use it, their sessions are left out."""
    return await _export(admin, engine, "visitor", visitor_id)


@router.delete("/visitors/{visitor_id:path}")
async def erase_visitor(admin: Admin, engine: Serving, visitor_id: str) -> Erased:
    """Erases all that the export shows, and keeps them out of later trainings. Safe to repeat."""
    return await _erase(admin, engine, "visitor", visitor_id)


async def _export(admin: Installation, engine: Engine, kind: IdKind, person_id: str) -> Dossier:
    dossier = await in_thread(lambda: apart(people.export, admin, kind, person_id))
    if engine.hot.shared:
        return dossier
    return dossier.model_copy(update={"hot_state": await erased.recall(engine.hot, dossier.hot_keys)})


async def _erase(admin: Installation, engine: Engine, kind: IdKind, person_id: str) -> Erased:
    outcome = await in_thread(lambda: apart(people.erase, admin, kind, [person_id]))
    await erased.follow_notices(engine.hot, engine.database)  # only `penchant serve` is waited for
    return outcome
