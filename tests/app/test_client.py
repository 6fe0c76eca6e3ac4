import pytest

from penchant.client import Client, Refused


@pytest.fixture
def client(server):
    with Client(server.url, server.key("server").key, timeout_seconds=30) as client:
        yield client


def test_a_decision_and_its_purchase_are_stored_once(client):
    decision = client.decide("s-1", features={"nights": 3})
    purchase = {"id": "order-1", "type": "purchase", "session_id": "s-1", "decision_id": decision["decision_id"]}
    assert decision["stored"]
    assert client.send([purchase, {"type": "view", "session_id": "s-1"}])["accepted"] == 2
    assert client.send([purchase])["duplicates"] == 1


def test_a_refusal_carries_its_status_and_field(client):
    with pytest.raises(Refused, match="limit") as refusal:
        client.decide("s-1", limit=-1)
    assert (refusal.value.status, refusal.value.field) == (422, "limit")
