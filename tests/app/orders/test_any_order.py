"""Results and readouts depend on what happened, and not on when or how often it was reported."""

from collections import Counter
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from random import Random

import pytest
from sqlalchemy import delete, event

from penchant.domain.experiments import TEST, Bounds, Design
from penchant.domain.placements import Site
from penchant.operations import site
from penchant.operations.experiments import lifecycle, readouts
from penchant.operations.results import Question, results
from penchant.storage import exposures, journal, late, past_days
from penchant.storage.decisions import add_decisions, decisions
from penchant.storage.events import EventRow, events
from penchant.storage.intake import MAX_REPORTS, add_events
from penchant.storage.orders import orders, read_orders
from penchant.storage.results import hourly
from tests.journals import BLANK_DECISION, lines, write

START = datetime.now(UTC).replace(minute=0, second=0, microsecond=0) - timedelta(days=3)
MINUTE = timedelta(minutes=1)
KINDS = "click", "purchase"


def decision(name, minutes, person, placement="top"):
    who = {"session_id": f"s-{person}", "visitor_id": f"v-{person}", "customer_id": f"c-{person}"}
    offers = [{"item": "Bag", "source": "pinned"}]
    return BLANK_DECISION | who | {"id": name, "at": START + minutes * MINUTE, "placement": placement, "offers": offers}


def happened(name, minutes, kind="purchase", **fields):
    at = START + minutes * MINUTE
    if page := fields.pop("page", None):
        fields |= {"caller": page, "session_id": page, "reporter": "browser"}
    return EventRow(id=name, type=kind, at=at, received_at=at, **fields)


DECISIONS = [
    decision("d1", 10, "ann"),
    decision("d2", 50, "ann", "foot"),
    decision("d3", 70, "bob"),
    decision("d4", 80, "cat"),
]
EVENTS = [
    happened("click", 55, "click", session_id="s-ann", decision_id="d1", items=lines("bag")),
    happened("A", 65, page="s-ann", visitor_id="v-ann", value=240, items=lines("bag")),
    happened("A", 100, page="s-again", visitor_id="v-ann", value=240, items=lines("bag")),
    happened("A", 66, page="s-stranger", value=1),
    happened("A", 67, visitor_id="v-ann", value=230, items=lines("bag")),
    happened("A", 130, visitor_id="v-ann", value=220, items=lines("bag")),
    happened("refund", 1500, "refund", order_id="A", value=20),
    happened("B", 75, customer_id="c-bob", value=100),
    happened("B", 76, customer_id="c-bob", value=90, reporter="segment"),
    happened("B", 200, customer_id="c-bob", value=-30),
    happened("C", 85, session_id="s-cat", items=lines("bag", "tea"), value=10),
    happened("C", 300, "refund", order_id="C", items=[{"item": "TEA", "quantity": 1, "price": None}]),
    happened("D", 90, customer_id="c-nobody", value=7),
]


@pytest.mark.parametrize("seed", range(2))
def test_any_order_repetition_or_delay_gives_the_same_results_and_readout(both_storages, installation, seed):
    random, clock = Random(seed), [START]
    installation = replace(installation, now=lambda: clock[0])
    database = installation.database
    site.apply(installation, Site(placements=[{"name": "top", "experiences": [{"name": "all"}]}]))
    lifecycle.save(installation, Design(name="test", placement="top", arms=[{"name": "a"}, {"name": "b"}]))
    experiment = lifecycle.start(installation, "test")
    arrivals = [*DECISIONS, *EVENTS, *random.sample([*DECISIONS, *EVENTS], 5)]
    random.shuffle(arrivals)
    clock[0] += timedelta(days=2)
    for arrival in arrivals:
        clock[0] += MINUTE
        if isinstance(arrival, dict):
            visitor_id, row = arrival["visitor_id"], journal.encode(arrival)
            with database.write() as connection:
                add_decisions(connection, [row])
                enrolled = experiment.enrol(visitor_id)
                first = min(one["at"] for one in DECISIONS if one["visitor_id"] == visitor_id)
                exposures.record(connection, [experiment.exposure(enrolled, visitor_id, first)])
            late.follow_decisions(database, [row])
        else:
            with database.write() as connection:
                add_events(connection, [replace(arrival, received_at=clock[0])])
        if random.random() < 0.15:  # hours are closed, and a readout's past days kept, with only a part of the truth
            hourly.add_up(database, installation.settings, clock[0])
            readouts.read(installation, "test")

    def figures(by):
        found = results(installation, Question(by=by))
        return {row.placement: (row.decisions, row.sessions, row.clicks, row.conversions, row.revenue) for row in found}

    for _ in range(2):
        assert figures("placement") == {"top": (3, 3, 1, 3, 275), "foot": (1, 1, 0, 0, 0), None: (0, 0, 0, 1, 7)}
        assert figures("source") == {"top": (3, 3, 1, 1, 5), "foot": (1, 1, 0, 1, 5), None: (0, 0, 0, 2, 272)}
        hourly.add_up(database, installation.settings, clock[0])
    spent = Counter()
    for person, revenue in {"ann": 200, "bob": 70, "cat": 5}.items():
        spent[experiment.enrol(f"v-{person}").arm.name] += revenue
    cells = past_days.cells(database, experiment, TEST, START, clock[0], Bounds())
    for place, arm in enumerate("ab"):
        assert sum(cell.moments.y for cell in cells if (cell.metric, cell.arm) == ("revenue", place)) == spent[arm]
    by_day = Counter()
    for cell in cells:
        by_day[cell.day] += cell.moments.y if cell.metric == "conversion" else 0
    assert +by_day == {1: 3}


def test_a_refund_reaches_its_placement_after_the_decisions_are_gone(installation):
    write(installation, DECISIONS)
    database, now = installation.database, installation.now()
    with database.write() as connection:
        add_events(connection, [happened("B", 75, customer_id="c-bob", value=100)])
    hourly.add_up(database, installation.settings, now)
    with database.write() as connection:
        connection.execute(delete(decisions))
        add_events(connection, [happened("r", 2000, "refund", order_id="B", value=30)])
    hourly.add_up(database, installation.settings, now)
    (top,) = results(installation, Question(by="placement", placement="top"))
    assert (top.decisions, top.conversions, top.revenue) == (3, 1, 70)


def test_a_crowded_order_id_hides_no_order_and_stays_small(installation):
    crowd = [happened("A", 1, page=f"s{number}", value=0) for number in range(MAX_REPORTS)]
    fidgets = [happened("A", 3, page="fidget", value=value) for value in range(MAX_REPORTS + 1)]
    with installation.database.write() as connection:
        add_events(connection, crowd)
        real = [happened("A", 2, page="real", value=240)]
        assert add_events(connection, real) + add_events(connection, real) == ["accepted", "duplicate"]
        assert sum(order.revenue for order in read_orders(connection)) == 240
        assert add_events(connection, fidgets)[-2:] == ["correction", "conflict"]


def test_the_work_for_a_long_session_grows_no_faster_than_the_session(installation):
    """SQLite counts the steps of its own machine, which no other load can change."""
    steps = []

    @event.listens_for(installation.database.engine, "checkout")
    def count_steps(connection, *_):
        connection.set_progress_handler(lambda: steps.append(1), 100)

    def work(size):
        with installation.database.write() as connection:
            for table in decisions, events, orders, hourly.hourly_results:
                connection.execute(delete(table))
        made = [decision(f"d{number}", number / size, "ann") | {"visitor_id": None} for number in range(size)]
        acts = [{"type": kind, "decision_id": one["id"] if kind == "click" else None} for one in made for kind in KINDS]
        steps.clear()
        write(
            installation,
            made,
            [act | {"session_id": "s-ann", "at": START + MINUTE, "items": lines("bag")} for act in acts],
        )
        hourly.add_up(installation.database, installation.settings, installation.now())
        return len(steps)

    assert work(400) < 5 * work(100)


def test_what_the_back_end_leaves_out_is_taken_from_the_page_and_marked(installation):
    page = happened("A", 1, page="s", value=240, items=lines("bag"))
    with installation.database.write() as connection:
        add_events(connection, [page, happened("A", 2, customer_id="c")])
        assert [(one.value, one.reporter, one.customer_id) for one in read_orders(connection)] == [
            (240, "browser", "c")
        ]
        add_events(connection, [happened("A", 3, customer_id="c", value=260)])
        (order,) = read_orders(connection)
    assert (order.value, order.reporter, order.session_id) == (260, "server", "s")
    assert order.items == [lines("bag")[0] | {"by_browser": True}]
