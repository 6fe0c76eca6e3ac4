"""`/penchant.js` in Chromium, on a page of another origin."""

import gzip
import time

import jwt
import pytest

from penchant.api.browser import STATIC
from penchant.storage.decisions import decisions
from tests.browser import open_tab
from tests.services import wait_until
from tests.shop import audience

SLOT = (
    '<div style="height: 3000px"></div><div id="slot"><p>default</p><button data-penchant-item="tea">Tea</button></div>'
)
SHOW = """request => client.show(slot, {placement: "slot", ...request}, ({experience}) => {
  slot.firstChild.textContent = experience.name })"""
AGREE_AND_SHOW = f"request => (client.consent(true), ({SHOW})(request))"


@pytest.fixture
def page(browser, server, shop):
    """`page.start(**options)` loads it afresh and makes `client`. Its origin is the same server's other name."""
    experiences = [{"name": "long", "audience": "long"}, {"name": "usual"}]
    shop.site([audience("long", "nights", ">", 6)], [{"name": "slot", "holdback": 0, "experiences": experiences}])
    origin = f"http://localhost:{server.port}"
    with open_tab(browser) as tab:
        tab.key = server.key("browser", origin=[origin], assume_consent=True)

        def start(**options):
            tab.goto(f"{origin}/healthz")
            tab.evaluate("html => { document.body.innerHTML = html }", SLOT)
            tab.add_script_tag(url=f"{server.url}/penchant.js")
            options = {"key": tab.key.key, "timeout": 60_000, **options}
            tab.evaluate("options => { window.client = penchant(options) }", options)

        tab.start = start
        yield tab
        assert tab.errors == []


def kept(page):
    return page.evaluate("[...Object.keys(localStorage), ...Object.keys(sessionStorage), document.cookie].join('')")


def test_the_script_is_small_and_can_be_cached(server):
    client = server.client()
    reply = client.get("/penchant.js")
    code = [line.strip() for line in (STATIC / "penchant.js").read_text().splitlines()]
    assert reply.text.splitlines() == [line for line in code if not line.startswith("//")]
    assert reply.num_bytes_downloaded == len(gzip.compress(reply.content)) < 4000
    assert client.get("/penchant.js", headers={"If-None-Match": reply.headers["etag"]}).status_code == 304
    assert client.get("/demo").status_code == 404


def test_slots_that_are_shown_together_are_one_request_and_a_wrong_one_spoils_no_other(server, page):
    page.start(consent=True)
    calls = []
    page.on(
        "request", lambda request: "/decide" in request.url and calls.append(request.url.split("/v1/")[1].split("?")[0])
    )
    show_all = """slots => Promise.all(slots.map(async slot =>
      (await client.show(document.createElement("p"), slot, () => {}))?.offers.map(offer => offer.item) ?? null))"""
    slots = [{"placement": "slot", "candidates": ["a", "b"], "limit": 1}, {"candidates": ["a", "b", "c"]}]
    assert (page.evaluate(show_all, slots), calls) == ([["a"], ["b", "c"]], ["decide/page"])
    assert page.evaluate(show_all, [{"placement": "wrong"}, slots[0]]) == [None, ["a"]]
    assert len(page.evaluate("placements => client.page({placements})", ["slot", slots[1]])) == 2
    assert [row.sequence for row in server.rows(decisions)] == [1, 2, 3, 4, 5]


def test_ids_are_kept_from_consent_until_its_withdrawal_and_nothing_is_without_it(server, page):
    page.start()
    assert page.evaluate(SHOW, {"features": {"nights": 9}, "consent": True})["experience"]["name"] == "long"
    page.click("button")
    assert page.evaluate("client.track('view')") is False
    assert (kept(page), server.rows(decisions), server.received()) == ("", [], [])

    page.evaluate(AGREE_AND_SHOW, {"features": {"nights": 9}})
    page.start()  # the consent banner has not answered yet
    assert page.evaluate(SHOW, {})["experience"]["name"] == "usual"
    assert page.evaluate(AGREE_AND_SHOW, {})["experience"]["name"] == "long"
    page.evaluate("() => { const now = Date.now(); Date.now = () => now + 31 * 60 * 1000 }")
    page.evaluate(SHOW, {})
    page.evaluate("client.consent(false)")
    assert kept(page) == ""
    page.evaluate(AGREE_AND_SHOW, {})
    first, reloaded, idle, anew = server.rows(decisions)
    assert first.visitor_id == reloaded.visitor_id == idle.visitor_id != anew.visitor_id
    assert first.session_id == reloaded.session_id != idle.session_id


def test_a_display_counts_once_it_is_seen_and_a_click_goes_to_the_decision_on_show(server, page):
    page.start(consent=True)
    page.evaluate(SHOW, {})
    shown = page.evaluate(SHOW, {})["decision_id"]
    assert page.evaluate("client.track('view')")
    assert [row.type for row in server.received()] == ["view"]
    page.locator("#slot").scroll_into_view_if_needed()
    wait_until(lambda: len(server.received()) == 2)
    page.click("#slot p")
    page.click("button")
    page.goto("about:blank")
    wait_until(lambda: len(server.received()) == 3)
    tracked = {row.type: (row.decision_id, [line["item"] for line in row.items]) for row in server.received()}
    assert tracked == {"view": (None, []), "display": (shown, []), "click": (shown, ["tea"])}


def test_a_late_refused_or_overtaken_answer_leaves_the_page_alone(server, page):
    page.start(key="wrong")
    assert page.evaluate(SHOW, {}) is None
    page.start()
    page.route("**/v1/decide*", lambda route: route.abort(), times=1)
    with page.expect_console_message(lambda said: f"not for the origin http://localhost:{server.port}" in said.text):
        assert page.evaluate(SHOW, {}) is None
    page.start(timeout=100)
    page.route("**/v1/decide*", lambda route: None)
    assert page.evaluate(SHOW, {}) is None
    assert page.inner_text("#slot p") == "default"
    page.unroute_all()
    page.start()
    overtaken, last = page.evaluate(f"Promise.all([{{features: {{nights: 9}}}}, {{}}].map({SHOW}))")
    assert (overtaken, last["experience"]["name"], page.inner_text("#slot p")) == (None, "usual", "usual")


def test_an_event_whose_reply_was_lost_is_sent_again_and_counts_once(server, page):
    page.start(consent=True)
    page.route("**/v1/events*", lambda route: (route.fetch(), route.abort()), times=1)
    assert page.evaluate("client.track('purchase', {value: 5})")
    assert [row.value for row in server.received()] == [5]


def test_named_values_of_each_kind_of_data_layer_and_a_token_are_sent_even_if_storage_is_forbidden(server, page):
    token = jwt.encode({"sub": "c", "exp": int(time.time()) + 600}, page.key.token_secret, "HS256")
    page.start(consent=True, dataLayer="layer", features={"nights": "trip.nights", "whole": "trip", "no": "a.b"})
    page.evaluate("() => { Object.defineProperty(window, 'localStorage', {get() { throw new Error('forbidden') }}) }")
    page.evaluate("token => client.identify(token)", token)
    for layer in (
        "{trip: {nights: 1}, email: 'a@shop.example'}",
        "[{trip: {nights: 9}}, {'trip.nights': 2}, {event: 'scroll'}, null]",
        "Object.assign([], {getState: () => ({trip: {nights: 3}})})",
    ):
        page.evaluate(f"() => {{ window.layer = {layer}; return client.decide() }}")
    sent = [(row.customer_id, row.features) for row in server.rows(decisions)]
    assert sent == [("c", {"nights": n, "session.decisions": n}) for n in (1, 2, 3)]
