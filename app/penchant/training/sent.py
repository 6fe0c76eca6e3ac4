"""The features that pages sent, from the journal's JSON to typed columns that mean what they meant to the server."""

from collections import Counter
from collections.abc import Collection, Iterable

import orjson
import polars as pl

from penchant.domain.reading import ReadOptions
from penchant.tables.reader import table_from
from penchant_models.frames import as_dates
from penchant_models.propensity.features import NORMALISERS, Kind, Schema
from penchant_models.propensity.screening import kind_of
from penchant_models.values import fold

EVENT_COUNTERS = "session.events."
MAX_FEATURES, LEAST_SHARE_SENT = 200, 0.01
_SURVEYED_ROWS = 20_000
_JUNK_SHARE = 0.01


def _shares_sent(features: pl.Series) -> dict[str, float]:
    """The share of rows that have each name, commonest first."""
    surveyed = features.gather_every(1 + len(features) // _SURVEYED_ROWS)
    counts = Counter(name for text in surveyed for name in orjson.loads(text))
    return {name: count / len(surveyed) for name, count in sorted(counts.items(), key=lambda pair: (-pair[1], pair[0]))}


def commonly_sent(features: pl.Series, without: Collection[str] = ()) -> list[str]:
    """The folded names that are worth learning from, commonest first."""
    common = (name for name, share in _shares_sent(features).items() if share >= LEAST_SHARE_SENT)
    # Polars would read * and ^...$ as patterns.
    return [name for name in common if name not in without and name != "*" and not name.startswith("^")][:MAX_FEATURES]


def columns_of(features: pl.Series, without: Collection[str] = ()) -> dict[str, pl.Series]:
    """A typed column for each name that is commonly sent."""
    texts = as_texts(features, commonly_sent(features, without))
    return {name: typed(column, likely_kind(column)) for name, column in texts.items()}


def as_texts(features: pl.Series, names: Iterable[str]) -> dict[str, pl.Series]:
    """A column of text for each folded name. An event that has not happened has been counted 0 times."""
    fields = dict.fromkeys(names, pl.String)
    columns = features.str.json_decode(pl.Struct(fields)).struct.unnest() if fields else pl.DataFrame()
    return {c.name: c.fill_null("0") if c.name.startswith(EVENT_COUNTERS) else c for c in columns}


def names_of(schema: Schema) -> dict[str, list[str]]:
    """Each input of a model → the folded names under which a page may send it."""
    names = {name: [fold(name)] for name in schema.inputs()}
    for column, name in schema.renamed.items():
        names.get(name, []).append(fold(column))
    return names


def inputs_of(schema: Schema, features: pl.Series) -> pl.DataFrame:
    """A column for each input of a model."""
    names, kinds = names_of(schema), schema.inputs()
    texts = as_texts(features, (spelling for spellings in names.values() for spelling in spellings))
    return pl.DataFrame(
        {name: typed(pl.select(pl.coalesce(map(texts.get, names[name]))).to_series(), kinds[name]) for name in names}
    )


def typed(texts: pl.Series, kind: Kind) -> pl.Series:
    """A value that does not suit its kind is missing, as it is in a decision."""
    if kind == "category":
        return texts
    distinct = texts.drop_nulls().unique()
    numbers = pl.Series([_read(text, kind) for text in distinct], dtype=pl.Float64)
    values = texts.replace_strict(distinct, numbers, default=None, return_dtype=pl.Float64)
    return as_dates(values) if kind == "date" else values


def likely_kind(texts: pl.Series) -> Kind:
    """The kind that these values would have in a file, once the junk that anyone can send from a page is set aside."""
    surveyed = texts.drop_nulls().gather_every(1 + texts.count() // _SURVEYED_ROWS).alias("value")
    is_rare = surveyed.to_frame().select(pl.len().over("value") < _JUNK_SHARE * pl.len()).to_series()
    for tried in "number", "flag", "date":
        is_junk = is_rare & (typed(surveyed, tried).is_null() | surveyed.str.contains(r"^0\d+$"))
        if 0 < int(is_junk.sum()) <= _JUNK_SHARE * len(surveyed):
            surveyed = surveyed.filter(~is_junk)
            break
    column = table_from(surveyed.to_frame(), ReadOptions(decimal="point")).read({}, others=True).to_series()
    kind = kind_of(column) or "category"
    # A file may spell numbers as no request can, such as $12.
    return kind if 2 * typed(surveyed, kind).count() > column.count() else "category"


def _read(text: str, kind: Kind) -> object:
    try:
        return NORMALISERS[kind](text)
    except ValueError:
        return None
