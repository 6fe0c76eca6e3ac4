"""`/v1/admin/preview`"""

from fastapi import APIRouter

from penchant.api.access import Serving
from penchant.api.admin.access import Admin
from penchant.operations.preview import Preview, PreviewRequest, preview

router = APIRouter(tags=["Placements"])


@router.post("/preview")
async def preview_decision(admin: Admin, engine: Serving, request: PreviewRequest) -> Preview:
    """The decision for a typed visitor or a live session, explained condition by condition. It records nothing."""
    return await preview(engine, request, admin.role)
