import csv
from datetime import datetime

import openpyxl
import polars as pl
import pytest

from penchant.tables.reader import open_table
from penchant.tables.writer import EXCEL_ROWS, write_table
from penchant_models.errors import BadInput

ENDINGS = ["csv", "csv.gz", "tsv", "parquet", "xlsx", "jsonl"]
WHEN = datetime.fromisoformat("2027-01-25 15:04")
FRAME = pl.DataFrame({"id": ["007", 'é, "x"\ny'], "n": [-1.5, None], "at": WHEN, "flag": [True, False]})
FORMULAS = ["=1+1", "+cmd|x", "-2+3", "@SUM(A1)", " =1", "{=A1}"]


@pytest.mark.parametrize("ending", ENDINGS)
@pytest.mark.parametrize("frames", [[FRAME], [FRAME[:1], FRAME.clear(), FRAME[1:]]])
def test_what_is_written_reads_back_the_same(tmp_path, ending, frames):
    assert write_table(iter(frames), tmp_path / f"new/t.{ending}") == 2
    assert open_table(str(tmp_path / f"new/t.{ending}")).read({}, others=True).equals(FRAME)


def test_csv_text_cannot_start_a_formula_and_numbers_are_left_alone(tmp_path):
    write_table(
        [pl.DataFrame({"=name": pl.Series([*FORMULAS[:5], "-1.5", "-"], dtype=pl.Categorical)})], tmp_path / "t.csv"
    )
    cells = [row[0] for row in csv.reader((tmp_path / "t.csv").read_text().splitlines())]
    assert cells == ["'=name", *("'" + formula for formula in FORMULAS[:5]), "-1.5", "-"]


def test_excel_text_stays_text(tmp_path):
    texts = [*FORMULAS, "https://example.com"]
    write_table([pl.DataFrame({"=name": texts, "big": 2**60, "odd": float("inf")})], tmp_path / "t.xlsx")
    sheet = openpyxl.load_workbook(tmp_path / "t.xlsx").active
    assert [(cell.value, cell.data_type, cell.hyperlink) for cell in sheet["A"]] == [
        (text, "s", None) for text in ["=name", *texts]
    ]
    assert (sheet["B2"].value, sheet["C2"].value) == (str(2**60), None)


@pytest.mark.parametrize("ending", ENDINGS)
def test_lists_stay_lists_where_the_format_has_them(tmp_path, ending):
    write_table([pl.DataFrame({"n": [1], "items": [["rye", "milk"]]})], tmp_path / f"t.{ending}")
    written = open_table(str(tmp_path / f"t.{ending}")).read({"items": "auto"})["items"].to_list()
    assert written == [["rye", "milk"] if ending in ("parquet", "jsonl") else "rye, milk"]


@pytest.mark.parametrize("ending", ENDINGS)
def test_a_failure_halfway_leaves_the_old_file(tmp_path, ending):
    def frames():
        yield from [FRAME, FRAME]
        raise BadInput("A bad row")

    (path := tmp_path / f"t.{ending}").write_text("old")
    with pytest.raises(BadInput, match="A bad row"):
        write_table(frames(), path)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "old")


@pytest.mark.parametrize(
    ("name", "frame", "message"),
    [
        ("t.xlsx", pl.select(pl.int_range(EXCEL_ROWS + 1)), "1,048,575 rows"),
        ("t.xlsx", pl.DataFrame({"note": ["x" * 40_000]}), "32,767 characters"),
        ("t.docx", FRAME, r"End it with \.csv"),
    ],
)
def test_what_a_format_cannot_hold_is_refused(tmp_path, name, frame, message):
    with pytest.raises(BadInput, match=message):
        write_table([frame], tmp_path / name)
    assert not list(tmp_path.iterdir())
