"""Each enrolled visitor's first exposure. A readout starts from these rows and never reads the decisions."""

from collections.abc import Sequence
from datetime import datetime

import orjson
from sqlalchemy import JSON, Column, ColumnElement, Connection, Double, Integer, SmallInteger, Table, Text, exists, or_

from penchant.domain.experiments import HOLDBACK, TEST, Exposure
from penchant.storage.experiments import experiments
from penchant.storage.metadata import Moment, metadata, upsert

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


def needs(visitor_id: ColumnElement[str], received_at: ColumnElement[datetime]) -> ColumnElement[bool]:
    """Tests whether a readout still counts an event. Pruning it would make early visitors look like non-buyers."""
    return exists().where(_counted(), exposures.c.visitor_id == visitor_id, exposures.c.at <= received_at)


def spent(journal_since: datetime) -> ColumnElement[bool]:
    """True of an exposure whose experiment is deleted, or whose readout is final and whose decision has expired.

    Until then an uplift model can learn from it.
    """
    is_deleted = ~exists().where(experiments.c.id == exposures.c.experiment_id).correlate(exposures)
    return ~exists().where(_counted()).correlate(exposures) & (is_deleted | (exposures.c.at < journal_since))


def _counted() -> ColumnElement[bool]:
    return (experiments.c.id == exposures.c.experiment_id) & or_(
        (exposures.c.phase == TEST) & experiments.c.test_readout.is_(None),
        (exposures.c.phase == HOLDBACK) & experiments.c.holdback_readout.is_(None),
    )
