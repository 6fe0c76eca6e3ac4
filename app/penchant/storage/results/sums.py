"""What results are made of: figures by hour and group."""

from collections import defaultdict
from datetime import datetime
from typing import NamedTuple, TypeAlias

from sqlalchemy import ColumnElement

from penchant.storage.results.groups import Group
from penchant.storage.results.stale import Part

FIGURES: dict[Part, tuple[str, ...]] = {
    "traffic": ("decisions", "sessions", "displays", "clicks"),
    "sales": ("conversions", "revenue"),
}

Sums: TypeAlias = defaultdict[tuple[int, Group], defaultdict[str, float]]
"""Figures by group and hour, which is counted from 1970."""


class Period(NamedTuple):
    start: datetime
    end: datetime

    def holds(self, moment: ColumnElement[datetime]) -> ColumnElement[bool]:
        return (moment >= self.start) & (moment < self.end)


def no_sums() -> Sums:
    return defaultdict(lambda: defaultdict(float))


def hour_of(moment: datetime) -> int:
    return int(moment.timestamp() // 3600)
