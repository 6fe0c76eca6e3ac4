"""Several placements in one request."""

from penchant.serving import metrics
from penchant.storage.decisions import decisions
from tests.shop import audience


def page(server, client=None, status=200, **body):
    response = (client or server.http).post("/v1/decide/page", json={"session_id": "s", **body})
    assert response.status_code == status, response.text
    return response.json().get("decisions") or response.json()


def lists(decided):
    return [[offer["item"] for offer in decision["offers"]] for decision in decided]


def test_a_page_is_one_visit_and_one_commit_and_offers_no_item_twice(both_storages, server, shop):
    shop.baskets()
    shop.propensity()
    top = {"name": "top", "holdback": 0, "experiences": [{"name": "usual", "offers": {"pinned": ["Pot"]}}]}
    side = {"name": "side", "experiences": [{"name": "usual", "offers": {"cap": {"times": 1}}}]}
    shop.site([audience("arrival", "session.decisions", "<=", 1)], [top, side])
    slots = [{"placement": "top"}, {"placement": "side", "limit": 1, "exclude": ["milk"]}, {}]
    request = {"placements": slots, "cart": ["tea"], "limit": 2, "exclude": ["jam"], "increment": {"pages": 1}}
    request |= {"features": {"stay": 21, "party": 1}}
    commits = metrics.REGISTRY.get_sample_value("penchant_journal_commits_total")

    first = page(server, **request)
    assert metrics.REGISTRY.get_sample_value("penchant_journal_commits_total") == commits + 1
    assert lists(first) == [["Pot", "cup"], ["bag"], ["milk", "b0"]]
    assert [(one["stored"], one["audiences"]) for one in first] == [(True, ["arrival"])] * 3
    assert lists(page(server, **request)) == [["Pot", "cup"], ["b0"], ["milk", "bag"]]

    rows = server.rows(decisions)
    assert [row.id for row in rows[:3]] == [one["decision_id"] for one in first]
    assert [(row.sequence, row.features["pages"]) for row in rows] == [(1, 1), (2, 1), (3, 1), (4, 2), (5, 2), (6, 2)]
    assert [row.placement for row in rows[:3]] == ["top", "side", None]

    [alone] = page(server, **request | {"placements": slots[:1], "session_id": "t"})
    single = server.decide(**{name: request[name] for name in request.keys() - {"placements"}}, placement="top")
    assert alone | {"decision_id": ""} == single | {"decision_id": ""} == first[0] | {"decision_id": ""}


def test_a_page_that_is_refused_or_without_consent_stores_nothing(server, shop):
    shop.baskets()
    shop.slot()
    refusal = page(server, status=422, placements=[{"placement": "slot"}, {"placement": "slto"}])
    assert (refusal["field"], "slot" in refusal["detail"]) == ("placements[1].placement", True)
    assert page(server, status=422, placements=[{}], placement="slot")["field"] == "placement"
    assert {page(server, status=422, placements=slots)["field"] for slots in ([], [{}] * 51)} == {"placements"}
    unknown = page(server, server.browser(), placements=[{"placement": "slot"}] * 2, cart=["tea"], limit=2)
    assert (lists(unknown), unknown[1]["stored"]) == ([["cup", "pot"], ["jam", "milk"]], False)
    assert server.rows(decisions) == []
