"""Targeting changes what visitors do, so each decision says how much it counts when a model learns from the journal."""

from typing import TYPE_CHECKING

from penchant.domain.experiments import Experiment
from penchant.serving.snapshot import LivePlacement
from penchant_models.experiments.assignment import BUCKETS

if TYPE_CHECKING:
    from penchant.serving.choice import Treatment


def learning_weight(live: LivePlacement, audiences: list[str], treatment: "Treatment", visitor_id: str | None) -> float:
    """0 if an audience changed what the visitor saw, and otherwise 1 over the chance that none would.

    Those whom chance spared then stand for those whom it did not (Horvitz and Thompson 1952). An experiment without
    an audience treats all visitors alike, and so is no targeting, unless it is personal. Chances that move are
    weighed back to the split with which they began.
    """
    placement, default = live.placement, treatment.page[-1]
    if treatment.experience != default.name:
        return 0
    if not (treatment.holdback or live.experiments):
        return 1
    aimed_at = any(experience.is_for(audiences) for experience in treatment.page[:-1])
    chance = placement.holdback if aimed_at else 1
    for experiment in live.experiments:
        if experiment.audience in audiences:
            if treatment.content is not default.content or treatment.offers is not default.offers:
                return 0
            if experiment.shipment and treatment.enrolment:  # its holdback alone stands for the audience
                chance *= 0 if treatment.enrolment[1].position else experiment.shipment.holdback
            else:
                chance *= _chance_of_no_change(experiment, visitor_id)
    if treatment.enrolment and (chances := treatment.enrolment[1].chances):
        experiment, position = treatment.enrolment[0], treatment.enrolment[1].position
        if experiment.audience or experiment.allocation == "personal":
            chance *= chances[position] * sum(experiment.weights) / experiment.weights[position]
    return 1 / chance if chance else 0


def _chance_of_no_change(experiment: Experiment, visitor_id: str | None) -> float:
    bands = experiment.open_bands if visitor_id else ()
    return 1 - sum(len(band) for position, band in bands if experiment.arms[position].changes_the_page) / BUCKETS
