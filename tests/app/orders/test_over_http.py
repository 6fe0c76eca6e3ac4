"""Sales as pages, back ends, at.js and Segment report them. Each test is a day of one shop, on both storages."""

import hmac
import json
from datetime import timedelta

import pytest

from penchant.domain.errors import Unavailable
from penchant.domain.experiments import TEST, Bounds, Design
from penchant.domain.placements import Site
from penchant.operations import site
from penchant.operations.experiments import lifecycle
from penchant.operations.results import Question, results
from penchant.serving.profiles import Profile, profile_key
from penchant.storage import audit, tallies, usual_currency
from penchant.storage.hot.records import unpack
from penchant.storage.orders import orders
from tests.servers import ThreadServer
from tests.services import wait_until

SITE = {
    "placements": [{"name": "top", "holdback": 0, "experiences": [{"name": "all", "offers": {"pinned": ["CAFÉ"]}}]}]
}
HOTEL = [{"item": "hotel", "price": 240}]


class Shop(ThreadServer):
    def sales(self, by="placement"):
        """Conversions and revenue by placement."""
        found = {}
        for row in results(self.installation, Question(by=by)):
            before = found.get(row.placement, (0, 0))
            found[row.placement] = before[0] + row.conversions, before[1] + row.revenue
        return {placement: figures for placement, figures in found.items() if any(figures)}

    def visit(self, name, client=None, **more):
        who = {"session_id": f"session-{name}", "visitor_id": f"visitor-{name}", "consent": True}
        self.decide(client, placement="top", **who, **more)
        return who

    def buy(self, order_id, client=None, status=200, **fields):
        return self.events({"id": order_id, "type": "purchase", **fields}, client=client, status=status)

    def refund(self, order_id, **fields):
        refund = {"type": "refund", "order_id": order_id, **fields}
        return self.http.post("/v1/events", json={"events": [refund]}).raise_for_status().json()

    def segment(self, event, **properties):
        body = json.dumps({"type": "track", "event": event, "userId": "ann", "properties": properties}).encode()
        headers = {"X-Signature": hmac.new(b"shared", body, "sha1").hexdigest()}
        self.http.post("/v1/webhooks/segment", content=body, headers=headers).raise_for_status()

    def tested(self):
        """The visitors who converted in the experiment, and their revenue."""
        start, end = self.experiment.period(TEST)[0], self.installation.now() + timedelta(seconds=1)
        with self.installation.database.read() as connection:
            cells = tallies.cells(connection, self.experiment, TEST, start, end, Bounds())
        return tuple(sum(cell.moments.y for cell in cells if cell.metric == name) for name in ("conversion", "revenue"))


@pytest.fixture
def shop(both_storages, installation):
    site.apply(installation, Site.model_validate(SITE))
    lifecycle.save(installation, Design(name="test", placement="top", arms=[{"name": "a"}, {"name": "b"}]))
    experiment = lifecycle.start(installation, "test")
    with Shop(installation, segment_secret="shared") as shop:
        shop.experiment, shop.page = experiment, shop.browser()
        shop.catch_up()
        yield shop


def test_an_order_counts_once_whoever_reports_it_and_follows_corrections_and_refunds(shop):
    ann = shop.visit("ann", shop.page)
    after_a_pause, after_new_consent = {"session_id": "later"}, {"session_id": "anew", "visitor_id": "anew"}
    for who in ann, ann | after_a_pause, ann | after_new_consent:
        shop.buy("A1", shop.page, items=HOTEL, **who)
    mbox = {"index": 0, "name": "done", "order": {"id": "A1", "total": 240}, "parameters": {"consent": "true"}}
    call = {"context": {"channel": "web"}, "id": {"tntId": "at-js"}, "execute": {"mboxes": [mbox]}}
    shop.page.post(f"/target/{shop.page.key.key}/rest/v1/delivery?sessionId=at-js", json=call).raise_for_status()
    assert shop.sales() == {"top": (1, 240)}
    shop.segment("Order Completed", order_id="A1", total=240)
    assert shop.sales() == {"top": (1, 240)}
    shop.buy("A1", customer_id="ann", items=HOTEL)
    assert shop.sales() == {"top": (1, 240)}
    assert shop.tested() == (1, 240)

    assert shop.buy("A1", customer_id="ann", items=HOTEL)["duplicates"] == 1
    assert shop.buy("A1", customer_id="ann", items=HOTEL, value=200)["corrections"] == 1
    assert shop.buy("A1", customer_id="ann", items=HOTEL)["duplicates"] == 1  # a late retry undoes nothing
    assert shop.sales() == {"top": (1, 200)}
    assert [shop.refund("A1", value=value)["accepted"] for value in (40, 40, 10)] == [1, 0, 1]
    assert shop.sales() == {"top": (1, 150)}
    assert shop.tested() == (1, 150)
    assert Profile(unpack(shop.call(shop.engine.hot.get(profile_key("ann"))))).purchases == ()
    shop.refund("A1")
    assert shop.sales() == {"top": (1, 0)}

    bob = shop.visit("bob")
    assert shop.events({"id": "B1", "type": "checkout", **bob})["accepted"] == 1
    assert [shop.buy("B1", value=value, **bob)["accepted"] for value in (240, -240)] == [1, 1]
    assert shop.sales() == {"top": (2, 0)}
    other = shop.events({"id": "B1", "type": "checkout", "value": 9, **bob})
    assert (other["refused"], other["stored"]) == (["B1"], False)


def test_every_sale_is_in_the_results_and_credited_where_possible(shop):
    for name in "abc":
        shop.visit(name, customer_id=f"customer-{name}")
    shop.buy("1", value=1, visitor_id="visitor-a")
    shop.buy("2", value=2, customer_id="customer-b")
    shop.buy("3", items=[{"item": "café", "price": 3}, {"item": "tea", "price": 1}], session_id="session-c")
    shop.buy("4", value=8, session_id="no-decision")
    shop.buy("5", value=16, customer_id="stranger")
    for place, nobody in enumerate(("null", "undefined")):
        shop.decide(placement="top", visitor_id=nobody, customer_id=nobody)
        shop.buy(f"guest-{place}", value=32, visitor_id=nobody, customer_id=nobody)
        shop.buy(nobody, value=1, customer_id="customer-a", status=422)
    assert not {"null", "undefined"} & {one for row in shop.rows(orders) for one in (row.visitor_id, row.customer_id)}
    tiny = [{"item": "café", "quantity": 1e-200, "price": 1e-200}]
    shop.events({"type": "click", "session_id": "session-a", "items": tiny})
    for _ in range(2):
        for by in "placement", "experience", "segment", "day":
            assert shop.sales(by) == {"top": (3, 7), None: (4, 88)}
        assert shop.sales("source") == {"top": (1, 3), None: (6, 92)}
        shop.close_the_hour()
    assert shop.tested() == (3, 7)


def test_a_browser_can_neither_harm_anothers_order_nor_speak_for_them(shop):
    ann, stranger = shop.visit("ann", shop.page), {"session_id": "stranger", "consent": True}
    shop.buy("A1", shop.page, value=0, **stranger)
    shop.buy("A1", shop.page, value=240, **ann)
    shop.buy("A1", shop.page, value=1, **stranger)
    shop.buy("A2", shop.page, value=500, visitor_id=ann["visitor_id"], **stranger)
    shop.events({"type": "click", "visitor_id": ann["visitor_id"], **stranger}, client=shop.page)
    assert shop.sales() == {"top": (1, 240), None: (2, 501)}
    assert shop.tested() == (1, 240)
    absurd, negative = ({"item": "x", "quantity": 1e12, "price": 1e12}, {"item": "x", "price": -5})
    for wrong in {"items": [absurd]}, {"items": [negative]}, {"value": -240}, {"value": 1e9}:
        shop.buy("A1", shop.page, status=422, **wrong, **ann)
    shop.events({"type": "refund", "order_id": "A1", **ann}, client=shop.page, status=422)
    shop.buy("A3", status=422, items=[absurd], **ann)
    shop.buy("A3", shop.page, items=[*HOTEL, {"item": "coupon", "price": -40}], **ann)
    shop.buy("A1", value=230, visitor_id=ann["visitor_id"])
    assert shop.sales() == {"top": (2, 430), None: (1, 500)}


def test_currencies_are_never_added_as_they_are(shop, cli):
    shop.visit("ann", customer_id="ann")
    shop.segment("Order Completed", order_id="1", total=100, currency="usd")
    shop.segment("Order Completed", order_id="2", total=15_000, currency="JPY")
    assert shop.sales() == {"top": (2, 100)}
    assert shop.tested() == (1, 100)
    assert [row.get("unconverted") for row in cli.json("results")] == [None, {"JPY": 15_000}]
    assert "leaves out 15,000.00 JPY" in cli("results").output
    cli("currency", "set", "--rate", "JPY=0.01")
    assert shop.sales() == {"top": (2, 250)}
    assert shop.tested() == (1, 250)
    shop.admin.patch("/currency", json={"rate": {"JPY": 0.02}}).raise_for_status()
    shop.segment("Order Refunded", order_id="2", total=5000, currency="JPY")
    assert shop.sales() == {"top": (2, 200)}  # at the order's own rate
    cli("currency", "set", "--since", "2020-01-01")
    assert shop.sales() == {"top": (2, 300)}


def test_one_address_does_not_settle_the_currency_and_the_operators_word_stands(shop, cli):
    def follow():
        usual_currency.follow(shop.installation.database, shop.installation.settings, shop.installation.now())
        return cli.json("currency", "show")

    for number in range(6):
        shop.buy(f"X{number}", shop.page, value=1, currency="XXX", **shop.visit(f"eve{number}", shop.page))
    for number in range(5):
        shop.buy(f"A{number}", value=10, currency="GBP", customer_id="ann")
    assert follow() == {"currency": "GBP", "rates": {}, "unconverted": {"XXX": 6}}
    cli("currency", "set", "--currency", "EUR")
    assert follow()["currency"] == "EUR"


def test_voided_events_count_nowhere_and_stay_void(shop, cli):
    ann, bob, installation = shop.visit("ann", shop.page), shop.visit("bob"), shop.installation
    shop.buy("A1", shop.page, value=240, **ann)
    shop.buy("B1", value=50, customer_id="bob", items=HOTEL, **bob)
    shop.buy("C1", shop.page, value=70, **shop.visit("staff", shop.page))
    shop.buy("C1", value=75, customer_id="staff")
    assert cli.json("events", "void", "--session", "session-staff", "--dry-run")["orders"] == 0
    assert cli.json("events", "void", "--customer", "staff")["revenue"] == 75
    shop.buy("old", value=5, customer_id="bob", at="1970-01-03T00:00:00Z")
    assert "name an id" in cli("events", "void", "--type", "purchase", status=2).output.lower()
    long_ago = {"since": "0001-01-01T00:00:00+05:00"}
    assert shop.admin.post("/events/void", json=long_ago).status_code == 422
    would = cli.json("events", "void", "--order", "A1", "--dry-run")
    assert (would["events"], would["orders"], would["revenue"]) == (1, 1, 240)
    assert shop.tested() == (2, 290)
    cli("events", "void", "--order", "A1")
    assert cli.json("events", "void", "--until", "1971-01-01")["orders"] == 1
    for who in ann, ann | {"session_id": "reloaded"}:
        shop.buy("A1", shop.page, value=240, **who)
    assert shop.sales() == {"top": (1, 50)}
    assert shop.tested() == (1, 50)
    assert shop.admin.post("/events/void", json={"visitor": bob["visitor_id"]}).json()["revenue"] == 50
    assert not shop.rows(orders)
    assert not shop.call(shop.engine.hot.get(profile_key("bob")))
    logged = [row.subject for row in shop.rows(audit.audit_log) if row.action == "void"]
    assert logged == ["2 events, by customer", "1 event, by order", "1 event, by until", "1 event, by visitor"]
    assert not [row for row in results(installation, Question()) if row.conversions]


def test_orders_that_overtake_their_decisions_are_counted_when_those_arrive(shop, monkeypatch):
    with ThreadServer(shop.installation) as held_up:
        held_up.catch_up()
        journal = held_up.engine.journal
        with monkeypatch.context() as outage:
            outage.setattr(journal._writer, "write", refuse)
            for number in range(20):
                held_up.decide(placement="top", session_id=f"s{number}", visitor_id=f"v{number}")
            shop.events(*({"type": "purchase", "session_id": f"s{number}", "value": 1} for number in range(10)))
            claims = [{"session_id": f"s{n}", "visitor_id": f"v{n}", "type": "purchase"} for n in range(10, 20)]
            shop.events(*(claim | {"value": 1} for claim in claims), client=shop.page, consent=True)
            assert shop.sales() == {None: (20, 20)}
        wait_until(lambda: not journal.behind)
    assert shop.sales() == {"top": (20, 20)}
    assert shop.tested() == (20, 20)


def refuse(*_, **__):
    raise Unavailable("The database is away.")
