import hmac
import json
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import update

from penchant.operations import people
from penchant.storage.events import events
from penchant.storage.orders import orders
from penchant.storage.retention import prune_traits
from penchant.storage.traits import customer_traits
from tests.node import run_node
from tests.servers import ThreadServer
from tests.services import free_port
from tests.shop import audience

START = datetime.now(UTC) - timedelta(days=1)


def at(minutes):
    return (START + timedelta(minutes=minutes)).isoformat()


def segment(server, sent, status=200, signed=None):
    signature = hmac.new(b"shared secret", json.dumps(signed or sent).encode(), "sha1").hexdigest()
    reply = server.client().post("/v1/webhooks/segment", content=json.dumps(sent), headers={"X-Signature": signature})
    assert reply.status_code == status, reply.text
    return reply.json()


def identify(minutes, user="c", **traits):
    return {"type": "identify", "userId": user, "timestamp": at(minutes), "traits": traits}


def track(minutes, event, user="c", **properties):
    return {"type": "track", "event": event, "userId": user, "timestamp": at(minutes), "properties": properties}


def profile(minutes, status, tier, **identities):
    time = at(minutes).replace("+00:00", "+0000")
    return {
        "identityMap": {name: [{"id": one} for one in ids] for name, ids in identities.items()},
        "segmentMembership": {"ups": {"vip": {"status": status, "lastQualificationTime": time}}},
        "loyalty": {"Tier": tier},
    }


@pytest.fixture
def audiences_of(server, shop):
    shop.site(
        [
            audience("gold", "customer.traits.loyalty.tier", "in", ["gold"]),
            audience("vip", "customer.audiences", "in", ["vip"]),
            audience("buyer", "customer.purchased", "in", ["tea"]),
        ]
    )
    return lambda customer: sorted(server.decide(customer_id=customer)["audiences"])


def test_only_a_signature_of_the_whole_body_is_believed(server):
    first, second = identify(0, plan="a"), identify(0, "d", plan="b")
    segment(server, second, 401, signed=first)
    segment(server, [first, second], 401, signed=first)
    assert server.client().post("/v1/webhooks/segment", json=first).status_code == 401
    assert server.rows(customer_traits) == []


def test_a_batch_from_actions_is_taken_with_a_server_key_which_cannot_erase(server):
    def post(client, sent):
        """Actions signs the first message, and adds the headers of its mapping."""
        signature = hmac.new(b"shared secret", json.dumps(sent[0]).encode(), "sha1").hexdigest()
        return client.post("/v1/webhooks/segment", json=sent, headers={"X-Signature": signature})

    batch = [identify(0, plan="a"), identify(0, "d", plan="b")]
    assert [post(one, batch).status_code for one in (server.client(), server.browser())] == [401, 403]
    assert post(server.http, batch).json()["profiles"] == 2
    assert "cannot erase" in post(server.http, [{"type": "delete", "userId": "c"}]).json()["detail"]
    assert len(server.rows(customer_traits)) == 2


def test_the_destination_function_erases_and_asks_for_a_retry_while_penchant_is_away(cli, server):
    segment(server, [identify(0, who, plan="a") for who in ("ç", "d")])
    settings, away = {"url": f"{server.url}/", "secret": "shared secret"}, f"http://127.0.0.1:{free_port()}"
    calls = [
        [{"type": "delete", "userId": who, "timestamp": at(5)}, settings | changed]
        for who, changed in [("ç", {}), ("d", {"secret": "wrong"}), ("d", {"url": away})]
    ]
    source = cli("webhooks", "segment-function").stdout
    assert run_node("segment_function.js", {"source": source, "calls": calls}) == ["done", "failed", "retry"]
    assert [row.customer_id for row in server.rows(customer_traits)] == ["d"]


def test_journey_steps_renamed_events_and_computed_traits_are_read(server, audiences_of):
    def engage(kind, key="vip"):
        return {"context": {"personas": {"computation_class": kind, "computation_key": key}}}

    messages = [
        identify(0, "a", vip=True) | engage("journey_step"),
        track(0, "Journey Step Entered", "b", vip=True) | engage("journey_step"),
        track(0, "Joined", "c", vip=True) | engage("audience"),
        track(0, "Joined", "d", vip=True, audience_key="vip"),
        track(1, "Left", "d", vip=False) | engage("audience"),
        track(0, "Trait Computed", "d", loyalty={"tier": "gold"}) | engage("trait", "loyalty"),
    ]
    assert segment(server, messages)["ignored"] == 0
    assert list(map(audiences_of, "abcd")) == [["vip"], ["vip"], ["vip"], ["gold"]]


def test_orders_and_refunds_are_read_in_both_versions_of_segments_specification(server):
    lines = [{"id": "tea", "price": 19, "quantity": 1}, {"productId": "cup", "price": 3, "quantity": 2}]
    segment(server, [track(0, "Completed Order", orderId=f"o{n}", total=25, products=lines) for n in range(4)])
    given_back = [
        track(1, "Order Refunded", order_id="o0", total=10, products=[{"product_id": "cup", "quantity": 2}]),
        track(1, "Refunded Order", orderId="o1", products=[{"sku": "cup", "quantity": 1}]),
        track(1, "order_refunded", order_id="o2"),
        track(1, "Order Cancelled", order_id="o3", total=5),
    ]
    taken = segment(server, given_back * 2)
    assert (taken["purchases"], taken["refunds"]) == (0, 4)
    assert [row.revenue for row in server.rows(orders)] == [15, 22, 0, 0]


def test_what_is_ignored_is_counted_by_source_and_reason(server):
    idle = [{"type": "page"}, track(0, "Video Played"), track(0, "Signed Up"), identify(0, None, plan="a")]
    assert segment(server, idle)["ignored_by_reason"] == {"other_type": 1, "other_event": 2, "no_customer": 1}
    segment(server, [{"type": "delete"}, identify(0) | {"timestamp": "soon"}], 422)
    server.client().post("/v1/webhooks/aep", json={})
    server.http.post("/v1/webhooks/aep", json=profile(0, "pending", "gold", CRMID=["c"])).raise_for_status()
    counts = server.admin.get("/ignored").json()
    assert {(one["source"], one["reason"]): (one["count"], one["example"]) for one in counts} == {
        ("segment", "other_type"): (1, "page"),
        ("segment", "other_event"): (2, "Signed Up"),
        ("segment", "no_customer"): (1, "identify"),
        ("segment", "bad_message"): (2, "timestamp"),
        ("aep", "unauthorized"): (1, None),
        ("aep", "other_status"): (1, "pending"),
    }


def test_a_membership_lapses_at_valid_until_unless_it_is_renewed(server, audiences_of, monkeypatch):
    def report(customer, status, minutes):
        sent = profile(0, status, "tin", CRMID=[customer])
        sent["segmentMembership"]["ups"]["vip"]["validUntil"] = minutes and at(minutes)
        server.http.post("/v1/webhooks/aep", json=sent).raise_for_status()

    day = 24 * 60
    told = [("a", "realized", 1), ("b", "existing", ""), ("c", "realized", day + 600), ("d", "exited", 9 * day)]
    for one in [*told, ("e", "realized", day + 600), ("e", "existing", 9 * day), ("e", "realized", day + 600)]:
        report(*one)
    assert [customer for customer in "abcde" if audiences_of(customer)] == ["b", "c", "e"]
    monkeypatch.setattr(server.engine.database.clock, "now", lambda: START + timedelta(days=1, minutes=601))
    assert [customer for customer in "abcde" if audiences_of(customer)] == ["b", "e"]


def test_without_a_secret_segment_is_refused(installation):
    with ThreadServer(installation, segment_secret=None) as server:
        assert "PENCHANT_SEGMENT_SECRET" in segment(server, identify(0, plan="a"), 403)["detail"]


@pytest.mark.usefixtures("both_storages")
def test_segments_latest_word_reaches_the_next_decision_in_any_order(server, audiences_of):
    assert audiences_of("c") == []
    computed = {"context": {"personas": {"computation_class": "audience", "computation_key": "VIP"}}}
    entered = identify(1, VIP=True, loyalty={"tier": "Gold"}, interests=["ski"]) | computed
    segment(server, [entered, identify(0, loyalty={"tier": "tin"})])
    assert audiences_of("c") == ["gold", "vip"]
    segment(server, track(2, "Audience Exited", audience_key="vip"))
    segment(server, entered)
    assert audiences_of("c") == ["gold"]
    segment(server, [identify(3, loyalty={"tier": None}), track(3, "Audience Entered", audience_key="vip")])
    assert audiences_of("c") == ["vip"]


def test_a_clock_that_runs_ahead_does_not_outrank_later_messages(server, audiences_of):
    ahead = identify(10**6, loyalty={"tier": "tin"}) | {"receivedAt": at(0)}
    for message in (ahead, identify(1, loyalty={"tier": "gold"}), ahead):
        segment(server, message)
    assert audiences_of("c") == ["gold"]


def test_an_order_counts_once_however_it_comes(server, audiences_of):
    products = [{"product_id": "tea", "price": "2.50", "quantity": "2"}, {"sku": 17, "price": ""}, {"name": "gift"}]
    order = track(0, "Order Completed", 42, order_id="o1", revenue="5.00", total=7, products=products)
    nameless = track(1, "order completed", None, total=3) | {"anonymousId": "v"}
    taken = segment(server, [order, order | {"messageId": "again"}, nameless, nameless, {"type": "page"}])
    assert (taken["purchases"], taken["ignored"]) == (2, 1)
    assert server.events({"id": "o1", "type": "purchase", "customer_id": "42"})["duplicates"] == 1
    anonymous, known = sorted(server.rows(orders), key=lambda row: row.value)
    assert (anonymous.visitor_id, anonymous.value, known.value, known.at) == ("v", 3, 5, START)
    assert known.items == [{"item": "tea", "quantity": 2, "price": 2.5}, {"item": "17", "quantity": 1, "price": None}]
    assert audiences_of("42") == ["buyer"]


@pytest.mark.usefixtures("both_storages")
def test_a_delete_erases_and_neither_late_messages_nor_its_repeat_undo_anything(server, audiences_of):
    before = [identify(0, loyalty={"tier": "gold"}), track(0, "Order Completed", products=[{"sku": "tea"}])]
    delete = {"type": "delete", "userId": "c", "timestamp": at(5)}
    segment(server, [*before, identify(0, "other", plan="a")])
    assert audiences_of("c") == ["buyer", "gold"]
    assert segment(server, delete)["erased"] == 1
    segment(server, before)
    server.http.post("/v1/webhooks/aep", json=profile(1, "realized", "gold", CRMID=["c"])).raise_for_status()
    assert [row.customer_id for row in [*server.rows(customer_traits), *server.rows(events)]] == ["other"]
    assert audiences_of("c") == []
    segment(server, track(10**6, "Audience Entered", audience_key="vip"))
    assert segment(server, delete)["erased"] == 0
    assert audiences_of("c") == ["vip"]


def test_a_repeated_order_does_not_bring_an_erased_visitor_back(server):
    order = track(0, "Order Completed", None, order_id="o1", total=3) | {"anonymousId": "device-1"}
    segment(server, order)
    people.erase(server.installation, "visitor", ["device-1"])
    segment(server, order)
    assert server.rows(events) == []
    assert segment(server, order | {"timestamp": at(10**6)})["purchases"] == 1


def test_a_bad_message_is_named_and_costs_only_itself(server, audiences_of):
    bad = [
        identify(0) | {"timestamp": "0001-01-01T00:00:00+05:00"},
        identify(0) | {"traits": "x"},
        identify(0, "a\0b"),
        track(0, "Order Completed", total="$5"),
        track(0, "Order Completed", products=[{"sku": "tea", "price": {}}]),
        track(0, "Audience Entered"),
        {"type": "delete"},
        {},
    ]
    problem = segment(server, [identify(0, loyalty={"tier": "gold"}, **{"a\0": "b", "c": "\0"}), *bad], 422)
    assert problem["field"] == "[1].timestamp"
    assert problem["detail"].endswith("7 more were refused. The other messages were taken.")
    assert audiences_of("c") == ["gold"]
    for body in (3, [[]], [{"type": "page"}] * 5001):
        segment(server, body, 422)


def test_a_full_profile_still_follows_the_traits_that_it_has(server, audiences_of):
    segment(server, identify(0, loyalty={"tier": "none"}))
    assert segment(server, identify(1, **{f"note{n}": "x" * 4000 for n in range(100)}))["left_out"] > 60
    segment(server, identify(2, loyalty={"tier": "gold"}))
    assert audiences_of("c") == ["gold"]


@pytest.mark.usefixtures("both_storages")
def test_experience_platform_reaches_each_id_of_the_namespace_and_an_old_profile_changes_nothing(server, audiences_of):
    ids = {"Loyalty": ["a", "b"], "ecid": ["c"]}
    for sent in (profile(1, "realized", "gold", **ids), [profile(0, "exited", "tin", **ids)]):
        server.http.post("/v1/webhooks/aep?namespace=loyalty", json=sent).raise_for_status()
    assert [audiences_of(customer) for customer in "abc"] == [["gold", "vip"], ["gold", "vip"], []]
    server.http.post("/v1/webhooks/aep?namespace=loyalty", json=profile(1, "realized", "tin", Loyalty=["a"]))
    server.http.post("/v1/webhooks/aep", json=profile(2, "exited", "gold", CRMID=["b"]))
    assert [audiences_of(customer) for customer in "ab"] == [["vip"], ["gold"]]


def test_experience_platform_needs_a_secret_key_and_a_namespace_that_is_clear(server):
    sent = profile(0, "realized", "gold", ecid=["1"], email_lc_sha256=["65ab"])
    replies = [one.post("/v1/webhooks/aep", json=sent) for one in (server.client(), server.browser(), server.http)]
    assert [reply.status_code for reply in replies] == [401, 403, 422]
    assert replies[2].json()["detail"].endswith("This profile has: ecid, email_lc_sha256.")
    assert server.http.post("/v1/webhooks/aep?namespace=crm", json=sent).json()["ignored"] == 1
    assert server.rows(customer_traits) == []


@pytest.mark.usefixtures("both_storages")
def test_traits_go_once_a_customer_has_been_neither_reported_nor_seen_for_long(server, audiences_of):
    database, now = server.installation.database, datetime.now(UTC)
    segment(server, [identify(0, who, loyalty={"tier": "gold"}) for who in ("silent", "reported", "seen")])
    with database.write() as connection:
        connection.execute(update(customer_traits).values(reported_at=now - timedelta(days=399)))
    segment(server, identify(1, "reported", plan="a"))
    server.decide(customer_id="seen")
    prune_traits(database, server.installation.settings, now)
    assert len(server.rows(customer_traits)) == 3

    prune_traits(database, server.installation.settings, now + timedelta(days=2))
    server.call(server.engine.profiles.publish(["silent"], server.engine.snapshot.profile_sources))
    assert [audiences_of(who) for who in ("silent", "reported", "seen")] == [[], ["gold"], ["gold"]]
