"""`/v1/admin/drift`"""

from fastapi import APIRouter

from penchant.api.admin.access import Admin, PathName
from penchant.domain.drift import DAYS, Drift
from penchant.operations import drift
from penchant.operations.pool import apart

router = APIRouter(prefix="/drift", tags=["Drift"])


@router.get("")
def list_drift(admin: Admin) -> list[Drift]:
    """What the servers last found for each live propensity model."""
    return drift.latest(admin)


@router.get("/{name}")
def check_drift(admin: Admin, name: PathName, days: float = DAYS) -> Drift:
    """The model's drift as of now."""
    return apart(drift.check, admin, name, days)
