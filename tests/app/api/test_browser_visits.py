"""`/penchant.js` in Chromium across a shop's real pages: links, tabs, Back, and pages that are closed."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import jwt
import pytest
from playwright.sync_api import Error

from penchant.domain.experiments import Design
from penchant.operations.experiments import lifecycle, readouts
from penchant.storage.decisions import decisions
from penchant.storage.orders import orders
from tests.browser import chromium, open_tab
from tests.services import wait_until

PAGE = """<!doctype html><link rel="icon" href="data:,">
<div id="slot"><p>default</p><a href="/plain" data-penchant-item="tea">Tea</a></div>
<script src="%s/penchant.js"></script>
<script>
  const client = penchant(%s);
  const show = () => client.show(slot, {placement: "slot"}, ({experience}) => {
    slot.firstChild.textContent = experience.content.text;
  });
  addEventListener("pageshow", ({persisted}) => { window.restored = persisted });
</script>"""
EVENTS = "**/v1/events*"


@pytest.fixture(scope="module")
def browser():
    with chromium(keeps_pages_for_back=True) as running:
        yield running


@pytest.fixture
def page(browser, server, shop):
    """`page.visit(tab, **options)` goes to a new page of the shop, whose `client` was made with those options."""
    usual = {"name": "usual", "content": {"text": "usual"}}
    shop.site(placements=[{"name": "slot", "holdback": 0, "experiences": [usual]}])
    pages = {}

    class Site(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(pages.get(self.path, "plain").encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Site) as site, open_tab(browser) as first:
        threading.Thread(target=site.serve_forever, args=[0.01], daemon=True).start()
        origin = f"http://127.0.0.1:{site.server_port}"
        first.key = server.key("browser", origin=[origin])

        def visit(tab=first, **options):
            path = f"/{len(pages)}"
            pages[path] = PAGE % (server.url, json.dumps({"key": first.key.key, "timeout": 60_000, **options}))
            tab.goto(origin + path)
            return tab

        first.visit = visit
        yield first
        site.shutdown()
        assert first.errors == []


def sent(server, kind):
    return [row for row in server.received() if row.type == kind]


def entries(tab):
    return tab.evaluate("({...localStorage})")


def token(page, seconds=600):
    return jwt.encode({"sub": "ann", "exp": int(time.time()) + seconds}, page.key.token_secret, "HS256")


def test_consent_after_show_enrols_the_visit_draws_its_arm_and_counts_what_follows(server, page):
    arms = [{"name": name, "content": {"text": name}} for name in ("a", "b")]
    lifecycle.start(
        server.installation, lifecycle.save(server.installation, Design(name="t", placement="slot", arms=arms)).name
    )
    server.catch_up()
    page.visit().evaluate("show()")
    assert (page.inner_text("p"), server.rows(decisions)) == ("usual", [])
    assert page.evaluate("client.consent(true), client.track('purchase', {id: 'A1', value: 240})")
    (decision,) = server.rows(decisions)
    assert page.inner_text("p") == decision.arm
    page.click("a")
    wait_until(lambda: sent(server, "click"))
    assert sent(server, "click")[0].decision_id == decision.id
    (compared,) = readouts.read(server.installation, "t").comparisons
    assert {compared.mean, compared.control_mean} == {1, None}


@pytest.mark.parametrize("kept_for_back", [True, False])
def test_withdrawal_stops_other_tabs_and_a_page_that_back_returns_to(server, page, kept_for_back):
    page.visit(consent=True).evaluate("show()")
    wait_until(lambda: sent(server, "display"))
    if not kept_for_back:
        page.evaluate("window.worker = new SharedWorker('data:,'), addEventListener('unload', () => {})")
    other = page.visit(page.context.new_page(), consent=True)
    page.visit(consent=True).evaluate("client.consent(false)")
    before = server.rows(decisions), server.received()
    page.evaluate("window.restored = undefined, history.back()")
    wait_until(lambda: page.evaluate("window.restored") is not None, errors=[Error])
    assert page.evaluate("restored") == kept_for_back
    for tab in (other, page):
        assert tab.evaluate("show()")["stored"] is False
        assert tab.evaluate("client.track('purchase', {value: 1})") is False
        assert entries(tab) == {}
    assert (server.rows(decisions), server.received()) == before


def test_a_purchase_outlives_its_page_and_an_outage_and_its_token_is_never_stored(server, page):
    signed = token(page)
    page.context.route(EVENTS, lambda route: route.abort())
    closing = page.visit(page.context.new_page(), consent=True, customerToken=signed)
    with closing.expect_event("requestfailed"):  # a request that is still held would get through as the page closes
        closing.evaluate("void client.track('purchase', {id: 'A1', value: 240})")
    session = closing.evaluate("client.visit().session_id")
    assert signed not in str(entries(closing))
    closing.evaluate("window.fetch = () => Promise.reject(new Error('offline')), null")
    closing.close()

    page.clock.install(time=time.time() + 3600)
    page.visit(consent=True, customerToken=token(page))
    for _ in range(6):
        page.clock.fast_forward("01:00")
    assert sent(server, "purchase") == []
    page.context.unroute_all()
    wait_until(lambda: page.clock.fast_forward("00:31") or list(entries(page)) == ["penchant"])
    assert [(row.value, row.session_id, row.customer_id) for row in sent(server, "purchase")] == [(240, session, "ann")]


def test_a_purchase_after_a_pause_counts_for_the_visitor_though_checkout_has_no_decision(server, page):
    shown = page.visit(consent=True).evaluate("show()")
    page.clock.install(time=time.time() + 3600)
    assert page.visit(consent=True).evaluate("client.track('view'), client.track('purchase', {value: 5})")
    (decision,), (order,) = server.rows(decisions), server.rows(orders)
    assert (decision.id, order.visitor_id) == (shown["decision_id"], decision.visitor_id)


def test_a_purchase_with_an_expired_or_wrong_token_is_stored_without_the_customer(server, page):
    for signed in (token(page, -600), token(page) + "x"):
        assert page.visit(consent=True, customerToken=signed).evaluate("client.track('purchase', {value: 5})")
    assert [row.customer_id for row in sent(server, "purchase")] == [None, None]


def test_a_refused_purchase_is_given_up_and_withdrawal_deletes_those_that_wait(page):
    assert page.visit(consent=True).evaluate("client.track('purchase', {value: 'much'})") is False
    assert list(entries(page)) == ["penchant"]
    page.route(EVENTS, lambda route: route.abort())
    page.evaluate("void client.track('purchase', {value: 5})")
    assert len(entries(page)) == 2
    page.evaluate("client.consent(false)")
    assert entries(page) == {}


def test_a_middle_click_counts_and_a_missing_element_or_decision_does_no_harm(server, page):
    shown = page.visit(consent=True).evaluate("show()")
    assert page.evaluate("client.watch(slot, null), client.watch(null, {}), client.show(null, {}, alert)") is None
    page.click("a", button="right")
    page.click("a", button="middle")
    assert page.evaluate("client.track('view')")
    wait_until(lambda: sent(server, "click"))
    assert [row.decision_id for row in sent(server, "click")] == [shown["decision_id"]]
    assert len(server.rows(decisions)) == 1


def test_a_pages_own_visitor_id_outlives_storage_and_is_sent_only_with_consent(server, page):
    assert "visitor_id" not in page.visit(visitorId="from-cookie").evaluate("client.visit()")
    for _ in range(2):
        page.visit(consent=True, visitorId="from-cookie").evaluate("show()")
        page.evaluate("localStorage.clear()")
    assert [row.visitor_id for row in server.rows(decisions)] == ["from-cookie"] * 2
