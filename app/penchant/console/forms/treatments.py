"""Content and offers, which a placement's experiences and an experiment's arms edit alike."""

from dataclasses import dataclass
from typing import Self

import orjson
from pydantic import JsonValue

from penchant.console.forms.fields import Fields
from penchant.console.forms.rules import OPERATORS, condition_of, value_text
from penchant.domain.filters import TESTED_FIELDS, ItemCondition
from penchant.domain.kinds import KINDS
from penchant.domain.placements import BEST_SELLERS, Audience, Placement
from penchant.operations import items, models, site
from penchant.operations.installation import Installation
from penchant_models.errors import BadInput


@dataclass(frozen=True)
class Choices:
    """What a form may name."""

    audiences: dict[str, Audience]
    placements: dict[str, Placement]
    sources: list[str]
    propensities: list[str]
    attributes: list[str]
    """What a filter can test."""
    has_profits: bool
    """Whether to propose ranking by profit."""
    operators = OPERATORS
    value_text = staticmethod(value_text)

    @classmethod
    def read(cls, admin: Installation) -> Self:
        current = site.current(admin)
        kinds = {version.name: version.kind for version in models.versions(admin)}
        return cls(
            audiences={audience.name: audience for audience in current.audiences},
            placements={placement.name: placement for placement in current.placements},
            sources=[*sorted(name for name, kind in kinds.items() if KINDS[kind].scorer), BEST_SELLERS],
            propensities=sorted(name for name, kind in kinds.items() if kind == "propensity"),
            attributes=[*items.attribute_names(admin), *TESTED_FIELDS],
            has_profits=items.allow_ranking_by_profit(admin),
        )


def content_of(part: Fields, where: str) -> dict[str, JsonValue]:
    content: dict[str, JsonValue] = {}
    for name, text, spelling in zip(part.raw("field"), part.raw("text"), part.raw("spelling"), strict=False):
        if not (name or text):
            continue
        if not name:
            raise BadInput(f"{where}: name the field that holds {text[:40]!r}.")
        if name in content:
            raise BadInput(f"{where}: two fields are named {name!r}.")
        try:
            content[name] = orjson.loads(text) if spelling == "json" else text
        except orjson.JSONDecodeError as error:
            raise BadInput(f"{where}: the field {name!r} is marked as JSON, but is not: {error}.") from None
    return content


def _filter_of(part: Fields) -> dict[str, object] | None:
    """A row that is joined by "or" begins a clause."""
    clauses: list[list[object]] = []
    for joint, field, op, text in zip(*map(part.raw, ("joint", "tested", "test", "against")), strict=False):
        if not (field.strip() or text.strip()):
            continue
        if not field.strip():
            raise BadInput(f"Name the attribute that is compared with {text[:40]!r}.")
        if joint == "or" or not clauses:
            clauses.append([])
        clauses[-1].append(condition_of(field.strip(), op, text.strip(), ItemCondition))
    return {"any": [{"all": conditions} for conditions in clauses]} if clauses else None


def offers_of(part: Fields) -> dict[str, object] | None:
    if not part.one("offers"):
        return None
    lists = {name: part.many(name) for name in ("sources", "pinned", "categories", "excluded_categories")}
    cap = {"cap": part.given("times", "hours")} if part.one("times") else {}
    return {
        **lists,
        **part.given("min_price", "max_price", "rank_by", "novelty", "max_per_category", "no_repeat_days"),
        "filter": _filter_of(part),
        **cap,
    }
