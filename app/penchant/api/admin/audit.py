"""`/v1/admin/audit`"""

from typing import Annotated

from fastapi import APIRouter, Query

from penchant.api.admin.access import Admin, PathName
from penchant.domain.audit import GroupsAudit, LogQuery
from penchant.domain.names import Name
from penchant.operations import audit
from penchant.operations.pool import apart
from penchant.storage.audit import Entry

router = APIRouter(prefix="/audit", tags=["Audit"])


@router.get("/log")
def read_log(admin: Admin, query: Annotated[LogQuery, Query()]) -> list[Entry]:
    """Who changed or promoted what, newest first."""
    return audit.log(admin, query)


@router.get("/groups/{name}")
def audit_groups(
    admin: Admin, name: PathName, audience: Annotated[list[Name] | None, Query()] = None, version: int | None = None
) -> GroupsAudit:
    """The sensitive groups of a propensity model, and their share of the audiences named, or of all."""
    return apart(audit.groups, admin, name, audience or (), version)
