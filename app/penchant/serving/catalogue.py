"""The catalogue as a server holds it: packed, since it may have a million items."""

from collections.abc import Hashable, Iterable, Mapping, Sequence
from functools import lru_cache, partial
from typing import Any, NamedTuple, Self

import msgpack

from penchant.domain.catalogue import FIELDS, Attribute
from penchant.storage.catalogue import changed_since
from penchant.storage.database import Database
from penchant_models.offers import ItemTable

UNPACKED_ITEMS = 20_000


class Listing(NamedTuple):
    """The fields of `domain.catalogue.Item`, in its order, and the stock revision that added the item."""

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
    attributes: Mapping[str, Attribute] | None = None
    added: int = 0

    @property
    def is_available(self) -> bool:
        return not self.hidden and (self.stock is None or self.stock > 0)

    def get(self, name: str) -> object:
        """The value of a field or of an attribute."""
        if name in FIELDS:
            return getattr(self, name)
        return self.attributes.get(name) if self.attributes else None


UNLISTED = Listing("")
_SENSITIVE, _ATTRIBUTES = map(Listing._fields[1:].index, ("sensitive", "attributes"))


class Catalogue:
    """Stock changes too often for a copy each time, so it is updated in place, between two requests."""

    def __init__(
        self,
        packed: dict[str, bytes] | None = None,
        sensitive: Iterable[str] = (),
        revisions: tuple[int, int] = (-1, -1),
        attributes: Iterable[str] = (),
    ) -> None:
        self.packed = packed or {}
        """Each `Listing` by its folded id. An id that is its own folded form is left out of it."""
        self.sensitive = frozenset(sensitive)
        self.attributes = set(attributes)
        """The names of the attributes that some item has, or had since the catalogue was last read whole."""
        self.revisions = revisions
        """The revisions of the catalogue as a whole, and of its stock."""
        self.listing = lru_cache(UNPACKED_ITEMS)(partial(unpacked, self.packed))
        """The listing of a folded id, or `UNLISTED`."""
        self.sieves: dict[Hashable, ItemTable[Any]] = {}
        """The sieves of the offer rules in use, which are kept up with the items."""
        self.newcomers: Mapping[object, Any] = {}
        """For each source of offers, its `newcomers.Newcomers`, which `welcome` keeps up."""
        self.unread: set[str] = set()
        """The folded ids of the items that have changed since `newcomers.welcome` last ran."""

    @classmethod
    def of(cls, rows: Iterable[Sequence[Any]], revisions: tuple[int, int] = (-1, -1)) -> Self:
        """Makes a catalogue from rows of the folded id and the fields of a listing."""
        packed, sensitive, attributes, pack = {}, [], set[str](), msgpack.Packer().pack
        for folded, item, *fields in rows:
            packed[folded] = pack((None if item == folded else item, *fields))
            if fields[_SENSITIVE]:
                sensitive.append(folded)
            attributes.update(fields[_ATTRIBUTES] or ())
        return cls(packed, sensitive, revisions, attributes)

    @classmethod
    def read(cls, database: Database) -> Self:
        """Reads the catalogue as it stands now, for work outside a server."""
        with database.read() as connection:
            return cls.of(changed_since(connection, 0, "added"))

    def update(self, news: "Catalogue") -> None:
        self.revisions = news.revisions
        if not news.packed:
            return
        self.packed.update(news.packed)
        self.unread.update(news.packed)
        self.attributes |= news.attributes
        self.listing.cache_clear()
        if news.sensitive != self.sensitive.intersection(news.packed):
            self.sensitive = self.sensitive.difference(news.packed) | news.sensitive
        for sieve in self.sieves.values():
            sieve.ask_again(news.packed)


def unpacked(packed: Mapping[str, bytes], folded: str) -> Listing:
    if folded not in packed:
        return UNLISTED
    item, *fields = msgpack.unpackb(packed[folded])
    return Listing(item or folded, *fields)
