"""What a training takes from browsers. Their key is public, so only a back end's word is taken as it stands."""

import polars as pl

from penchant.storage import models, training_queries
from penchant.training.run import Run
from penchant.training.sessions import gather
from penchant.training.stored import Stored
from penchant_models.crowds import LEAST_SHARE, MAX_ORDER_LINES, PROXY_ADVICE, fair_share, rests_on_few
from penchant_models.errors import NoSignal
from penchant_models.experiments.extremes import cap_of
from penchant_models.frames import folded
from penchant_models.summary import counted
from penchant_models.values import fold

LEAST_SESSIONS = 20
FULL_DAYS = 20
"""Over the whole period, a sender may add as much as in so many days."""
FROM_BROWSER = pl.col("from_browser")


def within_shares(run: Run, rows: pl.DataFrame, noun: str, least: int = LEAST_SHARE, others: int = 0) -> pl.DataFrame:
    """Leaves out the rows of one browser, or one address, beyond its fair share of a day and of the whole.

    `rows` are oldest first, and have `at`, `from_browser`, `visitor_id` and `address_hash`. A day's share grows with
    the number of that day's senders, and is at least `least`. A model's first training stops if too few are left,
    with the `others` that it has from elsewhere. A later one goes on, so that a flood cannot hold up retraining.
    """
    if not rows["from_browser"].any():
        return rows
    day, sender = pl.col("at").dt.date(), pl.coalesce("address_hash", "visitor_id")
    senders = rows.group_by(day).agg(count=(~FROM_BROWSER).sum() + sender.filter(FROM_BROWSER).n_unique())
    shares = [max(least, int(fair_share(count))) for count in senders["count"]]
    of_day, kept = day.replace_strict(senders["at"], shares), rows
    for who in ("visitor_id", "address_hash"):
        free = ~FROM_BROWSER | pl.col(who).is_null()
        kept = kept.filter(free | (FROM_BROWSER.cum_sum().over(who, day) <= of_day))
        kept = kept.filter(free | (FROM_BROWSER.cum_sum(reverse=True).over(who) <= FULL_DAYS * max(shares)))
    if left_out := len(rows) - len(kept):
        beyond = (
            f"{left_out:,} of {counted(len(rows), noun)} came from a visitor or address with more than a fair share"
        )
        if not run.forerunner and rests_on_few(len(kept) + others, left_out):
            raise NoSignal(f"{beyond}, and too few are left. {PROXY_ADVICE}")
        run.notes.append(f"{beyond}, and were left out. {PROXY_ADVICE}")
    return kept


def with_capped_values(run: Run, orders: pl.DataFrame) -> pl.DataFrame:
    """Caps the extreme `value` of an order that only a browser has reported."""
    cap = cap_of(orders["value"].drop_nulls().to_numpy())
    extreme = FROM_BROWSER & (pl.col("value") > (cap or float("inf")))
    if count := orders.select(extreme.sum()).item():
        run.notes.append(f"Capped the value of {counted(count, 'extreme order')} from browsers at {cap:,.10g}.")
    return orders.with_columns(value=pl.when(extreme).then(cap).otherwise("value"))


def of_known_items(run: Run, lines: pl.DataFrame) -> pl.DataFrame:
    """Leaves out the items that only browsers have named, and what a browser's order has past `MAX_ORDER_LINES`.

    An item is known from the catalogue, from a live model, or from any of `lines` that is not `from_browser`.
    """
    if not lines["from_browser"].any():
        return lines
    item = folded(pl.col("item"))
    known = {*lines.filter(~FROM_BROWSER).select(item.unique()).to_series(), *_items_on_record(run)}
    unknown = FROM_BROWSER & ~item.is_in(known)
    count = lines.filter(unknown).select(item.n_unique()).item()
    lines = lines.filter(~unknown).filter(~FROM_BROWSER | (FROM_BROWSER.cum_sum().over("order") <= MAX_ORDER_LINES))
    advice = "If they are real, add them to the catalogue with `penchant items import`."
    if lines.is_empty():
        raise NoSignal(f"Only browsers have named the items of the journal's orders. {advice}")
    if count:
        run.notes.append(f"Left out {counted(count, 'item')} that only browsers have named. {advice}")
    return lines


def _items_on_record(run: Run) -> set[str]:
    with run.database.read() as connection:
        live = [Stored(run.database, version) for version in models.live_versions(connection)]
    learned = {fold(item) for model in live for item in run.items_of(model)}
    return learned.union(gather(run.database, training_queries.catalogue())["folded"])
