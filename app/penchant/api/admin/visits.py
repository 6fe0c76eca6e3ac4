"""`/v1/admin/visits`, `/v1/admin/refusals` and `/v1/admin/ignored`"""

from typing import Annotated

from fastapi import APIRouter, Query

from penchant.api.access import Serving
from penchant.api.admin.access import Admin
from penchant.domain.visits import RecordedVisit, Refusal, VisitQuery
from penchant.integrations.ignored import Ignored, recent_ignored
from penchant.operations import visits
from penchant.serving.refusals import recent_refusals

router = APIRouter(tags=["Results"])


@router.get("/visits")
def list_visits(admin: Admin, query: Annotated[VisitQuery, Query()]) -> list[RecordedVisit]:
    """The latest visits, or those of a session, visitor, customer or order, each with its decisions and events."""
    return visits.find(admin, query)


@router.get("/refusals")
async def list_refusals(_: Admin, engine: Serving) -> list[Refusal]:
    """The online requests that all servers refused in the last 24 hours, by reason."""
    return await recent_refusals(engine.hot)


@router.get("/ignored")
async def list_ignored(_: Admin, engine: Serving) -> list[Ignored]:
    """What Segment, Experience Platform and Target's clients sent in vain in the last 24 hours, by reason."""
    return await recent_ignored(engine.hot)
