"""Each feature's importance, distribution and effect, reduced to bins that can be plotted and kept."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from penchant_models.estimates import Estimate
from penchant_models.propensity.batch import Scored
from penchant_models.propensity.bins import are_rare, binning
from penchant_models.propensity.boosting import Rows
from penchant_models.propensity.features import Feature
from penchant_models.propensity.kernel import shap_values
from penchant_models.propensity.quality import HeldOut, effective_rows, estimate
from penchant_models.propensity.report import Bin, FeatureReport, ScoreDistribution, SwarmCell
from penchant_models.propensity.scorer import Scorer
from penchant_models.propensity.trials import Trials

_RANGES = 20
_LEVELS = 30
_SWARM_COLUMNS = 40
_SWARM_SHADES = 4


def importances(
    scorer: Scorer, trials: Trials, matrix: NDArray[np.float32], quarters: NDArray[np.intp], held_out: HeldOut
) -> list[tuple[Estimate, Estimate]]:
    """Each feature's importance by SHAP and, for the trials, by permutation (Breiman 2001), on held-out rows."""
    shap, scores = shap_values(scorer.schema, scorer.tables, matrix), trials.scores(matrix, quarters)
    order, shuffled, found = np.random.default_rng(0).permutation(len(matrix)), matrix.copy("C"), []
    for place, own in enumerate(shap.T):
        shuffled[:, place] = matrix[order, place]
        harmed = trials.scores(shuffled, quarters) if own.any() else scores
        shuffled[:, place] = matrix[:, place]
        found.append((estimate(held_out.mean(np.abs(own)), 0), held_out.gain(scores, harmed)))
    return found


def profile(
    feature: Feature, values: pl.Series, shap: NDArray[np.float64], rows: Rows, importance: tuple[Estimate, Estimate]
) -> FeatureReport:
    """`values` and `shap` are the feature's own column for `rows`."""
    is_category = feature.kind == "category"
    scheme = binning(feature, values, _LEVELS if is_category else _RANGES)
    places = scheme.assign(values)
    numbers = np.full(len(values), np.nan) if is_category else values.to_numpy()

    def describe(place: int) -> Bin | None:
        inside = np.flatnonzero(places == place)
        if not len(inside):
            return None
        low, high = np.quantile(shap[inside], [0.1, 0.9])
        return Bin(
            label=scheme.all_labels[place],
            share=rows.weights[inside].sum() / rows.weights.sum(),
            rate=np.average(rows.bought[inside], weights=rows.weights[inside]),
            middle=None if np.isnan(numbers[inside[0]]) else np.median(numbers[inside]),
            shap_mean=shap[inside].mean(),
            shap_low=low,
            shap_high=high,
        )

    *bins, other, missing = map(describe, range(len(scheme.all_labels)))
    nobody = {"share": 0, "rate": 0, "middle": None, "shap_mean": 0, "shap_low": 0, "shap_high": 0}
    return FeatureReport(
        name=feature.name,
        kind=feature.kind,
        shap_importance=importance[0],
        permutation_importance=importance[1],
        cuts=scheme.cuts,
        bins=tuple(
            found or Bin.model_validate(nobody | {"label": label})
            for found, label in zip(bins, scheme.labels, strict=True)
        ),
        other=other,
        missing=missing,
        rare_share=np.average(are_rare(feature, values), weights=rows.weights),
        swarm=_swarm(pl.Series(numbers, nan_to_null=True), shap),
    )


def _swarm(numbers: pl.Series, shap: NDArray[np.float64]) -> tuple[SwarmCell, ...]:
    width = np.ptp(shap) / _SWARM_COLUMNS or 1
    rows = pl.DataFrame({"shap": shap, "percentile": (numbers.rank() - 0.5) / max(1, numbers.count())})
    cells = (
        rows.group_by(column=pl.col("shap") // width, shade=(pl.col("percentile") * _SWARM_SHADES).floor())
        .agg(pl.col("shap", "percentile").median().round(4), share=pl.len() / len(rows))
        .sort("column", "shade")
    )
    return tuple(SwarmCell(**cell) for cell in cells.drop("column", "shade").iter_rows(named=True))


def score_distribution(scored: Scored, weights: NDArray[np.float64]) -> ScoreDistribution:
    scores, names = scored.scores, scored.scorer.segments.names
    cuts = np.setdiff1d(np.quantile(scores, np.arange(1, _RANGES) / _RANGES, method="higher"), scores.min())
    return ScoreDistribution(
        effective_rows=effective_rows(weights),
        mean=np.average(scores, weights=weights),
        cuts=tuple(cuts),
        shares=tuple(np.bincount(cuts.searchsorted(scores, "right"), weights) / weights.sum()),
        segments=dict(zip(names, np.bincount(scored.nearest, weights, len(names)) / weights.sum(), strict=True)),
    )
