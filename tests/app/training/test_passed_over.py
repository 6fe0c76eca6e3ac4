"""Retraining and drift correct for what a placement showed."""

import numpy as np
import polars as pl
import pytest

from penchant.operations import models
from penchant.training.propensity import drift
from penchant.training.propensity.passed_over import corrected
from penchant_models.propensity.batch import score
from tests.journals import ago, lines, train, visits, write
from tests.shop import Shop


def sessions(installation, rows, model):
    """The bag is shown for stays over 10 days. The others, who would buy it at 40%, do so at 12%."""
    random, decisions, events, at = np.random.default_rng(1), [], [], ago(days=2)
    for number, stay in enumerate(random.integers(1, 30, rows).tolist()):
        session = {"session_id": f"s{number}", "at": at}
        chance = 0.7 if stay > 20 else 0.4
        offer = {"item": "Bag", "source": model} if stay > 10 else {"item": "seat", "source": "seats"}
        shown = {"placement": "slot", "experience": "usual", "offers": [offer], "scores": {model: chance}}
        decisions.append(session | shown | {"features": {"stay": stay}})
        if random.random() < chance * (1 if stay > 10 else 0.3):
            events.append(session | {"items": lines("bag")})
    write(installation, decisions, events)


def test_those_who_were_not_shown_an_item_keep_their_score_and_raise_no_alarm(installation):
    stay, draws = visits(3000)["Stay"], np.random.default_rng(2).random(3000)
    file = pl.DataFrame({"Stay": stay, "bag": draws < np.where(stay > 20, 0.7, 0.4)})
    train(installation, "propensity", file, target="bag", offer="bag", depth=2, segments=2)
    sessions(installation, 4000, "bag")
    report = drift.compare(models.stored(installation, "bag"), installation.now(), 7, None)
    assert report.conversion
    assert not report.alarms

    result = train(installation, "propensity", "journal", target="bag", offer="bag", depth=2, segments=2)
    assert any("were shown other offers than bag" in note for note in result.notes)
    retrained = models.stored(installation, "bag", 2).scorer
    assert score(retrained, pl.DataFrame({"Stay": range(1, 11)})).scores.mean() == pytest.approx(0.4, abs=0.05)


def test_only_a_list_that_the_item_could_have_won_passes_a_session_over(both_storages, installation):
    Shop(installation).propensity("bags_%", "bag")
    at, seat = ago(days=2), [{"item": "seat", "source": "seats"}]
    bag = [{"item": "bag", "source": "bags_%", "shown_chance": 0.99}]
    kinds = {
        "shown": {"offers": bag},
        "passed over": {"offers": seat},
        "pinned": {"offers": [{"item": "bag", "source": "pinned"}]},
        "in the cart": {"offers": seat, "cart": ["bag"]},
        "no offers": {},
        "elsewhere": {"offers": seat, "placement": "other"},
    }
    rows = [(f"{kind} {number}", kind, number) for kind in kinds for number in range(100)]
    usual = {"at": at, "placement": "slot", "experience": "usual", "scores": {"other": 0.1, "bags_%": 0.7}}
    later = [usual | {"session_id": f"passed over {number}", "at": ago(days=1), "offers": bag} for number in range(9)]
    write(installation, [*(usual | {"session_id": session} | kinds[kind] for session, kind, _ in rows), *later])
    labelled = pl.DataFrame(rows, ["session_id", "kind", "number"], orient="row").with_columns(
        at=pl.lit(at),
        weight=1.0,
        bought=pl.col("number") < pl.when(kind="shown").then(70).otherwise(35),
    )
    weighed, _ = corrected(models.stored(installation, "bags_%"), labelled)
    weights = dict(weighed.filter("bought").group_by("kind").agg(pl.mean("weight")).iter_rows())
    assert weights == pytest.approx(dict.fromkeys(kinds, 1) | {"passed over": 2})
