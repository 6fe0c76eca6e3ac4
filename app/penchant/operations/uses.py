"""What uses what: models, audiences, placements and experiments, and the changes that their ties forbid."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Self

from sqlalchemy import Connection

from penchant.domain.errors import Conflict, NotFound
from penchant.domain.experiments import Arm, Design, Experiment
from penchant.domain.kinds import KINDS
from penchant.domain.placements import BEST_SELLERS, Audience, Placement
from penchant.storage import experiments, models, site
from penchant_models.errors import BadInput
from penchant_models.values import fold

VALUE_BIN = "customer.value_bin"
User = Audience | Placement | Design

_OF_MODELS = {
    "score": ("propensity model", {"propensity"}),
    "segment": ("propensity model", {"propensity", "uplift"}),
    "uplift": ("uplift model", {"uplift"}),
    "source": ("offer source", {name for name, kind in KINDS.items() if kind.scorer} - {"uplift"}),
}
"""Each use of a model, with what a message calls such a model, and the kinds that can serve it."""


def needs(user: User) -> Iterator[tuple[str, str]]:
    """The (noun, name) of each thing without which `user` would not work."""
    if isinstance(user, Audience):
        yield from _models_behind(user.rule.features)
        return
    arms: tuple[Arm, ...]
    audiences: list[str | None]
    if isinstance(user, Placement):
        experiences, arms, audiences = user.experiences, (), []
    else:
        yield "placement", user.placement
        experiences, arms, audiences = (), user.arms, [user.audience]
        if isinstance(user, Experiment) and user.shipment:  # the winner's needs are now the placement's own
            experiences, arms, audiences = (user.frozen, arms[:1], audiences) if user.frozen else ((), (), [])
    audiences += [name for experience in experiences for name in experience.audiences]
    offers = [*(experience.offers for experience in experiences), *(arm.offers for arm in arms)]
    read = _models_behind(fact for one in experiences for pick in one.picks for fact in pick.policy.reads)
    yield from (("folded model", name) for use, name in read if use in _OF_MODELS)
    yield from (("audience", name) for name in audiences if name)
    yield from (("source", name) for rules in offers if rules for name in rules.sources if name != BEST_SELLERS)


def _models_behind(features: Iterable[str]) -> Iterator[tuple[str, str]]:
    for feature in features:
        fact, dot, model = feature.partition(".")
        if dot and fact in ("score", "segment"):
            yield fact, model
        elif dot and fact == "uplift":
            yield fact, re.sub(r"\.(best_arm|effect).*", "", model)
        elif fold(feature).startswith(VALUE_BIN):
            yield "fact", fold(feature)


def _title(user: User) -> str:
    noun = "audience" if isinstance(user, Audience) else "placement" if isinstance(user, Placement) else "experiment"
    return f"the {noun} {user.name!r}"


@dataclass(frozen=True)
class Uses:
    kinds: dict[str, str]
    """Each model's kind."""
    audiences: dict[str, Audience]
    placements: dict[str, Placement]
    experiments: list[Experiment]
    main_value_model: str | None
    """The model that `customer.value_bin` means."""

    @classmethod
    def read(cls, connection: Connection) -> Self:
        kinds = {version.name: version.kind for version in models.versions(connection)}
        unfinished = [experiment for experiment in experiments.every(connection) if experiment.state != "stopped"]
        main = next(iter(models.live_names(connection, "clv")), None)
        return cls(kinds, site.audiences.all(connection), site.placements.all(connection), unfinished, main)

    def users_of(self, noun: str, name: str) -> list[User]:
        wanted = {(noun, name)}
        if noun == "model":
            wanted |= {*((use, name) for use in _OF_MODELS), ("fact", fold(f"{VALUE_BIN}.{name}"))}
            wanted |= {("folded model", fold(name))}  # as a policy names it
            wanted |= {("fact", VALUE_BIN)} if name == self.main_value_model else set()
        users: list[User] = [*self.audiences.values(), *self.placements.values(), *self.experiments]
        return [user for user in users if not wanted.isdisjoint(needs(user))]

    def refuse_if_used(self, noun: str, name: str) -> None:
        if users := self.users_of(noun, name):
            raise Conflict(f"The {noun} {name!r} cannot be deleted: it is used by {', '.join(map(_title, users))}.")

    def refuse_if_dangling(self, user: User) -> None:
        known = {
            "audience": list(self.audiences),
            "placement": list(self.placements),
            **{
                use: [name for name, kind in self.kinds.items() if kind in kinds]
                for use, (_, kinds) in _OF_MODELS.items()
            },
        }
        known["source"].insert(0, BEST_SELLERS)
        for noun, name in needs(user):
            if noun in known and name not in known[noun]:
                field = "model" if noun in _OF_MODELS and noun != "source" else noun
                called = _OF_MODELS[noun][0] if noun in _OF_MODELS else noun
                raise BadInput(f"In {_title(user)}: {NotFound.among(called, name, known[noun])}", field)

    def refuse_if_under_test(self, noun: str, name: str) -> None:
        """A running test's control is its placement as it stands, and its visitors are its audience as it stands."""
        for experiment in self.experiments:
            if experiment.state == "running":
                involved = {*needs(experiment), *needs(self.placements[experiment.placement])}
                if (noun, name) in involved:
                    raise Conflict(
                        f"Changing the {noun} {name!r} would bias {_title(experiment)}, which is running. "
                        "Stop the experiment first."
                    )
