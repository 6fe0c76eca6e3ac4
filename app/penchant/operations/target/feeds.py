"""The two feeds of Target Recommendations."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from pydantic import Field

from penchant.domain.decisions import MAX_OFFERS, DecisionRequest
from penchant.domain.names import Name
from penchant.domain.placements import OfferRules
from penchant.integrations.target import files
from penchant.operations.installation import Installation
from penchant.operations.models import stored
from penchant.operations.target.snapshot import live_snapshot
from penchant.operations.target.written import Written, left_out
from penchant.serving.catalogue import Catalogue
from penchant.serving.facts import Visitor
from penchant.serving.offers import OfferList
from penchant.serving.sessions import Session
from penchant.tables.replacing import replacing
from penchant_models.config import Strict
from penchant_models.errors import BadInput, Option


class FeedOptions(Strict):
    model: Name | None = Field(None, title="MODEL")
    """Write this model's offers for each item, as custom criteria, in place of the items themselves."""
    limit: int = Field(20, ge=1, le=MAX_OFFERS)
    """How many offers each item gets."""


def feed(installation: Installation, options: FeedOptions) -> tuple[list[str], list[str]]:
    """The lines of the entity feed or of custom criteria, and notes."""
    items = Catalogue.read(installation.database)
    if not items.packed:
        raise BadInput("The feeds are of the catalogue's items, and it is empty. Use `penchant items import`.")
    listings = list(map(items.listing, sorted(items.packed)))
    unfit = [listing.item for listing in listings if not files.is_entity_id(listing.item)]
    notes = [left_out("item", unfit, "whose id would need encoding in a URL")] if unfit else []
    fit = [listing for listing in listings if files.is_entity_id(listing.item)]
    if options.model is None:
        return [files.entity_header(), *(files.csv_line(files.entity_row(listing)) for listing in fit)], notes
    rows = _criteria(installation, items, [listing.item for listing in fit], options.model, options.limit)
    return list(map(files.csv_line, rows)), notes


def write_feed(installation: Installation, out: Path, options: FeedOptions, header: Path | None = None) -> Written:
    """`header` holds lines of Adobe's template, which go first."""
    lines, notes = feed(installation, options)
    first = header.read_bytes().rstrip(b"\r\n") + b"\n" if header else b""
    with replacing(out) as stream:
        stream.write(first + "".join(lines).encode())
    if options.model and not header:
        notes.append(
            "The file has no header lines. "
            f"Copy them from the template in Target, and give them with {Option('header')}."
        )
    return Written(files=[out], rows=len(lines) - (options.model is None), notes=notes)


def _criteria(
    installation: Installation, items: Catalogue, keys: Iterable[str], model: str, limit: int
) -> Iterator[Sequence[str]]:
    """What a new visitor to each item's page would be offered, through the same last filter."""
    snapshot, rules = live_snapshot(installation), OfferRules(sources=(model,))
    if stored(installation, model).version.name not in snapshot.offer_sources:
        raise BadInput(f"{model} offers nothing for an item. Name a baskets, recommender or similar model.", "model")
    visitor = Visitor(Session.of({}), installation.now().timestamp(), consents=False)
    for key in keys:
        offers = OfferList(
            snapshot, items, rules, DecisionRequest(session_id="feed", viewing=key, limit=limit), visitor
        )
        offers.fill({})
        if offered := [offer["item"] for offer in offers.offers if files.is_entity_id(offer["item"])]:
            yield key, *offered
