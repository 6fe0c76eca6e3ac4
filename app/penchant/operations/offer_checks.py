"""Parts of a placement that could never work: an unknown pinned item or attribute, and an experience that no one gets.

Only what a change brings in is refused, so that what is stored already never stands in the way of an edit.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from difflib import get_close_matches

from sqlalchemy import Connection

from penchant.domain.errors import NotFound
from penchant.domain.experiments import Arm
from penchant.domain.filters import TESTED_FIELDS
from penchant.domain.placements import Audience, Experience, Placement
from penchant.storage import catalogue
from penchant_models.audiences.implication import implies
from penchant_models.errors import BadInput
from penchant_models.values import item_key

COMPARED_ITEMS = 5000


def refuse_faults(
    connection: Connection, placement: Placement, before: Placement | None, audiences: Mapping[str, Audience]
) -> None:
    where = f"In the placement {placement.name!r}"
    earlier = before.experiences if before else ()
    refuse_unknown(connection, where, placement.experiences, earlier)
    known = {(hidden.name, first.name) for hidden, first in _unreachable(earlier, audiences)}
    for hidden, first in _unreachable(placement.experiences, audiences):
        if (hidden.name, first.name) not in known:
            alike = _covers(hidden, first, audiences)
            fix = "Give it another audience, or remove it" if alike else f"Move it above {first.name!r}"
            raise BadInput(
                f"{where}: the experience {hidden.name!r} can never be shown, since everyone in its audience gets "
                f"{first.name!r} first. {fix}.",
                "audience",
            )


def refuse_unknown(
    connection: Connection, where: str, parts: Iterable[Experience | Arm], before: Iterable[Experience | Arm]
) -> None:
    """Refuses a new pinned item or filtered attribute that the catalogue lacks, unless there is no catalogue yet."""
    (pinned, fields), (old_pinned, old_fields) = _named(parts), _named(before)
    pinned, fields = pinned - old_pinned, fields - old_fields - set(TESTED_FIELDS)
    if not (pinned or fields) or not catalogue.has_offers(connection):
        return
    listed = catalogue.find(connection, pinned)
    for item in sorted(item for item in pinned if item_key(item) not in listed):
        raise BadInput(f"{where}: the pinned item {item!r} is not in the catalogue. {_fix(connection, item)}", "pinned")
    attributes = catalogue.attribute_names(connection) if fields else []
    for field in sorted(fields.difference(attributes)):
        raise BadInput(f"{where}: {NotFound.among('attribute', field, [*TESTED_FIELDS, *attributes])}", "filter")


def _named(parts: Iterable[Experience | Arm]) -> tuple[set[str], set[str]]:
    given = [part.offers for part in parts if part.offers]
    fields = {field for rules in given if rules.filter for field in rules.filter.item_fields}
    return {item for rules in given for item in rules.pinned}, fields


def _fix(connection: Connection, typed: str) -> str:
    """Advice on an unknown item, which was probably misspelled or given by its name in place of its id."""
    found = catalogue.page(connection, typed, 3, 0)
    if not found:
        some = [*catalogue.page(connection, "", COMPARED_ITEMS, 0), *catalogue.page(connection, typed[:3], 1000, 0)]
        spelled = {item_key(text): item for item in some for text in (item.name, item.item) if text}
        found = [spelled[near] for near in get_close_matches(item_key(typed), spelled)]
    meant = dict.fromkeys(f"{item.item!r}" + (f" ({item.name})" if item.name else "") for item in found)
    return f"Did you mean {' or '.join(meant)}? If not, add it first." if meant else "Add it to the catalogue first."


def _unreachable(
    experiences: Sequence[Experience], audiences: Mapping[str, Audience]
) -> Iterator[tuple[Experience, Experience]]:
    """Each experience that another always comes before, with that other. The default is the holdback's in any case."""
    for place, later in enumerate(experiences[:-1]):
        if first := next((one for one in experiences[:place] if _covers(one, later, audiences)), None):
            yield later, first


def _covers(wide: Experience, narrow: Experience, audiences: Mapping[str, Audience]) -> bool:
    """Whether everyone who may get `narrow` may get `wide`."""
    held = [audiences[name].rule for name in narrow.audiences if name in audiences]
    needed = (audiences.get(name) for name in wide.audiences)
    is_picked = all(pick in narrow.picks for pick in wide.picks)
    return is_picked and all(one and any(implies(rule, one.rule) for rule in held) for one in needed)
