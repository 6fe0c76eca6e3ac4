"""`/v1/admin/models/{name}/audiences`"""

from typing import Annotated

from fastapi import APIRouter, Body

from penchant.api.admin.access import Admin, PathName
from penchant.operations import audience_search
from penchant.operations.audience_search import FindOptions, Found, FoundForArm, Measured
from penchant.operations.pool import apart
from penchant_models.audiences.rule import Rule

router = APIRouter(prefix="/models/{name}/audiences", tags=["Audiences"])


@router.post("/find")
def find_audience(
    admin: Admin, name: PathName, options: FindOptions, version: int | None = None
) -> Found | FoundForArm:
    """The best readable rule for a reach. It is saved as an audience unless `save` is false."""
    return apart(audience_search.find, admin, name, options, version)


@router.post("/measure")
def measure_audience(
    admin: Admin, name: PathName, rule: Annotated[Rule, Body(embed=True)], version: int | None = None
) -> Measured:
    """Any rule's reach, rate and lift on the model's held-out rows, beside the model's own curve."""
    return apart(audience_search.measure, admin, name, rule, version)
