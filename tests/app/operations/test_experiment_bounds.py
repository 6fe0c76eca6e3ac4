"""No one visitor or address decides an experiment."""

from datetime import timedelta

import numpy as np
import pytest

from penchant.domain.experiments import Design
from penchant.operations.experiments import lifecycle
from penchant.operations.experiments.readouts import Projecting, project, read
from penchant.operations.experiments.summary import of_reading
from penchant.storage import exposures
from penchant.storage.metadata import metadata
from penchant_models.errors import NoSignal
from tests import journals
from tests.app.operations.test_experiments import DAY, START, VISITORS, Shop


@pytest.fixture
def site(installation):
    return Shop(installation)


def arrive(shop, experiment, visitors, spent, enrolled_from=str, reported_from=str):
    """Enrols browsers, which report what `spent(arm, place in the arm)` says. By default each has its own address."""
    at, places, enrolled, made, orders = START + DAY / 2, {}, [], [], []
    for visitor in visitors:
        assignment = experiment.enrol(visitor)
        enrolled.append(experiment.exposure(assignment, visitor, at, address_hash=enrolled_from(visitor)))
        made.append({"session_id": visitor, "visitor_id": visitor, "at": at})
        place = places[assignment.arm.name] = places.get(assignment.arm.name, -1) + 1
        if value := spent(assignment.arm.name, place):
            sender = {"caller": visitor, "reporter": "browser", "address_hash": reported_from(visitor)}
            who = {"visitor_id": visitor, "session_id": visitor}
            orders.append({"at": at + timedelta(minutes=1), "value": value, **who, **sender})
    with shop.installation.database.write() as connection:
        exposures.record(connection, enrolled)
    journals.write(shop.installation, made, orders)
    shop.now = START + 3 * DAY
    return read(shop.installation, "test")


def one_address(_):
    return "one"


def back_end(_):
    return None


ENROLLED_FROM = pytest.mark.parametrize(
    ("both_storages", "enrolled_from"),
    [("embedded", one_address), ("production", one_address), ("production", back_end)],
    indirect=["both_storages"],
)


def said(reading):
    return " ".join(getattr(block, "text", "") for block in of_reading(reading))


@ENROLLED_FROM
def test_one_address_cannot_make_equal_arms_differ(site, both_storages, enrolled_from):
    experiment = site.start()
    honest = arrive(site, experiment, VISITORS, lambda _, place: 50 * (place % 15 == 0))
    posed = [f"posed{number}" for number in range(250)]
    after = arrive(
        site, experiment, posed, lambda arm, place: 50 * (arm == "new" and place < 120), enrolled_from, one_address
    )
    assert (honest.left_out, after.verdict) == ([], "keep going")
    assert "from one address" in said(after)
    if enrolled_from is one_address:
        assert (after.comparisons, after.left_out[0].visitors) == (honest.comparisons, 250)
    else:
        (new,) = after.comparisons
        assert new.mean * new.visitors == pytest.approx(honest.comparisons[0].mean * honest.comparisons[0].visitors)


def test_a_few_large_orders_from_one_address_are_left_out(site):
    experiment = site.start(metric="revenue")
    arrive(site, experiment, VISITORS, lambda _, place: 50 * (place % 10 == 0))
    posed = [f"posed{number}" for number in range(30)]
    after = arrive(site, experiment, posed, lambda arm, place: 2000 * (arm == "new" and place < 7), str, one_address)
    assert [(each.event_type, each.visitors) for each in after.left_out] == [("purchase", 7)]
    assert abs(after.comparisons[0].difference) < 0.1


@ENROLLED_FROM
def test_a_verdict_that_rests_on_one_address_is_withheld_and_the_proxy_is_named(site, both_storages, enrolled_from):
    reading = arrive(
        site,
        site.start(),
        VISITORS[:250],
        lambda arm, place: 50 * (arm == "new" or place < 3),
        enrolled_from,
        one_address,
    )
    assert (reading.verdict, reading.winner, reading.comparisons[0].verdict) == (None, None, None)
    assert (sum(reading.visitors.values()), reading.comparisons[0].mean) == (250, 1)
    assert "from one address" in reading.reason
    with pytest.raises(NoSignal, match="PENCHANT_TRUSTED_PROXIES"):
        project(site.installation, "test", Projecting())


def test_a_winner_on_revenue_wins_despite_an_order_in_cents(site, both_storages):
    experiment, amounts = site.start(metric="revenue"), np.random.default_rng(0).uniform(20, 180, 2000).round()
    clean = arrive(
        site,
        experiment,
        VISITORS,
        lambda arm, place: float(amounts[place]) * (place % (5 if arm == "new" else 12) == 0),
    )
    assert (clean.verdict, clean.capped, clean.left_out) == ("ship", [], [])
    visitor = next(one for one in map(str, range(99)) if experiment.enrol(one).arm.name == "control")
    after = arrive(site, experiment, [visitor], lambda *_: 24_000)
    assert after.verdict == "ship"
    assert [each.model_dump() for each in after.capped] == [
        {"metric": "revenue", "cap": 180, "visitors": 1, "largest": 24_000}
    ]
    before, now = (
        one.mean * one.visitors + one.control_mean * one.control_visitors
        for one in (*clean.comparisons, *after.comparisons)
    )
    assert now - before == pytest.approx(180)
    assert "Capped the revenue of 1 extreme visitor at 180" in said(after)


def test_the_server_notes_the_address_behind_a_listed_proxy_and_keeps_none(both_storages, server, shop):
    shop.slot()
    design = Design(name="test", placement="slot", arms=[{"name": "a"}, {"name": "b"}])
    lifecycle.start(server.installation, lifecycle.save(server.installation, design).name)
    page = server.browser()
    server.catch_up()
    for number in range(56):
        page.headers["X-Forwarded-For"] = f"203.0.113.{max(number, 51)}"
        server.decide(page, placement="slot", visitor_id=f"v{number}", session_id=f"s{number}", consent=True)
    server.events({"type": "purchase", "session_id": "s55", "value": 5}, client=page, consent=True)
    assert read(server.installation, "test").reason.startswith("52 of the 56 visitors came from one address")
    assert not any("203.0.113" in str(server.rows(table)) for table in metadata.tables.values())
