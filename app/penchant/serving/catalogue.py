"""The catalogue as a server holds it: plain tuples, since it may have a million items."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from sys import intern
from typing import Any, NamedTuple, Self

from penchant.storage.catalogue import changed_since
from penchant.storage.database import Database


class Listing(NamedTuple):
    """The fields of `domain.catalogue.Item`, in its order."""

    item: str
    name: str | None = None
    category: str | None = None
    price: float | None = None
    margin: float | None = None
    stock: int | None = None
    url: str | None = None
    image: str | None = None
    hidden: bool = False
    sensitive: bool = False


UNLISTED = Listing("")


@dataclass(slots=True)
class Catalogue:
    """Stock changes too often for a copy each time, so `listings` is updated in place, between two requests."""

    revisions: tuple[int, int] = (-1, -1)
    """Of the catalogue as a whole, and of its stock."""
    listings: dict[str, Listing] = field(default_factory=dict)
    """By folded id."""
    sensitive: frozenset[str] = field(init=False)

    def __post_init__(self) -> None:
        self.sensitive = frozenset(item for item, listing in self.listings.items() if listing.sensitive)

    def update(self, news: "Catalogue") -> None:
        self.listings.update(news.listings)
        self.revisions = news.revisions
        if any(listing.sensitive != (item in self.sensitive) for item, listing in news.listings.items()):
            self.sensitive = self.sensitive.difference(news.listings) | news.sensitive

    @classmethod
    def read(cls, database: Database) -> Self:
        """As it stands now, for work outside a server."""
        with database.read() as connection:
            return cls(listings=listings_of(changed_since(connection)))


def listings_of(rows: Iterable[Sequence[Any]]) -> dict[str, Listing]:
    """Equal texts, such as a category or an id and its folded form, are held once."""
    return {
        folded: Listing(folded if item == folded else item, name, category and intern(category), *rest)
        for folded, item, name, category, *rest in rows
    }
