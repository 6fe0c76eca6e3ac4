"""Sessions, consent, events and profiles, on each kind of storage."""

import asyncio
from datetime import UTC, datetime, timedelta

import pytest

from penchant.domain.decisions import DecisionRequest
from penchant.domain.experiments import Design
from penchant.operations.experiments import lifecycle
from penchant.serving.decide import decide
from penchant.storage.audit import audit_log
from penchant.storage.decisions import decisions
from penchant.storage.events import events
from penchant.storage.orders import orders
from penchant.storage.retention import prune_audit_log, prune_decisions, prune_events, prune_orders
from tests.servers import ThreadServer
from tests.services import wait_until
from tests.shop import audience

pytestmark = pytest.mark.usefixtures("both_storages")


def last(server):
    return max(server.rows(decisions), key=lambda row: row.at)


def purchase(*items, **fields):
    return {"type": "purchase", "items": [{"item": item, "price": 2.5, "quantity": 2} for item in items], **fields}


def test_features_counters_and_the_cart_build_up_over_a_visit(server):
    server.decide(session_id="s", features={"a": 1, "b": "x", "c": True}, cart=["tea"], increment={"page_views": 1})
    cart = {"type": "cart", "session_id": "s"}
    server.events(
        cart | {"items": [{"item": "Pot"}, {"item": "cup"}, {"item": "jam"}]},
        cart | {"items": [{"item": "tea", "quantity": 0}], "increment": {"page_views": 1}},
        purchase("jam", session_id="s", features={"d": 0.1}),
    )
    server.decide(session_id="s", features={"A": 2, "b": None}, increment={"page_views": 1})
    counters = {"page_views": 3, "session.decisions": 2, "session.events.cart": 2, "session.events.purchase": 1}
    assert (last(server).features, last(server).cart) == ({"a": 2, "c": True, "d": 0.1, **counters}, ["pot", "cup"])
    server.decide(session_id="s", cart=[])
    assert (last(server).cart, last(server).sequence) == ([], 3)


def test_concurrent_requests_of_one_session_lose_nothing(server):
    server.decide()
    [key] = server.engine.snapshot.configuration.keys

    async def race():
        requests = [DecisionRequest(session_id="s", features={f"f{n}": n}) for n in range(100)]
        await asyncio.gather(*(decide(server.engine, key, request) for request in requests))

    server.call(race())
    server.decide(session_id="s")
    assert last(server).features == {f"f{n}": n for n in range(100)} | {"session.decisions": 101}
    assert sorted(row.sequence for row in server.rows(decisions) if row.session_id == "s") == list(range(1, 102))


def test_an_idle_session_expires(installation):
    with ThreadServer(installation, session_idle_minutes=1 / 60) as server:
        server.decide(session_id="s", features={"a": 1})
        wait_until(lambda: server.admin.post("/preview", json={"session_id": "s"}).status_code == 404)
        server.decide(session_id="s")
        assert last(server).features == {"session.decisions": 1}


def test_signing_in_keeps_the_session_and_another_customer_starts_it_empty(server):
    server.decide(session_id="s", cart=["tea"])
    server.decide(session_id="s", customer_id="ann")
    assert last(server).cart == ["tea"]
    server.decide(session_id="s", customer_id="bob")
    assert (last(server).cart, last(server).sequence) == ([], 1)


def test_a_full_session_refuses_more_and_names_its_limit(server):
    features = {f"f{n}": "x" * 5000 for n in range(30)}
    server.decide(session_id="s", features=features)
    problem = server.decide(session_id="s", features={f"g{name}": text for name, text in features.items()}, status=422)
    assert "262,144 bytes" in problem["detail"]
    server.decide(session_id="s")
    assert len(last(server).features) == 31


def test_without_consent_the_request_alone_is_used_and_nothing_is_stored(server, shop):
    shop.value_bins({"c": "high"})
    shop.site([audience("a", "a", ">", 0), audience("b", "b", ">", 0)])
    server.decide(session_id="s", features={"a": 1})
    decision = server.decide(session_id="s", customer_id="c", features={"b": 1}, consent=False)
    assert (decision["audiences"], decision["customer"], decision["stored"]) == (["b"], None, False)
    view = {"type": "view", "session_id": "s", "features": {"b": 1}}
    receipt = server.events(view, view | {"features": {}, "consent": True}, consent=False)
    assert receipt == {"accepted": 1, "duplicates": 0, "without_consent": 1, "stored": False}
    assert (len(server.rows(decisions)), len(server.rows(events))) == (1, 1)
    assert server.decide(session_id="s")["audiences"] == ["a"]


def test_two_purchases_of_one_item_and_a_retry_of_the_second_are_two_events(server):
    first, second = (purchase("tea", id=number, session_id="s", customer_id="c") for number in ("1", "2"))
    assert server.events(first, second, second)["accepted"] == 2
    assert server.events(second | {"value": 99})["corrections"] == 1
    assert [row.value for row in server.rows(orders)] == [5, 99]
    server.decide(session_id="s")
    assert last(server).features["session.events.purchase"] == 2


def test_a_batch_with_one_bad_event_stores_none(server):
    problem = server.events(purchase("tea", session_id="s"), {"type": "view"}, status=422)
    assert (problem["field"], server.rows(events)) == ("events[1]", [])


def test_an_event_finds_its_visitor_and_keeps_its_time_unless_that_is_to_come(server):
    decision = server.decide(session_id="s1", visitor_id="v1", customer_id="c")
    server.decide(session_id="s2", visitor_id="v2", customer_id="c")
    server.events(
        purchase(id="1", customer_id="c", decision_id=decision["decision_id"], at="2026-06-01T12:00:00+02:00"),
        purchase(id="2", session_id="s1", at="2999-01-01T00:00:00Z"),
        purchase(id="3", customer_id="c"),
        purchase(id="4", customer_id="nobody"),
    )
    rows = server.rows(events)
    assert [row.visitor_id for row in rows] == ["v1", "v1", "v2", None]
    assert (rows[0].at, rows[1].at) == (datetime(2026, 6, 1, 10, tzinfo=UTC), rows[1].received_at)


def test_customer_ids_are_opaque_text_and_a_blank_one_is_nobody(server, shop):
    shop.value_bins({"7": "low", "900": "high", "41": "medium", "007": "high"})
    bins = [server.decide(customer_id=given)["customer"] for given in (7, "900", 41.0, "007", "8", "", None)]
    known = [{"value_bin": name, "value_bins": {"clv": name}} for name in ("low", "high", "medium", "high", None)]
    assert bins == [*known, None, None]
    shop.value_bins({"7": "high"})
    assert [server.decide(customer_id=given)["customer"]["value_bin"] for given in (7, 900)] == ["high", None]


def test_purchases_and_traits_reach_the_profile_at_once_and_outlast_the_hot_store(server, shop):
    tests = {
        "bought": ("customer.purchased", "in", ["tea"]),
        "gold": ("customer.traits.Tier", "in", ["gold"]),
        "recent": ("customer.days_since_purchase", "<", 1),
        "vip": ("customer.audiences", "in", ["vip"]),
    }
    shop.site([audience(name, *test) for name, test in tests.items()])
    assert server.decide(customer_id="c")["audiences"] == []
    server.events(purchase("Tea", customer_id="c"))
    told = {"segmentMembership": {"ups": {"vip": {"status": "realized"}}}, "Tier": "gold"}
    server.http.post("/v1/webhooks/aep", json={"identityMap": {"CRMID": [{"id": "c"}]}, **told})
    assert server.decide(customer_id="c")["audiences"] == list(tests)
    server.call(server.engine.hot.delete(["penchant:profile:c"]))
    assert server.decide(customer_id="c")["audiences"] == list(tests)


def test_old_rows_go_but_for_the_events_that_an_experiment_still_counts(server, shop):
    shop.slot()
    arms = [{"name": "a"}, {"name": "b", "content": {"show": "b"}}]
    lifecycle.save(server.installation, Design(name="test", placement="slot", arms=arms))
    lifecycle.start(server.installation, "test")
    server.catch_up()
    server.decide(placement="slot", visitor_id="enrolled")
    server.events(purchase(visitor_id="enrolled"), purchase(visitor_id="other"))
    left, settings = [], server.installation.settings.model_copy(update={"order_days": 400})
    for days in (89, 91, 401):
        for prune in (prune_decisions, prune_events, prune_orders):
            prune(server.installation.database, settings, datetime.now(UTC) + timedelta(days))
        left.append((len(server.rows(decisions)), {row.visitor_id for row in server.rows(events)}))
    assert left == [(1, {"enrolled", "other"}), (0, {"enrolled", "other"}), (0, {"enrolled"})]


def test_the_audit_log_is_kept_for_three_years(server):
    server.key("server")
    left = []
    for days in (3 * 366, 1101):
        prune_audit_log(server.installation.database, server.installation.settings, datetime.now(UTC) + timedelta(days))
        left.append(len(server.rows(audit_log)))
    assert left == [1, 0]
