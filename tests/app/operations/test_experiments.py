from dataclasses import replace
from datetime import UTC, datetime, timedelta
from itertools import count

import numpy as np
import polars as pl
import pytest
from scipy import stats
from sqlalchemy import delete, func, select

from penchant.domain.errors import Conflict
from penchant.domain.events import Voiding
from penchant.domain.experiments import Design
from penchant.domain.placements import Site
from penchant.operations import site
from penchant.operations.events import void
from penchant.operations.experiments import lifecycle, planning
from penchant.operations.experiments.lifecycle import Shipping, Widening
from penchant.operations.experiments.planning import Planning
from penchant.operations.experiments.readouts import Projecting, project, read
from penchant.operations.experiments.summary import of_reading
from penchant.serving.watcher import Watcher
from penchant.storage import exposures, journal, tallies
from penchant.storage.decisions import add_decisions
from penchant.storage.events import EventRow, events
from penchant.storage.intake import add_events
from penchant.storage.retention import prune_events, prune_orders
from penchant_models.errors import BadInput
from penchant_models.experiments.analysis import analyze
from penchant_models.experiments.config import AnalysisConfig
from tests.shop import arm_for

START = datetime(2026, 3, 2, 14, 30, tzinfo=UTC)
DAY = timedelta(days=1)
RULE = {"any": [{"all": [{"feature": "nights", "op": ">", "value": 6}]}]}
ARMS = [{"name": "control"}, {"name": "new", "content": {"headline": "Add a bag"}}]
VISITORS = [f"v{number}" for number in range(2000)]


class Shop:
    """An installation with a clock that the test sets, and a journal that it writes."""

    def __init__(self, installation):
        self.now = START
        self.installation = replace(installation, now=lambda: self.now)
        placements = [{"name": name, "experiences": [{"name": "usual"}]} for name in ("extras", "home")]
        site.apply(self.installation, Site(audiences=[{"name": "long", "rule": RULE}], placements=placements))
        self.ids = count()

    def design(self, name="test", **fields):
        return Design(**{"name": name, "placement": "extras", "arms": ARMS, **fields})

    def start(self, name="test", **fields):
        lifecycle.save(self.installation, self.design(name, **fields))
        return lifecycle.start(self.installation, name)

    def expose(self, experiment, visits):
        """Each visit is (visitor, days after START), and then perhaps segment, value bin and covariate."""
        enrolled = [(experiment.enrol(visitor), visitor, START + day * DAY, *rest) for visitor, day, *rest in visits]
        with self.installation.database.write() as connection:
            exposures.record(connection, [experiment.exposure(*visit) for visit in enrolled if visit[0]])

    def send(self, events):
        """Each event is (visitor, days after START, type, value)."""
        rows = []
        for visitor, day, kind, value in events:
            at = START + day * DAY
            rows.append(
                EventRow(id=str(next(self.ids)), type=kind, at=at, received_at=at, value=value, visitor_id=visitor)
            )
        with self.installation.database.write() as connection:
            add_events(connection, rows)

    def sell(self, experiment, visitors, day, every):
        """One visitor in `every[arm]` buys for 50."""
        self.expose(experiment, [(visitor, day) for visitor in visitors])
        arms = {visitor: arm_for(experiment, visitor) for visitor in visitors}
        buyers = [v for place, (v, arm) in enumerate(arms.items()) if arm and place % every[arm.name] == 0]
        self.send([(visitor, day + 0.01, "purchase", 50.0) for visitor in buyers])

    def count(self, table):
        with self.installation.database.read() as connection:
            return connection.scalar(select(func.count()).select_from(table))


@pytest.fixture
def shop(installation):
    return Shop(installation)


def test_the_sums_made_in_sql_equal_a_count_of_each_visitor_on_each_day(shop, both_storages):
    metrics = {
        "revenue": pl.col("value").filter(type="purchase").sum(),
        "conversion": ((pl.col("type") == "purchase") & (pl.col("value") >= 0)).any(),
        "click": (pl.col("type") == "click").any(),
        "count:click": (pl.col("type") == "click").sum(),
    }
    experiment = shop.start(metric="revenue", also=["click", "count:click"], covariate="spend")
    other = shop.start("other", placement="home")
    random = np.random.default_rng(0)
    visits = pl.DataFrame(
        {
            "visitor": random.choice(VISITORS[:600], 1500),
            "first": np.sort(random.uniform(0, 4, 1500)),
            "segment": random.choice(["short", "long"], 1500),
            "bin": None,
            "x": pl.Series(random.normal(9, 3, 1500)).scatter(range(0, 1500, 7), None),
        }
    )
    events = pl.DataFrame(
        {
            "visitor": random.choice(VISITORS[:700], 4000),
            "at": random.uniform(-1, 5, 4000),
            "type": random.choice(["purchase", "click", "view"], 4000),
            "value": random.choice([-20, 0, 1e-200, 20, 35.5, 400], 4000),
        }
    )
    for part in visits.iter_slices(500):
        shop.expose(experiment, part.rows())
    shop.expose(other, visits.rows())
    shop.send(events.rows())
    for day in (1.5, 2.2, 2.7):  # each keeps the days that are past, and the next builds on them
        shop.now = START + day * DAY
        read(shop.installation, "test")
    shop.now = START + 3.5 * DAY
    reading = read(shop.installation, "test")

    def counted_by_hand(metric, day):
        first = visits.unique("visitor", keep="first").filter(pl.col("first") < day)
        after = events.join(first, on="visitor").filter(pl.col("at").is_between(pl.col("first"), day))
        outcomes = after.with_columns(pl.col("value").round(6)).group_by("visitor").agg(y=metrics[metric])
        arm = pl.col("visitor").map_elements(lambda visitor: arm_for(experiment, visitor).name, pl.String)
        table = first.join(outcomes, on="visitor", how="left").with_columns(
            pl.col("y").cast(float).fill_null(0), arm=arm
        )
        return analyze(table, AnalysisConfig(arm="arm", control="control", metric="y", covariate="x", by=["segment"]))

    assert [each.metric for each in (*reading.comparisons, *reading.other_metrics)] == list(metrics)
    for comparison in (*reading.comparisons, *reading.other_metrics):
        for look in comparison.looks:
            (expected,) = counted_by_hand(comparison.metric, min(look.day, 3.5)).comparisons
            assert look.visitors == expected.visitors + expected.control_visitors
            assert (look.difference, look.variance_removed) == pytest.approx(
                (expected.difference, expected.variance_removed), abs=1e-7
            )
            wider = stats.t.isf(stats.norm.sf(look.bound), look.visitors) / stats.t.isf(0.025, look.visitors)
            assert look.high - look.low == pytest.approx(wider * (expected.high - expected.low), rel=0.005)
    assert [(each.level, each.mean) for each in reading.breakdown] == [
        (each.level, pytest.approx(each.mean)) for each in counted_by_hand("revenue", 3.5).breakdown
    ]


def test_raising_traffic_keeps_every_arm_and_the_sample_ratio(shop, both_storages):
    narrow = shop.start(traffic=0.1)
    shop.expose(narrow, [(visitor, 0.5) for visitor in VISITORS])
    shop.now += DAY
    wide = lifecycle.widen(shop.installation, "test", Widening(traffic=0.6))
    shop.expose(wide, [(visitor, 1.5) for visitor in VISITORS])
    shop.now += DAY
    assert all(arm_for(wide, visitor) == arm_for(narrow, visitor) for visitor in VISITORS if narrow.enrol(visitor))
    reading = read(shop.installation, "test")
    assert [look.visitors for look in reading.comparisons[0].looks[:2]] == pytest.approx([200, 1200], abs=50)
    assert reading.sample_ratio.status == "ok"
    with pytest.raises(Conflict, match="cannot fall"):
        lifecycle.widen(shop.installation, "test", Widening(traffic=0.5))


@pytest.mark.parametrize(
    "change",
    [
        {"arms": [ARMS[0], ARMS[1] | {"weight": 2}]},
        {"arms": [ARMS[0], ARMS[1] | {"content": {}}]},
        {"audience": "long"},
        {"metric": "revenue"},
        {"planned_days": 7},
        {"alpha": 0.1},
        {"covariate": "nights"},
    ],
)
def test_a_change_that_would_bias_a_running_test_is_refused(shop, change):
    running = shop.start()
    with pytest.raises(Conflict, match="would bias it"):
        lifecycle.save(shop.installation, shop.design(**change))
    assert lifecycle.get(shop.installation, "test") == running


def test_a_running_tests_audience_and_placement_are_held(shop):
    shop.start(audience="long")
    with pytest.raises(Conflict, match="would bias"):
        site.apply(shop.installation, Site(placements=[{"name": "extras", "experiences": [{"name": "other"}]}]))
    with pytest.raises(Conflict, match="used by the experiment"):
        site.delete_audience(shop.installation, "long")
    with pytest.raises(Conflict, match="Stop it first"):
        shop.start("second")
    with pytest.raises(Conflict, match="Stop it first"):
        lifecycle.delete(shop.installation, "test")
    assert lifecycle.save(shop.installation, shop.design(audience="long", description="Why")).state == "running"


def test_a_stopped_test_cannot_restart_and_its_id_is_never_used_again(shop, both_storages):
    first = shop.start()
    assert arm_for(lifecycle.stop(shop.installation, "test"), "v1") is None
    with pytest.raises(Conflict, match="create a new one"):
        lifecycle.start(shop.installation, "test")
    lifecycle.delete(shop.installation, "test")
    assert shop.start().id > first.id


def test_retention_changes_no_readout(shop, both_storages):
    shop.sell(shop.start(traffic=0.5), VISITORS, 0.5, {"control": 10, "new": 5})
    shop.send([("never-enrolled", 0.5, "purchase", 1.0)])
    shop.now += (shop.installation.settings.order_days + 10) * DAY
    before, sent = read(shop.installation, "test"), shop.count(events)
    for prune in prune_events, prune_orders:
        prune(shop.installation.database, shop.installation.settings, shop.now)
    assert (read(shop.installation, "test"), shop.count(events)) == (before, sent - 1)

    lifecycle.stop(shop.installation, "test")
    final = read(shop.installation, "test")
    for prune in prune_events, prune_orders:
        prune(shop.installation.database, shop.installation.settings, shop.now)
    assert (shop.count(events), shop.count(exposures.exposures)) == (0, 0)
    assert read(shop.installation, "test") == final
    assert final.comparisons[0].mean == before.comparisons[0].mean > 0


@pytest.mark.parametrize("allocation", ["fixed", "best"])
def test_a_stopped_test_follows_a_void_until_its_journal_is_pruned(shop, allocation):
    installation, running = shop.installation, shop.start(allocation=allocation)
    shop.expose(running, [(visitor, 0.5) for visitor in VISITORS[:200]])
    buyers = [visitor for visitor in VISITORS[:200] if running.enrol(visitor).position][:20]
    shop.send([(visitor, 0.6, "purchase", 50.0) for visitor in buyers])
    shop.now += DAY
    lifecycle.stop(installation, "test")

    def after_voiding(visitor, **options):
        stale = void(installation, Voiding(visitor=[visitor], **options)).stale_readouts
        compared = read(installation, "test").comparisons[0]
        return round(compared.mean * compared.visitors), stale

    assert after_voiding(buyers[0], dry_run=True) == (20, [])
    assert after_voiding(buyers[0]) == (19, [])
    shop.now += installation.settings.journal_days * DAY
    assert after_voiding(buyers[1]) == (19, ["test"])
    prune_events(installation.database, installation.settings, shop.now)
    shop.now = START + 2 * DAY  # as if the retention had been raised since
    assert after_voiding(buyers[2]) == (19, ["test"])


def test_shipping_keeps_a_holdback_that_measures_the_decay(shop, both_storages):
    running = shop.start(planned_days=14)
    with pytest.raises(Conflict, match="name it"):
        lifecycle.ship(shop.installation, "test", Shipping())
    shop.sell(running, VISITORS, 0.5, {"control": 10, "new": 2})
    shop.now += 2 * DAY
    from_test = project(shop.installation, "test", Projecting())
    assert (from_test.source, from_test.daily_visitors) == ("test", 1000)
    assert from_test.per_visitor.low < 20 < from_test.per_visitor.high

    shipped = lifecycle.ship(shop.installation, "test", Shipping(holdback=0.2))
    held = [visitor for visitor in VISITORS if arm_for(shipped, visitor).name == "control"]
    assert len(held) == pytest.approx(400, abs=50)
    assert {arm_for(running, visitor).name for visitor in held} == {"control"}
    assert shipped.enrol(None) is None
    assert project(shop.installation, "test", Projecting()).source == "test"

    shop.sell(shipped, VISITORS, 2.5, {"control": 10, "new": 5})
    shop.now += DAY
    later = project(shop.installation, "test", Projecting())
    assert (later.source, later.test_effect_left) == ("holdback", pytest.approx(0.25, abs=0.1))
    assert later.earned.low < 5 * 1600 < later.earned.high
    assert read(shop.installation, "test").comparisons[0].difference == pytest.approx(from_test.per_visitor.value / 50)

    with pytest.raises(Conflict, match="End its holdback"):
        shop.start("next")
    ended = lifecycle.end_holdback(shop.installation, "test")
    assert ended.enrol(held[0]) is None
    lifecycle.start(shop.installation, "next")
    with pytest.raises(Conflict, match="'next' is being measured"):
        lifecycle.stop(shop.installation, "test")


def test_a_projection_allows_for_the_traffic_that_was_enrolled(shop):
    visitors = [f"v{number}" for number in range(8000)]
    shop.sell(shop.start(traffic=0.1), visitors[:4000], 0.5, {"control": 10, "new": 2})
    shop.now += DAY
    wide = lifecycle.widen(shop.installation, "test", Widening(traffic=0.5))
    shop.sell(wide, visitors[4000:], 1.5, {"control": 10, "new": 2})
    shop.now += DAY
    assert project(shop.installation, "test", Projecting()).daily_visitors == pytest.approx(4000, rel=0.05)


def test_a_projection_counts_the_visitors_whose_window_is_open(shop):
    test = shop.start(allocation="best", window_hours=24)
    for day in 0, 1:
        shop.sell(test, VISITORS[day::2], day + 0.5, {"control": 10, "new": 2})
    shop.now += 2 * DAY
    assert read(shop.installation, "test").adapting.waiting == 1000
    assert project(shop.installation, "test", Projecting()).daily_visitors == pytest.approx(1000)


def test_past_days_are_added_up_again_when_their_rows_or_the_metrics_change(shop, both_storages, monkeypatch):
    experiment, skipped, cells = shop.start(), [], tallies.cells
    monkeypatch.setattr(
        tallies, "cells", lambda *given, after_day: skipped.append(after_day) or cells(*given, after_day)
    )
    shop.sell(experiment, VISITORS[:100], 0.5, {"control": 1, "new": 1})
    shop.now += 2.5 * DAY

    def visitors_and_revenue():
        revenue = read(shop.installation, "test").other_metrics[0]
        sums = revenue.mean * revenue.visitors + revenue.control_mean * revenue.control_visitors
        return revenue.visitors + revenue.control_visitors, round(sums)

    assert [visitors_and_revenue(), visitors_and_revenue()] == [(100, 5000)] * 2
    shop.send([(VISITORS[0], 1.5, "purchase", 7.0)])
    assert visitors_and_revenue() == (100, 5007)
    with shop.installation.database.write() as connection:
        connection.execute(delete(exposures.exposures).filter_by(visitor_id=VISITORS[0]))
    assert visitors_and_revenue() == (99, 4950)
    lifecycle.save(shop.installation, shop.design(also=["count:purchase"]))
    assert read(shop.installation, "test").other_metrics[-1].mean == 1
    assert skipped == [0, 2, 0, 0, 0]


def test_a_projection_from_part_of_a_day_says_so(shop):
    shop.sell(shop.start(), VISITORS, 0.1, {"control": 10, "new": 2})
    shop.now += DAY / 2
    assert "under a day" in project(shop.installation, "test", Projecting()).notes[0]
    assert project(shop.installation, "test", Projecting(daily_visitors=100)).notes == []


def test_a_covariate_that_nobody_has_is_pointed_out(shop):
    shop.sell(shop.start(covariate="nihgts"), VISITORS, 0.5, {"control": 10, "new": 5})
    shop.now += DAY
    assert "nihgts was missing" in list(of_reading(read(shop.installation, "test")))[-1].text


@pytest.mark.parametrize(
    ("shipping", "message"),
    [({"arm": "control"}, "is the control"), ({"arm": "x"}, "no arm 'x'"), ({"arm": "new", "holdback": 0.2}, "to 10%")],
)
def test_what_cannot_be_shipped_is_named(shop, shipping, message):
    shop.start(arms=[ARMS[0], ARMS[1] | {"weight": 9}])
    with pytest.raises(BadInput, match=message):
        lifecycle.ship(shop.installation, "test", Shipping(**shipping))


@pytest.mark.parametrize("enough", [10**6, 1500])
def test_a_plan_from_the_journal(shop, both_storages, monkeypatch, enough):
    monkeypatch.setattr("penchant.storage.visits.ENOUGH_DECISIONS", enough)
    with pytest.raises(BadInput, match="fewer than three"):
        planning.plan(shop.installation, Planning(placement="extras"))
    empty = dict.fromkeys(["cart", "offers", "degraded"], ()) | {
        "features": {},
        "versions": {},
        "scores": {},
        "segments": {},
    }
    rows = [
        {"id": str(n), "at": START + n // 400 * DAY, "session_id": "s", "visitor_id": f"v{n}", "placement": "extras"}
        | {"holdback": False, "audiences": ["long"] if n % 2 else ["longer"], **empty}
        for n in range(2800)
    ]
    with shop.installation.database.write() as connection:
        add_decisions(connection, [journal.encode(row) for row in rows])
    shop.send([(f"v{n}", n // 400 + (0.01 if n % 4 == 1 else -0.01), "purchase", 30.0) for n in range(2800)])
    shop.now += 7 * DAY

    def planned(**options):
        found = planning.plan(shop.installation, Planning(placement="extras", **options))
        return found.is_rate, found.baseline, found.detectable[0].units

    assert planned() == pytest.approx((True, 0.25, 2800), rel=0.08)
    assert planned(audience="long", metric="revenue") == pytest.approx((False, 15, 1400), rel=0.08)
    of_page = planned(audience="long", metric="revenue", daily_visitors=1000)
    assert of_page == pytest.approx((False, 15, 3500), rel=0.08)


def test_a_metric_that_no_event_can_have_is_refused(shop):
    shop.send([("v", 0, "upgrade", 1.0), ("v", 0, "carts", 1.0)])
    misspelt = {"revenu": "revenue", "Clicks": "click", "value:upgrad": "value:upgrade", "cont:click": "count:click"}
    for typed, meant in (misspelt | {"value:revenue": "revenue"}).items():
        for design in {"metric": typed}, {"also": [typed]}, {"guard": typed}:
            with pytest.raises(BadInput, match=f"Did you mean '{meant}'"):
                lifecycle.save(shop.installation, shop.design(**design), new_event=True)
    for seen in "count:upgrade", "carts", "refund":
        lifecycle.save(shop.installation, shop.design(metric=seen))
    with pytest.raises(BadInput, match="No event of the type 'review' has come"):
        lifecycle.save(shop.installation, shop.design(metric="review"))
    lifecycle.save(shop.installation, shop.design(metric="review"), new_event=True)
    assert lifecycle.save(shop.installation, shop.design(metric="review", description="Why")).description == "Why"


def test_a_planned_test_says_whom_it_counts_and_enrols_nobody_after_its_end(shop, monkeypatch):
    def said():
        return " ".join(getattr(block, "text", "") for block in of_reading(read(shop.installation, "test")))

    monkeypatch.setattr(shop.installation.database.clock, "now", lambda: shop.now)
    running, watcher = shop.start(planned_days=2), Watcher(shop.installation.database, 0, "penchant")
    for day, visitors in (0.5, VISITORS[:500]), (1.2, VISITORS[500:800]), (2.1, VISITORS[800:900]):
        shop.sell(running, visitors, day, {"control": 10, "new": 10})
    shop.now += 1.5 * DAY
    assert "cover the 500 visitors of 1 whole day. Today is left out until it ends, with the 300 enrolled" in said()
    watcher.snapshot = watcher.read_snapshot()
    assert (watcher.snapshot.placements["extras"].experiments, watcher.read_snapshot()) == ((running,), None)

    shop.now += DAY
    assert watcher.read_snapshot().placements["extras"].experiments == ()
    assert (sum(read(shop.installation, "test").visitors.values()), "Today" in said()) == (800, False)


def test_figures_that_a_covariate_has_adjusted_are_marked(shop):
    running = shop.start(covariate="spend")
    shop.expose(running, [(visitor, 0.1, None, None, number % 5) for number, visitor in enumerate(VISITORS)])
    shop.send([(visitor, 0.2, "purchase", 9.0) for visitor in VISITORS[::10]])
    shop.now += DAY
    grid = next(block for block in of_reading(read(shop.installation, "test")) if hasattr(block, "columns"))
    assert grid.columns[1:5] == ["Control", "Arm's", "Difference, adjusted", "Lift, adjusted"]
