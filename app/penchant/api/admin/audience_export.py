"""`/v1/admin/audiences/{name}/export`"""

from typing import Annotated

from fastapi import APIRouter, Query
from pydantic import Field

from penchant.api.admin.access import Admin, PathName
from penchant.operations import audience_export
from penchant.operations.audience_export import Exported, Form, SqlOptions

router = APIRouter(prefix="/audiences", tags=["Audiences"])


class ExportQuery(SqlOptions):
    form: Form = Field(alias="as")


@router.get("/{name}/export")
def export_audience(admin: Admin, name: PathName, query: Annotated[ExportQuery, Query()]) -> Exported:
    """The audience as SQL, JsonLogic, a Target profile script, or steps for Target's audience builder."""
    return audience_export.export(admin, name, query.form, query)
