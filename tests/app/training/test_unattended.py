from dataclasses import replace
from datetime import timedelta

import numpy as np
import polars as pl
import pytest

from penchant.domain.versions import Gate
from penchant.operations import models
from penchant.training.baskets import BasketsTrainer
from penchant.training.comparison import Comparison
from penchant_models.estimates import Estimate
from tests.journals import ago, lines, listen, train, visits, write, write_sessions

pytestmark = pytest.mark.usefixtures("shared_fits")

ALONE = {"unattended": True}
QUICK = {"target": "bag", "depth": 2, "segments": 2}


def back_then(installation, days):
    return replace(installation, now=lambda: ago(days=days))


@pytest.mark.parametrize(("low", "passes"), [(0.1, True), (-0.0039, True), (-0.0041, False)])
def test_the_whole_interval_must_be_above_one_percent_worse(low, passes):
    comparison = Comparison("hit rate", "rows", 0.4, Estimate(value=0.2, low=low, high=0.3))
    assert comparison.is_no_worse == passes


def test_a_version_that_is_one_percent_worse_is_rarely_let_through():
    random, groups = np.random.default_rng(0), np.arange(3000) // 3
    let_through = 0
    for _ in range(300):
        gains = random.normal(-0.004, 0.2, 1000)[groups]
        let_through += Comparison.of("hit rate", "rows", np.full(3000, 0.4), gains, groups).is_no_worse
    assert let_through <= 15


def test_propensity_from_files_goes_live_or_waits_with_the_reason(installation):
    def unattended(frame, **options):
        return train(installation, "propensity", frame, ALONE, **QUICK, **options).version

    assert unattended(visits(4000)).live
    blurred = visits(4000, seed=1).with_columns(vague=pl.col("Stay") + pl.int_range(pl.len()) % 20)
    assert "version 1 may have seen" in unattended(blurred, drop=["Stay"]).waiting
    assert "lacks some of its features" in unattended(blurred.drop("Stay")).waiting
    assert "does not rule out being 1% worse" in unattended(visits(600, seed=2)).waiting
    assert unattended(visits(3000, seed=3, shifted=True)).live

    models.rollback(installation, "bag")
    promoted = models.promote(installation, "bag", 4)
    assert (promoted.waiting, promoted.paused) == (None, False)


def test_sessions_that_the_live_versions_file_may_have_held_are_no_evidence(installation):
    write_sessions(installation, visits(2000, shifted=True))
    train(installation, "propensity", visits(2000), **QUICK)
    assert "0 held-out sessions" in train(installation, "propensity", "journal", ALONE, target="bag").version.waiting


def orders(days_ago, partner, seed, count=1500):
    """Each of 40 teas goes with one cup."""
    random = np.random.default_rng(seed)
    rows = [
        (f"{seed}-{n}", (ago(days=days_ago) - timedelta(minutes=n)).replace(tzinfo=None), item)
        for n, tea in enumerate(random.integers(0, 40, count).tolist())
        for item in (f"tea{tea}", f"cup{(tea + partner) % 40}")
    ]
    return pl.DataFrame(rows, ["order", "date", "item"], orient="row")


@pytest.mark.parametrize(
    ("kind", "good", "poor"),
    [
        ("baskets", {"min_support": 0.002, "min_confidence": 0.1}, {"min_support": 0.002, "bar_right": ["cup*"]}),
        ("recommender", {"method": ["item_knn"], "blend": False}, {"method": ["best_sellers"]}),
    ],
)
def test_offers_are_compared_on_orders_after_the_live_versions_training(installation, kind, good, poor):
    old = orders(30, partner=0, seed=0)
    train(back_then(installation, 20), kind, old, **good)
    assert "may have seen them all" in train(installation, kind, old, ALONE, **good).version.waiting
    assert "no dates" in train(installation, kind, old.drop("date"), ALONE, **good).version.waiting
    same = pl.concat([old, orders(5, partner=0, seed=1)])
    assert "clearly worse" in train(installation, kind, same, ALONE, **poor).version.waiting
    changed = train(installation, kind, pl.concat([old, orders(5, partner=7, seed=1)]), ALONE, **good)
    assert changed.version.live
    assert any("On 750 customers and anonymous orders" in note for note in changed.fields["notes"])


def test_customer_values_are_compared_on_later_purchases(installation):
    random = np.random.default_rng(0)
    days = [(c, day) for c in range(600) for day in random.uniform(*((200, 400) if c < 300 else (0, 200)), 6).tolist()]
    write(installation, events=[{"customer_id": str(c), "at": ago(days=day), "value": 9.0 + c % 7} for c, day in days])
    train(back_then(installation, 190), "clv", "journal", as_of=ago(days=190).date(), holdout=False)
    new = train(installation, "clv", "journal", ALONE)
    assert (new.version.live, new.fields["customers"]) == (True, 600)


def test_similar_items_are_compared_on_what_sessions_looked_at(installation):
    def catalogue(group):
        return pl.DataFrame(
            {
                "id": range(120),
                "text": [f"thing word{'abcdefghijklmnopqrstuvwxyzABCD'[group(n)] * 3}{group(n)}" for n in range(120)],
            }
        )

    right, wrong = catalogue(lambda n: n // 4), catalogue(lambda n: n % 30)
    train(installation, "similar", wrong)
    assert "0 sessions" in train(installation, "similar", right, ALONE).version.waiting
    views = [{"session_id": str(n), "items": lines(str(n % 120), str(n % 120 ^ 1))} for n in range(200)]
    write(installation, events=[view | {"type": "view", "at": ago(days=1)} for view in views])
    assert train(installation, "similar", right, ALONE).version.live
    assert "clearly worse" in train(installation, "similar", wrong, ALONE).version.waiting


def test_a_version_that_went_live_meanwhile_stays_and_a_failed_gate_is_announced(installation, monkeypatch, request):
    heard, data, fit = listen(installation, request), orders(30, 0, 0, count=200), BasketsTrainer.train
    for _ in range(2):
        train(installation, "baskets", data)

    def while_somebody_promotes(trainer, run):
        trained = fit(trainer, run)
        assert run.live.version.version == 2
        models.promote(installation, "baskets", 1)
        return trained

    monkeypatch.setattr(BasketsTrainer, "train", while_somebody_promotes)
    assert "Version 1 went live while" in train(installation, "baskets", data, ALONE).version.waiting
    monkeypatch.setattr(
        BasketsTrainer, "train", lambda *given: replace(fit(*given), gate=Gate(passed=False, reason="No."))
    )
    train(installation, "baskets", data, ALONE)
    assert heard("model.gate_failed") == [{"model": "baskets", "kind": "baskets", "version": 4, "reason": "No."}]
