"""An experiment's visitors one by one, as an uplift model learns from them."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import Select, Text, cast, select

from penchant.domain.experiments import TEST, Experiment
from penchant.storage.decisions import decisions
from penchant.storage.exposures import exposures
from penchant.storage.tallies import enrolled_in


def visitors(experiment: Experiment, end: datetime, crowded: Sequence[str]) -> Select[*tuple[Any, ...]]:
    """Each with their arm, and the features of the decision that enrolled them, for as long as that is kept."""
    enrolling = (decisions.c.visitor_id == exposures.c.visitor_id) & (decisions.c.at == exposures.c.at)
    features = cast(decisions.c.features, Text).label("features")
    return (
        select(*exposures.c["visitor_id", "arm"], decisions.c.customer_id, features)
        .join_from(exposures, decisions, enrolling & (decisions.c.experiment == experiment.name))
        .where(enrolled_in(experiment, TEST, end, crowded))
    )
