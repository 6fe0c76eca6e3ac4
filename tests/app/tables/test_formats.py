import gzip
import json
import math
import pickle
import re
import sqlite3
import struct
import zipfile
from contextlib import closing
from datetime import datetime
from pathlib import Path

import openpyxl
import polars as pl
import psycopg
import pytest

from penchant.domain.reading import ReadOptions
from penchant.tables.reader import open_table
from penchant_models.errors import BadInput
from tests.services import free_port

WORKBOOKS = Path(__file__).parent / "workbooks"
WHEN = datetime.fromisoformat("2027-01-25 15:04")
SAVED = pl.DataFrame({"id": [17850.0, None], "country": ["NA", "FR"], "amount": [1.5, 2.0], "at": WHEN, "n": [1, 2]})
TYPES = {"id": "id", "at": "date"}
ROWS = [("17850", "NA", 1.5, WHEN, 1), (None, "FR", 2.0, WHEN, 2)]


def read(data, types=TYPES, **options):
    return open_table(str(data), ReadOptions(**options)).read(types, others=True)


def workbook(path, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


@pytest.mark.parametrize("write", ["write_csv", "write_parquet", "write_ndjson", "write_json", "write_excel"])
@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_every_format_gives_the_same_rows_whatever_its_name(tmp_path, write, pack):
    path = tmp_path / "data [1].xlsx"
    getattr(SAVED, write)(path)
    path.write_bytes(pack(path.read_bytes()))
    assert read(path).rows() == ROWS


def test_a_sheet_is_read_below_its_titles_and_without_its_total(tmp_path):
    rows = [[], ["Sales"], [], SAVED.columns, *SAVED.rows(), [], ["Total", None, 3.5]]
    assert read(workbook(tmp_path / "t.xlsx", sales=rows, notes=[["Read me"]])).rows() == ROWS


@pytest.mark.parametrize("ending", ["xls", "xlsb", "ods"])
def test_other_workbooks_are_read_as_xlsx_is(ending):
    """The files hold the sheet of the test above, as xlwt, pyxlsbwriter and odfpy write it."""
    assert read(WORKBOOKS / f"sales.{ending}").rows() == ROWS


def test_a_binary_sheet_that_spans_too_many_cells_is_refused(tmp_path):
    span = b"\x94\x01\x10" + struct.pack("<4I", 0, 1_048_575, 0, 16_383)
    with zipfile.ZipFile(WORKBOOKS / "sales.xlsb") as small, zipfile.ZipFile(tmp_path / "t.xlsb", "w") as large:
        for name in small.namelist():
            large.writestr(name, re.sub(rb"(?s)\x94\x01\x10.{16}", span, small.read(name)))
    with pytest.raises(BadInput, match="1,048,576 rows and 16,384 columns"):
        read(tmp_path / "t.xlsb")


def test_a_workbook_or_archive_with_several_tables_needs_a_choice(tmp_path):
    book = workbook(tmp_path / "t.xlsx", first=[["a", "b"], [1, 2]], second=[["a", "b"], [3, 4]])
    with zipfile.ZipFile(tmp_path / "t.zip", "w") as archive:
        for name, text in {"d/first.csv": "a,b\n1,2", "d/second.csv": "a,b\n3,4", "README.txt": "Hello"}.items():
            archive.writestr(name, text)
    for path in (book, tmp_path / "t.zip"):
        with pytest.raises(BadInput, match=r"`sheet`: .*first.*second"):
            read(path, {})
        assert read(path, {}, sheet="Second").rows() == [(3, 4)]
    assert read(tmp_path / "t.zip", {}, sheet="*.csv").rows() == [(1, 2), (3, 4)]


def test_a_cell_in_the_far_corner_of_a_sheet_is_refused(tmp_path):
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = "x"
    book.save(tmp_path / "t.xlsx")
    with pytest.raises(BadInput, match="The limit is 100,000,000 cells"):
        read(tmp_path / "t.xlsx")


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"PAR1 and no more", "damaged Parquet"),
        (b"PK\x03\x04 and no more", "damaged"),
        (b'{"a":1}\n{"a":', "line 2"),
        (b'// orders\n{"a":1,"b":2}\n', "line 1 is not one whole object"),
    ],
)
def test_a_damaged_file_is_refused(table_of, content, message):
    with pytest.raises(BadInput, match=message):
        table_of(content)


@pytest.mark.parametrize("form", ["{}\n{}\n{}\n", "[{}, {}, {}]"])
def test_the_nan_that_python_writes_into_json_is_missing(table_of, form):
    records = [json.dumps({"a": number, "b": 'a "NaN"'}) for number in (1.5, math.nan, -math.inf)]
    assert table_of(form.format(*records)).read({}, others=True).rows() == [(a, 'a "NaN"') for a in (1.5, None, None)]


def test_json_keys_may_come_late_and_nest(table_of, small_blocks):
    frame = table_of('{"a":1}\n' * 100 + '{"a":1.5,"b":{"c":"x"}}\n').read({}, others=True)
    assert (frame.columns, frame.row(0), frame.row(-1)) == (["a", "b.c"], (1.0, None), (1.5, "x"))


def test_partitions_are_one_table_with_the_columns_of_their_folders(tmp_path):
    for year, frame in {2026: SAVED[:1], 2027: SAVED[1:].select(pl.nth(4, 3, 2, 1, 0))}.items():
        (tmp_path / f"sales/year={year}").mkdir(parents=True)
        frame.write_parquet(tmp_path / f"sales/year={year}/part.parquet")
    (tmp_path / "sales/_SUCCESS").touch()
    for data in ("sales", "sales/*/*.parquet"):
        assert read(tmp_path / data).rows() == [(*ROWS[0], 2026), (*ROWS[1], 2027)]


def test_files_with_other_columns_are_not_one_table(tmp_path):
    (tmp_path / "1.csv").write_text("a,b\n1,2\n")
    (tmp_path / "2.csv").write_text("a,c\n1,2\n")
    with pytest.raises(BadInput, match="only one has b, c"):
        read(tmp_path / "*.csv")


def test_batches_and_partitions_share_the_schema_that_the_last_row_settles(table_of, small_blocks):
    table = table_of("Sales\n\nn;code;at;note\n" + '1.000;7;01/02/2027;"a\nb"\n' * 100 + "0,5;007;01/13/2027;c\n")
    whole = table.read({}, others=True)
    assert whole.row(0) == (1000.0, "7", datetime.fromisoformat("2027-01-02"), "a\nb")
    pieces = [pickle.loads(pickle.dumps(piece))() for piece in table.partitions({}, others=True)]
    for frames in (list(table.batches({}, others=True)), pieces):
        assert len(frames) > 3
        assert pl.concat(frames).equals(whole)


def test_rows_that_no_later_row_can_change_come_before_the_rest_is_read(table_of, small_blocks):
    table = table_of("n,at\n" + "1,2027-01-25\n" * 500 + "1,2,3\n")
    batches = table.batches({"n": "measure", "at": "date"})
    assert next(batches).row(0) == (1, datetime.fromisoformat("2027-01-25"))
    with pytest.raises(BadInput, match="Line 502"):
        list(batches)


@pytest.mark.parametrize("doubtful", [1, 200])
def test_rows_in_doubt_wait_for_the_row_that_settles_them(table_of, small_blocks, doubtful):
    cells = ["7"] * 100 + ["1.000"] * doubtful + ["8"] * 30 + ["0,5"] + ["2.000"] * 100
    batches = table_of("n;x\n" + "".join(f"{cell};x\n" for cell in cells)).batches({"n": "number"})
    assert pl.concat(batches)["n"].to_list() == [7] * 100 + [1000] * doubtful + [8] * 30 + [0.5] + [2000] * 100


def test_a_misspelled_column_gets_a_suggestion(table_of):
    with pytest.raises(BadInput, match=r"no column 'churned'\. Did you mean Churn\?"):
        table_of("tenure,Churn\n1,yes\n").column("target", "churned")


def test_cells_are_offered_as_they_were(table_of):
    table = table_of("id,price,n,at,note\n007,$1.50,2,2027-01-25 15:04, NULL \n")
    [rows] = table.rows({"price": "number"})
    assert (rows.values.item(), rows.cells.row(0)) == (1.5, ("007", "$1.50", "2", "2027-01-25 15:04", " NULL "))
    [rows] = table.rows({"price": "number"}, typed=True)
    assert rows.cells.row(0) == ("007", "$1.50", 2, WHEN, " NULL ")


def test_a_header_alone_gives_one_empty_batch_of_the_types_asked(table_of):
    [batch] = table_of("a,b\n").batches({"a": "number", "b": "date"})
    assert (batch.height, batch.dtypes) == (0, [pl.Float64, pl.Datetime("us")])


@pytest.fixture(params=["sqlite", "postgres"])
def database(request, tmp_path):
    if request.param == "sqlite":
        url, connection = f"sqlite:///{tmp_path}/shop.db", sqlite3.connect(tmp_path / "shop.db")
    else:
        url = request.getfixturevalue("postgres").new_database()
        connection = psycopg.connect(url)
    with closing(connection):
        connection.execute("CREATE TABLE t (id float, country text, amount numeric, at timestamp, n int)")
        connection.execute(f"INSERT INTO t VALUES (17850, 'NA', 1.5, '{WHEN}', 1), (NULL, 'FR', 2, '{WHEN}', 2)")
        connection.commit()
    return url


def test_a_query_is_read_like_a_file(database, monkeypatch):
    monkeypatch.setattr("penchant.tables.formats.database.FETCH_ROWS", 1)
    table = open_table(database, ReadOptions(query="SELECT * FROM t WHERE country NOT LIKE '%:x' ORDER BY n;"))
    assert table.read(TYPES, others=True).rows() == ROWS
    assert [pickle.loads(pickle.dumps(piece))().row(0) for piece in table.partitions(TYPES, others=True)] == ROWS


@pytest.mark.parametrize(
    "query", ["DELETE FROM t RETURNING n", "DROP TABLE t", "SELECT 1; COMMIT; DELETE FROM t; COMMIT"]
)
def test_a_query_cannot_write(database, query):
    with pytest.raises(BadInput, match="The query failed"):
        read(database, query=query)
    assert read(database, query="SELECT * FROM t").height == 2


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://u:s3cret@127.0.0.1:{}/d",
        "postgresql://u:a@s3cret@127.0.0.1:{}/d",
        "nosuch://u:s3cret@127.0.0.1:{}/d",
    ],
)
def test_a_password_is_never_echoed(url):
    with pytest.raises(BadInput) as refusal:
        read(url.format(free_port()), query="SELECT 1")
    assert "s3cret" not in str(refusal.value)


def test_a_list_read_as_text_is_its_values(table_of):
    table = table_of('{"tags": ["red", "wool"]}\n{"tags": []}\n')
    assert table.read({"tags": "text"})["tags"].to_list() == ["red; wool", None]


def test_a_sqlite_file_is_told_how_to_be_given(table_of):
    with pytest.raises(BadInput, match="sqlite:///"):
        table_of(b"SQLite format 3\0" + bytes(100))
