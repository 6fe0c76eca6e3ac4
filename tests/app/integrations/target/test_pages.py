"""Pages in Chromium: with Adobe's own Web SDK, and with a stand-in for at.js."""

import json
import time
from urllib.parse import urlsplit

import jwt
import pytest

from penchant.operations.target.audiences import target_audiences
from penchant.operations.target.snippets import data_provider, snippets
from penchant.storage.decisions import decisions
from penchant.storage.events import events
from penchant.storage.orders import orders
from tests.app.integrations.target.calls import EXTRAS, LONG
from tests.app.integrations.target.stand_in import StandIn
from tests.browser import open_tab
from tests.node import FOLDER, package_file
from tests.shop import audience

ASK = """([options, visit]) => new Promise(resolve => {
  const given = visit ? () => visit : () => new Promise(() => {});
  penchantDataProvider({ ...options, visit: given }).provider((...answer) => resolve(answer));
})"""
ORDER = {"orderId": "o-1", "orderTotal": "30.00", "productPurchasedId": "tea,cup"}
QUEUE = """(window.__alloyNS = ["alloy"]) && (window.alloy = Object.assign(
  (...call) => new Promise((resolve, reject) => alloy.q.push([resolve, reject, call])), { q: [] })) && null"""


@pytest.fixture(scope="module")
def site():
    """The shop's own origin."""
    with StandIn() as listening:
        yield listening.url


@pytest.fixture
def tab(browser, site):
    """Whatever is not for 127.0.0.1 never leaves the browser."""
    with open_tab(browser) as opened:
        opened.route(lambda url: urlsplit(url).hostname != "127.0.0.1", lambda route: route.abort())
        opened.goto(site)
        yield opened


def snippet(name, server, key):
    return next(one.text for one in snippets(server.url, key.key) if one.name == name)


def load_at_js(tab, server, site, **options):
    """With the snippet's settings, but with no parameters as yet."""
    tab.add_script_tag(content=snippet("at-js", server, server.key("browser", origin=[site], **options)))
    tab.add_script_tag(path=FOLDER / "at_js.js")
    tab.evaluate("targetPageParamsAll = undefined")


def page_load(tab, **parameters):
    tab.evaluate("given => (window.targetPageParams = () => given) && adobe.target.pageLoad()", parameters)


def get_offer(tab, mbox, **params):
    return tab.evaluate("call => adobe.target.getOffer(call)", {"mbox": mbox, "params": params})


def track(tab, mbox, params=None, **options):
    assert tab.evaluate("call => adobe.target.trackEvent(call)", {"mbox": mbox, "params": params, **options}) == 204


def test_at_js_parameters_never_fail_a_call_and_its_lists_are_obeyed(tab, server, shop, site):
    shop.propensity()
    shop.slot(pinned=["tea", "cup", "pot", "jam"])
    load_at_js(tab, server, site)
    everywhere = {"consent": True, "cart": {"total": 30}, "customer": {"type": "gold"}, "stay": "soon", "x": "y" * 6000}
    tab.evaluate("given => void (targetPageParamsAll = () => given)", everywhere | {"excludedIds": ["cup", 7]})
    page_load(tab)
    offers = get_offer(tab, "slot", cartIds="tea,pot", **{"penchant.limit": "many"})["offers"]
    track(tab, "orderConfirmPage", ORDER | {"session": {"depth": [3]}})

    assert [offer["item"] for offer in offers] == ["jam", "bag"]
    last = server.rows(decisions)[-1]
    sent = {name: value for name, value in last.features.items() if not name.startswith("session.")}
    assert (sent, last.cart) == ({"cart_total": 30, "customer_type": "gold"}, ["tea", "pot"])
    assert [(row.id, row.value) for row in server.rows(orders)] == [("o-1", 30)]
    assert [row.features.get("session_depth_0") for row in server.rows(events) if row.type != "purchase"] == [3]
    [ignored] = server.admin.get("/ignored").json()
    assert (ignored["source"], ignored["reason"], ignored["count"]) == ("target", "unfit_parameter", 7)


@pytest.mark.usefixtures("both_storages")
def test_track_event_keeps_its_name_its_decision_and_the_page_loads_consent(tab, server, shop, site):
    shop.site([LONG], [EXTRAS])
    load_at_js(tab, server, site)
    page_load(tab, consent=True, stay=20)
    assert get_offer(tab, "extras") == {"page": "bags"}
    track(tab, "extras", {"productId": "bag"})
    track(tab, "Clicked CTA/top", type="submit")
    track(tab, "purchase", ORDER)

    shown = server.rows(decisions)[-1].id
    told = [("click", shown), ("clicked cta-top", shown), ("purchase", None)]
    assert [(row.type, row.decision_id) for row in server.received()] == told
    [result] = [row for row in server.admin.get("/results").json() if row["placement"] == "extras"]
    assert (result["displays"], result["clicks"], result["revenue"]) == (1, 1, 30)

    page_load(tab, stay=20)
    track(tab, "purchase", ORDER | {"orderId": "o-2"})
    assert len(server.received()) == 3
    assert [(one["reason"], one["count"]) for one in server.admin.get("/ignored").json()] == [("no_consent", 1)]


def test_a_page_loads_refusal_reaches_track_event_under_a_key_that_assumes_consent(tab, server, site):
    load_at_js(tab, server, site, assume_consent=True)
    for number, said in enumerate([{"consent": False}, {}]):
        page_load(tab, **said)
        track(tab, "purchase", ORDER | {"orderId": f"o-{number}"})
    assert [row.id for row in server.rows(orders)] == ["o-1"]


def test_the_provider_passes_segment_and_audiences_and_never_holds_up_the_page(tab, cli, server, shop, site):
    shop.propensity()
    shop.site([LONG])
    expected = server.decide(features={"stay": 21}, consent=False)["propensity"]["bags"]
    options = {"url": server.url, "key": server.key("browser", origin=[site]).key, "timeout": 60_000}
    tab.add_script_tag(content=cli("target", "data-provider").stdout)
    parameters = {"penchant_audiences": "|long|", "penchant_segment_bags": expected["segment"]}
    answer = [None, parameters | {"penchant_score_bags": f"{expected['score']:.4f}"}]

    assert tab.evaluate(ASK, [options, {"features": {"stay": 21}}]) == answer
    assert (tab.evaluate("sessionStorage.length"), server.rows(decisions)) == (0, [])
    assert tab.evaluate(ASK, [options, {"features": {"stay": 21}, "consent": True}]) == answer
    assert tab.evaluate(ASK, [options, {"consent": True}]) == answer
    assert tab.evaluate(ASK, [options | {"key": "wrong"}, {"consent": True}]) == [None, {}]
    assert tab.evaluate(ASK, [options | {"timeout": 20}, None]) == [None, {}]
    tab.evaluate(ASK, [options, {"consent": False}])
    assert tab.evaluate("sessionStorage.length") == 0


def test_the_provider_decides_once_until_the_visit_changes(tab, server, site):
    options = {"url": server.url, "key": server.key("browser", origin=[site]).key, "timeout": 60_000}
    tab.add_script_tag(content=data_provider())
    tab.evaluate(
        """([options, serverDomain]) => {
          window.visit = { consent: true, features: { stay: 3 } };
          const dataProviders = [penchantDataProvider({ ...options, visit: () => visit })];
          window.targetGlobalSettings = { serverDomain, dataProviders };
        }""",
        [options, site.removeprefix("http://")],
    )
    tab.route("**/rest/v1/delivery*", lambda route: route.fulfill(json={}))
    tab.add_script_tag(path=FOLDER / "at_js.js")
    tab.evaluate("Promise.all([adobe.target.pageLoad(), adobe.target.getOffer({ mbox: 'a' })])")
    get_offer(tab, "b")
    tab.evaluate("visit.features.stay = 4")
    get_offer(tab, "c")
    assert [row.features["stay"] for row in server.rows(decisions)] == [3, 4]


def test_the_web_sdk_sends_target_the_attributes_that_pushed_audiences_test(tab, server, shop, site):
    def sent_with(key, timeout=60_000):
        token = jwt.encode({"sub": "ada", "exp": time.time() + 600}, key.token_secret)
        options = {"url": server.url, "key": key.key, "consent": True, "customerToken": token, "timeout": timeout}
        own = {"decisionScopes": ["top"], "data": {"page": 1, "__adobe": {"target": {"entity.id": "tea"}}}}
        call = "([options, own]) => penchant(options).sendEvent(alloy, own, { features: { stay: 21 } })"
        tab.evaluate(call, [options, own])
        [event] = interactions[-1]["events"]
        target = event["data"]["__adobe"]["target"]
        assert (event["data"]["page"], target.pop("entity.id"), "personalization" in event["query"]) == (1, "tea", True)
        return {(name.removeprefix("profile."), value) for name, value in target.items() if name.startswith("profile.")}

    def interact(route):
        interactions.append(json.loads(route.request.post_data))
        route.fulfill(json={"requestId": "r", "handle": []})

    shop.propensity()
    shop.value_bins({"ada": "high"})
    shop.site([LONG, audience("short stay", "stay", "<", 3), audience("valued", "customer.value_bin", "in", ["high"])])
    interactions = []
    tab.route("**/ee/**", interact)
    tab.evaluate(QUEUE)
    tab.add_script_tag(path=package_file("@adobe/alloy/dist/alloy.min.js"))
    tab.add_script_tag(url=f"{server.url}/penchant.js")
    edge = {"edgeDomain": "127.0.0.1", "thirdPartyCookiesEnabled": False, "idMigrationEnabled": False}
    tab.evaluate("edge => alloy('configure', { datastreamId: 'd', orgId: 'a@AdobeOrg', ...edge })", edge)

    pushed = {one.name: (one.attribute, one.value) for one in target_audiences(server.installation)}
    segment = server.decide(features={"stay": 21})["propensity"]["bags"]["segment"]
    public = {pushed[f"Penchant segment: bags: {segment}"], pushed["Penchant audience: long"]}
    public.add((pushed["Penchant audience: short stay"][0], "false"))
    private = {pushed["Penchant value: high"], pushed["Penchant audience: valued"]}
    key = server.key("browser", origin=[site])
    assert sent_with(key) == public
    assert sent_with(server.key("browser", origin=[site], share_profile=True)) == public | private
    tab.route("**/v1/decide/target*", lambda _: None)  # which is never answered
    assert sent_with(key, timeout=20) == set()
