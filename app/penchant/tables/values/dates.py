"""Dates as people and programs write them. A time keeps the clock it was written in, as it does in a live request."""

import re

import polars as pl

from penchant.domain.reading import DateOrder
from penchant.tables.values.numbers import has_digits
from penchant.tables.values.text import completed, repeats
from penchant_models.frames import folded

DATETIME = pl.Datetime("us")

_ISO = re.compile(r"\d{4}-\d\d-\d\d(?:([ T])\d\d:\d\d(?:(:\d\d)(\.\d{1,9})?)?(Z|[-+]\d\d:\d\d)?)?")
_MONTH_NAMES = [
    "jan january januar janvier enero ene",
    "feb february februar février febrero",
    "mar march märz mär mrz mars marzo",
    "apr april avril abril abr",
    "may mai mayo",
    "jun june juni juin junio",
    "jul july juli juillet julio",
    "aug august août agosto ago",
    "sep sept september septembre septiembre",
    "oct october oktober okt octobre octubre",
    "nov november novembre noviembre",
    "dec december dezember dez décembre diciembre dic",
]
_MONTHS = {name: month for month, names in enumerate(_MONTH_NAMES, 1) for name in names.split()}
_TIME = (
    r"(?:t|[\s,_:]+(?:at )?)(?<hour>\d{1,2}):(?<minute>\d\d)(?::(?<second>\d\d)(?:[.,](?<fraction>\d+))?)?"
    r"(?:\s*(?<half>[ap])\.?m\b\.?)?"
    r"(?:\s*(?:[a-z]+/[a-z_/]+|z|utc|gmt|[a-z]{1,3}[sd]?t)\b)?(?:\s*[-+]\d\d(?::?\d\d)?\b)?(?:\[.*\]| \(.*\))?"
)
_DECORATION = r"^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,?\s+|(\d)(?:st|nd|rd|th)\b| of\b| de\b"
_DAY = r"^(?<a>\d{1,4}|\p{L}+)[-/., ]+(?<b>\d{1,2}|\p{L}+)[-/., ]+(?<c>\d{1,4})\.?$"
_RESPELLINGS = {
    r"^(\d{4})(\d\d)(\d\d)[t ](\d\d):?(\d\d):?(\d\d)": "${1}-${2}-${3} ${4}:${5}:${6}",
    r"^(\d{4})年(\d+)月(\d+)日": "${1}-${2}-${3}",
    r"^(\d{1,2})(\p{L}{3})(\d{4}|\d{2})\b": "${1} ${2} ${3}",
    r"(\d{4}),? (\d{1,2})\.(\d\d)(?:\.(\d\d))?$": "${1} ${2}:${3}",
    r", hour (\d{1,2})$": " ${1}:00",
    # A month, quarter or week stands for its first day.
    r"^(\p{L}{3,})\.?[ -](\d{4})$": "1 ${1} ${2}",
    r"^week (\d{1,2}), (\d{4})$": "1 jan ${2} week ${1}",
    **{
        rf"^(?:{n}\w\w quarter|q{n}) (\d{{4}})$": f"1 {month} ${{1}}"
        for n, month in enumerate(["jan", "apr", "jul", "oct"], 1)
    },
    r"^\d\.\d+\.\d{1,2}$|^\d+\.\d\.\d{1,2}$": "",  # 1.2.10 is a version.
}
_IN_FIGURES = re.compile(r"\d\d?([-/.])\d\d?\1\d{4}( \d\d?:\d\d)?(:\d\d)?")
_WEEK = r" week (\d+)$"
_EXCEL_EPOCH_DAYS = 25_569


def iso_dates(text: pl.Series) -> pl.Series:
    """The quick way, for the values that have the ISO 8601 form of the first, and null for the rest."""
    form = next(filter(None, map(_ISO.fullmatch, text.drop_nulls().head(20).to_list())), None)
    if form is None:
        return pl.Series(dtype=DATETIME).clear(len(text))
    gap, seconds, fraction, zone = form.groups("")
    digits = len(fraction) - 1
    clock = gap and f"{gap}%H:%M{seconds and ':%S'}{fraction and f'%.{digits if digits in (3, 6, 9) else str()}f'}"
    dates = text.str.to_datetime(f"%Y-%m-%d{clock}{zone}", time_unit="us", strict=False, cache=repeats(text))
    # Polars would take 27-01-25 for the year 27.
    unlike = (text.str.len_bytes() != len(form[0])).fill_null(False)
    return dates.set(unlike, None) if unlike.any() else dates


def parse_dates(text: pl.Series, order: DateOrder) -> pl.Series:
    """Parses dates, and gives null for whatever is not one."""
    return completed(text, iso_dates(text), lambda odd: spelled_dates(odd, order, counted=False))


def from_numbers(numbers: pl.Series, order: DateOrder) -> pl.Series:
    """Each way of counting time has its own range of magnitudes for the years 1976 to 2100."""
    if order == "adobe":
        return from_adobe_codes(numbers)
    number, whole = pl.first().cast(pl.Float64), pl.first().cast(pl.Int64, strict=False)

    def since_1970(microseconds: pl.Expr) -> pl.Expr:
        return microseconds.round().cast(pl.Int64, strict=False).cast(DATETIME)

    def written(low: float, high: float, scale: int) -> pl.Expr:
        digits = (pl.when(number.is_between(low, high)).then(whole) * scale).cast(pl.String)
        return digits.str.to_datetime("%Y%m%d%H%M%S", time_unit="us", strict=False)

    ways = [
        pl.when(number.is_between(1970, 2100) & (number == whole)).then(whole).pipe(_new_year),
        written(1900e4, 2200e4, 1_000_000),
        written(1900e8, 2200e8, 100),
        written(1900e10, 2200e10, 1),
        pl.when(number.is_between(20_000, 73_050)).then(
            since_1970(((number - _EXCEL_EPOCH_DAYS) * 86_400).round() * 1e6)
        ),
        *(
            pl.when((number / unit).is_between(2e8, 4.2e9)).then(since_1970(number * (1e6 / unit)))
            for unit in (1, 1e3, 1e6, 1e9)
        ),
    ]
    return numbers.to_frame().select(pl.coalesce(ways)).to_series()


def _new_year(year: pl.Expr) -> pl.Expr:
    return pl.datetime(year, 1, 1, time_unit="us")


def from_adobe_codes(numbers: pl.Series) -> pl.Series:
    """Data Warehouse's 1YYMMDDHHMM, cut short for coarser units. Years count from 1900 and months from zero."""
    code = pl.first().cast(pl.Int64, strict=False).cast(pl.String)
    year, month, day, hour, minute = (
        code.str.slice(start, size).cast(pl.Int32, strict=False)
        for start, size in [(0, 3), (3, 2), (5, 2), (7, 2), (9, 2)]
    )
    parts = [year + 1900, month.fill_null(0) + 1, day.fill_null(1), hour.fill_null(0), minute.fill_null(0)]
    text = pl.when(code.str.contains(r"^1\d\d(?:\d\d){0,4}$")).then(pl.concat_str(parts, separator="-"))
    return numbers.to_frame().select(text.str.to_datetime("%Y-%m-%d-%H-%M", time_unit="us", strict=False)).to_series()


def _parse_alike(text: pl.Series, order: DateOrder) -> pl.Series | None:
    """The quick way, when every value is in figures and has the form of the first, such as 31.01.2027 08:26."""
    match = _IN_FIGURES.fullmatch(str(text.drop_nulls().first()))
    if not match or order not in ("dmy", "mdy"):
        return None
    mark, minutes, seconds = match.groups()
    parts = ["%d", "%m", "%Y"] if order == "dmy" else ["%m", "%d", "%Y"]
    form = mark.join(parts) + " %H:%M" * bool(minutes) + ":%S" * bool(seconds)
    alike = f"^[0-9]{{1,2}}[{mark}][0-9]{{1,2}}[{mark}][0-9]{{4}}" + " [0-9]{1,2}:[0-9]{2}" * bool(minutes)
    if not text.str.contains(alike + ":[0-9]{2}" * bool(seconds) + "$").all():
        return None
    return text.str.to_datetime(form, time_unit="us", strict=False, cache=False)


def spelled_dates(text: pl.Series, order: DateOrder, *, counted: bool) -> pl.Series:
    """Any spelling, slowly. `counted` also takes bare numbers: 20270131, Unix time, Excel's days."""
    if not has_digits(text):
        return pl.Series(dtype=DATETIME).clear(len(text))
    if (dates := _parse_alike(text, order)) is not None:
        return dates
    text = folded(text)
    numbers = text.cast(pl.Float64, strict=False)
    if counted and numbers.null_count() == text.null_count():
        return from_numbers(numbers, order)
    for pattern, spelling in _RESPELLINGS.items():
        text = text.str.replace(pattern, spelling)
    if counted:
        text = text.str.replace(r"^(\d{4}-\d\d)$", "${1}-01")
    day = pl.first().str.replace(_WEEK, "").str.replace(_TIME, "").str.replace_all(_DECORATION, "${1}")
    week = pl.first().str.extract(_WEEK).cast(pl.Int64, strict=False).fill_null(1)
    parts = text.to_frame().select(
        day=day.str.extract_groups(_DAY), time=pl.first().str.extract_groups(_TIME), week=week
    )
    moment = _day(order) + _time_of_day() + pl.duration(weeks=pl.col("week") - 1, time_unit="us")
    dates = parts.unnest("day", "time").select(moment).to_series()
    return dates.fill_null(from_numbers(numbers, order)) if counted else dates


def _day(order: DateOrder) -> pl.Expr:
    a, b, c = pl.col("a"), pl.col("b"), pl.col("c")
    year_first = a.str.contains(r"^\d{4}$") | ((order == "ymd") & (c.str.len_bytes() <= 2))
    month_first = ~year_first & (a.is_in(list(_MONTHS)) | ((order == "mdy") & ~b.is_in(list(_MONTHS))))
    year = pl.when(year_first).then(a).otherwise(c)
    month = pl.when(month_first).then(a).otherwise(b).replace({name: str(at) for name, at in _MONTHS.items()})
    day = pl.when(year_first).then(c).when(month_first).then(b).otherwise(a)
    century = pl.when(year.str.len_bytes() == 4).then(pl.lit("")).when(year.str.len_bytes() == 2)
    iso = pl.concat_str(
        century.then(pl.when(year < "69").then(pl.lit("20")).otherwise(pl.lit("19"))) + year, month, day, separator="-"
    )
    return iso.str.to_datetime("%Y-%m-%d", time_unit="us", strict=False)


def _time_of_day() -> pl.Expr:
    hour, minute, second = (
        pl.col(name).cast(pl.Int64, strict=False).fill_null(0) for name in ("hour", "minute", "second")
    )
    fraction = pl.col("fraction").str.pad_end(6, "0").str.head(6).cast(pl.Int64, strict=False).fill_null(0)
    afternoon = (pl.col("half") == "p").cast(pl.Int64)
    clock = pl.when(pl.col("half").is_null()).then(hour).otherwise(hour % 12 + 12 * afternoon)
    elapsed = pl.duration(hours=clock, minutes=minute, seconds=second, microseconds=fraction, time_unit="us")
    return pl.when((hour <= 24) & (minute < 60) & (second <= 60)).then(elapsed)
