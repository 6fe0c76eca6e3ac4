"""Takes out the rows that are not data (empty rows, repeated headers, totals and footers) and says so."""

from collections import Counter
from collections.abc import Sequence

import polars as pl

from penchant.tables.source import GAP, LINE, Notes, shorten
from penchant.tables.values.text import matching, unparsed

_TOTAL = r"(?:(?:grand |sub-?)?totals?|sum|summe|gesamt(?:summe)?|totaal|totale|total général)(?: ?\(.*\))?:?"
_FOOTER = (
    r"(?:#[#\s]|\(?\d[\d,]* (?:rows?|records?)|(?:source|note)s?:|(?:generated|exported|printed|end of|total)\b|©).*"
)
_RULE = r"[-=+ ]{3,}|```\w*"
_FIGURE_OR_BLANK = r"^[^\p{L}]*$"


class Clutter:
    """Is removed from the batches of one source in turn. `report` then notes what it was."""

    def __init__(self, header: Sequence[str], place: str) -> None:
        self._header = header
        self._place = place
        self._counts: Counter[str] = Counter()
        self._first: dict[str, str] = {}
        self._gap = 0
        """The rows that were removed since the last that was kept."""

    def suspects(self, first: pl.Series) -> pl.Series:
        """A quick look at the first column, which clears nearly every row. Any thread may take it."""
        if first.dtype != pl.String:
            return first.is_null()
        name = self._header[0] if self._header else ""
        has_numbers = not name.isdigit() and first.head(20).cast(pl.Int64, strict=False).count()
        words = unparsed(first, first.cast(pl.Int64, strict=False)) if has_numbers else first
        pattern = rf"(?i)^[\s\x{{feff}}]*(?:{pl.escape_regex(name)}|{_TOTAL}|{_FOOTER}|{_RULE}|)\s*$"
        if words.is_empty() or (found := matching(words, pattern)).is_empty():
            return first.is_null()
        return first.is_in(found.implode()).fill_null(True)

    def remove(self, frame: pl.DataFrame, suspects: pl.Series) -> pl.DataFrame:
        """The rows of data, with a `GAP` column if any others stood above one."""
        if not (self._gap or suspects.any()):
            return frame
        is_data = ~frame[LINE].is_in(self._find(frame, suspects).implode())
        places = pl.concat([pl.Series([-1 - self._gap]), is_data.arg_true().cast(pl.Int64), pl.Series([len(frame)])])
        gaps = places.diff().slice(1) - 1
        self._gap = gaps[-1]
        return frame.filter(is_data).with_columns(gaps[:-1].alias(GAP))

    def _find(self, frame: pl.DataFrame, suspects: pl.Series) -> pl.Series:
        """The lines of the suspects that are not data."""
        cells = frame.drop(LINE)
        if not suspects.any():
            return frame[LINE].clear()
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
        return found["line"]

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
