"""Refuses metrics that could never be counted, since no event has their type."""

from difflib import get_close_matches

from sqlalchemy import Connection

from penchant.domain.experiments import Design, Metric
from penchant.storage.events import event_types
from penchant_models.errors import BadInput, Option

USUAL_TYPES = ("view", "cart", "display", "click", "purchase", "refund")
MAX_TYPES = 500
NEAR = 0.82
"""A similarity above that of `review` to `view`, and below that of `reveneu` to `revenue`."""


def is_known(connection: Connection, name: str) -> bool:
    event_type = Metric.named(name).event_type
    return event_type in USUAL_TYPES or event_types(connection, event_type, 1) == [event_type]


def refuse_if_misspelt(connection: Connection, name: str, field: str) -> None:
    """Refuses a metric that is not known, but is near to one that is."""
    if is_known(connection, name):
        return
    event_type = Metric.named(name).event_type
    types = [*USUAL_TYPES, *event_types(connection, "", MAX_TYPES)]
    known = {one: name.removesuffix(event_type) + one for one in types}
    if name == event_type:
        sums = (f"{measure}:{one}" for measure in ("count", "value") for one in types)
        known |= {one: one for one in ("conversion", "revenue", *sums)}
    else:
        known |= {"conversion": "count:purchase", "revenue": "revenue"}
    if near := get_close_matches(event_type, known, 1, NEAR):
        raise BadInput(f"No event counts as {name!r}, so it would always be 0. Did you mean {known[near[0]]!r}?", field)


def refuse_unknown(connection: Connection, design: Design, saved: Design | None, new_event: bool) -> None:
    """Checks the metrics that the `saved` design lacks. Only the deciding one must have been seen, or be confirmed."""
    for name in design.metrics:
        if saved is None or name not in saved.metrics:
            field = "metric" if name == design.metric else "guard" if name == design.guard else "also"
            refuse_if_misspelt(connection, name, field)
    if new_event or (saved and saved.metric == design.metric) or is_known(connection, design.metric):
        return
    raise BadInput(
        f"No event of the type {Metric.named(design.metric).event_type!r} has come yet, and without any the test can "
        f"have no result. If your site is about to send them, confirm that with {Option('new_event')}.",
        "metric",
    )
