"""`/v1/admin/models/{name}/values`"""

from typing import Annotated

import fastapi
from fastapi import APIRouter, Form, UploadFile

from penchant.api.admin.access import Admin, PathName
from penchant.api.admin.uploaded import on_disk
from penchant.domain.reading import MOST_CONDITIONS, Condition, DateOrder, DecimalMark, ReadOptions
from penchant.operations import lifetime
from penchant.operations.pool import apart

router = APIRouter(prefix="/models/{name}", tags=["Lifetime value"])

CustomerId = Annotated[str, fastapi.Path(pattern=r"^[^\x00]+$")]


@router.get("/values/{customer_id:path}")
def show_value(
    admin: Admin, name: PathName, customer_id: CustomerId, version: int | None = None
) -> lifetime.CustomerValue:
    return lifetime.customer_value(admin, name, customer_id, version)


@router.post("/breakdown")
def break_down(
    admin: Admin,
    name: PathName,
    file: UploadFile,
    by: Annotated[list[str], Form()],
    customer: Annotated[str | None, Form()] = None,
    where: Annotated[list[Condition] | None, Form(max_length=MOST_CONDITIONS)] = None,
    sheet: Annotated[str | None, Form()] = None,
    decimal: Annotated[DecimalMark | None, Form()] = None,
    date_order: Annotated[DateOrder | None, Form()] = None,
    version: int | None = None,
) -> lifetime.Breakdowns:
    """Customers' values by the columns `by` of the uploaded file, which is not kept."""
    reading = ReadOptions(where=tuple(where or ()), sheet=sheet, decimal=decimal, date_order=date_order)
    with on_disk(file) as path:
        return apart(lifetime.break_down, admin, name, path, reading, by, customer, version)
