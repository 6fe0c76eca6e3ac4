"""The purchases that the first schema stored become orders."""

from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import JSON, column, insert, table

from penchant.operations.results import Question, results
from penchant.storage.metadata import Moment
from penchant.storage.orders import read_orders

AT = datetime.now(UTC) - timedelta(days=2)
PURCHASES = [
    # Caller, id, value and customer.
    ("session-1", "A1", 240, None),
    ("session-2", "A1", 240, None),
    ("", "A1", 240, "ann"),
    ("", "return-1", -40, "ann"),
    ("", "B1", 10, "null"),
    ("session-3", "C1", 1e24, None),
]


@pytest.mark.unmigrated
def test_each_counts_once_and_none_that_is_absurd(both_storages, installation):
    plain, moments = map(column, ("caller", "id", "value", "customer_id", "type", "session_id")), ("at", "received_at")
    lists = column("items", JSON), column("features", JSON)
    events = table("events", *plain, *(column(name, Moment) for name in moments), *lists)
    rows = [(*purchase, "purchase", purchase[0] or None, AT, AT, [], {}) for purchase in PURCHASES]
    with installation.database.as_of("0001") as connection:
        connection.execute(insert(events).values(rows))
    with installation.database.read() as connection:
        found = {(order.id, order.revenue, order.customer_id) for order in read_orders(connection)}
    assert found == {("A1", 240, "ann"), ("return-1", -40, "ann"), ("B1", 10, None)}
    assert [(row.name, row.conversions, row.revenue) for row in results(installation, Question())] == [
        ("unattributed", 2, 210)
    ]
