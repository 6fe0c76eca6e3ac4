"""Single visits, and refused requests, in the admin API and the console."""

import re
from datetime import UTC, datetime, timedelta

from penchant.operations.preview import Input, holding
from tests.browser import signed_in_client

MARKUP = "<b>A1</b>"


def test_a_visit_shows_its_steps_what_was_credited_and_what_was_passed_over(both_storages, server, shop):
    shop.slot(pinned=["tea"])
    page, who = server.browser(), {"session_id": "s", "visitor_id": "v", "consent": True}
    first, second = (server.decide(page, placement="slot", **who)["decision_id"] for _ in range(2))
    for event in (
        {"type": "display", "decision_id": first},
        {"type": "click", "decision_id": first},
        {"type": "click", "decision_id": "made-up"},
        {"type": "purchase", "id": MARKUP, "value": 250},
    ):
        server.events(event | who, client=page)
    server.events({"type": "purchase", "id": MARKUP, "value": 240, "visitor_id": "v", "customer_id": "ann"})
    server.events({"type": "refund", "order_id": MARKUP, "id": "R1", "value": 40})
    long_ago = (datetime.now(UTC) - timedelta(days=1)).isoformat()
    server.events({"type": "purchase", "id": "B2", "value": 9, "customer_id": "bob", "at": long_ago})
    server.decide(session_id="other")

    other, loose, visit = server.admin.get("/visits").json()
    assert [step.get("displayed") for step in visit["steps"][:2]] == [True, False]
    assert [step["id"] for step in visit["steps"][:2]] == [first, second]
    events = [step for step in visit["steps"][2:] if step["type"] != "display"]
    assert [(step["type"], step["credited_to"], step["passed_over"], step["revenue"]) for step in events] == [
        ("click", first, None, None),
        ("click", None, "no_decision", None),
        ("purchase", None, "outranked", None),
        ("purchase", first, None, 200),
        ("refund", first, None, None),
    ]
    assert (visit["visitor_id"], visit["customer_id"], visit["revenue"]) == ("v", "ann", 200)
    assert (loose["session_id"], loose["revenue"]) == (None, 9)
    assert "unattributed" in loose["steps"][0]["notes"][0]
    assert "no visitor id" in other["steps"][0]["notes"][0]

    for kind, one in {"session_id": "s", "visitor_id": "v", "customer_id": "ann", "order_id": MARKUP}.items():
        for name in (kind, "id"):
            assert server.admin.get("/visits", params={name: one}).json() == [visit]
    assert server.admin.get("/visits?order_id=s").json() == []
    assert server.admin.get("/visits?limit=1").json() == [other]
    assert server.http.get("/v1/admin/visits").status_code == 403

    console = signed_in_client(server)
    assert "2 passed over" in console.get("/live/visits").text
    shown = console.get("/live/visits?id=v").text
    assert ("Credited to decision 1" in shown, MARKUP in shown) == (True, False)


def test_refused_requests_are_counted_by_reason_without_what_they_said(both_storages, server):
    page = server.browser()
    for _ in range(3):
        server.decide(server.client(page.key.key, Origin="https://www.shop.example"), 403)
    server.decide(server.client("wrong"), 401)
    server.decide(page, 401, consent=True, customer_token="secret")
    server.decide(page, 422, placement="secret")
    for _ in range(2):
        server.events({"type": "view", "session_id": "s", "value": "secret"}, client=page, status=422)
    server.decide(page)
    reply = server.admin.get("/refusals")
    found = {each["reason"]: (each["count"], each["origin"], each["field"]) for each in reply.json()}
    assert found == {
        "not_allowed": (3, "https://www.shop.example", None),
        "bad_input": (2, "https://shop.example", "events[].value"),
        "unknown_key": (1, None, None),
        "customer_token": (1, "https://shop.example", "customer_token"),
        "unknown_placement": (1, "https://shop.example", "placement"),
    }
    assert not any("secret" in str({**each, "advice": ""}) for each in reply.json())
    assert "https://www.shop.example" in signed_in_client(server).get("/live/refusals").text


def test_a_replay_gives_the_playground_the_visitor_of_a_past_decision(server, shop):
    shop.slot()
    server.events({"type": "view", "session_id": "s"})
    server.decide(session_id="s", visitor_id="v", placement="slot", cart=["tea"], features={"tier": "Gold"})
    console = signed_in_client(server)
    (link,) = re.findall(r'href="/console(/playground\?[^"]+)"', console.get("/live/visits?id=s").text)
    fields = re.findall(r'<input[^>]* name="(\w+)" value="([^"]+)"', console.get(link).text)
    form = {name: [value for own, value in fields if own == name] for name, _ in fields}
    assert dict(zip(form["feature"], form["value"], strict=True)) == {"tier": "Gold", "session.events.view": "1"}
    assert (form["cart"], form["visitor_id"]) == (["tea"], ["v"])
    assert console.post("/playground", data=form | {"placement": "slot"}).status_code == 200
    assert console.get("/playground?decision=gone").status_code == 404


def test_a_replays_values_are_spelled_as_the_forms_controls_need_them():
    inputs = [
        Input(name="Channel", kind="category", levels=("App", "Web")),
        Input(name="stay", kind="number", typical="9"),
    ]
    inputs += [Input(name="leaves", kind="date"), Input(name="member", kind="flag")]
    channel, *rest = holding(inputs, {"channel": "APP", "leaves": "2027-03-01T10:00", "member": "yes"})
    assert (channel.typical, channel.levels) == ("APP", ("APP", "Web"))
    assert [each.typical for each in rest] == ["", "2027-03-01", "1"]
