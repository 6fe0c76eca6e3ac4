"""Training an uplift model: effects, their compiled SHAP values, segments, and what targeting would earn."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import polars as pl

from penchant_models.arrays import Floats
from penchant_models.audiences.config import SearchConfig
from penchant_models.compiling import announce_compiling
from penchant_models.config import Progress, silent
from penchant_models.errors import NoSignal
from penchant_models.fitted import Fitted
from penchant_models.frames import Frame, as_ids, like
from penchant_models.propensity.columns import with_numbers
from penchant_models.propensity.kernel import shap_values
from penchant_models.propensity.rows import as_known
from penchant_models.uplift import effects, rules
from penchant_models.uplift.batch import Scored, score
from penchant_models.uplift.config import UpliftConfig
from penchant_models.uplift.effects import Effect
from penchant_models.uplift.evidence import Evidence
from penchant_models.uplift.policies import Policies, standing
from penchant_models.uplift.report import ArmReport, Driver, RuleReport, Tenth, UpliftReport
from penchant_models.uplift.scorer import Arm, Manifest, Scorer
from penchant_models.uplift.segments import find_segments
from penchant_models.uplift.study import FOLDS, Study, prepare

EFFECTS_DIFFER = 1.645
"""The evidence that is needed, in standard errors: a one-sided test at 5%."""


@dataclass(frozen=True, slots=True, repr=False)
class Uplift(Fitted):
    """Each arm's effect on each visitor, with the best arm after costs, a segment and exact reasons."""

    scorer: Scorer
    report: UpliftReport
    rows: pl.DataFrame
    """What the test says of each row, for later questions."""

    def predict(self, data: Frame) -> Frame:
        """Each row's `best_arm`, `effect_<arm>` and `segment`. A pandas frame keeps its index."""
        return like(data, self.score(data).to_frame())

    def explain(self, data: Frame) -> Frame:
        """As `predict`, with a `shap_<arm>_<feature>` for each arm and feature."""
        return like(data, self.score(data).to_frame(explain=True))

    def score(self, data: Frame) -> Scored:
        """The rows' `effects` and `gains`, as arrays with a column for each arm but the control."""
        return score(self.scorer, with_numbers(self.scorer.schema, data))

    def audience(self, reach: float | None = None, arm: str | None = None) -> RuleReport:
        """The readable rule that earns most with an arm, at that reach or at the one that pays best."""
        return rules.find(Evidence.of(self.rows), SearchConfig(), reach, arm).report

    def __repr__(self) -> str:
        return f"<Uplift on {self.report.metric}: {len(self.report.arms)} arms, {len(self.scorer.features)} features>"


def fit(data: Frame, config: UpliftConfig, progress: Progress = silent, *, typed: bool = False) -> Uplift:
    """Learns each arm's effect on each visitor from the rows of a randomised test.

    If effects do not differ beyond chance, the report says so and the model gives everybody the same arm. Raises
    BadInput if the arms were not given at random, and NoSignal if there is too little data. Unless the columns are
    already `typed`, numbers with a few stray words are read as numbers, as in a file.
    """
    progress("Checking the test")
    study = prepare(data, config, typed=typed)
    progress("Growing trees")
    outcome = effects.expect(study, np.ones(len(study.folds), bool), config.seed)
    learned = [effects.learn(study, outcome, arm, config.seed) for arm in range(1, len(study.arms))]
    with announce_compiling(progress):
        return _describe(study, learned, config, progress)


def _describe(study: Study, learned: list[Effect], config: UpliftConfig, progress: Progress) -> Uplift:
    progress("Compiling SHAP values")
    strength = effects.evidence_of_differences(study, learned)
    differ = strength > EFFECTS_DIFFER
    compiled = [effect.compiled(study, FOLDS) for effect in learned]
    shap = np.hstack([shap_values(study.schema, own.tables, study.matrix) for own in compiled])
    by_arm = shap.reshape(len(shap), len(compiled), -1)
    predicted = np.column_stack([own.base + own.unit * by_arm[:, arm].sum(axis=1) for arm, own in enumerate(compiled)])

    progress("Measuring what targeting earns")
    readings, blind = (np.column_stack([getattr(each, name) for each in learned]) for name in ("readings", "blind"))
    if not differ:
        predicted[:] = readings.mean(axis=0)
    features = as_known(study.schema, study.values, study.frame)
    gains = (config.value * each - study.costs[1:] for each in (readings, blind, predicted))
    evidence = Evidence(study.arms[1:], features, study.folds, study.groups, *gains)
    untreated, likelihood = effects.untreated(study, config.seed)
    policies, rule = Policies(evidence, study.arms[0], config.value * untreated, likelihood), None
    with suppress(NoSignal):
        rule = rules.find(evidence, SearchConfig(seed=config.seed)) if differ else None

    progress("Finding segments")
    own_shap, blind_shap = (shap, _blind_shap(study, learned)) if differ else (0 * shap, 0 * shap)
    segmenter, segments = find_segments(evidence, own_shap, blind_shap, readings, untreated, config)
    arms = zip(study.arms[1:], study.costs[1:], compiled, strict=True)
    manifest = Manifest(
        reads=study.schema,
        control=study.arms[0],
        arms=tuple(Arm(name=name, cost=cost, unit=own.unit, base=own.base) for name, cost, own in arms),
        value=config.value,
        segments=segmenter.names,
        needs=segmenter.needs,
        only_arm=None if differ else policies.best_single_arm,
    )
    importances = zip(study.schema.names, compiled[0].unit * abs(by_arm).mean(axis=(0, 1)), strict=True)
    report = UpliftReport(
        **config.model_dump(include={"metric", "value", "visitors_per_day"}),
        rows=len(shap),
        arms=_arms(study, evidence, readings),
        left_out=study.left_out,
        notes=study.notes,
        evidence=strength,
        effects_differ=differ,
        best_single_arm=policies.best_single_arm,
        policies=policies.compared(with_model=differ, rule=rule),
        over_best_single_arm=policies.over_best_single_arm(),
        qini=policies.qini(),
        rule=rule.report if rule else None,
        curve=policies.curve(),
        tenths=_tenths(evidence, readings, blind),
        drivers=tuple(Driver(feature=name, importance=size) for name, size in sorted(importances, key=lambda x: -x[1])),
        segments=segments,
    )
    rows = evidence.to_frame().with_columns(**{"customer_id": as_ids(study.frame[config.id])} if config.id else {})
    return Uplift(Scorer(manifest, [own.tables for own in compiled], segmenter), report, rows)


def _blind_shap(study: Study, learned: list[Effect]) -> Floats:
    """Each row's SHAP values by the models that did not see its fold."""
    shap = np.empty((len(study.folds), len(learned) * len(study.schema.features)))
    for fold in np.unique(study.folds).tolist():
        rows = study.matrix[study.folds == fold]
        each = [shap_values(study.schema, effect.compiled(study, fold).tables, rows) for effect in learned]
        shap[study.folds == fold] = np.hstack(each)
    return shap


def _arms(study: Study, evidence: Evidence, readings: Floats) -> tuple[ArmReport, ...]:
    given, chances = study.assignment
    return tuple(
        ArmReport(
            name=name,
            rows=np.count_nonzero(given == arm),
            mean=np.average(study.outcomes, weights=(given == arm) / chances),
            cost=study.costs[arm],
            effect=evidence.mean(readings[:, arm - 1]) if arm else None,
        )
        for arm, name in enumerate(study.arms)
    )


def _tenths(evidence: Evidence, readings: Floats, blind: Floats) -> tuple[Tenth, ...]:
    found = []
    for arm, measured, predicted in zip(evidence.arms, readings.T, blind.T, strict=True):
        tenths = (10 * standing(predicted, evidence.folds)).astype(int)
        for tenth, among in enumerate(tenths == np.arange(10)[:, None], 1):
            mean = evidence.mean(measured, among)
            found.append(Tenth(arm=arm, tenth=tenth, predicted=predicted[among].mean(), measured=mean))
    return tuple(found)
