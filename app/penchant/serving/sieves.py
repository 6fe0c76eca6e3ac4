"""How sources skip in bulk what one list's last filter would turn away.

A filter's values may change with every request, so no verdict is kept. What is kept is each tested field as a column:
for every item of a source, the number of its value among the field's distinct values. A condition is then tried on
those few, and one `take` gives the answer for all the items.
"""

from array import array
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import reduce
from itertools import islice
from math import nan
from operator import and_, or_
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from penchant.serving.catalogue import Catalogue, unpacked
from penchant_models.audiences.rule import COMPARISONS, Condition, levels_of, number_of
from penchant_models.offers import ItemCodes, ItemTable

STEPS_A_REQUEST = 10
"""A column that was not prepared is filled by the requests that use it, a part each."""
_MISSING, _UNREACHED = 0, 1

Flags = NDArray[np.bool_]


class Column(ItemTable[np.intp]):
    """One field of the catalogue: for each of a source's items, the number of its value among the distinct values."""

    def __init__(self, packed: Mapping[str, bytes], field: str) -> None:
        super().__init__(
            lambda item: self._place_of(item if field == "item" else unpacked(packed, item).get(field)), np.intp
        )
        self._places: dict[str, int] = {}
        self._numbers = array("d", [nan, nan])
        self._with_level: dict[str, list[int]] = {}
        self._unfinished = WeakKeyDictionary[ItemCodes, Iterator[None]]()

    def passing(self, test: Condition, codes: ItemCodes) -> Flags:
        places = self._so_far(codes)
        if test.is_comparison:
            passes: Flags = COMPARISONS[test.op](np.frombuffer(self._numbers), test.threshold)
        else:
            passes = self._among(test.levels) if test.op == "in" else ~self._among(test.levels)
        passes[_MISSING], passes[_UNREACHED] = False, True
        return passes.take(places)

    def outside(self, levels: Collection[str], codes: ItemCodes) -> Flags:
        """Flags the items whose value is none of `levels`. Unlike `not_in`, it flags those without a value too."""
        places = self._so_far(codes)
        return (~self._among(levels)).take(places)

    def _among(self, levels: Collection[str]) -> Flags:
        found = np.zeros(len(self._numbers), np.bool_)
        found.put([place for level in levels for place in self._with_level.get(level, ())], True)
        return found

    def _so_far(self, codes: ItemCodes) -> NDArray[np.intp]:
        if codes not in self._tables:
            self._unfinished[codes] = self.prepare(codes)
        steps = self._unfinished.get(codes)
        if steps and len(list(islice(steps, STEPS_A_REQUEST))) < STEPS_A_REQUEST:
            del self._unfinished[codes]
        return self._tables[codes]

    def _place_of(self, value: object) -> int:
        if (levels := levels_of(value)) is None:
            return _MISSING
        if (key := repr(value)) not in self._places:
            self._places[key], number = len(self._numbers), number_of(value)
            self._numbers.append(nan if number is None else number)
            for level in levels:
                self._with_level.setdefault(level, []).append(self._places[key])
        return self._places[key]


@dataclass(frozen=True, slots=True)
class Tested:
    """A field or attribute that a filter tests."""

    field: str

    def sieve(self, catalogue: Catalogue) -> Column:
        if not isinstance(column := catalogue.sieves.get(self), Column):
            column = catalogue.sieves[self] = Column(catalogue.packed, self.field)
        return column


class ListSieve:
    """The sieve of one list. `filters` are rules as lists of clauses, and `candidates` are folded ids."""

    def __init__(
        self,
        catalogue: Catalogue,
        in_range: ItemTable[np.bool_] | None,
        filters: Sequence[list[list[Condition]]],
        candidates: Collection[str] | None,
        narrows: bool,
    ) -> None:
        self._catalogue, self._in_range, self._filters, self._candidates = catalogue, in_range, filters, candidates
        self.narrows = narrows
        """Whether the list has a limit for each category."""
        self.full_categories: frozenset[str] = frozenset()
        """The categories of which the list has enough. A source is asked anew when this set is replaced."""

    def flags(self, codes: ItemCodes) -> Flags:
        parts = [self._in_range.of(codes)] if self._in_range else []
        if self._candidates is not None:
            parts.append(np.zeros(codes.size, np.bool_))
            parts[-1].put([codes.by_id[item] for item in self._candidates if item in codes.by_id], True)
        for clauses in self._filters:
            matching = [reduce(and_, [self._passing(test, codes) for test in clause]) for clause in clauses]
            parts.append(reduce(or_, matching) if matching else np.zeros(codes.size, np.bool_))
        if self.full_categories:
            parts.append(Tested("category").sieve(self._catalogue).outside(self.full_categories, codes))
        return reduce(and_, parts) if parts else np.ones(codes.size, np.bool_)

    def _passing(self, test: Condition, codes: ItemCodes) -> Flags:
        return Tested(test.feature).sieve(self._catalogue).passing(test, codes)
