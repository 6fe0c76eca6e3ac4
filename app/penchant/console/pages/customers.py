"""`/console/customers`: importing traits and orders, and looking up, exporting or erasing one person."""

from typing import Annotated, Literal

from fastapi import APIRouter, Form, Query, Request, Response

from penchant.console.access import Admin
from penchant.console.pages.start import file_names
from penchant.console.rendering import url
from penchant.console.replies import done, download, page
from penchant.operations import customers, people_served
from penchant.serving.profiles import is_member
from penchant_models.summary import counted

router = APIRouter(prefix="/customers")
Kind = Literal["customer", "visitor"]
PersonId = Annotated[str, Query(alias="id", max_length=1000)]


@router.get("")
def show_customers(request: Request, admin: Admin) -> Response:
    known = {"holdings": customers.holdings(admin), "vocabulary": customers.vocabulary(admin)}
    return page(request, "customers/customers.html", files=file_names(admin), **known)


@router.get("/person")
async def show_person(request: Request, admin: Admin, person_id: PersonId, kind: Kind = "customer") -> Response:
    dossier = await people_served.export(admin, request.app.state.engine, kind, person_id)
    return page(request, "customers/person.html", dossier=dossier, is_member=is_member, now=admin.now().timestamp())


@router.get("/export")
async def export_person(request: Request, admin: Admin, person_id: PersonId, kind: Kind = "customer") -> Response:
    dossier = await people_served.export(admin, request.app.state.engine, kind, person_id)
    return download(dossier.model_dump_json(indent=2), f"{kind}.json", "application/json")


@router.post("/erase")
async def erase_person(
    request: Request, admin: Admin, person_id: Annotated[str, Form(alias="id")], kind: Annotated[Kind, Form()]
) -> Response:
    erased = await people_served.erase(admin, request.app.state.engine, kind, person_id)
    rows, sessions = counted(sum(erased.rows.values()), "row"), counted(erased.sessions, "session")
    notes = [f"Deleted {counted(erased.uploads, 'upload')} that may have held the id."] if erased.uploads else []
    return done(url("customers"), f"The {kind} is erased: {rows} and {sessions}. Trainings leave them out.", *notes)
