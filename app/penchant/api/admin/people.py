"""`/v1/admin/customers/{id}` and `/v1/admin/visitors/{id}`"""

from fastapi import APIRouter

from penchant.api.access import Serving
from penchant.api.admin.access import Admin
from penchant.domain.people import Dossier, Erased
from penchant.operations import people_served

router = APIRouter(tags=["Privacy"])


@router.get("/customers/{customer_id:path}")
async def export_customer(admin: Admin, engine: Serving, customer_id: str) -> Dossier:
    """Everything that is held on a customer, with their sessions and the devices that only they used."""
    return await people_served.export(admin, engine, "customer", customer_id)


@router.delete("/customers/{customer_id:path}")
async def erase_customer(admin: Admin, engine: Serving, customer_id: str) -> Erased:
    """Erases all that the export shows, and keeps them out of later trainings. Safe to repeat."""
    return await people_served.erase(admin, engine, "customer", customer_id)


@router.get("/visitors/{visitor_id:path}")
async def export_visitor(admin: Admin, engine: Serving, visitor_id: str) -> Dossier:
    """Everything that is held on one browser. If several customers use it, their sessions are left out."""
    return await people_served.export(admin, engine, "visitor", visitor_id)


@router.delete("/visitors/{visitor_id:path}")
async def erase_visitor(admin: Admin, engine: Serving, visitor_id: str) -> Erased:
    """Erases all that the export shows, and keeps them out of later trainings. Safe to repeat."""
    return await people_served.erase(admin, engine, "visitor", visitor_id)
