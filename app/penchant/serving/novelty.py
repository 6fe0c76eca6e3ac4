"""Tells what a visitor has bought before from what is new to them, for an experience that asks for one or a mix."""

from math import ceil, inf

from penchant.serving.facts import Visitor
from penchant.serving.profiles import TRAINED
from penchant.serving.snapshot import Snapshot
from penchant_models.offers import Novelty


class Repeats:
    """Keeps count of one list's repeats. A sensitive item never counts as bought, so no list reveals that it was."""

    def __init__(
        self, novelty: Novelty, limit: int, snapshot: Snapshot, visitor: Visitor, sensitive: frozenset[str]
    ) -> None:
        self._novelty, self._sensitive, profile = novelty, sensitive, visitor.profile
        self._room = {"new": 0, "mix": ceil(limit / 2)}.get(novelty, inf)
        self._last_bought = (profile.last_bought(TRAINED) if profile else {}) | {
            item: at for at, item in visitor.purchases
        }
        self._histories = [
            history(text)
            for model in snapshot.models.values()
            if (history := getattr(model.scorer, "history", None)) and profile and (text := profile.of_model(model.tag))
        ]

    def objection(self, item: str) -> str | None:
        """Is asked last, since an item to which it does not object counts as on the list."""
        is_repeat = item in self._last_bought or any(had(item) for had in self._histories)
        if not is_repeat or item in self._sensitive:
            return "new to the customer" if self._novelty == "repeat" else None
        self._room -= 1
        return "bought before" if self._room < 0 else None

    def latest_first(self) -> list[str]:
        return sorted(filter(None, self._last_bought), key=lambda item: (-self._last_bought[item], item))
