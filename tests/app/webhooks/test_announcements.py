import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import delete
from standardwebhooks import Webhook

from penchant.domain.decision_ids import new_decision_id
from penchant.domain.experiments import Design
from penchant.domain.webhooks import WebhookOptions
from penchant.integrations.webhooks import audiences
from penchant.operations import site
from penchant.operations.experiments import lifecycle
from penchant.operations.webhooks import duties, manage
from penchant.storage import exposures, journal
from penchant.storage.decisions import add_decisions, decisions
from penchant.storage.events import EventRow
from penchant.storage.intake import add_events
from penchant.storage.webhooks.memberships import audience_memberships
from penchant.storage.webhooks.outbox import outbox
from tests.servers import ThreadServer
from tests.services import wait_until
from tests.shop import Shop, arm_for, audience

START = datetime.now(UTC) - timedelta(days=1)
AUDIENCES = [audience("long", "nights", ">", 6), audience("party", "people", ">", 2)]


def at(seconds):
    return START + timedelta(seconds=seconds)


class Journal:
    """Written by the test, with a webhook that has listened since START. Times are seconds after that."""

    def __init__(self, installation, receiver):
        self.installation, self.database = replace(installation, now=lambda: START), installation.database
        Shop(installation).site(AUDIENCES, [{"name": "slot", "experiences": [{"name": "usual"}]}])
        self.hook = manage.create(self.installation, WebhookOptions(url=receiver.url))

    def decide(self, seconds, customer, *names, **fields):
        row = dict.fromkeys(("cart", "offers", "degraded"), ()) | {
            "features": {},
            "versions": {},
            "scores": {},
            "segments": {},
        }
        row |= {"id": new_decision_id("s", at(seconds).timestamp()), "at": at(seconds), "session_id": "s"}
        row |= {"customer_id": customer, "audiences": names, "sequence": 1, "holdback": False}
        with self.database.write() as connection:
            add_decisions(connection, [journal.encode(row | fields)])

    def follow(self, *moments):
        for seconds in moments:
            while audiences.follow(self.database, at(seconds)):
                pass

    def rows(self, table):
        with self.database.read() as connection:
            return connection.execute(table.select()).all()

    @property
    def announced(self):
        rows = sorted(self.rows(outbox), key=lambda row: (row.created_at, row.body))
        return [" ".join([row.type, *map(str, json.loads(row.body)["data"].values())]) for row in rows]


@pytest.fixture
def log(installation, receiver):
    return Journal(installation, receiver)


def test_a_server_tells_a_receiver_of_a_known_customers_audiences(server, shop, receiver, monkeypatch):
    monkeypatch.setattr(audiences, "COMMIT_TIME", timedelta(hours=1))  # however slow the commits, none counts as late
    shop.site(AUDIENCES)
    secret = server.admin.post("/webhooks", json={"url": receiver.url, "audience": ["long"]}).json()["secret"]
    server.decide(features={"nights": 9})
    server.decide(customer_id="shy", consent=False, features={"nights": 9})
    for nights in (9, 10, 1):
        server.decide(customer_id="c", features={"nights": nights, "people": 4})
    monkeypatch.setattr(audiences, "COMMIT_TIME", timedelta(0))
    wait_until(lambda: server.admin.get("/webhooks").json()[0]["delivered"] >= 2)
    told = sorted((Webhook(secret).verify(body, headers) for _, headers, body in receiver.got), key=lambda m: m["type"])
    assert [message["type"] for message in told] == ["audience.entered", "audience.left"]
    assert [message["data"] for message in told] == [{"customer_id": "c", "audience": "long"}] * 2
    assert len(server.rows(outbox)) == 2


@pytest.mark.usefixtures("both_storages")
def test_each_change_is_announced_once_across_pages_and_second_readings(log, monkeypatch):
    monkeypatch.setattr(audiences, "PAGE", 2)
    for seconds, names in enumerate([["long"], ["long"], ["party"], [], ["long"]], 1):
        log.decide(seconds, "c", *names)
    log.decide(-5, "before the webhook", "long")
    log.follow(4.5, 10, 200, 400, 600, 800)
    changes = ["entered c long", "entered c party", "left c long", "left c party", "entered c long"]
    assert log.announced == [f"audience.{change}" for change in changes]


def test_a_degraded_decision_or_a_deleted_audience_takes_nobody_out(log):
    log.decide(1, "c", "long", "party")
    log.decide(2, "c", degraded=["profile"])
    log.decide(3, "c", degraded=["session"], sequence=None)
    log.follow(10)
    site.delete_audience(log.installation, "party")
    log.decide(11, "c", "long")
    log.follow(20)
    assert log.announced == ["audience.entered c long", "audience.entered c party"]


def test_a_decision_committed_after_an_hours_outage_counts_unless_a_later_one_has(log):
    log.follow(10)
    log.decide(3600, "overtaken", "party")
    log.follow(3610)
    log.decide(20, "late", "long")
    log.decide(20, "overtaken", "long")
    log.follow(3620, 3740, 3741)
    assert log.announced == ["audience.entered late long", "audience.entered overtaken party"]


@pytest.mark.usefixtures("both_storages")
@pytest.mark.parametrize("meanwhile", ["another worker announces it", "the customer is erased"])
def test_a_page_that_was_read_is_not_announced_if(log, monkeypatch, meanwhile):
    log.decide(1, "c", "long")
    write = log.database.write

    def write_second():
        monkeypatch.setattr(log.database, "write", write)
        if "erased" in meanwhile:
            with write() as connection:
                connection.execute(delete(decisions))
        else:
            log.follow(10)
        return write()

    monkeypatch.setattr(log.database, "write", write_second)
    log.follow(10)
    assert len(log.announced) == len(log.rows(audience_memberships)) == (0 if "erased" in meanwhile else 1)


def test_memberships_are_kept_only_while_a_webhook_listens(log, installation):
    log.decide(1, "c", "long")
    log.follow(10)
    duties.prune(installation.database, installation.settings, installation.now())
    assert len(log.rows(audience_memberships)) == 1
    manage.disable(installation, log.hook.id)
    duties.prune(installation.database, installation.settings, installation.now())
    log.decide(11, "d", "long")
    log.follow(20)
    assert log.rows(audience_memberships) == []


def test_a_verdict_is_announced_when_it_is_reached_and_once(log, installation, receiver):
    arms = [{"name": "control"}, {"name": "new", "content": {"headline": "Add a bag"}}]
    lifecycle.save(log.installation, Design(name="test", placement="slot", arms=arms))
    experiment = lifecycle.start(log.installation, "test")
    duties.announce_verdicts(installation)
    assert log.announced == []

    visitors = [f"v{number}" for number in range(2000)]
    buyers = [v for n, v in enumerate(visitors) if n % (2 if arm_for(experiment, v).name == "new" else 11) == 0]
    sale = {"type": "purchase", "at": at(9), "received_at": at(9), "value": 50}
    with log.database.write() as connection:
        exposures.record(connection, [experiment.exposure(experiment.enrol(v), v, at(1)) for v in visitors])
        add_events(connection, [EventRow(id=v, visitor_id=v, **sale) for v in buyers])
    with ThreadServer(installation):
        wait_until(lambda: receiver.got, 120)
    duties.announce_verdicts(installation)
    (told,), (_,) = receiver.messages, log.rows(outbox)
    assert (told["type"], told["data"]["verdict"], told["data"]["winner"]) == ("experiment.verdict", "ship", "new")
