"""A model's trials on the rows that they are blind to, beside other ways of scoring those rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from penchant_models.arrays import Floats
from penchant_models.errors import BadInput
from penchant_models.estimates import Estimate
from penchant_models.propensity import profiles
from penchant_models.propensity.batch import score
from penchant_models.propensity.boosting import Rows
from penchant_models.propensity.columns import encode, read_features
from penchant_models.propensity.dataset import Dataset, sample
from penchant_models.propensity.quality import HeldOut
from penchant_models.propensity.recency import shift_to_rate
from penchant_models.propensity.report import Rival
from penchant_models.propensity.rivals import logistic_scores
from penchant_models.propensity.scorer import Scorer
from penchant_models.propensity.trials import Trials

_MAX_LOGISTIC_ROWS = 100_000
_MAX_PERMUTED_ROWS = 10_000


@dataclass(frozen=True, slots=True)
class Exam:
    dataset: Dataset
    trials: Trials
    places: NDArray[np.intp]
    """The rows that measure, by their places in the dataset. The fields below are of these rows."""
    rows: Rows
    quarters: NDArray[np.intp]
    held_out: HeldOut
    scores: Floats

    @classmethod
    def of(cls, dataset: Dataset, trials: Trials) -> Self:
        places = np.flatnonzero(dataset.held_out | (len(trials.boosters) > 1))
        rows, quarters = dataset.rows.take(places), dataset.split.quarters[places]
        held_out = HeldOut(rows.bought, rows.weights, dataset.split.groups[places])
        return cls(dataset, trials, places, rows, quarters, held_out, trials.scores(rows.matrix, quarters))

    @property
    def is_cross_fitted(self) -> bool:
        return len(self.trials.boosters) > 1

    def against_base_rate(self) -> Rival:
        """Where every row measures, the rival is their own rate, which no other constant could beat."""
        rows = self.dataset.rows
        rate = np.average(rows.bought, weights=rows.weights * (~self.dataset.held_out | self.is_cross_fitted))
        return self.held_out.against(self.scores, np.full(len(self.scores), rate))

    def gain_at_own_rate(self) -> Estimate:
        """The gain over the base rate, if that and the trials were both told the rate of the rows that measure."""
        log_odds, rate = logit(self.scores), self.held_out.mean(self.rows.bought)[0]
        return self.held_out.gain(expit(log_odds + shift_to_rate(log_odds, self.rows)), np.full(len(log_odds), rate))

    def against_logistic_regression(self) -> Rival:
        dataset, rival = self.dataset, np.zeros(len(self.scores))
        for quarter in self.trials.boosters:
            known = dataset.split.quarters != quarter if self.is_cross_fitted else ~dataset.held_out
            learned, asked = dataset.rows.take(sample(known, _MAX_LOGISTIC_ROWS)), self.quarters == quarter
            rival[asked] = logistic_scores(dataset.schema, learned, self.rows.matrix[asked])
        return self.held_out.against(self.scores, rival)

    def against_previous(self, previous: Scorer | None) -> tuple[Rival | None, list[str]]:
        """Its served trees may have learned these very rows, so trial meets trial, unless the rows are test data."""
        if previous is None:
            return None, []
        frame = self.dataset.examples.frame[self.places]
        try:
            if self.dataset.has_test:
                return self.held_out.against(self.scores, score(previous, frame).scores), []
            matrix = encode(previous.schema, read_features(previous.schema, frame))
        except BadInput as error:
            return None, [f"The live version cannot score this data, so it is not compared. {error.message}"]
        former = Trials.of(previous)
        both = former.covers(self.quarters)
        return self.held_out.among(both).against(
            self.scores[both], former.scores(matrix[both], self.quarters[both])
        ), []

    def importances(self, scorer: Scorer) -> list[tuple[Estimate, Estimate]]:
        some = sample(np.ones(len(self.places), bool), _MAX_PERMUTED_ROWS)
        matrix, quarters = self.rows.matrix[some], self.quarters[some]
        return profiles.importances(scorer, self.trials, matrix, quarters, self.held_out.among(some))
