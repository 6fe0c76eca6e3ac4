"""Data in parts, so that a fit is written once for one machine, where there is one part, and for a cluster."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain, compress, pairwise
from operator import itemgetter
from typing import Any, Generic, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

Part = TypeVar("Part")
Result = TypeVar("Result")


def positions(places: NDArray[np.uint16], count: int) -> list[NDArray[np.intp]]:
    """For each of `count` places, the rows that go there, in order."""
    return np.split(np.argsort(places, kind="stable"), np.cumsum(np.bincount(places, minlength=count))[:-1])


class Runner(Protocol):
    """Where parts are kept and worked on. A handle stands for a value that stays there until it is fetched."""

    def submit(self, work: Callable[..., Any], *handles: Any) -> Any: ...

    def fetch(self, handles: Sequence[Any]) -> list[Any]: ...


class Here:
    """This process, in which a value is its own handle."""

    def submit(self, work: Callable[..., Any], *handles: Any) -> Any:
        return work(*handles)

    def fetch(self, handles: Sequence[Any]) -> list[Any]:
        return list(handles)


@dataclass(frozen=True)
class Parts(Generic[Part]):
    handles: Sequence[Any]
    runner: Runner

    @staticmethod
    def here(*parts: Result) -> "Parts[Result]":
        return Parts(parts, Here())

    def __len__(self) -> int:
        return len(self.handles)

    def __iter__(self) -> Iterator[Part]:
        """Fetches one part at a time."""
        return (self.runner.fetch([handle])[0] for handle in self.handles)

    def fetch(self) -> list[Part]:
        return self.runner.fetch(self.handles)

    def map(self, work: Callable[..., Result], *beside: "Parts[Any]") -> "Parts[Result]":
        """`work` gets each part and the matching part of each of `beside`. One with a single part is given to all."""
        others = [list(other.handles) * (len(self) if len(other) == 1 else 1) for other in beside]
        return Parts([self.runner.submit(work, *row) for row in zip(self.handles, *others, strict=True)], self.runner)

    def with_each(self, work: Callable[[Any, Part], Result], values: Iterable[Any]) -> "Parts[Result]":
        """`work` gets one of `values` and the matching part."""
        pairs = zip(values, self.handles, strict=True)
        return Parts([self.runner.submit(partial(work, value), handle) for value, handle in pairs], self.runner)

    def only(self, kept: Iterable[object]) -> "Parts[Part]":
        return Parts(list(compress(self.handles, kept)), self.runner)

    def merged(self, merge: Callable[[Sequence[Part]], Result], into: int = 1) -> "Parts[Result]":
        """Merges runs of neighbours, so that at most `into` parts are left."""
        count = min(into, len(self))
        cuts = [len(self) * at // count for at in range(count + 1)]
        runs = (self.handles[start:end] for start, end in pairwise(cuts))
        return Parts([self.runner.submit(lambda *parts: merge(parts), *run) for run in runs], self.runner)

    def reduce(self, merge: Callable[[Sequence[Part]], Result]) -> Result:
        """The parts meet where they are kept, and only the answer is fetched."""
        return self.merged(merge).fetch()[0]

    def total(self, work: Callable[..., Result], *beside: "Parts[Any]") -> Result:
        """The sum of what `work` gives for each part."""
        answers: Parts[Any] = self.map(work, *beside)
        found: Result = answers.reduce(lambda each: sum(each[1:], each[0]))
        return found

    def regrouped(
        self, cut: Callable[[Part, int], Sequence[Part]], merge: Callable[[Sequence[Part]], Part], into: int
    ) -> "Parts[Part]":
        """New part `n` merges, in order, piece `n` of each part, as `cut` makes them."""
        cuts = self.merged(lambda parts: cut(merge(parts), into), into)
        pieces = [[self.runner.submit(itemgetter(at), handle) for at in range(into)] for handle in cuts.handles]
        return Parts[Part]([*chain(*zip(*pieces, strict=True))], self.runner).merged(merge, into)
