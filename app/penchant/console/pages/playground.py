"""`/console/playground`: the decision for a typed visitor."""

from contextlib import suppress

import orjson
from anyio import to_thread
from fastapi import APIRouter, Request, Response

from penchant.console.access import Admin
from penchant.console.figures.decision import effect_reasons, waterfall
from penchant.console.forms.fields import Fields, checked
from penchant.console.forms.known import Known, Recognised
from penchant.console.forms.treatments import Choices
from penchant.console.replies import page
from penchant.operations import preview, segments
from penchant.operations.known_items import KnownItems, unknown_values
from penchant.operations.preview import PreviewRequest
from penchant_models.values import fold

router = APIRouter(prefix="/playground")


@router.get("")
def show_playground(request: Request, admin: Admin, placement: str | None = None, decision: str = "") -> Response:
    """With the id of a `decision`, the form holds what that was made from."""
    choices = Choices.read(admin)
    richest = max(choices.placements.values(), key=lambda each: len(each.experiences), default=None)
    typed, inputs = PreviewRequest(placement=placement or (richest.name if richest else None)), preview.inputs(admin)
    if decision:
        typed = preview.replay(admin, decision)
        inputs = preview.holding(inputs, typed.features)
    return page(request, "playground/playground.html", choices=choices, inputs=inputs, typed=typed, replays=decision)


@router.post("")
async def decide(request: Request, admin: Admin, known: Known, sent: Recognised) -> Response:
    form, notes = sent
    values = {
        **form.given("placement", "visitor_id", "customer_id", "viewing"),
        "features": (features := _features(form)),
        "cart": form.many("cart"),
        "explain": True,
    }
    notes += _unlearned(known, features)
    result = await preview.preview(request.app.state.engine, checked(PreviewRequest, values), admin.role)
    scores = result.decision["propensity"]
    highest = max(scores, key=lambda name: scores[name]["score"], default=None)
    model = asked if (asked := form.one("model")) in scores else highest
    reply = orjson.dumps(result.decision, option=orjson.OPT_INDENT_2).decode()
    plot = waterfall(scores[model]) if model else None
    effects = {name: effect_reasons(answer) for name, answer in result.decision["uplift"].items()}
    titles = {name: await to_thread.run_sync(segments.titles, admin, name) for name in scores}
    context = {"waterfall": plot, "effect_reasons": effects, "titles": titles}
    return page(request, "playground/decision.html", preview=result, model=model, reply=reply, notes=notes, **context)


def _features(form: Fields) -> dict[str, object]:
    rows = zip(form.raw("feature"), form.raw("value"), form.raw("kind"), strict=False)
    return {name.strip(): _typed(text, kind) for name, text, kind in rows if name.strip() and text.strip()}


def _unlearned(items: KnownItems, features: dict[str, object]) -> list[str]:
    """A note on each typed category value that no live model has learned, and no audience lists."""
    known = items.levels()
    for condition in (each for rule in items.snapshot.rules.values() for each in rule.conditions):
        if condition.feature in known:
            known[condition.feature] += map(str, condition.listed)
    typed = {name: str(value) for name, value in features.items() if known.get(fold(name))}
    return [note for name in typed for note in unknown_values(f"value of {name}", [typed[name]], known[fold(name)])]


def _typed(text: str, kind: str) -> object:
    """As a page would send it: a number or a flag is not text, unless it names a category."""
    with suppress(orjson.JSONDecodeError):
        if kind != "category" and isinstance(value := orjson.loads(text), int | float):
            return value
    return text
