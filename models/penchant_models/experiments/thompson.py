"""How likely each arm is to be the best one now (Thompson 1933).

Each outcome is set against its period's mean, and each arm against its journalled chance, so neither a trend nor a
shift of traffic can favour an arm. The arms' effects are then normal, given a normal prior. They may have changed at
the start of any period: each such moment is weighed by how well it explains the data, and forgets all that came before
it. A hint of change so brings more exploring, which settles it.
"""

from collections.abc import Sequence

import numpy as np
from scipy.special import softmax

from penchant_models.arrays import Floats
from penchant_models.experiments.traffic import Stakes, Traffic

PERIODS, LEAST_PERIOD = 64, 50
LEAST_OUTCOMES = 5
CHANCE_OF_CHANGE = 0.05
PRIOR_LIFT = 0.3
"""Before any data, an arm's standard deviation as a share of the metric's mean."""
BOLDNESS = 0.6
"""Draws are this much narrower than the posterior, which loses less (Chapelle and Li 2011). Floors explore as well."""
DRAWS = 4000


def chances_of_being_best(traffic: Traffic, stakes: Stakes, is_open: Sequence[bool]) -> list[float] | None:
    """Each open arm's chance of earning most after its cost. None while too few outcomes differ from the rest."""
    gains, costs = traffic.gains(stakes), stakes.costs
    if not len(traffic) or np.count_nonzero(gains != np.median(gains)) < LEAST_OUTCOMES:
        return None
    periods = traffic.periods(PERIODS, LEAST_PERIOD)
    starts = np.flatnonzero(np.diff(periods, prepend=-1))
    left = gains - (np.bincount(periods, gains) / np.bincount(periods))[periods]
    noise = left.var() or gains.var()
    surprises = np.split(traffic.given - traffic.chances, starts[1:])
    scores = np.array([own.T @ part for own, part in zip(surprises, np.split(left, starts[1:]), strict=True)]) / noise
    information = np.array([own.T @ own for own in surprises]) / noise

    prior = (PRIOR_LIFT * np.abs(gains).mean()) ** 2 + np.ptp(costs) ** 2
    scores_since, information_since = (each[::-1].cumsum(axis=0)[::-1] for each in (scores, information))
    means, covariances, fit_since = _posteriors(scores_since, information_since, prior)
    *_, fit_before = _posteriors(scores_since[0] - scores_since, information_since[0] - information_since, prior)
    expected = np.where(starts, CHANCE_OF_CHANGE / len(starts), 1 - CHANCE_OF_CHANGE)
    weights = softmax(np.log(expected) + fit_before + fit_since)

    rng = np.random.default_rng(len(traffic))
    moments = rng.choice(len(starts), DRAWS, p=weights)
    errors = np.einsum("dij,dj->di", np.linalg.cholesky(covariances)[moments], rng.normal(size=(DRAWS, len(costs))))
    drawn = np.where(is_open, means[moments] + BOLDNESS * errors - costs, -np.inf)
    return [int(wins) / DRAWS for wins in np.bincount(drawn.argmax(axis=1), minlength=len(costs))]


def _posteriors(scores: Floats, information: Floats, prior: float) -> tuple[Floats, Floats, Floats]:
    """For each stretch of traffic: the effects' means and covariance, and the log of its marginal likelihood."""
    precision = information + np.eye(scores.shape[1]) / prior
    covariances = np.asarray(np.linalg.inv(precision), float)
    means = np.einsum("pij,pj->pi", covariances, scores)
    return means, covariances, ((means * scores).sum(axis=1) - np.linalg.slogdet(prior * precision)[1]) / 2
