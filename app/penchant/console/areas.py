"""Where each kind of model is in the console, and what the console calls it."""

from collections.abc import Mapping
from dataclasses import dataclass
from types import ModuleType

from penchant.console.figures import baskets, clv, offers, propensity, uplift
from penchant.domain.kinds import KINDS
from penchant.domain.versions import Version
from penchant.operations import models
from penchant.operations.installation import Installation
from penchant.training.kinds import TRAINERS


@dataclass(frozen=True)
class Area:
    section: str
    """Its entry in the navigation."""
    noun: str
    plots: ModuleType | None
    tables: Mapping[str, str]
    """What can be downloaded: the table's name for `penchant export`, and its label."""


_AREAS = {
    "propensity": Area("propensity", "Propensity", propensity, {"segments": "Segments", "importance": "Importance"}),
    "uplift": Area("uplift", "Uplift", uplift, {"policies": "What each policy earns", "segments": "Segments"}),
    "baskets": Area("cross-sell", "Association rules", baskets, {"rules": "Rules", "itemsets": "Itemsets"}),
    "recommender": Area("cross-sell", "Recommender", offers, {"offers": "Offers by customer"}),
    "similar": Area("cross-sell", "Similar items", offers, {"neighbours": "Similar items"}),
    "clv": Area("lifetime-value", "Lifetime value", clv, {"values": "Customers' values"}),
}


def area_of(kind: str) -> Area:
    """A kind that has no area of its own is listed under Models, with what `penchant train` prints."""
    return _AREAS.get(kind) or Area(
        "models", kind.capitalize(), None, {name: name for name in TRAINERS[kind].exports()}
    )


def current_versions(installation: Installation, section: str | None = None) -> list[Version]:
    """Each model's live version, or else its newest, in the order of the navigation."""
    ranked = sorted(models.versions(installation), key=lambda version: (version.live, version.version))
    chosen = {version.name: version for version in ranked if section in (None, area_of(version.kind).section)}
    return sorted(chosen.values(), key=lambda version: ([*_AREAS, *KINDS].index(version.kind), version.name.casefold()))


def model_context(installation: Installation, name: str, number: int | None) -> dict[str, object]:
    """What `kinds/*.html` show, in the console and in a report alike."""
    model = models.stored(installation, name, number)
    area, blocks = area_of(model.version.kind), models.describe(model).blocks[:-1]  # the last is the gate's verdict
    shown = {"version": model.version, "report": model.report, "options": model.origin.options}
    return shown | {"area": area, "plots": area.plots, "blocks": blocks}
