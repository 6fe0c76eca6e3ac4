"""Steps that give each row cells of its own, before any row is left out or any cell is given a type."""

from collections.abc import Iterator
from dataclasses import dataclass

import polars as pl

from penchant.tables.formats.json_lines import parse_json_cells
from penchant.tables.source import LINE, Batch, Notes
from penchant.tables.values.text import as_text

ROW = "\0row"
"""The column that `SpreadList` adds, which is equal for the rows that came from one."""
_COUNTED = r"^\s*(?:(\d+) ?[x×] )?(.*)$"


def blank_to_null(cells: pl.Series) -> pl.Series:
    if cells.dtype != pl.String or not (cells < "!").any():  # Only text that is empty or begins with a space is less.
        return cells
    return cells.set((cells.str.strip_chars() == "").fill_null(False), None)


@dataclass(frozen=True)
class AsAbove:
    """Fills the blank cells of a group's later rows from its first row."""

    key: str
    """The column that names the group, such as the order."""
    key_stands_once: bool
    """Whether the key is blank on later rows, rather than repeated."""
    guards: tuple[str, ...]
    """A row without a key starts a group all the same if it has a new value in one of these columns."""
    columns: tuple[str, ...]
    throughout: tuple[str, ...] = ()
    """Columns that are filled from above in a group's first row too."""

    @property
    def reads(self) -> list[str]:
        return list(dict.fromkeys([self.key, *self.guards, *self.columns, *self.throughout]))

    @property
    def starts(self) -> pl.Expr:
        """Marks the first row of each group."""

        def is_new(name: str) -> pl.Expr:
            return pl.col(name).is_not_null() & pl.col(name).ne_missing(pl.col(name).forward_fill().shift())

        keyless = pl.col(self.key).is_null()
        if not self.key_stands_once:
            return keyless | pl.col(self.key).ne_missing(pl.col(self.key).shift())
        return pl.any_horizontal(~keyless, *map(is_new, self.guards), pl.int_range(pl.len()) == 0)

    def __call__(self, batches: Iterator[Batch], notes: Notes) -> Iterator[Batch]:
        last: list[pl.DataFrame] = []
        for batch in batches:
            own = pl.DataFrame([blank_to_null(batch.frame[name]) for name in self.reads])
            cells = pl.concat([*last, own], how="vertical_relaxed")
            first = cells.select(pl.when(self.starts).then(pl.int_range(pl.len())).forward_fill()).to_series()
            cells = cells.with_columns(cells[name].fill_null(cells[name].gather(first)) for name in self.columns)
            cells = cells.with_columns(pl.col(name).forward_fill() for name in self.throughout)
            yield Batch(batch.frame.with_columns(cells.tail(len(own))), batch.place)
            last = [cells.tail(1)]


@dataclass(frozen=True)
class SpreadList:
    """Makes a row of each entry in a column of lists. The entries' fields become columns such as `items.price`."""

    column: str
    separator: str | None
    """What stands between the entries in a cell of text that is not JSON."""
    fields: tuple[str, ...] = ()
    pattern: str = ""
    """In place of a separator: what one entry looks like, with a named group for each field."""

    @property
    def reads(self) -> list[str]:
        return [self.column]

    @property
    def adds(self) -> list[str]:
        return [ROW, *(f"{self.column}.{field}" for field in self.fields)]

    def entries(self, cells: pl.Series) -> pl.DataFrame:
        """The `row` that each entry is in, and its `entry`, a struct. An empty list has one entry, which is null."""
        if self.pattern:
            cells = as_text(cells).str.extract_all(self.pattern)
        elif cells.dtype != pl.List:
            text = blank_to_null(as_text(cells))
            cells = text.str.strip_chars(" []").str.split(self.separator) if self.separator else parse_json_cells(text)
        lists = cells if cells.dtype == pl.List else cells.clear(len(cells)).cast(pl.List(pl.String))
        entries = lists.to_frame("entry").with_row_index("row").explode("entry", empty_as_null=True)
        if entries["entry"].dtype == pl.Struct:
            return entries
        text = as_text(entries["entry"])
        if self.pattern:
            return entries.with_columns(entry=text.str.extract_groups(self.pattern))
        if not self.separator:
            return entries.with_columns(entry=text.to_frame("item").to_struct())
        parts = text.str.strip_chars(" '\"").str.extract_groups(_COUNTED).struct.rename_fields(["quantity", "item"])
        return entries.with_columns(entry=parts)

    def __call__(self, batches: Iterator[Batch], notes: Notes) -> Iterator[Batch]:
        for batch in batches:
            entries = self.entries(batch.frame[self.column])
            found, absent = entries["entry"].struct.unnest(), pl.repeat(None, len(entries), eager=True)
            cells = {f"{self.column}.{field}": found.get_column(field, default=absent) for field in self.fields}
            rows = batch.frame.drop(self.column)[entries["row"]].with_columns(**cells, **{self.column: absent})
            yield Batch(
                rows.with_columns((pl.lit(f"{batch.place} ") + pl.col(LINE).cast(pl.String)).alias(ROW)), batch.place
            )
