"""The pages on which people act, by plain requests, on the demo's simulated traffic."""

import html
import json
import math
import re
from urllib.parse import urlencode

import pytest
from sqlalchemy import func, select

from penchant.console.forms.fields import Fields
from penchant.console.forms.training import controls, goals, options_of
from penchant.console.rendering import in_settings
from penchant.operations import site
from penchant.operations.demo import traffic
from penchant.operations.experiments import lifecycle, readouts
from penchant.operations.jobs import control
from penchant.storage.decisions import decisions
from penchant.storage.events import events
from penchant.training.kinds import TRAINERS
from penchant_models.errors import Option
from penchant_models.simulated.bookings import simulate_bookings
from penchant_models.simulated.extras import simulate_items
from tests.browser import signed_in_client
from tests.shop import Shop

pytestmark = pytest.mark.usefixtures("shared_fits")

MARKUP = "<b onclick=x>"
TEST = f"/experiments/{traffic.EXPERIMENT}"
SLOT = {"name": "slot", "experiences": [{"name": "usual", "offers": {}}]}


def get(console, path, **query):
    return console.get(path, params=query).raise_for_status().text


def words(page):
    return " ".join(html.unescape(re.sub(r"<[^>]*>", " ", page)).split())


def figures(page):
    return [json.loads(html.unescape(figure)) for figure in re.findall(r'data-figure="([^"]*)"', page)]


def post(console, path, *pairs):
    return console.post(path, content=urlencode(pairs), headers={"Content-Type": "application/x-www-form-urlencoded"})


@pytest.fixture
def airline(cli, installation, tmp_path):
    shop = Shop(installation)
    simulate_bookings(6000).rename({"route": MARKUP}).write_csv(tmp_path / "bookings.csv")
    others = ("--drop", "cab", "--drop", "experience", "--sensitive", "channel", "--depth", "3")
    cli("train", "propensity", tmp_path / "bookings.csv", "--target", "hotel", "--offer", "hotel", *others)
    shop.items(**{item: {"price": price} for item, price in simulate_items().select("item", "price").rows()})
    shop.site(placements=[SLOT])


def check_the_personal_experiment(console, installation):
    page, policy = f"/experiments/{traffic.PERSONAL}", lifecycle.get(installation, traffic.PERSONAL).learned.policy
    readout = get(console, f"{page}/readout")
    assert all(text in words(readout) for text in ("Earned over an even split", "Who gets what", "personal policy"))
    stacked = figures(readout)[0]["data"]
    assert [sum(shares) for shares in zip(*(arm["y"] for arm in stacked), strict=True)][-1] == pytest.approx(1)
    assert "has learned from" in console.post(f"{page}/learn").json()["messages"][0]

    post(console, f"{page}/ship", ("arm", "personal policy"), ("holdback", "0")).raise_for_status()
    for (item, _), trip in zip(traffic.PITCHES.values(), [(10, 4, 45), (2, 1, 3), (5, 2, 120)], strict=True):
        features = dict(zip(("trip_length", "party_size", "days_to_travel"), trip, strict=True))
        typed = [pair for each in features.items() for pair in (("feature", each[0]), ("value", each[1]), ("kind", ""))]
        assert f"picks {item}" in words(post(console, "/playground", ("placement", traffic.CHECKOUT), *typed).text)
    assert ", ".join(sorted(policy.reads)) in words(get(console, f"/placements/{traffic.CHECKOUT}/overview"))
    console.post(f"{page}/stop").raise_for_status()


def test_the_pages_find_what_is_planted_in_the_simulated_traffic(both_storages, airline, installation, request):
    traffic.simulate(installation, "slot")
    console = request.getfixturevalue("console")
    check_the_personal_experiment(console, installation)

    reading = readouts.read(installation, traffic.EXPERIMENT)
    [revenue] = reading.other_metrics
    assert revenue.lift_low < traffic.PLANTED_LIFT < revenue.lift_high
    readout = get(console, f"{TEST}/readout")
    assert f"Ship {traffic.WINNER}" in words(readout)
    (band, lift), (_, *scenarios) = (figure["data"] for figure in figures(readout))
    assert lift["x"] == list(range(1, traffic.TESTED_DAYS + 1))
    assert band["y"][traffic.TESTED_DAYS] == reading.comparisons[0].lift_low
    doubled = post(console, f"{TEST}/projection", ("daily_visitors", 2 * traffic.DAILY_VISITORS))
    assert figures(doubled.text)[0]["data"][1]["y"][-1] == pytest.approx(2 * scenarios[0]["y"][-1], rel=0.03)

    with installation.database.read() as connection:
        made = connection.scalar(select(func.count()).select_from(decisions))
        earned = connection.scalar(select(func.sum(events.c.value)))
    days = get(console, "/live/days")
    assert f"Decisions {made:,}" in words(days)
    assert f"Revenue {earned:,.0f}" in words(days)
    assert sum(sum(trace["y"]) for trace in figures(days)[2]["data"]) == pytest.approx(earned)
    for by in ("placement", "segment", "experience", "source"):
        assert traffic.CHECKOUT in get(console, "/live/results", by=by)
    assert traffic.EXPERIMENT in get(console, "/placements")
    assert "is running here" in get(console, "/placements/slot/overview")
    assert "goes-well-with" in get(console, "/live/results", by="experience", placement=traffic.CHECKOUT)

    shifts = words(get(console, "/live/drift/hotel"))
    assert re.search(r"days_to_travel [^a-z]+ Drifted", shifts)
    assert re.search(r"party_size [^a-z]+ Steady", shifts)
    assert "agent" in get(console, "/live/audit/hotel")

    post(console, f"{TEST}/ship", ("arm", traffic.WINNER), ("holdback", "10")).raise_for_status()
    assert lifecycle.get(installation, traffic.EXPERIMENT).shipment.holdback == 0.1
    assert "Since shipping" in get(console, f"{TEST}/readout")
    for step in ("end-holdback", "stop", "delete"):
        assert traffic.EXPERIMENT in get(console, f"{TEST}/overview")
        console.post(f"{TEST}/{step}").raise_for_status()
    assert [each.name for each in lifecycle.every(installation)] == [traffic.PERSONAL]
    assert f"delete experiment {traffic.EXPERIMENT}" in words(get(console, "/live/changes"))


def test_the_waterfall_ends_at_the_score_that_a_page_would_get(airline, console, server):
    visitor = {"trip_length": 10, "party_size": 4, MARKUP: "LHR-JFK"}
    typed = [pair for name, value in visitor.items() for pair in (("feature", name), ("value", value), ("kind", ""))]
    page = post(console, "/playground", ("placement", "slot"), *typed).raise_for_status().text
    assert server.rows(decisions) == []

    steps = figures(page)[0]["data"][1]
    score = server.decide(features=visitor)["propensity"]["hotel"]["score"]
    assert 1 / (1 + math.exp(-steps["base"][0] - sum(steps["x"]))) == pytest.approx(score)
    assert MARKUP not in page + get(console, "/playground") + json.dumps(figures(page))
    refused = post(console, "/playground", ("feature", "trip_length"), ("value", "long"), ("kind", "number"))
    assert (refused.status_code, refused.json()["field"]) == (422, "features.trip_length")


@pytest.mark.parametrize("path", ["placements", "experiments", "experiments/new", "playground", "jobs"])
def test_an_empty_page_leads_to_the_next_step(console, path):
    link = re.search(r'<section class="empty">.*?href="/console([^"]*)"', get(console, f"/{path}"), re.S)[1]
    assert "<form" in get(console, link).partition("<main")[2]


def test_a_refused_placement_says_where_and_changes_nothing(console, shop, installation):
    shop.site(placements=[SLOT])
    stamp = ("stamp", re.search(r'name="stamp" value="(\w+)"', get(console, "/placements/slot/edit"))[1])
    usual = [("part", ""), ("part_name", "usual")]
    refusals = {
        "In the experience 'usual': “Min price” 9 is above": [("offers", "1"), ("min_price", 9), ("max_price", 1)],
        "the field 'tags' is marked as JSON": [("field", "tags"), ("text", "[1,"), ("spelling", "json")],
        "name the field that holds 'Hello'": [("field", ""), ("text", "Hello"), ("spelling", "text")],
        "two fields are named 'a'": [("field", "a"), ("text", ""), ("spelling", "text")] * 2,
        "no offer source 'gone'": [("offers", "1"), ("sources", "gone")],
        "“Holdback”: 'half' is not a number": [("holdback", "half")],
    }
    before = site.placement(installation, "slot")
    for message, fields in refusals.items():
        assert message in post(console, "/placements/slot/edit", stamp, *usual, *fields).json()["detail"]
    assert post(console, "/placements/new", ("name", "slot"), *usual).status_code == 412
    assert site.placement(installation, "slot") == before

    post(console, "/placements/slot/edit", stamp, ("holdback", "20"), *usual).raise_for_status()
    assert post(console, "/placements/slot/edit", stamp, ("holdback", "30"), *usual).status_code == 412
    assert site.placement(installation, "slot").holdback == 0.2


def test_an_upload_needs_a_sign_in_and_may_be_larger_than_other_bodies(server, installation):
    file = {"file": ("big.csv", b"a,b\n" + b"1,2\n" * 1_200_000)}
    assert server.client().post("/console/start/files", files={"file": ("a.csv", b"a\n1\n")}).status_code == 401
    console = signed_in_client(server)
    console.post("/start/files", files=file).raise_for_status()
    assert "big.csv 4.8 MB" in words(get(console, "/start"))
    assert post(console, "/start/big.csv/train?kind=clv").status_code == 422
    assert control.latest(installation) == []


@pytest.mark.parametrize("kind", [kind for kind in goals() if kind != "propensity"])
def test_an_untouched_form_trains_with_the_defaults(kind):
    sent = [(each.field, each.default if each.choices else "") for each in controls(kind) if each.shape == "one"]
    sent += [(each.field, "true") for each in controls(kind) if each.default is True]
    assert set(goals()[kind].main) <= set(TRAINERS[kind].options.model_fields)
    assert options_of(kind, Fields([(name, value or "") for name, value in sent])) == {}


def test_a_column_that_is_not_ticked_is_left_out_unless_it_has_a_role():
    sent = [("column", name) for name in ("bought", "stay", "later", "day", "code")]
    sent += [("options.target", "bought"), ("known", "stay"), ("options.time", "day"), ("options.categorical", "code")]
    assert options_of("propensity", Fields(sent))["drop"] == ["later", "code"]


def test_a_message_names_settings_in_place_of_a_commands_options():
    assert in_settings(f"'--a' is odd: use {Option('date_order', 'dmy')}.") == "'--a' is odd: use “Date order” dmy."
