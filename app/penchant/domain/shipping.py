"""What shipping does to a placement's experiences, how that is undone, and how it outlives an older site file."""

from collections.abc import Container, Iterator, Sequence
from itertools import count

from pydantic import ValidationError

from penchant.domain.errors import Conflict
from penchant.domain.experiments import Arm, Experiences, Experiment, Shipment
from penchant.domain.names import MAX_NAME_LENGTH, with_suffix
from penchant.domain.placements import Experience, Pick, Placement
from penchant.domain.validation import first_complaint

PARTS = ("content", "offers")
"""What an arm can replace."""


def placed(placement: Placement, experiences: Experiences) -> Placement:
    try:
        return Placement(**dict(placement) | {"experiences": experiences})
    except ValidationError as error:
        raise Conflict(f"The placement {placement.name!r} cannot take that: {first_complaint(error)[1]}.") from None


def shipped(experiment: Experiment, shipment: Shipment, placement: Placement) -> tuple[Experiment, Placement]:
    """The experiment with its record of the ship, and the placement with the winner in it."""
    after = written(placement.experiences, experiment, shipment)
    recorded = shipment.model_copy(update={"before": placement.experiences, "after": after})
    return experiment.changed(state="shipped", shipment=recorded), placed(placement, after)


def written(experiences: Experiences, experiment: Experiment, shipment: Shipment) -> Experiences:
    """The experiences under which everybody whom the test was for gets what it shipped."""
    name, audience = experiment.name, experiment.audience
    for arm in (arm for arm in experiment.arms if arm.changes_the_page):
        if shipment.policy:
            pick = Pick(experiment=name, arm=arm.name, policy=shipment.policy)
            whom = Experience(name=_joined(name, arm.name), audience=audience, picks=(pick,))
            experiences = _with_arm(experiences, arm, whom)
        elif arm.name == shipment.winner:
            experiences = _with_arm(experiences, arm, Experience(name=name, audience=audience))
    return experiences


def _with_arm(experiences: Experiences, arm: Arm, whom: Experience) -> Experiences:
    """Gives the arm to the visitors whom `whom` is for, and changes nothing for anybody else.

    An experience that only they can get is changed in place. One that they share with others gets a copy for them,
    just above it. Where the last copies would all be alike, `whom` itself stands for them.
    """
    parts = {part: getattr(arm, part) for part in PARTS if getattr(arm, part) is not None}
    changed = [experience.model_copy(update=parts) for experience in experiences]
    is_theirs = [set(whom.conditions) <= set(experience.conditions) for experience in experiences]
    last = first_alike = next(place for place, one in enumerate(experiences) if one.is_for(whom.conditions))
    if not is_theirs[last]:
        while first_alike and not is_theirs[first_alike - 1] and _alike(changed[first_alike - 1], changed[last]):
            first_alike -= 1
    taken, result = {experience.name for experience in experiences}, []
    for place, (old, new) in enumerate(zip(experiences, changed, strict=True)):
        shared = whom if place == first_alike else _for_both(old, whom) if place < first_alike else None
        if shared and not is_theirs[place]:
            taken.add(name := _free(shared.name, taken))
            result.append(shared.model_copy(update={"name": name, "content": new.content, "offers": new.offers}))
        result.append(new if is_theirs[place] else old)
    return tuple(result)


def _for_both(one: Experience, other: Experience) -> Experience | None:
    """An empty experience for the visitors whom both are for, or None if they need two arms of one policy."""
    picks = (*one.picks, *other.picks)
    if len({pick.experiment for pick in picks}) < len(picks):
        return None
    audiences = tuple(dict.fromkeys((*one.audiences, *other.audiences)))
    name = _joined(one.name, other.name)
    return Experience(name=name, audience=next(iter(audiences), None), within=audiences[1:], picks=picks)


def _joined(first: str, second: str) -> str:
    return with_suffix(first, f"-{second[: MAX_NAME_LENGTH // 2]}".rstrip())


def _alike(one: Experience, other: Experience) -> bool:
    return all(getattr(one, part) == getattr(other, part) for part in PARTS)


def _free(name: str, taken: set[str]) -> str:
    names = (with_suffix(name, f"-{number}") if number > 1 else name for number in count(1))
    return next(one for one in names if one not in taken)


def _parts(experiences: Experiences) -> dict[tuple[str, str], object]:
    return {(experience.name, part): getattr(experience, part) for experience in experiences for part in PARTS}


def _differing_parts(old: Experiences, new: Experiences) -> Iterator[tuple[str, str, object, object]]:
    """The experience's name, the part, and its old and new value, of experiences that both have."""
    now = _parts(new)
    return ((*key, was, now[key]) for key, was in _parts(old).items() if now.get(key, was) != was)


def carried(old: Experiences, new: Experiences, onto: Experiences) -> tuple[Experiences, list[str]]:
    """Makes in `onto` the change that leads from `old` to `new`, as a three-way merge does.

    What `onto` has changed in its own way stays, and the names of those experiences come second.
    """
    result, had, has, own = _by_name(onto), _by_name(old), _by_name(new), []
    for name, part, was, now in _differing_parts(old, new):
        if name in result and getattr(result[name], part) == was:
            result[name] = result[name].model_copy(update={part: now})
        elif name in result and getattr(result[name], part) != now:
            own.append(name)
    for name in (name for name in had if name not in has and name in result):
        if result[name] == had[name]:
            del result[name]
        else:
            own.append(name)
    return _with_added(list(result.values()), new, has.keys() - had.keys()), list(dict.fromkeys(own))


def _with_added(experiences: list[Experience], source: Experiences, names: Container[str]) -> Experiences:
    """Adds the named ones of `source`, each above the first of those that it is above there."""
    for place, added in reversed(list(enumerate(source))):
        is_there = any(one.name == added.name or set(one.conditions) == set(added.conditions) for one in experiences)
        if added.name in names and not is_there:
            below = {one.name for one in source[place + 1 :]}
            places = (number for number, one in enumerate(experiences) if one.name in below)
            experiences.insert(next(places, len(experiences) - 1), added)
    return tuple(experiences)


def upheld(shipment: Shipment, live: Experiences, wanted: Experiences) -> Experiences:
    """`wanted`, but wherever it still has what was there before the ship, with what is `live` there now."""
    result, now = _by_name(wanted), _by_name(live)
    for name, part, was, _ in _differing_parts(shipment.before, shipment.after):
        if name in result and name in now and getattr(result[name], part) == was:
            result[name] = result[name].model_copy(update={part: getattr(now[name], part)})
    added = _by_name(shipment.after).keys() - _by_name(shipment.before).keys()
    return _with_added(list(result.values()), live, added)


def overwritten(shipment: Shipment, live: Experiences, wanted: Experiences) -> list[str]:
    """The experiences that are `live` as they were shipped, and would no longer be so."""
    before, after, now, then = (_parts(each).items() for each in (shipment.before, shipment.after, live, wanted))
    lost = (part for part in after if part not in before and part in now and part not in then)
    return list(dict.fromkeys(name for (name, _), _ in lost))


def withdrawn(
    experiment: Experiment, later: Sequence[Experiment], live: Experiences
) -> tuple[Experiences, list[str], list[Experiment]]:
    """The `live` experiences as if the test had never been shipped, and the names of those that stay as edited.

    The tests that were shipped `later` are written again without it, so that withdrawing one of them cannot bring it
    back. They come third.
    """
    assert experiment.shipment
    old, new, rewritten, edited = experiment.shipment.after, experiment.shipment.before, [], []
    for other in later:
        assert other.shipment
        before, own = carried(old, new, other.shipment.before)
        old, new = other.shipment.after, written(before, other, other.shipment)
        rewritten.append(other.changed(shipment=other.shipment.model_copy(update={"before": before, "after": new})))
        edited += own
    experiences, own = carried(old, new, live)
    return experiences, list(dict.fromkeys(edited + own)), rewritten


def _by_name(experiences: Experiences) -> dict[str, Experience]:
    return {experience.name: experience for experience in experiences}
