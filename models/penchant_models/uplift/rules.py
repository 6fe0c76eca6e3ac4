"""The readable rule that earns most by giving one arm to those whom it selects, and the control to the rest.

A rule is fitted to predicted gains, never to outcomes. To measure it, the same search is run on each fold with the
predictions that are blind to that fold, and what those rules gain there is put together.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from penchant_models.arrays import Flags, Floats
from penchant_models.audiences.bins import Bins
from penchant_models.audiences.climb import Climber
from penchant_models.audiences.config import SearchConfig
from penchant_models.audiences.kernels import Goal
from penchant_models.audiences.rule import Rule
from penchant_models.audiences.search import MAX_FEATURES, best_of_reach, promising
from penchant_models.audiences.selection import select
from penchant_models.errors import BadInput, NoSignal
from penchant_models.uplift.config import arm_called, arm_in_words
from penchant_models.uplift.evidence import PER, Evidence
from penchant_models.uplift.report import RuleReport
from penchant_models.values import fold

CONDITION_COST = 0.01
"""The share of what targeting can add that a condition must add."""
_ROWS, _RESTARTS = 10_000, 8
_FOLD_ROWS, _FOLD_RESTARTS = 4000, 2


class Found(NamedTuple):
    report: RuleReport
    gains: Floats
    """Each row's measured gain under the rule that was found blind to it."""


def find(evidence: Evidence, config: SearchConfig, reach: float | None = None, arm: str | None = None) -> Found:
    """The rule of that `reach`, or of the reach that pays best. By default it is for the arm that can gain most.

    Raises NoSignal if no rule is better than giving the arm to everybody, or to nobody.
    """
    place = int(evidence.predicted.clip(0).sum(axis=0).argmax())
    if arm is not None:
        place = evidence.arms.index(arm_called(arm, evidence.arms, "arm"))
    if unknown := [name for name in config.without if fold(name) not in map(fold, evidence.features.columns)]:
        known = ", ".join(evidence.features.columns)
        raise BadInput(f"There is no feature {unknown[0]!r}. The features are: {known}.", "without")
    unwanted = set(map(fold, config.without))
    features = evidence.features.drop(name for name in evidence.features.columns if fold(name) in unwanted)
    rng, gains = np.random.default_rng(config.seed), evidence.predicted[:, place]

    def search(among: Flags, gains: Floats, most: int, restarts: int) -> Rule | None:
        rows = np.sort(rng.permutation(np.flatnonzero(among))[:most])
        return _search(features[rows], gains[rows], config, reach, restarts, rng)

    rule = search(np.ones(len(gains), bool), gains, _ROWS, _RESTARTS)
    if rule is None:
        whom = "everybody" if gains.mean() > 0 else "nobody"
        raise NoSignal(f"No rule earns more than giving {arm_in_words(evidence.arms[place])} to {whom}.")
    chosen = np.zeros(len(gains), bool)
    for fold_rows in (evidence.folds == each for each in np.unique(evidence.folds)):
        own = search(fold_rows, evidence.blind[:, place], _FOLD_ROWS, _FOLD_RESTARTS)
        is_worth_it = evidence.blind[fold_rows, place].mean() > 0
        chosen[fold_rows] = select(own, features.select(own.features).filter(fold_rows)) if own else is_worth_it
    earned = evidence.measured[:, place] * chosen
    report = RuleReport(
        rule=rule,
        description=rule.describe(),
        arm=evidence.arms[place],
        reach=select(rule, features).mean(),
        gain=evidence.mean(PER * earned),
        over_everybody=evidence.mean(-PER * evidence.measured[:, place] * ~chosen),
    )
    return Found(report, earned)


def _search(
    features: pl.DataFrame,
    gains: Floats,
    config: SearchConfig,
    reach: float | None,
    restarts: int,
    rng: np.random.Generator,
) -> Rule | None:
    weights = np.full(len(gains), 1 / len(gains))
    at_stake = min(gains.clip(0).mean(), -gains.clip(None, 0).mean())
    if np.ptp(gains) < 1e-9 or not features.width or not (reach or at_stake):
        return None
    if features.width > MAX_FEATURES:
        features = features.select(promising(features, (gains - gains.mean()) * weights, weights, rng)[0])
    if reach:
        return best_of_reach(Bins(features), gains, weights, config.model_copy(update={"reach": reach}), restarts, rng)
    climber = Climber(Bins(features), gains * weights / at_stake, weights, config.max_clauses, config.max_conditions)
    rule = climber.search([Goal(0.0, CONDITION_COST)], restarts, rng)
    return rule if rule and gains[select(rule, features)].sum() > max(gains.sum(), 0) else None
