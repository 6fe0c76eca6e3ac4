"""Scoring a file with a propensity model, a batch at a time."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from penchant.domain.reading import ReadOptions
from penchant.operations.installation import Installation
from penchant.operations.models import stored
from penchant_models.values import fold

if TYPE_CHECKING:
    import polars as pl

    from penchant.tables.survey import ColumnType

_READ_AS: "Mapping[str, ColumnType]" = {"number": "measure", "flag": "measure", "category": "text", "date": "date"}


@dataclass(frozen=True)
class ScoredFile:
    name: str
    version: int
    rows: int
    out: Path
    notes: list[str]


def score(
    installation: Installation,
    name: str,
    data: str,
    reading: ReadOptions,
    out: Path,
    *,
    explain: bool = False,
    number: int | None = None,
) -> ScoredFile:
    """Writes the rows of `data`, in order and with their cells as they were, each followed by the model's answer."""
    from penchant.tables.reader import open_table
    from penchant.tables.writer import check_destination, has_types, write_table
    from penchant_models.propensity import batch
    from penchant_models.propensity.columns import find_inputs

    check_destination(out)
    model = stored(installation, name, number, kind="propensity")
    scorer, table = model.scorer, open_table(data, reading)
    kinds = scorer.schema.inputs()
    types = {column: _READ_AS[kinds[name]] for name, column in find_inputs(scorer.schema, table.columns).items()}

    def frames() -> "Iterator[pl.DataFrame]":
        rows = 0
        for values, cells in table.batches_with_cells(types, typed=has_types(out)):
            answers = batch.score(scorer, values).to_frame(explain)
            renamed = _out_of_the_way(cells.columns, answers.columns)
            for column, new in renamed.items():
                table.notes.add(f"The input's own {column} column is written as {new}.")
            yield cells.rename(renamed).hstack(answers)
            rows += len(cells)
            installation.progress(f"Scored {rows:,} rows")

    rows = write_table(frames(), out)
    return ScoredFile(model.version.name, model.version.version, rows, out, list(table.notes))


def _out_of_the_way(columns: list[str], added: list[str]) -> dict[str, str]:
    """New names for the input's columns that the added ones would overwrite."""
    clashing, taken, renamed = set(map(fold, added)), set(map(fold, [*columns, *added])), {}
    for column in columns:
        if fold(column) in clashing:
            renamed[column] = column
            while fold(renamed[column]) in taken:
                renamed[column] = f"input_{renamed[column]}"
    return renamed
