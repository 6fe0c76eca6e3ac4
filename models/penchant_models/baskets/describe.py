"""The report on a set of baskets and their rules."""

import numpy as np
import polars as pl

from penchant_models.baskets.baskets import Baskets, Counts, names_of
from penchant_models.baskets.browse import top_rules
from penchant_models.baskets.mine import Mined
from penchant_models.baskets.queries import RuleQuery
from penchant_models.baskets.report import BasketsReport, HeldOut, ItemFrequency, Scatter
from penchant_models.baskets.sales import Sales
from penchant_models.errors import Option

TOP_ITEMS = 100
TOP_RULES = 50
PLOTTED_RULES = 2_000


def describe(sales: Sales, mined: Mined, left_out: dict[str, int], held_out: HeldOut | None) -> BasketsReport:
    rules = mined.rules
    offer_rules = top_rules(rules, sales.items, RuleQuery(by="leverage", offers_only=True, limit=TOP_RULES))
    sold = sales.items.with_columns(count=sales.counts, support=sales.counts / len(sales))
    sold = sold.filter(pl.col("feature").is_null(), pl.col("count") > 0)
    sold = sold.sort("count", descending=True, maintain_order=True)
    fees = sold.filter("fee")["item"].to_list()
    plotted = rules.select(*Scatter.model_fields).sample(min(PLOTTED_RULES, len(rules)), seed=0)
    by_weekday, by_hour = _timing(sales)
    return BasketsReport(
        baskets=len(sales),
        items=len(sold),
        itemsets=len(mined.itemsets),
        rules=len(rules),
        significant_rules=int(rules["significant"].sum()),
        redundant_rules=int(rules["redundant"].sum()),
        offer_rules=offer_rules.total,
        no_offers_reason=None if offer_rules.total else _why_no_offers(sales, mined),
        thresholds=mined.thresholds,
        left_out=left_out,
        fees=fees,
        frequent_items=int((~sales.virtual[mined.itemsets.codes]).sum()),
        item_frequencies=[ItemFrequency(**row) for row in sold.drop("id", "feature", "fee").head(TOP_ITEMS).to_dicts()],
        basket_sizes=sales.sizes,
        by_weekday=by_weekday,
        by_hour=by_hour,
        top_rules=offer_rules.rows,
        names=offer_rules.names | names_of(sales.items, fees),
        scatter=Scatter(**plotted.to_dict(as_series=False)),
        held_out=held_out,
    )


def _timing(sales: Sales) -> tuple[list[int] | None, list[int] | None]:
    if sales.span is None:
        return None, None
    by_weekday, by_hour = np.split(sales.parts.total(_by_weekday_and_hour), [7])
    return by_weekday.tolist(), by_hour.tolist() if by_hour[1:].any() else None


def _by_weekday_and_hour(baskets: Baskets) -> Counts:
    dates = baskets.dates.drop_nulls()
    times = (dates.cast(pl.Datetime) if dates.dtype == pl.Date else dates).dt
    return np.bincount(np.append(times.weekday().to_numpy() - 1, times.hour().to_numpy() + 7), minlength=7 + 24)


def _why_no_offers(sales: Sales, mined: Mined) -> str:
    thresholds = mined.thresholds
    if len(mined.rules):
        return f"None of the {len(mined.rules):,} rules shows products bought together more often than by chance."
    if max(sales.sizes) < 2 and not sales.virtual.any():
        return "No basket holds more than one item, so there are no rules."
    if thresholds.max_length == 1:
        return f"A rule needs two items, but {Option('max_length')} is 1."
    if len(mined.itemsets.levels) <= 2:
        return (
            f"No two items are together in {thresholds.min_support * 100:g}% of baskets. "
            f"Try a lower {Option('min_support')}."
        )
    return f"No rule has a confidence of {thresholds.min_confidence:g} and keeps to the other limits. Try looser ones."
