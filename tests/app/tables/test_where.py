import pytest

from penchant.tables.lists import read_lists
from penchant_models.errors import BadInput

ROWS = """n;Country;In stock?;price;day;note
1;France;yes;9,50;30.01.2027 10:00;salt and pepper
2;france;no;10,00;31.01.2027 23:00;it's
3;Côte d'Ivoire;TRUE;1.200,00;01.02.2027 00:00;
4;;0;;;a=b
"""


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ("country=FRANCE", [1, 2]),
        ("Country == 'France' AND price >= 10", [2]),
        ("country != France", [3, 4]),
        ("country=Côte d'Ivoire", [3]),
        ("n = 1 or n=3.0 and price > 1000", [1, 3]),
        ('"In stock?" = true', [1, 3]),
        ("in stock? in (no)", [2, 4]),
        ("n not in (1, '2')", [3, 4]),
        ("day <= 2027-01-31", [1, 2]),
        ("day > '2027-01-31 12:00'", [2, 3]),
        ("note = 'salt and pepper' or note = 'it''s' or note='a=b'", [1, 2, 4]),
        ("note is empty", [3]),
        ("price is not null", [1, 2, 3]),
        (["n>1", "n<4"], [2, 3]),
    ],
)
def test_only_the_rows_that_meet_a_condition_are_read(table_of, where, kept):
    table = table_of(ROWS, where=where)
    assert table.read({"n": "number"})["n"].to_list() == kept
    assert [n for read in table.partitions({"n": "number"}) for n in read()["n"]] == kept
    assert table.notes[-1].startswith("Kept only the rows where")


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("France", "is not a condition"),
        ("contry=France", "Did you mean Country"),
        ("country=Spain", "No row meets"),
        ("price>cheap", "a number or a date"),
        ("country>3", "'France' .t.csv, line 2., which is not a number"),
    ],
)
def test_a_condition_that_cannot_be_met_is_refused(table_of, where, message):
    with pytest.raises(BadInput, match=message):
        table_of(ROWS, where=where).read({"n": "number"})


def test_a_row_that_is_left_out_cannot_stop_the_reading(table_of, small_blocks):
    table = table_of("kind,amount\n" + "sale,1\n" * 200 + "memo,see above\n", where="kind=sale")
    assert table.read({"amount": "number"})["amount"].sum() == 200


def test_lists_have_no_columns_to_filter_by(table_of, tmp_path):
    with pytest.raises(BadInput, match="does not apply"):
        read_lists(str(tmp_path / "t.csv"), table_of("a,b\nc,d\n", where="a=c").options)
