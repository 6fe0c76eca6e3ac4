"""Looking up what a recommender, or a model of similar items, offers beside an item, and by what rules."""

from dataclasses import dataclass
from itertools import islice

from penchant.domain.kinds import RECOMMENDER, SIMILAR
from penchant.operations.installation import Installation
from penchant.operations.models import stored
from penchant.storage import catalogue
from penchant_models.errors import BadInput
from penchant_models.offers import Shopper
from penchant_models.similar.rules import DEFAULT_RULES
from penchant_models.values import item_key
from penchant_models.words import has_words, words_of

ITEMS, NEIGHBOURS = 6, 4


@dataclass(frozen=True)
class Neighbours:
    of: dict[str, list[str]]
    """For each item found, its neighbours, the best first, before stock and a placement's rules are applied."""
    names: dict[str, str]


def look_up(installation: Installation, name: str, search: str, number: int | None = None) -> Neighbours:
    """For a few items that have the words of `search` in their id or name: best-sellers first, where known."""
    model, wanted = stored(installation, name, number), item_key(search)
    if model.kind not in (RECOMMENDER, SIMILAR):
        raise BadInput(f"{name!r} is a {model.version.kind} model, which has no neighbours.", "model")
    scorer = model.of(SIMILAR).scorer if model.kind is SIMILAR else model.of(RECOMMENDER).scorer
    with installation.database.read() as connection:
        listed = {item_key(item.item) for item in catalogue.page(connection, search.strip(), 1_000, 0)}
    items = dict.fromkeys([*(offer.item for offer in scorer.best_sellers(Shopper())), *scorer.manifest.items])
    words, learned = words_of(wanted), getattr(scorer, "item_names", {})
    matches = [
        item for item in items if has_words(words, item, learned.get(item_key(item), "")) or item_key(item) in listed
    ]
    found = {
        item: [offer.item for offer in islice(scorer.offers(Shopper(viewing=item_key(item))), NEIGHBOURS)]
        for item in sorted(matches, key=lambda item: item_key(item) != wanted)[:ITEMS]
    }
    shown = {*found, *(other for others in found.values() for other in others)}
    with installation.database.read() as connection:
        names = {item_key(item.item): item.name for item in catalogue.find(connection, shown).values()}
    return Neighbours(found, {item: known for item in shown if (known := names.get(item_key(item)))})


def similarity_rules(installation: Installation, name: str | None, number: int | None = None) -> str:
    """The fuzzy rules that a model of similar items was ranked by, or the default ones."""
    return DEFAULT_RULES if name is None else stored(installation, name, number).of(SIMILAR).report.rules
