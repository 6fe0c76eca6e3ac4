"""Best-sellers that follow live sales, between one training and the next.

An item's share of orders is estimated three times, each estimate counting as `PRIOR_ORDERS` orders in the next: by the
model, by the last week's orders, and by those of the last hours. So a busy shop's list turns within the hour, while a
quiet one's is not thrown about by a handful of orders.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from heapq import merge
from itertools import islice, takewhile
from typing import NamedTuple

from penchant.serving.catalogue import Catalogue, unpacked
from penchant.storage.orders import BY_BROWSER, Sale
from penchant_models.crowds import MAX_ORDER_LINES, fair_share
from penchant_models.fees import reads_as_fee
from penchant_models.offers import ItemCodes, Offer, OfferSource, Shopper
from penchant_models.sellers import Sellers
from penchant_models.values import item_key

PERIOD = timedelta(days=7)
HALF_LIFE = timedelta(hours=1)
PRIOR_ORDERS = 200
FEWEST_ORDERS = 20
MOST_ORDERS = 5_000
MOST_ITEMS = 5_000
"""The most items that are taken from a model's best-sellers, and the most that are taken from the latest orders."""
_ANY_CART = Shopper(cart=[""])


class LiveSales(NamedTuple):
    """An item's share of orders now is `kept` × its share in a model, plus its entry in `shares`."""

    kept: float
    shares: dict[str, float]
    """By folded id, the highest first."""
    confirmed: dict[str, str]
    """The spelling of each item that a back end has named."""


def count_sales(sales: Sequence[Sale], now: datetime) -> LiveSales | None:
    """Works out each item's share of the latest orders, given newest first. None if they are too few to tell."""
    if len(sales := _within_shares(sales)) < FEWEST_ORDERS:
        return None
    weights = [0.5 ** max((now - sale.at) / HALF_LIFE, 0) for sale in sales]
    of_week, of_hours = PRIOR_ORDERS + len(sales), PRIOR_ORDERS + sum(weights)
    shares, confirmed = defaultdict[str, float](float), {}
    for sale, weight in zip(sales, weights, strict=True):
        lines = {item_key(line["item"]): line for line in sale.items[:MAX_ORDER_LINES] if line["quantity"] > 0}
        for item, line in lines.items():
            shares[item] += (PRIOR_ORDERS / of_week + weight) / of_hours
            if sale.reporter != "browser" and not line.get(BY_BROWSER):
                confirmed[item] = line["item"]
    best = dict(sorted(shares.items(), key=lambda entry: -entry[1])[:MOST_ITEMS])
    return LiveSales(PRIOR_ORDERS**2 / (of_week * of_hours), best, confirmed)


def _within_shares(sales: Sequence[Sale]) -> list[Sale]:
    """The orders that list items, less those of one browser or address beyond its fair share."""
    senders = [(sale.address_hash or sale.visitor_id or "") if sale.reporter == "browser" else None for sale in sales]
    most, counts = fair_share(senders.count(None) + len(set(senders))), Counter[str | None]()
    kept = []
    for sale, sender in zip(sales, senders, strict=True):
        counts[sender] += 1
        if sale.items and (sender is None or counts[sender] <= most):
            kept.append(sale)
    return kept


class LiveBestSellers:
    """One model's best-sellers, brought up to date."""

    def __init__(self, source: OfferSource, sales: LiveSales, catalogue: Catalogue) -> None:
        self._source, self._kept = source, sales.kept
        trained = {item_key(offer.item): offer for offer in islice(source.best_sellers(Shopper()), MOST_ITEMS)}
        names = {item: offer.item for item, offer in trained.items()} | _newcomers(source, sales, catalogue, trained)
        shares = {item: sales.kept * offer.score for item, offer in trained.items()}
        shares = {item: shares.get(item, 0) + sales.shares.get(item, 0) for item in names}
        items = sorted(shares, key=shares.__getitem__, reverse=True)
        self.item_codes = ItemCodes({item: code for code, item in enumerate(items)}, len(items))

        def scaled(factor: float) -> Sellers:
            chances = [min(factor * shares[item], 1) for item in items]
            return Sellers(self.item_codes, [names[item] for item in items], range(len(items)), chances)

        with_cart = sum(offer.score for offer in islice(source.best_sellers(_ANY_CART), MOST_ITEMS))
        self._on_arrival = scaled(1)
        self._with_cart = scaled(with_cart / sum(offer.score for offer in trained.values()))

    def offers(self, shopper: Shopper) -> Iterator[Offer]:
        """The live best-sellers, merged with the model's for the shopper's own group, at the weight that it keeps."""
        source = self._source
        if not getattr(source, "repeats", True) and (shopper.profile or shopper.purchases):
            return source.best_sellers(shopper)  # only the model knows what they have had
        live = (self._with_cart if shopper.cart or shopper.viewing else self._on_arrival).offers(shopper)
        if shopper.worth or not getattr(source, "inputs", ()):
            return live
        of_group = takewhile(lambda offer: offer.because, source.best_sellers(shopper))
        faded = (offer._replace(score=self._kept * offer.score) for offer in of_group)
        return merge(faded, live, key=lambda offer: -offer.score)


def _newcomers(
    source: OfferSource, sales: LiveSales, catalogue: Catalogue, trained: dict[str, Offer]
) -> dict[str, str]:
    """The spellings of the other items that sell and may be offered: no fee, and not on a browser's word alone."""
    found = {}
    for item in (item for item in sales.shares if item not in trained) if getattr(source, "is_open", True) else ():
        listing = unpacked(catalogue.packed, item)
        if (name := listing.item or sales.confirmed.get(item)) and not reads_as_fee(item, listing.name or ""):
            found[item] = name
    return found
