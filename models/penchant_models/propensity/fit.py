"""Training a propensity model: trees, their compiled SHAP values, segments, and an honest report."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray
from xgboost import Booster

from penchant_models.audiences import AudienceReport, SearchConfig, find
from penchant_models.audiences.selection import select
from penchant_models.compiling import announce_compiling
from penchant_models.config import Progress, silent
from penchant_models.errors import BadInput
from penchant_models.fitted import Fitted
from penchant_models.frames import Frame, like
from penchant_models.propensity import audit, gate, profiles
from penchant_models.propensity.batch import Scored, score, scores_of
from penchant_models.propensity.boosting import Learnable, Size, choose_size, grow
from penchant_models.propensity.compiler import compile_trees
from penchant_models.propensity.config import PropensityConfig
from penchant_models.propensity.dataset import Dataset, prepare, sample
from penchant_models.propensity.leaks import LEAK_AUC
from penchant_models.propensity.quality import HeldOut
from penchant_models.propensity.report import Audit, FeatureReport, PropensityReport, Rival, SplitReport
from penchant_models.propensity.rivals import logistic_scores
from penchant_models.propensity.rows import kept_rows, readable
from penchant_models.propensity.scorer import Manifest, Scorer
from penchant_models.propensity.split import CHOOSE, FIT, PARTS
from penchant_models.propensity.testable import labelled
from penchant_models.segments.config import SegmentsConfig
from penchant_models.segments.explained import Explained
from penchant_models.segments.fit import Segments
from penchant_models.segments.fit import fit as fit_segments
from penchant_models.segments.scorer import SegmentScorer
from penchant_models.values import fold

MAX_KEPT_ROWS = 200_000
_MAX_KEPT_CELLS = 20_000_000
_MAX_LOGISTIC_ROWS = 100_000
_MAX_PERMUTED_ROWS = 10_000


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
        return score(self.scorer, data)

    def audience(self, reach: float = 0.1) -> AudienceReport:
        """The readable rule that best picks that share of visitors, measured on held-out rows."""
        return find(labelled(self.rows), SearchConfig(reach=reach))

    def __repr__(self) -> str:
        report = self.report
        return f"<Propensity of {report.target}: AUC {report.quality.auc.value:.3f}, {len(report.features)} features>"


class Learning(NamedTuple):
    """The rows that fit the trees, those that choose their size, and both together."""

    fit: Learnable
    choose: Learnable
    both: Learnable


def _own_rows(dataset: Dataset) -> Learning:
    rows, parts = dataset.rows, dataset.split.parts
    return Learning(rows.take(parts == FIT), rows.take(parts == CHOOSE), rows.take(~dataset.held_out))


def fit(
    data: Frame,
    config: PropensityConfig,
    progress: Progress = silent,
    *,
    test: Frame | None = None,
    previous: Scorer | None = None,
    learning: Callable[[Dataset], Learning] = _own_rows,
) -> Propensity:
    """Raises NoSignal unless the model clearly beats the base rate on held-out rows.

    `test` gives those rows; otherwise a quarter of `data` is set aside. `previous` is the model being replaced: it is
    measured on the same rows, and segments of the same people keep its names. Where `data` is a sample, `learning`
    adds the rest of the rows to those that the trees are grown on.
    """
    progress("Choosing features")
    with announce_compiling(progress):
        dataset = prepare(data, config, test)
        progress("Growing trees")
        return _fit(dataset, *_grow(dataset, learning(dataset), config), config, progress, previous)


def _grow(dataset: Dataset, rows: Learning, config: PropensityConfig) -> tuple[Booster, Size]:
    size = choose_size(dataset.schema, rows.fit, rows.choose, config.depth, config.seed)
    own, choose = (
        dataset.rows.take(sample(among, _MAX_LOGISTIC_ROWS))
        for among in (~dataset.held_out, dataset.split.parts == CHOOSE)
    )
    return grow(dataset.schema, rows.both, size, config.seed, own, choose), size


def _fit(
    dataset: Dataset,
    booster: Booster,
    size: Size,
    config: PropensityConfig,
    progress: Progress,
    previous: Scorer | None,
) -> Propensity:
    schema, rows, parts, is_held_out = dataset.schema, dataset.rows, dataset.split.parts, dataset.held_out
    tested = rows.take(is_held_out)

    progress("Compiling SHAP values")
    tables, base = compile_trees(booster, schema.features)
    manifest = Manifest(reads=schema, base=base, offer=config.offer, segments=("everyone",))
    everyone = SegmentScorer(manifest.segments, np.zeros((1, len(schema.features))))
    classifier = Scorer(manifest, tables, everyone, bytes(booster.save_raw()))

    progress("Measuring on held-out rows")
    held_out = HeldOut(tested.bought, tested.weights, dataset.split.groups[is_held_out])
    scores, rate = scores_of(classifier, tested.matrix), np.average(rows.bought, weights=rows.weights * ~is_held_out)
    quality, base_rate = held_out.quality(scores), held_out.against(scores, np.full(len(scores), rate))
    gate.require_signal(base_rate.gain, quality, dataset.leaks)
    logistic = logistic_scores(schema, rows.take(sample(~is_held_out, _MAX_LOGISTIC_ROWS)), tested.matrix)
    replaced, notes = _against_previous(previous, dataset, held_out, scores)

    progress("Finding segments")
    kept = sample(np.ones(len(parts), bool), min(MAX_KEPT_ROWS, _MAX_KEPT_CELLS // len(schema.features)))
    features = readable(dataset, kept)
    scored = score(classifier, features)
    segments = _find_segments(dataset, kept, scored, features, config, previous)
    manifest = manifest.model_copy(update={"segments": segments.scorer.names})
    scorer = Scorer(manifest, tables, segments.scorer, classifier.xgboost_model)
    scored = Scored(scorer, scored.values, scored.shap)
    stored = kept_rows(dataset, kept, scored, features, config)

    progress("Describing the features")
    described = _describe_features(dataset, kept, scored, held_out)
    report = PropensityReport(
        target=config.target,
        rows=len(parts),
        rate=rate,
        split=SplitReport(method=dataset.split.method, **dict(zip(PARTS, np.bincount(parts).tolist(), strict=True))),
        left_out=dataset.left_out,
        questions=_too_good(quality.auc.value, described) | dataset.questions,
        notes=(*dataset.examples.notes, *notes),
        trees=size.trees,
        depth=size.depth,
        quality=quality,
        base_rate=base_rate,
        logistic_regression=held_out.against(scores, logistic),
        previous=replaced,
        shap_error=gate.shap_error(scorer, rows.matrix[sample(is_held_out, gate.CHECKED_ROWS)]),
        gains=held_out.gains(scores),
        calibration=held_out.calibration(scores),
        features=described,
        scores=profiles.score_distribution(stored.filter(split="held_out"), scorer.segments.names),
        segments=segments.report,
        audits=_audits(dataset, kept, stored, segments),
    )
    return Propensity(scorer, report, stored)


def _against_previous(
    previous: Scorer | None, dataset: Dataset, held_out: HeldOut, scores: NDArray[np.float64]
) -> tuple[Rival | None, list[str]]:
    if previous is None:
        return None, []
    try:
        former = score(previous, dataset.examples.frame.filter(dataset.held_out)).scores
    except BadInput as error:
        return None, [f"The live version cannot score this data, so it is not compared. {error.message}"]
    return held_out.against(scores, former), []


def _find_segments(
    dataset: Dataset,
    kept: NDArray[np.intp],
    scored: Scored,
    features: pl.DataFrame,
    config: PropensityConfig,
    previous: Scorer | None,
) -> Segments:
    examples = dataset.examples.take(kept)
    explained = Explained(
        scored.shap,
        features,
        examples.bought,
        dataset.held_out[kept],
        examples.weights,
        groups=dataset.split.groups[kept],
    )
    dates = tuple(feature.name for feature in dataset.schema.features if feature.kind == "date")
    former = _former_segments(previous, examples.frame) if previous else None
    return fit_segments(
        explained, SegmentsConfig(segments=config.segments, without=dates, seed=config.seed), previous=former
    )


def _former_segments(previous: Scorer, frame: pl.DataFrame) -> list[str] | None:
    """A feature that the data no longer has counts as missing, as it does on a page that has stopped sending it."""
    schema = previous.schema
    present = {fold(schema.renamed.get(column, column)) for column in frame.columns}
    absent = {name: pl.lit(None) for name in schema.names if fold(name) not in present}
    try:
        return score(previous, frame.with_columns(**absent)).segments.to_list()
    except BadInput:
        return None


def _describe_features(
    dataset: Dataset, kept: NDArray[np.intp], scored: Scored, held_out: HeldOut
) -> tuple[FeatureReport, ...]:
    permuted = sample(np.ones(len(held_out.bought), bool), _MAX_PERMUTED_ROWS)
    matrix = dataset.rows.matrix[np.flatnonzero(dataset.held_out)[permuted]]
    importances, rows = profiles.importances(scored.scorer, matrix, held_out.among(permuted)), dataset.rows.take(kept)
    columns = zip(dataset.schema.features, scored.values, scored.shap.T, importances, strict=True)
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
