"""What a catalogue costs a decision: strict offer rules on Online Retail, and the memory of a million items.

The categories and brands, and the large catalogue, are simulated.
"""

import os
import random
import sys
import tempfile
import tracemalloc
from pathlib import Path
from typing import Any

from harness import DATA, against_limit, best_seconds, command_cost

from penchant.domain.catalogue import Item
from penchant.domain.decisions import DecisionRequest
from penchant.domain.placements import OfferRules
from penchant.domain.settings import Settings
from penchant.operations import items
from penchant.operations.installation import Installation
from penchant.operations.target.snapshot import live_snapshot
from penchant.serving.catalogue import Catalogue, Listing
from penchant.serving.facts import Visitor
from penchant.serving.offers import OfferList
from penchant.serving.sessions import Session
from penchant_models.offers import Shopper

LISTED = int(os.environ.get("LISTED", "1000000"))
RETAIL = [DATA / "online_retail.csv.gz", "--order", "InvoiceNo", "--item", "StockCode"]


def strict_rules(home: Path, orders: list[object]) -> None:
    for kind in "baskets", "recommender":
        command_cost("train", kind, *orders, PENCHANT_HOME=str(home))
    installation = Installation.open(Settings(home=home, database_url=None, redis_url=None), "benchmark")
    snapshot = live_snapshot(installation)
    sold = [offer.item for offer in snapshot.offer_sources["recommender"].best_sellers(Shopper())]
    categories = {
        item: f"one in {next(n for n in (2000, 100, 10, 1) if rank % n == n - 1)}" for rank, item in enumerate(sold)
    }
    draw = random.Random(0)
    listed = [
        Item(item=item, category=category, price=draw.randrange(1, 50), attributes={"brand": f"b{draw.randrange(40)}"})
        for item, category in categories.items()
    ]
    items.merge(installation, listed)
    rare = {
        f"of which {share} passes": OfferRules(categories=[share])
        for share in ("one in 10", "one in 100", "one in 2000")
    }
    same_brand = {"any": [{"all": [{"feature": "brand", "op": "in", "value": "$viewing.brand"}]}]}
    for job, rules in {
        "with no rule": OfferRules(),
        **rare,
        "of the page's brand, one in 40": OfferRules(filter=same_brand),
    }.items():
        time_ten_offers(installation, sold, job, rules)
    time_ten_offers(installation, sold, "among 50 candidates", OfferRules(), candidates=draw.sample(sold, 50))
    items.merge(installation, [Item(item=item, category=f"shelf {draw.randrange(20)}") for item in sold])
    time_ten_offers(installation, sold, "one of each category", OfferRules(max_per_category=1))


def time_ten_offers(installation: Installation, sold: list[str], job: str, rules: OfferRules, **asked: Any) -> None:
    """On the pages of the 200 best-sellers."""
    snapshot, catalogue = live_snapshot(installation), Catalogue.read(installation.database)
    requests = [DecisionRequest(session_id="s", viewing=item, limit=10, **asked) for item in sold[:200]]
    visitor = Visitor(Session.of({}), 0, consents=True)

    def fill() -> None:
        for request in requests:
            OfferList(snapshot, catalogue, rules, request, visitor).fill({})

    against_limit(f"Ten offers from {len(sold):,} items, {job}", best_seconds(fill, 9) / len(requests) * 1e6, 200, "µs")


def memory() -> None:
    def row(number: int) -> tuple[object, ...]:
        item, links = f"sku-{number}", (f"https://shop.example/{part}/{number}" for part in ("items", "images"))
        return item, *Listing(item, f"The item numbered {number}", f"Shelf {number % 500}", 9.99, 0.3, 12, *links)

    tracemalloc.start()
    catalogue = Catalogue.of(map(row, range(LISTED)))
    against_limit(
        f"A catalogue of {len(catalogue.packed):,} items", tracemalloc.get_traced_memory()[1] / 1e6, 300, "MB"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        strict_rules(Path(folder), [*sys.argv[1:]] or RETAIL)
    memory()
