"""Compares live sessions with a training report. An alarm needs a shift that is both large and beyond chance."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import chdtri

from penchant_models.drift.report import MIN_SESSIONS, Conversion, DriftReport, FeatureDrift, Share, Shift, Unsegmented
from penchant_models.estimates import Z_95, Estimate
from penchant_models.propensity.batch import score
from penchant_models.propensity.bins import Binning, are_rare
from penchant_models.propensity.features import Feature
from penchant_models.propensity.quality import effective_rows
from penchant_models.propensity.report import FeatureReport, PropensityReport, ScoreDistribution
from penchant_models.propensity.scorer import Scorer

LEAST_PSI = 0.1
"""Beyond noise."""
LEAST_CHANGE = 0.1
"""In a conversion rate, as a share of it, and beyond noise."""
LEAST_MOVE = 0.1
"""How far scores must move on average, as a share of their standard deviation."""
STRONG, SLIGHT = 0.25, 0.05
"""A feature's mean absolute SHAP value, as a share of the strongest feature's."""
CHANCE = 0.001
_Z_CHANCE = 3.29
_LEAST_EXPECTED = 5
"""Buyers, and others. With fewer, a rate is far from normally distributed."""


@dataclass(frozen=True, slots=True)
class Settled:
    """Sessions whose outcome is known, with a column for each of the model's inputs."""

    inputs: pl.DataFrame
    bought: NDArray[np.bool_]
    weights: NDArray[np.float64]


def measure(
    scorer: Scorer,
    training: PropensityReport,
    inputs: pl.DataFrame,
    settled: Settled | None = None,
    *,
    sent_later: Collection[str] = (),
    ongoing: bool = False,
) -> DriftReport:
    """`inputs` has a row per session. `sent_later` are features that pages send, if not at that point.

    While an episode is `ongoing`, half the shift keeps it so: one that hovers at the limit is then a single episode.
    """
    if len(inputs) < MIN_SESSIONS:
        note = f"There are {len(inputs):,} sessions, and {MIN_SESSIONS} are needed to compare."
        return DriftReport(sessions=len(inputs), notes=(note,))
    scored, then, scale = score(scorer, inputs), training.scores, 0.5 if ongoing else 1
    judge = _Judge(then.effective_rows, len(inputs), scale)
    by_name = {feature.name: feature for feature in scorer.schema.features}
    features = [
        _feature(training, report, by_name[report.name], scored.values[report.name], judge, report.name in sent_later)
        for report in training.features
    ]
    scores = _scores(then, scored.scores, judge)
    segments = judge.shift(list(then.segments), list(then.segments.values()), scored.nearest)
    conversion, unsegmented = list[Conversion](), None
    if settled and len(settled.inputs):
        rescored = score(scorer, settled.inputs)
        expected, names = rescored.scores, rescored.segments.to_numpy()
        conversion = list(_conversion(expected, names, training, settled, scale))
        unsegmented = _unsegmented(expected, names, settled, conversion)
    titles = {segment.name: segment.title for segment in training.segments.segments}
    alarms = [_feature_alarm(feature) for feature in features if feature.relied_on and feature.drifted]
    if scores.drifted:
        alarms.append(f"Scores have shifted: their mean is {scored.scores.mean():.1%}, and was {then.mean:.1%}.")
    if segments.drifted:
        alarms.append(f"Segments have shifted: {_greatest_move(segments, titles)}.")
    return DriftReport(
        sessions=len(inputs),
        features=tuple(features),
        scores=scores,
        segments=segments,
        conversion=tuple(conversion),
        unsegmented=unsegmented,
        alarms=(*alarms, *(_conversion_alarm(rate, titles) for rate in conversion if rate.drifted)),
    )


@dataclass(frozen=True, slots=True)
class _Judge:
    training_rows: float
    live_rows: int
    scale: float

    def shift(self, labels: Sequence[str], training: Sequence[float], live_bins: NDArray[np.intp]) -> Shift:
        """By chance alone, the index is (1/n + 1/m) times a chi-square (Yurdakul and Naranjo 2020)."""
        then, now = np.array(training), np.bincount(live_bins, minlength=len(labels)) / self.live_rows
        half_a_row = 0.5 / min(self.training_rows, self.live_rows)
        psi = float((now - then) @ np.log((now + half_a_row) / (then + half_a_row)))
        freedom = max(1, int(np.count_nonzero(then + now)) - 1)
        noise = chdtri(freedom, CHANCE) * (1 / self.training_rows + 1 / self.live_rows)
        shares = [Share(label=label, training=a, live=b) for label, a, b in zip(labels, then, now, strict=True)]
        return Shift(shares=tuple(shares), psi=psi, noise=noise, drifted=bool(psi - noise >= LEAST_PSI * self.scale))


def _scores(then: ScoreDistribution, now: NDArray[np.float64], judge: _Judge) -> Shift:
    """Where scores bunch, a nudge changes every range's share. So the distance counts too (the earth mover's)."""
    ranges = [f"{start:.1%} to {end:.1%}" for start, end in pairwise([0, *then.cuts, 1])]
    shift = judge.shift(ranges, then.shares, np.searchsorted(then.cuts, now, "right"))
    if not shift.drifted:
        return shift
    crossed = np.cumsum([share.live - share.training for share in shift.shares[:-1]])
    is_far = np.trapezoid(abs(crossed), then.cuts) >= LEAST_MOVE * judge.scale * np.std(then.cuts)
    return shift.model_copy(update={"drifted": bool(is_far)})


def _feature(
    training: PropensityReport, report: FeatureReport, feature: Feature, values: pl.Series, judge: _Judge, later: bool
) -> FeatureDrift:
    labels = tuple(found.label for found in report.bins)
    scheme = Binning(labels, report.cuts, labels if feature.kind == "category" else None)
    other, missing = (found.share if found else 0 for found in (report.other, report.missing))
    then = [*(found.share for found in report.bins), max(other - report.rare_share, 0), missing, report.rare_share]
    bins = np.where(are_rare(feature, values), len(then) - 1, scheme.assign(values))
    # Features are described on all the rows, and scores only on those held out.
    all_rows = judge.training_rows * training.rows / training.split.held_out
    shift = _Judge(all_rows, judge.live_rows, judge.scale).shift([*scheme.all_labels, "(unknown)"], then, bins)
    importance = report.shap_importance.value / (sum(each.shap_importance.value for each in training.features) or 1)
    never_sent = not values.count() and not later and (1 - missing) * len(values) >= 2 * _LEAST_EXPECTED
    return FeatureDrift(
        **dict(shift) | {"drifted": shift.drifted or never_sent},
        name=report.name,
        importance=importance,
        relied_on=_is_relied_on(report, training.features[0]),
        missing=shift.shares[-2],
        unknown=shift.shares[-1],
        never_sent=never_sent,
    )


def _is_relied_on(feature: FeatureReport, strongest: FeatureReport) -> bool:
    """Trees give even noise some weight, so a weak feature must also show on held-out rows that it helps."""
    weight, most = feature.shap_importance.value, strongest.shap_importance.value
    harm = feature.permutation_importance
    helps = harm.value > _Z_CHANCE * (harm.high - harm.value) / Z_95
    return weight > (SLIGHT if helps else STRONG) * most


def _conversion(
    scores: NDArray[np.float64], names: NDArray[np.object_], training: PropensityReport, settled: Settled, scale: float
) -> Iterator[Conversion]:
    """Conversion is compared by segment too, since who buys can change while the rate of all stays as it was."""
    segments = training.segments
    groups = [(None, segments.base_rate, 1.0), *((s.name, s.rate, s.share) for s in segments.segments)]
    for name, then, share in groups[: 1 if len(groups) == 2 else None]:
        inside = np.full(len(names), True) if name is None else names == name
        if then is None or not inside.any():
            continue
        weights = settled.weights[inside]
        rows, now = effective_rows(weights), float(np.average(settled.bought[inside], weights=weights))
        rows_then = training.scores.effective_rows * share
        pooled = (now * rows + then * rows_then) / (rows + rows_then)
        noise = _Z_CHANCE * np.sqrt(pooled * (1 - pooled) * (1 / rows + 1 / rows_then))
        enough = min(pooled, 1 - pooled) * min(rows, rows_then) >= _LEAST_EXPECTED
        yield Conversion(
            segment=name,
            sessions=len(weights),
            training=then,
            expected=np.average(scores[inside], weights=weights),
            live=Estimate.of_share(now, rows),
            drifted=bool(enough and abs(now - then) - noise >= LEAST_CHANGE * scale * then),
        )


def _unsegmented(
    scores: NDArray[np.float64], names: NDArray[np.object_], settled: Settled, conversion: list[Conversion]
) -> Unsegmented | None:
    """Without these, such as sessions that lack a segment's features, the segments would not add up to everyone."""
    listed = {rate.segment for rate in conversion} - {None}
    rest = np.array([name not in listed for name in names])
    if not rest.any() or not listed:
        return None
    weights = settled.weights[rest]
    live = Estimate.of_share(float(np.average(settled.bought[rest], weights=weights)), effective_rows(weights))
    return Unsegmented(sessions=len(weights), expected=np.average(scores[rest], weights=weights), live=live)


def _feature_alarm(feature: FeatureDrift) -> str:
    if feature.never_sent:
        return f"Pages never send {feature.name}, which carries {feature.importance:.0%} of the model's weight."
    return f"{feature.name} has shifted: {_greatest_move(feature)}."


def _greatest_move(shift: Shift, titles: Mapping[str, str] | None = None) -> str:
    share = max(shift.shares, key=lambda share: share.live - share.training)
    label = (titles or {}).get(share.label, share.label)
    return f"{share.live:.0%} of sessions are now {label}, against {share.training:.0%} in training"


def _conversion_alarm(rate: Conversion, titles: Mapping[str, str]) -> str:
    where = f" in the segment “{titles[rate.segment]}”" if rate.segment else ""
    return f"Conversion{where} is {rate.live.value:.1%}, against {rate.training:.1%} in training."
