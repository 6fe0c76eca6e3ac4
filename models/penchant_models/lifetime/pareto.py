"""Pareto/NBD (Schmittlein, Morrison and Colombo 1987).

A customer buys at a rate drawn from Gamma(r, alpha), and may leave at any moment, at a rate drawn from Gamma(s, beta).
The likelihood integrates over the moment of leaving. Purchases fall on whole days, so that integral is tabulated once
per frequency and day, in logarithms, where the usual hypergeometric form is slow and overflows.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import digamma, exprel, gammaln

from penchant_models.arrays import Floats, Ints
from penchant_models.lifetime.arrays import WEEK_DAYS, distinct, dot, sum_by
from penchant_models.lifetime.histories import Patterns
from penchant_models.lifetime.likelihood import SHAPE_BOUNDS, WEEKS_BOUNDS, LogLikelihood

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(4)


@dataclass(frozen=True, slots=True)
class _Moments:
    """What the likelihood needs of some moments since the first purchase."""

    weeks: Floats
    parameters: Floats

    def log_silent(self, frequency: Ints) -> Floats:
        """The log-likelihood, up to a constant, of being alive then with no more than these purchases."""
        r, alpha, s, beta = self.parameters
        return np.asarray(-(r + frequency) * np.log1p(self.weeks / alpha) - s * np.log1p(self.weeks / beta))

    def terms(self) -> Floats:
        """Four functions of time, none negative, of which the gradient of `log_silent` is made."""
        _, alpha, _, beta = self.parameters
        weeks = self.weeks
        return np.array(
            [np.log1p(weeks / alpha), weeks / (alpha + weeks), np.log1p(weeks / beta), weeks / (beta + weeks)]
        )


class _Leaving:
    """The likelihood of having left between two days, for each of some frequencies."""

    def __init__(self, parameters: Floats, counts: Ints, days: int) -> None:
        _, _, s, beta = parameters
        self.moments = _Moments((np.arange(days) + (1 + _NODES[:, None]) / 2) / WEEK_DAYS, parameters)
        log_hazard = np.log(_WEIGHTS[:, None] / 2 / WEEK_DAYS * s / (beta + self.moments.weeks))
        log_density = self.moments.log_silent(counts[:, None, None]) + log_hazard
        self.log_scale = log_density[:, 0]
        self.density = np.exp(log_density - self.log_scale[:, None])

    def log_from(self, term: Floats | float = 1.0) -> Floats:
        """The log of the integral of the density times `term`, from each day on. Shape (frequencies, days)."""
        by_day = self.log_scale + np.log((self.density * term).sum(axis=1))
        return np.logaddexp.accumulate(by_day[:, ::-1], axis=1)[:, ::-1]


class _Posterior:
    """Whether and when each customer left. Likelihoods are scaled by that of being alive at the last purchase."""

    def __init__(self, parameters: Floats, frequency: Ints, recency_days: Ints, age_days: Ints) -> None:
        counts, level = distinct(frequency)
        days = int(age_days.max()) + 1
        self.leaving = _Leaving(parameters, counts, days)
        self.daily = _Moments(np.arange(days) / WEEK_DAYS, parameters)
        self._last, self._now = level * days + recency_days, level * days + age_days
        log_silent = self.daily.log_silent(counts[:, None]).ravel()
        self.log_scale = log_silent[self._last]
        self.alive = np.exp(log_silent[self._now] - self.log_scale)
        self.gone = self.gone_times(1.0)
        self.likelihood = np.maximum(self.alive + self.gone, 1e-300)

    def gone_times(self, term: Floats | float) -> Floats:
        log_from = self.leaving.log_from(term).ravel()
        return np.asarray(np.exp(log_from[self._last] - self.log_scale) - np.exp(log_from[self._now] - self.log_scale))


class Pareto:
    names = ("r", "alpha", "s", "beta")
    bounds = (SHAPE_BOUNDS, WEEKS_BOUNDS, SHAPE_BOUNDS, WEEKS_BOUNDS)

    def start(self, mean_gap_weeks: float) -> Floats:
        return np.array([0.5, 0.25 * mean_gap_weeks, 0.5, mean_gap_weeks])

    def log_likelihood(self, patterns: Patterns) -> LogLikelihood:
        frequency, weight = patterns.frequency, patterns.customers
        counts, level = distinct(frequency)
        at_level = sum_by(level, weight)

        def evaluate(parameters: Floats) -> tuple[float, Floats]:
            r, alpha, s, beta = parameters
            fate = _Posterior(parameters, frequency, patterns.recency_days, patterns.age_days)
            share = weight / fate.likelihood
            alive = fate.daily.terms()[:, patterns.age_days] * fate.alive
            gone = np.array([fate.gone_times(term) for term in fate.leaving.moments.terms()])
            either = alive + gone
            by_level = gammaln(r + counts) - gammaln(r) - counts * np.log(alpha)
            gradient = [
                dot(at_level, digamma(r + counts) - digamma(r)) - dot(share, either[0]),
                (dot(share * (r + frequency), either[1]) - dot(at_level, counts)) / alpha,
                dot(share, fate.gone / s - either[2]),
                dot(share, s * either[3] + gone[3] - fate.gone) / beta,
            ]
            return dot(at_level, by_level) + dot(weight, fate.log_scale + np.log(fate.likelihood)), np.array(gradient)

        return evaluate

    def p_alive(self, parameters: Floats, frequency: Ints, recency_days: Ints, age_days: Ints) -> Floats:
        fate = _Posterior(parameters, frequency, recency_days, age_days)
        return np.asarray(fate.alive / fate.likelihood)

    def purchases_if_alive(self, parameters: Floats, frequency: Ints, age_days: Ints, days: Floats) -> Floats:
        r, alpha, s, beta = parameters
        age = age_days / WEEK_DAYS
        ahead = np.log1p(days[:, None] / WEEK_DAYS / (beta + age))
        return np.asarray((r + frequency) / (alpha + age) * (beta + age) * ahead * exprel((1 - s) * ahead))
