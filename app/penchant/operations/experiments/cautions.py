"""What is allowed in a draft, but is more often a slip than meant."""

from collections.abc import Iterator

from penchant.domain.experiments import Design, Experiences, Metric
from penchant.domain.shipping import PARTS
from penchant.operations.experiments import metrics
from penchant.operations.installation import Installation
from penchant.storage.site import placements

_NOTHING_TO_COMPARE = "No arm replaces the content or the offers, so all of them show the usual page."


def of_draft(installation: Installation, draft: Design) -> list[str]:
    with installation.database.read() as connection:
        found = list(_of_arms(draft, placements.get(connection, draft.placement).experiences))
        if draft.guard and not metrics.is_known(connection, draft.guard):
            event_type = Metric.named(draft.guard).event_type
            found.append(f"No event of the type {event_type!r} has come yet, so the guardrail may never act.")
    return found


def _of_arms(draft: Design, experiences: Experiences) -> Iterator[str]:
    if not any(arm.changes_the_page for arm in draft.arms):
        yield _NOTHING_TO_COMPARE
    last = next(place for place, one in enumerate(experiences) if one.is_for((draft.audience,)))
    replaced = experiences[: last + 1]
    for arm in draft.arms[1:]:
        alike = (getattr(arm, part) in (None, getattr(one, part)) for one in replaced for part in PARTS)
        if arm.changes_the_page and all(alike):
            yield f"The arm {arm.name} shows just what the usual page does."
        elif arm.content == {} and any(one.content for one in replaced):
            yield f"The arm {arm.name} replaces the content with nothing, so its visitors get none."
