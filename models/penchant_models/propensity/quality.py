"""How good scores are on held-out rows, each figure with a 95% interval."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from penchant_models.arrays import Floats
from penchant_models.estimates import Z_95, Estimate
from penchant_models.propensity.report import CalibrationBin, GainsPoint, Quality, Rival

_RESAMPLES = 400
_BUCKETS = 499
_CALIBRATION_BINS = 10
_RANK_BINS = 400


class HeldOut:
    """The outcomes of held-out rows, and a bootstrap of them.

    Groups of dependent rows are dealt into buckets, and the buckets are what is resampled. Every figure is a function
    of weighted sums, so all resamples come from one product of small matrices, however many rows there are. Arrays of
    figures have the rows as they are first, and the resamples after.
    """

    def __init__(self, bought: NDArray[np.bool_], weights: Floats, groups: NDArray[np.uint64]) -> None:
        self.bought, self.weights, self._groups = bought, weights, groups
        occupied, self._bucket = np.unique(groups % _BUCKETS, return_inverse=True)
        count = len(occupied)
        draws = np.random.default_rng(0).multinomial(count, np.full(count, 1 / count), _RESAMPLES)
        self._draws = np.vstack([np.ones(count), draws])

    def among(self, chosen: NDArray[Any]) -> "HeldOut":
        return HeldOut(self.bought[chosen], self.weights[chosen], self._groups[chosen])

    def sums(self, values: NDArray[Any] | float, bins: NDArray[np.intp] | None = None) -> Floats:
        """(1 + resamples, bins) The weighted sum of `values` in each bin."""
        width = 1 if bins is None else int(bins.max()) + 1
        cells = self._bucket if bins is None else self._bucket * width + bins
        by_bucket = np.bincount(cells, self.weights * values, self._draws.shape[1] * width)
        return np.asarray(self._draws @ by_bucket.reshape(-1, width))

    def mean(self, values: NDArray[Any], among: NDArray[np.bool_] | float = 1.0) -> Floats:
        return _ratio(self.sums(values * among), self.sums(among))[:, 0]

    def losses(self, scores: Floats) -> Floats:
        return log_losses(self.bought, scores)

    def gain(self, scores: Floats, over: Floats) -> Estimate:
        """How much lower the log loss of `scores` is than that of `over`, on the same rows."""
        return estimate(self.mean(self.losses(over) - self.losses(scores)))

    def against(self, scores: Floats, rival: Floats) -> Rival:
        return Rival(quality=self.quality(rival), gain=self.gain(scores, rival), rows=len(scores))

    def quality(self, scores: Floats) -> Quality:
        bins, (_, ranks) = self._bins(scores, _RANK_BINS), np.unique(scores, return_inverse=True)
        aucs = auc(self.sums(self.bought, bins), self.sums(~self.bought, bins))
        aucs[0] = auc(np.bincount(ranks, self.weights * self.bought), np.bincount(ranks, self.weights * ~self.bought))
        return Quality(
            auc=estimate(aucs, 0, 1),
            log_loss=estimate(self.mean(self.losses(scores)), 0),
            calibration_error=self.calibration_error(scores),
        )

    def calibration_error(self, scores: Floats) -> Estimate:
        """The mean gap between score and purchase rate, over ten bins of equal weight."""
        gaps = self.sums(self.bought - scores, self._bins(scores, _CALIBRATION_BINS))
        return estimate(_ratio(np.abs(gaps).sum(axis=1), self.sums(1.0)[:, 0]), 0, 1)

    def calibration(self, scores: Floats) -> tuple[CalibrationBin, ...]:
        bins = self._bins(scores, _CALIBRATION_BINS)
        return tuple(
            CalibrationBin(
                share=self.mean(inside)[0],
                score=self.mean(scores, inside)[0],
                rate=estimate(self.mean(self.bought, inside), 0, 1),
            )
            for inside in (bins == place for place in range(bins.max() + 1))
        )

    def gains(self, scores: Floats) -> tuple[GainsPoint, ...]:
        """The share of all buyers that the best-scored 1%, 2%, … of visitors hold."""
        bins, reaches = self._bins(-scores, _RANK_BINS), np.arange(1, 101) / 100
        visitors, buyers = (
            np.pad(self.sums(side, bins), ((0, 0), (1, 0))).cumsum(axis=1) for side in (1.0, self.bought)
        )
        curves = zip(_ratio(visitors, visitors[:, -1:]), _ratio(buyers, buyers[:, -1:]), strict=True)
        captured = np.array([np.interp(reaches, reached, held) for reached, held in curves])
        return tuple(
            GainsPoint(reach=reach, buyers=estimate(held, 0, 1), lift=estimate(held / reach, 0))
            for reach, held in zip(reaches, captured.T, strict=True)
        )

    def _bins(self, scores: Floats, count: int) -> NDArray[np.intp]:
        """Up to `count` bins of about equal weight, by rising score. Equal scores share a bin, and none is empty."""
        _, ranks = np.unique(scores, return_inverse=True)
        weights = np.bincount(ranks, self.weights)
        middles = (weights.cumsum() - weights / 2) / weights.sum()
        return np.unique((middles * count).astype(np.intp), return_inverse=True)[1][ranks]


def log_losses(bought: NDArray[np.bool_], scores: Floats) -> Floats:
    chances: Floats = np.where(bought, scores, 1 - scores).clip(1e-15)
    return -np.log(chances)


def auc(buyers: NDArray[Any], others: NDArray[Any]) -> Floats:
    """The area under the ROC curve, from the weight of buyers and others at each rising score (the last axis)."""
    beaten = others.cumsum(axis=-1) - others / 2
    return _ratio((buyers * beaten).sum(axis=-1), buyers.sum(axis=-1) * others.sum(axis=-1))


def effective_rows(weights: Floats) -> float:
    """How many rows of equal weight would say as much (Kish 1965)."""
    return float(weights.sum() ** 2 / (weights @ weights)) if weights.any() else 0.0


def estimate(figures: Floats, least: float = -np.inf, most: float = np.inf) -> Estimate:
    """A figure with the normal interval that its resamples give."""
    value, resampled = figures[0], figures[1:]
    margin = Z_95 * resampled[~np.isnan(resampled)].std()
    return Estimate(value=value, low=min(value, max(least, value - margin)), high=max(value, min(most, value + margin)))


def _ratio(top: Floats, bottom: Floats) -> Floats:
    """NaN where a resample happens to hold no row to divide by."""
    with np.errstate(invalid="ignore"):
        return np.asarray(top / bottom)
