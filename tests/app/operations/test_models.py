import signal
import subprocess
import sys
from dataclasses import replace
from datetime import timedelta

import polars as pl
import pytest
from sqlalchemy import func, select, update

from penchant.domain.placements import Experience, Placement
from penchant.domain.reading import ReadOptions
from penchant.domain.versions import Gate
from penchant.operations import models, site, training
from penchant.storage.lifetime import customer_values
from penchant.storage.models import model_versions, version_parts
from penchant.training.clv import ClvTrainer
from penchant.training.kinds import TRAINERS
from penchant_models.lifetime.simulate import simulate_purchases
from penchant_models.simulated.bookings import simulate_bookings

CUSTOMERS = 300


@pytest.fixture(scope="module")
def log(tmp_path_factory):
    path = tmp_path_factory.mktemp("data") / "log.csv"
    simulate_purchases(CUSTOMERS).write_csv(path)
    return path


def states(cli):
    return {version["version"]: version["live"] for version in cli.json("models", "list")}


def count(installation, column):
    with installation.database.read() as connection:
        return connection.scalar(select(func.count(column.distinct())))


def test_rollback_walks_back_through_the_versions_that_were_live(both_storages, cli, log):
    for options in ([], ["--no-promote"], [], []):
        cli("train", "clv", log, *options)
    assert states(cli) == {1: False, 2: False, 3: False, 4: True}
    assert [cli.json("models", "rollback", "clv")["version"] for _ in range(2)] == [3, 1]
    assert "no earlier live version" in cli("models", "rollback", "clv", status=2).stderr
    assert cli.json("models", "promote", "clv", 2)["live"]


def test_old_versions_are_pruned_but_for_the_live_one_and_its_forerunner(
    both_storages, installation, cli, log, monkeypatch
):
    monkeypatch.setenv("PENCHANT_VERSIONS_KEPT", "2")
    for options in [[]] * 3 + [["--no-promote"]] * 4:
        cli("train", "clv", log, *options)
    assert states(cli) == {2: False, 3: True, 6: False, 7: False}
    assert count(installation, customer_values.c.version_id) == count(installation, version_parts.c.version_id) == 4


def test_a_version_that_fails_its_gate_never_goes_live(cli, log, monkeypatch):
    cli("train", "clv", log)
    train, refused = ClvTrainer.train, Gate(passed=False, reason="It is no good.")
    monkeypatch.setattr(ClvTrainer, "train", lambda trainer, run: replace(train(trainer, run), gate=refused))
    assert "It is no good." in cli("train", "clv", log, "--json", status=3).stderr
    assert "It is no good." in cli("models", "promote", "clv", 2, status=2).stderr
    assert states(cli) == {1: True, 2: False}


KILLED_ONCE_STORED = """
import os, signal
from penchant.cli.main import main
from penchant.storage import models
models.number_draft = lambda *_: os.kill(os.getpid(), signal.SIGKILL)
main()
"""


def test_a_killed_training_changes_nothing_and_its_draft_is_cleared_later(both_storages, installation, cli, log):
    cli("train", "clv", log)
    killed = subprocess.run([sys.executable, "-c", KILLED_ONCE_STORED, "train", "clv", log], capture_output=True)
    assert killed.returncode == -signal.SIGKILL
    assert (states(cli), count(installation, customer_values.c.version_id)) == ({1: True}, 2)

    models.prune(replace(installation, now=lambda: installation.now() + timedelta(days=2)), "clv")
    assert (states(cli), count(installation, customer_values.c.version_id)) == ({1: True}, 1)


def test_a_name_belongs_to_one_kind(cli, log):
    cli("train", "clv", log, "--name", "shop")
    assert "is a clv model" in cli("train", "baskets", log, "--name", "shop", status=2).stderr


def test_a_version_in_a_later_format_is_refused(installation, cli, log):
    for _ in range(2):
        cli("train", "clv", log)
    with installation.database.write() as connection:
        connection.execute(update(model_versions).values(format=999))
    for command in ("models", "show", "clv"), ("models", "promote", "clv", 1), ("models", "retrain", "clv"):
        assert "Upgrade Penchant" in cli(*command, status=2).stderr
    assert states(cli) == {1: False, 2: True}


def test_deleting_a_model_leaves_none_of_its_rows(installation, cli, log):
    cli("train", "clv", log)
    cli("models", "delete", "clv")
    assert (states(cli), count(installation, customer_values.c.version_id)) == ({}, 0)


def test_retraining_replaces_unused_audiences_and_says_that_it_kept_those_in_use(installation, tmp_path):
    bookings = simulate_bookings(4000)

    def learn(shift):
        shifted = bookings.select(pl.col("trip_length", "days_to_travel") + shift, "party_size", bought="hotel")
        shifted.write_csv(tmp_path / "b.csv")
        options = TRAINERS["propensity"].options(target="bought")
        path = str(tmp_path / "b.csv")
        return training.train(installation, "propensity", path, ReadOptions(), options, training.Publishing())

    learn(shift=0)
    first = site.current(installation).audiences
    used = next(audience for audience in first if audience.rule.matches({"trip_length": 9, "party_size": 4}))
    term = {"axis": {"fact": "segment.bought", "levels": ["gone"]}, "gains": [[0, 1], [1, 0], [1, 0]]}
    pick = {
        "experiment": "own",
        "arm": "b",
        "policy": {"arms": ["a", "b"], "base": [0, 0], "terms": [term], "doubt": 1},
    }
    picked = Experience(name="own-b", picks=[pick])
    experiences = (Experience(name="pitch", audience=used.name), picked, Experience(name="usual"))
    site.save_placement(installation, Placement(name="summary", experiences=experiences))

    notes = learn(shift=2).fields["notes"]
    assert any("own shipped in the placement summary goes by the segment gone" in note for note in notes)
    second = site.current(installation).audiences
    assert used in second
    assert any(f"{used.name} keeps its rule, since it is in use" in note for note in notes)
    assert second != first

    models.rollback(installation, "bought")
    assert site.current(installation).audiences == first
