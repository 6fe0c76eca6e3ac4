"""The items that the catalogue and the live models know, for people who type one by its name or misspell it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from itertools import islice

from penchant.operations.installation import Installation
from penchant.serving.snapshot import Snapshot
from penchant.storage import catalogue
from penchant_models.baskets.scorer import Scorer as BasketsScorer
from penchant_models.values import fold, item_key
from penchant_models.words import has_words, words_of

SUGGESTED = 30


@dataclass(frozen=True)
class KnownItems:
    installation: Installation
    snapshot: Snapshot

    def search(self, text: str, limit: int = SUGGESTED) -> dict[str, str]:
        """The names, by id, of items whose id or name holds each word of `text`. The catalogue's come first."""
        with self.installation.database.read() as connection:
            listed = {item.item: item.name or "" for item in catalogue.page(connection, text, limit, 0)}
        keys, words = set(map(item_key, listed)), words_of(text)
        learned = (pair for pair in self._learned() if has_words(words, *pair) and item_key(pair[0]) not in keys)
        return listed | dict(islice(learned, limit - len(listed)))

    def categories(self, text: str = "") -> list[str]:
        with self.installation.database.read() as connection:
            known = catalogue.categories(connection)
        words = words_of(text)
        return [category for category in known if has_words(words, category)]

    def resolve(self, texts: Iterable[str]) -> tuple[list[str], list[str]]:
        """Gives the id that each text means, and a note on each that is no known item, which stays as it was typed."""
        ids, notes = [], []
        for text in texts:
            near = {} if self._is_id(text) else self.search(text)
            named = [item for item, name in near.items() if sorted(words_of(name)) == sorted(words_of(text))]
            ids.append(named[0] if len(named) == 1 else text)
            if not self._is_id(ids[-1]):
                known = [f"{name} ({item})" if name else item for item, name in near.items()][:3]
                notes.append(f"No item has the id “{text}”.{_did_you_mean(known)}")
        return ids, notes

    def levels(self) -> dict[str, list[str]]:
        """The values that live models have learned, by each category's folded name. Rare ones are not among them."""
        found = defaultdict[str, list[str]](list)
        for schema in (getattr(model.scorer, "schema", None) for model in self.snapshot.models.values()):
            for feature in schema.features if schema else ():
                found[fold(feature.name)] += feature.levels
        return {name: levels for name, levels in found.items() if levels}

    def _is_id(self, text: str) -> bool:
        with self.installation.database.read() as connection:
            if catalogue.find(connection, [text]):
                return True
        codes = (getattr(source, "item_codes", None) for source in self.snapshot.offer_sources.values())
        return any(item_key(text) in each.by_id for each in codes if each)

    def _learned(self) -> Iterator[tuple[str, str]]:
        for source in self.snapshot.offer_sources.values():
            if isinstance(source, BasketsScorer):
                yield from source.named_items()
            elif manifest := getattr(source, "manifest", None):
                names = getattr(source, "item_names", {})
                yield from ((item, names.get(item_key(item), "")) for item in manifest.items)


def unknown_values(what: str, typed: Iterable[str], known: Iterable[str]) -> list[str]:
    """A note on each typed value that is not among the known ones, with those that it is most like."""
    by_words = {" ".join(words_of(value)): value for value in known}
    notes = []
    for text in typed:
        if (spelled := " ".join(words_of(text))) not in by_words:
            near = [by_words[match] for match in get_close_matches(spelled, by_words)]
            notes.append(f"“{text}” is not a known {what}.{_did_you_mean(near)}")
    return notes


def _did_you_mean(candidates: list[str]) -> str:
    return f" Did you mean {' or '.join(candidates)}?" if candidates else ""
