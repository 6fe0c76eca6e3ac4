"""The pages on which people act, driven in Chromium."""

import re
from itertools import product

import pytest
from playwright.sync_api import expect

from penchant.operations import models, site
from penchant.operations.experiments import lifecycle
from tests.app.console.setting import run_job_here
from tests.browser import press, wait_for_plots
from tests.past_experiment import run_experiment
from tests.servers import ThreadServer
from tests.shop import audience
from tests.trials import trial

MARKUP = "<img src=x onerror=alert(1)>"
HTML = "text/html; charset=utf-8"


@pytest.fixture
def server(installation):
    """A job waits until the test runs it, so that its page can be seen before and after."""
    with ThreadServer(installation, run_jobs=False) as running:
        yield running


def follow(tab, name):
    tab.get_by_role("link", name=name).first.click()


def test_from_an_uploaded_file_to_a_running_experiment(tab, server, real_data):
    tab.goto("/console/start")
    tab.locator("[type=file]").set_input_files(real_data("airline_bookings.csv"))
    tab.get_by_label("Outcome", exact=True).select_option("wants_extra_baggage")
    press(tab, "Train the model")
    expect(tab.get_by_role("alert")).to_contain_text("Tick at least one column")
    for column in ("length_of_stay", "num_passengers", "purchase_lead", "sales_channel"):
        tab.get_by_role("checkbox", name=column).check()
    tab.get_by_label("Name of the model").fill("bags")
    press(tab, "Train the model")
    expect(tab.get_by_role("progressbar")).to_be_visible()
    run_job_here(server.installation)
    expect(tab.locator(".verdict h2")).to_have_text("bags version 1 is live")
    stored = models.stored(server.installation, "bags")
    assert set(stored.scorer.features) == {"length_of_stay", "num_passengers", "purchase_lead", "sales_channel"}
    likeliest = f"bags-{next(iter(stored.origin.audiences))}"

    follow(tab, "Put it on a page")
    follow(tab, "Create a placement")
    tab.get_by_label("Name").fill("extras")
    tab.get_by_label("Held back").fill("0")
    press(tab, "+ Add an experience for an audience")
    pitch = tab.locator(".part").first
    tab.keyboard.type("bag-pitch")
    pitch.get_by_label("Audience").select_option(likeliest)
    pitch.get_by_label("Field", exact=True).fill("headline")
    pitch.get_by_label("Text", exact=True).fill("Staying a while?")
    press(tab, "Create the placement")

    follow(tab, "Test a change")
    tab.get_by_label("Name").fill("cheaper-bags")
    tab.get_by_label("Visitors enrolled").fill("50")
    arm = tab.locator(".part").last
    arm.get_by_label("Replace the content").check()
    arm.get_by_label("Field", exact=True).fill("headline")
    arm.get_by_label("Text", exact=True).fill("Bags cost less online")
    tab.get_by_label("Today's rate").fill("5")
    tab.get_by_label("Lift to find").fill("20")
    tab.get_by_label("Visitors a day").fill("2000")
    press(tab, "Work it out")
    # 8,158 an arm for a single look, by the usual formula, and 7,000 are enrolled in a week.
    press(tab, "Set the length to 21 days")
    press(tab, "Save the draft")
    press(tab, "Start the experiment")
    expect(tab.get_by_text("Waiting for the first visitor")).to_be_visible()
    press(tab, "Raise traffic")
    expect(tab.get_by_role("status")).to_contain_text("100% of visitors")

    running = lifecycle.get(server.installation, "cheaper-bags")
    assert (running.state, running.planned_days, [step.traffic for step in running.ramp]) == ("running", 21, [0.5, 1])
    seen = set()
    for stay, party, lead in product((3, 15, 25, 40, 90), (1, 2, 4), (5, 50, 200)):
        visitor = {"length_of_stay": stay, "num_passengers": party, "purchase_lead": lead, "sales_channel": "Internet"}
        decision = server.decide(placement="extras", visitor_id=f"{stay}-{party}-{lead}", features=visitor)
        headline = decision["experience"]["content"].get("headline")
        seen.add((likeliest in decision["audiences"], decision["experiment"]["arm"], headline))
    assert seen == {
        (True, "control", "Staying a while?"),
        (False, "control", None),
        (True, "treatment", "Bags cost less online"),
        (False, "treatment", "Bags cost less online"),
    }


def test_from_a_shops_orders_to_ones_own_visit_in_a_personal_experiment_ranked_by_profit(tab, server, tmp_path):
    baskets = [("Tea", 4), ("Pot", 30), ("Jam", 5)], [("Tea", 4), ("Jam", 5)]
    lines = [
        f"#{order},c{order % 7}@shop.example,paid,2025-01-{order + 1:02},1,{name},{price},{name.upper()}"
        for order in range(20)
        for name, price in baskets[order % 2]
    ]
    header = "Name,Email,Financial Status,Created at,Lineitem quantity,Lineitem name,Lineitem price,Lineitem sku"
    (file := tmp_path / "orders.csv").write_text("\n".join([header, *lines]))
    tab.goto("/console/start")
    tab.locator("[type=file]").set_input_files(file)
    tab.wait_for_url("**/start/*")
    data = tab.url
    for use, button in (("What sells together", "Train the model"), ("Import the catalogue", "Import")):
        tab.goto(data)
        follow(tab, use)
        press(tab, button)
        tab.wait_for_url("**/jobs/*")
        run_job_here(server.installation)
    follow(tab, "See the catalogue")
    for name, margin in {"Tea": "50", "Pot": "1", "Jam": "80"}.items():
        tab.get_by_role("form", name=name).get_by_label("Margin").fill(margin)
    expect(tab.get_by_text("Unsaved")).to_have_count(3)
    press(tab, "Save every changed row")
    expect(tab.get_by_text("Saved", exact=True)).to_have_count(3)
    assert "@shop.example" not in tab.content()

    for name in ("footer", "home"):
        tab.goto("/console/placements/new")
        tab.get_by_label("Name").fill(name)
        press(tab, "Create the placement")
        expect(tab.get_by_text("Ranked by profit")).to_be_visible()
    follow(tab, "Test a change")
    tab.get_by_label("Name").fill("mine")
    tab.get_by_label("Personal").check()
    arm = tab.locator(".part").last
    arm.get_by_label("Replace the content").check()
    arm.get_by_label("Field", exact=True).fill("headline")
    arm.get_by_label("Text", exact=True).fill("For you")
    press(tab, "Save the draft")
    press(tab, "Start the experiment")
    expect(tab.get_by_text("Waiting for the first visitor")).to_be_visible()

    follow(tab, "Connections")
    tab.get_by_label("Your site's address").fill(server.url)
    press(tab, "Make a browser key")
    tab.get_by_label("Placement").select_option("home")
    expect(snippet := tab.locator("#snippets pre").first).to_contain_text('placement: "home"')
    test_page = tab.get_by_role("link", name="Download the test page").get_attribute("href")
    pages = {"own": snippet.inner_text(), "test": tab.request.get(test_page).text()}
    tab.route("**/site/*", lambda route: route.fulfill(body=pages[route.request.url.split("/")[-1]], content_type=HTML))
    server.catch_up()
    tab.goto("/site/test")
    tab.get_by_label("Record my visit").check()
    expect(tab.locator("#slot h2")).to_contain_text("of mine")
    expect(tab.locator("#slot button")).to_have_text(["Buy Jam", "Buy Tea", "Buy Pot"])
    press(tab, "Buy Pot")
    expect(tab.get_by_role("status")).to_have_text("Bought POT for 30.")
    follow(tab, "See this visit")
    expect(tab.get_by_role("row", name="Purchase")).to_contain_text(re.compile(r"Credited to decision.*30\.00", re.S))
    follow(tab, "Overview")
    expect(tab.get_by_role("row", name="home")).to_contain_text(re.compile(r"See what mine earns.*30\.00", re.S))
    tab.goto("/site/own")
    expect(tab.locator("#penchant a")).to_have_text(["Jam", "Tea", "Pot"])


def test_a_placement_survives_its_form_whole_and_its_text_stays_text(tab, server, shop):
    shop.baskets()
    content = {MARKUP: f"\n</textarea>{MARKUP}\n two ", "price": "12", "size": 12, "tags": ["a", {"b": None}], "no": ""}
    offers = {
        "sources": ["best-sellers", "baskets"],
        "pinned": ["00123", "a, b"],
        "categories": ["Tea"],
        "excluded_categories": [MARKUP],
        "min_price": 0,
        "max_price": 1234567.891,
        "rank_by": "revenue",
        "no_repeat_days": 7,
        "max_per_category": 2,
        "filter": {
            "any": [
                {
                    "all": [
                        {"feature": "brand", "op": "in", "value": "$viewing.brand"},
                        {"feature": "price", "op": "<", "value": "$budget"},
                    ]
                },
                {
                    "all": [
                        {"feature": "size", "op": "not_in", "value": [MARKUP, "a, b", True]},
                        {"feature": "kg", "op": ">", "value": 1.5},
                    ]
                },
            ]
        },
        "cap": {"times": 3, "hours": 1.5},
    }
    experiences = [
        {"name": MARKUP, "audience": MARKUP, "content": content, "offers": offers},
        {"name": "second", "audience": "long"},
        {"name": "usual", "offers": {}},
    ]
    audiences = [audience(MARKUP, "party", ">", 3), audience("long", "stay", ">", 9)]
    shop.site(audiences, [{"name": "new", "experiences": experiences, "holdback": 0.0725}])
    before = site.placement(server.installation, "new")

    tab.goto("/console/placements")
    tab.get_by_role("link", name="new", exact=True).click()
    follow(tab, "Edit")
    tab.get_by_label("Move down").first.focus()
    tab.keyboard.press("Enter")
    press(tab, "Save and go live")
    expect(tab.get_by_role("status")).to_contain_text("Saved")

    first, second, usual = before.experiences
    assert site.placement(server.installation, "new") == before.model_copy(
        update={"experiences": (second, first, usual)}
    )
    expect(tab.locator(".steps h3")).to_have_text(["second", MARKUP, "usual"])
    assert tab.locator("main img").count() == 0


def test_whom_an_offer_changes_from_a_file_and_from_an_experiment(tab, server, shop, tmp_path):
    rows = trial(2000)
    rows.with_columns(arm=rows["arm"].replace("pitch", MARKUP), pages=rows["arm"] == "none").write_csv(
        tmp_path / "a.csv"
    )
    tab.goto("/console/start")
    tab.locator("[type=file]").set_input_files(tmp_path / "a.csv")
    follow(tab, "Whom an offer changes")
    tab.get_by_label("The control's value").fill("none")
    tab.get_by_role("combobox", name="Arm").select_option("arm")
    tab.get_by_role("combobox", name="Outcome").select_option("bought")
    tab.get_by_text("More settings").click()
    tab.get_by_role("checkbox", name="pages").uncheck()
    tab.get_by_label("Segments").fill("2")
    press(tab, "Train the model")
    expect(tab.get_by_role("progressbar")).to_be_visible()
    run_job_here(server.installation)
    expect(tab.locator(".verdict")).to_contain_text("uplift version 1 is live")
    follow(tab, "See what it learned")
    expect(tab.locator("main")).to_contain_text("Targeting pays")
    wait_for_plots(tab)
    press(tab, "Save as an audience")
    expect(tab.get_by_role("status")).to_have_text("Saved the audience uplift-best.")

    follow(tab, "Playground")
    tab.get_by_label("stay").fill("12")
    tab.get_by_label("purpose").select_option("leisure")
    expect(tab.locator("#decision .plot")).to_contain_text("purpose = leisure")
    expect(tab.locator("#decision .stats")).to_contain_text(MARKUP)
    expect(tab.locator("#decision .facts dd").first).to_have_text(re.compile(r"\+0\.[23]\d\d"))

    run_experiment(shop, rows[:600].with_columns(rows["arm"][:600].shuffle(1)))
    tab.goto("/console/experiments/test/overview")
    press(tab, "Whom did it work for?")
    expect(tab.get_by_role("progressbar")).to_be_visible()
    run_job_here(server.installation)
    expect(tab.locator(".verdict h2")).to_have_text("There is nobody to single out")
    assert "Effects do not differ" in tab.request.get("/console/jobs").text()
    follow(tab, "See the report")
    expect(tab.locator("main")).to_contain_text("Give everybody")
    tab.get_by_label("Cost of pitch").fill("0.5")
    press(tab, "Learn again with these")
    expect(tab.locator(".facts")).to_contain_text(re.compile(r"pitch.+0\.5"))
