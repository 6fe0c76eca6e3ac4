"""Who may do what."""

import json
import re
import time

import jwt
import pytest

from penchant.domain.errors import RateLimited
from penchant.operations import keys
from penchant.serving.rates import Rates
from penchant.storage.decisions import decisions
from penchant.storage.events import events
from tests.servers import ORIGIN
from tests.services import wait_until
from tests.shop import audience

BODY = {"session_id": "s"}


def token(browser, customer_id, seconds=600):
    return jwt.encode({"sub": customer_id, "exp": int(time.time()) + seconds}, browser.key.token_secret)


def test_each_role_reaches_only_its_own_paths(server):
    clients = [
        server.client(),
        server.client("wrong"),
        server.browser(),
        server.http,
        server.client(server.key("admin").key),
    ]
    assert [client.post("/v1/decide", json=BODY).status_code for client in clients] == [401, 401, 200, 200, 200]
    assert [client.post("/v1/events", json={"events": []}).status_code for client in clients] == [
        401,
        401,
        200,
        200,
        200,
    ]
    assert [client.get("/metrics").status_code for client in clients] == [401, 401, 403, 200, 200]
    assert [client.post("/v1/admin/preview", json={}).status_code for client in clients] == [401, 401, 403, 403, 200]
    assert [clients[0].get(path).status_code for path in ("/healthz", "/readyz", "/docs", "/openapi.json")] == [200] * 4


def test_the_page_that_takes_an_admin_key_loads_only_this_servers_files(server):
    links = re.findall(r'(?:src|href)="([^"]+)"', server.client().get("/docs").text)
    assert [link.startswith("/docs/") and server.client().get(link).status_code for link in links] == [200] * 3


def test_a_rotated_key_works_through_its_grace_and_a_revoked_one_stops(server):
    first = server.key("server")
    second = keys.rotate(server.installation, first.id, keys.Rotation(grace_hours=1))
    assert [server.client(key.key).post("/v1/decide", json=BODY).status_code for key in (second, first)] == [200, 200]
    third = keys.rotate(server.installation, first.id, keys.Rotation(grace_hours=0))
    statuses = [server.client(key.key).post("/v1/decide", json=BODY).status_code for key in (third, second, first)]
    assert statuses == [200, 401, 401]
    keys.revoke(server.installation, first.id)
    revoked = server.client(third.key)
    wait_until(lambda: revoked.post("/v1/decide", json=BODY).status_code == 401)


def test_a_browser_key_works_only_from_its_origins_and_a_secret_key_from_none_but_the_servers(server):
    browser, secret = server.browser().key.key, server.key("admin").key

    def answer(key, **headers):
        response = server.client(key, **headers).post("/v1/decide", json=BODY)
        return response.status_code, response.headers.get("access-control-allow-origin")

    assert answer(browser, Origin=ORIGIN) == (200, ORIGIN)
    assert answer(browser, Origin="https://other.example") == answer(browser) == (403, None)
    assert answer(secret, Origin=ORIGIN) == (403, ORIGIN)
    assert answer(secret, Origin=server.url) == (200, None)
    assert server.client(secret, Origin=ORIGIN).get("/v1/admin/keys").status_code == 403
    preflight = server.client(Origin=ORIGIN).options("/v1/events")
    assert (preflight.status_code, preflight.headers["access-control-allow-origin"]) == (204, ORIGIN)
    assert "authorization" in preflight.headers["access-control-allow-headers"]
    assert (
        "access-control-allow-origin" not in server.client(Origin="https://other.example").options("/v1/events").headers
    )


def test_a_beacon_is_plain_text_with_a_browser_key_in_the_address(server):
    beacon = json.dumps({"consent": True, "events": [{"id": "1", "type": "click", **BODY}]})
    page = server.client(Origin=ORIGIN, **{"Content-Type": "text/plain;charset=UTF-8"})
    assert page.post("/v1/events", params={"key": server.browser().key.key}, content=beacon).json()["accepted"] == 1
    assert (
        server.client().post("/v1/events", params={"key": server.key("server").key}, content=beacon).status_code == 403
    )


def test_a_browser_must_say_that_it_has_consent_unless_its_key_assumes_it(server):
    asking, assuming = server.browser(), server.browser(assume_consent=True)
    assert [server.decide(asking, **said)["stored"] for said in ({}, {"consent": True})] == [False, True]
    assert [server.decide(assuming, **said)["stored"] for said in ({}, {"consent": False})] == [True, False]
    assert server.events({"type": "view", **BODY}, client=asking)["without_consent"] == 1


def test_a_browser_speaks_for_a_customer_only_with_a_token_and_never_sees_the_profile(server, shop):
    shop.value_bins({"ann": "high"})
    experiences = [{"name": "lounge", "audience": "valued"}, {"name": "usual"}]
    audiences = [audience("valued", "customer.value_bin", "in", ["high"]), audience("empty", "cart.size", "<", 1)]
    shop.site(audiences, [{"name": "hero", "holdback": 0, "experiences": experiences}])
    browser = server.browser(assume_consent=True)
    assert server.decide(browser, placement="hero", customer_id="ann")["experience"]["name"] == "usual"
    signed = server.decide(browser, placement="hero", customer_token=token(browser, "ann"))
    assert (signed["experience"]["name"], signed["customer"], signed["audiences"]) == ("lounge", None, ["empty"])
    assert {(row.customer_id, row.value_bin) for row in server.rows(decisions)} == {(None, None), ("ann", "high")}
    for name in ("customer.value_bin", " Customer.Value_Bin", "$owner"):
        assert server.decide(browser, features={name: "high"}, status=422)["field"] == "features"


def test_a_token_must_be_signed_for_this_key_and_be_in_date(server):
    browser, other = server.browser(assume_consent=True), server.browser()
    secret, soon = browser.key.token_secret, int(time.time()) + 600
    refused = [
        token(other, "ann"),
        token(browser, "ann", seconds=-120),
        token(browser, " "),
        jwt.encode({"sub": "ann"}, secret),
        jwt.encode({"sub": "ann", "exp": soon}, None, "none"),
        "nonsense",
    ]
    assert {server.decide(browser, customer_token=one, status=401)["field"] for one in refused} == {"customer_token"}


def test_a_guessed_session_id_neither_reads_nor_harms_a_customers_session(both_storages, server, shop):
    shop.site([audience("has-tea", "cart.items", "in", ["tea"])])
    browser = server.browser(assume_consent=True)
    server.decide(**BODY, customer_id="ann", cart=["tea"])
    for guess in ({}, {"customer_id": "ann"}, {"customer_token": token(browser, "mallory")}):
        assert server.decide(browser, **BODY, **guess)["audiences"] == []
        server.decide(browser, **BODY, **guess, cart=[])
        server.events({"type": "purchase", **BODY, **guess, "items": [{"item": "tea"}]}, client=browser)
    assert server.decide(browser, **BODY, customer_token=token(browser, "ann"))["audiences"] == ["has-tea"]
    assert {row.customer_id for row in server.rows(events)} == {None, "mallory"}


def test_a_browsers_events_count_only_for_its_session_and_shadow_nobodys(both_storages, server):
    browser, own = server.browser(assume_consent=True), server.decide(session_id="mine")["decision_id"]
    click = {"id": "order-1", "type": "click", "decision_id": own, "at": "2020-01-01T00:00:00Z"}
    for session, client in (("mine", browser), ("other", browser), ("theirs", server.http)):
        assert server.events(click | {"session_id": session}, client=client)["accepted"] == 1
    stored = {row.session_id: (row.decision_id, row.at.year == 2020) for row in server.rows(events)}
    assert stored == {"mine": (own, False), "other": (None, False), "theirs": (own, True)}
    assert server.events(click | {"visitor_id": "v"}, client=browser, status=422)["field"] == "events[0].session_id"


def test_a_caller_past_its_rate_is_told_when_to_come_back(server):
    server.engine.rates = Rates(server.engine.hot, clock=lambda: 0)
    browser = server.browser(rate_limit=3)
    replies = [browser.post("/v1/decide", json=BODY) for _ in range(4)]
    assert [reply.status_code for reply in replies] == [200, 200, 200, 429]
    assert 1 <= int(replies[-1].headers["retry-after"]) <= 60
    assert replies[-1].headers["access-control-allow-origin"] == ORIGIN
    assert browser.post("/v1/decide", json=BODY, headers={"X-Forwarded-For": "192.0.2.1"}).status_code == 200


@pytest.mark.parametrize("both_storages", ["production"], indirect=True)
def test_workers_share_a_rate_by_network_and_it_starts_again_each_minute(both_storages, server):
    server.decide(server.browser(rate_limit=10))
    [key], now = server.engine.snapshot.configuration.keys, [0]
    workers = [Rates(server.engine.hot, clock=lambda: now[0]) for _ in range(2)]

    async def allowed():
        for count in range(30):
            try:
                workers[count % 2].count(key, f"2001:db8::{count:x}")
            except RateLimited:
                return count
            await server.engine.hot.read("a round trip")
        return None

    assert server.call(allowed()) in (10, 11)
    now[0] = 60
    assert server.call(allowed()) in (10, 11)


def test_a_browser_that_fattens_its_session_has_a_few_megabytes_stored_a_minute(server):
    server.engine.rates, browser = Rates(server.engine.hot, clock=lambda: 0), server.browser(assume_consent=True)
    for part in range(2):
        server.decide(browser, session_id="fat", features={f"f{part}{n}": "x" * 5000 for n in range(12)})
    statuses = [browser.post("/v1/decide", json={"session_id": "fat"}).status_code for _ in range(25)]
    assert statuses == sorted(statuses)
    assert statuses[-1] == 429
    assert 1e6 < sum(len(str(row.features)) for row in server.rows(decisions)) < 3e6
    server.decide(session_id="fat")  # a back end is not held to it


def test_a_browsers_large_bodies_and_batches_count_as_many_requests(server):
    server.engine.rates = Rates(server.engine.hot, clock=lambda: 0)
    one, other = (server.browser(assume_consent=True, rate_limit=10) for _ in range(2))
    server.decide(one, consent=False, features={f"f{n}": "x" * 5000 for n in range(9)})
    server.events(*({"id": n, "type": "a", "session_id": n} for n in range(80)), client=other)
    for browser in one, other:
        server.decide(browser, status=429)
