"""The check of a model against the period that it did not see."""

from collections.abc import Sequence
from dataclasses import dataclass, fields
from functools import partial
from typing import Self

import numpy as np

from penchant_models.arrays import Floats, Ints, Numbers
from penchant_models.lifetime.arrays import sum_by, to_date
from penchant_models.lifetime.behaviour import Behaviour, Outlook
from penchant_models.lifetime.bins import Cutoffs
from penchant_models.lifetime.config import LifetimeConfig
from penchant_models.lifetime.histories import Histories, Weights
from penchant_models.lifetime.intervals import mean_of, ratio_of
from penchant_models.lifetime.ledger import MICROS, Ledger
from penchant_models.lifetime.report import BINS, BinCheck, Errors, FrequencyCheck, Holdout
from penchant_models.lifetime.season import Season, Spans
from penchant_models.lifetime.timeline import Timeline
from penchant_models.parts import Parts

_TOP_FREQUENCY = 7


@dataclass(frozen=True, slots=True)
class Comparison:
    """Per customer, what happened in a holdout and what was forecast."""

    frequency: Ints
    actual: Numbers
    predicted: Floats
    baseline: Numbers
    revenue: Floats
    spend: Floats

    @classmethod
    def merge(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1:
            return parts[0]
        return cls(*(np.concatenate([getattr(part, field.name) for part in parts]) for field in fields(cls)))

    def report(
        self, config: LifetimeConfig, start: int, last: int, parameters: dict[str, float], log_likelihood: float
    ) -> Holdout:
        return Holdout(
            start=to_date(start),
            days=last - start + 1,
            customers=len(self.actual),
            parameters=parameters,
            log_likelihood=log_likelihood,
            actual=self.actual.sum(),
            predicted=self.predicted.sum(),
            bias=ratio_of(self.predicted - self.actual, self.actual, floor=-1),
            errors=self._errors(self.predicted),
            baseline=self._errors(self.baseline),
            gain=mean_of((self.baseline - self.actual) ** 2 - (self.predicted - self.actual) ** 2),
            actual_revenue=self.revenue.sum(),
            predicted_revenue=(self.predicted * self.spend).sum(),
            weeks=[],
            by_frequency=self._by_frequency(),
            by_bin=self._by_bin(config),
        )

    def _errors(self, forecast: Numbers) -> Errors:
        missed = np.abs(forecast - self.actual)
        return Errors(
            total=forecast.sum(),
            absolute=mean_of(missed, floor=0),
            relative=ratio_of(missed, self.actual, floor=0),
            squared=mean_of(missed**2, floor=0),
        )

    def _by_frequency(self) -> list[FrequencyCheck]:
        capped = np.minimum(self.frequency, _TOP_FREQUENCY)
        return [
            FrequencyCheck(
                frequency=frequency,
                or_more=frequency == _TOP_FREQUENCY,
                customers=len(rows),
                actual=mean_of(self.actual[rows], floor=0),
                predicted=self.predicted[rows].mean(),
            )
            for frequency in range(_TOP_FREQUENCY + 1)
            if len(rows := np.flatnonzero(capped == frequency))
        ]

    def _by_bin(self, config: LifetimeConfig) -> list[BinCheck]:
        values = self.predicted * self.spend
        places = Cutoffs.of(values, config).assign(values)
        return [
            BinCheck(name=name, customers=len(rows), actual=mean_of(self.revenue[rows]), predicted=values[rows].mean())
            for place, name in enumerate(BINS)
            if len(rows := np.flatnonzero(places == place))
        ]


def check(
    ledgers: Parts[Ledger], everyone: Parts[Histories], first: int, start: int, last: int, config: LifetimeConfig
) -> Holdout:
    """Fits on the days before `start`, and forecasts the rest for the customers who were known by then."""
    known, season, days = ledgers.map(partial(Histories.of, as_of=start - 1)), Season.of(config), last - start + 1
    behaviour = fit_behaviour(known, config)
    timeline = ledgers.total(partial(Timeline.of, first_day=first), known, everyone)
    sizes = known.map(len).fetch()
    ledgers, known = ledgers.only(sizes), known.only(sizes)
    outlooks = known.map(lambda histories: Outlook(behaviour, season.paced(histories)))
    # The period before is as long as the holdout, or is all there is and is scaled up.
    compare = partial(
        _compare, spans=Spans.of(start - 1, days, season), days=days, before_days=min(days, start - first)
    )
    report = ledgers.map(compare, known, outlooks).reduce(
        lambda parts: Comparison.merge(parts).report(
            config, start, last, behaviour.parameters, behaviour.log_likelihood
        )
    )
    weeks = timeline.weeks(behaviour, outlooks, season, start)
    return report.model_copy(update={"weeks": weeks, "spend_parameters": behaviour.spend.parameters})


def fit_behaviour(histories: Parts[Histories], config: LifetimeConfig) -> Behaviour:
    weights = histories.map(lambda part: Weights.of(Season.of(config).paced(part)))
    return weights.reduce(lambda parts: Behaviour.fit(Weights.merge(parts), config.model))


def _compare(
    ledger: Ledger, known: Histories, outlook: Outlook, spans: Spans, days: int, before_days: int
) -> Comparison:
    def per_customer(amounts: Numbers) -> Floats:
        return sum_by(ledger.customer, amounts)[known.customer]

    held_out = ledger.day > known.as_of
    before = per_customer(ledger.bought & ~held_out & (ledger.day > known.as_of - before_days))
    return Comparison(
        frequency=known.frequency,
        actual=per_customer(ledger.bought & held_out),
        predicted=outlook.purchases(spans)[0],
        baseline=(before - (known.age_days < before_days)) * (days / before_days),  # A first purchase is no repeat.
        revenue=per_customer(ledger.net_micros * held_out) / MICROS,
        spend=outlook.spend,
    )
