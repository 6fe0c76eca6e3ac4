"""Each arm's effect as a sum of small tables, for an experiment that is refitted as it runs.

An outcome is its arm's mean, plus its period's, plus a table for each fact and for a few pairs of facts. Each table has
a part that all arms share and a part of each arm's own, with normal priors whose widths are averaged over by how well
they explain the data. So a fact that tells nothing is shrunk to nothing, and a propensity score is used from the first
few hundred visitors. Tables are fitted in turn to what the others leave (backfitting: Hastie and Tibshirani 1986).
"""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
import polars as pl

from penchant_models.arrays import Floats
from penchant_models.experiments.traffic import Traffic
from penchant_models.uplift.binning import Binned, Shape, binned, paired

SWEEPS = 4
PERIODS, LEAST_PERIOD = 32, 500
MAX_FACTS, PAIRED_FACTS, MAX_PAIRS = 16, 10, 3
PAIR_EVIDENCE = 8
"""The log of the Bayes factor at which a pair of facts gets a table."""
_SETTLING_ROWS = 30
"""A variance is drawn towards everyone's by this many imagined visitors."""
_WIDTHS = np.array([0, 0.02, 0.04, 0.08, 0.16, 0.32, 0.64]) ** 2
"""The prior variances that are tried, as shares of the noise's."""
_LOG_PRIOR = np.log([0.45, 0.14, 0.14, 0.13, 0.09, 0.04, 0.01])


class Table:
    """What one fact, or pair, adds to each arm's outcome, in units of that arm's noise."""

    def __init__(self, facts: Binned, traffic: Traffic) -> None:
        self.facts, self._size = facts, (facts.size, traffic.chances.shape[1])
        self._places = facts.bins * self._size[1] + traffic.arms
        self._counts = self._sums(None)
        self.shares = self._counts.sum(axis=1) / len(traffic)
        self._parts = np.zeros((len(facts.shapes), *self._size))
        self.variance = np.zeros(self._size[1])
        """How unsure each arm's own part is, for the average visitor."""
        self.evidence = 0.0
        """The log of the Bayes factor for the arms having parts of their own."""

    @property
    def values(self) -> Floats:
        """(bins, arms)"""
        return np.asarray(self._parts.sum(axis=0))

    def refit(self, left: Floats) -> Floats:
        """Fits to what is `left` of each outcome, and returns what is left then."""
        before, sums, rows = self.values, self._sums(left), self._counts.sum(axis=1)
        noise = (np.bincount(self.facts.bins, left**2, len(rows)) + _SETTLING_ROWS) / (rows + _SETTLING_ROWS)
        sums, counts = sums / noise[:, None], self._counts / noise[:, None]
        self.variance, self.evidence = 0 * self.variance, -np.inf
        for part, shape in zip(self._parts, self.facts.shapes, strict=True):
            sums += counts * part
            part[:], variances, evidence = _posterior(shape, sums, counts)
            sums -= counts * part
            self.variance, self.evidence = self.variance + self.shares @ variances, max(self.evidence, evidence)
        return np.asarray(left - (self.values - before).ravel()[self._places])

    def _sums(self, values: Floats | None) -> Floats:
        return np.bincount(self._places, values, np.prod(self._size)).reshape(self._size).astype(float)


@dataclass(frozen=True, slots=True)
class Additive:
    """An arm's expected outcome is its `scale` times the sum of its `base` and its values in the tables."""

    scale: Floats
    base: Floats
    tables: list[Table]
    left: Floats
    """Each visitor's outcome less what is expected, over their arm's scale."""


def fit(traffic: Traffic, outcomes: Floats, facts: pl.DataFrame) -> Additive:
    """`facts` has a row for each visitor. The outcomes must not all be the same."""
    arms, sizes = traffic.arms, np.maximum(traffic.given.sum(axis=0), 1)
    periods = traffic.periods(PERIODS, LEAST_PERIOD)
    squares = np.bincount(arms, (outcomes - (outcomes @ traffic.given / sizes)[arms]) ** 2, len(sizes))
    imagined = _SETTLING_ROWS / np.mean(outcomes != 0)
    scale = np.sqrt((squares + imagined * outcomes.var()) / (sizes + imagined))
    left, base = outcomes / scale[arms], np.zeros(len(sizes))

    def centre() -> None:
        nonlocal left, base
        means = np.bincount(arms, left, len(sizes)) / sizes
        left, base = left - means[arms], base + means
        left -= (np.bincount(periods, left) / np.bincount(periods))[periods]

    def sweep(times: int) -> None:
        nonlocal left
        for table in tables * times:
            left = table.refit(left)
            centre()

    centre()
    tables = [Table(found, traffic) for column in facts if (found := binned(column))]
    for table in tables:
        table.refit(left)
    # The most telling go first, and so keep what they share with others.
    tables = [Table(table.facts, traffic) for table in sorted(tables, key=lambda table: -table.evidence)[:MAX_FACTS]]
    sweep(SWEEPS)
    coarse = filter(None, (binned(facts[table.facts.axis.fact], coarse=True) for table in tables[:PAIRED_FACTS]))
    pairs = [Table(paired(*pair), traffic) for pair in combinations(coarse, 2)]
    for pair in pairs:
        pair.refit(left)
    pairs = sorted((pair for pair in pairs if pair.evidence > PAIR_EVIDENCE), key=lambda pair: -pair.evidence)
    tables = [Table(pair.facts, traffic) for pair in pairs[:MAX_PAIRS]] + tables
    sweep(SWEEPS if pairs else 0)
    return Additive(scale, base, tables, left)


def _posterior(shape: Shape, sums: Floats, counts: Floats) -> tuple[Floats, Floats, float]:
    """Each bin's posterior mean for each arm, the variance of the arm's own part, and the evidence for such parts.

    Arrays are by (width of the shared part, width of the own parts, cell, arm), as far as they depend on them.
    """
    design = (shape.cells == np.arange(shape.cells.max() + 1)[:, None]) * shape.factors
    score, information = design @ sums, design**2 @ counts
    own, shared = _WIDTHS[:, None, None], _WIDTHS[:, None, None]
    kept = 1 / (1 + own * information)
    pooled_score, pooled_information = (kept * score).sum(axis=-1), (kept * information).sum(axis=-1)
    pooled_kept = 1 / (1 + shared * pooled_information)
    common = shared * pooled_kept * pooled_score
    fits = (own * kept * score**2 + np.log(kept)).sum(axis=(1, 2)) + (common * pooled_score + np.log(pooled_kept)).sum(
        -1
    )
    fits = fits / 2 + _LOG_PRIOR + _LOG_PRIOR[:, None]
    weights = np.exp(fits - fits.max())
    weights /= weights.sum()
    of_own = weights.sum(axis=0)[:, None, None]
    means = (kept * (np.einsum("so,soc->oc", weights, common)[..., None] + of_own * own * score)).sum(axis=0)
    evidence = np.logaddexp.reduce(fits[:, 1:], axis=None) - np.logaddexp.reduce(fits[:, 0])
    return design.T @ means, design.T**2 @ (of_own * own * kept).sum(axis=0), float(evidence)
