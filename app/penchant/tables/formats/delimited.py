"""Delimited text as batches of text cells.

Polars parses each block. It drops or joins rows around a stray quote and overlooks surplus cells in columns it was
not asked for, so its answer is checked against a count of the block's line feeds and separators. A block that fails
the check is parsed again, more slowly, in a way that either reads it rightly or names the line at fault.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np
import polars as pl

from penchant.domain.reading import ReadOptions
from penchant.tables.files import File
from penchant.tables.formats.clutter import Clutter
from penchant.tables.formats.dialect import Dialect, declared_separator, find_dialect, given_separator
from penchant.tables.formats.header import SAMPLE_ROWS, Header, find_header
from penchant.tables.formats.text import block_bytes, text_blocks
from penchant.tables.limits import MAX_LINE_BYTES, MIB
from penchant.tables.parallel import in_parallel
from penchant.tables.source import LINE, Batch, Notes, Source, shorten, text_schema
from penchant_models.errors import BadInput, Option

PIECE_BYTES = 64 * MIB
SAMPLE_BYTES = MIB // 16


@dataclass(frozen=True)
class _Block:
    """Whole rows of data."""

    text: bytes
    first_line: int
    lines: int


@dataclass(frozen=True)
class DelimitedSource:
    file: File
    encoding: str | None
    dialect: Dialect
    header: Header
    width: int
    """Cells in a row: more than there are names, when rows end with a separator."""
    first_data_line: int
    span: range | None = None
    first_line: int = 1

    @property
    def name(self) -> str:
        return self.file.name

    @property
    def columns(self) -> list[str]:
        return self.header.names

    @property
    def schema(self) -> str:
        return text_schema(self.dialect.separator)

    def batches(self, wanted: Sequence[str], notes: Notes) -> Iterator[Batch]:
        place = f"{self.name}, line"
        clutter = Clutter(self.header.written, place)
        short_row = None

        def parse(block: _Block) -> tuple[_Block, pl.DataFrame, pl.Series]:
            frame = self._parse_wanted(block, wanted)
            if frame is None or (suspects := clutter.suspects(frame[self.columns[0]])).any():
                frame = self._parse_all(block)
                suspects = clutter.suspects(frame[self.columns[0]])
            return block, frame, suspects

        for block, rows, suspects in in_parallel(parse, self._blocks(block_bytes(len(wanted)))):
            frame = clutter.remove(rows, suspects)
            short_row = short_row or self._first_short_row(block, frame)
            yield Batch(frame, place)
        clutter.report(notes)
        if short_row:
            notes.add(f"Line {short_row} of {self.name} is cut short. Such rows are kept, with the rest missing.")

    def pieces(self) -> Sequence[Source]:
        if not self.file.is_plain or b"\0" in self.file.start(SAMPLE_BYTES):
            return [self]
        pieces, start, line = [], 0, 1
        with self.file.open() as stream:
            while block := stream.read(PIECE_BYTES) + stream.readline(MAX_LINE_BYTES):
                size = self._whole_rows(block) or len(block)
                pieces.append(replace(self, span=range(start, start + size), first_line=line))
                start, line = stream.seek(start + size), line + block.count(b"\n", 0, size)
        return pieces

    def _blocks(self, about_bytes: int) -> Iterator[_Block]:
        line, rest = self.first_line, b""
        for text in text_blocks(self.file, self.encoding, self.span, about_bytes):
            start = 0
            while line < self.first_data_line and start < len(text):
                start, line = text.index(b"\n", start) + 1, line + 1
            block = rest + text[start:]
            size = self._whole_rows(block)
            block, rest = block[:size], block[size:]
            if block:
                lines = _count(block, "\n")
                yield _Block(block, line, lines)
                line += lines
            if len(rest) > MAX_LINE_BYTES:
                break
        if rest.count(b"\n") > 1:
            raise self._open_quote(line)
        if rest:
            yield _Block(rest.rstrip() + b'"\n', line, 1)  # The file was cut off inside its last cell.

    def _open_quote(self, line: int) -> BadInput:
        return BadInput(f"Line {line} of {self.name} opens a quote and does not close it.")

    def _whole_rows(self, block: bytes) -> int:
        return self.dialect.whole_rows(block) if b'"' in block and _count(block, '"') % 2 else len(block)

    def _parse_wanted(self, block: _Block, wanted: Sequence[str]) -> pl.DataFrame | None:
        """Only the wanted columns, if the block is so regular that the others need no look."""
        kept, separator = {self.columns[0], *wanted, self.columns[-1]}, self.dialect.separator
        if len(kept) == self.width or self.width > len(self.columns) or b'"' in block.text:
            return None
        text = self._single_spaced(block.text)
        has_empty_ends = any(f"{separator}{end}".encode() in text[:SAMPLE_BYTES] for end in "\r\n")
        if has_empty_ends or _count(text, separator) != block.lines * (self.width - 1):
            return None
        # With the count right, a long row implies a short one, which shows as an empty last cell.
        frame = self._polars(text, [at for at, name in enumerate(self.columns) if name in kept])
        if frame is None or frame.height != block.lines or frame[self.columns[-1]].has_nulls():
            return None
        return frame.with_row_index(LINE, block.first_line)

    def _parse_all(self, block: _Block) -> pl.DataFrame:
        spaced = self.dialect.padded or (self.dialect.separator == " " and b'"' in block.text)
        frame = None if spaced else self._polars(self._single_spaced(block.text), None)
        if frame is None or any(surplus.count() for surplus in frame[:, len(self.columns) :]):
            return self._parse_slowly(block)
        frame = frame[:, : len(self.columns)]
        if frame.height == block.lines:
            return frame.with_row_index(LINE, block.first_line)
        heights = frame.select(pl.sum_horizontal(pl.all().str.count_matches("\n", literal=True)) + 1).to_series()
        if heights.sum() != block.lines:
            return self._parse_slowly(block)
        return frame.with_columns((heights.cum_sum() - heights + block.first_line).alias(LINE))

    def _polars(self, block: bytes, positions: list[int] | None) -> pl.DataFrame | None:
        names = [*self.columns, *(f"\0{at}" for at in range(len(self.columns), self.width))]
        schema = dict.fromkeys(names, pl.String)
        try:
            return pl.read_csv(
                block, has_header=False, separator=self.dialect.separator, schema=schema, columns=positions
            )
        except pl.exceptions.PolarsError:
            return None

    def _parse_slowly(self, block: _Block) -> pl.DataFrame:
        width, rows, lines = len(self.columns), [], []
        line = first_line = block.first_line
        text = block.text.decode().split("\n")
        for last_line, row in self.dialect.rows(block.text.decode()):
            if first_line + last_line > line + 1 and not self.dialect.is_one_row(text[line - first_line : last_line]):
                raise self._open_quote(line)
            if len(row) != width:
                if "".join(row[width:]).strip():
                    raise BadInput(
                        f"Line {line} of {self.name} has {len(row)} cells, but there are {width} columns: "
                        f"{shorten(self.dialect.separator.join(row), 120)!r}. Put quotes around a cell that holds "
                        f"{self.dialect.separator!r}, or name the separator with {Option('separator')}."
                    )
                row = (row + [""] * width)[:width]
            rows.append(row)
            lines.append(line)
            line = first_line + last_line
        frame = pl.DataFrame(rows, dict.fromkeys(self.columns, pl.String), orient="row")
        return frame.select(pl.all().replace("", None), pl.Series(LINE, lines, pl.UInt32))

    def _first_short_row(self, block: _Block, frame: pl.DataFrame) -> int | None:
        """The first of the rows that lack their last cell to lack its separator too."""
        if not (last := frame[self.columns[-1]]).has_nulls():
            return None
        lines, first_line = frame[LINE].filter(last.is_null()), block.first_line
        data = np.frombuffer(block.text, np.uint8)
        starts = np.concatenate([[0], np.flatnonzero(data == ord("\n")) + 1])
        ends = starts[lines.to_numpy() - first_line + 1] - 1
        open_ended = data[ends - 1 - (data[ends - 1] == ord("\r"))] != ord(self.dialect.separator)
        for line in lines.filter(open_ended).head(SAMPLE_ROWS):
            start = starts[line - first_line]
            _, row = next(self.dialect.rows(block.text[start : start + MIB].decode(errors="ignore")))
            if len(row) < len(self.columns):
                return int(line)
        return None

    def _single_spaced(self, block: bytes) -> bytes:
        if self.dialect.separator != " ":
            return block
        block = block.replace(b"\r", b"").replace(b"\t", b" ")
        while b"  " in block:
            block = block.replace(b"  ", b" ")
        return block.replace(b"\n ", b"\n").replace(b" \n", b"\n").lstrip(b" ")


def text_sample(file: File, encoding: str | None) -> str:
    """The first lines of a file: enough of them to show its layout."""
    sample = b""
    for block in text_blocks(file, encoding, size=SAMPLE_BYTES):
        sample += block
        if sample.count(b"\n") > 20 or len(sample) > 4 * MIB:
            break
    return sample.decode()


def open_delimited(file: File, sample: str, options: ReadOptions, notes: Notes) -> DelimitedSource:
    declared, sample = declared_separator(sample)
    dialect = find_dialect(sample, given_separator(options.separator) or declared)
    numbered = list(islice(dialect.rows(sample), SAMPLE_ROWS))
    rows = [row for _, row in numbered]
    header = find_header(rows, file.name, options, notes)
    width = max(len(header.names), len(next(filter(None, rows[header.rows :]), ())))
    first_data_line = numbered[header.rows - 1][0] + 1 if header.rows else 1
    return DelimitedSource(file, options.encoding, dialect, header, width, first_data_line)


def _count(block: bytes, character: str) -> int:
    """Counts a character several times faster than `bytes.count`. Slices keep the work in the processor's cache."""
    data, step = np.frombuffer(block, np.uint8), MIB // 4
    return sum(int(np.count_nonzero(data[at : at + step] == ord(character))) for at in range(0, len(data), step))
