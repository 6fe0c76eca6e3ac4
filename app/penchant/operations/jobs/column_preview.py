"""The columns of an upload or a source, as its first rows show them."""

from contextlib import suppress
from typing import TYPE_CHECKING, Any

from penchant.domain.jobs import ColumnPreview, Preview
from penchant.domain.reading import ReadOptions
from penchant.operations.installation import Installation
from penchant.operations.jobs.inputs import at_hand
from penchant_models.errors import BadInput

if TYPE_CHECKING:
    import polars as pl

PREVIEW_ROWS = 10_000
SAMPLES = 5
SAMPLE_CHARACTERS = 80
MAX_SHARED_VALUES = 50
MIN_SHARING_ROWS = 20


def columns(installation: Installation, data: str, reading: ReadOptions) -> Preview:
    """Heavy: a server calls this through `pool.apart`."""
    from penchant.tables.reader import open_table

    with at_hand(installation, data, reading) as found:
        table = open_table(*found)
        batches = table.batches({}, others=True)
        first = next(batches)
        whole = first.height <= PREVIEW_ROWS and next(batches, None) is None
    head = first.head(PREVIEW_ROWS)
    shown = [_preview(column) for column in head]
    if installation.role != "admin":
        shown = [_impersonal(column, head.height, is_filtered=bool(reading.where)) for column in shown]
    return Preview(rows=head.height, whole=whole, columns=tuple(shown), notes=tuple(table.notes))


def holds_lists(installation: Installation, data: str, reading: ReadOptions) -> bool:
    """Whether a file that could not be read as a table looks like a basket on each line. Heavy, as `columns` is."""
    from penchant.tables.lists import is_ragged

    with suppress(BadInput), at_hand(installation, data, reading) as found:
        return is_ragged(*found)
    return False


def _impersonal(column: ColumnPreview, rows: int, *, is_filtered: bool) -> ColumnPreview:
    """Keeps a column's samples only if many rows share each value, and no filter could have picked one person's."""
    is_shared = column.distinct <= min(MAX_SHARED_VALUES, (rows - column.missing) / MIN_SHARING_ROWS)
    return column if is_shared and not is_filtered else column.model_copy(update={"samples": ()})


def _preview(column: "pl.Series") -> ColumnPreview:
    import polars as pl

    from penchant.tables.values.text import as_text

    column = as_text(column) if column.dtype.is_nested() else column
    kind = column.dtype
    word: Any = "number" if kind.is_numeric() else "date" if kind.is_temporal() else "text"
    counts = column.drop_nulls().to_frame("value").group_by("value", maintain_order=True).len()
    commonest = counts.sort("len", descending=True, maintain_order=True)["value"].head(SAMPLES)
    if kind == pl.Boolean:
        commonest = commonest.replace_strict({True: "yes", False: "no"}, return_dtype=pl.String)
    texts = (str(value).removesuffix(" 00:00:00" if word == "date" else "") for value in commonest)
    return ColumnPreview(
        name=column.name,
        type="flag" if kind == pl.Boolean else word,
        samples=tuple(text if len(text) <= SAMPLE_CHARACTERS else f"{text[:SAMPLE_CHARACTERS]}…" for text in texts),
        distinct=counts.height,
        missing=column.null_count(),
    )
