"""An experiment's visitors one by one, as an allocation or an uplift model learns from them."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import Select, Text, cast, select

from penchant.domain.experiments import TEST, Experiment
from penchant.domain.versions import Version
from penchant.storage.decisions import decisions
from penchant.storage.exposures import exposures
from penchant.storage.tallies import enrolled_in, groups_of

_CHANCES = cast(exposures.c.chances, Text).label("chances")


def exposed(
    experiment: Experiment, end: datetime, crowded: Sequence[str], by: Version | None
) -> Select[*tuple[Any, ...]]:
    """The enrolled visitors, each with their arm, chances, covariate, segment and value bin."""
    columns = *exposures.c["visitor_id", "at", "arm", "covariate"], _CHANCES, *groups_of(by)
    return select(*columns).where(enrolled_in(experiment, TEST, end, crowded))


def facts_since(experiment: Experiment, start: datetime) -> Select[*tuple[Any, ...]]:
    query = select(exposures.c.visitor_id, cast(exposures.c.facts, Text).label("facts"))
    return query.filter_by(experiment_id=experiment.id, phase=TEST).where(exposures.c.at >= start)


def visitors(experiment: Experiment, end: datetime, crowded: Sequence[str]) -> Select[*tuple[Any, ...]]:
    """The enrolled visitors whose enrolling decision is still kept, each with their arm and its features."""
    enrolling = (decisions.c.visitor_id == exposures.c.visitor_id) & (decisions.c.at == exposures.c.at)
    features = cast(decisions.c.features, Text).label("features")
    return (
        select(*exposures.c["visitor_id", "arm"], _CHANCES, decisions.c.customer_id, features)
        .join_from(exposures, decisions, enrolling & (decisions.c.experiment == experiment.name))
        .where(enrolled_in(experiment, TEST, end, crowded))
    )
