"""Gamma-Gamma spend (Fader, Hardie and Lee 2005): a purchase is Gamma(p, v), and a customer's v is Gamma(q, gamma)."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import betaln, digamma

from penchant_models.arrays import Floats, Ints
from penchant_models.lifetime.arrays import distinct, dot, sum_by
from penchant_models.lifetime.histories import Spends
from penchant_models.lifetime.likelihood import LogLikelihood, maximise

# Below q = 1 the mean spend is infinite and the formula for it turns negative. The last bound is in typical spends.
_BOUNDS = ((1e-2, 1e5), (1.001, 1e5), (1e-7, 1e7))


@dataclass(frozen=True, slots=True)
class SpendModel:
    p: float
    q: float
    gamma: float
    log_likelihood: float

    @classmethod
    def fit(cls, spends: Spends) -> Self:
        """Fitted in units of the typical spend, so that the currency does not matter.

        The search is over p, q and the level of spend, p × gamma / q. Where spends are much alike, the data fix that
        level far more tightly than the rest, and a search over gamma itself stalls on the narrow ridge.
        """
        customers = spends.customers.sum()
        log_unit = dot(spends.customers, spends.log_spend) / customers
        scaled = Spends(spends.frequency, spends.log_spend - log_unit, spends.customers)
        found = maximise(_log_likelihood(scaled), np.array([3.0, 3.0, 1.0]), _BOUNDS, customers)
        p, q, level = found.parameters.tolist()
        return cls(p, q, float(level * q / p * np.exp(log_unit)), float(found.log_likelihood - customers * log_unit))

    @property
    def parameters(self) -> dict[str, float]:
        return {"p": self.p, "q": self.q, "gamma": self.gamma}

    def expected(self, purchases: Ints, total_spend: Floats) -> Floats:
        """The spend per purchase to come. The first purchase counts here: it is all we know of a one-time buyer."""
        return np.asarray(self.p * (self.gamma + total_spend) / (self.p * purchases + self.q - 1))


def _log_likelihood(spends: Spends) -> LogLikelihood:
    weight = spends.customers
    counts, place = distinct(spends.frequency)
    with_count, repeats = sum_by(place, weight), weight * spends.frequency
    total = spends.frequency * np.exp(spends.log_spend)
    constant = -dot(weight, spends.log_spend)

    def evaluate(parameters: Floats) -> tuple[float, Floats]:
        p, q, level = parameters
        gamma = level * q / p
        by_p, by_q = dot(repeats, np.log1p(gamma / total)), dot(weight, np.log1p(total / gamma))
        both = digamma(p * counts + q)
        by_log_gamma = dot(q * weight * total - p * gamma * repeats, 1 / (gamma + total))
        gradient = [
            dot(with_count * counts, both - digamma(p * counts)) - by_p - by_log_gamma / p,
            dot(with_count, both - digamma(q)) - by_q + by_log_gamma / q,
            by_log_gamma / level,
        ]
        return constant - dot(with_count, betaln(p * counts, q)) - p * by_p - q * by_q, np.array(gradient)

    return evaluate
