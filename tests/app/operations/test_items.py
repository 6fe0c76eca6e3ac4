import pytest

from penchant.domain.catalogue import Item
from penchant.operations import items


@pytest.fixture
def load(cli, tmp_path):
    def run(text, status=0):
        (tmp_path / "items.csv").write_text(text)
        return cli("items", "import", tmp_path / "items.csv", status=status)

    return run


def test_a_spreadsheets_catalogue_is_imported_by_its_headers(both_storages, load, installation):
    load(
        "SKU;Product name;Category;Price;Margin;Stock;Hidden\n00123;Bag;Extras;12,50;35%;4;\nPOST;Postage;;3,00;;;yes\n"
    )
    assert items.get(installation, "00123") == Item(
        item="00123", name="Bag", category="Extras", price=12.5, margin=0.35, stock=4
    )
    assert items.get(installation, " post").hidden


def test_a_stock_file_changes_only_the_stock(both_storages, load, installation):
    load("item,name,price,stock\nBag,Checked bag,30,5\n")
    load("item,stock\nbag ,0\n")
    assert items.page(installation).items == [Item(item="Bag", name="Checked bag", price=30, stock=0)]


@pytest.mark.parametrize(
    ("rows", "message"),
    [
        ("item,margin\nbag,0.3\nseat,35", "Row 2 has the margin 35.0"),
        ("item,name\nbag,Bag\n,Seat", "Row 2 has no item"),
        ("item,url\nbag,/bag\nseat,javascript:alert(1)", "must begin with http"),
        ("item,left\nbag,0", "such as --stock"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_stored(load, installation, rows, message):
    assert message in load(rows, status=2).stderr
    assert items.page(installation).total == 0


def test_a_column_that_was_not_understood_is_named(load):
    assert "Not used: left." in load("item,price,left\nbag,30,0\n").stdout


def test_an_item_can_be_hidden_without_a_catalogue(cli):
    assert [item["hidden"] for item in cli.json("items", "set", "POST", "DOT", "--hidden")] == [True, True]


def test_search_takes_wildcards_as_text(both_storages, installation):
    items.merge(installation, [Item(item="a", name="100% wool"), Item(item="b", name="100 nails")])
    assert [item.item for item in items.page(installation, "100%").items] == ["a"]
