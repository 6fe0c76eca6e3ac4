"""`/console/models`"""

from fastapi import APIRouter, Request, Response

from penchant.console.access import Admin
from penchant.console.replies import page

router = APIRouter()


@router.get("/")
def home(request: Request, admin: Admin) -> Response:
    return page(request, "layout.html")
