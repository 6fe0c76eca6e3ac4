"""The first release stored a request's ids as they came, such as 17850.0."""

from datetime import UTC, datetime

import pytest
import sqlalchemy as sa

from penchant.operations import items, people
from penchant.storage.decisions import decisions
from penchant.storage.metadata import Moment
from penchant.storage.privacy import erasure
from penchant.storage.traits import customer_traits

ZURICH = "Zu\u0308rich"
THEN, LATER = (datetime(2026, 1, day, tzinfo=UTC) for day in (1, 2))


def insert(connection, table, *rows):
    columns = (sa.column(name, Moment if isinstance(value, datetime) else None) for name, value in rows[0].items())
    connection.execute(sa.table(table, *columns).insert().values(list(rows)))


@pytest.mark.unmigrated
def test_traits_items_and_buyers_are_respelled_and_the_newest_of_two_spellings_stays(both_storages, installation):
    def trait(customer, value, at):
        return {"customer_id": customer, "name": "traits.tier", "value": f'"{value}"', "at": at, "reported_at": at}

    def item(name, price, revision):
        marks = {"hidden": False, "sensitive": False}
        return {"folded": name.lower(), "item": name, "price": price, "revision": revision, **marks}

    with installation.database.as_of("0001") as connection:
        insert(connection, "customer_traits", trait("7.0", "gold", LATER), trait("7", "tin", THEN))
        insert(connection, "items", item(ZURICH, 1, 1), item("8.0", 2, 1), item("8", 3, 2))
        purchase = {"caller": "", "id": "A1", "type": "purchase", "at": THEN, "received_at": THEN, "value": 5}
        empty = {"items": sa.literal_column("'[]'"), "features": sa.literal_column("'{}'")}
        insert(connection, "events", purchase | empty | {"customer_id": "7.0"})
    with installation.database.read() as connection:
        assert connection.scalar(sa.text("SELECT customer_id FROM orders")) == "7"
        [row] = connection.execute(sa.select(customer_traits)).all()
    assert (row.customer_id, "gold" in str(row), "tin" in str(row)) == ("7", True, False)
    assert [items.get(installation, name).price for name in ("zürich", "8.0")] == [1, 3]


def test_what_was_journalled_under_a_former_spelling_is_exported_and_erased(server):
    server.decide(customer_id="17850")
    installation = server.installation
    with installation.database.write() as connection:
        assert connection.execute(decisions.update().values(customer_id="17850.0")).rowcount == 1
    assert len(people.export(installation, "customer", "17850").rows["decisions"]) == 1
    assert people.erase(installation, "customer", ["17850.0"]).rows["decisions"] == 1
    with installation.database.read() as connection:
        assert list(erasure.ledger(connection).erased("customer", ["17850", "1785"])) == ["17850"]
