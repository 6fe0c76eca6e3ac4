"""`/v1/admin/results`"""

from typing import Annotated

from fastapi import APIRouter, Query

from penchant.api.admin.access import Admin
from penchant.operations.results import Question, Result, results

router = APIRouter(tags=["Results"])


@router.get("/results")
def show_results(admin: Admin, question: Annotated[Question, Query()]) -> list[Result]:
    """Displays, clicks, conversions and revenue, by placement and then by experience, segment, offer source or day."""
    return results(admin, question)
