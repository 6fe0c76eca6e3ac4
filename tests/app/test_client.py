"""The Python clients, and a TypeScript one that is generated from the OpenAPI document."""

import asyncio
import inspect
import io
import json
import re
import threading
import uuid
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from email.utils import format_datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import httpx
import pytest

from penchant.client import AsyncClient, Client, Event, Question, Refused, calls
from penchant.client.admin import Operations
from penchant.domain import decisions, events
from penchant.domain.kinds import KINDS
from penchant.domain.settings import Settings
from penchant.operations.installation import Installation
from penchant.storage.orders import orders
from penchant_models.errors import BadInput
from tests.node import run_node
from tests.servers import ThreadServer
from tests.services import free_port
from tests.shop import Shop, audience

VIEW = {"type": "view", "session_id": "s"}


@pytest.fixture(scope="module")
def shared(tmp_path_factory):
    installation = Installation.open(Settings.model_construct(home=tmp_path_factory.mktemp("client")), "tester")
    with closing(installation.database), ThreadServer(installation) as server:
        Shop(installation, server.catch_up).slot(pinned=["tea", "cup"])
        yield server


@pytest.fixture(scope="module")
def document(shared):
    return shared.http.get("/openapi.json").json()


@pytest.fixture(params=[Client, AsyncClient])
def connect(request):
    """`connect(url, key)` gives a client, and a function that waits for what its methods return."""
    with asyncio.Runner() as runner:
        opened = []

        def done(result):
            return runner.run(result) if inspect.iscoroutine(result) else result

        def connect(url, key="key", **options):
            opened.append(request.param(url, key, **{"timeout_seconds": 60, **options}))
            return opened[-1], done

        yield connect
        for client in opened:
            done(client.close())


@pytest.fixture
def pauses(monkeypatch):
    """The pauses that a client chose, none of which it takes."""
    chosen, choose = [], calls.pause_after
    monkeypatch.setattr(calls, "pause_after", lambda *given: chosen.append(choose(*given)) or 0)
    return chosen


@contextmanager
def proxy(server, *faults):
    """Passes each call on, and puts a fault in place of its reply: a status and `Retry-After`, "lost" or "slow"."""
    faults, over = list(faults), threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            reply = server.http.post(self.path, content=self.rfile.read(int(self.headers["content-length"])))
            fault = faults.pop(0) if faults else (reply.status_code, "")
            if fault == "slow":  # never silent for as long as a time-out
                self.wfile.write(b"HTTP/1.0 200 OK\r\n\r\n")
                while not over.wait(0.01):
                    self.wfile.write(b" ")
            elif fault != "lost":
                self.send_response(fault[0])
                self.send_header("Retry-After", fault[1])
                self.send_header("Content-Type", "application/json")
                self.end_headers()
                self.wfile.write(reply.content)

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listening:
        listening.handle_error = lambda *_: None  # a client that gave up has hung up
        threading.Thread(target=listening.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield f"http://127.0.0.1:{listening.server_port}"
        finally:
            over.set()
            listening.shutdown()


def test_a_decision_and_its_purchase_are_stored_once(shared, connect):
    client, done = connect(shared.url, shared.key("server").key)
    decision = done(client.decide("s-1", features={"nights": 3}))
    purchase = {"order_id": decision["decision_id"], "type": "purchase", "session_id": "s-1"}
    assert decision["stored"]
    assert done(client.send([purchase, VIEW]))["accepted"] == 2
    assert done(client.send([purchase]))["duplicates"] == 1
    page = done(client.decide_page("s-1", [{"placement": "slot", "limit": 1}, "slot"]))
    assert [[offer["item"] for offer in one["offers"]] for one in page["decisions"]] == [["tea"], ["cup"]]


def test_an_order_and_its_refunds_go_as_a_back_end_holds_them(shared, connect):
    client, done = connect(shared.url, shared.key("server").key + "\n")
    order, at = uuid.uuid4(), datetime(2026, 1, 5, tzinfo=UTC)
    lines = [{"item": "tea", "quantity": 2, "price": Decimal("9.95")}]
    done(client.send({"type": "purchase", "order_id": order, "customer_id": 7, "items": lines, "at": at}))
    for value in "3.00", "1.50", "1.50":
        done(client.send({"type": "refund", "order_id": order, "value": Decimal(value)}))
    assert [(row.value, row.revenue, row.at) for row in shared.rows(orders) if row.id == str(order)] == [
        (19.9, 15.4, at)
    ]
    with pytest.raises(Refused, match="value"):  # as null, it would give back everything
        done(client.send({"type": "refund", "order_id": order, "value": Decimal("NaN")}))
    for key in "", "The server key:\npenchant_server_1":
        with pytest.raises(BadInput, match="key"):
            connect(shared.url, key)


def test_a_bad_request_is_neither_repeated_nor_hidden_by_a_default(shared, connect, pauses):
    client, done = connect(shared.url, shared.key("server").key)
    with pytest.raises(Refused, match="limit") as refusal:
        done(client.decide("s-1", limit=-1, default=None))
    with pytest.raises(Refused, match="session_id"):
        done(client.send([{"type": "view"}]))
    assert (refusal.value.status, refusal.value.field, pauses) == (422, "limit", [])


def test_events_are_retried_with_growing_pauses_and_count_once(shared, connect, pauses):
    before, soon = len(shared.received()), format_datetime(datetime.now(UTC) + timedelta(seconds=50), usegmt=True)
    with proxy(shared, "lost", (502, ""), (503, "0"), (429, "17"), (503, soon)) as url:
        client, done = connect(url)
        assert done(client.send(iter([VIEW])))["duplicates"] == 1
    assert len(shared.received()) == before + 1
    bounds = [(0.25, 0.375), (0.5, 0.75), (1, 1.5), (17, 18), (20, 52)]
    assert all(low <= pause <= high for pause, (low, high) in zip(pauses, bounds, strict=True))


def test_retries_end(shared, connect, pauses):
    client, done = connect(f"http://127.0.0.1:{free_port()}", retries=2)
    with pytest.raises(httpx.ConnectError):
        done(client.send([VIEW]))
    with proxy(shared, (503, "3600")) as url, pytest.raises(Refused) as refusal:
        done(connect(url)[0].send([VIEW]))
    assert (len(pauses), refusal.value.retry_after) == (2, 3600)


def test_a_default_stands_in_for_a_decision_that_is_late_or_cannot_come(shared, connect, caplog):
    with proxy(shared, (503, "1"), "lost", "slow") as url:
        client, done = connect(url, timeout_seconds=0.2)
        assert [done(client.decide("s", default=default)) for default in (None, {}, "usual")] == [None, {}, "usual"]
    assert caplog.text.count("the default stands") == 3
    assert done(connect(shared.url, shared.key("server").key)[0].decide("s", default=None))["stored"]


def test_the_clients_types_have_the_fields_of_the_api():
    unsent = {"customer_token"}  # only a browser sends one
    assert Question.__annotations__.keys() >= decisions.DecisionRequest.model_fields.keys() - unsent - {"session_id"}
    assert Event.__annotations__.keys() == events.Event.model_fields.keys() - unsent


def test_the_admin_api_takes_paths_queries_bodies_and_files(shared, connect):
    client, done = connect(shared.url, shared.key("admin").key)
    admin, long = client.admin, audience("long", "stay", ">", 14)
    assert done(admin.save_audience("long", rule=long["rule"]))["rule"] == long["rule"]
    assert done(admin.apply_site({"audiences": [long | {"name": "new"}]}, dry_run=True))
    assert [one["name"] for one in done(admin.list_audiences())] == ["long"]
    assert '"my table"' in done(admin.export_audience(name="long", as_="sql", table="my table"))["text"]
    assert done(admin.merge_items([{"item": item} for item in ("..", "a/b?#%")])) is None
    assert [done(admin.show_item(item))["item"] for item in ("..", "a/b?#%")] == ["..", "a/b?#%"]
    assert done(admin.upload_file(file=io.BytesIO(b"a,b\n1,2\n")))["id"] == done(admin.list_uploads())[0]["id"]
    with pytest.raises(Refused, match="exists already"):
        done(admin.save_audience("long", rule=long["rule"], if_none_match="*"))
    done(admin.merge_items([{"item": "..", "price": 1}], idempotency_key="k"))
    with pytest.raises(Refused, match="done already"):
        done(admin.merge_items([{"item": "..", "price": 2}], idempotency_key="k"))
    with pytest.raises(Refused, match="no audience"):
        done(admin.delete_audience("absent"))
    with pytest.raises(TypeError, match="limt"):
        done(admin.list_items(limt=1))
    with pytest.raises(AttributeError, match="list_items"):
        done(admin.list_item())


def test_every_operation_has_a_plain_id_of_its_own_by_which_the_client_reaches_it(document):
    listed = [(path, method, one) for path, methods in document["paths"].items() for method, one in methods.items()]
    ids = [operation["operationId"] for *_, operation in listed]
    assert [name for name in ids if ids.count(name) > 1 or not re.fullmatch(r"[a-z]+(_[a-z]+){0,3}", name)] == []
    operations = Operations(document)
    for path, method, operation in listed:
        if path.startswith("/v1/admin"):  # the requests are only made up, and not sent
            needed = [one["name"] for one in operation.get("parameters", ()) if one.get("required")]
            given = {"as_" if name == "as" else name: "x" for name in needed}
            request = operations.request(operation["operationId"], (), given)
            assert (request["method"], request["url"]) == (method, re.sub(r"{\w+}", "x", path))


def test_a_generated_typescript_client_compiles_and_makes_a_decision(shared, document):
    reports = " | ".join(f"penchant.{kind.report().__name__}" for kind in KINDS.values())
    program = f"""
        import * as penchant from "./penchant";
        penchant.defaults.baseUrl = {json.dumps(shared.url)};
        penchant.defaults.headers = {{ Authorization: "Bearer {shared.key("server").key}" }};

        type Reported = Awaited<ReturnType<typeof penchant.showReport>>;
        export const eachKind = (report: {reports}): Reported => report;
        export const noOther = (report: Reported): {reports} => report;
        // @ts-expect-error
        export const typed = (report: Reported) => report.no_such_field;

        export async function main(): Promise<string[]> {{
          const decision = await penchant.decide({{ session_id: "ts", placement: "slot", features: {{ nights: 3 }} }});
          return decision.offers.map(offer => offer.item);
        }}
    """
    outcome = run_node("typescript_client.js", {"document": document, "program": program})
    assert outcome == {"complaints": [], "result": ["tea", "cup"]}
