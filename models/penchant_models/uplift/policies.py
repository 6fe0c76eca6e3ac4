"""What each way of giving out the arms would have earned in the test."""

import numpy as np
from numpy.typing import NDArray

from penchant_models.arrays import Floats
from penchant_models.estimates import Estimate
from penchant_models.uplift.evidence import PER, Evidence, best_arms
from penchant_models.uplift.report import GainPoint, Policy
from penchant_models.uplift.rules import Found

CURVE_SHARES = np.linspace(0, 1, 21)


class Policies:
    """`untreated` is what each row would have earned under the control, and `likelihood` its blind metric there."""

    def __init__(self, evidence: Evidence, control: str, untreated: Floats, likelihood: Floats) -> None:
        self._evidence, self._control, self._untreated = evidence, control, untreated
        self._best = int(evidence.measured.mean(axis=0).argmax())
        self._everybody = evidence.measured[:, self._best]
        self._chosen = best_arms(evidence.blind)
        self._by_model = evidence.gains_of(evidence.blind.argmax(axis=1) + 1)
        self._standing = standing(evidence.blind.max(axis=1), evidence.folds)
        self._likeliest = standing(likelihood, evidence.folds)

    @property
    def best_single_arm(self) -> str:
        return self._evidence.arms[self._best] if self._everybody.mean() > 0 else self._control

    def compared(self, *, with_model: bool, rule: Found | None) -> tuple[Policy, ...]:
        """The likeliest buyers are as many as the model treats, or a third if it treats nearly all or none."""
        arm, treated = self._evidence.arms[self._best], float((self._chosen > 0).mean())
        share = treated if with_model and 0.05 < treated < 0.95 else 1 / 3
        policies = [
            self._policy("nobody", self._control, 0, 0 * self._everybody),
            self._policy("everybody", arm, 1, self._everybody),
            self._policy("likeliest", arm, share, self._everybody * (self._likeliest < share)),
        ]
        if with_model:
            policies.append(self._policy("model", None, treated, self._evidence.gains_of(self._chosen)))
        if rule:
            policies.append(self._policy("rule", rule.report.arm, rule.report.reach, rule.gains))
        return tuple(policies)

    def over_best_single_arm(self) -> Estimate:
        single = self._everybody * (self._everybody.mean() > 0)
        return self._evidence.mean(PER * (self._evidence.gains_of(self._chosen) - single))

    def curve(self) -> tuple[GainPoint, ...]:
        return tuple(
            GainPoint(
                share=share,
                model=self._evidence.mean(PER * self._by_model * (self._standing < share)),
                likeliest=PER * np.mean(self._everybody * (self._likeliest < share)),
            )
            for share in CURVE_SHARES
        )

    def qini(self) -> Estimate:
        return self._evidence.mean(PER * (self._by_model - self._by_model.mean()) * (0.5 - self._standing))

    def _policy(self, name: str, arm: str | None, treated: float, gains: Floats) -> Policy:
        earns, gain = (self._evidence.mean(PER * each) for each in (self._untreated + gains, gains))
        return Policy.model_validate({"name": name, "arm": arm, "treated": treated, "earns": earns, "gain": gain})


def standing(scores: Floats, folds: NDArray[np.intp]) -> Floats:
    """Each row's place in its fold, from near 0 for the greatest score to near 1. Ties are broken at random.

    Each fold has a model of its own, so scores are not compared across them.
    """
    places = np.empty(len(scores))
    for fold in np.unique(folds):
        rows = np.random.default_rng(0).permutation(np.flatnonzero(folds == fold))
        places[rows[np.argsort(-scores[rows], kind="stable")]] = (np.arange(len(rows)) + 0.5) / len(rows)
    return places
