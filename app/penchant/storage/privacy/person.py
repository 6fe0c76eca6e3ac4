"""Whose a row is.

A journal row without a customer belongs to the customer last named before it in its session, or else to the first
named after it.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from sqlalchemy import Table

from penchant.domain.people import ID_COLUMNS, IdKind
from penchant.storage.decisions import decisions
from penchant.storage.events import events

JOURNAL = decisions, events


class Found(NamedTuple):
    table: Table
    row: dict[str, Any]
    owner: str | None = None
    """The customer whose journal row it is."""


@dataclass
class Person:
    ids: dict[IdKind, set[str]] = field(default_factory=lambda: {kind: set() for kind in ID_COLUMNS})
    """The ids that are this person's alone."""
    rows: list[Found] = field(default_factory=list)
    borrowed: list[Found] = field(default_factory=list)
    """Customers' rows that only name this visitor's device. They lose that id, and stay."""
    shared_sessions: set[str] = field(default_factory=set)
    shared_devices: set[str] = field(default_factory=set)


def with_owners(rows: Iterable[Found]) -> list[Found]:
    """Journal rows in order of time, each with the customer whose it is."""
    ordered = sorted(rows, key=lambda found: found.row["at"])
    current = {row["session_id"]: row["customer_id"] for _, row, _ in reversed(ordered) if row["customer_id"]}
    owned = []
    for table, row, _ in ordered:
        if row["customer_id"] or row["session_id"] is None:
            current[row["session_id"]] = row["customer_id"]
        owned.append(Found(table, row, current.get(row["session_id"])))
    return owned
