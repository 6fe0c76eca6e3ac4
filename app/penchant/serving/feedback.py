"""Targeting changes what visitors do, so each decision says how much it counts when a model learns from the journal."""

from typing import TYPE_CHECKING

from penchant.domain.experiments import Arm, Experiment
from penchant.serving.snapshot import LivePlacement
from penchant_models.experiments.assignment import BUCKETS

if TYPE_CHECKING:
    from penchant.serving.choice import Treatment


def learning_weight(live: LivePlacement, audiences: list[str], treatment: "Treatment", visitor_id: str | None) -> float:
    """0 if an audience changed what the visitor saw, and otherwise 1 over the chance that none would.

    Those whom chance spared then stand for those whom it did not (Horvitz and Thompson 1952). An experiment without
    an audience treats all visitors alike, and so is no targeting.
    """
    placement, default = live.placement, live.placement.experiences[-1]
    if treatment.experience != default.name:
        return 0
    if not (treatment.holdback or live.experiments):
        return 1
    aimed_at = any(experience.audience in audiences for experience in placement.experiences)
    chance = placement.holdback if aimed_at else 1
    for experiment in live.experiments:
        if experiment.audience in audiences:
            if treatment.content is not default.content or treatment.offers is not default.offers:
                return 0
            chance *= _chance_of_no_change(experiment, visitor_id, 1 if aimed_at else placement.holdback)
    return 1 / chance if chance else 0


def _chance_of_no_change(experiment: Experiment, visitor_id: str | None, chance_of_holdback: float) -> float:
    bands = experiment.open_bands if visitor_id else ()
    unchanged = sum(len(band) for position, band in bands if not _changes(experiment.arms[position])) / BUCKETS
    not_enrolled = 1 - sum(len(band) for _, band in bands) / BUCKETS
    return unchanged + not_enrolled * (chance_of_holdback if _changes(experiment.default_arm) else 1)


def _changes(arm: Arm | None) -> bool:
    return arm is not None and (arm.content is not None or arm.offers is not None)
