"""`/console/audiences/{name}`: a saved audience, its exports, and the plan for its test."""

from typing import Annotated, Literal

from fastapi import APIRouter, Query, Request, Response

from penchant.console.access import Admin, PathName
from penchant.console.forms.known import Known
from penchant.console.pages.audience_builder import measured_page
from penchant.console.rendering import url
from penchant.console.replies import done, page
from penchant.domain.experiments import Design
from penchant.domain.names import Name
from penchant.operations import audience_export, site
from penchant.operations.audience_models import models_for
from penchant.operations.experiments import planning, summary
from penchant.operations.pool import apart
from penchant_models.errors import BadInput

router = APIRouter(prefix="/audiences/{name}")


@router.get("")
def show_audience(request: Request, admin: Admin, name: PathName, model: Name | None = None) -> Response:
    audience = site.audience(admin, name)
    able = models_for(admin, audience)
    users = {
        ("experiment" if isinstance(user, Design) else "placement", user.name)
        for user in site.users_of_audience(admin, name)
    }
    chosen = model if model in able else next(iter(able), None)
    return page(
        request,
        "audiences/audience.html",
        audience=audience,
        names=able,
        model=chosen,
        users=sorted(users, reverse=True),
    )


@router.get("/measured")
def measure(request: Request, admin: Admin, known: Known, name: PathName, model: Name | None = None) -> Response:
    return measured_page(request, known, site.audience(admin, name).rule, model)


@router.get("/export")
def export(
    request: Request,
    admin: Admin,
    name: PathName,
    form: Literal["postgres", "sqlite", "jsonlogic", "profile-script", "steps"] = "postgres",
    table: Annotated[str, Query(max_length=200)] = "",
) -> Response:
    sql = audience_export.SqlOptions(table=table or "visitors", dialect="sqlite" if form == "sqlite" else "postgres")
    exported = audience_export.export(admin, name, "sql" if form in ("postgres", "sqlite") else form, sql)
    return page(request, "audiences/exported.html", exported=exported)


@router.get("/plan")
def plan(
    request: Request,
    admin: Admin,
    name: PathName,
    model: Name,
    lift: Annotated[float, Query(ge=0.1, le=10_000)],
    daily_visitors: Annotated[float, Query(gt=0)],
) -> Response:
    options = planning.Planning(audience=name, model=model, mde=lift / 100, daily_visitors=daily_visitors)
    try:
        planned = apart(planning.plan, admin, options)
    except BadInput as error:
        if error.field == "mde":  # its message speaks of a fraction, and this form of a percentage
            raise BadInput(f"With a lift of {lift:g}%, more than all of this audience would buy.", "lift") from None
        raise
    typed = options.model_dump(include={"mde", "daily_visitors", "model"})
    return page(request, "experiments/plan.html", plan=planned, summary=summary, audience=name, typed=typed)


@router.post("/delete")
def delete(admin: Admin, name: PathName) -> Response:
    site.delete_audience(admin, name)
    return done(url("audiences"), f"Deleted the audience {name}.")
