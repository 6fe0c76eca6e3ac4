"""Planning an experiment, and drafting it."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import Field

from penchant.console.access import Admin, PathName
from penchant.console.forms.fields import Fields, Sent, checked
from penchant.console.forms.known import Recognised
from penchant.console.forms.treatments import Choices, content_of, offers_of
from penchant.console.rendering import url
from penchant.console.replies import done, page
from penchant.domain.events import EventType
from penchant.domain.experiments import Arm, Design, Metric
from penchant.domain.placements import Content, Placement
from penchant.operations.experiments import cautions, lifecycle, planning, summary
from penchant.operations.experiments.planning import Planning
from penchant.operations.installation import Installation
from penchant.operations.pool import apart
from penchant_models.config import Strict
from penchant_models.errors import BadInput, Option

router = APIRouter(prefix="/experiments")


class _Typed(Strict):
    """Controls that stand for no one field of a design or a plan."""

    other_metric: EventType | None = None
    baseline: float | None = Field(None, lt=1)
    """In the form it is always a rate."""


@router.get("/new")
def new_experiment(
    request: Request,
    admin: Admin,
    placement: str = "",
    audience: str = "",
    planned_days: Annotated[int, Query(ge=1)] = 14,
    mde: float = 0.1,
    daily_visitors: float | None = None,
    model: str = "",
) -> Response:
    """The last three are for the planner, from a plan that was made on an audience's page."""
    arms = (Arm(name="control"), Arm(name="treatment"))
    design = Design.model_construct(
        name="", placement=placement, audience=audience, planned_days=planned_days, arms=arms
    )
    return _form(request, admin, design, Planning.model_construct(mde=mde, daily_visitors=daily_visitors, model=model))


@router.post("/new")
def create_experiment(admin: Admin, sent: Recognised) -> Response:
    form, notes = sent
    draft = lifecycle.save(admin, _design(form.one("name"), form), replace=False, new_event=bool(form.one("new_event")))
    return _saved(admin, draft, "The draft is saved. Check it, and then start it.", *notes)


@router.post("/plan")
def plan_experiment(request: Request, admin: Admin, form: Sent) -> Response:
    """The metric says which of the planner's figures count, whatever is left in the others."""
    metric = _metric(form)
    is_rate = Metric.named(metric.lower()).measure == "any"
    values = {
        **form.given("placement", "audience", "model", "daily_visitors", "one_sided"),
        **form.shares("mde", "traffic", "alpha"),
        **(form.shares("baseline") if is_rate else {"baseline": form.one("mean"), **form.given("sd")}),
        "metric": metric,
        "weights": [part.one("weight") for part in form.parts()],
        "method": "sequential" if form.one("planned_days") else "always_valid",
    }
    try:
        checked(_Typed, form.shares("baseline") if is_rate else {})
        plan = apart(planning.plan, admin, checked(Planning, values))
    except BadInput as refusal:  # shown beside its button, not at the foot of the form
        message = refusal.message if is_rate else refusal.message.replace(str(Option("baseline")), str(Option("mean")))
        return page(request, "experiments/plan.html", refusal=message)
    unused = [str(Option(name)) for name in form.given(*(("mean", "sd") if is_rate else ("baseline",)))]
    notes = [f"The plan leaves out {' and '.join(unused)}, since {metric} is {'a rate' if is_rate else 'an amount'}."]
    plan = plan.model_copy(update={"notes": plan.notes + notes}) if unused else plan
    return page(request, "experiments/plan.html", plan=plan, summary=summary)


@router.get("/{name}/edit")
def edit_experiment(request: Request, admin: Admin, name: PathName) -> Response:
    return _form(request, admin, lifecycle.get(admin, name).as_set, Planning(mde=0.1))


@router.post("/{name}/edit")
def save_experiment(admin: Admin, name: PathName, sent: Recognised) -> Response:
    form, notes = sent
    draft = lifecycle.save(admin, _design(name, form), new_event=bool(form.one("new_event")))
    return _saved(admin, draft, "Saved.", *notes)


def _form(request: Request, admin: Installation, design: Design, planner: Planning) -> Response:
    choices = Choices.read(admin)
    contents = {name: _contents(placement) for name, placement in choices.placements.items()}
    return page(request, "experiments/form.html", design=design, planner=planner, choices=choices, contents=contents)


def _contents(placement: Placement) -> dict[str, Content]:
    """What an arm would replace, by the experiment's audience. The default's is under the empty name."""
    plain = (one for one in reversed(placement.experiences) if not (one.within or one.picks))
    return {experience.audience or "": experience.content for experience in plain}


def _saved(admin: Installation, draft: Design, *messages: str) -> Response:
    return done(url("experiments", draft.name, "overview"), *messages, *cautions.of_draft(admin, draft))


def _metric(form: Fields) -> str:
    return checked(_Typed, form.given("other_metric")).other_metric or form.one("metric") or "conversion"


def _design(name: str | None, form: Fields) -> Design:
    values = {
        **form.given("placement", "audience", "description", "planned_days", "covariate"),
        **form.given("expected_visitors", "one_sided", "lower_is_better"),
        **form.given("allocation", "window_hours", "guard", "value"),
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
    values = {"name": name, **part.given("weight", "cost"), "content": content, "offers": offers_of(part)}
    return checked(Arm, values, where)
