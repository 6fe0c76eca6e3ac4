"""A decision as results see it: the groups in which it counts, and the sources of its offers."""

from collections.abc import Iterator
from datetime import datetime
from functools import lru_cache
from typing import Literal, NamedTuple, TypeAlias

import orjson
from sqlalchemy import ColumnElement, Connection, Text, cast, select

from penchant.storage.decisions import decisions
from penchant.storage.stepping import stepping_over
from penchant_models.values import item_key

Grouping: TypeAlias = Literal["placement", "experience", "segment", "source"]
Group: TypeAlias = tuple[str, str, str]
"""The grouping, the placement and the name. Empty text stands for no placement or no name."""


class Made(NamedTuple):
    id: str
    at: datetime
    session_id: str
    visitor_id: str | None
    customer_id: str | None
    displayed: bool | None
    placement: str | None
    experience: str | None
    segment: str | None
    segments: str
    offers: str
    """JSON, as `segments` is. Many decisions have the same text, which is parsed once."""

    @property
    def groups(self) -> tuple[Group, ...]:
        """All but those of its sources."""
        return _groups(self.placement or "", self.experience, self.segment, self.segments)

    @property
    def sources(self) -> dict[str, Group]:
        """The group of each offer's source, by the item's key."""
        return sources_of(self.placement or "", self.offers)


def read_made(connection: Connection, *conditions: ColumnElement[bool]) -> Iterator[Made]:
    query = select(*decisions.c[Made._fields[:-2]], cast(decisions.c.segments, Text), cast(decisions.c.offers, Text))
    rows = connection.execute(query.where(*conditions)).all()
    return map(Made._make, rows)


def of_model(model: str) -> str:
    """The grouping by one model's segments."""
    return f"segment.{model}"


@lru_cache(4096)
def _groups(placement: str, experience: str | None, segment: str | None, segments: str) -> tuple[Group, ...]:
    names = {"placement": placement, "experience": experience, "segment": segment}
    with stepping_over("a decision's segments"):
        names |= {of_model(model): name for model, name in orjson.loads(segments).items()}
    return tuple((grouping, placement, name or "") for grouping, name in names.items())


@lru_cache(1024)
def sources_of(placement: str, offers: str) -> dict[str, Group]:
    with stepping_over("a decision's offers"):
        return {item_key(offer["item"]): ("source", placement, offer["source"]) for offer in orjson.loads(offers)}
    return {}
