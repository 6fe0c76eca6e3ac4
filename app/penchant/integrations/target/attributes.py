"""Value bins, segments and audiences as attributes of a Target profile."""

import re
import zlib
from collections.abc import Mapping
from functools import lru_cache
from typing import NamedTuple

from penchant.domain.errors import NotFound
from penchant.serving.catalogue import Catalogue
from penchant.serving.facts import Visitor, facts_of, value_bin
from penchant.serving.snapshot import Snapshot

VALUE_BIN = "penchant_value_bin"
NONE = "none"
"""Target ignores an empty value and would keep the old one."""


class TargetAudience(NamedTuple):
    """The visitors whose profile attribute equals a value: the one kind of rule whose spelling Adobe documents."""

    name: str
    attribute: str
    value: str

    @property
    def rule(self) -> dict[str, object]:
        return {"and": [{"profile": self.attribute, "equals": [self.value]}]}


@lru_cache(4096)
def attribute_name(kind: str, name: str) -> str:
    """Plain characters only. A name that loses any gains a checksum, so that no two become one."""
    plain = re.sub(r"[^\w-]", "_", name, flags=re.ASCII)[:80]
    return f"penchant_{kind}_{plain}" + ("" if plain == name else f"_{zlib.crc32(name.encode()):08x}")


def chosen_attributes(known: list[str], asked: tuple[str, ...]) -> list[str]:
    for name in asked:
        if name not in known:
            raise NotFound.among("attribute", name, known)
    if not known:
        raise NotFound("There is nothing for Target yet: train a propensity or clv model, or add an audience.")
    return list(dict.fromkeys(asked or known))


class Attributes:
    def __init__(self, snapshot: Snapshot, catalogue: Catalogue) -> None:
        self._snapshot, self._catalogue = snapshot, catalogue
        self.segments = {name: attribute_name("segment", name) for name in snapshot.propensity_scorers}
        self.audiences = {name: attribute_name("audience", name) for name in snapshot.rules}
        self.names = [*([VALUE_BIN] if snapshot.value_bin_tags else []), *self.segments.values()]
        self.names += self.audiences.values()

    def of(self, visitor: Visitor) -> Mapping[str, str]:
        """Works out attributes as a decision would. A customer with no known feature has no score or segment."""
        snapshot = self._snapshot
        facts = facts_of(snapshot, self._catalogue, visitor, None)
        known = not snapshot.known_features.isdisjoint(visitor.features.keys() - snapshot.event_counters)
        scored = snapshot.propensities.score(visitor.features, facts, explain=False) if known else {}
        matching = set(snapshot.matcher.matching(facts))
        return {
            VALUE_BIN: value_bin(snapshot, visitor.profile) or NONE,
            **{column: (scored[m]["segment"] if scored else None) or NONE for m, column in self.segments.items()},
            **{column: "true" if name in matching else "false" for name, column in self.audiences.items()},
        }
