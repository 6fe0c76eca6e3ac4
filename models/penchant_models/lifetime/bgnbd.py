"""BG/NBD (Fader, Hardie and Lee 2005) and MBG/NBD (Batislam, Denizel and Filiztekin 2007).

A customer buys at a rate drawn from Gamma(r, alpha), and after a purchase leaves with a chance drawn from Beta(a, b).
The two differ only in whether the first purchase is such an occasion.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaln, digamma, expit, gammaln

from penchant_models.arrays import Floats, Ints
from penchant_models.lifetime.arrays import WEEK_DAYS, distinct, dot, sum_by
from penchant_models.lifetime.histories import Patterns
from penchant_models.lifetime.likelihood import SHAPE_BOUNDS, WEEKS_BOUNDS, LogLikelihood, one_blas_thread

_MAX_NODES = 160
_MAX_EXPONENT = 700.0


@dataclass(frozen=True, slots=True)
class BetaGeometric:
    may_leave_at_once: bool
    names = ("r", "alpha", "a", "b")
    bounds = (SHAPE_BOUNDS, WEEKS_BOUNDS, SHAPE_BOUNDS, SHAPE_BOUNDS)

    def start(self, mean_gap_weeks: float) -> Floats:
        return np.array([0.5, 0.25 * mean_gap_weeks, 1.0, 3.0])

    def log_likelihood(self, patterns: Patterns) -> LogLikelihood:
        """The likelihood of a customer who is still alive, times one plus the odds that they have left.

        Gamma functions are taken per distinct frequency and logarithms per day, so only the odds cost a pass over
        the patterns.
        """
        counts, level = distinct(patterns.frequency)
        at_level = sum_by(level, patterns.customers)
        survived = counts + self.may_leave_at_once
        weeks = np.arange(patterns.age_days.max() + 1) / WEEK_DAYS
        at_age = sum_by(patterns.age_days, patterns.customers)
        repeats_at_age = sum_by(patterns.age_days, patterns.customers * patterns.frequency)
        exposed = survived[level] > 0
        level, weight = level[exposed], patterns.customers[exposed]
        recency, age, repeats = patterns.recency_days[exposed], patterns.age_days[exposed], counts[level].astype(float)

        def evaluate(parameters: Floats) -> tuple[float, Floats]:
            r, alpha, a, b = parameters
            log_time, per_time = np.log1p(weeks / alpha), 1 / (alpha + weeks)
            stays = np.where(survived > 0, b + (survived - 1), 1.0)
            silence, shape = log_time.take(age) - log_time.take(recency), r + repeats
            log_odds = np.log(a / stays).take(level) + shape * silence
            capped = np.minimum(log_odds, _MAX_EXPONENT)
            odds = np.exp(capped)
            either = 1 + odds
            gone = weight * odds / either

            by_level = (
                gammaln(r + counts) - gammaln(r) - counts * np.log(alpha) + betaln(a, b + survived) - betaln(a, b)
            )
            shape_at_age = r * at_age + repeats_at_age
            value = (
                dot(at_level, by_level) - dot(shape_at_age, log_time) + dot(weight, np.log(either) + log_odds - capped)
            )
            both = digamma(a + b) - digamma(a + b + survived)
            gradient = [
                dot(at_level, digamma(r + counts) - digamma(r)) - dot(at_age, log_time) + dot(gone, silence),
                at_level.sum() * r / alpha
                - dot(shape_at_age, per_time)
                + dot(gone * shape, per_time.take(age) - per_time.take(recency)),
                dot(at_level, both) + gone.sum() / a,
                dot(at_level, both + digamma(b + survived) - digamma(b)) - dot(gone, (1 / stays).take(level)),
            ]
            return value, np.array(gradient)

        return evaluate

    def p_alive(self, parameters: Floats, frequency: Ints, recency_days: Ints, age_days: Ints) -> Floats:
        r, alpha, a, b = parameters
        survived = frequency + self.may_leave_at_once
        silence = np.log1p((age_days - recency_days) / (alpha * WEEK_DAYS + recency_days))
        log_odds = np.log(a / (b + np.maximum(survived - 1, 0))) + (r + frequency) * silence
        return np.where(survived > 0, expit(-log_odds), 1.0)

    def purchases_if_alive(self, parameters: Floats, frequency: Ints, age_days: Ints, days: Floats) -> Floats:
        """Given the chance p of leaving, this is (1 − (1 + p·t / (alpha + T))^−(r + x)) / p, averaged here over p.

        The paper's closed form divides by a − 1, and its hypergeometric function overflows for frequent buyers and
        at the bounds. Gauss quadrature has no such cases; it needs more nodes the further ahead it looks.
        """
        r, alpha, a, b = parameters
        reach = days.max() / WEEK_DAYS / alpha * max(r, 1)
        counts, level = distinct(frequency)
        nodes, weights = _beta_quadrature(
            a, b + counts + self.may_leave_at_once, min(int(6 + 5 * reach**0.5), _MAX_NODES)
        )
        ahead = days[:, None] / (alpha * WEEK_DAYS + age_days)
        expected = np.zeros_like(ahead)
        for p, weight in zip(nodes.T, weights.T, strict=True):
            expected -= (weight / p)[level] * np.expm1(-(r + frequency) * np.log1p(p[level] * ahead))
        return np.asarray(expected)


def _beta_quadrature(a: float, b: Floats, size: int) -> tuple[Floats, Floats]:
    """Nodes and weights, each (len(b), size), for means under Beta(a, b). Golub and Welsch 1969.

    SciPy's `roots_jacobi` scales its weights by 2^(a + b), which overflows for the b that occur here.
    """
    k, b = np.arange(1, size), b[:, None]
    # The continued fraction of the Beta distribution's moments gives the recurrence of its orthogonal polynomials.
    odd = (a + k) * (a + b + (k - 1)) / ((a + b + (2 * k - 1)) * (a + b + 2 * k))
    odd = np.hstack([a / (a + b), odd])
    even = k * (b + (k - 1)) / ((a + b + (2 * k - 2)) * (a + b + (2 * k - 1)))
    jacobi = np.zeros((len(b), size, size))
    jacobi[:, 0, 0] = odd[:, 0]
    jacobi[:, k, k] = odd[:, 1:] + even
    jacobi[:, k, k - 1] = np.sqrt(odd[:, :-1] * even)
    with one_blas_thread():
        nodes, vectors = np.linalg.eigh(jacobi)
    return np.clip(nodes, 1e-100, 1), vectors[:, 0] ** 2
