"""The journal's displays: which decisions came into view.

Nearly every decision gets one, and as an event it would repeat all that the decision says. So a decision's first
display is a small row here, which lasts as long as the decision. Any other is an event.
"""

from sqlalchemy import Column, Integer, Table, Text

from penchant.storage.metadata import Moment, metadata

displays = Table(
    "displays",
    metadata,
    Column("at", Moment, nullable=False),
    Column("mark", Integer, nullable=False),
    Column("decision_id", Text, primary_key=True),
    sqlite_with_rowid=False,
    info={"partitioned": "displays"},
)
"""`at` is when the display was received. `mark` is a digest of its event's id, by which a repeat is known."""
