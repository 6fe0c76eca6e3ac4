"""Scoring a file with a propensity model, a batch at a time, here or on a cluster."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from penchant.domain.reading import ReadOptions
from penchant.operations.installation import Installation
from penchant.operations.models import stored
from penchant_models.config import Progress, silent
from penchant_models.values import fold

if TYPE_CHECKING:
    import polars as pl

    from penchant.tables.source import Notes
    from penchant.tables.survey import ColumnType
    from penchant.tables.table import Table, Types
    from penchant_models.propensity.scorer import Scorer

    Batches: TypeAlias = Iterable[tuple[pl.DataFrame, pl.DataFrame]]

_READ_AS: "Mapping[str, ColumnType]" = {"number": "measure", "flag": "measure", "category": "text", "date": "date"}


@dataclass(frozen=True)
class ScoredFile:
    name: str
    version: int
    rows: int
    out: str
    notes: list[str]


def score(
    installation: Installation,
    name: str,
    data: str,
    reading: ReadOptions,
    out: Path | str,
    *,
    explain: bool = False,
    number: int | None = None,
    cluster: str | None = None,
) -> ScoredFile:
    """Writes the rows of `data`, in order and with their cells as they were, each followed by the model's answer.

    With the address of a `cluster`, `out` becomes a folder with a part for each piece of `data`.
    """
    from penchant.tables.reader import open_table
    from penchant_models.propensity.columns import find_inputs

    model = stored(installation, name, number, kind="propensity")
    scorer, table = model.scorer, open_table(data, reading)
    kinds = scorer.schema.inputs()
    types = {column: _READ_AS[kinds[name]] for name, column in find_inputs(scorer.schema, table.columns).items()}
    job = _Job(scorer, explain)
    if cluster is None:
        rows = _score_here(job, table, types, str(out), installation.progress)
    else:
        rows = _score_on(cluster, job, table, types, str(out), installation.progress)
    return ScoredFile(model.version.name, model.version.version, rows, str(out), list(table.notes))


@dataclass(frozen=True)
class _Job:
    scorer: "Scorer"
    explain: bool

    def write(self, batches: "Batches", out: str, notes: "Notes", progress: Progress = silent) -> int:
        from penchant.tables.destination import write_to
        from penchant_models.propensity import batch

        def frames() -> "Iterator[pl.DataFrame]":
            rows = 0
            for values, cells in batches:
                answers = batch.score(self.scorer, values).to_frame(self.explain)
                renamed = _out_of_the_way(cells.columns, answers.columns)
                for column, new in renamed.items():
                    notes.add(f"The input's own {column} column is written as {new}.")
                yield cells.rename(renamed).hstack(answers)
                rows += len(cells)
                progress(f"Scored {rows:,} rows")

        return write_to(frames(), out)


def _score_here(job: _Job, table: "Table", types: "Types", out: str, progress: Progress) -> int:
    from penchant.tables.writer import check_destination, has_types

    check_destination(out)
    return job.write(table.batches_with_cells(types, typed=has_types(out)), out, table.notes, progress)


def _score_on(address: str, job: _Job, table: "Table", types: "Types", out: str, progress: Progress) -> int:
    from penchant.tables.cluster import connect
    from penchant.tables.destination import Folder
    from penchant.tables.writer import has_types

    with connect(address) as cluster:
        assert cluster
        folder = Folder.named(out)
        readers = table.partitions_with_cells(types, cluster.map, typed=has_types(folder.part(0)))
        progress(f"Scoring {len(readers):,} parts")
        tasks = [partial(_write_part, reader, folder.part(number)) for number, reader in enumerate(readers)]
        with folder.filling(len(tasks)):
            return sum(cluster.noting(tasks, table.notes, cluster.share(job)))


def _write_part(read: "Callable[[Notes], Batches]", out: str, notes: "Notes", job: _Job) -> int:
    return job.write(read(notes), out, notes)


def _out_of_the_way(columns: list[str], added: list[str]) -> dict[str, str]:
    """New names for the input's columns that the added ones would overwrite."""
    clashing, taken, renamed = set(map(fold, added)), set(map(fold, [*columns, *added])), {}
    for column in columns:
        if fold(column) in clashing:
            renamed[column] = column
            while fold(renamed[column]) in taken:
                renamed[column] = f"input_{renamed[column]}"
    return renamed
