"""The check of a model against the period that it did not see."""

from dataclasses import dataclass

import numpy as np

from penchant_models.lifetime.arrays import Floats, Ints, Numbers, dot, sum_by, to_date
from penchant_models.lifetime.behaviour import Behaviour, Outlook
from penchant_models.lifetime.bins import Cutoffs
from penchant_models.lifetime.config import LifetimeConfig
from penchant_models.lifetime.histories import Histories, Weights
from penchant_models.lifetime.intervals import mean_of, ratio_of
from penchant_models.lifetime.ledger import MICROS, Ledger
from penchant_models.lifetime.report import BINS, BinCheck, Errors, FrequencyCheck, Holdout
from penchant_models.lifetime.season import Season, Spans
from penchant_models.lifetime.timeline import Timeline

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
            predicted_revenue=dot(self.predicted, self.spend),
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


def check(ledger: Ledger, everyone: Histories, start: int, config: LifetimeConfig) -> Holdout:
    """Fits on the days before `start`, and forecasts the rest for the customers who were known by then."""
    known, season = Histories.of(ledger, start - 1), Season.of(config)
    paced, days = season.paced(known), everyone.as_of - known.as_of
    behaviour = Behaviour.fit(Weights.of(paced), config.model)
    outlook, timeline = Outlook(behaviour, paced), Timeline.of(ledger, known, everyone)
    spans = Spans.of(known.as_of, days, season)

    def per_customer(amounts: Numbers) -> Floats:
        return sum_by(ledger.customer, amounts)[known.customer]

    held_out = ledger.day >= start
    # The period before is as long as the holdout, or is all there is and is scaled up. A first purchase is no repeat.
    before_days = min(days, int(known.age_days.max()) + 1)
    before = per_customer(ledger.bought & ~held_out & (ledger.day >= start - before_days))
    comparison = Comparison(
        frequency=known.frequency,
        actual=per_customer(ledger.bought & held_out),
        predicted=outlook.purchases(spans)[0],
        baseline=(before - (known.age_days < before_days)) * (days / before_days),
        revenue=per_customer(ledger.net_micros * held_out) / MICROS,
        spend=outlook.spend,
    )
    report = comparison.report(config, start, everyone.as_of, behaviour.parameters, behaviour.log_likelihood)
    weeks = timeline.weeks(outlook, season, start)
    return report.model_copy(update={"weeks": weeks, "spend_parameters": behaviour.spend.parameters})
