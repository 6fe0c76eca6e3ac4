import polars as pl
import pytest

from penchant.domain.reading import ReadOptions
from penchant.tables.lists import read_lists
from penchant.tables.reader import open_table
from penchant_models.errors import BadInput

RETAIL = {
    "order": "InvoiceNo",
    "item": "StockCode",
    "quantity": "Quantity",
    "price": "UnitPrice",
    "name": "Description",
}


@pytest.mark.parametrize(
    ("name", "options", "shape", "roles"),
    [
        ("airline_bookings.csv", {}, (50_000, 14), {}),
        ("online_shoppers.csv", {}, (12_330, 18), {}),
        ("hotel_bookings.csv.gz", {}, (119_390, 32), {}),
        ("online_retail.csv.gz", {}, (541_909, 8), RETAIL | {"customer": "CustomerID", "date": "InvoiceDate"}),
        ("instacart_orders.csv.gz", {}, (1_384_617, 4), {"order": "order_id", "item": "product_id"}),
        ("instacart_products.csv.gz", {}, (49_688, 4), {"item": "product_id", "name": "product_name"}),
        ("cdnow_master.txt", {}, (69_659, 4), {"customer": "customer_id", "amount": "dollar_value"}),
        ("cdnow_sample.txt", {"columns": "master,customer,date,cds,dollars"}, (6_919, 5), {"customer": "customer"}),
        ("hillstrom.csv", {}, (64_000, 12), {}),
        ("cookie_cats.csv", {}, (90_189, 5), {"visitor": "userid", "arm": "version"}),
        ("news.csv", {}, (6_367, 8), {"id": "ID", "text": "TITLE"}),
        ("movielens_small.zip", {"sheet": "ratings"}, (100_836, 4), {"customer": "userId", "item": "movieId"}),
    ],
)
def test_every_row_of_a_real_file_is_read_and_its_columns_are_known(real_data, name, options, shape, roles):
    table = open_table(str(real_data(name)), ReadOptions(**options))
    assert table.read({}, others=True).shape == shape
    assert {role: table.column(role, None) for role in roles} == roles
    assert any("cut short" in note for note in table.notes) == (name == "news.csv")


def test_the_hotel_files_quirks_are_understood(real_data):
    types = dict.fromkeys(["children", "agent", "reservation_status_date"], "auto")
    frame = open_table(str(real_data("hotel_bookings.csv.gz"))).read(types)
    assert frame.dtypes == [pl.Int64, pl.Int64, pl.Datetime("us")]
    assert frame["reservation_status_date"][0].isoformat() == "2015-07-01T00:00:00"


@pytest.mark.parametrize(("name", "lines", "items"), [("groceries.csv", 9_835, 169), ("fimi_mushroom.dat", 8_124, 119)])
def test_real_baskets_are_read_as_lists(real_data, name, lines, items):
    assert read_lists(str(real_data(name))).select(pl.all().n_unique()).row(0) == (lines, items)


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ('milk,"nuts, salted" \n\nrye bread,,\n', [(1, "milk"), (1, "nuts, salted"), (3, "rye bread")]),
        ("sep=;\r\nmilk;007\r\n", [(2, "milk"), (2, "007")]),
        ("1  2 \n3", [(1, "1"), (1, "2"), (2, "3")]),
        ("whole milk\nrye bread\n", [(1, "whole milk"), (2, "rye bread")]),
        ("", []),
        ('["milk", "nuts, salted"]\n\n[]\n["007"]', [(1, "milk"), (1, "nuts, salted"), (4, "007")]),
        ("[1, 2]\n[3]\n", [(1, "1"), (1, "2"), (2, "3")]),
        ("[NEW] tea,cup\n", [(1, "[NEW] tea"), (1, "cup")]),
        ('{"order": 7, "items": ["a", "b"]}\n{"order": 8, "items": ["c"]}', [(1, "a"), (1, "b"), (2, "c")]),
    ],
)
def test_each_line_is_a_list(tmp_path, text, rows):
    (tmp_path / "lists").write_bytes(text.encode())
    assert read_lists(str(tmp_path / "lists")).rows() == rows


def test_a_column_is_found_by_name_or_by_an_unmistakable_header(table_of):
    table = table_of("Customer ID,Order No,Invoice No,Amount (EUR),x\na,b,c,1,d\n")
    assert table.column("customer", " customer_id ") == "Customer ID"
    assert table.column("amount", None) == "Amount (EUR)"
    assert table.notes == ["Took Amount (EUR) as the amount column."]
    assert table.optional_column("date", None) is None
    for role, given, message in [
        ("date", None, "`date`. The columns"),
        ("order", None, "Order No or Invoice No"),
        ("item", "y", "no column 'y'"),
    ]:
        with pytest.raises(BadInput, match=message):
            table.column(role, given)
