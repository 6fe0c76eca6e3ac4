"""Files with one list on each line and no header, such as one basket of items per line, or with a column of lists."""

import re
from collections import Counter
from collections.abc import Iterator

import polars as pl

from penchant.domain.reading import ReadOptions
from penchant.tables.files import File, find_files
from penchant.tables.formats.delimited import text_sample
from penchant.tables.formats.dialect import SEPARATORS, Dialect, declared_separator, given_separator
from penchant.tables.formats.json_lines import json_lists
from penchant.tables.formats.text import text_blocks
from penchant.tables.objects import in_object_store
from penchant.tables.reader import is_parquet, is_url, open_file
from penchant.tables.source import Notes
from penchant.tables.values.text import parse_ids
from penchant_models.errors import BadInput, Option
from penchant_models.values import fold

_SCHEMA = pl.Schema({"line": pl.UInt32, "value": pl.String})
_JSON_OBJECTS = re.compile(r'[\s\[]*\{\s*"')
_JSON_ARRAYS = re.compile(r'\s*\[\s*(["\[\]]|[\d,\s]+\]\s*$)', re.MULTILINE)


def read_lists(data: str | File, options: ReadOptions | None = None) -> pl.DataFrame:
    """A row for each value: `line` (UInt32, from 1, counted on through the files) and `value` (read as an id)."""
    return pl.concat([pl.DataFrame(schema=_SCHEMA), *list_batches(data, options)])


def list_batches(data: str | File, options: ReadOptions | None = None) -> Iterator[pl.DataFrame]:
    """Reads what `read_lists` does, in bounded memory. A line is never split between batches."""
    options = options or ReadOptions()
    first_line, missing = 1, frozenset(map(fold, options.missing))
    for file in [data] if isinstance(data, File) else list_files(data, options):
        for lists in _lists(file, options):
            values = lists.to_frame("value").with_row_index("line", first_line).explode("value")
            yield values.with_columns(value=parse_ids(values["value"], missing)).drop_nulls()
            first_line += len(lists)


def is_ragged(data: str, options: ReadOptions) -> bool:
    """Whether the lines of a text file differ in length, as lists do, rather than being a table with a few faults."""
    file = list_files(data, options)[0]
    if file.is_workbook or is_parquet(file):
        return False
    declared, sample = declared_separator(text_sample(file, options.encoding))
    separator = given_separator(options.separator) or declared or _separator(sample)
    widths = [len(row) for _, row in Dialect(separator, padded=True).rows(sample) if row]
    return 2 * max(Counter(widths).values(), default=0) < len(widths)


def list_files(data: str, options: ReadOptions) -> list[File]:
    if options.where:
        raise BadInput(f"A file with a list on each line has no columns, so {Option('where')} does not apply.", "where")
    if is_url(data) and not in_object_store(data):
        raise BadInput("Lists are read from a file with one list on each line, not from a database.", "data")
    return find_files(data, options.sheet)


def _lists(file: File, options: ReadOptions) -> Iterator[pl.Series]:
    if file.is_workbook:
        from penchant.tables.formats.excel import sheet_rows

        yield sheet_rows(file, options.sheet)
        return
    sample = "" if is_parquet(file) else text_sample(file, options.encoding)
    if is_parquet(file) or _JSON_OBJECTS.match(sample):
        yield from _lists_in_table(file, options)
    elif _JSON_ARRAYS.match(sample):
        yield from (_as_texts(lists, file) for lists in json_lists(file, options.encoding))
    else:
        yield from _lists_in_text(file, sample, options)


def _lists_in_table(file: File, options: ReadOptions) -> Iterator[pl.Series]:
    """Reads the one column of a table that holds lists."""
    source = open_file(file, options, Notes())
    for batch in source.batches(source.columns, Notes()):
        found = [column for column in batch.frame if column.dtype == pl.List]
        if len(found) != 1:
            raise BadInput(f"{file.name} needs exactly one column of lists, and has {len(found)}.", "data")
        yield _as_texts(found[0], file)


def _as_texts(lists: pl.Series, file: File) -> pl.Series:
    if not isinstance(lists.dtype, pl.List) or lists.dtype.inner.is_nested():
        raise BadInput(f"The lists in {file.name} must hold plain ids or names, not objects or other lists.", "data")
    return lists.cast(pl.List(pl.String))


def _lists_in_text(file: File, sample: str, options: ReadOptions) -> Iterator[pl.Series]:
    declared, sample = declared_separator(sample)
    separator = given_separator(options.separator) or declared or _separator(sample)
    for number, block in enumerate(text_blocks(file, options.encoding)):
        text = declared_separator(block.decode())[1] if number == 0 else block.decode()
        lines = pl.Series([text[:-1]]).str.split("\n").explode().str.strip_chars(" \r")
        lists = lines.str.split(separator)
        quoted = lines.str.contains('"', literal=True).arg_true()
        if len(quoted):
            rows = [next(Dialect(separator, padded=True).rows(line))[1] for line in lines.gather(quoted)]
            places = pl.int_range(len(lists), eager=True).scatter(quoted, range(len(lists), len(lists) + len(rows)))
            lists = lists.append(pl.Series(rows, dtype=lists.dtype)).gather(places)
        yield lists


def _separator(sample: str) -> str:
    """The separator found on the most lines. Spaces separate only codes, since names such as 'whole milk' hold them."""
    lines = sample.splitlines()
    counts = {separator: sum(separator in line for line in lines) for separator in SEPARATORS}
    if any(counts.values()):
        return max(counts, key=counts.__getitem__)
    return " " if all(any(map(str.isdigit, word)) for word in sample.split()) else ","
