"""Hit data as frames of text.

A tab, line feed or backslash inside a value has a backslash before it, which Polars cannot parse. So each escaped
byte is overwritten by a stand-in, after which every tab ends a field and every line feed a row, and the stand-ins are
turned back only in the few columns that are kept. Adobe's rows have up to a thousand fields, most of them empty: the
positions of the tabs show which columns hold anything, and only those bytes are gathered.
"""

import re
from collections.abc import Iterator
from typing import IO

import numpy as np
import polars as pl
from numpy.typing import NDArray

from penchant.tables.feeds.columns import Columns
from penchant.tables.files import File
from penchant.tables.formats.text import as_utf8
from penchant.tables.limits import MAX_LINE_BYTES, MIB
from penchant_models.errors import BadInput

BLOCK_BYTES = 4 * MIB

Bytes = NDArray[np.uint8]

_TAB, _LINE_FEED, _BACKSLASH = b"\t\n\\"
_EMPTY_LINES = re.compile(rb"\n+")
_STAND_INS = {"\\\x01": "\t", "\\\x02": "\n", "\\\\": "\\"}


def count_hits(block: Bytes) -> int:
    return int(np.count_nonzero(block == _LINE_FEED))


def blocks(stream: IO[bytes], file: File, encoding: str | None) -> Iterator[Bytes]:
    """Whole rows in UTF-8, with stand-ins for the escaped tabs and line feeds."""
    rest = b""
    for chunk in as_utf8(_chunks(stream, file), encoding, file.name):
        block = bytearray().join([rest, chunk])
        data = np.frombuffer(block, np.uint8)
        if b"\\" in block:
            _replace_escaped(data)
        end = block.rfind(b"\n") + 1
        rest = bytes(block[end:])
        if len(rest) > MAX_LINE_BYTES:
            raise BadInput(f"{file.name} has a hit longer than {MAX_LINE_BYTES // MIB} MiB, which is the limit.")
        if end and not _EMPTY_LINES.fullmatch(block, 0, end):
            yield data[:end]
    if rest.strip():
        yield np.frombuffer(rest + b"\n", np.uint8)


def parse(block: Bytes, columns: Columns, name: str, first_hit: int) -> pl.DataFrame:
    """The chosen columns that hold anything in this block, and always the first of them."""
    block, ends = _field_ends(block, columns.width, name, first_hit)
    sizes = np.diff(ends.sum(axis=0), prepend=ends[:-1, -1].sum() - 1) - len(ends)
    positions = sorted(set(columns.positions.values()))
    filled = [at for at in positions if sizes[at] or at == positions[0]]
    by_position = dict(zip(filled, _cells(block, ends, filled), strict=True))
    return pl.DataFrame({name: by_position[at] for name, at in columns.positions.items() if at in by_position})


def _chunks(stream: IO[bytes], file: File) -> Iterator[bytes]:
    while chunk := stream.read(BLOCK_BYTES):
        file.check_expansion(stream.tell())
        yield chunk + stream.readline(MIB)  # So that no letter is cut in two.


def _replace_escaped(data: Bytes) -> None:
    """In a run of backslashes, every other one escapes the byte that follows it."""
    slashes = np.flatnonzero(data[:-1] == _BACKSLASH)
    starts_run = np.diff(slashes, prepend=-2) > 1
    run_start = np.maximum.accumulate(np.where(starts_run, slashes, 0))
    escaped = slashes[(slashes - run_start) % 2 == 0] + 1
    data[escaped[data[escaped] == _TAB]] = 1
    data[escaped[data[escaped] == _LINE_FEED]] = 2


def _field_ends(block: Bytes, width: int, name: str, first_hit: int) -> tuple[Bytes, NDArray[np.intp]]:
    """The block without empty lines, and the position of the tab or line feed after each field, as (hits, width)."""
    line_feeds = np.flatnonzero(block == _LINE_FEED)
    if len(empty := line_feeds[np.diff(line_feeds, prepend=-1) == 1]):
        return _field_ends(np.delete(block, empty), width, name, first_hit)
    ends = np.flatnonzero(block - np.uint8(_TAB) < 2)  # A line feed is the byte after a tab.
    if len(ends) == len(line_feeds) * width and np.array_equal(ends[width - 1 :: width], line_feeds):
        return block, ends.reshape(-1, width)
    widths = np.diff(np.searchsorted(ends, line_feeds), prepend=-1)
    hit = int(np.argmax(widths != width))
    raise BadInput(
        f"Hit {first_hit + hit:,} of {name} has {widths[hit]} fields, but column_headers.tsv names {width}. "
        "The file is damaged, or the lookups belong to another feed."
    )


def _cells(block: Bytes, ends: NDArray[np.intp], positions: list[int]) -> list[pl.Series]:
    """Copies these fields, each with the byte that ends it, into a narrow file for Polars to parse."""
    is_kept = np.isin(np.arange(ends.shape[1]), positions)
    run_ends = np.flatnonzero(np.append(is_kept[:-1] != is_kept[1:], True))
    run_sizes = np.diff(ends[:, run_ends].ravel(), prepend=-1)
    keeps = np.tile(is_kept[run_ends], len(ends))
    narrow = block[np.repeat(keeps, run_sizes)]
    narrow[(run_sizes * keeps).reshape(len(ends), -1).sum(axis=1).cumsum() - 1] = _LINE_FEED
    text = narrow.tobytes()
    schema = dict.fromkeys(map(str, positions), pl.String)
    frame = pl.read_csv(text, has_header=False, separator="\t", quote_char=None, schema=schema)
    return (frame.select(pl.all().str.replace_many(_STAND_INS)) if b"\\" in text else frame).get_columns()
