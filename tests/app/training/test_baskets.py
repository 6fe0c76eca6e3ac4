"""`penchant train baskets`, its exports and its questions, as a user meets them."""

import polars as pl
import pytest
from sqlalchemy import select

from penchant.storage.baskets import association_rules
from penchant.training.baskets.train import gate, objections
from penchant_models.baskets.config import BasketsConfig
from penchant_models.baskets.fit import fit
from penchant_models.baskets.report import Share


@pytest.fixture
def orders(tmp_path):
    """Tea goes with a cup, but for the last five customers. Half of the orders are for soap. All pay postage."""
    rows = ["Order ID,Customer ID,SKU,Product name,Qty,Order date,Country"]
    for number in range(200):
        items = [("007", "Tea"), ("C1", "=Cup")][: 1 + (number < 190)] if number % 2 else [("S", "Soap")]
        for item, name in [*items, ("POST", "Postage")]:
            rows.append(f"{number},c{number},{item},{name},1,2026-03-{1 + number // 10:02},{'UF'[number % 2]}")
    rows.append("900,c0,007,Tea,-1,2026-03-20,U")
    (tmp_path / "orders.csv").write_text("\n".join(rows))
    return tmp_path / "orders.csv"


def test_training_finds_its_columns_and_says_what_it_chose(cli, orders):
    printed = cli("train", "baskets", orders).stdout
    for words in ("SKU as the item,", "returns: 1", "chosen; set it with --min-support", "Postage (POST)"):
        assert words in printed
    result = cli.json("train", "baskets", orders, "--ignore", "postage")
    assert [result[name] for name in ("baskets", "items", "itemsets", "rules", "live")] == [200, 3, 4, 2, True]
    assert result["held_out"] is None


@pytest.mark.usefixtures("both_storages")
def test_rules_are_an_ordinary_table_and_an_export(cli, installation, orders, tmp_path):
    cli("train", "baskets", orders, "--ignore", "POST")
    with installation.database.read() as connection:
        columns = association_rules.c["antecedent", "consequent", "confidence", "conviction", "significant"]
        rows = connection.execute(select(*columns).order_by("antecedent")).all()
    assert rows == [("007", "C1", 0.95, pytest.approx(10.5), True), ("C1", "007", 1, None, True)]
    cli("export", "baskets", "--out", tmp_path / "rules.parquet")
    first = pl.read_parquet(tmp_path / "rules.parquet").row(0, named=True)
    assert (first["antecedent"], first["consequent_names"], first["conviction"]) == (["C1"], ["Tea"], None)
    cli("export", "baskets", "--table", "maximal", "--out", tmp_path / "sets.csv")
    assert pl.read_csv(tmp_path / "sets.csv")["items", "names"].rows() == [("S", "Soap"), ("C1, 007", "'=Cup, Tea")]


def test_the_command_line_and_the_api_give_the_same_answers(cli, server, orders, tmp_path):
    cli("train", "baskets", orders, "--ignore", "POST")
    questions = {
        "rules": {"item": "tea", "side": "right", "by": "conviction"},
        "itemsets": {"only": "closed"},
        "prospects": {"left": "007", "right": "c1", "limit": 2},
        "companions": {"item": "007", "like": "c199"},
    }
    answers = {}
    for question, options in questions.items():
        flags = [word for name, value in options.items() for word in (f"--{name}", value)]
        answers[question] = cli.json("baskets", question, *flags)
        assert server.admin.get(f"/models/baskets/{question}", params=options).json() == answers[question]
        assert f"of {answers[question]['total']} " in cli("baskets", question, *flags).stdout
    assert [(rule["antecedent"], rule["conviction"]) for rule in answers["rules"]["rows"]] == [(["C1"], None)]
    assert (answers["itemsets"]["total"], answers["prospects"]["rows"]) == (3, ["c191", "c193"])
    assert answers["companions"]["rows"] == [{"item": "C1", "count": 95, "share": 0.95, "lift": 1}]
    cli("baskets", "prospects", "--left", "007", "--right", "C1", "--limit", 1, "--out", tmp_path / "mail.csv")
    assert len(pl.read_csv(tmp_path / "mail.csv")) == 5
    assert server.admin.get("/models/baskets/rules", params={"item": "jug"}).status_code == 422
    assert server.admin.get("/models/baskets/rules", params={"version": 9}).status_code == 404
    assert server.http.get("/v1/admin/models/baskets/prospects", params=questions["prospects"]).status_code == 403


def test_a_decision_offers_what_the_cart_or_a_condition_leads_to(cli, server, orders):
    cli("train", "baskets", orders, "--ignore", "POST", "--condition", "country")
    server.catch_up()
    offers = server.decide(cart=["c1"], session_id="one")["offers"]
    assert [(offer["item"], offer["because"]) for offer in offers] == [("007", ["C1"]), ("S", [])]
    assert server.decide(features={"Country": "u"}, session_id="two")["offers"][0]["because"] == ["Country=U"]


def test_without_rules_best_sellers_go_live_but_never_replace_rules(cli, server, orders, tmp_path):
    (singles := tmp_path / "singles.txt").write_text("a\nb\nb\nc\nd\n")
    first = cli.json("train", "baskets", singles, "--layout", "lines")
    assert (first["rules"], first["live"]) == (0, True)
    assert "No basket holds more than one item" in first["gate"]["reason"]
    cli("export", "baskets", "--out", tmp_path / "none.csv")
    assert (tmp_path / "none.csv").read_text().startswith("antecedent,consequent,count,support")
    server.catch_up()
    assert server.decide(cart=["a"])["offers"][0]["item"] == "b"
    cli("train", "baskets", orders, "--name", "ruled")
    few = cli.json("train", "baskets", orders, "--name", "ruled", "--max-length", 1, status=3)
    assert few["waiting"].endswith("The live version has rules.")


def test_rules_that_clearly_lose_to_best_sellers_fail_the_gate():
    report = fit([["a", "b"], ["c", "d"]] * 100, BasketsConfig()).report
    shares = {
        "hit_rate": Share.counted(20, 200),
        "best_seller_hit_rate": Share.counted(60, 200),
        "wins": Share.counted(5, 50),
    }
    losing = report.model_copy(update={"held_out": report.held_out.model_copy(update=shares)})
    assert (gate(report).passed, gate(losing).passed) == (True, False)


def test_rules_no_better_than_best_sellers_do_not_replace_rules_that_beat_them():
    paired = fit([[f"a{n}", f"b{n}"] for n in range(20)] * 50, BasketsConfig()).report
    level = paired.model_copy(update={"held_out": paired.held_out.model_copy(update={"wins": Share.counted(25, 50)})})
    assert gate(level).passed
    assert "not shown to beat best-sellers" in gate(level).reason
    assert "clearly beat best-sellers" in objections(level, paired)[0]
    assert objections(paired, level) == []


def test_names_come_from_a_second_file_for_a_matrix(cli, tmp_path):
    (tmp_path / "matrix.csv").write_text("Order ID;date;bag\n" + "".join(f"{n};{n % 2};{n % 2}\n" for n in range(40)))
    (tmp_path / "items.csv").write_text("sku,title,department\nDATE,Medjool date,Fruit\n")
    result = cli.json(
        "train", "baskets", tmp_path / "matrix.csv", "--layout", "matrix", "--names", tmp_path / "items.csv"
    )
    assert (result["baskets"], result["rules"]) == (40, 2)
    assert [(row["name"], row["category"]) for row in result["item_frequencies"]] == [
        (None, None),
        ("Medjool date", "Fruit"),
    ]


def test_a_date_column_that_nobody_asked_for_cannot_stop_training(cli, tmp_path):
    (path := tmp_path / "orders.csv").write_text("order,item,day,name\n1,a,Monday,Ann\n1,b,Monday,Ann\n")
    result = cli.json("train", "baskets", path)
    assert any(note.startswith("Went on without dates") for note in result["notes"])
    assert result["item_frequencies"][0]["name"] is None
    assert "Monday" in cli("train", "baskets", path, "--date", "day", status=2).stderr


def test_groceries_need_their_layout_named(cli, real_data):
    path = real_data("groceries.csv")
    assert "--layout lines" in cli("train", "baskets", path, status=2).stderr
    result = cli.json("train", "baskets", path, "--layout", "lines", "--min-support", 0.001, "--min-confidence", 0.5)
    assert [result[name] for name in ("baskets", "items", "itemsets", "rules")] == [9_835, 169, 13_492, 5_668]


def test_a_column_of_lists_is_baskets_and_never_one_item(cli, tmp_path):
    path = tmp_path / "orders.parquet"
    pl.DataFrame({"order": [1, 2], "items": [[7.0, 8.0], [7.0, 8.0, 9.0]]}).write_parquet(path)
    for layout in "orders", "lines":
        answer = cli.json("train", "baskets", path, "--layout", layout)
        assert {row["item"]: row["count"] for row in answer["item_frequencies"]} == {"7": 2, "8": 2, "9": 1}


def test_baskets_that_may_not_have_been_split_are_pointed_out(cli, tmp_path):
    (tmp_path / "baskets.txt").write_text("bread milk\nbread milk eggs\nmilk\n")
    arguments = "train", "baskets", tmp_path / "baskets.txt", "--layout", "lines"
    assert "--separator space" in cli(*arguments).stdout
    assert "--separator" not in cli(*arguments, "--separator", "space", "--no-promote").stdout


@pytest.mark.parametrize("header", ["items", "Item 1,Item 2,Item 3", "0,1,2", "V1,V2,V3"])
def test_the_header_of_each_file_of_lines_is_no_basket(cli, tmp_path, header):
    for name in "ab":
        (tmp_path / f"{name}.csv").write_text(f"{header}\nbread,milk,\nbread,milk,eggs\n")
    answer = cli.json("train", "baskets", tmp_path / "*.csv", "--layout", "lines")
    assert (answer["baskets"], answer["items"]) == (4, 3)
    assert "as a header" in answer["notes"][0]


@pytest.mark.parametrize("text", ["0,1,2\n3,4\n", "item1\nitem2\n", "v1,v2,v3,v4,v5\na,b\n"])
def test_a_first_basket_that_resembles_a_header_is_kept(cli, tmp_path, text):
    (path := tmp_path / "baskets.csv").write_text(text)
    assert cli.json("train", "baskets", path, "--layout", "lines")["baskets"] == text.count("\n")


def test_lines_with_an_id_column_are_refused_and_any_header_can_be_named(cli, tmp_path):
    (path := tmp_path / "baskets.csv").write_text("Order ID,Item 1,Item 2\n1,bread,milk\n2,milk\n")
    assert "not all its columns are items" in cli("train", "baskets", path, "--layout", "lines", status=2).stderr
    path.write_text("Einkauf\nbread,milk\nmilk\n")
    assert cli.json("train", "baskets", path, "--layout", "lines", "--header-row", 1)["baskets"] == 2


def test_the_catalogue_names_the_items_that_the_orders_do_not(cli, tmp_path):
    (orders := tmp_path / "orders.csv").write_text("order,item\n1,17\n1,99\n")
    (items := tmp_path / "items.csv").write_text("sku,name\n5,Jug\n")
    assert "--names" in cli("train", "baskets", orders).stdout
    assert "None of the ids" in cli("train", "baskets", orders, "--names", items, status=2).stderr
    items.write_text("sku,name\n17,Mug\n99,Shipping\n")
    cli("items", "import", items)
    answer = cli.json("train", "baskets", orders)
    assert (answer["item_frequencies"][0]["name"], answer["fees"]) == ("Mug", ["99"])


def test_order_numbers_that_restart_for_each_customer_are_not_taken_for_baskets(cli, tmp_path):
    (path := tmp_path / "orders.csv").write_text("customer,order number,item\nann,1,a\nann,2,b\nbob,1,c\nbob,2,d\n")
    assert "several customers" in cli("train", "baskets", path, status=2).stderr
    assert cli.json("train", "baskets", path, "--order", "order number")["baskets"] == 2
