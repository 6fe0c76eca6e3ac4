"""From a purchase log, or a list of subscriptions, to each customer's value."""

from collections.abc import Iterable
from datetime import datetime
from functools import partial

import numpy as np
import polars as pl

from penchant_models.config import Progress, silent
from penchant_models.frames import Frame
from penchant_models.lifetime.arrays import to_date
from penchant_models.lifetime.behaviour import Behaviour, Outlook
from penchant_models.lifetime.config import LifetimeConfig
from penchant_models.lifetime.histories import Histories
from penchant_models.lifetime.holdout import check, fit_behaviour
from penchant_models.lifetime.ledger import MICROS, Ledger, Totals
from penchant_models.lifetime.report import Holdout
from penchant_models.lifetime.season import Season, Spans
from penchant_models.lifetime.subscription import fit_subscriptions
from penchant_models.lifetime.timeline import covered_days, holdout_start
from penchant_models.lifetime.valuation import Valuation, require_purchases, try_holdout
from penchant_models.parts import Parts

_NOTABLE_BIAS = 0.15
_FAR_AHEAD = 3


def fit(data: Frame, config: LifetimeConfig, progress: Progress = silent) -> Valuation:
    """Values customers. `data` has a row per order line or order, in any order, or else one per subscription."""
    return fit_batches([data], config, progress)


def fit_batches(batches: Iterable[Frame], config: LifetimeConfig, progress: Progress = silent) -> Valuation:
    """Gives the same answer as `fit`, however the lines are split, without ever holding them all."""
    progress("Summarising customers")
    if config.model == "subscription":
        return fit_subscriptions(batches, config, datetime.now().astimezone().date())
    return fit_ledgers(Parts.here(*Ledger.of_batches(batches, config)), config, progress)


def fit_ledgers(ledgers: Parts[Ledger], config: LifetimeConfig, progress: Progress = silent) -> Valuation:
    """No customer may be in two of the ledgers."""
    totals = ledgers.total(Totals.of)
    require_purchases(totals.lines)
    days, purchases = np.array(list(totals.purchases.items())).T
    first, last = covered_days(days, config, purchases)
    start = holdout_start(first, last, config)
    histories = ledgers.map(partial(Histories.of, as_of=last, refunds_through=totals.last_day))
    sizes = histories.map(len).fetch()
    ledgers, histories = ledgers.only(sizes), histories.only(sizes)
    progress("Fitting purchases and spend")
    behaviour = fit_behaviour(histories, config)
    progress("Checking on a holdout")
    holdout, notes = try_holdout(lambda: check(ledgers, histories, first, start, last, config), config)
    progress("Valuing customers")
    values = ledgers.map(lambda ledger, part: value_customers(ledger.ids, part, behaviour, config), histories)
    alive = values.total(lambda part: part["p_alive"].sum()) / sum(sizes)
    return Valuation.of(
        values,
        config,
        lines=totals.lines,
        refunded=totals.refunded_micros / MICROS,
        refund_only_customers=totals.customers - sum(sizes),
        first_day=to_date(first),
        as_of=to_date(last),
        horizon_days=config.horizon_days,
        parameters=behaviour.parameters,
        log_likelihood=behaviour.log_likelihood,
        spend_parameters=behaviour.spend.parameters,
        holdout=holdout,
        notes=notes + _cautions(alive, last - first + 1, holdout, config),
    )


def value_customers(ids: pl.Series, histories: Histories, behaviour: Behaviour, config: LifetimeConfig) -> pl.DataFrame:
    """Each customer's past and future. A row does not depend on the others, so customers can be valued in parts."""
    season = Season.of(config)
    outlook = Outlook(behaviour, season.paced(histories))
    spans = Spans.of(histories.as_of, config.horizon_days, season, config.discount_rate)
    purchases, discounted = outlook.purchases(spans)
    return pl.DataFrame(
        {
            "customer_id": ids[histories.customer],
            "first_purchase": pl.Series(histories.as_of - histories.age_days).cast(pl.Date),
            "frequency": histories.frequency,
            "recency_days": histories.recency_days,
            "age_days": histories.age_days,
            "total_spend": histories.total_spend,
            "repeat_spend": histories.repeat_spend,
            "p_alive": outlook.p_alive,
            "expected_purchases": purchases,
            "expected_spend": outlook.spend,
            "clv": discounted * outlook.spend * config.margin,
        }
    )


def _cautions(mean_p_alive: float, days: int, holdout: Holdout | None, config: LifetimeConfig) -> list[str]:
    notes = []
    if config.horizon_days > _FAR_AHEAD * days:
        notes.append(f"The values look {config.horizon_days:,} days ahead from only {days:,} days of purchases.")
    if mean_p_alive > 0.995:
        notes.append("Hardly anyone is seen to leave in this period, so the chance of being alive is near 1 for all.")
    bias = holdout.bias if holdout else None
    if bias and abs(bias.value) > _NOTABLE_BIAS and not bias.low < 0 < bias.high:
        side, kind = ("high", "quiet") if bias.value > 0 else ("low", "busy")
        advice = "" if config.seasonal_index else f" If that was a {kind} season, give a seasonal index."
        notes.append(f"The forecast for the holdout was {abs(bias.value):.0%} too {side}.{advice}")
    return notes
