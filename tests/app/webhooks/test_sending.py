import asyncio
import shutil
import ssl
import subprocess
from contextlib import aclosing
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import update
from standardwebhooks import Webhook, WebhookVerificationError

from penchant.domain.webhooks import StoredWebhook, WebhookOptions
from penchant.integrations.webhooks import outgoing, sender
from penchant.integrations.webhooks.addresses import is_allowed
from penchant.operations.webhooks import duties, manage
from penchant.storage.webhooks import deliveries
from penchant.storage.webhooks.outbox import Announcement, announce, announce_all, outbox
from tests.services import wait_until

SECRET = "whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3"


@pytest.fixture(autouse=True)
def no_pause(monkeypatch):
    monkeypatch.setattr(outgoing, "MAX_PAUSE_SECONDS", 0)


@pytest.fixture
def hook(installation, receiver):
    return add(installation, receiver)


def add(installation, receiver, **options):
    return manage.create(installation, WebhookOptions(url=receiver.url, **options))


def queue(installation, count=1, type="model.live", **data):
    start = installation.now() - timedelta(seconds=count)
    with installation.database.write() as connection:
        announce_all(connection, [Announcement(type, {"n": n, **data}, start + timedelta(0, n)) for n in range(count)])


def send(installation, networks="127.0.0.1"):
    asyncio.run(outgoing.send_due(installation.database, networks))


def listed(installation, hook):
    return manage.messages(installation, hook.id, manage.Listing(limit=1000))


def let_time_pass(installation):
    with installation.database.write() as connection:
        connection.execute(update(outbox).where(outbox.c.state == "queued").values(due_at=installation.now()))


def stored(url):
    return StoredWebhook(url=url, id="w", created_at=datetime.now(UTC), secret=SECRET)


def test_only_public_addresses_pass_the_guard():
    private = """127.0.0.1 127.8.8.8 0.0.0.0 10.1.2.3 172.31.0.1 192.168.0.1 169.254.0.1 100.64.0.1 198.18.0.1
        192.0.0.200 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 fe80::1 fe80::1%eth0 fd00::1 fec0::1 ff0e::1 2001::1
        ::ffff:127.0.0.1 ::127.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 2002:7f00:1::"""
    public = "93.184.216.34 172.32.0.1 2606:2800::1 ::ffff:93.184.216.34 64:ff9b::93.184.216.34"
    assert [address for address in f"{private} {public}".split() if is_allowed(address, "")] == public.split()


def test_the_operator_allows_only_what_they_list():
    addresses = ["10.1.9.9", "::ffff:10.1.0.1", "fd00::1", "10.2.0.1", "127.0.0.1"]
    assert [is_allowed(address, "10.1.0.0/16, fd00::/8,") for address in addresses] == [True] * 3 + [False] * 2


def test_loopback_is_refused_by_default_when_adding_and_again_when_sending(
    cli, installation, receiver, hook, monkeypatch
):
    monkeypatch.delenv("PENCHANT_WEBHOOK_NETWORKS")
    for host in ("127.0.0.1", "localhost", "2130706433"):
        cli("webhooks", "create", "--url", receiver.url.replace("127.0.0.1", host), status=2)
    cli("webhooks", "test", hook.id, status=1)
    queue(installation)
    send(installation, networks="")
    assert "PENCHANT_WEBHOOK_NETWORKS" in listed(installation, hook)[0].outcome
    assert receiver.got == []


def test_tls_is_checked_against_the_name_though_the_connection_goes_to_the_checked_address(
    receivers, tmp_path, monkeypatch
):
    pem = tmp_path / "receiver.pem"
    request = ["req", "-x509", "-newkey", "ed25519", "-nodes", "-subj", "/CN=x", "-keyout", pem, "-out", pem]
    subprocess.run([shutil.which("openssl"), *request, "-addext", "subjectAltName=DNS:crm.test"], check=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)
    receiver, asked, look_up = receivers(tls), [], sender.socket.getaddrinfo
    monkeypatch.setattr(sender, "trusted_authorities", lambda: ssl.create_default_context(cafile=pem))

    def only_the_receiver(host, *rest, **named):
        asked.append(host)
        return look_up("127.0.0.1", *rest, **named)

    monkeypatch.setattr(sender.socket, "getaddrinfo", only_the_receiver)

    async def post(host):
        async with aclosing(sender.Sender("127.0.0.1")) as client:
            return (await client.send(stored(receiver.url.replace("127.0.0.1", host)), [("msg_1", "{}")]))[0]

    assert asyncio.run(post("crm.test")).delivered
    assert "CERTIFICATE_VERIFY_FAILED" in asyncio.run(post("other.test")).text
    assert asked == [b"crm.test", b"other.test"]
    assert [headers["host"] for _, headers, _ in receiver.got] == [f"crm.test:{receiver.server_port}"]


def test_the_signature_is_that_of_the_specification():
    at = datetime.fromtimestamp(1_700_000_000, UTC)
    headers = sender.signed_headers(stored(""), "msg_1", '{"type":"segment.entered"}', at)
    assert headers["webhook-signature"] == "v1,kh3YsxBE5Z6ZJr5+2SS00B1HBIgNebWBxd+Zsl0evvA="


def test_both_secrets_verify_only_during_the_grace_of_a_rotation(installation, receiver, hook):
    second = manage.rotate(installation, hook.id, manage.Rotation())
    manage.try_out(installation, hook.id)
    third = manage.rotate(installation, hook.id, manage.Rotation(grace_hours=0))
    manage.try_out(installation, hook.id)
    (_, during, body), (_, after, later_body) = receiver.got
    assert Webhook(hook.secret).verify(body, during) == Webhook(second.secret).verify(body, during)
    assert Webhook(third.secret).verify(later_body, after)["type"] == "webhook.test"
    with pytest.raises(WebhookVerificationError):
        Webhook(second.secret).verify(later_body, after)


def test_a_message_exists_only_if_its_transaction_commits_and_someone_listens(installation, receiver):
    queue(installation)
    hook = add(installation, receiver, event=["model.live"])
    queue(installation, type="model.drifted")
    with installation.database.read() as never_committed:
        announce(never_committed, "model.live", {}, installation.now())
    queue(installation, model="Zürich")
    send(installation)
    ((_, headers, body),) = receiver.got
    assert Webhook(hook.secret).verify(body, headers)["data"] == {"n": 0, "model": "Zürich"}


@pytest.mark.usefixtures("both_storages")
def test_workers_side_by_side_send_each_message_once(installation, receiver, hook):
    async def three_workers():
        await asyncio.gather(*(outgoing.send_due(installation.database, "127.0.0.1") for _ in range(3)))

    queue(installation, 100)
    asyncio.run(three_workers())
    assert sorted(message["data"]["n"] for message in receiver.messages) == list(range(100))
    assert manage.every(installation)[0].delivered == 100


@pytest.mark.usefixtures("both_storages")
def test_a_dead_workers_message_is_sent_when_its_lease_ends(installation, receiver, hook):
    queue(installation)
    with installation.database.write() as connection:
        now = installation.now()
        (held,) = deliveries.lease(connection, hook.id, now, now + outgoing.LEASE, 10)
    send(installation)
    assert receiver.got == []
    let_time_pass(installation)
    send(installation)
    with installation.database.write() as connection:
        deliveries.record(connection, [deliveries.Attempt(held.id, held.attempts, "queued", now, "too late")])
    assert [(one.state, one.attempts) for one in listed(installation, hook)] == [("delivered", 2)]


def test_retries_spread_over_three_days_under_one_id_and_can_then_be_started_again(installation, receiver, hook):
    receiver.status, waited = 500, timedelta()
    queue(installation)
    for _ in range(11):
        let_time_pass(installation)
        before = installation.now()
        send(installation)
        (message,) = listed(installation, hook)
        waited += (message.due_at or before) - before
    assert (message.state, message.attempts, message.outcome) == ("failed", 11, "HTTP 500")
    assert timedelta(hours=60) < waited < timedelta(hours=92)
    receiver.status = 204
    assert manage.retry(installation, hook.id) == 1
    send(installation)
    assert [headers["webhook-id"] for _, headers, _ in receiver.got] == [message.id] * 12
    assert listed(installation, hook)[0].state == "delivered"


def test_a_redirect_is_a_failure_and_retry_after_is_obeyed(installation, receiver, hook):
    receiver.status, receiver.reply_headers = 307, {"location": f"{receiver.url}/moved", "retry-after": "600"}
    queue(installation)
    send(installation)
    assert [path for path, *_ in receiver.got] == ["/hook"]
    assert listed(installation, hook)[0].due_at > installation.now() + timedelta(seconds=500)


def test_410_disables_the_webhook_and_keeps_its_messages(installation, receiver, hook):
    receiver.status = 410
    queue(installation, 40)
    send(installation)
    queue(installation)
    (status,) = manage.every(installation)
    assert (status.disabled, status.queued, status.failed) == ("It answered 410 Gone.", 0, 40)
    assert len(receiver.got) == outgoing.AT_ONCE


def test_a_receiver_that_hangs_delays_no_other(installation, receivers, monkeypatch):
    stuck, quick = receivers(), receivers()
    stuck.open.clear()
    hook = add(installation, stuck)
    add(installation, quick)
    queue(installation, 20)

    async def send_until_the_quick_one_has_all():
        sending = asyncio.create_task(outgoing.send_due(installation.database, "127.0.0.1"))
        await asyncio.to_thread(wait_until, lambda: len(quick.got) == 20)
        assert len(stuck.got) <= outgoing.AT_ONCE
        sending.cancel()

    asyncio.run(send_until_the_quick_one_has_all())
    monkeypatch.setattr(sender, "TIMEOUT_SECONDS", 0.5)
    assert manage.try_out(installation, hook.id).outcome == "No answer came in time."


@pytest.mark.usefixtures("both_storages")
def test_a_full_queue_gives_up_customers_oldest_messages_and_old_rows_go(installation, hook, monkeypatch):
    monkeypatch.setattr(deliveries, "MAX_QUEUED", 3)
    monkeypatch.setattr(deliveries, "MAX_FINISHED", 2)
    with installation.database.write() as connection:
        announce(connection, "model.live", {}, installation.now() - timedelta(hours=1))
    queue(installation, 8, "audience.entered", customer_id="c", audience="a")
    duties.prune(installation.database, installation.settings, datetime.now(UTC))
    assert [one.state for one in listed(installation, hook)] == [*["queued"] * 3, "failed", "failed", "queued"]
    duties.prune(installation.database, installation.settings, datetime.now(UTC) + timedelta(days=15))
    assert [one.state for one in listed(installation, hook)] == ["queued"] * 4


def test_the_commands(cli, installation, receiver):
    made = cli.json("webhooks", "create", "--url", receiver.url, "--event", "model.live")
    assert cli.json("webhooks", "test", made["id"]) == {"delivered": True, "outcome": "HTTP 200"}
    queue(installation)
    cli("webhooks", "disable", made["id"])
    cli("webhooks", "retry", made["id"], status=2)
    assert [one["state"] for one in cli.json("webhooks", "messages", made["id"])] == ["failed"]
    cli("webhooks", "enable", made["id"])
    assert cli.json("webhooks", "retry", made["id"]) == {"queued": 1}
    assert cli.json("webhooks", "rotate", made["id"])["secret"] != made["secret"]
    assert "whsec_" not in str(cli.json("webhooks", "list"))
    cli("webhooks", "delete", made["id"])
    with installation.database.read() as connection:
        assert connection.execute(outbox.select()).all() == []


def test_the_admin_api_checks_what_it_is_given(server, receiver):
    wrong = ["", "127.0.0.1", "ftp://127.0.0.1/", "http://", "http://a:b@127.0.0.1/", "http://127.0.0.1:99999/"]
    bodies = [{"url": url} for url in [*wrong, "http://127.0.0.1/a b", "http://127.0.0.1/\0", "http://[::1"]]
    bodies += [{"url": receiver.url, "event": ["other"]}, {"url": receiver.url, "audience": ["nobody"]}]
    assert {server.admin.post("/webhooks", json=body).status_code for body in bodies} == {422}
    assert server.http.post("/v1/admin/webhooks", json={"url": receiver.url}).status_code == 403
    path = f"/webhooks/{server.admin.post('/webhooks', json={'url': receiver.url}).json()['id']}"
    assert server.admin.post(f"{path}/test").json()["delivered"]
    assert server.admin.get(f"{path}/messages", params={"state": "failed", "limit": 5}).json() == []
    assert "whsec_" not in server.admin.get("/webhooks").text + server.admin.post(f"{path}/disable").text
    assert [server.admin.delete(path).status_code for _ in range(2)] == [204, 404]
