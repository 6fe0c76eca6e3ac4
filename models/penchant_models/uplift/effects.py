"""Each arm's effect as a sum of trees, in the metric's own unit.

Trees first learn the outcome, whatever the arm. What is left of an outcome, signed by whether the row got the arm or
the control, is a noisy but unbiased reading of the effect, and further trees learn that: the R-learner of Nie and Wager
(2021, "Quasi-oracle estimation of heterogeneous treatment effects"). Effects are faint, so the model is a blend, with
weights of zero or more, of those trees after each stage and of the outcome's trees. The last wins where the effect
grows with the base rate. Weights are fitted to blind predictions, which also shrinks the effects to their true size.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import lsq_linear

from penchant_models.arrays import Flags, Floats
from penchant_models.propensity.compiler import compile_leaves
from penchant_models.propensity.missing import route_missing
from penchant_models.propensity.trees import scaled
from penchant_models.uplift.boosting import Stage, Staged, grow
from penchant_models.uplift.scorer import ArmTables
from penchant_models.uplift.study import FOLDS, Study

OUTCOME_STAGES = (
    Stage(20, 3, 0.2, 0.005),
    Stage(25, 3, 0.12, 0.005),
    Stage(60, 4, 0.1, 0.002),
    Stage(120, 5, 0.1, 0.001),
)
EFFECT_STAGES = (
    Stage(8, 4, 0.15, 0.01, least_gain=12),
    Stage(12, 4, 0.2, 0.01, least_gain=12),
    Stage(40, 2, 0.06, 0.05),
    Stage(50, 4, 0.08, 0.005, least_gain=4),
    Stage(120, 4, 0.08, 0.002, least_gain=2),
)
"""First only the splits that chance cannot explain, which find sharply bounded groups; then fainter ones."""
MOST_STRETCH = 2
"""The greatest weight in a blend. More could only be a fit to noise."""
MAX_WEIGHT = 100
"""The most that a row with a small chance of its arm counts while trees are grown."""


@dataclass(frozen=True, slots=True)
class Effect:
    """One arm's effect. Model `FOLDS` is the one that is served, and each other is blind to its fold."""

    outcome: Staged
    own: Staged
    blends: Floats
    """(models, 1 + 1 + stages) A constant, the weight of the outcome's trees, and that of each stage's sum."""
    readings: Floats
    """(rows) A doubly robust score: its mean over any rows that were picked blind is their mean effect."""
    blind: Floats
    """(rows) The effect that the model blind to the row predicts."""

    def compiled(self, study: Study, model: int) -> ArmTables:
        constant, of_outcome, *of_stages = self.blends[model].tolist()
        # A tree counts in the sum after its own stage and in every later one.
        factors = np.repeat(np.cumsum(of_stages[::-1])[::-1], np.diff([0, *self.own.ends])).tolist()
        weighed = list(zip(self.own.trees(model), factors, strict=True))
        weighed += [(tree, of_outcome) for tree in self.outcome.trees(model)] if of_outcome else []
        unit = float(study.outcomes.std())
        trees = [scaled(tree, factor / unit) for tree, factor in weighed if factor]
        if model == FOLDS:
            route_missing(trees, study.matrix, np.isnan(study.matrix).sum(axis=0))
        tables, mean = compile_leaves(trees, study.schema.features)
        return ArmTables(tables, unit, constant + unit * mean)


def expect(study: Study, among: Flags, seed: int) -> Staged:
    """Trees for the outcome of the rows `among`."""
    return grow(study, among, study.outcomes, _weights(study), OUTCOME_STAGES, 1, seed)


def untreated(study: Study, seed: int) -> tuple[Floats, Floats]:
    """Each row's outcome under the control: as a doubly robust score, and as blind trees predict it."""
    is_control, chances = study.assignment.arms == 0, study.assignment.chances
    predicted = expect(study, is_control, seed).blind[:, -1]
    predicted += np.average(study.outcomes - predicted, weights=is_control / chances)
    return predicted + is_control * (study.outcomes - predicted) / chances, predicted


def learn(study: Study, outcome: Staged, arm: int, seed: int) -> Effect:
    """The effect of an arm, given the trees for everyone's outcome."""
    (arms, chances), weights = study.assignment, _weights(study)
    side = (arms == arm).astype(float) - (arms == 0)
    left = study.outcomes - outcome.blind[:, -1]
    # Each side is centred on its own mean, so that a lucky surplus of rows in one arm is not taken for an effect.
    means = [np.average(left[arms == each], weights=1 / chances[arms == each]) for each in (0, arm)]
    mean, left = means[1] - means[0], left - np.where(arms == arm, means[1], means[0])
    readings = mean + side * left / chances
    own = grow(study, side != 0, 2 * side * left, weights, EFFECT_STAGES, 3, seed)

    parts = np.column_stack([outcome.blind[:, -1], own.blind])
    blends = np.array(
        [_blend(parts[study.folds != model], readings[study.folds != model]) for model in range(FOLDS + 1)]
    )
    blind = blends[study.folds, 0] + np.einsum("ij,ij->i", parts, blends[study.folds, 1:])
    return Effect(outcome, own, blends, readings, blind)


def _weights(study: Study) -> Floats:
    return np.minimum(1 / study.assignment.chances, MAX_WEIGHT)


def _blend(parts: Floats, readings: Floats) -> Floats:
    """The constant and weights that best predict the readings. The outcome's weight has the mean effect's sign."""
    signs = np.ones(parts.shape[1])
    signs[0] = np.sign(readings.mean())
    weights = (
        signs
        * lsq_linear((parts - parts.mean(axis=0)) * signs, readings - readings.mean(), (0, MOST_STRETCH), "bvls").x
    )
    return np.array([readings.mean() - parts.mean(axis=0) @ weights, *weights])


def evidence_of_differences(study: Study, effects: list[Effect]) -> float:
    """How many standard errors the readings rise with the blind predictions, over all arms.

    Each pair of folds counts twice, since each helps to predict the other. That doubles the variance where no effect
    differs, which is allowed for.
    """
    agreement = np.zeros(len(study.folds))
    for effect in effects:
        fold_means = np.bincount(study.folds, effect.blind) / np.maximum(np.bincount(study.folds), 1)
        agreement += (effect.blind - fold_means[study.folds]) * (effect.readings - effect.readings.mean())
    by_group = np.bincount(study.groups, agreement)
    return float(by_group.sum() / (np.sqrt(2 * by_group @ by_group) or 1))
