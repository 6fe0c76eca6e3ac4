import numpy as np
import polars as pl
import pytest
import shap
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import adjusted_rand_score

from penchant_models.audiences.rule import Rule
from penchant_models.audiences.selection import select
from penchant_models.errors import BadInput
from penchant_models.propensity.config import PropensityConfig
from penchant_models.propensity.fit import fit as fit_propensity
from penchant_models.saved import Saved
from penchant_models.segments.clustering import adjusted_rand_index
from penchant_models.segments.config import SegmentsConfig
from penchant_models.segments.explained import Explained
from penchant_models.segments.fit import fit
from penchant_models.segments.report import SegmentsReport
from penchant_models.segments.scorer import SegmentScorer
from penchant_models.segments.titles import fresh_title
from penchant_models.simulated.bookings import OUTCOMES, planted, simulate_bookings

ROWS = 6000
HELD_OUT = np.arange(ROWS) % 3 == 0
random = np.random.default_rng(0)
FEATURES = pl.DataFrame(
    {
        "stay": random.integers(1, 41, ROWS),
        "origin": random.choice(["India", "Japan", "Peru"], ROWS),
        "fare": np.where(random.random(ROWS) < 0.25, np.nan, random.random(ROWS) * 100),
    }
)
# Three kinds: long stays, short stays from India, and the rest.
KINDS = np.select([FEATURES["stay"].to_numpy() >= 30, FEATURES["origin"].to_numpy() == "India"], [0, 1], 2)
SHAP = np.array([[2, 0, 0], [-0.5, 1.2, 0], [-0.5, -0.6, 0]])[KINDS] + random.normal(0, 0.1, (ROWS, 3))
BOUGHT = random.random(ROWS) < np.array([0.6, 0.4, 0.05])[KINDS]
DATA = Explained(SHAP, FEATURES, BOUGHT, HELD_OUT)


@pytest.fixture(scope="module")
def segments():
    return fit(DATA)


def test_planted_kinds_come_back_named_ranked_and_with_their_rules(segments):
    assert segments.scorer.assign(SHAP).tolist() == KINDS.tolist()
    assert [(s.name, s.description, s.precision, s.recall) for s in segments.report.segments] == [
        ("high-stay", "stay is at least 30", 1, 1),
        ("india-and-low-stay", "origin is India and stay is under 30", 1, 1),
        ("not-india-and-low-stay", "origin is not India and stay is under 30", 1, 1),
    ]
    assert list(segments.report.audiences) == ["high-stay", "india-and-low-stay"]


def test_shares_and_rates_come_from_held_out_rows(segments):
    for kind, segment in enumerate(segments.report.segments):
        assert segment.share == pytest.approx((KINDS[HELD_OUT] == kind).mean())
        assert segment.rate == pytest.approx(BOUGHT[HELD_OUT & (kind == KINDS)].mean())
        assert segment.rate_low < segment.rate < segment.rate_high


def test_held_out_rows_shape_neither_clusters_nor_rules(segments):
    other = fit(Explained(np.where(HELD_OUT[:, None], -SHAP, SHAP), FEATURES, BOUGHT, HELD_OUT))
    assert sorted(other.scorer.centres.tolist()) == sorted(segments.scorer.centres.tolist())
    assert {s.description for s in other.report.segments} == {s.description for s in segments.report.segments}


def test_a_segment_is_described_by_the_features_that_move_it(segments):
    origin, stay, fare = segments.report.segments[1].features
    members = FEATURES.filter(~HELD_OUT & (KINDS == 1))
    assert (origin.feature, origin.contribution) == ("origin", pytest.approx(1.2, abs=0.02))
    assert [(common.value, common.share) for common in origin.commonest] == [("India", pytest.approx(1))]
    assert (stay.mean, stay.quantiles.p50) == pytest.approx((members["stay"].mean(), members["stay"].median()))
    assert fare.missing_share == pytest.approx(members["fare"].is_nan().mean())


def test_precision_and_recall_say_how_far_a_rule_falls_short():
    segments = fit(DATA, SegmentsConfig(segments=3, without=["origin"]))
    segment = segments.report.segments[2]
    selected, members = select(segment.rule, FEATURES)[HELD_OUT], KINDS[HELD_OUT] == 2
    assert "origin" not in segment.rule.features
    assert (segment.precision, segment.recall) == pytest.approx((members[selected].mean(), selected[members].mean()))
    assert segment.precision < 0.75


def test_outcomes_without_signal_rarely_make_any_segment_above_average():
    outcomes = np.random.default_rng(1).random((12, ROWS)) < 0.1
    reports = [fit(Explained(SHAP, FEATURES, y, HELD_OUT), SegmentsConfig(segments=6)).report for y in outcomes]
    assert sum(bool(report.audiences) for report in reports) <= 1


def test_the_number_of_segments_can_be_given():
    names = fit(DATA, SegmentsConfig(segments=7)).scorer.names
    assert len(set(names)) == 7


def test_equal_shap_values_are_one_segment_and_cannot_be_made_more():
    flat = Explained(np.zeros((ROWS, 3)), FEATURES, BOUGHT, HELD_OUT)
    report = fit(flat).report
    assert ([(s.name, s.share) for s in report.segments], report.audiences) == ([("everyone", 1)], {})
    with pytest.raises(BadInput, match="only 1"):
        fit(flat, SegmentsConfig(segments=2))


def test_weights_count_in_shares():
    weights = np.where(KINDS == 0, 4.0, 1.0)
    top = fit(Explained(SHAP, FEATURES, BOUGHT, HELD_OUT, weights)).report.segments[0]
    assert top.share == pytest.approx(np.average(KINDS[HELD_OUT] == 0, weights=weights[HELD_OUT]))


def test_the_same_people_keep_their_name_and_other_people_never_get_it():
    previous = np.array(["holiday", "india-and-low-stay-2", "india-and-low-stay"])[KINDS].tolist()
    previous[::10] = [None] * len(previous[::10])
    assert fit(DATA, previous=previous).scorer.names == ("holiday", "india-and-low-stay-2", "india-and-low-stay")
    # The short stays from India were then a small part of a segment with the name that they would now be given.
    merged = np.where(KINDS == 0, "holiday", "india-and-low-stay").tolist()
    assert "india-and-low-stay" not in fit(DATA, previous=merged).scorer.names


@pytest.mark.parametrize(("name", "kept"), [("low-stay", True), ("low-stay-2", True), ("peru-and-low-stay", False)])
def test_mostly_the_same_people_keep_a_name_only_while_their_rule_bears_it_out(name, kept):
    previous = np.where(KINDS == 0, "holiday", name).tolist()
    assert fit(DATA, previous=previous).scorer.names[2] == (name if kept else "not-india-and-low-stay")


def test_the_scorer_is_repeatable_and_the_same_alone_in_a_batch_and_reloaded(segments):
    stored = segments.scorer.save().to_bytes()
    assert fit(DATA).scorer.save().to_bytes() == stored
    loaded = SegmentScorer.load(Saved.from_bytes(stored))
    points = np.random.default_rng(2).normal(0, 1, (300, 3))
    nearest = ((points[:, None] - loaded.centres) ** 2).sum(axis=2).argmin(axis=1)
    assert loaded.assign(points).tolist() == nearest.tolist()
    assert [loaded.name_of(point) for point in points] == [segments.scorer.names[place] for place in nearest]


def test_the_explanation_of_another_classifier_is_segmented():
    table = FEATURES.select("stay", from_india=pl.col("origin") == "India").to_pandas()
    forest = RandomForestClassifier(10, max_depth=2, max_features=None, random_state=0)
    explanation = shap.TreeExplainer(forest.fit(table[~HELD_OUT], BOUGHT[~HELD_OUT]))(table)
    segments = fit(Explained(explanation, table, BOUGHT, HELD_OUT))
    assert adjusted_rand_score(KINDS, segments.scorer.assign(explanation.values[..., 1])) > 0.9


@pytest.mark.parametrize(("values", "complaint"), [(SHAP[:, :2], "shape"), (SHAP * np.nan, "finite")])
def test_shap_values_that_do_not_fit_are_refused(values, complaint):
    with pytest.raises(BadInput, match=complaint):
        Explained(values, FEATURES, BOUGHT, HELD_OUT)


def overlap(one, other):
    return (one & other).sum() / (one | other).sum()


@pytest.mark.parametrize(
    ("outcome", "groups"),
    [
        # The last two buy hotels about as often, and both for their days to travel.
        ("hotel", ["family holiday", "last-minute trip", "couple planning ahead"]),
        ("cab", ["last-minute trip", "family holiday"]),
        ("experience", ["couple planning ahead", "family holiday"]),
    ],
)
def test_the_demos_planted_travellers_are_recovered(outcome, groups):
    bookings = simulate_bookings()
    model = fit_propensity(bookings.drop(set(OUTCOMES) - {outcome}), PropensityConfig(target=outcome))
    travellers, found = planted(bookings)["traveller"], model.score(bookings).segments
    audiences, titles = model.report.segments.audiences, {s.name: s.title for s in model.report.segments.segments}
    assert len(audiences) == len(groups)
    for group, (name, rule) in zip(groups, audiences.items(), strict=True):
        assert overlap(found == name, travellers == group) > 0.9
        assert overlap(select(rule, bookings), (travellers == group).to_numpy()) > 0.9
        assert sorted(titles[name].lower().split(", ")) == TITLES[group]


TITLES = {
    "family holiday": ["party size 3+", "trip length 7+"],
    "last-minute trip": ["days to travel up to 10", "trip length up to 3"],
    "couple planning ahead": ["days to travel 60+", "party size 2"],
}


def test_visitors_at_both_ends_of_a_number_are_told_apart_though_their_shap_values_are_equal():
    stay = FEATURES["stay"].to_numpy()
    ends = (stay <= 8) | (stay >= 30)
    found = fit(Explained(np.outer(ends - 0.5, [1, 0, 0]), FEATURES, ends & BOUGHT, HELD_OUT))
    assert {s.description for s in found.report.segments} == {
        "stay is at most 8",
        "stay is 9 to 29",
        "stay is at least 30",
    }
    loaded = SegmentScorer.load(Saved.from_bytes(found.scorer.save().to_bytes()))
    names = [loaded.name_of(np.array([0.5, 0, 0]), [value, "India", 1.0]) for value in (2.0, 35.0, None)]
    assert names == ["low-stay", "high-stay", None]


def test_the_adjusted_rand_index_is_scikit_learns():
    other = np.where(BOUGHT, 3, KINDS)
    assert adjusted_rand_index(KINDS, other) == pytest.approx(adjusted_rand_score(KINDS, other))


def test_a_list_leads_with_the_value_that_the_card_leads_with():
    months = np.random.default_rng(1).choice(["jun", "apr", "may"], ROWS, p=[0.3, 0.2, 0.5])
    members = (months == "apr") | ((months == "jun") & (np.arange(ROWS) % 20 < 11))
    months[:600], members[:600] = "sep", False
    found = fit(Explained(members[:, None] * 2.0 - 0.5, pl.DataFrame({"LastMonth": months}), members, HELD_OUT))
    top = found.report.segments[0]
    assert [common.value for common in top.features[0].commonest] == ["apr", "jun"]
    assert (top.title, top.name) == ("Last month: apr/jun", "last-month-like-apr")


def test_a_titles_not_stays_with_its_own_clause():
    def title(op):
        channel, stay = {"feature": "channel", "op": op, "value": ["web"]}, {"feature": "stay", "op": ">=", "value": 7}
        return fresh_title(Rule.model_validate({"any": [{"all": [channel]}, {"all": [stay]}]}), [], [])

    assert (title("in"), title("not_in")) == ("Channel: web or stay 7+", "Channel: not web; or stay 7+")


def test_a_title_is_not_cut_down_to_what_another_segment_shares():
    def rule(requests):
        shared = [{"feature": name, "op": "in", "value": ["Online TA"]} for name in ("market_segment", "channel")]
        own = {"feature": "total_of_special_requests", "op": requests, "value": 2}
        return Rule.model_validate({"any": [{"all": [*shared, own]}]})

    short = "Market segment: Online TA, channel: Online TA"
    assert fresh_title(rule(">="), [], []) == short
    assert fresh_title(rule(">="), [], [], [rule("<")]) == f"{short}, total of special requests 2+"
    other = {"all": [{"feature": name, "op": ">=", "value": 7} for name in ("stay", "party")]}
    either = Rule.model_validate({"any": [{"all": rule("<").model_dump()["any"][0]["all"][::2]}, other]})
    assert fresh_title(either, [], []) == "Market segment: Online TA or stay 7+"
    assert fresh_title(either, [], [], [rule(">=")]).endswith("requests under 2; or stay 7+, party 7+")


def test_a_report_without_titles_gets_them_and_no_two_are_alike(segments):
    stored = segments.report.model_dump(exclude={"segments": {"__all__": {"title"}}})
    stored["segments"] += stored["segments"][:1]
    assert [segment.title for segment in SegmentsReport.model_validate(stored).segments] == [
        "Stay 30+",
        "Origin: India, stay under 30",
        "Origin: not India, stay under 30",
        "Stay 30+ (2)",
    ]
