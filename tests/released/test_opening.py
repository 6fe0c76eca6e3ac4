"""What a release stored opens whole: today's code gives the answers that the release itself gave.

An answer may gain fields. One that changes on purpose is adapted in `questions.py`, and needs a line in the changelog.
"""

import gzip
import json
import lzma
import math
import sqlite3
import subprocess
import tarfile
from contextlib import closing
from datetime import datetime
from itertools import islice

import pytest
import time_machine

from penchant.domain.settings import Settings
from penchant.operations.installation import Installation
from tests.released import RELEASE
from tests.released.questions import ask, ask_of_redis
from tests.services import program, share_the_clock


def differences(recorded, found, where=""):
    """Each place where `found` lacks or changes something that was recorded. Scores are in single precision."""
    if isinstance(recorded, dict) and isinstance(found, dict):
        for name, value in recorded.items():
            yield from (
                differences(value, found[name], f"{where}/{name}") if name in found else [f"{where} lacks {name}"]
            )
    elif isinstance(recorded, list) and isinstance(found, list):
        if len(recorded) != len(found):
            yield f"{where} had {len(recorded)} entries, and has {len(found)}"
        else:
            for place, pair in enumerate(zip(recorded, found, strict=True)):
                yield from differences(*pair, f"{where}/{place}")
    elif found != recorded and not (isinstance(recorded, float) and found == pytest.approx(recorded, 1e-5, 1e-7)):
        yield f"{where} was {recorded!r}, and is {found!r}"


def ranked_by_profit(recorded):
    """Makes of the recorded offer rules, wherever they stand, what the migration should."""
    if isinstance(recorded, dict) and "margin_boost" in recorded:
        recorded["rank_by"] = "profit" if recorded.pop("margin_boost") else None
    for part in recorded.values() if isinstance(recorded, dict) else recorded if isinstance(recorded, list) else ():
        ranked_by_profit(part)


def check_reordered_offers(recorded, answers):
    """Takes out of the record the lists that are now shuffled or ranked by profit, and checks the latter."""
    items = {row["item"]: row for row in recorded["table items"]}
    for topic in (topic for topic in recorded if topic.startswith("decisions on")):
        for then, now in zip(recorded[topic], answers[topic], strict=True):
            if now.get("explored"):
                assert len(then.pop("offers")) == len(now["offers"])
            elif topic == "decisions on summary" and now["experience"]["name"] == "usual":
                chances = {offer["item"]: offer["score"] for offer in now["offers"]}
                profits = [chance * items[item]["price"] * items[item]["margin"] for item, chance in chances.items()]
                assert profits == sorted(profits, reverse=True)
                boosted = {offer["item"]: offer["score"] for offer in then.pop("offers") if offer["item"] in chances}
                assert boosted
                assert boosted == pytest.approx({i: chances[i] * (1 + 2 * items[i]["margin"]) for i in boosted}, 1e-5)


def use_postgres(request, monkeypatch):
    url = request.getfixturevalue("postgres").new_database()
    monkeypatch.setenv("PENCHANT_DATABASE_URL", url)
    share_the_clock(monkeypatch)
    return url


@pytest.fixture(params=["home", "dump", "backup-on-sqlite", "backup-on-postgres"])
def stored(request, monkeypatch, tmp_path, cli):
    """The record of the release's answers, with its installation in place and the clock where it stood."""
    recorded = json.loads(gzip.decompress((RELEASE / "answers.json.gz").read_bytes()))
    for stranger in "customer token", "erased customer":  # These send no feature, and now get no segment.
        recorded["answers"][stranger]["propensity"]["hotel"]["segment"] = None
    for topic in "placements list", "site file":  # The winner that lay over this placement is now written into it.
        [summary] = (placement for placement in recorded["answers"][topic] if placement["name"] == "summary")
        for experience in summary["experiences"]:
            experience["content"] = {"headline": "Stay"}
    ranked_by_profit(recorded["answers"])
    monkeypatch.setattr("penchant.serving.best_sellers.FEWEST_ORDERS", math.inf)  # so that the stored ones are served
    with time_machine.travel(datetime.fromisoformat(recorded["at"])):
        if request.param == "home":
            with tarfile.open(RELEASE / "home.tar.xz") as archive:
                archive.extractall(tmp_path, filter="data")
        elif request.param == "dump":
            command = [program("psql"), "--set", "ON_ERROR_STOP=1", use_postgres(request, monkeypatch)]
            statements = lzma.decompress((RELEASE / "postgres.sql.xz").read_bytes())
            subprocess.run(command, input=statements, stdout=subprocess.DEVNULL, check=True)
            redis = request.getfixturevalue("redis_server")
            monkeypatch.setenv("PENCHANT_REDIS_URL", redis.url())
            with redis.client() as client:
                client.flushall()
                for key, value in recorded["redis"].items():
                    client.set(key, bytes.fromhex(value), ex=1800)
        else:
            if request.param == "backup-on-postgres":
                use_postgres(request, monkeypatch)
            cli("restore", RELEASE / "penchant.backup")
            recorded["answers"]["jobs"] = []  # a backup holds none
        yield recorded


def test_an_arm_that_favoured_margins_is_ranked_by_profit(tmp_path, cli):
    with tarfile.open(RELEASE / "home.tar.xz") as archive:
        archive.extractall(tmp_path, filter="data")
    with closing(sqlite3.connect(next(tmp_path.rglob("penchant.db")))) as old, old:
        old.execute("UPDATE experiments SET document = replace(document, ?, ?)", ['_boost":0.0', '_boost":3.0'])
    arms = cli.json("experiments", "read", "pay-later")["experiment"]["arms"]
    assert arms[1]["offers"]["rank_by"] == "profit"


def test_an_installation_of_the_release_gives_the_same_answers(stored, cli, tmp_path):
    installation = Installation.open(Settings(), "tester")
    with closing(installation.database):
        recorded, answers = stored["answers"], ask(installation, cli, stored["given"], tmp_path)
        if installation.settings.redis_url:
            recorded |= stored["answers with redis"]
            answers |= ask_of_redis(installation, stored["given"])
    check_reordered_offers(recorded, answers)
    changes = [line for topic in recorded for line in islice(differences(recorded[topic], answers[topic], topic), 3)]
    assert not changes, "\n".join(changes)


@pytest.mark.parametrize("stored", ["home"], indirect=True)
def test_a_version_of_the_release_is_not_replaced_by_one_that_knows_less(stored, cli):
    for model in "baskets", "clv", "recommender":
        assert "penchant orders import" in cli("models", "retrain", model, status=3).stderr
