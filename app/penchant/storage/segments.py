"""Each propensity version's segments, as an ordinary table for analysts."""

from sqlalchemy import Boolean, Column, Double, Integer, Table, Text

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
