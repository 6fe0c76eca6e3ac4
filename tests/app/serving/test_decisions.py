"""Scores, audiences, experiences and experiments."""

import math

import pytest

from penchant.domain.experiments import Design
from penchant.operations.experiments import lifecycle
from penchant.serving.choice import in_holdback
from penchant.storage.decisions import decisions
from penchant.storage.exposures import exposures
from tests.services import wait_until
from tests.shop import Shop, arm_for, audience, propensity_scorer

TRIP = {"stay": 21, "Party": 2, "channel": "Web"}
COUNTED = {"session.events.view": 0}
LONG = audience("long", "stay", ">", 14)
HERO = {
    "name": "hero",
    "holdback": 0,
    "experiences": [
        {"name": "family", "audience": "family", "content": {"show": "pool"}},
        {"name": "long", "audience": "long", "content": {"show": "bags"}},
        {"name": "usual", "content": {"show": "sale"}},
    ],
}


@pytest.fixture
def hero(shop):
    shop.site([LONG, audience("family", "PARTY", ">=", 3)], [HERO])


def test_a_decision_gives_the_scorers_own_answer_and_journals_what_it_was_made_from(both_storages, server, shop):
    shop.propensity()
    shop.site([LONG])
    expected = propensity_scorer("bag").explain(TRIP | COUNTED)
    decision = server.decide(session_id="s", visitor_id="v", features=TRIP | {"stya": 3}, cart=["Flight"])
    bags = decision["propensity"]["bags"]
    assert (bags["version"], bags["score"], bags["segment"]) == (1, expected.score, expected.segment)
    assert bags["reasons"][0] == {"feature": "stay", "value": 21, "contribution": max(expected.contributions)}
    assert len(bags["reasons"]) == 3
    assert (decision["audiences"], decision["unknown_features"]) == (["long"], ["stya"])
    assert (decision["stored"], decision["degraded"]) == (True, [])
    [row] = server.rows(decisions)
    assert (row.id, row.session_id, row.visitor_id, row.sequence) == (decision["decision_id"], "s", "v", 1)
    assert row.features == {"stay": 21, "party": 2, "channel": "Web", "stya": 3, **COUNTED, "session.decisions": 1}
    assert (row.versions, row.scores, row.cart) == ({"bags": 1}, {"bags": expected.score}, ["flight"])
    assert row.offers == [{"item": "bag", "source": "bags"}]


def test_explained_reasons_add_up_to_the_score_however_values_are_spelled(server, shop):
    shop.propensity()
    spelled = {" STAY": "21", "party": "2.0", "Channel": "web "}
    bags = server.decide(features=spelled, explain=True)["propensity"]["bags"]
    assert bags["score"] == server.decide(features=TRIP)["propensity"]["bags"]["score"]
    log_odds = bags["shap_base"] + sum(reason["contribution"] for reason in bags["reasons"])
    assert 1 / (1 + math.exp(-log_odds)) == pytest.approx(bags["score"])
    values = {reason["feature"]: reason["value"] for reason in bags["reasons"]}
    assert values == {"stay": 21, "Party": 2, "channel": "web ", "trip_days": None, "session.events.view": 0}


def test_a_stranger_has_no_segment_and_meets_no_rule_on_it_or_on_the_score(server, shop):
    shop.propensity()
    shop.site([audience("scored", "score.bags", ">", 0), audience("segmented", "segment.bags", "not_in", ["none"])])
    stranger = server.decide(session_id="x", features={"channel": "Web"})
    bags = stranger["propensity"]["bags"]
    assert (bags["segment"], bags["missing_features"], stranger["audiences"]) == (None, ["stay"], [])
    assert server.rows(decisions)[0].segments == {"bags": None}
    known = server.decide(session_id="x", features={"stay": 21})
    bags = known["propensity"]["bags"]
    assert (bags["segment"], bags["missing_features"]) == ("high-stay", [])
    assert known["audiences"] == ["scored", "segmented"]


def test_a_model_reads_the_sessions_counters(server, shop):
    shop.propensity()
    server.events(*[{"type": "view", "session_id": "s"}] * 3)
    reasons = server.decide(session_id="s", explain=True)["propensity"]["bags"]["reasons"]
    assert {reason["feature"]: reason["value"] for reason in reasons}["session.events.view"] == 3


def test_a_wrong_type_is_named_and_leaves_the_session_as_it_was(server, shop):
    shop.propensity()
    before = server.decide(session_id="s", features=TRIP)["propensity"]
    problem = server.decide(session_id="s", features={"Party": 5, "stay": "long"}, status=422)
    assert problem["field"] == "features.stay"
    assert server.decide(session_id="s")["propensity"] == before
    bad_event = {"type": "view", "session_id": "s", "features": {"stay": "long"}}
    assert server.events(bad_event, status=422)["field"] == "events[0].features.stay"


def test_a_value_from_before_the_model_was_live_counts_as_missing(server, shop):
    server.decide(session_id="s", features={"stay": "long", "Party": 2})
    shop.propensity()
    assert server.decide(session_id="s")["propensity"] == server.decide(features={"Party": 2})["propensity"]


def test_rules_test_scores_segments_derived_features_the_cart_and_counters(server, shop):
    shop.propensity("Bags")
    shop.items(tent={"category": "Camping", "price": 80}, peg={"price": 25})
    tests = {
        "likely": ("score.Bags", ">", 0.5),
        "segment": ("segment.Bags", "in", [propensity_scorer("bag").explain(TRIP | COUNTED).segment]),
        "week": ("trip_days", ">=", 7),
        "has-tent": ("cart.items", "in", ["Tent"]),
        "camper": ("cart.categories", "in", ["camping"]),
        "two": ("cart.size", ">=", 2),
        "big": ("cart.value", ">", 100),
        "looking": ("session.viewing", "in", ["stove"]),
        "looked": ("session.views", "in", ["stove"]),
        "no-clicks": ("session.events.click", "<", 1),
        "known": ("customer.known", "in", [True]),
    }
    shop.site([audience(name, *test) for name, test in tests.items()])
    dates = {"leaves": "2027-03-01", "returns": "2027-03-09"}
    everything = server.decide(features=TRIP | dates, cart=["TENT", "peg"], viewing="Stove", customer_id="c")
    assert set(everything["audiences"]) == set(tests)
    server.events({"type": "click", "session_id": "s"})
    assert server.decide(session_id="s", features={"stay": 2})["audiences"] == []


@pytest.mark.parametrize(
    ("features", "name", "shown"),
    [({"stay": 20, "party": 4}, "family", "pool"), (TRIP, "long", "bags"), ({}, "usual", "sale")],
)
def test_a_visitor_gets_the_first_experience_whose_audience_they_are_in(server, hero, features, name, shown):
    decision = server.decide(placement="hero", features=features)
    assert decision["experience"] == {"name": name, "content": {"show": shown}}


def test_an_unknown_placement_is_named(server):
    assert server.decide(placement="heor", status=422)["field"] == "placement"
    assert server.rows(decisions) == []


def test_the_holdback_is_a_steady_share_that_gets_the_default_and_is_marked(server, shop, hero):
    shop.site(placements=[HERO | {"holdback": 0.3}])
    placement = server.engine.snapshot.placements["hero"].placement
    assert sum(in_holdback(placement, "penchant", f"v{n}") for n in range(20_000)) == pytest.approx(6000, abs=200)
    for number in [*range(20), *range(20)]:
        request = {"placement": "hero", "visitor_id": f"v{number}", "features": TRIP}
        decision, preview = server.decide(**request), server.admin.post("/preview", json=request).json()
        assert decision["holdback"] == preview["decision"]["holdback"] == (decision["experience"]["name"] == "usual")
        assert decision["holdback"] == ("holdback" in preview["experiences"][1]["reason"])
    seen = {(row.visitor_id, row.holdback, row.experience) for row in server.rows(decisions)}
    assert len(seen) == 20
    assert {(held, experience) for _, held, experience in seen} == {(True, "usual"), (False, "long")}


def test_an_experiment_enrols_only_consenting_visitors_of_its_audience_and_once(both_storages, server, hero):
    arms = [{"name": "control"}, {"name": "new", "content": {"show": "new"}}]
    design = Design(name="test", placement="hero", audience="long", arms=arms, covariate="Stay")
    lifecycle.save(server.installation, design)
    experiment = lifecycle.start(server.installation, "test")
    server.catch_up()
    for number in [*range(10), *range(10)]:
        decision = server.decide(placement="hero", visitor_id=f"v{number}", features=TRIP)
        arm = arm_for(experiment, f"v{number}").name
        assert decision["experiment"] == {"name": "test", "arm": arm}
        assert decision["experience"]["content"] == {"show": "new" if arm == "new" else "bags"}
    for others in ({"features": TRIP}, {"visitor_id": "x"}, {"visitor_id": "y", "features": TRIP, "consent": False}):
        assert server.decide(placement="hero", **others)["experiment"] is None
    assert [(row.visitor_id, row.covariate) for row in server.rows(exposures)] == [(f"v{n}", 21) for n in range(10)]


def test_a_new_version_is_taken_up_unasked_and_one_that_cannot_load_leaves_it_in_place(server, shop):
    server.decide()
    Shop(server.installation).propensity()
    assert wait_until(lambda: server.decide()["propensity"])["bags"]["version"] == 1
    shop.publish("bags", "propensity", b"not a model")
    shop.site([LONG])
    decision = server.decide(features=TRIP)
    assert (decision["propensity"]["bags"]["version"], decision["audiences"]) == (1, ["long"])


def test_a_preview_explains_each_condition_and_records_nothing(both_storages, server, shop, hero):
    shop.propensity()
    server.decide(session_id="s", features={"stay": 21})
    preview = server.admin.post(
        "/preview", json={"session_id": "s", "placement": "hero", "features": {"party": 2}}
    ).json()
    family, long = preview["audiences"]
    assert family["clauses"] == [[{"condition": "PARTY is at least 3", "feature": "PARTY", "value": 2, "holds": False}]]
    assert (family["matches"], long["matches"], long["clauses"][0][0]["value"]) == (False, True, 21)
    assert [(one["chosen"], one["reason"]) for one in preview["experiences"]] == [
        (False, "The visitor is not in family."),
        (True, "The visitor is in long."),
        (False, "An earlier experience was chosen."),
    ]
    assert preview["decision"]["propensity"] == server.decide(features={"stay": 21, "party": 2})["propensity"]
    server.decide(session_id="s")
    assert [row.features for row in server.rows(decisions)][2:] == [{"stay": 21, **COUNTED, "session.decisions": 2}]
    assert server.admin.post("/preview", json={"session_id": "gone"}).status_code == 404
    assert server.admin.post("/preview", json={"placement": "hero"}).json()["decision"]["experience"]["name"] == "usual"
