"""`/console/placements`"""

from fastapi import APIRouter, Request, Response
from pydantic import Json

from penchant.console.access import Admin, PathName
from penchant.console.forms.fields import Fields, checked
from penchant.console.forms.known import Recognised
from penchant.console.forms.treatments import Choices, content_of, offers_of
from penchant.console.rendering import url
from penchant.console.replies import done, page
from penchant.domain.experiments import Experiment
from penchant.domain.placements import Experience, OfferRules, Pick, Placement
from penchant.operations import items, site
from penchant.operations.experiments import lifecycle
from penchant.operations.installation import Installation
from penchant_models.config import Strict

router = APIRouter(prefix="/placements")


class _SentPick(Strict):
    pick: Json[Pick]


@router.get("")
def list_placements(request: Request, admin: Admin) -> Response:
    return page(request, "placements/list.html", placements=site.current(admin).placements, tests=_in_force(admin))


@router.get("/new")
def new_placement(request: Request, admin: Admin) -> Response:
    choices = Choices.read(admin)
    usual = Experience(name="usual", offers=OfferRules(rank_by="profit" if choices.has_profits else None))
    blank = Placement.model_construct(name="", experiences=(usual,))
    return page(request, "placements/form.html", placement=blank, choices=choices, tests=[])


@router.post("/new")
def create_placement(admin: Admin, sent: Recognised) -> Response:
    form, notes = sent
    placement = _placement(form.one("name"), form)
    site.save_placement(admin.expecting(None), placement)
    return done(url("placements", placement.name, "overview"), "The placement is live.", *notes)


@router.get("/{name}/overview")
def show_placement(request: Request, admin: Admin, name: PathName) -> Response:
    return page(
        request,
        "placements/placement.html",
        placement=site.placement(admin, name),
        audiences={audience.name: audience for audience in site.current(admin).audiences},
        tests=_in_force(admin, name),
        has_profits=items.allow_ranking_by_profit(admin),
        origin=str(request.base_url).removesuffix("/"),
    )


@router.get("/{name}/edit")
def edit_placement(request: Request, admin: Admin, name: PathName) -> Response:
    placement = site.placement(admin, name)
    context = {"choices": Choices.read(admin), "tests": _in_force(admin, name)}
    return page(request, "placements/form.html", placement=placement, **context)


@router.post("/{name}/edit")
def save_placement(admin: Admin, name: PathName, sent: Recognised) -> Response:
    form, notes = sent
    site.save_placement(admin, _placement(name, form))
    return done(url("placements", name, "overview"), "Saved. Visitors get it from now on.", *notes)


@router.post("/{name}/delete")
def delete_placement(admin: Admin, name: PathName) -> Response:
    site.delete_placement(admin, name)
    return done(url("placements"), f"The placement {name} is deleted.")


def _in_force(admin: Installation, placement: str | None = None) -> list[Experiment]:
    every = lifecycle.every(admin)
    return [test for test in every if test.state in ("running", "shipped") and placement in (None, test.placement)]


def _placement(name: str | None, form: Fields) -> Placement:
    experiences = [_experience(part) for part in form.parts()]
    return checked(Placement, {"name": name or "", "experiences": experiences, **form.shares("holdback", "explore")})


def _experience(part: Fields) -> Experience:
    name = part.one("part_name") or ""
    where = f"In the experience {name!r}"
    values = {"name": name, **part.given("audience"), "content": content_of(part, where), "offers": offers_of(part)}
    picks = [checked(_SentPick, {"pick": text}, where).pick for text in part.many("picks")]
    return checked(Experience, values | {"within": part.many("within"), "picks": picks}, where)
