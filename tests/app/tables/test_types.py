from datetime import datetime

import polars as pl
import pytest

from penchant.domain.reading import ReadOptions
from penchant.tables.reader import table_from
from penchant_models.errors import BadInput
from penchant_models.values import MISSING_NUMBER_WORDS, as_category, as_day, as_number


def read(values, kind, **options):
    table = table_from(pl.DataFrame({"x": values}), ReadOptions(**options))
    return table.read({"x": kind})["x"], table.notes


def values(*arguments, **options):
    return read(*arguments, **options)[0].to_list()


@pytest.mark.parametrize(
    ("cells", "numbers"),
    [
        (["1,234.50", "1,234", " 7 "], [1234.5, 1234, 7]),
        (["1.234,50", "1.234", "0,5"], [1234.5, 1234, 0.5]),
        (["1 234,5", "1\u202f000"], [1234.5, 1000]),
        (["1'234.5", "12,34,567", "１２"], [1234.5, 1234567, 12]),
        (["$1.50", "-£2", "($3.00)", "4 EUR", "−5", "6-"], [1.5, -2, -3, 4, -5, -6]),
        (["35%", "1.5 %"], [0.35, 0.015]),
        (["1e3", "NULL", "NA", None], [1000, None, None, None]),
        (["1.234", "2.345"], [1.234, 2.345]),
    ],
)
@pytest.mark.parametrize("kind", ["number", "auto"])
def test_numbers_are_read_as_people_write_them(cells, numbers, kind):
    assert values(cells, kind) == numbers


def test_a_mark_that_can_be_read_both_ways_needs_evidence_or_an_option(table_of):
    with pytest.raises(BadInput, match=r"'1\.234' \(t\.csv, line 2\).*`decimal"):
        table_of("a;b\n1.234;x\n").read({"a": "number"})
    assert table_of("a;b\n1.234;x\n", decimal="comma").read({"a": "number"}).item() == 1234
    assert table_of("a;b\n1.234;0,5\n").read({"a": "number"}).item() == 1234
    assert table_of("a;b\n1.234;0.5\n").read({"a": "number"}).item() == 1.234


@pytest.mark.parametrize("cell", [*sorted(MISSING_NUMBER_WORDS), " N/A ", "yes", "F", "2.0", "1e-3", "+4", " Web "])
def test_a_cell_means_what_it_means_in_a_live_request(cell):
    assert as_category(values([cell], "text")[0]) == as_category(cell)
    assert (values([cell], "text")[0] is None) == (as_category(cell) is None)
    if cell != " Web ":
        assert values([cell], "number") == [as_number(cell)]


def test_na_is_namibia_in_text_and_missing_among_numbers():
    assert values(["NA", "FR", "NULL"], "auto") == ["NA", "FR", None]
    assert values(["NA", "3"], "auto") == [None, 3]


@pytest.mark.parametrize(
    ("cells", "ids"),
    [
        (
            ["00123", "17850.0", " 7 ", '="0042"', "1e+05", "1.50", ""],
            ["00123", "17850", "7", "0042", "100000", "1.50", None],
        ),
        ([17850.0, float("nan"), 4006381333931.0], ["17850", None, "4006381333931"]),
        ([2**63 - 1], ["9223372036854775807"]),
    ],
)
def test_ids_are_text(cells, ids):
    assert values(cells, "id") == ids


@pytest.mark.parametrize(
    ("cells", "kind", "message"),
    [
        (["1", "ten"], "number", r"'ten' \(the table, row 2\), which is not a number.*`missing"),
        (["1", "inf"], "number", "'inf'"),
        (["1.5", "1,5"], "number", "not a number"),
        (["a", "b", "1"], "measure", "not a number"),
        (["yes", "maybe"], "flag", "'maybe'"),
        ([0, 2], "flag", "'2'"),
        (["4.00638E+12"], "id", "rounded this id"),
        (["2027-02-30"], "date", "not a date"),
        (["01/02/2027"], "date", "'01/02/2027'.*`date_order"),
        (["13/02/2027", "02/13/2027"], "date", "mixes two orders"),
        (["1260901"], "date", "`date_order=adobe`"),
    ],
)
def test_a_value_that_does_not_fit_is_refused_by_name(cells, kind, message):
    with pytest.raises(BadInput, match=message):
        read(cells, kind)


def test_further_missing_words_can_be_named():
    assert values(["1", "Ten", "-999"], "number", missing=("ten", "-999")) == [1, None, None]
    assert values([1, -999], "auto", missing=("-999",)) == [1, None]


@pytest.mark.parametrize("kind", ["auto", "measure"])
def test_a_few_stray_words_leave_a_column_numeric_and_are_named(kind):
    column, notes = read([*map(str, range(60)), "?", "#DIV/0!"], kind)
    assert column.to_list() == [*range(60), None, None]
    assert "'?' (the table, row 61)" in notes[0]


def test_a_flag_word_that_is_named_as_a_stray_is_missing():
    column, notes = read([*map(str, range(60)), "no", "?", "$60"], "auto")
    assert column.to_list() == [*range(60), None, None, 60]
    assert "'?', 'no' as missing" in notes[0]


@pytest.mark.parametrize(
    ("cells", "dtype", "noted"),
    [
        (["1", "2.0"], pl.Int64, False),
        (["Yes", "no", ""], pl.Boolean, False),
        (["Y", "F"], pl.String, False),
        (["01234", "90210"], pl.String, False),
        (["12345678901234567890", "1"], pl.String, False),
        (["12345678901234567890", "22345678901234567890"], pl.String, False),
        ([" 01234", " 90210"], pl.String, False),
        (["1.2.10", "1.2.11"], pl.String, False),
        (["2027-01-31", "5 Feb 2027"], pl.Datetime, False),
        ([*map(str, range(536300, 536360)), "C536379"], pl.String, True),
        (["1", "2", "3"] * 20 + ["4+"], pl.String, True),
        (["01/02/2027", "03/04/2027"], pl.String, True),
        (["2027-01-31", "2027-02-01", "soon"], pl.String, True),
    ],
)
def test_a_type_is_inferred_from_the_whole_column(cells, dtype, noted):
    column, notes = read(cells, "auto")
    assert (column.dtype, bool(notes)) == (dtype, noted)


DAY, MOMENT = datetime.fromisoformat("2027-01-25"), datetime.fromisoformat("2027-01-25 15:04")
DAYS = [
    "2027-01-25",
    "2027/1/25",
    "25/01/2027",
    "1/25/27",
    "25.01.2027",
    "25-Jan-27",
    "25JAN2027",
    "January 25th, 2027",
]
DAYS += ["25. Januar 2027", "2027年1月25日", "20270125", 20270125, "46412"]
MOMENTS = ["2027-01-25 15:04", "2027-01-25T15:04:00.000Z", "2027-01-25T15:04:00+09:00", "20270125T150400Z"]
MOMENTS += ["1/25/2027 3:04 PM", "Mon, 25 Jan 2027 15:04:00 GMT", "Mon Jan 25 15:04:00 CET 2027", "25JAN2027:15:04:00"]
MOMENTS += ["2027-01-25 15:04:00 Europe/Berlin", "1800889440", 1800889440000, "20270125150400"]


@pytest.mark.parametrize("cell", DAYS + MOMENTS)
def test_any_usual_spelling_of_a_date_is_read(cell):
    assert values([cell, None], "date") == [DAY if cell in DAYS else MOMENT, None]


def test_one_plain_date_or_an_option_settles_the_order():
    assert values(["01/02/2027", "01/13/2027"], "date")[0].month == 1
    assert values(["01/02/2027", "13/02/2027"], "date")[0].month == 2
    assert values(["01/02/2027"], "date", date_order="mdy")[0].month == 1
    assert values(["27-01-25"], "date", date_order="ymd") == [DAY]


def test_a_time_with_a_zone_falls_on_the_same_day_as_in_a_live_request():
    late = "2027-01-25T23:30:00-08:00"
    zoned = pl.Series([datetime.fromisoformat(late)]).dt.convert_time_zone("America/Los_Angeles")
    assert values([late], "date")[0].toordinal() == values(zoned, "date")[0].toordinal() == as_day(late)


@pytest.mark.parametrize(
    ("cell", "start"),
    [
        ("January 5, 2026, Hour 13", "2026-01-05 13:00"),
        ("January 5, 2026", "2026-01-05"),
        ("Week 2, 2026", "2026-01-08"),
        ("March 2026", "2026-03-01"),
        ("2nd Quarter 2026", "2026-04-01"),
        ("2026", "2026-01-01"),
    ],
)
def test_a_data_warehouse_period_is_its_first_moment(cell, start):
    assert values([cell], "date") == [datetime.fromisoformat(start)]


def test_data_warehouse_codes_count_months_from_zero():
    starts = ["2026-10-01", "2026-01-05 13:45", "2026-12-01"]
    assert values(["1260901", "12600051345", "12611"], "date", date_order="adobe") == list(
        map(datetime.fromisoformat, starts)
    )


def test_an_accent_saved_apart_from_its_letter_is_the_same_text(table_of):
    frame = table_of("item,name\ncaf\u00e9,cr\u00e8me\ncafe\u0301,cre\u0300me\n").read({"item": "id"}, others=True)
    assert frame.unique().rows() == [("caf\u00e9", "cr\u00e8me")]


@pytest.mark.parametrize("kind", ["id", "text"])
def test_a_no_break_space_is_a_space_in_a_file_and_in_a_live_request(kind):
    assert values(["green\xa0tea", "green tea"], kind) == ["green tea"] * 2
    assert as_category("Green\xa0tea") == "green tea"


@pytest.mark.parametrize("ending", ["", "Z", ".250", ".250Z", ".250000", ".250000000", ".25", "-08:00"])
def test_iso_times_keep_their_fraction_of_a_second(table_of, ending):
    times = table_of(f"at\n2027-01-31T08:09:10{ending}\n2027-02-01T00:00:00{ending}\n").read({"at": "date"})["at"]
    assert times[0].isoformat() == "2027-01-31T08:09:10" + (".250000" if "." in ending else "")
