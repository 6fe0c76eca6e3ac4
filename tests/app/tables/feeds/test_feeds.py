import random
import re

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from penchant.tables.feeds.convert import convert_feed
from penchant.tables.feeds.options import FeedOptions
from penchant.tables.feeds.spool import by_visitor
from penchant_models.errors import BadInput
from tests.app.tables.feeds.deliveries import LOOKUPS, START, deliver, hit_data, visit

SEARCH = {"post_pagename": "search", "evar1": "raw", "post_evar1": "Zürich", "post_prop1": 'a\tb\nc\\"'}
SUMMARY = {"post_pagename": "summary", "post_evar1": "Zürich", "post_event_list": "12,100,201=1"}
BUY = {
    "post_pagename": "thanks",
    "post_evar2": "paid",
    "post_cust_visid": "0042",
    "post_event_list": "200,1",
    "post_purchaseid": "A1",
    "post_product_list": "extras;bag;2;60.00;201=1|202=2;101=x,;seat^, aisle^;^^;1;12.50,;;;5",
}
HITS = [
    *visit(1, SEARCH, SUMMARY, BUY, BUY | {"duplicate_purchase": 1}),
    *visit(2, SEARCH, SUMMARY | {"post_product_list": ";bag;1;30"}),
    *visit(3, SEARCH),
    *visit(4, BUY | {"exclude_hit": 1}, BUY | {"customer_perspective": 1}, BUY | {"hit_source": 7}),
]
VISITOR = f"{2**64 - 1}_1"


def convert(delivery, **options):
    folder = delivery if delivery.is_dir() else delivery.parent
    report = convert_feed(str(delivery), folder.parent / "out", FeedOptions(**options))
    return report, *map(pl.read_parquet, report.files.values())


@pytest.mark.parametrize("form", ["several", "tar", "zip", "nested", "unpacked"])
def test_every_form_of_delivery_gives_the_three_tables(tmp_path, form):
    report, visits, lines, purchases = convert(deliver(tmp_path / "feed", HITS, form), step=2, count=("cart add",))
    assert visits.drop("visit_id", "time").row(0, named=True) == {
        "visitor_id": VISITOR,
        "outcome": True,
        "visit_number": 1,
        "hour": 9,
        "weekday": "Fri",
        "seconds_so_far": 10,
        "event_cart_add": 1,
        "pagename": "summary",
        "browser": "Firefox",
        "evar1": "Zürich",
        "prop1": 'a\tb\nc\\"',
    }
    assert visits["outcome"].to_list() == [True, False]
    assert lines.drop("date").rows() == [
        ("A1", VISITOR, "bag", "extras", 2, 30, 60),
        ("A1", VISITOR, "seat, aisle;^", None, 1, 12.5, 12.5),
    ]
    assert purchases.cast({"date": pl.String}).rows() == [("A1", VISITOR, "2027-01-15 09:00:30.000000", 77.5)]
    assert (report.hits, sum(report.hits_left_out.values()), report.visits_left_out) == (
        10,
        3,
        {"never reached the step": 1},
    )


@pytest.mark.parametrize(
    ("options", "outcomes"),
    [
        ({}, [True, False, False]),
        ({"page": "Summary"}, [True, False]),
        ({"product": ("BAG",)}, [True, False, False]),
        ({"product": ("meal",)}, [False, False, False]),
        ({"outcome": "Cart Add"}, [True, True, False]),
        ({"outcome": "12", "step": 2}, []),
    ],
)
def test_the_step_and_the_outcome_can_be_chosen(tmp_path, options, outcomes):
    assert convert(deliver(tmp_path / "feed", HITS), **options)[1]["outcome"].to_list() == outcomes


@pytest.mark.parametrize(("written", "given"), [("utf-8", None), ("utf-8", "utf-8"), ("iso-8859-1", None)])
def test_features_and_the_customer_can_be_chosen_and_each_file_has_its_own_encoding(tmp_path, written, given):
    lookups = LOOKUPS | {"languages.tsv": "1\tNorwegian (Bokmål)\n".encode("iso-8859-1")}
    delivery = deliver(tmp_path / "feed", HITS, lookups=lookups, encoding=written)
    report, visits, _, purchases = convert(
        delivery, feature=("post_eVar1=city",), customer="cust_visid", encoding=given
    )
    assert report.features == ["visit_number", "hour", "weekday", "city"]
    assert (visits["city"][0], purchases["customer_id"][0]) == ("Zürich", "0042")


def shoppers(count, seed=0):
    """Long trips buy more often. Buyers stay longer, and an eVar set at the purchase persists."""
    generator = random.Random(seed)
    for visitor in range(count):
        nights = generator.randint(1, 20)
        known = {"post_evar1": nights}
        basket = ";bag;1;30,;seat;1;9" if generator.random() < 0.5 else ";meal;1;8,;drink;1;3"
        purchase = known | BUY | {"post_purchaseid": f"P{visitor}", "post_product_list": basket}
        rest = [known | {"post_evar3": "checkout"}, purchase, known | {"post_evar2": "paid"}]
        buys = generator.random() < nights / 25
        yield from visit(visitor, SEARCH, SUMMARY | known, *(rest if buys else []), start=START + 40 * visitor)


def test_nothing_after_the_step_changes_a_visits_features(tmp_path):
    hits = list(shoppers(200))
    _, whole, *_ = convert(deliver(tmp_path / "whole", hits), page="summary")
    _, cut, *_ = convert(deliver(tmp_path / "cut", [hit for hit in hits if hit["visit_page_num"] <= 2]), page="summary")
    assert whole.drop("outcome").equals(cut.drop("outcome"))
    assert whole["outcome"].sum() == sum("post_purchaseid" in hit for hit in hits) > 50


def test_a_shuffled_feed_too_large_to_hold_gives_the_same_tables(tmp_path, monkeypatch):
    hits = list(shoppers(150))
    _, *expected = convert(deliver(tmp_path / "a", hits), step=2)
    random.Random(1).shuffle(hits)
    monkeypatch.setattr("penchant.tables.feeds.rows.BLOCK_BYTES", 3_000)
    monkeypatch.setattr("penchant.tables.feeds.hits.BATCH_HITS", 10)
    monkeypatch.setattr("penchant.tables.feeds.spool.HELD_HITS", 100)
    report, *tables = convert(deliver(tmp_path / "b", hits + hits[:7]), step=2)
    assert report.hits_left_out == {"delivered twice": 7}
    for table, wanted in zip(tables, expected, strict=True):
        assert table.select(wanted.columns).sort(pl.all()).equals(wanted.sort(pl.all()))


def test_hits_come_back_in_small_groups_that_split_no_visitor(monkeypatch):
    monkeypatch.setattr("penchant.tables.feeds.spool.HELD_HITS", 40)
    monkeypatch.setattr("penchant.tables.feeds.spool._BINS", 4)
    visitors = ["robot" if hit % 10 == 0 else f"v{hit % 150}" for hit in range(600)]
    hits = pl.DataFrame({"visitor_id": visitors}).with_row_index("hit")
    groups = list(by_visitor([hits[:40].with_columns(rare=pl.lit("x")), *hits[40:].iter_slices(40)]))

    assert pl.concat(groups).sort("hit").drop("rare").equals(hits)
    assert sum(group["visitor_id"].n_unique() for group in groups) == len(set(visitors))
    assert all(len(group) <= 40 for group in groups if "robot" not in group["visitor_id"])
    assert all(own["hit"].is_sorted() for group in groups for own in group.partition_by("visitor_id"))


def test_a_visit_is_joined_across_deliveries_and_left_out_if_its_start_is_missing(tmp_path):
    first, *later = visit(1, SEARCH, SUMMARY, BUY)
    earlier = list(visit(2, SEARCH, SUMMARY, SUMMARY, start=START - 15))[2:]
    deliver(tmp_path / "feed", [first, *earlier], period="shop_20270115-000000")
    deliver(tmp_path / "feed", later, period="shop_20270115-010000", lookups={})
    deliver(tmp_path / "feed", visit(3, SEARCH), period="shop_20270115-020000").unlink()
    report, visits, *_ = convert(tmp_path / "feed")
    assert (visits["outcome"].to_list(), report.visits_left_out) == ([True], {"began before the feed": 1})
    assert "Skipped shop_20270115-020000" in report.notes[0]


@settings(max_examples=15)
@given(values=st.lists(st.text('\t\n\\"é^,a', min_size=1), min_size=1, max_size=5), block=st.integers(20, 200))
def test_any_escaped_value_comes_back_wherever_a_block_ends(tmp_path_factory, values, block):
    hits = [hit for n, value in enumerate(values) for hit in visit(n, {"post_evar1": value, "user_agent": value})]
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("penchant.tables.feeds.rows.BLOCK_BYTES", block)
        _, visits, *_ = convert(deliver(tmp_path_factory.mktemp("feed") / "feed", hits, "unpacked"))
    assert visits["evar1"].to_list() == values


def edit(path, change):
    path.write_bytes(change(path.read_bytes()))


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda data, manifest: data.unlink(), "not in its folder"),
        (lambda data, manifest: edit(data, lambda content: content[:-9]), "bytes, but"),
        (lambda data, manifest: edit(data, lambda content: content[::-1]), "MD5"),
        (lambda data, manifest: edit(manifest, lambda text: text.replace(b"Records: 10", b"Records: 11")), "says 11"),
        (lambda data, manifest: edit(manifest, lambda text: text.partition(b" Data-File:")[0]), "cut off"),
        (lambda data, manifest: (manifest.unlink(), edit(data, lambda content: content[:-200])), "damaged or cut off"),
    ],
)
def test_a_damaged_delivery_is_refused_and_nothing_is_written(tmp_path, damage, message):
    manifest = deliver(tmp_path / "feed", HITS, "tar")
    damage(manifest.with_suffix(".tar.gz"), manifest)
    with pytest.raises(BadInput, match=message):
        convert(tmp_path / "feed")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        ({"hit_data.tsv": hit_data(HITS[:2]) + b"\na\tb\n"}, {}, "Hit 3 of hit_data.tsv has 2 fields"),
        ({"hit_data.tsv": hit_data([HITS[0] | {"visit_num": "x"}])}, {}, "Hit 1 .* no usable"),
        ({"hit_data.tsv": b""}, {}, "holds 0 hits"),
        ({"column_headers.tsv": LOOKUPS["column_headers.tsv"].replace(b"event_list", b"x")}, {}, "post_event_list"),
        ({}, {"outcome": "refund"}, "Purchase, Cart Add"),
        ({}, {"page": "basket"}, "commonest pages are: search"),
        ({}, {"feature": ("evar9",)}, "no column post_evar9"),
        ({}, {"feature": ("evar1=outcome",)}, "already has a column outcome"),
        ({}, {"encoding": "utf-8"}, "`encoding"),
    ],
)
def test_what_cannot_be_converted_is_named(tmp_path, files, options, message):
    folder = deliver(tmp_path / "feed", HITS, "unpacked")
    for name, content in files.items():
        (folder / name).write_bytes(content)
    with pytest.raises(BadInput, match=message):
        convert(folder, **options)


def test_the_commands_that_feed_prints_train_on_its_tables(tmp_path, cli):
    manifest = deliver(tmp_path / "feed", shoppers(2_000))
    printed = cli("feed", manifest, "--out", tmp_path / "out", "--page", "summary", "--format", "csv").stdout
    propensity, baskets, _ = (line.split() for line in re.findall(r"penchant (train .*)", printed))
    model = cli.json(*propensity)
    assert "evar1" in model["features"]
    assert 0.68 < model["metrics"]["auc"] < 0.85  # The planted chances allow about 0.77.
    assert cli.json(*baskets)["items"] == 4


def test_a_data_warehouse_report_of_aggregates_trains(tmp_path, cli):
    generator, rates = random.Random(0), {"Email": 0.2, "Search": 0.05, "Low-Traffic": 0.02}
    rows = [
        f'"January {day}, 2026, Hour {hour}",{channel},100,{sum(generator.random() < rate for _ in range(100))}\n'
        for day in range(1, 11)
        for hour in range(10)
        for channel, rate in rates.items()
    ]
    report = tmp_path / "report.csv"
    report.write_text("Orders by channel, for the team\n\nDate,Channel,Visits,Orders\n" + "".join(rows), "utf-8-sig")
    model = cli.json("train", "propensity", report, "--target", "Orders", "--trials", "Visits", "--time", "Date")
    assert model["features"] == ["Channel"]
    assert model["segments"][0]["rate"] == pytest.approx(0.2, abs=0.03)
