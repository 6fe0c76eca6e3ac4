"""Text, ids and flags, however they were spelled. The words come from `penchant_models.values`.

A pattern costs about as much for each cell as parsing the file did, so patterns are tried on distinct values only.
"""

import re
from collections.abc import Callable, Collection

import polars as pl

from penchant_models.frames import as_digits, as_ids, folded, tidied
from penchant_models.values import FLAG_WORDS, MISSING_NUMBER_WORDS, MISSING_WORDS, UNUSUAL_ID, fold

Parse = Callable[[pl.Series], pl.Series]

FLAG_PAIRS = [{"true", "false"}, {"yes", "no"}, {"y", "n"}, {"t", "f"}]
"""A column is taken for flags only within one pair: Y and F together are cabin classes."""

_SAMPLE_ROWS = 4_000
_FLAGS = FLAG_WORDS | {"1": True, "0": False}
_ZERO_FRACTION = re.compile(r"[.,]0+$")
_ROUNDED_ID = r"^\d(?:[.,]\d{1,5})?E\+(?:0[6-9]|[1-9]\d)$"


def as_text(values: pl.Series) -> pl.Series:
    """Values as a text file would hold them, with whole floats as integers."""
    if values.dtype.is_float():
        whole = values.cast(pl.Int64, strict=False)
        return whole.cast(pl.String).zip_with((whole == values).fill_null(False), values.cast(pl.String))
    if values.dtype.is_nested():
        wrapped = values.to_frame("v").select(
            pl.when(pl.first().is_not_null()).then(pl.struct("v").struct.json_encode())
        )
        return wrapped.to_series().str.strip_prefix('{"v":').str.strip_suffix("}").alias(values.name)
    if values.dtype == pl.Binary:
        return values.bin.encode("hex")
    if values.dtype == pl.Duration:
        return values.dt.to_string("iso")
    if values.dtype == pl.Datetime:
        return values.dt.to_string("%Y-%m-%d %H:%M:%S%.f" + ("%:z" if getattr(values.dtype, "time_zone", None) else ""))
    return values.cast(pl.String)


def repeats(values: pl.Series) -> bool:
    """Whether, going by its first rows, a column's distinct values are worth finding."""
    sample = values.head(_SAMPLE_ROWS)
    return 2 * sample.n_unique() <= len(sample)


def matching(text: pl.Series, pattern: str) -> pl.Series:
    """The distinct values in which `pattern` is found, in their order."""
    candidates = text.unique(maintain_order=True) if repeats(text) else text
    found = candidates.filter(candidates.str.contains(pattern))
    return found.unique(maintain_order=True) if len(found) > 1 else found


def by_distinct(values: pl.Series, parse: Parse) -> pl.Series:
    """`parse(values)`, computed once for each distinct value."""
    distinct = values.unique().drop_nulls()
    if 2 * len(distinct) > len(values) or distinct.is_empty():
        return parse(values)
    parsed = parse(distinct)
    return values.replace_strict(distinct, parsed, default=None, return_dtype=parsed.dtype)


def unparsed(text: pl.Series, parsed: pl.Series) -> pl.Series:
    """The filled cells that are null in `parsed`."""
    if parsed.null_count() == text.null_count():
        return text.clear()
    return (text.filter(parsed.is_null()) if parsed.count() else text).drop_nulls()


def completed(text: pl.Series, parsed: pl.Series, parse: Parse) -> pl.Series:
    """What a quick parser made of `text`, with a slower one for the cells that it left."""
    if parsed.null_count() == text.null_count():
        return parsed
    if not parsed.count():
        return by_distinct(text, parse).cast(parsed.dtype)
    rows = (parsed.is_null() & text.is_not_null()).arg_true()
    rest = by_distinct(text.gather(rows), parse).cast(parsed.dtype)
    return parsed.clone().scatter(rows, rest) if rest.count() else parsed


def not_missing(text: pl.Series, missing: Collection[str]) -> pl.Series:
    """The distinct values that do not mean missing. More words do in numbers, flags and dates than in text."""
    words = {*MISSING_NUMBER_WORDS, *missing}
    return text.filter(pl.Series([fold(str(value)) not in words for value in text.to_list()], dtype=pl.Boolean))


def parse_text(text: pl.Series, missing: Collection[str]) -> pl.Series:
    """Without outer or no-break spaces, and null for a word that means missing."""
    return _mended(text, matching(text, _untidy(missing)), lambda odd: _tidy(odd, missing))


def parse_ids(text: pl.Series, missing: Collection[str]) -> pl.Series:
    """`values.as_id` of each, and null for a word that means missing."""
    return ids_and_rounded(text, missing)[0]


def ids_and_rounded(text: pl.Series, missing: Collection[str]) -> tuple[pl.Series, pl.Series]:
    """`parse_ids`, and the values such as 4.00638E+12, which is how a spreadsheet saves the start of a long number."""
    if not missing and (digits := as_digits(text)) is not None:
        return digits, text.clear()
    odd = matching(text, f"{_untidy(missing)}|{UNUSUAL_ID}|{_ROUNDED_ID}")
    ids = _mended(text, odd, lambda values: _tidy(as_ids(values), missing))
    return ids, odd.filter(odd.str.contains(_ROUNDED_ID)) if len(odd) else odd


def parse_flags(text: pl.Series, missing: Collection[str]) -> pl.Series:
    """Parses flags, and gives null for whatever is neither a flag word, 1 nor 0."""
    known = {word: flag for word, flag in _FLAGS.items() if word not in missing}
    flags = {word: known.get(_ZERO_FRACTION.sub("", fold(word))) for word in text.unique().drop_nulls().to_list()}
    true, unknown = ([word for word, flag in flags.items() if flag is meaning] for meaning in (True, None))
    is_true = text.is_in(true)
    return is_true.set(text.is_in(unknown).fill_null(False), None) if unknown else is_true


def _mended(text: pl.Series, odd: pl.Series, mend: Parse) -> pl.Series:
    """`mend(text)`, where it changes no value but the `odd` ones."""
    if odd.is_empty():
        return text
    return mend(text) if 2 * len(odd) > len(text) else text.replace(odd, mend(odd))


def _untidy(missing: Collection[str]) -> str:
    words = "|".join(map(pl.escape_regex, sorted({*MISSING_WORDS, *missing})))
    return rf"^\s|\s$|[\xa0\u0300-\u036f\u1160-\u11ff\u3099\u309a]|^(?i:{words})$"


def _tidy(text: pl.Series, missing: Collection[str]) -> pl.Series:
    return tidied(text).set(folded(text).is_in([*MISSING_WORDS, *missing]).fill_null(False), None)
