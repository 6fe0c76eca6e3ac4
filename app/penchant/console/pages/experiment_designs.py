"""Planning an experiment, and drafting it."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from penchant.console.access import Admin, PathName
from penchant.console.forms.fields import Fields, Sent, checked
from penchant.console.forms.treatments import Choices, content_of, offers_of
from penchant.console.rendering import url
from penchant.console.replies import done, page
from penchant.domain.experiments import Arm, Design
from penchant.operations.experiments import lifecycle, planning, summary
from penchant.operations.experiments.planning import Planning
from penchant.operations.pool import apart
from penchant_models.errors import BadInput

router = APIRouter(prefix="/experiments")


@router.get("/new")
def new_experiment(
    request: Request,
    admin: Admin,
    placement: str = "",
    audience: str = "",
    planned_days: Annotated[int, Query(ge=1)] = 14,
) -> Response:
    arms = (Arm(name="control"), Arm(name="treatment", content={}))
    design = Design.model_construct(
        name="", placement=placement, audience=audience, planned_days=planned_days, arms=arms
    )
    return page(request, "experiments/form.html", design=design, choices=Choices.read(admin))


@router.post("/new")
def create_experiment(admin: Admin, form: Sent) -> Response:
    draft = lifecycle.save(admin, _design(form.one("name"), form), replace=False)
    return done(url("experiments", draft.name, "overview"), "The draft is saved. Check it, and then start it.")


@router.post("/plan")
def plan_experiment(request: Request, admin: Admin, form: Sent) -> Response:
    metric = _metric(form)
    baseline = form.given("baseline", "sd") if form.one("sd") or metric == "revenue" else form.shares("baseline")
    values = {
        **form.given("placement", "audience", "model", "daily_visitors", "one_sided"),
        **form.shares("mde", "traffic", "alpha"),
        **baseline,
        "metric": metric,
        "weights": [part.one("weight") for part in form.parts()],
        "method": "sequential" if form.one("planned_days") else "always_valid",
    }
    try:
        plan = apart(planning.plan, admin, checked(Planning, values))
    except BadInput as refusal:  # shown beside its button, not at the foot of the form
        return page(request, "experiments/plan.html", refusal=refusal.message)
    return page(request, "experiments/plan.html", plan=plan, summary=summary)


@router.get("/{name}/edit")
def edit_experiment(request: Request, admin: Admin, name: PathName) -> Response:
    return page(request, "experiments/form.html", design=lifecycle.get(admin, name), choices=Choices.read(admin))


@router.post("/{name}/edit")
def save_experiment(admin: Admin, name: PathName, form: Sent) -> Response:
    lifecycle.save(admin, _design(name, form))
    return done(url("experiments", name, "overview"), "Saved.")


def _metric(form: Fields) -> str:
    return form.one("other_metric") or form.one("metric") or "conversion"


def _design(name: str | None, form: Fields) -> Design:
    values = {
        **form.given("placement", "audience", "description", "planned_days", "covariate"),
        **form.given("expected_visitors", "one_sided", "lower_is_better"),
        **form.shares("traffic", "alpha"),
        "name": name or "",
        "metric": _metric(form),
        "also": form.many("also"),
        "arms": [_arm(part) for part in form.parts()],
    }
    return checked(Design, values)


def _arm(part: Fields) -> Arm:
    name = part.one("part_name") or ""
    where = f"In the arm {name!r}"
    content = content_of(part, where) if part.one("content") else None
    return checked(Arm, {"name": name, **part.given("weight"), "content": content, "offers": offers_of(part)}, where)
