"""What an audience tool's webhook comes to, whichever tool it is."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Annotated, Any, NamedTuple, TypeAlias

import orjson
from pydantic import AfterValidator, BaseModel, ConfigDict, ValidationError
from pydantic.alias_generators import to_camel

from penchant.domain.decisions import MAX_ID, MAX_TEXT
from penchant.domain.events import Event
from penchant.domain.validation import first_complaint
from penchant.integrations.ignored import PassedOver
from penchant.serving.events import EARLIEST
from penchant_models.errors import BadInput
from penchant_models.values import Value, fold

MAX_MESSAGES = 5000
MAX_DEPTH = 8


def _in_utc(moment: datetime) -> datetime:
    moment = moment if moment.tzinfo else moment.replace(tzinfo=UTC)
    if not EARLIEST <= moment < datetime(9999, 1, 1, tzinfo=UTC):
        raise ValueError("a time must be after 1970, and before 9999")
    return moment.astimezone(UTC)


Time = Annotated[datetime, AfterValidator(_in_utc)]
"""UTC, if it names no zone."""


class Foreign(BaseModel):
    """Another system's JSON, of which only some fields matter here."""

    model_config = ConfigDict(alias_generator=to_camel, defer_build=True)


class Fact(NamedTuple):
    name: str
    """`traits.NAME` or `audiences.NAME`, folded."""
    value: Value
    at: datetime | None
    """None if the sender does not say."""


class Report(NamedTuple):
    """What one message says of a customer."""

    customer_id: str
    facts: list[Fact]


class Deletion(NamedTuple):
    customer_id: str
    at: datetime


Found: TypeAlias = Sequence[Report | Event | Deletion | PassedOver]


@dataclass
class News:
    reports: list[Report] = field(default_factory=list)
    purchases: list[Event] = field(default_factory=list)
    deletions: list[Deletion] = field(default_factory=list)
    ignored: list[PassedOver] = field(default_factory=list)
    refusals: list[BadInput] = field(default_factory=list)


def read(body: bytes, translate: Callable[[Any], Found]) -> News:
    """Reads one message or an array. A bad one costs only itself, since senders do not repeat what was refused."""
    news = News()
    for place, message in _messages(body):
        try:
            found = translate(message)
        except ValidationError as error:
            where, fault = first_complaint(error, *place)
            news.refusals.append(BadInput(f"{where or 'The body'}: {fault}.", where or None))
        except BadInput as error:
            news.refusals.append(error)
        else:
            news.reports += [part for part in found if isinstance(part, Report)]
            news.purchases += [part for part in found if isinstance(part, Event)]
            news.deletions += [part for part in found if isinstance(part, Deletion)]
            news.ignored += [part for part in found if isinstance(part, PassedOver)]
    return news


def _messages(body: bytes) -> Sequence[tuple[tuple[int, ...], Any]]:
    try:
        sent = orjson.loads(body)
    except orjson.JSONDecodeError as error:
        raise BadInput(f"The body: invalid JSON: {error}.") from None
    messages = [((place,), one) for place, one in enumerate(sent)] if isinstance(sent, list) else [((), sent)]
    if len(messages) > MAX_MESSAGES or not all(isinstance(message, dict) for _, message in messages):
        raise BadInput(f"The body must be a JSON object, or an array of at most {MAX_MESSAGES:,} objects.")
    return messages


def membership(audience: str, is_member: bool, at: datetime | None, until: datetime | None = None) -> Fact:
    """The fact that a customer is in an audience or not. If the membership lapses, its value is that Unix time."""
    return Fact(f"audiences.{fold(audience)}", until.timestamp() if is_member and until else is_member, at)


def traits(values: Mapping[str, Any], at: datetime | None, prefix: str = "traits") -> Iterator[Fact]:
    """A nested object gives dotted names. A list or a very long text, which no rule could test, counts as missing."""
    for key, value in values.items():
        name = f"{prefix}.{fold(key)}"
        if len(name) > MAX_ID or not name.isprintable() or name.count(".") > MAX_DEPTH:
            continue
        if isinstance(value, dict):
            yield from traits(value, at, name)
        else:
            testable = not isinstance(value, list) and not (isinstance(value, str) and _is_unfit(value))
            yield Fact(name, value if testable else None, at)


def _is_unfit(text: str) -> bool:
    return len(text) > MAX_TEXT or "\0" in text
