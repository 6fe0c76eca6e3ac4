"""Each propensity version's segments, as an ordinary table for analysts, and the titles that people gave them."""

from collections.abc import Collection

from sqlalchemy import Boolean, Column, Connection, Double, Integer, Table, Text, select

from penchant.domain.segments import Titles
from penchant.storage.documents import Documents
from penchant.storage.metadata import metadata
from penchant.storage.models import version_column

segments = Table(
    "segments",
    metadata,
    version_column(),
    Column("name", Text, primary_key=True),
    Column("rank", Integer, nullable=False),
    Column("share", Double, nullable=False),
    Column("rate", Double),
    Column("rate_low", Double),
    Column("rate_high", Double),
    Column("lift", Double),
    Column("above_average", Boolean, nullable=False),
    Column("description", Text, nullable=False),
    Column("rule", Text),
    Column("rule_precision", Double),
    Column("rule_recall", Double),
)
titles = Documents("segment_titles", "model", Titles)
"""Titles are kept by model, so that a title outlives the version."""


def given_titles(connection: Connection, model: str) -> dict[str, str]:
    return titles.all(connection).get(model, Titles()).by_segment


def names(connection: Connection, version_ids: Collection[int]) -> list[str]:
    return sorted(set(connection.scalars(select(segments.c.name).where(segments.c.version_id.in_(version_ids)))))
