from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from penchant.domain.catalogue import Item
from penchant.domain.outcomes import JournalOptions
from penchant.operations import items, models
from penchant.training.sent import likely_kind
from penchant.training.sessions import Outcome, first_decisions, with_outcomes
from penchant_models.errors import NoSignal
from penchant_models.offers import Shopper
from tests.journals import ago, lines, train, visits, write, write_sessions

START = ago(days=3)
QUICK = {"target": "bag", "depth": 2, "segments": 2}


def at(hours):
    return START + timedelta(hours=hours)


def sessions(installation, placement=None, **options):
    found, _ = first_decisions(installation.database, at(-1), at(10), placement, 100)
    outcome = Outcome.of(JournalOptions(**options), "wants_bag", "Bag")
    found = with_outcomes(installation.database, found, at(-1), outcome, timedelta(hours=24))
    return {row["session_id"]: row for row in found.iter_rows(named=True)}


def test_an_outcome_counts_within_the_window_however_its_event_names_the_session(both_storages, installation):
    names = ["session", "decision", "customer", "visitor", "named", "late", "early", "returned", "other"]
    decisions = [
        {"id": n, "session_id": n, "customer_id": f"c-{n}", "visitor_id": f"v-{n}", "at": at(0)} for n in names
    ]
    decisions += [{"session_id": "again", "visitor_id": "v-visitor", "at": at(5)}]
    bag = {"at": at(1), "items": lines(" BAG")}
    events = [
        bag | {"session_id": "session"},
        bag | {"decision_id": "decision", "visitor_id": "a stranger"},
        bag | {"customer_id": "c-customer"},
        bag | {"visitor_id": "v-visitor"},
        {"session_id": "named", "type": "wants_bag", "at": at(1)},
        bag | {"session_id": "late", "at": at(25)},
        bag | {"session_id": "early", "at": at(-0.5)},
        bag | {"session_id": "returned", "items": lines("bag", quantity=-1), "value": -5},
        bag | {"session_id": "other", "items": lines("seat")},
    ]
    write(installation, decisions, events)

    def buyers(**options):
        return {name for name, row in sessions(installation, **options).items() if row["bought"]}

    assert buyers() == set(names[:5])
    assert buyers(outcome_item=["Seat"]) == {"other"}
    assert buyers(outcome_event="purchase") == {*names[:4], "other"}


def test_a_session_is_its_first_decision_and_its_weight_is_settled_with_its_outcome(both_storages, installation):
    def decided(session, *steps):
        return [
            {"session_id": session, "sequence": n, "at": at(n), "placement": p, "weight": w, "features": {"page": n}}
            for n, (p, w) in enumerate(steps, 1)
        ]

    decisions = [
        *decided("left alone", ("home", 1), ("pay", 1), ("pay", 1)),
        *decided("targeted later", ("home", 1), ("pay", 0)),
        *decided("held twice at one placement", ("pay", 4), ("pay", 4)),
        *decided("held at two", ("home", 4), ("pay", 5)),
        *decided("targeted after buying", ("home", 1), ("pay", 0)),
        {"session_id": "decided on the device", "sequence": None, "at": at(1)},
    ]
    write(installation, decisions, [{"session_id": "targeted after buying", "at": at(1.5), "items": lines("bag")}])
    found = sessions(installation)
    assert {name: row["weight"] for name, row in found.items()} == {
        "left alone": 1,
        "targeted later": 0,
        "held twice at one placement": 4,
        "held at two": 20,
        "targeted after buying": 1,
    }
    assert {row["features"] for row in found.values()} == {'{"page":1}'}
    assert sessions(installation, "pay")["left alone"]["features"] == '{"page":2}'


def test_a_long_journal_is_sampled_evenly_through_time(both_storages, installation):
    write(installation, [{"session_id": f"{n:02}", "at": at(n / 10)} for n in range(40)])
    found, total = first_decisions(installation.database, at(-1), at(10), None, 4)
    assert (found["session_id"].to_list(), total) == (["09", "19", "29", "39"], 40)


def targeted(frame, holdback):
    """Long stays are pitched to, and then all buy."""
    aimed, held = pl.col("Stay") > 20, pl.Series(np.random.default_rng(5).random(len(frame)) < holdback)
    weight = pl.when(~aimed).then(1.0).when(held).then(1 / (holdback or 1)).otherwise(0.0)
    return frame.with_columns(weight=weight, bag=pl.col("bag") | (weight == 0))


def test_propensity_is_learned_free_of_targeting_and_only_from_closed_windows(installation):
    write_sessions(installation, targeted(visits(8000), holdback=0.15))
    write_sessions(installation, visits(3000).with_columns(bag=False), ago(hours=2), prefix="open")

    def learned(**options):
        train(installation, "propensity", "journal", **QUICK, **options)
        model = models.stored(installation, "bag")
        return [model.scorer.explain({"stay": stay, "party": 2, "channel": "web"}).score for stay in (5, 25)], model

    scores, model = learned()
    assert scores == pytest.approx([0.1, 0.6], abs=0.08)
    assert model.report.segments.segments[0].share == pytest.approx(9 / 29, abs=0.07)
    assert sum(b.share for b in model.report.features[0].bins if b.middle > 20) == pytest.approx(9 / 29, abs=0.05)
    assert learned(with_targeted=True)[0][1] > 0.85


def test_without_a_holdback_or_an_outcome_the_reason_is_given(installation, cli):
    assert "no session whose window" in cli("train", "propensity", "journal", "--target", "bag", status=3).stderr
    write_sessions(installation, targeted(visits(500), holdback=0))
    with pytest.raises(NoSignal, match="Raise the placement's holdback"):
        train(installation, "propensity", "journal", target="bag")
    with pytest.raises(NoSignal, match="a purchase of seat, or an event of the type seat"):
        train(installation, "propensity", "journal", target="seat")
    assert "./journal" in cli("train", "clv", "journal", "--separator", ";", status=2).stderr


def test_retraining_keeps_the_options_the_names_and_what_was_kept_out(installation, cli):
    def dressed(frame):
        leaves = pl.lit(date(2027, 3, 1)) + pl.duration(days=pl.int_range(pl.len()) % 50)
        code = (pl.int_range(pl.len()) % 3).cast(pl.String).str.zfill(2)
        return frame.with_columns(leaves=leaves, returns=leaves + pl.duration(days="Stay"), fare=code).drop("Stay")

    file = dressed(visits(3000)).with_columns(Gender=pl.col("channel"), loyalty=pl.col("party") * 2)
    options = {"days": {"nights": "leaves,returns"}, "rename": {"party": "Travellers"}, "categorical": ["fare"]}
    train(installation, "propensity", file, **QUICK, **options, sensitive=["gender"], drop=["channel"], offer="bag")
    first = models.stored(installation, "bag")

    sent = dressed(visits(3000, seed=1)).rename({"party": "travellers"}).with_columns(weight_kg=pl.col("travellers"))
    write_sessions(installation, sent)
    second = cli.json("models", "retrain", "bag")
    assert set(second["features"]) == {"nights", "Travellers", "fare", "weight_kg"}
    assert second["left_out"]["loyalty"] == "empty"
    assert [segment["name"] for segment in second["segments"]] == list(first.scorer.segments.names)

    # Pages now send the sensitive column too, and the count of days in place of the dates.
    later = visits(4000, seed=2).rename({"Stay": "nights"}).with_columns(gender=pl.col("channel"))
    write_sessions(installation, later, ago(hours=30), prefix="later")
    third = cli.json("train", "propensity", "journal", "--target", "bag", "--history-days", 0.5)
    assert set(third["features"]) == {"nights", "Travellers"}
    assert models.stored(installation, "bag").scorer.offer == "bag"
    assert {group["group"] for group in third["audits"][0]["groups"]} == {"web", "app"}


def test_segments_keep_their_names_when_a_file_loses_a_column(installation):
    train(installation, "propensity", visits(3000), **QUICK)
    train(
        installation,
        "propensity",
        visits(3000, 1).drop("channel").with_columns(nights=-pl.col("Stay")),
        **QUICK,
        drop=["Stay"],
    )
    first, second = (models.stored(installation, "bag", number).scorer.segments.names for number in (1, 2))
    assert first == second


@pytest.mark.parametrize(
    ("values", "kind"),
    [
        (["21", "3.5", "n/a"] * 100 + ["junk"], "number"),
        ([*map(str, range(97)), *["unknown"] * 3], "number"),
        ([*map(str, range(3000)), "007", *(f"junk {n}" for n in range(20))], "number"),
        (["1", "2", "3"] * 30 + ["4+"], "category"),
        (["$12", "$15"], "category"),
        (["true", "false"], "flag"),
        (["2027-01-31"], "date"),
        (["007", "12"], "category"),
        (["1", "web"], "category"),
    ],
)
def test_a_new_feature_takes_the_kind_of_nearly_all_its_values(values, kind):
    assert likely_kind(pl.Series(values)) == kind


def test_the_other_kinds_learn_from_purchases_and_the_catalogue(both_storages, installation, cli):
    assert "no purchase events" in cli("train", "baskets", "journal", status=3).stderr
    random = np.random.default_rng(0)
    orders = [
        {"session_id": f"s{n}", "customer_id": f"{customer:03}", "at": ago(days=random.uniform(0, 300)), "value": 10.0}
        | {"items": lines(f"tea{customer % 20}", f"cup{customer % 20}")}
        for n, customer in enumerate(random.integers(0, 150, 600).tolist())
    ]
    write(
        installation,
        [{"session_id": o["session_id"], "at": o["at"], "features": {"land": "FR"}} for o in orders],
        orders,
    )
    names = {"tea1": "Green tea", "tea2": "Black tea", "cup1": "Tall cup", "cup2": "Wide cup"}
    items.merge(installation, [Item(item=item, name=name) for item, name in names.items()])

    assert cli.json("train", "baskets", "journal", "--ignore", "Black*", "--min-support", 0.01)["baskets"] == 600
    assert cli.json("models", "retrain", "baskets")["items"] == 39
    cli("train", "recommender", "journal", "--method", "item_knn", "--no-blend", "--attribute", "Land")
    cli("train", "similar", "journal")
    for model, offered in ("baskets", "cup1"), ("recommender", "cup1"), ("similar", "tea2"):
        assert next(models.stored(installation, model).scorer.offers(Shopper(["tea1"]))).item == offered
    assert models.stored(installation, "recommender").scorer.manifest.levels == ["fr"]
    assert cli.json("train", "clv", "journal", "--no-holdout")["customers"] == len({o["customer_id"] for o in orders})
    assert "does not apply to the journal" in cli("train", "clv", "journal", "--customer", "who", status=2).stderr
