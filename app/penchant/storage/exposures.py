"""Each enrolled visitor's first exposure. A readout starts from these rows and never reads the decisions."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

import orjson
from sqlalchemy import (
    JSON,
    Column,
    ColumnElement,
    Connection,
    Double,
    Integer,
    Select,
    SmallInteger,
    Table,
    Text,
    exists,
    or_,
    select,
)

from penchant.domain.experiments import HOLDBACK, TEST, Exposure, Kept
from penchant.storage.experiments import experiments
from penchant.storage.metadata import Moment, metadata, pages, upsert

exposures = Table(
    "exposures",
    metadata,
    Column("experiment_id", Integer, primary_key=True, autoincrement=False),
    Column("phase", SmallInteger, primary_key=True),
    Column("visitor_id", Text, primary_key=True),
    Column("arm", SmallInteger, nullable=False),
    Column("bucket", SmallInteger, nullable=False),
    Column("at", Moment, nullable=False),
    Column("segment", Text),
    Column("value_bin", Text),
    Column("covariate", Double),
    Column("address_hash", Text),
    Column("groups", JSON(none_as_null=True)),
    Column("chances", JSON(none_as_null=True)),
    Column("facts", JSON(none_as_null=True)),
)

_FROM_JSON = "INSERT INTO exposures SELECT * FROM json_populate_recordset(NULL::exposures, %s) ON CONFLICT DO NOTHING"


def record(connection: Connection, batch: Sequence[Exposure]) -> None:
    """Store those that are a visitor's first, in one statement."""
    if not batch:
        return
    # Workers that insert in one order cannot deadlock. The sort is stable, so the earliest of a visitor stays first.
    rows = [exposure._asdict() for exposure in sorted(batch, key=lambda exposure: exposure[:3])]
    if connection.dialect.name == "sqlite":
        connection.execute(upsert(connection, exposures).on_conflict_do_nothing(), rows)
    else:
        connection.exec_driver_sql(_FROM_JSON, (orjson.dumps(rows).decode(),))


def kept(connection: Connection, experiment_id: int, visitor_ids: Sequence[str]) -> dict[str, Kept]:
    """The arms and chances of those of these visitors who are enrolled."""
    queries = (_arms(experiment_id).where(exposures.c.visitor_id.in_(some)) for some in pages(visitor_ids))
    return {visitor: Kept(*drawn) for query in queries for visitor, *drawn in connection.execute(query)}


def kept_after(connection: Connection, experiment_id: int, visitor_id: str, limit: int) -> dict[str, Kept]:
    """The arms and chances of the next `limit` enrolled visitors, in the order of their ids."""
    query = _arms(experiment_id).where(exposures.c.visitor_id > visitor_id).order_by(exposures.c.visitor_id)
    return {visitor: Kept(*drawn) for visitor, *drawn in connection.execute(query.limit(limit))}


def _arms(experiment_id: int) -> Select[*tuple[Any, ...]]:
    return select(*exposures.c["visitor_id", "arm", "chances"]).filter_by(experiment_id=experiment_id, phase=TEST)


def needs(visitor_id: ColumnElement[str], received_at: ColumnElement[datetime]) -> ColumnElement[bool]:
    """Tests whether a readout still counts an event. Pruning it would make early visitors look like non-buyers."""
    return exists().where(_counted(), exposures.c.visitor_id == visitor_id, exposures.c.at <= received_at)


def spent(journal_since: datetime) -> ColumnElement[bool]:
    """True of an exposure whose experiment is deleted, or whose readout is final and whose decision has expired.

    Until then an uplift model can learn from it.
    """
    is_deleted = ~exists().where(experiments.c.id == exposures.c.experiment_id).correlate(exposures)
    return ~exists().where(_counted()).correlate(exposures) & (is_deleted | (exposures.c.at < journal_since))


def stale_facts(journal_since: datetime) -> ColumnElement[bool]:
    """Tests whether an exposure still holds facts about its visitor, though their decision has expired."""
    return exposures.c.facts.is_not(None) & (exposures.c.at < journal_since)


def _counted() -> ColumnElement[bool]:
    return (experiments.c.id == exposures.c.experiment_id) & or_(
        (exposures.c.phase == TEST) & experiments.c.test_readout.is_(None),
        (exposures.c.phase == HOLDBACK) & experiments.c.holdback_readout.is_(None),
    )
