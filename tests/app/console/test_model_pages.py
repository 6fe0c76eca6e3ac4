"""The pages about models, on one small model of each kind. Names, levels and items hold markup on purpose."""

import csv
import io
import re
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from playwright.sync_api import expect

from penchant.console.areas import area_of
from penchant.console.rendering import url
from penchant.domain.reading import ReadOptions
from penchant.domain.settings import Settings
from penchant.operations import audience_search, lifetime, models, site, training
from penchant.operations.installation import Installation
from penchant.training.kinds import TRAINERS
from penchant_models.audiences.rule import Condition, Rule
from penchant_models.lifetime.simulate import simulate_subscriptions
from penchant_models.simulated.extras import simulate_items, simulate_orders
from tests.browser import open_tab, wait_for_plots
from tests.servers import ThreadServer

BAGS = "bags <i>#1?%"
CHANNEL, LEVEL = "<b>channel</b>", "<a href='/x'>app"
ITEM = "=1+1 <a href='/x'>%{x}</a>"


def visits(rows=3_000):
    """Half of the long stays take a bag, and so do users of the app."""
    random = np.random.default_rng(0)
    stay, channel = random.integers(1, 30, rows), random.choice(["web", LEVEL], rows)
    bag = random.random(rows) < 0.1 + 0.4 * (stay > 20) + 0.35 * (channel == LEVEL)
    gaps = np.where(random.random(rows) < 0.2, np.nan, random.random(rows))
    columns = {"stay": stay, CHANNEL: channel, "member": random.random(rows) < 0.5, "gaps": gaps, "bag": bag}
    return pl.DataFrame(columns, nan_to_null=True)


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("console")
    installation = Installation.open(Settings.model_construct(home=folder / "home"), "tester")

    def train(name, kind, frame, **options):
        frame.write_parquet(file := folder / "data.parquet")
        chosen = TRAINERS[kind].options.model_validate(options)
        training.train(installation, kind, str(file), ReadOptions(), chosen, training.Publishing(name=name))

    orders = simulate_orders(400).with_columns(pl.col("item").replace("hotel", ITEM))
    train(BAGS, "propensity", visits(), target="bag", depth=2, segments=2)
    train("rules", "baskets", orders, min_support=0.05)
    train("rules", "baskets", orders, min_support=0.01)
    train("no-rules", "baskets", pl.DataFrame({"order": list("abcde"), "item": list("vwxyz")}))
    train("offers", "recommender", orders)
    train("alike", "similar", simulate_items(), id="item", text=["description"])
    train("value", "clv", orders)
    subscriptions = {"model": "subscription", "date": "start", "end": "end", "amount": "fee"}
    train("plans", "clv", simulate_subscriptions(300), **subscriptions)
    with ThreadServer(installation) as running:
        yield running
    installation.database.close()


def plot_labels(tab):
    """Plotly would turn markup that reached it into links and styled spans."""
    wait_for_plots(tab)
    assert tab.locator(".plot a, .plot tspan[style*=bold], main a[href='/x'], h1 i").count() == 0
    return tab.locator(".plot text").all_text_contents()


def test_the_propensity_page_shows_the_models_figures_and_users_text_as_text(server, tab):
    report = models.stored(server.installation, BAGS).report
    tab.goto(url("models"))
    tab.get_by_role("link", name=BAGS, exact=True).click()
    expect(tab.locator("h1")).to_contain_text(BAGS)
    expect(tab.locator(".stats").first).to_contain_text(f"{report.quality.auc.value:.3f}")
    expect(tab.locator(".segment h3")).to_have_text([segment.title for segment in report.segments.segments])
    tab.get_by_label("Feature", exact=True).select_option(CHANNEL)
    assert {CHANNEL, LEVEL} <= set(plot_labels(tab))
    assert tab.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_an_audience_goes_from_the_slider_through_an_edit_to_its_export_and_its_test(server, tab):
    tab.goto(url("audiences"))
    reach = tab.locator("#measured .stats dd").first
    expect(reach).to_be_visible()
    tab.get_by_role("slider").fill("50")
    expect(reach).to_have_text(re.compile(r"(4[5-9]|5[0-5])\.\d%"))

    for _ in range(tab.locator(".condition").count() - 1):
        tab.get_by_label("Remove this condition").last.click()
    tab.get_by_label("Feature", exact=True).select_option(CHANNEL)
    tab.get_by_label("Test", exact=True).select_option("is over")
    tab.get_by_label("Value", exact=True).fill(LEVEL)
    expect(tab.get_by_role("alert")).to_contain_text("needs a number")
    tab.get_by_label("Test", exact=True).select_option("is one of")
    tab.get_by_role("button", name="+ and").click()
    tab.get_by_label("Feature", exact=True).last.select_option("stay")
    tab.get_by_label("Value", exact=True).last.fill("21")
    rule = Rule.of([Condition(feature=CHANNEL, op="in", value=[LEVEL]), Condition(feature="stay", op=">=", value=21)])
    measured = audience_search.measure(server.installation, BAGS, rule)
    assert measured.rate == pytest.approx(0.85, abs=0.1)
    expect(tab.locator("#measured .stats")).to_contain_text(f"{measured.rate:.1%}")

    tab.get_by_label("Name", exact=True).fill("long & <app>")
    tab.keyboard.press("Enter")
    expect(tab.get_by_role("status")).to_have_text("Saved the audience long & <app>.")
    assert site.audience(server.installation, "long & <app>").rule == rule
    expect(tab.locator("#exported")).to_contain_text("SELECT")
    tab.get_by_role("combobox", name="As").select_option("JsonLogic")
    expect(tab.locator("#exported pre")).to_have_text(re.compile(r'^\{".*stay'))
    tab.get_by_label("All new visitors a day").fill("2000")
    tab.keyboard.press("Enter")
    expect(tab.locator("#plan")).to_contain_text(f"from {measured.rate:.2%} today")
    expect(tab.get_by_role("link", name="Set up this experiment")).to_have_attribute("href", re.compile("days=7"))


def test_saving_replaces_only_the_audience_that_was_opened(server, console):
    def save(value, **more):
        fields = {"name": "stays", "model": BAGS, "feature": "cart.items", "op": "in", "value": value, **more}
        return console.post("/audiences", data=fields).status_code

    assert [save("a"), save("b", editing="stays", public="true"), save("c"), save("d", name="a/b")] == [
        200,
        200,
        412,
        422,
    ]
    assert site.audience(server.installation, "stays").rule.describe() == "cart.items is b"
    assert 'name="public" value="true" checked' in console.get("/audiences?audience=stays").text
    assert "No page has asked for a decision" in console.get("/audiences/stays/measured").text
    assert '"#items" selected>An item in the cart' in console.get("/audiences?audience=stays").text
    console.post("/audiences/stays/delete").raise_for_status()
    assert console.get("/audiences/stays").status_code == 404


def test_a_segments_rule_opens_in_the_editor(server, console):
    segment = models.stored(server.installation, BAGS).report.segments.segments[0]
    page = console.get("/audiences", params={"model": BAGS, "segment": segment.name}).text
    blank_rows = 2
    assert page.count('class="condition"') == len(segment.rule.conditions) + blank_rows


def test_rules_are_paged_and_searched(server, tab):
    rules = models.stored(server.installation, "rules").rows("rules")
    tab.goto(url("models", "rules"))
    assert ITEM in plot_labels(tab)
    tab.get_by_role("button", name="Next").press("Enter")
    expect(tab.locator("#rules")).to_contain_text("11 to 20 of")
    expect(tab.get_by_role("button", name="Next")).to_be_focused()
    tab.get_by_label("Only rules that give offers").uncheck()
    tab.get_by_role("combobox", name="Where").select_option("Offered")
    tab.get_by_role("searchbox").fill("%{X}")
    expected = sum(ITEM in offered for offered in rules["consequent"])
    expect(tab.locator("#rules")).to_contain_text(f"1 to {min(expected, 10)} of {expected} rules")
    assert set(tab.locator("#rules td:nth-child(2) span").all_text_contents()) == {ITEM}


def test_a_rollback_and_a_promotion_move_what_is_live(server, tab):
    tab.goto(url("models", "rules", "versions"))
    for button, number in (("Roll back to version 1", 1), ("Promote", 2)):
        tab.get_by_role("button", name=button).click()
        expect(tab.get_by_role("status")).to_contain_text(f"Version {number} is live.")
        assert models.stored(server.installation, "rules").version.version == number
        if number == 1:
            tab.get_by_role("button", name="Resume").click()
            expect(tab.get_by_role("status")).to_contain_text("The next scheduled training")
            assert not models.stored(server.installation, "rules").version.paused


def test_every_other_page_draws(tab):
    pages = {
        "no-rules": "No basket holds more than one item",
        "offers": "Item neighbours",
        "alike": "Fuzzy rules",
        "value": "Week by week",
        "plans": "Who stays",
    }
    for name, shown in pages.items():
        tab.goto(url("models", name))
        plot_labels(tab)
        assert shown in tab.locator("main").inner_text()
        assert tab.get_by_role("alert").count() == 0


def test_an_item_and_a_customer_can_be_looked_up(server, console):
    assert "checked" in console.get("/models/alike/versions/1/neighbours?search=second").text.lower()
    assert "No item matches" in console.get("/models/offers/versions/1/neighbours?search=zebra").text
    customer = str(simulate_orders(400)["customer"][0])
    value = lifetime.customer_value(server.installation, "value", customer).clv
    assert f"{value:,.2f}" in console.get("/models/value/versions/1/customer", params={"customer_id": customer}).text
    assert console.get("/models/value/versions/1/customer?customer_id=nobody").status_code == 404


def test_every_download_has_rows_and_no_formula(server, console):
    cells = set()
    for name in (BAGS, "rules", "offers", "alike", "value"):
        for table in area_of(models.stored(server.installation, name).version.kind).tables:
            reply = console.get(server.url + url("models", name, "tables", f"{table}.csv")).raise_for_status()
            _, *rows = csv.reader(io.StringIO(reply.text))
            assert rows
            cells |= {cell for row in rows for cell in row}
    assert f"'{ITEM}" in cells
    assert not [cell for cell in cells if cell.startswith("=")]


def test_a_report_is_one_file_that_draws_without_a_server(server, browser, cli, monkeypatch, tmp_path):
    monkeypatch.setenv("PENCHANT_HOME", str(server.installation.settings.home))
    assert "end its name in .html" in cli("report", "rules", "--out", tmp_path / "a.pdf", status=2).stderr
    cli("report", "rules", "--out", out := tmp_path / "report.html")
    with open_tab(browser) as tab:
        fetched = []
        tab.on("request", lambda request: fetched.append(request.url))
        tab.goto(out.as_uri())
        assert ITEM in plot_labels(tab)
        assert (fetched, tab.errors, tab.locator("form, a[href], button").count()) == ([out.as_uri()], [], 0)


def test_pages_import_nothing_heavy_into_the_server(server):
    script = """
import sys
from penchant.console import app, areas, report
from penchant.domain.settings import Settings
from penchant.operations.installation import Installation

installation = Installation.open(Settings(home=sys.argv[1]), "")
for version in areas.current_versions(installation):
    assert "/console/" not in report.report(installation, version.name)
print(*{"polars", "plotly", "pandas", "scipy", "numba", "sklearn", "xgboost"} & set(sys.modules))
"""
    command = [sys.executable, "-c", script, server.installation.settings.home]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout.split() == []
