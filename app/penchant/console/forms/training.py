"""The options of a training, an import or an analysis as the controls of a form, and back."""

from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from pydantic import BaseModel, JsonValue

from penchant.console.forms.fields import Fields
from penchant.console.rendering import label_of
from penchant.domain.imports import IMPORTS
from penchant.domain.kinds import KINDS
from penchant.domain.outcomes import JournalOptions
from penchant.operations.jobs.control import options_of as options_of_job
from penchant_models.errors import BadInput
from penchant_models.experiments.config import AnalysisConfig


class Goal(NamedTuple):
    title: str
    needs: str
    main: dict[str, str]
    """The options that are asked for first, with their labels."""


_LINES = {"order": "Order", "item": "Item", "customer": "Customer", "date": "Date"}
_GOALS = {
    "propensity": Goal(
        "Who will buy", "A row per visit or booking, with its outcome", {"target": "Outcome", "offer": "Item to offer"}
    ),
    "uplift": Goal(
        "Whom an offer changes",
        "A row per visitor of an A/B test",
        {"arm": "Arm", "control": "The control's value", "metric": "Outcome", "value": "Worth of one", "cost": "Costs"},
    ),
    "baskets": Goal("What sells together", "Order lines, or a basket per line", {"layout": "Layout", **_LINES}),
    "clv": Goal(
        "What customers are worth",
        "Purchases, with customer, date and amount",
        {"customer": "Customer", "date": "Date", "amount": "Amount", "quantity": "Or quantity", "price": "And price"},
    ),
    "recommender": Goal("What to offer whom", "Purchases, views or ratings", {**_LINES, "rating": "Rating"}),
    "similar": Goal(
        "Which items are alike",
        "A catalogue, with text or attributes",
        {"id": "Item", "text": "Text", "attribute": "Attributes"},
    ),
}
ANALYSIS = "analysis"
OTHER_USES = {
    "items": Goal(
        IMPORTS["items"].title,
        "Products, with price and stock",
        {name: label_of(name) for name in ("item", "name", "price", "stock")},
    ),
    "orders": Goal(IMPORTS["orders"].title, "Orders, for retrainings and profiles", {**_LINES, "amount": "Amount"}),
    "customers": Goal(IMPORTS["customers"].title, "A row per customer", {"customer": "Customer"}),
    ANALYSIS: Goal(
        "Analyse a finished test",
        "A row per visitor or day",
        {"arm": "Arm", "control": "The control's value", "metric": "Outcome"},
    ),
}
"""What can be done with a file, besides learning a model from it."""
_NOT_ASKED = ("cluster", "rules", "experiment", *JournalOptions.model_fields)


@dataclass(frozen=True)
class Control:
    name: str
    label: str
    hint: str
    shape: Literal["one", "list", "pairs", "flag", "file"]
    choices: list[str]
    names_columns: bool
    default: JsonValue
    example: str

    @property
    def field(self) -> str:
        """Names the option as a job's refusal does."""
        return f"options.{self.name}"


def goals() -> dict[str, Goal]:
    """The goal of each kind. One that is not described here is offered in its own words."""
    others = {name: kind for name, kind in KINDS.items() if name not in _GOALS}
    return _GOALS | {name: Goal(kind.purpose.rstrip("."), "A table", {}) for name, kind in others.items()}


def uses() -> dict[str, Goal]:
    return goals() | OTHER_USES


def shape_of(kind: str) -> type[BaseModel]:
    return AnalysisConfig if kind == ANALYSIS else options_of_job(kind)


def controls(kind: str) -> list[Control]:
    shape, main = shape_of(kind), uses()[kind].main
    found = [
        _control(name, main.get(name) or label_of(name), shape.model_fields[name].title or "", schema)
        for name, schema in shape.model_json_schema()["properties"].items()
        if name not in (*_NOT_ASKED, "drop")
    ]
    return sorted(found, key=lambda control: [*main, control.name].index(control.name))


def _control(name: str, label: str, title: str, schema: dict[str, Any]) -> Control:
    bare = schema.get("anyOf", [schema])[0]
    shapes: dict[str, Any] = {"array": "list", "object": "pairs", "boolean": "flag", "data-file": "file"}
    return Control(
        name=name,
        label=label,
        hint=schema.get("description", "").replace("DATA", "the file"),
        shape=shapes.get(schema.get("format") or bare.get("type"), "one"),
        choices=bare.get("items", bare).get("enum", []),
        names_columns=title == "COL",
        default=schema.get("default"),
        example=title if "=" in title else "YYYY-MM-DD" if bare.get("format") == "date" else "",
    )


def options_of(kind: str, form: Fields) -> dict[str, JsonValue]:
    """Reads from a form those training options that differ from the defaults."""
    options: dict[str, JsonValue] = {}
    for control in controls(kind):
        value = _value(control, [text for text in form.raw(control.field) if text.strip()])
        if value not in (None, [], {}, control.default):
            options[control.name] = value
    if kind == "propensity" and not set(form.raw("known")) - set(form.raw("options.target")):
        raise BadInput("Tick at least one column that is known when the page is shown.")
    return options | ({"drop": [*unticked]} if (unticked := _unticked(kind, form)) else {})


def _value(control: Control, texts: list[str]) -> JsonValue:
    if control.shape == "flag":
        return bool(texts)
    if control.shape == "pairs":
        if wrong := [text for text in texts if "=" not in text]:
            raise BadInput(f"{control.label} takes {control.example}, not {wrong[0]!r}.", control.field)
        return {name: value for name, _, value in (text.partition("=") for text in texts)}
    return [*texts] if control.shape == "list" else next(iter(texts), None)


def _unticked(kind: str, form: Fields) -> list[str]:
    """The columns to leave out. One that was given a role is used, with or without a tick."""
    roles = [control for control in controls(kind) if control.names_columns and control.name != "categorical"]
    used = {*form.raw("known"), *(column for role in roles for column in form.raw(role.field))}
    return [column for column in form.raw("column") if column not in used]
