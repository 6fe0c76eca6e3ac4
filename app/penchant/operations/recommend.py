"""Offers for all of a recommender's customers at once."""

from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Self

import orjson
from pydantic import Field, model_validator
from typing_extensions import TypedDict

from penchant.domain.decisions import MAX_OFFERS, DecisionRequest, ShownOffer
from penchant.domain.placements import BEST_SELLERS, OfferRules, RankBy
from penchant.operations.installation import Installation
from penchant.operations.models import stored
from penchant.serving.catalogue import Catalogue
from penchant.serving.facts import Visitor
from penchant.serving.newcomers import welcome
from penchant.serving.offers import OfferList
from penchant.serving.profiles import Profile, read_profiles
from penchant.serving.sessions import Session
from penchant.serving.snapshot import Configuration, LiveModel, Snapshot, tag_of
from penchant.storage.hot.records import apply
from penchant.storage.profiles import customers_after
from penchant.training.stored import Stored
from penchant_models.config import Strict
from penchant_models.errors import BadInput
from penchant_models.offers import Novelty, OfferSource

if TYPE_CHECKING:
    import polars as pl

MAX_PAGE = 2_000


class BatchOptions(Strict):
    limit: int = Field(10, ge=1, le=MAX_OFFERS)
    """How many offers each customer gets."""
    category: tuple[str, ...] = ()
    """Offer only from this catalogue category."""
    excluded_category: tuple[str, ...] = ()
    """Offer nothing from this catalogue category."""
    min_price: float | None = Field(None, ge=0)
    """Offer nothing cheaper."""
    max_price: float | None = Field(None, ge=0)
    """Offer nothing dearer."""
    rank_by: RankBy | None = None
    """Rank the model's offers and the best-sellers together, by chance, expected revenue or expected profit."""
    novelty: Novelty = "any"
    """Offer only what the customer has bought (repeat), only what is new to them, or a mix."""

    @property
    def rules(self) -> OfferRules:
        same = self.model_dump(include={"min_price", "max_price", "rank_by", "novelty"})
        return OfferRules(categories=self.category, excluded_categories=self.excluded_category, **same)

    @model_validator(mode="after")
    def _make_valid_rules(self) -> Self:
        OfferRules.model_validate(self.rules)
        return self


class CustomerOffers(TypedDict):
    customer_id: str
    offers: list[ShownOffer]


def has_customer_offers(model: Stored) -> bool:
    """Whether it is a source of offers that knows its customers."""
    return model.kind.profile is not None and model.kind.scorer is not None and isinstance(model.scorer, OfferSource)


class _Batch:
    """Decides as a server would for a customer who has just arrived, through the same last filter."""

    def __init__(self, installation: Installation, model: Stored, options: BatchOptions) -> None:
        version = model.version
        if not has_customer_offers(model):
            raise BadInput(f"{version.name!r} is a {version.kind} model, which has no offers by customer.", "model")
        self._database, self._now = installation.database, installation.now().timestamp()
        self._snapshot = Snapshot(Configuration(revision=0), [LiveModel(version, tag_of(version), model.scorer)])
        self._rules = options.rules.model_copy(update={"sources": (version.name, BEST_SELLERS)})
        self._request = DecisionRequest(session_id="batch", limit=options.limit)
        self._catalogue = Catalogue.read(self._database)
        welcome(self._snapshot.offer_sources, self._catalogue)

    def page(self, after: str, size: int) -> list[CustomerOffers]:
        sources = self._snapshot.profile_sources
        with self._database.read() as connection:
            customers = customers_after(connection, *next(iter(sources.models.values())), after, size)
        changes = read_profiles(self._database, customers, sources)
        return [self._offers(customer, Profile(apply({}, changes[customer]))) for customer in customers]

    def _offers(self, customer_id: str, profile: Profile) -> CustomerOffers:
        visitor = Visitor(Session.of({}), self._now, consents=True, customer_id=customer_id, profile=profile)
        offers = OfferList(self._snapshot, self._catalogue, self._rules, self._request, visitor)
        offers.fill({})
        return {"customer_id": customer_id, "offers": offers.offers}


def offers_page(
    installation: Installation, name: str, options: BatchOptions, after: str, size: int, number: int | None = None
) -> list[CustomerOffers]:
    """Gives the offers for the `size` customers whose ids follow `after`."""
    return _Batch(installation, stored(installation, name, number), options).page(after, size)


def offer_frames(
    installation: Installation, model: Stored, options: BatchOptions | None = None
) -> "Iterator[pl.DataFrame]":
    """A row for each customer and offer."""
    import polars as pl

    schema = pl.Schema(
        {"customer_id": str, "rank": int, "item": str, "score": float, "because": list[str]}
        | {"name": str, "category": str, "price": float, "url": str, "image": str}
    )
    batch, after = _Batch(installation, model, options or BatchOptions()), ""
    while True:
        page = batch.page(after, MAX_PAGE)
        rows = [
            {"customer_id": customer["customer_id"], "rank": rank, **offer}
            for customer in page
            for rank, offer in enumerate(customer["offers"], 1)
        ]
        yield pl.read_json(orjson.dumps(rows), schema=schema)  # from Python, polars makes a series of every list
        if len(page) < MAX_PAGE:
            return
        after = page[-1]["customer_id"]


def export_offers(
    installation: Installation, name: str, out: Path, options: BatchOptions, number: int | None = None
) -> int:
    from penchant.tables.writer import write_table

    installation.progress("Working out each customer's offers")
    return write_table(offer_frames(installation, stored(installation, name, number), options), out)
