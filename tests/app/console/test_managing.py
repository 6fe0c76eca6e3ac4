"""The catalogue, customers, connections and schedules, through the console's forms."""

import html
import re

import pytest

from penchant.console.forms.fields import Fields
from penchant.console.forms.schedules import Times, cron_of
from penchant.domain.catalogue import Item
from penchant.operations import items, keys
from penchant.operations.jobs import control
from tests.browser import signed_in_client

CUSTOMER = "customer-0000003"


@pytest.fixture(scope="module")
def console(released_server):
    return signed_in_client(released_server)


@pytest.fixture
def admin(released_server):
    return released_server.installation


def hidden(reply, name):
    return html.unescape(re.search(f'name="{name}" value="(.*?)"', reply.text)[1])


def test_a_new_price_leaves_the_stock_that_moved_meanwhile_and_a_stale_one_is_refused(console, admin):
    items.merge(admin, [Item(item="bag/1", name="LUNCH BAG  BLACK SKULL", price=2, stock=9, category="Bags")])
    found = console.get("/catalogue", params={"search": "skull lunch"})
    row = {"was": hidden(found, "was"), "price": "3", "margin": "35", "stock": "9"}
    items.merge(admin, [Item(item="bag/1", stock=8)])

    assert "Hidden" in console.post("/catalogue/row?row=1", data=row).text
    saved = items.get(admin, "bag/1")
    assert (saved.price, saved.margin, saved.stock, saved.hidden, saved.category) == (3, 0.35, 8, True, "Bags")
    assert console.post("/catalogue/row?row=1", data=row | {"price": "4"}).status_code == 412
    assert items.get(admin, "bag/1") == saved


def test_an_item_is_added_once_and_keeps_the_types_of_untouched_attributes(console, admin):
    new = {"whole": "true", "item": "mug", "name": "Mug", "visible": "true"}
    console.post("/catalogue/item", data=new).raise_for_status()
    assert "exists already" in console.post("/catalogue/item", data=new).json()["detail"]
    items.merge(admin, [Item(item="mug", attributes={"size": "12", "brand": "Acme", "litres": 1})])

    was = hidden(console.get("/catalogue/item?item=mug"), "was")
    typed = {"field": ["size", "litres", "Colours"], "text": ["12", "0.5", '["red"]']}
    console.post("/catalogue/item", data=new | typed | {"was": was, "name": ""}).raise_for_status()
    assert items.get(admin, "mug") == Item(item="mug", attributes={"size": "12", "litres": 0.5, "colours": ["red"]})


def test_a_customer_is_shown_exported_and_erased(console):
    person = {"kind": "customer", "id": CUSTOMER}
    assert "Lifetime value" in console.get("/customers/person", params=person).text
    assert console.get("/customers/export", params=person).json()["rows"]["customer_values"]
    assert "is erased" in console.post("/customers/erase", data=person).json()["messages"][0]
    assert console.get("/customers/export", params=person).json()["rows"] == {}
    assert "was erased on" in console.get("/customers/person", params=person).text


def test_the_script_tag_holds_a_key_that_works_also_after_rotation(console, admin, released_server):
    origin = "https://own.example"
    address = console.post("/connections/key", data={"origin": origin}).json()["location"].removeprefix("/console")
    first = re.search(r"penchant_browser_\w+", console.get(address).text)[0]
    second = keys.rotate(admin, address.partition("key=")[2], keys.Rotation()).key
    assert first != second == re.search(r"penchant_browser_\w+", console.get(address).text)[0]
    assert released_server.decide(released_server.client(second, Origin=origin))["offers"]
    assert {key.role for key in keys.for_pages(admin).values()} == {"browser"}


@pytest.mark.parametrize(
    ("cron", "words"),
    [
        ("0 * * * *", "Every hour"),
        ("5 23 * * *", "Every day at 23:05"),
        ("0 3 * * SUN", "Every Sunday at 03:00"),
        ("30 0 28 * *", "On day 28 of a month at 00:30"),
        ("0 3 31 * *", None),
        ("0 3 1 * MON", None),
        ("15 * * * *", None),
        ("*/5 3 * * MON-FRI", None),
    ],
)
def test_a_cron_expression_survives_the_form(cron, words):
    times = Times.of(cron)
    assert times.describe() == words
    assert cron_of(Fields([*times._asdict().items(), ("cron", cron)])) == cron


def test_a_schedule_is_made_and_edited_but_never_over_another_change(console, admin):
    when = {"every": "week", "weekday": "TUE", "time": "04:30", "timezone": "Europe/London", "promote": "true"}
    new = when | {"name": "fresh", "task": "model hotel", "data": "journal"}
    console.post("/schedules/new", data=new).raise_for_status()
    assert "exists already" in console.post("/schedules/new", data=new).json()["detail"]
    edit = when | {"task": "kept", "every": "day", "stamp": hidden(console.get("/schedules/fresh/edit"), "stamp")}

    console.post("/schedules/fresh/edit", data=edit).raise_for_status()
    assert console.post("/schedules/fresh/edit", data=edit | {"every": "hour"}).status_code == 412
    [saved] = [each for each in control.schedules(admin) if each.name == "fresh"]
    assert (saved.cron, saved.timezone) == ("30 4 * * *", "Europe/London")
    assert (saved.job.kind, saved.job.name, saved.job.data) == ("propensity", "hotel", "journal")
    assert "Every day at 04:30" in console.get("/jobs").text
