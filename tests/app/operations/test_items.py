import re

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


def test_a_cost_gives_the_margin_and_a_missing_one_takes_none_away(load, installation):
    load("item,price,margin,cost\nlid,3,0.5,1\n")
    load("item,price,Sale price,Cost per item\nmug,8,5,4\npot,30,,0\nlid,3,,\ntea,1,,9\n")
    margins = [items.get(installation, item).margin for item in ("mug", "pot", "lid", "tea")]
    assert margins == [pytest.approx(0.2), None, 0.5, -1]


@pytest.mark.parametrize(
    "header",
    [
        "Name,Email,Created at,Lineitem quantity,Lineitem sku,Lineitem name,Lineitem price,Shipping Street",
        "order_id,customer_id,date,quantity,sku,product name,unit price,street",
    ],
)
def test_orders_give_their_items_latest_names_and_prices_and_nothing_of_people(
    load, installation, cli, tmp_path, header
):
    lines = [
        "#2,ann@shop.example,2025-03-01,1,TEA,Tea,5,1 High St",
        "#1,bo@shop.example,2025-01-01,2,TEA,Tea,4,2 Low St",
    ]
    load("\n".join([header, *lines, "#1,bo@shop.example,2025-01-01,1,,,3,2 Low St"]))
    assert items.page(installation).items == [Item(item="TEA", name="Tea", price=5)]
    refused = cli("items", "import", tmp_path / "items.csv", "--name", header.split(",")[1], status=2)
    assert "tells of customers" in refused.output


def test_no_attribute_names_a_person(load, installation):
    assert "must name no person: member_number" in load("member_number,item,brand\nc47,Tea,Acme\n").output
    assert items.get(installation, "Tea").attributes == {"brand": "Acme"}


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
        ("item," + ",".join(f"a{n}" for n in range(101)) + "\nbag" + ",x" * 101, "with --drop"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_stored(load, installation, rows, message):
    assert message in load(rows, status=2).stderr
    assert items.page(installation).total == 0


def test_a_column_that_was_not_understood_is_named(load):
    said = " ".join(load(f"item,price,left,story\nbag,30,0,{'x' * 201}\n").stdout.split())
    assert re.search("Kept as attributes: left. .* --stock.* Left out.*: story", said)


def test_other_columns_are_attributes_that_change_apart_and_are_exported(
    both_storages, load, installation, cli, tmp_path
):
    load('SKU;Price;Brand;Size;Code;Kg;Tags\na;1,50;Acme;42;007;1,5;"new, eco"\nb;2,50;Bolt;;12;2;[1, 2]\n')
    load("item,brand,route\nA,,LHR\n")
    items.merge(installation, [Item(item="b", attributes={" Code": None}), Item(item="B", attributes={"sku": "=x"})])
    items.merge(installation, [Item(item="b", stock=3, attributes={"sku": "x"}), Item(item="a", attributes={})])
    listed = items.page(installation).items
    assert [item.attributes for item in listed] == [
        {"size": 42, "code": "007", "kg": 1.5, "tags": ["new", "eco"], "route": "LHR"},
        {"brand": "Bolt", "kg": 2, "tags": [1, 2], "sku": "x"},
    ]
    for name in "items.csv", "items.parquet":
        cli("items", "export", "--out", tmp_path / name)
        for item in "ab":
            items.delete(installation, item)
        cli("items", "import", tmp_path / name)
        assert items.page(installation).items == listed


@pytest.mark.parametrize("attributes", [{"Price": 1}, {"a": {"b": 1}}, {"a": "x" * 201}, {"": 1}, {"a": 2**70}, [1]])
def test_what_cannot_be_an_attribute_is_refused(attributes):
    with pytest.raises(ValueError, match="an attribute"):
        Item(item="a", attributes=attributes)


OPTIONS = [
    "Handle,Title,Vendor,Option1 Name,Option1 Value,Variant SKU\ntee,Tee,Acme,Size,S,s\ntee,,,,M,m\n",
    "SKU,Regular price,Vendor,Attribute 1 name,Attribute 1 value(s)\nm,5,Acme,Size,M\n",
    'sku,product_online,additional_attributes\nm,1,"vendor=Acme,size=M"\n',
    "Token,Item Name,SKU,Vendor,Option Name 1,Option Value 1\nA,Tee,m,Acme,Size,M\n",
    'item,attributes\nm,"{""Vendor"": ""Acme"", ""size"": ""M""}"\n',
]


@pytest.mark.parametrize("text", OPTIONS)
def test_a_platforms_options_are_attributes_under_their_own_names(load, installation, text):
    load(text)
    assert items.get(installation, "m").attributes.items() >= {"vendor": "Acme", "size": "M"}.items()


def test_an_item_can_be_hidden_without_a_catalogue(cli):
    assert [item["hidden"] for item in cli.json("items", "set", "POST", "DOT", "--hidden")] == [True, True]


def test_search_takes_wildcards_as_text(both_storages, installation):
    items.merge(installation, [Item(item="a", name="100% wool"), Item(item="b", name="100 nails")])
    assert [item.item for item in items.page(installation, "100%").items] == ["a"]


PRODUCTS = {
    "Shopify": """Handle,Title,Type,Published,Variant SKU,Variant Inventory Tracker,Variant Inventory Qty,\
Variant Inventory Policy,Variant Price,Image Src,Status
mug,Mug,Cups,TRUE,mug,shopify,0,continue,6.00,/mug.png,active
mug,,,,,,,,,/back.png,
pot,Pot,Pots,TRUE,pot-s,,0,deny,25.00,/pot.png,active
pot,,,,pot,shopify,0,deny,30.00,,
lid,Lid,Pots,TRUE,lid-s,,0,deny,2.00,,draft
lid,,,,lid,,0,deny,3.00,,
""",
    "WooCommerce": """ID,SKU,Name,Published,In stock?,Stock,Date sale price ends,Sale price,Regular price,Images
1,mug,Mug,1,backorder,-2,,6.00,8.00,"/mug.png, /back.png"
2,pot,Pot,1,0,parent,2020-01-31 23:59:59,20.00,30.00,
3,lid,Lid,-1,1,,,,3.00,
""",
    "Magento": """sku,store_view_code,product_type,name,product_online,price,special_price,qty,is_in_stock
mug,,configurable,Mug,1,8.000000,6.000000,0.0000,1
mug,de,configurable,Becher,,,,,
pot,,simple,Pot,1,30.000000,,4.0000,0
lid,,simple,Lid,2,3.000000,,,1
""",
    "Square": """Token,Item Name,SKU,Price,Archived,Current Quantity High St,Current Quantity Mall
A,Mug,mug,6.00,N,,
B,Pot,pot,30.00,N,1,-1
C,Lid,lid,3.00,Y,,
""",
    "Amazon": "item-name\tseller-sku\tprice\tquantity\tstatus\n"
    "Mug\tmug\t6\t\tActive\nPot\tpot\t30\t0\tActive\nLid\tlid\t3\t\tInactive\n",
    "BigCommerce": """Product Name,Product Code/SKU,Price,Sale Price,Product Visible?,Track Inventory,Stock Level
Mug,mug,8,6,Y,none,0
Pot,pot,30,0,Y,by product,0
Lid,lid,3,0,N,none,0
""",
    "PrestaShop": """Product ID;Name;Reference;Price (tax excl.);Price (tax incl.);Quantity;Status
1;Mug;mug;5;6;;1
2;Pot;pot;25;30;0;1
3;Lid;lid;2.5;3;;0
""",
    "a spreadsheet": """id,name,price,availability,active,image
mug,Mug,6,in stock,yes,/mug.png
mug,,,,,/back.png
pot,Pot,30,out of stock,yes,
lid,Lid,3,in stock,no,
""",
}


@pytest.mark.parametrize("platform", PRODUCTS)
def test_a_platforms_export_says_what_is_sold_out_or_not_on_sale(load, installation, platform):
    load(PRODUCTS[platform])
    found = [items.get(installation, item) for item in ("mug", "pot", "lid")]
    assert [(item.name, item.price, item.stock, item.hidden) for item in found] == [
        ("Mug", 6, None, False),
        ("Pot", 30, 0, False),
        ("Lid", 3, None, True),
    ]
    assert found[0].image == {"Shopify": "/mug.png", "WooCommerce": "/mug.png", "a spreadsheet": "/back.png"}.get(
        platform
    )
