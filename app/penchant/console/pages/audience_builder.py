"""`/console/audiences`: finding a rule by reach, editing it while it is measured, and saving it."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response

from penchant.console.access import Admin, PathName
from penchant.console.areas import current_versions
from penchant.console.figures.propensity import against_model
from penchant.console.forms.conditions import doubts, fact_groups, with_item_ids
from penchant.console.forms.fields import Sent, checked
from penchant.console.forms.known import Known
from penchant.console.forms.rules import OPERATORS, read_rule, value_text
from penchant.console.rendering import url
from penchant.console.replies import done, page
from penchant.domain.errors import NotFound
from penchant.domain.kinds import PROPENSITY
from penchant.domain.names import Name, checked_name
from penchant.domain.placements import Audience
from penchant.operations import audience_search, models, recent_reach, site
from penchant.operations.audience_models import can_measure, models_for
from penchant.operations.installation import Installation
from penchant.operations.known_items import KnownItems
from penchant.operations.pool import apart
from penchant_models.audiences.rule import Condition, Rule
from penchant_models.propensity.report import PropensityReport

router = APIRouter()
_FIRST_RULE = Rule.of([Condition(feature="cart.size", op=">=", value=1)])


@router.get("/audiences")
def show_builder(
    request: Request, admin: Admin, model: Name | None = None, audience: Name | None = None, segment: str = ""
) -> Response:
    """It starts from a saved audience, from a segment's rule, or else from a search if there is a model."""
    editing = site.audience(admin, audience) if audience else None
    names = [version.name for version in current_versions(admin, "propensity")]
    model = model or next(iter((editing and models_for(admin, editing)) or names), None)
    context = {"names": names, "saved": site.current(admin).audiences, "editing": editing}
    rule = editing.rule if editing else _segment_rule(admin, model, segment) if model else _FIRST_RULE
    return page(request, "audiences/builder.html", **_editor(admin, model, rule), **context)


@router.get("/models/{name}/audiences/find")
def find(
    request: Request,
    admin: Admin,
    name: PathName,
    percent: Annotated[int, Query(ge=1, le=90)] = 10,
    without: Annotated[tuple[str, ...], Query()] = (),
) -> Response:
    options = audience_search.FindOptions(reach=percent / 100, without=without, save=False)
    found = apart(audience_search.find, admin, name, options)
    editor = _editor(admin, name, found.rule)
    assert isinstance(found, audience_search.Found), "The editor takes only a propensity model."
    return page(request, "audiences/workbench.html", **editor, measured=found, curve=against_model(found))


@router.post("/audiences/measure")
def measure(request: Request, known: Known, form: Sent, model: Name | None = None) -> Response:
    return measured_page(request, known, with_item_ids(known, read_rule(form.pairs)), model, edited=True)


def measured_page(request: Request, known: KnownItems, rule: Rule, model: str | None, **context: object) -> Response:
    """On the model's held-out rows if they hold all that the rule tests, and otherwise on recent decisions."""
    admin, context = known.installation, context | {"doubts": doubts(known, rule)}
    if model and can_measure(admin, model, rule):
        measured = apart(audience_search.measure, admin, model, rule)
        return page(request, "audiences/measured.html", measured=measured, curve=against_model(measured), **context)
    recent = apart(recent_reach.measure, admin, rule)
    return page(request, "audiences/recent.html", recent=recent, **context)


@router.post("/audiences")
def save(admin: Admin, known: Known, form: Sent) -> Response:
    rule, name = with_item_ids(known, read_rule(form.pairs)), checked_name(form.one("name") or "")
    audience = checked(Audience, {"name": name, "rule": rule, **form.given("description", "public")})
    site.save_audience(admin if name == form.one("editing") else admin.expecting(None), audience)
    return done(url("audiences", name, model=form.one("model")), f"Saved the audience {name}.", *doubts(known, rule))


def _segment_rule(admin: Installation, model: str, name: str) -> Rule | None:
    report: PropensityReport = models.stored(admin, model).of(PROPENSITY).report
    rules = {segment.name: segment.rule for segment in report.segments.segments}
    if name and name not in rules:
        raise NotFound.among("segment", name, rules)
    return rules.get(name)


def _editor(admin: Installation, model: str | None, rule: Rule | None) -> dict[str, object]:
    form = {"groups": fact_groups(admin, model, rule), "operators": OPERATORS, "value_text": value_text}
    return {"model": model, "report": model and models.stored(admin, model).report, "rule": rule, **form}
