"""Scoring a file with propensity and uplift models, a batch at a time, here or on a cluster."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING

from penchant.domain.kinds import PROPENSITY, UPLIFT
from penchant.domain.reading import ReadOptions
from penchant.operations.installation import Installation
from penchant.operations.models import stored
from penchant.operations.models import versions as versions_of
from penchant.training.stored import Stored
from penchant_models import uplift
from penchant_models.config import Progress, silent
from penchant_models.errors import BadInput, Option
from penchant_models.report import Report
from penchant_models.values import fold

if TYPE_CHECKING:
    import polars as pl

    from penchant.serving.scoring import Scorer
    from penchant.tables.source import Notes
    from penchant.tables.survey import ColumnType
    from penchant.tables.table import Rows, Table, Types

_READ_AS: "Mapping[str, ColumnType]" = {"number": "measure", "flag": "measure", "category": "text", "date": "date"}


@dataclass(frozen=True)
class ScoredFile:
    name: str
    version: int
    """The version of the first model."""
    versions: dict[str, int]
    """The version of every model, by name."""
    rows: int
    """The number of rows that were scored."""
    out: str
    notes: list[str]


def score(
    installation: Installation,
    names: Sequence[str],
    data: str,
    reading: ReadOptions,
    out: Path | str,
    *,
    explain: bool = False,
    number: int | None = None,
    cluster: str | None = None,
) -> ScoredFile:
    """Writes the rows of `data`, in order and with their cells as they were, each followed by the models' answers.

    A row that is not data, such as an empty one, stays as an empty row, so that the output lines up with the input.
    With the address of a `cluster`, `out` becomes a folder with a part for each piece of `data`, and has only data.
    """
    from penchant.tables.reader import is_among, open_table
    from penchant_models.propensity.columns import find_inputs

    if number is not None and len(set(names)) > 1:
        raise BadInput(
            f"{Option('version')} goes with one model. Several are scored by their live versions.", "version"
        )
    models = {name: _that_scores(stored(installation, name, number)) for name in names}
    job, table = _Job({name: model.scorer for name, model in models.items()}, explain), open_table(data, reading)
    inputs = []
    for name, scorer in job.scorers.items():
        try:
            found = find_inputs(scorer.schema, table.columns)
        except BadInput as refusal:
            raise BadInput(f"For {name}: {refusal.message}") if len(models) > 1 else refusal from None
        inputs += [(column, scorer.schema.inputs()[feature]) for feature, column in found.items()]
    types = column_types(inputs)
    if is_among(out, data):
        raise BadInput(f"{out} is the input, and would be written over. Name another file with {Option('out')}.", "out")
    if cluster is None:
        rows = _score_here(job, table, types, str(out), installation.progress)
    else:
        rows = _score_on(cluster, job, table, types, str(out), installation.progress)
    versions = {name: model.version.version for name, model in models.items()}
    return ScoredFile(names[0], versions[names[0]], versions, rows, str(out), list(table.notes))


def _that_scores(model: Stored) -> "Stored[Report, Scorer]":
    return model.of(UPLIFT) if model.kind is UPLIFT else model.of(PROPENSITY)


def live_with_features(installation: Installation) -> "list[Stored[Report, Scorer]]":
    """The live models that read a visitor's features."""
    live = [each for each in versions_of(installation) if each.live and each.kind in (PROPENSITY.name, UPLIFT.name)]
    return [_that_scores(Stored(installation.database, version)) for version in sorted(live, key=attrgetter("kind"))]


def column_types(inputs: Iterable[tuple[str, str]]) -> "dict[str, ColumnType]":
    """How to read columns for models, from the kind of feature that each is. Where models disagree, it is text."""
    types: dict[str, ColumnType] = {}
    for column, kind in inputs:
        types[column] = _READ_AS[kind] if types.get(column, _READ_AS[kind]) == _READ_AS[kind] else "text"
    return types


@dataclass(frozen=True)
class _Job:
    scorers: "Mapping[str, Scorer]"
    explain: bool

    def answers(self, values: "pl.DataFrame") -> "pl.DataFrame":
        """Gives the columns that scoring adds. With several models, each column's name ends in its model's."""
        import polars as pl

        return pl.DataFrame(
            [
                column.alias(f"{column.name}_{name}") if len(self.scorers) > 1 else column
                for name, scorer in self.scorers.items()
                for column in self._answers_of(scorer, values)
            ]
        )

    def _answers_of(self, scorer: "Scorer", values: "pl.DataFrame") -> "pl.DataFrame":
        from penchant_models.propensity.batch import score as chances
        from penchant_models.uplift.batch import score as effects

        scored = effects(scorer, values) if isinstance(scorer, uplift.Scorer) else chances(scorer, values)
        return scored.to_frame(self.explain)

    def write(self, batches: "Iterable[Rows]", out: str, notes: "Notes", progress: Progress = silent) -> int:
        from penchant.tables.destination import write_to

        scored = 0

        def frames() -> "Iterator[pl.DataFrame]":
            nonlocal scored
            for rows in batches:
                answers = self.answers(rows.values)
                renamed = _out_of_the_way(rows.cells.columns, answers.columns)
                for column, new in renamed.items():
                    notes.add(f"The input's own {column} column is written as {new}.")
                frame = rows.cells.rename(renamed).hstack(answers)
                if rows.gaps is not None and rows.gaps.sum():
                    notes.add("Rows skipped within the table are written as empty rows, to line up with the input.")
                    frame = _spaced(frame, rows.gaps)
                yield frame
                scored += len(answers)
                progress(f"Scored {scored:,} rows")

        write_to(frames(), out)
        return scored


def _spaced(frame: "pl.DataFrame", gaps: "pl.Series") -> "pl.DataFrame":
    """Puts as many empty rows above each row as `gaps` says."""
    import polars as pl

    places = (gaps + 1).cum_sum() - 1
    rows = pl.Series(dtype=pl.Int64).clear(places[-1] + 1).scatter(places, range(len(frame)))
    return frame.select(pl.all().gather(rows))


def _score_here(job: _Job, table: "Table", types: "Types", out: str, progress: Progress) -> int:
    from penchant.tables.writer import check_destination, has_types

    check_destination(out)
    return job.write(table.rows(types, typed=has_types(out)), out, table.notes, progress)


def _score_on(address: str, job: _Job, table: "Table", types: "Types", out: str, progress: Progress) -> int:
    from penchant.tables.cluster import connect
    from penchant.tables.destination import Folder
    from penchant.tables.writer import has_types

    with connect(address) as cluster:
        assert cluster
        folder = Folder.named(out)
        readers = table.partitioned_rows(types, cluster.map, typed=has_types(folder.part(0)))
        progress(f"Scoring {len(readers):,} parts")
        tasks = [partial(_write_part, reader, folder.part(number)) for number, reader in enumerate(readers)]
        with folder.filling(len(tasks)):
            return sum(cluster.noting(tasks, table.notes, cluster.share(job)))


def _write_part(read: "Callable[[Notes], Iterable[Rows]]", out: str, notes: "Notes", job: _Job) -> int:
    return job.write((replace(rows, gaps=None) for rows in read(notes)), out, notes)


def _out_of_the_way(columns: list[str], added: list[str]) -> dict[str, str]:
    """New names for the input's columns that the added ones would overwrite."""
    clashing, taken, renamed = set(map(fold, added)), set(map(fold, [*columns, *added])), {}
    for column in columns:
        if fold(column) in clashing:
            renamed[column] = column
            while fold(renamed[column]) in taken:
                renamed[column] = f"input_{renamed[column]}"
    return renamed
