"""Tells what a visitor has bought before from what is new to them, for an experience that asks for one or a mix."""

from itertools import chain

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
        self._room = limit // 2 if novelty == "mix" else 0
        bought = chain(profile.earlier(TRAINED) if profile else (), visitor.purchases)
        self._last_bought = {item: at for at, item in bought}
        self._histories = [
            history(text)
            for model in snapshot.models.values()
            if (history := getattr(model.scorer, "history", None)) and profile and (text := profile.of_model(model.tag))
        ]

    def objection(self, item: str) -> str | None:
        if self._novelty == "repeat":
            return None if self._is_repeat(item) else "new to the customer"
        return "bought before" if self._room <= 0 and self._is_repeat(item) else None

    def count(self, item: str) -> None:
        """Notes an item that is on the list."""
        if self._novelty == "mix":
            self._room -= self._is_repeat(item)

    def _is_repeat(self, item: str) -> bool:
        return item not in self._sensitive and (item in self._last_bought or any(had(item) for had in self._histories))

    def latest_first(self) -> list[str]:
        return sorted(filter(None, self._last_bought), key=lambda item: (-self._last_bought[item], item))
