import asyncio
import json

import httpx
import numpy as np
import pytest

PLACEMENT = {"name": "extras", "holdback": 0, "experiences": [{"name": "usual", "content": {"page": "usual"}}]}
RULE = {"any": [{"all": [{"feature": "nights", "op": ">", "value": 3}]}]}
DESIGN = {
    "name": "bags",
    "placement": "extras",
    "audience": "long",
    "covariate": "nights",
    "arms": [{"name": "control"}, {"name": "new", "content": {"page": "new"}}],
}


def call(server, method, path, status=200, **arguments):
    response = server.admin.request(method, path, **arguments)
    assert response.status_code == status, response.text
    return response.json() if response.content else None


def start(server):
    call(server, "PUT", "/placements/extras", json=PLACEMENT)
    call(server, "PUT", "/audiences/long", json={"name": "long", "rule": RULE})
    call(server, "POST", "/experiments", 201, json=DESIGN)
    call(server, "POST", "/experiments/bags/start")


def decide_all(server, bodies):
    async def send():
        async with httpx.AsyncClient(base_url=server.url, headers=server.http.headers, verify=False) as client:

            async def some(part):
                return [(await client.post("/v1/decide", json=body, timeout=120)).json() for body in part]

            return await asyncio.gather(*(some(part) for part in np.array_split(bodies, 4)))

    return [decision for part in asyncio.run(send()) for decision in part]


def test_simulated_visitors_give_back_a_planted_lift(server, both_storages):
    start(server)
    random = np.random.default_rng(0)
    visits = [
        {"session_id": f"s{n}", "visitor_id": f"v{n}", "customer_id": f"c{n}", "placement": "extras"}
        | {"features": {"nights": int(random.integers(1, 30))}}
        for n in range(1200)
    ]
    purchases, shown = [], {"usual": [], "new": []}
    for visit, decision in zip(visits, decide_all(server, visits), strict=True):
        page, nights = decision["experience"]["content"]["page"], visit["features"]["nights"]
        assert decision["experiment"] == (
            {"name": "bags", "arm": page.replace("usual", "control")} if nights > 3 else None
        )
        bought = random.random() < nights / 60 + 0.2 * (page == "new")
        shown[page] += [bought] if nights > 3 else []
        if bought:
            known_by = random.choice(["visitor_id", "session_id", "customer_id"])
            purchases.append({"type": "purchase", "value": 40, known_by: visit[known_by]})
    server.events(*purchases)

    reading = call(server, "GET", "/experiments/bags/readout")
    (conversion,), (revenue,) = reading["comparisons"], reading["other_metrics"]
    assert (reading["verdict"], reading["winner"]) == ("ship", "new")
    assert reading["visitors"] == {"control": len(shown["usual"]), "new": len(shown["new"])}
    assert (conversion["control_mean"], conversion["mean"]) == pytest.approx([np.mean(shown[page]) for page in shown])
    assert conversion["low"] < 0.2 < conversion["high"]
    assert revenue["low"] < 8 < revenue["high"]
    assert conversion["variance_removed"] > 0.03

    projection = call(server, "GET", "/experiments/bags/projection?daily_visitors=100&half_lives_days=30")
    in_audience = 100 * sum(map(len, shown.values())) / len(visits)
    assert (projection["daily_visitors"], len(projection["scenarios"])) == (pytest.approx(in_audience), 1)
    assert call(server, "POST", "/experiments/bags/ship")["shipment"]["winner"] == "new"
    assert server.decide(placement="extras", features={"nights": 9})["experience"]["content"] == {"page": "new"}
    assert call(server, "GET", "/experiments/bags/readout")["comparisons"] == reading["comparisons"]


def test_only_a_consenting_visitor_with_an_id_is_enrolled_and_logging_in_changes_no_arm(server):
    start(server)
    visit = {"placement": "extras", "features": {"nights": 9}}
    assert server.decide(**visit, customer_id="c")["experiment"] is None
    assert server.decide(**visit, visitor_id="v", consent=False)["experiment"] is None
    for number in range(10):
        arm = server.decide(**visit, visitor_id=f"v{number}")["experiment"]["arm"]
        assert server.decide(**visit, visitor_id=f"v{number}", customer_id="c")["experiment"]["arm"] == arm
    assert sum(call(server, "GET", "/experiments/bags/readout")["visitors"].values()) == 10


def test_refusals_name_their_cause(server):
    start(server)
    call(server, "POST", "/experiments", 409, json=DESIGN)
    assert "would bias" in call(server, "PUT", "/experiments/bags", 409, json=DESIGN | {"alpha": 0.1})["detail"]
    call(server, "POST", "/experiments/bags/widen", 409, json={"traffic": 0.5})
    call(server, "POST", "/experiments", 422, json=DESIGN | {"name": "other", "placement": "nowhere"})
    call(server, "GET", "/experiments/other/readout", 404)
    assert call(server, "POST", "/experiments/bags/stop")["state"] == "stopped"
    call(server, "DELETE", "/experiments/bags", 204)
    assert call(server, "GET", "/experiments") == []


def test_plans_and_uploaded_files(server):
    assert call(server, "POST", "/experiments/plan", json={"baseline": 0.05, "mde": 0.2})["per_arm_fixed"] == 8155
    rows = [f"2026-03-{n % 7 + 1:02};{'ab'[n % 2]};{int(n % 10 in (0, 1, 3))}" for n in range(1400)]
    files = {"file": ("test.csv", "\n".join(["date;arm;bought", *rows]))}
    options = {"options": json.dumps({"arm": "arm", "control": "a", "metric": "bought"})}
    analysis = call(server, "POST", "/experiments/analyze", files=files, data=options)
    assert analysis["comparisons"][0]["difference"] == pytest.approx(0.2)
    options = {"options": json.dumps({"metric": "bought"}), "reading": json.dumps({"separator": ";"})}
    plan = call(server, "POST", "/experiments/plan-from-history", files=files, data=options)
    assert (plan["baseline"], plan["detectable"][0]["units"]) == (pytest.approx(0.3), 1400)
    call(server, "POST", "/experiments/analyze", 422, files=files, data={"options": "{"})
