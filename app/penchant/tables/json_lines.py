"""JSON Lines as batches. A nested object becomes columns such as `customer.id`."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import polars as pl

from penchant.tables.files import File
from penchant.tables.header import distinct_names
from penchant.tables.source import LINE, Batch, Notes, Source, reason, shorten
from penchant.tables.text import text_blocks
from penchant_models.errors import BadInput


@dataclass(frozen=True)
class JsonLinesSource:
    file: File
    encoding: str | None
    keys: dict[str, str]
    """The key in the file, by column name."""
    schema: None = None

    @property
    def name(self) -> str:
        return self.file.name

    @property
    def columns(self) -> list[str]:
        return list(self.keys)

    def batches(self, wanted: Sequence[str], notes: Notes) -> Iterator[Batch]:
        for frame in _frames(self.file, self.encoding):
            absent = pl.repeat(None, frame.height, eager=True)
            cells = {name: frame.get_column(self.keys[name], default=absent) for name in wanted}
            yield Batch(pl.DataFrame({LINE: frame[LINE], **cells}), f"{self.name}, record")

    def pieces(self) -> Sequence[Source]:
        return [self]


def open_json_lines(file: File, encoding: str | None, notes: Notes) -> JsonLinesSource:
    """Reads the file through, since a key may first appear on its last line."""
    keys = list({key: None for frame in _frames(file, encoding) for key in frame.columns if key != LINE})
    return JsonLinesSource(file, encoding, dict(zip(distinct_names(keys, file.name, notes), keys, strict=True)))


def _frames(file: File, encoding: str | None) -> Iterator[pl.DataFrame]:
    line = record = 1
    for block in text_blocks(file, encoding):
        if not block.isspace():
            try:
                frame = _flat(pl.read_ndjson(block, infer_schema_length=None))
            except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
                raise BadInput(f"{file.name} is not JSON Lines: {_fault(block, line) or reason(error)}.") from None
            yield frame.with_row_index(LINE, record)
            record += frame.height
        line += block.count(b"\n")


def _flat(frame: pl.DataFrame) -> pl.DataFrame:
    while nested := [name for name, dtype in frame.schema.items() if dtype == pl.Struct]:
        frame = frame.unnest(nested, separator=".")
    return frame


def _fault(block: bytes, first_line: int) -> str | None:
    for line, text in enumerate(block.split(b"\n"), first_line):
        try:
            if not text.strip() or isinstance(json.loads(text), dict):
                continue
        except (ValueError, RecursionError):
            pass
        return f"line {line} is not one whole object: {shorten(text.decode())!r}"
    return None
