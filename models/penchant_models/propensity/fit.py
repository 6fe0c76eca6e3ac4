"""Training a propensity model: trees, their compiled SHAP values, segments, and an honest report."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import expit
from xgboost import Booster

from penchant_models.audiences import AudienceReport, SearchConfig, find
from penchant_models.audiences.selection import select
from penchant_models.compiling import announce_compiling
from penchant_models.config import Progress, silent
from penchant_models.errors import BadInput
from penchant_models.fitted import Fitted
from penchant_models.frames import Frame, like
from penchant_models.propensity import audit, gate, profiles
from penchant_models.propensity.batch import Scored, score
from penchant_models.propensity.boosting import Rows
from penchant_models.propensity.columns import with_numbers
from penchant_models.propensity.compiler import compile_trees
from penchant_models.propensity.config import PropensityConfig
from penchant_models.propensity.dataset import Dataset, prepare, sample
from penchant_models.propensity.exam import Exam
from penchant_models.propensity.kernel import shap_values
from penchant_models.propensity.leaks import LEAK_AUC
from penchant_models.propensity.learning import Learner, Learning, own_rows
from penchant_models.propensity.quality import HeldOut
from penchant_models.propensity.recency import has_moved, moved_note, shift_to_rate
from penchant_models.propensity.report import Audit, FeatureReport, PropensityReport, SplitReport
from penchant_models.propensity.rows import kept_rows, readable
from penchant_models.propensity.scorer import Manifest, Scorer
from penchant_models.propensity.split import LAST_QUARTER, PARTS
from penchant_models.propensity.testable import labelled
from penchant_models.segments.config import SegmentsConfig
from penchant_models.segments.explained import Explained
from penchant_models.segments.fit import Segments
from penchant_models.segments.fit import fit as fit_segments
from penchant_models.segments.scorer import SegmentScorer
from penchant_models.values import fold

MAX_KEPT_ROWS = 200_000
_MAX_KEPT_CELLS = 20_000_000


@dataclass(frozen=True, repr=False)
class Propensity(Fitted):
    """A classifier of who buys, with each visitor's segment and exact reasons."""

    scorer: Scorer
    report: PropensityReport
    rows: pl.DataFrame
    """A bounded sample for later questions, as `rows` describes."""

    def predict_proba(self, data: Frame) -> NDArray[np.float64]:
        """Each row's chances of not buying and of buying, in scikit-learn's shape: (rows, 2)."""
        scores = self.score(data).scores
        return np.column_stack([1 - scores, scores])

    def explain(self, data: Frame) -> Frame:
        """Each row's `score`, `segment`, `shap_base` and `shap_<feature>`. A pandas frame keeps its index."""
        return like(data, self.score(data).to_frame(explain=True))

    def score(self, data: Frame) -> Scored:
        """The rows' scores, segments and SHAP values. Its `to_explanation()` is what the shap package plots."""
        return score(self.scorer, with_numbers(self.scorer.schema, data))

    def audience(self, reach: float = 0.1) -> AudienceReport:
        """The readable rule that best picks that share of visitors, measured on held-out rows."""
        return find(labelled(self.rows), SearchConfig(reach=reach))

    def __repr__(self) -> str:
        report = self.report
        return f"<Propensity of {report.target}: AUC {report.quality.auc.value:.3f}, {len(report.features)} features>"


def fit(
    data: Frame,
    config: PropensityConfig,
    progress: Progress = silent,
    *,
    test: Frame | None = None,
    previous: Scorer | None = None,
    learning: Callable[[Dataset], Learning] = own_rows,
    typed: bool = False,
) -> Propensity:
    """Raises NoSignal unless the model clearly beats the base rate on held-out rows.

    `test` gives those rows; otherwise they are of `data`, and the model learns from them once it has been measured.
    `previous` is the model being replaced: it is measured on the same rows, and segments of the same people keep its
    names. Where `data` is a sample, `learning` adds the rest of the rows to those that the trees are grown on.
    Unless the columns are already `typed`, numbers with a few stray words are read as numbers, as in a file.
    """
    progress("Choosing features")
    with announce_compiling(progress):
        dataset = prepare(data, config, test, typed=typed)
        return _fit(dataset, Learner(dataset, learning(dataset), config), config, progress, previous)


def _fit(
    dataset: Dataset, learner: Learner, config: PropensityConfig, progress: Progress, previous: Scorer | None
) -> Propensity:
    progress("Growing trees")
    size, trials = learner.try_out()

    progress("Measuring on held-out rows")
    exam = Exam.of(dataset, trials)
    quality, base_rate = exam.held_out.quality(exam.scores), exam.against_base_rate()
    moved = bool(config.time) and not dataset.has_test and has_moved(exam.held_out, exam.scores)
    gains = [base_rate.gain, *([exam.gain_at_own_rate()] if moved else [])]
    gate.require_signal(max(gains, key=lambda gain: gain.low), quality, dataset.leaks)
    replaced, notes = exam.against_previous(previous)
    notes += [moved_note(exam.held_out, exam.scores)] if moved else []

    trial = trials.boosters[LAST_QUARTER]
    if not dataset.has_test:
        progress("Growing trees on every row")
    booster = trial if dataset.has_test else learner.on_every_row(size, recent_first=moved)

    progress("Compiling SHAP values")
    everyone = np.ones(len(dataset.rows), bool)
    kept = sample(everyone, min(MAX_KEPT_ROWS, _MAX_KEPT_CELLS // len(dataset.schema.features)))
    rows, is_held_out, features = dataset.rows.take(kept), dataset.held_out[kept], readable(dataset, kept)
    served = _explain(booster, dataset, kept, config)
    blind = served if dataset.has_test else _explain(trial, dataset, kept, config)

    progress("Finding segments")
    segments = _find_segments(dataset, kept, blind, served, features, config, previous)
    scorer = _completed(served.scorer, segments.scorer, {} if dataset.has_test else trials.save())
    served = Scored(scorer, served.values, served.shap)
    log_odds = blind.scorer.base + blind.shap.sum(axis=1)
    log_odds += shift_to_rate(log_odds[is_held_out], rows.take(is_held_out)) if moved else 0
    names = pl.Series(segments.scorer.names).gather(segments.places)
    stored = kept_rows(dataset, kept, expit(log_odds), names, features, config)

    progress("Describing the features")
    described = _describe_features(served, rows, exam)
    report = PropensityReport(
        target=config.target,
        rows=len(dataset.rows),
        rate=np.average(dataset.rows.bought, weights=dataset.rows.weights * dataset.learned),
        rate_moved=moved,
        split=SplitReport(
            method=dataset.split.method,
            cross_fitted=exam.is_cross_fitted,
            learned=learner.count(),
            **dict(zip(PARTS, np.bincount(dataset.split.parts).tolist(), strict=True)),
        ),
        left_out=dataset.left_out,
        questions=_too_good(quality.auc.value, described) | dataset.questions,
        notes=(*dataset.examples.notes, *notes),
        trees=size.trees,
        depth=size.depth,
        quality=quality,
        base_rate=base_rate,
        logistic_regression=exam.against_logistic_regression(),
        previous=replaced,
        shap_error=gate.shap_error(scorer, dataset.rows.matrix[sample(dataset.held_out, gate.CHECKED_ROWS)]),
        gains=exam.held_out.gains(exam.scores),
        calibration=exam.held_out.calibration(exam.scores),
        features=described,
        scores=profiles.score_distribution(served.among(is_held_out), rows.weights[is_held_out]),
        segments=segments.report,
        audits=_audits(dataset, kept, stored, segments),
    )
    return Propensity(scorer, report, stored)


def _explain(booster: Booster, dataset: Dataset, kept: NDArray[np.intp], config: PropensityConfig) -> Scored:
    """The SHAP values of the kept rows, by a scorer that has no segments yet."""
    schema = dataset.schema
    tables, base = compile_trees(booster, schema.features)
    manifest = Manifest(reads=schema, base=base, offer=config.offer, segments=("everyone",))
    everyone = SegmentScorer(manifest.segments, np.zeros((1, len(schema.features))))
    scorer = Scorer(manifest, tables, everyone, bytes(booster.save_raw()))
    return Scored(scorer, dataset.values[kept], shap_values(schema, tables, dataset.rows.matrix[kept]))


def _completed(scorer: Scorer, segments: SegmentScorer, trials: dict[int, bytes]) -> Scorer:
    described = {"segments": segments.names, "forks": segments.forks, "needs": segments.needs}
    return Scorer(scorer.manifest.model_copy(update=described), scorer.tables, segments, scorer.xgboost_model, trials)


def _find_segments(
    dataset: Dataset,
    kept: NDArray[np.intp],
    blind: Scored,
    served: Scored,
    features: pl.DataFrame,
    config: PropensityConfig,
    previous: Scorer | None,
) -> Segments:
    examples = dataset.examples.take(kept)
    explained = Explained(
        blind.shap,
        features,
        examples.bought,
        dataset.held_out[kept],
        examples.weights,
        groups=dataset.split.groups[kept],
    )
    dates = tuple(feature.name for feature in dataset.schema.features if feature.kind == "date")
    return fit_segments(
        explained,
        SegmentsConfig(segments=config.segments, without=dates, seed=config.seed),
        previous=_former_segments(previous, examples.frame) if previous else None,
        refitted=None if served is blind else served.shap,
    )


def _former_segments(previous: Scorer, frame: pl.DataFrame) -> list[str] | None:
    """A feature that the data no longer has counts as missing, as it does on a page that has stopped sending it."""
    schema = previous.schema
    present = {fold(schema.renamed.get(column, column)) for column in frame.columns}
    absent = {name: pl.lit(None) for name in schema.names if fold(name) not in present}
    try:
        return [previous.segments.names[place] for place in score(previous, frame.with_columns(**absent)).nearest]
    except BadInput:
        return None


def _describe_features(scored: Scored, rows: Rows, exam: Exam) -> tuple[FeatureReport, ...]:
    importances = exam.importances(scored.scorer)
    columns = zip(scored.scorer.schema.features, scored.values, scored.shap.T, importances, strict=True)
    reports = [profiles.profile(feature, values, shap, rows, weight) for feature, values, shap, weight in columns]
    return tuple(sorted(reports, key=lambda report: -report.shap_importance.value))


def _too_good(auc: float, features: tuple[FeatureReport, ...]) -> dict[str, str]:
    """Several columns can give the outcome away together. If so, they are among those that the model needs most."""
    harms = {feature.name: feature.permutation_importance.value for feature in features}
    needed = [
        name for name in sorted(harms, key=lambda name: -harms[name])[:3] if harms[name] > max(harms.values()) / 10
    ]
    reason = f"the model leans on it, and is suspiciously good, with AUC {auc:.3f}"
    return dict.fromkeys(needed, reason) if auc >= LEAK_AUC else {}


def _audits(dataset: Dataset, kept: NDArray[np.intp], stored: pl.DataFrame, segments: Segments) -> tuple[Audit, ...]:
    if "sensitive" not in stored.columns:
        return ()
    is_held_out = dataset.held_out[kept]
    places, tested = kept[is_held_out], stored.filter(is_held_out)
    held_out = HeldOut(dataset.rows.bought[places], dataset.rows.weights[places], dataset.split.groups[places])
    visitors = tested["features"].struct.unnest()
    audiences = {name: select(rule, visitors) for name, rule in segments.report.audiences.items()}
    return tuple(
        Audit(
            column=labels.name,
            groups=audit.audit_groups(labels.filter(is_held_out), tested["score"].to_numpy(), held_out, audiences),
            proxies=audit.find_proxies(labels, dataset.schema, dataset.values[kept]),
        )
        for labels in stored["sensitive"].struct.unnest()
    )
