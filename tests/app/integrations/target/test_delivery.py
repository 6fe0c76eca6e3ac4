import json
import logging
import time
from concurrent.futures import ThreadPoolExecutor

import jwt
import pytest

from penchant.storage.decisions import decisions
from penchant.storage.events import events
from penchant.storage.exposures import exposures
from penchant.storage.orders import orders
from tests.app.integrations.target.calls import (
    SDKS,
    Target,
    answers,
    execute,
    mbox,
    notification,
    option,
    prefetch,
    start_experiment,
)
from tests.servers import ORIGIN, ThreadServer
from tests.services import Redis

ORDER = {"id": "o-1", "total": 19.5, "purchasedProductIds": ["bag", "seat"]}


@pytest.mark.parametrize("sdk", SDKS)
def test_adobes_sdks_get_the_answers_of_decide(server, shop, target, sdk):
    shop.propensity()
    shop.baskets()
    shop.slot(sources=["baskets"])
    features, ids = {"stay": "21", "Party": 2, "channel": "Web", "views": None}, {"thirdPartyId": "c-42"}
    whole = mbox("penchant", **features, **{"penchant.cart": "tea", "penchant.limit": "2"})
    page = {"context": {"channel": "web"}, "execute": {"pageLoad": {"parameters": {"stay": 30}}}}
    calls = [
        {"request": execute(whole, mbox("extras"), mbox("elsewhere"), id=ids)},
        {"request": prefetch({"name": "slot", "product": {"id": "test"}})},
        {"request": page, "sessionId": "s-page"},
        {"request": execute(mbox("extras")), "sessionId": "s-page"},
        {"request": execute({"name": "orderConfirmPage", "order": ORDER}, id=ids)},
    ]
    first, slot, _, remembered, _ = target.sdk(sdk, calls)["results"]

    expected = server.decide(features=features, cart=["tea"], limit=2, customer_id="c-42")
    assert option(first)["content"] | {"decision_id": ""} == expected | {"decision_id": ""}
    assert [offer["item"] for offer in expected["offers"]] == ["cup", "pot"]
    assert first["id"] == ids
    assert option(first, 1)["content"] == option(remembered)["content"] == {"page": "bags"}
    assert option(first, 2) == {}
    assert [offer["item"] for offer in option(slot)["content"]["offers"]] == ["vitamins"]
    [purchase] = server.rows(events)
    assert (purchase.id, purchase.type, purchase.value, purchase.customer_id) == ("o-1", "purchase", 19.5, "c-42")
    assert [line["item"] for line in purchase.items] == ["bag", "seat"]


@pytest.mark.parametrize("sdk", SDKS)
def test_a_notification_without_ids_is_credited_by_its_token(server, target, sdk):
    reply = target.deliver(session="s-1", **prefetch(mbox("extras"), id={"thirdPartyId": "c-42"}))
    shown = notification("display", option(reply)["eventToken"], id="n-1", mbox={"name": "extras"})
    clicked = notification("click", answers(reply)[0]["metrics"][0]["eventToken"], id="n-2", order=ORDER)
    call = {
        "method": "sendNotifications",
        "request": {"context": {"channel": "web"}, "notifications": [shown, clicked]},
    }
    for result in target.sdk(sdk, [call, call])["results"]:
        assert [one["id"] for one in result["notifications"]] == ["n-1", "n-2"]

    [decision], stored = server.rows(decisions), sorted(server.received(), key=lambda row: row.id)
    assert [(row.id, row.type) for row in stored] == [(decision.id, "display"), ("n-2", "click"), ("o-1", "purchase")]
    assert {(row.decision_id, row.session_id, row.customer_id) for row in stored} == {(decision.id, "s-1", "c-42")}


def test_a_call_that_node_repeats_counts_once(server, target, both_storages):
    request = execute({**mbox("extras", stay=20), "order": {"total": 5}})
    run = target.sdk("node", [{"request": request, "sessionId": "s-1"}], lose_replies=3)
    [decision] = server.rows(decisions)
    assert len(run["sent"]) == 4
    assert option(run["results"][0])["responseTokens"]["penchant.decision_id"] == decision.id
    assert len(server.rows(events)) == 1
    server.decide(session_id="s-1")
    assert server.rows(decisions)[-1].sequence == 2


def test_a_repeat_gets_the_same_capped_offers_and_uses_up_no_more(server, shop, target, both_storages):
    def offered(request_id):
        reply = target.deliver(session="s", **execute(mbox("slot", **{"penchant.limit": 1}), requestId=request_id))
        return option(reply)["content"]["offers"][0]["item"]

    shop.slot(pinned=["tea", "cup"], cap={"times": 2})
    assert [offered(request_id) for request_id in "aaabbc"] == ["tea"] * 5 + ["cup"]
    assert len(server.rows(decisions)) == 3


def test_repeats_that_overlap_or_reach_another_worker_count_once(server, target, both_storages):
    def call(client):
        return client.post(f"/target/{target.key.key}/rest/v1/delivery?sessionId=s", json=request).json()

    request = execute(mbox("extras"), requestId="r-1")
    with ThreadServer(server.installation) as other, ThreadPoolExecutor(6) as pool:
        workers = [server, other if both_storages == "production" else server]
        replies = list(pool.map(call, [worker.client() for worker in workers] * 3))
    assert replies == replies[:1] * 6
    assert len(server.rows(decisions)) == 1
    again = target.deliver(session="s", **execute(mbox("extras", stay=20), requestId="r-1"))
    assert option(again)["content"] == {"page": "bags"}


def test_node_stays_with_penchant_when_its_cookie_comes_back(target):
    hinted = {"request": execute(mbox("extras"), id={"tntId": "abc.28_0"})}
    minted, echoed = target.sdk("node", [{"request": execute(mbox("extras"))}, hinted])["results"]
    calls = [{"request": execute(mbox("extras")), "targetCookie": one["cookie"]} for one in (minted, echoed)]
    *again, attributes = target.sdk("node", [*calls, {"names": ["extras"]}])["results"]
    assert [one["id"] for one in again] == [minted["id"], {"tntId": "abc"}]
    assert attributes == {"extras": {"page": "usual"}}


@pytest.mark.parametrize(
    ("ids", "visitor", "customer"),
    [
        ({"tntId": "t.x", "thirdPartyId": "c", "marketingCloudVisitorId": "e"}, "e", "c"),
        ({"tntId": "t.x", "thirdPartyId": "c"}, "t", "c"),
        ({"customerIds": [{"id": "c", "integrationCode": "crm", "authenticatedState": "authenticated"}]}, None, "c"),
        ({"tntId": "t", "customerIds": [{"id": "c", "authenticatedState": "logged_out"}]}, "t", None),
    ],
)
def test_ids_are_echoed_and_none_is_added(server, target, ids, visitor, customer):
    reply = target.deliver(**execute(mbox("extras"), id=ids))
    assert reply["id"] == ids
    assert not {"edgeHost", "message"} & set(reply)
    assert [(row.visitor_id, row.customer_id) for row in server.rows(decisions)] == [(visitor, customer)]


def test_execute_counts_as_a_display_and_prefetch_waits_for_one(server, target, both_storages):
    executed = target.deliver(**execute(mbox("extras")))
    shown, _ = (option(target.deliver(**prefetch(mbox("extras"))))["eventToken"] for _ in range(2))
    token = answers(executed)[0]["metrics"][0]["eventToken"]
    repeats = [notification("display", shown, impressionId="i-1") for _ in range(2)]
    target.deliver(notifications=[*repeats, notification("click", token)])
    [row] = server.admin.get("/results").json()
    assert (row["decisions"], row["displays"], row["clicks"]) == (3, 2, 1)
    assert len(server.received()) == 2
    assert "eventToken" not in option(executed)


def test_a_beacon_in_plain_text_gets_204_and_cors(server, target):
    browser = Target(server, "browser", assume_consent=True)
    body = {"context": {"channel": "web", "beacon": True}, "notifications": [notification("click", "from-elsewhere")]}
    path = "/rest/v1/delivery?client=acme&sessionId=s&version=2.11.4"
    response = browser.http.post(path, content=json.dumps(body), headers={"Content-Type": "text/plain"})
    for answer in (response, browser.http.options(path)):
        assert answer.status_code == 204
        assert answer.headers["access-control-allow-origin"] == ORIGIN
        assert answer.headers["access-control-allow-credentials"] == "true"
    assert [(row.type, row.decision_id) for row in server.rows(events)] == [("click", None)]


def test_without_consent_nothing_is_stored_and_nobody_is_enrolled(server, target):
    start_experiment(server)
    for caller, said in [(Target(server, "browser"), {}), (target, {"consent": "false"}), (target, {"consent": "?"})]:
        request = execute({**mbox("extras", stay=20), "order": ORDER}, mbox("penchant", **said), requestId="r")
        reply = caller.deliver(**request, notifications=[notification("click")])
        assert option(reply)["content"] == {"page": "bags"}
        assert option(reply)["responseTokens"]["penchant.stored"] is False
        assert "metrics" not in answers(reply)[0]
    assert server.rows(decisions) == server.rows(events) == server.rows(exposures) == []


def test_a_browser_speaks_for_a_customer_only_with_a_token(server, shop, target):
    shop.value_bins({"c-42": "high"})
    browser = Target(server, "browser")
    signed = jwt.encode({"sub": "c-42", "exp": time.time() + 600}, browser.key.token_secret)
    for extra in ({}, {"penchant.customer_token": signed}):
        reply = browser.deliver(**prefetch(mbox("penchant", consent=True, **extra), id={"thirdPartyId": "c-42"}))
        assert option(reply)["content"]["customer"] is None
    assert [row.customer_id for row in server.rows(decisions)] == [None, "c-42"]
    assert signed not in str(server.rows(decisions))
    browser.deliver(notifications=[notification("click", option(reply)["eventToken"])])
    assert [(row.decision_id, row.customer_id) for row in server.rows(events)] == [(server.rows(decisions)[1].id, None)]


def test_the_ids_of_an_altered_token_are_not_believed(server, target):
    own, other = (
        option(target.deliver(**prefetch(mbox("extras"), id={"thirdPartyId": c})))["eventToken"] for c in "ab"
    )
    altered = ".".join([*other.split(".")[:3], own.split(".")[3]])
    target.deliver(notifications=[notification("click", altered, order=ORDER)])
    assert [row.customer_id for row in server.rows(events)] == [None, None]


def test_keys_obey_their_rules_and_appear_in_no_log_or_metric(server, target, caplog):
    caplog.set_level(logging.DEBUG, "penchant")
    browser, admin = Target(server, "browser", rate_limit=50), Target(server, "admin")
    refused = [(admin.key.key, {}, 403), ("wrong", {}, 401), (browser.key.key, {}, 403)]
    refused += [(key, {"Origin": "https://other.example"}, 403) for key in (target.key.key, browser.key.key)]
    for key, headers, status in refused:
        client = server.client(base=f"/target/{key}", **headers)
        assert client.post("/rest/v1/delivery?sessionId=s", json={}).json()["status"] == status
        assert client.get("/rules.json").status_code == status
    many = execute(*[mbox("extras")] * 50)
    statuses = [browser.http.post("/rest/v1/delivery?sessionId=s", json=many).status_code for _ in range(3)]
    assert 429 in statuses  # of three calls, two share a minute
    written = caplog.text + server.http.get("/metrics").text
    assert "/target/{key}/rest/v1/delivery" in written
    assert not any(one.key.key in written for one in (target, browser, admin))


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (execute(*[mbox("extras")] * 26) | prefetch(*[mbox("extras")] * 25), "50 mboxes"),
        (execute({"name": "extras", "order": {"total": "lots"}}), "execute.mboxes[0].order"),
        (execute(mbox("extras"), id={"thirdPartyId": "x" * 129}), "id.thirdPartyId"),
        (execute(mbox("extras"), id={"tntId": "a\0"}), "visitor_id"),
        ({"execute": {"mboxes": [{"index": 0}]}}, "execute.mboxes[0].name"),
    ],
)
def test_a_bad_call_gets_targets_400_and_stores_nothing(server, shop, target, body, words):
    shop.propensity()
    refusal = target.deliver(400, **body, notifications=[notification("click")])
    assert refusal["status"] == 400
    assert words in refusal["message"]
    assert server.rows(decisions) == server.rows(events) == []


def test_no_parameter_fails_a_call_or_poses_as_a_fact(server, shop, target):
    shop.propensity()
    unfit = {"": 1, "n" * 201: 1, "a\0": 1, "b": "\0", "c": 2**60, "Party": "two", "penchant.exclude": ["x" * 201, {}]}
    parameters = {"stay": 20, "customer.value_bin": "high", "$owner": "me", **unfit} | {f"f{n}": n for n in range(600)}
    details = {"name": "extras", "parameters": parameters, "product": {"id": []}, "order": ORDER}
    assert option(target.deliver(**execute(details)))["content"] == {"page": "bags"}
    [decision] = server.rows(decisions)
    own = {name: value for name, value in decision.features.items() if not name.startswith(("f", "session."))}
    assert (own, len(server.rows(orders))) == ({"stay": 20, "customer_value_bin": "high", "_owner": "me"}, 1)


def test_while_redis_is_down_pages_are_answered_and_orders_are_stored(installation):
    with Redis() as redis, ThreadServer(installation, redis_url=redis.url()) as server:
        target = Target(server)
        redis.stop()
        reply = target.deliver(**execute(mbox("penchant"), requestId="r-1"))
        assert option(reply)["responseTokens"]["penchant.degraded"] == ["session"]
        response = target.http.post("/rest/v1/delivery?sessionId=s", json=execute({"name": "penchant", "order": ORDER}))
        assert (response.status_code, len(server.rows(orders))) == (200, 1)
        assert len(server.rows(decisions)) == 2
