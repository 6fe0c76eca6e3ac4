from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from penchant.domain.placements import Site
from penchant.operations import site

RULE = {"any": [{"all": [{"feature": "nights", "op": ">", "value": 15}]}]}


@pytest.fixture
def shop(installation):
    placement = {"name": "extras", "experiences": [{"name": "usual"}]}
    site.apply(installation, Site(audiences=[{"name": "long", "rule": RULE}], placements=[placement]))


@pytest.fixture
def visits(tmp_path):
    """A quarter stay over 15 nights and buy at 40%; the rest at 10%. Whole days alternate between two arms."""
    random = np.random.default_rng(0)
    nights, days = random.integers(1, 21, 14_000), np.arange(14_000) // 1000
    columns = {"Date": [date(2026, 3, 2) + timedelta(int(day)) for day in days], "Arm": np.where(days % 2, "b", "a")}
    columns |= {"Nights": nights, "Bought": random.random(14_000) < np.where(nights > 15, 0.4, 0.1)}
    pl.DataFrame(columns).write_csv(tmp_path / "visits.csv")
    return tmp_path / "visits.csv"


def test_plan_from_figures(cli):
    plan = cli.json("experiments", "plan", "--baseline", 0.05, "--mde", 0.2)
    assert plan["per_arm_fixed"] == 8155 < plan["per_arm"] < 8700
    text = cli("experiments", "plan", "--baseline", 0.05, "--mde", 0.02, "--daily-visitors", 90, "--weights", "90,10")
    assert "Too small to test" in text.stdout
    stated = "experiments", "plan", "--baseline", 0.8, "--mde", 0.1, "--metric"
    assert "needs its standard deviation (--sd)" in cli(*stated, "count:click", status=2).stderr
    assert "is a rate" in cli(*stated, "conversion", "--sd", 3, status=2).stderr
    assert not cli.json(*stated, "revenue", "--sd", 3)["is_rate"]


def test_plan_for_an_audience_from_a_history(cli, shop, visits):
    arguments = "experiments", "plan", visits, "--metric", "bought", "--audience", "long", "--mde", 0.1
    plan = cli.json(*arguments)
    assert (plan["baseline"], plan["detectable"][0]["units"]) == pytest.approx((0.4, 1750), rel=0.05)
    assert f"{-(-plan['total'] // plan['detectable'][0]['units'])} weeks" in cli(*arguments).stdout


def test_plan_for_an_audience_from_its_model(cli, shop, visits):
    cli("train", "propensity", visits, "--target", "bought", "--drop", "date", "--drop", "arm")
    plan = cli.json("experiments", "plan", "--audience", "long", "--daily-visitors", 1000, "--mde", 0.1)
    assert (plan["baseline"], plan["detectable"][0]["units"]) == pytest.approx((0.4, 1750), rel=0.1)
    assert cli.json("experiments", "plan", "--audience", "long", "--mde", 0.1)["per_arm_fixed"] == plan["per_arm_fixed"]

    sized = "experiments", "plan", "--audience", "long", "--daily-visitors", 1000, "--mde", 0.1
    for metric in "revenue", "click":  # of which the model's rows say nothing
        assert "Give --baseline" in cli(*sized, "--metric", metric, status=2).stderr
    clicks = cli.json(*sized, "--metric", "click", "--baseline", 0.03)
    assert (clicks["baseline"], clicks["detectable"][0]["units"]) == (0.03, plan["detectable"][0]["units"])


def test_analyze_a_real_file(cli, real_data):
    arguments = "experiments", "analyze", real_data("hillstrom.csv"), "--arm", "Segment", "--control", "No E-Mail"
    analysis = cli.json(*arguments, "--metric", "conversion")
    men, women = analysis["comparisons"]
    assert (round(analysis["sample_ratio_p"], 4), round(women["low"], 6), men["verdict"]) == (0.9037, 0.001499, "ship")
    assert men["adjusted_p_value"] == 2 * men["p_value"]
    text = cli(*arguments, "--metric", "spend", "--covariate", "history", "--by", "channel").stdout
    assert all(words in text for words in ("Ship. Mens E-Mail", "Exploratory", "Multichannel"))


def test_analyze_finds_what_was_randomised(cli, visits, tmp_path):
    options = "--arm", "arm", "--control", "a", "--metric", "bought"
    assert cli.json("experiments", "analyze", visits, *options)["visitors"] == {"a": 7, "b": 7}
    (tmp_path / "few.csv").write_text("user_id,arm,bought\n1,a,0\n1,a,1\n2,b,1\n")
    analysis = cli.json("experiments", "analyze", tmp_path / "few.csv", *options)
    assert (analysis["visitors"], analysis["verdict"]) == ({"a": 1, "b": 1}, "not enough data")
    assert analysis["comparisons"][0]["difference"] is None


def test_an_experiments_life(cli, shop):
    arms = "--arm", "usual=3", "--arm", "new", "--content", 'new={"headline": "[bold]"}', "--offers", "new=best-sellers"
    draft = cli.json("experiments", "create", "bags", "--placement", "extras", "--traffic", 0.01, *arms)
    cli("experiments", "create", "other", "--placement", "extras", "--metric", "upgrade", "--new-event", *arms)
    cli("experiments", "delete", "other")
    assert [(arm["name"], arm["weight"]) for arm in draft["arms"]] == [("usual", 3), ("new", 1)]
    assert "is a draft" in cli("experiments", "read", "bags", status=2).stderr
    assert "[bold]" in cli("experiments", "start", "bags").stdout
    assert len(cli.json("experiments", "widen", "bags", "--traffic", 0.5)["ramp"]) == 2
    assert "Not enough data" in cli("experiments", "read", "bags").stdout
    assert "too few purchases" in cli("experiments", "project", "bags", status=3).stderr
    cli("experiments", "ship", "bags", "--arm", "new")
    assert "5% held back" in cli("experiments", "list").stdout
    assert "against the holdback" in cli("experiments", "read", "bags").stdout
    cli("experiments", "end-holdback", "bags")
    cli("experiments", "stop", "bags")
    cli("experiments", "delete", "bags")
    assert cli.json("experiments", "list") == []


def test_a_draft_shows_its_stakes_and_likely_slips(cli, installation):
    usual = {"name": "usual", "content": {"says": "hello"}}
    site.apply(installation, Site(placements=[{"name": "extras", "experiences": [usual]}]))
    arms = "--content", 'same={"says": "hello"}', "--content", "empty={}", "--content", 'fine={"says": "hi"}'
    stakes = "--allocation", "best", "--value", 40, "--cost", "fine=1.5", "--guard", "cancellations"
    text = " ".join(cli("experiments", "create", "bags", "--placement", "extras", *arms, *stakes).stdout.split())
    assert all(words in text for words in ("Worth of one outcome 40", "fine 25.0% 1.5", "'cancellations' has come yet"))
    assert "The arm same shows just what the usual page does. The arm empty replaces the content with nothing" in text
    assert "The arm fine" not in text


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((), "needs a second arm"),
        (("--content", "new={}", "--metric", "upgrade"), "confirm that with --new-event"),
        (("--content", "new=Hello"), "needs JSON"),
        (("--content", "new=[1]"), "arms[1].content"),
        (("--offers", "new=nothing"), "no offer source 'nothing'"),
        (("--arm", "a", "--arm", "a"), "two arms are named 'a'"),
        (("--arm", "a", "--arm", "b", "--content", "c={}"), "not one of the arms"),
        (("--arm", "a=1000", "--arm", "b", "--traffic", 0.01), "'b' would get no visitors"),
    ],
)
def test_a_bad_design_is_named(cli, shop, options, message):
    assert message in cli("experiments", "create", "bags", "--placement", "extras", *options, status=2).stderr
