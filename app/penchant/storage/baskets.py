"""Association rules as an ordinary table, for analysts. A side's items are joined by a comma and a space."""

from sqlalchemy import Boolean, Column, Double, Integer, Table, Text

from penchant.storage.metadata import metadata
from penchant.storage.models import version_column

association_rules = Table(
    "association_rules",
    metadata,
    version_column(),
    Column("rule", Integer, primary_key=True, autoincrement=False),
    Column("antecedent", Text, nullable=False),
    Column("consequent", Text, nullable=False),
    Column("count", Integer, nullable=False),
    Column("support", Double, nullable=False),
    Column("confidence", Double, nullable=False),
    Column("lift", Double, nullable=False),
    Column("leverage", Double, nullable=False),
    Column("conviction", Double),
    Column("coverage", Double, nullable=False),
    Column("p_value", Double, nullable=False),
    Column("adjusted_p_value", Double, nullable=False),
    Column("significant", Boolean, nullable=False),
    Column("redundant", Boolean, nullable=False),
)
