"""Two sources of offers, each asked for an item that was hidden from the same orders."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import polars as pl

from penchant.training.comparison import Comparison
from penchant.training.run import Options, Run, Trained
from penchant.training.stored import Stored
from penchant.training.trial import hold_trial
from penchant_models.arrays import Flags
from penchant_models.errors import NoSignal
from penchant_models.frames import folded
from penchant_models.hidden_item import Case, hide_one, hits
from penchant_models.offers import OfferSource, Shopper, with_best_sellers

MOST_ORDERS = 10_000
HIDDEN_PER_ORDER = 3
RECENT_PURCHASES = 100
_FOLDED = folded(pl.col("item"))


def on_later_orders(run: Run[Options], live: Stored, train: Callable[[Run[Options]], Trained]) -> Comparison:
    """Compares two versions' offers on later order lines. Both are told the customer's same earlier purchases."""
    if getattr(run.options, "layout", "orders") != "orders":
        raise NoSignal("Only dated order lines show which baskets it has seen.")
    trial = hold_trial(run, live, train)
    earlier, later = (
        lines.filter(pl.col("quantity").cast(pl.Float64).fill_null(1) > 0) for lines in (trial.earlier, trial.later)
    )
    later = later.with_columns(order=pl.coalesce("order", pl.format("{} {}", "customer", pl.col("date").dt.date())))
    orders = later.drop_nulls(["order", "item"]).group_by("order").agg(_FOLDED, pl.min("customer"), pl.max("date"))
    past = earlier.drop_nulls(["item", "date"]).sort("date", "item").group_by("customer")
    bought = past.agg(bought=_FOLDED.tail(RECENT_PURCHASES), bought_at=pl.col("date").tail(RECENT_PURCHASES))
    orders = orders.join(bought, "customer", "left").with_columns(person=pl.coalesce("customer", "order"))
    assert trial.stand_in.scorer
    stand_in = live.kind.load_scorer(trial.stand_in.scorer)
    return on_orders(stand_in, live.scorer, orders.sort("order"), "customers and anonymous orders")


def on_orders(new: object, live: object, orders: pl.DataFrame, people: str) -> Comparison:
    """`orders` has a list of folded ids in `item`, a `person`, and perhaps `date`, `bought` and `bought_at`."""
    drawn = list(_cases(orders.gather_every(1 + len(orders) // MOST_ORDERS)))
    persons, cases = [person for person, _ in drawn], [case for _, case in drawn]
    found, live_found = (_hits(source, cases).astype(float) for source in (new, live))
    return Comparison.of("hit rate", people, live_found, found - live_found, np.array(persons))


def _cases(orders: pl.DataFrame) -> Iterator[tuple[str, Case]]:
    random = np.random.default_rng(0)
    for order in orders.iter_rows(named=True):
        items = sorted(set(order["item"]))
        history = zip(order.get("bought") or (), order.get("bought_at") or (), strict=True)
        purchases = [(item, (order["date"] - at).total_seconds() / 86_400) for item, at in history]
        for _ in range(min(HIDDEN_PER_ORDER, len(items))) if purchases or len(items) > 1 else ():
            hidden, rest = hide_one(items, random)
            yield order["person"], Case(Shopper(rest.tolist(), purchases=purchases), hidden)


def _hits(source: object, cases: list[Case]) -> Flags:
    assert isinstance(source, OfferSource)
    return hits(partial(with_best_sellers, source), cases)
