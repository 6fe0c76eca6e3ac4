"""JSON Lines as batches. A nested object becomes columns such as `customer.id`."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from penchant.tables.files import File
from penchant.tables.formats.header import distinct_names
from penchant.tables.formats.text import text_blocks
from penchant.tables.limits import MAX_JSON_DEPTH
from penchant.tables.source import LINE, Batch, FrameSource, Notes, Source, reason, shorten
from penchant_models.errors import BadInput

_TEXT = re.compile(rb'"(?:[^"\\\n]++|\\.)*+"?')
_TEXT_OR_NO_NUMBER = re.compile(rb"(%s)|NaN|-?Infinity" % _TEXT.pattern)
_STEPS = bytes.maketrans(b"[{]}", b"\x01\x01\xff\xff")
_NOT_BRACKETS = bytes(set(range(256)) - set(b"[{]}"))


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


def open_json_array(file: File, encoding: str | None, notes: Notes) -> FrameSource:
    """One array of objects. Unlike JSON Lines, it is held in memory whole."""
    content = b"".join(text_blocks(file, encoding))
    _check_depth(content, file.name)
    try:
        frame = _parse(pl.read_json, content)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise BadInput(f"{file.name} is not a JSON array of objects: {reason(error)}.") from None
    frame.columns = distinct_names(frame.columns, file.name, notes)
    return FrameSource(frame, file.name)


def json_lists(file: File, encoding: str | None) -> Iterator[pl.Series]:
    """Reads the lists of a file with an array on each line."""
    for block in text_blocks(file, encoding):
        _check_depth(block, file.name)
        objects = b"\n".join(b'{"list":%s}' % (line.strip() or b"[]") for line in block.splitlines())
        try:
            yield pl.read_ndjson(objects, infer_schema_length=None).to_series()
        except (pl.exceptions.PolarsError, pl.exceptions.PanicException):
            raise BadInput(f'{file.name} must have a whole JSON array on each line, such as ["tea", "cup"].') from None


def parse_json_cells(text: pl.Series) -> pl.Series:
    """A column whose cells hold JSON, as the values that they stand for."""
    _check_depth(text.str.join("\n").item().encode(), text.name)
    try:
        objects = ('{"v":' + text.fill_null("null").str.replace_all(r"[\r\n]", " ") + "}").str.join("\n").item()
        return pl.read_ndjson(objects.encode(), infer_schema_length=None).to_series() if len(text) else text
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        raise BadInput(f"Not every cell of {text.name} holds a JSON array: {reason(error)}.") from None


def _check_depth(content: bytes, name: str) -> None:
    """Polars overflows its stack on deep nesting. Only where brackets pile up is it worth setting text aside."""
    if _depth(content) > MAX_JSON_DEPTH and _depth(_TEXT.sub(b"", content)) > MAX_JSON_DEPTH:
        raise BadInput(f"{name} nests values more than {MAX_JSON_DEPTH} deep, which is the limit.")


def _depth(content: bytes) -> int:
    steps = np.frombuffer(content.translate(_STEPS, _NOT_BRACKETS), np.int8).cumsum()
    return int((steps - np.minimum.accumulate(steps).clip(max=0)).max(initial=0))


def _frames(file: File, encoding: str | None) -> Iterator[pl.DataFrame]:
    line = record = 1
    for block in text_blocks(file, encoding):
        if not block.isspace():
            _check_depth(block, file.name)
            try:
                frame = _parse(pl.read_ndjson, block)
            except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
                raise BadInput(f"{file.name} is not JSON Lines: {_fault(block, line) or reason(error)}.") from None
            yield frame.with_row_index(LINE, record)
            record += frame.height
        line += block.count(b"\n")


def _parse(read: Callable[..., pl.DataFrame], content: bytes) -> pl.DataFrame:
    """Python writes NaN and Infinity, which JSON does not have. They are missing values."""
    if b"NaN" in content or b"Infinity" in content:
        content = _TEXT_OR_NO_NUMBER.sub(lambda found: found[1] or b"null", content)
    frame = read(content, infer_schema_length=None)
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
