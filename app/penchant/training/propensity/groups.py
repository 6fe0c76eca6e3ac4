"""Each sensitive group's share of any audience."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta

import numpy as np
import polars as pl
from numpy.typing import NDArray

from penchant.domain.audit import AudienceAudit
from penchant.domain.placements import Audience
from penchant.storage import training_queries
from penchant.training.sent import as_texts, likely_kind, typed
from penchant.training.sessions import gather
from penchant.training.stored import Stored
from penchant_models.audiences.selection import select
from penchant_models.propensity.audit import MIN_GROUP_ROWS, group_labels, group_shares
from penchant_models.propensity.quality import HeldOut
from penchant_models.propensity.split import hash_rows
from penchant_models.propensity.testable import testable
from penchant_models.values import fold

PERIOD = timedelta(days=30)
MOST_DECISIONS = 100_000

Members = dict[str, NDArray[np.bool_]]


def audit_audiences(model: Stored, audiences: Sequence[Audience], now: datetime) -> list[AudienceAudit]:
    """An audience is left out if the model's rows lack what it tests, and pages do not send the column."""
    rows = model.rows("sample").filter(split="held_out")
    known = testable(rows, model.version.name)
    members = {
        audience.name: select(audience.rule, pl.DataFrame({name: known[fold(name)] for name in audience.rule.features}))
        for audience in audiences
        if all(fold(name) in known for name in audience.rule.features)
    }
    held_out = HeldOut(rows["outcome"].to_numpy(), rows["weight"].to_numpy(), rows["group"].to_numpy())
    sensitive = rows["sensitive"].struct.unnest()
    found = [audit for labels in sensitive for audit in _audits("training", labels, held_out, members)]
    others = [audience.name for audience in audiences if audience.name not in members]
    return [*found, *(_in_journal(model, sensitive.columns, others, now) if others else ())]


def _in_journal(model: Stored, columns: list[str], audiences: list[str], now: datetime) -> Iterator[AudienceAudit]:
    """A row for each session, which is in an audience if any of its decisions was."""
    decisions = gather(model.database, training_queries.latest_decisions(now - PERIOD, MOST_DECISIONS))
    sessions = decisions.group_by("session_id", maintain_order=True).agg(
        pl.first("features"), pl.col("audiences").str.json_decode(pl.List(pl.String)).explode()
    )
    members = {name: sessions["audiences"].list.contains(name).to_numpy() for name in audiences}
    texts, ones = as_texts(sessions["features"], map(fold, columns)), np.ones(len(sessions))
    for column in columns:
        if (sent := texts[fold(column)]).count() >= MIN_GROUP_ROWS:
            labels = group_labels(typed(sent, likely_kind(sent)).alias(column))
            held_out = HeldOut(ones > 0, ones, hash_rows(sessions, ["session_id"]))
            yield from _audits("journal", labels, held_out, members)


def _audits(source: str, labels: pl.Series, held_out: HeldOut, members: Members) -> Iterator[AudienceAudit]:
    for name, inside in members.items():
        about = {"audience": name, "column": labels.name, "source": source, "members": int(inside.sum())}
        yield AudienceAudit.model_validate(about | {"groups": group_shares(labels, held_out, inside)})
