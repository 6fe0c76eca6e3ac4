"""How a text file separates its cells, and a forgiving parser for the rows that Polars refuses."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

from penchant.tables.formats.header import SAMPLE_ROWS
from penchant.tables.limits import MAX_LINE_BYTES
from penchant_models.errors import BadInput, Option

SEPARATORS = "\t;|,"
"""In order of preference: the comma is last because it is also found inside numbers and names."""

_WORDS = {"tab": "\t", "\\t": "\t", "space": " ", "comma": ",", "semicolon": ";", "pipe": "|"}
_LONE_RETURN = re.compile(r"\r(?!\n)")
_DECLARATION = re.compile(r'"?sep=(.)"?[,;\t]*\r?\n', re.IGNORECASE)

csv.field_size_limit(MAX_LINE_BYTES)


@dataclass(frozen=True)
class Dialect:
    separator: str
    """A space stands for any run of spaces."""
    padded: bool = False
    """Whether spaces stand between a separator and an opening quote."""

    def rows(self, text: str) -> Iterator[tuple[int, list[str]]]:
        """Each row with the number of its last line. A quote in the middle of a cell is an ordinary character."""
        lines: Iterator[str] = io.StringIO(_LONE_RETURN.sub(" ", text), newline="")
        if self.separator == " ":
            lines = (line.strip().replace("\t", " ") + "\n" for line in lines)
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=self.padded or self.separator == " ")
        return ((reader.line_num, row) for row in reader)

    def is_one_row(self, lines: list[str]) -> bool:
        """Whether a row that spans lines is properly quoted. If not, a stray quote has swallowed other rows."""
        try:
            list(csv.reader(lines, delimiter=self.separator, skipinitialspace=True, strict=True))
        except csv.Error:
            return False
        return True

    def whole_rows(self, block: bytes) -> int:
        """How many bytes of `block` come before a row whose quoted cell is still open."""
        opens = b"\n" + re.escape(self.separator.encode()) + b" " * self.padded
        closed = re.compile(rb'(?:[^"]++|(?<=[^' + opens + rb'])"|"(?:[^"]++|"")*+")*+')
        end = len(block)
        while (match := closed.match(block, 0, end)) and match.end() < end:
            end = block.rfind(b"\n", 0, match.end()) + 1
        return end


def given_separator(option: str | None) -> str | None:
    separator = _WORDS.get(option.lower(), option) if option else None
    if separator and (len(separator.encode()) != 1 or separator in '"\r\n'):
        raise BadInput(
            f"{Option('separator')} must be one plain character, 'tab' or 'space', not {option!r}.", "separator"
        )
    return separator


def declared_separator(text: str) -> tuple[str | None, str]:
    """The separator that a first line such as `sep=;` declares, and the text with that line left empty."""
    match = _DECLARATION.match(text)
    return (given_separator(match[1]), "\n" + text[match.end() :]) if match else (None, text)


def find_dialect(text: str, separator: str | None) -> Dialect:
    """The dialect under which the most rows have the same number of cells."""
    if separator:
        return _dialect(text, separator)
    best = max((_dialect(text, separator) for separator in SEPARATORS), key=lambda dialect: _evenness(dialect, text))
    spaces = Dialect(" ")
    if _evenness(best, text) < 0.5 and _evenness(spaces, text) > 0.9 and _starts_wide(spaces, text):
        return spaces
    return best if _evenness(best, text) > 0 else Dialect(",")


def _dialect(text: str, separator: str) -> Dialect:
    return Dialect(separator, padded=f'{separator} "' in text and f'{separator}"' not in text)


def _widths(dialect: Dialect, text: str) -> list[int]:
    return [len(row) for _, row in islice(dialect.rows(text), SAMPLE_ROWS) if row]


def _evenness(dialect: Dialect, text: str) -> float:
    """The share of rows that have the commonest number of cells, where that is two or more."""
    widths = _widths(dialect, text)
    return max((count / len(widths) for width, count in Counter(widths).items() if width > 1), default=0)


def _starts_wide(dialect: Dialect, text: str) -> bool:
    """Says whether the first row has several cells. One column of two-word names does not count."""
    first = _widths(dialect, text)[0]
    return first > 2 or (first == 2 and any(map(str.isdigit, text)))
