"""Writes a trained version as a draft, in short transactions. A killed run leaves nothing that can be seen."""

from datetime import datetime, timedelta
from itertools import chain

import polars as pl

from penchant.domain.errors import Conflict
from penchant.domain.versions import FORMAT, Version
from penchant.storage import models
from penchant.storage.database import Database
from penchant.storage.frames import insert_frame
from penchant.storage.past_orders import customer_purchases
from penchant.storage.privacy.version_rows import as_parquet
from penchant.storage.pruning import delete_draft
from penchant.training.run import Run, Trained
from penchant.training.stored import Origin, Stored


def write_draft(run: Run, trained: Trained, source: str, now: datetime) -> Stored:
    """The draft can be read like a version, and has the number 0."""
    origin = Origin(
        options=run.options.model_dump(mode="json"),
        notes=run.all_notes(),
        audiences=dict(trained.audiences),
        currency=run.history.currency,
        source=source,
    )
    parts = {
        "origin": origin.model_dump_json().encode(),
        "report": trained.report.model_dump_json().encode(),
        "scorer": trained.scorer.to_bytes() if trained.scorer else b"",
        **{f"rows/{name}": as_parquet(frame) for name, frame in trained.rows.items()},
        **run.history.by_name(),
    }
    with run.database.write() as connection:
        draft_id = models.add_draft(connection, run.name, trained.gate, now)
    for part, data in parts.items():
        for number, piece in models.pieces(data):
            with run.database.write() as connection:
                models.add_piece(connection, draft_id, part, number, piece)
    purchases = ((customer_purchases, frame) for frame in run.history.purchases())
    for table, frame in chain(trained.tables, purchases):
        insert_frame(run.database, table, frame.with_columns(version_id=pl.lit(draft_id)))
    _check_not_lost(run.database, draft_id, now)
    draft = Version(
        id=draft_id,
        name=run.name,
        kind=run.kind.name,
        version=0,
        live=False,
        gate=trained.gate,
        trained_at=now,
        format=FORMAT,
        replaced=None,
    )
    return Stored(run.database, draft)


def _check_not_lost(database: Database, draft_id: int, begun: datetime) -> None:
    """A restore deletes the draft's own row. Neither pruning nor an erasure would find what was written after that."""
    with database.read() as connection:
        if draft_id in models.drafts_before(connection, begun + timedelta(seconds=1)):
            return
    delete_draft(database, draft_id)
    raise Conflict("A backup was restored while the version was being stored. Train it again.")
