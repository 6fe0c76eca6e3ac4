"""Uplift models through the command, the API and the console: from a file or an experiment to a decision."""

import polars as pl
import pytest

import penchant
from penchant.storage.retention import prune_events
from penchant_models.errors import BadInput
from tests.past_experiment import run_experiment
from tests.shop import audience
from tests.trials import PEOPLE, PITCH_EFFECTS, trial

TRAIN = ["--arm", "ARM", "--control", "None", "--metric", "bought", "--segments", 3, "--name", "pitch"]


def saved(frame, tmp_path):
    frame.write_csv(tmp_path / "test.csv", separator=";")
    return tmp_path / "test.csv"


def test_a_file_becomes_decisions_rules_audiences_and_a_mailing_list(cli, server, shop, tmp_path):
    trained = cli.json("train", "uplift", saved(trial(8000), tmp_path), *TRAIN, "--value", 10, "--cost", "pitch=1")
    assert (trained["live"], trained["best_single_arm"]) == (True, "none")
    shop.site(
        [
            audience("pitch-them", "uplift.pitch.best_arm", "in", ["pitch"]),
            audience("spare", "uplift.pitch.effects.pitch", "<", -0.1),
        ]
    )
    assert "newer file" in cli("models", "retrain", "pitch", status=2).stderr
    found = cli.json("audiences", "find", "pitch")
    assert (found["name"], found["reach"]) == ("pitch-best", pytest.approx(0.35, abs=0.03))
    assert "stay" in cli("audiences", "export", "pitch-best", "--as", "sql").stdout
    cli("score", "pitch", saved(PEOPLE, tmp_path), "--out", tmp_path / "list.csv")
    scored = pl.read_csv(tmp_path / "list.csv")
    assert scored["effect_pitch"].to_list() == pytest.approx(PITCH_EFFECTS, abs=0.08)

    server.catch_up()
    decisions = [server.decide(features=person) for person in PEOPLE.to_dicts()]
    answers = [decision["uplift"]["pitch"] for decision in decisions]
    assert [(a["best_arm"], a["effects"]["pitch"], a["segment"]) for a in answers] == scored[:, 3:].rows()
    assert {"pitch-them", "pitch-best", "pitch-won-over"} == set(decisions[0]["audiences"])
    assert {"spare", "pitch-put-off"} == set(decisions[2]["audiences"])
    assert (answers[2]["reasons"][0]["value"], decisions[0]["unknown_features"]) == ("business", [])
    server.decide(features={"stay": "long"}, status=422)

    server.decide(session_id="s", features={"purpose": "business"})
    to_browser = server.decide(server.browser(assume_consent=True), session_id="s", explain=True)
    assert {reason["value"] for reason in to_browser["uplift"]["pitch"]["reasons"]} == {None}
    assert "pitch-them" in cli("models", "delete", "pitch", status=2).stderr
    for feature, value, words in [
        ("uplift.pitch.best_arm", ["pich"], "no arm"),
        ("uplift.pitch.effect", ["x"], "uplift.pitch.effects.pitch"),
        ("segment.pitch", ["won"], "won-over"),
    ]:
        with pytest.raises(BadInput, match=words):
            shop.site([audience("wrong", feature, "in", value)])


def test_effects_that_do_not_differ_end_with_status_3_and_the_arm_to_give(cli, tmp_path):
    rows = trial(6000, shares=(0.4, 0.2, 0.4)).filter(pl.col("arm") != "pitch")
    done = cli("train", "uplift", saved(rows.rename({"noise": "retention_1"}), tmp_path), *TRAIN, status=3)
    said = " ".join((done.stdout + done.stderr).split())
    assert "Give everybody gift." in said
    assert "and so used: retention_1" in said
    assert (
        "Missing: --control, --metric" in cli("train", "uplift", tmp_path / "test.csv", "--arm", "arm", status=2).stderr
    )
    assert "--experiment" in cli("train", "uplift", status=2).stderr


def test_an_experiment_is_learned_from_as_visitors_were_at_first_exposure(both_storages, cli, shop):
    run_experiment(shop, trial(2000))
    cli("experiments", "stop", "test")
    prune_events(shop.installation.database, shop.installation.settings, shop.installation.now())
    trained = cli.json("train", "uplift", "--experiment", "test", "--metric", "revenue", "--segments", 2)
    assert (trained["rows"], {driver["feature"] for driver in trained["drivers"]}) == (2000, set(PEOPLE.columns))
    effects = penchant.load("uplift").predict(PEOPLE)["effect_pitch"] / 30
    assert effects.to_list() == pytest.approx(PITCH_EFFECTS, abs=0.12)
    assert "--name" in cli("train", "uplift", "--experiment", "other", status=2).stderr
    assert cli.json("models", "retrain", "uplift", "--unattended")["live"]


def test_where_less_is_better_a_value_is_what_one_less_is_worth(cli, shop):
    run_experiment(shop, trial(2000), lower_is_better=True)
    assert cli.json("train", "uplift", "--experiment", "test", "--value", 40, "--segments", 2)["value"] == -40
    assert penchant.load("uplift").predict(PEOPLE)["best_arm"][::2].to_list() == ["usual", "pitch"]
