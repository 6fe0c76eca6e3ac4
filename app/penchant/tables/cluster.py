"""An existing Dask cluster as the place where parts are kept and worked on. Dask is imported only on connecting."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager
from dataclasses import fields, is_dataclass
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from operator import itemgetter
from threading import Thread
from typing import TYPE_CHECKING, Any, TypeVar

from penchant.domain.errors import Unavailable
from penchant_models.errors import BadInput, Option, PenchantError
from penchant_models.parts import Parts, positions

if TYPE_CHECKING:
    import polars as pl

    from penchant.tables.source import Notes
    from penchant.tables.table import Table, Types

Item = TypeVar("Item")
Result = TypeVar("Result")

CONNECT_SECONDS = 10
NO_WORKER_SECONDS = 120
"""How long a job waits for a cluster without workers to start one."""
PART_ROWS = 4_000_000
MOST_PARTS = 256
"""Regrouping takes the square of this many tasks."""
FETCHED_ROWS = 50_000
MOST_NOTES = 20
_LOOK_SECONDS = 0.5
_MUST_MATCH = ("penchant", "polars")
"""Rows find their part by Polars' hash, which may change from one release to the next."""


class Cluster:
    """A `penchant_models.parts.Runner`. Dask schedules the tasks, and redoes those of a worker that it loses."""

    def __init__(self, client: Any) -> None:
        self.client = client

    def submit(self, work: Callable[..., Any], *handles: Any) -> Any:
        return self.client.submit(partial(_weighing, work), *handles, pure=False)

    def fetch(self, handles: Sequence[Any]) -> list[Any]:
        from distributed import wait

        while not all(handle.done() for handle in handles):
            try:
                wait(handles, timeout=_LOOK_SECONDS)
            except TimeoutError:
                self.workers()
        return list(self.client.gather(list(handles)))

    def workers(self) -> dict[str, int]:
        """Each worker's threads. Without any worker, Dask would wait for ever."""
        deadline = time.monotonic() + NO_WORKER_SECONDS
        while not (threads := self.client.nthreads()):
            if time.monotonic() > deadline:
                raise Unavailable(f"The cluster has had no worker for {NO_WORKER_SECONDS} seconds.")
            time.sleep(_LOOK_SECONDS)
        return dict(threads)

    def parts_for(self, rows: int) -> int:
        """Enough to keep every thread busy, and each part small beside a worker's memory."""
        return min(max(sum(self.workers().values()), math.ceil(rows / PART_ROWS)), MOST_PARTS)

    def start(self, jobs: Sequence[Callable[[], Result]]) -> Parts[Result]:
        return Parts([self.submit(job) for job in jobs], self)

    def send(self, values: Sequence[Item]) -> Parts[Item]:
        return Parts(self.client.scatter(list(values), hash=False), self)

    def map(self, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        return self.start([partial(work, item) for item in items]).fetch()

    def share(self, value: Item) -> Parts[Item]:
        """One value for many tasks. The scheduler holds it, so that it outlives any worker."""
        return self.start([lambda: value])

    def noting(self, jobs: Sequence[Callable[..., Result]], notes: "Notes", *shared: Parts[Any]) -> Parts[Result]:
        """Each job gets `Notes` to add to, which end up in `notes`, and then the shared values.

        All the jobs have ended, well or not, when this returns or raises.
        """
        handles = [value.handles[0] for value in shared]
        both: Parts[Any] = Parts([self.submit(partial(_noting, job), *handles) for job in jobs], self)
        parts, noted = both.map(itemgetter(0)), both.map(itemgetter(1))
        found = list(dict.fromkeys(note for each in noted.fetch() for note in each))
        for note in found[:MOST_NOTES]:
            notes.add(note)
        if len(found) > MOST_NOTES:
            notes.add(f"There are {len(found) - MOST_NOTES:,} more such notes on other parts of the data.")
        return parts

    def with_every_worker(self, job: Callable[[], Result]) -> Result:
        """For a job in which the workers talk to each other, so that the rest would wait for one that is lost."""
        taking_part, outcome = self.workers().keys(), Future[Result]()

        def attempt() -> None:
            try:
                outcome.set_result(job())
            except BaseException as error:
                outcome.set_exception(error)

        thread = Thread(target=attempt, daemon=True)
        thread.start()
        while True:
            thread.join(_LOOK_SECONDS)
            if outcome.done() and not outcome.exception():
                return outcome.result()
            if lost := taking_part - self.client.nthreads().keys():
                raise Unavailable(f"The cluster lost its worker {min(lost)}. Nothing was changed: run the job again.")
            if outcome.done():
                return outcome.result()


@contextmanager
def connect(address: str | None) -> Iterator[Cluster | None]:
    """Connects to a cluster, if there is an address. Whatever goes wrong on it ends as one clear refusal."""
    if address is None:
        yield None
        return
    with _client(address) as client:
        cluster = Cluster(client)
        try:
            cluster.workers()
            _check_releases(client)
            yield cluster
        except PenchantError:
            raise
        except (Exception, CancelledError) as error:
            cause = " ".join(str(error).split())[:400].rstrip(".")
            raise Unavailable(
                f"The job failed on the cluster, and nothing was changed. {type(error).__name__}: {cause}."
            ) from error


def _client(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise BadInput(
            f"{Option('cluster')} needs Dask. In Penchant's folder, run: pip install '.[dask]'", "cluster"
        ) from None
    try:
        if not address.strip():
            raise ValueError("the address is empty")
        return Client(address, timeout=CONNECT_SECONDS)
    except ValueError as error:
        raise BadInput(
            f"{Option('cluster')} takes a Dask scheduler, such as tcp://10.0.0.5:8786: {error}.", "cluster"
        ) from None
    except OSError:
        raise Unavailable(f"No Dask scheduler answered at {address} within {CONNECT_SECONDS} seconds.") from None


def _check_releases(client: Any) -> None:
    def release(package: str) -> str:
        """Being local, it is sent as code, and so runs where Penchant is missing."""
        try:
            return version(package)
        except PackageNotFoundError:
            return "none"

    for package in _MUST_MATCH:
        own, releases = version(package), client.run(release, package)
        for node, theirs in {"the scheduler": client.run_on_scheduler(release, package), **releases}.items():
            if theirs != own:
                raise BadInput(f"The whole cluster needs {package} {own}, as here, but {node} has {theirs}.", "cluster")


def _weighing(work: Callable[..., Result], *values: Any) -> Result:
    """Teaches Dask the size of the result, so that a worker spills it in time and seldom sends it to another."""
    import polars as pl
    from dask.sizeof import sizeof

    result = work(*values)
    sizeof.register((pl.DataFrame, pl.Series), lambda cells: int(cells.estimated_size()))
    for each in result if isinstance(result, tuple | list) else [result]:
        if is_dataclass(each):
            sizeof.register(type(each), lambda part: sum(sizeof(getattr(part, field.name)) for field in fields(part)))
    return result


def _noting(job: Callable[..., Result], *shared: Any) -> "tuple[Result, Notes]":
    from penchant.tables.source import Notes

    notes = Notes()
    return job(notes, *shared), notes


def read_parts(table: "Table", cluster: Cluster | None, types: "Types", others: bool = False) -> "Parts[pl.DataFrame]":
    """The table as parts on the cluster, or without one as a single part here."""
    if cluster is None:
        return Parts.here(table.read(types, others))
    return cluster.noting(table.partitions(types, others, cluster.map), table.notes)


def in_slices(frames: "Parts[pl.DataFrame]") -> "Iterator[pl.DataFrame]":
    """The rows in order, fetched so few at a time that the size of a part does not matter."""
    for handle, height in zip(frames.handles, frames.map(len).fetch(), strict=True):
        for start in range(0, height, FETCHED_ROWS):
            yield from Parts([handle], frames.runner).with_each(
                lambda at, frame: frame.slice(at, FETCHED_ROWS), [start]
            )


def by_key(
    frames: "Parts[pl.DataFrame]", key: "Callable[[pl.DataFrame], pl.Series]", into: int
) -> "Parts[pl.DataFrame]":
    """The same rows, with those that share a key in one part and in their order. Rows without a key are dealt out."""
    import polars as pl

    def cut(frame: pl.DataFrame, count: int) -> list[pl.DataFrame]:
        keys = key(frame)
        places = keys.hash().zip_with(keys.is_not_null(), pl.int_range(len(keys), dtype=pl.UInt64, eager=True)) % count
        return [frame[rows] for rows in positions(places.cast(pl.UInt16).to_numpy(), count)]

    return frames.regrouped(cut, pl.concat, into)
