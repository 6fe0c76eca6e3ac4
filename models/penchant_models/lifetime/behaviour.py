"""A fitted model of purchases together with one of spend, and what they expect of each customer."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from penchant_models.arrays import Floats
from penchant_models.errors import NoSignal
from penchant_models.lifetime.arrays import WEEK_DAYS, distinct, dot, sum_by
from penchant_models.lifetime.bgnbd import BetaGeometric
from penchant_models.lifetime.config import ModelName
from penchant_models.lifetime.histories import Histories, Weights
from penchant_models.lifetime.likelihood import PurchaseModel, maximise, one_blas_thread
from penchant_models.lifetime.pareto import Pareto
from penchant_models.lifetime.season import Spans
from penchant_models.lifetime.spend import SpendModel

MODELS: dict[ModelName, PurchaseModel] = {
    "bgnbd": BetaGeometric(may_leave_at_once=False),
    "mbgnbd": BetaGeometric(may_leave_at_once=True),
    "pareto": Pareto(),
}
MIN_REPEAT_CUSTOMERS = 10


@dataclass(frozen=True, slots=True)
class Behaviour:
    model: PurchaseModel
    estimates: Floats
    log_likelihood: float
    spend: SpendModel

    @classmethod
    def fit(cls, weights: Weights, name: ModelName) -> Self:
        model, patterns = MODELS[name], weights.patterns
        customers, repeaters = patterns.customers.sum(), weights.spends.customers.sum()
        if repeaters < MIN_REPEAT_CUSTOMERS:
            raise NoSignal(
                f"There is too little data: {repeaters:,.0f} of {customers:,.0f} customers paid for a purchase on a "
                f"second day, and at least {MIN_REPEAT_CUSTOMERS} must have."
            )
        with one_blas_thread():
            gap_days = dot(patterns.customers, patterns.age_days) / dot(patterns.customers, patterns.frequency)
            found = maximise(model.log_likelihood(patterns), model.start(gap_days / WEEK_DAYS), model.bounds, customers)
            return cls(model, found.parameters, found.log_likelihood, SpendModel.fit(weights.spends))

    @property
    def parameters(self) -> dict[str, float]:
        return dict(zip(self.model.names, self.estimates.tolist(), strict=True))

    def of_newcomer(self, days: Floats) -> Floats:
        """The repeat purchases expected within each of `days` of a first purchase."""
        zero = np.zeros(1, np.int64)
        alive = self.model.p_alive(self.estimates, zero, zero, zero)
        return alive * self.model.purchases_if_alive(self.estimates, zero, zero, days)[:, 0]


class Outlook:
    """What is expected of some customers. Those alive with the same frequency and age share one calculation."""

    def __init__(self, behaviour: Behaviour, histories: Histories) -> None:
        model, frequency, age = behaviour.model, histories.frequency, histories.age_days
        self.behaviour = behaviour
        self.p_alive = model.p_alive(behaviour.estimates, frequency, histories.recency_days, age)
        self.spend = behaviour.spend.expected(histories.orders, histories.total_spend)
        ages = int(age.max()) + 1
        pairs, self._pair = distinct(frequency * ages + age)
        self._frequency, self._age_days = np.divmod(pairs, ages)

    def _if_alive(self, days: Floats) -> Floats:
        behaviour = self.behaviour
        return behaviour.model.purchases_if_alive(behaviour.estimates, self._frequency, self._age_days, days)

    def purchases(self, spans: Spans) -> tuple[Floats, Floats]:
        """Per customer, the purchases in all the spans, and the same with each span's discount."""
        within = self._if_alive(spans.ends)
        discounted = np.einsum("s,sp->p", spans.discount, np.diff(within, axis=0, prepend=0))
        return self.p_alive * within[-1][self._pair], self.p_alive * discounted[self._pair]

    def total_purchases(self, days: Floats) -> Floats:
        """The expected purchases of all the customers together, within each of `days`."""
        return np.asarray(np.einsum("dp,p->d", self._if_alive(days), sum_by(self._pair, self.p_alive)))
