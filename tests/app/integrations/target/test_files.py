import csv
import io
import zipfile
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

import pytest

from penchant.integrations.target import files
from penchant.integrations.target.attributes import attribute_name
from penchant.operations.target.feeds import FeedOptions, feed
from penchant_models.errors import BadInput
from tests.app.integrations.target.calls import LONG
from tests.shop import Shop, audience


def bulk_rows(written):
    text = Path(*written["files"]).read_text()
    assert text.startswith("batch=thirdPartyId,")
    header, *rows = ([unquote(cell) for cell in line.split(",")] for line in text.splitlines())
    return {row[0]: dict(zip(header[1:], row[1:], strict=True)) for row in rows}


def test_profiles_say_what_a_decision_would(cli, server, shop, tmp_path, both_storages):
    shop.propensity()
    shop.value_bins({"ada": "high", "é, 1": "low", "a/b": "low"})
    shop.site([LONG, audience("valued", "customer.value_bin", "in", ["high"])])
    server.decide(customer_id="bob", features={"stay": 2})
    segment = server.decide(customer_id="bob", features={"stay": 25})["propensity"]["bags"]["segment"]
    written = cli.json("target", "profiles", "--out", tmp_path / "out")
    names = ["penchant_value_bin", "penchant_segment_bags", "penchant_audience_long", "penchant_audience_valued"]
    assert bulk_rows(written) == {
        "ada": dict(zip(names, ["high", "none", "false", "true"], strict=True)),
        "bob": dict(zip(names, ["none", segment, "true", "false"], strict=True)),
        "é, 1": dict(zip(names, ["low", "none", "false", "false"], strict=True)),
    }
    assert written["notes"] == ["Left out 1 customer whose id holds + or /, such as 'a/b'."]


def test_an_old_file_does_not_send_an_erased_customer_to_target(cli, installation, tmp_path):
    Shop(installation).value_bins({"ada": "high", "bob": "low"})
    cli("customers", "erase", "ada")
    (tmp_path / "crm.csv").write_text("customer,tier\nada,gold\nbob,tin\n")
    written = cli.json("target", "profiles", tmp_path / "crm.csv", "--out", tmp_path / "out")
    assert list(bulk_rows(written)) == ["bob"]
    assert any("erased" in note for note in written["notes"])


def test_a_file_of_customers_gives_their_features(cli, server, shop, tmp_path):
    shop.propensity()
    shop.site([LONG])
    data, out = tmp_path / "crm.csv", ("--out", tmp_path / "out")
    data.write_text(
        "Customer ID;Stay;trip_days;Party;channel;views;leaves;returns\n007;25;4;;;;;\n8;3;;;;;;\n;9;;;;;;\n"
    )
    written = cli.json("target", "profiles", data, *out)
    for customer, features in {"007": {"stay": 25, "trip_days": 4}, "8": {"stay": 3}}.items():
        decision = server.decide(features=features)
        expected = [decision["propensity"]["bags"]["segment"], str("long" in decision["audiences"]).lower()]
        assert list(bulk_rows(written)[customer].values()) == expected
    assert "Rows without a customer were left out: 1." in written["notes"]
    header = data.read_text().splitlines()[0]
    for text, words in [
        (header + "\n1;2;;;;;;" * 2, "more than one row"),
        (header + "\n1;soon;;;;;;", "soon"),
        ("customer,nights\n1,2", "no column for: stay"),
    ]:
        data.write_text(text)
        assert words in cli("target", "profiles", data, *out, status=2).output
    assert list(bulk_rows(written)) == ["007", "8"]


def test_customer_attributes_escape_quotes_with_a_backslash(cli, installation, tmp_path):
    Shop(installation).value_bins({'say "hi", é': "high", "plain": "low"})
    written = cli.json("target", "profiles", "--format", "customer-attributes", "--out", tmp_path)
    assert Path(*written["files"]).read_text() == 'customer_id,penchant_value_bin\nplain,low\n"say \\"hi\\", é",high\n'
    assert "penchant_value_bin" in cli("target", "profiles", "--attribute", "x", "--out", tmp_path, status=2).output


@pytest.mark.parametrize(("limit", "sizes"), [({"max_rows": 5}, [4, 4, 2]), ({"max_bytes": 20}, [3, 3, 3, 1])])
def test_files_are_split_at_their_limits_and_older_parts_go(tmp_path, limit, sizes):
    lines = [b"%d,ab\n" % number for number in range(10)]
    files.write_parts(replace(files.BULK_UPDATE, max_rows=2), b"old\n", lines, tmp_path / "out")
    parts = files.write_parts(replace(files.BULK_UPDATE, **limit), b"top\n", lines, tmp_path / "out")
    assert sorted((tmp_path / "out").iterdir()) == parts
    bodies = [part.read_bytes().removeprefix(b"top\n") for part in parts]
    assert ([body.count(b"\n") for body in bodies], b"".join(bodies)) == (sizes, b"".join(lines))


def test_attribute_names_are_plain_and_distinct_and_a_profile_is_bounded():
    names = [attribute_name("audience", name) for name in ("a b", "a_b", "a.b", "é" * 128, "ü" * 128)]
    assert len(set(names)) == 5
    assert all(name.isascii() and name.isidentifier() and len(name) <= 128 for name in names)
    with pytest.raises(BadInput, match="64 KB"):
        files.BULK_UPDATE.header(names * 300)


def test_the_recommendations_feeds(cli, installation, tmp_path):
    shop, out, header = Shop(installation), tmp_path / "feed.csv", tmp_path / "header.txt"
    assert "items import" in cli("target", "feed", "--out", out, status=2).output
    shop.baskets()
    tea = {"name": 'Tea, "loose"\nleaf', "price": 4, "margin": 0.25, "stock": 7, "url": "/tea"}
    tea["category"] = "Home, Garden"
    shop.items(tea=tea, cup={"stock": -1}, pot={"hidden": True}, test={"sensitive": True}, **{"gift wrap": {}})
    assert "'gift wrap'" in cli("target", "feed", "--out", out).output
    rows = {row["## RECSentity.id"]: row for row in csv.DictReader(io.StringIO(out.read_text()))}
    own = ["tea", 'Tea, "loose" leaf', "Home; Garden", "", "", "4.0", "/tea", "7", "1.0"]
    assert list(rows["tea"].values()) == own + [""] * 10
    assert {item: row["entity.inventory"] for item, row in rows.items()} == {
        "cup": "0",
        "pot": "0",
        "tea": "7",
        "test": "999999",
    }

    header.write_text("## from the template")
    cli("target", "feed", "--model", "baskets", "--limit", 2, "--header", header, "--out", out)
    assert out.read_text().splitlines() == ["## from the template", "cup,tea,jam", "pot,tea,jam", "tea,jam,milk"]


def test_an_item_that_is_shown_again_is_in_stock_again_in_target(installation):
    """Target keeps an attribute's old value wherever a feed has a blank, and wants 19 values a line."""
    held, stocks = {}, []
    for hidden in (False, True, False):
        Shop(installation).items(tea={"hidden": hidden})
        header, row = csv.reader(feed(installation, FeedOptions())[0])
        assert len(header) == len(row) == 19
        held |= {name: value for name, value in zip(header, row, strict=True) if value}
        stocks.append(int(held["entity.inventory"]) > 0)
    assert stocks == [True, False, True]


def test_the_admin_api_gives_the_same_files(server, shop):
    shop.value_bins({"ada": "high"})
    shop.site([LONG])
    shop.items(tea={})
    archive = server.admin.get("/target/profiles", params={"attribute": "penchant_value_bin"}).content
    text = zipfile.ZipFile(io.BytesIO(archive)).read("bulk-update-001.txt")
    assert text == b"batch=thirdPartyId,penchant_value_bin\nada,high\n"
    assert server.admin.get("/target/feed").text.splitlines()[1] == "tea,,,,,,,999999" + "," * 11
    assert server.admin.get("/target/on-device").json() == [{"kind": "audience", "name": "long", "why_remote": None}]
