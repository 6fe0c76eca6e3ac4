"""Which columns can be features, and of what type. Nothing here looks at the outcome."""

import re
from collections import Counter
from dataclasses import dataclass

import polars as pl

from penchant_models.errors import BadInput, Option
from penchant_models.propensity.columns import normalise, spellings
from penchant_models.propensity.config import MAX_FEATURES, PropensityConfig
from penchant_models.propensity.features import Feature, Kind, Schema
from penchant_models.values import fold

MIN_LEVEL_ROWS = 30
MAX_LEVELS = 1000

_WORD_BREAK = re.compile(r"(?<=[a-z])(?=[A-Z])|[\W_]+")
_ID_NAME = re.compile(r"(^| )(id|uuid|guid|ref|reference|pnr|key|index|unnamed 0|(order|booking|row) (no|number))$")
_PERSON_NAME = re.compile(r"(^| )(customer|cust|client|user|member|guest|visitor|session|account) ?(id|no|number|key)$")
_DATE_NAME = re.compile(r"date|time|(^| )(at|ts|day)$")
_DAY_NAME = re.compile(r"\bdate|(?<!up)date\b|birth|timestamp|(^| )(at|on|dob|since)$|^day$")
_DATE_TEXT = r"^\d{1,2}[-/.]\d{1,2}[-/.]\d{2}(\d{2})?( |$)"

AN_ID = "an id, or text that hardly repeats"
A_DATE = f"a raw date, which no future visit will share; {Option('days')} counts the days between two dates"


@dataclass(frozen=True, slots=True)
class Screened:
    schema: Schema
    """The candidates, as yet without levels."""
    left_out: dict[str, str]
    descriptive: list[str]
    """The columns that describe a visit, whether used or not. Rows that agree on them are twins."""


def screen(frame: pl.DataFrame, config: PropensityConfig, source_rows: int) -> Screened:
    """`source_rows` is the length of the data before totals were unfolded."""
    roles, renamed = _roles(config), config.rename
    _check_names(frame.columns, config)
    features, left_out, descriptive = [], {}, []
    for column in frame.drop(config.target):
        kind = kind_of(column, column.name in config.categorical)
        unfit = _why_unfit(column, kind, source_rows)
        if not unfit and column.name not in (config.id, config.together, config.weight, config.trials):
            descriptive.append(column.name)
        if reason := None if column.name in config.keep and kind else roles.get(column.name, unfit):
            left_out[column.name] = reason
        elif kind:
            features.append(Feature(name=renamed.get(column.name, column.name), kind=kind))
    for name, (start, end) in config.days.items():
        features.append(Feature(name=name, kind="number", between=(renamed.get(start, start), renamed.get(end, end))))
    if len(features) > MAX_FEATURES:
        raise BadInput(f"A model may have {MAX_FEATURES:,} features, and the data has {len(features):,}.")
    return Screened(Schema(features=tuple(features), renamed=renamed), left_out, descriptive)


def untyped(columns: list[str], config: PropensityConfig) -> list[str]:
    """The columns whose type the settings leave to their values."""
    given = {*config.categorical, *config.outcome_columns(), config.id, config.together, config.time}
    return [column for column in columns if column not in given]


def common_levels(column: pl.Series) -> tuple[str, ...]:
    """The levels with enough rows to learn from, commonest first. A small table needs fewer."""
    enough = min(MIN_LEVEL_ROWS, max(5, len(column) // 100))
    counts = spellings(column).drop_nulls().alias("level").value_counts().filter(pl.col("count") >= enough)
    return tuple(counts.sort("count", "level", descending=[True, False])["level"].head(MAX_LEVELS))


def names_a_person(column: str) -> bool:
    """Whether a header, such as `Customer ID`, says that its column identifies people."""
    return bool(_PERSON_NAME.search(words_of(column)))


def _roles(config: PropensityConfig) -> dict[str | None, str]:
    """The columns that the settings give another use, each with the reason that the report shows."""
    roles: dict[str | None, str] = dict.fromkeys(config.drop, "dropped as asked")
    roles |= {date: f"a date, used to count {name}" for name, dates in config.days.items() for date in dates}
    roles |= {config.time: "the time, used to split", config.id: "the customer id, used to split"}
    roles |= {config.together: "an id, used to split"}
    roles |= {config.weight: "the weight", config.trials: "the number of visits"}
    return roles | dict.fromkeys(config.sensitive, "sensitive, used only to audit")


def _check_names(columns: list[str], config: PropensityConfig) -> None:
    names = Counter(map(fold, [*columns, *config.days]))
    names.update(fold(name) for column, name in config.rename.items() if fold(name) != fold(column))
    if twice := [name for name, count in names.items() if count > 1]:
        raise BadInput(f"Two columns or features are called {twice[0]!r}. Names are compared without case.")
    for name in filter(re.compile(r"\*|\^.*\$").fullmatch, names):
        raise BadInput(f"A column cannot be called {name!r}, which Polars reads as a pattern. Rename it in the data.")
    dates = {date for pair in config.days.values() for date in pair}
    for column in {*config.keep, *dates} & {config.target, config.id, config.together, *config.sensitive}:
        raise BadInput(f"{column} is the target, the id or sensitive, so no feature can be made from it.")
    for column in set(config.keep) & set(config.drop):
        raise BadInput(f"{column} is both kept and dropped.", field="keep")


def words_of(name: str) -> str:
    return _WORD_BREAK.sub(" ", name).strip().lower()


def kind_of(column: pl.Series, categorical: bool = False) -> Kind | None:
    dtype = column.dtype
    if dtype.is_nested() or dtype in (pl.Binary, pl.Object, pl.Duration):
        return None
    if categorical:
        return "category"
    if dtype == pl.Boolean:
        return "flag"
    if dtype.is_numeric():
        if _ID_NAME.search(words_of(column.name)):
            return "category"
        return "flag" if set(normalise(column, "number").drop_nulls().unique().head(3)) <= {0, 1} else "number"
    return "date" if dtype in (pl.Date, pl.Datetime) or _spells_dates(column) else "category"


def _spells_dates(column: pl.Series) -> bool:
    try:
        return normalise(column, "date").count() > 0
    except BadInput:
        return False


def _why_unfit(column: pl.Series, kind: Kind | None, source_rows: int) -> str | None:
    if kind is None:
        return "not a number, flag or text"
    if kind == "date" or (
        column.dtype == pl.String and column.str.contains(_DATE_TEXT).all(ignore_nulls=True) and column.count()
    ):
        return A_DATE
    values = normalise(column, kind)
    filled, words = values.drop_nulls(), words_of(column.name)
    distinct = filled.n_unique()
    if distinct + values.has_nulls() < 2:
        return "the same in every row" if distinct else "empty"
    if distinct > 2 and (names_a_person(column.name) or (_ID_NAME.search(words) and distinct > source_rows / 10)):
        return AN_ID
    if kind == "category":
        return AN_ID if distinct > max(2, len(filled) / 2) else None
    if _spells_days(filled) or _counts_days(filled, words) or (_DATE_NAME.search(words) and _counts_time(filled)):
        return A_DATE
    return AN_ID if _numbers_rows(filled, distinct) else None


def _spells_days(numbers: pl.Series) -> bool:
    """Whether every number reads as a year, a month and a day, which leaves no doubt whatever the header."""
    if not numbers.is_between(19000101, 21001231).all():
        return False
    return ((numbers // 100 % 100).is_between(1, 12) & (numbers % 100).is_between(1, 31)).all()


def _counts_days(numbers: pl.Series, header: str) -> bool:
    """Whether the numbers are all Excel's days since 1900: any under a date's header, or else those of 2009 to 2036."""
    if _DAY_NAME.search(header):
        return numbers.is_between(5_000, 73_050).all()
    return numbers.is_between(40_000, 50_000).all() and numbers.n_unique() > 10


def _counts_time(numbers: pl.Series) -> bool:
    """Whether the numbers are all like 20270131, or all seconds or less since 1970."""
    return numbers.is_between(19000101, 21001231).all() or (numbers > 9e8).all()


def _numbers_rows(numbers: pl.Series, distinct: int) -> bool:
    """Whether the numbers are whole, hardly repeat, and are in order, leave few gaps or are all equally long."""
    if distinct < max(20, 0.99 * len(numbers)) or (numbers % 1 != 0).any():
        return False
    low, high = numbers.to_numpy().min(), numbers.to_numpy().max()
    same_length = low >= 1e6 and len(f"{low:.0f}") == len(f"{high:.0f}")
    return bool(numbers.is_sorted() or high - low < 2 * distinct or same_length)
