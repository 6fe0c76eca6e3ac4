from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import func, select, text

from penchant.domain.decision_ids import new_decision_id
from penchant.operations import people
from penchant.storage import partitions, retention
from penchant.storage.decisions import decisions
from penchant.storage.events import events
from penchant.storage.orders import orders
from tests.dumps import dump
from tests.journals import ago, write

on_postgres = pytest.mark.parametrize("both_storages", ["production"], indirect=True)


def column(installation, query):
    with installation.database.read() as connection:
        return connection.scalars(query).all()


def parts(installation, table):
    with installation.database.read() as connection:
        return partitions.every(connection, table)


def test_a_decision_reads_back_as_it_was_written_whatever_its_texts_hold(both_storages, installation):
    awkward = ["100%", "%s", "%1$s", 'a "b", \\', "\x1f", '"item":', "é🙂", ""]
    rows = [
        {"features": {}, "offers": []},
        {"features": {"n": 1.5e-300, "yes": True, "none": None, "big": 2**53}, "versions": {"%s": 1}},
        *({"features": {one: one, "x": 1}, "offers": [{"item": one, "source": one}] * 2} for one in awkward),
        {"offers": [{"source": "b", "item": "a", "more": {"item": "c"}}, {"source": "no item"}, {"item": "d"}]},
        {"audiences": awkward, "segments": {"bags": None, "seats": "50% off"}},
    ]
    rows = [{"id": f"{number:02}", "at": ago(), "session_id": "s", **row} for number, row in enumerate(rows)]
    write(installation, rows)
    with installation.database.read() as connection:
        stored = connection.execute(select(decisions).order_by(decisions.c.id)).mappings()
        assert [{name: found[name] for name in row} for row, found in zip(rows, stored, strict=True)] == rows


@on_postgres
def test_retention_drops_whole_partitions_and_keys_stay_unique_across_them(both_storages, installation):
    database, settings, start = installation.database, installation.settings, datetime.now(UTC)
    settings = settings.model_copy(update={"journal_days": 13, "event_days": 13})
    moments = [start + timedelta(hours=13 * step) for step in range(9)]
    made = [{"id": new_decision_id("s", at.timestamp()), "at": at, "session_id": "s"} for at in moments]

    def prune(now):
        retention.prune_decisions(database, settings, now)
        retention.prune_events(database, settings, now)

    for row in made:
        write(installation, [row], [row | {"type": "view"}])
        prune(row["at"])
    write(installation, made, [row | {"type": "view"} for row in made])
    before = {table: parts(installation, table) for table in (decisions, events)}
    assert [len(names) for names in before.values()] == [4, 4]  # three rows span a day, and so fill one

    prune(moments[4] + timedelta(days=13))
    for table, names in before.items():
        assert parts(installation, table) == names[1:]
        assert column(installation, select(table.c.at).order_by(table.c.at)) == moments[3:]
    assert column(installation, select(decisions.c.features)) == [{}] * 6

    prune(start + timedelta(days=30))
    assert column(installation, text("SELECT key FROM decision_shapes")) == []
    assert [len(parts(installation, table)) for table in before] == [1, 1]


@on_postgres
def test_a_partition_that_is_too_wide_to_wait_for_is_pruned_row_by_row(both_storages, installation):
    write(installation, [{"at": ago(days=days), "session_id": str(days)} for days in (91, 89, 0)])
    retention.prune_decisions(installation.database, installation.settings, ago())
    assert column(installation, select(decisions.c.session_id).order_by(decisions.c.at)) == ["89", "0"]


@on_postgres
def test_an_erasure_takes_the_feature_names_that_only_that_person_had(both_storages, installation):
    visits = [("ann", {"searched.rare-illness": 1}), ("ann", {"route": "AKL"}), ("bob", {"route": "SYD"})]
    write(installation, [{"at": ago(), "session_id": w, "customer_id": w, "features": f} for w, f in visits])
    assert b"rare-illness" in dump(installation)
    people.erase(installation, "customer", ["ann"])
    assert b"rare-illness" not in dump(installation)
    assert column(installation, select(decisions.c.features)) == [{"route": "SYD"}]
    assert column(installation, select(func.count()).select_from(text("decision_shapes"))) == [1]


def test_an_order_and_its_reports_outlast_other_events_and_go_together(both_storages, installation):
    database, settings = installation.database, installation.settings
    sale, refund = {"id": "A1", "value": 9.0, "at": ago(days=3)}, {"type": "refund", "order_id": "A1", "value": 1.0}
    write(installation, events=[sale, refund | {"at": ago(days=1)}, {"type": "view", "at": ago(days=1)}])

    def left(days):
        for prune in retention.prune_events, retention.prune_orders:
            prune(database, settings, ago(days=-days))
        return sorted(column(installation, select(events.c.type))), column(installation, select(orders.c.revenue))

    assert left(settings.event_days + 1) == left(settings.order_days - 2) == (["purchase", "refund"], [8])
    assert left(settings.order_days) == ([], [])
