"""Takes out the rows that are not data (empty rows, repeated headers, totals and footers) and says so."""

from collections import Counter
from collections.abc import Sequence

import polars as pl

from penchant.tables.source import LINE, Notes, shorten
from penchant.tables.spelling import is_all_digits

_TOTAL = r"(?:(?:grand |sub-?)?totals?|sum|summe|gesamt(?:summe)?|totaal|totale|total général)(?: ?\(.*\))?:?"
_FOOTER = (
    r"(?:#[#\s]|\(?\d[\d,]* (?:rows?|records?)|(?:source|note)s?:|(?:generated|exported|printed|end of|total)\b|©).*"
)
_RULE = r"[-=+ ]{3,}|```\w*"
_FIGURE_OR_BLANK = r"^[^\p{L}]*$"


class Tidier:
    """Cleans the batches of one source in turn. `report` then notes what it took out."""

    def __init__(self, header: Sequence[str], place: str) -> None:
        self._header = header
        self._place = place
        self._counts: Counter[str] = Counter()
        self._first: dict[str, str] = {}

    def suspects(self, first: pl.Series) -> pl.Series:
        """A quick look at the first column, which clears nearly every row."""
        if first.dtype != pl.String or is_all_digits(first):
            return first.is_null()
        name = pl.escape_regex(self._header[0]) if self._header else ""
        return first.str.contains(rf"(?i)^[\s\x{{feff}}]*(?:{name}|{_TOTAL}|{_FOOTER}|{_RULE}|)\s*$").fill_null(True)

    def clean(self, frame: pl.DataFrame) -> pl.DataFrame:
        cells = frame.drop(LINE)
        suspects = self.suspects(cells.to_series())
        if not suspects.any():
            return frame
        text = cells.filter(suspects).select(pl.all().cast(pl.String).str.strip_chars(" \t\r\ufeff").fill_null(""))
        lines = frame[LINE].filter(suspects)
        at_end = suspects.cast(pl.UInt8).cum_min(reverse=True).filter(suspects) == 1
        found = text.select(kind=self._kind(text.width, at_end), label=_label())
        found = found.with_columns(line=lines).drop_nulls("kind")
        for kind, label, line, count in (
            found.group_by("kind", maintain_order=True).agg(pl.first("label", "line"), pl.len()).rows()
        ):
            self._counts[kind] += count
            self._first.setdefault(kind, f"{self._place} {line}" + (f": {shorten(label)!r}" if label else ""))
        return frame.filter(~pl.col(LINE).is_in(found["line"].implode()))

    def report(self, notes: Notes) -> None:
        for kind, count in self._counts.items():
            what = f"1 {kind} (" if count == 1 else f"{count:,} {kind}s (first: "
            notes.add(f"Skipped {what}{self._first[kind]}).")

    def _kind(self, width: int, at_end: pl.Series) -> pl.Expr:
        filled = pl.sum_horizontal(pl.all() != "")
        worded = pl.sum_horizontal(~pl.all().str.contains(_FIGURE_OR_BLANK))
        repeats = [pl.nth(at) == name for at, name in enumerate(self._header[:width])]
        # A customer called Total has a full row in the middle of the table; a sum has gaps, or comes last.
        total = (
            _label().str.contains(f"(?i)^{_TOTAL}$")
            & (worded == 1)
            & (filled.is_between(2, width - 1) | pl.lit(at_end))
        )
        comment = _label().str.contains(f"(?i)^{_FOOTER}$") & (filled == 1)
        rule = pl.all_horizontal(pl.all().str.contains(f"^(?:{_RULE})?$"))
        return (
            pl.when(filled == 0)
            .then(pl.lit("empty row"))
            .when(pl.all_horizontal(repeats or [False]))
            .then(pl.lit("repeated header"))
            .when(total & (width > 1))
            .then(pl.lit("total row"))
            .when((comment | rule) & (width > 1))
            .then(pl.lit("comment row"))
        )


def _label() -> pl.Expr:
    """A row's first filled cell."""
    return pl.coalesce(pl.all().replace("", None))
